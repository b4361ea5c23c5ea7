"""The executor for this machine."""

import asyncio
import resource
from collections.abc import Iterable, Mapping
from pathlib import Path

from steelyard.core import secrets
from steelyard.core.case import Case, Task
from steelyard.core.details import Inputs
from steelyard.core.errors import UsageError
from steelyard.core.options import Options
from steelyard.core.plan import Plan
from steelyard.core.provenance import Provenance, TargetFacts
from steelyard.core.transcript import Message
from steelyard.core.trial import Pair
from steelyard.core.usage import Probes
from steelyard.runs import binding, keys
from steelyard.runs.concurrency import MOST_JOBS
from steelyard.runs.control import RunControl
from steelyard.runs.executor import Prepared, Resolved, ResolvedTarget, TrialSink
from steelyard.runs.judges import Judges
from steelyard.runs.runner import Finished, Runner
from steelyard.runs.schedule import Round
from steelyard.suites.suite import Suite
from steelyard.targets.base import Session
from steelyard.targets.model import ModelSession

_SPARE_FILES = 64
"""Open files that are kept for other things than connections."""


class LocalExecutor:
    """Runs trials in this process."""

    def __init__(self, suite: Suite, options: Options, private: Iterable[Path] = ()) -> None:
        """No sandbox shows the suite's own files, or those that are `private`."""
        secrets.protect_environment()
        self._is_fresh = options.fresh
        self._shares = False
        self._control: RunControl | None = None
        self.judges = Judges(suite.judge, options)
        suite, self.python = binding.bind(suite, options, self.judges)
        try:
            self._sessions = {name: target.connect(options) for name, target in suite.targets.items()}
            self._runner = Runner(suite, self._sessions, options, self.python, private)
            self.case_keys = self._runner.case_keys
            for name, session in self._sessions.items():
                cases = [suite.case_for(name, case) for case in suite.cases]
                _refuse_unseen_images(name, session, cases)
                session.check_cases(cases, self.case_keys)
            self._check_skill_names(suite)
        except BaseException:
            self._close_workers()
            raise
        self.resolved = Resolved(
            targets={name: self._resolved_target(suite, name) for name in self._sessions},
            jobs=options.jobs or self._usual_jobs(),
            most_jobs=options.jobs or self._most_jobs(suite),
            usual_jobs=self._usual_jobs(),
            judges_priced=self.judges.priced,
            unidentified=binding.unidentified_checks(self.python),
            notes=Provenance(judges=self.judges.settings),
            notices=[*self._runner.notices, *(self.python.notices if self.python else ())],
        )

    def _check_skill_names(self, suite: Suite) -> None:
        skills = {name: folder for each in self._sessions.values() for name, folder in each.skill_folders().items()}
        if skills:
            from steelyard.runs import skill_names

            skill_names.refuse_slips(suite.cases, skills)

    def _resolved_target(self, suite: Suite, name: str) -> ResolvedTarget:
        session = self._sessions[name]
        variant = suite.variants.get(name)
        return ResolvedTarget(
            keys.settings_of(session, variant),
            self._runner.target_keys[name],
            session.unidentified,
            session.resident,
            session.priced,
            session.replays,
            list(session.notices),
            self._runner.own_keys[name],
            session.texts() | (variant.texts if variant else {}),
        )

    def _usual_jobs(self) -> int:
        live = [session.jobs for session in self._sessions.values() if not session.replays]
        return min(live, default=self.judges.jobs)

    def _most_jobs(self, suite: Suite) -> int:
        """More than usual only where trials ask nothing of this machine but connections to remote endpoints."""
        sessions = [*self._sessions.values(), *self.judges.sessions]
        are_remote = all(isinstance(session, ModelSession) and session.jobs > 1 for session in sessions)
        if not are_remote or self.python or any(case.has_workspace for case in suite.all_cases()):
            return self._usual_jobs()
        open_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if open_files == resource.RLIM_INFINITY:
            return MOST_JOBS
        return max(self._usual_jobs(), min(MOST_JOBS, (open_files - _SPARE_FILES) // len(sessions)))

    def describe(self, target: str) -> list[str]:
        return self._sessions[target].describe()

    def opening(self, target: str, task: Task) -> list[Message]:
        return self._sessions[target].opening(task)

    def changed_inputs(self, target: str | None, inputs: Inputs) -> list[str]:
        return self.python.changed_inputs(target, inputs) if self.python else []

    def can_attempt(self, target: str, pair: Pair) -> bool:
        return self._sessions[target].can_attempt(pair)

    async def check_cases(self) -> str | None:
        return await self._runner.prepare()

    async def prepare(self, accepted: Mapping[str, TargetFacts] = {}) -> Prepared:
        sandbox = await self.check_cases()
        facts = {name: await self.prepare_target(name, accepted.get(name)) for name in self._sessions}
        return Prepared(sandbox, facts, self.probes())

    async def prepare_target(self, target: str, accepted: TargetFacts | None) -> TargetFacts:
        """Check what needs one target's server."""
        session = self._sessions[target]
        session.accepted = accepted
        await self.judges.prepare()
        return await session.prepare()

    def probes(self) -> Probes:
        """What preparing the targets has sent."""
        return sum((session.probes for session in self._sessions.values()), Probes())

    def begin(self, plan: Plan, control: RunControl) -> None:
        self._control = control
        self._shares = len(plan.targets) > 1 and not self._is_fresh

    async def run_trial(self, target: str, pair: Pair, position: int, recordings: Mapping[str, bytes]) -> Finished:
        """One trial, which shares the replies of `recordings`."""
        return await self._runner.run(target, pair, position, recordings)

    async def run_round(self, round_: Round, sink: TrialSink) -> None:
        recordings: dict[str, bytes] = {}
        for target in round_.targets:
            if self._shares:
                recordings = sink.recordings(round_.pair, known=recordings)
            finished = await self._runner.run(target, round_.pair, round_.position, recordings)
            if finished.trial.error and self._control and (fault := self.judges.fault()):
                self._control.stop("fault", fault)
            if not sink.save(finished.trial, finished.files, finished.recording):
                return

    async def unload(self, target: str) -> None:
        await self._sessions[target].unload()

    async def close(self) -> None:
        self._control = None  # its schedule refers to this executor, and that cycle would keep the cases in memory
        try:
            await asyncio.gather(self.judges.close(), *(session.close() for session in self._sessions.values()))
        finally:
            self._close_workers()

    def _close_workers(self) -> None:
        if self.python:
            self.python.close()


def _refuse_unseen_images(target: str, session: Session, cases: Iterable[Case]) -> None:
    if session.takes_images or session.replays:
        return
    for case in cases:
        if case.images:
            raise UsageError(
                f'case "{case.id}" has images, which the target {target} cannot be given. '
                "Put them among the case's files, and name them in the prompt."
            )
