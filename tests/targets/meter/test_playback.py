"""Shared replies behind the meter, with a command that sends what its target tells it to."""

import json
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.providers.chat_reader import ChatReader
from steelyard.providers.messages_reader import MessagesReader
from steelyard.providers.responses_reader import ResponsesReader
from steelyard.targets.meter.parts import split
from steelyard.targets.meter.rewriting import rewritten
from steelyard.targets.meter.signature import signature
from steelyard.targets.meter.volatile import volatile_in

from support import agents, dialects
from support.cli import steelyard, trials, write
from support.server import Say, fail, sse

ASKER = """
import json, os, sys, urllib.request
for prompt in sys.argv[1:]:
    body = json.dumps({"model": "mock", "messages": [{"role": "user", "content": prompt}]}).encode()
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"], end=";")
"""


def ask(server, old, new, *flags, env=None):
    """The trials of two targets that each send these prompts, one after the other."""
    executable = str(write("asker.py", ASKER).resolve())
    targets = {
        name: {"command": ["python", "-IS", "{executable}", *prompts], "max_turns": turns}
        for name, prompts, turns in (("old", old, 8), ("new", new, 9))
    }
    agents.suite(server, "command", targets=targets, executable=executable)
    return agents.run("--no-sandbox", *flags, env=env).trials


def test_requests_may_come_in_any_order_each_reply_is_given_once_and_a_fork_is_for_good(server):
    server.script = lambda request: Say(f"{request.prompt}{request.number}", delay=0.1)
    old, new = ask(server, "abc", "baac")
    assert (old["output"], new["output"]) == ("a0;b1;c2;", "b1;a0;a3;c4;")
    assert new["details"]["shared"]["overlaps"] == {"old": {"replayed": 2, "differs": "prompt"}}
    assert new["requests"][0]["latency_ms"] == old["requests"][1]["latency_ms"]
    assert new["metrics"]["latency_ms"] > 400


@pytest.mark.parametrize("failure", ["malformed call", "out of time"])
def test_the_second_side_gets_no_second_chance_at_the_models_own_failure(server, failure):
    endless = sse(*[{"choices": [{"delta": {"content": "on "}}]}, 0.02] * 500)
    first = fail(400, "tool_use_failed") if failure == "malformed call" else endless
    server.script = lambda request: first if request.number == 0 else "42"
    old, new = ask(server, "a", "a", "--timeout", 2)
    assert (old["outcome"], old["scores"]) == ("fail", new["scores"])
    assert new["details"]["shared"] == {"replayed": 1, "paid_usd": 0, "overlaps": {"old": {"replayed": 1}}}
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("model", "prompts", "outcome"),
    [
        ("ollama/m", ["word " * 5000], "error"),
        ("ollama/m", ["a", "word " * 5000], "error"),
        ("ollama/m", ["слово " * 1000], "pass"),
        ("vllm/m", ["word " * 5000], "pass"),
    ],
)
def test_an_answer_to_a_prompt_that_ollama_cut_is_not_graded(server, model, prompts, outcome):
    server.script = lambda request: Say("42", input=2048)
    executable = str(write("asker.py", ASKER).resolve())
    agents.suite(
        server, "command", model=model, command=["python", "-IS", "{executable}", *prompts], executable=executable
    )
    trial = agents.run("--no-sandbox", code=3 if outcome == "error" else 0).trial
    assert trial["outcome"] == outcome
    assert "larger" in json.dumps(trial)


def test_past_reasoning_is_not_counted_among_the_words_that_a_server_must_have_read():
    thought = "think " * 100
    messages = [
        {"content": "one two", "reasoning": thought},
        {"content": [{"type": "thinking", "thinking": thought}]},
        {"type": "reasoning", "summary": [{"text": thought}]},
    ]
    assert split(json.dumps({"messages": messages}).encode()).count_words() == 2


def test_a_check_sees_the_selected_model_in_a_run_and_in_a_regrade(server):
    write("checks.py", "def selected(evidence):\n    return evidence.attempt.selected_model == 'lab/m'\n")
    command = ["python", "-IS", "{executable}", "a"]
    executable = str(write("asker.py", ASKER).resolve())
    case = {"expect": {"python": "checks:selected"}}
    agents.suite(server, "command", case, model="vllm/lab/m", command=command, executable=executable)
    done = agents.run("--no-sandbox")
    steelyard("grade", done.folder, "--no-sandbox", "--out", "again")
    assert [done.trial["outcome"], trials("again")[0]["outcome"]] == ["pass", "pass"]


def test_an_agents_variable_is_masked_as_a_key_and_not_as_an_author(server):
    server.script = lambda request: "42 by Ada Example, with made-up-7q4"
    command = ["python", "-IS", "{executable}", "a"]
    executable = str(write("asker.py", ASKER).resolve())
    env = {"GIT_AUTHOR_NAME": "Ada Example", "AUTHORIZATION": "made-up-7q4"}
    agents.suite(server, "command", command=command, executable=executable, env=env)
    assert agents.run("--no-sandbox").trial["output"] == "42 by Ada Example, with [redacted];"


def test_a_model_that_has_answered_is_not_a_wrong_name(server):
    server.script = lambda request: fail(404, "model_not_found") if request.number == 1 else "42"
    old, new = ask(server, "ab", "ab")
    assert (old["outcome"], old["metrics"]["retries"], new["outcome"], len(server.requests)) == ("pass", 1, "pass", 3)


def saved(digit):
    return f"/tmp/pi-bash-{str(digit) * 16}.log"


def test_a_shared_reply_uses_the_ids_of_its_own_trial(server):
    server.script = lambda request: f"read {request.prompt.split()[-1]}"
    _, new = ask(server, [f"{saved(1)} {saved(2)}", f"{saved(1)} {saved(1)}"], [f"{saved(2)} {saved(3)}", saved(4)])
    assert new["output"] == f"read {saved(3)};read {saved(4)};"
    assert new["details"]["shared"]["replayed"] == 1


@pytest.mark.parametrize("is_in_prompt", [False, True])
def test_a_reply_from_another_day_names_today_unless_the_prompt_has_that_day(server, is_in_prompt):
    now = datetime.now(UTC)
    hours = 14 if now.hour >= 11 else -12  # both the local date and that in UTC count as today
    today = now.date()
    other = (now + timedelta(hours=hours)).date()
    rest = f"I was born on {other}" if is_in_prompt else ""
    server.script = lambda request: f"{other}, or {other:%B} {other.day}, {other.year}"
    prompts = [[f"Today's date is {day}. {rest}"] for day in (other, today)]
    _, new = ask(server, *prompts, env={"TZ": f"ZZZ{-hours}"})
    meant = other if is_in_prompt else today
    assert (new["output"], len(server.requests)) == (f"{meant}, or {meant:%B} {meant.day}, {meant.year};", 1)


@given(st.text(max_size=9), st.text(max_size=9), st.booleans())
@pytest.mark.parametrize(
    ("dialect", "reader_class"),
    [(dialects.chat, ChatReader), (dialects.messages, MessagesReader), (dialects.responses, ResponsesReader)],
)
def test_an_id_is_replaced_wherever_a_stream_splits_it(dialect, reader_class, before, after, stream):
    def response(random_id):
        text = f"{before}{random_id}{after}"
        say = Say(text, [("wait", {"for": [text]})])
        _, pieces = dialect(say, SimpleNamespace(number=0, body={"model": "m", "stream": stream}))
        return "".join(piece if isinstance(piece, str) else json.dumps(piece) for piece in pieces).encode()

    def message(body):
        reader = reader_class()
        reader.feed(body)
        return reader.finish().message

    old, new = "a4f06715602b818e1", "a672c251738a58157"
    assert message(rewritten(response(old), {old.encode(): new.encode()})) == message(response(new))


@pytest.mark.parametrize("signed", [b'{"thinking": "a4f0"}', b'{"reasoning_details": [{"text": "a4f0"}]}'])
def test_signed_reasoning_is_not_rewritten(signed):
    assert rewritten(signed, {b"a4f0": b"a672"}) == signed


def key(fields=None, headers=None, users=None):
    body = json.dumps(fields or {}).encode()
    return signature("address", headers or {}, users or {}, volatile_in(body).removed_from(body)).key


def result(text):
    return {"input": [{"type": "function_call_output", "output": text}]}


def test_only_the_named_fields_are_ignored():
    assert key(headers={"x-session-id": "1"}) == key({"prompt_cache_key": "2"}) == key()
    assert key(result("Chunk ID: a1\nWall time: 0.1 seconds\nOutput:\nExit code: 0\nWall time: 1 seconds\nok")) == key(
        result("Chunk ID: b2\nWall time: 0.2 seconds\nOutput:\nExit code: 0\nWall time: 2 seconds\nok")
    )
    distinct = [
        key(),
        key(headers={"anthropic-beta": "1"}),
        key(users={"x-session-id": "1"}),
        key({"metadata": {"route": "fast"}}),
        key({"seed": 1}),
        key({"system": f"Today's date is {date.today()}"}),
        key({"system": "Today's date is 2020-01-01"}),
        key({"system": "Today's date is 2020-01-02"}),
        *(key({"system": f"{saved(1)} {saved(2)} {saved(digit)}"}) for digit in "12"),
        *(key({"system": f"commit {digit * 16}, duration_ms: 1"}) for digit in "12"),
        key({"system": f"commit {'1' * 16}, duration_ms: 2"}),
        *(key({"input": [{"type": "item_reference", "id": name}]}) for name in "ab"),
        *(key(result(f"Exit code: {code}\nWall time: 1 seconds\n")) for code in "01"),
        *(key(result(f"It printed:\nWall time: {seconds} seconds\n")) for seconds in "12"),
    ]
    assert len(set(distinct)) == len(distinct)
