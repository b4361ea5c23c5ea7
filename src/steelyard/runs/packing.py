"""What a run holds for each case and trial, as bytes, in less than half the memory.

A packed summary's fields take longer to read, so only large runs have them.
"""

import functools
import sys
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from typing import Any, cast

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from steelyard.core.details import Details, Origin
from steelyard.core.identity import CaseKey, Hashes
from steelyard.core.trial import Outcome, Pair, Score, Stop, TrialId, TrialSummary
from steelyard.core.usage import Metrics

PACKED_FROM = 30_000
"""The planned trials from which a run's summaries are packed."""
_MOST_SHARED = 4096

_encode = msgspec.msgpack.Encoder().encode
_decode_list = msgspec.msgpack.Decoder(list).decode
_shared = functools.lru_cache(_MOST_SHARED)
_one_copy = _shared(lambda value: value)
_decode_scores = _shared(msgspec.msgpack.Decoder(tuple[Score, ...]).decode)
_decode_details = _shared(msgspec.msgpack.Decoder(Details).decode)


class CaseKeys(Mapping[str, CaseKey]):
    """The key of each case, by its id."""

    def __init__(self, keys: Iterable[tuple[str, CaseKey]]) -> None:
        self._encoded = {case: _encode(astuple(key)) for case, key in keys}

    def __getitem__(self, case: str) -> CaseKey:
        return CaseKey(*_decode_list(self._encoded[case]))

    def __contains__(self, case: object) -> bool:
        return case in self._encoded

    def __iter__(self) -> Iterator[str]:
        return iter(self._encoded)

    def __len__(self) -> int:
        return len(self._encoded)


class _Common(Struct, frozen=True, gc=False):
    """The fields that most trials have in common with many others."""

    target: str
    target_hash: str
    outcome: Outcome
    stop: Stop | None
    model: str | None
    gave_up: bool
    cut: bool
    warnings: tuple[str, ...]
    score: float | None
    has_steps: bool


class _Own(Struct, array_like=True, gc=False):
    """The fields that differ from trial to trial. Records are tuples here, which leaves out their keys."""

    metrics: tuple[Any, ...]
    steps: list[tuple[Any, ...]]
    case_key: tuple[Any, ...]
    position: int | None
    recording_at: int | None
    origin: str | None
    """`details.history.trial`. Without it, the details of most trials from history are the same."""


_decode_own = msgspec.msgpack.Decoder(_Own).decode


class _PackedSummary(Struct, frozen=True, gc=False):
    """Reads like the `TrialSummary` of a trial without an error."""

    pair: Pair
    category: str | None
    common: _Common
    encoded_own: bytes
    encoded_scores: bytes
    encoded_details: bytes

    error = None
    target = property(attrgetter("common.target"))
    outcome = property(attrgetter("common.outcome"))
    stop = property(attrgetter("common.stop"))
    model = property(attrgetter("common.model"))
    gave_up = property(attrgetter("common.gave_up"))
    cut = property(attrgetter("common.cut"))
    warnings = property(attrgetter("common.warnings"))
    score = property(attrgetter("common.score"))

    @property
    def case(self) -> str:
        return self.pair[0]

    @property
    def repeat(self) -> int:
        return self.pair[1]

    @property
    def id(self) -> TrialId:
        return self.pair[0], self.common.target, self.pair[1]

    @property
    def scores(self) -> tuple[Score, ...]:
        return _decode_scores(self.encoded_scores)

    @property
    def details(self) -> Details:
        details = _decode_details(self.encoded_details)
        return _with_origin(details, _decode_own(self.encoded_own).origin) if details.history else details

    @property
    def metrics(self) -> Metrics:
        return Metrics(*_decode_own(self.encoded_own).metrics)

    @property
    def steps(self) -> tuple[Metrics, ...]:
        if not self.common.has_steps:
            return ()
        return tuple(Metrics(*step) for step in _decode_own(self.encoded_own).steps)

    @property
    def hashes(self) -> Hashes:
        return Hashes(*_decode_own(self.encoded_own).case_key, target=self.common.target_hash)

    @property
    def position(self) -> int | None:
        return _decode_own(self.encoded_own).position

    @property
    def recording_at(self) -> int | None:
        return _decode_own(self.encoded_own).recording_at


def packed(trial: TrialSummary, pair: Pair) -> TrialSummary:
    """A stand-in for a summary. `pair` equals the trial's own, and may be the object that other trials hold."""
    if trial.error is not None:
        return trial
    common = _Common(
        trial.target,
        trial.hashes.target,
        trial.outcome,
        trial.stop,
        trial.model,
        trial.gave_up,
        trial.cut,
        trial.warnings,
        trial.score,
        bool(trial.steps),
    )
    steps = list(map(astuple, trial.steps))
    origin = trial.details.history.trial if trial.details.history else None
    case_key = astuple(trial.hashes.case_key)
    own = _Own(astuple(trial.metrics), steps, case_key, trial.position, trial.recording_at, origin)
    try:
        summary = _PackedSummary(
            pair,
            trial.category and sys.intern(trial.category),
            _one_copy(common),
            _encode(own),
            _one_copy(_encode(trial.scores)),
            _one_copy(_encode(_with_origin(trial.details, None))),
        )
    except (OverflowError, TypeError):  # a number past 64 bits, or an object of the user's among the details
        return trial
    return cast(TrialSummary, summary)


def _with_origin(details: Details, origin: str | None) -> Details:
    if details.history is None:
        return details
    return replace(details, history=Origin(origin or "", details.history.recorded))
