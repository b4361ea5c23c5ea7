"""`steelyard bench --sequence`: read each entry's flags, on top of those of the command line."""

import argparse
import shlex
from typing import NoReturn

from msgspec.structs import replace

from steelyard.api.benchmarking import BenchSequence, Step
from steelyard.api.result import Result
from steelyard.bench import models, sequences
from steelyard.bench.choice import CASE_FLAGS
from steelyard.bench.sequences import Profile
from steelyard.cli import bench_flags, flags
from steelyard.cli.output import conclude
from steelyard.cli.parsing import Parser
from steelyard.cli.running import Terminal
from steelyard.core.errors import UsageError
from steelyard.host.terminal import Stderr
from steelyard.suites.tables import at
from steelyard.suites.targets import Overrides, without

_OUTER_ONLY = ("all", "sequence", "out", "resume", "json", "dry_run", "config", "clear_cache")
_OWN = ("tag", *CASE_FLAGS)
"""What each entry says for itself. It takes all other flags from the command line."""
_MERGED = ("models", "in_order", "given_once", "temperature", "max_tokens", "thinking")


class _EntryParser(Parser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        bench_flags.add_to(self)

    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def main(args: argparse.Namespace) -> int:
    """Check every entry, run each whatever became of the last, and print the closing table."""
    if "/" in args.sequence:  # `--sequence provider/name` names the model
        args.models = [args.sequence, *args.models]
        args.sequence = ""
    _check_outer_flags(args)
    profile = sequences.choose(args.config, args.sequence or None)
    steps = [_step(profile, number, args) for number in range(len(profile.entries))]
    sequence = BenchSequence(profile.name, steps, args.out, args.max_cost, Terminal(), args.dry_run)

    def print_entry(result: Result) -> None:
        if not args.json:
            print(result.render(), end="\n\n", flush=True)

    report = sequence.report if args.dry_run else sequence.run(profile.pause_ms, print_entry)
    return conclude(report, args.json)


def _check_outer_flags(args: argparse.Namespace) -> None:
    if args.all:
        raise UsageError("--sequence cannot be combined with --all")
    if args.resume:
        raise UsageError("a sequence cannot be resumed; to finish one entry, give its flags in place of --sequence")
    for flag in bench_flags.choice(args).case_flags() + (["--tag"] if args.tag else []):
        Stderr().warn(f"{flag} is ignored: each entry of a sequence has its own")


def _step(profile: Profile, number: int, outer: argparse.Namespace) -> Step:
    line = profile.entries[number]
    place = f"{profile.place}[{number}]"
    with at(place):
        args = _parse(line, outer)
        choice = bench_flags.choice(args)
        overrides = _merged(bench_flags.choice(outer).overrides, choice.overrides)
        choice = replace(choice, overrides=overrides, config=outer.config)
        if profile.llama_metrics:
            choice = replace(choice, llama_server=True, llamagputop=True)
        return Step(line, place, choice, flags.options(args))


def _parse(line: str, outer: argparse.Namespace) -> argparse.Namespace:
    try:
        words = shlex.split(line)
    except ValueError:
        raise UsageError("a quotation mark is not closed") from None
    parser = _EntryParser()
    inherited = {name: value for name, value in vars(outer).items() if name not in (*_OUTER_ONLY, *_OWN, *_MERGED)}
    args = parser.parse_intermixed_args(words, argparse.Namespace(**inherited))
    for name in _OUTER_ONLY:
        if getattr(args, name) != parser.get_default(name):
            raise UsageError(f"--{name.replace('_', '-')} cannot be part of an entry")
    return args


def _merged(outer: Overrides, own: Overrides) -> Overrides:
    """An entry's model without a provider takes the outer model's. The outer address stays with that provider."""
    names = [model.name for model in outer.models]
    if not names and (not own.models or any("/" not in model.name for model in own.models)):
        names = [models.from_environment()]
    provider = names[0].partition("/")[0] if names else None
    chosen = [model if "/" in model.name else replace(model, name=f"{provider}/{model.name}") for model in own.models]
    if provider and any(model.name.partition("/")[0] != provider for model in chosen):
        outer = without(outer, "base_url", "api_key_env")
    return Overrides(chosen or outer.models, outer.settings | own.settings, own.temperatures or outer.temperatures)
