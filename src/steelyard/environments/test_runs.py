"""Running a project's own test command in a workspace, and reading each test's result."""

import itertools
import os
import re
from collections.abc import Mapping

import msgspec

from steelyard.core.environment import Finished
from steelyard.core.errors import TrialError
from steelyard.environments import test_programs
from steelyard.environments.test_copies import refuse_stale_copy
from steelyard.environments.test_results import TestRun
from steelyard.environments.test_runners import junit
from steelyard.environments.test_runners.base import FOLDER, Reports, Runner
from steelyard.environments.test_runners.node import EXIT_GUARD
from steelyard.environments.test_runners.python import REPEATED_PYTEST, repeats_pytest
from steelyard.environments.test_runners.table import runners_in
from steelyard.environments.test_scripts import Scripts, is_script_file
from steelyard.environments.view import PATHS_VARIABLE
from steelyard.environments.workspace import Workspace, did_not_start, off_loop

JUNIT = "{junit}"
"""In a command, the path to which it is to write a JUnit report, or a folder of them."""
_SHELL = ("/bin/sh", "-c", 'echo; exec /bin/sh -c "$0"')
"""Runs the line that follows. The empty line that it prints first shows that the sandbox started."""
_EACH_TIME = "\0(date +%s%N)-\0\0"
"""Gives a call in a loop a new report each time: the time, and the shell's id. A NUL stands for a dollar sign."""
_NPM = {"npm_config_update_notifier": "false", "npm_config_userconfig": os.devnull}
"""The target may have written to HOME."""
_NO_PROGRAM = re.compile(
    r"^(?:(?:/bin/)?sh|bash|make(?:\[\d+])?|\S+\.sh): (?:(?:line )?\d+: )?(?P<program>[^/\s]+): "
    r"(?:(?:command )?not found|No such file or directory)"
    r"|^\S*python[\d.]*: No module named (?P<module>pytest|coverage|tox|nox)$"
    r"|^(?:/usr/bin/)?env: .(?P<interpreter>\w+).: No such file|^error: linker `(?P<linker>\S+)` not found",
    re.MULTILINE,
)
_CANNOT_RUN = re.compile(
    r"^.*(?:npm (?:error|ERR!) (?:code E(?:NOTCACHED|AI_AGAIN|NOTFOUND)|npx canceled)|: error: unrecognized arguments: "
    r"|Missing required plugins|go: download go|dial (?:tcp|udp)\b.*:(?:53|443)\b|module lookup disabled"
    r"|you're using offline mode|--offline was specified|rustup could not choose|cgo: C compiler).*",
    re.MULTILINE,
)
"""A runner's words for a plugin, dependency or toolchain that is not installed."""


async def run_tests(workspace: Workspace, command: str) -> TestRun:
    """Run a shell line on the workspace as it stands. Raises TrialError if a program that it names is missing.

    The run has no results if the line leads to no known runner and writes no `{junit}`.
    """
    script_files = await off_loop(lambda: _script_files(workspace))
    scripts = Scripts(command, script_files)
    runners = runners_in(scripts.text)
    if runners and workspace.reference.stage == "untouched" and workspace.blueprint.solution is None:
        await off_loop(lambda: refuse_stale_copy(workspace, scripts.text))
    variables = {name: value for runner in runners for name, value in runner.variables.items()}
    if JUNIT in command:
        runners = []
    elif repeats_pytest(scripts.text):
        runners.append(REPEATED_PYTEST)
    preloads = [EXIT_GUARD, *(program for runner in runners for program in runner.preloads)]
    programs = [*preloads, *(program for runner in runners for program in runner.programs)]
    folder = await off_loop(lambda: test_programs.install(workspace, programs))
    variables[FOLDER.removeprefix("$")] = folder
    variables["NODE_OPTIONS"] = " ".join(f'--require "{folder}/{program}"' for program in preloads)

    rewriter = _Rewriter(runners)
    line = rewriter.rewrite(_with_report_path(command, f"{folder}/{junit.REPORT}.xml"), for_make=False)
    if runners:  # Cargo names a crate on one stream, and its tests on the other
        line = f"exec 2>&1; {line}"
    rewritten = scripts.rewritten(rewriter.rewrite)
    await off_loop(lambda: _write(workspace, rewritten))
    done = await _run_line(workspace, line, variables)
    await off_loop(lambda: _write(workspace, {name: script_files[name] for name in rewritten}))

    run = await off_loop(lambda: _read(workspace, done, runners))
    run.is_readable = bool(runners) or JUNIT in command
    if done.code and not run.named("passed", "failed"):
        _check_programs(run, scripts.text)
        if lack := _CANNOT_RUN.search(run.output):
            run.unfit = f"its tests cannot run here; install what they need in `setup`: {lack[0].strip()[:300]}"
    return run


async def _run_line(workspace: Workspace, line: str, variables: Mapping[str, str]) -> Finished:
    env = test_programs.NO_BYTECODE | _NPM | dict(variables)
    done = await workspace.run([*_SHELL, line], env=env, keep=test_programs.REPORT_BYTES // 2)
    if not done.stdout:
        raise did_not_start(done.stderr)
    return done


class _Rewriter:
    """Gives each call of a runner the flags that make it report, and a report of its own."""

    def __init__(self, runners: list[Runner]) -> None:
        self._runners = runners
        self._numbers = itertools.count()

    def rewrite(self, text: str, for_make: bool) -> str:
        for runner in self._runners:
            text = self._rewrite_calls(runner, text)
        return text.replace("\0", "$$" if for_make else "$")

    def _rewrite_calls(self, runner: Runner, text: str) -> str:
        """Each dollar sign that is added is left as a NUL, since make needs it doubled."""

        def rewrite(call: re.Match[str]) -> str:
            report = f"{FOLDER}/{runner.name}-{next(self._numbers):03}-{_EACH_TIME}"
            return runner.rewrite(call, report).replace(FOLDER, FOLDER.replace("$", "\0"))

        return runner.call.sub(rewrite, text)


def _with_report_path(command: str, path: str) -> str:
    """A backslash quotes only outside quotes, where the user has written none."""
    unquoted = re.sub(r"[^\w/.-]", r"\\\g<0>", path)
    pieces = re.split(r"""("[^"]*"|'[^']*')""", command)
    return "".join(piece.replace(JUNIT, path if piece[:1] in ("'", '"') else unquoted) for piece in pieces)


def _script_files(workspace: Workspace) -> dict[str, str]:
    """Of the files that the case came with, those that are still there."""
    hidden = workspace.hidden.files if workspace.hidden else ()
    texts = {}
    for name in filter(is_script_file, (*workspace.stamps, *hidden, *workspace.changes.added)):
        entry = workspace.files.entry(name)
        if entry and entry.kind == "file":
            texts[name] = workspace.files.get(name).decode(errors="surrogateescape")
    return texts


def _write(workspace: Workspace, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        entry = workspace.files.entry(name)
        workspace.files.put(name, text.encode(errors="surrogateescape"), bool(entry and entry.executable))


def _read(workspace: Workspace, done: Finished, runners: list[Runner]) -> TestRun:
    run = TestRun(code=done.code, limit=done.limit, output=done.stdout.removeprefix("\n") + done.stderr)
    if done.limit:
        run.faults.append(f"the tests {done.limit}")
    reports = Reports(test_programs.collect(workspace), str(workspace.cwd))
    junit.read(reports, run)
    for runner in runners:
        try:
            runner.read(reports, run)
        except msgspec.DecodeError:
            run.faults.append(f"{runner.name} left its report unfinished")
    return run


def _check_programs(run: TestRun, shell_text: str) -> None:
    """No target can take away a program, so its lack is the machine's fault or the suite's."""
    was_stopped_by_it = run.code == 127 or "Error 127" in run.output  # make exits with 2
    for missing in _NO_PROGRAM.finditer(run.output):
        if missing["program"] and not was_stopped_by_it:
            continue
        program = missing[missing.lastgroup or 0]
        is_named = re.search(rf"(?<![\w./-]){re.escape(program)}(?![\w./-])", shell_text)
        if is_named or missing["interpreter"] or missing["linker"]:
            remedy = f"install it in `setup`, or name its folder in {PATHS_VARIABLE}"
            raise TrialError("grader", f"the sandbox has no program {program}; {remedy}")
