"""Where the host's own files are. These paths come from the trusted host, never from a model."""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterable
from types import ModuleType

from safetools.guards.path.imports import Python, is_under
from safetools.guards.path.names import MAX_LINKS, Parts, fold, split


def spellings(path: str) -> list[str]:
    """Each absolute spelling, from the real one back through every link to the one that was given."""
    real, found = os.path.realpath(path), [os.path.abspath(path)]
    for _ in range(MAX_LINKS):
        link = next((step for step in _way_to(found[0]) if os.path.islink(step)), None)
        if link is None:
            break
        target = os.path.join(os.path.dirname(link), os.readlink(link))
        found.insert(0, os.path.normpath(target + found[0].removeprefix(link)))
    # normpath drops "link/.." without looking, and may then name something else.
    return list(dict.fromkeys([real, *(x for x in found if os.path.realpath(x) == real)]))


def _way_to(path: str) -> list[str]:
    return list(itertools.accumulate("/" + name for name in split(path)))


def _places(paths: Iterable[object]) -> tuple[Parts, ...]:
    found = set()
    for path in paths:
        # A relative path names nothing once the current folder has been deleted.
        with contextlib.suppress(FileNotFoundError):
            if isinstance(path, str):
                found |= {split(fold(os.path.abspath(path))), split(fold(os.path.realpath(path)))}
    return tuple(found)


def _packages_off_path() -> list[str]:
    """Editable installs are found by an import hook, and namespace packages may lie anywhere."""
    entries = set(map(str, sys.path))
    found = []
    for name, module in sys.modules.copy().items():
        if "." not in name and type(module) is ModuleType and vars(module).get("__path__"):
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
    entries = _places(sys.path)
    packages = [
        folder
        for folder in _way_to(root)
        if any(is_under(split(fold(folder))[:-1], entry) for entry in entries)
        and os.path.exists(os.path.join(folder, "__init__.py"))
    ]
    return Python(_places(path for path in own if path), entries, _places(packages + _packages_off_path()))
