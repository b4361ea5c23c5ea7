"""Hold one conversation with an agent, and say whose doing its ending was."""

import asyncio
import re
from time import perf_counter

from steelyard.core.case import Task
from steelyard.core.errors import TrialError
from steelyard.core.transcript import Message
from steelyard.environments.view import PATHS_VARIABLE
from steelyard.providers import images
from steelyard.targets import failures
from steelyard.targets.agents.driver import Driver
from steelyard.targets.meter.proxy import Meter

_NOT_FOUND = re.compile(r"code 12[67]|Cannot find module|MODULE_NOT_FOUND")
_HIDDEN_FILES_ADVICE = (
    f"If the CLI needs other folders, set executable to the real program, or add them to {PATHS_VARIABLE}."
)


async def supervise(driver: Driver, meter: Meter | None, task: Task) -> None:
    """Go on until the conversation ends, the ledger halts it, or its time is up."""
    await _Supervisor(driver, meter).run(task)


class _Supervisor:
    """Watches over one trial."""

    def __init__(self, driver: Driver, meter: Meter | None) -> None:
        self._driver = driver
        self._meter = meter
        self._ledger = driver.trial.ledger
        self._attempt = driver.trial.ledger.attempt
        machine = driver.trial.workspace.machine
        own_seconds = machine.agent_seconds if machine else None
        self._timeout = own_seconds or driver.setup.options.timeout
        self._timeout_name = "the task's limit" if own_seconds else "--timeout"

    async def run(self, task: Task) -> None:
        conversation = asyncio.create_task(self._converse(task))
        await self._wait_for(conversation)
        try:
            self._settle(conversation)
        except TrialError as error:
            self._blame(error)
        finally:
            self._ledger.halted.set()
        self._driver.sent_images.require_all(self._driver.title)

    async def _wait_for(self, conversation: asyncio.Task[None]) -> None:
        started = perf_counter()
        halted = asyncio.create_task(self._ledger.halted.wait())
        try:
            while not (conversation.done() or halted.done()):
                # The time that an outage took is given back, or the outage would count as the target's failure.
                seconds_left = started + self._timeout + self._ledger.lost_seconds - perf_counter()
                if seconds_left <= 0:
                    break
                await asyncio.wait((conversation, halted), timeout=seconds_left, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._attempt.latency_ms = _milliseconds_since(started)
            conversation.cancel()
            halted.cancel()
            await asyncio.gather(conversation, halted, return_exceptions=True)

    def _settle(self, conversation: asyncio.Task[None]) -> None:
        """Record why the conversation ended, or raise the error that ended it."""
        sandbox_limits = [channel.child.limit for channel in self._driver.channels if channel.child.limit]
        if sandbox_limits:
            self._ledger.give_up(sandbox_limits[0])
        elif self._ledger.error:
            raise self._ledger.error
        elif self._ledger.halted.is_set():
            return
        elif conversation.cancelled():
            self._out_of_time()
        else:
            conversation.result()

    def _blame(self, error: TrialError) -> None:
        """Raise an error as the kind that it really is, unless it is the target's own failure."""
        images.stop_if_refused(error, self._attempt.messages)
        got_replies = bool(self._attempt.requests)
        if error.kind == "context" and got_replies:
            self._attempt.give_up("limit", failures.outgrew_context(error))
        elif error.kind == "target" and not got_replies and not self._driver.is_users_own:
            advice = _HIDDEN_FILES_ADVICE if _NOT_FOUND.search(error.message) else ""
            raise TrialError("setup", f"{error} {advice}".strip()) from None
        else:
            raise error

    def _out_of_time(self) -> None:
        """It is the target's own failure, unless the time went in waiting for the provider."""
        driver = self._driver
        timeout = self._timeout
        if self._meter:
            silence = self._meter.silence()
            if silence and (silence > timeout / 2 or not self._meter.has_heard):
                message = f"out of time after {timeout:g} s; the provider was silent for {silence:.0f} s"
                raise TrialError("timeout", message)
        elif failure := driver.failure():
            raise failure
        if not (self._attempt.requests or self._ledger.in_flight or driver.is_users_own):
            raise TrialError("timeout", f"{driver.title} got no reply of a model within {timeout:g} s")
        self._ledger.give_up(f"still working after {timeout:g} s ({self._timeout_name})")

    async def _converse(self, task: Task) -> None:
        await self._driver.start()
        prompts = iter(task.messages())
        for step in task.steps:
            if step.reload:
                await self._driver.reload()
            elif not await self._take_step(next(prompts)):
                return

    async def _take_step(self, prompt: Message) -> bool:
        """Send a prompt, and the user's answers to what the agent asks. Returns whether the trial may go on."""
        driver = self._driver
        number = prompt.step
        self._ledger.begin(number)
        driver.parser.begin_step(number, prompt.content)
        driver.conversation.prompt.parts = prompt.parts
        await self._ask(driver.agent.invoke if number == 0 else None)
        while self._may_go_on():
            answer = await self._users_answer(number)
            if answer is None:
                return True
            driver.parser.begin_step(number, answer.content)
            driver.conversation.prompt.is_answer = True
            await self._ask(None)
        return False

    async def _users_answer(self, step: int) -> Message | None:
        user = self._driver.trial.user
        turns = sum(request.step == step for request in self._attempt.requests)
        if user is None or self._ledger.limits.ends_step(turns):
            return None
        started = perf_counter()
        try:
            with self._ledger.waiting():
                return await user.follow_up()
        finally:
            self._add_to_step(started)  # from which the ledger takes it again

    def _add_to_step(self, started: float) -> None:
        step = self._ledger.step
        latencies = self._attempt.step_latency_ms
        so_far = sum(latencies[step:])
        self._attempt.step_latency_ms = (*latencies[:step], round(so_far + _milliseconds_since(started), 3))

    async def _ask(self, invoke: str | None) -> None:
        driver = self._driver
        started = perf_counter()
        try:
            await driver.ask(driver.conversation.prompt, invoke)
        except TrialError:
            if not self._ledger.out_of_turns:
                raise
        self._add_to_step(started)
        if self._meter:
            await self._meter.settle()
        driver.finish_step()

    def _may_go_on(self) -> bool:
        """Record how a step ended. Raises the agent's complaint, unless a limit explains it."""
        attempt = self._attempt
        if self._ledger.error or self._ledger.halted.is_set():
            return False
        last_reply = self._meter and self._meter.last_reply
        attempt.stop = last_reply.stop if last_reply else self._driver.parser.stop
        if attempt.stop == "truncated":
            attempt.give_up("truncated", failures.CUT_OFF)
            return False
        failure = self._driver.failure()
        if failure and attempt.stop == "finished" and not self._ledger.out_of_turns:
            raise failure
        return True


def _milliseconds_since(started: float) -> float:
    return round((perf_counter() - started) * 1000, 3)
