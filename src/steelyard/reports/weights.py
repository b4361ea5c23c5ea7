"""What `steelyard weigh` prints."""

from collections.abc import Callable, Iterator

import msgspec
from msgspec import Struct

from steelyard.core.errors import some
from steelyard.core.text import one_line
from steelyard.reports import exit_codes, text
from steelyard.reports.text import UNKNOWN, Table, TitledTable, count, plural, require_format
from steelyard.weigh.readings import BYTES_PER_TOKEN, Added, Reading


class Weights(Struct):
    """Readings in the order in which they are shown."""

    readings: dict[str, Reading]
    against: str | None = None
    checked: bool = False
    """Whether a metric over its ceiling is a failure."""

    @property
    def exit_code(self) -> int:
        """What `steelyard weigh` exits with."""
        if any(reading.error for reading in self.readings.values()):
            return exit_codes.NO_VERDICT
        return exit_codes.FAILED if self.checked and not self.passed else exit_codes.OK

    def render(self, format: str = "text") -> str:
        """The report in one of FORMATS."""
        require_format(format, FORMATS)
        return FORMATS[format](self)

    def __repr__(self) -> str:
        return self.render()

    @property
    def passed(self) -> bool:
        """Whether every metric has a value, and is within its ceiling."""
        return all(reading.passed for reading in self.readings.values())


def _change(value: int | None, old: object) -> str:
    """How a value differs from an earlier one; empty where either is unknown."""
    if value is None or not isinstance(old, int):
        return ""
    if value == old:
        return "0"
    if old <= 0:
        return f"{value - old:+,}"
    return f"{value - old:+,} ({(value - old) / old:+.1%})"


def _optional(value: int | None) -> str:
    return "" if value is None else count(value)


def _budget_result(reading: Reading) -> str:
    if reading.max is None:
        return ""
    return "ok" if reading.passed else "OVER"


def _budget_row(name: str, reading: Reading) -> list[str]:
    return [
        name,
        count(reading.value),
        reading.unit,
        "" if reading.against is msgspec.UNSET else count(reading.against),
        _change(reading.value, reading.against),
        _optional(reading.baseline),
        _change(reading.value, reading.baseline),
        _optional(reading.max),
        _budget_result(reading),
    ]


def _budget_table(readings: dict[str, Reading], against: str | None) -> Table:
    """Columns that no metric fills are left out."""
    header = ["metric", "value", "unit", against or "", "change", "baseline", "drift", "max", "result"]
    body = [_budget_row(name, reading) for name, reading in readings.items()]
    filled = [column for column in range(len(header)) if any(row[column] for row in body)]
    return [[row[column] for column in filled] for row in (header, *body)]


def _added_row(label: str, added: Added) -> list[str]:
    parts = added.bytes, added.system, added.tools, added.messages, added.other
    return [label, *map(count, parts), f"~{count(added.estimated_tokens)}"]


def _agent_tables(readings: dict[str, Reading]) -> dict[str, Table]:
    """What is added to each agent's first request, by the table's title."""
    header = ["", "bytes", "system", "tools", "messages", "other", "tokens (estimate)"]
    tables: dict[str, Table] = {}
    for name, reading in readings.items():
        sent = reading.sent
        if not sent:
            continue
        title = (
            f"Added to the first request of {sent.agent} {sent.version} on {sent.model}, "
            f"which is {count(sent.bare_bytes)} bytes bare"
        )
        rows = tables.setdefault(title, [header])
        rows.append(_added_row(name.removesuffix(f" in {sent.agent}"), sent.always))
        if sent.invoked:
            rows.append(_added_row(f"... once {sent.invoked_name} is invoked", sent.invoked))
    return tables


def _sections(weights: Weights) -> Iterator[TitledTable]:
    """The metrics, then a table for each agent. What an agent's table says in full is not listed twice."""
    listed = {
        name: reading
        for name, reading in weights.readings.items()
        if not reading.sent or weights.against or reading.max is not None or reading.baseline is not None
    }
    if listed:
        yield "", _budget_table(listed, weights.against)
    yield from _agent_tables(weights.readings).items()


def _remarks(weights: Weights) -> Iterator[str]:
    readings = weights.readings
    if any(reading.sent for reading in readings.values()):
        yield f"Bytes are exact. Tokens are an estimate, at {BYTES_PER_TOKEN} bytes each."
    for name, reading in readings.items():
        if reading.error:
            yield f"{name} is {UNKNOWN}: {reading.error}"
    if weights.against:
        yield _growth_sentence(readings, weights.against)
    excesses = {
        name: reading.value - reading.max
        for name, reading in readings.items()
        if reading.max is not None and reading.value is not None
    }
    if over := [f"{name} (by {excess:,})" for name, excess in excesses.items() if excess > 0]:
        yield f"Over budget: {some(over)}."
    elif excesses:
        yield f"Within budget: {plural(len(excesses), 'metric')}."


def _growth_sentence(readings: dict[str, Reading], against: str) -> str:
    growth = {
        name: reading.value - reading.against
        for name, reading in readings.items()
        if reading.value is not None and isinstance(reading.against, int)
    }
    largest_first = sorted(growth.items(), key=lambda item: -item[1])
    if grown := [f"{name} ({amount:+,})" for name, amount in largest_first if amount > 0]:
        return f"Grew since {against}: {some(grown)}."
    if len(growth) < len(readings):
        return f"Nothing that could be weighed grew since {against}."
    return f"Nothing grew since {against}."


def _as_text(weights: Weights) -> str:
    blocks = []
    for title, rows in _sections(weights):
        heading = [one_line(title)] if title else []
        blocks.append([*heading, *text.table(rows)])
    blocks.append([one_line(remark) for remark in _remarks(weights)])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _as_markdown(weights: Weights) -> str:
    from steelyard.reports.markdown import escape, table

    blocks = ["## Steelyard: context weight"]
    for title, rows in _sections(weights):
        if title:
            blocks.append(f"### {escape(title)}")
        blocks.append(table(rows))
    return "\n\n".join([*blocks, *map(escape, _remarks(weights))])


def _as_json(weights: Weights) -> str:
    document: dict[str, object] = {"metrics": weights.readings, "passed": weights.passed}
    if weights.against:
        document["against"] = weights.against
    return msgspec.json.format(msgspec.json.encode(document)).decode()


FORMATS: dict[str, Callable[[Weights], str]] = {"text": _as_text, "json": _as_json, "md": _as_markdown}
