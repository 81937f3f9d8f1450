"""Rules out the blocks of text that lack the words which every match of a pattern must hold.

RE2 steps through each byte, unless the pattern starts with a rare letter. Rust's regex engine, which
pydantic-core carries, looks for several words at once and is ten times as fast. It is given only plain words,
so the two engines' syntaxes never have to agree.
"""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterator

from pydantic_core import SchemaValidator, core_schema

Sieve = Callable[[bytes], bool]

_MAX_GROUPS = 50
_MAX_WORD_CHARS = 32  # the start of a word is required too, and near misses of a long one are slow
_ITEM = re.compile(r"(\(\?:|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|.)((?:[*+?]|\{\d+,?\d*\})*)", re.DOTALL)
# `_ITEM` would misread flags, POSIX classes, escapes such as \x41, and bytes that make up one character.
_UNREAD = re.compile(r"\(\?(?!:)|\[:|\\(?![bBdDsSwWt])[0-9A-Za-z]|[\ud800-\udfff]")
_PLAIN = re.compile(r"[^.^$|()\[\\]|\\[^0-9A-Za-z]")
# The engine takes only valid UTF-8. Text and words both lose each byte's top bit, which can only add matches.
_TO_ASCII = bytes(range(128)) * 2
# The long s and the Kelvin sign. No other character has an ASCII letter as its other case.
_OTHER_CASES = {"s": "\u017f", "k": "\u212a"}


def _has_one_spelling(character: str, ignore_case: bool) -> bool:
    if character.isascii():
        return True
    is_caseless = unicodedata.category(character) == "Lo"
    return unicodedata.is_normalized("NFD", character) and (is_caseless or not ignore_case)


def _shortest(words: list[str]) -> int:
    return min(len(word.encode()) for word in words)


def _spelt(character: str, ignore_case: bool) -> str:
    escapes = "".join(f"\\x{byte:02x}" for byte in character.encode().translate(_TO_ASCII))
    other = _OTHER_CASES.get(character.lower()) if ignore_case else None
    return f"(?:{escapes}|{_spelt(other, False)})" if other else escapes


def _required(items: Iterator[tuple[str, str]], ignore_case: bool) -> tuple[list[str], str]:
    """Reads to the end of a group. Gives words of which each match holds one, and the group's repeat."""
    words: list[str] = []
    choices: list[list[str]] = []
    run = ""
    while True:
        atom, repeat = next(items, (")", ""))
        if not repeat and _PLAIN.fullmatch(atom) and _has_one_spelling(atom[-1], ignore_case):
            run += atom[-1]
            continue
        choices.append([run])
        run = ""
        if atom in ("(", "(?:"):
            inner, repeat = _required(items, ignore_case)
            if not repeat:
                choices.append(inner)
        elif atom in ("|", ")"):
            words += max(choices, key=_shortest)
            choices = []
            if atom == ")":
                return words, repeat


@functools.lru_cache(maxsize=16)
def sieve_for(pattern: str, ignore_case: bool) -> Sieve | None:
    """A test that is false only of text with no match, or None. RE2 must have accepted the pattern."""
    if pattern.startswith("(?i)"):
        pattern, ignore_case = pattern.removeprefix("(?i)"), True
    if _UNREAD.search(pattern) or pattern.count("(") > _MAX_GROUPS:
        return None
    words, _ = _required(iter(_ITEM.findall(pattern)), ignore_case)
    if _shortest(words) < 2:
        return None
    spelt = (
        "".join(_spelt(character, ignore_case) for character in word[:_MAX_WORD_CHARS]) for word in words
    )
    source = ("(?i-u)" if ignore_case else "") + "|".join(spelt)
    holds_one = SchemaValidator(core_schema.str_schema(pattern=source)).isinstance_python
    return lambda text: holds_one(text if text.isascii() else text.translate(_TO_ASCII))
