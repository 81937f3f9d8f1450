"""Images as results. Type and size are read from the header: no pixel is decoded."""

import struct
from typing import NamedTuple

from safetools.spec.result import Image
from safetools.tools.signatures import Kind, kind_of

# The strictest provider's limits: 5 MB once in base64, and 8,000 pixels a side.
MAX_IMAGE_BYTES = 3_750_000
MAX_IMAGE_SIDE = 8_000

_JPEG_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_MAX_JPEG_SEGMENTS = 1_000
# A provider rejects the whole request for one image that is cut off, and again on every later turn.
_ENDINGS = {"image/png": b"IEND\xaeB`\x82", "image/jpeg": b"\xff\xd9"}


class Picture(NamedTuple):
    """`text` gives type and size, and stands alone. `images` is empty if no provider would take the image."""

    text: str
    images: tuple[Image, ...] = ()


def is_image(start: bytes) -> bool:
    kind = kind_of(start)
    return kind is not None and kind.media_type.startswith("image/")


def picture(data: bytes, size: int) -> Picture:
    """Describe a file of `size` bytes that `is_image`. `data` is all of it, or its first MAX_IMAGE_BYTES."""
    kind = kind_of(data)
    assert kind is not None
    try:
        width, height, pixels_at = _header(data, kind)
    except (struct.error, ValueError):
        width = height = pixels_at = 0
    sides = f" {width} x {height} pixels," if width and height else ""
    facts = f"{kind.name} ({kind.media_type}),{sides} {size:,} bytes"
    if size > MAX_IMAGE_BYTES or max(width, height) > MAX_IMAGE_SIDE:
        limits = f"{MAX_IMAGE_BYTES:,} bytes and {MAX_IMAGE_SIDE:,} pixels a side"
        return Picture(f"[{facts}. It is too large to show: the limits are {limits}.]")
    if not sides or not _is_whole(data, kind, pixels_at):
        return Picture(f"[{facts}. It is damaged or incomplete, and cannot be shown.]")
    return Picture(f"[{facts}.]", (Image(kind.media_type, data),))


def _header(data: bytes, kind: Kind) -> tuple[int, int, int]:
    """Width, height, and a position that the pixels come after. Raises ValueError or struct.error."""
    match kind.media_type, data[12:16]:
        case "image/png", b"IHDR":
            width, height = struct.unpack_from(">II", data, 16)
        case "image/gif", _:
            width, height = struct.unpack_from("<HH", data, 6)
        case "image/webp", b"VP8 ":
            width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
        case "image/webp", b"VP8L":
            (bits,) = struct.unpack_from("<I", data, 21)
            width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case "image/webp", b"VP8X":
            width, height = (
                int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", data, 24)
            )
        case "image/jpeg", _:
            return _jpeg_header(data)
        case _:
            raise ValueError("unknown header")
    return width, height, 0


def _jpeg_header(data: bytes) -> tuple[int, int, int]:
    """Steps from segment to segment, since a thumbnail inside one has a frame and an ending of its own."""
    position = 2
    for _ in range(_MAX_JPEG_SEGMENTS):
        lead, marker, length, _, height, width = struct.unpack_from(">BBHBHH", data, position)
        if lead != 0xFF:
            break
        if marker in _JPEG_FRAMES:
            return width, height, position
        position += 1 if marker == 0xFF else 2 + length
    raise ValueError("no frame")


def _is_whole(data: bytes, kind: Kind, pixels_at: int) -> bool:
    if kind.media_type == "image/webp":
        return int.from_bytes(data[4:8], "little") + 8 <= len(data)
    if kind.media_type == "image/gif":
        return data.rstrip(b"\0\r\n ").endswith(b"\0;")
    return data.rfind(_ENDINGS[kind.media_type]) > pixels_at
