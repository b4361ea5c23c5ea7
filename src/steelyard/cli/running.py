"""Carry out a suite from the command line."""

import argparse
from collections.abc import Callable, Sequence

from steelyard.api.evaluation import Interrupted, evaluate, plan
from steelyard.api.frontend import Frontend
from steelyard.api.result import Result
from steelyard.cli.output import Outcome, conclude
from steelyard.core.options import Options
from steelyard.reports.dry_run import DryRun
from steelyard.reports.progress import Progress
from steelyard.runs.control import Observer
from steelyard.suites.suite import Suite


class Terminal(Frontend):
    """Adds a progress bar, and ends the run on SIGTERM as on Ctrl-C."""

    handles_sigterm = True

    def __init__(self) -> None:
        self._progress = Progress()

    def observers(self) -> Sequence[Observer]:
        return [self._progress]

    def run_ended(self) -> None:
        self._progress.clear()


def carry_out(suite: Suite, options: Options, dry_run: bool) -> Result | DryRun:
    """Run a suite in the terminal, or only plan it."""
    action = plan if dry_run else evaluate
    return action(suite, options, Terminal())


def report_on(work: Callable[[], Outcome], args: argparse.Namespace) -> int:
    """Print the result of some work, and return its exit code. After Ctrl-C, that is of the finished trials."""
    try:
        result = work()
    except Interrupted as interruption:
        result = interruption.result
    return conclude(result, args.json)
