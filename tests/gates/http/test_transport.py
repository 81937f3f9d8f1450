import os
import select
import subprocess
import sys
import time
import warnings
from pathlib import Path

import pytest

from safetools.gates.http import transport
from testbed.network import SPARE_ADDRESS, failure, net  # noqa: F401
from testbed.site import SITE_ADDRESS, Site, raw, reply

# ruff: noqa: F811


def slow(handler):
    time.sleep(0.4)
    reply("slow")(handler)


def idle_socket(client):
    [wire] = client._transport()._pool._idle
    return wire.sock


@pytest.mark.claim(id="NET-4")
def test_a_connection_serves_one_origin_and_one_client(net):
    client = net.client()
    for host in ("a.test", "b.test", "a.test", "b.test"):
        client.get(net.https(host=host))
    assert net.tls.server_names == ["a.test", "b.test"]
    assert failure(net.client(ca_file=None).get, net.https()).code == "net.tls"


@pytest.mark.claim(id="NET-4")
def test_a_connection_is_not_reused_once_the_name_has_moved(net):
    client = net.client()
    assert client.get(net.http()).address == SITE_ADDRESS
    net.dns.records["a.test"] = [SPARE_ADDRESS]
    with Site({"/": reply("moved")}, SPARE_ADDRESS, net.site.port):
        assert client.get(net.http()).body == b"moved"


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_connection_closed_while_idle_is_replaced(net, scheme, method):
    client, url = net.client(), getattr(net, scheme)()
    client.get(url)
    net.site.hang_up()
    net.tls.hang_up()
    select.select([idle_socket(client)], [], [], 5)
    assert client.request(method, url).body == b"hello"


def test_when_the_close_crosses_the_request_only_a_safe_one_is_repeated(net):
    client = net.client()
    routes = iter([reply("first"), raw(), reply("again"), raw()])
    net.site.routes["/"] = lambda handler: next(routes)(handler)
    assert [client.get(net.http()).body for _ in range(2)] == [b"first", b"again"]
    assert failure(client.post, net.http(), body=b"pay").code == "net.incomplete"
    assert [each.method for each in net.site.requests] == ["GET", "GET", "GET", "POST"]


@pytest.mark.claim(id="NET-4")
@pytest.mark.parametrize("pause", [0, 0.05])
def test_a_reply_that_nobody_asked_for_is_not_taken_for_the_next(net, pause):
    one, forged = (b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n" + body for body in (b"one", b"bad"))
    net.site.routes["/two"] = raw(*([one, forged] if pause else [one + forged]), pause=pause, close=False)
    client = net.client()
    assert client.get(net.http("/two")).body == b"one"
    select.select([idle_socket(client)], [], [], 20 * pause)
    assert client.get(net.http()).body == b"hello"


def test_idle_connections_are_bounded_in_number_and_age(net, monkeypatch):
    monkeypatch.setattr(transport, "MAX_IDLE_CONNECTIONS", 1)
    client = net.client()
    for host in ("a.test", "b.test", "a.test"):
        client.get(net.http(host=host))
    assert net.site.connections == 3
    monkeypatch.setattr(transport, "MAX_IDLE_SECONDS", 0)
    client.get(net.http())
    client.get(net.http())
    assert net.site.connections == 4
    sock = idle_socket(client)
    client.close()
    assert sock.fileno() == -1


def test_a_forked_child_leaves_its_parents_connection_and_locks_alone(net):
    client = net.client()
    client.get(net.https())
    with client._transport()._pool._lock, warnings.catch_warnings(action="ignore"):
        child = os.fork()
        if child == 0:
            try:
                os._exit(client.get(net.https()).body != b"hello")
            finally:
                os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert client.get(net.https()).body == b"hello"
    assert net.tls.connections == 2


@pytest.mark.skipif(sys.platform != "linux", reason="counts descriptors in /proc")
def test_64_threads_and_10_000_fetches_leak_nothing():
    """In a process of its own, where every socket and thread can be accounted for."""
    root = Path(__file__).parents[3]
    done = subprocess.run([sys.executable, "-m", "testbed.soak"], cwd=root, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("10000 fetches, 0 wrong, 0 sockets and 0 threads left\n", "")


@pytest.mark.parametrize(
    ("head", "connections"),
    [
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n", 1),
        (b"HTTP/1.1 204 No Content\r\n", 1),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: Close\r\n", 2),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n", 2),
        (b"HTTP/1.1 302 Found\r\nLocation: /\r\nContent-Length: 5\r\n", 2),
    ],
)
def test_a_connection_is_kept_only_if_its_response_is_over_and_the_server_agrees(net, head, connections):
    net.site.routes["/first"] = raw(head + b"\r\n", close=False)
    client = net.client()
    client.get(net.http("/first"))
    assert client.get(net.http()).body == b"hello"
    assert net.site.connections == connections


def test_a_request_goes_to_one_address_however_slow(net):
    net.dns.records["a.test"] = [SPARE_ADDRESS, SITE_ADDRESS]
    with Site({"/": slow}, SPARE_ADDRESS, net.site.port):
        assert net.client().get(net.http()).body == b"slow"
    assert net.site.connections == 0
