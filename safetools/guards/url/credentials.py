"""Which parts of the configured headers and proxy URL are credentials, and must be masked."""

import base64
import contextlib
import re
from collections.abc import Iterator

from safetools.guards.text.masks import MIN_LENGTH

_NAMES_A_CREDENTIAL = re.compile(r"auth|key|token|secret|pass|session|sig|credential")
_HARMLESS = re.compile(
    r"accept(-.*)?|content-type|cache-control|user-agent|referer|origin|from|.*-version|x-requested-with"
)
# In a header whose name suggests no credential, a shorter value such as "production" is not masked: it is
# too likely to appear in pages as an ordinary word.
_MIN_UNNAMED_LENGTH = 12


def in_header(name: str, value: str) -> list[str]:
    """The credentials in one header, in each form that a server might echo. `name` is in lower case."""
    return [part for part in _parts(name, value.strip()) if len(part.strip()) >= MIN_LENGTH]


def _parts(name: str, value: str) -> Iterator[str]:
    """Yield the secret parts of a value: each cookie's, the token after a scheme, and a Basic password."""
    if name == "cookie":
        yield value
        for pair in value.split(";"):
            key, _, content = pair.strip().partition("=")
            yield from _parts(f"cookie {key.lower()}", content.strip('"'))
    elif _NAMES_A_CREDENTIAL.search(name) or (
        len(value) >= _MIN_UNNAMED_LENGTH and not _HARMLESS.fullmatch(name)
    ):
        scheme, _, token = value.partition(" ")
        if not (token and scheme.isalpha()):
            yield value
            return
        yield token
        if scheme.lower() == "basic":
            with contextlib.suppress(ValueError):
                user, _, password = base64.b64decode(token).decode().partition(":")
                yield password or user  # some services take a key as the user's name
