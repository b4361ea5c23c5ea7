"""Pi's command line, environment and files."""

from pathlib import Path
from typing import Any

from steelyard.targets.agents.conversation import paragraphs
from steelyard.targets.agents.launch import Launch, LaunchContext
from steelyard.targets.agents.mcp import calls
from steelyard.targets.agents.mcp.servers import Server
from steelyard.targets.agents.pi import models
from steelyard.targets.agents.pi.extensions import own_extensions
from steelyard.targets.agents.setup import Setup

MODELS_FILE = ".pi/agent/models.json"
_ENV = {
    "PI_OFFLINE": "1",
    "PI_SKIP_VERSION_CHECK": "1",
    "NODE_DISABLE_COMPILE_CACHE": "1",  # it would be written for nothing
}


def model_command(setup: Setup) -> list[str]:
    """The start of the command line, which picks the mode and the model."""
    choice = ["--provider", models.provider_name(setup), "--model", models.model_name(setup)]
    return [*setup.program.command, "--mode", "rpc", *choice]


def launch(setup: Setup, context: LaunchContext) -> Launch:
    """How to start Pi."""
    agent = setup.agent
    home = context.home
    command = [*model_command(setup), "--session-dir", str(home / "sessions")]
    command += ["--approve"] if context.reads_project else ["--no-approve", "--no-context-files"]
    if agent.thinking:
        command += ["--thinking", agent.thinking]
    command += _tool_flags(setup)

    files = _configuration(setup, context)
    copies: dict[str, Path] = setup.assets.skill_folders(".pi/agent/skills")
    for number, source in enumerate(setup.assets.extensions):
        folder = f"extensions/{number}"
        copies[folder] = source
        staged = home / folder if source.is_dir() else home / folder / source.name
        command += ["--extension", str(staged)]
    for name, code in own_extensions(agent, context).items():
        files[name] = code
        command += ["--extension", str(home / name)]

    system = context.system
    if setup.assets.instructions and not context.reads_project:  # --no-context-files drops the user's file too
        system = paragraphs(system, setup.assets.instructions).strip()
    if system:
        files["system.md"] = system
        command += ["--system-prompt" if agent.replace_system else "--append-system-prompt", str(home / "system.md")]

    env = dict(_ENV)
    if setup.api == "bedrock":
        env["AWS_BEDROCK_FORCE_HTTP1"] = "1"
    return Launch([*command, *agent.args], env, files, copies)


def _tool_flags(setup: Setup) -> list[str]:
    if setup.tools is None:
        return []
    tools = list(setup.tools)
    changes_defaults = any(name.startswith(("+", "-")) for name in tools)
    if not changes_defaults:  # a list of names would leave out the servers' tools
        tools += [f"{calls.PREFIX}{name.replace('-', '_')}__*" for name in setup.agent.mcp]
        if any(server.deferred for server in setup.agent.mcp.values()):
            tools.append("tool_search")
    return ["--tools", ",".join(tools)] if tools else ["--no-tools"]


def _configuration(setup: Setup, context: LaunchContext) -> dict[str, Any]:
    retry = {"maxRetries": setup.options.retries, "baseDelayMs": 250}
    files: dict[str, Any] = {
        MODELS_FILE: models.models_json(setup, context),
        ".pi/agent/settings.json": {"cacheWarming": "off", "retry": retry},
        ".pi/agent/AGENTS.md": setup.assets.instructions,
    }
    if servers := setup.assets.servers:
        files[".pi/agent/mcp.json"] = {"mcpServers": {server.name: _server(server, context) for server in servers}}
    if setup.login:
        files[".pi/agent/auth.json"] = {setup.provider: setup.login.entry}
    return files


def _server(server: Server, context: LaunchContext) -> dict[str, Any]:
    return context.server_entry(server) | {"exposure": "deferred" if server.settings.deferred else "direct"}
