"""What a run really spent, and what it did not have to."""

from steelyard.core.trial import TrialSummary
from steelyard.core.usage import total
from steelyard.reports.html.tiles import Tile, TileRow
from steelyard.reports.report import Report
from steelyard.reports.text import dollars, plural
from steelyard.runs.spending import spent


def of(report: Report) -> TileRow | None:
    """None for a copy or a comparison of stored runs, nor for Python functions, whose requests are not seen."""
    results = report.results
    if report.across_runs or not results.manifest.is_original:
        return None
    paid = spent(results)
    trials = [] if results.manifest.notes.regraded_from else list(results.summaries())
    tiles = [*_stored_trials(trials), *_shared_replies(trials), *_trials_not_needed(report)]
    if paid["requests"] or paid["cost_usd"] is not None:
        tiles.insert(0, _tile("really spent", paid["cost_usd"], plural(paid["requests"], "request")))
    return TileRow(tiles) if tiles else None


def _tile(label: str, cost: float | None, amount: str) -> Tile:
    if cost is None:
        return Tile(label, amount, "cost unknown")
    return Tile(label, dollars(cost), amount)


def _stored_trials(trials: list[TrialSummary]) -> list[Tile]:
    reused = [trial for trial in trials if trial.details.reused]
    if not reused:
        return []
    source = "history" if any(trial.details.history for trial in reused) else "a stored baseline"
    cost = total(trial.metrics.cost_usd for trial in reused)
    return [_tile(f"saved by {source}", cost, plural(len(reused), "trial"))]


def _shared_replies(trials: list[TrialSummary]) -> list[Tile]:
    requests = 0
    costs: list[float | None] = []
    for trial in trials:
        shared = trial.details.shared
        if shared is None or not shared.replayed:
            continue
        requests += shared.replayed
        if trial.metrics.cost_usd is None or shared.paid_usd is None:
            costs.append(None)
        else:
            costs.append(max(0, trial.metrics.cost_usd - shared.paid_usd))
    if not requests:
        return []
    return [_tile("saved by shared replies", total(costs), plural(requests, "request"))]


def _trials_not_needed(report: Report) -> list[Tile]:
    ending = report.results.ending
    not_run = sum(totals.not_run for totals in report.summaries.values())
    if ending is None or ending.cut_off or not not_run:
        return []
    return [Tile("saved by stopping early", plural(not_run, "trial"), "not run")]
