"""The machinery behind `python -m fuzz`. docs/fuzzing.md is its manual."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class UsageError(Exception):
    """The command cannot start, for a reason that its user can mend."""
