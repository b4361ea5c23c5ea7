"""`steelyard clean`."""

import argparse
import re
from datetime import timedelta

from steelyard.api.stored import clean
from steelyard.core.text import one_line
from steelyard.reports import exit_codes
from steelyard.reports.text import plural
from steelyard.runs.folders import runs_dir

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks", "": "days"}


def _age(text: str) -> timedelta:
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw]?)", text.strip())):
        raise argparse.ArgumentTypeError("give an age such as 90m, 12h, 30d or 2w")
    return timedelta(**{_UNITS[match[2]]: float(match[1])})


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--older-than", type=_age, default=timedelta(), metavar="AGE", help="since it ended, such as 12h, 30d or 2w")
    add("--unfinished", action="store_true", help="also remove the runs that --resume could finish")
    add("--cache", action="store_true", help="remove the cached checkouts and setups, and no run")
    add("--dry-run", action="store_true", help="list what would be removed, and remove nothing")


def main(args: argparse.Namespace) -> int:
    verb = "Would remove" if args.dry_run else "Removed"
    folders = clean(args.older_than, unfinished=args.unfinished, cache=args.cache, dry_run=args.dry_run)
    for folder, kept_because, _ in folders:
        print(one_line(f"Kept {folder}: {kept_because}" if kept_because else f"{verb} {folder}"))
    if not args.cache:
        removed = sum(folder.kept_because is None for folder in folders)
        print(one_line(f"{verb} {plural(removed, 'run')} from {runs_dir()}"))
    elif not folders:
        print("There is no cache")
    return exit_codes.NO_VERDICT if any(folder.failed for folder in folders) else exit_codes.OK
