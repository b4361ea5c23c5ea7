"""The errors of a run, grouped by cause."""

from msgspec import Struct

from steelyard.core.errors import kind_of, some
from steelyard.core.secrets import clip
from steelyard.reports.errors import Cause, by_cause
from steelyard.reports.report import Report
from steelyard.reports.text import plural

_MOST_CAUSES = 100
"""Of one target."""
_MOST_MESSAGES = 20
_MOST_CASES = 5
_MESSAGE_LENGTH = 600


class CauseView(Struct):
    """One cause, on one target."""

    target: str
    trials: int
    heading: str
    messages: list[str]
    """The first few that differ, in their particulars."""
    remedy: str


def of(report: Report) -> list[CauseView]:
    """The commonest first."""
    views = []
    for name, arm in report.arms.items():
        whose = f" of {name}" if len(report.arms) > 1 else ""
        causes = by_cause(arm.by_pair.values())
        views += [_view(cause, name, whose) for cause in causes[:_MOST_CAUSES]]
        if rest := sum(len(cause.trials) for cause in causes[_MOST_CAUSES:]):
            heading = plural(rest, "more trial") + whose
            views.append(CauseView(name, rest, heading, ["Other errors, which each case shows."], ""))
    return sorted(views, key=lambda view: -view.trials)


def _view(cause: Cause, target: str, whose: str) -> CauseView:
    cases = list(dict.fromkeys(trial.case for trial in cause.trials))
    heading = f"{plural(len(cause.trials), 'trial')}{whose}: {some(cases, _MOST_CASES)}"
    messages = list(dict.fromkeys(str(trial.error) for trial in cause.trials))
    shown = [clip(message, _MESSAGE_LENGTH) for message in messages[:_MOST_MESSAGES]]
    return CauseView(target, len(cause.trials), heading, shown, kind_of(cause.kind).remedy)
