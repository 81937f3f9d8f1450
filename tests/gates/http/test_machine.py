"""This machine's own addresses. A public address goes only to the pure decision."""

import errno
import socket
from ipaddress import ip_address, ip_network

import pytest

from safetools.gates.http import machine, transport
from safetools.guards.address import check_not_own
from testbed import tripwire
from testbed.network import failure, net  # noqa: F401

# ruff: noqa: F811 (the fixture is imported)

pytestmark = pytest.mark.claim(id="NET-8")
OWN = {ip_address("8.8.8.8"), ip_address("2606:4700::1")}


@pytest.mark.parametrize("address", ["8.8.8.8", "64:ff9b::8.8.8.8", "2606:4700::1"])
def test_the_decision(address):
    answers = [ip_address("8.8.4.4"), ip_address(address)]
    error = failure(check_not_own, answers, [ip_network("10.0.0.0/8")], OWN.__contains__)
    assert (error.code, error.details["kind"]) == ("net.not_public", "this machine")
    check_not_own(answers[:1], [], OWN.__contains__)
    check_not_own(answers, [ip_network("8.8.8.8"), ip_network("2606:4700::/32")], OWN.__contains__)


def test_every_hop_puts_its_addresses_to_the_decision(net, monkeypatch):
    def without_the_allowance(addresses, allow_networks, is_own):
        check_not_own(addresses, [], is_own)

    monkeypatch.setattr(transport, "check_not_own", without_the_allowance)
    for url in (net.http(), net.site.url()):
        assert failure(net.client().get, url).details["kind"] == "this machine"
    assert net.site.connections == 0


@pytest.mark.parametrize(("number", "own"), [(errno.EADDRNOTAVAIL, False), (errno.EPERM, True), (None, True)])
def test_what_the_kernel_can_answer(monkeypatch, number, own):
    """It lacks the address, forbids binding, or binds anything. For the last two the route decides."""

    def bind(self, address):
        if number:
            raise OSError(number, "no")

    monkeypatch.setattr(socket.socket, "bind", bind)
    with tripwire.permit(("127.0.0.1", 9)):  # connecting a UDP socket sends nothing
        assert machine.is_own(ip_address("127.0.0.1")) == own
