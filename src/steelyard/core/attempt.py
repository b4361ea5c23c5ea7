"""What a target has done so far, on the way to a trial."""

from datetime import UTC, datetime

import msgspec
from msgspec import Struct, field

from steelyard.core.details import NO_DETAILS, Details
from steelyard.core.sharing import Sharing
from steelyard.core.transcript import Message
from steelyard.core.trial import Files, Pair, Stop
from steelyard.core.usage import Metrics, Request, measure


def now() -> str:
    """The time in UTC."""
    stamp: str = msgspec.to_builtins(datetime.now(UTC))  # several times quicker than isoformat
    return stamp


class Attempt(Struct):
    """A target's work on one task. It is filled in place, so that an error keeps what came before it."""

    pair: Pair | None = None
    """The case and repeat, by which a target that replays stored trials finds the one to play."""
    sharing: Sharing | None = None
    """None where replies are neither recorded nor shared."""
    selected_model: str | None = None
    """An agent's model as its target names it, without the provider. Each request has the one that answered."""
    started: str = field(default_factory=now)
    messages: list[Message] = []
    requests: list[Request] = []
    failed_requests: int = 0
    retries: int = 0
    torn_cost_usd: float = 0.0
    """What replies cost that broke after reporting their usage."""
    stop: Stop = "finished"
    failure: str | None = None
    """Why the trial fails whatever the graders would say."""
    latency_ms: float | None = None
    """Set by targets whose time is more than that of their requests."""
    step_latency_ms: tuple[float, ...] = ()
    """The same for each step."""
    waited_ms: dict[int, float] = {}
    """By step, how much of those times went in waiting for the provider: in pacing, failed requests and back-off."""
    warnings: list[str] = []
    details: Details = NO_DETAILS
    files: Files = field(default_factory=dict)

    def give_up(self, stop: Stop, reason: str) -> None:
        """End the attempt as the target's own failure."""
        self.stop = stop
        self.failure = reason

    def warn(self, text: str) -> None:
        """Add a warning to the trial, once."""
        if text not in self.warnings:
            self.warnings.append(text)

    def add_details(self, details: Details) -> None:
        """Add to the trial's details."""
        self.details = self.details.merged(details)

    def model(self) -> str | None:
        """The model that gave the last reply."""
        for request in reversed(self.requests):
            if request.model:
                return request.model
        return None

    def metrics(self) -> Metrics:
        """What the whole attempt used."""
        metrics = _measure(self.requests, self.messages)
        metrics.retries = self.retries
        if self.failed_requests:
            metrics.requests = len(self.requests) + self.failed_requests
        if self.latency_ms is not None:
            metrics.latency_ms = _without_waiting(self.latency_ms, sum(self.waited_ms.values()))
        if self.torn_cost_usd:
            metrics.torn_cost_usd = self.torn_cost_usd
        return metrics

    def step_metrics(self, step: int) -> Metrics:
        """What one step used."""
        requests = [request for request in self.requests if request.step == step]
        messages = [message for message in self.messages if message.step == step]
        metrics = _measure(requests, messages)
        if step < len(self.step_latency_ms):
            metrics.latency_ms = _without_waiting(self.step_latency_ms[step], self.waited_ms.get(step, 0))
        return metrics


def _without_waiting(latency_ms: float, waited_ms: float) -> float:
    if not waited_ms:
        return latency_ms
    return round(max(0.0, latency_ms - waited_ms), 3)


def _measure(requests: list[Request], messages: list[Message]) -> Metrics:
    replies = [message for message in messages if message.role == "assistant"]
    metrics = measure(requests)
    metrics.turns = len(replies)
    metrics.tool_calls = sum([len(reply.tool_calls) for reply in replies])
    return metrics
