"""The flow guard: once a model has seen private data, it may not choose what is sent where.

It looks at which tools were called, never at what the text says, so no wording can talk it round.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from safetools import settings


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


@dataclass
class Flow:
    """What one conversation has seen and been told. Each part only ever grows."""

    private: bool = False
    user_urls: set[str] = field(default_factory=set)
    trusted_origins: set[str] = field(default_factory=set)

    def needs_approval(self, destination: Destination | None) -> bool:
        """Whether an outbound call must be approved. None: the tool does not say where it sends."""
        if not self.private:
            return False
        return destination is None or not (
            destination.trusted
            or destination.origin in self.trusted_origins
            or (destination.plain_get and destination.url in self.user_urls)
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "private": self.private,
            "user_urls": sorted(self.user_urls),
            "trusted_origins": sorted(self.trusted_origins),
        }

    def absorb(self, saved: Mapping[str, Any]) -> None:
        """Add what `to_json` gave. State that does not say whether it is private counts as private."""
        if saved.get("private") is not False:
            self.private = True
        self.user_urls.update(settings.texts("user_urls", saved.get("user_urls", ())))
        self.trusted_origins.update(settings.texts("trusted_origins", saved.get("trusted_origins", ())))
