"""What runs on each node: the same trials as on one machine. Every answer has its keys masked before it leaves."""

import asyncio
import os
import shutil
import subprocess
import tempfile
import traceback
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from steelyard.cluster import code, paths
from steelyard.cluster.allowance import NodeBudget
from steelyard.cluster.file_sync import FileBatch, Mirror
from steelyard.core.case import Task
from steelyard.core.details import Inputs
from steelyard.core.errors import UsageError
from steelyard.core.identity import CaseKey, digest
from steelyard.core.provenance import TargetFacts
from steelyard.core.secrets import holds_secret, redact, redact_all
from steelyard.core.transcript import Message
from steelyard.core.trial import Files, Pair
from steelyard.core.usage import Probes
from steelyard.core.version import VERSION
from steelyard.providers import limiter
from steelyard.runs.local import LocalExecutor
from steelyard.runs.masking import encode_document, mask_file, masked

_CLEAN_UP = 'read _; rm -rf -- "$0"'
"""Removes a folder once this process has gone, however it ended."""


class Refusal(NamedTuple):
    """The answer where a UsageError was raised."""

    message: str


class NodeTrial(NamedTuple):
    """A finished trial on its way to the driver."""

    line: bytes
    files: Files
    recording: bytes | None
    judge_fault: str
    """Why the run should stop, if this node's judge is down."""


Method = Callable[..., Awaitable[Any]]
"""One of `Worker`'s."""


class Worker:
    """One node's part in one run."""

    _executor: LocalExecutor

    def __init__(self) -> None:
        self._mirror = Mirror(Path(tempfile.mkdtemp(prefix="steelyard-node-")).resolve())
        self._clean_up = subprocess.Popen(
            ["/bin/sh", "-c", _CLEAN_UP, self._mirror.root],
            stdin=subprocess.PIPE,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
        self._calls: set[asyncio.Task[Any]] = set()
        self._closed = False
        self._budget = NodeBudget()

    async def version(self) -> str:
        """Asked first, and in a way that no version changes."""
        return VERSION

    async def call(self, method: str, *arguments: Any) -> Any:
        """The way in to the methods below, so that `close` can cancel them and no exception carries a key out."""
        work: Method = getattr(self, method)
        task = asyncio.current_task()
        assert task
        self._calls.add(task)
        try:
            return None if self._closed else await work(*arguments)
        except UsageError as error:
            return Refusal(redact(str(error)).replace(str(self._mirror.root), ""))
        except Exception:
            failure = redact(traceback.format_exc())
        finally:
            self._calls.discard(task)
        raise RuntimeError(failure)

    async def close(self) -> None:
        """End the trials under way, with all that they started, and remove the files."""
        self._closed = True
        for task in self._calls:
            task.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        if hasattr(self, "_executor"):
            await self._executor.close()
        shutil.rmtree(self._mirror.root, ignore_errors=True)

    async def unpack(self, batch: FileBatch) -> None:
        """Write some of the suite's files."""
        try:
            self._mirror.unpack(batch)
        except OSError as error:
            raise UsageError(f"cannot keep the suite's files in {self._mirror.root.parent}: {error.strerror}") from None

    async def open(self, bundle: code.CodeBundle, nodes: int) -> bytes:
        """Resolve the suite. Each of the run's nodes gets an equal part of its --rpm."""
        suite, options = paths.moved(*code.unbundle(bundle, self._mirror), self._mirror.path)
        if options.rpm:
            options = msgspec.structs.replace(options, rpm=options.rpm / nodes)
        self._executor = LocalExecutor(suite, options, [self._mirror.root])
        code.require_same_functions(bundle, self._executor.python)
        return encode_document(self._executor.resolved)

    async def case_keys(self) -> dict[str, CaseKey]:
        """The key of each case, as this node works it out."""
        return dict(self._executor.case_keys)

    async def hash_of_cases(self) -> str:
        """One hash of those keys, by which nodes are compared."""
        return digest(dict(self._executor.case_keys))

    async def describe(self, target: str) -> Any:
        """A target's lines for a dry run."""
        return redact_all(self._executor.describe(target))

    async def opening(self, target: str, task: Task) -> list[Message]:
        """The system prompt and first prompt that a target would send."""
        return [Message(message.role, redact(message.content)) for message in self._executor.opening(target, task)]

    async def changed_inputs(self, target: str | None, inputs: Inputs) -> list[str]:
        """Those of the files and variables that a user's Python read which differ here."""
        return self._executor.changed_inputs(target, inputs)

    async def check_cases(self) -> str | None:
        """Try the sandbox, and give its back end."""
        return await self._executor.check_cases()

    async def prepare_target(self, target: str, accepted: TargetFacts | None) -> Any:
        """Check a target with its provider, and give its facts."""
        return redact_all(msgspec.to_builtins(await self._executor.prepare_target(target, accepted)))

    async def probes(self) -> Probes:
        """What those checks have sent to models."""
        return self._executor.probes()

    async def why_waiting(self) -> str | None:
        """Why this node's requests wait, if any do."""
        return limiter.why_waiting()

    async def unload(self, target: str) -> None:
        """Free the memory of a target's model."""
        await self._executor.unload(target)

    async def trial(
        self, target: str, pair: Pair, position: int, recordings: dict[str, bytes], allowance: float | None
    ) -> NodeTrial:
        """Run one trial. `allowance` is this node's part of what is left of --max-cost."""
        with self._budget.allowing(allowance):
            finished = await self._executor.run_trial(target, pair, position, recordings)
        trial = finished.trial
        recording = finished.recording
        fault = self._executor.judges.fault() if trial.error else None
        _, line = masked(trial)
        return NodeTrial(
            line,
            {redact(name): mask_file(data) for name, data in finished.files.items()},
            None if recording is None or holds_secret(recording) else recording,
            redact(fault or ""),
        )
