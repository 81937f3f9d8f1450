"""The DNS gate: a name goes in, and only checked addresses come out.

dnspython's resolver asks the questions. It asks one at a time and can overrun its lifetime by seconds, so
each question runs in a thread that the caller abandons at the deadline.
"""

import io
import itertools
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import dns.exception
import dns.flags
import dns.inet
import dns.message
import dns.nameserver
import dns.rcode
import dns.resolver

from safetools.errors import ToolError
from safetools.gates.cache import BoundedCache
from safetools.gates.deadline import Deadline
from safetools.guards.address import Address, Network, check_answers
from safetools.guards.text import quote

RESOLV_CONF = Path("/etc/resolv.conf")
MAX_CACHED_NAMES = 1024
MAX_ADDRESSES = 16  # kept for one name, after all have been checked
MAX_REPLY_BYTES = 8191  # room for 500 addresses, each of which the caller has to check
MAX_TTL = 300
BRIEF_TTL = 10  # for an answer that has no TTL, or lacks one family
ROUND_SECONDS = (1.0, 2.0, 4.0)  # how long each nameserver gets to answer, in each round over all of them
MAX_SYSTEM_LOOKUPS = 64

# How long to wait for the other family once this one has answered. Many networks drop AAAA questions,
# while many hosts cannot use an AAAA answer, so a missing A is worth a longer wait.
GRACE_SECONDS = {"A": 0.25, "AAAA": 1.5}

Nameserver = tuple[str, int]


class Answer(NamedTuple):
    """Addresses that have yet to be checked, and how many seconds they may be cached."""

    addresses: list[str]
    ttl: float
    no_such_name: bool = False


class Resolver:
    """Looks names up for one client, and caches the addresses that passed its checks."""

    def __init__(
        self, nameservers: Sequence[Nameserver], use_system: bool, allow_networks: Sequence[Network]
    ) -> None:
        self._nameservers = nameservers
        self._use_system = use_system
        self._allow_networks = allow_networks
        self._cache: BoundedCache[str, tuple[Deadline, list[Address]]] = BoundedCache(MAX_CACHED_NAMES)
        self._system_slots = threading.Semaphore(MAX_SYSTEM_LOOKUPS)

    def resolve(self, name: str, deadline: Deadline) -> list[Address]:
        """The checked addresses of `name`, in the order to try them.

        Raises Refused if any one of them is not allowed, ToolError if the name is unknown or the look-up
        fails, and TimeoutError at the deadline.
        """
        cached = self._cache.get(name)
        if cached and not cached[0].passed:
            return cached[1]
        answer = self._look_up(name, deadline)
        if not answer.addresses:
            raise ToolError(
                f"No host is named {quote(name)}. Check its spelling.",
                code="net.unknown_host",
                details={"setting": "resolver"},
            )
        addresses = _alternate(check_answers(answer.addresses, self._allow_networks))[:MAX_ADDRESSES]
        self._cache.put(name, (Deadline.after(answer.ttl), addresses))
        return addresses

    def _look_up(self, name: str, deadline: Deadline) -> Answer:
        if self._use_system:
            return self._ask_system(name, deadline)
        nameservers, tcp = (self._nameservers, False) if self._nameservers else _system_nameservers(name)
        return _ask_both_families(name, nameservers, tcp, deadline)

    def _ask_system(self, name: str, deadline: Deadline) -> Answer:
        """Call `getaddrinfo` in a thread. It has no timeout, so the number of such threads is capped."""

        def ask() -> Answer:
            found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
            return Answer([str(entry[4][0]) for entry in found], BRIEF_TTL)

        if not self._system_slots.acquire(timeout=deadline.left()):
            raise TimeoutError("too many system look-ups are stuck")
        result = _in_thread(ask)
        result.add_done_callback(lambda _: self._system_slots.release())
        try:
            return result.result(deadline.left())
        except OSError as error:
            deadline.left()
            if error.errno in (socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME)):
                return Answer([], 0)
            raise _failed(name, error) from None


def _ask_both_families(name: str, nameservers: Sequence[Nameserver], tcp: bool, deadline: Deadline) -> Answer:
    """Ask for A and AAAA records together, and join the answers. One family's addresses are enough.

    Raises ToolError if no nameserver gives a usable answer, and TimeoutError at the deadline.
    """
    abandoned = threading.Event()
    servers = [_Server(address, port, abandoned) for address, port in nameservers]
    pending = {_in_thread(partial(_ask, name, each, servers, tcp, deadline)): each for each in GRACE_SECONDS}
    answers: list[Answer] = []
    cause: object = "no nameserver answered"
    limit, settled = deadline, False
    try:
        while pending and not limit.passed:
            for result in wait(pending, limit.at - time.monotonic(), FIRST_COMPLETED).done:
                family = pending.pop(result)
                try:
                    answers.append(answer := result.result())
                except (OSError, dns.exception.DNSException) as error:
                    cause = error
                    continue
                # Some servers answer AAAA with NXDOMAIN for a name that has an A record.
                if answer.addresses or (answer.no_such_name and family == "A"):
                    limit, settled = limit.within(GRACE_SECONDS[family]), True
    finally:
        abandoned.set()
    complete = len(answers) == len(GRACE_SECONDS)
    if not (settled or complete):
        deadline.left()
        raise _failed(name, cause)
    ttl = min((answer.ttl for answer in answers if answer.addresses), default=0)
    addresses = [address for answer in answers for address in answer.addresses]
    return Answer(addresses, min(ttl, MAX_TTL if complete else BRIEF_TTL))


def _ask(name: str, family: str, servers: Sequence["_Server"], tcp: bool, deadline: Deadline) -> Answer:
    """Have dnspython ask for one family's records. Raises its DNSException, or TimeoutError.

    dnspython drops a reply that comes after its timeout, so each round allows a slow server more time.
    """
    resolver = dns.resolver.Resolver(configure=False)
    resolver.nameservers = list(servers)
    for seconds in ROUND_SECONDS:
        resolver.timeout, resolver.lifetime = seconds, min(seconds * len(servers), deadline.left())
        try:
            found = resolver.resolve(name + ".", family, tcp=tcp, raise_on_no_answer=False)
        except dns.resolver.NXDOMAIN:
            return Answer([], 0, no_such_name=True)
        except dns.resolver.LifetimeTimeout:
            continue
        return Answer([record.address for record in found.rrset or ()], found.chaining_result.minimum_ttl)
    raise TimeoutError("no nameserver answered")


class _Server(dns.nameserver.Do53Nameserver):
    """A nameserver for one look-up. When `query` raises an OSError, dnspython goes on to the next."""

    def __init__(self, address: str, port: int, abandoned: threading.Event) -> None:
        super().__init__(address, port)
        self._abandoned = abandoned

    def query(self, *args: Any, **kwargs: Any) -> dns.message.Message:
        """Send one question. Raises ConnectionError if the reply is of no use, or is no longer awaited."""
        if self._abandoned.is_set():
            raise ConnectionError("the look-up is over")
        kwargs["ignore_trailing"] = True  # some routers pad their replies
        reply = super().query(*args, **kwargs)
        if len(reply.wire or b"") > MAX_REPLY_BYTES:
            raise ConnectionError(f"the reply is over {MAX_REPLY_BYTES} bytes")
        # dnspython would take this empty reply to mean that the name has no address. glibc does not.
        may_know = reply.flags & (dns.flags.RA | dns.flags.AA)
        if reply.rcode() == dns.rcode.NOERROR and not reply.answer and not may_know:
            raise ConnectionError("the server does not recurse")
        return reply


def _system_nameservers(name: str) -> tuple[list[Nameserver], bool]:
    """The system's nameservers, and whether to ask them over TCP. Raises ToolError if none can be found.

    They are read anew for each look-up, since joining a VPN changes them. dnspython ignores `use-vc`, and
    gives up on a file with one bad line, so it is shown only the lines that give a nameserver's address.
    """
    try:
        text, cause = RESOLV_CONF.read_text("utf-8-sig", "replace"), f"no nameserver in {RESOLV_CONF}"
    except OSError as error:
        text, cause = "", str(error)  # on Windows, dnspython reads the registry instead
    addresses = filter(dns.inet.is_address, re.findall(r"^[ \t]*nameserver[ \t]+([^\s#;]+)", text, re.M))
    options = [*re.findall(r"^[ \t]*options[ \t]([^\n#;]*)", text, re.M), os.environ.get("RES_OPTIONS", "")]
    try:
        system = dns.resolver.Resolver(io.StringIO("".join(f"nameserver {each}\n" for each in addresses)))
    except dns.resolver.NoResolverConfiguration:
        advice = 'No nameserver is configured. The operator can set nameservers, or resolver = "system".'
        raise _failed(name, cause, advice) from None
    return [(str(each), system.port) for each in system.nameservers], "use-vc" in " ".join(options).split()


def _in_thread(function: Callable[[], Answer]) -> Future[Answer]:
    """Run `function` in a daemon thread. The future holds an OSError if no thread can be started.

    An executor would not do, since it waits for its threads when the process exits.
    """
    result: Future[Answer] = Future()

    def run() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error)

    try:
        threading.Thread(target=run, name="safetools-resolver", daemon=True).start()
    except RuntimeError as error:
        result.set_exception(OSError(str(error)))
    return result


def _failed(name: str, cause: object, advice: str = "Try again later.") -> ToolError:
    return ToolError(
        f"The look-up of {quote(name)} failed. {advice}",
        code="net.dns_failed",
        details={"cause": str(cause), "setting": "resolver"},
    )


def _alternate(addresses: list[Address]) -> list[Address]:
    """Order IPv4 and IPv6 addresses in turn, so that a broken family costs one attempt (RFC 8305, 4)."""
    families = ([each for each in dict.fromkeys(addresses) if each.version == version] for version in (4, 6))
    return [each for pair in itertools.zip_longest(*families) for each in pair if each is not None]
