"""The top level of a suite file, as written."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from steelyard.suites.data_files import local_paths
from steelyard.suites.tables import Table, below, convert
from steelyard.targets.model import Model


class SuiteTable(Struct, forbid_unknown_fields=True):
    """The top level of a suite file."""

    name: str | None = None
    repeats: Annotated[int, Meta(ge=1)] = 1
    cases_from: str | list[str] = []
    join: str | list[str] = []
    columns: dict[str, str | list[str]] = {}
    judge: str | Model | None = None
    defaults: Table = {}
    targets: dict[str, Any] = {}
    matrix: Table = {}
    every_case: dict[str, Any] = {}
    cases: dict[str, Any] = {}
    gate: dict[str, Any] | None = None

    @property
    def case_names(self) -> list[str]:
        """`cases_from` as a list."""
        return _listed(self.cases_from)

    @property
    def joined_names(self) -> list[str]:
        """`join` as a list."""
        return _listed(self.join)

    def case_files(self, root: Path) -> list[Path]:
        """The files of `cases_from` and `join` that lie on this machine."""
        return [path for name in (*self.case_names, *self.joined_names) for path in local_paths(name, root)]

    def target_values(self, key: str) -> list[Any]:
        """Every value that the defaults, a target or the matrix gives a key."""
        tables = [self.defaults, *self.targets.values()]
        swept = self.matrix.get(key)
        values = [table[key] for table in tables if isinstance(table, dict) and key in table]
        if isinstance(swept, dict):
            return [*values, *swept.values()]
        return [*values, *swept] if isinstance(swept, list) else values

    @property
    def gives_every_target_a_prompt(self) -> bool:
        """Whether no target is sent a row's own prompt, or that of `[every_case]`."""
        if "prompt" in self.defaults or "prompt" in self.matrix:
            return True
        return bool(self.targets) and all(
            isinstance(table, dict) and "prompt" in table for table in self.targets.values()
        )

    def target_tables(self, place: str, root: Path) -> dict[str, Table]:
        """The table of each target."""
        return {
            name: convert(table, Table, below(place, f"targets.{name}"), root) for name, table in self.targets.items()
        }


def is_suite(path: Path) -> bool:
    """Whether a file is named as a suite, and not as a case file."""
    return path.suffix.lower() == ".toml"


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names
