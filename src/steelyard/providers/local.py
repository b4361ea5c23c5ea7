"""`local/` models. The engine runs in a child process, which can be stopped and whose log stays out of the results."""

import asyncio
import importlib.metadata
import importlib.util
import os
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec

from steelyard.core.case import Tool
from steelyard.core.errors import TrialError, UsageError, missing_extra, unknown
from steelyard.core.secrets import clip
from steelyard.providers import local_engine
from steelyard.providers.bodies import Body, as_list
from steelyard.providers.chat import Chat
from steelyard.providers.dialect import Sampling
from steelyard.providers.http import Observer, Sink, Transport
from steelyard.providers.providers import Endpoint

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(?:(?<!\.gguf)|/.+\.gguf)")
_SAMPLING_FIELDS = ("temperature", "top_p", "top_k", "min_p", "stop", "presence_penalty", "frequency_penalty")


class Engine:
    """Carries chat requests to `local_engine` over a pipe, one at a time."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._process: asyncio.subprocess.Process | None = None
        self._lifeline = -1
        self.info: dict[str, bool] = {}
        self.lock = asyncio.Lock()
        """Held while it loads or answers."""

    @property
    def running(self) -> bool:
        """Whether the model is loaded."""
        return self._process is not None

    async def start(self) -> None:
        """Download and load the model."""
        with tempfile.TemporaryFile() as log:
            theirs, self._lifeline = os.pipe()
            command = [sys.executable, "-P", local_engine.__file__, self._model, str(theirs)]
            pipe = asyncio.subprocess.PIPE
            try:
                self._process = process = await asyncio.create_subprocess_exec(
                    *command,
                    stdin=pipe,
                    stdout=pipe,
                    stderr=log,
                    limit=2**26,
                    start_new_session=True,
                    pass_fds=[theirs],
                )
            finally:
                os.close(theirs)
            assert process.stdout
            try:
                ready = msgspec.json.decode(await process.stdout.readline() or b"{}")
            except asyncio.CancelledError:  # or the next request would take this line for its reply
                await self.close()
                raise
            if "thinks" not in ready:
                await self.close()
                log.seek(0)
                cause = ready.get("error") or log.read()[-300:].decode(errors="replace")
                raise self._loading_error(cause)
            self.info = ready

    def _loading_error(self, cause: str) -> TrialError:
        message = f"cannot load {self._model}: {clip(cause, 400)}"
        if "pre-tokenizer" in cause:
            message += ". Put the model's tokenizer.json and tokenizer_config.json beside it"
        return TrialError("setup", message)

    async def post(self, url: str, headers: Mapping[str, str], body: bytes, observe: Observer, sink: Sink) -> None:
        process = self._process
        if not (process and process.stdin and process.stdout):
            raise TrialError("connection", "the embedded engine stopped")
        process.stdin.write(body + b"\n")
        line = b""
        try:
            while (line := await process.stdout.readline()) not in (b"\n", b""):
                sink(line)
        finally:
            if line != b"\n":  # it died or is still writing; the next request starts a new one
                await self.close()

    async def close(self) -> None:
        """End the engine."""
        process, self._process = self._process, None
        if process:
            os.close(self._lifeline)
            if process.returncode is None:
                process.kill()
            await process.communicate()


_in_use: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], Engine] = WeakValueDictionary()
"""By event loop and model. An engine lasts as long as a target or a judge holds it."""


def _file_stamps(model: Path) -> dict[str, tuple[int, int]]:
    """The size and time of a model's file, or of each in its folder. A name on the Hub has none."""
    files = model.iterdir() if model.is_dir() else [model]
    stats = {file.name: file.stat() for file in files if file.is_file()}
    return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}


class Local(Chat):
    """The chat dialect, spoken to the embedded engine."""

    loads_models = True

    def __init__(self, endpoint: Endpoint, sampling: Sampling) -> None:
        super().__init__(endpoint, sampling)
        if importlib.util.find_spec("mistralrs") is None:
            raise missing_extra("A local/ model", "local")
        if not os.path.exists(os.path.expanduser(endpoint.model)) and not _HUB_NAME.fullmatch(endpoint.model):
            raise UsageError(
                f"{endpoint.model}: no such file or folder, and not a Hugging Face name such as OWNER/REPO or "
                "OWNER/REPO/FILE.gguf. An absolute path is written local//path"
            )

    @cached_property
    def _engine(self) -> Engine:
        """All that use one model share its engine, so that the weights are in memory once."""
        model = self.endpoint.model
        return _in_use.setdefault((asyncio.get_running_loop(), model), Engine(model))

    def exclusive(self) -> asyncio.Lock:
        return self._engine.lock

    @property
    def transport(self) -> Transport:
        return self._engine

    def can_stream(self, tools: Sequence[Tool]) -> bool:
        """In a stream, the engine can leave a tool call in the text."""
        return not tools or self._engine.info.get("tools") is False

    def place(self, request: Body) -> Body:
        for name in request:
            if name not in _SAMPLING_FIELDS:
                raise UsageError(f"the embedded engine would ignore an {unknown('field', name, _SAMPLING_FIELDS)}")
        if "stop" in request:
            return request | {"stop": as_list(request["stop"])}
        return request

    def limit_fields(self, limit: int) -> Body:
        return {"max_tokens": limit}

    async def discover(self) -> None:
        """There is no server to ask."""

    def engine_traits(self) -> Body:
        """The engine's version, its default limits, and the model's files. Weights are too large to hash."""
        return {
            "version": importlib.metadata.version("mistralrs"),
            "limits": [local_engine.MAX_TOKENS, local_engine.MAX_TOKENS_THINKING],
            "files": _file_stamps(Path(self.endpoint.model).expanduser()),
        }

    async def reports_vision(self) -> bool | None:
        try:
            return await asyncio.to_thread(local_engine.has_vision, self.endpoint.model)
        except (OSError, ValueError):  # loading the model will say what is wrong
            return None

    async def check_thinking(self) -> None:
        raise UsageError("the embedded engine cannot set a thinking level; serve the model with Ollama for that")

    async def drops_tools(self) -> bool:
        return self._engine.info.get("tools") is False

    @property
    def loaded(self) -> bool:
        return self._engine.running

    async def load(self, timeout: float) -> None:
        await self._engine.start()

    async def unload(self) -> None:
        async with self._engine.lock:
            await self._engine.close()

    async def close(self) -> None:
        await self.unload()
