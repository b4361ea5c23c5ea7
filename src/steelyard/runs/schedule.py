"""The schedule: it is asked for the next trials to run, and can be told to drop a target or give it other pairs."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from operator import attrgetter

from msgspec import Struct

from steelyard.core.plan import Plan
from steelyard.core.trial import Pair, TrialId


class Round(Struct, frozen=True, gc=False):
    """One case and repeat, on these targets in turn."""

    pair: Pair
    position: int
    """The pair's place in the run's order."""
    targets: tuple[str, ...]


class Stage(Struct, frozen=True):
    """Rounds that may all run at once."""

    resident: str | None
    """The one target that they need, where targets take turns in blocks."""
    after_outage: bool = False
    """Whether they were lost to an outage that may not be over yet."""


_Held = defaultdict[str, deque[Round]]
"""Single trials that wait, by target."""


class Schedule:
    """Goes through the plan in order, and then through the pairs that were assigned. Targets take turns going first.

    The first of several targets is the baseline, and runs only what some other target is to run.

    Trials that have had an error come later. Each score of a target lets one of its own go next, so that they wait
    for an outage to end, and cases that always fail do not come in a row. Those that are left go last.
    """

    def __init__(self, plan: Plan, order: list[Pair], is_wanted: Callable[[str, Pair], bool], first: int) -> None:
        """`is_wanted` says whether a target still lacks a trial that it can run.

        The `first` pairs of the order are for all targets, and the others run only once they are assigned.
        """
        self._plan = plan
        self._order = order
        self._is_wanted = is_wanted
        self._baseline = plan.targets[0] if len(plan.targets) > 1 else None
        self._waiting = deque(range(first))
        """The positions that this pass has still to hand out."""
        self._pairs_of: dict[str, set[Pair]] | None = None
        """What each candidate runs in this pass. None in the first."""
        self._assigned: dict[str, list[Pair]] = {}
        """The same for the next pass."""
        self._positions: dict[Pair, int] = {}
        """An index of the order, once pairs have been assigned."""
        self._turns = itertools.cycle(_rotations(plan.targets))
        self._blocks: deque[tuple[str, list[Round]]] = deque()
        self._ready: deque[Round] = deque()
        """The rounds that go before any further pair of the order."""
        self.dropped: set[str] = set()
        """The targets that need no more trials."""
        self.next_look: int | None = None
        """Where the run may stop early: how many pairs must have ended for the next look at its gate."""
        self.passes = 1

        self._tried_before: set[TrialId] = set()
        self._postponed: _Held = defaultdict(deque)
        self._lost: _Held = defaultdict(deque)
        self._has_scored: set[str] = set()

    @property
    def planned(self) -> int:
        """The pairs in the order."""
        return len(self._order)

    def drop(self, target: str) -> None:
        """Start no more trials of a target."""
        self.dropped.add(target)

    def assign(self, candidate: str, pairs: list[Pair]) -> None:
        """Start no more of a candidate's present pairs, and run these in the next pass."""
        self._assigned[candidate] = pairs
        if not self._positions:
            self._positions = {pair: position for position, pair in enumerate(self._order)}
        for pair in pairs:
            if self.position_of(pair) == len(self._order):
                self._positions[pair] = len(self._order)
                self._order.append(pair)

    def position_of(self, pair: Pair) -> int:
        """A pair's place in the order; for a new one, the next that is free."""
        if self._positions:
            return self._positions.get(pair, len(self._order))
        return self._order.index(pair) if pair in self._order else len(self._order)

    def trials_left(self) -> int:
        """How many trials have not started, if no target is dropped or assigned others from here on."""
        waiting = (Round(self._order[position], position, tuple(self._plan.targets)) for position in self._waiting)
        blocks = (round_ for _, rounds in self._blocks for round_ in rounds)
        rounds = filter(None, map(self.pending, itertools.chain(self._ready, blocks, waiting)))
        return sum(len(round_.targets) for round_ in rounds)

    def postpone(self, trials: Iterable[TrialId]) -> None:
        """Put trials that had an error before a resume behind those that were never tried."""
        self._tried_before.update(trials)

    def run_again(self, target: str, pair: Pair, position: int) -> None:
        """Hand out a trial that was lost to an outage once more, unless its target never gets a score."""
        self._lost[target].append(Round(pair, position, (target,)))

    def scored(self, target: str) -> None:
        """Note that a target works. Postponed trials are hurried only where an early stop waits for them."""
        self._has_scored.add(target)
        if self._lost[target]:
            self._ready.appendleft(self._lost[target].popleft())
        elif self.next_look is not None and self._postponed[target]:
            self._ready.appendleft(self._postponed[target].popleft())

    def next_stage(self) -> Stage | None:
        """Move on, once all rounds of the last stage have ended. None when nothing is left."""
        return (
            self._held_stage(self._lost, self._has_scored, after_outage=True)
            or self._planned_stage()
            or self._held_stage(self._postponed, self._plan.targets, after_outage=False)
            or self._next_pass()
        )

    def next_round(self, before: int | None = None) -> Round | None:
        """The next round of this stage, without the trials that are not wanted. It opens no pair from `before` on."""
        while candidate := self._next_candidate(before):
            if self._tried_before:
                candidate = self._without_postponed(candidate)
            if pending := self.pending(candidate):
                return pending
        return None

    def pending(self, round_: Round) -> Round | None:
        """The part of a round that is still wanted."""
        pair = round_.pair
        targets = [name for name in round_.targets if self._is_due(name, pair) and self._is_wanted(name, pair)]
        return Round(pair, round_.position, tuple(targets)) if targets else None

    def _is_due(self, target: str, pair: Pair) -> bool:
        if target in self.dropped or target in self._assigned:
            return False
        if target == self._baseline:
            return any(self._is_due(candidate, pair) for candidate in self._plan.targets[1:])
        return self._pairs_of is None or pair in self._pairs_of.get(target, ())

    def _next_pass(self) -> Stage | None:
        """Begin on the assigned pairs. No round is under way, so no trial is handed out twice."""
        if not self._assigned:
            return None
        self._pairs_of = {candidate: set(pairs) for candidate, pairs in self._assigned.items()}
        in_order = dict.fromkeys(itertools.chain.from_iterable(self._assigned.values()))
        self._waiting = deque(map(self.position_of, in_order))
        self._assigned = {}
        self._lost.clear()
        self._postponed.clear()
        self.passes += 1
        return self.next_stage()

    def _next_candidate(self, before: int | None) -> Round | None:
        if self._ready:
            return self._ready.popleft()
        if self._plan.block is not None or not self._waiting:
            return None
        if before is not None and self._waiting[0] >= before:
            return None
        position = self._waiting.popleft()
        return Round(self._order[position], position, next(self._turns))

    def _without_postponed(self, round_: Round) -> Round:
        """Set aside a round's trials that were tried before, and return the rest."""
        case, repeat = round_.pair
        untried = []
        for target in round_.targets:
            if (case, target, repeat) in self._tried_before:
                self._tried_before.remove((case, target, repeat))
                self._postponed[target].append(Round(round_.pair, round_.position, (target,)))
            else:
                untried.append(target)
        return Round(round_.pair, round_.position, tuple(untried))

    def _held_stage(self, held: _Held, among: Iterable[str], after_outage: bool) -> Stage | None:
        targets = [target for target in sorted(among) if any(map(self.pending, held[target]))]
        if not targets:
            return None
        resident = None
        if self._plan.block is not None:
            resident = targets[0]
            targets = [resident]
        rounds = [round_ for target in targets for round_ in held.pop(target)]
        self._ready.extend(sorted(rounds, key=attrgetter("position")))
        return Stage(resident, after_outage)

    def _planned_stage(self) -> Stage | None:
        if self._plan.block is None:
            return Stage(None) if self._ready or self._waiting else None
        while self._blocks or self._add_blocks(self._plan.block):
            target, planned = self._blocks.popleft()
            rounds = [self._without_postponed(round_) for round_ in planned]
            if any(map(self.pending, rounds)):
                self._ready = deque(rounds)
                return Stage(target)
        return None

    def _add_blocks(self, size: int) -> bool:
        """Queue the next pairs, once for each target. False if there are none."""
        positions = [self._waiting.popleft() for _ in range(min(size, len(self._waiting)))]
        if positions:
            for target in next(self._turns):
                rounds = [Round(self._order[position], position, (target,)) for position in positions]
                self._blocks.append((target, rounds))
        return bool(positions)


def _rotations(targets: list[str]) -> list[tuple[str, ...]]:
    """Orders in which each target goes first, and each goes before each other as often as after it."""
    rotated = [(*targets[first:], *targets[:first]) for first in range(len(targets))]
    if len(targets) <= 2:
        return rotated
    return [order for forwards in rotated for order in (forwards, forwards[::-1])]
