"""Run trials of an agent: stage its home, start it behind the meter, hold the conversation, and account for it."""

import secrets
import shlex
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import msgspec

from steelyard.core.attempt import Attempt
from steelyard.core.case import Case, Step, Task
from steelyard.core.details import Details
from steelyard.core.errors import TrialError, UsageError
from steelyard.core.identity import CaseKey, digest
from steelyard.core.options import Options
from steelyard.core.provenance import TargetFacts
from steelyard.core.secrets import redact
from steelyard.core.texts import Texts
from steelyard.core.transcript import Message
from steelyard.environments.local_folder import LocalFolder
from steelyard.environments.trees import Tree
from steelyard.environments.workspace import Sandbox, Workspace, as_workspace, off_loop
from steelyard.providers import addresses
from steelyard.targets.agents import evidence, staging
from steelyard.targets.agents.conversation import Conversation, paragraphs
from steelyard.targets.agents.driver import Driver, TrialContext
from steelyard.targets.agents.drivers import driver_for
from steelyard.targets.agents.launch import LaunchContext
from steelyard.targets.agents.mcp.project import project_servers
from steelyard.targets.agents.mcp.relay import Relay
from steelyard.targets.agents.project_skills import project_skills, skill_conflict
from steelyard.targets.agents.settings import AgentSettings
from steelyard.targets.agents.setup import Setup
from steelyard.targets.agents.skills import Skill
from steelyard.targets.agents.supervision import supervise
from steelyard.targets.agents.triggers import TriggerLedger
from steelyard.targets.base import Session, selected_model
from steelyard.targets.limits import TrialLimits
from steelyard.targets.meter.exchange import Handler
from steelyard.targets.meter.ledger import Ledger
from steelyard.targets.meter.parts import Parts
from steelyard.targets.meter.proxy import Meter
from steelyard.targets.meter.server import connection_handler
from steelyard.targets.meter.upstream import Upstream
from steelyard.targets.user import SimulatedUser

HOSTED_JOBS = 4


class AgentSession(Session):
    """Every trial gets a new process, home and token."""

    needs_workspace = True

    def __init__(self, agent: AgentSettings, options: Options) -> None:
        self.driver_class = driver_for(agent.agent)
        self.setup = setup = Setup(agent, options, self.driver_class)
        self.driver_class.check(setup)
        self._check_variables()
        self.settings = setup.settings()
        if setup.is_metered and (entry := self.driver_class.provider_entry(setup, self._placeholder_context())):
            self.requests = digest([setup.api, entry])
        self.priced = setup.priced
        self.takes_images = self.driver_class.takes_images
        self._rehearsal_case: Case | None = None
        self.jobs = 1 if setup.address and addresses.is_local(setup.address) else HOSTED_JOBS
        self.upstream = Upstream(setup.endpoint, options, agent.api_key_env) if setup.endpoint else None
        self._version = self.driver_class.package.compare(setup.program.version) if setup.program.version else None
        self.notices = [*setup.notices(), *setup.assets.notices()]
        if self._version and self._version.newer_than_tested:
            self.notices.append(
                f"{self.driver_class.title} {self._version.installed} is newer than {self._version.tested}, "
                "the latest that Steelyard was tested with"
            )

    def _placeholder_context(self) -> LaunchContext:
        return LaunchContext(Path("<trial>/home"), "http://127.0.0.1:<meter>", "<token>", self.setup.assets.system)

    def _check_variables(self) -> None:
        """Refuse the variables that would be overridden, or would hide the staged files from the agent."""
        agent = self.setup.agent
        if self.driver_class.is_users_own:  # a command gets just what its target says
            return
        own = self.driver_class.launch(self.setup, self._placeholder_context()).env
        for name, value in agent.env.items():
            if name in ("HOME", *self.driver_class.home_variables):
                raise UsageError(f"env.{name} would hide the home that each trial stages for the agent; drop it")
            if own.get(name, value) != value:
                raise UsageError(f"env.{name} would have no effect: Steelyard sets it for {self.driver_class.title}")

    def describe(self) -> list[str]:
        context = self._placeholder_context()
        launch = self.driver_class.launch(self.setup, context)
        env = {"HOME": str(context.home), "TMPDIR": "<trial>/tmp", "LANG": "C.UTF-8"}
        env |= launch.environment(self.setup.agent, context.home, "<system>")
        written = [name for name, content in launch.files.items() if content is not None]
        lines = [f"command: {shlex.join(launch.command)}"]
        lines += [f"env: {name}={value}" for name, value in env.items()]
        lines += [f"file: {context.home}/{name}" for name in (*written, *launch.copies)]
        for server in self.setup.assets.servers:
            if server.url:
                place = addresses.public_form(server.url)
            else:
                place = shlex.join(server.files.command(context.home / server.folder))
            lines.append(f"mcp: {server.name}: {place}")
        return [redact(line) for line in lines]

    def texts(self) -> Texts:
        return self.setup.assets.texts(self.setup.private)

    def skill_folders(self) -> dict[str, str]:
        return {skill.name: skill.folder.name for skill in self.setup.assets.all_skills}

    def opening(self, task: Task) -> list[Message]:
        return super().opening(Task(self._steps(task), self._system(task)))

    def _system(self, task: Task) -> str:
        return paragraphs(self.setup.assets.system, task.system)

    def _steps(self, task: Task) -> list[Step]:
        """On the command route, the command takes the place of the first prompt and of its repeats."""
        if self.setup.agent.route == "prompt" or not task.command_prompt:
            return task.steps
        first = next(step for step in task.steps if not step.reload)
        command = msgspec.structs.replace(first, prompt=task.command_prompt)
        return [command if step == first else step for step in task.steps]

    def check_cases(self, cases: Sequence[Case], keys: Mapping[str, CaseKey]) -> None:
        for case in cases:
            self._check_case(case)
            self.setup.images.include(case.image_files())
        self._rehearsal_case = next(filter(_needs_only_files, cases), None)
        if self.setup.assets.all_skills:
            fixtures = {case.files: case.id for case in reversed(cases) if case.files}
            for folder, case_id in fixtures.items():
                fixture = Path(folder).resolve()
                skills = project_skills(LocalFolder(fixture), fixture) if fixture.is_dir() else []
                if problem := self._skill_in_fixture(fixture, skills):
                    raise UsageError(f'case "{case_id}": {problem}')

    def _check_case(self, case: Case) -> None:
        if case.tools:
            raise UsageError(
                f'case "{case.id}" defines tools, which only a direct endpoint can be given; agents have their own'
            )
        if case.history:
            raise UsageError(
                f'case "{case.id}" has fixed turns (history or messages), which an agent cannot be given; '
                "write them into its prompt"
            )
        if self.setup.agent.route == "command" and not case.command_prompt:
            raise UsageError(f'route = "command" needs a command_prompt in every case, and "{case.id}" has none')
        self.driver_class.check_case(self.setup, case)

    def _skill_in_fixture(self, fixture: Path, skills: list[Skill]) -> str | None:
        return skill_conflict(self.setup.assets.all_skills, skills, fixture, self.driver_class.skill_roots)

    async def prepare(self) -> TargetFacts:
        if self.setup.images and self.upstream:
            dialect = self.upstream.client(self.upstream.endpoint.dialect).dialect
            await dialect.require_vision(self.setup.agent.model)
        assets = self.setup.assets
        has_servers = assets.servers or any(plugin.servers for plugin in assets.plugins)
        if has_servers and self.upstream and self._rehearsal_case:
            await self._rehearse(self._rehearsal_case)
        return TargetFacts(agent_version=self._version)

    async def _rehearse(self, case: Case) -> None:
        """Go as far as the first request, to find a server that cannot start before any target is paid for."""
        fixture = Tree(case.files) if case.files else None
        try:
            async with Sandbox(self.setup.options).workspace(fixture) as workspace:
                task = Task([Step(self.setup.agent.agent)], workspace=workspace)
                await self._attempt(task, Attempt(), is_rehearsal=True)
        except TrialError as error:
            if error.kind == "setup":
                raise UsageError(error.message) from None

    async def attempt(self, task: Task, attempt: Attempt) -> None:
        await self._attempt(task, attempt, is_rehearsal=False)

    async def _attempt(self, task: Task, attempt: Attempt, is_rehearsal: bool) -> None:
        agent = self.setup.agent
        attempt.selected_model = selected_model(self.settings)
        workspace = as_workspace(task.workspace)
        task = msgspec.structs.replace(task, steps=self._steps(task))
        ledger = self._ledger(task, attempt)
        meter = Meter(self.upstream, ledger) if self.upstream else None
        if system := self._system(task):
            attempt.messages.append(Message("system", system))
        conversation = Conversation(attempt.messages, await self._countable_skills(workspace))
        driver: Driver | None = None
        try:
            async with AsyncExitStack() as stack:
                token = meter.token if meter else secrets.token_hex(16)
                handler = connection_handler(self._handler(meter, token, ledger, stack))
                reads_project = staging.parents_are_clean(workspace, ledger)
                server_lists = self.driver_class.server_lists if reads_project else ()
                is_online = agent.network or meter is None
                port_forward = await stack.enter_async_context(workspace.serve(handler, online=is_online))
                context = LaunchContext(
                    home=workspace.home,
                    meter_url=f"http://127.0.0.1:{port_forward.port}",
                    token=token,
                    system=system,
                    reads_project=reads_project,
                    reloads=any(step.reload for step in task.steps),
                    cwd=workspace.cwd,
                    project_servers=await off_loop(partial(project_servers, workspace.files, server_lists)),
                    has_user=task.user is not None,
                    has_images=bool(task.images),
                )
                user = SimulatedUser(task.user, attempt) if task.user else None
                trial = TrialContext(workspace, port_forward, ledger, stack, conversation, user)
                driver = self.driver_class(self.setup, context, trial)
                if meter:
                    meter.inspect = _end_rehearsal if is_rehearsal else driver.inspect
                    meter.observe = driver.observe
                await off_loop(partial(staging.stage, driver.launch(self.setup, context), self.setup, workspace))
                await driver.prepare()
                await supervise(driver, meter, task)
        finally:
            if driver:
                await evidence.keep(driver, meter, attempt)
            if conversation.skills:
                attempt.add_details(Details(skill_used=any(message.skills for message in attempt.messages)))

    def _ledger(self, task: Task, attempt: Attempt) -> Ledger:
        agent = self.setup.agent
        limits = TrialLimits(
            max_turns=agent.max_turns,
            max_requests=agent.max_requests,
            max_total_tokens=agent.max_total_tokens,
            max_cost_usd=agent.max_cost_usd,
            case_turns=task.turns,
        )
        return TriggerLedger(attempt, limits, task.watch) if task.watch else Ledger(attempt, limits)

    def _handler(self, meter: Meter | None, token: str, ledger: Ledger, stack: AsyncExitStack) -> Handler | None:
        """What answers on the one port that the agent can reach."""
        handler: Handler | None = meter.handle if meter else None
        if meter and isinstance(ledger, TriggerLedger):
            handler = partial(ledger.handle, meter)
        if remote := [server for server in self.setup.assets.servers if server.url]:
            relay = Relay(remote, token, handler, ledger.halt)
            stack.push_async_callback(relay.close)
            return relay.handle
        return handler

    async def _countable_skills(self, workspace: Workspace) -> list[Skill]:
        """The target's skills, and the project's."""
        theirs = await off_loop(partial(project_skills, workspace.files, workspace.cwd))
        if problem := self._skill_in_fixture(workspace.cwd, theirs):
            raise TrialError("setup", f"a case cannot be run: {problem}")
        return [*self.setup.assets.all_skills, *theirs]

    async def close(self) -> None:
        if self.upstream:
            await self.upstream.close()


def _needs_only_files(case: Case) -> bool:
    """Whether a case's workspace is complete with its `files`. A server may depend on what else it would have."""
    return not (case.repo or case.setup or case.services or case.image or case.dockerfile)


def _end_rehearsal(parts: Parts) -> None:
    raise TrialError("request", "a rehearsal sends no request")
