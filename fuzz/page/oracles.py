"""Readers of a result, written from docs/fetch.md."""

import re


def split_marking(result):
    """What comes before the opening tag, what is between the tags, and what comes after the closing one."""
    opening = re.search(r"^<(outside-content-[0-9a-f]{16})>\n", result, re.MULTILINE)
    inside, after = result[opening.end() :].split(f"\n</{opening[1]}>")
    return result[: opening.start()], inside, after


def next_offset(result):
    found = re.search(r"offset=(\d+)\Z", result)
    return found and int(found[1])


def table_slots(rows):
    """The HTML standard's table model: the name in each (row, column), for rows of (name, width, height)."""
    slots = {}
    for y, row in enumerate(rows):
        x = 0
        for name, width, height in row:
            while (y, x) in slots:
                x += 1
            for down in range(y, min(y + height, len(rows))):
                for across in range(x, x + width):
                    slots.setdefault((down, across), []).append(name)
            x += width
    return slots


def markdown_rows(markdown):
    lines = markdown.splitlines()
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in lines[:1] + lines[2:]]
