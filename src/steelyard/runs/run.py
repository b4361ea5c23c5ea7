"""A run from start to end: plan, open the folder, loop, store the verdict, close."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from steelyard.core.attempt import now
from steelyard.core.console import Console
from steelyard.core.errors import UsageError, some
from steelyard.core.manifest import Ending
from steelyard.core.options import Options
from steelyard.core.plan import Plan
from steelyard.core.trial import Pair
from steelyard.core.verdict import RULE
from steelyard.runs import history_search, probes, resume, stale_grades
from steelyard.runs.control import Observer, RunControl
from steelyard.runs.executor import Executor
from steelyard.runs.history import History
from steelyard.runs.loop import Loop
from steelyard.runs.planning import make_manifest
from steelyard.runs.results import Results
from steelyard.runs.reuse import StoredBaseline
from steelyard.runs.schedule import Schedule
from steelyard.runs.store import Store, refuse_if_used
from steelyard.suites.suite import Suite

Conclude = Callable[[Results, Ending], None]
"""Writes what a run's trials come to into its ending."""


class Run:
    """Making one checks the configuration and calls nothing; `execute` runs it."""

    def __init__(self, suite: Suite, options: Options, executor: Executor, console: Console) -> None:
        self.suite = suite
        self.options = options
        self.executor = executor
        self._console = console
        self.manifest = make_manifest(suite, options, executor, console)
        self.stored_baseline = None
        if options.baseline:
            self.stored_baseline = StoredBaseline(str(options.baseline), self.manifest, executor)
        if options.max_cost is not None:
            self._require_prices()
        self._history: History | None = None
        self.results: Results | None = None
        """Set once the run has started, and so also after an interruption."""

    def _require_prices(self) -> None:
        resolved = self.executor.resolved
        unpriced = [name for name, target in resolved.targets.items() if not target.priced]
        if not resolved.judges_priced:
            unpriced.append("the judge")
        if unpriced:
            raise UsageError(
                f"--max-cost needs a price for {unpriced[0]}; set price = {{input = ..., output = ...}} in the suite"
            )

    async def execute(self, observers: Sequence[Observer], conclude: Conclude) -> Results:
        """Run every trial that is still to do. Cancelling it keeps those that finished."""
        if self.options.clear_cache:
            history_search.forget()
        store = await self._open_store()
        results = self.results = store.results
        ending = Ending(finished=now(), reason="interrupted")
        try:
            await self._run_trials(store, observers, ending)
        finally:
            ending.finished = now()
            ending.trials = results.count()
            ending.errors = sum(trial.error is not None for trial in results.summaries())
            ending.rule = RULE
            results.ending = ending
            try:
                conclude(results, ending)
            finally:
                store.end(ending)
        return results

    async def _run_trials(self, store: Store, observers: Sequence[Observer], ending: Ending) -> None:
        if self.suite.unchanged:
            ending.reason = "unchanged"
            ending.message = self.suite.unchanged
            return
        self._copy_stored_trials(store)
        control = RunControl(self._schedule(store.results))
        self.executor.begin(store.results.manifest.plan, control)
        if self.suite.probe:
            await self.suite.probe.before()
        await Loop(store, self.executor, control, observers, self.options).run()
        ending.reason = control.reason or "complete"
        ending.message = control.message
        if self.suite.probe:
            ending.notes = await self.suite.probe.after()

    def _copy_stored_trials(self, store: Store) -> None:
        """Copy those of `--baseline` or of history, and let go of the runs that they come from."""
        if self.stored_baseline:
            self.stored_baseline.copy_into(store)
            self.stored_baseline.source.release()
        if self._history:
            self._history.copy_into(store)
            self._history = None

    def _schedule(self, results: Results) -> Schedule:
        def is_wanted(target: str, pair: Pair) -> bool:
            return results[target].lacks(pair) and self.executor.can_attempt(target, pair)

        plan = results.manifest.plan
        order = results.order()
        if self.suite.regrades:
            order += self._added_by_gate(plan)
        schedule = Schedule(plan, order, is_wanted, first=len(order) if self.suite.regrades else plan.size)
        for target in results.keys() - self.executor.resolved.targets.keys():  # a baseline that is only stored
            schedule.drop(target)
        return schedule

    def _added_by_gate(self, plan: Plan) -> list[Pair]:
        """The pairs beyond the plan that the run which is graded again has."""
        added: list[Pair] = []
        for repeat in itertools.count(plan.repeats + 1):
            pairs = plan.pairs(repeat, repeats=1)
            stored = [pair for pair in pairs if any(self.executor.can_attempt(name, pair) for name in plan.targets)]
            if not stored:
                break
            added += stored
        return added

    async def _open_store(self) -> Store:
        out = None if self.options.out is None else Path(self.options.out)
        if self.options.resume and (earlier := resume.find(self.manifest.suite, self.manifest.tag, out)):
            return await self._resume(earlier)
        if out is not None:
            refuse_if_used(out)
        await self._prepare()
        if not self.suite.unchanged:
            self._history = History(self.manifest, self.executor, self.options)
        if self.options.artifact:
            store = Store.create(self.manifest, self.suite.cases, out, self._console)
        else:
            store = Store(Results(self.manifest, None), self._console)
        self._release_rows()
        store.keep_texts({name: target.texts for name, target in self.executor.resolved.targets.items()})
        return store

    def _release_rows(self) -> None:
        """Once a file's rows are stored, only Python graders read them. An ablation runs its cases once more."""
        if self.suite.path is None or self.suite.notes.ablation:
            return
        for case in self.suite.all_cases():
            if not self.executor.case_keys[case.id].python:
                case.row = None

    async def _resume(self, folder: Path) -> Store:
        self._release_rows()
        store = Store.resume(folder, self._console)
        try:
            resume.refuse_changes(store.results, self.manifest, self.executor)
            resume.refuse_other_options(store.results, self.options)
            await stale_grades.refuse(store.results, store.results.trials(), self.suite.cases)
            await self._prepare()
            resume.refuse_changed_facts(store.results.manifest, self.manifest)
        except BaseException:
            store.close()
            raise
        stored = store.results.manifest
        stored.allow_model_change |= self.options.allow_model_change
        if self.options.pass_at:
            stored.options = replace(stored.options, pass_at=self.options.pass_at)
        if all(trial.details.history for trial in store.results.summaries()):  # it may have been killed as it copied
            self._history = History(stored, self.executor, replace(self.options, seed=stored.plan.seed))
        store.reopen()
        return store

    async def _prepare(self) -> None:
        if self.suite.unchanged:
            return
        if baseline := self.stored_baseline:
            await stale_grades.refuse(baseline.source, baseline.trials(), self.suite.cases)
        for notice in self.executor.resolved.notices:
            self._console.warn(notice)
        for name, target in self.executor.resolved.targets.items():
            for notice in target.notices:
                self._console.warn(f"{name}: {notice}")
        prepared = await self.executor.prepare(probes.accepted_facts(self.manifest, self.executor, self.options))
        self.manifest.probes = prepared.probes if prepared.probes.requests else None
        self.manifest.notes.sandbox = self.manifest.notes.sandbox or prepared.sandbox
        for name, facts in prepared.facts.items():
            self.manifest.targets[name].facts = facts
        if self.stored_baseline and (changed := self.stored_baseline.changed_facts()):
            raise UsageError(f"--baseline: its target has changed since ({some(changed)}). Run the baseline again.")
