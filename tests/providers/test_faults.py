"""Outages are errors, retries are bounded, and a fault that would hit every trial stops the run."""

import itertools
import json

import pytest

from steelyard.providers import faults
from steelyard.providers.http import RejectedError

from support import complaints, dialects
from support.cli import echo
from support.endpoints import PROVIDERS, WEATHER, asking, everything, in_turn, many, run
from support.real import free_port
from support.server import Raw, Say, fail, sse

SAID = {"choices": [{"delta": {"content": "42"}}]}
END = {"choices": [{"delta": {}, "finish_reason": "stop"}]}


def test_passing_faults_on_a_fifth_of_requests_change_no_score(server):
    server.script = lambda r: fail(429 if r.number % 10 else 500) if r.number % 5 == 4 else echo(r)
    target = run("openai/m", server.url, "-j", 16, cases=many(40), code=0).target
    assert (target["passed"], target["metrics"]["retries"]) == (40, len(server.requests) - 40)


def test_a_lasting_fault_is_retried_with_back_off_and_not_scored(server):
    server.script = lambda request: fail(500) if request.prompt == "say 1" else echo(request)
    target = run("openai/m", server.url, "--retries", 2, cases=many(4), code=3).target
    assert (target["passed"], target["errors"], target["pass_rate"]) == (3, 1, 1)
    first, second, third, *second_go = (request.time for request in server.requests if request.prompt == "say 1")
    assert len(second_go) == 3
    assert second - first > 0.18
    assert third - second > 0.37


@pytest.mark.parametrize("header", [{"retry-after": "1"}, {"retry-after-ms": "1000"}])
def test_retry_after_is_honoured(server, header):
    server.script = in_turn(fail(429, headers=header), "42")
    metrics = run("openai/m", server.url, code=0).trial["metrics"]
    assert server.requests[1].time - server.requests[0].time >= 1
    assert (metrics["requests"], metrics["retries"]) == (2, 1)


@pytest.mark.parametrize("wait", ["86400", "Fri, 31 Dec 2100 23:59:59 GMT"])
def test_a_wait_past_the_limit_is_an_error(server, wait):
    server.script = lambda request: fail(429, headers={"retry-after": wait})
    assert "asks for a wait" in run("openai/m", server.url, code=3).trial["error"]["message"]


@pytest.mark.parametrize(
    ("answer", "remedy"),
    [
        (fail(401), "--api-key-env"),
        (fail(400, "No connected db."), "Check the key"),
        (fail(404, "The model `m` does not exist"), "model's name"),
        (fail(429, "insufficient_quota"), "credit"),
        (complaints.alibaba("Free allocated quota exceeded."), "credit"),
        (complaints.error(429, "Your account is suspended.", type="exceeded_current_quota_error"), "credit"),
        (complaints.error(429, "No credits remain.", code="credit_balance_exhausted"), "credit"),
        (fail(400, "The model `m` does not exist"), "model's name"),
        (fail(400, "API key expired. Please renew the API key."), "Check the key"),
        (fail(400, "User location is not supported for the API use."), "location"),
        (fail(429, "Your prepayment credits are depleted."), "Add credit"),
        (fail(500, "model requires more system memory (40 GiB) than is available (8 GiB)"), "memory"),
        (fail(403, "Your API key has been disabled."), "Check the key"),
        *((answer, "daily quota or a spend limit") for answer in complaints.SPENT.values()),
        (Raw([], 307, {"location": "/elsewhere"}), "redirects"),
    ],
)
def test_a_fault_of_the_whole_target_stops_the_run_at_once(server, answer, remedy):
    server.script = lambda request: answer
    done = run("openai/m", server.url, "-j", 64, cases=many(200), code=3)
    assert len(server.requests) <= 4  # the ramp has 4 jobs after half a second, which a busy machine can take
    assert remedy in done.stderr
    assert done.target["pass_rate"] is None


@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_a_dead_server_stops_the_run(provider):
    done = run(f"{provider}/m", f"http://127.0.0.1:{free_port()}", "-j", 64, cases=many(200), code=3)
    assert len(done.trials) <= 3
    assert "Start the server" in done.stderr


@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_stream_that_closes_early_is_retried_and_not_graded(server, provider, drop):
    def script(request):
        encode = next(encode for end, encode in dialects.ROUTES.items() if request.path.endswith(end))
        return "42" if request.number else Raw(encode(Say("41"), request)[1][:3], drop=drop)

    server.script = script
    trial = run(f"{provider}/m", server.url, code=0).trial
    assert (trial["outcome"], trial["metrics"]["retries"]) == ("pass", 1)


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (sse({"choices": [], "error": {"code": 503}}), "server"),
        (Raw([{"error": {"message": "busy", "code": 429}}]), "rate_limit"),
        (Raw(["<html>Sign in</html>"]), "protocol"),
        (Raw([]), "connection"),
    ],
)
def test_a_fault_inside_http_200_is_retried_and_not_graded(server, answer, kind):
    server.script = lambda request: answer
    trial = run("openai/m", server.url, "--retries", 1, code=3).trial
    assert (trial["error"]["kind"], trial["scores"], len(server.requests)) == (kind, [], 2)


@pytest.mark.parametrize("answer", [sse(SAID, END, "[DONE]", 0.05, drop=True), sse(SAID, END, "[DONE]", 500.0)])
def test_a_complete_reply_counts_however_the_connection_ends(server, answer):
    server.script = lambda request: answer
    trial = run("openai/m", server.url, code=0).trial
    assert (trial["outcome"], trial["metrics"]["retries"]) == ("pass", 0)


@pytest.mark.parametrize(
    ("pieces", "outcome", "stop"),
    [([": busy\n\n", 0.05], "error", None), (sse(SAID, 0.05).pieces, "fail", "limit")],
)
def test_a_silent_server_is_an_error_and_an_endless_answer_a_failure(server, pieces, outcome, stop):
    server.script = lambda request: Raw(itertools.cycle(pieces))
    trial = run("openai/m", server.url, "--timeout", 1).trial
    assert (trial["outcome"], trial["stop"], len(server.requests)) == (outcome, stop, 1)


def test_an_oversize_reply_is_refused(server):
    server.script = lambda request: Raw(itertools.repeat(b"{" * 4_000_000))
    assert run("openai/m", server.url, code=3).trial["error"]["kind"] == "too_large"


@pytest.mark.parametrize(
    "rejection",
    [
        fail(400, "Unrecognized request argument supplied: cache"),
        Raw([{"detail": [{"type": "extra_forbidden", "loc": ["body", "cache"]}]}], 422),
        Raw([[{"error": {"message": 'Invalid JSON payload received. Unknown name "cache"'}}]], 400),
        fail(400, "Extra inputs are not permitted"),
    ],
)
def test_the_cache_is_bypassed_unless_the_server_rejects_the_field(server, rejection):
    server.script = lambda request: rejection if "cache" in request.body else echo(request)
    target = run("openai/m", server.url, "--retries", 0, cases=many(3), code=0).target
    assert [request.body.get("cache") for request in server.requests] == [{"no-cache": True}, None, None, None]
    assert target["metrics"]["input_tokens"] == 60


def test_one_rejected_case_does_not_turn_off_usage_or_the_bypass(server):
    server.script = lambda request: echo(request) if request.prompt == "say 1" else fail(400, "unsupported content")
    run("openai/m", server.url, "--repeats", 3, cases=many(3), code=3)
    good = [request.body for request in server.requests if request.prompt == "say 1"]
    assert len(good) == 3
    assert all("cache" in body and "stream_options" in body for body in good)


@pytest.mark.parametrize(
    "header",
    [
        {"x-litellm-cache-key": "abc"},
        {"x-openrouter-cache-status": "HIT"},
        {"cf-aig-cache-status": "HIT"},
        {"x-portkey-cache-status": "SEMANTIC HIT"},
    ],
)
def test_a_cached_reply_is_never_scored(server, header):
    server.script = in_turn(Say("42", headers={"helicone-cache": "MISS"}), Say("42", headers=header))
    first, second = run("openai/m", server.url, "--repeats", 2, code=3).trials
    assert (first["outcome"], second["error"]["kind"]) == ("pass", "cached")


@pytest.mark.parametrize("name", complaints.TOO_LONG)
def test_a_prompt_that_does_not_fit_is_known_in_each_providers_words(name):
    body = json.dumps({"error": {"message": complaints.TOO_LONG[name]}}).encode()
    assert faults.from_response(RejectedError(400, {}, body)).kind == "context"


def test_a_server_without_tools_fails_the_case_with_that_reason(server):
    server.script = lambda request: fail(400, "m does not support tools")
    trial = run("openai/m", server.url, cases=WEATHER, code=0).trial
    assert "cannot do tools" in trial["scores"][0]["reason"]


@pytest.mark.parametrize("name", complaints.PASSING)
def test_a_passing_limit_is_waited_out_whatever_its_words(server, name):
    server.script = in_turn(complaints.PASSING[name], "42")
    trial = run("openai/m", server.url, code=0).trial
    assert (trial["outcome"], trial["metrics"]["retries"]) == ("pass", 1)


def test_a_limit_that_comes_inside_http_200_uses_up_no_requests_own_retries(server):
    limited = Raw([{"error": {"code": 429, "message": "busy"}}])
    server.script = lambda request: limited if 1 <= request.number <= 5 else echo(request)
    assert len(run("openai/m", server.url, "--retries", 4, cases=many(2), code=0).trials) == 2


def test_openrouter_shows_what_its_provider_said(server):
    metadata = {"provider_name": "Acme", "raw": '{"error": {"message": "top_k is out of range"}}'}
    server.script = lambda request: complaints.error(400, "Provider returned error", metadata=metadata)
    assert "(Acme: top_k is out of range)" in run("openai/m", server.url, code=3).trial["error"]["message"]


def test_a_request_larger_than_a_minutes_allowance_is_not_repeated(server):
    server.script = lambda request: fail(429, "Request too large for m on tokens per min (TPM): Limit 9, Requested 99")
    assert (run("openai/m", server.url, code=3).trial["error"]["kind"], len(server.requests)) == ("request", 1)


@pytest.mark.parametrize("name", complaints.MALFORMED)
def test_a_malformed_call_is_a_failure_and_is_never_retried(server, name):
    server.script = in_turn(complaints.MALFORMED[name], "sunny")
    trial = run("openai/m", server.url, cases=WEATHER, code=0).trial
    assert (trial["outcome"], len(server.requests)) == ("fail", 1)
    assert "malformed tool call" in trial["scores"][0]["reason"]


def thinking_unseen(pings):
    """A stream of the Messages API with pings, a tenth of a second apart, before its answer."""

    def script(request):
        start, *rest = dialects.messages(Say("42"), request)[1]
        return Raw([start, *[0.1, 'event: ping\ndata: {"type": "ping"}\n\n'] * pings, *rest])

    return script


def test_hidden_thinking_gets_twice_the_timeout(server):
    server.script = thinking_unseen(22)
    assert run("anthropic/m", server.url, "--timeout", 2, code=0).trial["outcome"] == "pass"


def test_requests_that_overlap_each_get_the_whole_timeout(server):
    delays = {"0": 60, "1": 1.5, "2": 2, "3": 60}  # the third runs across the first one's deadline
    server.script = lambda request: Say(echo(request), delay=delays[echo(request)])
    done = run("openai/m", server.url, "--timeout", 3, "--retries", 0, "-j", 2, cases=many(4), code=3)
    outcomes = [trial["outcome"] for trial in sorted(done.trials, key=lambda trial: trial["position"])]
    assert outcomes == ["error", "pass", "pass", "error"]


def test_endless_hidden_thinking_is_the_models_failure(server):
    server.script = thinking_unseen(1000)
    trial = run("anthropic/m", server.url, "--timeout", 1, code=0).trial
    assert (trial["stop"], trial["scores"][0]["reason"]) == ("limit", "still thinking after 2 s (--timeout)")


def test_a_rejected_temperature_is_refused_before_any_case(server):
    server.script = lambda request: fail(400, "Unsupported value: 'temperature' does not support 0.2")
    done = run("openai/m", server.url, cases=many(20), temperature=0.2, code=2)
    assert "does not support 0.2" in done.stderr
    assert not any(request.prompt.startswith("say") for request in server.requests)


def cut(finish_reason=None, *more):
    """The first half of the answer 42, and then the end of the stream."""
    return sse({"choices": [{"delta": {"content": "4"}, "finish_reason": finish_reason}]}, *more, "[DONE]")


@pytest.mark.parametrize("tears", [1, 2])
@pytest.mark.parametrize("finish_reason", [None, "null"])
def test_a_first_reply_that_is_cut_and_closed_properly_is_not_graded(server, finish_reason, tears):
    server.script = in_turn(*[cut(finish_reason)] * tears, "42")
    trial = run("openai/m", server.url, code=0).trial
    assert (trial["outcome"], trial["metrics"]["retries"]) == ("pass", tears)


def test_a_missing_finish_reason_is_an_error_where_the_server_gives_them(server):
    server.script = lambda request: cut() if request.number else echo(request)
    target = run("openai/m", server.url, "--retries", 0, cases=many(3), code=3).target
    assert (target["passed"], target["errors"]) == (1, 2)


@pytest.mark.parametrize(("retries", "requests"), [(5, 7), (1, 6)])
def test_a_server_that_never_gives_a_finish_reason_is_scored(server, retries, requests):
    server.script = lambda request: sse({"choices": [{"delta": {"content": echo(request)}}]}, "[DONE]")
    assert run("openai/m", server.url, "--retries", retries, cases=many(5), code=0).target["passed"] == 5
    assert len(server.requests) == requests


@pytest.mark.parametrize(
    "answer",
    [
        cut("cancelled"),
        cut("ABORTED"),
        cut(None, {"detail": "upstream died", "status": 500}),
        cut(None, {"message": "upstream died", "code": 502}),
    ],
)
def test_a_stream_that_says_it_broke_is_an_error(server, answer):
    server.script = lambda request: answer
    assert run("openai/m", server.url, "--retries", 0, code=3).trial["error"]["kind"] == "server"


@pytest.mark.parametrize(
    ("answer", "passed"),
    [
        (Raw(["default backend - 404"], 404), 6),
        (Raw([], 302, {"location": "/maintenance"}), 6),
        (fail(400, 'Invalid value in prompt: "the model railway was not found"'), 5),
        (fail(403, "Not sent: it seems to hold a credential"), 5),
    ],
)
def test_a_name_and_a_key_that_have_worked_are_not_blamed(server, answer, passed):
    server.script = lambda request: answer if request.number == 2 else echo(request)
    done = run("openai/m", server.url, cases=many(6))
    assert (len(done.trials), done.target["passed"]) == (6, passed)


@pytest.mark.parametrize(
    ("answer", "most"),
    [(fail(404, "no such model"), 60), (fail(403, "API key blocked"), 30), (fail(403, "Security token expired"), 3)],
)
def test_a_model_or_a_key_that_goes_midway_still_stops_the_run(server, answer, most):
    server.script = lambda request: answer if request.number > 1 else echo(request)
    run("openai/m", server.url, "--retries", 0, "-j", 1, cases=many(200), code=3)
    assert len(server.requests) <= most


@pytest.mark.parametrize("start", ["", "http://me:sk9f8a7s6d5f4g3h2j1@127.0.0.1:1", "http://["])
def test_a_token_in_a_redirect_is_not_shown(server, start):
    server.script = lambda request: Raw([], 307, {"location": f"{start}/tok/sk9f8a7s6d5f4g3h2j1/chat?k=1"})
    shown = everything(run("openai/m", server.url, code=3))
    assert "redirects to" in shown
    assert "sk9f8a7s6d5f4g3h2j1" not in shown


@pytest.mark.parametrize(
    "prompt",
    [
        'Why was the model "m"\nnot found?',
        "Explain: invalid API key",
        "Is insufficient_quota an error?",
        "What does tool_use_failed mean?",
    ],
)
def test_a_prompt_that_a_rejection_quotes_does_not_choose_its_kind(server, prompt):
    server.script = lambda request: fail(400, f"Cannot process {json.dumps(request.prompt)}")
    assert run("openai/m", server.url, cases=asking(prompt)).trial["error"]["kind"] == "request"


def test_a_rejection_that_mentions_some_other_model_costs_one_case(server):
    server.script = lambda r: echo(r) if r.number else fail(400, "Bad input near 'the model railway was not found'")
    target = run("openai/m", server.url, cases=many(3)).target
    assert (target["passed"], target["errors"]) == (2, 1)


@pytest.mark.parametrize(("retries", "outcome"), [(0, "error"), (1, "pass")])
@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 9, "completion_tokens": 1}])
def test_a_first_stream_without_a_finish_reason_is_not_scored(server, usage, retries, outcome):
    server.script = in_turn(sse({"choices": [{"delta": {"content": "4"}}], "usage": usage}, "[DONE]"), "42")
    assert run("openai/m", server.url, "--retries", retries).trial["outcome"] == outcome
    assert len(server.requests) == 1 + retries


def test_a_message_that_stops_without_a_reason_is_not_scored(server):
    said = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "4"}}
    server.script = in_turn(sse(said, {"type": "message_stop"}), "42")
    assert run("anthropic/m", server.url).trial["outcome"] == "pass"
