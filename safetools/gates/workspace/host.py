"""Where the host's own files are. These paths come from the trusted host, never from a model."""

import os
import sys
from collections.abc import Iterable
from types import ModuleType

from safetools.guards.path.imports import Python, is_under
from safetools.guards.path.names import Parts, fold, split


def spellings(path: str) -> list[str]:
    """The real path first, then the path with only its last name left as it is, then as it was given."""
    folder, name = os.path.split(os.path.abspath(path))
    found = [os.path.realpath(path), os.path.join(os.path.realpath(folder), name), os.path.join(folder, name)]
    # abspath drops "link/.." without looking, and may then name something else.
    return [x for x in dict.fromkeys(found) if x == found[0] or os.path.realpath(x) == found[0]]


def _places(paths: Iterable[object]) -> tuple[Parts, ...]:
    absolute = {os.path.abspath(path) for path in paths if isinstance(path, str)}
    return tuple({split(fold(x)) for path in absolute for x in (path, os.path.realpath(path))})


def _packages_off_path() -> list[str]:
    """Editable installs are found by an import hook, and namespace packages may lie anywhere."""
    entries = set(map(str, sys.path))
    found = []
    for name, module in sys.modules.copy().items():
        if "." not in name and type(module) is ModuleType and "__path__" in vars(module):
            is_namespace = vars(module).get("__file__") is None
            found += [x for x in module.__path__ if is_namespace or str(x).rpartition("/")[0] not in entries]
    return found


def find_python(root: str) -> Python:
    """Asked anew for each change, since `sys.path` and the current folder can change at any time."""
    own: list[object] = [sys.executable, getattr(sys.modules.get("__main__"), "__file__", None)]
    for prefix in {sys.prefix, sys.exec_prefix, sys.base_prefix}:
        if is_under(split(root), split(os.path.realpath(prefix))):
            # Not the whole prefix: /usr/src/app is no part of the Python in /usr.
            own += [os.path.join(prefix, name) for name in ("bin", "lib", "lib64", "pyvenv.cfg")]
        else:
            own.append(prefix)
    above = ["/" + "/".join(split(root)[:depth]) for depth in range(1, len(split(root)) + 1)]
    entries = _places(sys.path)
    packages = [
        folder
        for folder in above
        if any(is_under(split(fold(folder))[:-1], entry) for entry in entries)
        and os.path.exists(os.path.join(folder, "__init__.py"))
    ]
    return Python(_places(path for path in own if path), entries, _places(packages + _packages_off_path()))
