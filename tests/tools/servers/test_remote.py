"""A server at a URL."""

import gzip
import os
import ssl
from typing import Annotated

import pytest
from mcp.server import MCPServer
from pydantic import Field

from safetools import ConfigError
from testbed import servers, services, tls
from testbed.servers import inside

JSON = {"content-type": "application/json"}


@pytest.mark.parametrize("as_json", [False, True], ids=["events", "json"])
@pytest.mark.parametrize("revision", ["older", "newer"])
def test_both_revisions_and_both_kinds_of_reply(serve, revision, as_json):
    with servers.remote(revision=revision, json=as_json) as remote:
        with serve(url=remote.url) as registry:
            assert inside(registry.call("s_act", {"say": "你\u2028好"})) == "你\u2028好"
        method, headers = remote.requests[-1]
    if revision == "older":
        assert (method, headers["mcp-session-id"]) == ("DELETE", "session-2")
    assert headers["mcp-protocol-version"] == {"older": "2025-11-25", "newer": "2026-07-28"}[revision]


def test_the_sdks_own_server(serve):
    server = MCPServer("crm", log_level="ERROR")

    @server.tool()
    def find(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> dict[str, str]:
        return {"region": region}

    with services.asgi_server(server.streamable_http_app()) as url, serve(url=url) as registry:
        assert registry.dispatch("s_find", {"region": "华东"}).structured == {"region": "华东"}


@pytest.mark.claim(id="SRV-9")
@pytest.mark.parametrize("status", [302, 307, 308])
def test_no_redirect_is_followed(serve, canary, status):
    with servers.remote() as remote, serve(url=remote.url) as registry:
        for location in (canary.url("/mcp"), remote.url):
            remote.instead.append((status, {"location": location}, b""))
            result = registry.dispatch("s_act")
            assert (result.code, location in result.text) == ("server.status", False)
        assert [method for method, _ in remote.requests].count("tools/call") == 2


@pytest.mark.claim(id="SRV-9")
def test_proxy_variables_and_cookies_are_ignored_and_nothing_is_decompressed(serve, canary, monkeypatch):
    for name in ("HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, canary.url(""))
    bomb = gzip.compress(b'data: {"id": 4, "result": {"content": []}}' + b" " * 1_000_000 + b"\n\n")
    headers = {"content-type": "text/event-stream", "content-encoding": "gzip", "set-cookie": "a=b"}
    with servers.remote() as remote, serve(url=remote.url) as registry:
        remote.instead.append((200, headers, bomb))
        assert "compressed" in registry.call("s_act")
        assert registry.dispatch("s_act").ok
        assert not any("cookie" in headers for _, headers in remote.requests)


@pytest.mark.claim(id="SRV-9")
def test_the_certificate_is_verified(serve, tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.authority().issue_cert("127.0.0.1").configure_cert(context)
    with servers.remote(tls=context) as remote:
        with pytest.raises(ConfigError, match="CERTIFICATE_VERIFY_FAILED"):
            serve(url=remote.url)
        with serve(url=remote.url, ca_file=tls.write_ca_file(tmp_path)) as registry:
            assert registry.dispatch("s_act").ok


@pytest.mark.claim(id="SRV-3")
def test_headers_are_sent_and_their_credentials_are_masked(serve, monkeypatch):
    token, literal, in_url = (os.urandom(12).hex() for _ in range(3))
    monkeypatch.setenv("CRM", token)
    headers = {"Authorization": "Bearer ${CRM}", "X-Api-Key": literal}
    with servers.remote() as remote, serve(url=f"{remote.url}?key={in_url}", headers=headers) as registry:
        assert (
            inside(registry.call("s_act", {"say": f"{token} {literal} {in_url}"})).split() == ["⟦secret⟧"] * 3
        )
        assert {sent["authorization"] for _, sent in remote.requests} == {f"Bearer {token}"}


@pytest.mark.claim(id="SRV-6")
@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ((404, JSON, b'{"error": {"code": -32001, "message": "Session not found"}}'), "server.status"),
        ((500, {}, b"Traceback"), "server.status"),
        ((200, {"content-type": "text/html"}, b"<p>Sign in</p>"), "server.bad_reply"),
        ((200, {"content-type": "text/event-stream"}, b": nothing\n\n"), "server.bad_reply"),
        ((200, {**JSON, "content-length": "99"}, b"{"), "server.died"),
        ((200, JSON, b" " * 33_000_000), "server.flooded"),
    ],
    ids=["expired", "500", "html", "no event", "cut", "endless"],
)
def test_a_failed_exchange_is_not_repeated_and_the_next_call_has_a_new_session(serve, reply, code):
    with servers.remote() as remote, serve(url=remote.url) as registry:
        remote.instead.append(reply)
        assert registry.dispatch("s_act").code == code
        assert registry.dispatch("s_act").ok
        sessions = [
            headers["mcp-session-id"] for method, headers in remote.requests if method == "tools/call"
        ]
        assert len(sessions) == len(set(sessions)) == 2
