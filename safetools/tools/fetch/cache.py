"""The pages that each conversation has downloaded, so that reading on needs no second request."""

import itertools
import sys
import time
from typing import NamedTuple

from safetools.gates.alarm import Alarm

MAX_PAGES = 32
MAX_BYTES = 16_000_000
MAX_AGE = 900  # seconds
MAX_TOTAL_BYTES = 64_000_000  # for all conversations together

_OVERHEAD = 8_000  # charged for each page, so that the cap bounds their number too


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
    def seconds_left(self) -> float:
        return self.fetched_at + MAX_AGE - time.monotonic()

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


class PageStore:
    """The pages of all the conversations that use one tool, under one cap. Each is known by a number.

    Every step is one atomic dict operation. There is no lock for a thread or a fork to be left holding.
    """

    def __init__(self) -> None:
        self.pages: dict[int, Page] = {}
        self._sizes: dict[int, int] = {}
        self._numbers = itertools.count()
        self._alarm = Alarm(self._trim)

    def __reduce__(self) -> tuple[type["PageStore"], tuple[()]]:
        return PageStore, ()

    def add(self, page: Page) -> int:
        """Keep `page`, at the cost of the oldest pages if there is no room, and return its number."""
        number = next(self._numbers)
        self.pages[number] = page
        self._sizes[number] = sum(map(sys.getsizeof, page)) + _OVERHEAD
        self._alarm.start(self._trim())
        return number

    def drop(self, number: int) -> None:
        self._sizes.pop(number, None)
        self.pages.pop(number, None)

    def _trim(self) -> float:
        """Drop pages that have expired or pass the cap. Returns the seconds until one can next expire."""
        while (oldest := min(self._sizes, default=None)) is not None:
            page = self.pages.get(oldest)
            fits = len(self._sizes) == 1 or sum(self._sizes.values()) <= MAX_TOTAL_BYTES
            if page and fits and (seconds := page.seconds_left) > 0:
                return seconds
            self.drop(oldest)
        return MAX_AGE


class PageCache:
    """One conversation's pages in a store, by URL. They are dropped when the conversation is."""

    def __init__(self, store: PageStore) -> None:
        self._store = store
        self._numbers: dict[str, int] = {}

    def __del__(self) -> None:
        for number in self._numbers.values():
            self._store.drop(number)

    def get(self, url: str) -> Page | None:
        return self._store.pages.get(self._numbers.get(url, -1))

    def is_fresh(self, url: str) -> bool:
        page = self.get(url)
        return page is not None and page.seconds_left > 0

    def forget(self, url: str) -> None:
        """Drop the page, unless it is kept under another URL as well."""
        number = self._numbers.pop(url, -1)
        if number not in self._numbers.copy().values():
            self._store.drop(number)

    def add(self, url: str, page: Page) -> None:
        """Keep `page` under the URL asked for and its final one. The newest page stays whatever its size."""
        self.forget(url)
        self.forget(page.url)
        newest = self._store.add(page)
        self._numbers.update({url: newest, page.url: newest})
        kept = {newest}
        size = sys.getsizeof(page.text)
        for key, number in sorted(self._numbers.copy().items(), key=lambda entry: -entry[1]):
            if number in kept:
                continue
            other = self.get(key)
            size += sys.getsizeof(other.text) if other else 0
            if other and len(kept) < MAX_PAGES and size <= MAX_BYTES:
                kept.add(number)
            else:
                self.forget(key)
