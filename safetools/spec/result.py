"""What a tool gives back."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from safetools import checks

NO_DETAILS: Mapping[str, Any] = {}
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Image(NamedTuple):
    """An image file's bytes, which the host passes on and never decodes."""

    media_type: str
    data: bytes


class ToolResult(NamedTuple):
    """The outcome of a call. The model sees `text` and any `images`; `details` are for the call log."""

    text: str
    ok: bool = True
    code: str | None = None
    details: Mapping[str, Any] = NO_DETAILS

    @property
    def images(self) -> tuple[Image, ...]:
        """Shown after the text, where the interface can. The text must make sense without them."""
        return getattr(self, "_images", ())

    @property
    def structured(self) -> Any:
        """The text's content as JSON data, for a program that reads the result, or None."""
        return getattr(self, "_structured", None)

    def carrying(self, *, images: Iterable[Image] = (), structured: Any = None) -> "ToolResult":
        """This result with images or structured content. It still unpacks into the same four values.

        Raises ConfigError for an image that is not PNG, JPEG, GIF or WebP.
        """
        result = _Carrying(*self)
        result._images, result._structured = tuple(images), structured
        for image in result._images:
            checks.choice("An image's media_type", image.media_type, IMAGE_TYPES)
        return result


class _Carrying(ToolResult):
    """Unlike a NamedTuple, its subclass can have attributes beside its items."""

    _images: tuple[Image, ...]
    _structured: Any
