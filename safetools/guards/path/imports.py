"""Which files the host's Python could import.

If a model could write one, such as `re2.py` in the current directory, the next search would run it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from safetools.guards.path.names import Parts

_MODULES = (".py", ".pyc", ".so", ".pyd", ".pth")
# Package metadata can declare entry points, whose modules libraries such as pydantic import by themselves.
_METADATA = (".dist-info", ".egg-info", ".egg", ".egg-link")


class Python(NamedTuple):
    """Where the host's Python finds code. Each place is an absolute path, folded and split."""

    environment: tuple[Parts, ...] = ()
    """Files and folders that are the interpreter's own."""

    entries: tuple[Parts, ...] = ()
    """`sys.path`."""

    packages: Iterable[Parts] = ()
    """Packages that hold the root, and modules and packages that come from somewhere off `sys.path`."""


def is_under(path: Parts, folder: Parts) -> bool:
    return path[: len(folder)] == folder


def _is_importable(names: Parts, model_picks_top_name: bool) -> bool:
    """Whether Python could import the file that `names` lead to from an entry of `sys.path`.

    `model_picks_top_name`: the entry is the root or is inside it, so the model chooses the first name too.
    """
    top = names[0]
    if top.endswith(_METADATA):
        return True
    if not names[-1].endswith(_MODULES):
        return False
    if len(names) == 1 or (len(names) == 2 and names[1].startswith("__init__.")):
        return True
    # A folder without __init__.py is a namespace package: urllib3 would import backports/zstd.py. But no
    # import statement can name "my-scripts", and no library looks for the operator's "work". If the host's
    # own code does, "work" is among the packages.
    return model_picks_top_name and top.isidentifier()


def python_rules(path: Parts, root: Parts, python: Python, folder: bool) -> list[str]:
    """The names of the rules that keep this absolute path from being written."""
    rules = []
    if any(is_under(path, place) for place in python.environment):
        rules.append("python-environment")
    in_package = path[-1].endswith(_MODULES) and any(is_under(path, place) for place in python.packages)
    # An entry that is not a folder is a zip file of modules.
    on_path = any(
        not folder if path == entry else _is_importable(path[len(entry) :], len(entry) >= len(root))
        for entry in python.entries
        if is_under(path, entry)
    )
    if in_package or on_path:
        rules.append("python-modules")
    return rules
