import base64
import datetime
import socket
import time

import pytest

from testbed.network import NAMES, SPARE_ADDRESS, failure, net  # noqa: F401
from testbed.proxy import PROXY_ADDRESS, Proxy
from testbed.site import CANARY_ADDRESS, SITE_ADDRESS, Site, dead_port, reply
from testbed.tls import TlsSite

# ruff: noqa: F811


@pytest.fixture
def proxy(net):
    with Proxy({f"{SITE_ADDRESS}:{each.port}": each for each in (net.site, net.tls)}) as server:
        yield server


@pytest.mark.parametrize("state", ["closed", "stalled", "mute"])
def test_a_dead_first_address_is_passed_over(net, state):
    net.dns.records["a.test"] = [SPARE_ADDRESS, SITE_ADDRESS]
    with dead_port(SPARE_ADDRESS, net.tls.port, state):
        started = time.monotonic()
        assert net.client(timeout=60).get(net.https()).address == SITE_ADDRESS
        assert time.monotonic() - started < 10


def test_a_slow_address_gets_another_turn(net, monkeypatch):
    monkeypatch.setattr("safetools.gates.http.dialer.FIRST_ATTEMPT_SECONDS", 0.02)
    net.dns.records["a.test"] = [SITE_ADDRESS, SPARE_ADDRESS]
    serve = net.tls.finish_request
    net.tls.finish_request = lambda *args: (time.sleep(0.2), serve(*args))
    with dead_port(SPARE_ADDRESS, net.tls.port):
        assert net.client().get(net.https()).address == SITE_ADDRESS
    assert net.tls.connections == 2


def test_when_every_address_is_dead_the_model_sees_none_of_them(net):
    net.dns.records["a.test"] = [SPARE_ADDRESS]
    with dead_port(SPARE_ADDRESS, net.site.port):
        error = failure(net.client().get, net.http())
    assert error.code == "net.connect"
    assert "127." not in error.text


def test_ipv6_and_localhost(net):
    class Site6(Site):
        address_family = socket.AF_INET6

    with socket.socket(socket.AF_INET6) as probe:
        try:
            probe.bind(("::1", 0))
        except OSError:
            pytest.skip("this machine has no IPv6 loopback")
    net.dns.records["a.test"] = ["::1"]
    with Site6({"/": reply("six")}, "::1") as site:
        client = net.client(allow_networks=["::1"], ports=[site.port])
        for host in ("[::1]", "localhost", "a.test"):
            assert client.get(f"http://{host}:{site.port}/").address == "::1"
            assert site.requests[-1].headers["Host"] == f"{host}:{site.port}"
    assert {name for name, _ in net.dns.questions} == {"a.test"}


@pytest.mark.claim(id="NET-4")
def test_the_certificate_must_be_trusted_current_and_for_the_name(net):
    net.dns.records.update({"other.test": [SITE_ADDRESS], "b.test": [SPARE_ADDRESS]})
    client = net.client()
    assert client.get(net.https()).body == client.get(net.https(host=SITE_ADDRESS)).body == b"hello"
    assert failure(client.get, net.https(host="other.test")).code == "net.tls"
    assert failure(net.client(ca_file=None).get, net.https()).code == "net.tls"
    past = {"not_before": datetime.datetime(2001, 1, 1), "not_after": datetime.datetime(2002, 1, 1)}
    with TlsSite(NAMES, host=SPARE_ADDRESS, port=net.tls.port, **past):
        assert "expired" in failure(client.get, net.https(host="b.test")).details["cause"]
    assert len(net.tls.requests) == 2


def test_a_ca_file_as_windows_saves_it(net):
    net.ca_file.write_bytes(b"\xef\xbb\xbf" + net.ca_file.read_bytes().replace(b"\n", b"\r\n"))
    assert net.client().get(net.https()).body == b"hello"


def test_a_damaged_ca_file_is_named_in_the_log(net):
    net.ca_file.write_text("-----BEGIN CERTIFICATE-----\n")
    error = failure(net.client().get, net.https())
    assert (error.code, error.details["cause"][:24]) == ("net.tls", "ca_file cannot be loaded")


@pytest.mark.claim(id="NET-7")
def test_a_proxy_is_asked_for_the_checked_address(net, proxy):
    net.dns.records["proxy.test"] = [PROXY_ADDRESS]
    client = net.client(proxy=f"http://me:p%40ss@proxy.test:{proxy.port}")
    for url in (net.http(), net.https(), net.https()):
        response = client.get(url)
        assert (response.body, response.address) == (b"hello", SITE_ADDRESS)
    assert [each.target for each in proxy.requests] == list(proxy.sites)
    assert (
        proxy.requests[0].headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    )
    assert net.site.requests[0].headers["Proxy-Authorization"] is None
    assert net.tls.server_names == ["a.test"]


@pytest.mark.claim(id="NET-7")
def test_a_proxy_is_reachable_only_as_the_proxy(net, proxy):
    net.dns.records.update({"proxy.test": [PROXY_ADDRESS], "inner.test": [CANARY_ADDRESS]})
    net.dns.ttl = 300
    client = net.client(proxy=f"http://proxy.test:{proxy.port}", ports=[proxy.port, net.site.port])
    client.get(net.http())
    for host in (PROXY_ADDRESS, "proxy.test", "inner.test"):
        assert failure(client.get, f"http://{host}:{proxy.port}/").code == "net.not_public"
    assert len(proxy.requests) == 1


def test_a_proxy_that_resolves_names(net, proxy):
    proxy.sites[f"b.test:{net.tls.port}"] = net.tls
    client = net.client(proxy=proxy.url(), proxy_resolves_names=True, deny=["a.test"])
    response = client.get(net.https(host="b.test"))
    assert (response.body, response.address, net.dns.questions) == (b"hello", None, [])
    assert failure(client.get, net.https(host=CANARY_ADDRESS)).code == "net.not_public"
    assert failure(client.get, net.https()).code == "url.denied"


def test_proxy_failures_go_to_the_log(net, proxy):
    proxy.sites.clear()
    proxy.routes["*"] = reply("sign in", 407)
    error = failure(net.client(proxy=proxy.url()).get, net.https())
    assert (error.code, error.details["cause"][-8:]) == ("net.proxy", "with 407")
    assert "127." not in error.text
    error = failure(net.client(proxy="http://absent.test").get, net.https())
    assert (error.code, "absent" in error.text) == ("net.proxy", False)


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n"], ids=["dropped", "not TLS"])
def test_only_a_bad_certificate_is_blamed_on_the_certificate(net, answer):
    net.site.finish_request = lambda sock, peer: (sock.recv(65536), sock.sendall(answer))
    error = failure(net.client().get, f"https://a.test:{net.site.port}/")
    assert (error.code, "handshake" in error.message, "setting" in error.details) == ("net.tls", True, False)
    assert "identity" in failure(net.client(ca_file=None).get, net.https()).message
