"""From a suite's file and the flags about it to a suite."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from steelyard.core.case import Case
from steelyard.core.console import Console
from steelyard.core.errors import UsageError
from steelyard.core.options import Options
from steelyard.interop.suites import read_suite
from steelyard.suites.prompts import prompt_source
from steelyard.suites.selection import Selection
from steelyard.suites.suite import Suite
from steelyard.suites.suite_file import SuiteFile
from steelyard.suites.target_cases import with_filled_systems
from steelyard.suites.targets import Overrides, PlannedTarget
from steelyard.suites.variants import with_given_prompts, with_targets
from steelyard.targets.base import Target
from steelyard.targets.model import Model

if TYPE_CHECKING:
    from steelyard.interop.members import Contents
    from steelyard.suites.sides import Sides


class JudgeChoice(Struct, frozen=True):
    """What the flags say about the judge."""

    model: Model | str | None = None
    base_url: str | None = None
    api_key_env: str | None = None

    def resolve(self, suites_own: Model | None, overrides: Overrides) -> Model | None:
        """The judge. One that is also an `-m` model is at that model's address."""
        judge = suites_own
        if isinstance(self.model, Model):
            judge = self.model
        elif self.model and not (judge and judge.model == self.model):
            judge = Model(self.model)
            twin = next((model for model in overrides.models if model.name == self.model), None)
            if twin and not self.base_url:
                settings = overrides.settings | twin.settings
                judge = Model(self.model, settings.get("base_url"), settings.get("api_key_env"))
        if judge is None:
            if self.base_url or self.api_key_env:
                raise UsageError("the judge's address is given, but no judge; add --judge MODEL")
            return None
        base_url = self.base_url or judge.base_url
        return replace(judge, base_url=base_url, api_key_env=self.api_key_env or judge.api_key_env)


class SuiteChoice(Struct, frozen=True, kw_only=True):
    """The flags of `steelyard run` that say what is tested."""

    overrides: Overrides = field(default_factory=Overrides)
    targets: dict[str, Target] | None = None
    """In place of the file's own."""
    case: list[str] = []
    category: list[str] = []
    limit: int | None = None
    seed: int | None = None
    """Decides which cases `limit` takes."""
    prompts: list[str] = []
    """Templates for the rows of case files. Each makes a target of its own, where there are several."""
    prompt_names: list[str] = []
    """Where Python gives them by name."""
    judge: JudgeChoice = JudgeChoice()
    against: str | None = None
    baseline_root: Path | None = None
    candidate_root: Path | None = None
    target: str | None = None
    skill: Path | None = None
    """The skill, or folder of skills, that an evals or trigger file is about."""
    changed: bool = False
    """Whether only those suites of a folder are run that differ from the baseline."""

    @property
    def selection(self) -> Selection:
        """Which cases are run."""
        return Selection(self.case, self.category, self.limit, self.seed)

    def named_prompts(self) -> dict[str, str]:
        """The text of each template, by its name."""
        names = self.prompt_names or [f"prompt-{number}" for number in range(1, len(self.prompts) + 1)]
        return dict(zip(names, map(prompt_source, self.prompts), strict=True))

    @property
    def has_two_revisions(self) -> bool:
        """Whether it compares two versions of a project."""
        return self.against is not None or self.baseline_root is not None


def read(path: Path, choice: SuiteChoice, fallback_judge: Model | None = None, needed: Sequence[str] = ()) -> SuiteFile:
    """A suite's file, with the chosen cases and judge. Where `needed` lists ids, other cases may be left out."""
    first = next(iter(choice.prompts), None)
    file = read_suite(path, first, choice.prompts, replace(choice.selection, needed=needed), choice.skill)
    file.judge = choice.judge.resolve(file.judge or fallback_judge, choice.overrides)
    return file


def folder_contents(path: Path, choice: SuiteChoice) -> "Contents | None":
    """The suites of a folder that holds several; None for one suite."""
    if not path.is_dir():
        return None
    from steelyard.interop.members import contents_of

    return contents_of(path, choice.skill)


@contextmanager
def open_suite(
    path: Path, choice: SuiteChoice, options: Options, console: Console, both: "Sides | None" = None
) -> Iterator[Suite]:
    """The suite to run. A revision's files last until the block ends. `both` are its two sides, if they are open."""
    refuse_clashes(choice)
    if choice.has_two_revisions:
        with ExitStack() as stack:
            yield with_filled_systems(_two_revisions(path, choice, options, console, stack, both))
        return
    yield with_filled_systems(_one_revision(read(path, choice), choice))


def _one_revision(file: SuiteFile, choice: SuiteChoice) -> Suite:
    planned = with_given_prompts(_planned_targets(file, choice), choice.named_prompts())
    suite = file.suite({name: one.target for name, one in planned.items()})

    def cases_for(prompt: str | None) -> list[Case]:
        if file.cases_for is None:
            raise UsageError("a prompt template needs a suite or a case file")
        return file.cases_for(prompt)

    return with_targets(suite, planned, file.prompt, cases_for)


def _planned_targets(file: SuiteFile, choice: SuiteChoice) -> dict[str, PlannedTarget]:
    """Targets that Python gives take the prompt of the suite's target of the same name, or else its default one."""
    if not choice.targets:
        return file.targets(choice.overrides)
    table = file.table
    tables = table.target_tables(str(file.path), file.root)
    planned = {}
    for name, target in choice.targets.items():
        prompt = (table.defaults | tables.get(name, {})).get("prompt")
        if prompt is None and table.gives_every_target_a_prompt and not choice.prompts:
            raise UsageError(f"{file.path} keeps its prompts in its targets, and none is named {name}; give prompt=")
        planned[name] = PlannedTarget(target, prompt and prompt_source(prompt, file.root))
    return planned


def refuse_clashes(choice: SuiteChoice) -> None:
    """Refuse flags that contradict each other, or lack another."""
    if choice.targets and (choice.has_two_revisions or choice.overrides != Overrides()):
        raise UsageError("targets replace the suite's own, so no model, setting or revision can be given beside them")
    if not choice.has_two_revisions:
        if choice.changed:
            raise UsageError("--changed needs a baseline to differ from: add --against REVISION")
        if choice.candidate_root or choice.target:
            raise UsageError("--candidate-root and --target need a baseline: --against REVISION or --baseline-root DIR")
        return
    if choice.against is not None and (choice.baseline_root or choice.candidate_root):
        raise UsageError("--against compares revisions and --baseline-root compares folders; choose one")
    if len(choice.prompts) > 1:
        raise UsageError("two revisions are compared on one --prompt")
    if choice.prompt_names:
        raise UsageError("two revisions are compared on one template, which takes no name; target= chooses a target")


def _two_revisions(
    path: Path, choice: SuiteChoice, options: Options, console: Console, stack: ExitStack, both: "Sides | None"
) -> Suite:
    from steelyard.suites import sides
    from steelyard.suites.revisions import TwoRevisions

    if both is not None:
        file = read(path, choice)
    elif choice.against is not None:
        file = read(path, choice)
        both = stack.enter_context(sides.against(choice.against, file.root))
    else:
        assert choice.baseline_root
        candidates, both = sides.two_folders(path, choice.baseline_root, choice.candidate_root)
        if candidates != path:
            console.say(f"reading the candidate's suite, {candidates}")
        file = read(candidates, choice)
    prompt = next(iter(choice.prompts), None)
    return TwoRevisions(file, both, options, console, stack).suite(choice.overrides, choice.target, prompt)
