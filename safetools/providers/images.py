"""Which of a tool's images may be sent to a model, and in what form.

The limits are Anthropic's, which are lower than OpenAI's. They apply to every format, since a gateway or an
MCP client may pass an image on to any provider.
"""

import base64
from collections.abc import Iterable

from safetools.spec.result import Image, ToolResult

MAX_IMAGE_BYTES = 5 * 2**20 * 3 // 4  # 5 MiB once it is in base64
MAX_REQUEST_IMAGES = 20  # past this many, Anthropic takes none that is over 2,000 pixels wide
MAX_REQUEST_BYTES = 18_000_000  # 24 MB in base64, of the 32 MB that a whole request may have


def sendable(results: Iterable[ToolResult], *, vision: bool, with_failures: bool = False) -> list[ToolResult]:
    """`results` with only the images that one request can hold. A line of text stands for each other image.

    vision: whether the model takes images at all.
    with_failures: keep the images of a failed call too. Anthropic refuses an error that holds one.
    """
    fitted, count, size = [], 0, 0
    for result in results:
        text, kept = result.text, []
        for image in result.images:
            if not vision or not (result.ok or with_failures):
                why = "images cannot be shown here"
            elif len(image.data) > MAX_IMAGE_BYTES:
                why = f"the limit is {MAX_IMAGE_BYTES:,} bytes"
            elif count == MAX_REQUEST_IMAGES or size + len(image.data) > MAX_REQUEST_BYTES:
                why = "too many came at once"
            else:
                kept.append(image)
                count, size = count + 1, size + len(image.data)
                continue
            text += f"\n[An image ({image.media_type}, {len(image.data):,} bytes) is left out: {why}.]"
        if len(kept) < len(result.images):
            result = result._replace(text=text).carrying(images=kept, structured=result.structured)
        fitted.append(result)
    return fitted


def in_base64(image: Image) -> str:
    """The image's bytes as base64 text."""
    return base64.b64encode(image.data).decode()


def data_url(image: Image) -> str:
    """The image as a `data:` URL, which is how OpenAI's APIs take one."""
    return f"data:{image.media_type};base64,{in_base64(image)}"
