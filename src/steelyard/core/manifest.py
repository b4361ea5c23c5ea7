"""`run.json` and `end.json`: what a run set out to do, and how it ended."""

from typing import Any, Literal

from msgspec import Struct, field

from steelyard.core.gate import Gate
from steelyard.core.identity import OwnKeys, TargetKey
from steelyard.core.plan import Plan
from steelyard.core.provenance import EndNotes, Provenance, TargetFacts
from steelyard.core.usage import Probes
from steelyard.core.verdict import RULE, StoredVerdict

FORMAT = 2
Reason = Literal["complete", "settled", "unchanged", "cost", "fault", "interrupted"]


class TargetManifest(Struct):
    """One target's resolved settings, without secrets."""

    settings: dict[str, Any]
    hash: str
    """What its trials carry as `hashes.target`."""
    key: TargetKey
    unidentified: str | None = None
    """Why its key may not cover all that it is, so that its trials are never reused."""
    facts: TargetFacts = field(default_factory=TargetFacts)
    reused_from: str | None = None
    """The run that its trials were copied from."""
    own_keys: OwnKeys | None = None
    """Set where it has its own prompt or project files."""

    @property
    def keys_alone(self) -> OwnKeys:
        """What its trials are known by as history."""
        return self.own_keys or OwnKeys(self.hash, {})


class SuiteHashes(Struct, frozen=True):
    """Each part of the cases' keys, over all cases."""

    cases: str
    fixtures: str = ""
    graders: str = ""
    conditions: str | None = None


class RunOptions(Struct, omit_defaults=True):
    """The options that a comparison names where two runs differ in them."""

    jobs: int | None = None
    retries: int | None = None
    timeout: float | None = None
    stream: bool | None = None
    measured_by: str | None = field(default=None, name="measured by")
    """The tool that ran it, if not Steelyard."""
    pass_at: int | None = None


class Manifest(Struct, kw_only=True):
    """Written before the first trial."""

    format: int = FORMAT
    """The format of the folder that it was read from."""
    id: str
    suite: str
    suite_path: str | None = None
    bench: bool = False
    tag: str | None = None
    started: str
    targets: dict[str, TargetManifest]
    gate: Gate | None = None
    rule: int = RULE
    """The rule that it began under."""
    stops_early: bool = False
    seeks_best: bool = False
    """Whether it drops the targets that are shown to be behind."""
    allow_model_change: bool = False
    has_steps: bool = False
    hashes: SuiteHashes
    unidentified: str | None = None
    """Why the cases' keys may not cover all that their Python graders and tools do."""
    options: RunOptions = field(default_factory=RunOptions)
    versions: dict[str, str] = {}
    git_commit: str | None = None
    probes: Probes | None = None
    notes: Provenance = field(default_factory=Provenance)
    plan: Plan
    categories: dict[str, str] = {}
    """By case, so that those which never ran have theirs too. Older runs lack it."""

    @property
    def is_original(self) -> bool:
        """Whether it holds the whole of what Steelyard saw: it is no redacted copy and no other tool's file."""
        return not (self.notes.redacted or self.notes.imported)


class Ending(Struct, kw_only=True):
    """Written when a run stops, and removed when it resumes."""

    finished: str
    reason: Reason = "complete"
    message: str = ""
    notes: EndNotes = field(default_factory=EndNotes)
    trials: int | None = None
    """The trials that counted then. The verdicts hold only while the run has that many."""
    errors: int | None = None
    rule: int | None = None
    """The rule that gave the verdicts."""
    verdicts: list[StoredVerdict] = []
    dropped: list[str] = []
    """The targets that `--best` found behind, and ran no more of."""

    @property
    def cut_off(self) -> bool:
        """Whether trials were still due."""
        return self.reason in ("cost", "fault", "interrupted")
