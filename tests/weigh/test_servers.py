import json
from pathlib import Path

from steelyard.weigh.discovery import discover

from support.cli import write


def test_the_budget_of_a_projects_server_holds_none_of_its_keys():
    write("project/server.py", "")
    server = {
        "command": "python3",
        "args": ["server.py", "--api-key", "made-up-1", "--token=made-up-2", "--port", "80", "pg://me:made-up-3@db/a"],
        "env": {"TICKETS_API_KEY": "made-up-4", "LEVEL": "all"},
    }
    write("project/.mcp.json", json.dumps({"mcpServers": {"tickets": server}}))
    [budget] = discover(Path("project"), ["claude-code"]).values()
    assert budget.mcp["tickets"] == {
        "command": "python3",
        "args": ["server.py", "--api-key", "not-needed", "--token=not-needed", "--port", "80", "pg://db/a"],
        "env": {"TICKETS_API_KEY": "not-needed", "LEVEL": "all"},
    }
