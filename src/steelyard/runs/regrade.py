"""The suite that grades a stored run again. Its targets replay the run's trials, so none is called."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from steelyard.core.case import Case
from steelyard.core.errors import UsageError, some
from steelyard.core.identity import CaseKey
from steelyard.core.manifest import Manifest
from steelyard.core.trial import Files, Pair, Trial
from steelyard.core.version import VERSION
from steelyard.runs import folders
from steelyard.runs.keys import suite_hashes
from steelyard.runs.lines import stored_lines
from steelyard.runs.masking import mask_file
from steelyard.runs.results import Results
from steelyard.suites.rows import column_name
from steelyard.suites.shared_tables import columns_in
from steelyard.suites.suite import Suite
from steelyard.targets.base import Target
from steelyard.targets.model import Model
from steelyard.targets.replay import Replay

if TYPE_CHECKING:
    from steelyard.environments.trees import Tree

_TEMPLATE_SETTING = re.compile(r"prompt$|system$|every_case\.")


class _TrialsOnDisk(Mapping[Pair, Trial]):
    """One target's trials, each read when it is asked for."""

    def __init__(self, source: Results, folder: Path) -> None:
        self._source = source
        self._path = folder / folders.TRIALS
        self._offsets: defaultdict[int, dict[str, int]] = defaultdict(dict)
        """Where each line begins, by repeat and case."""

    def note(self, pair: Pair, offset: int) -> None:
        """Take the line at an offset for a pair's trial, in place of any earlier one."""
        case, repeat = pair
        self._offsets[repeat][case] = offset

    def with_evidence(self, pair: Pair) -> tuple[Trial, Files]:
        """A trial and its files."""
        trial = self[pair]
        return trial, self._source.evidence(trial)

    def __getitem__(self, pair: Pair) -> Trial:
        case, repeat = pair
        with self._path.open("rb") as file:
            file.seek(self._offsets[repeat][case])
            return self._source.reader.trial(file.readline())

    def __contains__(self, pair: object) -> bool:
        return isinstance(pair, tuple) and pair[0] in self._offsets.get(pair[1], ())

    def __iter__(self) -> Iterator[Pair]:
        return ((case, repeat) for repeat, cases in self._offsets.items() for case in cases)

    def __len__(self) -> int:
        return sum(map(len, self._offsets.values()))


def replays_of(source: Results) -> dict[str, Target]:
    """Targets that play a run's trials. They read those from its folder, and need its summaries no more."""
    manifest = source.manifest
    if source.path is None or not manifest.is_original:
        raise UsageError("a redacted or imported run lacks the target's whole replies, so it cannot be graded")
    by_target = {name: _TrialsOnDisk(source, source.path) for name in source}
    offset = 0
    for line in stored_lines(source.path):
        found = source.reader.summary(line)
        if found and found.target in source and (counted := source[found.target].by_pair.get(found.pair)):
            by_target[found.target].note(counted.pair, offset)
        offset += len(line)
    return {
        name: Replay(manifest.targets[name], trials, trials.with_evidence, keys_cover_python=manifest.format > 1)
        for name, trials in by_target.items()
    }


def stored_judge(source: Results) -> Model | None:
    """The run's judge, if it had just one."""
    try:
        (judge,) = msgspec.convert(source.manifest.notes.judges, list[Model])
    except ValueError:
        return None
    return judge


def refuse_withheld_files(stored: Manifest, keys: Mapping[str, CaseKey], trees: "Iterable[Tree]") -> None:
    """Earlier releases gave a target files that are now left out. Its workspace cannot be rebuilt without them."""
    release = stored.versions.get("steelyard")
    withheld = [str(tree.root / name) for tree in trees for name in tree.key_files]
    if withheld and release != VERSION and stored.hashes.fixtures != suite_hashes(keys).fixtures:
        raise UsageError(
            f"the cases' files differ from the run's. Steelyard {release} made it, and {VERSION} leaves out "
            f"{some(withheld)}, which git does not track and which may hold keys. "
            "If the run had such a file, git add it; or else use steelyard run."
        )


def refuse_changed_rows(source: Results, cases: Iterable[Case]) -> None:
    """A column that only a target's own prompt sends is no part of a case's key, and may still have changed."""
    settings = [target.settings for target in source.manifest.targets.values()]
    templates = [value for own in settings for key, value in own.items() if _TEMPLATE_SETTING.match(key)]
    columns = columns_in(templates) - {"prompt"}
    if not columns:
        return
    rows = {case.id: case.row for case in cases}
    for case, stored_row in source.each_row():
        row = rows.get(case)
        for column, then in stored_row.items():
            if row and column_name(column) in columns and _as_stored(row.get(column, then)) != then:
                raise UsageError(
                    f'the column "{column}" of case "{case}" differs from the run\'s, so its replies do not '
                    "answer it. Only checks can change here; use steelyard run."
                )


def _as_stored(cell: object) -> object:
    return msgspec.json.decode(mask_file(msgspec.json.encode(cell, enc_hook=str)))


def regrading(manifest: Manifest, replays: dict[str, Target], checks: Suite) -> Suite:
    """A run's cases with the checks that a suite has for them now."""
    known = {case.id: case for case in checks.cases}
    if missing := [case for case in manifest.plan.cases if case not in known]:
        raise UsageError(
            f'the run has the case "{missing[0]}", and {checks.path or "this suite"} does not; use its own'
        )
    cases = [known[case] for case in manifest.plan.cases]
    return msgspec.structs.replace(
        checks, cases=cases, targets=replays, repeats=manifest.plan.repeats, regrades=manifest
    )
