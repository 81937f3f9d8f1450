"""An expression's text, and what the model must be told about how it was read."""

from safetools.errors import Refused
from safetools.guards.text import quote


class Source:
    __slots__ = ("notes", "original", "text")

    def __init__(self, original: str) -> None:
        self.original = original
        self.text = original
        """The same length as the original, in the spelling that the parser reads."""
        self.notes: dict[str, str] = {}
        """For each kind of notation that was interpreted, words that follow "Read"."""

    def excerpt(self, start: int, end: int) -> str:
        return quote(self.original[start:end], limit=40)

    def locate(self, offset: int, refusal: Refused) -> Refused:
        """The refusal, with a position counted in characters from 1."""
        position = offset + 1
        return Refused(f"At position {position}: {refusal.message}", refusal.code, {"position": position})
