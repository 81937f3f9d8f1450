"""The rate guard: how many calls of one tool each conversation, or each value of a label, has had lately."""

import math
from collections import OrderedDict, deque

from safetools.errors import Refused


class RateCounter:
    """Allows each key `calls` calls in any `seconds`. The caller supplies the time, and holds a lock."""

    def __init__(self, calls: int, seconds: float) -> None:
        self._calls, self._seconds = calls, seconds
        self._times: OrderedDict[str | None, deque[float]] = OrderedDict()
        """Each key's latest calls. The key that was called longest ago comes first."""

    def check(self, key: str | None, now: float) -> None:
        """Raise Refused, with the time until the next call is allowed, if `key` has had all its calls."""
        times = self._times.get(key)
        if times and len(times) == self._calls and (wait := times[0] + self._seconds - now) > 0:
            raise Refused(
                f"This tool may be called {self._calls} times in {self._seconds:g} s, so this call was not "
                f"run. Try again in {math.ceil(wait)} s.",
                "call.rate_limited",
                {"setting": "rate", "retry_after": math.ceil(wait)},
            )

    def count(self, key: str | None, now: float) -> None:
        """`check`, and then record a call. Only keys whose calls have all expired are forgotten."""
        self.check(key, now)
        self._times.setdefault(key, deque(maxlen=self._calls)).append(now)
        self._times.move_to_end(key)
        while next(iter(self._times.values()))[-1] + self._seconds < now:
            self._times.popitem(last=False)
