"""The keys that say whether two trials saw the same case, and the same target."""

import functools
import hashlib
import re
import types
from pathlib import PurePath

import msgspec
from msgspec import Struct

NOT_RECORDED = "not recorded"
"""Stands for a part of a key that a run's format did not have."""


class CaseKey(Struct, frozen=True, gc=False, omit_defaults=True):
    """Hashes of all that a case brings to a trial's result."""

    case: str
    """Its prompts, system prompt, tools and turns."""
    fixture: str | None
    graders: str
    """Its checks, with their judges and hidden tests."""
    conditions: str | None = None
    """The time limit of its tests, the modes of its files, and the row that its Python graders are shown."""
    python: bool = False
    """Whether a user's Python is among its graders or tools."""

    def differences(self, other: "CaseKey") -> list[str]:
        """The parts in which two keys disagree, in words. A part that was not recorded agrees with any."""
        parts = {
            "prompts or tools": self.case != other.case,
            "files": self.fixture != other.fixture,
            "graders": self.graders != other.graders,
            "test limit, file modes or row": (
                self.conditions != other.conditions and NOT_RECORDED not in (self.conditions, other.conditions)
            ),
        }
        return [part for part, differs in parts.items() if differs]


class Hashes(CaseKey, frozen=True, gc=False, omit_defaults=True, kw_only=True):
    """What a trial was run on: its case's key, and the hash of its target's."""

    target: str

    @classmethod
    def of(cls, key: CaseKey, target: str) -> "Hashes":
        """The hashes of a trial of this case on this target."""
        return cls(key.case, key.fixture, key.graders, key.conditions, key.python, target=target)

    @property
    def case_key(self) -> CaseKey:
        """These hashes without the target's."""
        return CaseKey(self.case, self.fixture, self.graders, self.conditions, self.python)


NO_HASHES = Hashes("", None, "", target="")
"""For trials that another tool ran."""


class TargetKey(Struct, frozen=True, omit_defaults=True):
    """All that a target brings to a trial's result."""

    settings: str
    """The hash of its resolved settings, with the content of its files and code."""
    timeout: float | None = None
    stream: bool | None = None
    sandbox: bool | None = None
    variant: str | None = None
    """The hash of the cases as it is given them, where it has its own prompt or project files."""
    requests: str | None = None
    """The hash of how its requests are written beyond its settings: the API, default limits and cache markers."""

    def differences(self, other: "TargetKey") -> list[str]:
        """The parts in which two keys disagree, in words."""
        parts = {
            "settings": self.settings != other.settings,
            "--timeout": self.timeout != other.timeout,
            "--no-stream": self.stream != other.stream,
            "--no-sandbox": self.sandbox != other.sandbox,
            "prompts or project files": self.variant != other.variant,
            "API or request defaults": self.requests != other.requests,
        }
        return [part for part, differs in parts.items() if differs]


class OwnKeys(Struct, frozen=True):
    """A target and its cases, apart from what it is compared with.

    Under two revisions, a run's keys of the cases are the candidate's, and the baseline's key holds the difference.
    """

    target: str
    """The hash of its key, without its own prompt or project files."""
    cases: dict[str, str]
    """The hash of each case as it is given it, where that may not be the hash of the run's key for the case."""
    tools: dict[str, str] = {}
    """By case, the hash of its tools as they are written. A case's key does not cover the order of their keys."""

    def has_other_tools(self, other: "OwnKeys", case: str) -> bool:
        """Whether both have recorded a case's tools, and disagree."""
        return case in self.tools and case in other.tools and self.tools[case] != other.tools[case]

    def of_case(self, case: str, key: CaseKey) -> str:
        """The hash of a case that has this key in the run."""
        return self.cases.get(case) or digest(key)


def digest(value: object) -> str:
    """A short hash of any JSON-like value."""
    return hashlib.sha256(_ENCODE(value)).hexdigest()[:16]


def _as_json(value: object) -> object:
    if isinstance(value, PurePath):
        return value.name
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if fingerprint := getattr(value, "fingerprint", None):  # a user's function, once it is bound
        return fingerprint
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.FunctionType):  # one of Steelyard's own
        return _source(value.__code__)
    return repr(value)


@functools.cache
def _source(code: types.CodeType) -> str:
    import inspect

    return inspect.getsource(code)


_ENCODE = msgspec.json.Encoder(enc_hook=_as_json, order="deterministic").encode
