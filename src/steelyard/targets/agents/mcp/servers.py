"""A target's MCP servers, ready to be given to any agent."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from steelyard.core.errors import UsageError
from steelyard.core.identity import digest
from steelyard.core.secrets import protect
from steelyard.providers import addresses, extras
from steelyard.targets.agents.mcp.files import ServerFiles
from steelyard.targets.agents.mcp.settings import McpServer

RELAY_ROUTE = "/mcp/"
"""With a server's name, the path at which the sandbox reaches an HTTP server."""
START_SECONDS = 60
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_NAME = re.compile(r"KEY|TOKEN(?!S)|SECRET|PASS|CREDENTIAL|AUTH(?!ORS?(_|$))", re.IGNORECASE)


def protect_variable(name: str, value: str) -> None:
    """Register a variable's value as a secret, if its name suggests one."""
    if _SECRET_NAME.search(name):
        protect(value)


def log_name(server: str) -> str:
    """The file in the agent's home that takes a server's stderr."""
    return f"mcp/{server}.log"


class Server:
    """One server. Agents start a script in place of its command, as each expands variables in a way of its own."""

    def __init__(self, name: str, settings: McpServer) -> None:
        self.name = name
        self.settings = settings
        self.files = ServerFiles(name, settings)
        if self.files.missing:
            place = Path(settings.folder or ".").resolve()
            raise UsageError(f'mcp.{name}: "{self.files.missing[0]}" does not exist (looked in {place})')
        self.url = settings.url and addresses.checked(settings.url)
        self.folder = f"mcp/{name}"
        """Where its files are staged in the agent's home."""
        self.script_name = f"mcp/{name}.sh"

    def env(self) -> dict[str, str]:
        """Its variables, with each ${VARIABLE} filled in."""

        def variable(match: re.Match[str]) -> str:
            if not (value := os.environ.get(match[1])):
                raise UsageError(f"mcp.{self.name}.env: the variable {match[1]} is not set")
            protect_variable(match[1], value)
            return value

        env = {name: _VARIABLE.sub(variable, text) for name, text in self.settings.env.items()}
        for name, value in env.items():
            protect_variable(name, value)
        return env

    def notices(self) -> list[str]:
        """What the user gives away."""
        names = [name for text in self.settings.env.values() for name in _VARIABLE.findall(text)]
        return [f"the agent can read {name}, as the MCP server {self.name} runs in its sandbox" for name in names]

    def script(self, home: Path) -> str:
        """The shell script that starts it."""
        staged = home / self.folder
        env = self.env()
        if self.files.module_path:
            env.setdefault("PYTHONPATH", str(staged / self.files.module_path))
        lines = [f"exec 2>>{shlex.quote(str(home / log_name(self.name)))}"]
        lines += [f"export {name}={shlex.quote(value)}" for name, value in env.items()]
        lines.append(f"exec {shlex.join(self.files.command(staged))}")
        return "\n".join(lines) + "\n"

    def entry(self, home: Path, relay_url: str, token: str) -> dict[str, Any]:
        """How an agent reaches it, in the usual form of an `mcpServers` entry."""
        if self.url:
            headers = {"Authorization": f"Bearer {token}"}
            return {"type": "http", "url": f"{relay_url}{RELAY_ROUTE}{self.name}", "headers": headers}
        return {"command": "/bin/sh", "args": [str(home / self.script_name)]}

    def identity(self, content_hash: Callable[[Path], str]) -> dict[str, object]:
        """What shapes its results: contents, never this machine's paths or secrets."""
        parts = {
            "command": self.files.portable_command(),
            "env": {name: digest(value) for name, value in self.env().items()},
            "files": {name: content_hash(path) for name, path in self.files.copies.items()},
            "url": self.url and addresses.public_form(self.url),
            "headers": extras.stored_headers(self.settings.headers),
            "deferred": self.settings.deferred,
        }
        return {key: value for key, value in parts.items() if value}
