"""Under two revisions each side gets its own version of a target, however the suite came to say otherwise."""

from pathlib import Path

import pytest

from steelyard import UsageError, regrade, run

from support.cli import steelyard, write
from support.git import commit
from support.server import Say

GOOD_FIRST = "{ type = 'object', properties = { GOOD = {}, BAD = {} } }"
BAD_FIRST = "{ type = 'object', properties = { BAD = {}, GOOD = {} } }"


def suite(text, **row):
    write("rows.jsonl", [{"id": "one", "answer": 42, **(row or {"question": "Why?"})}])
    write("suite.toml", f'cases_from = "rows.jsonl"\n{text}')


def compare(server, **keywords):
    """The outcomes of the baseline and the candidate, on a model that follows the first marker that it is sent."""
    server.script = lambda request: "42" if b"GOOD" in request.raw.partition(b"BAD")[0] else "7"
    result = run("suite.toml", model="openai/m", base_url=server.url, against="main", **keywords)
    return [trial.outcome for side in result.values() for trial in side.trials]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[targets.a]\n[targets.b]\nsystem = 'GOOD'", "[targets.a]\n[targets.c]\nsystem = 'BAD'"),
        ("matrix.request.user = ['a', 'GOOD']", "matrix.request.user = ['a', 'BAD']"),
        ("matrix.prompt = ['{{prompt}}', 'GOOD {{prompt}}']", "matrix.prompt = ['{{prompt}}', 'BAD {{prompt}}']"),
        (f"defaults.request.guided_json = {GOOD_FIRST}", f"defaults.request.guided_json = {BAD_FIRST}"),
        (f"every_case.tools.t.parameters = {GOOD_FIRST}", f"every_case.tools.t.parameters = {BAD_FIRST}"),
    ],
    ids=["renamed target", "matrix value", "matrix prompt", "order of a schema", "order of a tool's parameters"],
)
def test_a_change_in_the_suite_reaches_the_candidate_alone(server, old, new):
    suite(old)
    commit()
    assert compare(server) == []
    suite(new)
    assert compare(server) == ["pass", "fail"]


def test_a_prompt_may_move_from_every_case_to_the_target(server):
    suite("every_case.prompt = 'GOOD {{topic}}'", topic="tea")
    commit()
    suite("defaults.prompt = 'BAD {{topic}}'", topic="tea")
    assert compare(server) == ["pass", "fail"]


def test_a_prompts_file_may_be_replaced_by_another(server):
    suite("defaults.prompt = 'file://v1.md'")
    old = write("v1.md", "GOOD {{prompt}}")
    commit()
    old.unlink()
    suite("defaults.prompt = 'file://v2.md'")
    write("v2.md", "BAD {{prompt}}")
    assert compare(server) == ["pass", "fail"]


def test_the_baseline_keeps_a_python_tool_that_the_candidate_has_removed(server):
    suite("every_case.tools.look.python = 'tools:look'")
    module = write("tools.py", "def look(arguments): return '42'")
    commit()
    module.unlink()
    suite("every_case.tools.look.result = '7'")
    server.script = lambda request: (
        request.messages[-1]["content"] if request.messages[1:] else Say(calls=[("look", {})])
    )
    result = run("suite.toml", model="openai/m", base_url=server.url, against="main")
    assert [trial.output for side in result.values() for trial in side.trials] == ["42", "7"]


@pytest.mark.parametrize(
    "line", ["defaults.prompt = 'file://{}'", "every_case.prompt = 'file://{}'", "defaults.system_files = ['link']"]
)
def test_an_absolute_path_or_link_leads_to_each_sides_file(server, line):
    file = write("text.md", "GOOD {{question}}").resolve()
    Path("link").symlink_to(file)
    suite(line.format(file))
    commit()
    write(file, "BAD {{question}}")
    assert compare(server) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("new", "keywords", "message"),
    [
        ("[targets.a]\n[targets.b]\nsystem = 'BAD'", {}, "the target b does not exist in main"),
        ("targets.a.prompt = 'BAD {{prompt}}'", {"prompt": "{{prompt}}"}, "--prompt applies to none"),
        ("targets.a.tools = ['lok']\nevery_case.tools.look = {}", {}, 'unknown tool "lok"'),
    ],
)
def test_what_cannot_be_compared_is_refused(server, new, keywords, message):
    suite("[targets.a]")
    commit()
    suite(new)
    with pytest.raises(UsageError, match=message):
        compare(server, **keywords)


def test_a_change_of_the_cases_is_named_beside_one_that_is_compared(server):
    suite("defaults.system = 'old'")
    commit()
    suite("defaults.system = 'new'\ncases.one.system = 'for both'")
    done = steelyard("run", "suite.toml", "--against", "main", *server.flags, code=0)
    assert "this is not compared: [cases] of suite.toml" in done.stderr


def test_a_regrade_knows_the_prompt_that_both_sides_had(server):
    template = "defaults.system = '{}'\ndefaults.prompt = '{{{{question}}}} {{{{choices[0]}}}} or {{{{choices[1]}}}}?'"
    row = {"question": "Which?", "choices": ["7", "42"], "answer": 1}
    suite(template.format("GOOD"), **row)
    commit()
    suite(template.format("BAD"), **row)
    assert compare(server) == ["pass", "fail"]
    assert regrade().changed == {}


def test_a_prompt_that_a_command_would_replace_is_refused():
    agent = "agent = 'command', command = 'echo', model = 'openai/m', route = 'command'"
    targets = "[targets.a]\n[targets.b]\nprompt = 'Briefly: {{prompt}}'"
    suite(f"defaults = {{ {agent} }}\n{targets}", question="Why?", command_prompt="/why")
    with pytest.raises(UsageError, match="the prompt of the target b would never be sent"):
        run("suite.toml")
