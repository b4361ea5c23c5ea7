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
