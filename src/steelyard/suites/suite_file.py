"""Read a TOML suite, or a bare case file."""

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.case import Case
from steelyard.core.errors import UsageError
from steelyard.core.gate import Gate, Thresholds
from steelyard.suites import target_cases
from steelyard.suites.case_files import CaseReader
from steelyard.suites.case_reading import CaseReading
from steelyard.suites.data_files import is_pattern
from steelyard.suites.files import read_toml
from steelyard.suites.matrix_targets import swept_targets
from steelyard.suites.prompts import FILE_PREFIX, PromptTemplate, prompt_source
from steelyard.suites.selection import EVERY_CASE, Selection
from steelyard.suites.suite import Suite, nearest_folder
from steelyard.suites.suite_table import SuiteTable, is_suite
from steelyard.suites.tables import at, below, convert
from steelyard.suites.target_planning import plan_targets
from steelyard.suites.targets import Overrides, PlannedTarget
from steelyard.targets.base import Target
from steelyard.targets.model import Model
from steelyard.usercode.reference import Reference


class SuiteFile(Struct):
    """A suite as read, before the command line has had its say about the targets."""

    path: Path
    table: SuiteTable
    cases: list[Case]
    judge: Model | None = None
    unused_columns: list[str] = []
    prompt: str | None = None
    """The template that was given in place of the file's own."""
    readers: Sequence[CaseReader] = ()
    unselected_cases: list[Case] = []
    """`cases`, before any were selected, as far as they were read."""
    data: list[Path] = []
    """The files that its rows came from."""
    cases_for: Callable[[str | None], list[Case]] | None = None
    """Reads the same cases with another template."""

    def __post_init__(self) -> None:
        self.unselected_cases = self.unselected_cases or self.cases

    @property
    def root(self) -> Path:
        """The folder that its paths start from."""
        return nearest_folder(self.path).resolve()

    def targets(self, overrides: Overrides) -> dict[str, PlannedTarget]:
        """The targets, with their paths resolved from the file's folder."""
        place = str(self.path)
        tables = self.table.target_tables(place, self.root)
        if self.table.matrix:
            planned = swept_targets(self.table.defaults, tables, self.table.matrix, overrides, place, self.root)
        else:
            planned = plan_targets(self.table.defaults, tables, overrides, place, self.root)
        with at(place):
            targets = {name: one.target for name, one in planned.items()}
            target_cases.refuse_unknown_tools(targets, self.unselected_cases)
        return planned

    def suite(self, targets: dict[str, Target]) -> Suite:
        """The suite for these targets."""
        table = self.table
        return Suite(
            table.name or _name_of(self.path),
            self.cases,
            targets,
            table.repeats,
            gate=None if table.gate is None else read_gate(table.gate, below(str(self.path), "gate")),
            path=self.path.resolve(),
            judge=self.judge,
            sources=self._sources(),
            unused_columns=[*self.unused_columns, *target_cases.unsent_commands(targets, self.cases)],
        )

    def _sources(self) -> list[Path]:
        configs = (grader.config for case in self.cases for grader in case.graders())
        modules = sorted({config.file for config in configs if isinstance(config, Reference)})
        return [path.resolve() for path in (*(self.data or self.table.case_files(self.root)), *modules)]


def read_suite(
    path: Path,
    prompt: str | None = None,
    readers: Sequence[CaseReader] = (),
    rival_prompts: Sequence[str] = (),
    selection: Selection = EVERY_CASE,
) -> SuiteFile:
    """Read a suite or a case file, and check its cases.

    `prompt` is a template for the rows of case files. It may leave out a column that one of `rival_prompts`, with
    which it is compared, sends. `readers` are asked first for each case file.
    """
    if not (path.exists() or (is_pattern(str(path)) and not is_suite(path))):
        raise UsageError(f"{path}: no such file; `steelyard init` writes a suite to start from")
    root = path.parent.resolve()
    table = convert(read_toml(path), SuiteTable, str(path), root) if is_suite(path) else SuiteTable()
    table = with_shared_prompt_read(table, str(path), root)
    with at(f"{path}, a target's prompt"):
        targets_prompts = [prompt_source(given, root) for given in table.target_values("prompt")]
        named = [PromptTemplate(source).columns for source in targets_prompts]
    named += [PromptTemplate(prompt_source(rival)).columns for rival in rival_prompts]
    reading = CaseReading(path, table, readers, selection, frozenset[str]().union(*named))
    if prompt is None and table.gives_every_target_a_prompt and targets_prompts:
        if "prompt" in table.every_case:
            raise UsageError(f"{path}, every_case.prompt: it would never be sent, as every target has its own")
        with suppress(UsageError):  # a row's own prompt is the better key for its case, as it outlasts the templates
            return _read(path, table, reading, None)
        return _read(path, table, reading, targets_prompts[0])
    return _read(path, table, reading, prompt and prompt_source(prompt))


def with_shared_prompt_read(table: SuiteTable, place: str, root: Path) -> SuiteTable:
    """A table that has the text of the file that `[every_case]` names as its prompt."""
    prompt = table.every_case.get("prompt")
    if not (isinstance(prompt, str) and prompt.startswith(FILE_PREFIX)):
        return table
    with at(f"{place}, every_case.prompt"):
        return replace(table, every_case=table.every_case | {"prompt": prompt_source(prompt, root)})


def from_table(path: Path, table: SuiteTable, prompt: str | None, readers: Sequence[CaseReader]) -> SuiteFile:
    """An earlier version of the suite in the file `path`. It may leave out a column that today's sends."""
    reading = CaseReading(path, table, readers, EVERY_CASE)
    reading.sends_whole_question = False
    return _read(path, table, reading, prompt)


def _read(path: Path, table: SuiteTable, reading: CaseReading, prompt: str | None) -> SuiteFile:
    cases = reading.read(prompt)
    return SuiteFile(
        path,
        table,
        cases.chosen,
        Model(table.judge) if isinstance(table.judge, str) else table.judge,
        cases.unused_columns,
        prompt,
        reading.readers,
        cases.unselected,
        reading.paths,
        cases_for=functools.cache(lambda other: reading.read(other, cases.unselected).chosen),
    )


def _name_of(path: Path) -> str:
    """A run's name: that of the file, or of the folder of a glob."""
    name = Path(path.name.partition("#")[0].removesuffix(".gz")).stem
    return name.strip("*?-_") or nearest_folder(path).resolve().name


def read_gate(table: dict[str, Any], place: str) -> Gate:
    """A gate from its table. A table inside names a step, as in `warm.latency_ms.max_rise_pct`."""
    gate: Gate = {}
    for metric, given in table.items():
        if isinstance(given, Thresholds):
            gate[metric] = given
        elif isinstance(given, dict) and given and all(isinstance(inner, dict) for inner in given.values()):
            gate |= {f"{metric}.{name}": inner for name, inner in read_gate(given, below(place, metric)).items()}
        else:
            gate[metric] = convert(given, Thresholds, below(place, metric), Path())
    return gate
