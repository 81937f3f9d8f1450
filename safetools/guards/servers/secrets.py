"""Telling an ordinary setting from a secret, among the values that a server is given."""

import re

NAMES_A_SECRET = re.compile(
    r"key|token|secret|pass|pwd|auth|credential|cookie|session|(?<![a-z])(pin|pat)\b", re.I
)

_STANDARD_NAME = re.compile(
    r"(PYTHON|NODE_|LD_LIBRARY_)?PATH|HOME|USER|LOGNAME|LANG|LC_[A-Z]+|TERM|TZ|(\w+_)?(REGION|TIMEZONE|LOCALE)"
)
_STOCK_VALUE = re.compile(
    r"true|false|none|auto|trace|debug|info|warn|warning|error|production|development|test|stdio|utf-?8"
    r"|localhost|127\.0\.0\.1|\d{1,5}",
    re.I,
)


def is_setting(name: str, value: str, *, is_path: bool) -> bool:
    """Whether a variable is plainly no secret. `is_path`: its value names a file or directory that exists.

    Every other value is masked. Masking these too would blank each "true" or "/home/ann" in every result.
    """
    if NAMES_A_SECRET.search(name.replace("_", " ")):
        return False
    return bool(_STANDARD_NAME.fullmatch(name) or _STOCK_VALUE.fullmatch(value) or (is_path and "/" in value))
