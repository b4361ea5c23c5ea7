"""Give each round to one node, and to another if that one is lost."""

import asyncio
import math

import msgspec

from steelyard.cluster.nodes import Node, NodeLostError
from steelyard.cluster.worker import Worker
from steelyard.core.console import Console
from steelyard.core.details import Details
from steelyard.core.errors import kind_of
from steelyard.core.trial import Pair, Trial
from steelyard.providers import budget
from steelyard.runs.control import RunControl
from steelyard.runs.executor import TrialSink
from steelyard.runs.runner import Finished
from steelyard.runs.schedule import Round

_DECODE = msgspec.json.Decoder(Trial).decode
_POLL_SECONDS = 1


class _Load:
    """The rounds that one node has. Its room stays the same when others are lost, as its memory does."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.rounds = 0
        self.slots = asyncio.Semaphore(room)


class Dispatcher:
    """Spreads `jobs` rounds over nodes by their shares."""

    def __init__(
        self, shares: dict[Node, int], jobs: int, in_blocks: bool, is_fresh: bool, control: RunControl, console: Console
    ) -> None:
        """`in_blocks` says that the trials of a pair come in separate rounds."""
        total = sum(shares.values())
        self.live = {node: _Load(math.ceil(jobs * share / total)) for node, share in shares.items()}
        self._in_blocks = in_blocks
        self._is_fresh = is_fresh
        self._control = control
        self._console = console
        self._homes: dict[Pair, Node] = {}

    async def run_round(self, round_: Round, sink: TrialSink) -> None:
        """Run a round's trials on one node."""
        unsaved = list(round_.targets)
        while unsaved and self.live:
            node = self._choose(round_.pair)
            load = self.live[node]
            load.rounds += 1
            try:
                async with load.slots:
                    if self._control.reason is None:
                        await self._run_on(node, round_, unsaved, sink)
                    return
            except NodeLostError as error:
                self.lose(node, str(error))
            finally:
                load.rounds -= 1

    def _choose(self, pair: Pair) -> Node:
        node = self._homes.get(pair)
        if node is None or node not in self.live:
            node = min(self.live, key=lambda node: self.live[node].rounds / self.live[node].room)
            if self._in_blocks:
                self._homes[pair] = node
        return node

    async def _run_on(self, node: Node, round_: Round, unsaved: list[str], sink: TrialSink) -> None:
        """Trials wait for the rest of their round, so that a lost node leaves no half of a pair."""
        held: list[Finished] = []
        recordings = {} if self._is_fresh else sink.recordings(round_.pair)

        def release() -> bool:
            go_on = True
            while held:
                del unsaved[0]
                finished = held.pop(0)
                go_on &= sink.save(finished.trial, finished.files, finished.recording)
            return go_on

        try:
            for target in tuple(unsaved):
                answer = node.ask(
                    Worker.trial, target, round_.pair, round_.position, dict(recordings), self._allowance()
                )
                line, files, recording, judge_fault = await answer
                trial = _with_node(_DECODE(line), node)
                held.append(Finished(trial, files, recording))
                if recording and not self._is_fresh:
                    recordings[target] = recording
                if judge_fault:
                    self._control.stop("fault", f"On node {node.name}: {judge_fault}")
                if (self._control.reason or sink.is_urgent(trial)) and not release():
                    return
        except NodeLostError:
            held.clear()
            raise
        finally:
            release()

    def _allowance(self) -> float | None:
        """One node's part of what is left of --max-cost."""
        left = budget.left()
        return None if left is None else left / max(1, len(self.live))

    async def watch_waits(self) -> None:
        """Keep the run told of why a node's requests wait."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            answers = await asyncio.gather(
                *(node.ask(Worker.why_waiting) for node in self.live), return_exceptions=True
            )
            self._control.waiting_for = next((answer for answer in answers if isinstance(answer, str)), None)

    def abandon(self, why: str) -> None:
        """End the run without waiting for any node."""
        self._control.stop("fault", why)
        while self.live:
            node, _ = self.live.popitem()
            node.abandon()

    def lose(self, node: Node, cause: str) -> None:
        """Go on without a node, if any is left."""
        if self.live.pop(node, None) is None:
            return
        node.end()
        if self.live:
            self._console.warn(f"lost node {node.name} ({cause}); its rounds run again on the {len(self.live)} left")
        else:
            self._control.stop(
                "fault", f"Every node was lost, last {node.name} ({cause}). Start nodes again, then add --resume."
            )


def _with_node(trial: Trial, node: Node) -> Trial:
    trial.details = trial.details.merged(Details(node=node.name))
    if trial.error and kind_of(trial.error.kind).fatal:
        trial.error.message = f"on node {node.name}: {trial.error.message}"
    return trial
