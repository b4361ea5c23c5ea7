"""Which of a suite's targets two revisions are compared on, and which of the baseline's it faces."""

from collections.abc import Callable

from msgspec import Struct

from steelyard.core.console import Console
from steelyard.core.errors import UsageError, unknown
from steelyard.suites.revision_suite import EarlierSuite
from steelyard.suites.revision_targets import SideTargets
from steelyard.suites.sides import Sides
from steelyard.suites.suite_file import SuiteFile
from steelyard.suites.target_cases import refuse_unknown_tools
from steelyard.suites.targets import Overrides, PlannedTarget
from steelyard.suites.variants import with_given_prompts

Prompts = tuple[str | None, str | None]
"""The baseline's template and the candidate's."""


class TargetPair(Struct, frozen=True):
    """One target, as each side has it."""

    name: str
    earlier_name: str | None
    """None where the baseline lacks it, and gets today's settings with its own files."""
    before: PlannedTarget
    after: PlannedTarget
    absent: list[str]
    """The paths that the baseline lacks."""

    @property
    def is_new(self) -> bool:
        """Whether the baseline's suite has no such target."""
        return self.earlier_name is None

    @property
    def prompts(self) -> Prompts:
        """The template of each side."""
        return self.before.prompt, self.after.prompt


class TargetVersions:
    """The targets of both sides."""

    def __init__(
        self,
        file: SuiteFile,
        earlier: EarlierSuite,
        sides: Sides,
        overrides: Overrides,
        prompt: str | None,
        console: Console,
    ) -> None:
        """`prompt` is `--prompt` as given."""
        self._file = file
        self._old = sides.old
        self._overrides = overrides
        self._console = console
        self._old_prompt, new_prompt = earlier.prompts(prompt)
        after = SideTargets(file, file.table, sides.new, overrides).planned
        refuse_unknown_tools({name: one.target for name, one in after.items()}, file.unselected_cases)
        self._after = with_given_prompts(after, {"": new_prompt} if new_prompt else {})
        self._before = SideTargets(earlier.file, earlier.file.table, sides.old, overrides, forgiving=True)

    def choose(self, name: str | None, has_changed: Callable[[TargetPair], bool], all_may_differ: bool) -> TargetPair:
        """The target `name`, or else the one that changed. Where none did, it is the last."""
        if name is not None and name not in self._after:
            raise UsageError(f"--target: {unknown('target', name, self._after)}")
        pairs = list(map(self._pair, [name] if name else self._after))
        changed = [pair for pair in pairs if pair.is_new or has_changed(pair)]
        if not changed and all_may_differ:
            changed = pairs
        if len(changed) > 1:
            listed = ", ".join(pair.name for pair in changed)
            raise UsageError(f"several targets may differ from {self._old.name} ({listed}); choose one with --target")
        chosen = (changed or pairs)[-1]
        self._tell_of(chosen)
        if changed and len(pairs) > 1:
            self._console.warn(
                f'only the target "{chosen.name}" differs from {self._old.name}, so the others are not run'
            )
        return chosen

    def _pair(self, name: str) -> TargetPair:
        earlier_name = self._earlier_name(name)
        side = self._before
        if earlier_name is None:
            side = SideTargets(self._file, self._file.table, self._old, self._overrides, forgiving=True)
        before = side.planned[earlier_name or name]
        if self._old_prompt and not before.has_own_prompt:
            before = PlannedTarget(before.target, self._old_prompt)
        return TargetPair(name, earlier_name, before, self._after[name], side.absent)

    def _earlier_name(self, name: str) -> str | None:
        """Where as many targets went as came, they were renamed, as happens when a value of a matrix changes."""
        before = self._before.planned
        if name in before:
            return name
        gone = [other for other in before if other not in self._after]
        come = [other for other in self._after if other not in before]
        return gone[come.index(name)] if len(gone) == len(come) else None

    def _tell_of(self, pair: TargetPair) -> None:
        old = self._old.name
        if pair.is_new:
            self._console.warn(
                f"the suite in {old} has no target {pair.name}, so today's settings are used with the files of {old}"
            )
        elif pair.earlier_name != pair.name and len(self._after) > 1:
            self._console.say(f"the target {pair.name} takes the place of {pair.earlier_name} in {old}")
        for path in dict.fromkeys(pair.absent):
            self._console.warn(f'"{path}" does not exist in {old}, so the baseline runs without it')
