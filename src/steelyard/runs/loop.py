"""The one run loop: ask the schedule for rounds, have the executor run them, and save each trial."""

import asyncio
from collections.abc import Mapping, Sequence
from weakref import WeakValueDictionary

from msgspec.structs import replace

from steelyard.core.options import Options
from steelyard.core.trial import Files, Pair, Trial
from steelyard.providers.retries import pause_after_outage
from steelyard.runs.concurrency import Concurrency
from steelyard.runs.control import Observer, RunControl
from steelyard.runs.executor import Executor
from steelyard.runs.outages import Outages
from steelyard.runs.schedule import Round
from steelyard.runs.spending import SpendingCap, paid_trials
from steelyard.runs.store import Store


class Loop:
    """Runs what a store's run still lacks."""

    def __init__(
        self, store: Store, executor: Executor, control: RunControl, observers: Sequence[Observer], options: Options
    ) -> None:
        self._store = store
        self._executor = executor
        self._control = control
        self._schedule = control.schedule
        self._observers = observers
        self._options = options
        self._concurrency = Concurrency(executor.resolved.jobs, executor.resolved.most_jobs)
        self._outages = Outages(store.results, options.retries)
        self._cap = None if options.max_cost is None else SpendingCap(options.max_cost, paid_trials(store.results))
        self._workers: dict[asyncio.Task[None], Round] = {}
        """Each with the round that it runs."""
        self._shares_replies = len(store.results) > 1 and not options.fresh
        self._pair_locks: WeakValueDictionary[Pair, asyncio.Lock] = WeakValueDictionary()
        self._loaded: list[str] = []
        """The targets that have used the model which is in memory."""

    async def run(self) -> None:
        """Run until the schedule has nothing left, or the run is stopped."""
        self._schedule.postpone(self._outages.earlier)
        for observer in self._observers:
            observer.run_started(self._store.results, self._control)
        while self._control.reason is None and (stage := self._schedule.next_stage()):
            if stage.resident is not None:
                await self._switch_to(stage.resident)
            if stage.after_outage:
                await self._wait_out_outage()
            await self._run_stage()
        if self._options.one_at_a_time and self._control.reason is None:
            await self._unload()

    async def _switch_to(self, target: str) -> None:
        targets = self._executor.resolved.targets
        if targets[target].resident is None or target in self._loaded:
            return
        if self._loaded and targets[self._loaded[0]].resident != targets[target].resident:
            await self._unload()
        self._loaded.append(target)

    async def _unload(self) -> None:
        """Each target must know that its model is gone, or its next request would be timed with the loading."""
        while self._loaded:
            await self._executor.unload(self._loaded.pop())

    async def _wait_out_outage(self) -> None:
        self._control.waiting_for = "waiting to run again what an outage lost"
        await asyncio.sleep(pause_after_outage(self._options.retries))
        self._control.waiting_for = None

    async def _run_stage(self) -> None:
        async with asyncio.TaskGroup() as group:
            self._start_workers(group)
            while self._workers and (seconds := self._concurrency.ramp_seconds):
                await asyncio.wait(self._workers, timeout=seconds)
                self._concurrency.ramp_up()
                self._start_workers(group)

    def _start_workers(self, group: asyncio.TaskGroup) -> bool:
        """Start a worker for each round that there is room for. False if there is none."""
        running = len(self._workers)
        while round_ := self._next_round():
            self._workers[group.create_task(self._work(round_, group))] = round_
        return len(self._workers) > running

    async def _work(self, round_: Round | None, group: asyncio.TaskGroup) -> None:
        """Run rounds while there is room for them, and start more workers where there is room for more."""
        worker = asyncio.current_task()
        assert worker
        run_round = self._run_in_turn if self._shares_replies else self._run_round
        while round_:
            self._workers[worker] = round_
            try:
                if self._start_workers(group):
                    await asyncio.sleep(0)  # lets them begin, even if this worker's rounds never wait
                await run_round(round_)
            finally:
                del self._workers[worker]
            if not self._outages.is_ongoing:
                self._concurrency.end_ramp()
            round_ = self._next_round()

    def _next_round(self) -> Round | None:
        """Where the jobs grow, pairs are not started so far past an early stop's next look that it wastes many."""
        if self._control.reason is not None or len(self._workers) >= self._concurrency.jobs:
            return None
        look = self._schedule.next_look
        if look is None or not self._concurrency.can_grow:
            return self._schedule.next_round()
        if round_ := self._schedule.next_round(before=self._concurrency.horizon(look, self._schedule.planned)):
            return round_
        look_is_coming = any(running.position < look for running in self._workers.values())
        if look_is_coming or len(self._workers) >= self._concurrency.usual:
            return None
        return self._schedule.next_round()  # the look waits for a lost trial, and that for a sign of recovery

    async def _run_in_turn(self, round_: Round) -> None:
        """A trial that is run again waits for the rest of its pair, whose replies it could not share otherwise."""
        async with self._pair_locks.setdefault(round_.pair, asyncio.Lock()):
            await self._run_round(round_)

    async def _run_round(self, round_: Round) -> None:
        if self._cap:
            await self._run_within(self._cap, round_)
        elif self._control.reason is None:
            await self._executor.run_round(round_, self)

    async def _run_within(self, cap: SpendingCap, round_: Round) -> None:
        async with cap.room_for(round_.targets) as fits:
            if not fits:
                self._control.stop("cost", cap.refusal())
            if self._control.reason is None and (pending := self._schedule.pending(round_)):
                await self._executor.run_round(pending, self)
        if cap.reached and self._schedule.pending(round_):
            self._control.stop("cost", cap.refusal())

    def is_urgent(self, trial: Trial) -> bool:
        """See `TrialSink`."""
        return trial.error is not None or (self._cap is not None and self._cap.is_surprised_by(trial))

    def recordings(self, pair: Pair, known: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        """See `TrialSink`."""
        return self._store.recordings(pair, known)

    def save(self, trial: Trial, files: Files, recording: bytes | None = None) -> bool:
        """See `TrialSink`."""
        is_live = not self._executor.resolved.targets[trial.target].replays
        if is_live and self._store.results.manifest.notes.regraded_from:
            trial.details = replace(trial.details, after_regrade=True)
        trial = self._store.add(trial, files, recording)
        if is_live:
            self._reschedule(trial)
        for observer in self._observers:
            observer.trial_ended(trial)
        self._concurrency.add(trial)
        if self._cap:
            self._cap.add(trial)
        if is_live and (fault := self._outages.check(trial, self._concurrency.jobs)):
            self._give_up_on(trial.target, fault)
        return self._control.reason is None and not (self._cap and self._cap.reached)

    def _reschedule(self, trial: Trial) -> None:
        self._control.to_run_again.discard(trial.id)
        if trial.error is None:
            self._schedule.scored(trial.target)
        elif self._outages.grants_second_go(trial):
            assert trial.position is not None
            self._schedule.run_again(trial.target, trial.pair, trial.position)
            self._control.to_run_again.add(trial.id)

    def _give_up_on(self, target: str, fault: str) -> None:
        if self._options.one_at_a_time:
            self._schedule.drop(target)
            return
        self._control.stop("fault", fault)
        for worker in self._workers:
            if worker is not asyncio.current_task():
                worker.cancel()
