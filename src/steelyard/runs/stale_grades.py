"""Keep out stored grades that today's graders would not give. A grader's key does not cover how it reads a reply."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from steelyard.core.attempt import Attempt
from steelyard.core.case import Case, Step
from steelyard.core.errors import TrialError, UsageError, some
from steelyard.core.grader import Check, Grader, as_grader
from steelyard.core.trial import Trial
from steelyard.core.version import VERSION
from steelyard.graders.reply_code import CodeTests
from steelyard.graders.rubrics import Rubric
from steelyard.runs.grading import grade
from steelyard.runs.results import Results
from steelyard.targets.replay import Replay

_SKIPPED = Grader("skipped", None, lambda config, evidence: True, scored=False)


async def refuse(results: Results, trials: Iterable[Trial], cases: Sequence[Case]) -> None:
    """Raise UsageError if another version graded these trials, and a grader that costs nothing now disagrees."""
    version = results.manifest.versions.get("steelyard")
    if version == VERSION:
        return
    free = {case.id: _with_free_graders(case) for case in cases}
    stale = [trial.case for trial in trials if await _is_stale(results, trial, free[trial.case])]
    if stale:
        raise UsageError(
            f"Steelyard {version} graded {results.path}, and {VERSION} grades {len(stale):,} of its replies otherwise "
            f"({some(list(dict.fromkeys(stale)))}), so old and new trials cannot be mixed. "
            f"Run steelyard grade {results.path}, and use the run that it makes."
        )


async def _is_stale(results: Results, trial: Trial, case: Case) -> bool:
    if trial.error or trial.gave_up:
        return False
    without_files = replace(trial, evidence=None)
    replay = Replay(results[trial.target].manifest, {}, lambda _: (without_files, {}), keys_cover_python=True)
    attempt = Attempt(trial.pair)
    try:
        await replay.attempt(case.task(), attempt)
        scores = await grade(case, attempt, None)
    except TrialError:  # there is no grade to compare
        return False
    today = Counter((score.name, score.value) for score in scores)
    return not today <= Counter((score.name, score.value) for score in trial.scores)


def _with_free_graders(case: Case) -> Case:
    steps = [replace(step, expect=_free(step.expect)) for step in case.steps if isinstance(step, Step)]
    return replace(case, expect=_free(case.expect), steps=steps or ())


def _free(checks: Sequence[Check]) -> list[Grader]:
    """A grader that needs a judge, a workspace or a user's Python is replaced by one that gives no score."""
    return [grader if _is_free(grader) else _SKIPPED for grader in map(as_grader, checks)]


def _is_free(grader: Grader) -> bool:
    return not (grader.uses or grader.function or type(grader.config) in (Rubric, CodeTests))
