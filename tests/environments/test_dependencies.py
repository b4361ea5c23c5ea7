"""What a setup installed and what services make, as later trials, tools and graders see them."""

import asyncio
import gc
import random

import pytest

from steelyard import Case, graders, run
from steelyard.core.case import Service
from steelyard.core.options import Options
from steelyard.environments.changes import settle
from steelyard.environments.workspace import Sandbox
from steelyard.runs.workspaces import Workspaces

SETUP = """mkdir -p node_modules/a/deep node_modules/b node_modules/rest; cd node_modules
for name in a/one a/deep/two b/three $(seq -f rest/%g 60); do echo $name > $name; done
ln -s a/one link; echo $PWD > place"""
CASE = Case("a", "Fix it.", [graders.build("contains", "done")], setup=SETUP)
LISTING = "cd node_modules; find . -printf '%p %y %m %T@ %l\n' | sort; grep -r . | grep -v ^place | sort"
DAMAGE = [
    "echo bad > a/one",
    "cp -p b/three was; echo b/THREE > b/three; touch -r was b/three; rm was",
    "rm -r a",
    "rm -r a; ln -s $OUTSIDE a",
    "rm b/three; mkdir -p b/three/inner",
    "mkdir -p .cache/new; echo new > .cache/new/file",
    "chmod 500 a/deep b/three .",
    "ln -sf b/three link",
    "mv a/deep b/deep",
    "rm -r rest",
    "cd ..; rm -r node_modules; ln -s $OUTSIDE node_modules",
]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


async def output(workspace, line):
    return (await workspace.run(["sh", "-c", line])).stdout


def test_a_copy_that_is_passed_on_holds_nothing_of_an_earlier_trial(scratch, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "mine").write_text("kept")
    damage = [*DAMAGE, *("; ".join(random.Random(seed).sample(DAMAGE[:-1], 3)) for seed in range(3))]

    async def main():
        workspaces = Workspaces([CASE], Options(sandbox=False), [])
        listings = []
        change_times = []
        for line in [*damage, ":"]:
            async with workspaces.open(CASE) as workspace:
                listings.append(await output(workspace, LISTING))
                change_times.append((workspace.path / "node_modules/rest/1").stat().st_ctime_ns)
                await output(workspace, f"OUTSIDE={outside}; cd node_modules; {line}")
        return listings, change_times

    listings, change_times = asyncio.run(main())
    assert "a/deep/two:a/deep/two" in listings[0]
    assert set(listings) == {listings[0]}
    assert change_times[1] == change_times[0]
    assert (outside / "mine").read_text() == "kept"
    gc.collect()
    assert list(scratch.iterdir()) == []


def test_a_copy_that_moves_to_another_folder_names_that_one(scratch):
    async def main():
        workspaces = Workspaces([CASE], Options(sandbox=False), [])
        async with workspaces.open(CASE), workspaces.open(CASE):
            pass
        async with workspaces.open(CASE) as workspace:
            assert await output(workspace, "cat node_modules/place") == f"{workspace.cwd}/node_modules\n"

    asyncio.run(main())


def test_file_tools_find_the_dependencies_and_cannot_alter_them(backend):
    async def main():
        workspaces = Workspaces([CASE], Options(), [])
        async with workspaces.open(CASE) as workspace:
            assert workspace.files.get("node_modules/link") == b"a/one\n"
            assert list(workspace.files.entries("node_modules/b")) == ["node_modules/b/three"]
            workspace.files.write("node_modules/a/one", b"bad")
            settle(workspace)
            assert workspace.changes.paths == []
            assert workspace.files.get("node_modules/a/one") == b"a/one\n"
            assert await output(workspace, "cat node_modules/a/one") == "a/one\n"

    asyncio.run(main())


def test_a_python_grader_finds_the_dependencies(backend):
    def finds_them(evidence):
        return (evidence.workspace / "node_modules/b/three").exists()

    result = run([Case("a", "Fix it.", [finds_them], setup=SETUP)], {"one": str.upper})
    assert result["one"].pass_rate == 1


def test_what_a_service_writes_late_is_no_change_of_the_target():
    if not Sandbox(Options()).backend.has_own_network:
        pytest.skip("needs bubblewrap")
    late = "until test -f go; do sleep 0.02; done; mkdir logs; echo > logs/out; echo > dump.rdb; sleep 60"
    case = Case("a", "Fix it.", CASE.expect, services={"db": Service(late)})

    async def main():
        async with Workspaces([case], Options(), []).open(case) as workspace:
            await output(workspace, "touch go; until test -f dump.rdb; do sleep 0.02; done; touch logs/mine")
            settle(workspace)
            return workspace.changes

    changes = asyncio.run(main())
    assert changes.paths == ["go", "logs/mine"]
    assert sorted(changes.ignored) == ["dump.rdb", "logs/out"]


def test_a_python_target_finds_the_dependencies(backend):
    def reply(prompt, workspace):
        return (workspace / "node_modules/b/three").read_text()

    result = run([Case("a", "Fix it.", [graders.build("contains", "b/three")], setup=SETUP)], {"one": reply})
    assert result["one"].pass_rate == 1
