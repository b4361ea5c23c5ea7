"""`steelyard init`."""

import argparse
import signal
from pathlib import Path
from types import FrameType

from steelyard.core.errors import UsageError
from steelyard.core.text import safe
from steelyard.reports import exit_codes

_AS_KEYWORDS = ("last", "test", "setup", "jobs", "timeout")
"""The flags that `init_from_git` takes as they are."""
_MINING_FLAGS = (*_AS_KEYWORDS, "rewrite_with", "base_url", "api_key_env", "no_sandbox")


def configure(parser: argparse.ArgumentParser) -> None:
    about = "a folder, or a .toml file (default: suite.toml)"
    parser.add_argument("path", nargs="?", type=Path, default=Path(), metavar="PATH", help=about)
    add = parser.add_argument_group("cases from a repository's history").add_argument
    add("--from-git", action="store_true", help="make a case of each commit whose tests fail before it and pass after")
    add("--last", type=int, metavar="N", help="how many commits to read (default: 200)")
    add("--test", metavar="COMMAND", help="the shell line that runs the tests; {junit} in it is the report's path")
    add("--setup", metavar="COMMAND", help='the shell line that installs what they need, or "" for none')
    add("--rewrite-with", metavar="MODEL", help="have this model rewrite each prompt")
    add("--base-url", metavar="URL", help="that model's server")
    add("--api-key-env", metavar="NAME", help="the variable that holds its key")
    add("-j", "--jobs", type=int, metavar="N", help="commits at once (default: one for each core)")
    add("--timeout", type=float, metavar="SECONDS", help="for one run of the tests (default: 300)")
    add("--no-sandbox", action="store_true", default=None, help="run the setup and the tests unconfined")


def main(args: argparse.Namespace) -> int:
    if args.from_git:
        return _from_git(args)
    _refuse_without("--from-git", args, *_MINING_FLAGS)
    from steelyard.api.authoring import start

    path, starter, offers = start(args.path)
    subject = f" for {starter.subject.resolve().name}" if starter.subject else ""
    print(safe("\n".join([f"Wrote {path}{subject}. Run it with: {starter.command}", *offers])))
    return exit_codes.OK


def _from_git(args: argparse.Namespace) -> int:
    from steelyard.api.mining import init_from_git
    from steelyard.reports.text import plural
    from steelyard.targets.model import Model

    model = None
    if args.rewrite_with is None:
        _refuse_without("--rewrite-with", args, "base_url", "api_key_env")
    else:
        model = Model(args.rewrite_with, args.base_url, args.api_key_env)
    given = {name: value for name in _AS_KEYWORDS if (value := vars(args)[name]) is not None}
    signal.signal(signal.SIGTERM, _as_ctrl_c)
    mined = init_from_git(args.path, rewrite_with=model, sandbox=not args.no_sandbox, **given)
    cases = plural(len(mined.kept), "case")
    print(safe(f"Wrote {mined.path} with {cases}. Read the prompts, and then run:\n  {mined.command}"))
    return exit_codes.OK


def _as_ctrl_c(number: int, frame: FrameType | None) -> None:
    """The event loop has its own handler for Ctrl-C, unless a shell has started this process in the background."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler):
        raise KeyboardInterrupt
    handler(number, frame)


def _refuse_without(needed: str, args: argparse.Namespace, *names: str) -> None:
    for name in names:
        if vars(args)[name] is not None:
            raise UsageError(f"--{name.replace('_', '-')} needs {needed}")
