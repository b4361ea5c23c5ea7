"""Make a case of each row in one of Steelyard's own case files."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from steelyard.core.case import Case
from steelyard.core.errors import UsageError
from steelyard.suites import cells
from steelyard.suites.additions import Additions
from steelyard.suites.cases import python_graders, read_parts
from steelyard.suites.choices import with_nested_options
from steelyard.suites.column_names import CHECKS, LOOSE_CHECKS, Content, content_of, key_of
from steelyard.suites.data_files import DataFile
from steelyard.suites.images import image_texts, without_inline_images
from steelyard.suites.row_answers import RowAnswers
from steelyard.suites.row_layout import Layout, layout_of, shape_of
from steelyard.suites.row_options import AnswerStyle, add_options, refuse_unlettered_answer, take_options
from steelyard.suites.row_prompts import HOW_TO_PROMPT, set_prompt, take_conversation
from steelyard.suites.row_sources import open_rows
from steelyard.suites.row_tools import plain_tools
from steelyard.suites.rows import Header, Row, TextCells, column_name, is_blank, label, whole_number
from steelyard.suites.tables import PlacedError, Table, at
from steelyard.suites.unread_columns import ROWS_JUDGED
from steelyard.suites.worked_solutions import WorkedSolutions

_MOST_LAYOUTS = 1000
_PROMPT_KEYS = ("prompt", "steps", "messages")


class RowReader:
    """Makes the cases of one file."""

    def __init__(self, file: DataFile, additions: Additions) -> None:
        self._file = file
        self._root = file.path.parent.resolve()
        self._additions = additions
        self._columns = additions.columns
        self._answers = RowAnswers(additions)
        self._answer_style = AnswerStyle()
        self._sheet: TextCells | None = None
        self._layouts: dict[tuple[object, ...], Layout] = {}

    def cases(self, positions: Sequence[int] | None = None) -> Iterator[tuple[str, Case]]:
        """Each case, with its place. One without an id is named by its position."""
        header = Header(self._header_score, "a prompt, input or question column", HOW_TO_PROMPT)
        rows, self._sheet = open_rows(self._file, header, positions, self._see_other_keys)
        prefix = self._file.prefix
        joined = self._additions.joined
        solutions = WorkedSolutions()
        numbered = zip(itertools.count() if positions is None else positions, rows, strict=False)
        for count, (position, (place, row)) in enumerate(numbered):
            try:
                whole_row = joined.completed(row) if joined else row
                case = self._case(whole_row, f"{prefix}{position + 1}", place, is_judged=count < ROWS_JUDGED)
            except PlacedError:
                raise
            except UsageError as error:
                raise PlacedError(f"{place}: {error}") from None
            if count < ROWS_JUDGED:
                solutions.see(case)
            yield place, case
        answer_columns = [column for layout in self._layouts.values() for column, key in layout.keys if key == "answer"]
        with at(str(self._file.path)):
            solutions.refuse(answer_columns)

    def _see_other_keys(self, keys: Row) -> None:
        """What lies beside the rows of a JSON file reaches no case, so a key that should is refused."""
        for name, value in keys.items():
            gives_key = key_of(name) not in (None, "id")
            is_needed = gives_key or content_of(name) in (Content.QUESTION, Content.FOREIGN_CHECK)
            if is_needed and not is_blank(value) and column_name(name) not in self._columns.ignored:
                raise UsageError(
                    f'{self._file.path}: "{name}" lies beside the rows, and would reach no case. '
                    f'Move it into them or under [every_case], or set columns.ignore = ["{name}"] in a suite.'
                )
        self._columns.see(name for name in keys if name != "canary")

    def _header_score(self, names: list[str]) -> int:
        mapped = {column: key for key, column in self._columns.mapped.items()}
        keys = {name: mapped.get(name) or key_of(name) for name in names}
        leading = [name for name in names if keys[name] in _PROMPT_KEYS or name in self._additions.read]
        has_fixed_prompt = self._additions.template and not self._additions.template_columns
        if not (leading or has_fixed_prompt):
            return 0
        return len(leading) + sum(keys[name] is not None for name in names)

    def _layout(self, row: Row) -> Layout:
        shape = shape_of(row)
        layout = self._layouts.get(shape)
        if layout is None:
            layout = layout_of(row, self._additions)
            self._answers.see_layout(layout)
            if len(self._layouts) < _MOST_LAYOUTS:
                self._layouts[shape] = layout
        return layout

    def _case(self, row: Row, position: str, place: str, is_judged: bool) -> Case:
        additions = self._additions
        if type(row.get("question")) is dict:
            row = with_nested_options(row)
        layout = self._layout(row)
        if layout.with_images:
            row = row | {column: without_inline_images(row[column]) for column in layout.with_images}
        table = self._table(row, layout)
        case_id = label("id", table.pop("id", position)) or ""

        if layout.conversation and "messages" in table:
            reply = take_conversation(table, layout.conversation)
            self._answers.take_reply(reply, table, layout.conversation)
        options = None
        if layout.letters or "choices" in table:
            options = take_options(row, table, layout, additions.read)
        if additions.template or type(table.get("prompt")) is not str:
            set_prompt(row, table, layout, options, additions)

        if layout.suspects or "python" in table["expect"]:
            graders = python_graders(table["expect"], place, self._root)
            unread = additions.unread(layout.suspects, case_id, graders)
            self._answers.settle(row, table, unread, case_id, graders, options is not None, self._sheet)
        answer = table["expect"].get("answer") if options is None else None
        if options:
            add_options(table, options, layout, additions.template_columns, self._answer_style, place)
        self._answers.refuse_missing(table, case_id, place)

        case = additions.case(case_id, read_parts(table, place, self._root), place, row, self._sheet)
        if options and "answer" not in table["expect"] and options.are_lettered_in(case.prompt or ""):
            refuse_unlettered_answer(case)
        if is_judged and layout.others:
            self._see_others(row, layout.others, case, table, answer)
        return case

    def _see_others(self, row: Row, others: list[str], case: Case, table: Table, answer: Any) -> None:
        additions = self._additions
        graders = case.own_graders()
        unread = additions.unread(others, case.id, graders)
        has_own_check = "steps" in table or not table["expect"].keys() <= LOOSE_CHECKS
        is_compared = not additions.checked(case.id, graders).isdisjoint(map(column_name, row))
        is_checked = has_own_check or is_compared or case.hidden is not None or case.id in additions.added_to
        additions.unread_columns[self._file.path].see(row, unread, case, answer, is_checked)

    def _table(self, row: Row, layout: Layout) -> Table:
        """The keys that a row's columns give, as a suite would write them."""
        table: Table = {}
        expect: Table = {}
        sheet = self._sheet
        for column, key in layout.keys:
            value = row[column]
            if value is None or (sheet and not value) or (value == [] and key != "calls"):
                continue
            if key == "images":
                table["images"] = [*table.get("images", ()), *image_texts(value)]
                continue
            into = expect if key in CHECKS else table
            if key in into:
                raise UsageError(
                    f'"{column}" and an earlier column both give the {key}; '
                    f'keep one, or choose in a suite, as in columns.{key} = "{column}"'
                )
            if key in cells.COUNTS:
                value = whole_number(column, value)
            elif sheet:
                value = cells.from_cell(key, value, sheet)
            if key == "category":
                value = self._additions.category(value)
            elif key == "tools":
                value = plain_tools(value)
            into[key] = value
        table["expect"] = _merged(table["expect"], expect) if "expect" in table else expect
        return table


def _merged(nested: Any, from_columns: Table) -> Table:
    """The checks inside a row's `expect`, and those in columns of their own."""
    if not isinstance(nested, dict):
        raise UsageError('expect must be an object of checks, such as {"answer": 42}')
    if twice := nested.keys() & from_columns.keys():
        raise UsageError(f"{min(twice)} is given both as a column and inside expect; keep one")
    return nested | from_columns
