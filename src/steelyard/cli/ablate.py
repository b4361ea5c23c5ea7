"""`steelyard ablate`."""

import argparse
from pathlib import Path

from steelyard.ablation.outline import DEEPEST
from steelyard.api.ablating import carry_out
from steelyard.api.running import Request
from steelyard.cli import flags, run
from steelyard.cli.running import Terminal, report_on


def configure(parser: argparse.ArgumentParser) -> None:
    run.configure(parser)
    about = "a Markdown file that a target uses: a skill's, an AGENTS.md or CLAUDE.md, or a system prompt"
    parser.add_argument("file", type=Path, metavar="FILE", help=about)
    about = "split only at headings of this level or above (default: at all)"
    parser.add_argument("--depth", type=int, default=DEEPEST, metavar="LEVEL", help=about)
    parser.epilog = (
        "--target chooses among the targets that use FILE, and the gate judges the shorter file. "
        "The flags for two revisions, stored baselines, history, --best, --pass-at and --cluster are refused."
    )


def main(args: argparse.Namespace) -> int:
    request = Request(run.suite_choice(args), flags.options(args), gate=None)
    return report_on(lambda: carry_out(args.suite, args.file, args.depth, request, Terminal(), args.dry_run), args)
