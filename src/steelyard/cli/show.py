"""`steelyard show`."""

import argparse
import sys

from steelyard.api.result import Result
from steelyard.api.stored import open_run
from steelyard.cli import flags
from steelyard.cli.output import deliver
from steelyard.core.text import one_line
from steelyard.interop.documents import DOCUMENTS
from steelyard.reports import case_comparison, exit_codes
from steelyard.reports.formats import FORMATS

_LONGEST_CASE = 100
"""The lines up to which a terminal gets all of a case that has no comparison."""


def configure(parser: argparse.ArgumentParser) -> None:
    about = "a run's folder or name, a simplebench artifact or an llm-wiki report (default: latest)"
    parser.add_argument("run", nargs="?", default="latest", metavar="RUN", help=about)
    parser.add_argument("case", nargs="?", metavar="CASE", help="show this case's prompts, replies and reasons")
    parser.add_argument("--all", action="store_true", help="in a terminal, go on to every trial of the case")
    flags.add_format(parser, [*FORMATS, *DOCUMENTS])


def main(args: argparse.Namespace) -> int:
    result = open_run(args.run)
    if args.output is not None:
        for path in result.save(args.output, args.format, args.case):
            if path != args.output:
                print(one_line(str(path)))
    elif args.case and args.format == "text" and sys.stdout.isatty() and not args.all:
        print(_case_on_screen(result, args.case))
    else:
        deliver(result.pieces(args.format, args.case), None)
    return exit_codes.OK


def _case_on_screen(result: Result, case: str) -> str:
    """A case's comparison; without one, all of the case, or only its outcomes if that is long."""
    whole = result.render("text", case)
    lead = case_comparison.render(result.results, case)
    if not lead and whole.count("\n") > _LONGEST_CASE:
        lead = case_comparison.outcomes(result.results, case)
    return f"{lead}\n\n  Add --all for each trial's prompt, replies and reasons." if lead else whole
