"""The answers of a stored run's multiple-choice rows, where its targets' prompts showed the options in different ways.

A row expects a letter where the options had letters, and else an option's text.
"""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from steelyard.core.case import Case
from steelyard.core.manifest import Manifest
from steelyard.suites.choices import letter_columns
from steelyard.suites.column_names import key_of
from steelyard.suites.prompts import PromptTemplate, prompt_source
from steelyard.suites.suite import Suite, Variant
from steelyard.suites.suite_file import SuiteFile

_SHARED_PROMPT = "every_case.prompt"
"""The setting of a revision whose `[every_case]` has another prompt than the other's."""


def checks_for(manifest: Manifest, file: SuiteFile) -> Suite:
    """A file's suite without targets, in which each of a run's targets is expected to answer as it was asked."""
    suite = file.suite({})
    templates = _templates({name: target.settings for name, target in manifest.targets.items()})
    if file.cases_for is None or not any(_shows_options(template, file) for template in templates.values()):
        return suite
    for name, template in templates.items():
        pairs = zip(suite.cases, file.cases_for(template), strict=True)
        differing = {case.id: _checked_as(own, case) for case, own in pairs if _answers(own) != _answers(case)}
        if differing:
            suite.variants[name] = Variant(differing)
    return suite


def _templates(settings: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """The template of each target that had its own."""
    revisions_differ = any(_SHARED_PROMPT in own for own in settings.values())
    usual = "{{prompt}}" if revisions_differ else None
    given = {name: own.get("prompt") or own.get(_SHARED_PROMPT) or usual for name, own in settings.items()}
    return {name: prompt_source(template) for name, template in given.items() if template}


def _shows_options(template: str, file: SuiteFile) -> bool:
    columns = PromptTemplate(template).columns
    mapped = file.table.columns.get("choices")
    return any(key_of(column) == "choices" for column in columns) or bool(mapped or letter_columns(columns))


def _answers(case: Case) -> list[object]:
    return [grader.config for grader in case.graders() if grader.name == "answer"]


def _checked_as(own: Case, case: Case) -> Case:
    """`case`, with the checks of `own`."""
    steps = zip(case.all_steps(), own.all_steps(), strict=True) if case.steps else ()
    return replace(case, expect=own.expect, steps=[replace(step, expect=theirs.expect) for step, theirs in steps])
