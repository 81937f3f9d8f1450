"""Limits on what conversion produces. A long base URL or wide table spans can make a small page huge."""

from safetools.errors import Refused

MAX_TABLE_CELLS = 2_000_000


def check_length(length: int, max_chars: int) -> None:
    """Raise Refused if a text of this length is over the limit."""
    if length > max_chars:
        raise Refused(
            f"As text, this page would be longer than {max_chars:,} characters. Look for a smaller page.",
            code="net.page_too_long",
            details={"setting": "max_bytes"},
        )


class TextLimit:
    """Counts the text that conversion adds to a page, so that it is refused before it is built."""

    def __init__(self, max_chars: int) -> None:
        self._max_chars = max_chars
        self._spent = 0

    def spend(self, length: int) -> None:
        self._spent += length
        check_length(self._spent, self._max_chars)
