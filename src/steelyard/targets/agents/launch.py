"""How an agent is started: what its driver is told of a trial, and the command line that it makes of that."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from steelyard.targets.agents.mcp.servers import Server
from steelyard.targets.agents.settings import AgentSettings

HELPER_FOLDER = ".local/bin"
"""In the agent's home: links to the programs that it calls, such as `rg`."""


class LaunchContext(NamedTuple):
    """What differs between trials, as the agent sees it."""

    home: Path
    meter_url: str
    """Without /v1."""
    token: str
    system: str = ""
    reads_project: bool = True
    """Whether the agent may look for a project's instructions: not where that would find a parent folder's."""
    reloads: bool = False
    """Whether the case has a reload among its steps."""
    cwd: Path = Path()
    project_servers: Sequence[str] = ()
    """The MCP servers that the case's files configure for this agent."""
    has_user: bool = False
    """Whether somebody answers its question tool."""
    has_images: bool = False
    """Whether the case's prompts have images."""

    def server_entry(self, server: Server) -> dict[str, Any]:
        """How the agent reaches one of the target's servers."""
        return server.entry(self.home, self.meter_url, self.token)


class Launch(Struct):
    """How to start an agent. Files are named relative to its home."""

    command: list[str]
    env: dict[str, str]
    files: dict[str, Any] = {}
    """Texts, or values to write as JSON. None writes no file."""
    copies: dict[str, Path] = {}

    def environment(self, agent: AgentSettings, home: Path, path: str) -> dict[str, str]:
        """All the variables that the agent gets beyond the sandbox's basics."""
        return {"PATH": f"{home / HELPER_FOLDER}:{path}"} | agent.env | self.env
