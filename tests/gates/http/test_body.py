import gzip
import itertools
import random
import tracemalloc
import zlib

import pytest

from testbed.network import failure, net  # noqa: F401
from testbed.site import raw, reply

# ruff: noqa: F811

pytestmark = pytest.mark.claim(id="NET-6")
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"
GZIP = b"Content-Encoding: gzip\r\n"
TEXT = b"a line of text\n" * 20_000
CAP = 2_000_000


def fetch(net, route, **settings):
    net.site.routes["/"] = route
    return net.client(**settings).get(net.http()).body


def encoded(data, coding="gzip"):
    return reply(data, headers={"Content-Encoding": coding})


def chunks(data, size):
    pieces = [data[start : start + size] for start in range(0, len(data), size)]
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in [*pieces, b""])


@pytest.mark.parametrize(
    ("coding", "data"),
    [
        ("gzip", gzip.compress(TEXT)),
        ("X-GZIP, identity", gzip.compress(TEXT)),
        ("gzip", gzip.compress(TEXT[:7]) + gzip.compress(TEXT[7:])),
        ("gzip", gzip.compress(TEXT) + b"\n" * 100_000),
        ("deflate", zlib.compress(TEXT)),
        ("deflate", zlib.compress(TEXT, wbits=-15)),
        ("UTF-8", TEXT),
    ],
    ids=range(7),
)
def test_codings(net, coding, data):
    assert fetch(net, encoded(data, coding)) == TEXT


def test_gzip_members_arriving_a_byte_at_a_time(net):
    data = gzip.compress(b"one ") + gzip.compress(b"two")
    assert fetch(net, raw(OK + GZIP + CHUNKED + chunks(data, 1))) == b"one two"


@pytest.mark.parametrize("body", [b"3\r\nhello0\r\n\r\n", b"3\r\nhello1\r\nx\r\n0\r\n\r\n"])
def test_a_chunk_that_is_longer_than_its_size_is_malformed(net, body):
    assert failure(fetch, net, raw(OK + CHUNKED + body)).code == "net.bad_response"


def test_an_empty_body_needs_no_decoding(net):
    assert fetch(net, raw(OK + GZIP + CHUNKED + b"0\r\n\r\n")) == b""
    net.site.routes["/"] = encoded(bytes(100), "br")
    assert net.client(max_bytes=1).head(net.http()).body == b""


@pytest.mark.parametrize(
    "framed",
    [
        reply,
        lambda data: raw(OK + b"\r\n" + data),
        lambda data: raw(OK + CHUNKED + chunks(data, 1000)),
        lambda data: encoded(gzip.compress(data)),
    ],
    ids=["length", "unframed", "chunked", "gzip"],
)
def test_both_sides_of_the_cap(net, framed):
    assert fetch(net, framed(TEXT), max_bytes=len(TEXT)) == TEXT
    refusal = failure(fetch, net, framed(TEXT), max_bytes=len(TEXT) - 1)
    assert (refusal.code, refusal.details) == ("net.too_large", {"setting": "max_bytes"})


def flood(head, piece):
    """Twenty times the cap: endless to a sound client, and harmless to a broken one."""
    return raw(head, itertools.repeat(piece, 20 * CAP // len(piece)))


@pytest.mark.parametrize(
    "route",
    [
        lambda: encoded(gzip.compress(bytes(20 * CAP))),
        lambda: flood(OK + b"\r\n", bytes(50_000)),
        lambda: flood(OK + CHUNKED, b"c350\r\n" + bytes(50_000) + b"\r\n"),
        lambda: flood(OK + CHUNKED + b"ffffffffffff\r\n", bytes(50_000)),
        lambda: flood(OK + CHUNKED, b"1;" + b"x" * 50_000 + b"\r\nx\r\n"),
        lambda: flood(OK + CHUNKED + b"0\r\n", b"Trailer: " + b"x" * 50_000 + b"\r\n"),
        lambda: flood(OK + GZIP + b"\r\n" + gzip.compress(b"")[:10], b"\0\0\0\xff\xff" * 10_000),
        lambda: raw(OK + b"Content-Length: 99999999999\r\n\r\n"),
    ],
    ids=["bomb", "unframed", "chunks", "one chunk", "extensions", "trailers", "empty blocks", "announced"],
)
def test_floods_are_refused_in_bounded_memory(net, route):
    client, net.site.routes["/flood"] = net.client(max_bytes=CAP), route()
    client.get(net.http())
    tracemalloc.start()
    try:
        assert failure(client.get, net.http("/flood")).code == "net.too_large"
        assert tracemalloc.get_traced_memory()[1] < 2 * CAP
    finally:
        tracemalloc.stop()


def test_a_redirects_body_is_not_read(net):
    net.site.routes["/end"] = reply("end")
    assert fetch(net, flood(b"HTTP/1.1 302 Found\r\nLocation: /end\r\n\r\n", bytes(50_000))) == b"end"


ZIPPED = gzip.compress(random.Random(0).randbytes(20))


@pytest.mark.parametrize(
    "whole",
    [OK + b"Content-Length: 5\r\n\r\nhello", OK + CHUNKED + b"05\r\nhello\r\n0\r\n\r\n"],
    ids=["length", "chunked"],
)
def test_a_response_cut_at_any_byte_is_an_error(net, whole):
    client = net.client()
    for length in range(len(whole)):
        net.site.routes["/"] = raw(whole[:length])
        assert failure(client.get, net.http()).code == "net.incomplete", length


def test_gzip_cut_at_any_byte_is_an_error(net):
    client = net.client()
    for length in set(range(1, 2 * len(ZIPPED))) - {len(ZIPPED)}:
        net.site.routes["/"] = encoded((ZIPPED * 2)[:length])
        assert failure(client.get, net.http()).code in ("net.incomplete", "net.bad_response"), length


@pytest.mark.parametrize(
    "route",
    [
        encoded(ZIPPED[:-8] + bytes(8)),
        encoded(ZIPPED, "br"),
        encoded(gzip.compress(ZIPPED), "gzip, gzip"),
        raw(OK + b"Content-Length: -1\r\n\r\nhello"),
        raw(OK + b"Content-Length: 2\r\nContent-Length: 5\r\n\r\nhello"),
        raw(OK + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"),
        raw(OK + CHUNKED + b"-1\r\nhello"),
    ],
)
def test_a_body_that_cannot_be_read_is_not_passed_on(net, route):
    assert failure(fetch, net, route).code == "net.bad_response"


@pytest.mark.parametrize(("coding", "name"), [("br", "brotli"), ("zstd", "zstd")])
def test_a_coding_that_cannot_be_read_is_named(net, coding, name):
    net.site.routes["/"] = encoded(bytes(100), coding)
    assert f"encoded with {name}," in failure(net.client().get, net.http()).message
