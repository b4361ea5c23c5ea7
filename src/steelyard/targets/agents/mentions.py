"""The files of a project that a text leads to: by a path, an import, a glob or a path that it computes."""

import fnmatch
import json
import posixpath
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Protocol

from steelyard.usercode.script_imports import imported_files

DOCUMENTS = (".md", ".mdc", ".mdx", ".markdown", ".rst", ".txt")
_GLOBBED = (*DOCUMENTS, ".sh")
"""A glob takes no other files: `src/**` in a permission, or `*.py` in a rule, is about the code that is worked on."""
_DATA = (*_GLOBBED, "", ".json", ".jsonl", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".j2", ".jinja", ".tmpl")
_VARIABLE = re.compile(r"\$\{?\w+\}?")
_ALTERNATIVES = re.compile(r"\{[\w.-]+(?:,[\w.-]+)+\}")
"""As in `*.{md,txt}`."""
_COMPUTED_PART = re.compile(r"\$?\{[^{}\s]{0,80}\}|\$\w+|%s")
_WORD = re.compile(r"[\w./*?+-]+")
_QUOTED = re.compile(r"""(?=["'`]([^"'`\\\n]{1,200})\\?["'`])""")
"""It may be a path with spaces."""
_PART = r"""["']([\w./-]{1,100})["']"""
_PARTS = re.compile(rf"(?:/|__dirname,|join\w*\(.{{0,80}}?)\s*(?P<parts>{_PART}(?:\s*[,/]\s*{_PART}){{0,8}})")
"""A path that a program puts together, as in `HERE / "data" / "deny.yaml"` or `join(__dirname, "lib", "rules")`."""
_LISTED_FOLDER = re.compile(r"""\b(?:(?:Path|listdir|scandir|walk|readdir\w*)\(\s*|(?:ls|find|cd) +)["']?([\w.-]+)""")
_SKILL_OR_PLUGIN = re.compile(r"(.+/)(?:SKILL\.md|\.claude-plugin/plugin\.json)")
_PACKAGE_SCRIPT = re.compile(r'"command"\s*:\s*"[^\n]{0,200}?\b(?:npm|pnpm|yarn|bun) (?:run |-[\w-]+ )*([\w:.-]+)')
"""A hook that runs a script of package.json."""


class Files(Protocol):
    """The files of a folder, by their relative paths."""

    @property
    def files(self) -> Collection[str]:
        """Their paths."""

    def read(self, name: str) -> bytes:
        """A file's bytes, or a link's target."""

    def is_link(self, name: str) -> bool:
        """Whether an entry is a link."""


def is_document(name: str) -> bool:
    """Whether a file is prose, as `rules.md` and `.cursorrules` are."""
    return name.lower().endswith((*DOCUMENTS, "rules"))


def may_instruct(name: str) -> bool:
    """Whether a file is a document or a shell script."""
    return is_document(name) or name.endswith(_GLOBBED)


class Mentions:
    """What a text leads to. Its paths start at the folder of the file `name` that holds it, or at one above."""

    def __init__(self, name: str, text: str, tree: Files) -> None:
        self._name = name
        self._tree = tree
        self._folders = [str(folder) for folder in PurePosixPath(name).parents]
        self._text = "" if "\0" in text else text
        if not is_document(name):
            self._text = "\n".join([self._text, *_joined_paths(self._text), *self._package_scripts()])

    def named(self) -> Iterator[str]:
        """The files that it names by their path, or imports."""
        files = set(self._tree.files)
        if not is_document(self._name):
            yield from imported_files(self._name, self._text, files)
        for word in _words(self._text):
            yield from files.intersection(self._paths(word))

    def globbed(self) -> Iterator[str]:
        """The documents and shell scripts that its globs match."""
        words = _words(self._text) | _words(_ALTERNATIVES.sub("*", self._text))
        globs = [word for word in words if "*" in word and re.search(r"\w[./]|[./]\w", word)]
        if not globs:
            return
        files = [file for file in self._tree.files if may_instruct(file) and "node_modules/" not in file]
        for path in {path for glob in globs for path in self._paths(glob)}:
            yield from fnmatch.filter(files, path.replace("**/", "*"))

    def skills_and_plugins(self) -> Iterator[str]:
        """The files of each skill or plugin that is, or lies in, a folder that it names."""
        homes = {match[1] for file in self._tree.files if (match := _SKILL_OR_PLUGIN.fullmatch(file))}
        if not homes:
            return
        named = tuple(f"{path}/" for word in _words(self._text) for path in self._paths(word))
        chosen = tuple(home for home in homes if home.startswith(named))
        yield from (file for file in self._tree.files if file.startswith(chosen) and "node_modules/" not in file)

    def computed(self) -> Iterator[str]:
        """The files that a program may open in a folder that it names, if that holds data and no code."""
        words = [word for word in _WORD.findall(_COMPUTED_PART.sub("*", self._text)) if "/" in word]
        words += [*_joined_paths(self._text), *_LISTED_FOLDER.findall(self._text)]
        files = sorted(self._tree.files) if words else []
        for path in {path for word in words for path in self._paths(word.lstrip("*"))}:
            is_glob = "*" in path
            folder = posixpath.dirname(path.partition("*")[0]) if is_glob else path
            inside = files[bisect_left(files, f"{folder}/") : bisect_left(files, f"{folder}0")]  # "0" follows "/"
            if "node_modules" not in folder and all(PurePosixPath(file).suffix in _DATA for file in inside):
                yield from fnmatch.filter(inside, path.replace("**/", "*")) if is_glob else inside

    def _paths(self, word: str) -> list[str]:
        return [posixpath.normpath(f"{folder}/{word}") for folder in self._folders]

    def _package_scripts(self) -> Iterator[str]:
        """The command lines of the package scripts that its hooks run."""
        for script in _PACKAGE_SCRIPT.findall(self._text):
            for package in self._paths("package.json"):
                if package in self._tree.files:
                    with suppress(ValueError, LookupError, TypeError):
                        yield str(json.loads(self._tree.read(package))["scripts"][script])


def mentions_in(name: str, tree: Files) -> Mentions:
    """Those of a file's text."""
    return Mentions(name, tree.read(name).decode(errors="replace"), tree)


def linked_files(link: str, tree: Files) -> list[str]:
    """The file that a link leads to, or the files of the folder."""
    target = posixpath.normpath(posixpath.join(posixpath.dirname(link), tree.read(link).decode(errors="replace")))
    return [file for file in tree.files if f"{file}/".startswith(f"{target}/")]


def _joined_paths(text: str) -> Iterator[str]:
    """Each path that is written in parts, as one. JavaScript may leave out a module's ending."""
    for match in _PARTS.finditer(text):
        path = "/".join(re.findall(_PART, match["parts"]))
        yield from (path, f"{path}.js")


def _words(text: str) -> set[str]:
    """All that may be a path. A variable before one, such as `$CLAUDE_PROJECT_DIR`, stands for a folder above."""
    text = _VARIABLE.sub("", text)
    words = set(_WORD.findall(text))
    without_markup = {word.lstrip("*").rstrip("*.?") for word in words}
    return words | without_markup | {quoted for quoted in _QUOTED.findall(text) if "*" not in quoted}
