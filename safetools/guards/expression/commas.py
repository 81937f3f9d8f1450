"""Decides whether each comma groups thousands or separates values. One that groups is respelt as `_`."""

import re
from dataclasses import dataclass, field

from safetools.guards.expression import cost
from safetools.guards.expression.functions import FUNCTIONS, MANY, Function
from safetools.guards.expression.values import Notes, ambiguous, located
from safetools.guards.text import quote

_MARK = re.compile(
    r"""
      (?P<grouped> (?<![0-9a-z._]) [1-9][0-9]{0,2} (?:,[0-9]{3})+ (?![0-9_]) )
    | (?P<name> (?<=[0-9.]) e[-+][0-9]++ | [a-z][a-z0-9]*+ ) (?P<call> [ ]*+ [(\[] )?    # or an exponent
    | [()\[\],]
    """,
    re.VERBOSE,
)
_LEADING_ZERO = re.compile(r"(?<=[0-9]),0[0-9]")
_OPENS = re.compile(r"[ ]*+[(\[]")
_CLOSES = re.compile(r"[ ]*+[)\]]")


@dataclass(slots=True)
class _Bracket:
    """An open bracket, with the plain commas and the numbers such as 1,200 that are directly inside it."""

    start: int
    function: Function | None = None
    list_for: Function | None = None
    """The function whose values this bracket holds, if it turns out to be the call's only argument."""
    separators: list[int] = field(default_factory=list)
    numbers: list[re.Match[str]] = field(default_factory=list)


def settle_commas(text: str, notes: Notes) -> str:
    """Replace each comma that groups thousands with `_`, and blank the list brackets of sum([1, 2]).

    Raises Refused for a comma with two readings, or brackets nested too deep.
    """
    if "," not in text:
        return text
    characters = list(text)
    stack = [_Bracket(0)]
    list_at, list_for = -1, None
    for found in _MARK.finditer(text):
        if found["grouped"]:
            stack[-1].numbers.append(found)
        elif found[0] == ",":
            stack[-1].separators.append(found.start())
        elif found["call"]:
            function = FUNCTIONS.get(found["name"])
            stack.append(_Bracket(found.end() - 1, function))
            if function and function.most == MANY and (opening := _OPENS.match(text, found.end())):
                list_at, list_for = opening.end() - 1, function
        elif found[0] in ("(", "["):
            stack.append(_Bracket(found.start(), list_for=list_for if found.start() == list_at else None))
        elif not found["name"] and len(stack) > 1:
            bracket = stack.pop()
            matched = text[bracket.start] + found[0] in ("()", "[]")
            if bracket.list_for and matched and _CLOSES.match(text, found.end()):
                # sum([1, 2]) is sum(1, 2).
                bracket.function = bracket.list_for
                characters[bracket.start] = characters[found.start()] = " "
            elif bracket.list_for and found[0] == "]":
                continue  # In sum([1,200], 5) the comma is left for the parser to refuse.
            _settle(text, bracket, characters, notes)
        if len(stack) > cost.MAX_DEPTH + 1:
            raise located(stack[-1].start, cost.too_deep())
    for bracket in stack:
        _settle(text, bracket, characters, notes)
    return "".join(characters)


def _settle(text: str, bracket: _Bracket, characters: list[str], notes: Notes) -> None:
    """Decide the commas directly inside one bracket, and write the outcome to `characters` and `notes`."""
    commas = [at for number in bracket.numbers for at in _commas_in(number)]
    grouping = _grouping_in_call(text, bracket, bracket.function, commas) if bracket.function else commas
    for at in grouping:
        characters[at] = "_"
    if grouping:
        notes["thousands"] = "commas as thousands separators (1,000 is 1000)"
    if len(grouping) < len(commas):
        notes.setdefault("values", f"{quote(bracket.numbers[0][0], limit=40)} as separate values")


def _grouping_in_call(text: str, bracket: _Bracket, function: Function, commas: list[int]) -> list[int]:
    """Choose which of a call's `commas` group thousands, so that the function gets a count that it takes.

    Raises Refused if several choices fit, as in max(1,200, 900), or if a value would start with 0.
    """
    for at in bracket.separators:
        if _LEADING_ZERO.match(text, at):
            message = "A value has no leading 0. Send a point for decimals, and a space after each comma."
            raise located(at, ambiguous(message))
    # These commas must group: no value starts with 0, and round's second value has no decimals.
    rounds = function is FUNCTIONS["round"]
    bound = {at for at in commas if text[at + 1] == "0" or (rounds and text.startswith(".", at + 4))}
    free = len(commas) - len(bound)
    fewest = len(bracket.separators) + 1
    # How many of the other commas can be separators, given the number of values that the function takes.
    fitting = range(max(function.least - fewest, 0), min(function.most - fewest, free) + 1)
    # If no choice fits a function with a fixed count, let the parser refuse: its message names the count.
    if not commas or list(fitting) == [0] or (not fitting and function.most != MANY):
        return commas
    if list(fitting) == [free]:
        return list(bound)
    number = next((n for n in bracket.numbers if not bound.issuperset(_commas_in(n))), bracket.numbers[0])
    one, several = (quote(number[0].replace(",", comma), limit=40) for comma in ("", ", "))
    message = (
        f"{quote(number[0], limit=40)} can be one number or several. In a call, leave out "
        f"thousands commas and put a space after the others: send {one} or {several}."
    )
    raise located(number.start(), ambiguous(message))


def _commas_in(number: re.Match[str]) -> range:
    """The positions of the commas in a number such as 1,250,000."""
    return range(number.end() - 4, number.start(), -4)
