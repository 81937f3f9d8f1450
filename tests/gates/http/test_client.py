import pickle

import pytest

from safetools.errors import Refused
from safetools.guards.url import Url, parse_url
from testbed.network import failure, net  # noqa: F401
from testbed.site import CANARY_ADDRESS, SITE_ADDRESS, redirect, reply

# ruff: noqa: F811


def test_a_response(net):
    net.site.routes["/gone"] = reply("no more", 410, {"X-Why": "old"})
    response = net.client().get(parse_url(net.http("/gone#part")))
    assert (str(response.url), response.status, response.body) == (net.http("/gone"), 410, b"no more")
    assert (response.headers["x-WHY"], response.address) == ("old", SITE_ADDRESS)


@pytest.mark.parametrize("method", ["get", "head", "options", "post", "put", "patch", "delete"])
def test_methods(net, method):
    response = getattr(net.client(), method)(net.http(), body="文", headers={"User-Agent": "mine"})
    assert response.body == (b"" if method == "head" else b"hello")
    [seen] = net.site.requests
    assert (seen.method, seen.body) == (method.upper(), "文".encode())
    assert seen.headers.get_all("User-Agent") == ["mine"]


def test_a_body_must_be_one_that_can_be_sent_again(net):
    with pytest.raises(TypeError, match="bytes or str, not dict"):
        net.client().post(net.http(), body={"a": 1})


@pytest.mark.claim(id="URL-1")
def test_the_request_is_built_from_the_parsed_parts(net):
    client = net.client()
    client.get(net.https("/100%/a%2Fb?a=%20&b=100%&c=[x]|y", host="例子.TEST."))
    [seen] = net.tls.requests
    assert seen.target == "/100%/a%2Fb?a=%20&b=100%&c=[x]|y"
    assert seen.headers.get_all("Host") == [f"xn--fsqu00a.test:{net.tls.port}"]
    assert net.tls.server_names == ["xn--fsqu00a.test"]
    assert failure(client.get, net.http(), headers={"Host": "b.test"}).code == "net.header"
    assert failure(client.request, "CONNECT", net.http()).code == "net.method"
    assert failure(client.get, Url("ftp", "a.test", net.site.port, "/")).code == "url.scheme"


@pytest.mark.claim(id="NET-1")
@pytest.mark.parametrize("host", [CANARY_ADDRESS, "127.3", "0x7f000003", "[::ffff:127.0.0.3]"])
def test_an_address_in_the_url_is_checked(net, host):
    assert failure(net.client().get, net.http(host=host)).code == "net.not_public"
    assert net.dns.questions == []


@pytest.mark.parametrize(
    ("location", "target"),
    [
        ("next", "/dir/next"),
        ("../up?x=1#part", "/up?x=1"),
        ("?only=query", "/dir/start?only=query"),
        ("//b.test:{port}/there", "/there"),
        ("/with space ", "/with%20space"),
        ("/文件?词".encode().decode("latin-1"), "/%E6%96%87%E4%BB%B6?%E8%AF%8D"),
        ("/à".encode().decode("latin-1"), "/%C3%A0"),
        ("/文件".encode("gbk").decode("latin-1"), "/%CE%C4%BC%FE"),
        ("//例子.test:{port}/".encode().decode("latin-1"), "/"),
    ],
)
def test_a_location_is_resolved_as_in_a_browser(net, location, target):
    net.site.routes = {"/dir/start?": redirect(location.format(port=net.site.port)), "*": reply("there")}
    response = net.client().get(net.http("/dir/start?"))
    assert (response.body, response.url.target, net.site.requests[1].target) == (b"there", target, target)


def test_a_redirect_with_no_location_is_final(net):
    net.site.routes["/"] = reply("moved somewhere", 302)
    response = net.client().get(net.http())
    assert (response.status, response.body) == (302, b"moved somewhere")


@pytest.mark.claim(id="REDIR-1")
@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_each_hop_is_checked_in_full(net, status):
    net.dns.records["inner.test"] = [CANARY_ADDRESS]
    client = net.client(allow=["a.test", "inner.test", CANARY_ADDRESS], deny=["https://a.test/private/"])
    for location, code in {
        net.https(host=CANARY_ADDRESS): "net.not_public",
        net.https(host="inner.test"): "net.not_public",
        net.https(host="b.test"): "url.not_allowed",
        net.https(host="me@a.test"): "url.credentials",
        "/private/x": "url.denied",
        net.http(): "net.downgrade",
    }.items():
        net.tls.routes["/"] = redirect(location, status)
        refusal = failure(client.get, net.https())
        assert (type(refusal), refusal.code) == (Refused, code)
        assert refusal.message.startswith("The URL redirects. ")
    net.tls.routes["/"] = redirect(net.https(), status)
    net.site.routes["/"] = redirect(net.https(), status)
    assert failure(net.client(ports=[net.site.port]).get, net.http()).details == {
        "setting": "ports",
        "url": net.https(),
        "redirects": 1,
    }
    assert len(net.tls.requests) == 6


@pytest.mark.claim(id="REDIR-1")
def test_ten_redirects_and_no_more(net):
    net.site.routes = {f"/{number}": redirect(f"/{number - 1}") for number in range(1, 12)}
    net.site.routes["/0"] = reply("end")
    assert net.client().get(net.http("/10")).body == b"end"
    assert net.site.connections == 1
    assert failure(net.client().get, net.http("/11")).code == "net.too_many_redirects"
    assert failure(net.client(max_redirects=0).get, net.http("/1")).code == "net.too_many_redirects"


@pytest.mark.claim(id="REDIR-2")
def test_headers_stay_with_their_origin(net):
    net.site.routes.update(
        {"/1": redirect("/2"), "/2": redirect(net.http("/3", "b.test")), "/3": redirect(net.http())}
    )
    client = net.client(headers={net.http(""): {"X-Operator": "o"}})
    client.get(net.http("/1"), headers={"X-Caller": "c", "Accept": "text/markdown"})
    seen = [[each.headers[name] for name in ("X-Operator", "X-Caller")] for each in net.site.requests]
    assert seen == [["o", "c"], ["o", "c"], [None, None], ["o", None]]
    assert {each.headers["Accept"] for each in net.site.requests} == {"text/markdown"}


@pytest.mark.claim(id="REDIR-4")
def test_cookies_last_for_one_fetch_and_follow_their_domain(net):
    net.site.routes["/1"] = reply("", 302, {"Location": "/2", "Set-Cookie": "k=\xe9"})
    net.site.routes["/2"] = redirect(net.http(host="b.test"))
    client = net.client()
    client.get(net.http("/1"), headers={"Cookie": "mine=1"})
    client.get(net.http())
    assert [each.headers["Cookie"] for each in net.site.requests] == ["mine=1", "mine=1; k=\xe9", None, None]


@pytest.mark.claim(id="REDIR-5")
def test_proxy_variables_and_netrc_are_ignored(net, monkeypatch, tmp_path):
    (tmp_path / ".netrc").write_text("machine a.test login me password hunter2\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    for name in ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, net.canaries[0].url())
    client = net.client()
    assert client.get(net.http()).body == client.get(net.https()).body == b"hello"
    assert net.site.requests[0].headers["Authorization"] is None


def test_a_used_client_pickles_by_its_settings(net):
    client = net.client()
    client.get(net.https())
    with pickle.loads(pickle.dumps(client)) as copy:
        assert copy.settings == client.settings
        assert copy.get(net.https()).body == b"hello"


@pytest.mark.claim(id="REDIR-3")
@pytest.mark.parametrize(("method", "status"), [("POST", 307), ("POST", 308), ("PUT", 302), ("GET", 301)])
def test_a_body_goes_to_no_other_site(net, method, status):
    net.site.routes["/away"] = redirect(net.http(host="b.test"), status)
    net.site.routes["/up"] = redirect(net.https(), status)
    client = net.client()
    assert failure(client.request, method, net.http("/away"), body="private").code == "net.resend"
    assert len(net.site.requests) == 1
    client.request(method, net.http("/up"), body="private")
    assert net.tls.requests[0].body == b"private"


@pytest.mark.claim(id="REDIR-3")
def test_one_site_cannot_aim_a_delete_at_another_that_has_the_operators_key(net):
    net.site.routes["/"] = redirect(net.https(host="b.test"), 307)
    client = net.client(headers={net.https("", "b.test"): {"Authorization": "key"}})
    assert failure(client.delete, net.http()).code == "net.resend"
    assert net.tls.requests == []


def test_a_renewed_cookie_replaces_the_one_that_was_passed_in(net):
    net.site.routes["/1"] = reply("", 302, {"Location": "/", "Set-Cookie": "id=new"})
    net.client().get(net.http("/1"), headers={"Cookie": "id=old; lang=zh"})
    assert net.site.requests[1].headers["Cookie"] == "lang=zh; id=new"


def test_a_range_is_asked_for_uncompressed(net):
    net.client().get(net.http(), headers={"Range": "bytes=5-"})
    assert net.site.requests[0].headers["Accept-Encoding"] == "identity"


@pytest.mark.claim(id="REDIR-1")
def test_a_redirect_to_http_on_the_same_host_is_tried_over_https(net):
    net.tls.routes = {"/old": redirect(net.http("/dir/?q"), 301), "/dir/": reply("index")}
    response = net.client().get(net.https("/old"))
    assert (str(response.url), response.body) == (net.https("/dir/?q"), b"index")
    assert failure(net.client(deny=[net.https("/dir/")]).get, net.https("/old")).code == "url.denied"
    assert net.site.connections == 0
