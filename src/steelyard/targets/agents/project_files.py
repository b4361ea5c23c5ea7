"""The files of a project that agents read as instructions or configuration."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from steelyard.targets.agents.mentions import Files, Mentions, is_document, linked_files, may_instruct, mentions_in

FILES = (
    *("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "CONTEXT.md"),
    *(".mcp.json", "opencode.json", "opencode.jsonc"),
)
FOLDERS = (".agents", ".claude", ".codex", ".opencode", ".pi")
IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)")
"""How an instruction file takes in another."""
_ANY_CASE = frozenset(name.lower() for name in FILES)
_LOADED_AS_HOOK = re.compile(r"(^|/)(\.opencode/plugins?|\.pi/extensions)/.*\.[cm]?[jt]s$")
_FOLDER_OF_HOOKS = re.compile(r"(.*/)?([\w.-]*[._-])?hooks?/")


def project_files(tree: Files, command_line: str = "") -> set[str]:
    """A tree's project files, with those that they link to or name, and those that the agent's command line does."""
    found = {name for name in tree.files if is_project_file(name)}
    found |= hook_files(tree, lambda text: (*text.named(), *text.computed()))
    found |= configured_files(tree)
    arguments = Mentions("command line", command_line, tree)
    found.update(arguments.named(), arguments.skills_and_plugins())
    queue = sorted(found)
    queued = set(found)
    for name in queue:  # it grows on the way
        reached = set(_reached_from(name, tree))
        found |= reached
        if is_document(name) and not tree.is_link(name):  # code that a text mentions leads no further
            reached = {other for other in reached if may_instruct(other) or tree.is_link(other)}
        queue += sorted(reached - queued)
        queued |= reached
    return found


def is_project_file(name: str) -> bool:
    """Whether an agent reads a file for its name or its folder alone."""
    *folders, last = name.lower().split("/")
    if "node_modules" in folders:
        return False
    return last in _ANY_CASE or any(part in FOLDERS for part in (*folders, last))


def configured_files(tree: Files) -> set[str]:
    """The skills and instructions that a project's settings load from other folders."""
    found: set[str] = set()
    for skills in _settings(tree, "skills"):
        found.update(skills.skills_and_plugins())
    for instructions in _settings(tree, "instructions"):
        found.update(instructions.named(), instructions.globbed())
    return found


def hook_files(tree: Files, follow: Callable[[Mentions], Iterable[str]]) -> set[str]:
    """What a project's hooks run or read, where `follow` gives the files that one command or program leads to.

    A program in a folder named `hooks` may load any file there.
    """
    found = {name for name in tree.files if _LOADED_AS_HOOK.search(name) and is_project_file(name)}
    found.update(name for hooks in _settings(tree, "hooks") for name in follow(hooks))
    queue = sorted(found)
    for name in queue:  # it grows on the way
        if tree.is_link(name):
            reached = set(linked_files(name, tree))
        elif is_document(name):
            continue
        else:
            reached = {*follow(mentions_in(name, tree)), *_beside_hook(name, tree)}
        queue += sorted(reached - found)
        found |= reached
    return found


def has_hooks(tree: Files) -> bool:
    """Whether an agent runs commands or code of the project on its own events."""
    return any(_settings(tree, "hooks")) or any(map(_LOADED_AS_HOOK.search, tree.files))


def _settings(tree: Files, key: str) -> Iterator[Mentions]:
    """What this key of each settings file leads to."""
    for name in tree.files:
        if name.endswith((".json", ".jsonc")) and is_project_file(name):
            with suppress(ValueError, LookupError, TypeError):
                if value := json.loads(tree.read(name))[key]:
                    yield Mentions(name, json.dumps(value, indent=0, ensure_ascii=False), tree)


def _beside_hook(name: str, tree: Files) -> list[str]:
    folder = _FOLDER_OF_HOOKS.match(name)
    if folder is None or "src" in name.split("/"):
        return []
    return [file for file in tree.files if file.startswith(folder[0]) and "node_modules/" not in file]


def _reached_from(name: str, tree: Files) -> list[str]:
    """The files that a link leads to, or that a text names by a path or a glob."""
    if tree.is_link(name):
        return linked_files(name, tree)
    text = mentions_in(name, tree)
    return [*text.named(), *text.globbed()]
