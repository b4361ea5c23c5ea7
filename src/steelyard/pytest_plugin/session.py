"""The hooks of a session in which --steelyard was given."""

import shlex
from pathlib import Path

import pytest

from steelyard.api.suite_files import SuiteChoice
from steelyard.cli import flags, run
from steelyard.cli.verbs import build_parser
from steelyard.core.errors import UsageError
from steelyard.core.options import Options
from steelyard.pytest_plugin.items import SCORE, CaseItem, SuiteCollector
from steelyard.pytest_plugin.names import is_suite_name
from steelyard.suites.data_files import SUFFIXES


class Plugin:
    """Collects suites, and prints their comparisons at the end."""

    def __init__(self, config: pytest.Config) -> None:
        if config.getoption("dist", "no") != "no":
            raise pytest.UsageError("with -n, every worker would run the whole suite; use --steelyard-args='-j N'")
        config.addinivalue_line("markers", "steelyard: a case or the gate of a Steelyard suite")
        self._choice, self._options = _read_flags(config.getoption("steelyard_args"))
        self._suites: list[SuiteCollector] = []

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> SuiteCollector | None:
        is_named = parent.session.isinitpath(file_path) and file_path.name.lower().endswith((".toml", *SUFFIXES))
        if not (is_named or is_suite_name(file_path, parent.config)):
            return None
        suite = SuiteCollector.from_parent(parent, path=file_path, choice=self._choice, options=self._options)
        self._suites.append(suite)
        return suite

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """A gate covers whichever cases run, so no selection can leave it out."""
        last = {item.suite: place for place, item in enumerate(items) if isinstance(item, CaseItem)}
        for suite, place in sorted(last.items(), key=lambda entry: -entry[1]):
            if suite.gate is not None and suite.gate not in items:
                items.insert(place + 1, suite.gate)

    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """A case that was scored passes as a test whatever its score, so it is not called PASSED."""
        if report.when == "call" and report.passed and (score := dict(report.user_properties).get(SCORE)):
            return "passed", ".", f"SCORED {score}"
        return None

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for suite in self._suites:
            if summary := suite.summary():
                terminalreporter.section(f"steelyard: {suite.nodeid}")
                terminalreporter.write_line(summary)


def _read_flags(text: str) -> tuple[SuiteChoice, Options]:
    try:
        args = build_parser(["run"]).parse_args(["run", "SUITE", *shlex.split(text)])
    except (SystemExit, ValueError):
        raise pytest.UsageError(f"--steelyard-args takes flags of `steelyard run`, not: {text}") from None
    if args.dry_run or args.no_artifact or args.case:
        raise pytest.UsageError("--steelyard-args takes no --dry-run, --no-artifact or --case; use --co and -k")
    if args.json:
        raise pytest.UsageError("--steelyard-args takes no --json; afterwards, use steelyard show --json")
    try:
        return run.suite_choice(args), flags.options(args)
    except UsageError as error:
        raise pytest.UsageError(f"--steelyard-args: {error}") from None
