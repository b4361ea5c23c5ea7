"""What a comparison comes to, in a few sentences: the verdict, its reason, and what the intervals show."""

from collections.abc import Iterator

from steelyard.core.errors import some
from steelyard.core.metrics import METRICS
from steelyard.core.verdict import Breakage, ThresholdResult
from steelyard.reports import gate
from steelyard.reports.changes import FORMATS, points, rate_change, score_is_its_own, signed
from steelyard.reports.text import percent, plural
from steelyard.verdicts.changes import Change
from steelyard.verdicts.comparison import Comparison

_NOTABLE_SCORE_CHANGE = 0.05
"""From here on the headline names the mean score, even where there are too few pairs to call it a difference."""


def verdict(comparison: Comparison) -> str | None:
    """The gate's verdict and its reason. None where there is no gate."""
    return " ".join(verdict_sentences(comparison)) or None


def verdict_sentences(comparison: Comparison) -> list[str]:
    """Those of `verdict`, one by one."""
    if not comparison.gate:
        return []
    planned = comparison.looked if comparison.extended else comparison.planned_pairs
    return [gate.sentence(comparison.gate, comparison.looked, planned, "pairs"), *_reasons(comparison)]


def finding(comparison: Comparison) -> str:
    """What the intervals show."""
    return " ".join(finding_sentences(comparison))


def finding_sentences(comparison: Comparison) -> list[str]:
    """Those of `finding`, one by one."""
    if comparison.blocked and not comparison.gate:
        return [f"The scores cannot be compared: {comparison.blocked}."]
    said = _finding(comparison), _fallen_categories(comparison), _unsettled_score(comparison)
    return list(filter(None, said))


def sentences(comparison: Comparison) -> list[str]:
    """The verdict first, where there is one."""
    return list(filter(None, (verdict(comparison), finding(comparison))))


def _reasons(comparison: Comparison) -> Iterator[str]:
    if comparison.cut_off and comparison.gate == "inconclusive":
        pairs = f"{comparison.pairs:,} of {plural(comparison.looked, 'pair')}"
        yield f"The run stopped {comparison.cut_off}, with {pairs} complete."
        if comparison.breakage and comparison.breakage.suspects:
            yield _sentence([_suspects(comparison.breakage)])
    elif comparison.blocked:
        yield f"A verdict is blocked: {comparison.blocked.removesuffix('.')}."
    elif comparison.gate == "fail":
        yield _sentence(list(_harms(comparison)))
    elif comparison.gate == "pass":
        yield from _what_a_pass_shows(comparison)
    elif open_points := list(_open_points(comparison)):
        yield _sentence(open_points)


def _sentence(clauses: list[str]) -> str:
    """Only Steelyard's own words begin a clause, so that no name changes its case."""
    text = "; ".join(clauses)
    return f"{text[:1].upper()}{text[1:]}."


def _harms(comparison: Comparison) -> Iterator[str]:
    breakage = comparison.breakage
    if breakage and breakage.verdict == "fail":
        yield f"{plural(len(breakage.broke), 'case')} broke: {gate.moved_cases(breakage.broke)}"
        if breakage.suspects:
            yield _suspects(breakage)
    for line in comparison.lines:
        if line.verdict == "fail":
            yield _harm(line, comparison.metrics[line.metric])


def _suspects(breakage: Breakage) -> str:
    count = len(breakage.suspects)
    subject = f"{count:,} more" if breakage.broke else plural(count, "case")
    return f"{subject} may have broken: {gate.moved_cases(breakage.suspects)}"


def _harm(line: ThresholdResult, change: Change) -> str:
    metric = METRICS[line.metric]
    show = FORMATS[metric.unit]
    if line.threshold == "min_pct":
        return f"{metric.label} is below {line.limit:g}%"
    if line.limit < 0:
        return (
            f"{metric.label} went from {show(change.baseline)} to {show(change.candidate)}, short of the gate's demand"
        )
    direction = "rose" if line.threshold == "max_rise_pct" else "fell"
    return f"{metric.label} {direction} from {show(change.baseline)} to {show(change.candidate)}"


def _open_points(comparison: Comparison) -> Iterator[str]:
    breakage = comparison.breakage
    if breakage and breakage.unscored:
        yield f"no pair of {some(breakage.unscored, 3)} has a result"
    if breakage and breakage.suspects and not breakage.mended:
        yield _suspects(breakage)
    if breakage and breakage.mended and breakage.verdict == "inconclusive":
        yield f"{len(breakage.broke) + len(breakage.suspects):,} cases now fail, and {breakage.mended:,} now pass"
    notes = set()
    for line in comparison.lines:
        if line.verdict != "inconclusive":
            continue
        label = METRICS[line.metric].label
        if line.in_doubt:
            yield f"{label} looks worse, but that could be chance"
        elif line.note:
            if line.note not in notes:
                yield f"{label}: {line.note}"
            notes.add(line.note)
        else:
            yield f"it is not proved that {gate.requirement(line)}"


def _what_a_pass_shows(comparison: Comparison) -> Iterator[str]:
    if comparison.reached_nothing:
        yield f"The change reached no request in {plural(comparison.pairs, 'trial')}, so these cases do not test it."
        if unread := comparison.unread_by_codex:
            yield f"Codex reads AGENTS.md, and not {some(unread, 3)}."
    shown = []
    if (breakage := comparison.breakage) and not breakage.mended:
        is_whole = breakage.cases_run >= comparison.cases
        shown.append("no case broke" if is_whole else f"none of the {breakage.cases_run:,} cases that ran broke")
    rates = [line for line in comparison.lines if line.verdict == "pass" and line.threshold == "max_drop_points"]
    if not comparison.reached_nothing:
        shown += [_ruled_out(line, comparison.metrics[line.metric]) for line in rates]
    if shown:
        yield _sentence(shown)
    if (history := comparison.history) and not history.set_aside:
        yield f"The baseline was recorded {gate.dates(history)}."


def _ruled_out(line: ThresholdResult, change: Change) -> str:
    label = METRICS[line.metric].label
    if not line.unproved or change.low is None:
        return f"a fall in {label} of more than {line.limit:g} points is ruled out"
    if change.low >= 0:
        return f"a fall in {label} is ruled out, on the pairs that have a result"
    return f"a fall in {label} of more than {-100 * change.low:.1f} points is ruled out, and a smaller one is not"


def _finding(comparison: Comparison) -> str:
    name = comparison.candidate
    rate = comparison.metrics["pass_rate"]
    if rate.low is None or rate.high is None:
        return f"No pair of trials has two scores, so nothing can be said of {name}."
    differences = _listed(_shown_differences(comparison))
    if rate.direction:
        return f"{name} {differences}."
    if comparison.gate in ("pass", "fail"):  # its reason has said what there is to say of the pass rate
        return f"{name} {differences}." if differences else ""
    if comparison.scored_nothing:
        return _beside_no_score(comparison, differences)
    if differences:
        return f"{name} {differences}; no change in pass rate is shown ({points(rate.low, rate.high)})."
    return f"No change in pass rate is shown for {name} ({points(rate.low, rate.high)})."


def _beside_no_score(comparison: Comparison, differences: str) -> str:
    said = [f"{comparison.candidate} {differences}."] if differences else []
    if not comparison.blocked:  # a gate says so itself
        said.append("No trial on either side scored anything, so the cases cannot tell them apart.")
    return " ".join(said)


def _shown_differences(comparison: Comparison) -> list[str]:
    """A phrase for each main metric whose interval excludes 0."""
    metrics = comparison.metrics
    phrases = {"pass_rate": ("passes more cases", "passes fewer cases")}
    if score_is_its_own(comparison):
        scores = f"(mean score {_from_to(metrics['mean_score'])})"
        phrases["mean_score"] = (f"scores higher {scores}", f"scores lower {scores}")
    if metrics["uncached_input_tokens"].pairs:
        phrases["uncached_input_tokens"] = ("uses more input tokens", "uses fewer input tokens")
    else:
        phrases["request_bytes"] = ("sends more bytes", "sends fewer bytes")
    phrases["output_tokens"] = ("writes more tokens", "writes fewer tokens")
    phrases["cost_usd"] = ("costs more", "costs less")
    return [
        rise if metrics[name].direction > 0 else fall
        for name, (rise, fall) in phrases.items()
        if metrics[name].direction
    ]


def _fallen_categories(comparison: Comparison) -> str | None:
    fallen = sorted((part.delta, name) for name, part in comparison.categories.items() if part.fell)
    if not fallen or len(comparison.categories) < 2:
        return None
    listed = some([f"{name} ({signed(100 * delta)} points)" for delta, name in fallen], 6)
    return f"The pass rate fell in {len(fallen):,} of {len(comparison.categories):,} categories: {listed}."


def _unsettled_score(comparison: Comparison) -> str | None:
    score = comparison.metrics["mean_score"]
    if score.direction or score.delta is None:
        return None
    beyond_pass_rate = score.delta - (comparison.metrics["pass_rate"].delta or 0)
    if min(abs(score.delta), abs(beyond_pass_rate)) < _NOTABLE_SCORE_CHANGE:
        return None
    _, interval = rate_change(score)
    return f"The mean score went from {_from_to(score)}, which could be chance ({interval})."


def _from_to(rate: Change) -> str:
    return f"{percent(rate.baseline)} to {percent(rate.candidate)}"


def _listed(phrases: list[str]) -> str:
    if len(phrases) < 2:
        return "".join(phrases)
    return f"{', '.join(phrases[:-1])} and {phrases[-1]}"
