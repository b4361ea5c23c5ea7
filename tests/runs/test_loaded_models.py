"""Targets whose models must be loaded before they answer."""

import json
import os
import pty

import steelyard
from steelyard import Model

from support.cli import echo, numbered_cases, start
from support.server import Say


def ollama(server, name, **settings):
    return Model(f"ollama/{name}", server.root, **settings)


def test_targets_on_one_model_take_turns_case_by_case(server):
    server.script = echo
    targets = {"old": ollama(server, "a"), "new": ollama(server, "a", system="Be brief.")}
    result = steelyard.run(numbered_cases(4), targets)
    assert [trial.target for trial in result.trials()] == ["old", "new", "new", "old"] * 2


def test_no_timed_request_finds_its_model_unloaded(server):
    server.script = echo
    targets = {
        "a": ollama(server, "a"),
        "brief": ollama(server, "a", system="Be brief."),
        "b": ollama(server, "b"),
    }
    steelyard.run(numbered_cases(4), targets, repeats=40)

    chats = [request for request in server.requests + server.other_requests if request.path == "/api/chat"]
    loaded = set()
    for request in sorted(chats, key=lambda request: request.time):
        body = json.loads(request.raw)
        if body.get("keep_alive") == 0:
            loaded.discard(body["model"])
        elif body["messages"]:
            assert loaded == {body["model"]}
        else:
            loaded.add(body["model"])


def test_the_time_left_is_not_estimated_from_a_targets_first_trial(server):
    server.script = lambda request: Say(echo(request), delay=0.15)
    screen, terminal = pty.openpty()
    with start("run", numbered_cases(3), *server.flags, stderr=terminal) as process:
        process.communicate()
    drawn = os.read(screen, 2**16).decode().split("\r")
    os.close(screen)
    os.close(terminal)
    assert {"left" in line for line in drawn if "] 1/3" in line} == {False}
    assert {"left" in line for line in drawn if "] 2/3" in line} == {True}
