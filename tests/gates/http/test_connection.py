import itertools
import ssl
import time

import pytest

from testbed.nameserver import SILENT
from testbed.network import SPARE_ADDRESS, failure, net  # noqa: F401
from testbed.proxy import Proxy
from testbed.site import Handler, dead_port, raw, redirect, silence

# ruff: noqa: F811

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
HELLO = b"Content-Length: 5\r\n\r\nhello"
TIMEOUT = 0.3


def fetch(net, *pieces, **settings):
    net.site.routes["/"] = raw(*pieces, close=False)
    return net.client(**settings).get(net.http())


def assert_times_out(call):
    """A busy machine can only make a call later, so the best of a few tries is the client's own lateness.

    Two must be on time, since a first call can use up its time on loading and never meet the slow part.
    """
    lateness = []
    while sum(late < 0.1 for late in lateness) < 2:
        assert len(lateness) < 8, lateness
        started = time.monotonic()
        assert failure(call).code == "net.timeout"
        lateness.append(time.monotonic() - started - TIMEOUT)
        assert 0 <= lateness[-1] < 3


def drip(first, piece):
    """Slow for far longer than the deadline, but not for ever, so that a broken client's test still ends."""
    return lambda handler: raw(first, itertools.repeat(piece, 200), pause=0.02)(handler)


@pytest.mark.claim(id="NET-5")
@pytest.mark.parametrize(
    ("scheme", "route"),
    [
        ("http", silence),
        ("http", drip(OK + b"X: ", b"x")),
        ("http", drip(b"", b"HTTP/1.1 100 Continue\r\n\r\n")),
        ("https", drip(OK + b"Content-Length: 999\r\n\r\n", b"x")),
        ("http", drip(OK + b"\r\n", b"x")),
        ("http", drip(CHUNKED, b"1\r\nx\r\n")),
        ("http", drip(CHUNKED + b"0\r\n", b"Trailer: x\r\n")),
        ("http", lambda handler: (time.sleep(0.1), redirect("/")(handler))),
    ],
    ids=["silence", "headers", "interim", "tls body", "unframed body", "chunks", "trailers", "hops"],
)
def test_one_deadline_covers_a_slow_server(net, scheme, route):
    net.site.routes["/"] = net.tls.routes["/"] = route
    client = net.client(timeout=TIMEOUT)
    assert_times_out(lambda: client.get(getattr(net, scheme)()))


@pytest.mark.claim(id="NET-5")
@pytest.mark.parametrize("truncate", [False, True])
def test_the_deadline_covers_dns(net, truncate):
    net.dns.truncate, net.dns.records["a.test"] = truncate, lambda family: SILENT
    client = net.client(timeout=TIMEOUT)
    assert_times_out(lambda: client.get(net.http()))


@pytest.mark.claim(id="NET-5")
@pytest.mark.parametrize(
    ("state", "scheme"),
    [("stalled", "http"), ("mute", "https"), ("mute", "http")],
    ids=["tcp", "tls", "upload"],
)
def test_the_deadline_covers_connecting_and_sending(net, state, scheme):
    client, body = net.client(timeout=TIMEOUT), bytes(20_000_000)
    with dead_port(SPARE_ADDRESS, (net.site if scheme == "http" else net.tls).port, state):
        assert_times_out(lambda: client.post(getattr(net, scheme)(host=SPARE_ADDRESS), body=body))


@pytest.mark.claim(id="NET-5")
def test_the_deadline_covers_a_dripping_handshake_and_proxy(net):
    handshake = drip(b"\x16\x03\x03\x10\x00", b"\x02")
    net.site.RequestHandlerClass = type("Drip", (Handler,), {"handle_one_request": handshake})
    client = net.client(timeout=TIMEOUT)
    assert_times_out(lambda: client.get(f"https://a.test:{net.site.port}/"))
    with Proxy() as proxy:
        proxy.routes["*"] = drip(OK + b"X: ", b"x")
        client = net.client(timeout=TIMEOUT, proxy=proxy.url())
        assert_times_out(lambda: client.get(net.https()))


@pytest.mark.parametrize(
    "response",
    [
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n" + OK + HELLO,
        b"HTTP/1.0 200\nContent-Length: 5\n\nhello",
        OK + " stray\r\nBad Name: x\r\n名: x\r\nno colon\r\n".encode() + HELLO,
        OK + b"Content-Length : 5\r\n\r\nhello",
        OK + b"Content-Length: 5, 5\r\n\r\nhello",
        OK + b"Content-Type: multipart/x; boundary*=a; boundary*0=b\r\n" + HELLO,
        OK + b"X: y\r\n" * 98 + HELLO,
        CHUNKED + b"2;note=x\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: x\r\n\r\n",
        OK + b"Content-Encoding: identity\r\nContent-Type: message/rfc822\r\n" + HELLO,
        OK + b"Transfer-Encoding: identity\r\n" + HELLO,
        OK + b"Transfer-Encoding: chunked\r\n" * 2 + b"\r\n5\r\nhello\r\n0\r\n\r\n",
    ],
    ids=range(11),
)
def test_what_browsers_accept(net, response):
    found = fetch(net, response)
    assert (found.status, found.body, "link" in found.headers) == (200, b"hello", False)


def test_header_values_are_single_lines(net):
    found = fetch(net, OK + b"A: one\r\n\t two \r\nB: x\ry\0z\r\nB: again\r\n" + HELLO).headers
    assert (found["a"], found.getlist("b")) == ("one two", ["x y z", "again"])


@pytest.mark.claim(id="NET-6")
def test_the_head_is_capped(net):
    filler = (b"Y: ".ljust(60_000, b"y") + b"\r\n") * 4
    longest = OK + filler + b"X: ".ljust(256 * 1024 - len(OK + filler + HELLO) + 3, b"x") + b"\r\n" + HELLO
    assert fetch(net, longest).body == b"hello"
    assert failure(fetch, net, longest.replace(b"X: ", b"XX: ")).code == "net.bad_response"
    assert failure(fetch, net, OK + b"X: y\r\n" * 99 + HELLO).code == "net.bad_response"
    assert failure(fetch, net, OK + b"X: ".ljust(2**16, b"x") + b"\r\n" + HELLO).code == "net.bad_response"


@pytest.mark.claim(id="NET-6")
@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"Bad Name: x", "net.incomplete"),
        (b"X: a\rb", "net.incomplete"),
        (b"HTTP/1.1 200 OK", "net.bad_response"),
    ],
)
def test_a_malformed_header_does_not_hide_that_the_body_was_cut(net, line, code):
    net.site.routes["/"] = raw(OK + line + b"\r\n" + HELLO[:-1])
    assert failure(net.client().get, net.http()).code == code


@pytest.mark.claim(id="NET-5")
@pytest.mark.parametrize("start", [b"", b"X: y\r"])
def test_a_crafted_content_type_costs_no_time(net, start):
    """The email parser under http.client takes time quadratic in the number of these semicolons."""
    client = net.client()
    client.get(net.http())
    crafted = start + b'Content-Type: multipart/x; a="' + b";" * 60_000 + b"\r\n"
    net.site.routes["/"] = raw(OK + crafted + HELLO)
    started = time.thread_time()
    assert client.get(net.http()).body == b"hello"
    assert time.thread_time() - started < 0.5


def test_a_multipart_content_type_arrives_whole(net):
    found = fetch(net, OK + b'content-TYPE: multipart/mixed;\r\n boundary="b"\r\n' + HELLO).headers
    assert dict(found) == {"content-TYPE": 'multipart/mixed; boundary="b"', "Content-Length": "5"}


def test_another_protocols_greeting_is_not_shown(net):
    error = failure(fetch, net, b"SSH-2.0-banner\r\n")
    assert (error.code, "banner" in error.text) == ("net.bad_response", False)


def test_an_early_answer_to_a_large_upload_is_read(net):
    refuse = raw(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
    net.site.RequestHandlerClass = type("Early", (Handler,), {"do_POST": refuse})
    assert net.client().post(net.http(), body=bytes(20_000_000)).status == 413


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 204), ("GET", 304)])
def test_no_body_is_awaited_where_there_can_be_none(net, method, status):
    head = b"HTTP/1.1 %d X\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n" % status
    net.site.routes["/"] = raw(head, close=False)
    assert net.client(timeout=3).request(method, net.http()).body == b""


@pytest.mark.claim(id="NET-5")
def test_loading_the_certificates_cannot_make_a_first_call_late(net, monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda context: time.sleep(TIMEOUT - 0.05))
    net.site.routes["/"] = lambda handler: (time.sleep(TIMEOUT - 0.1), redirect(net.https())(handler))
    assert_times_out(lambda: net.client(timeout=TIMEOUT).get(net.http()))


@pytest.mark.claim(id="NET-5")
def test_hops_share_one_deadline(net):
    client = net.client(timeout=1.5)
    net.site.routes["/"] = lambda handler: (time.sleep(0.2), redirect("/")(handler))
    assert failure(client.get, net.http()).code == "net.timeout"
    assert len(net.site.requests) <= 8
