import contextlib

import pytest

from safetools import Refused
from safetools.guards.flow.redirect import check_trusted
from safetools.guards.flow.state import Destination, Flow
from safetools.guards.url import parse_url
from safetools.guards.url.redirect import follow, location_of
from safetools.guards.url.request import Request
from testbed.network import failure

HEADERS = {"x-api-key": "k", "authorization": "a", "cookie": "c", "accept": "x", "content-type": "t"}


def request(method="GET", url="https://a.test/dir/page?q"):
    return Request(method, parse_url(url), HEADERS, b"data")


def test_only_five_statuses_redirect():
    assert [status for status in range(100, 600) if location_of(status, ["/x"])] == [301, 302, 303, 307, 308]


def test_location_headers():
    assert location_of(302, []) is None
    assert location_of(302, [""]) is None
    assert location_of(302, ["/x", "/x"]) == "/x"
    assert location_of(302, ["https://a.test/%20?a=b&c#d"]) == "https://a.test/%20?a=b&c#d"
    assert location_of(302, ["/\x80\xff"]) == "/%80%FF"
    assert failure(location_of, 302, ["/x", "/y"]).code == "net.ambiguous_redirect"


@pytest.mark.parametrize(
    ("status", "method", "becomes"),
    [
        *((status, "POST", "GET") for status in (301, 302, 303)),
        *((status, "POST", "POST") for status in (307, 308)),
        (302, "PUT", "PUT"),
        (303, "PUT", "GET"),
        (303, "HEAD", "HEAD"),
    ],
)
def test_method_and_body(status, method, becomes):
    after = follow(request(method), status, "next", 0, 10)
    assert (after.method, str(after.url)) == (becomes, "https://a.test/dir/next")
    assert after.body == (b"data" if method == becomes else None)
    assert HEADERS.keys() - after.headers.keys() == (set() if method == becomes else {"content-type"})


@pytest.mark.claim(id="REDIR-2")
@pytest.mark.parametrize("location", ["//b.test/", "//www.a.test/", "//a.test:8080/", "https://a.test/"])
def test_another_origin_gets_only_harmless_headers(location):
    after = follow(request(url="http://a.test/")._replace(body=None), 307, location, 0, 10)
    assert after.headers == {"accept": "x", "content-type": "t"}


@pytest.mark.claim(id="REDIR-1")
def test_no_downgrade_and_no_other_scheme():
    for location in ("http://b.test/", "http://www.a.test/", "http://a.test/dir/page?q"):
        assert failure(follow, request(), 302, location, 0, 10).code == "net.downgrade"
    assert failure(follow, request(), 302, "file:///x", 0, 10).code == "url.scheme"


@pytest.mark.claim(id="REDIR-1")
def test_hop_limit():
    assert follow(request(), 302, "/x", 9, 10).url.target == "/x"
    refusal = failure(follow, request(), 302, "/x", 10, 10)
    assert (refusal.code, refusal.details) == ("net.too_many_redirects", {"setting": "max_redirects"})


@pytest.mark.claim(id="REDIR-3")
@pytest.mark.parametrize(("method", "body"), [("POST", b"data"), ("GET", b"data"), ("DELETE", None)])
def test_only_a_plain_read_is_sent_on_to_another_site(method, body):
    first = Request(method, parse_url("http://a.test/"), {}, body)
    for location in ("//b.test/", "https://b.test/", "//www.a.test/", "//a.test:8080/"):
        assert failure(follow, first, 307, location, 0, 10).code == "net.resend"
        assert follow(first, 303, location, 0, 10)[::3] == ("GET", None)
        assert follow(first._replace(method="HEAD", body=None), 307, location, 0, 10).method == "HEAD"
    assert follow(first, 308, "https://a.test/", 0, 10)[::3] == (method, body)


def test_what_the_model_is_told():
    refusals = [
        failure(location_of, 302, ["/x", "/y"]),
        failure(follow, request(), 302, "/x", 3, 3),
        failure(follow, request(), 302, "http://b.test/", 0, 10),
        failure(follow, request(), 307, "//b.test/x", 0, 10),
    ]
    assert [each.message for each in refusals] == [
        "The server redirected to several places at once. Try another URL.",
        "The limit of 3 redirects is used up. Try another URL.",
        "A redirect from https to http is not followed. Try another URL.",
        "The request is not sent again to another site. "
        'If it is meant for "https://b.test/x", send it there.',
    ]


@pytest.mark.claim(id="FLOW-6")
@pytest.mark.parametrize(
    ("first", "target", "passes"),
    [
        ("http://a.example/", "https://a.example/x", True),
        ("http://a.example/", "https://a.example:8443/", False),
        ("http://a.example:8080/", "https://a.example/", False),
        ("http://a.example/", "https://www.a.example/", False),
    ],
)
def test_only_the_plain_upgrade_to_https_counts_as_the_same_origin(first, target, passes):
    url = parse_url(target)
    with contextlib.nullcontext() if passes else pytest.raises(Refused, match="needs a call of its own"):
        check_trusted(parse_url(first), url, Destination(target, url.origin, plain_get=True), Flow({"*"}))
