"""A suite as tests: one for each case, and one for the gate. They share one run."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import pytest
from msgspec.structs import replace

from steelyard.api.evaluation import Interrupted, evaluate
from steelyard.api.frontend import Frontend
from steelyard.api.result import Result
from steelyard.api.suite_files import SuiteChoice, open_suite, read
from steelyard.core.errors import UsageError
from steelyard.core.options import Options
from steelyard.core.text import safe
from steelyard.core.trial import TrialSummary
from steelyard.reports import exit_codes
from steelyard.runs.results import Arm
from steelyard.suites.sides import two_folders

SCORE = "steelyard"
"""The property that holds a case's passes, as JUnit XML has it too."""
_MOST_TESTS = 10_000
"""A suite with more cases has one test for them all, as pytest keeps about 4 kB for each test."""
_MOST_ERRORS_SHOWN = 20


class _Collected(Frontend):
    """Keeps a run's messages for pytest's summary."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def say(self, message: str) -> None:
        self.messages.append(safe(message))

    def warn(self, message: str) -> None:
        self.say(f"warning: {message}")


class SuiteCollector(pytest.File):
    """One suite."""

    def __init__(self, *, choice: SuiteChoice, options: Options, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._choice = choice
        self._options = options
        self._case_count = 0
        self._frontend = _Collected()
        self._result: Result | None = None
        self.gate: GateItem | None = None

    def collect(self) -> Iterator[pytest.Item]:
        try:
            file = read(self._candidates_file(), self._choice)
        except UsageError as error:
            raise self.CollectError(safe(f"error: {error}")) from None
        self.add_marker("steelyard")
        ids = [case.id for case in file.cases]
        self._case_count = len(ids)
        name_of_all = _unused_name("cases", ids)
        is_one_test = len(ids) > _MOST_TESTS and not self._may_select_cases(name_of_all)
        if is_one_test:
            yield CaseItem.from_parent(self, name=name_of_all, case_id=None)
        else:
            for case_id in ids:
                yield CaseItem.from_parent(self, name=safe(case_id), case_id=case_id)
        if file.table.gate is not None or self._options.asks_for_gate:
            self.gate = GateItem.from_parent(self, name=_unused_name("gate", ids))
            if not is_one_test:
                self.gate.extra_keyword_matches.update(ids)
            yield self.gate

    def _candidates_file(self) -> Path:
        """Of two folders, the candidate's suite gives the cases and the gate."""
        if self._choice.baseline_root is None:
            return self.path
        return two_folders(self.path, self._choice.baseline_root, self._choice.candidate_root)[0]

    def _may_select_cases(self, name_of_all: str) -> bool:
        """Whether the command chooses among tests by their names."""
        config = self.config
        named = {argument.partition("::")[2] for argument in config.args}
        names_a_case = bool(named - {"", name_of_all})
        return names_a_case or any(config.getoption(option, None) for option in ("keyword", "deselect", "lf"))

    def summary(self) -> str | None:
        """The run's messages and report, if it ran."""
        return None if self._result is None else "\n".join([*self._frontend.messages, self._result.render()])

    def result(self) -> Result:
        """The result of the one run. Without a run, the test that asks has an error."""
        if isinstance(self._outcome, str):
            _fail(self._outcome)
        return self._outcome

    @cached_property
    def _outcome(self) -> Result | str:
        """A failure is kept as its message, so that a later test does not start the run again."""
        items = [item for item in self.session.items if isinstance(item, CaseItem) and item.suite is self]
        chosen = [item.case_id for item in items if item.case_id is not None]
        choice = replace(self._choice, case=chosen if len(chosen) < self._case_count else [])
        try:
            with open_suite(self.path, choice, self._options, self._frontend) as suite:
                self._result = evaluate(suite, self._options, self._frontend)
        except Interrupted as interruption:
            self._result = interruption.result
            raise
        except UsageError as error:
            return f"error: {error}"
        except Exception as error:
            return f"Steelyard itself failed: {error!r}"
        return self._result


class _Item(pytest.Item):
    @property
    def suite(self) -> SuiteCollector:
        assert isinstance(self.parent, SuiteCollector)
        return self.parent

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class CaseItem(_Item):
    """Records the passes of a case, or of all cases. It has an error where a trial had one, and never fails."""

    def __init__(self, *, case_id: str | None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case_id = case_id
        """None for all cases."""

    def setup(self) -> None:
        result = self.suite.result()
        plan = result.manifest.plan
        case_ids = plan.cases if self.case_id is None else [self.case_id]
        by_target = {name: _planned_trials(arm, case_ids, plan.repeats) for name, arm in result.items()}
        errors = [f"{trial.target}: {trial.error}" for trials in by_target.values() for trial in trials if trial.error]
        if errors:
            _fail("no score. " + "\n".join(list(dict.fromkeys(errors))[:_MOST_ERRORS_SHOWN]))
        ending = result.ending
        planned = len(case_ids) * plan.repeats
        is_whole = all(len(trials) == planned for trials in by_target.values())
        if ending and ending.cut_off and not is_whole:
            _fail(f"the run stopped early. {ending.message}")
        if not any(by_target.values()):
            pytest.skip(result.report.unchanged or "the gate was settled before this case ran")
        passes = [
            f"{name} {sum(trial.outcome == 'pass' for trial in trials)}/{len(trials)}"
            for name, trials in by_target.items()
        ]
        self.user_properties.append((SCORE, safe(", ".join(passes))))

    def runtest(self) -> None:
        """Only the gate turns scores into a failure."""


class GateItem(_Item):
    """Fails with the gate, and has an error where there is no verdict."""

    def setup(self) -> None:
        result = self.suite.result()
        if result.report.unchanged:
            pytest.skip(result.report.unchanged)
        if result.exit_code not in (exit_codes.OK, exit_codes.FAILED):
            _fail(f"the gate gave no verdict\n{result.render()}")

    def runtest(self) -> None:
        result = self.suite.result()
        if result.gate == "fail":
            _fail(f"the gate failed\n{result.render()}")


def _unused_name(name: str, case_ids: Sequence[str]) -> str:
    return f"[{name}]" if name in case_ids else name


def _planned_trials(arm: Arm, case_ids: Sequence[str], repeats: int) -> list[TrialSummary]:
    pairs = itertools.product(case_ids, range(1, repeats + 1))
    return [arm.by_pair[pair] for pair in pairs if pair in arm.by_pair]


def _fail(message: str) -> NoReturn:
    """Pytest counts this as an error during setup, and as a failure during the test."""
    pytest.fail(safe(message), pytrace=False)
