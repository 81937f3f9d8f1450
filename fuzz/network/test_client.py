"""The whole client against real DNS, HTTP and TLS servers on loopback, whose answers are generated."""

import itertools
import zlib
from typing import NamedTuple

import pytest
from hypothesis import event, example, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from fuzz.network import strategies as make
from safetools.errors import ToolError
from safetools.gates import dns as dns_gate
from safetools.gates.http import HttpClient
from testbed.network import Network
from testbed.site import CANARY_ADDRESS, SITE_ADDRESS, raw, reply

NAMES = ["a.test", "b.test", "www.a.test"]
DENIED = "denied.test"
GOOD = [SITE_ADDRESS, f"::ffff:{SITE_ADDRESS}"]
BAD = [CANARY_ADDRESS, f"::ffff:{CANARY_ADDRESS}"]
BAD_LITERALS = [CANARY_ADDRESS, "127.3", "0x7f000003", f"[::ffff:{CANARY_ADDRESS}]"]
MAX_REDIRECTS = 3


class Hop(NamedTuple):
    scheme: str
    host: str
    status: int


def as_sent(before, hop):
    """A hop to http on the host that was just reached over https is made over https."""
    return hop._replace(scheme="https") if before[:2] == ("https", hop.host) else hop


answers = st.lists(st.sampled_from(GOOD * 3 + BAD), min_size=1, max_size=3, unique=True)
hosts = st.sampled_from([*NAMES * 6, SITE_ADDRESS, DENIED, *BAD_LITERALS])
hops = st.builds(Hop, st.sampled_from(["http", "https"]), hosts, st.sampled_from([301, 302, 303, 307, 308]))
chains = st.lists(hops, min_size=1, max_size=MAX_REDIRECTS + 2)


@pytest.fixture(scope="module")
def network():
    with Network() as net, pytest.MonkeyPatch.context() as patch:
        # The model below counts on both families' answers, which a loaded machine may deliver late.
        patch.setattr(dns_gate, "GRACE_SECONDS", {"A": 5, "AAAA": 5})
        patch.setattr(dns_gate, "ROUND_SECONDS", (5,))
        yield net


class Fetching(RuleBasedStateMachine):
    """Each name has a script of answers, and gives the next one to each look-up. TTLs are zero."""

    def __init__(self, net, client):
        super().__init__()
        self.net, self.client, self.scripts = net, client, {}
        for name in NAMES:
            self.publish(name, [[SITE_ADDRESS]])
        for canary in net.canaries:
            canary.connections = 0

    def teardown(self):
        self.client.close()

    @rule(name=st.sampled_from(NAMES), script=st.lists(answers, min_size=1, max_size=3))
    def publish(self, name, script):
        served = {family: itertools.cycle(script) for family in ("A", "AAAA")}
        self.net.dns.records[name] = lambda family: next(served[family])
        self.scripts[name] = itertools.cycle(script)

    @rule()
    def hang_up(self):
        self.net.site.hang_up()
        self.net.tls.hang_up()

    @rule(chain=chains, upgrades_only=st.booleans())
    def fetch(self, chain, upgrades_only):
        chain = sorted(chain, key=lambda hop: hop.scheme) if upgrades_only else chain
        urls = [getattr(self.net, hop.scheme)(f"/{number}", hop.host) for number, hop in enumerate(chain)]
        chain = [*itertools.accumulate(chain, as_sent)]
        last = getattr(self.net, chain[-1].scheme)(f"/{len(chain) - 1}", chain[-1].host)
        routes = {f"/{len(chain) - 1}": reply("end")}
        for number, hop in enumerate(chain[:-1]):
            headers = {"Location": urls[number + 1], "Set-Cookie": f"from={hop.host}"}
            routes[f"/{number}"] = reply("", hop.status, headers)
        for site in (self.net.site, self.net.tls):
            site.routes, site.requests = routes, []
        try:
            response = self.client.get(urls[0], headers={"X-Caller": "key"})
            assert (str(response.url), response.body) == (last, b"end")
            outcome = "accepted"
        except ToolError as error:
            outcome = error.code
        event(outcome)
        seen = sorted(self.net.site.requests + self.net.tls.requests, key=lambda request: request.target)
        assert (outcome, len(seen)) == self.expected(chain)
        for number, (hop, request) in enumerate(zip(chain, seen, strict=False)):
            stayed = all(earlier[:2] == hop[:2] for earlier in chain[:number])
            returned = any(earlier.host == hop.host for earlier in chain[:number])
            assert request.headers["Host"].rpartition(":")[0] == hop.host
            assert request.headers["X-Caller"] == ("key" if stayed else None)
            assert request.headers["X-Operator"] == ("key" if hop[:2] == ("https", "a.test") else None)
            assert request.headers["Cookie"] == (f"from={hop.host}" if returned else None)

    def expected(self, chain):
        """The outcome, and how many requests the sites get."""
        for number, hop in enumerate(chain):
            if number > MAX_REDIRECTS:
                return "net.too_many_redirects", number
            if number and (chain[number - 1].scheme, hop.scheme) == ("https", "http"):
                return "net.downgrade", number
            if hop.host == DENIED:
                return "url.denied", number
            if hop.host in BAD_LITERALS or (
                hop.host in NAMES and set(next(self.scripts[hop.host])) & set(BAD)
            ):
                return "net.not_public", number
        return "accepted", len(chain)

    @invariant()
    def the_canary_is_untouched(self):
        assert self.net.canary_connections == 0


@pytest.mark.claim(id="NET-3")
@pytest.mark.claim(id="REDIR-1")
@pytest.mark.claim(id="REDIR-2")
@pytest.mark.claim(id="REDIR-4")
def test_dns_answers_and_redirect_chains(network):
    headers = {network.https(""): {"X-Operator": "key"}}
    options = network.settings(deny=[DENIED], max_redirects=MAX_REDIRECTS, headers=headers)
    with HttpClient(**options) as client:
        run_state_machine_as_test(
            lambda: Fetching(network, client), settings=settings(stateful_step_count=10)
        )


@pytest.fixture(scope="module")
def fetch(network):
    client = network.client(max_bytes=1000)

    def served(data):
        """The body of a response made of exactly these bytes, or the code of the error."""
        network.site.routes, network.site.requests = {"/": raw(data), "*": reply("end")}, []
        try:
            body = client.get(network.http(host=SITE_ADDRESS)).body
        except ToolError as error:
            event(error.code)
            return error.code
        finally:
            client.close()
        event("accepted")
        return body

    return served


@pytest.mark.claim(id="NET-6")
@given(data=make.responses)
@example(data=b"HTTP/1.1 302 OK\r\nLocation: /end\r\nLocation: /end\r\n\x00\x01\r\n\r\n")
def test_any_bytes_give_a_response_or_a_plain_error(fetch, data):
    found = fetch(data)
    errors = ["net.incomplete", "net.bad_response", "net.too_large"]
    if data.lower().count(b"location") > 1:
        errors.append("net.ambiguous_redirect")
    assert isinstance(found, bytes) or found in errors


@pytest.mark.claim(id="NET-6")
@given(
    body=st.builds(bytes.__mul__, st.binary(min_size=1, max_size=20), st.integers(1, 100)),
    coding=st.sampled_from([(b"identity", None), (b"gzip", 31), (b"deflate", 15), (b"deflate", -15)]),
    chunk_size=st.none() | st.integers(1, 50),
    cut=st.integers(1, 200),
)
def test_a_body_arrives_whole_or_not_at_all(fetch, body, coding, chunk_size, cut):
    data = zlib.compress(body, wbits=coding[1]) if coding[1] else body
    if chunk_size:
        pieces = [*(data[at : at + chunk_size] for at in range(0, len(data), chunk_size)), b""]
        framed = b"Transfer-Encoding: chunked\r\n\r\n" + b"".join(
            b"%x\r\n%b\r\n" % (len(p), p) for p in pieces
        )
    else:
        framed = b"Content-Length: %d\r\n\r\n%b" % (len(data), data)
    whole = b"HTTP/1.1 200 OK\r\nContent-Encoding: %b\r\n%b" % (coding[0], framed)
    assert fetch(whole) == (body if len(body) <= 1000 else "net.too_large")
    assert fetch(whole[:-cut]) in ("net.incomplete", "net.too_large")
