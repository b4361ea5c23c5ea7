"""One trial, as `trial.js` draws it."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from steelyard.core.details import Overlap
from steelyard.core.text import safe
from steelyard.core.trial import Files, Stop, Trial
from steelyard.core.usage import Metrics
from steelyard.environments.changes import DIFF, FILES, INDEX
from steelyard.reports.html import long_text, request_view, transcript_view
from steelyard.reports.html.long_text import Text, shown
from steelyard.reports.text import count, dollars, duration
from steelyard.reports.trials import warnings_of

_UNMETERED = "These figures are the agent's own; its requests were not metered."


class ScoreView(Struct, gc=False):
    """One check's result."""

    name: str
    value: float
    reason: Text


class FileView(Struct, gc=False):
    """A file of evidence."""

    name: str
    size: int
    content: Text


class TrialView(Struct, gc=False):
    """All that the page shows of a trial."""

    stop: Stop | None
    model: str | None
    badges: list[str]
    warnings: list[Text]
    """Its error first, if it had one."""
    figures: list[tuple[str, str]]
    scores: list[ScoreView]
    messages: list[transcript_view.MessageView]
    requests: list[request_view.RequestView]
    overlaps: dict[int, Overlap]
    """How far it shared the replies of its pair's earlier trials, by their columns."""
    diff: Text | None
    files: list[FileView]


def of(trial: Trial, evidence: Files, peers: dict[str, int], with_logs: bool) -> TrialView:
    """`peers` has the columns of its run's targets. Without `with_logs`, files other than the diff are only listed."""
    overlaps = trial.details.shared.overlaps if trial.details.shared else {}
    return TrialView(
        stop=trial.stop,
        model=trial.model and safe(trial.model),
        badges=list(map(safe, _badges(trial))),
        warnings=list(map(shown, _warnings(trial))),
        figures=_figures(trial.metrics),
        scores=[ScoreView(safe(score.name), score.value, shown(score.reason)) for score in trial.scores],
        messages=transcript_view.of(trial),
        requests=request_view.of(trial),
        overlaps={peers[target]: overlap for target, overlap in overlaps.items() if target in peers},
        diff=long_text.of_file(evidence[DIFF]) if DIFF in evidence else None,
        files=_other_files(trial, evidence, with_logs),
    )


def _badges(trial: Trial) -> Iterator[str]:
    """The skills that it used, and where it came from."""
    details = trial.details
    skills = dict.fromkeys(skill for message in trial.transcript for skill in message.skills)
    if skills:
        yield f"skill used: {', '.join(skills)}"
    elif details.skill_used is not None:
        yield "skill used" if details.skill_used else "no skill used"
    if details.history:
        yield f"from history of {details.history.recorded[:10]}"
    elif details.reused:
        yield "from a stored baseline"


def _warnings(trial: Trial) -> Iterator[str]:
    if trial.error:
        yield str(trial.error)
    yield from warnings_of(trial)
    if trial.details.counted_by == "agent":
        yield _UNMETERED


def _figures(used: Metrics) -> list[tuple[str, str]]:
    return [
        ("input tokens", count(used.input_tokens)),
        ("output tokens", count(used.output_tokens)),
        ("cost", dollars(used.cost_usd)),
        ("latency", duration(used.latency_ms)),
    ]


def _other_files(trial: Trial, evidence: Files, with_logs: bool) -> list[FileView]:
    """The files that the diff does not show."""
    files = {name: data for name, data in evidence.items() if name not in (DIFF, INDEX) and not name.startswith(FILES)}
    details = trial.details
    if details.agent_reported and details.counted_by == "meter":
        files["What the agent reported of itself"] = msgspec.json.format(msgspec.json.encode(details.agent_reported))
    return [
        FileView(safe(name), len(data), long_text.of_file(data) if with_logs else "[in the run's folder]")
        for name, data in sorted(files.items())
    ]
