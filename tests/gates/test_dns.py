import functools
import socket
import threading
import time

import dns.flags
import dns.message
import dns.rcode
import dns.resolver
import pytest

from safetools.gates import dns as gate
from safetools.gates.deadline import Deadline
from testbed import tripwire
from testbed.nameserver import SILENT, Nameserver
from testbed.network import SPARE_ADDRESS, failure, net  # noqa: F401
from testbed.site import CANARY_ADDRESS, SITE_ADDRESS, reply

# ruff: noqa: F811


def asked(net, name="a.test"):
    return net.dns.questions.count((name, "A"))


def resolver_threads():
    return {each for each in threading.enumerate() if each.name == "safetools-resolver"}


@pytest.fixture
def resolv_conf(net, monkeypatch, tmp_path):
    """The file that stands in for the system's. Its nameservers are asked on the port of the test's own."""
    reset = dns.resolver.Resolver.reset
    monkeypatch.setattr(
        dns.resolver.Resolver, "reset", lambda self: (reset(self), setattr(self, "port", net.dns.port))
    )
    monkeypatch.setattr(gate, "RESOLV_CONF", tmp_path / "resolv.conf")
    monkeypatch.delenv("RES_OPTIONS", raising=False)
    return gate.RESOLV_CONF


@pytest.fixture
def system(monkeypatch):
    """A fake `getaddrinfo`: each name maps to its addresses, to an error, or to an event to wait for."""
    names, real = {}, socket.getaddrinfo

    def getaddrinfo(host, *args, **kwargs):
        if host.startswith("127."):
            return real(host, *args, **kwargs)
        entry = names.get(host, socket.gaierror(socket.EAI_NONAME, "unknown"))
        if isinstance(entry, threading.Event):
            entry = entry.wait(10) and []
        if isinstance(entry, Exception):
            raise entry
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0)) for address in entry]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names


@pytest.mark.claim(id="NET-3")
@pytest.mark.parametrize(
    "answer",
    [
        [CANARY_ADDRESS],
        [SITE_ADDRESS, CANARY_ADDRESS],
        [CANARY_ADDRESS, SITE_ADDRESS],
        [SITE_ADDRESS, f"::ffff:{CANARY_ADDRESS}"],
        "inner.test",
    ],
)
def test_one_bad_answer_refuses_the_name(net, answer, monkeypatch):
    monkeypatch.setitem(gate.GRACE_SECONDS, "A", 5)  # a loaded machine may be late with the AAAA answer
    net.dns.records.update({"a.test": answer, "inner.test": [CANARY_ADDRESS]})
    refusal = failure(net.client().get, net.http())
    assert (refusal.code, refusal.details["address"]) == ("net.not_public", CANARY_ADDRESS)
    assert "127." not in refusal.text
    assert net.site.connections == 0


@pytest.mark.claim(id="NET-3")
def test_a_second_answer_changes_nothing(net):
    net.dns.records["a.test"] = lambda family: [SITE_ADDRESS if asked(net) <= 1 else CANARY_ADDRESS]
    client = net.client()
    assert client.get(net.http()).address == SITE_ADDRESS
    assert asked(net) == 1
    assert failure(client.get, net.http()).code == "net.not_public"


@pytest.mark.parametrize("aaaa", [SILENT, "SERVFAIL", "REFUSED", "NXDOMAIN"])
def test_a_failed_aaaa_does_not_hold_up_the_fetch(net, aaaa):
    net.dns.records["a.test"] = lambda family: [SITE_ADDRESS] if family == "A" else aaaa
    assert net.client(timeout=3).get(net.http()).body == b"hello"
    assert asked(net) == 1


def test_both_families_are_asked_together(net):
    both = threading.Barrier(2, timeout=5)
    net.dns.records["a.test"] = lambda family: [SITE_ADDRESS] * (both.wait() + 1)
    assert net.client().get(net.http()).body == b"hello"
    assert sorted(net.dns.questions) == [("a.test", "A"), ("a.test", "AAAA")]


def test_a_lost_question_is_sent_again(net, monkeypatch):
    monkeypatch.setattr(gate, "ROUND_SECONDS", (0.2, 5))
    net.dns.records["a.test"] = lambda family: [SITE_ADDRESS] if asked(net) > 1 else SILENT
    assert net.client().get(net.http()).body == b"hello"


def test_a_slow_nameserver_gets_longer_in_the_next_round(net, monkeypatch):
    monkeypatch.setattr(gate, "ROUND_SECONDS", (0.2, 5))
    net.dns.delay = 0.25
    assert net.client().get(net.http()).body == b"hello"


@pytest.mark.parametrize("fault", [SILENT, "SERVFAIL", "closed"])
def test_the_next_nameserver_stands_in(net, fault, monkeypatch):
    monkeypatch.setattr(gate, "ROUND_SECONDS", (0.2, 5))
    with (
        Nameserver({"a.test": lambda family: fault}) as first,
        socket.socket(type=socket.SOCK_DGRAM) as closed,
    ):
        closed.connect((first.host, first.port))  # the port is ours, and refuses every other sender
        entry = "{}:{}".format(*closed.getsockname()) if fault == "closed" else first.entry
        with tripwire.permit(closed.getsockname()):
            assert net.client(nameservers=[entry, net.dns.entry]).get(net.http()).body == b"hello"


def test_a_truncated_answer_is_fetched_over_tcp(net):
    net.dns.truncate = True
    net.dns.records["alias.test"] = "a.test"
    assert net.client().get(net.http(host="alias.test")).body == b"hello"


@pytest.mark.claim(id="NET-3")
def test_a_long_answer_is_checked_to_its_end_and_a_huge_one_is_not_used(net):
    many = [f"127.0.{1 + number // 250}.{1 + number % 250}" for number in range(520)]
    net.dns.truncate = True
    client = net.client(allow_networks=[SITE_ADDRESS, "127.0.1.0/24", "127.0.2.0/23"])
    resolve = functools.partial(client._transport()._resolver.resolve, "a.test", Deadline.after(30))
    net.dns.records["a.test"] = many[:500]
    assert len(resolve()) == 16
    net.dns.records["a.test"] = [*many[:500], CANARY_ADDRESS]
    assert failure(resolve).code == "net.not_public"
    net.dns.records["a.test"] = many
    assert failure(resolve).code == "net.dns_failed"


def test_a_tcp_answer_to_another_question_is_not_used(net):
    honest = net.dns.respond
    net.dns.truncate = True
    net.dns.respond = lambda query: honest(dns.message.make_query("b.test", "A", id=query.id))
    assert failure(net.client().get, net.http()).code == "net.dns_failed"


def test_families_alternate_starting_with_ipv4(net, monkeypatch):
    monkeypatch.setitem(gate.GRACE_SECONDS, "A", 5)
    net.dns.records["a.test"] = ["::1", SITE_ADDRESS, SPARE_ADDRESS, f"::ffff:{SITE_ADDRESS}"]
    client = net.client(allow_networks=["::1", SITE_ADDRESS, SPARE_ADDRESS])
    found = client._transport()._resolver.resolve("a.test", Deadline.after(30))
    assert [str(each) for each in found] == [SITE_ADDRESS, "::1", SPARE_ADDRESS]


def test_noise_and_answers_to_other_questions_are_ignored(net):
    honest = net.dns.datagrams
    net.dns.records["b.test"] = [CANARY_ADDRESS]

    def noisy(query):
        other_name = dns.message.make_query("b.test", "A", id=query.id)
        return [b"junk", *honest(other_name), *honest(query)]

    net.dns.datagrams = noisy
    assert net.client().get(net.http()).body == b"hello"


@pytest.mark.parametrize(
    ("entry", "code"),
    [
        (None, "net.unknown_host"),
        ([], "net.unknown_host"),
        (lambda family: "NXDOMAIN" if family == "A" else SILENT, "net.unknown_host"),
        (lambda family: "SERVFAIL", "net.dns_failed"),
    ],
)
def test_a_failed_look_up_is_not_remembered(net, entry, code):
    net.dns.ttl, net.dns.records["a.test"] = 300, entry
    client = net.client()
    assert failure(client.get, net.http()).code == code
    net.dns.records["a.test"] = [SITE_ADDRESS]
    assert client.get(net.http()).status == 200


@pytest.mark.parametrize(
    ("ttl", "aaaa", "lasts"), [(60, [], 60), (86400, [], 300), (60, "SERVFAIL", 10)], ids=str
)
def test_the_cache_follows_the_ttl(net, monkeypatch, ttl, aaaa, lasts):
    monkeypatch.setitem(gate.GRACE_SECONDS, "A", 5)
    net.dns.ttl = ttl
    net.dns.records["a.test"] = lambda family: [SITE_ADDRESS] if family == "A" else aaaa
    client, clock = net.client(), time.monotonic
    for later, questions in ((0, 1), (lasts - 5, 1), (lasts + 1, 2)):
        monkeypatch.setattr(time, "monotonic", lambda later=later: clock() + later)
        client.get(net.http())
        assert asked(net) == questions


def test_the_cache_is_bounded(net, monkeypatch):
    monkeypatch.setattr(gate, "MAX_CACHED_NAMES", 2)
    net.dns.ttl = 300
    client = net.client()
    for host in ("a.test", "b.test", "a.test", "www.a.test", "a.test", "b.test"):
        client.get(net.http(host=host))
    assert (asked(net), asked(net, "b.test")) == (1, 2)


@pytest.mark.parametrize(
    "before",
    [
        b"",
        b"\xef\xbb\xbf",
        "# 网络\r\n".encode("gbk"),
        b"nameserver dns.test\n",
        b"nameserver https://dns.test/\n",
        b"nameserver\nsearch a..test\ndomain .x\n",
        b"#nameserver 127.0.0.9\noptions ndots:x # use-vc\n",
    ],
)
@pytest.mark.parametrize("after", [b"", b"\r\n", b"# home\n"])
def test_a_bad_line_in_resolv_conf_is_skipped(net, resolv_conf, before, after):
    resolv_conf.write_bytes(before + f"nameserver {net.dns.host}".encode() + after)
    assert net.client(nameservers=[]).get(net.http()).body == b"hello"


@pytest.mark.parametrize("content", [None, "", "nameserver dns.test\n"])
def test_with_no_usable_nameserver_the_error_names_the_settings_that_help(net, resolv_conf, content):
    if content is not None:
        resolv_conf.write_text(content)
    client = net.client(nameservers=[])
    error = failure(client.get, net.http())
    assert (error.code, "resolv.conf" in error.details["cause"]) == ("net.dns_failed", True)
    assert 'nameservers, or resolver = "system"' in error.message
    resolv_conf.write_text(f"nameserver {net.dns.host}\n")
    assert client.get(net.http()).body == b"hello"


@pytest.mark.parametrize(("line", "variable"), [("options edns0 use-vc", ""), ("", "use-vc")])
def test_use_vc_asks_over_tcp(net, resolv_conf, monkeypatch, line, variable):
    monkeypatch.setenv("RES_OPTIONS", variable)
    resolv_conf.write_text(f"nameserver {net.dns.host}\n{line}\n")
    datagrams = []
    net.dns.datagrams = lambda query: datagrams.append(query) or []
    assert (net.client(nameservers=[]).get(net.http()).body, datagrams) == (b"hello", [])


def test_a_first_nameserver_that_does_not_recurse_is_passed_over(net):
    with Nameserver() as first:
        first.respond = lambda query: dns.message.make_response(query, recursion_available=False)
        assert net.client(nameservers=[first.entry, net.dns.entry]).get(net.http()).body == b"hello"
        error = failure(net.client(nameservers=[first.entry]).get, net.http())
    assert (error.code, "does not recurse" in error.details["cause"]) == ("net.dns_failed", True)


def test_a_question_that_is_no_longer_awaited_is_not_sent_again(net):
    net.dns.records["a.test"] = lambda family: [SITE_ADDRESS] if family == "A" else SILENT
    assert net.client().get(net.http()).body == b"hello"
    for thread in resolver_threads():
        thread.join(10)
    assert (resolver_threads(), net.dns.questions.count(("a.test", "AAAA"))) == (set(), 1)


@pytest.mark.parametrize("resolver", ["dns", "system"])
def test_a_look_up_fails_plainly_when_no_thread_can_start(net, system, monkeypatch, resolver):
    def start(thread):
        raise RuntimeError("can't start new thread")

    client = net.client(resolver=resolver, nameservers=[net.dns.entry] * (resolver == "dns"))
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", start)
        assert failure(client.get, net.http()).code == "net.dns_failed"


@pytest.mark.claim(id="NET-3")
def test_the_system_resolver_gets_the_same_checks(net, system):
    system.update(wiki=[SITE_ADDRESS], mixed=[SITE_ADDRESS, CANARY_ADDRESS])
    system["flaky"] = socket.gaierror(socket.EAI_AGAIN, "try again")
    net.site.routes["/"] = reply("wiki")
    client = net.client(resolver="system", nameservers=[])
    assert client.get(net.http(host="wiki")).body == b"wiki"
    codes = [failure(client.get, net.http(host=host)).code for host in ("mixed", "absent", "flaky")]
    assert codes == ["net.not_public", "net.unknown_host", "net.dns_failed"]


@pytest.mark.claim(id="NET-5")
def test_stuck_system_look_ups_meet_the_deadline_and_do_not_pile_up(net, system, monkeypatch):
    monkeypatch.setattr(gate, "MAX_SYSTEM_LOOKUPS", 2)
    earlier = resolver_threads()
    system["stuck"] = release = threading.Event()
    client = net.client(resolver="system", nameservers=[], timeout=0.2)
    assert [failure(client.get, net.http(host="stuck")).code for _ in range(3)] == ["net.timeout"] * 3
    threads = resolver_threads() - earlier
    release.set()
    assert len(threads) == 2
    for thread in threads:
        thread.join()


@pytest.mark.parametrize("fault", ["no tcp", "contradiction"])
def test_a_broken_aaaa_reply_does_not_end_the_wait_for_a(net, fault):
    honest = net.dns.respond
    net.dns.records["a.test"] = [SITE_ADDRESS, "::1"]

    def datagrams(query):
        response = honest(query)
        if query.question[0].rdtype.name == "A":
            time.sleep(0.5)
        elif fault == "no tcp":
            response.flags |= dns.flags.TC
        else:
            response.set_rcode(dns.rcode.NXDOMAIN)
        return [response.to_wire()]

    net.dns.datagrams = datagrams
    net.dns.respond = lambda query: honest(dns.message.make_query("b.test", "A"))
    assert net.client().get(net.http()).body == b"hello"


def test_padding_after_a_reply_is_ignored(net):
    honest = net.dns.datagrams
    net.dns.datagrams = lambda query: [each.ljust(512, b"\0") for each in honest(query)]
    assert net.client(timeout=3).get(net.http()).body == b"hello"


def test_any_failure_of_the_system_resolver_is_a_failed_look_up(net, system):
    system["wiki"] = OSError(24, "Too many open files")
    client = net.client(resolver="system", nameservers=[])
    assert failure(client.get, net.http(host="wiki")).code == "net.dns_failed"


def test_a_closed_second_nameserver_does_not_end_the_wait_for_the_first(net, monkeypatch):
    monkeypatch.setattr(gate, "ROUND_SECONDS", (0.3, 5))
    net.dns.records["a.test"] = lambda family: [SITE_ADDRESS] if family == "A" and not time.sleep(0.5) else []
    with socket.socket(type=socket.SOCK_DGRAM) as closed:
        closed.connect((net.dns.host, net.dns.port))
        with tripwire.permit(closed.getsockname()):
            client = net.client(nameservers=[net.dns.entry, "{}:{}".format(*closed.getsockname())])
            assert client.get(net.http()).body == b"hello"
