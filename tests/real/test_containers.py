"""Cases with an image, in real Podman."""

import asyncio
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from steelyard import graders
from steelyard.core.case import Case, Service
from steelyard.core.errors import TrialError
from steelyard.core.options import Options
from steelyard.runs.workspaces import Workspaces

from support.agents import KEY, NATIVE, calling, evidence, in_turn, run, shell, suite
from support.cli import start, steelyard, write
from support.containers import BASE, PODMAN_ENV, containers_of, podman, stand_in_docker
from support.real import TOOLS
from support.server import Say

pytestmark = pytest.mark.real
BARE = f"FROM {BASE}\nRUN rm /usr/bin/python3* -f && echo IMAGE >/etc/marker\nENV FLAVOUR=sencha\n"
MCP_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("marker")
@server.tool()
def marker() -> str:
    return "MCP " + open("/etc/marker").read()
server.run()
"""


@pytest.fixture(autouse=True)
def _podman(_scrubbed, monkeypatch):
    for name, value in PODMAN_ENV.items():
        monkeypatch.setenv(name, value)


def in_workspace(work, **keys):
    async def main():
        case = Case("a", "Nothing.", [graders.build("contains", "done")], image=BASE, **keys)
        async with Workspaces([case], Options(), []).open(case) as workspace:
            return await work(workspace)

    return asyncio.run(main())


@pytest.mark.parametrize("agent", NATIVE)
def test_an_agent_works_in_an_image_without_python_and_reaches_only_the_meter(agent, server):
    write("image/Dockerfile", BARE)
    direct = f"(echo >/dev/tcp/127.0.0.1/{server.root.rpartition(':')[2]}) 2>/dev/null || echo CUT-$((1+1))"
    line = f"env; pwd; cat /etc/marker | tee made; cat {Path('suite.toml').resolve()}; bash -c '{direct}'"
    server.script = in_turn(calling(shell(agent, line)), Say("42"))
    suite(server, agent, {"dockerfile": "image", "expect": {"command": "cmp made /etc/marker"}})
    done = run(env={"https_proxy": "http://AMBIENT.invalid", "no_proxy": "127.0.0.1"})

    assert done.trial["outcome"] == "pass", done.trial
    assert evidence(done, "files/made") == "IMAGE\n"
    seen = server.requests[-1].raw.decode()
    assert all(word in seen for word in ("FLAVOUR=sencha", "/steelyard/work", "CUT-2"))
    assert not any(word in seen for word in (KEY, "AMBIENT", "api_key_env"))


def test_an_mcp_server_runs_inside_and_two_trials_send_the_same_requests(server):
    write("image/Dockerfile", f"FROM {BASE}\nRUN echo IMAGE >/etc/marker\n")
    write("marker/server.py", MCP_SERVER)
    calls = calling(("mcp__marker__marker", {}), shell("claude-code", "ls -la; hostname"))
    server.script = lambda request: Say("42") if b"MCP IMAGE" in request.raw else calls
    mcp = {"marker": {"command": str(TOOLS / "mcp/bin/python"), "args": ["marker/server.py"]}}
    suite(server, "claude-code", {"dockerfile": "image"}, targets={"a": {}, "b": {"max_turns": 9}}, mcp=mcp)
    done = run()
    assert [trial["outcome"] for trial in done.trials] == ["pass", "pass"]
    assert len(server.requests) == 2


def test_a_repository_with_setup_service_solution_and_hidden_tests_is_graded_and_regraded(server):
    write("project/tea.py", "MINUTES = 1\n")
    git = "git -c user.name=Test -c user.email=test@example.com"
    subprocess.run(f"git init -q; git add .; {git} commit -qm one", shell=True, check=True, cwd="project")
    test = "import socket, unittest, tea\nclass T(unittest.TestCase):\n  def test_it(self):\n"
    test += "    socket.create_connection(('127.0.0.1', 8123)).close()\n"
    write("checks/test_tea.py", test + "    assert tea.MINUTES == int(open('node_modules/minutes').read())\n")
    write("fix.sh", "git log --oneline | grep one && echo 'MINUTES = 2' >tea.py")
    write(
        "suite.toml",
        f"""
        defaults = {{ model = "openai/mock", base_url = "{server.url}" }}
        [cases.tea]
        prompt = "Steep for longer."
        image = "{BASE}"
        repo = {{ path = "project", commit = "HEAD" }}
        setup = "mkdir node_modules; echo 2 >node_modules/minutes"
        services.web = {{ command = "python3 -m http.server 8123", ready = "bash -c ': </dev/tcp/127.0.0.1/8123'" }}
        hidden = "checks"
        solution = "fix.sh"
        expect.tests = true
        """,
    )
    server.script = in_turn(calling(("write_file", {"path": "tea.py", "content": "MINUTES = 2"})), Say("done"))
    done = run()
    assert done.trial["outcome"] == "pass", done.trial
    assert steelyard("grade", done.folder, "--json", code=0).target["passed"] == 1


def test_limits_end_a_command_and_the_image_stays_as_it_is():
    async def work(workspace):
        hungry = await workspace.run(["sh", "-c", "head -c 300000000 /dev/zero | tail"])
        slow = await workspace.run(["sleep", "600"], seconds=0.5)
        writing = await workspace.run(["touch", "/usr/bin/new"])
        most = await workspace.run(["sh", "-c", "cat /sys/fs/cgroup/pids.max /sys/fs/cgroup/pids/pids.max; exit 125"])
        return hungry.limit, slow.limit, "Read-only" in writing.stderr, most.stdout, most.code

    results = in_workspace(work, container={"memory_mb": 100})
    assert results == ("used more than 104 MB of memory", "ran for more than 0.5 s", True, "2048\n", 125)
    assert not os.path.exists("oom")  # Podman writes it into its current folder
    assert containers_of(os.getpid()) == []


def test_the_docker_command_is_given_no_flag_of_podmans_and_its_fault_is_an_error(monkeypatch):
    script = """case "$*" in
      --version) echo Docker version 27;;
      info*) echo '[name=seccomp]';;
      run*--interactive*) if [ -e "$HOME/broken" ]; then echo gone >&2; exit 125; fi; exec podman "$@";;
      *) exec podman "$@";;
    esac"""
    for name, value in stand_in_docker(script).items():
        monkeypatch.setenv(name, value)

    async def work(workspace):
        assert (await workspace.run(["id", "-u"])).stdout == f"{os.getuid()}\n"
        write(Path.home() / "broken", "")
        with pytest.raises(TrialError, match="docker failed") as raised:
            await workspace.run(["true"])
        return raised.value.kind

    assert in_workspace(work, services={"idle": Service("sleep 600")}) == "environment"
    assert "--http-proxy" not in Path("docker.log").read_text()
    assert containers_of(os.getpid()) == []


def test_a_failed_build_exits_2_with_its_log_and_had_no_answers_in_its_context(server):
    write("Dockerfile", f"FROM {BASE}\nCOPY . /context\nRUN ls /context | tr a-z A-Z; exit 3\n")
    write("checks/secret.sh", "exit 1")
    write("public.txt", "")
    case = {"dockerfile": "Dockerfile", "hidden": "checks", "expect": {"command": "sh secret.sh"}}
    suite(server, "pi", case)
    message = run(code=2).stderr
    assert all(word in message for word in ("does not build", "PUBLIC.TXT", "The whole log"))
    assert not any(word in message for word in ("SUITE.TOML", "CHECKS"))
    assert server.requests == []


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_no_container_outlives_its_run_and_no_run_removes_anothers(server):
    service = 'services.idle = { command = "sleep 600", ready = "sleep 600", ready_seconds = 600 }'
    write("suite.toml", f"[cases.a]\nprompt = 'Go.'\nimage = '{BASE}'\n{service}\nexpect.contains = 'x'")
    arguments = ("run", "suite.toml", "-m", "openai/mock", "--base-url", server.url)
    with start(*arguments) as live, start(*arguments) as killed:
        try:
            until(lambda: len(containers_of(live.pid)) == len(containers_of(killed.pid)) == 3)
            holder = min(containers_of(live.pid))
            label = podman("inspect", "--format", '{{index .Config.Labels "steelyard.machine"}}', holder).strip()
            killed.kill()
            killed.wait()
            until(lambda: not containers_of(killed.pid))

            left = ["--name", f"steelyard-{killed.pid}-left-0", "--label", f"steelyard.machine={label}"]
            assert podman("run", "--detach", "--stop-timeout", "0", "--network", "none", *left, BASE, "sleep", "600")
            in_workspace(lambda workspace: workspace.run(["true"]))
            assert containers_of(killed.pid) == []
            assert holder in containers_of(live.pid)

            live.send_signal(signal.SIGINT)
            live.wait(120)
            assert containers_of(live.pid) == []
        finally:
            live.kill()
            killed.kill()
