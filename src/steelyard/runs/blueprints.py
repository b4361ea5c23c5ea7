"""The blueprints of cases that have a repository, a setup or services."""

from pathlib import Path

from steelyard.core.case import Case
from steelyard.core.container import Container
from steelyard.environments import cache, setups
from steelyard.environments.blueprint import Blueprint
from steelyard.environments.checkouts import exclusions
from steelyard.environments.provisions import Installed, in_working_folder
from steelyard.environments.setup_inputs import paths_in
from steelyard.environments.toolchains import Toolchains, ToolFinder
from steelyard.environments.workspace import Sandbox, off_loop
from steelyard.runs.case_trees import CaseTrees, Content
from steelyard.runs.once import OncePerKey
from steelyard.targets.agents.project_files import is_project_file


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
        fixture = content.fixture
        lines = [case.setup] if case.setup else []
        for service in (case.services or {}).values():
            lines += [service.command, service.ready or ""]
        git_files = {}
        if checkout and fixture:
            git_files = await off_loop(lambda: checkout.disguise(fixture))
        installed = await self._install(case.setup, content, git_files) if case.setup else None
        if installed and checkout and fixture:
            made = in_working_folder([*installed.content.dependencies, *installed.content.others])
            git_files["info/exclude"] += exclusions([name for name in made if name not in fixture.entries])
        return Blueprint(
            fixture=fixture,
            hidden=content.hidden,
            solution=content.solution,
            checkout=checkout,
            git_files=git_files,
            toolchains=await self._toolchains(lines),
            installed=installed,
            network="shared" if case.services else "none",
            container=self._container,
        )

    async def _install(self, line: str, content: Content, git_files: dict[str, bytes]) -> Installed:
        """On the commit as it is, so that targets share the result, unless the setup uses their project files."""
        checkout = content.checkout
        own = Blueprint(
            fixture=content.fixture,
            checkout=checkout,
            git_files=git_files,
            toolchains=await self._toolchains([line]),
            container=self._container,
        )
        replaced = await off_loop(lambda: _replaced_files(content))
        if checkout and not _names_any(line, replaced):
            shared = await setups.install(line, own._replace(fixture=checkout.tree, git_files={}), self._sandbox)
            has_read_all = len(shared.inputs) >= len(checkout.tree.files)  # as `git status` does, to no effect
            if has_read_all or replaced.isdisjoint(shared.inputs):
                return shared
        return await setups.install(line, own, self._sandbox)

    async def _toolchains(self, lines: list[str]) -> Toolchains | None:
        """Those of this machine that the lines may need. An image brings its own."""
        if self._container:
            return None
        return await off_loop(lambda: self._tools.find(lines, self._sandbox.path.split(":")))


def _replaced_files(content: Content) -> set[str]:
    """The files in which a target's project files make a repository differ from its commit."""
    if not (content.checkout and content.fixture and content.project):
        return set()
    commit = content.checkout.tree
    fixture = content.fixture
    candidates = {*content.project.files, *set(commit.files).difference(fixture.files)}
    present = {name for name in candidates if name in commit.entries or name in fixture.entries}
    return {name for name in present if not fixture.has_same_file(commit, name)}


def _names_any(line: str, files: set[str]) -> bool:
    """Whether a shell line names one of the files, or an agent's folder that holds one."""
    named = paths_in(line)
    folders = tuple(f"{path}/" for path in named if is_project_file(path))
    return any(name in named or name.startswith(folders) for name in files)
