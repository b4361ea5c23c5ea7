"""The `steelyard` command."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from steelyard.cli.verbs import build_parser
from steelyard.reports import exit_codes


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(20_000)  # records hold no cycles, and the default looks for them 30 times as often
    atexit.register(gc.freeze)  # or Python takes every module and record apart as it exits
    try:
        return _call(_parse(words))
    except KeyboardInterrupt:
        return exit_codes.INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return exit_codes.BROKEN_PIPE


def _parse(words: list[str]) -> argparse.Namespace:
    parser = build_parser(words[:1])
    args, rest = parser.parse_known_args(words)
    has_undecoded_byte = any("\udc80" <= letter <= "\udcff" for letter in "".join(words))
    if has_undecoded_byte:
        parser.error("an argument is not valid text in this locale; set LANG=C.UTF-8")
    if rest:  # positional arguments after a flag
        args = args.parser.parse_intermixed_args(words[1:])
    return args


def _call(args: argparse.Namespace) -> int:
    from steelyard.core.errors import UsageError
    from steelyard.host.terminal import say

    try:
        code: int = args.main(args)
    except UsageError as error:
        say(f"error: {error}")
        return exit_codes.REFUSED
    except BrokenPipeError:
        raise
    except Exception:  # exit 1 would read as a failed gate
        import traceback

        say(f"{traceback.format_exc()}error: Steelyard itself failed, so there is no verdict")
        return exit_codes.NO_VERDICT
    sys.stdout.flush()
    return code
