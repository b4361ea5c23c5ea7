"""What one trial of a target is likely to cost, and could at worst, before any is run."""

import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from steelyard.core.case import Case
from steelyard.core.trial import TrialSummary
from steelyard.core.usage import Usage, total
from steelyard.graders.rubrics import Rubric
from steelyard.providers import prices
from steelyard.runs.history_search import HistorySearch
from steelyard.runs.run import Run

Settings = dict[str, Any]

_SAMPLED_CASES = 200
_SAMPLED_TRIALS = 10_000
_CHARACTERS_A_TOKEN = 4
_DENSEST = 2
"""How many times as many tokens a text may take as its characters suggest."""
_IMAGE_TOKENS = 1500
_REPLY_TOKENS = 400
_LONGEST_REPLY_TOKENS = 8192
"""Assumed where a target sets no `max_tokens`."""
_TOOL_RESULT_TOKENS = 1000
_CONTEXT_WINDOW_TOKENS = 200_000
_RULING_TOKENS = 100
_JUDGE_INSTRUCTION_TOKENS = 300


class _Habits(NamedTuple):
    """What is assumed of a kind of target when it has tools."""

    likely_turns: int
    most_turns: int
    context_tokens: int
    """What it adds to each request of its own accord."""
    cached_share: float


_AGENT = _Habits(likely_turns=10, most_turns=100, context_tokens=20_000, cached_share=0.8)
_MODEL = _Habits(likely_turns=4, most_turns=20, context_tokens=0, cached_share=0)


class Dollars(NamedTuple):
    """The likely and the worst cost of something."""

    likely: float
    worst: float


class Forecast(NamedTuple):
    """One trial, with its judges. `cost` is None where a price is unknown."""

    cost: Dollars | None
    measured: bool
    """Whether it rests on earlier trials, and not on assumed sizes."""


def forecasts(run: Run) -> dict[str, Forecast]:
    """For each target that the run calls. One without trials of its own is taken to use what the baseline did."""
    manifest = run.manifest
    baseline = manifest.plan.targets[0]
    found = {}
    of_baseline: list[TrialSummary] = []
    for name in run.suite.targets:
        settings = manifest.targets[name].settings
        own = _earlier_trials(run, name)
        if name == baseline:
            of_baseline = own
        has_baselines_agent = settings.get("agent") == manifest.targets[baseline].settings.get("agent")
        alike = of_baseline if has_baselines_agent else []
        measured = _measured(own or alike, settings, is_own=bool(own))
        found[name] = Forecast(measured or _assumed(run, name, settings), measured is not None)
    return found


def _earlier_trials(run: Run, target: str) -> list[TrialSummary]:
    found = HistorySearch(run.manifest, run.executor, target).find(run.options.history_days)
    return [stored.trial for stored in found[:: max(1, len(found) // _SAMPLED_TRIALS)]]


def _measured(trials: Sequence[TrialSummary], settings: Settings, is_own: bool) -> Dollars | None:
    """The mean and the highest cost of some trials. Another target's tokens are priced as this one's."""
    costs = []
    for trial in trials:
        used = trial.metrics
        cost = used.cost_usd
        if not is_own:
            cost = _price(settings, used.input_tokens, used.output_tokens, used.cache_read_tokens)
        helpers = list(filter(None, (trial.details.judge, trial.details.user)))
        cost = total([cost, *(helper.cost_usd for helper in helpers)])
        if cost is not None and all(helper.requests for helper in helpers):
            costs.append(cost)
    return Dollars(statistics.fmean(costs), max(costs)) if costs else None


def _assumed(run: Run, name: str, settings: Settings) -> Dollars | None:
    cases = run.suite.cases
    sample = [run.suite.case_for(name, case) for case in cases[:: max(1, len(cases) // _SAMPLED_CASES)]]
    likely = []
    worst = []
    for case in sample:
        characters = sum(len(message.content) for message in run.executor.opening(name, case.task()))
        characters += sum(len(step.prompt) for step in case.prompts()[1:])
        characters += sum(len(tool.description) + len(str(tool.parameters)) for tool in case.tools)
        prompt_tokens = characters / _CHARACTERS_A_TOKEN + len(case.images) * _IMAGE_TOKENS
        cost = _of_replies(case, settings, prompt_tokens)
        judging = _of_judges(case, run.manifest.notes.judges, settings, prompt_tokens)
        if cost is None or judging is None:
            return None
        likely.append(cost.likely + judging.likely)
        worst.append(cost.worst + judging.worst)
    return Dollars(statistics.fmean(likely), statistics.fmean(worst))


def _of_replies(case: Case, settings: Settings, prompt_tokens: float) -> Dollars | None:
    habits = _AGENT if "agent" in settings else _MODEL
    steps = len(case.prompts())
    most_turns = 1 + (case.user.turns if case.user else 0)
    if habits is _AGENT or case.tools or case.files or case.repo:
        most_turns = case.task().turns or settings.get("max_turns", habits.most_turns)
    most_requests = min(steps * most_turns, settings.get("max_requests") or steps * most_turns)
    requests = min(most_requests, steps * habits.likely_turns)
    context = habits.context_tokens
    longest = settings.get("max_tokens") or _LONGEST_REPLY_TOKENS
    reply = min(longest, _REPLY_TOKENS)
    results = _TOOL_RESULT_TOKENS if most_turns > 1 else 0

    likely_input = _input_of(requests, context + prompt_tokens, reply + results)
    likely = _price(settings, likely_input, requests * reply, likely_input * habits.cached_share)
    worst_input = _input_of(most_requests, context + _DENSEST * prompt_tokens, longest + results)
    worst = _price(settings, worst_input, most_requests * longest)
    if likely is None or worst is None:
        return None
    worst = min(worst, settings.get("max_cost_usd") or worst)
    return Dollars(min(likely, worst), worst)


def _input_of(requests: int, first: float, growth: float) -> float:
    """The input tokens of a conversation that grows by so many with each request, until its window is full."""
    return sum(min(first + turn * growth, max(first, _CONTEXT_WINDOW_TOKENS)) for turn in range(requests))


def _of_judges(case: Case, judges: list[Settings], target: Settings, prompt_tokens: float) -> Dollars | None:
    """Each criterion, and each turn of a user with facts, is one request that holds the work.

    With several judges, the most expensive counts.
    """
    criteria = sum(len(grader.config.criteria) for grader in case.graders() if isinstance(grader.config, Rubric))
    likely_requests = criteria
    most_requests = criteria
    if case.user and case.user.facts:
        likely_requests += len(case.prompts()) + 1
        most_requests += len(case.prompts()) + case.user.turns
        prompt_tokens += len(case.user.facts) / _CHARACTERS_A_TOKEN
    if not most_requests:
        return Dollars(0, 0)
    replies = _AGENT.likely_turns if "agent" in target else len(case.prompts())
    longest = target.get("max_tokens") or _LONGEST_REPLY_TOKENS
    costs = []
    for judge in judges:
        work = prompt_tokens + replies * min(longest, _REPLY_TOKENS)
        likely = _price(judge, _JUDGE_INSTRUCTION_TOKENS + work, _RULING_TOKENS)
        most_work = _DENSEST * prompt_tokens + replies * longest
        worst = _price(judge, _JUDGE_INSTRUCTION_TOKENS + most_work, judge.get("max_tokens") or _LONGEST_REPLY_TOKENS)
        if likely is None or worst is None:
            return None
        costs.append(Dollars(likely_requests * likely, most_requests * worst))
    return max(costs, default=None)


def _price(settings: Settings, sent: float | None, written: float | None, cached: float | None = 0) -> float | None:
    """What these tokens cost on a target's or a judge's model."""
    if sent is None or written is None:
        return None
    provider, _, model = str(settings.get("model", "")).partition("/")
    usage = Usage(input_tokens=round(sent), output_tokens=round(written), cache_read_tokens=round(cached or 0))
    prices.charge(usage, provider, model, msgspec.convert(settings.get("price"), prices.Price | None))
    return usage.cost_usd
