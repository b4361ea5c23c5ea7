"""What an environment is given beyond the sandbox's basics."""

from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from steelyard.environments.confinement import WORK

Network = Literal["none", "shared", "online"]


class Provisions(NamedTuple):
    """What holds for every command of an environment."""

    readable: tuple[str, ...] = ()
    """Paths of this machine, such as the user's toolchains."""
    network: Network = "none"
    """With "shared", its commands reach each other's ports, and nobody else does."""


class Installation(Struct):
    """What a setup left. Each path starts with `work/` or `home/`."""

    made_at: str
    """The folder above those two, as the setup saw it."""
    dependencies: list[str]
    """Folders such as `node_modules`. What a target does to them never reaches a grader."""
    others: list[str]
    """The other files and folders, parents first."""
    deleted: list[str]
    naming_their_place: list[str]
    """The files and links that hold `made_at`."""
    programs: list[str]
    """The folders for PATH."""


def in_working_folder(paths: list[str]) -> list[str]:
    """Those of an installation's paths that lie in the working folder, relative to it."""
    return [path.removeprefix(f"{WORK}/") for path in paths if path.startswith(f"{WORK}/")]


class Installed(NamedTuple):
    """An installation in the cache."""

    folder: Path
    content: Installation
    inputs: tuple[str, ...]
    """The files of the fixture that the setup read. All of them, where reads leave no trace."""
