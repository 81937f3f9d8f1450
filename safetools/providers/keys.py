"""Which server gets which key. Left alone, the SDKs send the environment's credentials to any `base_url`."""

import os
import re
from typing import Any

from safetools.extras import require

_NO_KEY = "no-key"  # a local server needs none, but the SDKs insist
_PROVIDERS = {
    "openai": r"https://([a-z]+\.)?api\.openai\.com(:443)?(/.*)?",  # with its regional hosts
    "anthropic": r"https://api\.anthropic\.com(:443)?(/.*)?",
}


def is_provider(sdk: str, url: str) -> bool:
    """Whether `url` is the provider's own server, over https."""
    return re.fullmatch(_PROVIDERS[sdk], url, re.IGNORECASE | re.ASCII) is not None


def client_arguments(sdk: str, base_url: object, api_key: str | None) -> dict[str, Any]:
    """The keywords with which to build an SDK's client.

    The SDK's variables apply only to the provider, and to the server that its own `*_BASE_URL` names.
    """

    def variable(name: str) -> str:
        return os.environ.get(f"{sdk.upper()}_{name}", "")

    url = variable("BASE_URL") if base_url is None else str(base_url)
    is_named = url and url.rstrip("/") == variable("BASE_URL").rstrip("/")
    if base_url is not None and not is_provider(sdk, url) and not is_named:
        key = api_key or _NO_KEY
        lines = variable("CUSTOM_HEADERS").split("\n")
        ambient = [line.partition(":")[0].strip() for line in lines if ":" in line]
        own = {"authorization": f"Bearer {key}"} if sdk == "openai" else {"x-api-key": key}
        names = [*ambient, "OpenAI-Organization", "OpenAI-Project"]
        headers = {name: own.get(name.lower(), require(sdk, sdk).Omit()) for name in names}
        return {"base_url": base_url, "api_key": key, "default_headers": headers}
    if url and api_key is None and not (variable("API_KEY") or variable("AUTH_TOKEN")):
        api_key = _NO_KEY
    return {"base_url": base_url, "api_key": api_key}
