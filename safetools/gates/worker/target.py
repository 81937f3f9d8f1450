"""Describes a function so that a worker can import it, or says why none could. Runs in the host."""

import ast
import contextlib
import io
import os
import pickle
import pkgutil
import re
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from safetools import checks
from safetools.errors import ConfigError
from safetools.gates.worker import modules
from safetools.gates.worker.frames import Target

# A script is imported under another name, so that its `if __name__ == "__main__":` block does not run.
SCRIPT_NAME = "__safetools_main__"

_ADVICE = "Define it with `def` at the top level of a .py file."
_MAX_WRAPPERS = 5
_NAME = re.compile(r"\w+(\.\w+)*:\w+(\.\w+)*")


class _ByName:
    """Pickles as a look-up of `"module:attribute"`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self.name,)


class _Pickler(pickle.Pickler):
    """Notes the module of each function and class, and finds a function that a decorator has replaced."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.files: dict[str, str | None] = {}
        self.main: str | None = None

    def reducer_override(self, value: Any) -> Any:
        """Note the source file of each function and class that is pickled, so the worker may read it.

        Raises ConfigError for one that cannot be imported by name.
        """
        # A wrapper such as `functools.cache`'s is no class or function, but is pickled by name too.
        is_definition = isinstance(value, type | types.FunctionType)
        if not is_definition and "__wrapped__" not in getattr(value, "__dict__", ()):
            return NotImplemented
        module = sys.modules.get(value.__module__)
        attribute = _find(module, value)
        if module is None or attribute is None:
            if is_definition:
                raise ConfigError(f"A worker cannot import {value.__qualname__}. {_ADVICE}")
            return NotImplemented
        name = value.__module__
        if name == "__main__":
            name = self.main = _script_name(module, value.__qualname__.partition(".")[0])
        file = getattr(module, "__file__", None)
        self.files[name] = os.path.abspath(file) if file and os.path.isfile(file) else None
        if attribute == value.__qualname__:
            return NotImplemented
        return _ByName(f"{value.__module__}:{attribute}").__reduce__()


def _find(module: object, value: Any) -> str | None:
    """The dotted attribute path from a module to `value`, or None.

    A decorator may have replaced the name: after `@tool`, the function is at `name.func`.
    """
    way = getattr(value, "__qualname__", "")
    found = module
    for name in way.split("."):
        found = getattr(found, name, None)
    for _ in range(_MAX_WRAPPERS):
        if found is value:
            return way
        step = "func" if hasattr(found, "func") else "__wrapped__"
        way, found = f"{way}.{step}", getattr(found, step, None)
    return None


def _script_name(script: types.ModuleType, name: str) -> str:
    """Check that importing the script defines `name`, and does not run the program again."""
    file = getattr(script, "__file__", None) or ""
    if not os.path.isfile(file):
        raise ConfigError(f"A worker cannot import {name} from a notebook, a prompt or `-c`. {_ADVICE}")
    statements = modules.parse(file).body
    guards = [statement for statement in statements if modules.is_main_guard(statement)]
    if not guards:
        raise ConfigError(
            f"A worker would run all of {os.path.basename(file)} again to import {name}. Put the program "
            f'under `if __name__ == "__main__":`, or move {name} to a module of its own.'
        )
    if _defines(guards, name) and not _defines([s for s in statements if s not in guards], name):
        raise ConfigError(f'A worker cannot import {name}: move it out of `if __name__ == "__main__":`.')
    started_with_m = script.__spec__ is not None and script.__spec__.name != "__main__"
    return script.__spec__.name if script.__spec__ and started_with_m else SCRIPT_NAME


def _defines(statements: list[ast.stmt], name: str) -> bool:
    nodes = (node for statement in statements for node in ast.walk(statement))
    kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return any(isinstance(node, kinds) and node.name == name for node in nodes)


def _import_path() -> Iterator[str]:
    for entry in sys.path:
        # A relative entry names nothing once the current folder has been deleted.
        with contextlib.suppress(FileNotFoundError):
            yield os.path.abspath(entry) if not entry or os.path.exists(entry) else entry


def describe(func: Callable[..., Any] | str) -> Target:
    """What a worker needs to import `func`. Raises ConfigError if no worker could."""
    path = tuple(_import_path())
    if isinstance(func, str) and _NAME.fullmatch(func):
        module = func.partition(":")[0]
        spec = modules.locate(module, {})
        if spec is None or module == "__main__":
            raise ConfigError(f"A worker cannot import {func}: there is no such module on sys.path.")
        return Target(pickle.dumps(_ByName(func)), {module: spec.origin if spec.has_location else None}, path)
    if not callable(func):
        raise checks.wrong("func", 'a function or "module:function"', func)
    pickled = io.BytesIO()
    pickler = _Pickler(pickled)
    try:
        pickler.dump(func)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise ConfigError(f"{func!r} cannot be sent to a worker: {error}. {_ADVICE}") from error
    return Target(pickled.getvalue(), pickler.files, path, pickler.main)
