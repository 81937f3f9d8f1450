"""The pages that each conversation has downloaded, so that reading on needs no second request."""

import itertools
import sys
import time
from typing import NamedTuple

from safetools.gates.alarm import Alarm
from safetools.spec.result import Image

MAX_PAGES = 32
MAX_BYTES = 16_000_000
MAX_AGE = 900  # seconds
MAX_TOTAL_BYTES = 64_000_000  # for all conversations together

_OVERHEAD = 8_000  # bytes added to each page's size, so that MAX_TOTAL_BYTES also bounds the number of pages


class Page(NamedTuple):
    """A downloaded page as text. `confinement` is the level of the worker that converted it."""

    url: str
    status: int
    address: str | None
    confinement: str
    fetched_at: float
    title: str = ""
    text: str = ""
    cached: bool = False
    images: tuple[Image, ...] = ()

    @property
    def seconds_left(self) -> float:
        return self.fetched_at + MAX_AGE - time.monotonic()

    @property
    def details(self) -> dict[str, object]:
        """What the call log records about the page."""
        return {
            "url": self.url,
            "address": self.address,
            "status": self.status,
            "confinement": self.confinement,
            "cached": self.cached,
        }


class PageStore:
    """The pages of all the conversations that use one tool, under one cap. Each is known by a number.

    It has no lock, because a fork could copy one that another thread holds. Each step is instead one atomic
    dict operation. `BoundedCache` does not fit: it counts entries, not bytes, and frees nothing when idle.
    """

    def __init__(self) -> None:
        self.pages: dict[int, Page] = {}
        self._sizes: dict[int, int] = {}
        self._numbers = itertools.count()
        self._alarm = Alarm(self._trim)

    def __reduce__(self) -> tuple[type["PageStore"], tuple[()]]:
        """Pickle as an empty store, so that a copied tool carries no conversation's pages."""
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
        """Drop expired pages, and the oldest ones over the cap. Returns the seconds until the next expiry."""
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
        """Keep `page` under both `url` and the URL that it redirected to.

        Older pages are dropped to stay within MAX_PAGES and MAX_BYTES. The new one stays whatever its size.
        """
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
