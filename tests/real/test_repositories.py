import asyncio
import os
import re
import subprocess
from pathlib import Path

import pytest

from steelyard import graders
from steelyard.core.case import Case, Service
from steelyard.core.options import Options
from steelyard.runs.workspaces import Workspaces

from support.agents import AGENT_PATH, calling, in_turn, run, shell, suite
from support.cli import steelyard, trials, write
from support.cluster import RAY_ENV, cluster
from support.server import Say

pytestmark = pytest.mark.real
TOOLS = Path(os.environ.get("STEELYARD_TOOLS", "~/.cache/steelyard-tools")).expanduser()


def test_each_trial_has_a_redis_of_its_own(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{TOOLS}/redis/bin:{os.environ['PATH']}")
    services = {"db": Service("redis-server", "redis-cli ping")}
    case = Case("a", "Store it.", [graders.build("contains", "done")], services=services)

    async def main():
        workspaces = Workspaces([case], Options(), [])
        async with workspaces.open(case) as first, workspaces.open(case) as second:
            await first.run(["redis-cli", "set", "key", "one"])
            return [(await each.run(["redis-cli", "get", "key"])).stdout.strip() for each in (first, second)]

    assert asyncio.run(main()) == ["one", ""]


@pytest.mark.parametrize("agent", ["pi", "claude-code", "codex"])
def test_an_agent_works_on_a_commit_with_its_service(agent, server):
    git = "git -c user.name=Test -c user.email=test@example.com"
    history = f"git init -q; echo 1 > a; git add a; {git} commit -qm EARLIER; {git} commit -qm LATER --allow-empty"
    subprocess.run(
        f"mkdir project; cd project; {history}; echo TODAY | tee AGENTS.md > CLAUDE.md", shell=True, check=True
    )
    server.script = in_turn(calling(shell(agent, "pwd; git log --oneline; redis-cli set key 1")), Say("42"))
    case = {
        "repo": {"path": "project", "commit": "HEAD~1"},
        "services": {"db": {"command": "redis-server", "ready": "redis-cli ping"}},
        "expect": {"command": "redis-cli get key | grep 1"},
    }
    suite(server, agent, case)
    assert run(env={"PATH": f"{AGENT_PATH}:{TOOLS}/redis/bin"}).trial["outcome"] == "pass"
    sent = server.requests[-1].raw.decode()
    assert all(text in sent for text in ("TODAY", "EARLIER", "/steelyard/work"))
    assert "LATER" not in sent
    assert not re.search(r"/steelyard-\d", sent)


def test_codex_is_said_not_to_read_the_edited_claude_md(server):
    git = "git -c user.name=Test -c user.email=test@example.com"
    server.script = lambda _: Say("42")
    suite(server, "codex", {"repo": {"path": ".", "commit": "HEAD"}})
    write("CLAUDE.md", "Be brief.")
    subprocess.run(f"git init -q -b main; git add CLAUDE.md suite.toml; {git} commit -qm one", shell=True, check=True)
    write("CLAUDE.md", "Be kind.")
    shown = " ".join(run("--against", "main", "--check").stdout.split())
    assert "so these cases do not test it. Codex reads AGENTS.md, and not CLAUDE.md." in shown


def test_a_node_runs_a_case_without_its_repository(server, tmp_path_factory):
    git = "git -c user.name=Test -c user.email=test@example.com"
    history = f"git init -q; echo 1 > a; git add a; {git} commit -qm EARLIER; echo 2 > a; {git} commit -qam LATER"
    subprocess.run(f"mkdir project; cd project; {history}; echo TODAY > AGENTS.md", shell=True, check=True)
    server.script = in_turn(calling(("write_file", {"path": "a", "content": "2"})), Say("Done"))
    suite = f"""
        defaults = {{ model = "openai/mock", base_url = "{server.url}", api_key_env = "KEY" }}
        [cases.one]
        prompt = "Write 2."
        repo = {{ path = "project", commit = "HEAD~1" }}
        solution = {{ commit = "HEAD" }}
        setup = "echo made > ~/made"
        expect.command = "grep 2 a && grep TODAY AGENTS.md && cat ~/made && git log | grep EARLIER"
    """
    write("suite.toml", suite)
    with cluster({"ash": {"KEY": "sk-made-up-for-ash-7q"}}, hidden=[tmp_path_factory.getbasetemp()]) as ray:
        steelyard("run", "suite.toml", "--out", "out", "--cluster", ray.address, env=RAY_ENV)
    assert [trial["outcome"] for trial in trials("out")] == ["pass"]
