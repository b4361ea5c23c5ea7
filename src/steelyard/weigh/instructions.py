"""An instruction file and its imports, laid out for an agent's workspace."""

import os
from pathlib import Path

from steelyard.environments.trees import leads_out
from steelyard.host.files import read_text
from steelyard.targets.agents.imports import Imports

ProjectFiles = dict[str, str]
"""The texts to put in the agent's workspace, by their paths."""
_PARENT = "up"
"""In the workspace, the folder that stands for `..`. Its name is as long, so that no text changes its size."""


def files_for(agent: str, file: Path, project: Path) -> ProjectFiles:
    """An instruction file under a name that the agent reads, with what Claude Code would import from the project."""
    keeps_its_name = file.name == "CLAUDE.md" and agent != "codex"
    name = file.name if keeps_its_name else "AGENTS.md"
    if agent != "claude-code":
        return {name: read_text(file)}

    def is_in_project(path: Path) -> bool:
        return not (leads_out(file.parent, str(path)) and leads_out(project, str(path)))

    imports = Imports(file, is_in_project)
    names = {path: _in_workspace(os.path.relpath(path, file.parent)) for path in imports.imported}
    return imports.laid_out(names | {imports.file: name})


def _in_workspace(name: str) -> str:
    return "/".join(_PARENT if part == ".." else part for part in name.split("/"))
