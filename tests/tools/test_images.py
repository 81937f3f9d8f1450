"""An image's type and size, from its header."""

import struct

import pytest

from safetools.tools.images import MAX_IMAGE_BYTES, is_image, picture
from testbed.documents import png

pytestmark = pytest.mark.claim(id="DOC-7")


def jpeg(width, height):
    def segment(marker, data):
        return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data

    thumbnail = b"\xff\xd8" + segment(0xC0, struct.pack(">BHH", 8, 9, 9)) + b"\xff\xd9"
    frame = segment(0xC2, struct.pack(">BHH", 8, height, width))
    return b"\xff\xd8" + segment(0xE1, thumbnail) + b"\xff" + frame + segment(0xDA, b"pixels") + b"\xff\xd9"


def webp(kind, header):
    return (
        b"RIFF"
        + struct.pack("<I", 12 + len(header))
        + b"WEBP"
        + kind
        + struct.pack("<I", len(header))
        + header
    )


def each_type(width, height):
    return [
        ("image/png", png(width, height)),
        ("image/jpeg", jpeg(width, height)),
        ("image/gif", b"GIF89a" + struct.pack("<HH", width, height) + b"pixels\0;"),
        ("image/webp", webp(b"VP8 ", b"\0\0\0\x9d\x01\x2a" + struct.pack("<HH", width, height) + b"pixels")),
        ("image/webp", webp(b"VP8L", struct.pack("<BI", 0x2F, width - 1 | height - 1 << 14) + b"pixels")),
        (
            "image/webp",
            webp(b"VP8X", bytes(4) + b"".join((n - 1).to_bytes(3, "little") for n in (width, height))),
        ),
    ]


@pytest.mark.parametrize(("media_type", "data"), each_type(8000, 2), ids=range(6))
def test_an_image_comes_with_its_type_and_size(media_type, data):
    text, images = picture(data, len(data))
    assert f"({media_type}), 8000 x 2 pixels, {len(data):,} bytes" in text and images == ((media_type, data),)


@pytest.mark.parametrize(("media_type", "data"), each_type(2, 8001), ids=range(6))
def test_an_image_with_too_long_a_side_is_only_described(media_type, data):
    text, images = picture(data, len(data))
    assert "2 x 8001 pixels" in text and "too large" in text and not images


def test_an_image_with_too_many_bytes_is_only_described():
    text, images = picture(png(2, 2), MAX_IMAGE_BYTES + 1)
    assert "3,750,001 bytes" in text and "too large" in text and not images


@pytest.mark.parametrize(("media_type", "data"), each_type(3, 2), ids=range(6))
def test_an_image_that_is_cut_off_is_not_sent(media_type, data):
    for part in filter(is_image, (data[:end] for end in range(len(data)))):
        text, images = picture(part, len(part))
        assert "damaged" in text and not images
