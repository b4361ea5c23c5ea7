"""Fill a trial's empty home."""

from pathlib import Path

import msgspec

from steelyard.core.errors import TrialError
from steelyard.environments import disk
from steelyard.environments.workspace import Workspace
from steelyard.targets.agents import project_files
from steelyard.targets.agents.assets import AgentAssets
from steelyard.targets.agents.launch import HELPER_FOLDER, Launch
from steelyard.targets.agents.mcp.files import LIBRARIES
from steelyard.targets.agents.mcp.servers import Server
from steelyard.targets.agents.setup import Setup
from steelyard.targets.meter.ledger import Ledger


def stage(launch: Launch, setup: Setup, workspace: Workspace) -> None:
    """Write the agent's configuration, and copy what it is to load. The suite's own files are left out. Blocks."""
    home = workspace.environment.home_files
    try:
        for name, content in launch.files.items():
            if isinstance(content, str):
                home.put(name, content.encode())
            elif content is not None:
                home.put(name, msgspec.json.encode(content))
        for name, source in launch.copies.items():
            _copy(source, name, setup.assets, workspace)
        for server in setup.assets.servers:
            _stage_server(server, setup.assets, workspace)
        home.put_folder(HELPER_FOLDER)
        for name, path in setup.program.helpers.items():
            home.put_link(f"{HELPER_FOLDER}/{name}", str(path))
    except OSError as error:
        if error.errno in disk.FULL:
            raise disk.full_disk() from None
        raise TrialError("setup", f"cannot stage the agent's files: {error}") from None


def _stage_server(server: Server, assets: AgentAssets, workspace: Workspace) -> None:
    if server.url:
        return
    home = workspace.environment.home_files
    home.put(server.script_name, server.script(workspace.home).encode())
    for name, source in server.files.copies.items():
        if source.is_file() and source in workspace.sandbox.private:
            continue  # a script may quote the name of the suite, which holds the answers
        staged = f"{server.folder}/{name}"
        if source.is_dir():
            _copy(source, staged, assets, workspace)
            continue
        tree = assets.copied(source, ())
        (file,) = tree.files
        home.put(staged, tree.read(file), tree.is_executable(file))
    for name, libraries in server.files.libraries.items():
        home.put_link(f"{server.folder}/{name}", str(libraries))


def _copy(source: Path, name: str, assets: AgentAssets, workspace: Workspace) -> None:
    home = workspace.environment.home_files
    tree = assets.copied(source, workspace.sandbox.private)
    home.put_tree(tree, name)
    libraries = assets.libraries.get(source)
    if libraries and LIBRARIES not in tree.entries:
        home.put_link(f"{name}/{LIBRARIES}", str(libraries))
    for file in tree.files:
        if (tree.root / file).lstat().st_mtime_ns != tree.entries[file].st_mtime_ns:
            raise TrialError("setup", f"{tree.root / file} changed during the run, which would mix two versions")


def parents_are_clean(workspace: Workspace, ledger: Ledger) -> bool:
    """Whether an agent that looks upwards from the workspace finds no project files."""
    found = workspace.environment.find_above((*project_files.FILES, *project_files.FOLDERS))
    if found:
        ledger.warn(
            f"{found} would reach the prompt, so the instruction files of the workspace are off too; move TMPDIR"
        )
    return found is None
