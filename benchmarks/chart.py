"""`python -m benchmarks.chart` draws the rows of docs/benchmarks.md that have a target."""

import math
from html import escape
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
WIDTH, LABELS, ROW, TOP = 1000, 560, 22, 56
TICKS = (0.25, 0.5, 1, 2, 5, 10, 20, 50, 100)
COLOURS = {"met": "#2a6f97", "missed": "#c75b12"}


def rows():
    for line in (DOCS / "benchmarks.md").read_text("utf-8").splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) == 8 and cells[7].endswith(tuple(COLOURS)):
            work, through, _, _, peer, _, speedup, goal = cells
            target, verdict = goal.split("×, ")
            # A target far below 1 compares a large input with a small one, and says nothing about a peer.
            if float(target) >= TICKS[0]:
                yield f"{work} ({through}) vs {peer}", float(speedup.rstrip("×")), float(target), verdict


def x(ratio):
    return round(LABELS + (WIDTH - LABELS - 50) * math.log(ratio / TICKS[0], TICKS[-1] / TICKS[0]), 1)


def text(left, top, words, anchor="start"):
    return f'<text x="{left}" y="{top}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(table):
    bottom = TOP + ROW * len(table)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 10}" '
    yield 'font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>'
    title = "Speed-up over the peer, on a log scale. The black mark is the target; orange bars miss it."
    yield text(WIDTH / 2, 20, title, "middle")
    for tick in TICKS:
        yield f'<path d="M{x(tick)} {TOP - 6}V{bottom}" stroke="{"#555" if tick == 1 else "#ddd"}"/>'
        yield text(x(tick), TOP - 12, f"{tick}×", "middle")
    for index, (label, speedup, target, verdict) in enumerate(table):
        middle = TOP + ROW * index + ROW // 2
        yield text(LABELS - 10, middle + 4, label, "end")
        yield f'<path d="M{x(1)} {middle}H{x(speedup)}" stroke="{COLOURS[verdict]}" stroke-width="12"/>'
        yield f'<path d="M{x(target)} {middle - 9}v18" stroke="black" stroke-width="2"/>'
        yield text(x(max(speedup, target, 1)) + 6, middle + 4, f"{speedup:.2f}×")
    yield "</svg>\n"


if __name__ == "__main__":
    (DOCS / "benchmarks.svg").write_text("\n".join(draw(list(rows()))), "utf-8")
