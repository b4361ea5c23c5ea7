"""A clean environment outside the checkout, installed by .ci/install from a wheel and from a git URL."""

import json
import subprocess

import pytest

from support.real import TOOLS

pytestmark = pytest.mark.real


def installed(source, *arguments):
    return subprocess.run([TOOLS / source / "bin/steelyard", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("source", ["from-wheel", "from-git"])
def test_the_bundled_suites_and_the_report_work(server, source):
    done = installed(source, "bench", "--test-all", *server.flags, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["targets"]["openai/mock"]["trials"] == 29
    assert "</html>" in installed(source, "show", "latest", "--format", "html").stdout


@pytest.mark.parametrize("source", ["from-wheel", "from-git"])
def test_the_command_that_init_prints_runs(server, source, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.root)
    _, _, arguments = installed(source, "init").stdout.partition("steelyard ")
    done = installed(source, *arguments.split())
    assert done.returncode == 0, done.stderr
    assert "95% interval" in done.stdout


def test_the_base_install_is_small():
    (packages,) = (TOOLS / "from-wheel/lib").glob("*/site-packages")
    assert len(list(packages.glob("*.dist-info"))) <= 40
    assert sum(path.stat().st_size for path in packages.rglob("*")) <= 60e6


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("local", ["bench", "local/owner/model"]),
        ("bedrock", ["bench", "bedrock/model"]),
        ("cluster", ["bench", "llamacpp/model", "--cluster", "127.0.0.1:1"]),
    ],
)
def test_a_missing_extra_gives_the_command_that_adds_it(extra, arguments):
    done = installed("from-wheel", *arguments)
    assert (done.returncode, f"pip install '.[{extra}]'" in done.stderr) == (2, True)
