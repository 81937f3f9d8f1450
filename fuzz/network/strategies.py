"""Addresses, their spellings and URLs. All of it is text for pure functions: nothing here is connected to."""

import itertools
import string
from ipaddress import IPv4Address, IPv6Address

from hypothesis import strategies as st

from fuzz.network import oracles


def _within(kind, ranges):
    return st.sampled_from(ranges).flatmap(lambda pair: st.integers(*pair)).map(kind)


def _gaps(ranges):
    return [(last + 1, first - 1) for (_, last), (first, _) in itertools.pairwise(ranges)]


def wrapped(v4, prefixes=(oracles.MAPPED, oracles.NAT64)):
    return st.builds(lambda prefix, inner: IPv6Address(prefix + int(inner)), st.sampled_from(prefixes), v4)


_closed_v4, _open_v4 = _within(IPv4Address, oracles.CLOSED_V4), _within(IPv4Address, _gaps(oracles.CLOSED_V4))
_open_v6 = [(first, end - 1) for first, end in oracles.OPEN_V6]
# Below and above global unicast, leaving out the low end, where the IPv4 wrappings are.
_closed_v6 = _gaps([(0, oracles.NAT64 + 2**32 - 1), *_open_v6, (2**128, 2**128)])
_TUNNELS = (0, 0x64FF9B0001 << 80, 0x2001 << 112, 0x2002 << 112)

public_addresses = st.one_of(
    _open_v4,
    wrapped(_open_v4),
    _within(IPv6Address, _open_v6),
    st.sampled_from([each for each in oracles.EDGES if oracles.is_public(each)]),
)
other_addresses = st.one_of(
    _closed_v4,
    wrapped(_closed_v4),
    wrapped(_closed_v4 | _open_v4, _TUNNELS),
    _within(IPv6Address, _closed_v6),
    st.sampled_from([each for each in oracles.EDGES if not oracles.is_public(each)]),
)


@st.composite
def disguises(draw, host):
    """Another way to write the same ASCII host: letter case, full width, escapes and a trailing dot."""
    forms = [str, str.upper, lambda c: chr(ord(c) + 0xFEE0), lambda c: f"%{ord(c):02x}", lambda c: c + "\xad"]
    return "".join(draw(st.sampled_from(forms))(each) for each in host) + draw(
        st.sampled_from(["", ".", "。"])
    )


@st.composite
def spellings(draw, address):
    """A host that browsers read as `address`."""
    if address.version == 6:
        return f"[{draw(st.sampled_from([str(address), address.exploded.upper()]))}]"
    split = draw(st.integers(0, 3))
    parts = [*address.packed[:split], int.from_bytes(address.packed[split:])]
    host = ".".join(draw(st.sampled_from(["{}", "0x{:x}", "0{:o}"])).format(part) for part in parts)
    return draw(st.just(host) | disguises(host))


labels = st.text(string.ascii_lowercase + string.digits + "_", min_size=1, max_size=8)
names = st.lists(labels, min_size=1, max_size=3).map(lambda parts: ".".join([*parts, "test"]))
segments = st.text(string.ascii_letters + string.digits + "-_~", min_size=1, max_size=6)
queries = st.text(string.ascii_letters + string.digits + "%&=+/?:@,;[]|", max_size=20)
parents = st.sampled_from(["../", "..\\", "%2e%2E/", "..%2f", "..%5c", "..;/", "%252e%252e/", ".%2e%2F"])

_PIECES = [
    *("http", "https", "file", "a.test", "127.1", "0x", "::1", "xn--", "80", "例", "%2e", "%00", "%", "//"),
    *":/\\@#?.[] \t\r\n\0。／＠℀\u200d\ud800",
]
_soup = st.lists(st.sampled_from(_PIECES) | st.characters(), max_size=10).map("".join)
url_soup = st.builds(str.__add__, st.sampled_from(["", "http://", "https://a.test", "http://a.test/"]), _soup)

_RESPONSE_PIECES = [
    *(b"\r\n", b"\r\n\r\n", b"\n", b" ", b"0", b"5", b"-1", b"hello", b"\x1f\x8b", b"x\x9c", b";", b","),
    *(b"Content-Length: ", b"Transfer-Encoding: chunked", b"Content-Encoding: gzip", b"Set-Cookie: k=v"),
    *(b"; Expires=1 Jan ", b"; Max-Age=", b"99999999999", b"Location: /end\r\n", b"HTTP/1.1 100 \r\n\r\n"),
]
responses = st.builds(
    lambda status, pieces, end: b"HTTP/1.1 %d OK\r\n" % status + b"".join(pieces) + end,
    st.sampled_from([101, 200, 204, 302, 304]),
    st.lists(st.sampled_from(_RESPONSE_PIECES) | st.binary(max_size=3), max_size=16),
    st.sampled_from([b"", b"\r\n\r\n", b"\r\n\r\n5\r\nhello\r\n0\r\n\r\n"]),
)
