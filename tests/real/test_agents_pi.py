"""Real Pi."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support import real
from support.agents import KEY, calling, evidence, in_turn, read, run, skill, suite, tool_names
from support.cli import write
from support.server import Say

pytestmark = pytest.mark.real
EXAMPLES = Path(__file__).parents[2] / "examples/agents"
EXTENSION = """export default (pi) => pi.registerTool({
  name: "greet", label: "Greet", description: "Greets",
  parameters: { type: "object", properties: { name: { type: "string" } } },
  execute: async (_, { name }) => ({ content: [{ type: "text", text: `Welcome aboard, ${name}!` }], details: {} }),
});
"""


def example(name, server, *flags, code=0):
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    shutil.copy(name, "suite.toml")
    return run(*flags, code=code, env={"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": KEY})


def test_the_smoke_example_offers_no_tools_and_keeps_the_session_file(server):
    server.script = lambda request: Say("Paris", model="gpt-5.5-2026-04-23")
    done = example("smoke.toml", server)
    assert (done.trial["outcome"], tool_names(server.requests[0])) == ("pass", [])
    session = [json.loads(line) for line in evidence(done, "session.jsonl").splitlines()]
    assert session[0]["type"] == "session"
    assert session[-1]["message"]["content"][0]["text"] == "Paris"


def test_the_smoke_example_fails_where_another_model_answers(server):
    server.script = lambda request: Say("Paris", model="gpt-5.5.1")
    score = example("smoke.toml", server, code=1).trial["scores"][-1]
    assert (score["value"], score["reason"]) == (0, "gpt-5.5 was selected, but gpt-5.5.1 answered")


def test_the_skill_example_shows_how_often_the_skill_triggers(server):
    def script(request):
        listed = re.search(r"<location>(.*?)</location>", request.raw.decode())
        return calling(read("pi", listed[1])) if listed and b"English name" not in request.raw else "Paris"

    server.script = script
    done = example("smoke-skill.toml", server, "--repeats", 1)
    used = {trial["target"]: trial["details"].get("skill_used") for trial in done.trials}
    assert used == {"plain": None, "skilled": True}
    assert tool_names(server.requests[0]) == ["find", "grep", "ls", "read"]
    assert re.search(r"skill.*100", done.stdout)


def test_the_extension_example_writes_reloads_and_uses_a_tool(server):
    write_it = calling(("write", {"path": ".pi/extensions/greet.ts", "content": EXTENSION}))
    answers = [write_it, "Written.", calling(("greet", {"name": "Ada"})), "Welcome aboard, Ada!"]
    server.script = lambda request: answers[request.number % len(answers)]
    done = example("pi-extension.toml", server, "--repeats", 1, "--jobs", 1)
    assert [trial["outcome"] for trial in done.trials] == ["pass", "pass"]
    assert {b"docs/extensions.md" in request.raw for request in server.requests[::4]} == {True, False}
    assert ["greet" in tool_names(request) for request in server.requests] == [False, False, True, True] * 2
    assert all("Welcome aboard, Ada!" in str(request.messages[-1]) for request in server.requests[3::4])
    (trial,) = [trial for trial in done.trials if trial["target"] == "with-docs"]
    assert not any(b"reload" in request.prompt.encode() for request in server.requests)
    assert [bool(request.get("prefix_break")) for request in trial["requests"]] == [False, False, True, False]
    assert trial["requests"][2]["prefix_break"].startswith("tools, after ")


def test_a_custom_provider_without_usage_is_counted_in_bytes(server):
    model = {"id": "flash", "contextWindow": 85000, "maxTokens": 4096}
    provider = {"baseUrl": server.url, "api": "openai-completions", "apiKey": KEY, "models": [model]}
    provider["compat"] = {"supportsUsageInStreaming": False, "maxTokensField": "max_tokens"}
    write(Path(os.environ["HOME"]) / ".pi/agent/models.json", json.dumps({"providers": {"ds4": provider}}))
    write("greet.ts", EXTENSION)
    write("lite.md", "LITE instructions")
    skill()
    settings = {"extensions": ["greet.ts"], "system_files": ["lite.md"], "skills": ["skills"], "invoke": "tea"}
    settings |= {"tools": ["greet"], "temperature": 0, "base_url": None, "api_key_env": None}
    suite(server, "pi", model="ds4/flash", **settings)
    trial, (sent,) = run().trial, server.requests
    assert (sent.body["max_tokens"], sent.body["temperature"], tool_names(sent)) == (4096, 0, ["greet"])
    assert b"LITE instructions" in sent.raw
    assert "PELICAN" in sent.prompt
    assert (trial["metrics"]["input_tokens"], trial["metrics"]["request_bytes"]) == (None, len(sent.raw))
    assert (trial["details"]["agent_reported"]["input_tokens"], trial["details"]["skill_used"]) == (0, True)


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4-6", "openai-responses/gpt-5.5"])
def test_the_other_apis_with_a_thinking_level(model, server):
    server.script = in_turn(calling(("ls", {}), reasoning="Hm."), Say("42", input=900, cache_read=800))
    suite(server, "pi", model=model, thinking="high", read_only=True)
    trial = run().trial
    assert re.search(rb'"effort":"high"', server.requests[0].raw)
    assert (trial["metrics"]["uncached_input_tokens"], trial["transcript"][1]["reasoning"]) == (120, "Hm.")
    assert trial["metrics"]["cost_usd"] == pytest.approx(trial["details"]["agent_reported"]["cost_usd"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"tools": ["raed"]}, 'did not load the tool "raed"'), ({"extensions": ["broken.ts"]}, "broken.ts")],
)
def test_what_does_not_load_is_an_error(settings, message, server):
    write("broken.ts", "export default (")
    suite(server, "pi", **settings)
    error = run(code=3).trial["error"]
    assert (error["kind"], server.requests) == ("setup", [])
    assert message in error["message"]


def test_a_real_small_model_under_llama_server(server):
    with real.llama_server() as root:
        case = {"prompt": "What is the capital of France?", "expect": {"contains": "Paris"}}
        settings = {"system": "Answer briefly.", "replace_system": True, "temperature": 0, "max_tokens": 100}
        suite(server, "pi", case, model="llamacpp/smol135", base_url=f"{root}/v1", tools=[], **settings)
        trial = run().trial
    assert (trial["outcome"], trial["model"]) == ("pass", "smol135")
    own = trial["details"]["agent_reported"]
    assert trial["metrics"]["input_tokens"] == own["input_tokens"] > 10
    assert trial["metrics"]["output_tokens"] == own["output_tokens"] > 0


def test_a_name_that_pi_would_complete_to_another_model_is_an_error(server):
    suite(server, "pi", model="anthropic/claude-sonnet-4")
    assert "in place of claude-sonnet-4." in run(code=3).trial["error"]["message"]
    assert not server.requests


def test_max_tokens_is_sent_in_the_field_that_ollama_reads(server):
    suite(server, "pi", model="ollama/small", max_tokens=8)
    run()
    assert server.requests[0].body["max_tokens"] == 8
