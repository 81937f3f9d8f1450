"""Refuses a date outside `days()`: 2025-12-31 is also two subtractions, and 9/14/2027 two divisions.

Honest arithmetic has the same shapes, as in 30-7-14 and 1200/12/4. So a shape counts as a date only when
something more says so. docs/calculator.md has the table.
"""

import re
from itertools import zip_longest

from safetools.guards.expression import cost
from safetools.guards.expression.days import day_number
from safetools.guards.expression.values import ambiguous, located

_MONTH, _DAY = "(?:1[0-2]|0?[1-9])", "(?:[12][0-9]|3[01]|0?[1-9])"
_MM, _DD = "(?:1[0-2]|0[1-9])", "(?:[12][0-9]|3[01]|0[1-9])"
_YEAR, _RECENT = "[0-2][0-9]{3}", "(?:19|20)[0-9]{2}"

_SHAPE = re.compile(
    rf"""
    (?P<opens> (?: ^ | [-+(\[,<>=≤≥≠"'] ) [ ]*+ )?
    (?<![0-9a-z._:]) (?<![0-9.]e[-+])                         # not the end of a longer number or of a time
    (?P<date>
        (?: {_YEAR} | [0-9]{{2}} (?=.{_MM}.{_DD}) ) (?P<a>[-/.]) {_MONTH} (?P=a) {_DAY}
      | (?= (?:{_DAY}.)? {_MONTH}[-/.] ) {_DAY} (?P<b>[-/.]) {_DAY} (?P=b) (?: {_YEAR} | [0-9]{{2}} )
      | [0-9]{{4}} [ ]*+ 年 [ ]*+ {_MONTH} [ ]*+ 月 [ ]*+ {_DAY} (?: [ ]*+ [日号號] )?
      | {_RECENT} [-/] {_MONTH} | {_MONTH} / {_RECENT}        # no day
      | 0[1-9] [-/] {_DD} | {_DD} [-/] 0[1-9]                 # no year
      | {_RECENT} {_MM} {_DD}
    )
    (?! [0-9_:] | \.[0-9] | ,[0-9]{{3}}(?![0-9]) )            # nor the start of one
    (?= (?P<closes> [ ]*+ (?: [-+)\],<>=≤≥≠"'] | != | t?[0-9]++: | $ ) ) | )
    """,
    re.VERBOSE,
)
_NEVER_ARITHMETIC = re.compile("[.年]")
_LEADING_ZERO = re.compile(r"\b0")
_PART = re.compile("[0-9]+")
_FULL_YEAR = re.compile("[0-9]{4}")
_ROUND_NUMBER = re.compile(r"\b[0-9]{2}[05]0\b")
_LIKELY_YEAR = f"(?:{_RECENT}|(?:1[5-8]|21)[0-9][1-9])"
_USUAL = re.compile(f"{_LIKELY_YEAR}[-/].+[-/].+|.+[-/].+[-/]{_LIKELY_YEAR}|{_DAY}/{_DAY}/[0-9][0-9]")


def refuse_dates(text: str, allowance: cost.Allowance) -> None:
    """Raise Refused, with a rewrite for each reading, if any part of the text reads as a date."""
    shapes = list(_SHAPE.finditer(text))
    for found, following in zip_longest(shapes, shapes[1:]):
        allowance.spend(cost.DATE)
        link = text[found.end() : following.start("date")] if following else ""
        dates = [found["date"], following["date"]] if following and link.strip() == "-" else [found["date"]]
        if _is_date_alone(text, found) or (len(dates) == 2 and _is_difference(link, *dates)):
            raise located(found.start("date"), ambiguous(_rewrites(dates)))


def _is_date_alone(text: str, found: re.Match[str]) -> bool:
    """Whether a date-shaped match is a date by itself: it has points, 年, a leading zero or a usual year."""
    date, (start, end) = found["date"], found.span("date")
    if _NEVER_ARITHMETIC.search(date) or _LEADING_ZERO.search(date):
        return True
    # 2025-12-31-30 takes days from a date, but 5000-2000-10-5 and 2000-10-5-3 are chains of subtractions.
    continues = text.startswith("-", end) and len(date) < len("2025-12-31")
    in_chain = "-" in date and (text.endswith("-", 0, start) or continues)
    is_term = found["opens"] is not None and found["closes"] is not None  # nobody multiplies a date
    return is_term and not in_chain and bool(_USUAL.fullmatch(date))


def _is_difference(link: str, first: str, second: str) -> bool:
    """Whether two date shapes around a minus are dates, unlike 20-4-10-12-3-11 or 1800/12/3 - 1500/12/3."""
    in_chain = link == "-" and "-" in first and not _FULL_YEAR.search(first)
    both_round = _ROUND_NUMBER.search(first) and _ROUND_NUMBER.search(second) and not _USUAL.fullmatch(first)
    alike = len(_PART.findall(first)) == len(_PART.findall(second))
    return alike and not in_chain and not both_round


def _iso(date: str, day_first: bool) -> str | None:
    """The date as YYYY-MM-DD, or None if it does not exist or lacks a part, such as its century."""
    match [date[:4], date[4:6], date[6:]] if date.isdigit() else _PART.findall(date):
        case [year, month, day] if len(year) == 4:
            pass
        case [month, day, year] if len(year) == 4:
            month, day = (day, month) if day_first else (month, day)
        case _:
            return None
    return f"{year}-{month:0>2}-{day:0>2}" if day_number(int(year), int(month), int(day)) else None


def _rewrites(dates: list[str]) -> str:
    """Word the refusal of one date or a difference of two, with what to send for each reading."""
    readings = [(_iso(dates[-1], day_first), _iso(dates[0], day_first)) for day_first in (False, True)]
    calls = [f"days({start}, {end})" for start, end in dict.fromkeys(readings) if start and end]
    call = " (month first) or ".join(calls) if calls and len(dates) == 2 else "days(YYYY-MM-DD, YYYY-MM-DD)"
    as_dates = f"Send {call} for the days from one date to another"
    if _NEVER_ARITHMETIC.search("".join(dates)):
        return f"This reads as a date. {as_dates}."
    spaced = (f"({date})" if date.isdigit() else re.sub("([-/])", r" \1 ", date) for date in dates)
    return f"This can be a date or arithmetic. {as_dates}, or {' - '.join(spaced)} for arithmetic."
