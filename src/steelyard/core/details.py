"""The facts about a trial that only some targets and graders have."""

from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

Inputs = dict[str, str]
"""What a user's Python read while it ran: each file, or `$VARIABLE`, with the hash of its content."""


class JudgeUsage(Struct, frozen=True):
    """What grading one trial took of its judges. It is never part of the target's metrics."""

    model: str
    observed_model: str | None = None
    requests: int = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


class AgentReported(Struct, omit_defaults=True):
    """An agent's own account of a trial."""

    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    api_ms: float | None = None
    ttft_ms: float | None = None
    permission_denials: list[Any] | None = None
    compactions: int | None = None


class SpeedSample(Struct):
    """One timed request. The rates are in tokens per second, by the `server`'s clock or the `client`'s."""

    input_tokens: int | None
    ttft_ms: float | None
    prefill: float | None
    decode: float | None
    clock: str


class ResearchGrade(Struct, frozen=True):
    """How the benchmark's research task went, and the files that the model wrote."""

    grade: str
    files: list[str]


class TriggerOutcome(Struct, frozen=True):
    """Which skills fired on a query, and which was meant to."""

    skills: tuple[str, ...]
    """Those that the query is about. Empty for any."""
    should_fire: bool
    fired: bool
    others: tuple[str, ...] = ()
    """The other skills that fired, in order."""
    cut_short: bool = False
    """Whether the agent was still at work when it was taken not to fire."""


class Overlap(Struct, frozen=True, omit_defaults=True, gc=False):
    """How far two trials of a pair sent the same requests, and so got the same replies."""

    replayed: int
    """The requests that they have in common."""
    differs: str | None = None
    """What differed in the next one, such as `system prompt` or `a tool's result`. None if they never forked."""

    @property
    def forked_at(self) -> int | None:
        """The first request that differed, from 1. None if the model could not tell the two trials apart."""
        return None if self.differs is None else self.replayed + 1


class Shared(Struct, frozen=True, gc=False):
    """What a trial took from the recordings of its pair's earlier trials."""

    replayed: int
    """Its requests that got a recorded reply."""
    paid_usd: float | None
    """What the others cost."""
    overlaps: dict[str, Overlap]
    """With each of those trials, by its target."""


class Origin(Struct, frozen=True):
    """Where and when the replies of a trial from history were first recorded."""

    trial: str
    """A hash of that run, target, case and repeat. Trials with the same one are not independent."""
    recorded: str


class Details(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A trial's `details`. Only those that are set are stored."""

    judge: JudgeUsage | None = None
    user: JudgeUsage | None = None
    """What the model of the case's `user` took."""
    criteria: dict[str, bool] | None = None
    """Whether each criterion was met, of the rubrics that have several."""
    indicators: dict[str, float] | None = None
    """The verdicts of graders that are noted but not scored."""

    counted_by: str | None = None
    """For an agent: `meter` or `agent`."""
    agent_reported: AgentReported | None = None
    skill_used: bool | None = None
    trigger: TriggerOutcome | None = None
    prefix_breaks: int | None = None
    other_requests: dict[str, int] | None = None
    """How often the agent called each route that is not a model's."""

    target_inputs: Inputs | None = None
    """What a Python target read that no earlier trial of the run had."""
    check_inputs: Inputs | None = None
    """The same for Python graders and tools."""

    lost_evidence: list[str] | None = None
    """The files of its evidence that could not be written."""
    node: str | None = None
    """The cluster node that ran it."""
    reused: bool = False
    """Whether it was copied from a stored baseline."""
    after_regrade: bool = False
    """Whether its target ran it when a regrade was resumed, so that this run paid for it."""
    history: Origin | None = None
    """Set where it was copied from an earlier run that the gate found by itself."""
    shared: Shared | None = None
    """None where it was offered no recorded replies."""
    same_thread: bool = False
    """Whether another tool ran it in the conversation of an earlier repeat."""

    efficiency: str | None = None
    """This and the following belong to the bundled benchmark."""
    edit_turns: int | None = None
    hidden_passed: bool | None = None
    public_passed: bool | UnsetType | None = UNSET
    verified_after_edit: bool | UnsetType | None = UNSET
    unrelated_files: list[str] | None = None
    research: ResearchGrade | None = None
    speed: dict[str, SpeedSample] | None = None
    """By phase: `cold` and `warm`."""

    other: dict[str, Any] | None = None
    """What a user's grader added to a trial of format 1."""

    def merged(self, more: "Details") -> "Details":
        """These details, with all that `more` sets."""
        given = {
            name: value
            for name, value in msgspec.structs.asdict(more).items()
            if value is not getattr(NO_DETAILS, name)
        }
        return msgspec.structs.replace(self, **given)


NO_DETAILS = Details()
