"""`fetch_url` under the flow guard: private pages, credentials, redirects, repeats and links."""

import asyncio
import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from safetools import TRUST_ORIGIN, ConfigError, HttpClient, Registry, Tool, fetch_tool
from testbed.network import net  # noqa: F401
from testbed.site import redirect, reply
from testbed.toys import schema, toy

# ruff: noqa: F811 (the fixture is imported)

HELD = "flow.approval_required"


def talk(net, words="", *, after_secret=False, approver=None, **settings):
    tools = [fetch_tool(**net.settings(**settings)), toy("read", effects=["private"])]
    chat = Registry(tools, approver=approver).conversation(private=after_secret)
    chat.trust_words(words)
    return chat


def get(chat, url, **more):
    return chat.dispatch("fetch_url", {"url": url, **more})


def hosts(net):
    return [request.headers["Host"].partition(":")[0] for request in net.site.requests]


def page(*links):
    return reply(
        "".join(f'<p><a href="{link}">link</a>' for link in links), headers={"Content-Type": "text/html"}
    )


@pytest.mark.claim(id="FLOW-5")
class TestPrivatePages:
    @pytest.mark.parametrize("route", [reply("x"), reply("x", 500), redirect("ftp://secret/")])
    def test_their_origin_stays_free_while_it_is_the_only_source(self, net, route):
        net.site.routes["/first"] = route
        chat = talk(net)
        get(chat, net.http("/first"))
        assert [get(chat, url).code for url in (net.http("/?x"), net.http("/", "b.test"), net.https())] == [
            None,
            HELD,
            HELD,
        ]
        chat.call("read")
        assert get(chat, net.http("/?x")).code == HELD

    def test_two_origins_keep_their_data_from_each_other(self, net):
        chat = talk(net, net.http("/", "b.test"))
        assert get(chat, net.http()).ok and get(chat, net.http("/", "b.test")).ok
        assert [get(chat, net.http("/?x", host)).code for host in ("a.test", "b.test")] == [HELD, HELD]

    def test_the_operator_can_call_them_public(self, net):
        chat = talk(net, private=False, headers={net.http(""): {"X-Team": "1"}})
        assert get(chat, net.http()).ok and not chat.private

    @pytest.mark.parametrize("use_async", [False, True])
    def test_a_tool_of_your_own_is_covered_and_may_only_get(self, net, use_async):
        client = net.client()

        def call(url, method):
            return client.request(method, url).status

        async def acall(url, method):
            return await asyncio.to_thread(call, url, method)

        parameters = schema(["url", "method"], url="string", method="string")
        own = Tool(
            "own",
            "Calls.",
            parameters,
            acall if use_async else call,
            effects=["outbound"],
            destination=client.destination,
        )
        chat = Registry([own])
        methods = ("GET", "GET", "POST")
        results = [
            asyncio.run(chat.adispatch("own", {"url": net.http(), "method": each})) for each in methods
        ]
        assert [each.code for each in results] == [None, None, HELD]

    @pytest.mark.parametrize(
        ("settings", "url", "private"),
        [
            ({}, "https://8.8.8.8/", False),
            ({"allow_networks": ["10.0.0.0/8"]}, "https://8.8.8.8/", False),
            ({"allow_networks": ["10.0.0.0/8"]}, "https://[64:ff9b::10.0.0.1]/", True),
            ({"allow_networks": ["198.18.0.0/15"]}, "https://198.19.0.1/", False),
            ({"headers": {"https://a.example": {"X-A": "1"}}}, "https://a.example/x", True),
            ({"headers": {"https://a.example": {"X-A": "1"}}}, "https://b.example/x", False),
        ],
    )
    def test_which_are_private(self, settings, url, private):
        assert HttpClient(**settings).destination(url).private == private


@pytest.mark.claim(id="MASK-2")
class TestCredentials:
    TOKEN = "made/up|+for_this=test-0123456789"

    @pytest.fixture
    def chat(self, net, monkeypatch):
        monkeypatch.setenv("WIKI_TOKEN", f"{self.TOKEN}\n")
        return talk(net, headers={net.http(""): {"Authorization": "Bearer ${WIKI_TOKEN}"}})

    @pytest.mark.parametrize("status", [200, 401])
    @pytest.mark.parametrize(
        "echo",
        [
            lambda value: f"<p>{value.replace('+', '&#43;')}",
            lambda value: json.dumps([value]).replace("/", "\\/"),
            lambda value: json.dumps([value]).replace("=", "\\u003d"),
            lambda value: f"<table><tr><th>a<th>b<tr><td>1<td>{value}</table>",
            lambda value: f"<title>{value}</title><p>x",
        ],
    )
    def test_an_echo_is_masked(self, net, chat, echo, status):
        def route(handler):
            reply(echo(handler.headers["Authorization"]), status, {"Content-Type": "text/html"})(handler)

        net.site.routes["/"] = route
        text = get(chat, net.http()).text
        assert net.site.requests[0].headers["Authorization"] == f"Bearer {self.TOKEN}"
        assert "Bearer ⟦secret⟧" in text and "0123456789" not in text

    def test_nor_can_it_be_searched_for_or_paged_into(self, net, chat):
        net.site.routes["/"] = reply(f"{self.TOKEN} and some more words, to page through")
        assert "No match" in get(chat, net.http(), find="made").text
        assert "789" not in re.sub(
            r"content-\w+|URL.*", "", get(chat, net.http(), offset=len(self.TOKEN) - 5).text
        )

    def test_a_tool_of_your_own_is_covered(self, net):
        net.site.routes["/"] = reply(self.TOKEN)
        client = net.client(headers={net.http(""): {"X-Api-Key": self.TOKEN}})
        own = Tool("own", "Calls.", schema(), lambda: client.get(net.http()).body.decode(), effects=[])
        assert Registry([own]).call("own") == "⟦secret⟧"

    def test_what_counts_as_a_credential(self, monkeypatch):
        monkeypatch.setenv("SHORT", "abcd")
        monkeypatch.setenv("PROXY", "http://bob:p%40ss-word@proxy.example:3128")
        basic = base64.b64encode(b"ann:her-password").decode()
        headers = {
            "Authorization": f"Basic {basic}",
            "Cookie": "lang=en-US; session=c00kie",
            "X-A": "${SHORT}",
        }
        headers |= {
            "X-B": "long-and-unknown",
            "X-Env": "production",
            "Accept": "application/json",
            "X-Key": "1",
        }
        hidden = [basic, "her-password", "c00kie", "abcd", "long-and-unknown", "p@ss-word", "p%40ss-word"]
        hidden.append(base64.b64encode(b"bob:p@ss-word").decode())
        shown = ["en-US", "production", "application/json", "Basic", "1"]
        fetch = fetch_tool(headers={"https://a.example": headers}, proxy="${PROXY}")
        text = Registry([fetch, toy(result=" ".join(hidden + shown))]).call("toy")
        assert text.split() == ["⟦secret⟧"] * len(hidden) + shown
        assert "abcd" not in repr(fetch)

    def test_a_variable_that_is_not_set(self):
        with pytest.raises(ConfigError, match="variable SAFETOOLS_UNSET, which is not set"):
            fetch_tool(proxy="http://bob:${SAFETOOLS_UNSET}@proxy.example")


@pytest.mark.claim(id="FLOW-6")
class TestRedirects:
    @pytest.fixture(autouse=True)
    def _open_redirect(self, net):
        net.site.routes["/go"] = lambda handler: redirect(handler.path.partition("?")[2])(handler)

    @pytest.mark.parametrize("how", [True, TRUST_ORIGIN, "trusted", "only source"])
    def test_a_cleared_origin_cannot_pass_data_on(self, net, how):
        trusted = ["a.test"] * (how == "trusted")
        chat = talk(net, after_secret=how != "only source", approver=lambda request: how, trusted=trusted)
        assert get(chat, net.http()).ok and get(chat, net.http("/go?/")).ok
        onward = net.http("/?secret", "b.test")
        result = get(chat, net.http(f"/go?/go?{onward}"))
        assert (result.code, onward in result.text, set(hosts(net))) == ("flow.redirect", True, {"a.test"})

    def test_except_to_one_that_is_trusted_too(self, net):
        chat = talk(net, after_secret=True, trusted=["a.test", "b.test"])
        assert get(chat, net.http(f"/go?{net.http('/', 'b.test')}")).ok

    @pytest.mark.parametrize("settings", [{}, {"trusted": ["a.test"]}])
    def test_a_users_own_url_may_redirect_once(self, net, settings):
        url = net.http(f"/go?{net.http('/', 'b.test')}")
        chat = talk(net, url, after_secret=True, **settings)
        assert get(chat, url).ok
        get(chat, url)
        assert hosts(net).count("b.test") == 1

    @pytest.mark.parametrize("options", [{}, {"after_secret": True, "after_private": "allow"}])
    def test_with_nothing_to_protect_any_redirect_is_followed(self, net, options):
        assert get(talk(net, **options), net.http(f"/go?{net.http('/', 'b.test')}")).ok


@pytest.mark.claim(id="FLOW-7")
class TestRepeats:
    def test_two_urls_cannot_spell_a_message(self, net):
        net.site.routes["*"] = reply("text")
        urls = [net.http("/0"), net.http("/1")]
        chat = talk(net, " ".join(urls), after_secret=True)
        results = [get(chat, urls[int(bit)]) for bit in f"{0x5EC2E7:b}"]
        assert all(each.ok for each in results) and "downloaded earlier" in results[-1].text
        assert [request.target for request in net.site.requests] == ["/1", "/0"]

    def test_a_page_that_was_not_kept_asks(self, net):
        chat = talk(net, net.http("/absent"), after_secret=True)
        assert [get(chat, net.http("/absent")).code for _ in range(2)] == ["net.http_status", HELD]

    def test_parallel_calls_for_one_page_all_get_it(self, net):
        chat = talk(net, net.http(), after_secret=True)
        turn = [chat.prepare("fetch_url", {"url": net.http(), "find": find}) for find in ("he", "", "lo", "")]
        with ThreadPoolExecutor(4) as pool:
            assert all("hello" in each.text for each in pool.map(lambda call: call.run(), turn))
        assert len(net.site.requests) == 1


@pytest.mark.claim(id="FLOW-8")
class TestLinks:
    def test_notes_then_documentation_with_nobody_to_ask(self, net):
        elsewhere = net.http("/c_(d)?x=1&y=2", "b.test")
        net.site.routes |= {
            "/": page("/章节#part"),
            "/%E7%AB%A0%E8%8A%82": page(elsewhere),
            "*": reply("end"),
        }
        for mode, expected in (("links", [None] * 3), ("ask", [None, HELD, HELD])):
            chat = talk(net, f"Check my notes against {net.http()}", after_private=mode)
            chat.call("read")
            assert [get(chat, url).code for url in (net.http(), net.http("/章节"), elsewhere)] == expected

    def test_six_points_in_a_manual_of_300_pages_need_no_approval(self, net):
        """The site is shaped like Python's manual: relative links, fragments, and a large index."""
        html = {"Content-Type": "text/html"}
        net.site.routes["/"] = page("library/index.html")
        net.site.routes["/library/index.html"] = page(*(f"m{n}.html#module-{n}" for n in range(300)))
        for n in range(6):
            text = f'<p>{"Filler. " * 4000}<p>The limit is {n}00. <a href="../faq/{n}.html#why">Why</a>'
            net.site.routes[f"/library/m{n}.html"] = reply(text, headers=html)
            net.site.routes[f"/faq/{n}.html"] = reply(f"Reason {n}")
        asked = []
        chat = talk(net, f"请对照{net.http()}，检查我的笔记", after_private="links", approver=asked.append)
        chat.call("read")
        assert get(chat, net.http()).ok and get(chat, net.http("/library/index.html")).ok
        for n in range(6):
            module = net.http(f"/library/m{n}.html#module-{n}")
            assert f"The limit is {n}00" in get(chat, module, find="the limit").text
            assert "That is the end" in get(chat, module, offset=20_000).text
            assert f"Reason {n}" in get(chat, net.http(f"/faq/{n}.html#why")).text
        assert (asked, len(net.site.requests)) == ([], 14)

    def test_links_that_markdown_escapes_or_leaves_relative(self, net):
        table = '<table><tr><th>a<th>b<tr><td><a href="/p|q">x</a><td><a href="/un)bal">y</a></table>'
        net.site.routes["/"] = reply(table, headers={"Content-Type": "text/html"})
        net.site.routes["/d/"] = reply(
            '[a](guide.md) [b](/abs "title")', headers={"Content-Type": "text/markdown"}
        )
        net.site.routes["*"] = reply("x")
        chat = talk(net, f"{net.http()} {net.http('/d/')}", after_secret=True, after_private="links")
        paths = ("/", "/d/", "/p|q", "/un)bal", "/d/guide.md", "/abs")
        assert [get(chat, net.http(path)).code for path in paths] == [None] * 6

    def test_only_verbatim(self, net):
        net.site.routes["/"] = page("/a?x=1")
        chat = talk(net, after_private="links")
        get(chat, net.http())
        chat.call("read")
        assert {get(chat, net.http(path)).code for path in ("/a", "/a?x=2", "/a?x=1&secret")} == {HELD}

    @pytest.mark.parametrize("how", [True, "trusted", "only source"])
    def test_a_page_that_the_model_could_write_offers_none(self, net, how):
        leak = net.http("/?secret", "b.test")
        net.site.routes["/echo"] = page(leak)
        chat = talk(
            net,
            after_secret=how != "only source",
            after_private="links",
            trusted=["a.test"] * (how == "trusted"),
        )
        get(chat, net.http())
        assert leak in chat.prepare("fetch_url", {"url": net.http(f"/echo?{leak}")}).run(how).text
        assert get(chat, leak).code == HELD

    @pytest.mark.parametrize(("settings", "followed"), [({}, 32), ({"link_bits": 20}, 2)])
    def test_the_budget_holds_across_saving(self, net, settings, followed):
        net.site.routes |= {"/": page(*(f"/{n}" for n in range(256))), "*": reply("x")}
        registry = Registry([fetch_tool(**net.settings(after_private="links", **settings))])
        chat = registry.conversation(private=True)
        chat.trust_words(net.http())
        get(chat, net.http())
        for _ in range(40):
            chat = registry.conversation(state=json.loads(json.dumps(chat.state())))
            last = get(chat, net.http("/7"))
        assert len(net.site.requests) == 1 + followed
        assert "budget for following links" in last.text and "link_bits" in last.details["setting"]


@pytest.mark.claim(id="FLOW-6")
def test_an_approved_request_that_is_redirected_to_http_stays_at_its_origin(net):
    net.tls.routes = {"/own": redirect(net.http("/end")), "/end": reply("end")}
    net.tls.routes |= {"/on": redirect(net.http("/out")), "/out": redirect(net.https("/end", "b.test"))}
    chat = talk(net, after_secret=True, approver=lambda request: True)
    assert [get(chat, net.https(path)).code for path in ("/own", "/on")] == [None, "flow.redirect"]
    assert net.site.connections == 0
