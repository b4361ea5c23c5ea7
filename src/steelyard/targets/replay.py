"""A target that plays stored trials to the ordinary runner, so that they are graded again."""

from collections.abc import Callable, Mapping, Sequence

import msgspec

from steelyard.core.attempt import Attempt
from steelyard.core.case import Case, Task
from steelyard.core.details import NO_DETAILS
from steelyard.core.errors import TrialError, UsageError
from steelyard.core.identity import CaseKey
from steelyard.core.manifest import TargetManifest
from steelyard.core.options import Options
from steelyard.core.provenance import TargetFacts
from steelyard.core.transcript import Message, assistant
from steelyard.core.trial import Files, Pair, Trial, TrialSummary
from steelyard.targets.base import Session, selected_model


class Replay(Session):
    """One target of a stored run."""

    priced = True
    replays = True

    def __init__(
        self,
        stored: TargetManifest,
        trials: Mapping[Pair, TrialSummary],
        read: Callable[[Pair], tuple[Trial, Files]],
        keys_cover_python: bool,
    ) -> None:
        """`keys_cover_python` is false where the run hashed Python tools in a way that this release cannot repeat."""
        self._stored = stored
        self._trials = trials
        self._read = read
        self._keys_cover_python = keys_cover_python
        self.settings = stored.settings
        self.needs_workspace = "agent" in stored.settings

    def connect(self, options: Options) -> Session:
        """There is nothing to resolve."""
        return self

    def check_cases(self, cases: Sequence[Case], keys: Mapping[str, CaseKey]) -> None:
        by_id = {case.id: case for case in cases}
        for trial in self._trials.values():
            key = keys[trial.case]
            if trial.hashes.fixture != key.fixture:
                raise _changed("files", trial.case)
            if trial.hashes.case != key.case and not self._has_same_prompts(by_id[trial.case], trial.pair):
                raise _changed("prompts, system prompt or tools", trial.case)

    def _has_same_prompts(self, case: Case, pair: Pair) -> bool:
        if self._keys_cover_python or not any(callable(tool.result) for tool in case.tools):
            return False
        sent = self._read(pair)[0].prompts()
        return sent == case.task().prompts()[: len(sent)]

    def can_attempt(self, pair: Pair) -> bool:
        return pair in self._trials

    async def prepare(self) -> TargetFacts:
        return self._stored.facts

    async def attempt(self, task: Task, attempt: Attempt) -> None:
        assert attempt.pair
        trial, files = self._read(attempt.pair)
        _fill(attempt, trial)
        attempt.files = files
        attempt.selected_model = selected_model(self.settings)
        if trial.error and trial.error.kind != "grader":
            raise TrialError(trial.error.kind, trial.error.message)
        if trial.details.lost_evidence or (trial.evidence and not files):
            raise TrialError("grader", "its evidence is missing from the stored run")


def _fill(attempt: Attempt, trial: Trial) -> None:
    """Make an attempt what it was when the target stopped, before any grader added to it."""
    attempt.started = trial.started
    attempt.messages = list(map(_as_read_today, trial.transcript))
    attempt.requests = trial.requests
    attempt.failed_requests = (trial.metrics.requests or 0) - len(trial.requests)
    attempt.retries = trial.metrics.retries or 0
    attempt.stop = trial.stop or "finished"
    attempt.failure = trial.scores[0].reason if trial.gave_up else None
    attempt.latency_ms = trial.metrics.latency_ms
    attempt.step_latency_ms = tuple(step.latency_ms for step in trial.steps if step.latency_ms is not None)
    attempt.warnings = list(trial.warnings)
    details = msgspec.structs.replace(
        trial.details, judge=None, criteria=None, indicators=None, check_inputs=None, after_regrade=False
    )
    attempt.details = NO_DETAILS if details == NO_DETAILS else details


def _as_read_today(message: Message) -> Message:
    """An earlier release may have left reasoning in a reply, between markers that it did not know."""
    if message.role != "assistant":
        return message
    reply = assistant(message.content, message.reasoning)
    return msgspec.structs.replace(message, content=reply.content, reasoning=reply.reasoning)


def _changed(what: str, case: str) -> UsageError:
    return UsageError(
        f'the {what} of case "{case}" differ from the run\'s, so its replies do not answer it. '
        "Only checks can change here; use steelyard run."
    )
