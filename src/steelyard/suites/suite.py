"""A suite: all that one run tests. Every verb that runs trials builds one."""

import fnmatch
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct, field
from msgspec.structs import replace

from steelyard.core.case import Case, Repo
from steelyard.core.errors import UsageError, unknown
from steelyard.core.gate import Gate
from steelyard.core.manifest import Manifest
from steelyard.core.provenance import EndNotes, Provenance
from steelyard.core.texts import Texts
from steelyard.core.trial import Pair
from steelyard.targets.base import Target
from steelyard.targets.model import Model


class CaseContext(Struct, frozen=True):
    """The parts of a case that can hold a target's instructions."""

    system: str | None
    files: Path | None
    repo: Repo | None

    def given_to(self, case: Case) -> Case:
        """The case with these in place of its own."""
        return replace(case, system=self.system, files=self.files, repo=self.repo)


class Variant(Struct):
    """The cases as one target is given them, where it has its own prompt or project files."""

    cases: dict[str, Case] = {}
    """By id; only those that differ from the suite's. They are checked for the same answers."""
    settings: dict[str, Any] = {}
    """What makes them differ, to show among the target's settings."""
    by_pair: dict[Pair, CaseContext] = {}
    """Where a case differs from one repeat to the next. No key covers these, so `settings` must determine them."""
    texts: Texts = {}
    """The project files among those."""
    program: str | None = None
    """The hash of its agent's executable, where two revisions differ in that."""


class Probe(Protocol):
    """Reads something before the first trial and after the last, such as a server's counters."""

    async def before(self) -> None: ...

    async def after(self) -> EndNotes: ...


class Suite(Struct):
    """Cases, targets and a gate. The first target is the baseline."""

    name: str
    cases: list[Case]
    targets: dict[str, Target]
    repeats: int = 1
    gate: Gate | None = None
    bench: bool = False
    """Whether it is the bundled benchmark, which earns a recommendation."""
    path: Path | None = None
    judge: Model | None = None
    """Grades the rubrics that name no judge of their own."""
    sources: list[Path] = []
    """The case files and the graders' modules, which hold the answers."""
    variants: dict[str, Variant] = {}
    """By target."""
    unused_columns: list[str] = []
    """The columns of its case files that nothing reads."""
    unchanged: str | None = None
    """Set where two revisions have nothing to compare. It says so, and no trial is run."""
    notes: Provenance = field(default_factory=Provenance)
    probe: Probe | None = None
    regrades: Manifest | None = None
    """The run whose trials its targets replay."""

    @property
    def root(self) -> Path:
        """The folder that its paths start from."""
        if self.path is None:
            return Path.cwd()
        return nearest_folder(self.path)

    def private_paths(self) -> list[Path]:
        """Its own files and folder, which no sandbox may show."""
        own = []
        if self.path:
            own = [self.path, self.path.parent] if self.path.exists() else [self.root]
        return [*own, *self.sources]

    def all_cases(self) -> list[Case]:
        """Its cases, and every target's variants of them."""
        cases = [*self.cases, *(case for variant in self.variants.values() for case in variant.cases.values())]
        for target, variant in self.variants.items():
            if variant.by_pair:
                by_id = {case.id: case for case in self.cases}
                cases += [self.case_for(target, by_id[case], repeat) for case, repeat in variant.by_pair]
        return cases

    def case_for(self, target: str, case: Case, repeat: int | None = None) -> Case:
        """A case as a target is given it, in general or in one repeat."""
        variant = self.variants.get(target)
        if variant is None:
            return case
        own = variant.cases.get(case.id, case)
        context = variant.by_pair.get((case.id, repeat)) if repeat else None
        return context.given_to(own) if context else own


def nearest_folder(path: Path) -> Path:
    """A folder itself, or the one that holds a file. For a glob or an address, it is the one that that starts in."""
    return next(folder for folder in (path, *path.parents) if folder.is_dir())


def unique(placed: Iterable[tuple[str, Case]]) -> list[Case]:
    """The cases, given with their places, unless two share an id."""
    places: dict[str, str] = {}
    cases = []
    for place, case in placed:
        if case.id in places:
            raise UsageError(f'{place}: duplicate id "{case.id}"; the first is at {places[case.id]}')
        places[case.id] = place
        cases.append(case)
    return cases


def select(cases: list[Case], patterns: Sequence[str]) -> list[Case]:
    """The cases whose ids are listed or fit a glob; all of them where there are no patterns."""
    if not patterns:
        return cases
    chosen = matching_ids((case.id for case in cases), patterns)
    return [case for case in cases if case.id in chosen]


def matching_ids(known: Iterable[str], patterns: Sequence[str]) -> set[str]:
    """The ids that are listed or fit a glob. A pattern that fits none is refused."""
    ids = dict.fromkeys(known)
    chosen: set[str] = set()
    for pattern in patterns:
        matches = [pattern] if pattern in ids else fnmatch.filter(ids, pattern)
        if not matches:
            raise UsageError(f"--case: {unknown('case', pattern, ids)}")
        chosen.update(matches)
    return chosen
