"""`[python]`"""

import inspect

from safetools.policy.sections.base import Facts, Lines, Section, listed
from safetools.policy.sections.files import workspace_of
from safetools.spec.tool import Tool

_CONFINEMENT = {
    "full": "The kernel confines the interpreter too.",
    "partial": "The kernel confines the interpreter only in part: this machine lacks Landlock or seccomp.",
    "limits": "The interpreter runs without the kernel's sandbox, which this machine lacks.",
}


class PythonSection(Section):
    @classmethod
    def key_names(cls) -> list[str]:
        from safetools.tools.run_python import python_tool

        return [
            key for key in inspect.signature(python_tool).parameters if key not in ("workspace", "language")
        ]

    def tools(self) -> list[Tool]:
        from safetools.tools.run_python import python_tool

        return [python_tool(workspace_of(self.file), **self.settings, language=self.file.language)]

    def facts(self) -> Facts:
        from safetools.gates.sandbox.kernel import confinement
        from safetools.tools.run_python import MEMORY, TIMEOUT

        defaults = {"tools": [], "timeout": TIMEOUT, "memory": MEMORY}
        return (
            defaults | self.settings | {"files": "files" in self.file.sections, "confinement": confinement()}
        )

    @staticmethod
    def in_words(python: Facts | None) -> Lines:
        if python is None:
            return
        files = "the files above, under the same rules" if python["files"] else "no files"
        tools = f"can call {listed(python['tools'])}" if python["tools"] else "can call no tool"
        yield (
            "Python",
            f"Code runs for {python['timeout']:g} s in {python['memory']}. It has {files}, and {tools}.",
        )
        yield "", _CONFINEMENT[python["confinement"]]
