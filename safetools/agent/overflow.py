"""Keeping a transcript within what the provider takes, by dropping its oldest tool results and images."""

import copy
import re
from collections.abc import Iterable

from safetools.providers.base import Format, Json, ProviderError, text_of
from safetools.providers.images import MAX_REQUEST_BYTES, MAX_REQUEST_IMAGES

MAX_HISTORY_BYTES = 250_000
"""About 80,000 tokens of Chinese and fewer of English, which leaves room in a context of 128,000."""
IMAGE_WEIGHT = 15_000
"""What an image counts as, in bytes of text: 5,000 tokens. Models charge by pixels, not by file size."""
MAX_REFUSALS = 3
"""After this many refusals of images in one run, its model is taken to have no vision."""

DROPPED = "[This result was dropped to save room. If the call only reads, repeat it to see the result again.]"
IMAGE_DROPPED = "[An image was dropped here to save room.]"
IMAGE_REFUSED = "[An image is left out here: the model's provider did not take it.]"

# Providers have no common code for a request that is too long. These are the messages of OpenAI, Anthropic,
# vLLM, llama.cpp, Qwen, Gemini, Kimi, xAI, GLM and Bedrock.
_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|prompt is too long|maximum (model|prompt) length"
    r"|range of input length|exceeds the maximum number of tokens|exceeded model token limit"
    r"|prompt exceeds max length|more than max tokens allowed|prompt ?超长"
    r"|input is too long",
    re.IGNORECASE,
)
_ABOUT_IMAGES = re.compile(r"image|\bvision|multi-?modal|图片|图像", re.IGNORECASE)


def is_overflow(error: Exception) -> bool:
    """Whether a provider said that the request was too long. A rate limit or a bug may use the same words."""
    from_provider = isinstance(error, ProviderError) or hasattr(error, "body")  # as the SDKs' errors have
    status, words = getattr(error, "status_code", None), f"{getattr(error, 'code', '')} {error}"
    return from_provider and status != 429 and (status == 413 or bool(_OVERFLOW.search(words)))


def may_be_about_images(error: Exception) -> bool:
    """Whether images could have caused `error`: it names them, or its status says the request was bad."""
    status = getattr(error, "status_code", None)
    return status in (400, 413, 415, 422) or (status != 429 and bool(_ABOUT_IMAGES.search(str(error))))


class Window:
    """The room that one run has for tool results: `limit` bytes, or any amount if that is None.

    No method changes the messages that it is given, which may be the caller's history. A drop goes down
    to half the limit, because each change to old messages costs the provider's cache and Claude's thinking.
    """

    def __init__(self, format: Format, limit: int | None, vision: bool) -> None:
        self._format = format
        self._limit = limit
        self.vision = vision
        self._refusals = 0
        self._counted = self._bytes = 0
        self._images: dict[int, list[int]] = {}
        """The bytes of each image in the counted messages, by the index of its message."""

    def fit(self, messages: list[Json]) -> list[Json]:
        """`messages`, or a shorter copy if they are past a limit. Results the model has not seen stay."""
        messages = self._fit_images(messages)
        if self._limit is None or self._size(messages) <= self._limit:
            return messages
        return self._drop(messages, self._limit // 2, self._seen(messages)) or messages

    def shrink(self, messages: list[Json]) -> list[Json] | None:
        """A shorter copy of `messages`, which the provider found too long, or None if nothing can go.

        It also lowers the limit, so that the run does not grow to this size again.
        """
        if self._limit is None:
            return None
        size = self._size(messages)
        self._limit = min(self._limit, size * 3 // 4)
        seen_only = self._drop(messages, size // 2, self._seen(messages))
        return seen_only or self._drop(messages, size // 2, len(messages))

    def without_refused_images(self, messages: list[Json]) -> list[Json] | None:
        """A copy without the images that the provider has not taken before, or else without any.

        None if `messages` hold no image from a tool.
        """
        self._size(messages)
        if not self._images:
            return None
        self._refusals += 1
        self.vision = self.vision and self._refusals < MAX_REFUSALS
        seen = self._seen(messages)
        new = [index for index in self._images if index >= seen]
        return self._changed(copy.deepcopy(messages), new or self._images, IMAGE_REFUSED)

    def _fit_images(self, messages: list[Json]) -> list[Json]:
        """Drop the oldest images if there are more than one request may hold."""
        self._size(messages)
        if self._images and not self.vision:
            return self._changed(copy.deepcopy(messages), self._images, IMAGE_REFUSED)
        if _share_of_request(self._images.values()) <= 1:
            return messages
        kept, seen = dict(self._images), self._seen(messages)
        for index in self._images:
            if index < seen and _share_of_request(kept.values()) > 0.5:
                del kept[index]
        return self._changed(copy.deepcopy(messages), self._images.keys() - kept, IMAGE_DROPPED)

    def _seen(self, messages: list[Json]) -> int:
        """How many of `messages` the model has seen: all but the results at the end."""
        end = len(messages)
        while end and (self._format.results(messages[end - 1]) or self._format.images(messages[end - 1])):
            end -= 1
        return end

    def _size(self, messages: list[Json]) -> int:
        """The bytes of the results in `messages`. Only those added since the last count are read."""
        for index, message in enumerate(messages[self._counted :], self._counted):
            self._bytes += sum(map(self._saving, self._format.results(message)))
            if images := self._format.images(message):
                self._images[index] = [len(data.rpartition(",")[2].rstrip("=")) * 3 // 4 for data in images]
                self._bytes += IMAGE_WEIGHT * len(images)
        self._counted = len(messages)
        return self._bytes

    def _saving(self, result: Json) -> int:
        """The bytes that dropping the text of `result` would save: none, if it is shorter than the note."""
        text = text_of(result.get(self._format.result_field))
        return max(len(text.encode(errors="replace")) - len(DROPPED), 0)

    def _drop(self, messages: list[Json], target: int, end: int) -> list[Json] | None:
        """A copy with the oldest results before `end` dropped, down to `target` bytes. None if none can."""
        messages = copy.deepcopy(messages)
        size = before = self._size(messages)
        with_images = []
        for index, message in enumerate(messages[:end]):
            if size > target and index in self._images:
                with_images.append(index)
                size -= IMAGE_WEIGHT * len(self._images[index])
            for result in self._format.results(message):
                if size > target and (saving := self._saving(result)):
                    result[self._format.result_field] = DROPPED
                    size -= saving
        return None if size == before else self._changed(messages, with_images, IMAGE_DROPPED)

    def _changed(self, copied: list[Json], with_images: Iterable[int], note: str) -> list[Json]:
        """Finish a drop: remove the images at these indexes, and the thinking bound to the old text."""
        for index in sorted(with_images, reverse=True):  # from the end, since a message may be deleted
            self._format.remove_images(copied, index, note)
        self._counted, self._bytes, self._images = 0, 0, {}
        return self._format.without_bound_thinking(copied)


def _share_of_request(images: Iterable[list[int]]) -> float:
    """How much of one request's room images of these sizes take, by count or by bytes. 1 is all of it."""
    sizes = [size for of_message in images for size in of_message]
    return max(len(sizes) / MAX_REQUEST_IMAGES, sum(sizes) / MAX_REQUEST_BYTES)
