"""`code_tests` and `math`."""

from pathlib import Path

import pytest

from steelyard import Case, UsageError, run
from steelyard.graders import build, code_tests, math

PROMPT = 'import math\n\n\ndef side(area):\n    """The side of a square."""\n'
TESTS = "def check(candidate):\n    assert candidate(9) == 3\n    assert candidate(16) == 4\n"
SIDE = code_tests(TESTS, entry_point="side", prompt=PROMPT)
WHOLE = "def side(area):\n    return math.isqrt(area)\n"


def trials(pairs, **keys):
    cases = [Case(str(n), str(n), [grader], **keys) for n, (grader, _) in enumerate(pairs)]

    async def reply(prompt):
        return pairs[int(prompt)][1]

    return sorted(run(cases, {"t": reply}, artifact=False)["t"].trials, key=lambda trial: int(trial.case))


def test_completions_and_whole_functions_pass():
    replies = [
        "    root = math.isqrt(area)\n    return root\n",
        "root = math.isqrt(area)\n    return root",
        "```python\nroot = math.isqrt(area)\nreturn root\n```",
        "    return math.isqrt(area)\n```\nThat is all.\n",
        f"Here:\n```python\n{WHOLE}\nif __name__ == '__main__':\n    input()\n```\nUse it so:\n```python\nside(4)\n```",
        f"from __future__ import annotations\n{WHOLE}print('x' * 1_000_000)",
    ]
    assert [trial.scores[0].reason for trial in trials([(SIDE, reply) for reply in replies])] == [
        "passed the tests"
    ] * 6


def test_stubs_exits_and_endless_loops_fail():
    secret = Path("secret.txt").resolve()
    secret.write_text("3")
    reasons = {
        "    return 3": "AssertionError at: assert candidate(16) == 4",
        "    import sys; sys.exit(0)": "SystemExit",
        "    import os; print('passed', flush=True); os._exit(0)": "exited with 0 before the tests had finished",
        f"{WHOLE}open('{secret}')": "FileNotFoundError",
        f"import no_such_package\n{WHOLE}": "ModuleNotFoundError",
        f"def check(candidate): pass\n{WHOLE.replace('math.isqrt(area)', '0')}": "AssertionError",
        "I cannot do that.": "SyntaxError",
        "": "no code",
    }
    for trial, reason in zip(trials([(SIDE, reply) for reply in reasons]), reasons.values(), strict=True):
        assert trial.outcome == "fail"
        assert reason in trial.scores[0].reason
    (endless,) = trials([(SIDE, "    while True: pass")], test_seconds=2)
    assert endless.outcome == "fail"


def test_every_style_of_test_is_run():
    styles = [
        ["assert one() == 1"],
        "async def test_one():\n    assert one() == 1",
        "def test_one():\n    assert one() == 1",
        "if __name__ == '__main__':\n    assert one() == 1",
        "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(one(), 1)\nunittest.main()",
        "from unittest import mock\n@mock.patch('os.sep', '/')\ndef test_one():\n    assert one() == 1",
        "def test_one():\n    return one() == 1",
        "import sys, pytest\ndef test_one():\n    assert one() == 1\nsys.exit(pytest.main([__file__]))",
        "class Base:\n    def test(self): assert one() == self.n\n"
        "class TestOne(Base):\n    def setup_method(self): self.n = 1",
    ]
    pairs = [(code_tests(tests), f"def one(): return {value}") for tests in styles for value in (1, 2)]
    lacking = code_tests("import no_such_package\nassert one()"), "def one(): return 1"
    yielding = code_tests("def test_one():\n    yield\n    assert one() == 1"), "def one(): return 2"
    outcomes = [trial.outcome for trial in trials([*pairs, lacking, yielding])]
    assert outcomes == ["pass", "fail"] * len(styles) + ["error", "error"]


UNIT = "import unittest\nclass T(unittest.TestCase):\n    def test_other(self): pass\n"
SKIPPING = "import unittest\ndef one(): raise unittest.SkipTest('later')"


def test_only_the_tests_may_skip_or_end_early():
    in_test = f"{UNIT}    def test(self): self.assertEqual(one(), 1)"
    right = "def one(): return 1"
    expected = [
        (in_test, SKIPPING, "fail"),
        (in_test, "import unittest\none = lambda: unittest.TestCase().skipTest('')", "fail"),
        (in_test, "import functools, unittest\none = functools.partial(unittest.TestCase().skipTest, '')", "fail"),
        (f"{UNIT}    def test(self):\n        with self.subTest(): assert one() == 1", SKIPPING, "fail"),
        (f"{UNIT}    def test(self):\n        with self.subTest(): assert one() == 2", right, "fail"),
        (f"{UNIT}    @classmethod\n    def setUpClass(cls): assert one() == 1", SKIPPING, "fail"),
        (f"{UNIT}    @unittest.expectedFailure\n    def test(self): assert one() == 1", right, "fail"),
        ("def test_one(): assert one() == 1", SKIPPING, "fail"),
        ("assert one() == 1", "from sys import exit as one", "fail"),
        (f"{UNIT}    def test(self): self.skipTest('no GPU')", right, "pass"),
        (f"{UNIT}    @unittest.skip('no GPU')\n    def test(self): assert one() == 2", right, "pass"),
        ("from unittest import skip\n@skip('no GPU')\ndef test_one(): assert one() == 1", right, "error"),
        (f"{UNIT}    def setUp(self): self.skipTest('no GPU')", right, "error"),
        (f"{UNIT}    def test(self): import no_such_package", right, "error"),
    ]
    got = trials([(code_tests(tests), reply) for tests, reply, _ in expected])
    assert [trial.outcome for trial in got] == [outcome for _, _, outcome in expected]


def test_the_tested_function_is_found_among_several_blocks():
    def fenced(*blocks):
        return "\nAnd:\n".join(f"```python\n{block}\n```" for block in blocks)

    outcomes = {
        fenced("def one(): return 1", "def test_one(): assert one() == 1"): "pass",
        fenced("def half(): return 0.5", "def one(): return 2 * half()", "input()"): "pass",
        fenced("def one(): return 1", "def one(): return 2"): "fail",
        fenced('def one():\n    """Use:\n    ```\n    one()\n    ```\n    """\n    return 1'): "pass",
    }
    got = trials([(code_tests("assert one() == 1"), reply) for reply in outcomes])
    assert [trial.outcome for trial in got] == list(outcomes.values())


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (TESTS, "would check nothing"),
        (f"print('ready')\n{TESTS}", "nothing calls check"),
        ("assert (", "not valid Python"),
        ("def test_it(tmp_path):\n    assert f()", "takes arguments"),
        ({"test": TESTS}, 'Did you mean "tests"'),
    ],
)
def test_tests_that_cannot_fail_a_reply_are_refused(value, message):
    with pytest.raises(UsageError, match=message):
        build("code_tests", value)


def test_a_run_records_the_sandbox_that_it_tried():
    result = run([Case("c", "?", [SIDE])], {"t": lambda prompt: WHOLE}, artifact=False)
    assert result.manifest.notes.sandbox


def test_mathematical_equality():
    pytest.importorskip("math_verify")
    expected = [
        (r"\frac{\sqrt{2}}{2}", r"So $\boxed{\dfrac{1}{\sqrt2}}$.", "pass"),
        ("(x+1)^2", "The answer is $x^2 + 2x + 1$.", "pass"),
        (r"\frac12", "Final answer: 0.5", "pass"),
        (r"We get $\boxed{2\pi}$.", "Therefore the area is\n\\[\n\\pi \\cdot 2.\n\\]", "pass"),
        ("1, -2", r"$x = \boxed{-2}$ or $x = \boxed{1}$", "pass"),
        ("3", r"First \boxed{2}. No, that slipped: \boxed{3}", "pass"),
        ("3", r"\boxed{2} or \boxed{3}", "fail"),
        ("3", "The answer is not $3$.", "fail"),
        ("3", "The answer is 2 or 3.", "fail"),
        ("3", r"It is not $\boxed{3}$.", "fail"),
        ("3", r"$\boxed{3}$ is wrong.", "fail"),
        ("3", r"\boxed{3}. Wait, that is wrong. The answer is 4.", "fail"),
        ("4", r"\boxed{3}. Wait, that is wrong. The answer is 4.", "pass"),
        ("3", r"\boxed{3}. Let me recompute to be sure. It holds.", "pass"),
        ("3", r"\boxed{3 \text{ million}}", "fail"),
        ("2500000", r"\boxed{2.5\,\text{million dollars}}", "pass"),
        ("3", r"\boxed{3 \text{ miles}}", "pass"),
        ("3", r"\boxed{3", "fail"),
        ("[2, 5)", r"\boxed{(2, 5)}", "fail"),
        ("3", "", "fail"),
        ("0.0000001", r"\boxed{0.0000002}", "fail"),
        (r"\frac{1}{30}", r"\boxed{0.033333}", "pass"),
        ("52_8", r"\boxed{52_9}", "fail"),
        ("52_8", r"\boxed{52_{8}}", "pass"),
    ]
    got = trials([(math(gold), reply) for gold, reply, _ in expected])
    assert [trial.outcome for trial in got] == [outcome for _, _, outcome in expected]


def test_a_scale_that_the_question_asks_for_is_a_unit():
    pytest.importorskip("math_verify")
    case = Case("people", "How many million live there?", [math("3")])
    result = run([case], {"t": lambda prompt: r"\boxed{3 \text{ million}}"}, artifact=False, isolate=False)
    assert result["t"].trials[0].outcome == "pass"


def test_a_comparison_without_end_is_an_error_and_the_next_one_works():
    pytest.importorskip("math_verify")
    (endless,) = trials([(math("3"), r"\boxed{9^{9^{9^{9}}} + 1}")])
    assert "within 5 s" in endless.error.message
    assert trials([(math("3"), r"\boxed{1 + 2}")])[0].outcome == "pass"


def test_pytests_own_checks_give_a_python_graders_verdict():
    def failing(evidence):
        if evidence.output != "1":
            pytest.fail("not one")

    def raising(evidence):
        with pytest.raises(ValueError, match="int"):
            int(evidence.output)

    def skipping(evidence):
        pytest.skip("later")

    got = trials([(failing, "1"), (failing, "2"), (raising, "x"), (raising, "2"), (skipping, "1")])
    assert [trial.outcome for trial in got] == ["pass", "fail", "pass", "fail", "error"]
    assert got[1].scores[0].reason == "not one"
