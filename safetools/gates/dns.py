"""The DNS gate: a name goes in, and only checked addresses come out.

dnspython builds and reads the messages. The waiting is ours, because its resolver asks one question at a
time and can overrun its lifetime by seconds.
"""

import contextlib
import itertools
import selectors
import socket
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple, cast

import dns.exception
import dns.flags
import dns.inet
import dns.message
import dns.query
import dns.rcode
import dns.resolver

from safetools.errors import ToolError
from safetools.gates.deadline import Deadline
from safetools.guards.address import Address, Network, check_answers
from safetools.guards.text import quote

MAX_CACHED_NAMES = 1024
MAX_ADDRESSES = 16  # kept for one name, after all have been checked
MAX_REPLY_BYTES = 8191  # room for 500 addresses. A crafted 64 KB reply takes half a second to parse
MAX_TTL = 300
BRIEF_TTL = 10  # for an answer that has no TTL, or lacks one family
RESEND_SECONDS = 1.0
ROUNDS = 5  # over all the nameservers
MAX_SYSTEM_LOOKUPS = 64

# How long to wait for the other family once one has given addresses. Many networks drop AAAA questions,
# while many hosts cannot use an AAAA answer, so a missing A is worth asking for again.
GRACE_SECONDS = {"A": 0.25, "AAAA": 1.5}

Nameserver = tuple[str, int]


class Answer(NamedTuple):
    addresses: list[str]
    ttl: float


def _failed(name: str, cause: object) -> ToolError:
    return ToolError(
        f"The look-up of {quote(name)} failed. Try again later.",
        code="net.dns_failed",
        details={"cause": str(cause), "setting": "resolver"},
    )


class _Lookup:
    """The A and AAAA questions for one name, in flight together."""

    def __init__(self, name: str, deadline: Deadline) -> None:
        self._name = name
        self._limit = deadline
        self._pending = {family: dns.message.make_query(name + ".", family) for family in GRACE_SECONDS}
        self._answers: list[Answer] = []
        self._no_such_name = False
        self._cause: object = "no nameserver answered"

    def run(self, nameservers: Sequence[Nameserver]) -> Answer:
        deadline = self._limit
        # Every socket stays open to the end, so that a slow server's answer still counts.
        with contextlib.ExitStack() as sockets, selectors.DefaultSelector() as selector:
            for server in [*nameservers] * ROUNDS:
                if not self._pending or self._limit.passed:
                    break
                try:
                    kind = dns.inet.af_for_address(server[0])
                    sock = sockets.enter_context(socket.socket(kind, socket.SOCK_DGRAM))
                    sock.setblocking(False)
                    sock.connect(dns.inet.low_level_address_tuple(server, kind))
                    selector.register(sock, selectors.EVENT_READ, server)
                    for query in self._pending.values():
                        sock.send(query.to_wire())
                    self._listen(selector, sock)
                except OSError as error:
                    self._cause = error
        addresses = [address for answer in self._answers for address in answer.addresses]
        if self._pending and not (addresses or self._no_such_name):
            deadline.left()
            raise _failed(self._name, self._cause)
        ttl = min((answer.ttl for answer in self._answers if answer.addresses), default=0)
        return Answer(addresses, min(ttl, BRIEF_TTL if self._pending else MAX_TTL))

    def _listen(self, selector: selectors.BaseSelector, newest: socket.socket) -> None:
        """Take replies until the newest server has had its say on each question, or its time."""
        resend, awaited = Deadline.after(RESEND_SECONDS), set(self._pending)
        while awaited & self._pending.keys():
            wait = min(resend, self._limit)
            if wait.passed:
                return
            for key, _ in selector.select(wait.left()):
                sock = cast(socket.socket, key.fileobj)
                try:
                    said = {self._take(sock.recv(MAX_REPLY_BYTES), key.data)}
                except OSError as error:  # its port is closed
                    self._cause, said = error, set(awaited)
                if sock is newest:
                    awaited -= said

    def _take(self, datagram: bytes, server: Nameserver) -> str:
        """Record a reply, and return the family that it is for. Anything else is noise."""
        try:
            reply = dns.message.from_wire(datagram, raise_on_truncation=True, ignore_trailing=True)
        except dns.message.Truncated as error:
            reply = error.kwargs["message"]
        except dns.exception.DNSException:
            return ""
        family = next((family for family, query in self._pending.items() if query.is_response(reply)), "")
        if not family:
            return ""
        try:
            if reply.flags & dns.flags.TC:
                reply = _ask_over_tcp(self._pending[family], server, self._limit.within(2 * RESEND_SECONDS))
            if reply.rcode() not in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN):
                raise ConnectionError(dns.rcode.to_text(reply.rcode()))
            chain = cast(dns.message.QueryMessage, reply).resolve_chaining()
        except (OSError, EOFError, dns.exception.DNSException) as error:
            self._cause = error
            return family
        self._answers.append(Answer([record.address for record in chain.answer or ()], chain.minimum_ttl))
        del self._pending[family]
        self._no_such_name |= family == "A" and reply.rcode() == dns.rcode.NXDOMAIN
        if chain.answer or self._no_such_name:
            self._limit = self._limit.within(GRACE_SECONDS[family])
        return family


def _ask_over_tcp(query: dns.message.Message, server: Nameserver, deadline: Deadline) -> dns.message.Message:
    with socket.create_connection(server, deadline.left()) as sock:
        sock.sendall(query.to_wire(prepend_length=True))
        sock.settimeout(deadline.left())
        if sock.recv(1, socket.MSG_PEEK) > bytes([MAX_REPLY_BYTES >> 8]):  # the high byte of its length
            raise dns.exception.TooBig
        sock.setblocking(False)
        reply, _ = dns.query.receive_tcp(sock, time.time() + deadline.left())
    if not query.is_response(reply):
        raise dns.query.BadResponse
    return reply


def _system_nameservers(name: str) -> list[Nameserver]:
    """Read anew for each look-up, since joining a VPN changes them."""
    try:
        system = dns.resolver.Resolver()
    except (dns.exception.DNSException, ValueError) as error:
        raise _failed(name, error) from None
    return [(str(server), system.port) for server in system.nameservers]


class Resolver:
    """One policy's look-ups and their cache."""

    def __init__(
        self, nameservers: Sequence[Nameserver], use_system: bool, allow_networks: Sequence[Network]
    ) -> None:
        self._nameservers = nameservers
        self._use_system = use_system
        self._allow_networks = allow_networks
        self._cache: dict[str, tuple[Deadline, list[Address]]] = {}
        self._lock = threading.Lock()
        self._system_slots = threading.Semaphore(MAX_SYSTEM_LOOKUPS)

    def resolve(self, name: str, deadline: Deadline) -> list[Address]:
        """The addresses of `name`, in the order to try them. Refused if any one of them is."""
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
        with self._lock:
            self._cache.pop(name, None)
            self._cache[name] = (Deadline.after(answer.ttl), addresses)
            if len(self._cache) > MAX_CACHED_NAMES:
                del self._cache[next(iter(self._cache))]
        return addresses

    def _look_up(self, name: str, deadline: Deadline) -> Answer:
        if self._use_system:
            return Answer(self._ask_system(name, deadline), BRIEF_TTL)
        return _Lookup(name, deadline).run(self._nameservers or _system_nameservers(name))

    def _ask_system(self, name: str, deadline: Deadline) -> list[str]:
        """`getaddrinfo` cannot be stopped, so it runs in a thread that the caller can walk away from."""
        result: Future[list[str]] = Future()

        def ask() -> None:
            try:
                found = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)
                result.set_result([str(entry[4][0]) for entry in found])
            except BaseException as error:
                result.set_exception(error)
            finally:
                self._system_slots.release()

        if not self._system_slots.acquire(timeout=deadline.left()):
            raise TimeoutError("too many system look-ups are stuck")
        try:
            threading.Thread(target=ask, name="safetools-resolver", daemon=True).start()
        except RuntimeError:
            self._system_slots.release()
            raise
        try:
            return result.result(deadline.left())
        except OSError as error:
            deadline.left()
            if error.errno in (socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME)):
                return []
            raise _failed(name, error) from None


def _alternate(addresses: list[Address]) -> list[Address]:
    """IPv4 and IPv6 in turn, so that a broken family costs one attempt (RFC 8305, section 4)."""
    families = ([each for each in dict.fromkeys(addresses) if each.version == version] for version in (4, 6))
    return [each for pair in itertools.zip_longest(*families) for each in pair if each is not None]
