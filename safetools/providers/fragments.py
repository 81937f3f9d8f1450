"""Joining the pieces of a stream, in time that grows only with its length."""

from typing import Any

# These fields are never sent in pieces, and some servers repeat them in every chunk.
_WHOLE = ("name", "type", "id", "format", "signature")


class Fragments(list[str]):
    """A string that is still arriving."""


def merge(whole: dict[str, Any], delta: dict[str, Any]) -> None:
    """Add a delta to what came before: text and lists grow, and any other value replaces the last."""
    for key, value in delta.items():
        known = whole.get(key)
        if key in _WHOLE:
            whole[key] = value or known or value
        elif isinstance(value, str):
            if not isinstance(known, Fragments):
                known = whole[key] = Fragments([known] if isinstance(known, str) else [])
            known.append(value)
        elif isinstance(value, dict) and isinstance(known, dict):
            merge(known, value)
        elif isinstance(value, list) and type(known) is list:
            known += value
        elif value is not None:
            whole[key] = value


def joined(value: Any) -> Any:
    """Copy what `merge` built, with each `Fragments` as one string."""
    if isinstance(value, Fragments):
        # A server that counts in UTF-16 may end a chunk between the halves of one character.
        return "".join(value).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if isinstance(value, dict):
        return {key: joined(item) for key, item in value.items()}
    return [joined(item) for item in value] if isinstance(value, list) else value
