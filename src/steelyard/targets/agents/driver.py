"""What a session needs to know about one agent, and what the drivers of all agents share."""

import codecs
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec

from steelyard.core.case import Case
from steelyard.core.details import AgentReported
from steelyard.core.errors import TrialError
from steelyard.core.secrets import clip
from steelyard.core.transcript import Message
from steelyard.core.usage import Request
from steelyard.environments.port_forward import PortForward
from steelyard.environments.workspace import Workspace
from steelyard.providers import faults, prices
from steelyard.providers.providers import Endpoint
from steelyard.providers.reader import Reply
from steelyard.targets.agents import program
from steelyard.targets.agents.channel import LOG_BYTES, Channel
from steelyard.targets.agents.conversation import Conversation
from steelyard.targets.agents.events import Event, EventParser
from steelyard.targets.agents.images import SentImages
from steelyard.targets.agents.launch import HELPER_FOLDER, Launch, LaunchContext
from steelyard.targets.agents.login import Login
from steelyard.targets.agents.mcp import calls
from steelyard.targets.agents.mcp.project import ServerList
from steelyard.targets.agents.mcp.servers import log_name
from steelyard.targets.agents.project_skills import project_skill
from steelyard.targets.agents.settings import AgentSettings
from steelyard.targets.agents.setup import Setup
from steelyard.targets.meter.ledger import Ledger
from steelyard.targets.meter.parts import Parts
from steelyard.targets.user import SimulatedUser

USUAL_SETTINGS = frozenset(
    {"auth", "skills", "instructions", "replace_system", "invoke", "tools", "read_only", "thinking"}
    | {"mcp", "optional_mcp"}
)
_THINKING_LEVEL = re.compile(rb'(?:effort|thinkingLevel)": ?"(\w+)"')
_THINKING_BUDGET = re.compile(rb'(?:budget_tokens|thinkingBudget)": ?(\d+)')


class TrialContext(NamedTuple):
    """The trial that a driver works in."""

    workspace: Workspace
    port_forward: PortForward
    ledger: Ledger
    stack: AsyncExitStack
    conversation: Conversation
    user: SimulatedUser | None = None


class Driver:
    """Drives one agent through one trial. Only the class's facts, `launch` and `ask` must be given."""

    title: ClassVar[str]
    package: ClassVar[program.Package]
    parser_class: ClassVar[type[EventParser]] = EventParser
    settings: ClassVar[frozenset[str]]
    """The keys of a target that it can honour, beyond those that all agents can."""
    home_variables: ClassVar[tuple[str, ...]] = ()
    """Variables that would make it look for its staged files elsewhere."""
    other_apis: ClassVar[tuple[str, ...]] = ()
    """The providers' dialects that it speaks, beyond Chat, Responses and Messages."""
    read_tools: ClassVar[tuple[str, ...]] = ()
    skill_tools: ClassVar[tuple[str, ...]] = ()
    """The tools with which it can load a skill by itself."""
    skill_roots: ClassVar[tuple[str, ...]] = ()
    """The folders of a project in which it finds skills."""
    server_lists: ClassVar[tuple[ServerList, ...]] = ()
    """The files of a project in which it finds MCP servers."""
    is_users_own: ClassVar[bool] = False
    """Whether the CLI itself is under test, so that its crash is not a fault of the set-up."""
    takes_images: ClassVar[bool] = True
    helpers: ClassVar[dict[str, str]] = {}
    """By tool, the program that the tool calls."""
    usual_helpers: ClassVar[tuple[str, ...]] = ()
    """The programs that its default tools call."""
    ignored_events: ClassVar[tuple[bytes, ...]] = ()
    """How the lines start that only repeat others."""

    def __init__(self, setup: Setup, context: LaunchContext, trial: TrialContext) -> None:
        self.setup = setup
        self.agent = setup.agent
        self.assets = setup.assets
        self.context = context
        self.trial = trial
        self.conversation = trial.conversation
        self.parser = self.parser_class(trial.conversation)
        self.parser.servers = [*self.agent.mcp, *context.project_servers]
        self.channels: list[Channel] = []
        """One for each process that was started."""
        self.sent_images = SentImages()

    @classmethod
    def find(cls, agent: AgentSettings) -> program.Program:
        """The CLI."""
        return program.find(cls.package, agent.executable, agent.command)

    @classmethod
    def login(cls, agent: AgentSettings) -> Login:
        """The user's login for this agent."""
        raise NotImplementedError

    @classmethod
    def own_endpoint(cls, agent: AgentSettings, found: program.Program, headers: dict[str, str], /) -> Endpoint | None:
        """The model's endpoint, at a provider that only this agent knows."""
        return None

    @classmethod
    def check(cls, setup: Setup) -> None:
        """Raise UsageError for values that this agent would ignore."""

    @classmethod
    def check_case(cls, setup: Setup, case: Case) -> None:
        """Raise UsageError for a case that this agent would not get whole."""

    @staticmethod
    def launch(setup: Setup, context: LaunchContext) -> Launch:
        """The command line, environment and files."""
        raise NotImplementedError

    @staticmethod
    def provider_entry(setup: Setup, context: LaunchContext) -> dict[str, Any]:
        """What it is told of the provider, where that shapes its requests."""
        return {}

    async def prepare(self) -> None:
        """Do what needs the staged home and is no part of the trial's time."""

    async def start(self) -> None:
        """Get ready for the first prompt, and check that everything has loaded."""

    async def ask(self, prompt: Message, invoke: str | None) -> None:
        """Send one prompt, and follow the agent until it is done with it."""
        raise NotImplementedError

    async def ask_user(self, questions: Sequence[str]) -> list[str]:
        """The answers to a call of its question tool. The time that they take is not the agent's."""
        assert self.trial.user
        with self.trial.ledger.waiting():
            return await self.trial.user.answer(questions)

    def finish_step(self) -> None:
        """Complete a step's transcript, once the meter has seen all of it."""

    async def reload(self) -> None:
        """Make the agent load what it has written for itself."""

    def react(self, event: Event) -> None:
        """Act on an event that the parser has taken."""

    def react_to_stderr(self, line: str) -> None:
        """Act on a line that the CLI has logged."""

    def inspect(self, parts: Parts) -> None:
        """Check the first request, before it is paid for."""
        level = self.agent.thinking
        if level is None or level == "off":
            return
        budgets = [int(found) for found in _THINKING_BUDGET.findall(parts.body)]
        if self.setup.thinking_budget not in budgets:
            levels = [found.decode().lower() for found in _THINKING_LEVEL.findall(parts.body)]
            self.require("thinking level", [level], levels, "It does not offer that level for this model.")

    def observe(self, parts: Parts | None, reply: Reply) -> None:
        """Note one request and its reply, as the meter saw them."""
        if parts and self.context.has_images:
            self.sent_images.observe(parts, self.conversation.messages)

    def native_log(self) -> str | None:
        """The name in its home of the agent's own record of the conversation. May raise OSError."""
        return None

    @property
    def counts(self) -> list[Request]:
        """What the agent says that it used."""
        return self.parser.counts

    @property
    def reported(self) -> AgentReported:
        """The agent's other figures."""
        return self.parser.reported

    @property
    def channel(self) -> Channel:
        """The pipes of the process that was started last."""
        return self.channels[-1]

    def put_json(self, name: str, value: object) -> None:
        """Write a file into the agent's home, beside those that were staged."""
        self.trial.workspace.environment.home_files.put(name, msgspec.json.encode(value))

    async def spawn(self, launch: Launch, arguments: Sequence[str] = ()) -> Channel:
        """Start the CLI in the sandbox, until the trial ends."""
        workspace = self.trial.workspace
        process = workspace.spawn(
            self._command([*launch.command, *arguments]),
            env=self._environment(launch),
            readable=self._readable,
            port_forward=self.trial.port_forward,
        )
        child = await self.trial.stack.enter_async_context(process)
        self.channels.append(Channel(child, self.react_to_stderr, self.context.has_images))
        return self.channel

    async def query(self, launch: Launch, command: Sequence[str], stdin: bytes = b"") -> tuple[str, str]:
        """Run the CLI to its end, without the meter. Gives what it printed to stdout and stderr."""
        workspace = self.trial.workspace
        env = self._environment(launch)
        words = self._command(command)
        done = await workspace.run(words, stdin=stdin, env=env, readable=self._readable, seconds=60, keep=10**8)
        return done.stdout, done.stderr

    @property
    def _readable(self) -> list[Path]:
        return [*self.setup.program.readable, *self.assets.readable]

    def _environment(self, launch: Launch) -> dict[str, str]:
        """In a container the image's programs come first, so that the project's `node` is the image's."""
        workspace = self.trial.workspace
        env = launch.environment(self.agent, self.context.home, workspace.search_path)
        helpers = str(self.context.home / HELPER_FOLDER)
        if workspace.blueprint.container and env["PATH"] == f"{helpers}:{workspace.search_path}":
            env["PATH"] = f"{workspace.search_path}:{helpers}"
        return env

    def _command(self, words: Sequence[str]) -> list[str]:
        """In a container, the CLI itself still runs on the Node that it was installed for."""
        found = self.setup.program
        node = found.helpers.get("node")
        if node and self.trial.workspace.blueprint.container:
            if words[0] == "node" and found.before:
                return [str(node), *words[1:]]
            if words[0] == str(found.path) and program.is_node_script(found.path):
                return [str(node), *words]
        return list(words)

    async def follow(self, is_last: Callable[[Event], object] = lambda event: False) -> Event | None:
        """Take in events up to the one that `is_last` accepts, or to the end of the output."""
        async for event in self.channel.events(self.ignored_events):
            try:
                self._take(event)
                if is_last(event):
                    return event
            except (LookupError, TypeError, AttributeError, ValueError):
                self.trial.ledger.warn(f"{self.title} sent an event in an unknown shape; see events.jsonl")
        return None

    async def wait_for(self, is_last: Callable[[Event], object]) -> Event:
        """As `follow`, for an event that must come."""
        event = await self.follow(is_last)
        if event is None:
            raise await self.channel.early_exit(self.title)
        return event

    def _take(self, event: Event) -> None:
        counted = len(self.counts)
        known_messages = len(self.conversation.messages)
        self.parser.take(event)
        for message in self.conversation.messages[known_messages:]:
            self._check_server_lives(message)
        if not self.setup.is_metered:
            ledger = self.trial.ledger
            for own in self.counts[counted:]:
                ledger.record(self._as_record(own))
            if self.parser.precedes_request(event) and not ledger.admits():
                ledger.halted.set()
        self.react(event)

    def _check_server_lives(self, result: Message) -> None:
        call = self.conversation.calls.get(result.tool_call_id or "")
        if call and (server := calls.crashed_server(call, result)):
            raise self._server_error(server, f"crashed during a call of {call.name}")

    def server_did_not_start(self, name: str, cause: object = None) -> None:
        """Raise for an MCP server that the agent could not connect to, unless the target can do without it."""
        short_name = name.rpartition(":")[2]  # a plugin's is plugin:PLUGIN:NAME
        if short_name in self.agent.optional_mcp:
            self.trial.ledger.warn(f'the optional MCP server "{name}" did not start')
            return
        what = f"did not start ({clip(str(cause), 300)})" if cause else "did not start"
        if name not in self.agent.mcp:
            what += f'. If it needs the network, set network = true; to go without, optional_mcp = ["{short_name}"]'
        raise self._server_error(name, what)

    def _server_error(self, name: str, what: str) -> TrialError:
        message = f'{self.title}: the MCP server "{name}" {what}'
        if log := self.server_log(name).decode(errors="replace").strip():
            message += f". It printed: {clip(log[-600:], 600)}"
        return TrialError("setup", message)

    def server_log(self, name: str) -> bytes:
        """What one of the target's MCP servers has written to stderr."""
        with suppress(OSError):
            return self.trial.workspace.environment.home_files.get(log_name(name), LOG_BYTES)
        return b""

    def _as_record(self, own: Request) -> Request:
        """Without the meter, the agent's figures are the record. Its zeros mean unknown."""
        if not own.input_tokens:
            return Request(step=own.step, model=own.model)
        request = msgspec.structs.replace(own, cost_usd=own.cost_usd or None)
        if request.cost_usd:
            request.cost_source = "agent"
        prices.charge(request, self.setup.provider, own.model or self.setup.model, self.agent.price)
        return request

    def failure(self) -> TrialError | None:
        """The error behind the agent's complaint. Only without the meter can it be the provider's."""
        complaint = self.parser.complaint
        if complaint is None:
            return None
        kind = "target"
        if not self.setup.is_metered:
            status = re.search(r"\b[45]\d\d\b", complaint)
            kind = faults.from_body({"code": status and status[0], "message": complaint}).kind
        return TrialError(kind, f"{self.title}: {complaint}")

    def require(self, what: str, wanted: Iterable[str], loaded: Sequence[str], advice: str = "") -> None:
        """Raise for the first that is missing. Agents pass over what they cannot load in silence."""
        for name in wanted:
            if name not in loaded:
                raise TrialError("setup", f'{self.title} did not load the {what} "{name}". {advice}'.strip())

    def require_skills(self, loaded: Sequence[str]) -> None:
        """Raise unless every skill of the target is among these."""
        for skill in self.assets.skills:
            advice = "Check that its SKILL.md starts with valid front matter that has a name and a description."
            if skill.name not in loaded and skill.file.read_bytes().startswith(codecs.BOM_UTF8):
                advice = "Its SKILL.md starts with a byte order mark; save it as UTF-8 without one."
            self.require("skill", [skill.name], loaded, advice)

    def note_loaded_skills(self, files: Iterable[str]) -> None:
        """Count the project's among the skills that the agent lists. Its settings can name any folder for them."""
        workspace = self.trial.workspace
        known = {skill.file for skill in self.conversation.skills}
        for file in map(Path, files):
            if file not in known and (skill := project_skill(workspace.files, workspace.cwd, file)):
                self.conversation.skills.append(skill)
