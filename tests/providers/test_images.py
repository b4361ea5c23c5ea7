"""Images reach every API, and a model that cannot take them is a fault of the set-up."""

import base64
import json

import pytest

import steelyard
from steelyard import Case, Model
from steelyard.core.errors import TrialError
from steelyard.graders import answer
from steelyard.host.images import checked
from steelyard.providers.images import ImageFiles

from support.cli import write
from support.endpoints import PROVIDERS, in_turn
from support.pictures import FEW_SHOT, QUESTION, ask_about_red, lacks_vision, red_square
from support.server import fail


@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_image_is_sent_once_after_the_earlier_turns(server, provider):
    assert ask_about_red(Model(f"{provider}/m", server.url)).message.content == "42"
    (request,) = server.requests
    assert request.raw.count(base64.b64encode(red_square().read_bytes())) == 1
    assert [message["role"] for message in request.messages][-3:] == ["user", "assistant", "user"]
    assert "Green." in str(request.messages[-2])
    assert QUESTION in str(request.messages[-1])
    assert b'"text":""' not in request.raw


def test_an_image_survives_the_joining_of_two_prompts(server):
    server.script = in_turn(fail(400, "Roles must alternate"), "red")
    ask_about_red(Model("openai/m", server.url), FEW_SHOT[:2])
    assert [part["type"] for part in server.requests[1].messages[-1]["content"]] == ["text", "image_url", "text"]


@pytest.mark.parametrize(
    "rejection",
    [
        fail(400, "Invalid content type. image_url is only supported by certain models."),
        fail(400, "messages[1].content must be a string"),
        fail(400, "m is not a multimodal model"),
        fail(404, "No endpoints found that support image input"),
        fail(500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
)
def test_a_rejected_image_is_a_fault_of_the_set_up_and_is_not_retried(server, rejection):
    server.script = lambda request: rejection
    with pytest.raises(TrialError, match="rejects the case's image") as raised:
        ask_about_red(Model("openai/m", server.url))
    assert (raised.value.kind, len(server.requests)) == ("setup", 1)


def test_an_outage_is_not_blamed_on_the_image(server):
    server.script = in_turn(fail(503, "the image service is busy"), "red")
    assert ask_about_red(Model("openai/m", server.url)).message.content == "red"


@pytest.mark.parametrize("sees", [True, False])
def test_servers_and_catalogs_say_whether_a_model_lacks_vision(server, sees, monkeypatch):
    inputs = ["text", "image"] if sees else ["text"]
    mistral = {"id": "mistral", "capabilities": {"vision": sees}}
    router = {"id": "routed", "architecture": {"input_modalities": inputs}}
    server.routes = {
        "/props": {"chat_template_caps": {}, "modalities": {"vision": sees}},
        "/api/show": {"capabilities": ["completion", "vision"] if sees else ["completion"]},
        "/v1/models": {"data": [mistral, router]},
        "/v1/models/claude": {"capabilities": {"image_input": {"supported": sees}}},
    }
    lab = {"baseUrl": "http://127.0.0.1:1", "models": [{"id": "m", "input": inputs}]}
    monkeypatch.setenv(
        "PI_CODING_AGENT_DIR", str(write("pi/models.json", json.dumps({"providers": {"lab": lab}})).parent)
    )
    for name in "openai/m", "ollama/m", "mistral/mistral", "openrouter/routed", "anthropic/claude":
        assert lacks_vision(Model(name, server.url)) is not sees, name
    assert lacks_vision(Model("lab/m")) is not sees


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_model_of_which_nothing_is_known_is_tried(server, provider):
    assert not lacks_vision(Model(f"{provider}/m", server.url))


def test_ollama_is_told_where_an_image_belongs(server):
    case = Case("c", "Is <image 1> red?", [answer(42)], images=[red_square()])
    steelyard.run([case], Model("ollama/m", server.url))
    assert server.requests[0].prompt == "Is [img] red?"


def test_a_file_that_changed_is_not_sent_under_its_old_hash():
    images = ImageFiles()
    path = red_square()
    file = checked(path)
    images.include([file])
    image = file.image
    path.write_bytes(b"other")
    with pytest.raises(TrialError, match="has changed"):
        images.read(image)
