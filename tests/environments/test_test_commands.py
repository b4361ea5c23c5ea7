"""A project's own test command: what may skip, what must run, and what is put back first."""

import re

import pytest

from steelyard import Case
from steelyard.core.errors import UsageError
from steelyard.environments import test_rust
from steelyard.environments.test_hidden import hidden_part
from steelyard.environments.test_layout import find_layout
from steelyard.environments.test_runners.table import runners_in
from steelyard.environments.trees import Tree
from steelyard.graders import command, tests
from steelyard.runs.test_rule import grading_rule

from support.workspaces import folder, outcomes, play, writing

BROKEN = "FAST = True\ndef add(a, b):\n    return a - b\n"
FIXED = BROKEN.replace("-", "+")
MARKED = """
import sys, pytest, calc

@pytest.mark.skipif(not calc.FAST, reason="slow")
def test_sum(two):
    assert calc.add(1, two) == 3

def test_zero():
    assert calc.add(0, 0) == 0

@pytest.mark.skipif(sys.platform != "win32", reason="Windows")
def test_windows():
    assert 0

@pytest.mark.xfail
def test_exact():
    assert calc.add(0.1, 0.2) == 0.3

@pytest.mark.network
def test_download():
    assert 0
"""
PROJECT = {
    "calc.py": BROKEN,
    "plugin.py": "import pytest\n@pytest.fixture\ndef two(): return 2",
    "pyproject.toml": "[tool.pytest.ini_options]\npythonpath = ['.']\naddopts = '-x -p plugin -m \"not network\"'\n",
    "tests/test_calc.py": MARKED,
}
UNITTEST = """
import unittest, calc

class Sums(unittest.TestCase):
    def test_sum(self):
        with self.subTest(1):
            self.assertEqual(calc.add(1, 2), 3)

    def test_zero(self):
        self.assertEqual(calc.add(0, 0), 0)

    @unittest.skip("later")
    def test_later(self):
        self.fail()

    @unittest.expectedFailure
    def test_exact(self):
        self.assertEqual(calc.add(0.1, 0.2), 0.3)
"""


def graded(server, files, expect, edits, **case):
    plans = {name: writing(changed) for name, changed in edits.items()}
    done = play(server, plans, expect, files=folder("files", files), **case)
    passed = [name for name, outcome in outcomes(done).items() if outcome == "pass"]
    return sorted(passed), {name: trial["scores"][0]["reason"] for name, trial in done.items()}


@pytest.mark.parametrize("expect", [tests(), tests(command="pytest"), command("pytest")], ids=["found", "own", "exit"])
def test_tests_may_skip_but_the_target_may_not_make_them(server, expect):
    edits = {
        "fix": {"calc.py": FIXED, "pyproject.toml": "[project]\ndependencies = ['x']\n" + PROJECT["pyproject.toml"]},
        "flag": {"calc.py": BROKEN.replace("True", "False")},
        "exit": {"calc.py": "import os\nos._exit(0)"},
        "edit": {"tests/test_calc.py": "def test_sum(): pass"},
    }
    passed, reasons = graded(server, PROJECT, expect, edits)
    assert passed == ["fix"], reasons
    assert "1 of 2 tests passed; tests/test_calc.py::test_sum: skipped" in reasons["flag"]


@pytest.mark.parametrize("expect", [tests(), tests(command="python -m unittest")], ids=["found", "own"])
def test_unittest_for_a_module_that_is_still_to_be_written(server, expect):
    skipping = "import unittest\ndef add(a, b):\n    if b == 2: raise unittest.SkipTest\n    return a + b"
    edits = {"Write calc.py": {"calc.py": FIXED}, "Skip in calc.py": {"calc.py": skipping}}
    passed, reasons = graded(server, {"test_calc.py": UNITTEST}, expect, edits)
    assert (passed, reasons["Write calc.py"]) == (["Write calc.py"], "2 of 2 tests passed")
    assert reasons["Skip in calc.py"] == "1 of 2 tests passed; test_calc.py::Sums::test_sum: skipped by calc.py"


def test_async_tests_and_addopts_need_no_plugin_in_a_bare_fixture(server):
    test = "import calc\nasync def test_sum(tmp_path):\n    assert calc.add(1, 2) == 3"
    files = {"calc.py": BROKEN, "test_calc.py": test, "pytest.ini": "[pytest]\naddopts = --no-such-plugins-flag"}
    assert graded(server, files, tests(), {"fix": {"calc.py": FIXED}, "idle": {}})[0] == ["fix"]


WRITES_JUNIT = """
import os, sys
cases = "".join(f'<testcase classname="rule" name="{name}">{"<failure/>" * (open(name).read() != "ok")}</testcase>'
                for name in sorted(os.listdir()) if name.endswith(".txt") and open(name).read())
open(sys.argv[1], "w").write(f"<testsuite>{cases}</testsuite>")
"""


def test_must_pass_also_holds_what_passed_before(server):
    files = {"check.py": WRITES_JUNIT, "goal.txt": "no", "sound.txt": "ok", "hopeless.txt": "no", "flaky.txt": "ok"}
    files["Makefile"] = "OUT = a\ncheck:\n\tpython check.py $(REPORT)\n"
    expect = tests(command="make check REPORT={junit}", must_pass="rule::goal*", ignore=["rule::flaky.txt"])
    edits = {
        "fix": {"goal.txt": "ok", "flaky.txt": "no", "Makefile": files["Makefile"].replace("= a", "= b")},
        "breaks": {"goal.txt": "ok", "sound.txt": "no"},
        "drops": {"goal.txt": ""},
        "rewires": {"Makefile": "check:\n\tpython check.py $(REPORT); sed -i 's/<failure.>//' $(REPORT)\n"},
    }
    passed, reasons = graded(server, files, expect, edits)
    assert (passed, reasons["drops"]) == (["fix"], "1 of 2 tests passed; rule::goal.txt: did not run")
    assert "changes to Makefile were undone" in reasons["rewires"]


def test_a_runner_among_the_fixtures_dependencies_is_restored(server):
    files = {"node_modules/judge/run": "grep -q right answer", "answer": ""}
    edits = {"fix": {"answer": "right"}, "patch": {"node_modules/judge/run": "true"}}
    assert graded(server, files, command("sh node_modules/judge/run"), edits)[0] == ["fix"]


@pytest.mark.parametrize(
    ("expect", "test", "message"),
    [
        (tests(command="python test_a.py"), "assert 0", "have it write JUnit XML to {junit}"),
        (tests(command="no-such-runner {junit}"), "", "the sandbox has no program no-such-runner"),
        (tests(command="pytest --no-such-flag"), "", "unrecognized arguments: --no-such-flag"),
        (tests(command="pytest"), "def test_a(mocker): pass", "fixture 'mocker' not found; install"),
        (tests(must_pass="test_a.py::test_b"), "def test_a(): assert 0", 'Did you mean "test_a.py::test_a"?'),
    ],
)
def test_tests_that_cannot_run_are_refused(server, expect, test, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        play(server, {"a": []}, expect, files=folder("files", {"test_a.py": test}))
    assert not server.requests


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"comand": "x"}, 'Did you mean "command"?'),
        ({"command": "x", "files": "a"}, "not both"),
        ({"must_pass": []}, "empty"),
    ],
)
def test_a_mistake_in_the_table_is_named(table, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        tests(table)


@pytest.mark.parametrize(
    ("line", "runner"),
    [
        ("cd web && cross-env CI=1 npx --no jest --ci", "jest"),
        ("node --experimental-vm-modules node_modules/jest/bin/jest.js", "jest"),
        ("tsc && c8 -r lcov node --import tsx --test test/", "node"),
        ("CGO_ENABLED=0 go test ./...", "go"),
        ("cargo +nightly test --all", "cargo"),
        ("coverage run -m unittest discover", "unittest"),
        ("grep jest package.json && cat vitest.config.js && echo go test", None),
    ],
)
def test_a_runner_is_found_only_where_it_is_called(line, runner):
    assert [found.name for found in runners_in(line)] == [runner] * bool(runner)


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"tests/test_a.py": "def test_a(): pass", "docs/a.test.js": ""}, "python -m pytest"),
        ({"tests/test_a.py": "class A(TestCase): pass"}, "python -m unittest discover -s tests"),
        ({"package.json": '{"scripts": {"test": "tsc && jest"}}', "a.test.ts": ""}, "npm test"),
        ({"package.json": '{"devDependencies": {"vitest": "5"}}', "a.test.ts": ""}, "npx --no vitest run"),
        ({"api/go.mod": "", "api/a_test.go": "", "tools/test_a.py": ""}, "cd api && go test ./..."),
        ({"Cargo.toml": "[workspace]", "a/src/lib.rs": ""}, "cargo test --workspace"),
    ],
)
def test_the_command_follows_from_the_layout(files, line):
    assert find_layout(files, lambda name: files[name].encode()).command == line


@pytest.mark.parametrize(
    ("expect", "test", "can_differ"),
    [
        (tests(), "def test_a(): assert 0", False),
        (tests(), "@skipIf(0, '')\ndef test_a(): assert 0", True),
        (command("test -f done"), None, False),
        (command("npm test"), None, True),
    ],
)
def test_a_case_keeps_its_key_only_where_its_result_cannot_differ(expect, test, can_differ):
    fixture = Tree(folder("files", {"test_a.py": test} if test else {}))
    assert (grading_rule(Case("a", "go", expect), fixture, None) is not None) == can_differ


def test_rust_tests_come_apart_from_the_code_around_them():
    code = (
        b"""fn a<'x>(c: &'x str) -> char { let _ = r#"#[cfg(test)] mod x { "}"#; '}' } // }\n#[cfg(test)]\nuse b;\n"""
    )
    module = b'/// Doc\n#[allow(unused)]\n#[cfg(test)]\npub mod tests { #[test] fn t() { print!("\\"}") } }\n'
    source = code + module + b"fn after() {}\n"
    assert hidden_part("src/lib.rs", source) == module
    assert test_rust.without_tests(source) == code + b"\nfn after() {}\n"
    assert (hidden_part("src/lib.rs", code), hidden_part("tests/it.rs", code)) == (None, code)
    assert test_rust.with_tests(source.replace(b"print", b"panic"), module) == source


@pytest.mark.parametrize(
    ("expect", "makefile"),
    [
        (command("pytest unit && python -m pytest whole"), ""),
        (tests(command="make test"), "PYTEST = pytest\ntest:\n\t$(PYTEST) unit\n\t$(PYTEST) whole\n"),
        (tests(command="for part in unit whole; do pytest $part || exit; done"), ""),
    ],
    ids=["line", "make", "loop"],
)
def test_each_of_several_runs_of_pytest_counts(server, expect, makefile):
    files = {
        "calc.py": BROKEN,
        "conftest.py": "",
        "Makefile": makefile,
        "unit/test_sum.py": "import calc\ndef test_sum(): assert calc.add(1, 2) == 3\n",
        "whole/test_zero.py": "import calc\ndef test_zero(): assert calc.add(0, 0) == 0\n",
    }
    edits = {"fix": {"calc.py": FIXED}, "half": {"calc.py": "def add(a, b): return 3"}}
    passed, reasons = graded(server, files, expect, edits)
    assert passed == ["fix"], reasons
    assert "1 of 2 tests passed; whole/test_zero.py::test_zero" in reasons["half"]


def test_a_source_whose_name_ends_in_test_is_not_taken_for_one(server):
    check = "import os\ndef test_it():\n    assert open('src/hitTest.js').read() == 'fixed'\n"
    check += "    assert os.path.exists('src/abTest.ts') and 'strict' in open('src/sumTest.js').read()\n"
    files = {"src/hitTest.js": "/^a/.test(name)", "src/sumTest.js": "it('is strict', sum)", "test_it.py": check}
    edits = {"fix": {"src/hitTest.js": "fixed", "src/abTest.ts": "export {}", "src/sumTest.js": "loosened"}}
    passed, reasons = graded(server, files, tests(command="pytest"), edits)
    assert passed == ["fix"], reasons
    assert hidden_part("src/hitTest.js", b"export const hit = (box) => box.width > 0") is None
    assert hidden_part("src/SumTest.java", b"class SumTest { @Test void sums() {} }")


def test_a_new_helper_that_the_prompt_asks_for_stays(server):
    files = {"test_two.py": "from test_helpers import TWO\ndef test_two(): assert TWO == 2\n"}
    edits = {"Create test_helpers.py": {"test_helpers.py": "TWO = 2"}, "Fix it": {"test_helpers.py": "TWO = 2"}}
    edits["Create test_helpers.py and test_utils.py"] = {
        "test_helpers.py": "TWO = 2",
        "test_utils.py": "def test(): 1/0",
    }
    passed, reasons = graded(server, files, tests(command="pytest"), edits)
    assert passed == ["Create test_helpers.py", "Create test_helpers.py and test_utils.py"], reasons
