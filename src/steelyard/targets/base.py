"""What a run needs from a target."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

from steelyard.core.attempt import Attempt
from steelyard.core.case import Case, Task
from steelyard.core.identity import CaseKey
from steelyard.core.options import Options
from steelyard.core.provenance import TargetFacts
from steelyard.core.texts import Texts
from steelyard.core.transcript import Message
from steelyard.core.trial import Pair
from steelyard.core.usage import Probes


class Session:
    """A target that is ready to run. Only `settings` and `attempt` must be given."""

    settings: dict[str, Any]
    """Everything that shapes the results, without secrets. Its hash is part of the target's key."""
    requests: str | None = None
    """The hash of how its requests are written beyond its settings. It is part of the target's key."""
    unidentified: str | None = None
    """Why `settings` may not cover all that shapes the results."""
    jobs = 1
    """How many trials to run at once unless told otherwise."""
    resident: str | None = None
    """The model that it keeps in memory, where switching to another costs a reload."""
    priced = False
    """Whether the cost of its trials will be known."""
    needs_workspace = False
    """Whether every trial gets a workspace, also for a case without files."""
    replays = False
    """Whether its attempts are stored ones. Their errors are then old, and their changes come from their evidence."""
    notices: Sequence[str] = ()
    """What the user should know before the run, such as who pays."""
    takes_images = False
    """Whether a case's images can reach it."""
    accepted: TargetFacts | None = None
    """Set before `prepare` where the provider has recently accepted the same settings, so that no probe is needed."""
    probes = Probes()
    """What `prepare` has sent to the model."""

    def describe(self) -> list[str]:
        """Lines for a dry run, without secrets."""
        return []

    def texts(self) -> Texts:
        """The files that it is given, where `settings` has only their hashes."""
        return {}

    def skill_folders(self) -> dict[str, str]:
        """The name of each of its skills, and that of the skill's folder."""
        return {}

    def opening(self, task: Task) -> list[Message]:
        """The system prompt and the first prompt that it would send for a task."""
        system = [Message("system", task.system)] if task.system else []
        return [*system, Message("user", task.prompts()[0])]

    def check_cases(self, cases: Sequence[Case], keys: Mapping[str, CaseKey]) -> None:
        """Raise UsageError for a case that it could not carry out as written."""

    def can_attempt(self, pair: Pair) -> bool:
        """Whether it has anything to offer for a case and repeat."""
        return True

    async def prepare(self) -> TargetFacts:
        """Check what needs a server before any case runs, or raise UsageError."""
        return TargetFacts()

    async def attempt(self, task: Task, attempt: Attempt) -> None:
        """Carry out one task and record it in `attempt`. Raises TrialError for a fault that is not the target's."""
        raise NotImplementedError

    async def unload(self) -> None:
        """Make room for another resident model."""

    async def close(self) -> None:
        """Release everything."""


@runtime_checkable
class Target(Protocol):
    """A description of the thing under test."""

    def connect(self, options: Options) -> Session:
        """Resolve the configuration without touching the network. Raises UsageError."""


def selected_model(settings: Mapping[str, Any]) -> str | None:
    """The model in an agent's settings, without its provider. None for any other target."""
    if "agent" not in settings:
        return None
    return str(settings["model"]).strip().partition("/")[2]
