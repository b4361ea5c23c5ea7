"""The files of a project that agents read as instructions or configuration."""

import fnmatch
import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from steelyard.environments.trees import Tree
from steelyard.usercode.script_imports import imported_files

FILES = (
    *("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "CONTEXT.md"),
    *(".mcp.json", "opencode.json", "opencode.jsonc"),
)
FOLDERS = (".agents", ".claude", ".codex", ".opencode", ".pi")
IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)")
"""How an instruction file takes in another."""
_ANY_CASE = frozenset(name.lower() for name in FILES)
DOCUMENTS = (".md", ".mdc", ".mdx", ".markdown", ".rst", ".txt")
_GLOBBED = (*DOCUMENTS, ".sh")
"""A glob takes no other files: `src/**` in a permission, or `*.py` in a rule, is about the code that is worked on."""
_VARIABLE = re.compile(r"\$\{?\w+\}?")
_WORD = re.compile(r"[\w./*?+-]+")
_QUOTED = re.compile(r"""(?=["'`]([^"'`\\\n]{1,200})\\?["'`])""")
"""It may be a path with spaces."""
_PART = r"""["']([\w./-]{1,100})["']"""
_PARTS = re.compile(rf"(?:/|__dirname,|join\w*\(.{{0,80}}?)\s*(?P<parts>{_PART}(?:\s*[,/]\s*{_PART}){{0,8}})")
"""A path that a program puts together, as in `HERE / "data" / "deny.yaml"` or `join(__dirname, "lib", "rules")`."""
_PACKAGE_SCRIPT = re.compile(r'"command"\s*:\s*"[^\n]{0,200}?\b(?:npm|pnpm|yarn|bun) (?:run |-[\w-]+ )*([\w:.-]+)')
"""A hook that runs a script of package.json."""


def project_files(tree: Tree) -> set[str]:
    """A tree's project files, with those that they link to or name."""
    found = {name for name in tree.files if is_project_file(name)}
    queue = sorted(found)
    queued = set(found)
    for name in queue:  # it grows on the way
        reached = set(_reached_from(name, tree))
        found |= reached
        if _is_document(name) and not tree.is_link(name):  # code that a text mentions leads no further
            reached = {other for other in reached if _may_instruct(other) or tree.is_link(other)}
        queue += sorted(reached - queued)
        queued |= reached
    return found


def is_project_file(name: str) -> bool:
    """Whether an agent reads a file for its name or its folder alone."""
    *folders, last = name.lower().split("/")
    if "node_modules" in folders:
        return False
    return last in _ANY_CASE or any(part in FOLDERS for part in (*folders, last))


def _is_document(name: str) -> bool:
    """Whether a file is prose, as `rules.md` and `.cursorrules` are."""
    return name.lower().endswith((*DOCUMENTS, "rules"))


def _may_instruct(name: str) -> bool:
    return _is_document(name) or name.endswith(_GLOBBED)


def _reached_from(name: str, tree: Tree) -> Iterator[str]:
    """The files that a link leads to, or that a text names by a path or a glob."""
    text = tree.read(name).decode(errors="replace")
    if tree.is_link(name):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), text))
        yield from (file for file in tree.files if f"{file}/".startswith(f"{target}/"))
        return
    if "\0" in text:
        return
    files = set(tree.files)
    folders = [str(folder) for folder in PurePosixPath(name).parents]
    if not _is_document(name):
        text = "\n".join([text, *_joined_paths(text), *_package_scripts(text, folders, tree)])
        yield from imported_files(name, text, files)
    globbed = [file for file in tree.files if _may_instruct(file) and "node_modules/" not in file]
    for mention in _mentions(text):
        is_glob = "*" in mention and re.search(r"\w[./]|[./]\w", mention)
        for folder in folders:
            path = posixpath.normpath(f"{folder}/{mention}")
            if path in files:
                yield path
            elif is_glob:
                yield from fnmatch.filter(globbed, path.replace("**/", "*"))


def _joined_paths(text: str) -> Iterator[str]:
    """Each path that is written in parts, as one. JavaScript may leave out a module's ending."""
    for match in _PARTS.finditer(text):
        path = "/".join(re.findall(_PART, match["parts"]))
        yield from (path, f"{path}.js")


def _package_scripts(text: str, folders: list[str], tree: Tree) -> Iterator[str]:
    """The command lines of the package scripts that a text's hooks run."""
    for script in _PACKAGE_SCRIPT.findall(text):
        for folder in folders:
            package = posixpath.normpath(f"{folder}/package.json")
            if package in tree.files:
                with suppress(ValueError, LookupError, TypeError):
                    yield str(json.loads(tree.read(package))["scripts"][script])


def _mentions(text: str) -> set[str]:
    """All that may be a path. A variable before one, such as `$CLAUDE_PROJECT_DIR`, stands for a folder above."""
    text = _VARIABLE.sub("", text)
    words = set(_WORD.findall(text))
    without_markup = {word.lstrip("*").rstrip("*.?") for word in words}
    return words | without_markup | {quoted for quoted in _QUOTED.findall(text) if "*" not in quoted}
