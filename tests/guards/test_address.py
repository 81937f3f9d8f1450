import csv
import re
from ipaddress import ip_address, ip_network

import pytest

from fuzz.network import oracles
from safetools.errors import Refused
from safetools.guards.address import METADATA, TABLE, check_address, check_answers, check_host
from safetools.guards.url import parse_url
from testbed.network import failure

EVERYTHING = [ip_network("0.0.0.0/0"), ip_network("::/0")]


def accepts(address, *networks):
    try:
        check_address(str(address), [ip_network(each) for each in networks])
    except Refused as refusal:
        assert refusal.code == "net.not_public"
        return False
    return True


def edges(blocks):
    """A verdict changes only at an edge, so agreeing at every edge of two tables is agreeing everywhere."""
    blocks = [ip_network(block) for block in blocks]
    found = [
        each for block in blocks for each in oracles.around(block.version, map(int, (block[0], block[-1])))
    ]
    wrapped = [
        prefix + int(each)
        for each in found
        if each.version == 4
        for prefix in (oracles.MAPPED, oracles.NAT64)
    ]
    return found + oracles.around(6, wrapped)


@pytest.mark.claim(id="NET-1")
def test_table_equals_the_oracle_as_intervals():
    for address in edges([*TABLE, *oracles.EDGES]):
        assert accepts(address) == oracles.is_public(address), address


def test_table_equals_the_iana_registries_as_intervals(corpus):
    reachable = {}
    for version in (4, 6):
        with (corpus / f"iana-ipv{version}-special-registry-1.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                for block in re.findall(r"[0-9a-f.:]+/\d+", row["Address Block"]):
                    reachable[ip_network(block)] = row["Globally Reachable"] == "True"
    assert len(reachable) == 51
    stricter = ["224.0.0.0/4", "168.63.129.16/32", "::/3", "4000::/2", "8000::/1"]

    def expected(address):
        if address in ip_network("::ffff:0:0/96") or address in ip_network("64:ff9b::/96"):
            return expected(ip_address(address.packed[-4:]))
        if any(address in ip_network(block) for block in stricter):
            return False
        holders = [block for block in reachable if address in block]
        return not holders or reachable[max(holders, key=lambda block: block.prefixlen)]

    for address in edges([*reachable, *stricter, *TABLE]):
        assert accepts(address) == expected(address), address


@pytest.mark.parametrize(
    ("text", "connect_to"),
    [
        ("8.8.8.8", "8.8.8.8"),
        ("[2606:4700::1111]", "2606:4700::1111"),
        ("::ffff:8.8.8.8", "8.8.8.8"),
        ("64:ff9b::8.8.8.8", "64:ff9b::808:808"),
        ("2606:4700::a9fe:a9fe", "2606:4700::a9fe:a9fe"),
    ],
)
def test_the_address_to_connect_to(text, connect_to):
    assert check_address(text) == ip_address(connect_to)


@pytest.mark.claim(id="NET-1")
@pytest.mark.parametrize("text", ["", "a.test", "127.1", "010.8.8.8", "8.8.8.8 ", "[8.8.8.88", "88.8.8.8]"])
def test_only_standard_notation_is_an_address(text):
    refusal = failure(check_address, text)
    assert (refusal.code, refusal.message) == ("net.bad_address", f'"{text}" is not an IP address.')


@pytest.mark.parametrize(
    ("address", "kind"),
    [
        ("198.18.0.7", "benchmarking, as used by VPNs for stand-in addresses"),
        ("100.101.102.103", "shared, as used by Tailscale and carrier NAT"),
        ("fe80::1%eth0", "link-local"),
    ],
)
def test_the_log_gets_the_address_and_the_setting_and_the_model_neither(address, kind):
    refusal = failure(check_address, address)
    assert refusal.details == {"address": address, "kind": kind, "setting": "allow_networks"}
    assert refusal.message == "The host is not on the public internet. Only public sites can be fetched."


@pytest.mark.claim(id="NET-1")
def test_allow_networks_opens_just_its_blocks():
    inside = ["198.18.0.0", "198.19.255.255", "::ffff:198.18.0.1", "64:ff9b::198.18.0.1", "8.8.8.8"]
    assert all(accepts(each, "10.0.0.0/8", "198.18.0.0/15") for each in inside)
    assert not accepts("10.2.0.0", "10.1.0.0/16")
    assert not accepts("64:ff9b::10.0.0.1", "::/0")
    assert not accepts("::ffff:10.0.0.1", "::/0")


@pytest.mark.claim(id="NET-2")
@pytest.mark.parametrize(
    "address",
    [
        *oracles.METADATA,
        *(block.partition("/")[0] for block, kind in TABLE.items() if kind == METADATA),
        "fd00:c1::a9fe:a9fe",
        "fe80::a9fe:a9fe",
        "64:ff9b:1::169.254.169.254",
    ],
)
def test_only_its_exact_address_opens_a_metadata_service(address):
    assert not accepts(address, *EVERYTHING, ip_network(address).supernet())
    assert accepts(address, address)


@pytest.mark.claim(id="NET-3")
@pytest.mark.parametrize("position", range(3))
def test_one_bad_answer_refuses_all(position):
    answers = ["8.8.8.8", "2606:4700::1111"]
    assert check_answers(answers) == [ip_address(each) for each in answers]
    answers.insert(position, "10.0.0.1")
    assert failure(check_answers, answers).details["address"] == "10.0.0.1"
    assert len(check_answers(answers, [ip_network("10.0.0.1")])) == 3


@pytest.mark.claim(id="NET-1")
@pytest.mark.parametrize("host", ["localhost", "LOCALHOST.", "app.localhost"])
def test_localhost_needs_no_look_up(host):
    url = parse_url(f"http://{host}/")
    assert failure(check_host, url).details["address"] == "127.0.0.1"
    assert check_host(url, [ip_network("127.0.0.0/8")]) == [ip_address("127.0.0.1")]
    assert check_host(url, [ip_network("::1")]) == [ip_address("::1")]
    assert check_host(url, EVERYTHING) == [ip_address("127.0.0.1"), ip_address("::1")]


def test_other_names_are_left_to_the_resolver():
    assert check_host(parse_url("http://localhost.a.test/")) == []
    assert check_host(parse_url("http://notlocalhost/")) == []
    assert check_host(parse_url("http://10.1/"), EVERYTHING) == [ip_address("10.0.0.1")]
