"""A run's Python functions: each is bound once, identified, and then called in the worker of the current trial."""

import asyncio
import inspect
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from steelyard.core.attempt import Attempt
from steelyard.core.details import Details, Inputs
from steelyard.core.environment import CommandRunner
from steelyard.core.errors import TrialError, UsageError
from steelyard.core.grader import Evidence
from steelyard.core.identity import digest
from steelyard.core.options import Options
from steelyard.host.git import Side
from steelyard.host.threads import in_thread
from steelyard.usercode import calls, project
from steelyard.usercode.calls import (
    Answer,
    BoundCallable,
    Call,
    Intake,
    Invoke,
    Load,
    LostChannelError,
    Returned,
    UserCodeError,
)
from steelyard.usercode.fingerprint import Fingerprinter
from steelyard.usercode.holdings import A_THREAD, TieFinder
from steelyard.usercode.inputs import (
    CHANGED,
    CHILD_PROCESS,
    PACKAGE_SUFFIX,
    UNSEEN,
    InputLog,
    changed,
    files_among,
    of_import,
)
from steelyard.usercode.packages import Packages, installed_among
from steelyard.usercode.pool import Pool, WorkerHandle
from steelyard.usercode.reference import Reference
from steelyard.usercode.versions import Versioned

_NOT_FORKED = "it runs in a forked worker; if it needs this program's connections or GPU, pass isolate=False"
_IMPORT_SECONDS = 300.0
"""The time for an import, unless --timeout is longer."""


class _Trial(NamedTuple):
    """The trial that a task is running, with the workers that it has taken."""

    target: str
    attempt: Attempt
    workers: dict[Side | None, WorkerHandle]


_current: ContextVar[_Trial] = ContextVar("trial")


class BoundFunction(BoundCallable):
    """A function with its place in the run's Python."""

    def __init__(self, code: "UserCode", number: int, function: Callable[..., Any], target: str | None) -> None:
        self._code = code
        self.number = number
        self.given = function
        self.target = target
        """The target that it is, or whose own tool it is. None for a grader or a tool that all share."""
        self.plain = function.function if isinstance(function, Versioned) else function
        self.reference = self.plain if isinstance(self.plain, Reference) else None
        self.side = self.reference.side if self.reference else None
        self.is_tool = False
        self.isolated = True
        self.packages: set[str] = set()
        """The installed packages that it is known to use."""
        self.logged_packages: set[str] = set()
        self.unlogged_conditions: Inputs = {}
        """Those that its import met. Its first call logs them."""
        if self.reference:
            self.name = self.reference.__name__
        else:
            self.name = getattr(self.plain, "__qualname__", type(self.plain).__name__)

    async def call(self, call: Call, seconds: float, environment: CommandRunner | None = None) -> Returned:
        return await self._code.call(self, call, seconds, environment)


class UserCode:
    """All the Python of one run. Bind every function, then `start`, and `close` in the end."""

    def __init__(self, options: Options, root: Path) -> None:
        """`root` is the folder that the names of the files which the code reads start from."""
        self._options = options
        self._root = root
        self._bound: dict[tuple[object, str | None], BoundFunction] = {}
        self._logs: dict[str | None, InputLog] = {}
        self._pool: Pool | None = None
        self._importing: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._first_read: Inputs = {}
        self._unlogged: dict[str | None, list[tuple[BoundFunction, Inputs]]] = defaultdict(list)
        """By target, the files of its side that an import read. Its first trial names them, so a change is shown."""
        self._packages = Packages()
        self._hashing = asyncio.Lock()
        self.notices: list[str] = []
        """What the user should know before the run."""

    @property
    def functions(self) -> list[BoundFunction]:
        """The functions, in the order in which they were bound."""
        return list(self._bound.values())

    @property
    def imported_files(self) -> list[Path]:
        """The files that were read to import the functions that a suite names."""
        return files_among(self._first_read)

    def bind(self, function: Callable[..., Any], target: str | None = None) -> BoundFunction:
        """Take a function into the run: that of the target `target`, or else a grader or a tool."""
        identity = function if isinstance(function, Reference) else id(function)
        key = (identity, target)
        if key not in self._bound:
            self._bound[key] = bound = BoundFunction(self, len(self._bound), function, target)
            if target not in self._logs:
                self._logs[target] = self._new_log(bound.side if target else None)
        return self._bound[key]

    def bind_tool(self, function: Callable[..., Any], target: str | None) -> BoundFunction:
        """Take a tool into the run. One from a side's version of the project is that target's own."""
        is_own = isinstance(function, Reference) and function.side is not None
        bound = self.bind(function, target if is_own else None)
        bound.is_tool = True
        return bound

    def _new_log(self, side: Side | None) -> InputLog:
        if side is None:
            return InputLog(self._root, self._root)
        return InputLog(side.path(self._root), side.root)

    def changed_inputs(self, target: str | None, inputs: Inputs) -> list[str]:
        """Those of a target's inputs that hold something else now; for None, those of graders and tools."""
        return changed(inputs, self._logs[target].root if target in self._logs else self._root, self._packages)

    def start(self) -> None:
        """Identify every function. One that cannot be imported raises UsageError."""
        try:
            self._identify()
        except BaseException:
            self.close()
            raise

    def _identify(self) -> None:
        functions = self.functions
        for folder in self._own_folders():
            project.claim(folder)
        fingerprinter = Fingerprinter()
        ties = TieFinder()
        by_module: dict[object, list[BoundFunction]] = defaultdict(list)
        for function in functions:
            if function.reference:
                by_module[function.reference.file, function.target].append(function)
            else:
                self._identify_live(function, fingerprinter, ties)
        if any(function.isolated for function in functions):
            self._pool = Pool([function.given for function in functions])
        for same_module in by_module.values():
            self._identify_by_import(same_module)

    def _own_folders(self) -> set[Path]:
        """Where the user's code is known to lie: the current folder, the suite's, the script's and each side's."""
        folders = {Path(), self._root}
        if script := project.file_of(sys.modules.get("__main__")):
            folders.add(Path(script).parent)
        for function in self.functions:
            if function.reference:
                folders.add(function.reference.file.parent)
            if function.side:
                folders.add(function.side.root)
        return folders

    def _identify_live(self, function: BoundFunction, fingerprinter: Fingerprinter, ties: TieFinder) -> None:
        found = fingerprinter.fingerprint(function.plain)
        function.fingerprint = found.hash
        function.packages = installed_among(found.modules)
        function.parameters = calls.parameters(function.plain)
        tie = None
        if self._options.isolate:
            tie = A_THREAD if found.needs_thread else ties.find(function.plain)
        function.isolated = self._options.isolate and not tie
        if tie:
            self.notices.append(
                f"{function.name} relies on {tie} of this program, so it runs here and not in a worker: "
                "a call that passes --timeout is abandoned, but not ended"
            )
        if isinstance(function.given, Versioned):
            function.fingerprint = fingerprinter.fingerprint(function.given).hash
            return
        function.unidentified = found.unidentified
        if not function.isolated:
            function.unidentified = "is not isolated, so the files that it reads are not seen"

    def _identify_by_import(self, functions: list[BoundFunction]) -> None:
        """A module is imported in a new worker, so that all it reads is seen, whatever others have read."""
        assert self._pool
        worker = self._pool.new_worker()
        read: Inputs = {}
        conditions: Inputs = {}
        packages: set[str] = set()
        for function in functions:
            answer = self._import_first(worker, function)
            read |= of_import(answer.intake.inputs)
            conditions |= answer.intake.conditions
            packages |= answer.intake.packages
            function.parameters = answer.value
        files = files_among(read)
        self._first_read |= read
        contents = sorted((os.path.basename(name), content) for name, content in read.items())
        for function in functions:
            assert function.reference
            if side := function.side:
                own = {str(file): read[str(file)] for file in files if file.is_relative_to(side.root)}
                if not (own or function.is_tool):
                    raise _import_error(function, "it comes from outside the project, so both sides would run one code")
                self._unlogged[function.target].append((function, own))
            function.packages = set(packages)
            function.unlogged_conditions = conditions
            version = function.given.version if isinstance(function.given, Versioned) else None
            function.fingerprint = digest([function.reference.text, version, contents])
        # One that has imported graders or tools, and called nothing, can serve any target.
        self._pool.give_back((functions[0].target, functions[0].side), worker)

    def _import_first(self, worker: WorkerHandle, function: BoundFunction) -> Answer:
        try:
            answer = worker.ask_and_wait(Load(function.number), self._import_seconds)
        except TimeoutError:
            raise _import_error(function, f"its import took more than {self._import_seconds:g} s") from None
        except UserCodeError as error:
            raise _import_error(function, str(error)) from None
        if answer.error:
            worker.kill()
            raise _import_error(function, str(answer.error))
        worker.loaded.add(function.number)
        return answer

    @property
    def _import_seconds(self) -> float:
        return max(self._options.timeout, _IMPORT_SECONDS)

    @contextmanager
    def trial(self, target: str, attempt: Attempt) -> Iterator[None]:
        """For the length of a trial, its target, tools and graders are all called in one worker."""
        for function, imported in self._unlogged.pop(target, ()):
            self._note_inputs(function, imported, attempt)
        trial = _Trial(target, attempt, {})
        token = _current.set(trial)
        try:
            yield
        finally:
            _current.reset(token)
            for side, worker in trial.workers.items():
                assert self._pool
                self._pool.give_back((target, side), worker)

    async def call(
        self, function: BoundFunction, call: Call, seconds: float, environment: CommandRunner | None
    ) -> Returned:
        """See `BoundCallable.call`."""
        if environment and (isinstance(call.argument, Evidence) or "workspace" in function.parameters):
            from steelyard.environments.workspace import as_workspace

            await as_workspace(environment).reveal_dependencies()
        if not function.isolated:
            if function.packages - function.logged_packages:
                await self._note_intake(function, Intake(), _current.get().attempt)
            return await _call_here(function, call, seconds, environment)
        trial = _current.get()
        worker = await self._worker_for(function, trial)
        answer = await worker.ask(Invoke(function.number, call), seconds, environment)
        await self._note_intake(function, answer.intake, trial.attempt)
        lost_channel = isinstance(answer.error, LostChannelError) and not function.reference
        if lost_channel or (isinstance(answer.error, UserCodeError) and function.unidentified):
            raise UserCodeError(f"{answer.error} ({_NOT_FORKED})")
        if answer.error:
            raise answer.error
        return Returned(answer.value, answer.seconds)

    async def _worker_for(self, function: BoundFunction, trial: _Trial) -> WorkerHandle:
        """Workers import one at a time. A trial that has waited may then find an idle one, and need no new one."""
        assert self._pool
        worker = trial.workers.get(function.side)
        if worker and worker.alive and function.number in worker.loaded:
            return worker
        async with self._importing[trial.target]:
            if not (worker and worker.alive):
                worker = self._pool.take((trial.target, function.side), (None, function.side))
                trial.workers[function.side] = worker
            if function.number not in worker.loaded:
                await self._import(worker, function)
        return worker

    async def _import(self, worker: WorkerHandle, function: BoundFunction) -> None:
        try:
            answer = await worker.ask(Load(function.number), self._import_seconds)
        except (TimeoutError, UserCodeError) as error:
            raise TrialError("setup", str(_import_error(function, str(error) or "its import timed out"))) from None
        if answer.error:
            raise TrialError("setup", str(_import_error(function, str(answer.error))))
        if edited := [name for name, content in answer.intake.inputs.items() if self._was_edited(name, content)]:
            raise TrialError("setup", f"{edited[0]} changed during the run, which would mix two versions")
        worker.loaded.add(function.number)

    def _was_edited(self, name: str, content: str) -> bool:
        return name.endswith(".py") and self._first_read.get(name, content) != content

    async def _note_intake(self, function: BoundFunction, intake: Intake, attempt: Attempt) -> None:
        found = intake.inputs
        found |= function.unlogged_conditions | intake.conditions
        function.unlogged_conditions = {}
        if intake.has_child:
            found[CHILD_PROCESS] = UNSEEN
        function.packages |= intake.packages
        if new := function.packages - function.logged_packages:
            async with self._hashing:
                found |= await in_thread(lambda: self._hash_packages(new - function.logged_packages))
            function.logged_packages |= new
        self._note_inputs(function, found, attempt)

    def _hash_packages(self, names: set[str]) -> Inputs:
        used = sorted(self._packages.with_dependencies(names))
        return {name + PACKAGE_SUFFIX: self._packages.hash(name) or UNSEEN for name in used}

    def _note_inputs(self, function: BoundFunction, found: Inputs, attempt: Attempt) -> None:
        new = self._logs[function.target].add(found)
        if not new:
            return
        if function.target:
            attempt.add_details(Details(target_inputs=(attempt.details.target_inputs or {}) | new))
        else:
            attempt.add_details(Details(check_inputs=(attempt.details.check_inputs or {}) | new))
        for name, content in new.items():
            if content == CHANGED:
                attempt.warn(f"{name}, which {function.name} reads, changed during the run")

    def close(self) -> None:
        """End the workers."""
        if self._pool:
            self._pool.close()
            self._pool = None


def _import_error(function: BoundFunction, cause: str) -> UsageError:
    reference = function.reference
    if reference is None:
        return UsageError(f"{function.name}: {cause}")
    if reference.side:
        return UsageError(f"{reference.text} in {reference.side.name}: {cause}")
    return UsageError(f"{reference.place}: {cause}")


async def _call_here(
    function: BoundFunction, call: Call, seconds: float, environment: CommandRunner | None
) -> Returned:
    """Call a function in this process. One that is not `async` gets a thread, which is abandoned at the timeout."""
    if isinstance(call.argument, Evidence):
        call.argument.sandbox = environment
    started = perf_counter()
    async with asyncio.timeout(seconds):
        try:
            result = await in_thread(lambda: calls.start(function.plain, function.parameters, call))
            if inspect.isawaitable(result):
                result = await result
            return Returned(calls.finish(function.plain, call, result), perf_counter() - started)
        except (Exception, SystemExit) as error:
            raise calls.portable(error) from None
