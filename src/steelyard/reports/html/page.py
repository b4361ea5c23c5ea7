"""Put the page together. Its policy lets only its own script run, and lets nothing be fetched."""

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import jinja2
import msgspec
from markupsafe import Markup

from steelyard.core.text import safe
from steelyard.reports.html import contents, data
from steelyard.reports.html.blocks import Blocks
from steelyard.reports.report import Report
from steelyard.reports.text import plural

_HERE = Path(__file__).parent
_STYLES = ("base", "verdict", "tables", "charts", "grid", "case")
_SCRIPTS = (
    "dom",
    "store",
    "address",
    "names",
    "links",
    "typeset",
    "text",
    "diff",
    "transcript",
    "requests",
    "trial",
    "choice",
    "case",
    "grid",
    "filters",
    "marks",
    "keys",
    "main",
)
"""They become one script, in which each may use what those before it define."""


def render(report: Report) -> str:
    """The page. It gets passed on, so it leaves out the advice on resuming, which holds a local path."""
    return "".join(pieces(report))


def pieces(report: Report) -> Iterator[str]:
    """The page in pieces, so that a large one need not be in memory."""
    script = _joined("scripts", _SCRIPTS, ".js")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    with Blocks() as blocks:
        yield from _template().generate(
            page=contents.of(report),
            style=Markup(_joined("styles", _STYLES, ".css")),
            script=Markup(script),
            script_hash=Markup(script_hash),
            index=_as_script_text(data.pack(report, blocks)),
            blocks=map(Markup, blocks.read()),
        )


def _joined(folder: str, names: tuple[str, ...], suffix: str) -> str:
    return "\n".join((_HERE / folder / f"{name}{suffix}").read_text(encoding="utf-8") for name in names)


def _as_script_text(index: data.Index) -> Markup:
    """JSON that cannot end the element that it stands in."""
    return Markup(msgspec.json.encode(index).replace(b"<", b"\\u003c").decode())


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: safe(value) if type(value) is str else value,
    )
    environment.filters["plural"] = plural
    environment.filters["address"] = lambda name: quote(safe(name), safe="")
    return environment.get_template("page.html")
