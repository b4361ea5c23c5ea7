"""The versions of a file that an agent is given."""

from pathlib import Path

import pytest

from steelyard import Agent
from steelyard.ablation.agents import AgentFile
from steelyard.ablation.copies import Copies
from steelyard.targets.agents.assets import AgentAssets

from support.agents import skill
from support.cli import write

NEW = "---\nname: tea\ndescription: Brew.\n---\nNew.\n"


@pytest.fixture
def given(tmp_path_factory):
    def assets(file, **settings):
        private = [Path("skills/tea/answers.toml").resolve()]
        copies = Copies(tmp_path_factory.mktemp("copies"))
        used = AgentFile(Agent("claude-code", "haiku", **settings), Path(file).resolve(), private, copies)
        return AgentAssets(used.agent_with(NEW)) if used.is_used else None

    return assets


def test_instructions_and_system_files(given):
    files = [write("first.md", "First."), write("rules.md", "Old.")]
    assets = given("rules.md", instructions=Path("rules.md"), system_files=files)
    assert (assets.instructions, assets.system) == (NEW, f"First.\n\n{NEW}")


def test_a_copy_of_a_skill_has_its_scripts_and_libraries_but_no_answers(given):
    skill()
    skill("skills/coffee", name="coffee")
    for name in "guide.md", "answers.toml", "evals/notes.md", "node_modules/x/index.js":
        write(f"skills/tea/{name}", "Old.")
    write("skills/tea/brew.sh", "true").chmod(0o755)
    assets = given("skills/tea/guide.md", skills=[Path("skills")])

    coffee, tea = assets.skills
    assert coffee.folder == Path("skills/coffee").resolve()
    assert sorted(path.name for path in tea.folder.iterdir()) == ["SKILL.md", "brew.sh", "guide.md", "node_modules"]
    assert assets.hashes(())["executables"] == ["tea/brew.sh"]
    assert ((tea.folder / "guide.md").read_text(), Path("skills/tea/guide.md").read_text()) == (NEW, "Old.")
    assert given("skills/tea/evals/notes.md", skills=[Path("skills")]) is None


@pytest.mark.parametrize("file", ["kit/skills/tea/SKILL.md", "elsewhere/milk/SKILL.md"])
def test_a_plugin_keeps_the_skills_that_it_links_to(given, file):
    skill("kit/skills/tea", "Old.")
    skill("elsewhere/milk", "Old.", name="milk")
    Path("kit/skills/milk").symlink_to("../../elsewhere/milk")
    assets = given(file, plugins=[Path("kit")])

    expected = {"kit:tea": "Old.", "kit:milk": "Old."} | {f"kit:{Path(file).parent.name}": "New."}
    assert {one.name: one.instructions for one in assets.all_skills} == expected
    assert list(assets.hashes(())["plugins"]) == ["kit", "kit/skills/milk"]


def test_a_version_of_instructions_finds_what_it_imports(tmp_path_factory):
    write("style.md", "Style.")
    file = write("mine/CLAUDE.md", "Old. @../style.md").resolve()
    agent = Agent("claude-code", "haiku", instructions=file)
    used = AgentFile(agent, file, [], Copies(tmp_path_factory.mktemp("copies")))
    staged = AgentAssets(used.agent_with("@../style.md")).instruction_files
    assert staged == {"CLAUDE.md": "@imports/1/style.md", "imports/1/style.md": "Style."}
