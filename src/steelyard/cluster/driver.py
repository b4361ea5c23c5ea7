"""A cluster as a run's executor. The driver resolves no target: it sends the suite, and the nodes say what it is."""

import asyncio
import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import ray
from msgspec.structs import replace

from steelyard.cluster import code, file_sync, head, paths
from steelyard.cluster.dispatch import Dispatcher
from steelyard.cluster.nodes import Node, NodeLostError, ask_all, dismiss, greet, join, named
from steelyard.cluster.worker import Worker
from steelyard.core import limits
from steelyard.core.case import Task
from steelyard.core.console import Console
from steelyard.core.details import Inputs
from steelyard.core.errors import UsageError
from steelyard.core.identity import CaseKey
from steelyard.core.options import Options
from steelyard.core.plan import Plan
from steelyard.core.provenance import ClusterNodes, TargetFacts
from steelyard.core.secrets import clip
from steelyard.core.transcript import Message
from steelyard.core.trial import Pair
from steelyard.core.usage import Probes
from steelyard.environments.trees import Tree, key_notices
from steelyard.host.threads import in_thread
from steelyard.runs.control import RunControl
from steelyard.runs.executor import Prepared, Resolved, ResolvedTarget, TrialSink
from steelyard.runs.schedule import Round
from steelyard.suites.suite import Suite


class ClusterExecutor:
    """The nodes of a Ray cluster, each with a copy of the suite."""

    _dispatcher: Dispatcher

    def __init__(self, suite: Suite, options: Options, console: Console) -> None:
        self._console = console
        self._watchers: list[asyncio.Task[None]] = []
        self._lost_head = False
        self._is_fresh = options.fresh
        suite, options, trees = paths.gather(suite, options)
        bundle = code.bundle(suite, options)
        self._nodes = join(str(options.cluster))
        try:
            answers = self._send(bundle, trees)
            self.case_keys: dict[str, CaseKey] = ask_all(self._nodes[:1], Worker.case_keys)[0]
        except BaseException:
            for node in self._nodes:
                node.end()
            raise
        self._shares = {node: _share(node, answer) for node, answer in zip(self._nodes, answers, strict=True)}
        jobs = options.jobs or min(sum(self._shares.values()), limits.JOBS)
        self.resolved = replace(
            answers[0],
            targets={name: _merged([answer.targets[name] for answer in answers]) for name in suite.targets},
            jobs=jobs,
            most_jobs=jobs,
            judges_priced=all(answer.judges_priced for answer in answers),
            notes=replace(answers[0].notes, cluster=ClusterNodes([node.name for node in self._nodes])),
            notices=[*key_notices(trees), *answers[0].notices],
        )

    def _send(self, bundle: code.CodeBundle, trees: list[Tree]) -> list[Resolved]:
        nodes = self._nodes
        greet(nodes)
        for batch in file_sync.pack([*trees, *map(Tree, bundle.files)]):
            ask_all(nodes, Worker.unpack, batch)
        opened = ask_all(nodes, Worker.open, bundle, len(nodes))
        answers = [msgspec.json.decode(answer, type=Resolved) for answer in opened]
        for name in answers[0].targets:
            targets = [answer.targets[name] for answer in answers]
            _require_same(nodes, f"the target {name}", [target.settings for target in targets])
            _require_same(nodes, f"the target {name}", [{"hash": target.key} for target in targets])
        for judges in zip(*(answer.notes.judges for answer in answers), strict=True):
            _require_same(nodes, "the judge", judges)
        _require_same(nodes, "the cases", [{"hash": found} for found in ask_all(nodes, Worker.hash_of_cases)])
        return answers

    def describe(self, target: str) -> list[str]:
        return list(ask_all(self._nodes[:1], Worker.describe, target)[0])

    def opening(self, target: str, task: Task) -> list[Message]:
        return list(ask_all(self._nodes[:1], Worker.opening, target, replace(task, tools=()))[0])

    def changed_inputs(self, target: str | None, inputs: Inputs) -> list[str]:
        return sorted(set().union(*ask_all(self._nodes, Worker.changed_inputs, target, inputs))) if inputs else []

    def can_attempt(self, target: str, pair: Pair) -> bool:
        return True

    async def check_cases(self) -> str | None:
        backends = await in_thread(lambda: ask_all(self._nodes, Worker.check_cases))
        return ", ".join(sorted(set(filter(None, backends)))) or None

    async def prepare(self, accepted: Mapping[str, TargetFacts] = {}) -> Prepared:
        sandbox = await self.check_cases()
        facts = {}
        for name in self.resolved.targets:
            answers = await in_thread(
                functools.partial(ask_all, self._nodes, Worker.prepare_target, name, accepted.get(name))
            )
            _require_same(self._nodes, f"the target {name}", answers)
            facts[name] = msgspec.convert(answers[0], TargetFacts)
        probes = await in_thread(lambda: ask_all(self._nodes, Worker.probes))
        return Prepared(sandbox, facts, sum(probes, Probes()))

    def begin(self, plan: Plan, control: RunControl) -> None:
        in_blocks = plan.block is not None and len(plan.targets) > 1
        self._dispatcher = Dispatcher(
            self._shares, self.resolved.jobs, in_blocks, self._is_fresh, control, self._console
        )
        self._watchers = [asyncio.create_task(self._watch_head()), asyncio.create_task(self._dispatcher.watch_waits())]

    async def _watch_head(self) -> None:
        await head.lost()
        self._lost_head = True
        self._dispatcher.abandon("The cluster's head is gone. Start the cluster again, then add --resume.")

    async def run_round(self, round_: Round, sink: TrialSink) -> None:
        await self._dispatcher.run_round(round_, sink)

    async def unload(self, target: str) -> None:
        await asyncio.gather(*(self._unload(node, target) for node in list(self._dispatcher.live)))

    async def _unload(self, node: Node, target: str) -> None:
        try:
            await node.ask(Worker.unload, target)
        except NodeLostError as error:
            self._dispatcher.lose(node, str(error))

    async def close(self) -> None:
        live = self._nodes
        for watcher in self._watchers:
            watcher.cancel()
        if self._watchers:
            live = list(self._dispatcher.live)
        if self._lost_head:
            await dismiss(self._nodes)
            ray.shutdown()
            return
        try:
            await dismiss(live)
        finally:
            for node in live:
                node.end()


def _merged(answers: list[ResolvedTarget]) -> ResolvedTarget:
    """A target over all nodes, which agree on its settings."""
    return replace(
        answers[0],
        priced=all(answer.priced for answer in answers),
        notices=list(dict.fromkeys(notice for answer in answers for notice in answer.notices)),
    )


def _share(node: Node, resolved: Resolved) -> int:
    """What a local run would do at once, or one for each CPU. A local server and a function still get one."""
    return 1 if resolved.usual_jobs == 1 else max(resolved.usual_jobs, node.cpus)


def _require_same(nodes: Sequence[Node], what: str, answers: Sequence[dict[str, Any]]) -> None:
    """Trials may share a run only if they are trials of the same thing."""
    for key in sorted({key for answer in answers for key in answer}):
        by_value = defaultdict(list)
        for node, answer in zip(nodes, answers, strict=True):
            by_value[msgspec.json.encode(answer.get(key), order="deterministic").decode()].append(node)
        if len(by_value) > 1:
            views = "; ".join(f"{clip(value, 200)} on {named(group)}" for value, group in by_value.items())
            raise UsageError(f"the nodes disagree about {what}: its {key} is {views}. Set them up alike.")
