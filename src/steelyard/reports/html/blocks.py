"""Trials and images, compressed in groups that the page unpacks when one of them is needed."""

import base64
import gzip
import tempfile
from collections.abc import Iterator
from typing import Self

import msgspec

_BLOCK_BYTES = 500_000
_BYTES_IN_MEMORY = 8_000_000

Location = tuple[int, int]
"""A block, and a place in that."""


class Blocks:
    """They follow the index in the page, but are made before it, so those of a large run wait in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 (closed by __exit__)
        self._written = 0
        self._waiting: list[bytes] = []
        self._waiting_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def add(self, value: object) -> Location:
        """Where the page will find it."""
        location = self._written, len(self._waiting)
        encoded = msgspec.json.encode(value)
        self._waiting.append(encoded)
        self._waiting_bytes += len(encoded)
        if self._waiting_bytes > _BLOCK_BYTES:
            self._write()
        return location

    def read(self) -> Iterator[str]:
        """All blocks, in Base64. Nothing can be added afterwards."""
        self._write()
        self._file.seek(0)
        for line in self._file:
            yield line.decode()

    def _write(self) -> None:
        array = b"[" + b",".join(self._waiting) + b"]"
        self._file.write(base64.b64encode(gzip.compress(array, 6, mtime=0)) + b"\n")
        self._written += 1
        self._waiting = []
        self._waiting_bytes = 0
