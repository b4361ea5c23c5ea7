"""`ablate`: screen a file's sections, and check the shorter file that they suggest. Each stage is an ordinary run."""

import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, overload

from msgspec.structs import replace

from steelyard.ablation import findings
from steelyard.ablation.findings import Findings
from steelyard.ablation.outline import DEEPEST
from steelyard.ablation.study import Study
from steelyard.api import ablation_plan
from steelyard.api.ablation_plan import AblationPlan
from steelyard.api.evaluation import Interrupted, evaluate, plan
from steelyard.api.frontend import Frontend
from steelyard.api.keywords import Keywords, Targets
from steelyard.api.result import Result
from steelyard.api.running import Cases, Request, read_request, requested_suite
from steelyard.api.suite_files import folder_contents
from steelyard.core.errors import UsageError
from steelyard.core.options import Options
from steelyard.reports.text import plural
from steelyard.runs import ablation_files, folders, resume
from steelyard.runs.loading import load, read_manifest
from steelyard.runs.results import Results
from steelyard.runs.spending import SpendingCap, cost_of, paid_trials


@overload
def ablate(
    cases: Cases, file: str | Path, targets: Targets | None = None, *, dry_run: Literal[True], **keywords: Any
) -> AblationPlan: ...
@overload
def ablate(cases: Cases, file: str | Path, targets: Targets | None = None, **keywords: Any) -> Result: ...
def ablate(
    cases: Cases,
    file: str | Path,
    targets: Targets | None = None,
    *,
    depth: int = DEEPEST,
    dry_run: bool = False,
    **keywords: Any,
) -> Result | AblationPlan:
    """Find which sections of a skill, an instruction file or a system prompt matter. They are in `result.sections`.

    The other arguments are those of `run`. Headings below the level `depth` count as text.
    """
    request = read_request(targets, Keywords(keywords))
    return carry_out(cases, Path(file), depth, request, Frontend(), dry_run)


def carry_out(
    cases: Cases, file: Path, depth: int, request: Request, frontend: Frontend, dry_run: bool
) -> Result | AblationPlan:
    """Run an ablation, or only plan it."""
    with _study(cases, file, depth, request, frontend) as study:
        stages = _Stages(study, request.options, frontend)
        return stages.plan() if dry_run else stages.run()


@contextmanager
def _study(cases: Cases, file: Path, depth: int, request: Request, frontend: Frontend) -> Iterator[Study]:
    _refuse_senseless_flags(request)
    choice = replace(request.choice, target=None)
    if isinstance(cases, str | Path) and folder_contents(Path(cases), choice):
        raise UsageError(f"{cases} holds several suites, and ablate takes one; name its file or its skill's folder")
    with (
        requested_suite(cases, request._replace(choice=choice), frontend) as suite,
        tempfile.TemporaryDirectory(prefix="steelyard-ablate-") as scratch,
    ):
        if request.options.out:
            suite = replace(suite, sources=[*suite.sources, Path(request.options.out).resolve()])
        yield Study(suite, file, depth, request.choice.target, Path(scratch).resolve())


def _refuse_senseless_flags(request: Request) -> None:
    choice = request.choice
    options = request.options
    one_revision = "it compares versions of one file as it is now"
    new_trials = "all its trials are new"
    refusals = [
        ("--against", choice.against is not None, one_revision),
        ("--changed", choice.changed, one_revision),
        ("--baseline-root", choice.baseline_root is not None, one_revision),
        ("--candidate-root", choice.candidate_root is not None, one_revision),
        ("--baseline", options.baseline is not None, new_trials),
        ("--history-days", options.history_days != Options().history_days, new_trials),
        ("--clear-cache", options.clear_cache, new_trials),
        ("--best", options.best, "it tests one target"),
        ("--pass-at", options.pass_at is not None, "each repeat has other sections"),
        ("--cluster", options.cluster is not None, "the versions of the file are on this machine only"),
    ]
    for flag, is_given, reason in refusals:
        if is_given:
            raise UsageError(f"ablate does not take {flag}, as {reason}; drop it")


class _Stages:
    """The screening run, and the check in a folder within it."""

    def __init__(self, study: Study, options: Options, frontend: Frontend) -> None:
        self._study = study
        self._frontend = frontend
        self._earlier = self._run_to_resume(options)
        self._seed = self._choose_seed(options)
        self._repeats = study.repeats(options.repeats)
        options = replace(options, repeats=self._repeats, seed=self._seed)
        self._screening_options = replace(
            options, check=False, max_input_regression_pct=None, max_cost_regression_pct=None
        )
        self._check_options = replace(options, check=True, history_days=0)
        self._has_own_gate = study.has_gate or options.asks_for_gate

    def _run_to_resume(self, options: Options) -> Path | None:
        if not options.resume:
            return None
        folder = resume.find(self._study.name, options.tag, Path(options.out) if options.out else None)
        if folder is None:
            return None
        note = read_manifest(folder).notes.ablation
        if note is None:
            raise UsageError(f"cannot resume {folder}, as it is no ablation")
        if note.hash != self._study.note.hash:
            raise UsageError(f"cannot resume {folder}, as {note.file} or its --depth has changed. Start a new run.")
        return folder

    def _choose_seed(self, options: Options) -> int:
        if self._earlier is None:
            return random.getrandbits(32) if options.seed is None else options.seed
        stored = read_manifest(self._earlier)
        resume.refuse_other_seed(self._earlier, stored, options)
        return stored.plan.seed

    def plan(self) -> AblationPlan:
        """What `run` would do. The check is planned as if nothing could be left out."""
        check = plan(self._study.check([]), self._check_options, self._frontend)
        alone = plan(self._study.unchanged(), replace(self._screening_options, max_cost=None), self._frontend)
        return ablation_plan.of(self._study.note, alone, check, self._check_options.max_cost)

    def run(self) -> Result:
        """Both stages, as far as they are still to do and the cap allows."""
        result = self._screen()
        found = result.report.ablation
        assert found
        if found.obstacle:
            return result
        options = self._options_for_check(found.results)
        if options is None:
            self._frontend.warn("too little of --max-cost is left to check a shorter file")
            return result
        left_out = found.left_out
        self._frontend.say(f"Checking the file without {plural(len(left_out), 'section')}, on new trials.")
        try:
            checked = evaluate(self._study.check(left_out), options, self._frontend)
        except Interrupted as interruption:
            self._add_check(found, interruption.result.results)
            raise Interrupted(result) from None
        self._add_check(found, checked.results)
        return result

    def _screen(self) -> Result:
        """Once the check has begun, the screening stays as it is: more trials could suggest another file."""
        if self._earlier and findings.has_check(self._earlier):
            return Result(load(self._earlier))
        if self._has_own_gate:  # a fault in it must show before anything is paid for
            plan(self._study.check([]), self._check_options, self._frontend)
        suite = self._study.screening(self._repeats, self._seed)
        sections = plural(len(self._study.note.sections), "section")
        pairs = plural(self._repeats * len(suite.cases), "pair")
        self._frontend.say(f"Screening {sections} of {self._study.note.file} on {pairs} of trials.")
        return evaluate(suite, self._screening_options, self._frontend)

    def _options_for_check(self, screening: Results) -> Options | None:
        """With what the screening has left of the cap. None if that may not pay for a pair."""
        options = self._check_options
        if screening.path is None:
            options = replace(options, artifact=False, out=None, resume=False)
        else:
            options = replace(options, out=screening.path / ablation_files.CHECK)
        if options.max_cost is None:
            return options
        trials = list(paid_trials(screening))
        probes = screening.manifest.probes
        left = SpendingCap(options.max_cost, trials).left - ((probes and probes.cost_usd) or 0)
        highest = max((cost_of(trial) or 0 for trial in trials), default=0)
        return replace(options, max_cost=left) if left > 2 * highest else None

    def _add_check(self, found: Findings, results: Results) -> None:
        check = found.check = findings.check_of(results)
        patch = self._study.patch(found.left_out)
        folder = found.results.path
        if folder is None:
            found.diff = patch
            return
        try:
            for name in ablation_files.PATCHES:
                (folder / name).unlink(missing_ok=True)
            folders.write_private(folder / check.patch_name, patch.encode())
        except OSError as error:
            self._frontend.warn(f"cannot write the patch to {folder}: {error.strerror}")
            found.diff = patch
