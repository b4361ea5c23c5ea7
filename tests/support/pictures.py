"""Conversations with images, sent through an endpoint's client."""

import asyncio
import struct
import zlib
from pathlib import Path

from steelyard.core.attempt import Attempt
from steelyard.core.options import Options
from steelyard.core.transcript import Message, Text
from steelyard.host.images import checked

QUESTION = "What colour is this image?"
FEW_SHOT = [Message("system", "Be brief."), Message("user", "What colour is grass?"), Message("assistant", "Green.")]


def red_square(name="red.png", side=16):
    """The path of a new PNG file."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress((b"\0" + b"\xff\0\0" * side) * side))
    path = Path(name)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))
    return path


def with_client(model, work):
    """What an async function of the model's client gives."""

    async def main():
        client = model.client(Options())
        try:
            return await work(client)
        finally:
            await client.dialect.close()

    return asyncio.run(main())


def ask_about_red(model, history=FEW_SHOT):
    """The reply to a question about an image, after earlier turns."""

    def ask(client):
        file = checked(red_square())
        client.dialect.images.include([file])
        prompt = Message("user", QUESTION, parts=(Text(""), file.image, Text(QUESTION)))
        return client.complete([*history, prompt], (), Attempt())

    return with_client(model, ask)


def lacks_vision(model):
    return with_client(model, lambda client: client.dialect.lacks_vision())
