"""A suite's file, prompt file and fixtures as the baseline has them, under whatever names."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from steelyard.core.console import Console
from steelyard.core.errors import UsageError
from steelyard.suites.files import read_toml
from steelyard.suites.matrix_targets import with_matrix_as_targets
from steelyard.suites.prompts import FILE_PREFIX, prompt_file, prompt_source
from steelyard.suites.renames import Renames
from steelyard.suites.sides import Sides, file_of
from steelyard.suites.suite_file import SuiteFile, with_shared_prompt_read
from steelyard.suites.suite_table import SuiteTable
from steelyard.suites.tables import convert

_READ_OF_BASELINE = ("defaults", "targets", "cases_from", "every_case", "cases", "matrix", "join", "columns")


class EarlierSuite:
    """The baseline's version of a suite."""

    def __init__(self, today: SuiteFile, sides: Sides, console: Console) -> None:
        self._today = today
        self._sides = sides
        self._old = sides.old
        self._console = console
        self._renames = Renames(sides)
        self.lacking: list[Path] = []
        """The files for which today's stand in, so that it is unknown whether what they say has changed."""
        self.file = self._read()
        """It has the baseline's table, and the path that this would have today. Its cases are today's."""

    def _read(self) -> SuiteFile:
        today = self._today
        is_in_project = self._sides.new.root == self._sides.new.home
        if not is_in_project or today.path.suffix.lower() != ".toml":
            return today
        now = today.root / today.path.name
        path = self._old.path(now)
        if not path.is_file():
            renamed = self._found(today.path, self._renames.file(now, _is_suite))
            if renamed is None:
                return today
            path = renamed
            now = self._old.home / renamed.relative_to(self._old.root)
        kept = {key: value for key, value in read_toml(path).items() if key in _READ_OF_BASELINE}
        place = f"{today.path} in {self._old.name}"
        table = convert(kept, SuiteTable, place, path.parent)
        if name := prompt_file(table.every_case.get("prompt")):
            own = file_of(self._old, now.parent / Path(name).expanduser())
            table.every_case["prompt"] = f"{FILE_PREFIX}{own}"
        table = with_shared_prompt_read(table, place, path.parent)
        return replace(today, path=now, table=with_matrix_as_targets(table, place, path.parent))

    def prompts(self, given: str | None) -> tuple[str | None, str | None]:
        """The baseline's and the candidate's text of `--prompt`."""
        if given is None or not given.startswith(FILE_PREFIX):
            return given, given
        path = Path(given.removeprefix(FILE_PREFIX)).expanduser()
        old, new = self._sides.versions(path)
        if not old.is_file():
            old = self._found(path, self._renames.file(new)) or new
        return prompt_source(f"{FILE_PREFIX}{old}"), prompt_source(f"{FILE_PREFIX}{new}")

    def _found(self, path: Path, renamed: Path | None) -> Path | None:
        if renamed:
            self._tell_of_rename(path, renamed)
        else:
            self.lacking.append(path)
            self._console.warn(f"{path} does not exist in {self._old.name}, so both sides get what it says today")
        return renamed

    def _tell_of_rename(self, path: Path, earlier: Path) -> None:
        self._console.say(f"{path.name} is {earlier.relative_to(self._old.root)} in {self._old.name}")

    def fixture(self, today: Path) -> Path:
        """The baseline's version of a fixture. It does not exist if the fixture is new."""
        path = self._old.path(today)
        if path.exists() or self._sides.new.root != self._sides.new.home:
            return path
        renamed = next(self._fixtures_of_same_cases(today), None)
        if renamed is None and today.is_dir():
            renamed = self._renames.folder(today)
        if renamed:
            self._tell_of_rename(today, renamed)
        return renamed or path

    def _fixtures_of_same_cases(self, today: Path) -> Iterator[Path]:
        for case in self._today.cases:
            table = self.file.table.cases.get(case.id)
            if case.files != today:
                continue
            named = table.get("files") if isinstance(table, dict) else None
            if named is None and not self._has_own_fixture(case.id):
                named = self.file.table.every_case.get("files")
            if isinstance(named, str):
                path = self._old.path(self.file.root / named)
                if path.exists() and path.is_relative_to(self._old.root):
                    yield path

    def _has_own_fixture(self, case_id: str) -> bool:
        table = self._today.table
        return "files" not in table.every_case or "files" in table.cases.get(case_id, {})

    def answers(self) -> Iterator[Path]:
        """Its own file and folder, case files, fixtures and hidden tests, which may have been renamed since."""
        file = self.file
        yield from (file.path.resolve(), file.root, *file.table.case_files(file.root))
        for case in (file.table.every_case, *file.table.cases.values()):
            for key in ("hidden", "files", "solution"):
                if isinstance(case, dict) and isinstance(case.get(key), str):
                    yield file.root / case[key]


def _is_suite(path: Path) -> bool:
    try:
        return bool(read_toml(path).keys() & {"cases", "cases_from"})
    except UsageError:
        return False
