"""The opening of a reply, which is kept from the agent until a token comes.

Rate limits are often reported just after it, and the meter can repeat only a request of which the agent saw nothing.
"""

import asyncio

from steelyard.core.secrets import redact
from steelyard.targets.meter.exchange import Exchange

_HOLD_SECONDS = 3
"""It is kept for at most this long."""


class HeldReply:
    """The part of a reply that the agent has not been given yet."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.headers: list[tuple[str, str]] = []
        self.chunks: list[bytes] = []
        self._timer: asyncio.TimerHandle | None = None

    def add(self, chunk: bytes) -> None:
        """Take in the next bytes."""
        self.chunks.append(chunk)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_HOLD_SECONDS, self.release)

    def close(self) -> None:
        """Release nothing more by itself."""
        if self._timer:
            self._timer.cancel()

    def has_secret(self) -> bool:
        """Whether it quotes a key, as some providers' errors do."""
        text = b"".join(self.chunks).decode(errors="replace")
        return redact(text) != text

    def release(self) -> None:
        """Give it to the agent."""
        if not self.exchange.started:
            self.exchange.start(200, self.headers)
        for chunk in self.chunks:
            self.exchange.send(chunk)
        self.chunks = []
