"""Read the cases of a suite: its own, and those of its files with all that it adds to them."""

import gc
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from steelyard.core.case import Case
from steelyard.core.errors import UsageError
from steelyard.host.files import read_text
from steelyard.suites.additions import Additions
from steelyard.suites.case_files import CaseReader, PlacedCases, read_cases
from steelyard.suites.cases import CaseTable, EveryCaseTable, read_parts
from steelyard.suites.columns import Columns
from steelyard.suites.data_files import data_files
from steelyard.suites.joins import JoinedRows
from steelyard.suites.prompts import PromptTemplate, prompt_source
from steelyard.suites.rows import column_name
from steelyard.suites.selection import Selection
from steelyard.suites.shared_tables import SharedTable, columns_in, is_about_templates, without_escapes
from steelyard.suites.suite import nearest_folder, unique
from steelyard.suites.suite_table import SuiteTable, is_suite
from steelyard.suites.tables import Table, at, below, convert


class ReadCases(NamedTuple):
    """A suite's cases, as one prompt template makes them."""

    chosen: list[Case]
    unselected: list[Case]
    """The cases before any were selected, as far as they were read."""
    unused_columns: list[str]


class CaseReading:
    """Reads the cases of a suite, or of a bare case file."""

    def __init__(
        self,
        path: Path,
        table: SuiteTable,
        readers: Sequence[CaseReader],
        selection: Selection,
        read_by_rivals: frozenset[str] = frozenset(),
    ) -> None:
        self._path = path
        self._root = nearest_folder(path).resolve()
        self._table = table
        self.readers = readers
        self._selection = selection
        self._read_by_rivals = read_by_rivals
        if is_suite(path):
            self._files = data_files(table.case_names, path.parent)
        else:
            self._files = data_files([str(path)], Path())
        self._joined_files = data_files(table.joined_names, path.parent)
        self._positions = self._chosen_positions()
        self._unused: list[str] = []
        self.sends_whole_question = True

    def _chosen_positions(self) -> list[list[int]] | None:
        """For each file, the rows to read, where the selection can be made without reading all."""
        table = self._table
        selection = self._selection
        is_parquet = bool(self._files) and all(file.format == ".parquet" for file in self._files)
        if not is_parquet or table.cases or not selection.saves_reading:
            return None
        if selection.category and ("category" in table.every_case or table.join):
            return None
        from steelyard.suites.parquet_selection import chosen_positions

        with at(f"{self._path}, columns"):
            columns = Columns(table.columns)
        return chosen_positions(self._files, selection, columns)

    @property
    def paths(self) -> list[Path]:
        """The files that its rows come from."""
        return [file.path for file in (*self._files, *self._joined_files)]

    def read(self, prompt: str | None, earlier: Sequence[Case] = ()) -> ReadCases:
        """The cases, asked with a template in place of the suite's own. `earlier` are all those of another reading."""
        cases = _collect(lambda: _sharing_parts(self._cases(prompt), earlier) if earlier else self._cases(prompt))
        if not cases:
            raise UsageError(f"{self._path}: holds no cases; add a [cases.NAME] table or cases_from")
        chosen = self._selection.of(cases) if self._positions is None else cases
        return ReadCases(chosen, cases, self._unused)

    def _cases(self, prompt: str | None) -> PlacedCases:
        """The suite's own cases, then those of its files. A table without a prompt adds to the case of that id."""
        additions = self._additions(prompt)
        template = additions.template if prompt else None
        own_cases = {}
        for name, table in self._table.cases.items():
            place = f"{self._path}, cases.{name}"
            if self._files and isinstance(table, dict) and not table.keys() & {"prompt", "steps"}:
                additions.by_id[name] = SharedTable(table, place, self._root, CaseTable)
                continue
            own_cases[place] = table
            with at(place):
                parts = read_parts(without_escapes(table), place, self._root)
                case = additions.case(name, parts, place)
                if template and template.columns == {"prompt"}:
                    additions.template_was_used = True
                    case = template.around(case)
            yield place, case
        for index, file in enumerate(self._files):
            positions = None if self._positions is None else self._positions[index]
            if positions != []:
                yield from read_cases(file, additions, self.readers, positions)
        self._refuse_idle(additions)
        _refuse_placeholders(own_cases, additions.columns)
        self._unused = additions.columns.unused()
        for path, unread in additions.unread_columns.items():
            with at(str(path)):
                unread.refuse_needed(self._unused, self.sends_whole_question)

    def _additions(self, prompt: str | None) -> Additions:
        place = f"{self._path}, every_case"
        shared = dict(self._table.every_case)
        own_source = shared.pop("prompt", "")
        if isinstance(own_source, list):
            with at(below(place, "prompt")):
                own_source = prompt_source(own_source)
        own_source = convert(own_source, str, below(place, "prompt"), self._root)
        source = prompt or own_source
        if not self._files:
            self._refuse_keys_about_rows(own_source, prompt)
        with at(str(self._path)):
            template = PromptTemplate(source) if source else None
            if template and template.has_system and "system" in shared:
                raise UsageError("the prompt's list of messages and [every_case] both give a system prompt; keep one")
            every = SharedTable(shared, place, self._root, EveryCaseTable) if shared else None
        with at(f"{self._path}, columns"):
            columns = Columns(self._table.columns)
            mapped = columns.mapped.get("prompt")
            if template and mapped and template.columns.isdisjoint((mapped, "prompt")):
                raise UsageError("the prompt template takes the place of prompt's column; name that column in it")
        systems = columns_in(self._table.target_values("system") + self._system_texts())
        additions = Additions(every, template, columns, systems, self._read_by_rivals)
        if self._joined_files:
            additions.joined = JoinedRows(self._joined_files, columns.mapped.get("id"))
        additions.sends_whole_question = self.sends_whole_question
        return additions

    def _system_texts(self) -> list[str]:
        """The texts of the targets' `system_files`. One that is missing is refused with its target."""
        lists = [names for names in self._table.target_values("system_files") if isinstance(names, list)]
        paths = [self._root / Path(name).expanduser() for names in lists for name in names if isinstance(name, str)]
        return [read_text(path) for path in paths if self._files and path.is_file()]

    def _refuse_keys_about_rows(self, own_source: str, prompt: str | None) -> None:
        no_rows = f"{self._path}, cases_from: it names no file, so there are no rows for"
        if own_source:
            raise UsageError(f"{no_rows} the prompt template")
        if prompt is not None and PromptTemplate(prompt).columns != {"prompt"}:
            raise UsageError(f"{no_rows} the prompt template. It can name only {{{{prompt}}}}, a case's own.")
        if self._table.columns:
            raise UsageError(f"{no_rows} columns")
        if self._table.join:
            raise UsageError(f"{no_rows} join")

    def _refuse_idle(self, additions: Additions) -> None:
        """Refuse what the suite says about rows, if it fitted none."""
        if additions.by_id:
            name, table = next(iter(additions.by_id.items()))
            raise UsageError(f'{table.place}: it has no prompt, and no case in cases_from has the id "{name}"')
        with at(f"{self._path}, columns"):
            additions.columns.refuse_idle_entries()
        if additions.template and not additions.template_was_used:
            raise UsageError(
                f"{self._path}: the prompt template would never be sent, as every row has its own prompt or steps. "
                "Name the prompt's column in it, as in {{question}}, or give the text as system."
            )


def _refuse_placeholders(own_cases: dict[str, Table], columns: Columns) -> None:
    """Refuse a column's placeholder in the system prompt or checks of a case that has no row."""
    names = set(map(column_name, columns.seen))
    for place, table in own_cases.items():
        if not names or is_about_templates(table):
            continue
        if named := columns_in([table.get("system"), table.get("expect")]) & names:
            raise UsageError(f"{place}: it has its own prompt and no row, so nothing can fill {{{{{min(named)}}}}}")


def _sharing_parts(reread: PlacedCases, earlier: Sequence[Case]) -> PlacedCases:
    """To save memory, each case takes the equal parts of its earlier version as soon as it is read."""
    for (place, case), first in zip(reread, earlier, strict=True):
        for part in "id", "row", "expect", "category":
            if getattr(case, part) == getattr(first, part):
                setattr(case, part, getattr(first, part))
        yield place, case


def _collect(read: Callable[[], PlacedCases]) -> list[Case]:
    """The cases that `read` gives. To save memory their places are not kept, so a duplicate id means reading again."""
    was_collecting = gc.isenabled()
    gc.disable()  # reading makes no cycles, and looking for them takes a fifth of the time
    try:
        cases = [case for _, case in read()]
    finally:
        if was_collecting:
            gc.enable()
    if len({case.id for case in cases}) == len(cases):
        return cases
    return unique(read())
