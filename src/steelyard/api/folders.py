"""Run every skill of a folder that has evals, one after another."""

import fnmatch
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from steelyard.api.evaluation import Interrupted, evaluate, evaluate_async, plan
from steelyard.api.frontend import Frontend
from steelyard.api.result import Result
from steelyard.api.suite_files import SuiteChoice, open_suite, read, refuse_clashes
from steelyard.core.errors import UsageError
from steelyard.core.gate import Gate
from steelyard.core.options import Options
from steelyard.core.verdict import Verdict
from steelyard.interop.members import Contents, Member, touches
from steelyard.reports import exit_codes
from steelyard.reports import folder as folder_report
from steelyard.reports.dry_run import DryRun
from steelyard.reports.folder import FolderReport, NotRun
from steelyard.runs import resume, spending
from steelyard.runs.spending import Spent
from steelyard.suites import sides
from steelyard.suites.sides import Sides
from steelyard.suites.suite import Suite

_FAULTS_IN_A_ROW = 2
"""One run may stop for a fault of its own. The next would not, unless the provider or the machine is at fault."""


class FolderResult(Mapping[str, Result | DryRun]):
    """The runs of a folder, by the names of their skills."""

    def __init__(self) -> None:
        self.report = FolderReport()
        self._results: dict[str, Result | DryRun] = {}

    def add(self, name: str, result: Result | DryRun) -> None:
        """Take in one suite's run or plan."""
        self._results[name] = result
        self.report.entries[name] = result.report if isinstance(result, Result) else result

    def __getitem__(self, name: str) -> Result | DryRun:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return self.render()

    @property
    def not_run(self) -> dict[str, str]:
        """Why each of the other suites has no run."""
        return {name: entry.reason for name, entry in self.report.entries.items() if isinstance(entry, NotRun)}

    @property
    def gate(self) -> Verdict | None:
        """The verdict over all runs; None where none has a gate."""
        return self.report.gate

    @property
    def exit_code(self) -> int:
        """What the command exits with."""
        return self.report.exit_code

    @property
    def spent(self) -> Spent:
        """The requests and dollars that really went to providers."""
        return self.report.spent

    def render(self, format: str = "text") -> str:
        """The verdicts as `text` or `json`."""
        return folder_report.render(self.report, format)


class FolderRun:
    """One pass over a folder. A suite that cannot run does not hold up the others."""

    def __init__(
        self, folder: Path, contents: Contents, choice: SuiteChoice, options: Options, frontend: Frontend
    ) -> None:
        refuse_clashes(choice)
        if options.baseline is not None:
            raise UsageError(f"--baseline is the stored run of one suite, and {folder} holds several; name one skill")
        if choice.prompts:
            raise UsageError(f"--prompt is a template for the rows of a case file, and {folder} is none")
        if choice.candidate_root:
            raise UsageError(f"--candidate-root needs one suite; give {folder} as the candidate has it")
        self._folder = folder
        self._contents = contents
        self._choice = choice
        self._options = options
        self._frontend = frontend
        self._sides: Sides | None = None
        self._spent_usd = 0.0
        self._highest_trial_usd = 0.0
        self._is_at_cap = False
        self._faults_in_a_row = 0
        self.result = FolderResult()
        """It fills as the runs end, so that an interruption keeps those before it."""

    def execute(self, dry_run: bool = False, gate: Gate | None = None) -> FolderResult:
        """Run or plan every suite. `gate` takes the place of each one's own."""
        action = plan if dry_run else evaluate
        with self._pass() as choices:
            for member, suite, options in self._suites(choices, gate):
                with self._outcome_of(member):
                    self._add(member, action(suite, options, self._frontend))
        return self.result

    async def execute_async(self, gate: Gate | None = None) -> FolderResult:
        """`execute`, on the caller's event loop."""
        with self._pass() as choices:
            for member, suite, options in self._suites(choices, gate):
                with self._outcome_of(member):
                    self._add(member, await evaluate_async(suite, options, self._frontend))
        return self.result

    @contextmanager
    def _pass(self) -> Iterator[dict[Member, SuiteChoice]]:
        """The suites to run. The baseline's files last until the block ends."""
        members = self._contents.members
        try:
            with ExitStack() as stack:
                self._sides = self._open_sides(stack)
                members = self._chosen()
                yield self._read_all(members)
        except KeyboardInterrupt:
            for member in members:
                self.result.report.entries.setdefault(member.name, NotRun("interrupted", exit_codes.INTERRUPTED))
            raise
        self._refuse_if_none_ran()

    def _open_sides(self, stack: ExitStack) -> Sides | None:
        if self._choice.against is not None:
            return stack.enter_context(sides.against(self._choice.against, self._folder))
        if self._choice.baseline_root is not None:
            return sides.two_folders(self._folder, self._choice.baseline_root, None)[1]
        return None

    def _chosen(self) -> list[Member]:
        report = self.result.report
        members = self._contents.members
        untested = self._contents.without_evals
        if self._choice.changed and self._sides:
            changed = list(self._sides.changed_files())
            report.baseline = self._sides.old.name
            report.unchanged = [member.name for member in members if not member.may_differ(self._sides, changed)]
            members = [member for member in members if member.name not in report.unchanged]
            untested = [skill for skill in untested if touches(changed, (skill.resolve(),))]
        report.without_evals = [skill.name for skill in untested]
        return members

    def _read_all(self, members: list[Member]) -> dict[Member, SuiteChoice]:
        """Read every file before anything is paid for. Each suite gets those of the selectors that fit it."""
        choices = {}
        for member in members:
            choice = replace(self._choice, skill=member.skill, changed=False, case=[], category=[], limit=None)
            try:
                cases = read(member.path, choice).cases
            except UsageError as error:
                self._refuse(member, error)
                continue
            ids = [case.id for case in cases]
            categories = {case.category.casefold() for case in cases if case.category}
            patterns = [pattern for pattern in self._choice.case if pattern in ids or fnmatch.filter(ids, pattern)]
            names = [name for name in self._choice.category if name.casefold() in categories]
            if (patterns or not self._choice.case) and (names or not self._choice.category):
                choices[member] = replace(choice, case=patterns, category=names, limit=self._choice.limit)
        if members and not self.result.not_run:
            self._refuse_idle_selectors(list(choices.values()))
        return choices

    def _refuse_idle_selectors(self, choices: list[SuiteChoice]) -> None:
        used = {selector for choice in choices for selector in (*choice.case, *choice.category)}
        for selector in (*self._choice.case, *self._choice.category):
            if selector not in used:
                raise UsageError(f'no case in {self._folder} fits "{selector}"')

    def _suites(self, choices: dict[Member, SuiteChoice], gate: Gate | None) -> Iterator[tuple[Member, Suite, Options]]:
        """Each suite that may still start, open until the next is asked for."""
        for number, (member, choice) in enumerate(choices.items(), 1):
            if reason := self._reason_to_stop():
                self.result.report.entries[member.name] = NotRun(reason, exit_codes.NO_VERDICT)
                continue
            self._frontend.say(f"{member.name} ({number} of {len(choices)})")
            opened = open_suite(member.path, choice, self._options, self._frontend, self._sides)
            with self._outcome_of(member), opened as suite:
                suite.name = member.name
                suite.notes = replace(suite.notes, runs_of_folder=len(choices))
                if gate is not None:
                    suite.gate = gate
                yield member, suite, self._options_for(suite)

    @contextmanager
    def _outcome_of(self, member: Member) -> Iterator[None]:
        """Record a refusal and go on, or record an interruption and pass it on."""
        try:
            yield
        except UsageError as error:
            self._refuse(member, error)
        except Interrupted as interruption:
            self.result.add(member.name, interruption.result)
            raise

    def _options_for(self, suite: Suite) -> Options:
        """Its own folder, and what is left of the cap. One that an earlier pass did not reach starts afresh."""
        options = self._options
        out = None if options.out is None else Path(options.out) / suite.name
        earlier = None
        if options.resume:
            with suppress(UsageError):
                earlier = resume.find(suite.name, options.tag, out)
        cap = options.max_cost and options.max_cost - self._spent_usd
        return replace(options, out=out, resume=earlier is not None, max_cost=cap)

    def _add(self, member: Member, result: Result | DryRun) -> None:
        self.result.add(member.name, result)
        if isinstance(result, DryRun):
            return
        costs = [spending.cost_of(trial) or 0 for trial in spending.paid_trials(result.results)]
        self._spent_usd += sum(costs)
        self._highest_trial_usd = max([self._highest_trial_usd, *costs])
        reason = result.ending and result.ending.reason
        self._faults_in_a_row = self._faults_in_a_row + 1 if reason == "fault" else 0
        self._is_at_cap = reason == "cost"

    def _reason_to_stop(self) -> str | None:
        cap = self._options.max_cost
        if cap and (self._is_at_cap or self._spent_usd + self._highest_trial_usd > cap):
            return f"the runs before it used up --max-cost ${cap:g}"
        if self._faults_in_a_row >= _FAULTS_IN_A_ROW:
            return "the runs before it stopped for a fault"
        return None

    def _refuse(self, member: Member, error: UsageError) -> None:
        if str(error) not in self.result.not_run.values():
            self._frontend.warn(f"{member.name} cannot be run: {error}")
        self.result.report.entries[member.name] = NotRun(str(error), exit_codes.REFUSED)

    def _refuse_if_none_ran(self) -> None:
        """One cause for all, such as a missing key, is an error of the command."""
        reasons = set(self.result.not_run.values())
        if not self.result and len(reasons) == 1:
            raise UsageError(reasons.pop())
