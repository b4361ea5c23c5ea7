"""Images in prompts: where their bytes are, and what a provider's refusal of them means."""

import base64
import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from steelyard.core.errors import TrialError
from steelyard.core.images import ImageFile
from steelyard.core.transcript import Image, Message, Part, Text

_ABOUT_IMAGES = re.compile(r"image|vision|multi.?modal|mmproj|content.{0,20}must be a string", re.IGNORECASE)
_MAY_BE_ABOUT_IMAGES = ("request", "model", "no_tools")
_SERVER_LACKS_VISION = re.compile(r"image input|mmproj|not a multi.?modal|not support (image|vision)", re.IGNORECASE)
"""llama-server and Ollama say so with status 500."""
_PLACE = "[img]"
"""Ollama puts the next image where it finds this."""


class ImageFiles:
    """The file behind each image. Its bytes are in memory only while a request is written and sent."""

    def __init__(self) -> None:
        self._paths: dict[str, Path] = {}

    def include(self, files: Iterable[ImageFile]) -> None:
        """Take images that have been checked."""
        self._paths |= {file.image.sha256: file.path for file in files}

    def __bool__(self) -> bool:
        return bool(self._paths)

    def read(self, image: Image) -> bytes:
        """An image's bytes, which must still be those that it was named by."""
        path = self._paths.get(image.sha256)
        if path is None:
            raise TrialError("setup", f"no file is known for the image {image.sha256[:12]}")
        try:
            content = path.read_bytes()
        except OSError as error:
            raise TrialError("setup", f"cannot read the image {path}: {error.strerror}") from None
        if hashlib.sha256(content).hexdigest() != image.sha256:
            raise TrialError("setup", f"the image {path} has changed since the run began")
        return content

    def base64(self, image: Image) -> str:
        """An image's bytes as JSON carries them."""
        return base64.b64encode(self.read(image)).decode()

    def data_url(self, image: Image) -> str:
        """An image as an address that holds its bytes."""
        return f"data:{image.media_type};base64,{self.base64(image)}"


def parts_of(message: Message) -> list[Part]:
    """A prompt's text and images in order, without the blank texts that some APIs reject."""
    parts = message.parts or (Text(message.content),)
    return [part for part in parts if isinstance(part, Image) or part.text.strip()]


def text_with_places(message: Message) -> str:
    """A prompt's text, for an API that takes the images apart from it. A mark stands where each one belongs."""
    images = images_in(message)
    if list(message.parts[: len(images)]) == images:
        return message.content
    return "".join(_PLACE if isinstance(part, Image) else part.text for part in message.parts)


def images_in(message: Message) -> list[Image]:
    """A message's images in order."""
    return [part for part in message.parts if isinstance(part, Image)]


def stop_if_refused(error: TrialError, messages: Sequence[Message]) -> None:
    """Raise a fault of the set-up if an error is a provider's rejection of the images in these messages."""
    if not any(map(images_in, messages)):
        return
    is_refusal = error.kind in _MAY_BE_ABOUT_IMAGES and _ABOUT_IMAGES.search(error.message)
    if is_refusal or (error.kind == "server" and _SERVER_LACKS_VISION.search(error.message)):
        raise TrialError("setup", f"the provider rejects the case's image: {error}") from None
