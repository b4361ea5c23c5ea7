"""`steelyard bench`."""

import argparse

from steelyard.cli import bench_flags, flags, running
from steelyard.cli.parsing import in_order
from steelyard.host.terminal import Stderr, say
from steelyard.reports import exit_codes
from steelyard.runs import history_search
from steelyard.runs.folders import runs_dir


def configure(parser: argparse.ArgumentParser) -> None:
    bench_flags.add_to(parser)


def main(args: argparse.Namespace) -> int:
    if args.clear_cache and not args.dry_run:
        history_search.forget()
        say(f"Forgot the history in {runs_dir()}. The runs are still there.")
        names_model = args.models or any(flag.name == "model" for flag in in_order(args))
        if not (names_model or args.all or args.sequence is not None):
            return exit_codes.OK
    if args.sequence is not None:
        from steelyard.cli import bench_entries

        return bench_entries.main(args)
    from steelyard.bench import suites  # not needed for --help

    built = suites.build(bench_flags.choice(args), flags.options(args), Stderr())
    return running.report_on(lambda: running.carry_out(built.suite, built.options, args.dry_run), args)
