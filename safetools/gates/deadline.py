"""One point in time that every wait of a call is measured against."""

import time
from typing import NamedTuple


class Deadline(NamedTuple):
    at: float

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self.at

    def left(self) -> float:
        """The seconds that the next wait may take. Raises TimeoutError when there are none."""
        seconds = self.at - time.monotonic()
        if seconds <= 0:
            raise TimeoutError("the deadline has passed")
        return seconds

    def within(self, seconds: float) -> "Deadline":
        """A budget for one step, which never outlasts the whole."""
        return min(self, Deadline.after(seconds))


NEVER = Deadline(float("inf"))
