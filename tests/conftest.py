"""Every test runs in a folder of its own, with a temporary HOME and none of the caller's variables."""

import gc
import os
import signal
from pathlib import Path

import hypothesis
import pytest

from support import real  # noqa: F401  (it finds the tools before HOME changes)
from support.server import Server

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_configure():
    """Some tests send Ctrl-C, which a shell's background job ignores, along with all that it starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """A run of a Python function looks through all objects for open files, and pytest's own are many."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _scrubbed(tmp_path, tmp_path_factory, monkeypatch):
    for name in [name for name in os.environ if not name.startswith("PYTEST_")]:
        monkeypatch.delenv(name)
    fresh = {"HOME": tmp_path_factory.mktemp("home"), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    for name, value in (fresh | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server():
    scripted = Server()
    yield scripted
    scripted.close()


@pytest.fixture
def shared():
    """Public data that lies beside the checkout, and is not part of it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the public data is not beside the checkout")
    return folder
