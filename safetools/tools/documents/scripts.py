"""Superscripts, subscripts and struck text in plain text: 10⁶ must become 10^6, never 106."""

import itertools
import re
from collections.abc import Sequence


def script_marks(text: str, sign: str, following: str) -> tuple[str, str]:
    """What to write before and after raised (`^`) or lowered (`_`) text, which `following` comes after."""
    text, following = text.strip(), following[:1]
    if not any(character.isalnum() for character in text) and text not in ("+", "-", "−"):
        return "", ""  # a sign such as ® or †, which cannot be misread
    runs_on = following.isascii() and following.isalnum() and following.isdigit() == text[-1].isdigit()
    one_term = text.isalnum() or text.lstrip("+-−").isdigit() or text[0] + text[-1] == "[]" or len(text) == 1
    return (sign, "") if one_term and not runs_on else (f"{sign}(", ")")


def struck(text: str) -> str:
    words = text.strip()
    return text.replace(words, f"~~{words}~~") if words else text


def with_strike_marks(texts: Sequence[str], strikes: Sequence[bool]) -> list[str]:
    """The pieces of one line, with `~~` around each stretch of those that are struck."""
    marked = list(texts)
    filled = (index for index, text in enumerate(texts) if text.strip())
    for is_struck, group in itertools.groupby(filled, strikes.__getitem__):
        if is_struck:
            indexes = list(group)
            first, last = indexes[0], indexes[-1]
            marked[first] = re.sub(r"(?=\S)", "~~", marked[first], count=1)
            end = len(marked[last].rstrip())
            marked[last] = f"{marked[last][:end]}~~{marked[last][end:]}"
    return marked


def with_script_marks(texts: Sequence[str], signs: Sequence[str]) -> list[str]:
    """The pieces of one line with their marks added. Each sign is `^`, `_`, or empty for ordinary text.

    Neighbors with the same sign get one mark, since editors split an exponent such as -12 at any point.
    """
    marked = list(texts)
    filled = (index for index, text in enumerate(texts) if text)
    groups = [list(group) for _, group in itertools.groupby(filled, signs.__getitem__)]
    for group, following in itertools.zip_longest(groups, groups[1:]):
        if sign := signs[group[0]]:
            text = "".join(texts[index] for index in group)
            before, after = script_marks(text, sign, texts[following[0]] if following else "")
            marked[group[0]] = before + marked[group[0]]
            marked[group[-1]] += after
    return marked
