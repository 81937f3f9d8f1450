"""The `fetch_url` tool. `worker` runs in the confined process, and all the rest in the host."""

from importlib.util import find_spec
from typing import Any

from safetools import checks
from safetools.guards.flow.state import LINK_BITS
from safetools.spec.isolation import check_installation
from safetools.spec.tool import Tool


def fetch_tool(
    *,
    language: str = "en",
    after_private: str = "ask",
    link_bits: int = LINK_BITS,
    mask_credentials: bool = True,
    **http_settings: Any,
) -> Tool:
    """Build `fetch_url`. `http_settings` are the fields of `HttpSettings`.

    after_private: "links" lets the model follow a page's links unasked, and "allow" fetch anything.
    link_bits: how much its choice of links may tell their servers, in one conversation.
    mask_credentials: False shows the credentials that a private page holds.

    Raises ConfigError for a wrong setting, and in a zip or a frozen application, where no worker can start.
    """
    # Imported here because each worker loads this module on the way to its own.
    from safetools.gates.http import HttpClient
    from safetools.tools.fetch import views, wording
    from safetools.tools.fetch.fetcher import Fetcher

    check_installation()
    checks.choice("language", language, checks.LANGUAGES)
    checks.choice("after_private", after_private, ("ask", "links", "allow"))
    checks.integer("link_bits", link_bits)
    checks.flag("mask_credentials", mask_credentials)
    client = HttpClient(**http_settings)
    fetcher = Fetcher(client, after_private, link_bits if after_private == "links" else 0, mask_credentials)
    return Tool(
        "fetch_url",
        wording.description(language, client.settings, reads_pdf=find_spec("pypdfium2") is not None),
        wording.parameters(language),
        fetcher.fetch,
        effects={"outbound"},
        may_be_private=client.settings.may_be_private,
        masks_itself=True,
        secrets=client.settings.parsed.secrets,
        max_chars=views.MAX_RESULT_CHARS,
        destination=fetcher.destination,
        context=True,
    )
