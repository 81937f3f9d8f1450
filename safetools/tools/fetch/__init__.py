"""The `fetch_url` tool: the HTTP gate downloads a page, and a confined worker converts it to text."""

from importlib.util import find_spec
from typing import Unpack

from safetools import checks
from safetools.gates.http import HttpClient, HttpKeywords
from safetools.guards.flow.state import LINK_BITS
from safetools.spec.isolation import check_installation
from safetools.spec.tool import Tool
from safetools.tools.fetch import views, wording
from safetools.tools.fetch.fetcher import Fetcher


def fetch_tool(
    *,
    language: str = "en",
    after_private: str = "ask",
    link_bits: int = LINK_BITS,
    mask_credentials: bool = True,
    **http_settings: Unpack[HttpKeywords],
) -> Tool:
    """Build the `fetch_url` tool.

    language: "en" or "zh", for the tool's description.
    after_private: what may be fetched once the model has seen private data. "ask" needs approval for a URL
        that the user did not write, "links" also admits the links of fetched pages, and "allow" any URL.
    link_bits: a conversation's budget for following links. Choosing one of N links costs log2(N) bits,
        since the choice itself can tell a server that much.
    mask_credentials: whether text that looks like a credential is masked in private pages.
    http_settings: the keywords of `HttpClient`. `HttpSettings` gives their meanings and defaults.

    Raises ConfigError for a wrong setting, and in a zip or a frozen application, where no worker can start.
    """
    check_installation()
    checks.choice("language", language, checks.LANGUAGES)
    checks.choice("after_private", after_private, ("ask", "links", "allow"))
    checks.integer("link_bits", link_bits)
    checks.flag("mask_credentials", mask_credentials)
    client = HttpClient(**http_settings)
    fetcher = Fetcher(client, after_private, link_bits if after_private == "links" else 0, mask_credentials)
    return Tool(
        "fetch_url",
        wording.description(language, client.settings, reads_documents=find_spec("pypdfium2") is not None),
        wording.parameters(language),
        fetcher.fetch,
        effects={"outbound"},
        may_be_private=client.settings.may_be_private,
        masks_itself=True,
        secrets=client.settings.parsed.secrets,
        max_chars=views.MAX_RESULT_CHARS,
        destination=fetcher.destination,
        context=True,
        close=fetcher.close,
    )
