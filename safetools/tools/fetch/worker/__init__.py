"""The half of `fetch_url` that runs in the worker. The host never imports it, nor its parsers."""

import signal
import time
from collections.abc import Callable
from typing import Any

from safetools.tools.fetch.worker.convert import convert
from safetools.tools.fetch.worker.search import find

_JOBS: dict[str, Callable[..., object]] = {"convert": convert, "find": find}


def run(job: str, deadline: float, **arguments: Any) -> object:
    """Do a job in what is left of the call's time. `deadline` is on the machine's monotonic clock.

    An alarm that has no handler ends the process, even in the middle of C code. The gate's own timeout
    stands behind it.
    """
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 1e-6))
    try:
        return _JOBS[job](**arguments)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
