"""A regrade of two revisions looks at each side's own project files."""

from pathlib import Path

import pytest

from steelyard import UsageError, regrade, run

from support.cli import write
from support.git import commit, git


def compare(server, source, folder):
    checks = "expect.file_contains = { 'AGENTS.md' = 'GOOD' }\nexpect.command = 'test ! -e CLAUDE.md'"
    case = f"prompt = 'Go'\n{source}\n{checks}"
    write("evals/suite.toml", f"[cases.one]\n{case}")
    write(f"{folder}/AGENTS.md", "GOOD")
    commit()
    write(f"{folder}/AGENTS.md", "BAD")
    write(f"{folder}/CLAUDE.md", "New.")
    return run("evals/suite.toml", model="openai/m", base_url=server.url, against="main")


@pytest.mark.parametrize(
    ("source", "folder"), [("files = 'app'", "evals/app"), ("repo = { path = '..', commit = 'start' }", ".")]
)
def test_no_outcome_changes(server, source, folder):
    write("README", "A project.")
    commit()
    git("tag", "start")
    first = compare(server, source, folder)
    assert [trial.outcome for side in first.values() for trial in side.trials] == ["pass", "fail"]
    again = regrade(first)
    assert again.changed == {}
    assert regrade(again.path).changed == {}

    Path(first.path, "texts.json").unlink()
    with pytest.raises(UsageError, match=r"did not keep .*AGENTS\.md as main@"):
        regrade(first.path)


def test_a_repository_gets_back_the_project_files_that_both_sides_had(server):
    write(".claude/same.md", "then")
    Path("CLAUDE.md").symlink_to("AGENTS.md")
    write("AGENTS.md", "old")
    commit()
    check = "grep then .claude/same.md && test ! -e .claude/later.md && test -L CLAUDE.md"
    expect = f"expect = {{ command = '{check}', answer = 42 }}"
    write("suite.toml", f"[cases.one]\nprompt = 'Go'\nrepo = {{ path = '.', commit = 'HEAD' }}\n{expect}")
    commit()
    write("AGENTS.md", "new")
    first = run("suite.toml", model="openai/m", base_url=server.url, against="main")
    write(".claude/same.md", "now")
    write(".claude/later.md", "now")
    assert [side.pass_rate for side in regrade(first).values()] == [1, 1]
