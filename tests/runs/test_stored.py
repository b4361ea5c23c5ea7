"""A stored run opens, whole, in every later release. The runs in stored/ are never written again."""

import json
import shutil
from pathlib import Path

import pytest

from steelyard import open_run
from steelyard.core.transcript import Image, Text

from support import stored
from support.cli import echo, numbered_cases, steelyard, trials, write
from support.git import git, snapshot

STORED = Path(__file__).with_name("stored")
FORMAT_1 = STORED / "format-1"
SUITE = STORED / "suite/suite.toml"
OF_SUITE = sorted(path.parent for path in STORED.glob("*/shown.json"))
"""Runs of that suite. Beside each lies what `show --json` printed in the release that made it."""


def holds(whole, part):
    """Whether a JSON value has all of another. A later release may add keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == (pytest.approx(part) if isinstance(part, float) else part)


@pytest.mark.parametrize("folder", OF_SUITE, ids=lambda path: path.name)
def test_a_run_opens_with_the_figures_and_verdict_that_it_had(folder):
    before = snapshot(folder)
    then = json.loads((folder / "shown.json").read_text())
    now = steelyard("show", folder / "run", "--json", code=0).json
    for key in "ending", "gate", "targets", "comparisons":
        assert holds(now[key], then[key]), key
    assert snapshot(folder) == before


def test_a_run_with_history_and_added_pairs_opens_as_it_was():
    then = json.loads((STORED / "format-2-history/printed.json").read_text())
    now = steelyard("show", STORED / "format-2-history/run", "--json", code=0).json
    assert then["comparisons"][0]["broke"] == ["c1"]
    for key in "ending", "gate", "spent", "targets", "comparisons":
        assert holds(now[key], then[key]), key


@pytest.mark.parametrize("folder", OF_SUITE, ids=lambda path: path.name)
def test_a_run_is_regraded_to_the_same_outcomes_and_then_pairs_with_a_new_one(folder, server):
    server.script = stored.script
    judge = ["--judge", "openai/judge", "--judge-base-url", server.url, "--no-sandbox"]
    done = steelyard("grade", folder / "run", SUITE, *judge, "--out", "regraded", "--json")
    assert (done.json["changed"], {request.body["model"] for request in server.requests}) == ({}, {"judge"})
    before, after = (
        {trial["started"]: trial["metrics"] for trial in trials(run) if not trial["error"]}
        for run in (folder / "run", "regraded")
    )
    assert (len(after), after) == (10, before)
    steelyard("run", SUITE, *stored.flags(server.url), "--out", "new")
    (found,) = steelyard("compare", "regraded:old", "new:new", "--json").json["comparisons"]
    assert (found["pairs"], found["left_out"]) == (5, [])


def test_format_1_pairs_with_a_new_run_on_the_cases_whose_keys_it_has(server):
    server.script = stored.script
    steelyard("run", SUITE, *stored.flags(server.url), "--out", "new")
    (found,) = steelyard("compare", f"{STORED}/format-1-suite/run:old", "new:new", "--json").json["comparisons"]
    assert [case["case"] for case in found["worse"]] == ["edit", "sum"]
    assert [entry["case"] for entry in found["left_out"]] == ["broken-tool", "judged", "python"]


def test_format_1_gets_typed_errors_and_details():
    by_case = {trial.case: trial for trial in open_run(STORED / "format-1-suite/run")["old"].trials}
    assert (by_case["broken-tool"].error.kind, by_case["cut"].gave_up) == ("tool", True)
    assert by_case["judged"].details.judge.requests == 2


def test_format_1_keeps_details_that_a_users_grader_added():
    shutil.copytree(FORMAT_1, "run")
    write("run/trials.jsonl", [trial | {"details": {"mine": [1]}} for trial in trials("run")])
    assert {str(trial.details.other) for trial in open_run("run").trials()} == {"{'mine': [1]}"}


def test_a_run_of_format_1_without_workspaces_can_be_resumed(server):
    server.script = echo
    steelyard("run", numbered_cases(3), *server.flags, "--out", "out", code=0)
    manifest = json.loads(Path("out/run.json").read_text())
    for target in manifest["targets"].values():
        target["hash"] = target.pop("key")["settings"]
    write("out/run.json", json.dumps(manifest | {"format": 1}))
    write("out/trials.jsonl", [{key: value for key, value in trials("out")[0].items() if key != "position"}])
    assert steelyard("run", "cases.jsonl", *server.flags, "--out", "out", "--resume", "--json").target["passed"] == 3
    assert (len(server.requests), open_run("out")["openai/mock"].summary.passed) == (5, 3)


def test_a_message_keeps_its_parts():
    shutil.copytree(STORED / "format-1-suite/run", "run")
    first, *others = trials("run")
    first["transcript"][-1]["parts"] = [
        {"type": "text", "text": "This?"},
        {"type": "image", "media_type": "image/png", "sha256": "ab"},
    ]
    write("run/trials.jsonl", [first, *others])
    assert next(open_run("run").trials()).transcript[-1].parts == (Text("This?"), Image("image/png", "ab"))


def test_format_1_keeps_its_trials_evidence_and_verdict():
    shown = steelyard("show", FORMAT_1, "--json", code=0).json
    new, (comparison,) = shown["targets"]["new"], shown["comparisons"]
    assert [new[key] for key in ("trials", "passed", "failed", "errors", "truncated")] == [10, 0, 8, 2, 2]
    assert (comparison["pairs"], comparison["gate"], comparison["metrics"]["pass_rate"]["delta"]) == (8, "fail", -1)
    results = open_run(FORMAT_1)
    assert [len(t.transcript) for t in results.trials()] == [len(t["transcript"]) for t in trials(FORMAT_1)]
    assert {results.evidence(t)["files/b.txt"] for t in results.trials("edit", "new")} == {b"new\n"}


@pytest.mark.parametrize("form", ["text", "md", "junit", "html", "csv"])
def test_format_1_is_shown_in_every_format(form):
    assert "new" in steelyard("show", FORMAT_1, "--format", form, code=0).stdout


def test_a_run_that_stopped_early_keeps_its_verdict():
    """Format 1 stored no verdict, so the first rule's looks and boundaries must stay as they were."""
    (found,) = steelyard("show", STORED / "format-1-stopped", "--json").json["comparisons"]
    assert (found["gate"], found["stopped_early"], found["pairs"]) == ("fail", True, 25)
    assert found["metrics"]["pass_rate"]["high"] == pytest.approx(-0.0855, abs=1e-4)


def test_format_1_keeps_a_pass_that_todays_rule_would_not_give():
    folder = STORED / "format-1-no-scores"
    assert open_run(folder).gate == "pass"
    assert "scored anything" in steelyard("compare", f"{folder}:old", f"{folder}:new", code=3).stdout


def test_format_1_with_workspaces_is_refused_for_its_age(server):
    shutil.copytree(STORED / "format-1-suite/run", "old")
    for reuse in ["--out", "old", "--resume"], ["--baseline", "old:old"]:
        refusal = steelyard("run", SUITE, *stored.flags(server.url), *reuse, code=2).stderr
        assert "Steelyard 0.1.0 made it, which set up agents and workspaces differently" in refusal


def as_made_by_another_release(folder):
    manifest = json.loads(Path(folder, "run.json").read_text())
    manifest["versions"]["steelyard"] = "0.0.1"
    write(f"{folder}/run.json", json.dumps(manifest))


def test_an_upgrade_is_named_where_it_may_be_what_changed(server):
    command = ["run", numbered_cases(1), *server.flags, "--out", "old"]
    steelyard(*command, code=0)
    changed = [*command, "--resume", "--max-tokens", 5]
    assert "upgrade" not in steelyard(*changed, code=2).stderr
    as_made_by_another_release("old")
    assert "Steelyard 0.0.1 made it, and the upgrade" in steelyard(*changed, code=2).stderr


def test_a_regrade_names_the_key_file_that_an_earlier_release_did_not_leave_out(server):
    write("files/.env", "MODE=test")
    suite = write("suite.toml", '[cases.a]\nprompt = "Hi."\nfiles = "files"\nexpect.contains = "Hi"')
    git("init")
    git("add", "files")
    steelyard("run", suite, *server.flags, "--no-sandbox", "--out", "old", code=0)
    as_made_by_another_release("old")
    git("rm", "--cached", "files/.env")
    assert "files/.env, which git does not track" in steelyard("grade", "old", "--no-sandbox", code=2).stderr
    git("add", "files")
    steelyard("grade", "old", "--no-sandbox", code=0)
