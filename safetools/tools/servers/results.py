"""A server's result as ours: its text marked as outside content, with its images and structured content."""

from __future__ import annotations

import base64
import secrets
from typing import TYPE_CHECKING

from pydantic_core import to_json

from safetools.errors import ToolError
from safetools.guards.text import make_visible
from safetools.guards.text.marking import mark_outside
from safetools.guards.text.masks import CONTEXT_BYTES, Masks, covered
from safetools.spec.result import Image, ToolResult
from safetools.tools.images import Picture, is_image, picture

if TYPE_CHECKING:
    from mcp_types import CallToolResult, ContentBlock

MAX_IMAGES = 20
FRAME_CHARS = 500
"""Room for the tags and our own notes, beyond `max_chars` of the server's text."""


def to_result(reply: CallToolResult, max_chars: int, masks: Masks, shapes: bool) -> ToolResult:
    """`ok`, the code and everything outside the tags are ours. `shapes`: credentials will be masked too."""
    parts: list[str] = []
    images: list[Image] = []
    left_out = 0
    for block in reply.content:
        if (text := _text(block)) is not None:
            parts.append(text)
        elif len(images) < MAX_IMAGES and (found := _picture(block)):
            parts.append(found.text)
            images += found.images
        else:
            left_out += 1
    if not parts and reply.structured_content is not None:
        parts.append(to_json(reply.structured_content).decode())
    whole = "\n".join(parts)
    shown, is_cut = _fitted(whole, max_chars, masks, shapes)
    lines = [mark_outside(shown, secrets.token_hex(8))]
    if is_cut:
        lines.append(f"[Cut: the result has {len(whole):,} characters. Ask for less at a time.]")
    if left_out:
        lines.append(f"[Parts left out: {left_out}. They are audio, binary data, or too many images.]")
    result = ToolResult("\n".join(lines))
    if reply.is_error:
        error = ToolError(f"The server reported an error. {result.text}", "server.failed")
        result = ToolResult(error.text, False, error.code)
    return result.carrying(images=images, structured=reply.structured_content)


def _fitted(text: str, max_chars: int, masks: Masks, shapes: bool) -> tuple[str, bool]:
    """The text within `max_chars`, and whether it was cut.

    The registry's own cut would lose the closing tag. Masking is first, or a cut could leave half a secret.
    """
    if len(text) <= max_chars and len(visible := make_visible(text)) <= max_chars:
        return visible, False
    start = text[: max_chars + CONTEXT_BYTES]
    spans = [span for span in masks.in_text(start, shapes) if span[0] < max_chars]
    end = max(max_chars, spans[-1][1]) if spans else max_chars
    visible = make_visible(covered(start[:end], spans))
    return visible[:max_chars], end < len(text) or len(visible) > max_chars


def _text(block: ContentBlock) -> str | None:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":  # never followed
        return " ".join(filter(None, ["Resource:", block.name, block.uri, block.description]))
    return getattr(block.resource, "text", None) if block.type == "resource" else None


def _picture(block: ContentBlock) -> Picture | None:
    """The image in a block, if it has one. Its type comes from its bytes, and not from the server's word."""
    encoded = getattr(block.resource, "blob", "") if block.type == "resource" else getattr(block, "data", "")
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return None
    return picture(data, len(data)) if is_image(data) else None
