"""`regrade`: apply the present checks to a stored run."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from steelyard.api.evaluation import Interrupted, evaluate
from steelyard.api.frontend import Frontend
from steelyard.api.keywords import Keywords
from steelyard.api.result import Result
from steelyard.api.running import judge_choice, suite_of
from steelyard.api.stored import StoredRun, results_of
from steelyard.api.suite_files import SuiteChoice, read
from steelyard.core.case import Case
from steelyard.core.errors import UsageError
from steelyard.core.options import Options
from steelyard.reports import regraded
from steelyard.runs.regrade import refuse_changed_rows, regrading, replays_of, stored_judge
from steelyard.runs.results import Results
from steelyard.suites.labels import read_labels
from steelyard.suites.stored_layouts import checks_for
from steelyard.suites.suite import Suite
from steelyard.verdicts.agreement import Agreement, Labelled, agreement, attach

Checks = Iterable[Case] | str | Path | None
_OPTIONS = ("jobs", "rpm", "retries", "timeout", "sandbox", "isolate", "out", "tag", "artifact")


class Regraded(Result):
    """A new run, with how it differs from the one that it was graded from."""

    def __init__(self, results: Results, source: Results, labelled: Labelled | None) -> None:
        super().__init__(results)
        self._source = source
        self.changed = _changed_outcomes(source, results)
        """How many outcomes changed in each way, such as `pass_to_fail`."""
        self.agreement: Agreement | None = agreement(labelled, results) if labelled else None

    def render(self, format: str = "text", case: str | None = None) -> str:
        if case is None and format == "text":
            return regraded.as_text(self._source, self.changed, self.report, self.agreement)
        if case is None and format == "json":
            return regraded.as_json(self._source, self.changed, self.report, self.agreement)
        return super().render(format, case)


def _changed_outcomes(before: Results, after: Results) -> dict[str, int]:
    changes: Counter[str] = Counter()
    for was in before.trials():
        now = after[was.target].by_pair.get(was.pair)
        if now and now.outcome != was.outcome:
            changes[f"{was.outcome}_to_{now.outcome}"] += 1
    return dict(changes)


def regrade(run: StoredRun = "latest", checks: Checks = None, **keywords: Any) -> Regraded:
    """Grade a run again, into a new run, and call no target. `checks` is a suite's file or a list of cases.

    The keywords are the flags of `steelyard grade`.
    """
    given = Keywords(keywords)
    labels = given.take_path("labels")
    choice = SuiteChoice(prompts=given.take_list("prompt"), judge=judge_choice(given))
    options = given.options()
    for name in keywords:
        if name in Options.__struct_fields__ and name not in _OPTIONS:
            raise UsageError(f"{name} does not apply to regrading, whose trials are the first run's")
    return regrade_with(run, checks, labels, choice, options, Frontend())


def regrade_with(
    run: StoredRun, checks: Checks, labels: Path | None, choice: SuiteChoice, options: Options, frontend: Frontend
) -> Regraded:
    """`regrade`, with its arguments read."""
    source = results_of(run)
    replays = replays_of(source)
    labelled = attach(read_labels(labels), source) if labels else None
    if not isinstance(run, Result):
        source.release()
    suite = regrading(source.manifest, replays, _checks(source, checks, choice))
    refuse_changed_rows(source, suite.cases)
    try:
        with _with_stored_fixtures(suite, source) as suite:
            result = evaluate(suite, replace(options, full=True, tag=options.tag or "regraded"), frontend)
    except Interrupted as interruption:
        raise Interrupted(Regraded(interruption.result.results, source, labelled)) from None
    return Regraded(result.results, source, labelled)


@contextmanager
def _with_stored_fixtures(suite: Suite, source: Results) -> Iterator[Suite]:
    """Each of two revisions gets its own project files back, until the block ends."""
    if source.manifest.notes.project_root is None or not any(case.has_workspace for case in suite.cases):
        yield suite
        return
    from steelyard.suites.stored_fixtures import with_own_project_files

    with tempfile.TemporaryDirectory(prefix="steelyard-fixture-") as scratch:
        yield with_own_project_files(suite, source.manifest, source.texts, Path(scratch).resolve())


def _checks(source: Results, checks: Checks, choice: SuiteChoice) -> Suite:
    if len(choice.prompts) > 1:
        raise UsageError("grade takes one --prompt: the first that the run was given")
    checks = source.manifest.suite_path if checks is None else checks
    if checks is None:
        run = source.path or source.manifest.id
        raise UsageError(f"{run} was not run from a file; name the suite: steelyard grade {run} SUITE")
    if isinstance(checks, str | Path):
        file = read(Path(checks), choice, stored_judge(source), needed=source.manifest.plan.cases)
        return checks_for(source.manifest, file)
    suite = suite_of(checks, choice, needs_targets=False)
    return replace(suite, judge=choice.judge.resolve(stored_judge(source), choice.overrides))
