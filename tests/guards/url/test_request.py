import pytest

from safetools.guards.url import parse_url
from safetools.guards.url.request import Request, check_headers, check_method, headers_for
from testbed.network import failure

pytestmark = pytest.mark.claim(id="URL-1")


def test_ordinary_methods_and_headers_pass():
    assert [check_method(each) for each in ("get", "PROPFIND")] == ["GET", "PROPFIND"]
    assert check_headers({"X-Key": "a\tb ~", "Accept": ""}) == {"x-key": "a\tb ~", "accept": ""}


@pytest.mark.parametrize("method", ["", "GET /x", "GET\n", "connect", "TRACE", "TRACK"])
def test_refused_methods(method):
    assert failure(check_method, method).code == "net.method"


@pytest.mark.parametrize(
    "name",
    [
        "Host",
        "Content-Length",
        "Transfer-Encoding",
        "Connection",
        "Upgrade",
        "Proxy-Authorization",
        "a:b",
        "",
    ],
)
def test_refused_header_names(name):
    assert failure(check_headers, {name: "x"}).code == "net.header"


@pytest.mark.parametrize("value", ["hunter2\r\nHost: b", "hunter2\n", "hunter2\0", "hunter2\x7f", "hunter2é"])
def test_refused_header_values_are_not_repeated(value):
    refusal = failure(check_headers, {"X-Key": value})
    assert refusal.code == "net.header"
    assert "hunter2" not in refusal.message


def test_what_the_model_is_told():
    name, shown = "x" * 40, f'"{"x" * 40}…"'
    refusals = [
        failure(check_method, name + " "),
        failure(check_headers, {name + " ": ""}),
        failure(check_headers, {name + "x": "\n"}),
    ]
    assert [each.message for each in refusals] == [
        f"The method {shown} is not allowed. Use one such as GET or POST.",
        f"The header {shown} cannot be set. Leave it out.",
        f"The value of the header {shown} must be one line of ASCII.",
    ]


@pytest.mark.claim(id="REDIR-2")
def test_a_hop_gets_the_defaults_then_the_callers_headers_then_those_of_its_origin():
    by_origin = {"https://a.test:8443": {"x-key": "operator"}}

    def sent(url, headers):
        return headers_for(Request("GET", parse_url(url), headers, None), "agent", by_origin)

    usual = {"host": "a.test", "user-agent": "agent", "accept": "*/*", "accept-encoding": "gzip, deflate"}
    assert sent("https://a.test/", {}) == usual
    assert sent("https://a.test:8443/", {"x-key": "caller", "range": "bytes=1-", "accept": "x"}) == {
        **usual,
        "host": "a.test:8443",
        "x-key": "operator",
        "range": "bytes=1-",
        "accept": "x",
        "accept-encoding": "identity",
    }
