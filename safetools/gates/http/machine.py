"""Asks the kernel whether an address is this machine's own. Nothing is sent."""

import errno
import socket

from safetools.guards.address import Address

# Addresses for documentation, which no machine has.
_NOBODYS = {socket.AF_INET: "203.0.113.254", socket.AF_INET6: "2001:db8::fffe"}


def is_own(address: Address) -> bool:
    """A socket can be bound only to an address of the machine.

    Listing the interfaces would need a netlink socket, which hardened services are often denied.
    """
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    if not _may_bind(family, str(address)):
        return False
    if not _may_bind(family, _NOBODYS[family]):
        return True
    # Binding says nothing here, as under ip_nonlocal_bind. The route to an own address starts at itself.
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex((str(address), 9)) == 0 and probe.getsockname()[0] == probe.getpeername()[0]


def _may_bind(family: socket.AddressFamily, address: str) -> bool:
    """False only if the kernel says that it does not have the address."""
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((address, 0))
    except OSError as error:
        return error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
    return True
