"""The suites in a folder of skills or plugins, each of which is a run of its own."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.errors import UsageError
from steelyard.interop import plugin_evals, skill_folders, suites
from steelyard.interop.skill_folders import is_skill
from steelyard.suites.named_paths import paths_named_in
from steelyard.suites.sides import Sides
from steelyard.targets.agents.skills import SKILL_FILE, parse_skill

_NOT_SEARCHED = frozenset((".git", ".steelyard", "node_modules", "worktrees", "evals", "__pycache__"))
_DEEPEST = 6


class Member(Struct, frozen=True):
    """One suite of a folder."""

    name: str
    path: Path
    """What `steelyard run` would be given for it alone."""
    watched: tuple[Path, ...]
    """The files and folders whose change is a change of it."""
    skill: Path | None = None
    """Its `--skill`."""
    neighbours: Path | None = None
    """The folder of the skills whose descriptions compete for its triggers."""

    def may_differ(self, sides: Sides, changed: list[Path]) -> bool:
        """Whether its results may be others on the two sides, which differ in the paths `changed`."""
        if touches(changed, self.watched):
            return True
        if self.neighbours is None or not touches(changed, (self.neighbours,)):
            return False
        return _front_matters(sides.old.path(self.neighbours)) != _front_matters(self.neighbours)


def touches(changed: list[Path], watched: tuple[Path, ...]) -> bool:
    """Whether a changed path is, holds or lies in a watched one."""
    return any(path.is_relative_to(own) or own.is_relative_to(path) for path in changed for own in watched)


def _front_matters(folder: Path) -> dict[Path, str]:
    """What an agent knows of each skill in a folder before it loads one."""
    files = [file for file in folder.glob(f"**/{SKILL_FILE}") if file.is_file()]
    files += [file for file in folder.glob(f"*/{SKILL_FILE}") if file.is_file()]  # those of linked folders
    return {
        file.relative_to(folder): parse_skill(file, file.read_text(errors="replace")).front_matter for file in files
    }


class Contents(Struct, frozen=True):
    """What a folder holds."""

    members: list[Member]
    without_evals: list[Path]
    """The skills that nothing tests."""


def contents_of(folder: Path, skills: Path | None = None) -> Contents | None:
    """None for a folder that is one suite, or holds none. `skills` is where evals that are kept apart find theirs."""
    if not folder.is_dir() or _is_one_suite(folder):
        return None
    homes = list(_homes(folder, _DEEPEST))
    members = [member for home in homes for member in _members(home, folder, skills)]
    if not members:
        return None
    subjects = [member.skill.resolve() for member in members if member.skill]
    if skills and not any(subject.is_relative_to(skills.resolve()) for subject in subjects):
        raise UsageError(f"--skill would have no effect: no evals in {folder} are about a skill in {skills}")
    watched = {path for member in members for path in member.watched}
    untested = [home for home in homes if is_skill(home) and home.resolve() not in watched]
    distinct = {member.path.resolve(): member for member in members}
    return Contents(_named_apart(list(distinct.values()), folder), untested)


def _is_one_suite(folder: Path) -> bool:
    is_in_evals = "evals" in folder.resolve().parts and bool(plugin_evals.case_folders(folder))
    has_own = any((folder / name).exists() for name in (suites.SUITE, suites.EVALS, "evals.json"))
    return has_own or is_skill(folder) or is_in_evals or bool(_case_folders(folder))


def _case_folders(folder: Path) -> list[Path]:
    return plugin_evals.case_folders(folder) if (folder / "evals").is_dir() else []


def _homes(folder: Path, depth: int) -> Iterator[Path]:
    """The skills, and the other folders with evals. A skill inside a skill or its evals is a fixture."""
    if is_skill(folder) or (folder / "evals").is_dir():
        yield folder
    if is_skill(folder) or not depth or (folder / "pyvenv.cfg").exists() or not os.access(folder, os.R_OK):
        return
    for inner in sorted(folder.iterdir()):
        if inner.name not in _NOT_SEARCHED and inner.is_dir() and (is_skill(inner) or not inner.is_symlink()):
            yield from _homes(inner, depth - 1)


def _members(home: Path, top: Path, skills: Path | None) -> Iterator[Member]:
    own = home.resolve()
    if is_skill(home) and (home / suites.SUITE).exists():
        yield Member(own.name, home / suites.SUITE, (own, *paths_named_in(home / suites.SUITE)))
        return
    triggers = suites.trigger_files(home)
    for evals in _evals_files(home):
        if evals not in triggers:
            skill = skill_folders.skill_of(evals, skills)
            path = evals if skill else evals.parent.parent  # which says that it lacks a skill
            watched = (evals.resolve().parent, skill or own)
            yield Member(own.name, path, watched, skill)
    if _case_folders(home):
        yield Member(own.name, home / "evals", (own,))
    for file in triggers:
        skill = skill_folders.skill_of(file, skills)
        among_others = skill is not None and (skills is not None or skill.parent.is_relative_to(top.resolve()))
        rivals = skill.parent if skill and among_others else skills
        yield Member(
            f"{own.name}-{file.stem}", file, (file.resolve(), skill or own), rivals, rivals and rivals.resolve()
        )


def _evals_files(home: Path) -> list[Path]:
    """A folder's own, or else those that its repository keeps apart, as in `tests/NAME/evals/evals.json`."""
    if (home / suites.EVALS).exists():
        return [home / suites.EVALS]
    own = home.resolve()
    elsewhere = (folder / own.name / suites.EVALS for folder in sorted(own.parent.parent.glob("*")))
    found = [file for file in elsewhere if os.path.isfile(file) and skill_folders.skill_of(file) == own]
    return [Path(os.path.relpath(file)) for file in found]


def _named_apart(members: list[Member], folder: Path) -> list[Member]:
    """Namesakes are told apart by their paths."""
    counts = Counter(member.name for member in members)
    return [
        member if counts[member.name] == 1 else replace(member, name=_long_name(member.path, folder))
        for member in members
    ]


def _long_name(path: Path, folder: Path) -> str:
    parts = Path(os.path.relpath(path, folder)).parts
    return "-".join(part for part in parts if part != "..")
