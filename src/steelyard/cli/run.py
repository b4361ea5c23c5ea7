"""`steelyard run`."""

import argparse
from contextlib import suppress
from pathlib import Path

from steelyard.api.result import Result
from steelyard.api.suite_files import JudgeChoice, SuiteChoice, folder_contents, open_suite
from steelyard.cli import flags, model_flags, running
from steelyard.cli.output import conclude
from steelyard.host.terminal import Stderr
from steelyard.reports.dry_run import DryRun


def configure(parser: argparse.ArgumentParser) -> None:
    about = "a TOML suite; a case file, a glob of them or hf://...; or a folder of skills or plugins"
    parser.add_argument("suite", type=Path, metavar="SUITE", help=about)
    parser.add_argument("--agent", metavar="NAME", help="run the targets in pi, claude-code, codex or opencode")
    about = "the skill, or folder of skills, that an evals or trigger file is about"
    parser.add_argument("--skill", type=Path, metavar="PATH", help=about)
    about = 'how to start Pi, such as "node cli.js"; implies --agent pi'
    parser.add_argument("--pi-command", metavar="COMMAND", help=about)
    flags.add_model(parser)
    flags.add_running(parser)
    flags.add_checks(parser)
    add = parser.add_argument_group("a part of the cases").add_argument
    add("--category", action="append", default=[], metavar="NAME", help="run only this category; repeatable")
    add("--limit", type=int, metavar="N", help="run a sample of N cases; the same each time, unless --seed differs")
    add = parser.add_argument_group("two revisions").add_argument
    add("--against", metavar="REVISION", help="compare the working tree with this git revision")
    add("--changed", action="store_true", help="of a folder of skills, run only those that differ from it")
    add("--baseline-root", type=Path, metavar="DIR", help="compare with the copy of the project in this folder")
    add("--candidate-root", type=Path, metavar="DIR", help="the other copy (default: the one that holds the suite)")
    add("--target", metavar="NAME", help="the target to compare (default: the one that changed)")


def suite_choice(args: argparse.Namespace) -> SuiteChoice:
    """What the flags say is tested."""
    return SuiteChoice(
        overrides=model_flags.overrides(args),
        case=args.case,
        category=args.category,
        limit=args.limit,
        seed=args.seed,
        prompts=args.prompt,
        judge=JudgeChoice(args.judge, args.judge_base_url, args.judge_api_key_env),
        against=args.against,
        baseline_root=args.baseline_root,
        candidate_root=args.candidate_root,
        target=args.target,
        skill=args.skill,
        changed=args.changed,
    )


def main(args: argparse.Namespace) -> int:
    options = flags.options(args)
    choice = suite_choice(args)
    if contents := folder_contents(args.suite, choice):
        from steelyard.api.folders import FolderRun

        run = FolderRun(args.suite, contents, choice, options, running.Terminal())
        with suppress(KeyboardInterrupt):
            run.execute(args.dry_run)
        return conclude(run.result, args.json)

    def work() -> Result | DryRun:  # once it returns, the cases make room for the report
        with open_suite(args.suite, choice, options, Stderr()) as suite:
            return running.carry_out(suite, options, args.dry_run)

    return running.report_on(work, args)
