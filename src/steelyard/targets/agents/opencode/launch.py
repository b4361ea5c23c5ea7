"""OpenCode's command line, environment and files."""

from typing import Any

from steelyard.targets.agents.launch import Launch, LaunchContext
from steelyard.targets.agents.mcp.servers import START_SECONDS, Server
from steelyard.targets.agents.opencode.provider import provider_entry
from steelyard.targets.agents.setup import Setup

WRITE_TOOLS = ("edit", "write", "apply_patch")
"""One permission, `edit`, covers them all, and the model decides which are offered."""
_FOLDER = ".config/opencode"
_ALWAYS_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD")
_PROJECT_SOURCES = ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS")


def launch(setup: Setup, context: LaunchContext) -> Launch:
    """How to start OpenCode."""
    agent = setup.agent
    files = {
        f"{_FOLDER}/opencode.json": _config(setup, context),
        f"{_FOLDER}/AGENTS.md": setup.assets.instructions,
        "system.md": context.system or None,
    }
    if setup.login:
        files[".local/share/opencode/auth.json"] = {setup.provider: setup.login.entry}
    switched_off = _ALWAYS_OFF if context.reads_project else _ALWAYS_OFF + _PROJECT_SOURCES
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in switched_off}
    env["npm_config_offline"] = "true"  # or it fetches its plugin library in the background
    if agent.max_tokens:
        env["OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX"] = str(agent.max_tokens)
    command = [str(setup.program.path), "run", "--format", "json", "--thinking", "--title", "trial"]
    if agent.mcp or context.project_servers:  # only its log says that a server has failed
        command += ["--print-logs", "--log-level", "WARN"]
    return Launch([*command, *agent.args], env, files, setup.assets.skill_folders(f"{_FOLDER}/skills"))


def _config(setup: Setup, context: LaunchContext) -> dict[str, Any]:
    agent = setup.agent
    system_file = str(context.home / "system.md")
    main_agent: dict[str, Any] = {}
    instructions = []
    if agent.temperature is not None:
        main_agent["temperature"] = agent.temperature
    if agent.replace_system:
        main_agent["prompt"] = f"{{file:{system_file}}}"
    elif context.system:
        instructions.append(system_file)
    provider = setup.provider
    servers = {server.name: _server(server, context) for server in setup.assets.servers}
    permissions = _permissions(setup.tools) | {f"{name}_*": "allow" for name in servers}
    return ({"mcp": servers} if servers else {}) | {
        "model": f"{provider}/{setup.model}",
        "small_model": f"{provider}/{setup.model}",
        "provider": {provider: provider_entry(setup, context)},
        "permission": permissions,
        "agent": {"build": main_agent},
        "instructions": instructions,
        "snapshot": False,
        "share": "disabled",
    }


def _server(server: Server, context: LaunchContext) -> dict[str, Any]:
    entry = context.server_entry(server)
    timeout = {"timeout": START_SECONDS * 1000}
    if server.url:
        return {"type": "remote", "url": entry["url"], "headers": entry["headers"], "oauth": False} | timeout
    return {"type": "local", "command": [entry["command"], *entry["args"]]} | timeout


def _permissions(tools: list[str] | None) -> dict[str, str]:
    permissions = {"*": "allow" if tools is None else "deny"}
    for name in tools or ():
        permissions["edit" if name in WRITE_TOOLS else name] = "allow"
    return permissions | {"external_directory": "allow", "doom_loop": "allow", "question": "deny"}
