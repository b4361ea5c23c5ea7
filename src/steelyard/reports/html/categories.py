"""The figures of each category, which are shown when it is chosen."""

from collections import Counter

from msgspec import Struct

from steelyard.core.metrics import METRICS
from steelyard.interop.results import pair
from steelyard.reports.html import counting, ranking_tables, tiles
from steelyard.reports.html.tables import Section
from steelyard.reports.html.tiles import TileRow
from steelyard.reports.report import Report
from steelyard.runs.results import Arm
from steelyard.runs.totals import add_up
from steelyard.verdicts.changes import Change
from steelyard.verdicts.comparison import Comparison, changes_by_category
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
    caveats: list[str] = []
    """About the counts of the grid."""


def of(report: Report) -> list[CategoryView]:
    """Those of a report, the largest first."""
    sizes = Counter(trial.category for arm in report.arms.values() for trial in arm.by_pair.values() if trial.category)
    names = [name for name, _ in sizes.most_common(_MOST_CATEGORIES)]
    if not names:
        return []
    split = _split(report, names)
    views = _figures(report, split)
    unknown = counting.about_unknown_categories(report)
    for view in views:
        view.caveats = list(filter(None, [counting.remark_on_category(report, view.name, split[view.name]), unknown]))
    return views


def _figures(report: Report, split: dict[str, Arms]) -> list[CategoryView]:
    if report.ranking:
        return [CategoryView(name, ranking=_ranking(report, arms)) for name, arms in split.items()]
    if report.comparisons:
        rows = [_changes(report, compared, list(split)) for compared in report.comparisons]
        return [CategoryView(name, [by_category[name] for by_category in rows]) for name in split]
    return [CategoryView(name, [_totals(report, name, arms)]) for name, arms in split.items()]


def _split(report: Report, names: list[str]) -> dict[str, Arms]:
    """By category, every target with only the trials of that."""
    split = {name: {label: Arm(arm.results, arm.name) for label, arm in report.arms.items()} for name in names}
    for label, arm in report.arms.items():
        for place, trial in arm.by_pair.items():
            if trial.category in split:
                split[trial.category][label].by_pair[place] = trial
    return split


def _totals(report: Report, name: str, arms: Arms) -> TileRow:
    ((label, arm),) = arms.items()
    totals = add_up(arm.by_pair.values(), planned=0)
    return tiles.of_target(totals, report.rates[label].categories.get(name))


def _ranking(report: Report, arms: Arms) -> Section:
    manifest = report.results.manifest
    ran = dict.fromkeys(place for arm in arms.values() for place in arm.by_pair)
    order = [(case, repeat) for case, repeat in ran if repeat <= manifest.plan.repeats]
    own_rates = {label: rates(arm) for label, arm in arms.items()}
    dropped = [entry.target for entry in report.ranking if entry.dropped]
    return ranking_tables.ranked(rank(arms, own_rates, order, manifest.stops_early, dropped))


def _changes(report: Report, compared: Comparison, names: list[str]) -> dict[str, TileRow]:
    """By category. The pass rate is that of the table by category, whose intervals hold together."""
    baseline = report.arms[compared.baseline]
    candidate = report.arms[compared.candidate]
    metrics = [metric for metric in tiles.main_metrics(compared) if METRICS[metric].category is None]
    changes = changes_by_category(baseline, candidate, pair(baseline, candidate), compared.gate_result, metrics)
    rows = {}
    for name in names:
        by_metric = {"pass_rate": Change()}
        if part := compared.categories.get(name):
            pass_rate = Change(part.baseline, part.candidate, part.pairs, part.delta, part.low, part.high)
            by_metric = changes[name] | {"pass_rate": pass_rate}
        rows[name] = tiles.of_changes(compared, by_metric)
    return rows
