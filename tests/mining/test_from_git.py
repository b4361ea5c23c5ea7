"""Mining a history, and running what comes of it."""

import json
import signal
import tomllib
from pathlib import Path

import pytest

from steelyard import Case, Commit, Model, Repo, UsageError, init_from_git, run
from steelyard.graders import tests
from steelyard.runs.repositories import Repositories

from support.cli import start, steelyard, write
from support.git import git, snapshot
from support.histories import BROKEN, FIXED, SUM, ZERO, checks, one_fix, record
from support.server import Say, fail

UNITTEST = "python3 -m unittest discover -s tests"


def suite(path="suite.toml"):
    return tomllib.loads(Path(path).read_text())


def test_only_commits_that_fix_a_test_are_kept_and_the_others_say_why(server):
    fix = one_fix('Make add give the sum\n\nIt must keep {{braces}}, a \\ and """quotes"""')
    double = FIXED + "def double(n):\n    return 2 * n\n"
    reasons = {
        record("Document", {"README.md": "Hello"}): "changes no test",
        record("Test more", {"tests/test_more.py": checks(SUM), "README.md": "Hi"}): "changes no source",
        record("Move", {"tests/test_more.py": None, "tests/test_sum.py": checks(SUM)}): "only moves files",
        record("Tidy", {"calc.py": FIXED + "\n", "tests/test_sum.py": checks(ZERO)}): "already pass",
        record("Try", {"calc.py": FIXED, "tests/test_sum.py": checks("calc.half(2)")}): "still fails",
        record(
            "Break", {"calc.py": double.replace(FIXED, BROKEN), "tests/test_sum.py": checks("calc.double(1) == 2")}
        ): "breaks tests/test_calc.py::Calc::test_1",
    }
    write("calc.py", "not committed")
    before = snapshot()

    mined = init_from_git("evals")

    assert mined.kept == [fix]
    assert all(reason in mined.dropped[commit] for commit, reason in reasons.items()), mined.dropped
    assert "is the first commit" in mined.dropped.values()
    assert {path: facts for path, facts in snapshot().items() if path != mined.path} == before
    assert suite(mined.path).keys() == {"every_case", "cases"}
    for content, outcome in (FIXED, "pass"), (BROKEN + "\n", "fail"):
        edit = Say(calls=[("write_file", {"path": "calc.py", "content": content})])
        server.script = lambda request, edit=edit: edit if len(request.messages) == 1 else "done"
        result = run(mined.path, Model("openai/mock", server.url), fresh=True)
        assert [trial.outcome for trial in result.trials()] == [outcome]
    assert 'keep {{braces}}, a \\ and """quotes"""' in server.requests[-1].messages[0]["content"]


def test_tests_run_twice_on_each_side_and_the_first_run_repeats_none(server, tmp_path_factory):
    one_fix()
    log = tmp_path_factory.mktemp("log") / "runs"
    done = steelyard("init", "--from-git", "--no-sandbox", "--test", f"echo >> {log}; {UNITTEST}", code=0)
    assert "[1/1] kept" in done.stderr
    assert "steelyard run suite.toml --agent claude-code" in done.stdout
    assert len(log.read_text()) == 4
    write("AGENTS.md", "Be thorough.\n")
    steelyard("run", "suite.toml", *server.flags, "--no-sandbox", "--against", "main")
    assert len(log.read_text()) == 4 + 2
    assert "exists" in steelyard("init", "--from-git", code=2).stderr


def test_a_flaky_test_makes_no_case_and_spoils_none(tmp_path_factory):
    log = tmp_path_factory.mktemp("log") / "runs"
    in_first_round = f"len(open('{log}').read()) % 4 == 1"
    record("Start", {"calc.py": BROKEN, "tests/test_calc.py": checks(ZERO)})
    flaky = record("Add luck", {"calc.py": BROKEN + "LUCK = 1", "tests/test_luck.py": checks(in_first_round)})
    fix = record("Make add give the sum", {"calc.py": FIXED, "tests/test_calc.py": checks(ZERO, SUM)})
    mined = init_from_git(test=f"echo >> {log}; {UNITTEST}", jobs=1, sandbox=False)
    assert mined.kept == [fix]
    assert "flaky" in mined.dropped[flaky]
    assert suite()["every_case"]["expect"]["tests"]["ignore"] == ["tests/test_luck.py::Calc::test_0"]


def test_a_change_of_test_runner_is_no_fix():
    record("Start", {"calc.py": FIXED, "ci.sh": "python3 -m tests.test_calc", "tests/test_calc.py": "assert True"})
    record("Move to unittest", {"ci.sh": UNITTEST, "tests/test_calc.py": checks(SUM)})
    assert "its tests already pass before it" in steelyard("init", "--from-git", "--test", "sh ci.sh", code=2).stderr


def test_a_merge_stands_for_a_branch_with_its_tests_and_its_fix_apart():
    record("Start", {"calc.py": BROKEN, "tests/test_calc.py": checks(ZERO)})
    git("switch", "--quiet", "--create", "topic")
    record("Show that add subtracts", {"tests/test_calc.py": checks(ZERO, SUM)})
    record("Make add give the sum", {"calc.py": FIXED})
    git("switch", "--quiet", "main")
    git("merge", "--quiet", "--no-ff", "--no-edit", "topic")
    assert init_from_git().kept == [git("rev-parse", "HEAD").strip()]
    (case,) = suite()["cases"].values()
    assert case["prompt"] == "Show that add subtracts\n\nMake add give the sum\n"


def test_a_shallow_clone_gives_what_it_has(capsys):
    boundary = one_fix()
    renamed = {"calc.py": None, "maths.py": FIXED, "tests/test_calc.py": None}
    last = record("Rename", renamed | {"tests/test_maths.py": checks(ZERO, SUM).replace("calc", "maths")})
    git("clone", "--quiet", "--depth=2", Path.cwd().as_uri(), "clone")
    mined = init_from_git("clone")
    assert mined.kept == [last]
    assert mined.dropped == {boundary: "its parent is not in this shallow clone"}
    assert "--unshallow" in capsys.readouterr().err
    assert "maths.py: def add(a, b)" in mined.path.read_text()


def test_a_renamed_go_test_is_not_declared_twice():
    test = "package calc\n\nfunc TestAdd(t *testing.T) {}\n"
    start = record("Start", {"calc.go": "package calc\n", "old_test.go": test})
    fix = record("Rename", {"old_test.go": None, "new_test.go": test})
    case = Case("a", "Add.", [tests()], repo=Repo(".", start), hidden=Commit(fix))
    hidden = Repositories().localized(case).hidden
    assert {path.name: path.read_text() for path in hidden.iterdir()} == {
        "old_test.go": "package calc\n",
        "new_test.go": test,
    }


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_what_was_confirmed(stop):
    record("Start", {"calc.py": "", "tests/test_slow.py": checks("True")})
    record("Wait", {"calc.py": "import time", "tests/test_slow.py": checks("calc.time.sleep(100)")})
    record("Hurry", {"tests/test_slow.py": None})
    fix = one_fix()
    with start("init", "--from-git", "-j1") as process:
        next(line for line in process.stderr if "kept" in line)
        process.send_signal(stop)
        assert "Wrote suite.toml" in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert [case["solution"]["commit"] for case in suite()["cases"].values()] == [fix[:12]]


def test_a_model_rewrites_the_prompt_without_seeing_the_fix(server, capsys):
    one_fix()
    server.script = lambda request: "Adding 1 and 2 should give 3. Use return sum([a, b])."
    steelyard("init", "--from-git", "--rewrite-with", "openai/mock", "--base-url", server.url, code=0)
    assert [case["prompt"] for case in suite()["cases"].values()] == ["Adding 1 and 2 should give 3."]
    asked = json.dumps(server.requests[-1].body)
    assert SUM in asked
    assert "sum([" not in asked
    server.script = lambda request: fail(400) if "draft" in request.prompt else "ok"
    init_from_git("own.toml", rewrite_with=Model("openai/mock", server.url))
    assert "keeps its own message" in capsys.readouterr().err
    assert "Make add give the sum" in Path("own.toml").read_text()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"setup": "echo no index; false"}, "no index"),
        ({"test": "true"}, "{junit}"),
        ({"last": 1}, "no commit makes a case, of the 1 that were read; nothing was written. Read further back"),
        ({"last": 0}, "--last"),
        ({"test": " "}, "--test"),
    ],
)
def test_nothing_is_written_without_a_case(keywords, message):
    one_fix()
    record("Nothing")
    with pytest.raises(UsageError) as refusal:
        init_from_git(**keywords)
    assert message in str(refusal.value)
    assert not Path("suite.toml").exists()


def test_flags_that_would_have_no_effect_are_refused():
    assert "--last needs --from-git" in steelyard("init", "--last", "5", code=2).stderr
    with pytest.raises(UsageError, match="needs a git checkout"):
        init_from_git()
    git("init", "--quiet")
    with pytest.raises(UsageError, match="no commits"):
        init_from_git()
