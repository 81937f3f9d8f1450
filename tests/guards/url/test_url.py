import itertools
import json
from collections import Counter

import pytest

from safetools.errors import Refused
from safetools.guards.url import Url, parse_url

pytestmark = pytest.mark.claim(id="URL-1")
LONGEST_NAME = ".".join(["a" * 63] * 3 + ["a" * 61])


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("HTTPS://Example.ORG.:443#top", "https://example.org/"),
        ("  http://example.org:80/a/../b/%2e/c\n", "http://example.org/b/c"),
        ("http://example.org:443/", "http://example.org:443/"),
        ("http://example.org:0/", "http://example.org:0/"),
        ("http://example.org/?a=%20&b=100%", "http://example.org/?a=%20&b=100%"),
        ("http://example.org/?", "http://example.org/?"),
        ("http://example.org/@me/a:b#x#y", "http://example.org/@me/a:b"),
        ("http://例子。测试/文 件", "http://xn--fsqu00a.xn--0zwm56d/%E6%96%87%20%E4%BB%B6"),
        ("http://ｅｘａｍｐｌｅ.org/", "http://example.org/"),
        ("http://faß.test/", "http://xn--fa-hia.test/"),
        ("http://a_b.-c-.test/", "http://a_b.-c-.test/"),
        ("http://good.test\\@evil.test/", "http://good.test/@evil.test/"),
        ("http://good.test#@evil.test/", "http://good.test/"),
        ("http://a.test/x\r\nHost: b.test", "http://a.test/xHost:%20b.test"),
        (f"http://{LONGEST_NAME}./", f"http://{LONGEST_NAME}/"),
    ],
    ids=itertools.count(),
)
def test_canonical_form(text, canonical):
    assert str(parse_url(text)) == canonical


def test_parts():
    url = parse_url("https://[0::1]:8443/a?b?c#d")
    assert url == Url("https", "[::1]", 8443, "/a?b?c")
    assert (url.authority, url.origin, url.path) == ("[::1]:8443", "https://[::1]:8443", "/a")
    assert url.is_address
    assert parse_url("https://a.test").port == 443
    assert not parse_url("http://1.2.3.a4/").is_address


@pytest.mark.parametrize("host", ["127.1", "0x7f.1", "2130706433", "0177.0.0.1", "127.0.0.1.", "①②⑦.0.0.1"])
def test_old_spellings_are_addresses(host):
    url = parse_url(f"http://{host}/")
    assert (url.host, url.is_address) == ("127.0.0.1", True)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "url.invalid"),
        ("example.org/page", "url.invalid"),
        ("http://a b/", "url.invalid"),
        ("http://a.test:65536/", "url.invalid"),
        ("http://[fe80::1%25eth0]/", "url.invalid"),
        ("http://a.test/\ud800", "url.invalid"),
        ("file:///etc/passwd", "url.scheme"),
        ("ftp://a.test/", "url.scheme"),
        ("view-source:http://a.test/", "url.scheme"),
        ("http://hunter2@a.test/", "url.credentials"),
        ("http://:hunter2@a.test/", "url.credentials"),
        ("http://me:hunter2@a b/", "url.invalid"),
        ("http://a..test/", "url.host"),
        ("http://a.test../", "url.host"),
        ("http://./", "url.host"),
        ("http://a$b.test/", "url.host"),
        (f"http://{'a' * 64}.test/", "url.host"),
        (f"http://{LONGEST_NAME}a/", "url.host"),
        ("http://a.test/" + "文" * 1000, "url.too_long"),
        ("http://a.test/#" + "a" * 8192, "url.too_long"),
    ],
    ids=itertools.count(),
)
def test_refusals(text, code):
    with pytest.raises(Refused) as caught:
        parse_url(text)
    assert caught.value.code == code
    assert "hunter2" not in caught.value.message


def test_length_limit():
    longest = "http://a.test/".ljust(8192, "a")
    assert str(parse_url(longest)) == longest
    with pytest.raises(Refused, match="longer than 8192"):
        parse_url(longest + "a")


def test_agrees_with_browsers_on_the_url_standards_cases(corpus):
    refused = Counter()
    for case in json.loads((corpus / "urltestdata.json").read_text("utf-8")):
        try:
            url = parse_url(case["input"])
        except Refused as refusal:
            if not case.get("failure"):
                refused[refusal.code] += 1
                assert refusal.code == "url.host" or case["username"] or case["password"]
        else:
            assert (url.host, str(url)) == (case["hostname"], case["href"].partition("#")[0])
    assert refused == {"url.credentials": 22, "url.host": 4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.test", "That is not a valid URL. Send a whole one, such as https://example.org/page."),
        (
            "x" * 41 + ":",
            f'The scheme "{"x" * 40}…" is not supported. Start the URL with https:// or http://.',
        ),
        ("http://me@a.test", "The URL holds a user name or password. Send it without the part before the @."),
        ("http://a..test", '"a..test" is not a valid host name. Check its spelling.'),
        ("x" * 8193, "The URL is longer than 8192 characters once encoded. Send a shorter one."),
    ],
    ids=range(5),
)
def test_what_the_model_is_told(text, message):
    with pytest.raises(Refused) as caught:
        parse_url(text)
    assert caught.value.message == message
