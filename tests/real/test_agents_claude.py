"""Real Claude Code."""

import json
import re

import pytest

from support.agents import calling, evidence, in_turn, read, run, shell, skill, suite, tool_names
from support.cli import write
from support.git import commit
from support.server import Raw, Say

pytestmark = pytest.mark.real
AGENT = "claude-code"


@pytest.fixture
def plugin():
    write("kitchen/.claude-plugin/plugin.json", '{"name": "kitchen"}')
    write("kitchen/commands/ask.md", "---\ndescription: Ask the kitchen\n---\nCOMMAND BODY $ARGUMENTS")
    skill("kitchen/skills/tea")
    return {"plugins": ["kitchen"]}


def test_a_plugin_by_slash_command_and_by_itself(server, plugin):
    def script(request):
        natural = b"COMMAND BODY" not in request.raw and b"PELICAN" not in request.raw
        if natural:
            return calling(("Skill", {"skill": "kitchen:tea"}))
        return Say("42", input=1010, cache_write=1000, output=0)

    server.script = script
    targets = {"command": {"route": "command", "read_only": True}, "natural": {"tools": ["Read", "Skill"]}}
    suite(server, AGENT, {"command_prompt": "/kitchen:ask how long?"}, targets, thinking="low", **plugin)
    trials = {trial["target"]: trial for trial in run().trials}
    used = {name: [s for m in trial["transcript"] for s in m.get("skills", ())] for name, trial in trials.items()}
    assert used == {"command": ["kitchen:ask"], "natural": ["kitchen:tea"]}
    assert {tuple(tool_names(request)) for request in server.requests} == {("Glob", "Grep", "Read"), ("Read", "Skill")}
    assert any(b"COMMAND BODY how long?" in request.raw for request in server.requests)
    assert server.requests[0].body["output_config"]["effort"] == "low"
    metrics, own = trials["command"]["metrics"], trials["command"]["details"]["agent_reported"]
    assert (metrics["cache_write_tokens"], metrics["cost_usd"]) == (1000, pytest.approx(0.00378))
    assert (own["cost_usd"], own["permission_denials"]) == (pytest.approx(0.00378), [])
    assert own["api_ms"] > 0


def test_an_unknown_command_is_an_error(server, plugin):
    suite(server, AGENT, {"prompt": "/kitchen:aks how long?"}, **plugin)
    assert 'did not load the command "kitchen:aks"' in run(code=3).trial["error"]["message"]


def test_a_broken_plugin_is_an_error(server, plugin):
    write("kitchen/.claude-plugin/plugin.json", '{"name": "kitchen", "commands": 5}')
    suite(server, AGENT, **plugin)
    assert "could not load a plugin" in run(code=3).trial["error"]["message"]


def test_the_suite_inside_a_plugin_is_not_staged_with_it(server):
    write(".claude-plugin/plugin.json", '{"name": "kitchen"}')
    write("evals/answers.txt", "OSPREY")
    write("more.jsonl", [{"id": "two", "prompt": "Six times seven?", "required": ["42"], "forbidden": ["OSPREY"]}])
    skill()
    look = calling(shell(AGENT, "grep -rh -e 'OSP.EY' -e 'PELI.AN' ~/plugins"))
    server.script = lambda request: "42" if b'"tool_result"' in request.raw else look
    path = suite(server, AGENT, {"expect": {"not_contains": "OSPREY"}}, plugins=["."])
    write(path, 'cases_from = ["more.jsonl"]\n' + path.read_text())
    run()
    assert b"PELICAN" in server.requests[-1].raw
    assert not any(b"OSPREY" in request.raw for request in server.requests)


def test_denials_are_reported_and_an_undone_write_is_caught(server):
    write("files/note.txt", "sencha")
    edits = [("Edit", {"file_path": "note.txt", "old_string": a, "new_string": b}) for a, b in ("sx", "xs")]
    server.script = in_turn(
        calling(read(AGENT, "note.txt"), read(AGENT, "missing.txt"), shell(AGENT, "touch x")), calling(*edits), "42"
    )
    case = {"files": "files", "expect": {"reads": "missing.txt", "unchanged": True}}
    suite(server, AGENT, case, tools=["Read", "Edit", "Bash(git *)"])
    trial = run().trial
    assert [score["reason"] for score in trial["scores"]] == [
        "did not read missing.txt",
        "wrote to note.txt and undid it",
    ]
    assert trial["details"]["agent_reported"]["permission_denials"] == ["Bash"]


def test_a_background_subagent_counts_and_a_background_shell_does_not_hold_the_trial(server):
    def script(request):
        if request.prompt.endswith("SUBTASK") and b"tool_use" not in json.dumps(request.messages).encode():
            return Say("subagent's words", input=650, delay=0.3)
        task = {"description": "Look", "prompt": "SUBTASK", "run_in_background": True}
        waiting = ("Bash", {"command": "sleep 300", "run_in_background": True})
        return calling(("Agent", task), waiting) if request.number == 0 else "42"

    server.script = script
    suite(server, AGENT, tools=["Agent", "Bash"])
    trial = run("--timeout", 30).trial
    assert (trial["outcome"], trial["output"]) == ("pass", "42")
    assert trial["metrics"]["requests"] == len(server.requests) == 4
    assert trial["metrics"]["input_tokens"] == trial["details"]["agent_reported"]["input_tokens"] == 710


def test_a_reload_keeps_the_conversation_and_a_broken_stream_is_asked_again(server):
    def broken(request):
        return Raw(['event: message_start\ndata: {"type":"message_start","message":{"usage":{}}}\n\n'], drop=True)

    server.script = in_turn(broken, calling(shell(AGENT, "true")), "Done.", "42")
    suite(server, AGENT, {"steps": ["First", {"reload": True}, "Again"]})
    trial = run().trial
    assert (trial["outcome"], trial["metrics"]["retries"], trial["metrics"]["requests"]) == ("pass", 1, 4)
    assert re.search(rb"First.*Done\..*Again", server.requests[-1].raw)


def test_a_thinking_level_that_the_model_lacks_is_an_error(server):
    suite(server, AGENT, thinking="xhigh")
    assert 'thinking level "xhigh"' in run(code=3).trial["error"]["message"]
    assert server.requests == []


def test_trials_side_by_side_each_trigger_the_skill_after_another_call(server):
    def script(request):
        calls = [calling(shell(AGENT, "pwd")), calling(("Skill", {"skill": "tea"})), "42"]
        return calls[request.raw.count(b'"type":"tool_result"')]

    skill()
    server.script = script
    suite(server, AGENT, {"expect": {"skill_used": True}}, skills=["skills"])
    assert [trial["outcome"] for trial in run("--repeats", 8, "-j", 8).trials] == ["pass"] * 8


def test_unknown_events_and_stray_output_are_kept(server):
    stray = """[ "$1" = --version ] || printf 'Welcome\\n{"type":"novel"}\\n{"type":"assistant"}\\n[1]\\nno newline'"""
    write("wrapper", f'#!/bin/sh\n{stray}\nexec claude "$@"\n').chmod(0o755)
    suite(server, AGENT, executable="wrapper")
    done = run("--no-sandbox")
    assert done.trial["outcome"] == "pass"
    assert evidence(done, "events.jsonl").startswith('Welcome\n{"type":"novel"}\n')


def test_an_older_model_is_not_swapped_for_todays(server):
    suite(server, AGENT, model="anthropic/claude-opus-4-1")
    run()
    assert server.requests[0].body["model"] == "claude-opus-4-1"


def test_a_skill_whose_name_has_a_space(server):
    skill(name="Tea Helper")
    suite(server, AGENT, {"expect": {"skill_used": "Tea Helper"}}, skills=["skills"], invoke="Tea Helper")
    assert (run().trial["outcome"], b"PELICAN" in server.requests[0].raw) == ("pass", True)


def test_a_plugin_that_is_a_whole_project_shows_its_libraries_and_no_keys(server):
    skill()
    write(".env", "OTHER_KEY=hush-hush")
    write("node_modules/leaf/index.js", "LEAF")
    write(".venv/pyvenv.cfg", "").with_name("python").symlink_to("/usr/bin/env")
    server.script = in_turn(calling(shell(AGENT, "cat ~/plugins/*/{.env,node_modules/leaf/index.js}")), "42")
    suite(server, AGENT, plugins=["."])
    run()
    assert (b"LEAF" in server.requests[1].raw, b"hush-hush" in server.requests[1].raw) == (True, False)


def test_each_revision_gets_its_own_version_of_what_its_instructions_import(server):
    write("mine/CLAUDE.md", "@../AGENTS.md")
    write("AGENTS.md", "@commands/style.md")
    write("commands/style.md", "OLD-STYLE")
    suite(server, "claude-code", instructions="mine/CLAUDE.md")
    commit()
    write("commands/style.md", "NEW-STYLE")
    run("--against", "main", "--repeats", 1)
    assert [re.findall(rb"[A-Z]+-STYLE", sent.raw) for sent in server.requests] == [[b"OLD-STYLE"], [b"NEW-STYLE"]]
