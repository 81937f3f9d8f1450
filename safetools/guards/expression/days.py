"""Computes `days(start, end)`, the only place where a date is read as one."""

import re

from safetools.errors import Refused
from safetools.guards.expression import cost
from safetools.guards.expression.values import Notes, located

_YEAR_FIRST = r"""["']? ([0-9]{4}) (?:[-/.]|\ *+年\ *+) ([0-9]{1,2}) (?:[-/.]|\ *+月\ *+) ([0-9]{1,2})
    (?:\ *+[日号號])? ["']?"""
_CALL = re.compile(
    rf"(?<![a-z.]) days \ *+ \( \ *+ {_YEAR_FIRST} \ *+ , \ *+ {_YEAR_FIRST} \ *+ \)", re.VERBOSE
)


def _month_start(year: int, month: int) -> int:
    """Count the days from a fixed origin to the start of a month. Month 13 is the next January.

    Years are counted from March here, so that a leap day is the last day of its year.
    """
    year, month = divmod(12 * year + month - 3, 12)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5


def day_number(year: int, month: int, day: int) -> int | None:
    """Number a Gregorian date, so that two can be subtracted. None if there is no such date."""
    number = _month_start(year, month) + day
    return number if year and day and 1 <= month <= 12 and number <= _month_start(year, month + 1) else None


def count_days(text: str, allowance: cost.Allowance, notes: Notes) -> str:
    """Replace each `days(start, end)` with its value, padded with spaces so that no position moves.

    Raises Refused for a date that does not exist. Any other use of `days` is left for the parser to refuse.
    """

    def count(call: re.Match[str]) -> str:
        allowance.spend(cost.DATE)
        fields = list(map(int, call.groups()))
        start, end = day_number(*fields[:3]), day_number(*fields[3:])
        if start is None or end is None:
            refusal = Refused("The calendar has no such date. Send it as YYYY-MM-DD.", code="expr.domain")
            raise located(call.start(1 if start is None else 4), refusal)
        if end < start:
            notes["days"] = "days(a, b) as from a to b, which is negative if b is earlier"
        return f"({end - start})".ljust(len(call[0]))

    return _CALL.sub(count, text)
