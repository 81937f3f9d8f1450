"""The closed world itself. The hook is fed audit events, so nothing is sent even if it is broken."""

import socket
import sys
import urllib.request

import pytest

from testbed import namespace, tripwire
from testbed.site import reply


@pytest.mark.parametrize(
    "event",
    [
        ("socket.connect", None, ("192.0.2.1", 80)),
        ("socket.connect", None, ("127.0.0.1", 22)),
        ("socket.connect", None, "/run/some.sock"),
        ("socket.sendto", None, ("192.0.2.1", 53)),
        ("socket.sendmsg", None, ("2001:db8::1", 53, 0, 0)),
        ("socket.getaddrinfo", "example.org", 80, 0, 0, 0),
        ("socket.gethostbyname", "example.org"),
        ("socket.gethostbyaddr", "127.0.0.1"),
    ],
)
def test_the_tripwire_stops_whatever_is_not_a_fixture(event):
    with pytest.raises(tripwire.Tripped):
        sys.audit(*event)
    assert tripwire.tripped.pop().startswith(event[0])


def test_a_real_socket_trips_it():
    with socket.create_server(("127.0.0.1", 0)) as unlisted, socket.socket() as client:
        with pytest.raises(tripwire.Tripped):
            client.connect_ex(unlisted.getsockname())
        assert tripwire.tripped.pop()


def test_only_loopback_can_be_permitted():
    with pytest.raises(ValueError, match="not on loopback"), tripwire.permit(("192.0.2.1", 80)):
        pass


def test_a_fixture_is_reachable(site):
    site.routes["/"] = reply("hello")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(site.url()) as response:
        assert response.read() == b"hello"


def test_the_namespace_has_no_route_out():
    if not namespace.is_inside():
        pytest.skip("this system gives no network namespace")
    with open("/proc/thread-self/net/route") as table:
        assert table.readlines()[1:] == []
