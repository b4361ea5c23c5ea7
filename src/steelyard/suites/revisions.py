"""One target in two versions of a project.

The candidate's suite gives the cases, fixtures and graders of both. Each side has its own target settings, its own
`[every_case]` prompt, system prompt, tools and turns, and its own project files inside the fixtures.
"""

import dataclasses
import functools
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from steelyard.core.case import Case
from steelyard.core.console import Console
from steelyard.core.errors import UsageError, some
from steelyard.core.options import Options
from steelyard.core.texts import texts_of
from steelyard.host.git import Side
from steelyard.suites.matrix_targets import with_matrix_as_targets
from steelyard.suites.revision_fixtures import SideFixtures, TargetFiles
from steelyard.suites.revision_pairs import Prompts, TargetPair, TargetVersions
from steelyard.suites.revision_suite import EarlierSuite
from steelyard.suites.revision_targets import changed_programs, settings_differ
from steelyard.suites.sides import Sides, differ
from steelyard.suites.suite import Suite, Variant
from steelyard.suites.suite_file import SuiteFile, from_table
from steelyard.suites.suite_table import SuiteTable
from steelyard.suites.targets import Overrides
from steelyard.suites.variants import variant_of
from steelyard.targets.base import Target
from steelyard.targets.function import Function
from steelyard.usercode.reference import Reference

_OWN_TO_EACH_SIDE = ("prompt", "system", "tools", "turns", "history")
"""The keys of `[every_case]` that say how a target is asked, and so can be the change under test."""


class TwoRevisions:
    """Builds the suite that compares two sides. Its temporary folders last until the stack closes."""

    def __init__(self, file: SuiteFile, sides: Sides, options: Options, console: Console, stack: ExitStack) -> None:
        file = replace(file, table=with_matrix_as_targets(file.table, str(file.path), file.root))
        self._file = file
        self._sides = sides
        self._old = sides.old
        self._new = sides.new
        self._options = options
        self._console = console
        self._stack = stack
        self._earlier = EarlierSuite(file, sides, console)
        self._old_table = self._earlier.file.table

    def suite(self, overrides: Overrides, target: str | None, prompt: str | None) -> Suite:
        """The target `target`, or else the one that changed, as each side has it. `prompt` is `--prompt` as given."""
        suite = self._file.suite({})
        shared_sources = suite.sources
        suite.sources = [*suite.sources, *self._copies_of_answers(suite), self._old.root]
        suite.notes.project_root = os.path.relpath(self._new.home, suite.root)
        versions = TargetVersions(self._file, self._earlier, self._sides, overrides, prompt, self._console)

        @functools.cache
        def fixtures_for(before: TargetFiles, after: TargetFiles) -> SideFixtures:
            return self._fixtures(suite, {self._old: before, self._new: after})

        def fixtures_of(pair: TargetPair) -> SideFixtures:
            if not any(case.files for case in suite.cases):
                return fixtures_for(TargetFiles(), TargetFiles())
            return fixtures_for(TargetFiles.of(pair.before.target), TargetFiles.of(pair.after.target))

        @functools.cache
        def variants_for(prompts: Prompts, fixtures: SideFixtures) -> dict[str, Variant]:
            return self._variants(suite, prompts, fixtures)

        def has_changed(pair: TargetPair) -> bool:
            old, new = variants_for(pair.prompts, fixtures_of(pair)).values()
            return repr(old.settings) != repr(new.settings) or self._differ(pair.before.target, pair.after.target)

        pair = versions.choose(target, has_changed, all_may_differ=self._tools_may_differ)
        fixtures = fixtures_of(pair)
        suite.targets = {self._old.name: pair.before.target, self._new.name: pair.after.target}
        suite.variants = variants_for(pair.prompts, fixtures)
        if programs := changed_programs(pair.before.target, pair.after.target):
            variants = zip(suite.variants.items(), programs, strict=True)
            suite.variants = {name: replace(variant, program=program) for (name, variant), program in variants}
        suite.notes.repo_files = fixtures.shared_repo_files()
        note = self._not_compared(shared_sources, fixtures)
        if self._tools_may_differ or has_changed(pair):
            if note:
                self._console.say(note)
            return suite
        self._refuse_missing_baseline(pair)
        suite.unchanged = (
            f"Nothing under test differs between {self._old.name} and {self._new.name}, so no model was called. "
            "Both sides would get the same settings, skills, prompts and project files."
        )
        if note:
            suite.unchanged += f" {note}"
        return suite

    def _refuse_missing_baseline(self, pair: TargetPair) -> None:
        lacking = [str(path) for path in self._earlier.lacking]
        if pair.is_new:
            lacking.append(f"the target {pair.name}")
        if lacking:
            raise UsageError(
                f"{lacking[0]} does not exist in {self._old.name}, and nothing else under test differs, so there is "
                "no baseline to compare with. First edit what you want to test, such as AGENTS.md, a skill or a "
                "prompt. Or name a revision that has it, or run without a baseline."
            )

    def _not_compared(self, sources: list[Path], fixtures: SideFixtures) -> str | None:
        """A sentence on the files and tables that have changed, and that both sides are given alike."""
        if self._new.root != self._new.home:  # the suite stands alone, and so do its cases
            return None
        named = (path for case in self._file.cases for path in (case.hidden, case.dockerfile, *case.images))
        paths = [*sources, *sorted({path for path in named if isinstance(path, Path)})]
        changed = [path.name for path in paths if self._old.path(path) != path and differ(self._old.path(path), path)]
        for key in "cases", "columns":
            if getattr(self._old_table, key) != getattr(self._file.table, key):
                changed.append(f"[{key}] of {self._file.path.name}")
        if _shared_keys(self._old_table) != _shared_keys(self._file.table):
            changed.append(f"[every_case] of {self._file.path.name}")
        files = fixtures.not_compared()
        if not (changed or files):
            return None
        listed = some([*dict.fromkeys(changed), *files])
        note = f"Both sides get the same cases and files, so this is not compared: {listed}."
        if files and fixtures.has_hooks:
            note += " If a hook reads such a file, move it into .claude/ or .agents/, and each side gets its own."
        return note

    def _copies_of_answers(self, suite: Suite) -> list[Path]:
        """Each side has a copy of the answers, which must stay out of a staged plugin too."""
        file = self._file
        answers = {file.path.resolve(), file.root, *suite.sources, *self._earlier.answers()}
        answers |= {path for case in file.cases for path in (case.hidden, case.files) if path}
        answers |= {case.solution for case in file.cases if isinstance(case.solution, Path)}
        copies = {side.path(path) for side in (self._old, self._new) for path in answers}
        return sorted(copies - answers)

    def _fixtures(self, suite: Suite, targets: dict[Side, TargetFiles]) -> SideFixtures:
        hidden = [case.hidden for case in suite.cases if case.hidden]
        out = [Path(self._options.out).resolve()] if self._options.out else []
        solutions = [case.solution for case in suite.cases if isinstance(case.solution, Path)]
        private = [*suite.private_paths(), *hidden, *solutions, *out]
        return SideFixtures(self._sides, self._earlier.fixture, private, targets, self._stack)

    def _variants(self, suite: Suite, prompts: Prompts, fixtures: SideFixtures) -> dict[str, Variant]:
        """The cases as each side is given them. Their settings are a target's prompt, and what the sides differ in."""
        old_prompt, new_prompt = prompts
        variants = {}
        for side, table, prompt in (self._old, self._old_table, old_prompt), (self._new, self._file.table, new_prompt):
            cases = [fixtures.given_to(case, side) for case in self._cases(side, table, prompt)]
            if self._tools_may_differ:
                cases = [self._with_own_tools(case, side) for case in cases]
            settings = {f"every_case.{key}": value for key, value in _own_keys(table, prompt).items()}
            settings["prompt"] = prompt
            variants[side.name] = variant_of(suite.cases, cases, settings | fixtures.project_files[side])
            variants[side.name].texts = texts_of(fixtures.sources[side])
        old, new = variants.values()
        if not (old.cases or new.cases):
            return {name: Variant() for name in variants}
        for key in old.settings.keys() & new.settings.keys():
            is_own_prompt = key == "prompt" and new_prompt not in (None, self._file.prompt)  # a regrade needs it
            if repr(old.settings[key]) == repr(new.settings[key]) and not is_own_prompt:
                del old.settings[key], new.settings[key]
        return variants

    @functools.cached_property
    def _tools_may_differ(self) -> bool:
        """A Python tool may read any file but those of the suite itself."""
        has_one = any(isinstance(tool.result, Reference) for case in self._file.cases for tool in case.tools)
        if not (has_one or _shares_python_tool(self._old_table)):
            return False
        own = {path.resolve() for path in (self._file.path, *self._file.table.case_files(self._file.root))}
        may_differ = any(path not in own for path in self._sides.changed_files())
        if may_differ and self._options.cluster:
            raise UsageError("--cluster cannot give each side its own Python tools; run two revisions without it")
        return may_differ

    def _with_own_tools(self, case: Case, side: Side) -> Case:
        tools = []
        for tool in case.tools:
            if isinstance(tool.result, Reference):
                tool = replace(tool, result=dataclasses.replace(tool.result, side=side))
            tools.append(tool)
        return replace(case, tools=tuple(tools))

    def _cases(self, side: Side, table: SuiteTable, prompt: str | None) -> list[Case]:
        """The candidate's cases, asked as a version of the suite asks them."""
        file = self._file
        own_keys = _own_keys(table, prompt)
        if repr(own_keys) == repr(_own_keys(file.table, prompt)) and prompt == file.prompt:
            return file.cases
        mixed = replace(file.table, every_case=_shared_keys(file.table) | own_keys)
        try:
            cases = from_table(file.path, mixed, prompt, file.readers).cases
        except UsageError as error:
            part = "[every_case]" if prompt == file.prompt else "the prompt file"
            raise UsageError(f"{part} of {side.name} does not fit today's cases: {error}") from None
        chosen = {case.id for case in file.cases}
        return [case for case in cases if case.id in chosen]

    def _differ(self, before: Target, after: Target) -> bool:
        if isinstance(before, Function) or isinstance(after, Function):  # it may read any file
            return any(self._sides.changed_files())
        return settings_differ(before, after, self._options)


def _shares_python_tool(table: SuiteTable) -> bool:
    tools = table.every_case.get("tools")
    listed = list(tools.values()) if isinstance(tools, dict) else tools
    return isinstance(listed, list) and any(isinstance(tool, dict) and "python" in tool for tool in listed)


def _own_keys(table: SuiteTable, prompt: str | None) -> dict[str, Any]:
    """They are compared as text, since the order of a tool's parameters counts."""
    own = {key: table.every_case[key] for key in _OWN_TO_EACH_SIDE if key in table.every_case}
    if prompt is not None:  # it takes the place of that of [every_case]
        own.pop("prompt", None)
    return own


def _shared_keys(table: SuiteTable) -> dict[str, Any]:
    return {key: value for key, value in table.every_case.items() if key not in _OWN_TO_EACH_SIDE}
