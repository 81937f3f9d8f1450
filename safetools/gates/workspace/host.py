"""Where the host's own files are. These paths come from the trusted host, never from a model."""

import contextlib
import functools
import itertools
import os
import re
import site
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from safetools.guards.path.imports import Python, is_under
from safetools.guards.path.names import MAX_LINKS, Parts, fold, split

# What an import statement names, or a call such as import_module(f"plugins.{name}").
_IMPORTS = re.compile(r"""(?m)^[ \t]*(?:from +(\w+)|import +([\w., ]+))|import_module\(\s*f?["'](\w+)""")


def spellings(path: str) -> list[str]:
    """Each absolute spelling of a path: the real one, one for each symlink on the way, and the given one."""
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
    """For "/a/b", the paths "/a" and "/a/b"."""
    return list(itertools.accumulate("/" + name for name in split(path)))


def _places(paths: Iterable[object]) -> tuple[Parts, ...]:
    """Each path as it is spelt and as it resolves, folded and split. What is not a string is skipped."""
    found = set()
    for path in paths:
        # A relative path names nothing once the current folder has been deleted.
        with contextlib.suppress(FileNotFoundError):
            if isinstance(path, str):
                found |= {os.path.abspath(path), os.path.realpath(path)}
    return tuple(split(fold(path)) for path in found)


def _modules() -> dict[str, dict[str, Any]]:
    """The variables of each loaded module. A lazy module is skipped, since looking at it may run code."""
    return {name: vars(module) for name, module in sys.modules.copy().items() if type(module) is ModuleType}


def _off_path() -> list[str]:
    """The paths of modules and packages that `sys.path` alone does not show, such as editable installs."""
    entries = set(map(str, sys.path))
    found = []
    for name, module in _modules().items():
        if name.startswith("__editable__"):  # The hook of `pip install -e`, which knows what is yet to load.
            found += [path + ending for path in module.get("MAPPING", {}).values() for ending in ("", ".py")]
        elif "." not in name:
            file = module.get("__file__")
            for path in map(str, module.get("__path__") or ([file] if file else [])):
                if not file or path.rpartition("/")[0] not in entries or os.path.islink(path):
                    found.append(path)
    return found


@functools.cache
def _named_in_imports(source: str) -> frozenset[str]:
    """The top-level names that a Python source file imports anywhere."""
    try:
        with open(source, encoding="utf-8", errors="replace") as file:
            found = _IMPORTS.findall(file.read())
    except (FileNotFoundError, NotADirectoryError, PermissionError):  # Such as a module in a zip file.
        return frozenset()
    return frozenset(name for groups in found for name in re.findall(r"(?:^|,) *(\w+)", "".join(groups)))


def _host_imports(name: str) -> bool:
    """Whether the host's own code imports this name, perhaps in a function that has not run yet."""
    library = os.path.dirname(os.__file__) + "/"
    files = (str(module.get("__file__")) for module in _modules().values())
    own = (x for x in files if x.endswith(".py") and not x.startswith(library) and "-packages/" not in x)
    return any(name in _named_in_imports(source) for source in own)


class _Packages:
    """The paths of `Python.packages`, found on first use.

    Finding them looks at every loaded module, and only a write to a file such as x.py needs them.
    """

    def __init__(self, root: str, entries: tuple[Parts, ...]) -> None:
        self._root, self._entries = root, entries
        self._found: tuple[Parts, ...] | None = None

    def __iter__(self) -> Iterator[Parts]:
        if self._found is None:
            self._found = _places([*_off_path(), *filter(self._is_package, _way_to(self._root))])
        return iter(self._found)

    def _is_package(self, folder: str) -> bool:
        """Whether the host could import from this directory, which is the root or one above it."""
        above = split(fold(folder))[:-1]
        if any(is_under(above, x) for x in self._entries) and os.path.exists(folder + "/__init__.py"):
            return True
        return above in self._entries and _host_imports(os.path.basename(folder))


def find_python(root: str) -> Python:
    """Where the host's Python loads code from now. Not cached: `sys.path` and the cwd can change any time."""
    main = getattr(sys.modules.get("__main__"), "__file__", None)
    # The user's site-packages joins sys.path at the next start, once it exists.
    own: list[object] = [sys.executable, main, site.getusersitepackages()]
    for prefix in {sys.prefix, sys.exec_prefix, sys.base_prefix}:
        if is_under(split(root), split(os.path.realpath(prefix))):
            # The root is inside the prefix, as /usr/src/app is in /usr, so protect only Python's own parts.
            own += [os.path.join(prefix, name) for name in ("bin", "lib", "lib64", "pyvenv.cfg")]
        else:
            own.append(prefix)
    entries = _places(sys.path)
    # With PYTHONPYCACHEPREFIX, compiled modules are kept in a mirror of the source folders.
    mirrors = tuple(prefix + entry for prefix in _places([sys.pycache_prefix]) for entry in entries)
    return Python(_places(filter(None, own)) + mirrors, entries, _Packages(root, entries))
