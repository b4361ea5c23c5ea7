"""What the reader of a comparison should know beside its verdict and its table."""

import json
import re
from collections.abc import Iterator

from steelyard.core.errors import some
from steelyard.core.text import one_line
from steelyard.reports import gate
from steelyard.reports.changes import points
from steelyard.reports.text import UNKNOWN, percent, plural, shared_start, shortened
from steelyard.verdicts.comparison import Comparison
from steelyard.verdicts.reach import Fork

_UNPAIRED = {"error": "Had an error", "missing": "Missing", "duplicate": "Recorded twice, the last counts"}
_LIMIT_FLAGS = {
    "uncached_input_tokens": "--max-input-regression-pct",
    "input_tokens": "--max-input-regression-pct",
    "request_bytes": "--max-input-regression-pct",
    "cost_usd": "--max-cost-regression-pct",
}
"""For the default gate's lines on amounts, and the metrics that stand in for them."""
_MOST_DIFFERENCES = 10
_SETTING_WIDTH = 60
_CONTEXT_WIDTH = 20
_LONG_HASH = re.compile(r"\b([0-9a-f]{8})[0-9a-f]{8,}\b")


def remarks(comparison: Comparison, main_only: bool = False) -> list[str]:
    """A sentence for each thing."""
    said = [*_about_cases(comparison, main_only), *_about_unpaired_trials(comparison), *_about_what_ran(comparison)]
    if not main_only:
        said += _about_repeats(comparison)
    if comparison.differences or comparison.diffs:
        said.append(_what_differs(comparison))
    metrics = comparison.metrics
    if comparison.pairs and metrics["cost_usd"].baseline is None and metrics["input_tokens"].baseline is not None:
        said.append("Cost is unknown: the model has no price; set one in the suite.")
    if flags := _flags_that_lift_the_fail(comparison):
        said.append(f"If the rise is worth it, allow it with {' and '.join(flags)}, or under [gate].")
    return said


def _flags_that_lift_the_fail(comparison: Comparison) -> list[str]:
    """None unless the gate failed on nothing but its default lines for input and cost."""
    if comparison.gate != "fail" or (comparison.breakage and comparison.breakage.verdict == "fail"):
        return []
    flags = []
    for line in comparison.lines:
        if line.verdict == "fail":
            metric = line.metric.removeprefix("cold.").removeprefix("warm.")
            if line.prove or metric not in _LIMIT_FLAGS:
                return []
            flags.append(_LIMIT_FLAGS[metric])
    return list(dict.fromkeys(flags))


def _about_cases(comparison: Comparison, main_only: bool) -> Iterator[str]:
    if comparison.left_out:
        cases = [f"{entry.case} ({entry.why})" for entry in comparison.left_out]
        yield f"Not compared, as the two runs differ there: {some(cases, 5)}."
    if comparison.blocked and not comparison.gate:
        return
    if comparison.worse or comparison.lower_scores:
        yield f"Got worse: {gate.moved_cases([*comparison.worse, *comparison.lower_scores])}."
    if comparison.better and not (main_only and comparison.gate != "pass"):
        yield f"Got better: {gate.moved_cases(comparison.better)}."


def _about_repeats(comparison: Comparison) -> Iterator[str]:
    if comparison.flaky:
        yield f"Flaky: {some([flaky.case for flaky in comparison.flaky], 5)}."
    if comparison.saturated:
        yield "Both sides pass every trial, so this suite cannot show a gain; add harder cases."
    if comparison.pass_at_k:
        at = next((each for each in comparison.pass_at_k if each.k == comparison.chosen_k), comparison.pass_at_k[-1])
        any_passes = f"pass@{at.k} {percent(at.baseline_any)} to {percent(at.candidate_any)}"
        all_pass = f"pass^{at.k} {percent(at.baseline_all)} to {percent(at.candidate_all)}"
        yield f"{any_passes}, {all_pass}, on {plural(at.cases, 'case')}."
    rate = comparison.metrics["pass_rate"]
    if rate.clustered_low is not None and rate.clustered_high is not None:
        interval = points(rate.clustered_low, rate.clustered_high)
        yield f"For cases like these, the pass rate's interval is {interval}."


def _about_unpaired_trials(comparison: Comparison) -> Iterator[str]:
    for why, label in _UNPAIRED.items():
        trials = [trial for trial in comparison.unpaired if trial.why == why]
        if trials:
            places = [f"{trial.case} #{trial.repeat} on {trial.target}" for trial in trials]
            yield f"{label}: {some(places, 4)}."


def differing_settings(comparison: Comparison) -> dict[str, tuple[str, str]]:
    """Both values of each setting that differs and has no diff. A table's entries are named as `request.top_p`."""
    explained = {key for change in comparison.diffs for key in _settings_of(change.name)}
    if comparison.diffs:
        explained.add("ablated_file")  # the hash of the file that `ablate` shortened
    if _got_the_models_it_asked_for(comparison):
        explained.add("model observed")
    return {
        name: values
        for key, (before, after) in comparison.differences.items()
        if key not in explained
        for name, values in _differing_entries(key, before, after)
    }


def _got_the_models_it_asked_for(comparison: Comparison) -> bool:
    asked = comparison.differences.get("model", (None, None))
    observed = comparison.differences.get("model observed", (None, None))
    return all(name and f"/{name}".endswith(f"/{seen}") for name, seen in zip(asked, observed, strict=True))


def _differing_entries(name: str, before: object, after: object) -> Iterator[tuple[str, tuple[str, str]]]:
    old = {} if before is None else before
    new = {} if after is None else after
    if isinstance(old, dict) and isinstance(new, dict) and (old or new):
        for key in old | new:
            if key not in old or key not in new or old[key] != new[key]:
                yield from _differing_entries(f"{name}.{key}", old.get(key), new.get(key))
    else:
        yield name, (_setting(before), _setting(after))


def _what_differs(comparison: Comparison) -> str:
    """A text that has a diff is named by that, in place of its hash or its start."""
    texts = [f"{change.name} (+{change.added:,} -{change.removed:,} lines)" for change in comparison.diffs]
    settings = [f"{key} ({_setting_change(*values)})" for key, values in differing_settings(comparison).items()]
    listed = [*settings, *texts]
    if len(listed) > _MOST_DIFFERENCES:
        listed[_MOST_DIFFERENCES:] = [f"and {len(listed) - _MOST_DIFFERENCES:,} more, which --json lists"]
    return f"What differs: {'; '.join(listed)}."


def _settings_of(text: str) -> tuple[str, ...]:
    """The settings that hold a text, or its hash."""
    if text == "system prompt":
        return "system", "system_files"
    if text.startswith("skills/"):
        return text, "skills"
    return (text, "skills", "plugins") if text.endswith("SKILL.md") else (text,)


def _setting_change(before: str, after: str) -> str:
    """Two values in short. Long ones are shown from just before the place where they part."""
    texts = [before, after]
    shared = shared_start(*texts)
    if max(map(len, texts)) > _SETTING_WIDTH and shared > _SETTING_WIDTH - _CONTEXT_WIDTH:
        texts = [f"...{text[shared - _CONTEXT_WIDTH :]}" for text in texts]
    return " to ".join(shortened(text, _SETTING_WIDTH) for text in texts)


def _setting(value: object) -> str:
    if value is None:
        return "not set"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return _LONG_HASH.sub(r"\1", one_line(text)) or UNKNOWN


def _about_what_ran(comparison: Comparison) -> Iterator[str]:
    if history := comparison.history:
        stored = f"{plural(history.trials, 'trial')} of the baseline, recorded {gate.dates(history)}"
        if history.set_aside:
            yield f"History ({stored}) was set aside, as {history.set_aside}. The figures are of fresh pairs."
        elif comparison.gate != "pass":  # a pass names the date itself
            yield f"From history: {stored}."
    if comparison.extended:
        yield f"The plan left doubt, so the gate went on to {plural(comparison.looked, 'pair')}."
    if (reach := comparison.reach) and not (comparison.gate == "pass" and comparison.reached_nothing):
        reached = f"The change reached {reach.reached:,} of {plural(reach.pairs, 'trial')}"
        if reach.pairs < comparison.pairs:
            reached += f" that could share replies ({comparison.pairs - reach.pairs:,} more could not)"
        forks = some([_fork(fork, reach.pairs) for fork in reach.forks], 3)
        yield f"{reached}. Forked: {forks}." if forks else f"{reached}."


def _fork(fork: Fork, pairs: int) -> str:
    requests = f"request {fork.first_request}"
    if fork.last_request != fork.first_request:
        requests = f"requests {fork.first_request} to {fork.last_request}"
    cases = "" if fork.trials == pairs else f", in {some(fork.cases, 3)}"
    return f"{fork.trials:,} at {requests} ({fork.differs}{cases})"
