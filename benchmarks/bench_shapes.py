"""The scan for credentials, beside a plain regular expression that knows only ten shapes.

`python -m benchmarks.bench_shapes [folder ...]` lists each alarm in CPython's library and in those folders,
so that false ones can be counted, and says how many generated credentials are masked.
"""

import argparse
import os
import random
import re
import sys
import sysconfig
import time
from pathlib import Path

from benchmarks.harness import Case
from fuzz.text.credentials import KINDS, tokens
from safetools.guards.text.shapes import find_credentials

BASELINE = re.compile(
    rb"gh[pousr]_\w{36}|sk-[\w-]{32,}|AKIA[0-9A-Z]{16}|AIza[\w-]{35}|xox[bp]-[\w-]{20,}|glpat-[\w-]{20}"
    rb"|hf_\w{34}|LTAI\w{12,}|-BEGIN [A-Z ]*PRIVATE KEY-|://\w*:\w+@"
)


def cases():
    code = Path(argparse.__file__).read_bytes()
    token = tokens(random.Random(1))["GitLab"].encode()
    for work, data in {
        "2 KB of code": code[:2_000],
        "20 KB of code": code[:20_000],
        "20 KB of code with a token": b" ".join([code[:10_000], token, code[10_000:20_000]]),
    }.items():
        yield Case(
            f"Scan {work} for credentials",
            "Shape guard",
            lambda data=data: find_credentials(data),
            "a regular expression",
            lambda data=data: [match.span() for match in BASELINE.finditer(data)],
        )


def _texts(root):
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(set(folders) - {"__pycache__", "site-packages"})
        for path in (Path(folder, name) for name in sorted(names)):
            if not path.is_symlink() and b"\0" not in (data := path.read_bytes())[:8192]:
                yield path, data


def main(folders):
    for root in (sysconfig.get_path("stdlib"), *folders):
        size = seconds = alarms = 0
        for path, data in _texts(root):
            before = time.process_time()
            spans = find_credentials(data)
            size, seconds, alarms = (
                size + len(data),
                seconds + time.process_time() - before,
                alarms + len(spans),
            )
            for start, end in spans:
                print(f"{path}: {end - start} bytes after {data[max(0, start - 32) : start]!r}")
        print(f"# {root}: {alarms} alarms in {size / 1e6:.0f} MB, {seconds / size * 2e10:.0f} µs for 20 KB")
    for kind in KINDS:
        texts = [kind(random.Random(seed)) for seed in range(10_000)]
        whole = sum(
            any(a <= x.span[0] and x.span[1] <= b for a, b in find_credentials(x.data)) for x in texts
        )
        print(f"# {kind.__name__}: {whole:,} of {len(texts):,} masked whole")


if __name__ == "__main__":
    main(sys.argv[1:])
