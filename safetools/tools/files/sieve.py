"""Rules out the blocks of text that lack the words which every match of a pattern must hold.

RE2 steps through each byte, unless the pattern starts with a rare letter. Rust's regex engine, which
pydantic-core carries, looks for several words at once and is ten times as fast. It is given only plain words,
so the two engines' syntaxes never have to agree.
"""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterator

from pydantic_core import SchemaValidator, ValidationError, core_schema

Sieve = Callable[[bytes], bool]

_MAX_GROUPS = 50
_MAX_WORD_CHARS = 32  # the start of a word is required too, and near misses of a long one are slow
_ITEM = re.compile(r"(\(\?:|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|.)((?:[*+?]|\{\d+,?\d*\})*)", re.DOTALL)
# `_ITEM` would misread flags, POSIX classes, escapes such as \x41, and bytes that make up one character.
_UNREAD = re.compile(r"\(\?(?!:)|\[:|\\(?![bBdDsSwWt])[0-9A-Za-z]|[\ud800-\udfff]")
_PLAIN = re.compile(r"[^.^$|()\[\\]|\\[^0-9A-Za-z]")


def _has_one_spelling(character: str, ignore_case: bool) -> bool:
    if character.isascii():
        return True
    is_caseless = unicodedata.category(character) == "Lo"
    return unicodedata.is_normalized("NFD", character) and (is_caseless or not ignore_case)


def _shortest(words: list[str]) -> int:
    return min(len(word.encode()) for word in words)


def _may_hold(validator: SchemaValidator, text: bytes) -> bool:
    if text.isascii():
        return validator.isinstance_python(text)
    try:
        validator.validate_python(text)
    except ValidationError as error:  # it also turns down text that is not UTF-8, which is left to RE2
        return error.errors(include_url=False)[0]["type"] != "string_pattern_mismatch"
    return True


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
    spelt = ("".join(f"\\x{{{ord(letter):x}}}" for letter in word[:_MAX_WORD_CHARS]) for word in words)
    source = ("(?i)" if ignore_case else "") + "|".join(spelt)
    return functools.partial(_may_hold, SchemaValidator(core_schema.str_schema(pattern=source)))
