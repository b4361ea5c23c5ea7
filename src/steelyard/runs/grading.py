"""Apply a case's graders to an attempt."""

import inspect
from collections.abc import Sequence

from msgspec import Struct

from steelyard.core.attempt import Attempt
from steelyard.core.case import Case
from steelyard.core.details import Details
from steelyard.core.environment import CommandRunner
from steelyard.core.errors import TrialError
from steelyard.core.grader import BadVerdictError, Evidence, FieldVerdicts, Grader, as_grader, read_verdict
from steelyard.core.secrets import clip
from steelyard.core.transcript import Message, last_reply
from steelyard.core.trial import Score
from steelyard.graders import offload
from steelyard.graders.extraction import Extraction, narrowed
from steelyard.usercode.calls import describe


class _Check(Struct, gc=False):
    name: str
    grader: Grader
    evidence: Evidence
    scores: Sequence[Score] = ()


async def grade(case: Case, attempt: Attempt, environment: CommandRunner | None) -> tuple[Score, ...]:
    """Every score, in the order in which the case lists its graders."""
    if attempt.failure is not None:
        return (Score("finished", 0, attempt.failure),)
    checks = await _checks(case, attempt, environment)
    for check in _in_running_order(checks):
        check.scores = await _scores(check)
    counted: list[Score] = []
    for check in checks:
        if check.grader.scored:
            counted += check.scores
        else:
            noted = {score.name: score.value for score in check.scores}
            attempt.add_details(Details(indicators=(attempt.details.indicators or {}) | noted))
    return tuple(counted)


def running_order(grader: Grader) -> tuple[bool, bool]:
    """A sort key. Commands and then tests go last, because their code can change the workspace."""
    return grader.runs_code, grader.uses == "tests"


def _in_running_order(checks: list[_Check]) -> list[_Check]:
    if len(checks) == 1:
        return checks
    return sorted(checks, key=lambda check: running_order(check.grader))


async def _checks(case: Case, attempt: Attempt, environment: CommandRunner | None) -> list[_Check]:
    """A step's graders see that step alone; the case's see the whole conversation."""
    checks = []
    for number, step in enumerate(case.prompts() if case.steps else ()):
        messages = [message for message in attempt.messages if message.step == number]
        evidence = _evidence(case, messages, attempt, environment)
        checks += await _with_evidence(list(map(as_grader, step.expect)), evidence, f"step {number + 1} ")
    evidence = _evidence(case, attempt.messages, attempt, environment)
    return checks + await _with_evidence(case.own_graders(), evidence)


async def _with_evidence(graders: Sequence[Grader], evidence: Evidence, prefix: str = "") -> list[_Check]:
    """Each extraction narrows the reply for the next one, and the other graders see what the last one leaves."""
    given_to_extraction = {}
    for place, grader in enumerate(graders):
        if type(grader.config) is Extraction:
            given_to_extraction[place] = evidence
            evidence = await narrowed(grader.config, evidence)
    return [
        _Check(prefix + grader.name, grader, given_to_extraction.get(place, evidence))
        for place, grader in enumerate(graders)
    ]


def _evidence(case: Case, messages: list[Message], attempt: Attempt, environment: CommandRunner | None) -> Evidence:
    folder = environment.path if environment else None
    return Evidence(case.id, last_reply(messages), messages, attempt, folder, environment, case.row)


async def _scores(check: _Check) -> list[Score]:
    try:
        verdict = offload.call(check.grader, check.evidence)
        if not isinstance(verdict, tuple) and inspect.isawaitable(verdict):
            verdict = await verdict
        if type(verdict) is FieldVerdicts:
            return [Score(f"{check.name}.{field}", *read_verdict(own)) for field, own in verdict.by_field.items()]
        return [Score(check.name, *read_verdict(verdict))]
    except TrialError:
        raise
    except AssertionError as error:
        return [Score(check.name, 0, clip(str(error), 300) or "an assertion failed")]
    except BadVerdictError as error:
        raise TrialError("grader", f"{check.name} returned {clip(str(error))}, not a score from 0 to 1") from None
    except Exception as error:
        raise TrialError("grader", f"{check.name} raised {clip(describe(error), 300)}") from None
