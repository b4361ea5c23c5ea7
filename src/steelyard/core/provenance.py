"""Where a run came from, and the circumstances that it ran in."""

from typing import Any, Literal

from msgspec import Struct


class ClusterNodes(Struct, frozen=True):
    """The nodes that a run began on."""

    nodes: list[str]


class Generated(Struct, frozen=True):
    """What gives the benchmark's generated cases again."""

    size: int
    seed: int


class SequencePlace(Struct, frozen=True):
    """A run's place in a sequence of benchmarks."""

    id: str
    name: str | None
    of: int
    position: int


class Redaction(Struct, frozen=True):
    """What `export` left out of a copy."""

    run: str
    on: str
    metrics_only: bool
    removed: dict[str, int]


class Imported(Struct, frozen=True, omit_defaults=True):
    """The file of another tool that a run was read from, with that tool's own proof of what it asked."""

    tool: str
    file: str
    cases: str | None = None
    cases_sha256: str | None = None
    fixture_sha256: str | None = None
    route: str | None = None


class FileSection(Struct, frozen=True):
    """A heading of a file that is ablated, with its text."""

    heading: str
    line: int
    bytes: int


class Ablation(Struct, frozen=True, kw_only=True):
    """The file whose sections a run deals out between its two targets."""

    file: str
    """Its path from `root`."""
    root: str
    """The folder in which a patch to it applies."""
    hash: str
    bytes: int
    sections: list[FileSection]
    skill: str | None = None
    """The skill that must be loaded for it to be read."""
    is_reference: bool = False
    """Whether it is a further file of that skill, which the agent must open too."""


class Shortening(Struct, frozen=True):
    """The shorter file that a run checks against the whole one."""

    left_out: list[int]
    """The places of those sections in the ablation's list."""
    bytes: int


class Provenance(Struct, omit_defaults=True, kw_only=True):
    """The `notes` of `run.json`."""

    sandbox: str | None = None
    """The back end that confined its trials."""
    judges: list[dict[str, Any]] = []
    """Each judge's settings."""
    cluster: ClusterNodes | None = None
    generated: Generated | None = None
    sequence: SequencePlace | None = None
    ablation: Ablation | None = None
    shortening: Shortening | None = None
    regraded_from: str | None = None
    redacted: Redaction | None = None
    imported: Imported | None = None
    project_root: str | None = None
    """Where two revisions were compared, the way from the suite's folder up to the project's."""
    repo_files: dict[str, str] | None = None
    """There, the hash of each project file of a `repo` that both had alike, by its path in the project."""
    runs_of_folder: int = 1
    """How many runs one command made of a folder. They share the chance of a false alarm."""
    remarks: list[str] = []
    """Sentences that every report of the run shows."""


class ServerStats(Struct, rename="camel"):
    """A server's settings, and its counters over a run. The keys inside are simplebench's."""

    model_config: dict[str, Any] = {}
    model_stats: dict[str, str | int | float | None] = {}
    errors: list[str] = []


class EndNotes(Struct, rename="camel", omit_defaults=True):
    """The `notes` of `end.json`: what is known only after the last trial."""

    server_stats: ServerStats | None = None


LevelsSource = Literal["models.json", "provider-listing", "built-in"]


class ThinkingFacts(Struct, frozen=True):
    """The reasoning level that was asked for, and the fields that were sent for it."""

    requested: str
    effective: str


class AgentVersion(Struct, frozen=True):
    """The version of an agent's CLI that ran, beside the one that this release was tested with."""

    installed: str
    tested: str
    newer_than_tested: bool


class TargetFacts(Struct, omit_defaults=True):
    """What was found out about a target before its first trial."""

    thinking: ThinkingFacts | None = None
    agent_version: AgentVersion | None = None
    token_limit: int | None = None
    """The default limit on a reply, once the provider has said what the model allows."""
    served: str | None = None
    """The hash of the weights, template and defaults that a local server has behind the model's name."""
    levels_source: LevelsSource | None = None
    """What the model's thinking levels were known from. None where no level was asked for."""

    def differences(self, other: "TargetFacts") -> list[str]:
        """The facts that shape replies and in which the two disagree, in words. One that is unknown agrees."""
        pairs = {
            "thinking fields": (self._thinking_fields, other._thinking_fields),
            "default token limit": (self.token_limit, other.token_limit),
            "server's model, template or defaults": (self.served, other.served),
        }
        return [name for name, (own, others) in pairs.items() if own and others and own != others]

    @property
    def _thinking_fields(self) -> str | None:
        return self.thinking.effective.removeprefix("unconfirmed: ") if self.thinking else None
