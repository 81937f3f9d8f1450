"""The pages that one conversation has downloaded, so that reading on needs no second request."""

import sys
import time
from typing import NamedTuple

MAX_PAGES = 32
MAX_BYTES = 16_000_000
MAX_AGE = 900  # seconds


class Page(NamedTuple):
    url: str
    status: int
    address: str | None
    confinement: str
    fetched_at: float
    title: str = ""
    text: str = ""
    cached: bool = False

    @property
    def details(self) -> dict[str, object]:
        """For the call log."""
        return {
            "url": self.url,
            "address": self.address,
            "status": self.status,
            "confinement": self.confinement,
            "cached": self.cached,
        }


class PageCache:
    """Every step is one atomic dict operation. There is no lock for a thread or a fork to be left holding."""

    def __init__(self) -> None:
        self._pages: dict[str, Page] = {}

    def get(self, url: str) -> Page | None:
        return self._pages.get(url)

    def is_fresh(self, url: str) -> bool:
        page = self.get(url)
        return page is not None and time.monotonic() - page.fetched_at < MAX_AGE

    def forget(self, url: str) -> None:
        self._pages.pop(url, None)

    def add(self, url: str, page: Page) -> None:
        """Keep `page` under the URL asked for and its final one. The newest page stays whatever its size."""
        self._pages.update({url: page, page.url: page})
        kept = {id(page)}
        size = sys.getsizeof(page.text)
        for key, other in sorted(self._pages.copy().items(), key=lambda entry: -entry[1].fetched_at):
            if id(other) in kept:
                continue
            size += sys.getsizeof(other.text)
            if len(kept) < MAX_PAGES and size <= MAX_BYTES:
                kept.add(id(other))
            else:
                self.forget(key)
