"""The formats in which a report is one text."""

from steelyard.core import lazy
from steelyard.reports.report import Report
from steelyard.reports.text import require_format

FORMATS = {
    "text": "reports.terminal:render",
    "json": "reports.json_report:render",
    "md": "reports.markdown:render",
    "junit": "reports.junit:render",
    "html": "reports.html.page:render",
    "csv": "reports.spreadsheet:render",
}
"""Each is a function from a report to text."""


def render(report: Report, form: str) -> str:
    """The report in one of FORMATS."""
    require_format(form, FORMATS)
    text: str = lazy.load(FORMATS[form])(report)
    return text
