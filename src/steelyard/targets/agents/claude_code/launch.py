"""Claude Code's command line, environment and files."""

from steelyard.targets.agents.launch import Launch, LaunchContext
from steelyard.targets.agents.mcp import calls
from steelyard.targets.agents.setup import Setup

LOGIN_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"
QUESTION_TOOL = "AskUserQuestion"
_SWITCHES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
    "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS",
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP",  # or it runs today's model in place of the older one that was named
)
_GATED_TOOLS = ("Bash", "Edit", "Write", "NotebookEdit", "Read", "Skill", "Monitor", "Workflow")
"""Tools that would ask for permission. The sandbox is what confines them."""
_WEB_TOOLS = ("WebFetch", "WebSearch")
_MODEL_ALIASES = ("HAIKU", "SONNET", "OPUS", "FABLE")


def launch(setup: Setup, context: LaunchContext) -> Launch:
    """How to start Claude Code."""
    agent = setup.agent
    command = [str(setup.program.path), "--print", "--input-format", "stream-json"]
    command += ["--output-format", "stream-json", "--verbose", "--model", setup.model]
    command += ["--setting-sources", "user,project" if context.reads_project else "user"]
    command += _tool_flags(setup, context)
    if not context.reloads:
        command.append("--no-session-persistence")
    if agent.thinking and agent.thinking != "off":
        command += ["--effort", agent.thinking]
    files: dict[str, object] = {f".claude/{name}": text for name, text in setup.assets.instruction_files.items()}
    if servers := setup.assets.servers:
        entries = {
            each.name: context.server_entry(each) | {"alwaysLoad": not each.settings.deferred} for each in servers
        }
        files["mcp.json"] = {"mcpServers": entries}
        command.append(f"--mcp-config={context.home / 'mcp.json'}")
    if context.system:
        files["system.md"] = context.system
        flag = "--system-prompt-file" if agent.replace_system else "--append-system-prompt-file"
        command += [flag, str(context.home / "system.md")]
    copies = setup.assets.skill_folders(".claude/skills")
    for plugin in setup.assets.plugins:
        folder = f"plugins/{plugin.name}"
        copies[folder] = plugin.folder
        copies |= {f"{folder}/{name}": path for name, path in plugin.linked.items()}
        command += ["--plugin-dir", str(context.home / folder)]
    return Launch([*command, *agent.args], _environment(setup, context), files, copies)


def built_in_tools(rules: list[str]) -> list[str]:
    """The names of the built-in tools among rules such as `Bash(git *)`."""
    names = (rule.partition("(")[0] for rule in rules if not rule.startswith(calls.PREFIX))
    return list(dict.fromkeys(names))


def _tool_flags(setup: Setup, context: LaunchContext) -> list[str]:
    servers = [f"plugin_{plugin.name}_{server}" for plugin in setup.assets.plugins for server in plugin.servers]
    servers += context.project_servers
    if setup.tools is not None:
        allowed = list(setup.tools)
    elif setup.agent.network:
        allowed = [*_GATED_TOOLS, *_WEB_TOOLS]
    else:
        allowed = list(_GATED_TOOLS)
    if not setup.agent.read_only:
        allowed += [calls.PREFIX + calls.plain(server) for server in servers]
    allowed += [calls.PREFIX + server for server in setup.agent.mcp]
    flags = ["--permission-mode", "dontAsk"]
    if context.has_user:  # dontAsk would deny its questions too, so the driver denies the rest
        flags = ["--permission-mode", "default", "--permission-prompt-tool", "stdio"]
    if allowed:
        flags += ["--allowedTools", ",".join(allowed)]
    if setup.tools is not None:
        asking = [QUESTION_TOOL] if context.has_user else []
        flags += ["--tools", ",".join(built_in_tools([*setup.tools, *asking]))]
    if not servers:
        flags.append("--strict-mcp-config")
    return flags


def _environment(setup: Setup, context: LaunchContext) -> dict[str, str]:
    agent = setup.agent
    env = dict.fromkeys(_SWITCHES, "1")
    env["ANTHROPIC_BASE_URL"] = context.meter_url
    env[LOGIN_VARIABLE if setup.login else "ANTHROPIC_API_KEY"] = context.token
    env["CLAUDE_CODE_TMPDIR"] = str(context.home.with_name("tmp"))
    if agent.thinking == "off":
        env["MAX_THINKING_TOKENS"] = "0"
    elif budget := setup.thinking_budget:
        env["MAX_THINKING_TOKENS"] = str(budget)
    if agent.max_tokens:
        env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(agent.max_tokens)
    if setup.provider != "anthropic":  # side requests would ask for models that this provider lacks
        for alias in _MODEL_ALIASES:
            name = f"ANTHROPIC_DEFAULT_{alias}_MODEL"
            env[name] = agent.env.get(name, setup.model)
    return env
