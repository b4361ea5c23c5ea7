"""A suite from a repository's history."""

import os
from pathlib import Path
from typing import NamedTuple

from steelyard.api.authoring import new_suite_path, write_new
from steelyard.core import secrets
from steelyard.core.errors import UsageError
from steelyard.core.options import Options
from steelyard.host import git
from steelyard.host.terminal import Stderr
from steelyard.host.threads import block_on
from steelyard.mining.history import History
from steelyard.mining.miner import Miner, MiningChoice
from steelyard.mining.starters import AGENT_MODEL, run_command
from steelyard.mining.suite_text import suite_text
from steelyard.targets.model import Model


class MinedSuite(NamedTuple):
    """What `init_from_git` wrote. Commits go by their full ids."""

    path: Path
    kept: list[str]
    dropped: dict[str, str]
    """Each with the reason."""
    command: str
    """The one that runs it."""


def init_from_git(
    path: Path | str = ".",
    *,
    last: int = 200,
    test: str | None = None,
    setup: str | None = None,
    rewrite_with: Model | str | None = None,
    jobs: int | None = None,
    timeout: float = 300.0,
    sandbox: bool = True,
) -> MinedSuite:
    """Write a suite from the last commits of the repository that holds `path`, or else the current folder.

    Ctrl-C writes the cases that are confirmed, and then raises KeyboardInterrupt as usual.
    """
    secrets.protect_environment()
    file = new_suite_path(path)
    model = Model(rewrite_with) if isinstance(rewrite_with, str) else rewrite_with
    choice = MiningChoice(last, test, setup, model)
    options = Options.from_keywords({"jobs": jobs, "timeout": timeout, "sandbox": sandbox})
    folder = _writable_folder_above(file)
    history = History(folder if git.head(folder) else Path())
    console = Stderr()
    miner = Miner(history, choice, options, console)
    try:
        block_on(miner.mine())
    except BaseException:
        if miner.kept:
            mined = _write(file, miner, history, options)
            console.say(f"Stopped early. Wrote {mined.path}, with the cases confirmed so far: {len(mined.kept)}.")
        raise
    if not miner.kept:
        has_older = len(history.latest(last + 1)) > last
        remedy = f". Read further back, as with --last {max(200, 5 * last)}" if has_older else ""
        raise UsageError(
            f"no commit makes a case, of the {len(miner.dropped)} that were read; nothing was written{remedy}"
        )
    return _write(file, miner, history, options)


def _writable_folder_above(file: Path) -> Path:
    """The nearest that exists. Mining takes too long to find only afterwards that nothing can be written."""
    folder = next(parent for parent in file.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UsageError(f"cannot write {file}: {folder} is not a folder that can be written to")
    return folder


def _write(file: Path, miner: Miner, history: History, options: Options) -> MinedSuite:
    while os.path.lexists(file):  # it was made while the tests ran
        file = file.with_stem(f"{file.stem}-from-git")
    flags = ["--agent", "claude-code", "-m", AGENT_MODEL, "--against", history.main_branch(), "--check"]
    if not options.sandbox:
        flags.append("--no-sandbox")
    command = run_command(file, *flags)
    repository = os.path.relpath(history.top, file.resolve().parent)
    write_new(file, suite_text(miner.kept, repository, options.timeout, command))
    dropped = {one.commit.id: one.reason for one in miner.dropped}
    return MinedSuite(file, [one.commit.id for one in miner.kept], dropped, command)
