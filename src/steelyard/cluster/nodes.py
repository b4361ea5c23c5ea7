"""Join a Ray cluster, start a worker on each of its nodes, and put questions to all of them."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, cast

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from steelyard.cluster import head
from steelyard.cluster.worker import Method, Refusal, Worker
from steelyard.core import limits
from steelyard.core.errors import UsageError, some
from steelyard.core.secrets import clip
from steelyard.core.version import VERSION

_START_SECONDS = 120
_CLOSE_SECONDS = 15
_MOST_NAMED = 5
_WORKER_ENV = {"env_vars": {"RAY_kill_child_processes_on_worker_exit": "false"}}
"""A worker's children supervise commands and clean up, which must outlive it in order to do that."""


class NodeLostError(Exception):
    """A node, or its worker, is gone."""


class Node:
    """The driver's handle on one node's worker."""

    def __init__(self, entry: dict[str, Any]) -> None:
        self.name = f"{entry['NodeName']}/{entry['NodeID'][:8]}"
        self.cpus = int(entry["Resources"]["CPU"])
        place = NodeAffinitySchedulingStrategy(entry["NodeID"], soft=False)
        self._waiting: set[asyncio.Future[Any]] = set()
        kind: Any = ray.remote(Worker)
        self.worker = kind.options(
            num_cpus=0, runtime_env=_WORKER_ENV, max_concurrency=2 * limits.JOBS, scheduling_strategy=place
        ).remote()

    async def ask(self, method: Method, *arguments: Any) -> Any:
        """Call a method of the worker."""
        call = asyncio.ensure_future(self.worker.call.remote(method.__name__, *arguments))
        self._waiting.add(call)
        try:
            return await call
        except asyncio.CancelledError:
            if cast(asyncio.Task[Any], asyncio.current_task()).cancelling():
                raise
            raise NodeLostError("abandoned") from None
        except RayTaskError:
            raise
        except RayError as error:
            raise NodeLostError(type(error).__name__) from None
        finally:
            self._waiting.discard(call)

    def abandon(self) -> None:
        """Stop waiting for answers."""
        for call in self._waiting:
            call.cancel()

    def end(self) -> None:
        """End the worker's process."""
        ray.kill(self.worker)


def join(address: str) -> list[Node]:
    """Every node that has a CPU."""
    head.connect(address)
    entries = [entry for entry in ray.nodes() if entry["Alive"] and entry["Resources"].get("CPU")]  # type: ignore[no-untyped-call]
    if not entries:
        raise UsageError(f"the cluster at {address} has no node with a CPU; add one with: ray start --address=...")
    return [Node(entry) for entry in sorted(entries, key=lambda entry: (entry["NodeName"], entry["NodeID"]))]


def greet(nodes: Sequence[Node]) -> None:
    """Raise UsageError unless every worker starts, in the driver's version."""
    calls = [node.worker.version.remote() for node in nodes]
    ray.wait(calls, num_returns=len(calls), timeout=_START_SECONDS)
    advice = f"install Steelyard {VERSION} there, in the Python that runs Ray"
    answers = []
    for call in calls:
        try:
            version = ray.get(call, timeout=0)
            answers.append(None if version == VERSION else Refusal(f"it has Steelyard {version}; {advice}"))
        except RayError as error:
            cause = clip(str(error).strip().rpartition("\n")[2], 200)
            answers.append(Refusal(f"its worker did not start ({cause}); {advice}"))
    _refuse(nodes, answers)


def ask_all(nodes: Sequence[Node], method: Method, *arguments: Any) -> list[Any]:
    """Each node's answer, before the run. Raises UsageError with the nodes that refuse or are lost."""
    shared = [ray.put(argument) for argument in arguments]
    answers = []
    for call in [node.worker.call.remote(method.__name__, *shared) for node in nodes]:
        try:
            answers.append(ray.get(call))
        except RayTaskError:
            raise
        except RayError as error:
            answers.append(Refusal(f"it was lost before the run began ({type(error).__name__}); try again"))
    _refuse(nodes, answers)
    return answers


def _refuse(nodes: Sequence[Node], answers: Sequence[Any]) -> None:
    refusing = defaultdict(list)
    for node, answer in zip(nodes, answers, strict=True):
        if isinstance(answer, Refusal):
            refusing[answer.message].append(node)
    if refusing:
        raise UsageError("\n".join(f"on {named(group)}: {message}" for message, group in refusing.items()))


def named(nodes: Sequence[Node]) -> str:
    """Some nodes, for a message."""
    noun = "node" if len(nodes) == 1 else "nodes"
    return f"{noun} {some([node.name for node in nodes], _MOST_NAMED)}"


async def dismiss(nodes: Sequence[Node]) -> None:
    """Let each worker end its trials and clear up."""
    with suppress(TimeoutError):
        closing = asyncio.gather(*(node.worker.close.remote() for node in nodes), return_exceptions=True)
        await asyncio.wait_for(closing, _CLOSE_SECONDS)
