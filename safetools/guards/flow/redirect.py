"""Where a request that may hold private data may be redirected."""

from safetools.errors import Refused
from safetools.guards.flow.state import Destination, Flow
from safetools.guards.text import quote
from safetools.guards.url.parse import MAX_URL_CHARS, Url


def check_trusted(first: Url, url: Url, destination: Destination, flow: Flow) -> None:
    """Raise Refused if a request that may hold private data is redirected to an origin that may not have it.

    `first` is the URL that the flow guard cleared. Without this check, an open redirect at that origin would
    pass the model's text on to any site.
    """
    is_upgrade = (first.port, url.port) == (80, 443) and url.origin == f"https://{first.host}"
    if url.origin != first.origin and not is_upgrade and not flow.trusts(destination):
        raise Refused(
            f"It leads to {quote(str(url), MAX_URL_CHARS)}, on a site that may not be sent private data "
            "without approval. That URL needs a call of its own.",
            code="flow.redirect",
            details={"setting": "trusted"},
        )
