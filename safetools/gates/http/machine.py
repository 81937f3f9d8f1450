"""Asks the kernel whether an address is this machine's own. Nothing is sent."""

import errno
import socket

from safetools.guards.address import Address

# Addresses reserved for documentation. No machine has them, so binding to one should fail.
_NOBODYS = {socket.AF_INET: "203.0.113.254", socket.AF_INET6: "2001:db8::fffe"}


def is_own(address: Address) -> bool:
    """Whether `address` is one of this machine's, found by trying to bind a socket to it.

    Listing the interfaces instead would need a netlink socket, which hardened services are often denied.
    """
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    if not _may_bind(family, str(address)):
        return False
    if not _may_bind(family, _NOBODYS[family]):
        return True
    # This machine binds to any address, as under ip_nonlocal_bind. Ask for a route instead: the route to one
    # of its own addresses starts at that address. Connecting a UDP socket sends nothing.
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex((str(address), 9)) == 0 and probe.getsockname()[0] == probe.getpeername()[0]


def _may_bind(family: socket.AddressFamily, address: str) -> bool:
    """Try to bind to `address`. False only if the kernel says that it lacks it, so that doubt refuses."""
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((address, 0))
    except OSError as error:
        return error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
    return True
