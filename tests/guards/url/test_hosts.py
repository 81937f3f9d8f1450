import pytest

from safetools.errors import ConfigError
from safetools.guards.url import parse_url
from safetools.guards.url.hosts import check_rules, forbids, parse_rule, permits
from testbed.network import failure

pytestmark = pytest.mark.claim(id="URL-2")
INSIDE, OUTSIDE, DOUBTFUL = (True, True), (False, False), (False, True)


@pytest.mark.parametrize(
    ("entry", "url", "verdicts"),
    [
        ("a.test", "https://A.TEST.:8443/x/..%2fy", INSIDE),
        ("A.Test./", "http://a.test/", INSIDE),
        ("例子.test", "http://xn--fsqu00a.test/", INSIDE),
        ("a.test", "http://www.a.test/", OUTSIDE),
        ("a.test", "http://a.test.b.test/", OUTSIDE),
        ("*.a.test", "http://x.y.a.test/", INSIDE),
        ("*.a.test", "http://a.test/", OUTSIDE),
        ("*.a.test", "http://aa.test/", OUTSIDE),
        ("a.test:443", "https://a.test/", INSIDE),
        ("a.test:80", "http://a.test:8080/", OUTSIDE),
        ("HTTPS://a.test", "https://a.test/x", INSIDE),
        ("https://a.test", "http://a.test:443/", DOUBTFUL),
        ("https://a.test", "https://a.test:8443/", DOUBTFUL),
        ("https://a.test:8443", "https://a.test:8443/", INSIDE),
        ("https://a.test:8443", "https://a.test/", OUTSIDE),
        ("https://*.a.test/docs/", "https://x.a.test/docs/y", INSIDE),
        ("https://a.test/docs/", "https://a.test/docs?next=/../x", INSIDE),
        ("https://a.test/docs", "https://a.test/%64ocs/group%2Fproject", INSIDE),
        ("https://a.test/文档/", "https://a.test/%e6%96%87%e6%a1%a3/x", INSIDE),
        ("https://a.test/docs", "https://a.test/docs-private", OUTSIDE),
        ("https://a.test/docs/v1", "https://a.test/docs/", OUTSIDE),
        ("https://a.test/docs/", "https://a.test/docs/%2e%2e/admin", OUTSIDE),
        ("https://a.test/docs/", "https://a.test/docs/..%2fadmin", DOUBTFUL),
        ("https://a.test/docs/", "https://a.test/docs/..%5Cadmin", DOUBTFUL),
        ("https://a.test/docs/", "https://a.test/docs/..;x;y/admin", DOUBTFUL),
        ("https://a.test/docs/", "https://a.test/docs/..%20/admin", DOUBTFUL),
        ("https://a.test/docs/", "https://a.test/docs/%25252e%25252e/admin", DOUBTFUL),
        ("https://a.test/docs/", "https://a.test/DOCS/", DOUBTFUL),
        ("https://a.test/docs/", "https://a.test//docs/", DOUBTFUL),
        ("https://a.test/docs/", "https://a.test/.%2fdocs%2fx", DOUBTFUL),
        ("https://a.test/a/b/", "https://a.test/a/x/..%2fb/", DOUBTFUL),
        ("https://a.test/a/", "https://a.test/x/..%2fa/b/..%252f..%252f/..%2f", DOUBTFUL),
        ("https://a.test/a/", "https://a.test/x/..%2fa%2f%2f..%2fb", DOUBTFUL),
        ("https://a.test/a/", "https://a.test/;%2fx/a/b", DOUBTFUL),
        ("https://a.test/a/b/", "https://a.test/a;x%5cy/b", DOUBTFUL),
        ("https://a.test/a/b/", "https://a.test/a%3bx%252fy/b", DOUBTFUL),
        ("https://a.test/a/b/", "https://a.test/a%25253bx%25255cy/b", DOUBTFUL),
        ("https://a.test/a/b/", "https://a.test/a;x%5cb", DOUBTFUL),
        ("https://a.test/a/", "https://a.test/x;v=1/a/1..2/...", OUTSIDE),
        ("https://a.test/a/b/", "https://a.test/a%2525253bx/b", OUTSIDE),
        ("https://a.test/a/b/", "https://a.test/a%3b;%252fx%5cb", DOUBTFUL),
        ("https://a.test/a/b/", "https://a.test/a;x%2fy;z/b", DOUBTFUL),
        ("https://a.test/a/", "https://a.test/x%2fy;v=1/z", OUTSIDE),
        ("https://a.test/%FE/", "https://a.test/%FF/", DOUBTFUL),
        ("8.8.8.8", "http://0x8080808/", INSIDE),
        ("8.8.8.8", "http://[::ffff:8.8.8.8]/", DOUBTFUL),
        ("[64:ff9b::8.8.8.8]", "http://8.8.8.8/", DOUBTFUL),
        ("[2606:4700::1]", "http://[2606:4700:0::1]:8080/", INSIDE),
    ],
)
def test_a_doubtful_url_is_neither_permitted_nor_let_past_deny(entry, url, verdicts):
    rule, url = parse_rule("allow", entry), parse_url(url)
    assert (permits(rule, url), forbids(rule, url)) == verdicts


@pytest.mark.parametrize(
    "entry",
    [
        *("*", "*a.test", "a.*.test", ".a.test", "*.8.8.8.8", "10.0.0.0/8", "a.test/docs", "a.test, b.test"),
        *("ftp://a.test", "https://a.test/docs/*", "https://a.test/?q=1", "me@a.test", "a.test:x"),
    ],
)
def test_an_entry_that_would_not_mean_what_it_seems_is_an_error(entry):
    with pytest.raises(ConfigError) as caught:
        parse_rule("deny", entry)
    forms = '"example.org", "*.example.org" or "https://example.org/docs/"'
    assert str(caught.value) == f"each entry of deny must be like {forms}, not {entry!r}"


@pytest.mark.parametrize(
    ("url", "code", "setting", "message"),
    [
        ("http://www.a.test:22/", "url.port", "ports", "Port 22 is not allowed. Use one of: 80, 443."),
        ("http://bad.a.test/", "url.denied", "deny", '"http://bad.a.test/" is blocked. Use another source.'),
        (
            "http://b.test/",
            "url.not_allowed",
            "allow",
            '"http://b.test/" is not among the allowed sites. Use one that is.',
        ),
    ],
)
def test_each_list_refuses_with_its_own_code(url, code, setting, message):
    lists = [80, 443], [parse_rule("allow", "*.a.test")], [parse_rule("deny", "bad.a.test")]
    check_rules(parse_url("http://www.a.test/"), *lists)
    refusal = failure(check_rules, parse_url(url), *lists)
    assert (refusal.code, refusal.details, refusal.message) == (code, {"setting": setting}, message)


def test_no_allow_list_is_any_host_and_an_empty_one_is_none():
    url = parse_url("http://a.test/")
    check_rules(url, [80], None, [])
    assert failure(check_rules, url, [80], [], []).code == "url.not_allowed"
