"""Markdown tables, for every format that has rows and columns."""

from collections.abc import Iterable, Iterator, Sequence


def table_lines(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """One line for each row. The first row is the header."""
    for index, row in enumerate(rows):
        line = " | ".join(row)
        if "\n" in line or "\r" in line or line.count("|") >= len(row):
            line = " | ".join("<br>".join(cell.replace("|", "\\|").splitlines()) for cell in row)
        yield f"| {line} |"
        if index == 0:
            yield "|" + " --- |" * len(row)
