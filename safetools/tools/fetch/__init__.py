"""The `fetch_url` tool. `worker` runs in the confined process, and all the rest in the host."""

from importlib.util import find_spec
from typing import Any

from safetools import settings
from safetools.tool import Tool


def fetch_tool(*, language: str = "en", after_private: str = "ask", **http_settings: Any) -> Tool:
    """Build `fetch_url`. `http_settings` are the fields of `HttpSettings`.

    after_private: "allow" exempts every fetch from the flow guard.
    """
    # Imported here because each worker loads this module on the way to its own.
    from safetools.gates.http import HttpClient
    from safetools.tools.fetch import views, wording
    from safetools.tools.fetch.fetcher import Fetcher

    settings.choice("language", language, settings.LANGUAGES)
    settings.choice("after_private", after_private, ("ask", "allow"))
    client = HttpClient(**http_settings)
    fetcher = Fetcher(client, trust_all=after_private == "allow")
    return Tool(
        "fetch_url",
        wording.description(language, client.settings, reads_pdf=find_spec("pypdfium2") is not None),
        wording.parameters(language),
        fetcher.fetch,
        effects={"outbound"},
        max_chars=views.MAX_RESULT_CHARS,
        destination=fetcher.destination,
        context=True,
    )
