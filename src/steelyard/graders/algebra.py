"""The `math` grader: mathematical equality of LaTeX.

math-verify can compute without end, so it runs in a process of its own, which ends when a comparison uses up its time.
"""

import atexit
import functools
import importlib.util
import json
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from steelyard.core.errors import TrialError, missing_extra
from steelyard.core.grader import Evidence, Grader, Verdict
from steelyard.core.secrets import clip
from steelyard.graders import scales
from steelyard.graders.arguments import Text, texts
from steelyard.graders.latex import final_expression, last_boxes
from steelyard.graders.offload import in_background
from steelyard.host.threads import in_thread

_CPU_SECONDS = 5
_PROGRAM = Path(__file__).with_name("programs") / "compare_math.py"
_SPACING = re.compile(r"\s|\\[,;! ]|\\left\b|\\right\b")
_SCALE_AS_TEXT = re.compile(rf"(?<=\d)[\s\\,;~]{{0,6}}\\(?:text|mathrm|mbox)\{{ *({scales.SCALE})[a-z ]{{0,30}}\}}")


class _Comparer:
    """The process that compares. It starts when first needed, and again after it has ended."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()
        atexit.register(self._stop)

    def equal(self, accepted: Sequence[str], given: str) -> bool:
        """Whether an expression equals one of the accepted. Blocks."""
        with self._lock:
            process = self._process = self._process or self._start()
            assert process.stdin
            assert process.stdout
            with suppress(BrokenPipeError):
                print(json.dumps([accepted, given, _CPU_SECONDS]), file=process.stdin, flush=True)
            if reply := process.stdout.readline():
                return bool(json.loads(reply))
            code = process.wait()
            self._stop()
        if code == -signal.SIGPROF:
            raise TrialError("grader", f'math could not compare "{clip(given)}" within {_CPU_SECONDS} s')
        raise TrialError("grader", f"math-verify ended with exit code {code}")

    @staticmethod
    def _start() -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [sys.executable, "-P", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"PYTHONPATH": ":".join(filter(None, sys.path))},  # it reads a model's text, so it gets no keys
            text=True,
        )

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()


_comparer = _Comparer()


def math(*accepted: Text | Sequence[Text]) -> Grader:
    """The reply's final answer is mathematically equal to one of these, which are LaTeX or worked solutions."""
    if not _is_installed():
        raise missing_extra("the math check", "math")
    return Grader("math", tuple(map(_result_of, texts("math", accepted))), _math)


@functools.cache
def _is_installed() -> bool:
    return importlib.util.find_spec("math_verify") is not None


def _result_of(expected: str) -> str:
    return ", ".join(last_boxes(expected)) or expected.strip().removeprefix("$").strip("$")


async def _math(accepted: tuple[str, ...], evidence: Evidence) -> Verdict:
    given = await in_background(lambda: final_expression(evidence.output))
    wanted = clip(" or ".join(accepted))
    if not given:
        return False, f"found no answer, expected {wanted}"
    is_written_alike = _SPACING.sub("", given) in [_SPACING.sub("", expected) for expected in accepted]
    if is_written_alike or await in_thread(lambda: _is_equal(accepted, given, evidence)):
        return True, f"read {clip(given)}"
    return False, f"read {clip(given)}, expected {wanted}"


def _is_equal(accepted: tuple[str, ...], given: str, evidence: Evidence) -> bool:
    """math-verify would drop the "million" of `3 \\text{ million}` as a unit, which it is only where that was asked."""

    def multiplied(scale: re.Match[str]) -> str:
        factor = scales.factor(scale[1])
        return "" if factor in scales.asked_in(scales.question_of(evidence)) else rf" \times ({factor})"

    amounts = [_SCALE_AS_TEXT.sub(multiplied, expected) for expected in accepted]
    return _comparer.equal(amounts, _SCALE_AS_TEXT.sub(multiplied, given))
