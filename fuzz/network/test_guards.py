"""The pure guards: each has a property for what it must refuse and one for what it must accept."""

import contextlib
import ipaddress
import itertools
import json
import re
import urllib.parse
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import pytest
from hypothesis import event, example, given
from hypothesis import strategies as st

from fuzz.network import oracles
from fuzz.network import strategies as make
from safetools import Registry, fetch_tool
from safetools.errors import Refused
from safetools.gates.http import HttpClient
from safetools.gates.http.cookies import Cookies
from safetools.guards.address import check_address, check_answers, check_not_own
from safetools.guards.admission import Admission
from safetools.guards.url import parse_url
from safetools.guards.url.redirect import follow
from safetools.guards.url.request import Request
from testbed.toys import toy

STATUSES = st.sampled_from([301, 302, 303, 307, 308])


def verdict(func, *args):
    try:
        func(*args)
        code = "accepted"
    except Refused as refusal:
        code = refusal.code
    event(code)
    return code


def judge(url, **settings):
    """`destination` does no I/O."""
    return verdict(HttpClient(**settings).destination, url)


@pytest.mark.claim(id="NET-1")
@given(make.other_addresses, st.data())
def test_no_spelling_of_an_internal_address_passes(address, data):
    assert verdict(check_address, str(address)) == "net.not_public"
    assert judge(f"http://{data.draw(make.spellings(address))}/") == "net.not_public"


@pytest.mark.claim(id="NET-1")
@given(make.public_addresses, st.data())
def test_every_spelling_of_a_public_address_passes(address, data):
    url = f"http://{data.draw(make.spellings(address))}/"
    assert verdict(check_address, str(address)) == judge(url) == "accepted"
    assert ip_address(parse_url(url).host.strip("[]")) == address


@pytest.mark.claim(id="NET-2")
@given(st.sampled_from(oracles.METADATA).map(ip_address), st.integers(1, 32), st.data())
def test_no_wider_block_opens_a_metadata_address(address, bits, data):
    form = data.draw(st.just(address) | make.wrapped(st.just(address))) if address.version == 4 else address
    blocks = [ip_network(each).supernet(bits) for each in (address, form)]
    assert verdict(check_address, str(form), blocks) == "net.not_public"
    assert verdict(check_address, str(form), [ip_network(address)]) == "accepted"


@pytest.mark.claim(id="NET-3")
@given(st.lists(make.public_addresses, min_size=1, max_size=5), make.other_addresses, st.integers(0, 5))
def test_one_bad_answer_anywhere_refuses_the_name(good, bad, position):
    assert verdict(check_answers, list(map(str, good))) == "accepted"
    good.insert(position, bad)
    assert verdict(check_answers, list(map(str, good))) == "net.not_public"


@pytest.mark.claim(id="URL-1")
@given(make.url_soup)
def test_an_accepted_url_has_only_one_reading(text):
    if verdict(parse_url, text) == "accepted":
        url = parse_url(text)
        assert parse_url(str(url)) == url
        assert re.fullmatch(r"https?://[a-z0-9_.:\[\]-]+/[!\"$-~]*", str(url))
        other = urlsplit(str(url))
        assert (other.hostname, other.username) == (url.host.strip("[]"), None)
        assert other.port in (url.port, None)


@pytest.mark.claim(id="URL-1")
@given(make.names, st.lists(make.segments, max_size=4), make.queries, st.data())
def test_an_honest_url_keeps_its_host_path_and_query(name, segments, query, data):
    target = f"/{'/'.join(segments)}?{query}"
    text = f"https://{data.draw(make.disguises(name))}{target}#part"
    assert judge(text) == "accepted"
    assert str(parse_url(text)) == f"https://{name}{target}"


@pytest.mark.claim(id="URL-2")
@given(make.names, make.labels, st.data())
def test_host_rules_match_whole_labels_in_any_spelling(name, label, data):
    rules = [data.draw(make.disguises(name)), f"*.{name}"]
    for host in (name, f"{label}.{name}"):
        url = f"http://{data.draw(make.disguises(host))}/"
        assert (judge(url, allow=rules), judge(url, deny=rules)) == ("accepted", "url.denied")
    for host in (label + name, f"{name}.x{label}", f"x.example/{name}", f"x.example\\@{name}"):
        url = f"http://{host}/"
        assert (judge(url, allow=rules), judge(url, deny=rules)) == ("url.not_allowed", "accepted")


@pytest.mark.claim(id="URL-2")
@given(make.segments, make.segments, make.parents)
def test_a_prefix_cannot_be_left_or_entered_sideways(folder, other, parent):
    prefix = f"https://a.test/{folder}"
    assert judge(f"{prefix}/{other}", allow=[prefix]) == "accepted"
    assert judge(prefix + other, allow=[prefix]) == "url.not_allowed"
    assert judge(f"{prefix}/{parent}{folder}{other}", allow=[prefix]) == "url.not_allowed"
    assert judge(f"https://a.test/{other}/{parent}{folder}/", deny=[prefix]) == "url.denied"


PIECES = ["/", "x", "..", ".", ";", "%3b", "%253b", "%2f", "%252f", "%5c", "%255c", "%2e"]
NOISE = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
SERVERS = sorted(set(itertools.permutations(["decode"] * 3 + ["drop parameters", "turn backslashes"])))


@pytest.mark.claim(id="URL-2")
@given(NOISE, NOISE, NOISE)
@example(";%2fx", "", "")
@example("", "%3b%252fx;%255c", "")
def test_no_server_finds_a_denied_folder_in_an_accepted_path(before, between, after):
    url = parse_url(f"https://a.test/{before}/a{between}/b{after}")
    if judge(str(url), deny=["https://a.test/a/b/"]) == "accepted":
        for steps, count in itertools.product(SERVERS, range(6)):
            assert oracles.served_path(url.path, steps[:count])[:2] != ["a", "b"]


@pytest.mark.claim(id="REDIR-1")
@pytest.mark.claim(id="REDIR-2")
@pytest.mark.claim(id="REDIR-3")
@given(STATUSES, make.url_soup, make.segments)
def test_no_location_downgrades_or_carries_a_key_away(status, location, header):
    first = Request("POST", parse_url("https://a.test/"), {f"x-{header.lower()}": "key"}, b"data")
    if verdict(follow, first, status, location, 0, 10) == "accepted":
        after = follow(first, status, location, 0, 10)
        parts = urlsplit(str(after.url))
        assert parts.scheme == "https"
        assert after.headers == (first.headers if parts.netloc == "a.test" else {})
        assert parts.netloc == "a.test" or (after.method, after.body) == ("GET", None)


@pytest.mark.claim(id="REDIR-1")
@given(STATUSES, st.sampled_from(["https://", "//"]), make.names, make.segments, st.integers(0, 9))
def test_an_honest_redirect_is_followed(status, start, name, segment, followed):
    first = Request("GET", parse_url("https://a.test/"), {}, None)
    arguments = (first, status, f"{start}{name}/{segment}", followed, 10)
    assert verdict(follow, *arguments) == "accepted"
    assert str(follow(*arguments).url) == f"https://{name}/{segment}"


@pytest.mark.claim(id="REDIR-1")
@given(STATUSES, make.names, st.sampled_from(["", ":80", ":443", ":8080"]), make.segments, st.booleans())
def test_a_redirect_to_http_stays_at_its_https_origin_or_is_refused(status, name, port, segment, same_host):
    first = Request("GET", parse_url(f"https://{name}:8443/"), {}, None)
    arguments = (first, status, f"http://{'' if same_host else 'x.'}{name}{port}//b.test/{segment}", 0, 10)
    assert verdict(follow, *arguments) == ("accepted" if same_host else "net.downgrade")
    assert not same_host or str(follow(*arguments).url) == f"https://{name}:8443//b.test/{segment}"


@pytest.mark.claim(id="REDIR-4")
@pytest.mark.filterwarnings("error")
@given(
    st.sampled_from(["Domain=", "Expires=", "Expires=1 Jan ", "Max-Age=", "Path="]),
    make.url_soup | make.names,
)
def test_no_attribute_sends_a_cookie_to_another_site(attribute, value):
    jar, source = Cookies(), parse_url("https://www.a.test/")
    jar.store(source, ["plain=1", f"k=v; {attribute}{value}"])
    assert "plain=1" in jar.header_for(source)
    assert jar.header_for(parse_url("https://b.test/")) == jar.header_for(parse_url("https://aa.test/")) == ""


COOKIE_HOSTS = [
    "a.test",
    "www.a.test",
    "aa.test",
    "test",
    "test.local",
    "x.a.test.local",
    "a.local",
    "b.local",
]
COOKIE_HOSTS += ["8.8.8.8", "9.9.8.8", "[2001:db8::1]"]


@pytest.mark.claim(id="REDIR-4")
@given(st.sampled_from(COOKIE_HOSTS), st.sampled_from([*COOKIE_HOSTS, "", "local", "8.8"]))
@example("x.a.test.local", "a.test")
@example("test", "")
def test_a_cookie_reaches_just_the_hosts_that_rfc_6265_names(source, domain):
    def within(host):
        return host == domain or ("." in domain and not host[-1].isdigit() and host.endswith(f".{domain}"))

    jar = Cookies()
    jar.store(parse_url(f"https://{source}/"), [f"k=v; Domain={domain}"])
    reached = {host for host in COOKIE_HOSTS if jar.header_for(parse_url(f"https://{host}/"))}
    event("accepted" if reached else "skipped")
    assert reached == (
        {each for each in COOKIE_HOSTS if within(each) and within(source)} if domain else {source}
    )


LOOPBACK_PEERS = st.ip_addresses(network="127.0.0.0/8") | st.ip_addresses(network="::ffff:127.0.0.0/104")


@pytest.mark.claim(id="MCP-4")
@given(st.ip_addresses() | LOOPBACK_PEERS, st.sampled_from(["accept", "via", "forwarded", "x-forwarded-for"]))
@example(ip_address("::1"), "accept")
@example(ip_address("64:ff9b::127.0.0.1"), "accept")
def test_without_a_token_only_this_machine_is_admitted(peer, header):
    number = int(peer) if peer.version == 4 else int(peer) - (0xFFFF << 32)
    is_local = number >> 24 == 127 or peer == ip_address("::1")
    assert Admission(None, ()).admits(str(peer), {header: "x"}) == (is_local and header == "accept")


@pytest.mark.claim(id="MCP-4")
@given(st.from_regex(r"[!-~]{16,40}", fullmatch=True), st.integers(0, 40), st.text("aé!", max_size=2))
def test_with_a_token_only_that_token_is_admitted(token, kept, added):
    sent = token[:kept] + added
    assert Admission(token, ()).admits("127.0.0.1", {"authorization": f"Bearer {sent}"}) == (sent == token)


@pytest.mark.claim(id="NET-8")
@given(st.lists(st.ip_addresses(v=4), min_size=1, max_size=3), st.data())
def test_an_own_address_is_refused_unless_listed(addresses, data):
    own, listed = (data.draw(st.sets(st.sampled_from(addresses))) for _ in range(2))
    wrapped = [
        ipaddress.ip_address(f"64:ff9b::{each}") if data.draw(st.booleans()) else each for each in addresses
    ]
    with pytest.raises(Refused) if own - listed else contextlib.nullcontext():
        check_not_own(wrapped, [ipaddress.ip_network(each) for each in listed], own.__contains__)
    event("net.not_public" if own - listed else "accepted")


@pytest.mark.claim(id="MASK-2")
@given(
    st.sampled_from(["Authorization", "X-Anything", "Cookie"]),
    st.sampled_from(["{}", "Bearer {}", "token {}"]),
    st.text("abcXYZ019+/=_-", min_size=16, max_size=40),
    st.sampled_from([str, json.dumps, urllib.parse.quote, lambda text: json.dumps(text).replace("/", "\\/")]),
)
def test_no_echo_of_a_header_shows_its_credential(name, form, token, escape):
    value = f"a=1; id={token}" if name == "Cookie" else form.format(token)
    fetch = fetch_tool(headers={"https://a.example": {name: value}})
    shown = Registry([fetch, toy(result=escape(token))]).call("toy")
    event("accepted")
    assert shown.strip('"') == "⟦secret⟧"
