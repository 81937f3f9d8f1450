import pytest

from safetools.guards.request import check_headers, check_method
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
