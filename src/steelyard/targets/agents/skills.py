"""Skills, and reading those that a target names."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from steelyard.core.errors import UsageError
from steelyard.host.files import read_text

SKILL_FILE = "SKILL.md"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_NAME_FIELD = re.compile(r"^name:(.*?)(?:\s#.*)?$", re.MULTILINE)
_VALID_NAME = re.compile(r"\w[\w .-]*")
_OPENING_CHARS = 200
_ONE_LINE_VALUE = re.compile(r"^([\w-]+): +([^\s'\"|>].*?)[ \t]*$(?!\n+[ \t]+\S)", re.MULTILINE)


class Skill(NamedTuple):
    """One skill. That of a plugin is named `plugin:skill`."""

    name: str
    file: Path
    instructions: str
    """Its text, less the front matter."""
    user_invocable: bool
    slug: str
    """What its folder, or its single file, is called where the agent finds it."""
    front_matter: str = ""

    @property
    def folder(self) -> Path:
        """The folder that holds its files."""
        return self.file.parent

    def is_named(self, name: str) -> bool:
        """Whether an agent means this skill. Some go by the front matter, and some by the folder."""
        return name in (self.name, self.slug)

    def is_shown_by(self, arguments: str, output: str) -> bool:
        """Whether a tool call put the skill's instructions before the model."""
        opening = self.instructions.partition("\n")[0].strip()[:_OPENING_CHARS]
        is_identified = self.slug in arguments or f"name: {self.name}\n" in output
        return self.file.name in arguments and is_identified and opening in output


def folder_name(name: str) -> str:
    """What a skill is staged as. Claude Code passes over a folder whose name has a space."""
    return name.replace(" ", "-")


def checked_name(name: object, file: Path) -> str:
    """The name of a skill or plugin, if it is fit to name a folder."""
    if not (isinstance(name, str) and _VALID_NAME.fullmatch(name)):
        raise UsageError(f"{file}: the name {name!r} must be letters, digits, dots and dashes")
    return name


def skills_at(path: Path) -> list[Skill]:
    """The skills that a target names with one path: a SKILL.md, its folder, or a folder of such folders."""
    if path.is_file() and path.name != SKILL_FILE:
        raise UsageError(f"{path} is not a skill: give a folder that holds a SKILL.md, or use system_files")
    folder = path.parent if path.is_file() else path
    if (folder / SKILL_FILE).is_file():
        return [read_skill(folder / SKILL_FILE)]
    files = sorted(folder.glob(f"*/{SKILL_FILE}"))
    if not files:
        raise UsageError(f"{folder} holds no SKILL.md, and no folder with one")
    return [read_skill(file) for file in files]


def read_skill(file: Path) -> Skill:
    """A skill of the target. It is staged in a folder of its own name."""
    text = read_text(file)
    if not text.strip():
        raise UsageError(f"{file} is empty")
    skill = parse_skill(file, text)
    checked_name(skill.name, file)
    return skill._replace(file=file.parent.resolve() / file.name, slug=folder_name(skill.name))


def parse_skill(file: Path, text: str) -> Skill:
    """The skill in a text, however badly it is written."""
    text = "\n".join(text.splitlines())
    front_matter = ""
    body = text
    if match := _FRONT_MATTER.match(text):
        front_matter, body = match.groups()
    slug = file.parent.name if file.name == SKILL_FILE else file.stem
    field = _NAME_FIELD.search(front_matter)
    written_name = field[1].strip().strip("\"'") if field else ""
    user_invocable = not re.search(r"user-invocable:\W*false", front_matter)
    return Skill(written_name or slug, file, body.strip(), user_invocable, slug, front_matter)


def lenient_front_matter(skill: Skill) -> dict[str, Any]:
    """Front matter as Claude Code reads it, which forgives bad YAML within one line. Raises where it would drop it."""
    import yaml

    written = skill.front_matter
    quoted = _ONE_LINE_VALUE.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", written)
    fault = "it is not a table"
    for text in (written, quoted):
        try:
            table = yaml.load(text, yaml.BaseLoader) or {}  # all values stay texts
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 2 if error.problem_mark else 1
            fault = f"line {line}: {error.problem}"
        except (yaml.YAMLError, RecursionError) as error:
            fault = str(error).partition("\n")[0]
        else:
            if isinstance(table, dict):
                return table
    raise UsageError(
        f"{skill.file}: the front matter is not valid YAML ({fault}), so Claude Code drops the description. "
        'Where a description of several lines holds ": ", start it with "description: >"'
    )
