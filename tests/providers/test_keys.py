"""The environment's credentials reach only the server that they are for."""

import pytest

from safetools import Agent, Registry
from safetools.adapters.formats import FORMATS
from safetools.providers.keys import client_arguments
from testbed.model import ModelServer
from testbed.scripted import client_for, run_as

pytestmark = pytest.mark.claim(id="KEY-1")
AMBIENT = "ambient-value"


@pytest.fixture(autouse=True)
def _credentials(monkeypatch):
    for prefix in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{prefix}_BASE_URL", raising=False)
        for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{prefix}_{name}", AMBIENT)


def headers_sent(format, mode="run", before=lambda server: None, **options):
    with ModelServer() as server:
        before(server)
        server.script.append("ok")
        assert run_as(mode, Agent(client_for(server, format, **options), Registry())).ok
        return str(server.requests[0].headers)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("mode", ["run", "arun"])
@pytest.mark.parametrize("key", [None, "", "its-own"])
def test_another_server_gets_only_its_own_key(format, mode, key, monkeypatch):
    for prefix in ("OPENAI", "ANTHROPIC"):
        names = ("X-Gateway", "authorization", "X-API-Key")
        monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", "\n".join(f"{name}: {AMBIENT}" for name in names))
    sent = headers_sent(format, mode, api_key=key)
    assert AMBIENT not in sent and (key or "no-key") in sent


@pytest.mark.parametrize("format", FORMATS)
def test_the_server_that_the_sdks_variable_names_gets_the_key(format, monkeypatch):
    def name(server):
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.base_url}/")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url(""))

    assert AMBIENT in headers_sent(format, before=name)


@pytest.mark.parametrize(
    ("sdk", "url", "gets_it"),
    [
        ("openai", None, True),
        ("openai", "https://api.openai.com/v1", True),
        ("openai", "https://EU.api.openai.com:443/v1/", True),
        ("anthropic", "https://api.anthropic.com", True),
        ("openai", "", False),
        ("openai", "http://api.openai.com/v1", False),
        ("openai", "https://api.openai.com.evil.test/v1", False),
        ("openai", "https://api.openai.com@evil.test/v1", False),
        ("openai", "https://evil.test/api.openai.com", False),
        ("openai", "https://api.anthropic.com/v1", False),
    ],
)
def test_which_url_is_the_providers(sdk, url, gets_it):
    assert client_arguments(sdk, url, None)["api_key"] == (None if gets_it else "no-key")
