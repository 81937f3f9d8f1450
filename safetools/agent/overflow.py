"""Keeping a transcript within the model's context, by dropping the text of its oldest tool results."""

import copy
import re

from safetools.providers.base import Format, Json, ProviderError, text_of

MAX_HISTORY_BYTES = 250_000
"""About 80,000 tokens of Chinese and fewer of English, which leaves room in a context of 128,000."""

DROPPED = "[This result was dropped to save room. If the call only reads, repeat it to see the result again.]"

# There is no common code for it. These are the words of OpenAI, Anthropic, vLLM, llama.cpp, Qwen, Gemini,
# Kimi, xAI and GLM.
_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|prompt is too long|maximum (model|prompt) length"
    r"|range of input length|exceeds the maximum number of tokens|exceeded model token limit"
    r"|prompt exceeds max length|more than max tokens allowed|prompt ?超长",
    re.IGNORECASE,
)


def is_overflow(error: Exception) -> bool:
    """Whether a provider said that the request was too long. A rate limit or a bug may use the same words."""
    from_provider = isinstance(error, ProviderError) or hasattr(error, "body")  # as the SDKs' errors have
    return from_provider and getattr(error, "status_code", None) != 429 and bool(_OVERFLOW.search(str(error)))


class Window:
    """The room that one run has for tool results: `limit` bytes, or any amount if that is None."""

    def __init__(self, format: Format, limit: int | None) -> None:
        self._format = format
        self._limit = limit
        self._counted = self._bytes = 0

    def fit(self, messages: list[Json]) -> list[Json]:
        """`messages`, or a shorter copy if they are past the limit. Results the model has not seen stay.

        It drops down to half the limit, because each change costs the provider's cache and Claude's thinking.
        """
        if self._limit is None or self._size(messages) <= self._limit:
            return messages
        return self._drop(messages, self._limit // 2, keep_unseen=True) or messages

    def shrink(self, messages: list[Json]) -> list[Json] | None:
        """A shorter copy of `messages`, which the provider found too long, or None if nothing can go.

        It also lowers the limit, so that the run does not grow to this size again.
        """
        if self._limit is None:
            return None
        size = self._size(messages)
        self._limit = min(self._limit, size * 3 // 4)
        seen_only = self._drop(messages, size // 2, keep_unseen=True)
        return seen_only or self._drop(messages, size // 2, keep_unseen=False)

    def _size(self, messages: list[Json]) -> int:
        """The bytes of their results. Only new messages are read, since they only grow between drops."""
        for message in messages[self._counted :]:
            self._bytes += sum(map(self._saving, self._format.results(message)))
        self._counted = len(messages)
        return self._bytes

    def _saving(self, result: Json) -> int:
        """The bytes that dropping `result` would save. One that is shorter than the note is never dropped."""
        text = text_of(result.get(self._format.result_field))
        return max(len(text.encode(errors="replace")) - len(DROPPED), 0)

    def _drop(self, messages: list[Json], target: int, keep_unseen: bool) -> list[Json] | None:
        messages = copy.deepcopy(messages)  # the history that the run began with belongs to the caller
        end = len(messages)
        while keep_unseen and end and self._format.results(messages[end - 1]):
            end -= 1
        size = before = self._size(messages)
        for message in messages[:end]:
            for result in self._format.results(message):
                if size > target and (saving := self._saving(result)):
                    result[self._format.result_field] = DROPPED
                    size -= saving
        if size == before:
            return None
        self._counted = self._bytes = 0
        return self._format.without_bound_thinking(messages)
