"""What one conversation has seen and been told, and whether a request may leave it unasked.

The guard looks at where data came from, never at what it says, so no wording can talk it round.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from hashlib import sha256
from typing import Any, NamedTuple

from safetools import checks

LINK_BITS = 256
MAX_LINKS = 100_000

ANYWHERE = "*"
"""The source of private data that has no origin to go back to, such as a file."""
SOME_PAGE = "?"
"""The source of a private page that the model may have read before this conversation began."""

_LISTS = ("user_urls", "trusted_origins", "user_words", "trusted_recipients", "links", "results", "heard")


class Destination(NamedTuple):
    """Where an outbound call would send its arguments."""

    url: str
    """The canonical URL, without its fragment, as `str(parse_url(...))` gives it."""

    origin: str
    """Its scheme, host and port, as in `https://example.org`."""

    plain_get: bool = False
    """The request is a GET, and the URL is the only part of it that the model chose."""

    trusted: bool = False
    """The operator lists this destination as one that may be sent private data."""

    private: bool = False
    """The settings alone show that its pages are private data."""

    cached: bool = False
    """The tool holds a copy of the page, and answers from it if it is not cleared to send."""

    after_private: str | None = None
    """The tool's setting of that name, if it has one."""

    link_bits: int = 0
    """The conversation's budget for following links. 0: this tool follows none unasked."""


class Verdict(Enum):
    """Why a call may send, or that it may not."""

    FREE = auto()
    """There is no private data to send, or the operator has switched the guard off."""
    TRUSTED = auto()
    """Its origin may have the data. No other may, so each redirect is judged."""
    USER_URL = auto()
    """The user wrote the URL. Good for one download."""
    LINK = auto()
    """A page showed the URL. Each download is charged."""
    CACHED = auto()
    """It may not send, and need not: the tool has the page."""
    HELD = auto()
    """It needs approval."""


def fingerprint(text: str) -> str:
    """A short stand-in for a long text, so that the state stays small."""
    return sha256(text.encode(errors="replace")).hexdigest()[:20]


@dataclass
class Flow:
    """The flow state of one conversation. Two states merge into one that knows all that either did."""

    sources: set[str] = field(default_factory=set)
    """Where the private data came from: origins, names of undeclared tools, ANYWHERE or SOME_PAGE."""
    user_urls: set[str] = field(default_factory=set)
    user_words: set[str] = field(default_factory=set)
    trusted_origins: set[str] = field(default_factory=set)
    trusted_recipients: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)
    """Fingerprints of the links that may be followed."""
    spent: dict[str, float] = field(default_factory=dict)
    """The bits charged for each URL downloaded since private data, by fingerprint. 0 for a user's URL."""
    results: set[str] = field(default_factory=set)
    """Fingerprints of results that `sources` accounts for, to know them again in a framework's history."""
    heard: set[str] = field(default_factory=set)
    """Fingerprints of the user's messages that held URLs. An adapter shows each of them again and again."""

    @property
    def private(self) -> bool:
        return bool(self.sources)

    def judge(self, destination: Destination) -> Verdict:
        """Decide whether a request may go to `destination`. It changes nothing: see `spend`."""
        if not self.sources or destination.after_private == "allow":
            return Verdict.FREE
        key = fingerprint(destination.url)
        if destination.plain_get and destination.url in self.user_urls and key not in self.spent:
            return Verdict.USER_URL
        if self.trusts(destination):
            return Verdict.TRUSTED
        if destination.cached and key in self.spent:
            return Verdict.CACHED
        if destination.plain_get and key in self.links and self.has_link_budget(destination):
            return Verdict.LINK
        return Verdict.HELD

    def trusts(self, destination: Destination) -> bool:
        """Whether the destination may be sent all that the model has seen."""
        if destination.trusted or destination.origin in self.trusted_origins:
            return True
        # An origin learns nothing from being sent what it alone has told the model.
        is_source = destination.private or destination.origin in self.sources
        return destination.plain_get and is_source and self.sources <= {destination.origin, SOME_PAGE}

    def has_link_budget(self, destination: Destination) -> bool:
        return bool(self.links) and self._bits() + self._price() <= destination.link_bits

    def spend(self, destination: Destination, verdict: Verdict) -> bool:
        """Record a download under USER_URL or LINK. False if another thread has just used up the budget."""
        key = fingerprint(destination.url)
        self.spent[key] = self.spent.get(key, 0) + (self._price() if verdict is Verdict.LINK else 0)
        return verdict is not Verdict.LINK or self._bits() <= destination.link_bits

    def _price(self) -> float:
        """What choosing one link can tell its server. Even a single link is a choice: to follow it or not."""
        return math.log2(max(len(self.links), 2))

    def _bits(self) -> float:
        return sum(self.spent.copy().values())

    def hear(self, message: str, urls: set[str]) -> None:
        """Trust the URLs of a user's message. One that is new gives each of them its download again."""
        self.user_urls |= urls
        if urls and fingerprint(message) not in self.heard:
            self.heard.add(fingerprint(message))
            for key in map(fingerprint, urls):
                if self.spent.get(key) == 0:
                    self.spent.pop(key, None)

    def add_links(self, urls: list[str]) -> None:
        """Offer these canonical URLs as links. Those past MAX_LINKS need approval like any other URL."""
        for url in urls:
            if len(self.links) < MAX_LINKS:
                self.links.add(fingerprint(url))

    def to_json(self) -> dict[str, Any]:
        """Plain JSON data. The keys after the first three are left out while they are empty."""
        lists = {key: sorted(getattr(self, key)) for key in _LISTS}
        sources = sorted(self.sources)
        more = {**lists, "sources": [] if ANYWHERE in sources else sources, "spent": self.spent.copy()}
        return {
            "private": bool(sources),
            "user_urls": lists["user_urls"],
            "trusted_origins": lists["trusted_origins"],
            **{key: value for key, value in more.items() if value},
        }

    def absorb(self, saved: Mapping[str, Any]) -> None:
        """Add what `to_json` gave. Raises ConfigError if it is damaged.

        State that does not say whether it is private counts as private.
        """
        if saved.get("private") is not False:
            self.sources.update(checks.texts("sources", saved.get("sources", ())) or [ANYWHERE])
        spent = saved.get("spent", {})
        if not isinstance(spent, Mapping) or not all(
            type(n) in (int, float) and n >= 0 for n in spent.values()
        ):
            raise checks.wrong("spent", "a table of numbers of 0 or more", spent)
        for key, bits in spent.items():
            self.spent[key] = max(bits, self.spent.get(key, 0))
        for key in _LISTS:
            getattr(self, key).update(checks.texts(key, saved.get(key, ())))
