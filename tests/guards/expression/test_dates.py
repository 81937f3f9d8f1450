"""What is a date, what is arithmetic of the same shape, and what `days` makes of two dates."""

import pytest

from safetools.errors import Refused
from safetools.guards.expression import evaluate

ANY = "days(YYYY-MM-DD, YYYY-MM-DD)"


def refusal(text):
    with pytest.raises(Refused) as caught:
        evaluate(text)
    return caught.value


@pytest.mark.claim(id="EXPR-3")
@pytest.mark.parametrize(
    ("text", "position", "days", "arithmetic"),
    [
        ("2025-12-31 - 2025-01-01", 1, "days(2025-01-01, 2025-12-31)", "2025 - 12 - 31 - 2025 - 01 - 01"),
        ("1+9/14/2027 - 5/3/2027", 3, "days(2027-05-03, 2027-09-14)", "9 / 14 / 2027 - 5 / 3 / 2027"),
        ("14/9/2027-2027-5-3", 1, "days(2027-05-03, 2027-09-14)", "14 / 9 / 2027 - 2027 - 5 - 3"),
        (
            "5/4/2027 - 3/2/2027",
            1,
            "days(2027-03-02, 2027-05-04) (month first) or days(2027-02-03, 2027-04-05)",
            "5 / 4 / 2027 - 3 / 2 / 2027",
        ),
        ("20251231 - 20250101", 1, "days(2025-01-01, 2025-12-31)", "(20251231) - (20250101)"),
        ("1215-6-15 - 1066-10-14", 1, "days(1066-10-14, 1215-06-15)", "1215 - 6 - 15 - 1066 - 10 - 14"),
        ("2025-2-30 - 2025-1-1", 1, ANY, "2025 - 2 - 30 - 2025 - 1 - 1"),
        ("3/15/19", 1, ANY, "3 / 15 / 19"),
        ("10/12/15 + 30", 1, ANY, "10 / 12 / 15"),
        ("12/25/20", 1, ANY, "12 / 25 / 20"),
        ("12/31/25 - 1/1/25", 1, ANY, "12 / 31 / 25 - 1 / 1 / 25"),
        ("2025-12-31-30", 1, ANY, "2025 - 12 - 31"),
        ("2*2025-01-05", 3, ANY, "2025 - 01 - 05"),
    ],
)
def test_a_date_is_refused_with_both_rewrites(text, position, days, arithmetic):
    assert refusal(text).text == (
        f"Error [expr.ambiguous]: At position {position}: This can be a date or arithmetic. "
        f"Send {days} for the days from one date to another, or {arithmetic} for arithmetic."
    )


@pytest.mark.claim(id="EXPR-3")
@pytest.mark.parametrize("text", ["2025年12月31日 - 2025年1月1日", "31.12.2025-1.1.2025"])
def test_a_date_that_is_no_arithmetic_has_one_rewrite(text):
    assert refusal(text).message == (
        "At position 1: This reads as a date. "
        "Send days(2025-01-01, 2025-12-31) for the days from one date to another."
    )


@pytest.mark.claim(id="EXPR-3")
@pytest.mark.parametrize(
    "text",
    [
        *["7/4/1776", "1815-12-10 + 30", "9/14/27 + 30", "31-12-25 - 1-1-25", "0800-12-25", "9999-01-01"],
        *["03/15 - 01/10", "12-05", "2025-01", "03/2025", "2025-12 - 2024-11", "12/2025 - 1/2025"],
        *["2025-12-31T10:00", "2025-12-31 10:00", '"2025-12-31" - "2025-11-11"', "２０２５／１２／３１"],
        *["Dec 31, 2025 - Jan 1, 2025", "31-Dec-2025", "1st March 2025", "date(2025, 12, 31)", "today - 5"],
        *["12月31日 - 1月1日", "二〇二五年十二月三十一日", "days(5)", "days(9/14/2027, 5/3/2027)"],
        *["days(2025-01-01)", "days(2025-01-01, 2025-01-02, 2025-01-03)", "days(2025-1-1 + 1, 2025-2-2)"],
    ],
)
def test_any_other_date_is_pointed_to_days(text):
    assert ANY in refusal(text).message


@pytest.mark.claim(id="EXPR-5")
@pytest.mark.parametrize(
    ("text", "value"),
    {
        "2025 - 12 - 31": "1982",
        "2025-13-45": "1967",
        "2025-1990": "35",
        "2025-12": "2013",
        "30-7-14": "9",
        "20-4-10-12-3-11": "-20",
        "1000-10-20": "970",
        "5000-2000-10-5": "2985",
        "2000-10-5-3": "1982",
        "$2000-10-5": "1985",
        "24/2/12*5": "5",
        "30 / 5 / 60": "0.1",
        "60/5/12": "1",
        "10/4/25,000": "0.0001",
        "1200/12/4": "25",
        "2000/10/25*7": "56",
        "3*2000/10/25": "24",
        "1800/12/3 - 1500/12/5": "25",
        "2000/4 - 1950/5": "110",
        "3/4 - 1/2": "0.25",
        "1e-05-10": "-9.99999",
        "1.05-03": "-1.95",
        "20251231 - 1": "20251230",
    }.items(),
)
def test_arithmetic_of_a_like_shape_is_answered(text, value):
    assert evaluate(text).partition("\n")[0] == value


@pytest.mark.claim(id="EXPR-6")
def test_days():
    assert evaluate("days(2025-01-01, 2025-12-31)") == "364"
    assert evaluate("DAYS（2024年2月1日，2024年3月1号）") == "29"
    assert evaluate("max(days(2025-01-01,2025-01-15), 7) / 7") == "2"
    assert evaluate("days(2025-12-31, 2025-01-01)") == (
        "-364\nRead days(a, b) as from a to b, which is negative if b is earlier."
    )
    assert refusal("days(2025-01-01, 2025-12-31) / 0").details == {"position": 30}


@pytest.mark.claim(id="EXPR-6")
@pytest.mark.parametrize(
    ("text", "position"), [("days(2025-02-29, 2025-03-01)", 6), ("days(2025-01-01, 2025-31-01)", 18)]
)
def test_a_date_that_does_not_exist(text, position):
    message = "The calendar has no such date. Send it as YYYY-MM-DD."
    assert refusal(text).text == f"Error [expr.domain]: At position {position}: {message}"
