"""A DNS server on loopback, which can only ever answer with loopback addresses."""

import contextlib
import ipaddress
import socketserver
import threading
import time

import dns.flags
import dns.message
import dns.query
import dns.rcode
import dns.rdatatype
import dns.rrset

from testbed import tripwire

SILENT = "silent"


class _Datagram(socketserver.BaseRequestHandler):
    def handle(self):
        data, sock = self.request
        for datagram in self.server.owner.datagrams(dns.message.from_wire(data)):
            with tripwire.permit(self.client_address), contextlib.suppress(OSError):
                sock.sendto(datagram, self.client_address)


class _Stream(socketserver.BaseRequestHandler):
    def handle(self):
        query, _ = dns.query.receive_tcp(self.request)
        if response := self.server.owner.respond(query):
            dns.query.send_tcp(self.request, response)
        else:
            self.request.recv(1)


class Nameserver:
    """`records` maps a name to its addresses, to another name (a CNAME), or to a function of the family.

    The family is "A" or "AAAA". A function gives addresses, an rcode such as "SERVFAIL", or SILENT.
    """

    def __init__(self, records=None, ttl=0):
        self.records = dict(records or {})
        self.ttl = ttl
        self.delay = 0
        self.truncate = False
        self.questions = []
        self._stack = contextlib.ExitStack()

    def respond(self, query):
        question = query.question[0]
        name, family = question.name.to_text(True), dns.rdatatype.to_text(question.rdtype)
        self.questions.append((name, family))
        response = dns.message.make_response(query, recursion_available=True)
        entry = self.records.get(name)
        while isinstance(entry, str):
            response.answer.append(dns.rrset.from_text(name + ".", self.ttl, "IN", "CNAME", entry + "."))
            name, entry = entry, self.records.get(entry)
        entry = entry(family) if callable(entry) else entry
        if entry == SILENT:
            return None
        if entry is None or isinstance(entry, str):
            response.set_rcode(dns.rcode.from_text(entry or "NXDOMAIN"))
        elif addresses := [_loopback(each) for each in entry if (":" in each) == (family == "AAAA")]:
            response.answer.append(dns.rrset.from_text_list(name + ".", self.ttl, "IN", family, addresses))
        return response

    def datagrams(self, query):
        time.sleep(self.delay)
        if self.truncate:
            response = dns.message.make_response(query)
            response.flags |= dns.flags.TC
        else:
            response = self.respond(query)
        return [response.to_wire(want_shuffle=False)] if response else []

    def _bind(self):
        while True:
            stream = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Stream)
            try:
                return stream, socketserver.ThreadingUDPServer(stream.server_address, _Datagram)
            except OSError:  # the same port is taken for UDP
                stream.server_close()

    def __enter__(self):
        for server in self._bind():
            server.owner, server.daemon_threads = self, True
            self._stack.enter_context(server)
            self._stack.enter_context(tripwire.permit(server.server_address))
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            self._stack.callback(server.shutdown)
        self.host, self.port = server.server_address
        self.entry = f"{self.host}:{self.port}"
        """The value for `nameservers`."""
        return self

    def __exit__(self, *exc_info):
        self._stack.close()


def _loopback(text):
    address = ipaddress.ip_address(text)
    assert (getattr(address, "ipv4_mapped", None) or address).is_loopback, text
    return text
