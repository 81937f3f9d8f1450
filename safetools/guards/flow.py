"""The flow guard: once a model has seen private data, it may not choose where bytes go."""

from typing import NamedTuple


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
