"""Codex's command line, environment and files."""

import json
from typing import Any

from steelyard.targets.agents.launch import Launch, LaunchContext
from steelyard.targets.agents.mcp.servers import START_SECONDS, Server
from steelyard.targets.agents.setup import Setup

SKILLS_FOLDER = ".agents/skills"
_TOKEN_VARIABLE = "STEELYARD_TOKEN"
_FEATURES_OFF = (
    *("plugins", "remote_plugin", "apps", "daemon_auto_start", "daemon_updates"),
    *("unbounded_connection_retries", "enable_request_compression", "omit_skill_descriptions", "shell_snapshot"),
)
_TOOL_FEATURES = ("view_image", "multi_agent", "goals", "sleep_tool", "image_generation", "code_mode_host", "code_mode")
"""The features that add tools which `tools` has no names for."""


def launch(setup: Setup, context: LaunchContext) -> Launch:
    """How to start Codex."""
    config = _config(setup, context)
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in config.items() if value is not None]
    return Launch(
        command=[*setup.program.command, "app-server", *setup.agent.args],
        env={_TOKEN_VARIABLE: context.token},
        files={".codex/config.toml": "".join(lines), ".codex/AGENTS.md": setup.assets.instructions},
        copies=setup.assets.skill_folders(SKILLS_FOLDER),
    )


def _config(setup: Setup, context: LaunchContext) -> dict[str, Any]:
    agent = setup.agent
    config: dict[str, Any] = {
        "model": setup.model,
        "model_provider": "steelyard",
        "model_reasoning_effort": "none" if agent.thinking == "off" else agent.thinking,
        "model_context_window": agent.context_window,
        "check_for_update_on_startup": False,
        "web_search": "disabled",
        "analytics.enabled": False,
        "feedback.enabled": False,
        "project_root_markers": [],
    }
    provider = {
        "name": "steelyard",
        "base_url": f"{context.meter_url}/v1",
        "env_key": _TOKEN_VARIABLE,
        "wire_api": "responses",
        "request_max_retries": 0,
        "stream_max_retries": setup.options.retries,
    }
    features_off = list(_FEATURES_OFF)
    if setup.tools is not None:
        config["tools.experimental_request_user_input.enabled"] = context.has_user
        config["tools.update_plan.enabled"] = False
        features_off += _TOOL_FEATURES
        if "shell" not in setup.tools:
            features_off.append("shell_tool")
    if context.has_user:  # or it may ask only while it plans
        config["features.default_mode_request_user_input"] = True
    if context.project_servers:
        config[f"projects.{json.dumps(str(context.cwd), ensure_ascii=False)}.trust_level"] = "trusted"
    for server in setup.assets.servers:
        config |= {f"mcp_servers.{server.name}.{key}": value for key, value in _server(server, context).items()}
    config |= {f"model_providers.steelyard.{key}": value for key, value in provider.items()}
    return config | {f"features.{name}": False for name in features_off}


def _server(server: Server, context: LaunchContext) -> dict[str, Any]:
    entry = context.server_entry(server)
    if server.url:
        entry = {"url": entry["url"], "http_headers.Authorization": entry["headers"]["Authorization"]}
    if not server.settings.deferred:
        entry["omit_tools_from"] = ["deferred"]
    return entry | {"startup_timeout_sec": START_SECONDS, "default_tools_approval_mode": "approve"}
