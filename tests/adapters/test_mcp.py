"""The MCP server, through the official client: approvals, clients of one server, and who may connect."""

import asyncio
import contextlib
import re
import threading

import httpx2
import mcp_types as types
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from safetools import TRUST_ORIGIN, ConfigError, Registry, Tool, fetch_tool, file_tools
from safetools.adapters.mcp import approvals, handles, http, http_app, mcp_server
from testbed.services import asgi_server
from testbed.site import SITE_ADDRESS, Site, reply
from testbed.toys import read_log, schema, sender, toy

URL = "https://site.example/page"
TOKEN = "0123456789abcdef"
both_revisions = pytest.mark.parametrize("mode", ["auto", "legacy"])
pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def registry(tmp_path):
    launch = toy("launch", schema(url="string"), effects=["writes"], approval=True)
    return Registry([sender(), launch, toy("read", effects=["private"])], log=tmp_path / "calls.jsonl")


def sent(registry):
    return [each for tool in registry.tools[:2] for each in tool.func.calls]


class User:
    """An elicitation callback that always gives one answer."""

    def __init__(self, action="accept", **more):
        content = {"approve": True, **more}
        self.answer = types.ElicitResult(action=action, content=content if action == "accept" else None)
        self.asked = []

    async def __call__(self, context, params):
        self.asked.append(params)
        return self.answer


def code(result):
    return result.content[0].text.split("]")[0].removeprefix("Error [") if result.is_error else "ok"


async def send(client, url=URL):
    return code(await client.call_tool("send", {"url": url}))


@pytest.mark.claim(id="MCP-6")
async def test_annotations_come_from_the_effects(registry):
    registry.register(toy("undeclared"))
    registry.register(toy("asks", effects=[], approval=True))
    async with Client(mcp_server(registry)) as client:
        hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    assert {name: (h.read_only_hint, h.destructive_hint, h.open_world_hint) for name, h in hints.items()} == {
        "send": (False, False, True),
        "asks": (False, False, False),
        "launch": (False, True, False),
        "read": (True, False, False),
        "undeclared": (False, True, False),
    }


@both_revisions
async def test_a_slow_call_holds_up_no_other(mode):
    crowd = threading.Barrier(50, timeout=30)  # opens only when all are running at once
    registry = Registry([Tool("wait", "Wait.", schema(), crowd.wait, effects=[])])
    async with Client(mcp_server(registry), mode=mode) as client:
        results = await asyncio.gather(*(client.call_tool("wait") for _ in range(50)))
    assert sorted(int(result.content[0].text) for result in results) == list(range(50))


@pytest.mark.claim(id="MCP-1")
@both_revisions
class TestPrivateFromTheStart:
    async def test_with_a_private_tool_that_nobody_called(self, registry, mode):
        async with Client(mcp_server(registry), mode=mode) as client:
            assert await send(client) == "flow.approval_required"
            assert await send(client, "https://trusted.example/") == "ok"

    async def test_over_http(self, registry, mode):
        with asgi_server(http_app(registry, no_token=True)) as url:
            async with Client(url, mode=mode) as client:
                assert await send(client) == "flow.approval_required"

    async def test_not_without_one(self, mode):
        async with Client(mcp_server(Registry([sender()])), mode=mode) as client:
            assert await send(client) == "ok"

    async def test_with_a_tool_that_may_be_private(self, mode):
        registry = Registry([sender(), toy("delete", effects=["writes"], may_be_private=True)])
        async with Client(mcp_server(registry), mode=mode) as client:
            assert await send(client) == "flow.approval_required"

    async def test_a_private_page_counts_for_every_client_and_its_origin_stays_free(self, mode, site):
        site.routes["*"] = reply("internal")
        with Site({"*": reply()}) as other:
            fetch = fetch_tool(allow_networks=[SITE_ADDRESS], ports=[site.port, other.port])
            app = http_app(Registry([fetch, sender()]), stateless=True, no_token=True)
            with asgi_server(app) as url:
                async with Client(url, mode=mode) as client:
                    assert await send(client) == "flow.approval_required"
                    pages = [site.url("/a"), other.url("/?internal"), site.url("/b")]
                    codes = [code(await client.call_tool("fetch_url", {"url": each})) for each in pages]
        assert (codes, other.requests) == (["ok", "flow.approval_required", "ok"], [])

    async def test_a_tool_registered_later_is_not_served(self, mode):
        registry = Registry([sender()])
        async with Client(mcp_server(registry), mode=mode) as client:
            late = registry.register(toy("read", effects=["private"]))
            with pytest.raises(MCPError, match="not served"):
                await client.call_tool("read")
        assert late.func.calls == []


@pytest.mark.claim(id="MCP-2")
@both_revisions
class TestApprovals:
    async def test_the_user_sees_the_exact_arguments_and_is_asked_each_time(self, registry, mode, tmp_path):
        user, url = User(), f"{URL}?{'a' * 3000}=数据\u202e"
        async with Client(mcp_server(registry), mode=mode, elicitation_callback=user) as client:
            assert [await send(client, url), await send(client, url)] == ["ok", "ok"]
        assert sent(registry) == [{"url": url}] * 2
        assert [url.replace("\u202e", "⟦U+202E⟧") in each.message for each in user.asked] == [True, True]
        held = ["held"] if mode == "auto" else []
        log = read_log(tmp_path / "calls.jsonl")
        assert [line.get("decision", "outcome") for line in log] == [*held, "approved", "outcome"] * 2

    @pytest.mark.parametrize("action", ["decline", "cancel"])
    async def test_no_is_no(self, registry, mode, action):
        user = User()
        user.answer.action = action  # a client may send what the form held when it was dismissed
        async with Client(mcp_server(registry), mode=mode, elicitation_callback=user) as client:
            assert await send(client) == "flow.denied"
            assert code(await client.call_tool("launch")) == "call.denied"
        assert sent(registry) == []

    @pytest.mark.parametrize(
        "content", [None, {}, {"approve": False}, {"approve": "true"}, {"trust_origin": True}]
    )
    async def test_an_accepted_form_is_not_yet_a_yes(self, registry, mode, content):
        user = User()
        user.answer = types.ElicitResult(action="accept", content=content)
        async with Client(mcp_server(registry), mode=mode, elicitation_callback=user) as client:
            assert await send(client) == "flow.denied"
        assert (user.asked[0].requested_schema["required"], sent(registry)) == (["approve"], [])

    @pytest.mark.claim(id="APPROVE-2")
    async def test_the_form_hides_nothing(self, registry, mode):
        user = User("decline")
        async with Client(mcp_server(registry), mode=mode, elicitation_callback=user) as client:
            await send(client, "https://SITE.example/a/../b\u200b\U000e0101")
        assert "b⟦U+200B⟧⟦U+E0101⟧" in user.asked[0].message
        assert "https://site.example/b%E2%80%8B%F3%A0%84%81" in user.asked[0].message

    async def test_a_recipient_can_be_trusted(self, mode):
        mail = toy("mail", schema(to="string"), effects=["outbound"], recipients=["to"])
        user = User(trust_origin=True)
        async with Client(mcp_server(Registry([mail])), mode=mode, elicitation_callback=user) as client:
            for name in ("ann", "ann", "bob"):
                assert code(await client.call_tool("mail", {"to": name})) == "ok"
        titles = [each.requested_schema["properties"]["trust_origin"]["title"] for each in user.asked]
        assert titles == ['Do not ask again for "ann"', 'Do not ask again for "bob"']

    async def test_a_client_that_cannot_show_a_form(self, registry, mode):
        links = types.ElicitationCapability(url=types.UrlElicitationCapability())
        options = {"elicitation_callback": User(), "elicitation_capabilities": links}
        async with Client(mcp_server(registry), mode=mode, **options) as client:
            assert code(await client.call_tool("launch")) == "call.approval_required"

    async def test_the_operators_approver_comes_first(self, registry, mode):
        user, chat = User(), registry.conversation(approver=lambda request: False)
        async with Client(mcp_server(chat), mode=mode, elicitation_callback=user) as client:
            assert (await send(client), user.asked) == ("flow.denied", [])


async def test_a_client_that_fails_to_ask(registry):
    async def broken(context, params):
        return types.ErrorData(code=types.INTERNAL_ERROR, message="no screen")

    async with Client(mcp_server(registry), mode="legacy", elicitation_callback=broken) as client:
        assert await send(client) == "flow.approval_required"


@pytest.mark.claim(id="MCP-2")
class TestRequestState:
    @pytest.fixture
    async def client(self, registry):
        async with Client(mcp_server(registry), elicitation_callback=User(trust_origin=True)) as client:
            yield client

    async def attempt(self, client, state=None, name="send", url=URL):
        """One round, which always carries a yes."""
        yes = {"approval": types.ElicitResult(action="accept", content={"approve": True})}
        return await client.session.call_tool(
            name, {"url": url}, input_responses=yes, request_state=state, allow_input_required=True
        )

    async def test_a_yes_that_nobody_asked_for(self, client, registry):
        assert isinstance(await self.attempt(client), types.InputRequiredResult)
        digest = registry.prepare("send", {"url": URL}).request.digest
        for state in ("", "approved", digest):
            assert code(await self.attempt(client, state)) == "call.approval_invalid"
        assert sent(registry) == []

    async def test_it_works_once(self, client, registry):
        state = (await self.attempt(client)).request_state
        results = await asyncio.gather(*(self.attempt(client, state) for _ in range(3)))
        assert sorted(map(code, results)) == ["call.approval_invalid", "call.approval_invalid", "ok"]
        assert sent(registry) == [{"url": URL}]

    @pytest.mark.parametrize("change", [{"url": f"{URL}?secret"}, {"name": "launch"}])
    async def test_it_binds_to_the_tool_and_its_arguments(self, client, registry, change):
        state = (await self.attempt(client)).request_state
        assert code(await self.attempt(client, state, **change)) == "call.approval_invalid"
        assert sent(registry) == []

    async def test_state_without_an_answer_is_a_no(self, client):
        state = (await self.attempt(client)).request_state
        assert (
            code(await client.session.call_tool("send", {"url": URL}, request_state=state)) == "flow.denied"
        )

    async def test_a_no_stands_though_the_origin_has_been_trusted_since(self, client, registry):
        state = (await self.attempt(client, url=f"{URL}?secret")).request_state
        assert await send(client) == "ok"
        no = {"approval": types.ElicitResult(action="decline")}
        arguments = {"url": f"{URL}?secret"}
        result = await client.session.call_tool("send", arguments, input_responses=no, request_state=state)
        assert (code(result), sent(registry)) == ("call.denied", [{"url": URL}])

    async def test_it_is_checked_though_the_origin_has_been_trusted_since(self, client, registry):
        state, other = [(await self.attempt(client)).request_state for _ in range(2)]
        assert await send(client) == "ok"
        results = [await self.attempt(client, each) for each in (state, state, "made up")]
        results.append(await self.attempt(client, other, url=f"{URL}?secret"))
        assert [*map(code, results)] == ["ok", *["call.approval_invalid"] * 3]
        assert sent(registry) == [{"url": URL}] * 2

    async def test_another_server_does_not_honour_it(self, client, registry):
        state = (await self.attempt(client)).request_state
        async with Client(mcp_server(registry), elicitation_callback=User()) as other:
            assert code(await self.attempt(other, state)) == "call.approval_invalid"

    async def test_it_expires(self, client, monkeypatch):
        monkeypatch.setattr(approvals, "MAX_WAIT", -1)
        state = (await self.attempt(client)).request_state
        assert code(await self.attempt(client, state)) == "call.approval_invalid"

    async def test_only_so_many_wait(self, registry, monkeypatch):
        monkeypatch.setattr(approvals, "MAX_PENDING", 2)
        async with Client(mcp_server(registry), elicitation_callback=User()) as client:
            states = [(await self.attempt(client)).request_state for _ in range(3)]
            codes = [code(await self.attempt(client, state)) for state in states]
        assert codes == ["call.approval_invalid", "ok", "ok"]


@pytest.fixture
def web(site):
    """A server's tools, and the URL of a page that is too long for one result."""
    site.routes["/long"] = reply("".join(f"line {n}\n" for n in range(3000)))
    dead_nameserver = f"{SITE_ADDRESS}:{site.port}"
    fetch = fetch_tool(allow_networks=[SITE_ADDRESS], ports=[site.port], nameservers=[dead_nameserver])
    return fetch, site.url("/long")


@pytest.mark.claim(id="MCP-3")
@both_revisions
class TestClientsOfOneServer:
    async def test_an_origin_is_trusted_for_one_client(self, registry, mode):
        trusting, other = User(trust_origin=True), User("decline")
        with asgi_server(http_app(registry, no_token=True)) as url:
            async with (
                Client(url, mode=mode, elicitation_callback=trusting) as first,
                Client(url, mode=mode, elicitation_callback=other) as second,
            ):
                assert [await send(first), await send(first, f"{URL}/2")] == ["ok", "ok"]
                assert await send(second) == "flow.denied"
        assert len(trusting.asked) == 1

    async def test_each_pages_through_its_own_copy(self, web, site, mode):
        (fetch, page), user = web, User()
        with asgi_server(http_app(Registry([fetch, toy("read")]), no_token=True)) as url:
            async with (
                Client(url, mode=mode, elicitation_callback=user) as first,
                Client(url, mode=mode) as second,
            ):
                await first.call_tool("fetch_url", {"url": page})
                rest = await first.call_tool("fetch_url", {"url": page, "offset": 20_000})
                other = await second.call_tool("fetch_url", {"url": page, "offset": 20_000})
        assert "line 2999" in rest.content[0].text
        assert (len(site.requests), len(user.asked), code(other)) == (1, 1, "flow.approval_required")

    async def test_a_forgotten_client_is_private_again(self, registry, mode, monkeypatch):
        monkeypatch.setattr(http, "MAX_CLIENTS", 1)
        user = User(trust_origin=True)
        with asgi_server(http_app(registry, no_token=True)) as url:
            async with (
                Client(url, mode=mode, elicitation_callback=user) as first,
                Client(url, mode=mode) as second,
            ):
                assert [await send(each) for each in (first, second, first)] == [
                    "ok",
                    "flow.approval_required",
                    "ok",
                ]
        assert len(user.asked) == 2

    async def test_the_one_client_server_refuses_http(self, registry, mode):
        with asgi_server(mcp_server(registry).streamable_http_app()) as url:
            async with Client(url, mode=mode) as client:
                with pytest.raises(MCPError, match="http_app"):
                    await client.call_tool("read")


class _OneCookie(httpx2.AsyncHTTPTransport):
    """Sends this cookie, or none, whatever the server sets."""

    def __init__(self, cookie):
        super().__init__()
        self.headers = {"cookie": cookie} if cookie else {}

    async def handle_async_request(self, request):
        request.headers.pop("cookie", None)
        request.headers.update(self.headers)
        return await super().handle_async_request(request)


@contextlib.asynccontextmanager
async def without_cookies(registry, cookie=None, **options):
    """Yields a function that makes a call, and returns its code and the handle that it gave out."""

    async def call(name, handle=None, **arguments):
        result = await client.call_tool(name, {**arguments, handles.ARGUMENT: handle})
        notes = [re.search('="(.+)"', note.text)[1] for note in result.content[1:]]
        return code(result), next(iter(notes), None)

    with asgi_server(http_app(registry, no_token=True, **options)) as url:
        async with (
            httpx2.AsyncClient(transport=_OneCookie(cookie)) as web,
            Client(streamable_http_client(url, http_client=web)) as client,
        ):
            yield call


@pytest.mark.claim(id="MCP-7")
class TestHandles:
    @pytest.mark.claim(id="MCP-3")
    async def test_only_its_own_handle_reaches_a_cached_page(self, web, site):
        (fetch, page), answers = web, iter([True])
        registry = Registry([fetch, toy("read")], approver=lambda request: next(answers, False))
        async with without_cookies(registry) as call:
            _, handle = await call("fetch_url", url=page)
            assert await call("fetch_url", handle, url=page, offset=20_000) == ("ok", None)
            for other in (None, "", "0" * 32, [handle]):
                assert await call("fetch_url", other, url=page, offset=20_000) == ("flow.denied", None)
        assert len(site.requests) == 1

    @pytest.mark.claim(id="MCP-1")
    async def test_it_stays_private_and_keeps_no_trust(self, web):
        (fetch, page), answers = web, iter([TRUST_ORIGIN])
        registry = Registry([fetch, toy("read")], approver=lambda request: next(answers, False))
        async with without_cookies(registry) as call:
            _, handle = await call("fetch_url", url=page)
            assert handle and await call("fetch_url", handle, url=f"{page}?secret") == ("flow.denied", None)

    async def test_it_keeps_the_files_read_and_the_changes_to_undo(self, tmp_path):
        (root := tmp_path / "a/b/work").mkdir(parents=True)
        (root / "a.txt").write_text("one")
        async with without_cookies(Registry(file_tools(root, write=True))) as call:
            _, handle = await call("read_file", path="a.txt")
            (root / "a.txt").write_text("changed by the user")
            assert (await call("write_file", handle, path="a.txt", content="two", overwrite=True))[
                0
            ] == "file.stale"
            assert await call("write_file", handle, path="b.txt", content="new") == ("ok", None)
            assert (await call("undo_change"))[0] != "ok" and (root / "b.txt").exists()
            assert await call("undo_change", handle) == ("ok", None)
        assert not (root / "b.txt").exists()

    async def test_only_so_many_are_remembered(self, monkeypatch):
        monkeypatch.setattr(handles, "MAX_HANDLES", 1)
        async with without_cookies(Registry([toy(effects=["writes"])])) as call:
            (_, old), (_, new) = await call("toy"), await call("toy")
            assert [(await call("toy", each))[1] is None for each in (new, old)] == [True, False]

    async def test_a_stateless_server_gives_none(self):
        async with without_cookies(Registry([toy(effects=["writes"])]), stateless=True) as call:
            assert await call("toy") == ("ok", None)

    async def test_a_fixed_cookie_needs_none_and_keeps_trust(self, registry):
        answers = iter([TRUST_ORIGIN])
        registry.approver = lambda request: next(answers, False)
        async with without_cookies(registry, f"{http.COOKIE}={TOKEN * 2}") as call:
            assert [await call("send", url=URL) for _ in "ab"] == [("ok", None)] * 2


class _InTurn(httpx2.AsyncHTTPTransport):
    """A load balancer: each request goes to the next replica."""

    def __init__(self, urls):
        super().__init__()
        self.urls = list(urls)

    async def handle_async_request(self, request):
        self.urls.append(self.urls.pop(0))
        request.url = httpx2.URL(self.urls[0])
        return await super().handle_async_request(request)


@both_revisions
async def test_replicas_page_without_sharing_anything(web, mode):
    fetch, page = web
    with contextlib.ExitStack() as stack:
        urls = [
            stack.enter_context(asgi_server(http_app(Registry([fetch]), stateless=True, no_token=True)))
            for _ in "ab"
        ]
        async with (
            httpx2.AsyncClient(transport=_InTurn(urls)) as balanced,
            Client(streamable_http_client(urls[0], http_client=balanced), mode=mode) as client,
        ):
            results = [
                await client.call_tool("fetch_url", {"url": page, "offset": n}) for n in (0, 20_000, 0)
            ]
    assert ["line 2999" in each.content[0].text for each in results] == [False, True, False]
    assert [code(each) for each in results] == ["ok"] * 3


async def test_no_trust_is_offered_where_none_could_be_kept(registry):
    user = User(trust_origin=True)
    with asgi_server(http_app(registry, stateless=True, no_token=True)) as url:
        async with Client(url, elicitation_callback=user) as client:
            assert [await send(client), await send(client)] == ["ok", "ok"]
        async with Client(url, mode="legacy", elicitation_callback=user) as client:
            assert await send(client) == "flow.approval_required"
    assert [list(each.requested_schema["properties"]) for each in user.asked] == [["approve"]] * 2


@both_revisions
async def test_arguments_past_the_sdks_own_limit_reach_the_registry(mode):
    registry = Registry([toy("write", schema(content="string"))])
    with asgi_server(http_app(registry, no_token=True)) as url:
        async with Client(url, mode=mode) as client:
            results = [await client.call_tool("write", {"content": "x" * n}) for n in (5_000_000, 16_000_001)]
    assert [code(each) for each in results] == ["ok", "call.too_large"]


async def statuses(app, *header_sets, peer="127.0.0.1", name="127.0.0.1:8000"):
    """The status of a first request with each set of headers. It goes into the app over no socket."""
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    revisions = [
        ({"method": "initialize", "params": hello}, {}),
        (
            {"method": "tools/list", "params": {"_meta": meta}},
            {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/list"},
        ),
    ]
    found = []
    transport = httpx2.ASGITransport(app, client=(peer, 1))
    async with app.router.lifespan_context(app), httpx2.AsyncClient(transport=transport) as client:
        for headers in header_sets:
            both = set()
            for body, own in revisions:
                fields = {"Accept": "application/json, text/event-stream", **own, **headers}
                message = {"jsonrpc": "2.0", "id": 1, **body}
                both.add((await client.post(f"http://{name}/mcp", json=message, headers=fields)).status_code)
            found += both
    return found


@pytest.mark.claim(id="MCP-4")
class TestWhoMayConnect:
    async def test_host_and_origin(self, registry):
        cases = [
            ({}, 200),
            ({"Host": "localhost:1", "Origin": "http://localhost:3000"}, 200),
            ({"Host": "[::1]:8000"}, 200),
            ({"Host": "rebound.example:8000"}, 421),
            ({"Host": "localhost.rebound.example"}, 421),
            ({"Origin": "https://page.example"}, 403),
            ({"Origin": "null"}, 403),
        ]
        assert await statuses(http_app(registry, no_token=True), *(each for each, _ in cases)) == [
            want for _, want in cases
        ]

    async def test_the_token(self, registry):
        wrong = [
            "",
            "Bearer",
            f"Bearer {TOKEN[:-1]}",
            f"Bearer {TOKEN}0",
            f"Basic {TOKEN}",
            TOKEN,
            b"Bearer \xff",
        ]
        headers = [{"Authorization": value} for value in (*wrong, f"Bearer {TOKEN}", f"bearer {TOKEN}")]
        assert await statuses(http_app(registry, token=TOKEN), {}, *headers) == [401] * 8 + [200] * 2

    async def test_a_named_host(self, registry):
        app, auth = (
            http_app(registry, token=TOKEN, hosts=["tools.example"]),
            {"Authorization": f"Bearer {TOKEN}"},
        )
        headers = [auth, {**auth, "Origin": "https://tools.example"}, {**auth, "Host": "other.example"}]
        assert await statuses(app, *headers, peer="192.0.2.1", name="tools.example") == [200, 200, 421]

    @pytest.mark.parametrize(("peer", "want"), [("192.0.2.1", 401), ("::ffff:127.0.0.1", 200), ("::1", 200)])
    async def test_without_a_token_only_this_machine(self, registry, peer, want):
        assert await statuses(http_app(registry, no_token=True), {}, peer=peer) == [want]

    async def test_a_proxy_on_this_machine_does_not_stand_in_for_the_token(self, registry):
        relayed = [{"Forwarded": "for=192.0.2.1"}, {"X-Forwarded-For": "192.0.2.1"}]
        relayed += [{"X-Real-IP": "192.0.2.1"}, {"Via": "1.1 proxy"}]
        assert await statuses(http_app(registry, no_token=True), *relayed) == [401] * 4
        with_token = [{**each, "Authorization": f"Bearer {TOKEN}"} for each in relayed]
        assert await statuses(http_app(registry, token=TOKEN), *with_token) == [200] * 4

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"hosts": ["tools.example"], "no_token": True}, "a bearer token is needed"),
            ({"hosts": "localhost", "no_token": True}, "must be a list"),
            ({"hosts": ["https://tools.example"], "token": TOKEN}, "no scheme, port or wildcard"),
            ({"hosts": ["*"], "token": TOKEN}, "no scheme, port or wildcard"),
            ({"token": ""}, "at least 16"),
            ({"token": TOKEN[:-1]}, "at least 16"),
        ],
    )
    def test_wrong_settings(self, registry, options, message):
        with pytest.raises(ConfigError, match=message):
            http_app(registry, **options)

    @pytest.mark.claim(id="MCP-5")
    @pytest.mark.parametrize("options", [{}, {"token": TOKEN, "no_token": True}])
    def test_having_no_token_must_be_said(self, registry, options):
        with pytest.raises(ConfigError, match=r"either token=.* or no_token=True"):
            http_app(registry, **options)

    def test_the_token_is_masked_in_results(self):
        registry = Registry([toy(result=f"token={TOKEN}")])
        http_app(registry, token=TOKEN)
        assert TOKEN not in registry.call("toy")


@pytest.mark.claim(id="ADAPT-5")
@both_revisions
async def test_a_clients_writes_run_in_the_order_that_they_arrive(mode):
    order = []

    async def write(seconds):
        await asyncio.sleep(seconds)
        order.append(seconds)

    registry = Registry([Tool("write", "Writes.", schema(["seconds"], seconds="number"), write)])
    async with Client(mcp_server(registry), mode=mode) as client:
        await asyncio.gather(*(client.call_tool("write", {"seconds": each}) for each in (0.1, 0.05, 0)))
    assert order == [0.1, 0.05, 0]


async def test_a_name_with_openais_prefix_is_served(registry):
    async with Client(mcp_server(registry)) as client:
        assert code(await client.call_tool("functions.read")) == "ok"
