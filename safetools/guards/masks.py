"""Secret values that the host registers, and the mask that stands for them."""

import json
import re
from typing import Any
from urllib.parse import quote, quote_plus

from safetools.errors import ConfigError, Refused

MASK = "⟦secret⟧"
MIN_LENGTH = 4
_MIN_LINE_LENGTH = 16


def _spellings(secret: str) -> set[str]:
    """As it is, as JSON, Python and URLs escape it, and line by line, since `read_file` numbers lines."""
    escaped = (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret))
    lines = (line for line in map(str.strip, secret.splitlines()) if len(line) >= _MIN_LINE_LENGTH)
    return {secret, *(text[1:-1] for text in escaped), quote(secret, safe=""), quote_plus(secret), *lines}


class Masks:
    def __init__(self) -> None:
        self._spellings: set[str] = set()
        self.pattern: re.Pattern[str] | None = None

    def add(self, secret: str) -> None:
        # Stripped, because a key read from a file often keeps its line ending.
        if not isinstance(secret, str) or len(secret.strip()) < MIN_LENGTH:
            raise ConfigError(f"A secret must be a string of at least {MIN_LENGTH} characters")
        self._spellings |= _spellings(secret.strip())
        longest_first = sorted(self._spellings, key=len, reverse=True)
        self.pattern = re.compile("|".join(map(re.escape, longest_first)))

    def apply(self, text: str) -> str:
        return self.pattern.sub(MASK, text) if self.pattern else text

    def holds_secret(self, value: object) -> bool:
        return self.pattern is not None and self.pattern.search(str(value)) is not None

    def check_not_written(self, arguments: dict[str, Any]) -> None:
        """A model that writes back what it read would replace the real secret with its mask."""
        if self.pattern and MASK in json.dumps(arguments, ensure_ascii=False):
            raise Refused(
                f"{MASK} stands for a hidden value, and writing it would destroy that value. "
                "Change only the text around it.",
                "call.masked_value",
            )
