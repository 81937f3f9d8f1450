"""The supported wire formats, by the names that users give them."""

from safetools.providers.anthropic import AnthropicFormat
from safetools.providers.base import Format
from safetools.providers.chat import ChatFormat
from safetools.providers.responses import ResponsesFormat

FORMATS: dict[str, Format] = {
    each.name: each for each in (ChatFormat(), ResponsesFormat(), AnthropicFormat())
}
