"""The figures of each category, which are shown when it is chosen."""

from collections import defaultdict

from msgspec import Struct

from steelyard.core.metrics import METRICS
from steelyard.core.verdict import Confidence
from steelyard.reports.html import ranking_tables, tiles
from steelyard.reports.html.tables import Section
from steelyard.reports.html.tiles import TileRow
from steelyard.reports.report import Report
from steelyard.runs.results import Arm
from steelyard.runs.totals import add_up
from steelyard.verdicts.changes import Change, change
from steelyard.verdicts.comparison import Comparison
from steelyard.verdicts.pairing import paired
from steelyard.verdicts.ranking import rank
from steelyard.verdicts.rates import rates

_MOST_CATEGORIES = 200
"""The largest ones. The grid counts the passes of any."""

Arms = dict[str, Arm]


class CategoryView(Struct):
    """What the top of the page shows of the whole run, for one category."""

    name: str
    tiles: list[TileRow] = []
    ranking: Section | None = None


def of(report: Report) -> list[CategoryView]:
    """Those of a report, the largest first."""
    split = _split(report.arms)
    largest = sorted(split, key=lambda name: -sum(len(arm.by_pair) for arm in split[name].values()))
    return [_view(report, name, split[name]) for name in largest[:_MOST_CATEGORIES]]


def _split(arms: Arms) -> dict[str, Arms]:
    """By category, every target with only the trials of that."""
    split: dict[str, Arms] = defaultdict(lambda: {label: Arm(arm.results, arm.name) for label, arm in arms.items()})
    for label, arm in arms.items():
        for pair, trial in arm.by_pair.items():
            if trial.category:
                split[trial.category][label].by_pair[pair] = trial
    return split


def _view(report: Report, name: str, arms: Arms) -> CategoryView:
    if report.ranking:
        return CategoryView(name, ranking=_ranking(report, arms))
    if report.comparisons:
        return CategoryView(name, [_changes(compared, name, arms) for compared in report.comparisons])
    ((label, arm),) = arms.items()
    totals = add_up(list(arm.by_pair.values()), planned=0)
    return CategoryView(name, [tiles.of_target(totals, report.rates[label].categories.get(name))])


def _ranking(report: Report, arms: Arms) -> Section:
    manifest = report.results.manifest
    ran = dict.fromkeys(pair for arm in arms.values() for pair in arm.by_pair)
    order = [(case, repeat) for case, repeat in ran if repeat <= manifest.plan.repeats]
    own_rates = {label: rates(arm) for label, arm in arms.items()}
    return ranking_tables.ranked(rank(arms, own_rates, order, could_stop=manifest.stops_early))


def _changes(compared: Comparison, name: str, arms: Arms) -> TileRow:
    """The pass rate is that of the table by category. The others are over all of the category's pairs."""
    part = compared.categories.get(name)
    if part is None:
        return tiles.of_changes(compared, {"pass_rate": Change()})
    candidate = arms[compared.candidate]
    left_out = {entry.case for entry in compared.left_out}
    pairs = paired(arms[compared.baseline], candidate, [pair for pair in candidate.by_pair if pair[0] not in left_out])
    by_metric = {
        metric: change(metric, pairs, Confidence(), repeated=False)
        for metric in tiles.main_metrics(compared)
        if METRICS[metric].category is None
    }
    by_metric["pass_rate"] = Change(part.baseline, part.candidate, part.pairs, part.delta, part.low, part.high)
    return tiles.of_changes(compared, by_metric)
