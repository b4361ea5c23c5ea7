"""Work out the keys of a run's cases and targets."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from steelyard.core import limits
from steelyard.core.case import Case
from steelyard.core.container import machine_of
from steelyard.core.grader import as_grader
from steelyard.core.identity import CaseKey, TargetKey, digest
from steelyard.core.manifest import SuiteHashes
from steelyard.core.options import Options
from steelyard.runs.binding import has_users_python
from steelyard.suites.suite import Variant
from steelyard.targets.base import Session

if TYPE_CHECKING:
    from steelyard.environments.trees import Tree
    from steelyard.runs.case_trees import CaseTrees, Content

Folders = Mapping[Path, "Tree"]
"""The `CaseTrees` of a run. Empty, where no case has files."""


def _content(case: Case, folders: Folders) -> "Content | None":
    if case.has_workspace or case.hidden or case.solution:
        return cast("CaseTrees", folders).content(case) if folders else None
    return None


def case_key(case: Case, folders: Folders, options: Options) -> CaseKey:
    """The key of a bound case."""
    content = _content(case, folders)
    fixture = content.fixture if content else None
    hidden = content.hidden if content else None
    task = case.task()
    user = case.user
    if user and user.model:  # a regrade may have another judge, and must still know the case
        task.user = replace(user, model=None)
    graders = digest([_checks(case), hidden.digest if hidden else None])
    python = has_users_python(case)
    conditions: dict[str, object] = {}
    if seconds := _test_seconds(case, python, options):
        conditions["test_seconds"] = seconds
    if fixture and fixture.layout:
        conditions["fixture"] = fixture.layout
    if hidden and hidden.layout:
        conditions["hidden"] = hidden.layout
    if not case.workspace_tools:
        conditions["no_workspace_tools"] = True
    if user and user.model:
        conditions["user"] = user.model
    if python and case.row:
        conditions["row"] = case.row
    if content:
        conditions |= _environment(case, content, cast("CaseTrees", folders))
    files = fixture.digest if fixture else None
    if content and content.checkout:
        files = digest([content.checkout.commit, files])
    return CaseKey(digest(task), files, graders, digest(conditions) if conditions else None, python)


def _environment(case: Case, content: "Content", trees: "CaseTrees") -> dict[str, object]:
    """The conditions of a case that has a workspace. Those that it does not use are left out."""
    from steelyard.runs.test_rule import grading_rule

    conditions = {
        "setup": case.setup,
        "services": case.services,
        "solution": content.solution and content.solution.digest,
        "test_rule": grading_rule(case, content.fixture, content.hidden),
        "image": trees.image_key(case),
        "container": case.container,
        # Nothing of a whole container is kept, so its trials cannot be graded again when the tests change.
        "tests": machine_of(case.container) and [_checks(case), content.hidden and content.hidden.digest],
    }
    return {name: value for name, value in conditions.items() if value}


def _project_files(cases: Iterable[Case], folders: Folders) -> list[str]:
    """The hashes of the project files that cases with a `repo` are given."""
    contents = [_content(case, folders) for case in cases if case.repo]
    projects = {content.project for content in contents if content and content.project}
    return sorted({digest([project.digest, project.layout]) for project in projects if project.files})


def _test_seconds(case: Case, python: bool, options: Options) -> float | None:
    """The limit on one command, for a case in which any can run."""
    if case.has_workspace or case.hidden or any(grader.runs_code for grader in case.graders()):
        return float(case.test_seconds or min(options.timeout, limits.TEST_SECONDS))
    return case.test_seconds if python else None


def _checks(case: Case) -> list[object]:
    checks: list[object] = [[(grader.name, grader.config) for grader in case.own_graders()]]
    for step in case.prompts() if case.steps else ():
        checks.append([(grader.name, grader.config) for grader in map(as_grader, step.expect)])
    return checks


def settings_of(session: Session, variant: Variant | None) -> dict[str, Any]:
    """A target's settings, with what makes its cases its own."""
    return own_settings(session, variant) | variant.settings if variant else session.settings


def own_settings(session: Session, variant: Variant | None) -> dict[str, Any]:
    """A target's settings, whatever its cases are."""
    return session.settings | {"executable": variant.program} if variant and variant.program else session.settings


def target_key(session: Session, variant: Variant | None, folders: Folders, options: Options) -> TargetKey:
    """The key of a connected target."""
    own_cases = None
    if variant and variant.cases:
        own_cases = digest({name: case_key(case, folders, options) for name, case in variant.cases.items()})
    named = cast("CaseTrees", folders).cases if folders else []
    cases = {case.id: case for case in reversed(named)}  # the suite's own come before any target's
    if variant and variant.cases:
        cases |= variant.cases
    if project_files := _project_files(cases.values(), folders):
        own_cases = digest([own_cases, project_files])
    return TargetKey(
        digest(settings_of(session, variant)),
        float(options.timeout),
        options.stream,
        options.sandbox or not (folders or session.needs_workspace),
        own_cases,
        session.requests,
    )


def suite_hashes(keys: Mapping[str, CaseKey]) -> SuiteHashes:
    """Each part of the cases' keys, over all cases."""
    ids = sorted(keys)
    conditions = [(case, own) for case in ids if (own := keys[case].conditions)]
    return SuiteHashes(
        digest([(case, keys[case].case) for case in ids]),
        digest([(case, keys[case].fixture) for case in ids]),
        digest([(case, keys[case].graders) for case in ids]),
        digest(conditions) if conditions else None,
    )
