"""The files that a suite may read, as far as its text shows. No case or target is made to find them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from steelyard.core.errors import UsageError
from steelyard.suites.files import read_toml
from steelyard.suites.prompts import FILE_PREFIX

_MAY_READ_ANY_FILE = ("python", "mcp")
_ANY_FILE = Path("/")


def paths_named_in(suite: Path) -> list[Path]:
    """Those outside the suite's folder, with links followed. Any text that could be a path counts as one."""
    try:
        table = read_toml(suite)
    except UsageError:  # running it says why
        return []
    folder = suite.parent.resolve()
    return sorted({path for path in _paths(table, folder) if not path.is_relative_to(folder)})


def _paths(value: Any, folder: Path) -> Iterator[Path]:
    if isinstance(value, str) and "\0" not in value:
        yield Path(os.path.realpath(folder / os.path.expanduser(value.removeprefix(FILE_PREFIX))))
    elif isinstance(value, list):
        for item in value:
            yield from _paths(item, folder)
    elif isinstance(value, dict):
        if not value.keys().isdisjoint(_MAY_READ_ANY_FILE):
            yield _ANY_FILE
        yield from _paths([item for key, item in value.items() if key != "expect"], folder)
