"""Stored trials serve again only for what they were really sent."""

import json

import pytest

from steelyard import UsageError, ablate, regrade, run

from support import agents
from support.cli import steelyard, write
from support.git import commit
from support.server import Say


def suite(server, text, context="GOOD"):
    write("rows.jsonl", [{"id": f"c{n}", "question": f"q{n}", "hint": context, "answer": 42} for n in range(4)])
    target = f"defaults.model = 'openai/m'\ndefaults.base_url = '{server.url}'"
    return write("suite.toml", f"cases_from = 'rows.jsonl'\nrepeats = 2\n{target}\n{text}")


def follows_first_marker(request):
    return "42" if b"GOOD" in request.raw.partition(b"BAD")[0] else "7"


def from_history(result):
    baseline, _ = result.values()
    return sum(bool(trial.details.history) for trial in baseline.trials)


def test_an_ablations_halves_are_no_history_of_the_whole_file(server):
    def needs_both_sections(request):
        if request.messages[-1]["role"] != "tool":
            return Say(calls=[("read_file", {"path": "AGENTS.md"})])
        return "42" if b"FIRST" in request.raw and b"SECOND" in request.raw else "7"

    server.script = needs_both_sections
    file = suite(server, "every_case.files = 'project'")
    write("project/AGENTS.md", "# A\nFIRST\n# B\nSECOND\n# C\nTHIRD\n")
    commit()
    ablate(file, "project/AGENTS.md", repeats=4, seed=1)
    write("project/AGENTS.md", "Nothing.")
    result = run(file, against="main", check=True)
    assert (result.gate, from_history(result)) == ("fail", 0)


def test_trials_with_a_tools_parameters_in_another_order_are_no_history(server):
    server.script = follows_first_marker
    tool = "every_case.tools.t.parameters = {{ type = 'object', properties = {{ {} = {{}}, {} = {{}} }} }}"
    file = suite(server, tool.format("GOOD", "BAD"))
    commit()
    suite(server, tool.format("BAD", "GOOD"))
    run(file)
    result = run(file, against="main", check=True)
    assert (result.gate, from_history(result)) == ("fail", 0)
    assert from_history(run(file, against="main", check=True)) == 8


def test_tools_in_another_order_neither_resume_a_run_nor_face_its_trials(server):
    tool = "every_case.tools.t.parameters = {{ type = 'object', properties = {{ {} = {{}}, {} = {{}} }} }}"
    file = suite(server, tool.format("a", "b"))
    run(file, out="first")
    run(file, out="first", resume=True)
    run(file, baseline="first")
    suite(server, tool.format("b", "a"))
    with pytest.raises(UsageError, match="the order of a tool's parameters"):
        run(file, out="first", resume=True)
    with pytest.raises(UsageError, match="no trial with the same case"):
        run(file, baseline="first")
    suite(server, tool.format("b", "a") + "\n[targets.a]\n[targets.b]\nsystem = 'New.'")
    server.requests.clear()
    run(file, baseline="first", fresh=True)
    assert sum(b"New." not in request.raw for request in server.requests) == 8


def test_a_stored_baseline_faces_a_target_with_its_own_prompt(server):
    server.script = follows_first_marker
    file = suite(server, "defaults.prompt = 'GOOD {{question}}'")
    stored = run(file)
    assert run(file, baseline=stored, check=True).gate == "pass"
    suite(server, "defaults.prompt = 'BAD {{question}}'")
    assert run(file, baseline=stored, check=True).gate == "fail"


@pytest.mark.parametrize("line", ["defaults.prompt = '{{hint}} {{question}}'", "defaults.system = '{{hint}}'"])
def test_a_regrade_refuses_a_changed_column_that_only_the_target_sent(server, line):
    stored = run(suite(server, line))
    assert regrade(stored).changed == {}
    suite(server, line, context="other")
    with pytest.raises(UsageError, match='the column "hint" of case "c0" differs'):
        regrade(stored)


def test_changed_runs_the_triggers_of_a_skill_whose_neighbour_is_described_anew():
    def planned():
        flags = ["--changed", "--against", "main", "--agent", "pi", "-m", "openai/m", "--dry-run", "--json"]
        env = {"PATH": agents.install("1.11.0")["PATH"] + ":/usr/bin:/bin", "OPENAI_API_KEY": agents.KEY}
        return list(steelyard("run", "skills", *flags, env=env, code=0).json["skills"])

    agents.skill("skills/tea")
    write("skills/tea/evals/triggers.json", json.dumps([{"query": "Brew tea", "should_trigger": True}]))
    neighbour = agents.skill("skills/mate", name="mate")
    commit()
    agents.skill("skills/mate", "Use a gourd.", "mate")
    assert planned() == []
    write(neighbour, neighbour.read_text().replace("How to brew mate", "How to brew anything"))
    assert planned() == ["tea-triggers"]


def test_a_prompt_for_a_named_target_is_not_given_to_another_under_two_revisions(server):
    with pytest.raises(UsageError, match="which takes no name"):
        run(suite(server, "[targets.a]\n[targets.b]"), against="main", prompt={"b": "Briefly: {{prompt}}"})
