"""The pytest plugin, in a real pytest process."""

import os
import subprocess
import sys

from support.cli import echo, numbered_cases, write
from support.server import fail

SUITE = 'cases_from = "cases.jsonl"\n[targets.old]\n[targets.new]\nsystem = "new"\n'
GATE = "[gate]\npass_rate.max_drop_points = 5\n"


def pytest_run(*arguments, server=None):
    asked = ["--steelyard", f"--steelyard-args={' '.join(server.flags)} --retries 0"] if server else []
    command = [sys.executable, "-m", "pytest", "-p", "steelyard", "-v", "-rs", *asked, *arguments]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "120"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout + done.stderr


def worse_when_new(request):
    return "none" if request.messages[0]["content"] == "new" else echo(request)


def test_unasked_it_imports_nothing_and_calls_nothing(server):
    numbered_cases(1)
    write("suite.toml", f'defaults = {{model = "openai/mock", base_url = "{server.url}"}}\n{SUITE}')
    allowed = {"steelyard", "steelyard.core", "steelyard.core.lazy", "steelyard.core.version"}
    allowed |= {"steelyard.pytest_plugin", "steelyard.pytest_plugin.names"}
    loaded = "{name for name in sys.modules if name.startswith(('steelyard', 'msgspec'))}"
    write("test_own.py", f"import sys\ndef test_it():\n    assert {loaded} == {allowed}\n")
    assert "1 passed in" in pytest_run()[1]
    code, output = pytest_run("suite.toml")
    assert (code, "add --steelyard" in output, server.requests) == (0, True, [])


def test_limit_collects_and_runs_a_sample(server):
    server.script = echo
    flags = " ".join([*server.flags, "--limit", "2"])
    code, output = pytest_run(numbered_cases(9), "--steelyard", f"--steelyard-args={flags}")
    assert (code, output.count("SCORED"), len(server.requests)) == (0, 2, 2), output


def test_a_very_large_suite_is_one_test_unless_cases_are_selected():
    numbered_cases(10_001)
    write("app.py", "def reply(prompt):\n    return 'none' if prompt == 'say 7' else prompt.split()[-1]")
    write("suite.toml", 'cases_from = "cases.jsonl"\ntargets.app.python = "app:reply"')
    assert "<CaseItem cases>" in pytest_run("--steelyard", "--co")[1]
    code, output = pytest_run("--steelyard", "suite.toml::c7")
    assert (code, output.count("SCORED"), "suite.toml::c7 SCORED app 0/1" in output) == (0, 1, True), output


def test_one_test_for_all_cases_has_their_passes(server):
    server.script = worse_when_new
    numbered_cases(3)
    write("suite.toml", SUITE)
    write("conftest.py", "from steelyard.pytest_plugin import items\nitems._MOST_TESTS = 2")
    code, output = pytest_run("suite.toml::cases", server=server)
    assert (code, "suite.toml::cases SCORED old 3/3, new 0/3" in output) == (0, True), output


def test_without_a_gate_a_low_score_is_only_recorded_and_k_selects(server):
    server.script = worse_when_new
    numbered_cases(4)
    write("evals/a.suite.toml", SUITE.replace("cases.jsonl", "../cases.jsonl"))
    code, output = pytest_run("-k", "c1 or c2", "--junit-xml", "j.xml", server=server)
    assert code == 0, output
    assert "evals/a.suite.toml::c1 SCORED old 1/1, new 0/1" in output
    assert "pass rate" in output
    assert sorted(request.prompt for request in server.requests) == ["say 1", "say 1", "say 2", "say 2"]
    with open("j.xml") as file:
        assert 'value="old 1/1, new 0/1"' in file.read()


def test_a_failed_gate_fails_whatever_is_selected(server):
    server.script = worse_when_new
    numbered_cases(40)
    write("suite.toml", SUITE + GATE)
    code, output = pytest_run("-k", "not c7", server=server)
    assert (code, "suite.toml::gate FAILED" in output, "ERROR" in output) == (1, True, False), output


def test_a_passed_gate_passes_and_an_open_one_is_an_error(server):
    server.script = echo
    numbered_cases(2)
    write("suite.toml", SUITE + GATE)
    write("floor.suite.toml", 'cases_from = "cases.jsonl"\ngate.pass_rate.min_pct = 100')
    output = pytest_run(server=server)[1]
    assert "floor.suite.toml::gate PASSED" in output
    assert "\nsuite.toml::gate ERROR" in output


def test_an_outage_is_an_error_and_not_a_failure(server):
    server.script = lambda request: fail(401)
    code, output = pytest_run(str(numbered_cases(3)), server=server)
    assert (code, "3 errors in" in output, len(server.requests)) == (1, True, 1), output


def test_a_bad_suite_is_a_collection_error(server):
    write("suite.toml", '[cases.a]\nprompt = "p"')
    code, output = pytest_run(server=server)
    assert (code, 'case "a" has nothing to check' in output, server.requests) == (2, True, [])


def test_a_flag_that_could_not_take_effect_is_refused():
    code, output = pytest_run("--steelyard", "--steelyard-args=--json")
    assert (code, "takes no --json" in output) == (4, True)


def test_of_two_folders_the_candidates_suite_has_the_gate(server):
    server.script = worse_when_new
    for folder, gate in ("old", ""), ("new", "gate.pass_rate.min_pct = 100"):
        numbered_cases(1, f"{folder}/cases.jsonl")
        write(f"{folder}/suite.toml", f'cases_from = "cases.jsonl"\ndefaults.system = "{folder}"\n{gate}')
    flags = " ".join([*server.flags, "--baseline-root", "old", "--candidate-root", "new"])
    code, output = pytest_run("old/suite.toml", "--steelyard", f"--steelyard-args={flags}")
    assert (code, "::gate FAILED" in output) == (1, True), output
