"""The blueprints of cases that have a repository, a setup or services."""

from pathlib import Path

from steelyard.core.case import Case
from steelyard.core.container import Container
from steelyard.environments import cache, setups
from steelyard.environments.blueprint import Blueprint
from steelyard.environments.checkouts import exclusions
from steelyard.environments.provisions import in_working_folder
from steelyard.environments.toolchains import Toolchains, ToolFinder
from steelyard.environments.workspace import Sandbox, off_loop
from steelyard.runs.case_trees import CaseTrees, Content
from steelyard.runs.once import OncePerKey


class Blueprints:
    """Makes each once for a sandbox."""

    def __init__(self, trees: CaseTrees, sandbox: Sandbox, container: Container | None) -> None:
        cache.keep_while_alive(self)
        self._trees = trees
        self._sandbox = sandbox
        self._tools = ToolFinder([Path.cwd().resolve(), *sandbox.private])
        self._container = container
        self._made: OncePerKey[Blueprint] = OncePerKey()

    async def of(self, case: Case) -> Blueprint:
        """A case's blueprint. Its setup runs unless the cache has the result; raises TrialError if that fails."""
        content = self._trees.content(case)
        key = (content, case.setup, tuple((case.services or {}).values()))
        return await self._made.get(key, lambda: self._make(case, content))

    async def _make(self, case: Case, content: Content) -> Blueprint:
        checkout = content.checkout
        lines = [case.setup] if case.setup else []
        installed = None
        if case.setup:  # on the commit as it is, so that targets with other project files share the result
            plain = Blueprint(
                fixture=checkout.tree if checkout else content.fixture,
                checkout=checkout,
                toolchains=await self._toolchains(lines),
                container=self._container,
            )
            installed = await setups.install(case.setup, plain, self._sandbox)
        for service in (case.services or {}).values():
            lines += [service.command, service.ready or ""]
        git_files = {}
        if checkout and (fixture := content.fixture):
            git_files = await off_loop(lambda: checkout.disguise(fixture))
            if installed:
                made = in_working_folder([*installed.content.dependencies, *installed.content.others])
                git_files["info/exclude"] += exclusions([name for name in made if name not in fixture.entries])
        return Blueprint(
            fixture=content.fixture,
            hidden=content.hidden,
            solution=content.solution,
            checkout=checkout,
            git_files=git_files,
            toolchains=await self._toolchains(lines),
            installed=installed,
            network="shared" if case.services else "none",
            container=self._container,
        )

    async def _toolchains(self, lines: list[str]) -> Toolchains | None:
        """Those of this machine that the lines may need. An image brings its own."""
        if self._container:
            return None
        return await off_loop(lambda: self._tools.find(lines, self._sandbox.path.split(":")))
