"""Finds the files that importing a function needs, without running any of them.

Installed packages are readable whole. Of a project, only the source files that `import` statements lead to
are: the folder around them often holds `.env`. Such a folder cannot even be listed, so the usual finder sees
nothing in it, and `_Finder` answers from what was found beforehand.
"""

import ast
import contextlib
import glob
import importlib.util
import os
import pickle
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from safetools.gates.worker.frames import Target

_SAFETOOLS = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_INSTALLATION_FOLDERS = ("site-packages", "dist-packages", "lib-dynload")

importing = False
"""True while a worker imports its function. Starting a worker then would never end."""


def parse(file: str) -> ast.Module:
    with open(file, "rb") as source:
        return ast.parse(source.read(), file)


def is_main_guard(node: ast.AST) -> bool:
    tests = ("__name__ == '__main__'", "'__main__' == __name__")
    return isinstance(node, ast.If) and isinstance(node.test, ast.Compare) and ast.unparse(node.test) in tests


def locate(name: str, files: Mapping[str, str | None]) -> ModuleSpec | None:
    """Find a module as `importlib.util.find_spec` does, but without importing its parent packages."""
    if file := files.get(name):
        return importlib.util.spec_from_file_location(name, file)
    parent_name, _, last = name.rpartition(".")
    if not parent_name:
        return None if name == "__main__" else importlib.util.find_spec(name)
    parent = locate(parent_name, files)
    found = PathFinder.find_spec(last, list(parent.submodule_search_locations or ())) if parent else None
    if found is None:
        return None
    if found.origin:
        return (
            importlib.util.spec_from_file_location(name, found.origin)
            if os.path.isfile(found.origin)
            else None
        )
    return _namespace(name, list(found.submodule_search_locations or ()))


def _namespace(name: str, folders: list[str]) -> ModuleSpec:
    spec = ModuleSpec(name, None)
    spec.submodule_search_locations = folders
    return spec


def _imported_names(node: ast.AST, package: str) -> Iterator[str]:
    """Every name that may be a module which this code imports, inside functions too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".") if package else ()):
        base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
    children = node.orelse if isinstance(node, ast.If) and is_main_guard(node) else ast.iter_child_nodes(node)
    for child in children:
        if not isinstance(child, ast.expr):
            yield from _imported_names(child, package)


def _installation(path: Iterable[str]) -> list[str]:
    """The standard library and the installed packages. Never `sys.prefix`, which can be the project."""
    named = [entry for entry in path if os.path.basename(entry) in _INSTALLATION_FOLDERS]
    return [sysconfig.get_path("stdlib"), _SAFETOOLS, *named]


def _vendored(path: Iterable[str]) -> set[str]:
    """The packages that `pip install --target` put among a project's files, by their RECORD files."""
    found = set()
    for entry in path:
        for record in glob.glob(os.path.join(glob.escape(entry), "*.dist-info", "RECORD")):
            with open(record, encoding="utf-8") as lines:
                names = {line.partition(",")[0].partition("/")[0].strip() for line in lines}
            found |= {os.path.join(entry, name) for name in names - {"", ".", "..", "__pycache__"}}
    return found


class _Finder:
    def __init__(self, specs: dict[str, ModuleSpec]) -> None:
        self._specs = specs

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return self._specs.get(name)


def expose(target: Target) -> list[str]:
    """Make the target's modules importable under confinement. Returns what must be readable for that."""
    sys.path[:] = target.path
    installation = _installation(target.path)
    installed = tuple(os.path.join(folder, "") for folder in installation)
    vendored = _vendored(set(target.path) - set(installation))
    specs: dict[str, ModuleSpec] = {}
    seen = {""}
    pending = list(target.modules)
    while pending:
        if (name := pending.pop()) in seen or name in sys.modules:
            continue
        seen.add(name)
        spec = locate(name, target.modules)
        if spec is None and any(known.startswith(f"{name}.") for known in target.modules):
            spec = _namespace(name, [])  # the host loaded the module from its file, as pytest does
        if spec is None or (spec.origin and (not spec.has_location or spec.origin.startswith(installed))):
            continue
        specs[name] = spec
        pending.append(name.rpartition(".")[0])
        if spec.origin and spec.origin.endswith(".py") and os.path.dirname(spec.origin) not in vendored:
            # A module that does not parse fails when it is imported, if it ever is.
            with contextlib.suppress(SyntaxError, OSError):
                pending += _imported_names(parse(spec.origin), spec.parent or "")
    sources = [spec.origin for spec in specs.values() if spec.origin]
    for name in {os.path.basename(entry).partition(".")[0] for entry in vendored} - seen - set(sys.modules):
        if spec := locate(name, {}):
            specs[name] = spec
    sys.meta_path.insert(0, _Finder(specs))
    return [*installation, *vendored, *sources]


def load(target: Target) -> Callable[..., Any]:
    global importing
    importing = True
    if target.main:
        sys.modules["__main__"] = importlib.import_module(target.main)
    func: Callable[..., Any] = pickle.loads(target.pickled)
    importing = False
    return func
