import pytest

from safetools import ConfigError
from safetools.guards.admission import Admission, needs_token

TOKEN = "0123456789abcdef"

pytestmark = pytest.mark.claim(id="MCP-4")


@pytest.mark.parametrize("host", ["127.0.0.1", "127.8.8.8", "::1", "[::1]", "::ffff:127.0.0.1", "LocalHost"])
def test_loopback_needs_no_token(host):
    assert not needs_token([host])
    assert Admission(None, ()).admits(host, {"accept": "*/*"})


@pytest.mark.parametrize("host", ["", "0.0.0.0", "::", "192.0.2.1", "localhost.example", "127.0.0.1.example"])
def test_anywhere_else_does(host):
    assert needs_token(["127.0.0.1", host])
    assert not Admission(None, ()).admits(host, {})


def test_an_unknown_peer_is_not_this_machine():
    assert not Admission(None, ()).admits(None, {})


@pytest.mark.parametrize("header", ["forwarded", "x-forwarded-for", "x-real-ip", "via"])
def test_nor_is_one_that_came_through_a_proxy(header):
    assert not Admission(None, ()).admits("127.0.0.1", {header: ""})


@pytest.mark.parametrize(
    ("sent", "is_admitted"),
    [
        (f"Bearer {TOKEN}", True),
        (f"bearer  {TOKEN} ", True),
        (f"Basic {TOKEN}", False),
        (f"Bearer {TOKEN[:-1]}", False),
        (f"Bearer {TOKEN}é", False),
        (TOKEN, False),
        (None, False),
    ],
)
@pytest.mark.parametrize("peer", ["127.0.0.1", "192.0.2.1"])
def test_with_a_token_the_peer_makes_no_difference(peer, sent, is_admitted):
    headers = {"authorization": sent} if sent else {}
    assert Admission(TOKEN, ()).admits(peer, headers) is is_admitted


def test_loopback_is_among_the_names_that_it_answers_to():
    assert Admission(TOKEN, ["a.example"]).hosts == ("127.0.0.1", "localhost", "[::1]", "a.example")
    assert Admission(None, ["127.0.0.2"]).hosts[-1] == "127.0.0.2"


@pytest.mark.parametrize(
    ("token", "hosts", "message"),
    [
        (None, ["a.example"], "a.example is not loopback, so a bearer token is needed"),
        (
            TOKEN,
            ["*.example"],
            "A host must be a name or an address, with no scheme, port or wildcard, not '*.example'",
        ),
        (TOKEN, "a", "hosts must be a list, such as ['a'], not 'a'"),
        (TOKEN[:-1], [], "The token must be at least 16 ASCII characters, with no spaces"),
    ],
)
def test_mistakes(token, hosts, message):
    with pytest.raises(ConfigError) as caught:
        Admission(token, hosts)
    assert str(caught.value) == message
