"""What the commands print."""

import shutil
import sys
import textwrap
import time
from collections import Counter

from safetools.guards.text import make_visible

LOG_EVERY_SECONDS = 20


class Progress:
    """One line on standard error, rewritten in a terminal and repeated now and then in a log."""

    def __init__(self):
        self.live = sys.stderr.isatty()
        self.last = time.monotonic()

    def __call__(self, text):
        if self.live:
            print(
                f"\r\x1b[K{text[: shutil.get_terminal_size().columns - 1]}",
                end="",
                file=sys.stderr,
                flush=True,
            )
        elif text and time.monotonic() - self.last > LOG_EVERY_SECONDS:
            self.last = time.monotonic()
            print(text, file=sys.stderr, flush=True)

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self("")


def show(text=""):
    """A failing test's output holds whatever the fuzzer made up, terminal escapes included."""
    encoding = sys.stdout.encoding
    print(make_visible(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def indented(text):
    return textwrap.indent(text, "    ")


def table(*rows):
    """The first and last columns are words, and those between are figures."""
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    for first, *middle, last in rows:
        show("  ".join([first.ljust(widths[0]), *map(str.rjust, middle, widths[1:]), last]).rstrip())


def _audit_row(claim):
    bugs = Counter(bug["status"] for bug in claim["bugs"])
    return (
        claim["id"],
        f"{len(claim['passed'])}/{len(claim['passed']) + len(claim['failed'])}",
        str(len(claim["skipped"]) or ""),
        f"{claim['examples']:,}",
        "unchecked" if bugs["unchecked"] else f"{bugs['caught']}/{bugs.total()}",
        "FAILED" if claim["status"] == "failed" else claim["status"],
    )


def show_audit(report):
    for key in ("commit", "platform", "seed", "confinement"):
        show(f"{key.capitalize():<13}{report[key]}")
    show()
    header = ("Claim", "Tests passed", "Skipped", "Examples", "Bugs caught", "Result")
    table(header, *map(_audit_row, report["claims"]))
    for claim in report["claims"]:
        for problem in claim["problems"]:
            first, _, rest = problem.partition("\n")
            show(f"\n{claim['id']}: {first}\n{indented(rest)}".rstrip())
        for bug in claim["bugs"]:
            if bug["stopped"]:
                show(
                    f'\n{claim["id"]}: "{bug["name"]}" was caught by a test that never ended: {bug["detail"]}'
                )
        if claim["status"] == "unchecked" and not claim["passed"]:
            show(f"\n{claim['id']} is unchecked. {' '.join(sorted(set(claim['skipped'].values())))}")
    for problem in report["problems"]:
        show(f"\n{problem}")
    counts = Counter(claim["status"] for claim in report["claims"])
    bugs = [bug["status"] for claim in report["claims"] for bug in claim["bugs"]]
    verdict = {"passed": "passed", "failed": "FAILED", "unchecked": "is incomplete"}[report["status"]]
    show(
        f"\nThe audit {verdict}. Claims: {counts['passed']} passed, {counts['failed']} failed, "
        f"{counts['unchecked']} unchecked. Planted bugs: {bugs.count('caught')} of {len(bugs)} caught. "
        f"{report['seconds']:.0f} s."
    )
