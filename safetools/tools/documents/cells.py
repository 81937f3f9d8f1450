"""A cell's stored value, as a plain value and as text. Nothing is rounded."""

import datetime
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

Value = str | int | float | bool | None

Texts = dict[tuple[int, int], str | None]
"""By row and column, the text that replaces what calamine reads, or None if the whole cell is struck."""

# "General", as Chinese, Japanese and Korean programs may store it. calamine takes its G for a date's era.
LOCAL_GENERAL = ("G/通用格式", "G/標準", "G/표준")

_EXACT_INTEGERS = 2**53


class Axes(NamedTuple):
    """The true index of each row and column, from 0, in a sheet whose empty ones were taken out."""

    rows: Sequence[int]
    columns: Sequence[int]


class Corrections(NamedTuple):
    """What calamine cannot tell of a sheet."""

    axes: Axes | None = None
    """Set if the sheet was closed up before parsing."""
    texts: Texts | None = None
    notes: Sequence[str] = ()


def no_value_note(formula: str) -> str:
    """What stands in for a formula that was saved without being calculated."""
    return f"[formula with no stored value{f': ={formula}' if formula else ''}]"


def plain_value(cell: Any) -> Value:
    """One of calamine's values as JSON can hold it. Dates, times, durations and errors become text."""
    if type(cell) is str:
        return cell or None
    if type(cell) is float:
        if cell.is_integer() and abs(cell) <= _EXACT_INTEGERS:
            return int(cell)
        return cell if math.isfinite(cell) else "#NUM!"
    if isinstance(cell, int):
        return cell
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    if isinstance(cell, datetime.timedelta):
        return _duration(cell)
    return str(cell.value).replace("#DATA!", "#GETTING_DATA")  # an error, of which calamine misspells one


def as_text(cell: Any) -> str:
    if type(cell) is str:
        return cell
    value = plain_value(cell)
    return str(value).upper() if type(value) is bool else str(value)


def _duration(span: datetime.timedelta) -> str:
    """Hours, minutes and seconds, as in 36:00:00."""
    hours, rest = divmod(abs(span), datetime.timedelta(hours=1))
    return f"{'-' if span.days < 0 else ''}{hours}{str(rest)[1:]}"
