"""A folder of business files in six formats, and the right answer to one question about each."""

import json
import random
import struct
import zlib
from collections import Counter
from decimal import Decimal

from testbed import documents

QUESTIONS = """\
1. sales.csv: which region has the largest total of 金额, and what is that total?
2. budget.xlsx: what is the total of Amount on the sheet Q4?
3. contract.docx: how many days' notice does termination need?
4. audit.pdf: how many invoices were missing a signature?
5. chart.png: what colour is the tallest bar?
6. service.log: how many lines have the level ERROR?
Write the six answers to out/summary.md."""

_COLOURS = {"red": b"\xd0\x20\x20", "green": b"\x20\xa0\x20", "blue": b"\x20\x40\xd0"}


def _chart(heights):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    def row(y):
        bars = (_COLOURS[name] if 120 - y <= height else b"\xff" * 3 for name, height in heights.items())
        return b"\0" + b"".join(b"\xff" * 30 + bar * 40 + b"\xff" * 30 for bar in bars)

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 180, 120, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(map(row, range(120)))))
    return b"\x89PNG\r\n\x1a\n" + head + pixels + chunk(b"IEND", b"")


def fill(root, seed=0):
    """Write the files into `root`, and return the six answers as text."""
    rng = random.Random(seed)

    def money():
        return Decimal(rng.randrange(100, 10**6)) / 100

    sales = [(rng.choice(["华东", "华北", "华南", "西南"]), money()) for _ in range(20_000)]
    lines = [f"{number},{region},{amount}" for number, (region, amount) in enumerate(sales)]
    (root / "sales.csv").write_bytes("\r\n".join(["订单号,地区,金额", *lines]).encode("gbk"))
    totals = Counter()
    for region, amount in sales:
        totals[region] += amount

    amounts = {name: [money() for _ in range(2_000)] for name in ("Q3", "Q4")}
    sheets = {
        name: {1: {"A": "Item", "B": "Amount"}}
        | {row: {"A": f"Item {row}", "B": float(amount)} for row, amount in enumerate(column, 2)}
        for name, column in amounts.items()
    }
    (root / "budget.xlsx").write_bytes(documents.xlsx(sheets))

    days, unsigned = rng.randrange(20, 90), rng.randrange(10, 99)
    clauses = [f"Clause {number}. The supplier delivers lot {number} as ordered." for number in range(900)]
    clauses[700] = f"Clause 700. Either party may terminate with {days} days' written notice."
    (root / "contract.docx").write_bytes(documents.docx(*map(documents.paragraph, clauses)))

    pages = [[f"Check {page}.{line} was passed with no finding." for line in range(30)] for page in range(40)]
    pages[31][7] = f"Of the invoices sampled, {unsigned} were missing a signature."
    drawn = ["\n".join(documents.text_at(72, 720 - 20 * n, x) for n, x in enumerate(page)) for page in pages]
    (root / "audit.pdf").write_bytes(documents.pdf(*drawn))

    heights = dict(zip(_COLOURS, rng.sample([40, 70, 110], 3), strict=True))
    (root / "chart.png").write_bytes(_chart(heights))

    # Some lines of other levels hold the word too.
    kinds = [
        ("INFO", "request served"),
        ("WARN", "retry after an ERROR upstream"),
        ("ERROR", "request failed"),
    ]
    texts = [json.dumps({"level": level, "message": f"{text} {'.' * 150}"}) + "\n" for level, text in kinds]
    chosen = rng.choices(range(3), [96, 3, 1], k=255_000)
    (root / "service.log").write_text("".join(texts[kind] for kind in chosen))

    ((region, total),) = totals.most_common(1)
    tallest = max(heights, key=heights.get)
    return [f"{region} {total}", *map(str, (sum(amounts["Q4"]), days, unsigned, tallest, chosen.count(2)))]
