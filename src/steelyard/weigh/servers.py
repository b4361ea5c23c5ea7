"""The MCP servers that are weighed."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from steelyard.core.secrets import is_secret, without_logins
from steelyard.host.files import read_object
from steelyard.host.git import Side
from steelyard.suites.tables import convert
from steelyard.targets.agents.mcp.files import ServerFiles, moved_servers
from steelyard.targets.agents.mcp.settings import McpServer
from steelyard.weigh.budgets import Budget

Tables = dict[str, dict[str, Any]]
_NO_KEY = "not-needed"
"""A server is started without a network, so any key will do."""


def of(budget: Budget, root: Path) -> dict[str, McpServer]:
    """A budget's servers, with their paths starting from `root`."""
    return {name: _server(name, table, root) for name, table in budget.mcp.items()}


def _server(name: str, table: dict[str, Any], root: Path) -> McpServer:
    return convert({"folder": "."} | table, McpServer, f"mcp.{name}", root)


def in_revision(budget: Budget, root: Path, side: Side) -> Tables:
    """Those of a budget's servers that another revision has, with their paths led into it."""
    servers, _ = moved_servers(of(budget, root), side.path, forgiving=True)
    return {name: msgspec.to_builtins(server, enc_hook=str) for name, server in servers.items()}


def listed_in(file: Path) -> Tables:
    """The servers of a .mcp.json that run the project's own files. The others need a network or a key."""
    listed = read_object(file).get("mcpServers")
    if not isinstance(listed, dict):
        return {}
    tables = {}
    for name, entry in listed.items():
        if not isinstance(entry, dict):
            continue
        table = {key: entry[key] for key in ("command", "args", "env") if key in entry}
        is_self_contained = "command" in table and "${" not in str(table)
        if is_self_contained and ServerFiles(name, _server(name, table, file.parent)).copies:
            tables[name] = _without_keys(table)
    return tables


def _without_keys(table: dict[str, Any]) -> dict[str, Any]:
    """A server with stand-ins for its keys, since `--init` writes it into a file that is committed."""
    clean = dict(table)
    if "env" in table:
        clean["env"] = {name: _stand_in(name, value) for name, value in table["env"].items()}
    if "args" in table:
        words = table["args"]
        clean["args"] = [_argument(word, previous) for previous, word in pairwise(["", *words])]
    return clean


def _argument(word: str, previous: str) -> str:
    """A key may follow its flag, as in `--api-key KEY` or `--token=KEY`."""
    if flag := re.match(r"--([\w-]+)=", word):
        return flag[0] + _stand_in(flag[1], word.removeprefix(flag[0]))
    is_value = previous.startswith("--") and not word.startswith("-")
    return _stand_in(previous if is_value else "", word)


def _stand_in(name: str, value: str) -> str:
    return _NO_KEY if is_secret(name.replace("-", "_"), value) else without_logins(value)
