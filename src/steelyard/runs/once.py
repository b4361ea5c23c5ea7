"""Work that many trials may ask for at the same time, and that is done once."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from steelyard.core.errors import TrialError

T = TypeVar("T")


class OncePerKey(Generic[T]):
    """Keeps each key's result, or the TrialError that its work raised."""

    def __init__(self) -> None:
        self._locks: defaultdict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._outcomes: dict[Hashable, T | TrialError] = {}

    async def get(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """The result for a key. Only the first caller's `work` runs, and the others wait for it."""
        async with self._locks[key]:
            if key not in self._outcomes:
                try:
                    self._outcomes[key] = await work()
                except TrialError as error:
                    self._outcomes[key] = error
        outcome = self._outcomes[key]
        if isinstance(outcome, TrialError):
            raise TrialError(outcome.kind, outcome.message)
        return outcome
