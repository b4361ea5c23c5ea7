"""Which files and modules are the user's own, and which are installed."""

import functools
import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

_STEELYARD = str(Path(__file__).parents[1])
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib", "/run", "~/.cache")
_claimed: set[str] = set()
"""The user's own folders inside those, such as a disk at /run/media. Each ends in a slash."""


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    own = [_STEELYARD, sysconfig.get_path("stdlib"), sysconfig.get_path("scripts")]
    return _prefixes([*own, site.getusersitepackages(), *site.getsitepackages()])


@functools.cache
def _system_folders() -> tuple[str, ...]:
    return _prefixes(map(os.path.expanduser, _SYSTEM))


def _prefixes(folders: Iterable[str]) -> tuple[str, ...]:
    """What the paths in these folders start with, before and after their links are followed."""
    return tuple(f"{form}/" for folder in folders for form in (folder, os.path.realpath(folder)))


def claim(folder: Path) -> None:
    """Count a folder of the user's code, and the repository around it, as theirs even inside a system folder."""
    folder = Path(os.path.abspath(folder))
    tops = [parent for parent in folder.parents if os.path.exists(parent / ".git")]
    for prefix in _prefixes(map(str, [folder, *tops[:1]])):
        if prefix.startswith(_system_folders()) and prefix not in _system_folders():
            _claimed.add(prefix)


def is_project_file(path: str) -> bool:
    """Whether a path lies outside Python's library, the installed packages, Steelyard and the system."""
    if "/site-packages/" in path or "/dist-packages/" in path or path.startswith("<frozen"):
        return False
    inside = f"{path}/"
    if inside.startswith(_installed_folders()):
        return False
    return not inside.startswith(_system_folders()) or inside.startswith(tuple(_claimed))


def file_of(module: object) -> str | None:
    """A module's file. It is read from the module's dict, because asking a lazy module would load it."""
    file = getattr(module, "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else None


def is_project_module(name: str | None) -> bool:
    """Whether a module is the user's own. A script and a notebook are."""
    if name == "__main__" or name not in sys.modules:
        return True
    file = file_of(sys.modules[name])
    if file is not None:
        return is_project_file(file)
    folders = getattr(sys.modules[name], "__dict__", {}).get("__path__")  # a package without an __init__.py
    return isinstance(folders, Iterable) and any(map(is_project_file, folders))


def project_modules() -> dict[str, Path]:
    """The user's own modules that this process has imported, with their source files."""
    found = {}
    for name, module in list(sys.modules.items()):
        file = file_of(module)
        if name not in ("__main__", "__mp_main__") and file and file.endswith(".py") and is_project_file(file):
            found[name] = Path(file)
    return found
