"""Where a run's trials take place: on this machine, or on a cluster whose nodes each do the same."""

from collections.abc import Mapping
from typing import Any, Protocol

from msgspec import Struct

from steelyard.core.case import Task
from steelyard.core.details import Inputs
from steelyard.core.identity import CaseKey, OwnKeys, TargetKey
from steelyard.core.plan import Plan
from steelyard.core.provenance import Provenance, TargetFacts
from steelyard.core.texts import Texts
from steelyard.core.transcript import Message
from steelyard.core.trial import Files, Pair, Trial
from steelyard.core.usage import Probes
from steelyard.runs.control import RunControl
from steelyard.runs.schedule import Round


class ResolvedTarget(Struct):
    """What a target came to once its provider, files and code were looked up."""

    settings: dict[str, Any]
    key: TargetKey
    unidentified: str | None
    resident: str | None
    priced: bool
    replays: bool
    notices: list[str]
    own_keys: OwnKeys | None
    texts: Texts


class Resolved(Struct):
    """What a suite came to. Resolving calls no model."""

    targets: dict[str, ResolvedTarget]
    jobs: int
    """How many rounds to run at once."""
    most_jobs: int
    """How many that may grow to while no address is limited."""
    usual_jobs: int
    """How many rounds would run at once without `-j`."""
    judges_priced: bool
    unidentified: str | None
    """Why the cases' keys may not cover their Python graders and tools."""
    notes: Provenance
    notices: list[str]
    """What the user is to be told about the cases and their Python before the run."""


class Prepared(Struct):
    """What the checks before the first trial found out."""

    sandbox: str | None
    facts: dict[str, TargetFacts]
    probes: Probes


class TrialSink(Protocol):
    """Takes the trials that an executor has finished."""

    def recordings(self, pair: Pair, known: Mapping[str, bytes] = {}) -> dict[str, bytes]:
        """The recordings of a pair's saved trials, by target. `known` is an earlier answer, which spares reading."""

    def save(self, trial: Trial, files: Files, recording: bytes | None = None) -> bool:
        """Store a trial, its evidence and its recording. False means that no further trial should start."""

    def is_urgent(self, trial: Trial) -> bool:
        """Whether a trial may stop the run, and so must be saved before the next of its round starts."""


class Executor(Protocol):
    """Making one resolves the suite, or raises UsageError."""

    resolved: Resolved

    @property
    def case_keys(self) -> Mapping[str, CaseKey]:
        """By the id of each case."""

    def describe(self, target: str) -> list[str]:
        """Lines about a target for a dry run."""

    def opening(self, target: str, task: Task) -> list[Message]:
        """The system prompt and first prompt that a target would send."""

    def changed_inputs(self, target: str | None, inputs: Inputs) -> list[str]:
        """Those of a Python target's inputs that hold something else now; for None, those of graders and tools."""

    def can_attempt(self, target: str, pair: Pair) -> bool:
        """Whether a trial can be run at all."""

    async def check_cases(self) -> str | None:
        """Try the sandbox and the untouched fixtures. Returns the sandbox's back end, where one is needed."""

    async def prepare(self, accepted: Mapping[str, TargetFacts] = {}) -> Prepared:
        """Check the cases, the sandbox and the targets, or raise UsageError. See `Session.accepted`."""

    def begin(self, plan: Plan, control: RunControl) -> None:
        """Take note of the run that is about to start."""

    async def run_round(self, round_: Round, sink: TrialSink) -> None:
        """Run a round's trials in turn."""

    async def unload(self, target: str) -> None:
        """Make room for another target's model."""

    async def close(self) -> None:
        """Release everything."""
