"""Why a case with a workspace cannot be passed, or cannot tell work from doing nothing. Found before any trial."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NamedTuple, Self

from steelyard.core.attempt import Attempt
from steelyard.core.case import Case
from steelyard.core.errors import TrialError, UsageError, unknown
from steelyard.core.grader import Grader
from steelyard.core.identity import digest
from steelyard.core.trial import Score
from steelyard.environments.assignment import Assignment
from steelyard.environments.changes import settle
from steelyard.environments.test_imports import TestImports
from steelyard.environments.test_reference import Reference
from steelyard.environments.trees import Tree
from steelyard.environments.workspace import Workspace, off_loop
from steelyard.graders.files import matches, printable
from steelyard.runs.check_cache import CheckCache
from steelyard.runs.grading import grade, running_order
from steelyard.runs.missing_packages import MissingPackages
from steelyard.runs.once import OncePerKey

_MOST_FAULTS = 10
_LOG_LINES = 20


def assignment_of(case: Case) -> Assignment:
    """What a case's words ask of its target."""
    texts = [case.system, case.command_prompt, *(step.prompt for step in case.prompts())]
    may_change = [path for grader in case.graders() if grader.name == "changed_only" for path in grader.config]
    return Assignment("\n".join(filter(None, texts)), may_change)


def misfit(case: Case, fixture: Tree | None, every_target_has_workspace: bool) -> str | None:
    """Why a case's graders do not fit its files. Nothing is run."""
    graders = [grader for grader in case.graders() if grader.uses]
    if case.hidden and not any(grader.runs_code for grader in graders):
        return "nothing runs its hidden tests; add expect.tests = true, or a command"
    if case.hidden and case.files and case.hidden.resolve() == case.files.resolve():
        return "hidden and files are the same folder, so the target would see the tests"
    faults = (_grader_misfit(grader, case, fixture, every_target_has_workspace) for grader in graders)
    return next(filter(None, faults), None)


def _grader_misfit(grader: Grader, case: Case, fixture: Tree | None, every_target_has_workspace: bool) -> str | None:
    is_reads = grader.uses == "reads"
    if is_reads and grader.config and (every_target_has_workspace or case.tools):
        return None  # it may name a file outside the workspace
    if not fixture and (is_reads or not (every_target_has_workspace or case.has_workspace)):
        return f"{grader.name} needs a workspace; give the case files, which may be an empty folder"
    belongs_to_step = all(grader is not own for own in case.expect)
    if belongs_to_step and not is_reads and len(case.prompts()) > 1:
        return f"{grader.name} sees the workspace only after the last step; move it to the case's own expect"
    if fixture and grader.name in ("reads", "unchanged"):
        for pattern in grader.config:
            if any(matches(name, pattern) for name in fixture.entries):
                continue
            if any(matches(name, pattern) for name in fixture.key_files):
                return f"{grader.name}: {pattern} may hold keys, and is left out until git tracks it"
            return f"{grader.name}: {unknown('file', pattern, fixture.files)}"
    return None


class UntouchedRun:
    """What a case's tests and commands show on its fixture, before any target has worked on it."""

    def __init__(self, passes_already: str | None, missing: MissingPackages | None, has_setup: bool) -> None:
        self._passes_already = passes_already
        self._missing = missing
        self._has_setup = has_setup

    @classmethod
    async def make(cls, case: Case, workspace: Workspace) -> Self:
        """Run the checks, and add to `workspace.reference`. Raises TrialError where one finds the case unsound."""
        workspace.reference.stage = "untouched"
        checks = [grader for grader in case.graders() if grader.runs_code]
        graded = [await _grade(case, check, workspace) for check in checks]
        passed = [one.check for one in graded if not one.failed]
        missing = None
        if case.solution is None and not workspace.machine:  # a solution has shown that nothing is missing
            imports = await off_loop(lambda: TestImports(workspace.fixture, workspace.hidden))
            missing = MissingPackages(imports, "\n".join(one.log for one in graded))
            for one in graded:
                if one.failed:
                    await missing.look_for(one.check, workspace)
        return cls(_passes_already(case, passed, workspace), missing, workspace.has_own_environment)

    def fault(self, assignments: Collection[Assignment]) -> str | None:
        """Why the case is unsound, given the assignment of each of its variants."""
        lacks = self._missing.faults(assignments, self._has_setup) if self._missing else ()
        return self._passes_already or "; ".join(lacks) or None

    @property
    def is_sound_for_any_prompt(self) -> bool:
        """Whether `fault` can find nothing."""
        return self._passes_already is None and (self._missing is None or self._missing.is_empty)


class _Learnt(NamedTuple):
    reference: Reference
    untouched: UntouchedRun | None = None
    """None where there was nothing to run, or the cache knew the case to be sound."""


class CaseChecks:
    """Runs each case's checks on its solution and on its untouched files, once for all cases of the same content."""

    def __init__(
        self,
        open_workspace: Callable[[Case], AbstractAsyncContextManager[Workspace]],
        apply_solution: Callable[[Workspace], Awaitable[object]],
        content_of: Callable[[Case], str],
        cache_folder: Path,
    ) -> None:
        """`content_of` gives a hash of all that makes a case's workspace, with its hidden files and its solution."""
        self._open = open_workspace
        self._apply_solution = apply_solution
        self._content_of = content_of
        self._cache = CheckCache(cache_folder)
        self._slots = asyncio.Semaphore(os.cpu_count() or 1)
        self._learnt: OncePerKey[_Learnt] = OncePerKey()

    async def refuse_unsound(self, cases: Iterable[Case]) -> None:
        """Raise UsageError for cases that pass untouched, or that nobody could pass."""
        variants = defaultdict(list)  # targets may each have their own prompt for a case
        for case in filter(_has_checks, cases):
            variants[case.id, self._key(case)].append(case)
        found = await asyncio.gather(*map(self._fault, variants.values()))
        first_with_fault: dict[tuple[str, str], str] = {}
        for (name, key), fault in zip(variants, found, strict=True):
            if fault:
                first_with_fault.setdefault((key, fault), f'case "{name}": {fault}')
        if first_with_fault:
            raise UsageError("\n".join(list(first_with_fault.values())[:_MOST_FAULTS]))

    async def reference(self, case: Case) -> Reference:
        """What a trial's tests are held against. Raises TrialError for a case that is unsound."""
        if not _has_checks(case):
            return Reference()
        return (await self._learn(case)).reference

    async def prove(self, case: Case) -> Reference:
        """Run a case's checks afresh, whatever is cached. Raises TrialError where one finds the case unsound."""
        return (await self._run(case, self._key(case))).reference

    def _key(self, case: Case) -> str:
        graders = [(grader.name, grader.config if grader.uses else None) for grader in case.graders()]
        return digest([self._content_of(case), graders])

    async def _fault(self, variants: Sequence[Case]) -> str | None:
        try:
            untouched = (await self._learn(variants[0])).untouched
        except TrialError as error:
            return error.message
        return untouched.fault(list(map(assignment_of, variants))) if untouched else None

    async def _learn(self, case: Case) -> _Learnt:
        key = self._key(case)
        return await self._learnt.get(key, lambda: self._recall_or_run(case, key))

    async def _recall_or_run(self, case: Case, key: str) -> _Learnt:
        if cached := await off_loop(lambda: self._cache.get(key)):
            return _Learnt(cached)
        return await self._run(case, key)

    async def _run(self, case: Case, key: str) -> _Learnt:
        reference = Reference()
        async with self._slots:
            if case.solution is not None:
                async with self._open(case) as workspace:
                    workspace.reference = reference
                    await self._try_solution(case, workspace)
            async with self._open(case) as workspace:
                workspace.reference = reference
                untouched = await UntouchedRun.make(case, workspace)
        reference.stage = "trial"
        if untouched.is_sound_for_any_prompt and not reference.met_a_limit:
            await off_loop(lambda: self._cache.put(key, reference))
        return _Learnt(reference, untouched)

    async def _try_solution(self, case: Case, workspace: Workspace) -> None:
        """Raise TrialError unless the solution passes each check of the workspace's files."""
        workspace.reference.stage = "solution"
        await self._apply_solution(workspace)
        await off_loop(lambda: settle(workspace))
        checks = [grader for grader in case.graders() if grader.uses not in (None, "reads") and grader.scored]
        for check in sorted(checks, key=running_order):
            graded = await _grade(case, check, workspace)
            if graded.failed:
                raise TrialError("grader", _solution_fault(graded))


class _Graded(NamedTuple):
    check: Grader
    failed: list[Score]
    log: str


async def _grade(case: Case, check: Grader, workspace: Workspace) -> _Graded:
    attempt = Attempt()
    scores = await grade(Case(case.id, "nothing", [check]), attempt, workspace)
    log = b"\n".join(attempt.files.values()).decode(errors="replace")
    return _Graded(check, [score for score in scores if score.value < 1], log)


def _solution_fault(graded: _Graded) -> str:
    lines = [f"its solution does not pass {graded.failed[0].name}: {graded.failed[0].reason}"]
    lines += [f"  | {printable(line.expandtabs()[:200])}" for line in graded.log.rstrip().splitlines()[-_LOG_LINES:]]
    if graded.check.uses == "tests":
        lines.append("  If these tests are not to count, name them in expect.tests.ignore.")
    return "\n".join(lines)


def _has_checks(case: Case) -> bool:
    return case.solution is not None or any(grader.runs_code for grader in case.graders())


def _passes_already(case: Case, passed: list[Grader], workspace: Workspace) -> str | None:
    graders = case.graders()
    all_passed = bool(passed) and len(passed) == sum(grader.runs_code for grader in graders)
    if workspace.hidden and (all_passed or any(check.uses == "tests" for check in passed)):
        return "its hidden tests already pass on the untouched fixture; add one that fails until the task is done"
    if all_passed and all(grader.runs_code or grader.uses == "changes" for grader in graders):
        return "its checks already pass on the untouched fixture; add one that fails until the task is done"
    return None
