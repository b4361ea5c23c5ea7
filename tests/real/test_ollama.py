"""A real Ollama, with small models made for the test from the installed ones."""

import json
import os
import shutil
import threading
import urllib.request

import pytest

from support import real
from support.cli import steelyard
from support.endpoints import WEATHER, asking, run

pytestmark = pytest.mark.real


def call(root, route, body=None, method=None):
    request = urllib.request.Request(f"{root}/api/{route}", body and json.dumps(body).encode(), method=method)
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.loads(response.read() or "{}")


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """It has `small`, with a context of 256 tokens, and `tools`."""
    store, installed = tmp_path_factory.mktemp("ollama"), real.TOOLS / "ollama-models"
    shutil.copytree(installed / "manifests", store / "manifests")
    shutil.copytree(installed / "blobs", store / "blobs", copy_function=os.symlink)
    with real.ollama(OLLAMA_MODELS=str(store)) as root:
        names = [model["name"] for model in call(root, "tags")["models"]]
        for name, source, context in (("small", "smol135-raw", 256), ("tools", "smol360-tools", 512)):
            parameters = {"num_ctx": context, "num_thread": 1}
            call(root, "create", {"model": name, "from": source, "parameters": parameters, "stream": False})
        for name in names:
            call(root, "delete", {"model": name}, "DELETE")
        yield root


def test_loading_is_not_latency(ollama):
    cases = asking("What is the capital of France?")
    trial = run("ollama/small", ollama, cases=cases, temperature=0, max_tokens=30, code=0).trial
    assert "Paris" in trial["output"]
    (request,) = trial["requests"]
    assert request["input_tokens"] > 7
    assert request["ttft_ms"] < request["latency_ms"] < request["prefill_ms"] + request["decode_ms"] + 400


def test_a_prompt_is_never_cut_in_silence(ollama):
    assert run("ollama/small", ollama, cases=asking("word " * 600), code=3).trial["error"]["kind"] == "context"


def test_a_prompt_that_its_openai_route_cuts_is_not_graded(ollama):
    done = run("openai/small", f"{ollama}/v1", cases=asking("word " * 1000), max_tokens=2, code=3)
    assert done.trial["error"]["kind"] == "context"


def test_a_reply_that_fills_the_context_is_truncated(ollama):
    cases = asking("Ignore this: " + "a b c d " * 50 + "\nTell a long story about a dragon.")
    assert run("ollama/small", ollama, "--no-stream", cases=cases, temperature=0, code=0).trial["stop"] == "truncated"


def test_what_a_model_lacks_is_named(ollama):
    assert "cannot do tools" in run("ollama/small", ollama, cases=WEATHER, code=0).trial["scores"][0]["reason"]
    assert "no thinking mode" in run("ollama/small", ollama, thinking="max", code=2).stderr
    assert "ollama pull absent" in run("ollama/absent", ollama, code=3).stderr


def test_a_tool_is_called_and_its_result_accepted(ollama):
    trial = run("ollama/tools", ollama, cases=WEATHER, temperature=0, max_tokens=80, max_turns=2, code=0).trial
    made = trial["transcript"][1]["tool_calls"][0]
    assert (made["name"], made["arguments"], len(trial["requests"])) == ("get_weather", {"city": "Tokyo"}, 2)


def test_thinking_is_kept_apart_from_the_answer(ollama):
    trial = run("ollama/tools", ollama, thinking="high", temperature=0, max_tokens=4, code=0).trial
    assert (trial["output"], trial["stop"]) == ("", "truncated")
    assert trial["transcript"][1]["reasoning"]


def test_all_runs_each_model_with_one_loaded_at_a_time(ollama):
    loaded, over = set(), threading.Event()

    def watch():
        while not over.wait(0.1):
            loaded.add(tuple(model["name"] for model in call(ollama, "ps")["models"]))

    for name in ("small", "tools"):
        call(ollama, "chat", {"model": name, "keep_alive": 0})
    watcher = threading.Timer(1, watch)
    watcher.start()
    try:
        done = steelyard("bench", "--all", "--size", 2, "--max-tokens", 2, "--json", env={"OLLAMA_HOST": ollama})
    finally:
        over.set()
        watcher.join()
    assert [(name, arm["errors"]) for name, arm in done.json["targets"].items()] == [
        ("ollama/small:latest", 0),
        ("ollama/tools:latest", 0),
    ]
    assert max(map(len, loaded)) == 1


def test_request_fields_take_effect(ollama):
    cases = asking("What is the capital of France?")
    extra = {"request.stop": "Paris", "request.num_ctx": 384}
    trial = run("ollama/small", ollama, cases=cases, temperature=0, max_tokens=30, code=0, **extra).trial
    assert trial["output"].strip().endswith("France is")
    assert 384 in [model["context_length"] for model in call(ollama, "ps")["models"]]
