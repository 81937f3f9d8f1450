"""Reads Markdown tables and cell addresses back, with no help from the code that wrote them."""

import re


def table(markdown):
    """The cells of each row of the table in this text."""
    lines = [line for line in markdown.split("\n") if line.startswith("|") and not line.startswith("| --- |")]
    rows = (re.split(r"(?<!\\)\|", line)[1:-1] for line in lines)
    return [[cell[1:-1].replace("\\|", "|").replace("<br>", "\n") for cell in row] for row in rows]


def says(text, value):
    """Whether a cell's text is exactly this value."""
    if isinstance(value, bool):
        return text == ("TRUE" if value else "FALSE")
    return text == value if isinstance(value, str) else float(text) == value


def column_number(letters):
    """From 0."""
    return (column_number(letters[:-1]) + 1) * 26 + ord(letters[-1]) - ord("A") if letters else -1
