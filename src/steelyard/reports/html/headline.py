"""The top of the page: the verdict in large type, and its reason."""

from collections.abc import Iterator

from msgspec import Struct

from steelyard.core.secrets import clip
from steelyard.core.verdict import Verdict
from steelyard.reports import ablation, gate, headline, ranking, speed, triggers
from steelyard.reports.errors import by_cause
from steelyard.reports.report import Report
from steelyard.reports.text import count, duration, percent, plural
from steelyard.verdicts.comparison import Comparison

_MESSAGE_LENGTH = 200

Paragraph = list[str]
"""Its sentences."""


class Headline(Struct):
    """A sentence, and the paragraphs that explain it."""

    title: str
    paragraphs: list[str]
    verdict: Verdict | None
    candidate: str
    """The one whose cases the paragraphs name, if any."""


def of(report: Report) -> Headline:
    """The terminal's words, with their first sentence set apart."""
    (title, *rest), *others = filter(None, _paragraphs(report))
    paragraphs = [" ".join(sentences) for sentences in (rest, *others) if sentences]
    paragraphs += _why_unscored(report)
    verdict = None if report.ablation else report.gate  # that is of the shorter file, and the title is of the sections
    deciding = _deciding(report)
    return Headline(title, paragraphs, verdict, candidate=deciding[0].candidate if deciding else "")


def _deciding(report: Report) -> list[Comparison]:
    """The comparisons that got the verdict of the whole run."""
    return [compared for compared in report.comparisons if compared.gate and compared.gate == report.gate]


def _paragraphs(report: Report) -> list[Paragraph]:
    if report.unchanged:
        return [[report.unchanged]]
    if report.ablation:
        return [[sentence] for sentence in ablation.sentences(report.ablation)]
    if report.ranking:
        return [_about_gates(report), ranking.sentences(report)]
    if len(report.comparisons) == 1:
        (compared,) = report.comparisons
        return [headline.verdict_sentences(compared), triggers.headline(report), headline.finding_sentences(compared)]
    if not report.comparisons:
        return [[sentence] for sentence in _about_lone_target(report)]
    if report.gate:
        return [_about_gates(report)]
    return list(map(headline.finding_sentences, report.comparisons))


def _why_unscored(report: Report) -> Iterator[str]:
    """Where every trial of a target had an error, that is the main news."""
    for name, totals in report.summaries.items():
        if totals.errors and totals.errors == totals.trials:
            commonest, *_ = by_cause(report.arms[name].by_pair.values())
            message = clip(commonest.message, _MESSAGE_LENGTH).rstrip(".")
            yield f"Every trial of {name} had an error, most often: {message}."
            return


def _about_gates(report: Report) -> Paragraph:
    """The verdict over several candidates, with the reason of the first that got it."""
    deciding = _deciding(report)
    if not deciding:
        return []
    title = f"{gate.label(report.gate)} for {len(deciding)} of {plural(len(report.comparisons), 'candidate')}."
    first = deciding[0]
    _, *reasons = headline.verdict_sentences(first)
    if report.gate == "pass" or not reasons:
        return [title]
    return [title, f"{first.candidate} against {first.baseline}:", *reasons]


def _about_lone_target(report: Report) -> Iterator[str]:
    ((name, totals),) = report.summaries.items()
    if report.floor:
        yield gate.floor_sentence(report.floor)
    scored = totals.passed + totals.failed
    if not scored:
        yield f"No trial of {name} has a score."
    elif about_triggers := triggers.headline(report):
        yield from about_triggers
    elif rows := speed.measure(report.arms[name]):
        yield _speed_sentence(name, rows[0])
    else:
        yield f"{name} passed {totals.passed:,} of {plural(scored, 'trial')} ({percent(totals.pass_rate)})."
    assessment = report.assessments.get(name)
    if assessment and assessment.recommendation:
        yield f"Recommendation: {assessment.recommendation}."


def _speed_sentence(name: str, row: speed.Row) -> str:
    """A speed run has no answers to pass, so its first row stands in for the pass rate."""
    first_token = duration(row.ttft_ms.mean if row.ttft_ms else None)
    rate = count(row.decode_tokens_per_second.mean if row.decode_tokens_per_second else None)
    return f"{name}, {row.phase} at a context of {row.context:,}: first token {first_token}, decode tokens/s {rate}."
