import dataclasses
import pickle
import subprocess
import sys

import pytest

from safetools.errors import ConfigError
from safetools.gates.http import HttpClient, HttpKeywords, HttpSettings
from safetools.guards.flow.state import Destination
from testbed.network import failure


def test_defaults():
    found = HttpSettings()
    assert (found.timeout, found.max_bytes, found.max_redirects) == (20, 5_000_000, 10)
    assert found.ports == (80, 443, 8000, 8080, 8443)
    assert (found.allow, found.allow_networks, found.proxy, found.resolver) == (None, (), None, "dns")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("allow", "a.test"),
        ("deny", ["*"]),
        ("trusted", [1]),
        ("ports", []),
        ("ports", [65536]),
        ("ports", ["80"]),
        ("allow_networks", ["10.1.2.3/8"]),
        ("allow_networks", ["a.test"]),
        ("nameservers", ["dns.test"]),
        ("nameservers", ["127.0.0.1:0"]),
        ("nameservers", ["127.0.0.1/8"]),
        ("resolver", "hosts"),
        ("timeout", 0),
        ("max_bytes", 0),
        ("max_redirects", -1),
        ("ca_file", "missing.pem"),
        ("ca_file", sys.executable),
        ("user_agent", "a\r\nb: c"),
        ("proxy", "socks5://me:hunter2@a.test"),
        ("proxy", "http://me:hunter2@a.test/path"),
        ("proxy", "http://me:hunter2@"),
        ("proxy_resolves_names", True),
        ("headers", ["hunter2"]),
        ("headers", {"Authorization": "hunter2"}),
        ("headers", {"https://a.test/path": {"X-Key": "hunter2"}}),
        ("headers", {"https://a.test": "hunter2"}),
        ("headers", {"https://a.test": {"X-Key": "hunter2\n"}}),
        ("headers", {"https://a.test": {"Host": "b.test"}}),
    ],
)
def test_a_wrong_value_names_its_key_and_no_secret(key, value):
    with pytest.raises(ConfigError, match=key) as caught:
        HttpSettings(**{key: value})
    assert "hunter2" not in str(caught.value)


def test_nameservers():
    entries = ["127.0.0.1", "127.0.0.1:5353", "::1", "[::1]:5353"]
    parsed = HttpSettings(nameservers=entries).parsed.nameservers
    assert parsed == [("127.0.0.1", 53), ("127.0.0.1", 5353), ("::1", 53), ("::1", 5353)]
    with pytest.raises(ConfigError, match="nameservers cannot"):
        HttpSettings(nameservers=entries, resolver="system")


def test_settings_are_copied_and_keep_secrets_out_of_repr():
    allow = ["a.test"]
    found = HttpSettings(
        allow=allow, proxy="http://me:hunter2@p.test", headers={"HTTPS://A.test:443/": {"X-Key": "hunter2"}}
    )
    allow.append("b.test")
    assert found.allow == ("a.test",)
    assert found.headers == {"https://a.test": {"x-key": "hunter2"}}
    assert "hunter2" not in repr(found)
    assert {found} == {pickle.loads(pickle.dumps(found)), dataclasses.replace(found)}


@pytest.mark.claim(id="URL-2")
def test_destination_is_a_verdict_from_the_settings_alone():
    client = HttpClient(allow=["*.a.test", "10.0.0.1"], trusted=["https://api.a.test/v1/", "b.test"])
    assert client.destination("HTTP://www.a.test/x#y") == Destination(
        "http://www.a.test/x", "http://www.a.test", plain_get=True, trusted=False
    )
    assert client.destination("https://api.a.test/v1/x", "post")[2:4] == (False, True)
    assert not client.destination("https://api.a.test/v1/..%2fx").trusted
    assert failure(client.destination, "https://b.test/").code == "url.not_allowed"
    assert failure(client.destination, "https://10.0.0.1/").code == "net.not_public"
    assert failure(client.destination, "https://www.a.test:22/").code == "url.port"


def test_building_a_client_imports_nothing_heavy():
    code = (
        "import sys; from safetools.gates.http import HttpClient;"
        "HttpClient(allow=['a.test']).destination('http://a.test');"
        "print(sorted({'urllib3', 'dns', 'ssl'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_the_typed_keywords_are_the_settings():
    fields = {field.name: field.type for field in dataclasses.fields(HttpSettings) if field.init}
    assert HttpKeywords.__annotations__ == fields
