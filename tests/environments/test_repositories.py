import asyncio
import gc
import hashlib
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from steelyard import clean, graders, regrade, run
from steelyard.core.case import Case, Commit, Repo, Service
from steelyard.core.errors import UsageError
from steelyard.core.options import Options
from steelyard.environments.change_list import Changes
from steelyard.environments.changes import settle
from steelyard.environments.workspace import Sandbox
from steelyard.runs.workspaces import Workspaces

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
TEST = "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n"
INSTALL = (
    "mkdir -p node_modules/.bin ~/.cache/tool; cp lock node_modules/lock; date +%N > node_modules/id; "
    'printf "#!/bin/sh\\ncat $PWD/node_modules/lock\\n" > node_modules/.bin/tool; chmod +x node_modules/.bin/tool; '
    "echo made > made.txt; echo cached > ~/.cache/tool/entry"
)


def git(folder, *words):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Change " + ", ".join(files))
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository whose tags are old, fix and relock. Its working tree has new instructions."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = tmp_path / "project"
    folder.mkdir()
    git(folder, "init", "-q")
    code = "def add(a, b):\n    return a - b\n"
    git(folder, "tag", "old", commit(folder, {"calc.py": code, "CLAUDE.md": "old", "lock": "1", ".gitignore": "*.log"}))
    git(folder, "tag", "fix", commit(folder, {"calc.py": code.replace("-", "+"), "test_calc.py": TEST}))
    git(folder, "tag", "relock", commit(folder, {"lock": "2"}))
    (folder / "CLAUDE.md").unlink()
    (folder / "AGENTS.md").write_text("new; see calc.py")
    return folder


def case(name="a", **keys):
    return Case(name, "Fix it.", keys.pop("expect", [graders.build("contains", "done")]), **keys)


def outputs(one, *lines):
    """What each shell line prints in one workspace of a case, and then the changes."""

    async def main():
        workspaces = Workspaces([one], Options(), [])
        await workspaces.prepare()
        async with workspaces.open(one) as workspace:
            done = [await workspace.run(["sh", "-c", line]) for line in lines]
            settle(workspace)
            return [(each.stdout + each.stderr).strip() for each in done], workspace.changes

    return asyncio.run(main())


def test_a_commit_comes_with_its_past_and_todays_project_files(project, backend):
    later = git(project, "rev-parse", "fix")
    seen, changes = outputs(
        case(repo=Repo(project, "old")),
        "git rev-parse HEAD",
        "git tag; git remote; git reflog; git status --short; git fsck --unreachable 2>/dev/null",
        f"git cat-file -e {later} || cat {project}/calc.py 2>/dev/null || echo absent",
        "ls; cat AGENTS.md; grep -c 'a - b' calc.py",
        "echo >> calc.py; git commit -qam Edit && echo committed",
    )
    assert seen[:3] == [git(project, "rev-parse", "old"), "old", "absent"]
    assert seen[3:] == ["AGENTS.md\ncalc.py\nlock\nnew; see calc.py1", "committed"]
    assert changes.paths == ["calc.py"]


@pytest.mark.parametrize("kind", ["bundle", "url", "shallow", "worktree"])
def test_every_kind_of_repository_gives_the_commit(project, tmp_path, kind):
    path = tmp_path / "other"
    if kind == "bundle":
        git(project, "bundle", "create", path, "--all")
    elif kind == "url":
        path = project.as_uri()
    elif kind == "shallow":
        git(tmp_path, "clone", "-q", "--depth=2", project.as_uri(), path)
    else:
        git(project, "worktree", "add", "-q", "--detach", path)
    wanted = git(project, "rev-parse", "fix")
    assert outputs(case(repo=Repo(path, wanted)), "git log --format=%H -1; git status -s")[0] == [wanted]
    with pytest.raises(UsageError, match='has no commit "abcdef0"'):
        outputs(case(repo=Repo(path, "abcdef0")))


def test_a_setup_is_shared_by_commits_that_agree_in_what_it_read(project, backend):
    lines = ("cat node_modules/id", "tool; cat ~/.cache/tool/entry made.txt; git status -s")
    old, _ = outputs(case(repo=Repo(project, "old"), setup=INSTALL), *lines, "echo bad > node_modules/lock")
    again, _ = outputs(case(repo=Repo(project, "old"), setup=INSTALL), *lines)
    assert old[:2] == again
    assert again[1] == "1cached\nmade"
    fix, _ = outputs(case(repo=Repo(project, "fix"), setup=INSTALL), *lines)
    relock, _ = outputs(case(repo=Repo(project, "relock"), setup=INSTALL), *lines)
    assert relock[0] != fix[0]
    assert relock[1] == "2cached\nmade"
    commit(project, {"calc.py": "edited"})
    git(project, "checkout", "-q", "relock", "--", "CLAUDE.md")
    git(project, "rm", "-qf", "AGENTS.md")
    edit = commit(project, {"calc.py": "edited again"})
    assert outputs(case(repo=Repo(project, edit), setup=INSTALL), *lines)[0] == relock


@pytest.mark.parametrize(
    ("script", "change", "shown"),
    [
        ("if test -f docs/flag; then echo found; fi > made", "docs/flag", "made"),
        ("chmod +x docs/tool", "docs/tool", "docs/tool"),
        ("ln docs/tool made", "docs/tool", "made"),
    ],
)
def test_a_setup_is_not_shared_if_a_file_that_it_used_without_reading_differs(project, script, change, shown):
    (project / "docs").mkdir()
    before = commit(project, {"prepare.sh": script, "docs/tool": "old"})
    after = commit(project, {change: "found"})
    cases = [case(repo=Repo(project, each), setup="sh prepare.sh") for each in (after, before)]
    assert [outputs(each, f"grep -c found {shown}")[0] for each in cases] == [["1"], ["0"]]


@pytest.mark.parametrize("setup", ["cp AGENTS.md made", "sh generate.sh"])
def test_a_setup_that_uses_a_project_file_gets_the_targets(project, setup):
    made = commit(project, {"AGENTS.md": "first", "generate.sh": "cp AGENTS.md made"})
    (project / "AGENTS.md").write_text("today")
    seen, changes = outputs(case(repo=Repo(project, made), setup=setup), "cat made; git status --short")
    assert (seen, changes.paths) == (["today"], [])


def test_an_old_bubblewrap_gets_overlays_too(project, tmp_path, monkeypatch):
    real = shutil.which("bwrap")
    if not (real and Sandbox(Options()).backend.has_overlays):
        pytest.skip("needs overlays")
    old = tmp_path / "old" / "bwrap"
    old.parent.mkdir()
    old.write_text(f'#!/bin/sh\ncase "$*" in *--overlay-src*) exit 1;; esac\nexec {real} "$@"\n')
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{old.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a,b:c"))
    seen, changes = outputs(
        case(repo=Repo(project, "old"), setup=INSTALL, services={"idle": Service("sleep 60")}),
        "stat -fc %T node_modules; echo 7 > node_modules/lock; tool",
        "tool; cat ~/.cache/tool/entry; grep CapEff /proc/self/status",
    )
    assert seen == ["overlayfs\n7", "1cached\nCapEff:\t0000000000000000"]
    assert changes.paths == []
    assert str(tmp_path) not in Path("/proc/self/mounts").read_text()


def test_pip_installs_from_the_users_own_index(tmp_path, monkeypatch):
    page = tmp_path / "index" / "teapot"
    page.mkdir(parents=True)
    name = "teapot-1.0-py3-none-any.whl"
    (page / "index.html").write_text(f'<a href="{name}">{name}</a>')
    with zipfile.ZipFile(page / name, "w") as wheel:
        wheel.writestr("teapot.py", "def main():\n    print('brewed')\n")
        wheel.writestr("teapot-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: teapot\nVersion: 1.0\n")
        wheel.writestr("teapot-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("teapot-1.0.dist-info/entry_points.txt", "[console_scripts]\nteapot = teapot:main\n")
        wheel.writestr("teapot-1.0.dist-info/RECORD", "")
    settings = tmp_path / "pip.conf"
    settings.write_text(f"[global]\nindex-url = {page.parent.as_uri()}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(settings))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    setup = "python3 -m venv .venv && .venv/bin/pip install teapot"
    seen, _ = outputs(case(setup=setup), "teapot", f"test -e {page} || echo absent")
    assert seen == ["brewed", "absent"]


def test_cleaning_the_cache_makes_a_setup_run_again(project):
    one = case(repo=Repo(project, "old"), setup=INSTALL)
    first, _ = outputs(one, "cat node_modules/id")
    gc.collect()  # the cache is held for as long as a run's objects live
    [cleaned] = clean(cache=True)
    assert (cleaned.kept_because, cleaned.folder.exists()) == (None, False)
    assert outputs(one, "cat node_modules/id")[0] != first
    with pytest.raises(UsageError, match="as a whole"):
        clean(cache=True, unfinished=True)


def test_a_folder_that_a_setup_removes_stays_gone(project):
    (project / "docs" / "old").mkdir(parents=True)
    one = case(repo=Repo(project, commit(project, {"docs/old/page": "text"})), setup="rm -r docs")
    seen, changes = outputs(one, "ls -d docs/ 2>/dev/null", "printenv UV_OFFLINE CARGO_NET_OFFLINE")
    assert seen == ["", "1\ntrue"]
    assert changes == Changes()


def test_a_project_that_is_installed_as_a_copy_is_refused(project):
    (project / "src").mkdir()
    test = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): self.fail()\n"
    repo = Repo(project, commit(project, {"src/shop.py": "", "test_shop.py": test}))
    expect = [graders.tests(command="python3 -m unittest test_shop")]

    def installing(folder):
        record = "site-packages/shop-1.dist-info"
        origin = f'{{"url": "file://%s", "dir_info": {folder}}}'
        return f"mkdir -p {record}; printf '{origin}' $PWD > {record}/direct_url.json"

    assert outputs(case(repo=repo, setup=installing('{"editable": true}'), expect=expect), "echo ran")[0] == ["ran"]
    with pytest.raises(UsageError, match="installs a copy of the project"):
        outputs(case(repo=repo, setup=installing("{}"), expect=expect))


def test_an_index_password_reaches_neither_a_trial_nor_a_log(project, monkeypatch, tmp_path):
    monkeypatch.setenv("PIP_INDEX_URL", "http://me:made-up-4711@127.0.0.1:9/simple")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key-0815")
    [seen], _ = outputs(case(setup="env > ~/kept"), "cat ~/kept; env")
    assert "127.0.0.1:9/simple" in seen
    assert "made-up" not in seen
    with pytest.raises(UsageError, match="its setup ended with exit code 3") as refusal:
        outputs(case(setup="echo $PIP_INDEX_URL; exit 3"))
    [log] = (tmp_path / "cache").rglob("failed-*.log")
    assert "127.0.0.1:9" in log.read_text()
    assert "made-up" not in log.read_text() + str(refusal.value)


def test_a_commit_gives_hidden_tests_and_a_solution(project):
    keys = {"repo": Repo(project, "old"), "hidden": Commit("fix"), "expect": [graders.build("tests", True)]}
    assert outputs(case(solution=Commit("fix"), **keys), "ls")[0] == ["AGENTS.md\ncalc.py\nlock"]
    (project / "wrong.sh").write_text("echo >> calc.py")
    with pytest.raises(UsageError, match="solution"):
        outputs(case(solution=project / "wrong.sh", **keys))


def test_a_service_that_never_gets_ready_is_refused_with_its_log(project, backend):
    services = {"db": Service("echo no config; sleep 60", "false", ready_seconds=0.3)}
    expected = "(?s)not ready.*no config" if backend == "bubblewrap" else "cannot listen under nono"
    with pytest.raises(UsageError, match=expected):
        outputs(case(services=services))


def test_two_trials_see_the_same(project, backend, scratch):
    line = "pwd; echo $HOME $TMPDIR; ls -l . ~; hostname"
    assert outputs(case(repo=Repo(project, "old")), line)[0] == outputs(case(repo=Repo(project, "old")), line)[0]


AGENT = """#!/bin/sh
python3 -c 'import os, urllib.request as r; r.urlopen(r.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions",
    b"{\\"model\\": \\"scripted\\", \\"messages\\": []}",
    {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]})).read()'
cat *.md calc.py; echo > out.log; echo >> calc.py
"""
SUITE = """
[defaults]
agent = "command"
model = "openai/scripted"
executable = "../agent.sh"
command = "{executable}"

[cases.a]
prompt = "Show your instructions."
repo = { path = ".", commit = "old" }
setup = "echo made > made.txt"
expect.contains = ["new", "a - b"]
expect.changed_only = ["calc.py"]
expect.command = "test -f out.log"
"""


def test_each_side_gets_the_same_code_and_its_own_project_files(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    (project / "suite.toml").write_text(SUITE.replace("[defaults]", f'[defaults]\nbase_url = "{server.url}"'))
    (project.parent / "agent.sh").write_text(AGENT)
    (project.parent / "agent.sh").chmod(0o755)

    def steelyard(*words):
        command = [sys.executable, "-m", "steelyard", *words, "--json"]
        done = subprocess.run(command, cwd=project, capture_output=True, text=True)
        assert done.stdout, done.stderr
        return [target["pass_rate"] for target in json.loads(done.stdout)["targets"].values()]

    assert steelyard("run", "suite.toml", "--against", "HEAD", "--repeats", "1") == [0, 1]
    assert steelyard("run", "suite.toml") == [1]
    assert steelyard("grade", "latest") == [1]


def test_submodules_and_large_files_come_with_their_content(project, tmp_path):
    git(tmp_path, "clone", "-q", project, "library")
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "library", "library")
    oid = hashlib.sha256(b"large").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 5\n"
    commit(project, {"data.bin": pointer})
    (project / ".git/info/attributes").write_text("*.bin -filter")
    one = case(repo=Repo(project, commit(project, {".gitattributes": "*.bin filter=lfs"})))
    with pytest.raises(UsageError, match="git lfs fetch"):
        outputs(one)
    stored = project / ".git/lfs/objects" / oid[:2] / oid[2:4] / oid
    stored.parent.mkdir(parents=True)
    stored.write_bytes(b"large")
    assert outputs(one, "cat data.bin library/lock; git status -s")[0] == ["large2"]


def test_a_regraded_check_that_lacks_a_large_ignored_file_is_an_error_and_no_failure(project):
    def target(prompt, workspace):
        sizes = {"small": 10, "large": 3_000_000, "wrong": 3_000_000}
        name = "other.log" if prompt == "wrong" else "build.log"
        (workspace / name).write_bytes(bytes(sizes[prompt]))

    check = graders.command("test -f build.log")
    cases = [Case(name, name, [check], repo=Repo(project, "old")) for name in ("small", "large", "wrong")]
    result = run(cases, target)
    assert {trial.case: trial.outcome for trial in result.trials()} == {
        "small": "pass",
        "large": "pass",
        "wrong": "fail",
    }
    again = {trial.case: trial for trial in regrade(result, cases).trials()}
    assert {name: trial.outcome for name, trial in again.items()} == {
        "small": "pass",
        "large": "error",
        "wrong": "fail",
    }
    assert "the larger files that git ignores" in again["large"].error.message


def test_a_regraded_check_that_lacks_a_services_data_is_an_error_and_no_failure(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    if not Sandbox(Options()).backend.has_own_network:
        pytest.skip("needs bubblewrap")

    def target(prompt, workspace):
        (workspace.parent / "tmp/row").write_text("stored")

    cases = [Case("a", "Store it.", [graders.command("test -f $TMPDIR/row")], services={"db": Service("sleep 60")})]
    result = run(cases, target)
    assert [trial.outcome for trial in result.trials()] == ["pass"]
    (again,) = regrade(result, cases).trials()
    assert "what the target stored in the services" in again.error.message
