"""The example workflow: its steps run in a shell, with the real Pi."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import yaml

from support import agents
from support.cli import write
from support.git import commit
from support.real import AGENT_PATH, TOOLS

pytestmark = pytest.mark.real

EXAMPLE = Path(__file__).parents[2] / "examples/budgets"
WORKFLOW = ".github/workflows/steelyard.yml"
JOB = yaml.safe_load((EXAMPLE / WORKFLOW).read_text())["jobs"]["steelyard"]


@pytest.fixture
def project():
    shutil.copytree(EXAMPLE, "project")
    write("project/package.json", '{"packageManager": "pnpm@10.9.0"}')
    suite = Path("project/suite.toml")
    suite.write_text(suite.read_text().replace("repeats = 4", "repeats = 1"))
    commit("project")


def edit_the_skill():
    file = Path("project/skills/commit-subject/SKILL.md")
    file.write_text(file.read_text().replace("- Keep it within 60 characters.\n", ""))


def good_subject(request):
    return "billing: round" if "tax.py now" in request.prompt else "search: allow"


def job_summary(server, *names, key=agents.KEY, gets_secrets="true", event="pull_request", base="main", code=0):
    """Run steps of the example workflow in a shell, as GitHub does."""
    summary = Path("summary.md").resolve()
    summary.write_text("")
    env = {
        "PATH": f"{Path(sys.executable).parent}:{AGENT_PATH}",
        "BASE": base,
        "STEELYARD_RUNS_DIR": JOB["env"]["STEELYARD_RUNS_DIR"],
        "GITHUB_EVENT_NAME": event,
        "GITHUB_RUN_ID": str(uuid.uuid4().int % 10**11),
        "GITHUB_RUN_ATTEMPT": "1",
        "GITHUB_OUTPUT": str(Path("output").resolve()),
        "GITHUB_STEP_SUMMARY": str(summary),
        "GETS_SECRETS": gets_secrets,
        "ANTHROPIC_API_KEY": key,
        "ANTHROPIC_BASE_URL": server.root,
    }
    scripts = {step.get("name"): step.get("run") for step in JOB["steps"]}
    for name in names:
        done = subprocess.run(["bash", "-ec", scripts[name]], cwd="project", env=os.environ | env, check=False)
        assert done.returncode == code
    return summary.read_text()


def test_the_workflow_passes_actionlint_and_writes_the_job_summary(server, project):
    subprocess.run([TOOLS / "actionlint/bin/actionlint", WORKFLOW], cwd="project", check=True)
    edit_the_skill()
    server.script = good_subject
    text = job_summary(server, "Weigh", "Compare")
    assert "| skills | 354 | bytes | 386 | -32 (-8.3%) |" in text
    assert "| sent_by_pi |" in text
    assert "### working-tree against main@" in text
    assert "Gate passed" in text


def test_the_workflow_fails_with_the_gate(server, project):
    edit_the_skill()
    server.script = lambda request: "Not a subject."
    assert "Gate failed" in job_summary(server, "Compare", code=1)


def test_the_workflow_gates_a_suite_that_has_no_gate(server, project):
    suite = Path("project/suite.toml")
    suite.write_text(suite.read_text().partition("[gate]")[0])
    commit("project")
    edit_the_skill()
    server.script = lambda request: good_subject(request) if b"within 60" in request.raw else "Not a subject."
    assert "Gate failed" in job_summary(server, "Compare", code=1)


def test_the_workflow_skips_the_paid_step_for_a_fork_or_dependabot_and_says_so(server, project):
    edit_the_skill()
    text = job_summary(server, "Weigh", "Compare", key="", gets_secrets="false")
    assert "| sent_by_pi |" in text
    assert "The comparison was skipped" in text
    assert server.requests == []


def test_the_workflow_fails_where_the_secret_was_never_set(server, project):
    edit_the_skill()
    assert "ANTHROPIC_API_KEY is not set" in job_summary(server, "Compare", key="", code=1)
    assert server.requests == []


def test_the_workflow_says_when_nothing_under_test_differs(server, project):
    write("project/README.md", "Not under test.\n")
    assert "Nothing under test differs" in job_summary(server, "Compare")
    assert server.requests == []


def test_the_workflow_needs_nothing_that_a_fork_or_a_pnpm_project_lacks():
    (node,) = [step for step in JOB["steps"] if step.get("uses", "").startswith("actions/setup-node")]
    assert node["with"]["package-manager-cache"] is False
    assert "vars." not in (EXAMPLE / WORKFLOW).read_text()


def test_a_pull_request_reuses_the_baseline_that_a_push_to_main_left_in_the_cache(server, project):
    server.script = good_subject
    edit_the_skill()
    commit("project")
    assert "Gate passed" in job_summary(server, "Compare", event="push", base="HEAD^")
    assert Path("output").read_text() == "ran=true\n"
    runs = Path(JOB["env"]["STEELYARD_RUNS_DIR"]).expanduser()
    (of_push,) = runs.glob("*/end.json")
    shutil.make_archive("cache", "tar", runs)
    shutil.rmtree(runs)
    shutil.unpack_archive("cache.tar", runs, filter="data")

    skill = Path("project/skills/commit-subject/SKILL.md")
    skill.write_text(skill.read_text() + "Be brief.\n")
    server.requests.clear()
    assert "The baseline was recorded on" in job_summary(server, "Compare")
    assert [b"Be brief." in request.raw for request in server.requests] == [True, True]

    of_push.write_text(json.dumps(json.loads(of_push.read_text()) | {"finished": "2020-01-01T00:00:00Z"}))
    job_summary(server, "Drop expired history")
    assert (of_push.exists(), len(list(runs.glob("*/end.json")))) == (False, 1)


def test_the_first_push_has_nothing_to_compare_with(server, project):
    assert "this push is the first" in job_summary(server, "Compare", event="push", base="0" * 40)
    assert server.requests == []
