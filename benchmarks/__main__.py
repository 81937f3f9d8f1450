"""`python -m benchmarks [area ...]` prints one Markdown table. An area is a `bench_<area>.py` here.

Each area's `cases()` is a generator. A case is timed before the next is asked for, so the generator can hold
servers and scratch folders open around its `yield`s.
"""

import importlib
import sys
from pathlib import Path

from benchmarks.harness import measure
from testbed import namespace, quiet

AREAS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
AREAS.remove("load")  # it has no peers, and prints a table of its own
COLUMNS = ("Work", "Through", "Time", "Peak memory", "Peer", "Peer's time", "Speed-up", "Target")


def _duration(seconds):
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def _row(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def main(areas):
    if unknown := set(areas) - set(AREAS):
        sys.exit(f"No such area: {', '.join(unknown)}. Choose from {', '.join(AREAS)}.")
    namespace.enter()
    quiet.silence_telemetry()
    _row(COLUMNS)
    _row(["---"] * len(COLUMNS))
    for area in areas or AREAS:
        for case in importlib.import_module(f"benchmarks.bench_{area}").cases():
            timing = measure(case)
            target = ""
            if case.target:
                target = f"{case.target:.2g}×, {'met' if timing.speedup >= case.target else 'missed'}"
            ours = (case.work, case.interface, _duration(timing.ours), f"{timing.peak_bytes / 1e3:,.0f} KB")
            _row((*ours, case.peer_name, _duration(timing.peer), f"{timing.speedup:.2f}×", target))


if __name__ == "__main__":
    main(sys.argv[1:])
