"""What an MCP server's command needs of this machine: files to copy, and installed programs to show."""

import os
import re
import shutil
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from msgspec.structs import replace

from steelyard.core import limits
from steelyard.core.errors import UsageError
from steelyard.environments.key_files import untracked_key_files
from steelyard.targets.agents import program
from steelyard.targets.agents.mcp.settings import McpServer
from steelyard.usercode.script_imports import imported_files

LIBRARIES = "node_modules"
_SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".sh", ".rb")
_OPTION = re.compile(r"(--?[\w-]+=)?(.*)", re.DOTALL)
_IMPORTED_SUFFIXES = (*_SCRIPT_SUFFIXES, ".json")
_QUOTED_FILE = re.compile(r"""["'`](?:\./)?((?:\w[\w-]*/)*\w[\w-]*\.[\w.]+)["'`]""")
_SYSTEM_FOLDERS = ("/usr", "/bin", "/etc", "/dev", "/proc")


class ServerFiles:
    """One server's command, with the files that it names. Making one raises UsageError for those that are missing."""

    def __init__(self, name: str, server: McpServer) -> None:
        self._name = name
        self._folder = Path(server.folder or ".").resolve()
        self._installed_in = Path(server.installed_in or self._folder).resolve()
        self.copies: dict[str, Path] = {}
        """Files and folders, by their names in the server's staged folder."""
        self.libraries: dict[str, Path] = {}
        """The `node_modules` folders above them, by the same names."""
        self.readable: list[Path] = []
        self.module_path: str | None = None
        """The staged folder in which `python -m` finds the server."""
        self.missing: list[str] = []
        """The scripts and `files` that do not exist."""
        self._outside: list[Path] = []
        """The folders of the files that lie outside the project."""
        self._words: list[tuple[str, str | None]] = []
        """Each word of the command as plain text, and then the staged name that completes it."""
        if server.command:
            self._add_command(server.command)
            for before, word in zip(["", *server.args], server.args, strict=False):
                self._add_argument(word, is_module=before == "-m")
        for given in server.files:
            path = self._path(given)
            if path.exists():
                self.copies[self._staged_name(path)] = path
            else:
                self.missing.append(given)
        self._drop_nested()

    def command(self, staged: Path) -> list[str]:
        """The command, for files that were copied into `staged`."""
        return [text if name is None else f"{text}{staged / name}" for text, name in self._words]

    def portable_command(self) -> list[str]:
        """The command without the folders of this machine."""
        return [Path(word).name if os.path.isabs(word) else word for word in self.command(Path())]

    def _path(self, given: str) -> Path:
        return Path(os.path.normpath(self._folder / os.path.expanduser(given)))

    def _add_command(self, command: str) -> None:
        if " " in command and not os.path.exists(self._installed_in / os.path.expanduser(command)):
            raise UsageError(f"mcp.{self._name}: command is one program; put what follows it in args")
        if "/" in command:
            self._add_argument(command, must_exist=True)
            return
        # The sandbox's PATH has the system's programs, but not the user's active environment.
        found = shutil.which(command)
        is_users_own = found and command not in program.HELPERS and not found.startswith(_SYSTEM_FOLDERS)
        if found and is_users_own and "shims" not in Path(found).parts:
            self._add_installed("", Path(found).absolute())
        else:
            self._words.append((command, None))

    def _add_argument(self, word: str, is_module: bool = False, must_exist: bool = False) -> None:
        option, given = _OPTION.findall(word)[0]
        if is_module:
            self._add_module(given.partition(".")[0])
        if is_module or not given or "\n" in given:
            self._words.append((word, None))
            return
        path = self._path(given)
        installed = Path(os.path.normpath(self._installed_in / os.path.expanduser(given)))
        if os.path.isfile(installed) and program.is_installed(installed):
            self._add_installed(option, installed)
        elif self._is_users_file(path):
            self._words.append((option, self._staged_name(path)))
            self._add_with_dependencies(path)
        else:
            is_script = given.endswith(_SCRIPT_SUFFIXES) and not option and not re.search(r"[ :@*]", given)
            if (must_exist or is_script) and not os.path.exists(path):
                self.missing.append(given)
            self._words.append((word, None))

    def _is_users_file(self, path: Path) -> bool:
        """`.` is left to mean the trial's workspace, and a folder elsewhere to mean the sandbox's own."""
        if self._folder in path.parents:
            return os.path.exists(path)
        return os.path.isfile(path) and not str(path).startswith(_SYSTEM_FOLDERS)

    def _add_installed(self, option: str, path: Path) -> None:
        if not program.is_in_virtual_environment(path):  # where a link's own place counts
            path = path.resolve()
        self.readable += program.installation(path)
        self._words.append((f"{option}{path}", None))

    def _add_module(self, name: str) -> None:
        for path in (self._folder / name, self._folder / f"{name}.py"):
            if os.path.exists(path):
                self.module_path = "."
                self._add_with_dependencies(path)

    def _add_with_dependencies(self, path: Path) -> None:
        """A script brings what it imports, and its own folder unless that is the whole project."""
        needed = [path]
        if path.is_file() and path.is_relative_to(self._folder):
            needed = _with_imports(path, self._folder, _source_files(self._folder))
        elif path.is_file():
            needed = _with_imports(path, path.parent, os.listdir(path.parent))
        if path.is_file() and _is_script(path) and self._folder in path.parent.parents:
            needed.append(path.parent)
        self.copies |= {self._staged_name(each): each for each in needed}
        folders = [folder for folder in path.parents if folder.is_relative_to(self._folder)] or [path.parent]
        for folder in folders if path.suffix != ".py" else ():
            if (manifest := folder / "package.json").is_file():
                self.copies[self._staged_name(manifest)] = manifest
            libraries = folder / LIBRARIES
            name = self._staged_name(libraries)
            if folder.is_relative_to(self._folder):
                libraries = self._installed_in / name
            if libraries.is_dir():
                self.libraries[name] = libraries.resolve()

    def _staged_name(self, path: Path) -> str:
        if path.is_relative_to(self._folder):
            return str(path.relative_to(self._folder))
        home = next((folder for folder in self._outside if path.is_relative_to(folder)), None)
        if home is None:
            home = path.parent
            self._outside.append(home)
        return f"outside-{self._outside.index(home)}/{path.relative_to(home)}"

    def _drop_nested(self) -> None:
        paths = set(self.copies.values())
        self.copies = {name: path for name, path in sorted(self.copies.items()) if paths.isdisjoint(path.parents)}


def _is_script(path: Path) -> bool:
    return path.suffix in _SCRIPT_SUFFIXES or os.access(path, os.X_OK)


def _with_imports(script: Path, root: Path, files: Collection[str]) -> list[Path]:
    """A script, those of `files` that it imports, and the files beside any of them that it names in quotes."""
    found = [script]
    for path in found:  # it grows on the way
        if not _is_script(path):
            continue
        with path.open(errors="replace") as stream:
            text = stream.read(limits.CONFIG_BYTES)
        imported = [root / name for name in imported_files(str(path.relative_to(root)), text, files)]
        quoted = _quoted_files(text, path.parent)
        found += [other for other in dict.fromkeys(imported + quoted) if os.path.isfile(other) and other not in found]
    return found


def _quoted_files(text: str, folder: Path) -> list[Path]:
    """The files that a script names, less those that may hold the user's keys."""
    statuses = {name: os.lstat(folder / name) for name in _QUOTED_FILE.findall(text) if os.path.isfile(folder / name)}
    key_files = untracked_key_files(folder, statuses)
    return [folder / name for name in statuses if name not in key_files]


def _source_files(root: Path) -> set[str]:
    """The files of a project that a script could import."""
    names = set()
    for folder, subfolders, files in os.walk(root):
        is_environment = "pyvenv.cfg" in files
        subfolders[:] = [name for name in subfolders if not (is_environment or name[0] == "." or name == LIBRARIES)]
        names |= {os.path.relpath(f"{folder}/{name}", root) for name in files if name.endswith(_IMPORTED_SUFFIXES)}
    return names


def moved_servers(
    servers: Mapping[str, McpServer], move: Callable[[Path], Path], forgiving: bool = False
) -> tuple[dict[str, McpServer], list[str]]:
    """The servers as another copy of the project has them. If `forgiving`, also the files of those that it lacks."""
    moved = {}
    absent = []
    for name, server in servers.items():
        folder = Path(server.folder or ".").resolve()
        there = replace(server, folder=move(folder), installed_in=server.installed_in or folder)
        missing = ServerFiles(name, there).missing
        if forgiving and missing:
            absent += missing
        else:
            moved[name] = there
    return moved, absent
