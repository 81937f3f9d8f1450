import pytest

from safetools.gates.http.cookies import Cookies
from safetools.guards.url import parse_url

pytestmark = pytest.mark.claim(id="REDIR-4")


def sent(lines, to="https://www.a.test/dir/next", source="https://www.a.test/dir/page"):
    jar = Cookies()
    jar.store(parse_url(source), lines)
    return list(filter(None, jar.header_for(parse_url(to)).split("; ")))


@pytest.mark.parametrize(
    ("attributes", "to", "is_sent"),
    [
        ("", "https://www.a.test/dir", True),
        ("", "https://www.a.test:8443/dir/x?y", True),
        ("", "https://www.a.test/directory", False),
        ("", "https://x.www.a.test/dir/", False),
        ("", "https://a.test/dir/", False),
        ("; Path=/", "https://www.a.test/x", True),
        ("; Path=nonsense", "https://www.a.test/dir/x", True),
        ("; DOMAIN = .A.test", "https://a.test/dir/", True),
        ("; Domain=a.test", "https://other.a.test/dir/", True),
        ("; Domain=www.a.test", "https://x.www.a.test/dir/", True),
        ("; Domain=a.test", "https://aa.test/dir/", False),
        ("; Domain=b.test", "https://b.test/dir/", False),
        ("; Domain=test", "https://b.test/dir/", False),
        ("; Secure", "https://www.a.test/dir/", True),
        ("; Secure", "http://www.a.test/dir/", False),
        ("", "http://www.a.test/dir/", True),
    ],
)
def test_scope(attributes, to, is_sent):
    assert sent(["k=v" + attributes], to) == (["k=v"] if is_sent else [])


def test_an_address_has_no_parent_domain():
    assert sent(["k=v; Domain=8.8"], "http://8.8.8.8/", "http://8.8.8.8/") == []
    assert sent(["k=v"], "http://8.8.8.8/x", "http://8.8.8.8/") == ["k=v"]


@pytest.mark.parametrize(
    ("attributes", "lives"),
    [
        ("Max-Age=100", True),
        ("Max-Age=0", False),
        ("Max-Age=-1", False),
        ("Max-Age=soon", True),
        ("Expires=Fri, 01 Jan 2100 00:00:00 GMT", True),
        ("Expires=Sun, 09-Sep-2001 01:46:40 GMT", False),
        ("Expires=Thu, 01-Jan-70 00:00:01 GMT", False),
        ("expires=Mon, 01 Jan 0001 00:00:00 GMT", False),
        ("Expires=Mon, 01 Jan 1900 00:00:00 GMT", False),
        ("Expires=Thu Jan  1 00:00:00 1970", False),
        ("Expires=Thu, 01 Jan 1970 00:00:00 GMT; Max-Age=500", True),
        ("Expires=Thu, 01 Jan 99999 00:00:00 GMT", True),
        ("Expires=Thu, 01 Jax 1970 00:00:00 GMT", True),
        pytest.param("Max-Age=" + "9" * 400, True, id="enormous"),
        ("Version=1; Port=1; HttpOnly; SameSite=Lax", True),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_later_cookie_replaces_or_deletes(attributes, lives):
    assert sent(["k=old", f"k=new; {attributes}"]) == (["k=new"] if lives else [])


def test_unfit_lines_are_skipped_and_the_longest_path_goes_first():
    lines = ["bare", "=v", "c=\x01", "d=1; Domain=b.test", "X=X", "k=1; Path=/", " k = a=b\xa0 "]
    assert sent(lines) == ["X=X", "k=a=b\xa0", "k=1"]


@pytest.mark.parametrize("value", ["你".encode().decode("latin-1"), "\x85", '"a b"', '{"a":1,"b":2}', ""])
def test_a_value_goes_back_byte_for_byte(value):
    assert sent([f"k={value}; Path=/"]) == [f"k={value}"]


def test_limits():
    longest = "k=".ljust(4096, "v")
    assert sent([longest, "x" + longest]) == [longest]
    many = [f"k{number}=v" for number in range(51)]
    assert sent([*many, "k49=new"]) == [*many[:49], "k49=new"]


def test_the_callers_cookies_go_first_unless_renewed():
    jar, url = Cookies(), parse_url("https://a.test/")
    assert jar.header_for(url) == ""
    jar.store(url, ["id=new=="])
    assert jar.header_for(url, "a=1;id=old=; b=2 3") == "a=1; b=2 3; id=new=="
