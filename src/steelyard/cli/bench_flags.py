"""The flags of `steelyard bench`, which are also those of each entry in a sequence."""

import argparse
from pathlib import Path

from steelyard.bench.choice import BenchChoice
from steelyard.cli import flags, model_flags


def add_to(parser: argparse.ArgumentParser) -> None:
    """Add the benchmark's flags and the shared ones."""
    parser.add_argument("models", nargs="*", metavar="MODEL", help="provider/name; the first is the baseline")
    add = parser.add_argument_group("what to run").add_argument
    add("--3ptest", dest="basic", action="store_true", help="closed answers, strict JSON and tools (the default)")
    add("--coding-lite", action="store_true", help="six coding tasks in a sandbox")
    add("--test-all", action="store_true", help="both of those, and the grounded research task")
    add("--single-shot", action="store_true", help="the coding tasks in one reply each, without tools")
    add("--research-live", action="store_true", help="add the research task on a DDGS or SearXNG server")
    add("--size", type=int, metavar="N", help="N generated closed-answer cases, from easy to hard")
    add("--speed", action="store_true", help="first token, prefill and decode rates, cold and warm")
    add("--contexts", type=_sizes, metavar="N,N", help="prompt sizes for --speed, in tokens (default: 256,1024,3072)")
    add("--sequence", nargs="?", const="", metavar="NAME", help="run a profile of the settings, entry by entry")
    add = parser.add_argument_group("benchmark").add_argument
    add("--all", action="store_true", help="every Ollama chat model, one loaded at a time")
    add("--thinking-max", action="store_true", help="ask for the most reasoning; refused where it cannot be honoured")
    add("--llama-server", action="store_true", help="record llama-server's settings and its counters for this run")
    add("--llamagputop", action="store_true", help="record llamagputop's /stats")
    add("--config", type=Path, metavar="FILE", help="the settings (default: ~/.pi/agent/configs/opl-simplebench.json)")
    flags.add_model(parser)
    flags.add_running(parser)


def choice(args: argparse.Namespace) -> BenchChoice:
    """What the flags say is run."""
    named = {name: getattr(args, name) for name in BenchChoice.__struct_fields__ if name != "overrides"}
    return BenchChoice(overrides=model_flags.overrides(args, args.models), **named)


def _sizes(text: str) -> list[int]:
    try:
        return list(map(_size, text.lower().strip().split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError("write sizes with commas between them, such as 512,2048,8k") from None


def _size(text: str) -> int:
    return int(text[:-1]) * 1024 if text.endswith("k") else int(text)
