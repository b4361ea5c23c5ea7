"""One trial: the target's attempt at a case, then the graders."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from steelyard.core.attempt import Attempt
from steelyard.core.case import Case
from steelyard.core.details import Details
from steelyard.core.errors import TrialError
from steelyard.core.identity import Hashes, digest
from steelyard.core.options import Options
from steelyard.core.recording import Recording
from steelyard.core.sharing import Sharing
from steelyard.core.transcript import last_reply
from steelyard.core.trial import Failure, Files, Pair, Score, Trial, outcome_of
from steelyard.graders.reply_code import check_sandbox
from steelyard.runs import keys
from steelyard.runs.grading import grade
from steelyard.runs.own_keys import own_keys
from steelyard.runs.packing import CaseKeys
from steelyard.runs.regrade import refuse_withheld_files
from steelyard.suites.suite import Suite
from steelyard.targets.base import Session

if TYPE_CHECKING:
    from steelyard.runs.workspaces import Workspaces
    from steelyard.usercode.functions import UserCode


_CUT = "it ended at a limit without reporting its usage, so its tokens and cost are not in the totals"


class Finished(Struct, gc=False):
    """A trial, and what is kept with it."""

    trial: Trial
    files: Files
    recording: bytes | None


class Runner:
    """Runs trials of a bound suite on this machine."""

    def __init__(
        self,
        suite: Suite,
        sessions: dict[str, Session],
        options: Options,
        code: "UserCode | None",
        private: Iterable[Path] = (),
    ) -> None:
        self._suite = suite
        self._sessions = sessions
        self._code = code
        has_readers = options.artifact or options.baseline is not None or len(sessions) > 1
        self._records = has_readers and not (suite.bench or suite.regrades)
        self._cases = {case.id: case for case in suite.cases}
        self._workspaces = _workspaces(suite, sessions, options, private)
        folders = self._workspaces.trees if self._workspaces else {}
        self.notices = self._workspaces.notices if self._workspaces else []
        self.case_keys = CaseKeys((case.id, keys.case_key(case, folders, options)) for case in suite.cases)
        if suite.regrades and self._workspaces:
            refuse_withheld_files(suite.regrades, self.case_keys, self._workspaces.trees.values())
        self.target_keys = {
            name: keys.target_key(session, suite.variants.get(name), folders, options)
            for name, session in sessions.items()
        }
        self.own_keys = {
            name: own_keys(suite, name, sessions[name], key, folders, options) for name, key in self.target_keys.items()
        }
        self._target_hashes = {name: digest(key) for name, key in self.target_keys.items()}
        if suite.regrades:
            self._target_hashes = {name: target.hash for name, target in suite.regrades.targets.items()}

    async def prepare(self) -> str | None:
        """Check the cases before any model is called. Returns the sandbox's back end, or raises UsageError."""
        backend = await self._workspaces.prepare() if self._workspaces else None
        return backend or await check_sandbox(self._suite.cases)

    async def run(self, target: str, pair: Pair, position: int, recordings: Mapping[str, bytes]) -> Finished:
        """One trial. It shares the replies of these `recordings`, which are other targets' of the same pair."""
        case_id, repeat = pair
        case = self._suite.case_for(target, self._cases[case_id], repeat)
        sharing = Sharing(Recording()) if self._records else None
        if sharing and recordings:
            sharing.offer(recordings)
        attempt = Attempt(pair, sharing)
        scores: tuple[Score, ...] = ()
        error = None
        try:
            with self._code.trial(target, attempt) if self._code else nullcontext():
                scores = await self._attempt_and_grade(case, self._sessions[target], attempt)
        except TrialError as fault:
            error = Failure(fault.kind, fault.message)
        if sharing and recordings and (shared := sharing.summary()):
            attempt.add_details(Details(shared=shared))
        finished = error is None or error.kind == "grader"
        metrics = attempt.metrics()
        if not finished:
            metrics.latency_ms = None
        cut = attempt.stop == "limit" and bool(attempt.requests) and metrics.output_tokens is None
        if cut:
            attempt.warn(_CUT)
        steps = len(case.prompts()) if case.steps else 1
        trial = Trial(
            case_id,
            target,
            repeat,
            outcome_of(scores, error),
            attempt.stop if finished else None,
            error,
            scores,
            metrics,
            attempt.model(),
            Hashes.of(self.case_keys[case_id], self._target_hashes[target]),
            position=position,
            gave_up=error is None and attempt.failure is not None,
            cut=cut,
            category=case.category,
            steps=tuple(map(attempt.step_metrics, range(steps))) if steps > 1 else (),
            warnings=tuple(attempt.warnings),
            details=attempt.details,
            started=attempt.started,
            output=last_reply(attempt.messages),
            transcript=attempt.messages,
            requests=attempt.requests,
        )
        # An error may be due to a reply. Played to the trial that runs in its place, it would come back for ever.
        recording = sharing.encoded() if sharing and error is None else None
        return Finished(trial, attempt.files, recording)

    async def _attempt_and_grade(self, case: Case, session: Session, attempt: Attempt) -> tuple[Score, ...]:
        if self._workspaces and (case.has_workspace or session.needs_workspace):
            return await self._workspaces.attempt_and_grade(case, session, attempt)
        await session.attempt(case.task(), attempt)
        return await grade(case, attempt, None)


def _workspaces(
    suite: Suite, sessions: dict[str, Session], options: Options, private: Iterable[Path]
) -> "Workspaces | None":
    """None where no trial needs one."""
    always = [session.needs_workspace for session in sessions.values()]
    if not any(always) and not any(map(_mentions_workspace, suite.cases)):
        return None
    from steelyard.runs.workspaces import Workspaces

    workspaces = Workspaces(suite.all_cases(), options, [*suite.private_paths(), *private], any(always))
    workspaces.check(every_target_has_one=all(always))
    return workspaces


def _mentions_workspace(case: Case) -> bool:
    return bool(case.has_workspace or case.hidden) or any(grader.uses for grader in case.graders())
