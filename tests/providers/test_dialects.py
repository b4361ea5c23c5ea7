"""Each API, through the command, on the scripted server."""

import itertools

import pytest

from support.endpoints import PROVIDERS, WEATHER, in_turn, many, run
from support.server import Raw, Say, sse

CALL = Say(calls=[("get_weather", {"city": "Tokyo"})], reasoning="I should look.")


@pytest.mark.parametrize("flags", [[], ["--no-stream"]])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_tool_conversation(server, provider, flags):
    server.script = in_turn(CALL, Say("It is sunny.", input=40))
    trial = run(f"{provider}/m", server.url, *flags, cases=WEATHER, system="Be brief.", code=0).trial
    assert (trial["outcome"], trial["output"]) == ("pass", "It is sunny.")
    metrics = trial["metrics"]
    assert (metrics["input_tokens"], metrics["output_tokens"], metrics["tool_calls"]) == (60, 10, 1)
    assert (metrics["ttft_ms"] is None) == bool(flags)
    first, second = server.requests
    assert b"Be brief." in first.raw
    assert b"temperature" not in first.raw
    assert "sunny" in str(second.messages[-1])
    assert "call_0_0" in str(second.messages[-1])


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_cut_reply_fails_visibly_and_missing_usage_is_null(server, provider):
    server.script = lambda request: Say("42", truncated=True, usage=False)
    done = run(f"{provider}/m", server.url, code=0)
    assert (done.trial["outcome"], done.trial["stop"], done.target["truncated"]) == ("fail", "truncated", 1)
    assert [done.target["metrics"][name] for name in ("input_tokens", "output_tokens", "cost_usd")] == [None] * 3


@pytest.mark.parametrize("tail", ["", "/", "/v1", "/v1/", "/v1/messages"])
def test_anthropic_takes_its_address_with_or_without_v1(server, tail):
    run("anthropic/m", server.root + tail, api_key_env="MINE", env={"MINE": "made-up-1"}, code=0)
    (request,) = server.requests
    assert (request.path, request.headers["x-api-key"]) == ("/v1/messages", "made-up-1")
    assert request.headers["anthropic-version"] == "2023-06-01"


@pytest.mark.parametrize("flags", [[], ["--no-stream"]])
def test_signed_thinking_is_sent_back_unchanged(server, flags):
    server.script = lambda request: CALL if len(request.messages) == 1 else "sunny"
    run("anthropic/m", server.url, *flags, cases=WEATHER, code=0)
    assert server.requests[1].messages[1]["content"] == [
        {"type": "thinking", "thinking": "I should look.", "signature": "c2lnbmVk"},
        {"type": "tool_use", "id": "call_0_0", "name": "get_weather", "input": {"city": "Tokyo"}},
    ]
    run("openai-responses/m", server.url, *flags, cases=WEATHER, code=0)
    assert server.requests[3].messages[1]["encrypted_content"] == "c2VhbGVk"
    assert server.requests[3].body["store"] is False


def test_openrouter_and_gemini_signatures_are_sent_back(server):
    def detail(**fields):
        return {"choices": [{"delta": {"reasoning_details": [{"type": "reasoning.text", "index": 0, **fields}]}}]}

    call = {"function": {"name": "get_weather", "arguments": '{"city":"Tokyo"}'}, "extra_content": {"google": "sig"}}
    end = {"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]}
    server.script = in_turn(sse(detail(text="a"), detail(text="b"), detail(signature="s"), end), "sunny")
    run("openai/m", server.url, cases=WEATHER, code=0)
    replayed = server.requests[1].messages[1]
    assert replayed["reasoning_details"] == [{"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"}]
    assert replayed["tool_calls"][0]["extra_content"] == {"google": "sig"}


def test_cache_writes_are_billed_once(server):
    server.script = lambda request: Say("42", input=1010, cache_write=1000, output=0)
    metrics = run("anthropic/m", server.url, **{"price.input": 2, "price.output": 9, "price.cache_write": 2.5}).trial[
        "metrics"
    ]
    assert (metrics["input_tokens"], metrics["cost_usd"]) == (1010, pytest.approx(0.00252))


@pytest.mark.parametrize(("model", "cost"), [("anthropic/claude-sonnet-4-5", 0.018), ("openai/llama3", None)])
def test_list_prices(server, model, cost):
    server.script = lambda request: Say("42", input=1000, output=1000)
    assert run(model, server.url).trial["metrics"]["cost_usd"] == pytest.approx(cost)


def test_first_token_is_the_first_reasoning_and_not_the_opener(server):
    def delta(**fields):
        return {"choices": [{"delta": fields}]}

    end = {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 5, "completion_tokens": 50}}
    opener = delta(role="assistant", content="")
    server.script = lambda request: sse(opener, 0.3, delta(reasoning="hm"), 0.5, delta(content="42"), 0.5, end)
    metrics = run("openai/m", server.url, code=0).trial["metrics"]
    assert 300 <= metrics["ttft_ms"] < metrics["first_answer_ms"] < metrics["latency_ms"]
    assert metrics["first_answer_ms"] >= 800
    assert metrics["output_tokens"] == 50


def test_ollama_is_told_not_to_cut_and_its_loading_is_not_latency(server):
    last = {"message": {"content": "42"}, "done": True, "load_duration": 0.6e9}
    server.script = lambda request: Raw([0.6, last])
    trial = run("ollama/m", env={"OLLAMA_HOST": f"127.0.0.1:{server.port}"}, code=0).trial
    assert trial["metrics"]["latency_ms"] < 600
    assert (server.requests[0].body["truncate"], server.requests[0].body["shift"]) == (False, False)


def test_a_prompt_that_the_server_cut_is_warned_of(server):
    server.script = lambda request: Say("42", input=2048)
    done = run("openai/m", server.url, cases=f'[cases.one]\nprompt = "{"word " * 9000}"\nexpect.answer = 42')
    assert "truncated the prompt" in done.trial["warnings"][0]


def test_an_answer_to_a_prompt_that_ollama_cut_behind_another_api_is_not_graded(server):
    server.script = lambda request: Say("42", input=2048)
    server.routes["/api/show"] = {"modelfile": "FROM m"}
    done = run("openai/m", server.url, cases=f'[cases.one]\nprompt = "{"word " * 9000}"\nexpect.answer = 42', code=3)
    assert done.trial["error"]["kind"] == "context"


def test_targets_for_which_ollama_reloads_one_model_run_in_blocks(server):
    other = f'[targets.u]\nmodel = "ollama/m"\nbase_url = "{server.root}"\nrequest.num_ctx = 200\n'
    run("ollama/m", server.root, cases=other + many(8), **{"request.num_ctx": 100})
    sizes = [request.body["options"]["num_ctx"] for request in server.requests]
    assert [len(list(block)) for _, block in itertools.groupby(sizes)] == [4, 8, 4]


def test_arguments_nested_past_the_limit_cost_one_trial_and_not_the_run(server):
    call = {"id": "x", "function": {"name": "get_weather", "arguments": '{"city":' + "[" * 900 + "]" * 900 + "}"}}
    deep = sse({"choices": [{"delta": {"content": "made-up-1", "tool_calls": [call]}, "finish_reason": "stop"}]})
    server.script = in_turn(deep, "no idea")
    done = run("openai/m", server.url, cases=WEATHER, api_key_env="K", env={"K": "made-up-1"}, code=0)
    assert done.trial["outcome"] == "fail"
