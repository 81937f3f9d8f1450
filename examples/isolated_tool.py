"""A tool that runs a model's regular expression, which can take for ever, in a confined worker.

Run it with `python examples/isolated_tool.py`. It needs Linux with Landlock and seccomp.
"""

import dataclasses
import re
import tempfile
from pathlib import Path

from safetools import Isolation, Registry, ToolError, tool


@tool
def find_all(pattern: str, path: str) -> list[str]:
    """Find every match of a Python regular expression in a file, given by its absolute path."""
    try:
        return re.findall(pattern, Path(path).read_text(encoding="utf-8"))
    except PermissionError:
        raise ToolError("That file was not granted.") from None


def main(folder: Path) -> None:
    notes, secret = folder / "notes.txt", folder / ".env"
    notes.write_text(f"order 17, order 230, {'a' * 30}!", encoding="utf-8")
    secret.write_text("KEY=example", encoding="utf-8")

    isolation = Isolation(timeout=1.5, memory="256MB", read=[notes])
    registry = Registry([dataclasses.replace(find_all, isolation=isolation)])

    for pattern, path in [
        (r"order \d+", notes),
        (r"(a+)+$", notes),
        ("KEY=.*", secret),
        (r"order \d+", notes),
    ]:
        print(registry.call("find_all", {"pattern": pattern, "path": str(path)}))


# The worker imports this file to find the function, so the program itself stays under this line.
if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
