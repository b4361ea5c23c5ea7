"""Where a key is sent, and that it is stored nowhere."""

import contextlib
import json
import shutil
import socket

import pytest

from steelyard import UsageError
from steelyard.providers.providers import PROVIDERS as BUILT_IN
from steelyard.providers.providers import resolve

from support.endpoints import PROVIDERS, WEATHER, everything, in_turn, run
from support.hosted import certify, tunnel_to
from support.server import Raw, Say, Server, fail, sse

KEY = "made-up/key-7q4Zx91mN3"
MINE = {"api_key_env": "MINE", "env": {"MINE": KEY}}


def _holds_part_of_key(text):
    return any(KEY[n : n + 8] in text for n in range(len(KEY) - 7))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_key_echoed_in_replies_and_split_across_chunks_is_kept_nowhere(server, provider):
    server.script = in_turn(Say(KEY, [("get_weather", {"city": KEY, KEY: 1})], KEY, model=KEY), Say(KEY, model=KEY))
    done = run(f"{provider}/m", server.url, cases=WEATHER, code=0, **MINE)
    assert KEY in str(server.requests[0].headers)
    assert done.trial["output"] == "[redacted]"
    assert not _holds_part_of_key(everything(done))


@pytest.mark.parametrize(
    "answer",
    [
        fail(401, f"Incorrect API key provided: {KEY}"),
        fail(500, "x" * 385 + KEY),
        Raw([json.dumps({"unknown": KEY}).replace("/", "\\/")], 500),
        Raw(["x" * 105 + KEY]),
        sse({"error": {"message": KEY}}),
        Raw([f"data: {KEY[:14]}\n\n", f"data: {KEY[14:]}\n\n"]),
        Raw([], 302, {"location": f"/login/{KEY}"}),
    ],
)
def test_a_key_echoed_in_an_error_is_kept_nowhere(server, answer):
    server.script = lambda request: answer
    assert not _holds_part_of_key(everything(run("openai/m", server.url, "--retries", 0, code=3, **MINE)))


def test_a_key_that_is_not_utf8_stops_no_run(server):
    assert run("openai/m", server.url, env={"OTHER_TOKEN": "made-up-\udcff-7q4"}, code=0).trial["outcome"] == "pass"


def test_a_password_in_the_address_is_kept_nowhere(server):
    server.script = lambda request: fail(401, str(request.headers))
    done = run("openai/m", server.url.replace("//", "//me:pass-7q4Zx91@") + "?key=query-7q4Zx91", code=3)
    assert "7q4Zx91" not in everything(done)
    assert server.requests[0].headers["authorization"].removeprefix("Basic ") not in everything(done)


@pytest.mark.parametrize("provider", sorted(set(BUILT_IN) - {"local"}))
def test_a_usual_key_goes_only_to_its_own_address_or_its_variables(provider, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_RESOURCE_NAME", "mine")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "mine")
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    own = resolve(f"{provider}/m")
    assert own.key == resolve(f"{provider}/m", own.base_url + "/").key == KEY
    scheme, _, host, *_ = own.base_url.split("/")
    lookalikes = [f"https://{host.partition(':')[0]}.example", f"{scheme}//{host}@other.example", "http://127.0.0.1:9"]
    for other in lookalikes + [f"http://{host}"] * (scheme == "https:"):
        assert resolve(f"{provider}/m", other).key is None
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", "http://127.0.0.1:9")
    assert resolve(f"{provider}/m").key == KEY


def test_a_foreign_server_sees_no_usual_key(server):
    env = {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
    for provider in ("openai", "anthropic"):
        run(f"{provider}/m", server.url, env=env, code=0)
    assert KEY not in str([request.headers for request in server.requests])
    run("openai-responses/m", env=env | {"OPENAI_BASE_URL": server.url}, code=0)
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gpt-5"], "provider/name"),
        (["opnai/m"], 'Did you mean "openai"'),
        (["anthropic/m"], "set ANTHROPIC_API_KEY"),
        (["openai/m", "localhost:8080"], "is not an address"),
        (["openai/m", "http://127.0.0.1:9", "UNSET"], "UNSET is not set"),
        (["openai/m", "http://127.0.0.1:9", "sk-pasted-key"], "that api_key_env names"),
    ],
)
def test_a_bad_setting_names_its_cause(arguments, message):
    with pytest.raises(UsageError, match=message):
        resolve(*arguments)


def test_a_proxy_is_used_except_for_loopback(server):
    env = {"HTTP_PROXY": server.root}
    run("openai/m", "http://model.invalid/v1", env=env, code=0)
    assert server.requests[0].headers["host"] == "model.invalid"
    run("openai/m", server.url, env={"HTTP_PROXY": "http://127.0.0.1:9"}, code=0)


def test_https_goes_through_its_proxy():
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        env = {"HTTPS_PROXY": f"http://127.0.0.1:{proxy.getsockname()[1]}"}
        run("openai/m", "https://model.invalid/v1", "--timeout", 1, env=env, code=3)
        proxy.settimeout(1)
        with proxy.accept()[0] as connection:
            assert connection.recv(1000).startswith(b"CONNECT model.invalid:443")


@pytest.mark.skipif(not shutil.which("openssl"), reason="it takes openssl to make a certificate")
def test_a_private_certificate_authority_is_trusted_only_when_named():
    context = certify(["IP:127.0.0.1", "DNS:model.invalid"])
    with contextlib.closing(Server(ssl_context=context)) as server:
        assert "SSL_CERT_FILE" in run("openai/m", server.url, code=3).stderr
        assert not server.requests
        run("openai/m", server.url, env={"SSL_CERT_FILE": "ca.pem"}, code=0)
        assert "SSL_CERT_FILE" in run("openai/m", server.url, env={"SSL_CERT_FILE": "missing.pem"}).stderr
        with tunnel_to(server.port) as (port, asked):
            env = {"SSL_CERT_FILE": "ca.pem", "HTTPS_PROXY": f"http://me:secret@127.0.0.1:{port}"}
            assert run("openai/m", "https://model.invalid/v1", env=env, code=0).trial["outcome"] == "pass"
            assert "SSL_CERT_FILE" in run("openai/m", "https://impostor.invalid/v1", env=env, code=3).stderr
        assert b"proxy-authorization: Basic bWU6c2VjcmV0" in asked[0]
        assert "proxy-authorization" not in server.requests[-1].headers


def test_plain_http_needs_no_certificates(server):
    assert run("openai/m", server.url, env={"SSL_CERT_FILE": "missing.pem"}, code=0).trial["outcome"] == "pass"
