"""`steelyard export`."""

import argparse
from pathlib import Path

from steelyard.api.stored import export
from steelyard.core.text import one_line
from steelyard.reports import exit_codes
from steelyard.reports.text import count, table


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", nargs="?", default="latest", metavar="RUN", help="a run's folder or name (default: latest)")
    add("-o", "--out", "--output", type=Path, metavar="DIR", help="a new folder (default: here, TIME-redacted)")
    add("--pattern", action="append", default=[], metavar="REGEX", help="also remove what this matches; repeatable")
    add("--metrics-only", action="store_true", help="leave out all prompts, replies, reasons and files")


def main(args: argparse.Namespace) -> int:
    copy = export(args.run, args.out, patterns=args.pattern, metrics_only=args.metrics_only)
    removed = copy.removed
    print(one_line(f"Wrote a redacted copy of {copy.run} to {copy.path}"))
    rows = [["removed", "times"], *([kind, count(times)] for kind, times in removed.items())]
    lines = table(rows) if removed else ["  Nothing was found to remove."]
    print("", *lines, "", sep="\n")
    if not args.metrics_only:
        print("No scanner finds every secret or private detail, so read the copy before you share it.")
    return exit_codes.OK
