"""A Python function as a target."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.attempt import Attempt
from steelyard.core.case import Case, Task
from steelyard.core.container import machine_of
from steelyard.core.errors import TrialError, UsageError
from steelyard.core.identity import CaseKey
from steelyard.core.images import images_of
from steelyard.core.options import Options
from steelyard.core.secrets import clip
from steelyard.core.transcript import Message, assistant, with_fixed_turns
from steelyard.core.usage import Request
from steelyard.providers.images import ImageFiles
from steelyard.targets.base import Session
from steelyard.targets.user import SimulatedUser
from steelyard.usercode.calls import BoundCallable, Call, describe
from steelyard.usercode.reply import Reply


class Function(Struct, frozen=True, forbid_unknown_fields=True):
    """A plain or async function from a prompt to a reply.

    By parameters of these names, it also gets the earlier messages (`history`), the folder (`workspace`) and the
    bytes of each image so far (`images`).
    """

    python: Callable[..., Any]
    version: str | None = None
    """Part of its identity, for what no file shows, such as the service that it calls."""

    def connect(self, options: Options) -> Session:
        """A run binds the function first, which identifies it."""
        assert isinstance(self.python, BoundCallable)
        session = _FunctionSession(self.python, self.version, options.timeout)
        if options.max_cost is not None:
            session.notices = [
                "--max-cost cannot see what a Python function spends, unless it returns a Reply with cost_usd"
            ]
        return session


class _FunctionSession(Session):
    priced = True  # it says what it spent, or else a cap on cost has nothing to count
    takes_images = True

    def __init__(self, function: BoundCallable, version: str | None, timeout: float) -> None:
        self._function = function
        self._timeout = timeout
        self._images = ImageFiles()
        self._reports_usage = False
        """Once it has, a step without a report is one of unknown cost, and not a free one."""
        self.settings = {"python": function.name, "code": function.fingerprint}
        if version is not None:
            self.settings["version"] = version
        if function.unidentified:
            self.unidentified = f"{function.name} {function.unidentified}"

    def check_cases(self, cases: Sequence[Case], keys: Mapping[str, CaseKey]) -> None:
        name = self._function.name
        for case in cases:
            if case.tools:
                raise UsageError(f'case "{case.id}" has tools, and the function {name} cannot be given any')
            if machine_of(case.container):
                raise UsageError(
                    f'case "{case.id}" is worked on in a container, which the function {name} cannot enter'
                )
            if case.history:
                self._require_parameter("history", f'case "{case.id}" has fixed turns, which {name} would never see')
            if case.user:
                problem = f'case "{case.id}" has a user, whose answers {name} could not tie to its questions'
                self._require_parameter("history", problem)
            if case.images:
                self._require_parameter("images", f'case "{case.id}" has images, which {name} would never see')
                self._images.include(case.image_files())
            if case.system:
                problem = f'case "{case.id}" has a system prompt, which {name} would never see'
                self._require_parameter("history", problem, ", or move system to the targets that take one")

    def _require_parameter(self, parameter: str, problem: str, alternative: str = "") -> None:
        if parameter not in self._function.parameters:
            raise UsageError(f"{problem}. Give the function a parameter named {parameter}{alternative}.")

    async def attempt(self, task: Task, attempt: Attempt) -> None:
        if task.system:
            attempt.messages.append(Message("system", task.system))
        user = SimulatedUser(task.user, attempt) if task.user else None
        seconds = 0.0
        for prompt in task.messages():
            taken = await self._converse(prompt, user, task, attempt, self._timeout - seconds)
            seconds += taken
            attempt.step_latency_ms += (round(taken * 1000, 3),)
            if attempt.failure:
                break
        attempt.latency_ms = round(seconds * 1000, 3)

    async def _converse(
        self, prompt: Message, user: SimulatedUser | None, task: Task, attempt: Attempt, seconds: float
    ) -> float:
        """Answer a prompt, and whatever the user says to that. Returns the seconds that the function took."""
        taken = 0.0
        message: Message | None = prompt
        try:
            while message:
                taken += await self._answer(message, task, attempt, seconds - taken)
                message = await user.follow_up() if user else None
        except TimeoutError:
            attempt.give_up("limit", f"still running after {self._timeout:g} s (--timeout)")
            self._add_usage(None, prompt.step, seconds - taken, attempt)
            return seconds
        return taken

    async def _answer(self, prompt: Message, task: Task, attempt: Attempt, seconds: float) -> float:
        """Add a prompt and its reply to the attempt. Returns the seconds that the function took."""
        step = prompt.step
        folder = task.workspace.path if task.workspace else None
        attempt.messages.append(prompt)
        history = with_fixed_turns(attempt.messages)[:-1]
        images = list(map(self._images.read, images_of(attempt.messages))) if task.images else []
        on_offer = {"history": history, "workspace": folder, "images": images}
        call = Call(prompt.content, _text_and_usage, on_offer, folder)
        try:
            returned = await self._function.call(call, seconds, task.workspace)
        except (TimeoutError, TrialError):
            raise
        except Exception as error:
            raise TrialError("target", clip(describe(error), 400)) from None
        text, usage = returned.value
        self._add_usage(usage, step, returned.seconds, attempt)
        reply = assistant(text)
        reply.step = step
        attempt.messages.append(reply)
        return returned.seconds

    def _add_usage(self, usage: Request | None, step: int, seconds: float, attempt: Attempt) -> None:
        self._reports_usage |= usage is not None
        if not self._reports_usage:
            return
        attempt.requests += [Request(step=earlier) for earlier in range(len(attempt.requests), step)]
        attempt.requests.append(replace(usage or Request(), step=step, latency_ms=round(seconds * 1000, 3)))


def _text_and_usage(result: object) -> tuple[str, Request | None]:
    if isinstance(result, Reply):
        return _as_text(result.text), result.usage()
    return _as_text(result), None


def _as_text(reply: object) -> str:
    if reply is None:
        return ""
    if isinstance(reply, bytes | bytearray | memoryview):
        return bytes(reply).decode(errors="replace")
    text = reply if isinstance(reply, str) else msgspec.json.encode(reply).decode()
    return text.encode(errors="replace").decode()
