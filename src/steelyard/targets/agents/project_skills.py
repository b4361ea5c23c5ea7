"""The skills that a case's files bring as a project's own."""

import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

from steelyard.core import limits
from steelyard.environments.base import Entry, Folder
from steelyard.targets.agents import project_files
from steelyard.targets.agents.skills import SKILL_FILE, Skill, parse_skill

_SINGLE_FILE_FOLDERS = ("/.claude/commands", "/.pi/skills")
"""Here any Markdown file is a skill."""
_MOST_LINKS = 4
"""How many links in a row are followed."""


def project_skills(files: Folder, root: Path) -> list[Skill]:
    """The skills in the agents' folders of a project, at any depth. `root` is where the agent sees `files`. Blocks."""
    entries = files.entries()
    skills = []
    for name in sorted(filter(_is_in_agent_folder, entries)):
        for reached in _files_at(name, files, entries, _MOST_LINKS):
            file = root / f"{name}{reached}"
            if _is_skill_file(file) and (skill := project_skill(files, root, file)):
                skills.append(skill)
    return skills


def project_skill(files: Folder, root: Path, file: Path) -> Skill | None:
    """The skill in one file of a project. None for a file that lies outside."""
    try:
        content = files.get(str(file.relative_to(root)), limits.CONFIG_BYTES)
    except (OSError, ValueError):
        return None
    return parse_skill(file, content.decode("utf-8-sig", errors="replace"))


def skill_conflict(own: Sequence[Skill], theirs: Sequence[Skill], project: Path, roots: Sequence[str]) -> str | None:
    """Why a target's `own` skills cannot be tested on a project: the agent would load one from `roots` anyway."""
    loaded = [skill for skill in theirs if any(skill.file.is_relative_to(project / root) for root in roots)]
    for other in loaded:
        for skill in own:
            is_copy = skill.instructions and skill.instructions == other.instructions
            if is_copy or other.is_named(skill.name):
                return (
                    f'its files already hold the skill "{skill.name}", as {other.file.relative_to(project)}, so a '
                    "baseline would load it too. Take it out of the files; or, to compare two revisions of it "
                    "with --against, leave it only there"
                )
    return None


def _is_in_agent_folder(name: str) -> bool:
    parts = name.split("/")
    return "node_modules" not in parts and any(part in project_files.FOLDERS for part in parts)


def _is_skill_file(file: Path) -> bool:
    if str(file.parent).endswith(_SINGLE_FILE_FOLDERS):
        return file.suffix == ".md"
    return file.name == SKILL_FILE


def _files_at(name: str, files: Folder, entries: dict[str, Entry], links_left: int) -> Iterator[str]:
    """What to add to a name to reach each of its files: nothing for a file, and `/a/b` for a link to a folder."""
    if entries[name].kind == "file":
        yield ""
    if entries[name].kind != "link" or not links_left:
        return
    target = posixpath.normpath(posixpath.join(posixpath.dirname(name), files.get_link(name)))
    if name.startswith(f"{target}/"):  # a loop
        return
    for inner in sorted(entries):
        if f"{inner}/".startswith(f"{target}/") and "/node_modules/" not in inner:
            for rest in _files_at(inner, files, entries, links_left - 1):
                yield inner.removeprefix(target) + rest
