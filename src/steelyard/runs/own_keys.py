"""Work out a target's keys as they would be if it ran alone, by which history finds it again."""

from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from steelyard.core.case import Case
from steelyard.core.identity import OwnKeys, TargetKey, digest
from steelyard.core.options import Options
from steelyard.runs.keys import Folders, case_key, own_settings
from steelyard.suites.suite import Suite
from steelyard.suites.variants import tools_as_written
from steelyard.targets.base import Session

if TYPE_CHECKING:
    from steelyard.runs.case_trees import CaseTrees


def own_keys(
    suite: Suite, name: str, session: Session, key: TargetKey, folders: Folders, options: Options
) -> OwnKeys | None:
    """None where they are the run's own."""
    variant = suite.variants.get(name)
    alone = replace(key, settings=digest(own_settings(session, variant)), variant=None)
    own_cases = variant.cases if variant else {}
    given = {case.id: case for case in suite.cases if case.repo or case.tools} | own_cases
    if alone == key and not any(case.tools for case in given.values()):
        return None
    cases = {case.id: _as_given(case, case.id in own_cases, folders, options) for case in given.values()}
    tools = {case.id: digest(tools_as_written(case)) for case in given.values() if case.tools}
    return OwnKeys(digest(alone), cases, tools)


def _as_given(case: Case, is_own: bool, folders: Folders, options: Options) -> str:
    """The hash of a case's key, with what else the target finds in it."""
    key = case_key(case, folders, options)
    extras: list[object] = []
    project = cast("CaseTrees", folders).content(case).project if case.repo else None
    if project and project.files:
        extras += [project.digest, project.layout]
    if case.tools:
        extras.append(tools_as_written(case))  # the case's key does not cover their order
    if is_own and any(callable(tool.result) for tool in case.tools):
        extras.append("own tools")  # what they read is checked as the target's, and may be another revision's
    return digest([key, extras] if extras else key)
