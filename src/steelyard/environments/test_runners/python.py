"""pytest and unittest."""

import re

import msgspec

from steelyard.environments.test_results import TestRun
from steelyard.environments.test_runners import junit
from steelyard.environments.test_runners.base import FOLDER, Reports, Runner, call_of

_PYTEST_FLAGS = f"--junitxml={FOLDER}/{junit.REPORT} -o junit_family=xunit1 --maxfail=0 --continue-on-collection-errors"
"""pytest expands the variable itself. Only the older family of reports names each test's file."""
_UNITTEST_REPORTER = "test_unittest_reporter.py"
_PYTEST_CALL = call_of(r"(?:(?:python[\d.]*|coverage)(?: +[^\s;&|]+)*? +-m +pytest|py\.?test|\$[({]PYTEST[)}])(?! *\()")
_END_OF_LOOP = re.compile(r"(?:^|;)\s*done\b", re.MULTILINE)


def repeats_pytest(shell_text: str) -> bool:
    """Whether some shell lines may run pytest more than once."""
    calls = len(_PYTEST_CALL.findall(shell_text))
    return calls > 1 or (calls == 1 and _END_OF_LOOP.search(shell_text) is not None)


def _with_own_report(call: re.Match[str], report: str) -> str:
    """A line that only continues a list of packages to install is no call."""
    before = call.string[: call.end()].replace("\\\n", " ")
    command = re.split(r"[;&|\n]", before)[-1]
    if "install" in command.split():
        return call[0]
    return f'{call[0]} --junitxml="{report}"'


def _read_unittest(reports: Reports, run: TestRun) -> None:
    for report in reports.of("unittest"):
        reported = msgspec.json.decode(report, type=TestRun)
        run.broken |= reported.broken
        run.tests |= reported.tests


PYTEST = Runner(
    "pytest",
    re.compile(r"(?i)\bpy\.?test\b(?![./_-])"),
    read=lambda reports, run: None,  # JUnit is read after any command
    variables={"PYTEST_ADDOPTS": _PYTEST_FLAGS},
)
REPEATED_PYTEST = Runner(f"{junit.REPORT}-pytest", _PYTEST_CALL, PYTEST.read, _with_own_report)
"""Keeps one run from overwriting another's report. A single run is given no flag, since tests may read `sys.argv`."""
UNITTEST = Runner(
    "unittest",
    re.compile(r"(?<!\S)-m ?unittest(?![\w.])"),
    _read_unittest,
    lambda call, report: f'"{FOLDER}/{_UNITTEST_REPORTER}" "{report}"',
    programs=(_UNITTEST_REPORTER,),
)
