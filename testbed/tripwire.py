"""An audit hook that stops every connect, send and look-up that is not for a fixture's socket."""

import contextlib
import functools
import ipaddress
import sys
from collections import Counter

_permitted = Counter()
_unix_sockets = set()
tripped = []
"""Everything that was stopped. A thread may swallow the exception, so the suite checks this too."""


class Tripped(BaseException):
    """Not an `Exception`, so that the registry cannot turn it into error text."""


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host.decode() if isinstance(host, bytes) else host).is_loopback
    except ValueError:
        return False


@contextlib.contextmanager
def permit(address):
    """Let connections and datagrams through to one loopback `(host, port)` that a fixture holds."""
    key = tuple(address[:2])
    if not _is_loopback(key[0]):
        raise ValueError(f"{key} is not on loopback")
    _permitted[key] += 1
    try:
        yield
    finally:
        _permitted[key] -= 1


def _is_harmless(event, args):
    if event == "socket.bind":
        if not isinstance(args[1], tuple):
            _unix_sockets.add(args[1])
        return True
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        address = args[1]
        if isinstance(address, tuple):
            return _permitted[address[:2]] > 0
        return address is None or address in _unix_sockets
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        # A numeric address is converted without asking anyone.
        return args[0] is None or _is_loopback(args[0])
    return event not in ("socket.gethostbyaddr", "socket.getnameinfo")


def _hook(event, args):
    if event.startswith("socket.") and not _is_harmless(event, args):
        tripped.append(f"{event} {args!r}")
        raise Tripped(tripped[-1])


@functools.cache
def install():
    sys.addaudithook(_hook)
