"""The providers' formats, for programs that have a loop of their own."""

from collections.abc import Iterable
from typing import Any

from safetools import checks
from safetools.agent.driver import adrive, drive
from safetools.agent.turn import Turn
from safetools.providers.base import Json, as_dict
from safetools.providers.formats import FORMATS
from safetools.registry import Conversation, Limits

__all__ = ["FORMATS", "arun_calls", "run_calls", "schemas"]


def schemas(chat: Conversation, format: str = "openai-chat", *, strict: bool = False) -> list[Json]:
    """The tools, as the `tools` argument of that provider's API.

    With `strict`, a tool whose schema has no strict form is still offered, as a tool that is not strict.
    Raises ConfigError for an unknown format.
    """
    return FORMATS[checks.choice("format", format, FORMATS)].schemas(chat.tools, strict)


def run_calls(
    chat: Conversation, reply: Any, messages: Iterable[Any] = (), *, vision: bool = True
) -> list[Json]:
    """Run a reply's tool calls. Returns what to append: the reply, fit to be sent back, and each result.

    `reply` is what the SDK returned, or the same as a dict. Pass the `messages` so far if the server may use
    a call id again, and `vision=False` if the model takes no images.
    Raises TypeError if `reply` is in none of the formats, and ProviderError if it holds an error.
    """
    turn = _turn(chat, reply, messages)
    try:
        for _ in drive(turn.run(Limits())):
            pass
    finally:
        appended = turn.close(vision=vision)
    return appended


async def arun_calls(
    chat: Conversation, reply: Any, messages: Iterable[Any] = (), *, vision: bool = True
) -> list[Json]:
    """`run_calls` for async code."""
    turn = _turn(chat, reply, messages)
    try:
        async for _ in adrive(turn.run(Limits())):
            pass
    finally:
        appended = turn.close(vision=vision)
    return appended


def _turn(chat: Conversation, reply: Any, messages: Iterable[Any]) -> Turn:
    response = as_dict(reply)
    format = next((each for each in FORMATS.values() if each.recognises(response)), None)
    if format is None:
        raise TypeError("reply must be a chat completion or its message, a Response, or an Anthropic Message")
    return Turn.of_reply(chat, format, format.read(response), format.call_ids(map(as_dict, messages)))
