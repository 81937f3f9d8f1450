"""Making a function's return value fit to show: masked, with no hidden characters, and within its size."""

from typing import Any

from pydantic_core import from_json, to_json

from safetools.guards.text import make_visible
from safetools.guards.text.masks import MASK, SHORT_MASK, Masks, covered
from safetools.spec.result import ToolResult
from safetools.spec.tool import Tool


def present(value: Any, tool: Tool | None, masks: Masks, max_chars: int) -> tuple[ToolResult, int]:
    """The result for `value`, and the length of its text before any cut.

    `tool` is None if the call was refused before a tool was found or its arguments were accepted.
    """
    if isinstance(value, ToolResult):
        text = value.text
    else:
        text = value if isinstance(value, str) else to_json(value, serialize_unknown=True).decode()
    text = _cleaned(text, tool, masks)
    size = len(text)
    if size > max_chars:
        text = _cut(text, max_chars)
    if not isinstance(value, ToolResult):
        return ToolResult(text), size
    result = ToolResult(text, value.ok, value.code, value.details)
    if value.images or value.structured is not None:
        data = to_json(value.structured, serialize_unknown=True, inf_nan_mode="null").decode()
        # Cut JSON would be invalid, so past the size only the text is left.
        structured = _cleaned_data(from_json(data), tool, masks) if len(data) <= max_chars else None
        result = result.carrying(images=value.images, structured=structured)
    return result, size


def _cleaned(text: str, tool: Tool | None, masks: Masks) -> str:
    if tool and tool.mask_credentials:
        text = covered(text, masks.in_text(text, shapes=True))
    if masks.spellings:
        text = masks.apply(text, pieces=tool is not None and not tool.masks_itself)
    return make_visible(text)


def _cleaned_data(data: Any, tool: Tool | None, masks: Masks) -> Any:
    """JSON data with each key, string and number cleaned as text is. A masked number becomes a string."""
    if isinstance(data, dict):
        return {_cleaned(key, tool, masks): _cleaned_data(item, tool, masks) for key, item in data.items()}
    if isinstance(data, list):
        return [_cleaned_data(item, tool, masks) for item in data]
    text = _cleaned(str(data), tool, masks)
    return data if text == str(data) else text


def _cut(text: str, max_chars: int) -> str:
    """Cut `text` and say so. Shorter masks are tried first, since a page's end says how to go on."""
    if len(shorter := text.replace(MASK, SHORT_MASK)) <= max_chars:
        return shorter
    return f"{text[:max_chars]}\n[Cut: {len(text) - max_chars} more characters, of {len(text)} in all.]"
