"""The servers that a test of the HTTP client needs, and clients that can reach nothing else."""

import contextlib
import tempfile
from pathlib import Path

import pytest

from safetools.errors import ToolError
from safetools.gates.http import HttpClient
from testbed.nameserver import Nameserver
from testbed.site import SITE_ADDRESS, Site, canary, reply
from testbed.tls import TlsSite, write_ca_file

NAMES = ("a.test", "b.test", "www.a.test", "xn--fsqu00a.test")
SPARE_ADDRESS = "127.0.0.5"
"""Allowed like the site's address. Tests put dead ports and second sites on it."""


class Network(contextlib.ExitStack):
    """Each of NAMES leads to `site` and `tls`. A canary waits on the same port as each of them."""

    def __enter__(self):
        self.dns = self.enter_context(Nameserver({name: [SITE_ADDRESS] for name in NAMES}))
        self.site = self.enter_context(Site({"/": reply("hello")}))
        self.tls = self.enter_context(TlsSite([*NAMES, SITE_ADDRESS], {"/": reply("hello")}))
        self.canaries = [self.enter_context(canary(each.port)) for each in (self.site, self.tls)]
        self.ca_file = write_ca_file(Path(self.enter_context(tempfile.TemporaryDirectory())))
        return self

    @property
    def canary_connections(self):
        return sum(each.connections for each in self.canaries)

    def settings(self, **changes):
        return {
            "nameservers": [self.dns.entry],
            "allow_networks": [SITE_ADDRESS, SPARE_ADDRESS],
            "ports": [self.site.port, self.tls.port],
            "ca_file": self.ca_file,
            "timeout": 10,
            **changes,
        }

    def client(self, **changes):
        return self.enter_context(HttpClient(**self.settings(**changes)))

    def http(self, path="/", host="a.test"):
        return f"http://{host}:{self.site.port}{path}"

    def https(self, path="/", host="a.test"):
        return f"https://{host}:{self.tls.port}{path}"


@pytest.fixture
def net():
    with Network() as network:
        yield network
    assert network.canary_connections == 0


def failure(func, *args, **kwargs):
    """The ToolError that the call must raise."""
    with pytest.raises(ToolError) as caught:
        func(*args, **kwargs)
    return caught.value
