"""Any other CLI, from a command template. Its calls are read on the wire, and what it prints is its answer."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from steelyard.core.errors import UsageError
from steelyard.core.transcript import Message, assistant
from steelyard.environments.process import read_ends
from steelyard.providers.reader import Reply
from steelyard.targets.agents import program
from steelyard.targets.agents.channel import LOG_BYTES
from steelyard.targets.agents.conversation import paragraphs
from steelyard.targets.agents.driver import Driver
from steelyard.targets.agents.launch import Launch, LaunchContext
from steelyard.targets.agents.settings import AgentSettings
from steelyard.targets.agents.setup import Setup
from steelyard.targets.meter.parts import Parts

_FIELD = re.compile(r"\{(prompt|system|model|base_url|api_key|home|executable)\}")
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_ERROR_TEXT = re.compile(r"\W*error", re.IGNORECASE)


class Command(Driver):
    """Each prompt runs the command again, in the same workspace and home."""

    title = "the command"
    settings = frozenset({"command"})
    is_users_own = True
    takes_images = False
    _printed = ""

    @classmethod
    def find(cls, agent: AgentSettings) -> program.Program:
        advice = 'For a file of your own, set executable = "FILE" and write {executable} in the command.'
        return program.locate(_words(agent)[0], agent.executable, advice)

    @classmethod
    def check(cls, setup: Setup) -> None:
        if setup.assets.system and not _has_field(setup.agent, "system"):
            raise UsageError("the command has no {system}, so it would never get the system prompt")

    @staticmethod
    def launch(setup: Setup, context: LaunchContext, prompt: str = "<prompt>") -> Launch:
        values = {
            "prompt": prompt,
            "system": context.system,
            "model": setup.model,
            "base_url": f"{context.meter_url}/v1",
            "api_key": context.token,
            "home": str(context.home),
            "executable": str(setup.program.path),
        }

        def fill(template: str) -> str:
            return _FIELD.sub(lambda field: values[field[1]], template).replace("\0", "")

        words = _words(setup.agent)
        if setup.agent.executable is None or Path(words[0]).name == setup.program.path.name:
            words[0] = "{executable}"
        env = {
            "OPENAI_BASE_URL": "{base_url}",
            "OPENAI_API_BASE": "{base_url}",
            "ANTHROPIC_BASE_URL": context.meter_url,
            "OPENAI_API_KEY": "{api_key}",
            "ANTHROPIC_API_KEY": "{api_key}",
        }
        env |= setup.agent.env
        return Launch([fill(word) for word in words], {name: fill(value) for name, value in env.items()})

    async def ask(self, prompt: Message, invoke: str | None) -> None:
        text = prompt.content
        if not _has_field(self.agent, "system"):  # a case's system prompt must still arrive
            text = paragraphs(self.context.system, text)
        self._printed = ""
        channel = await self.spawn(self.launch(self.setup, self.context, text))
        channel.close_input("" if _has_field(self.agent, "prompt") else text)
        printed = await read_ends(channel.child.stdout, LOG_BYTES // 2)
        channel.log += printed.encode()
        if await channel.child.wait():
            raise await channel.early_exit(self.title)
        self._printed = _COLOURS.sub("", printed).strip()

    def finish_step(self) -> None:
        answer = self.conversation.messages[-1]
        if answer.role != "assistant" or answer.tool_calls:
            answer = self.conversation.add_to_reply(object())
        if self._printed:
            answer.content = assistant(self._printed).content

    def observe(self, parts: Parts | None, reply: Reply) -> None:
        if parts:
            self._add_results(parts)
        key = object()
        self.conversation.add_to_reply(key, reply.message.content, reply.message.reasoning)
        for call in reply.message.tool_calls:
            self.conversation.add_to_reply(key, call=call)

    def _add_results(self, parts: Parts) -> None:
        """The results of earlier calls show only in the request that follows them."""
        conversation = self.conversation
        unanswered = conversation.calls.keys() - {message.tool_call_id for message in conversation.messages}
        if not unanswered:
            return
        for message in parts.of("messages"):
            for result in _tool_results(msgspec.json.decode(message)):
                if result.call_id in unanswered:
                    conversation.add_result(*result)


def _words(agent: AgentSettings) -> list[str]:
    if not agent.command:
        raise UsageError('agent = "command" needs a template, such as command = "mycli --ask {prompt}"')
    return [*program.split_command(agent.command), *agent.args]


def _has_field(agent: AgentSettings, name: str) -> bool:
    return any(name in _FIELD.findall(template) for template in (*_words(agent), *agent.env.values()))


class _ToolResult(NamedTuple):
    call_id: str
    content: Any
    failed: bool


def _tool_results(item: Any) -> Iterator[_ToolResult]:
    """The tool results in one message of any API. Only Messages has a mark for those that failed."""
    if not isinstance(item, dict):
        return
    call_id = item.get("tool_call_id") or item.get("tool_use_id")
    if "output" in item:
        call_id = call_id or item.get("call_id")
    if call_id:
        content = item.get("output", item.get("content"))
        yield _ToolResult(str(call_id), content, bool(item.get("is_error") or _ERROR_TEXT.match(str(content))))
    elif isinstance(item.get("content"), list):
        for block in item["content"]:
            yield from _tool_results(block)
