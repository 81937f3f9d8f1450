"""Running code through a registry, as a model does."""

import textwrap

import pytest

from safetools import Registry, python_tool
from safetools.tools.files import workspace_tools


class Coder:
    """One conversation with run_python, the file tools if there is a workspace, and `others`."""

    def __init__(self, workspace=None, others=(), *, registry=None, **settings):
        settings = {"timeout": 120, "tools": [each.name for each in others], **settings}
        files = workspace_tools(workspace) if workspace else []
        self.registry = Registry([python_tool(workspace, **settings), *files, *others], **(registry or {}))
        self.chat = self.registry.conversation()

    def run(self, code):
        result = self.chat.dispatch("run_python", {"code": textwrap.dedent(code)})
        assert result.code not in ("tool.exception", "python.unavailable"), result
        return result

    def text(self, code):
        result = self.run(code)
        assert result.ok, result.text
        return result.text

    def error(self, code):
        result = self.run(code)
        assert not result.ok, result.text
        return result.text

    @property
    def is_private(self):
        return bool(self.chat.flow.sources)


@pytest.fixture
def coder():
    """Makes Coders, and ends their processes after the test."""
    made = []
    yield lambda *args, **settings: made.append(Coder(*args, **settings)) or made[-1]
    for each in made:
        each.registry.close()
