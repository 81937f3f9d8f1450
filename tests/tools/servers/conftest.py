import contextlib

import pytest

from safetools import Registry, server_tools
from testbed import servers


@pytest.fixture
def serve(tmp_path):
    """Gives a registry with the scripted server as `s`, whose tools have no effects unless a test says so."""

    def serve(script=None, registry=None, **settings):
        if "url" not in settings:
            settings.setdefault("command", servers.command(tmp_path, **script or {}))
        tools = server_tools("s", **{"effects": [], **settings})
        return closing.enter_context(Registry(tools, **registry or {}))

    with contextlib.ExitStack() as closing:
        yield serve
