"""Stand-ins for the built-in functions that Monty lacks, as source that runs inside the interpreter.

None of it is trusted, or guards anything: code can call `__host__` itself, with any arguments. It lives in
modules, so that the code's own variables cannot break it.
"""

import keyword
import re
from collections.abc import Iterable

from safetools.tools.run_python import corrections, modules

_HOST = """
LINK, UNFLUSHED = [], {}  # The prelude puts __host__ in LINK, since a module cannot see it by itself.

def ask(*request): return LINK[0](*request)

def flush_all():
    for writer in list(UNFLUSHED.values()): writer.flush()

def __show__(value):
    if value is not None:
        text = value if isinstance(value, str) else repr(value)
        ask("show", text[:100000], len(text))
"""

_TOOLS = """
import json
from _host import ask

def __tool__(name):
    def call(*positional, **arguments):
        if positional: raise TypeError(f"{name}() takes keyword arguments only, as in {name}(key=value)")
        return ask("call", name, json.dumps(arguments, ensure_ascii=False, default=plain))
    return call

def plain(value):
    kind = type(value).__name__.split(".")[-1]
    if kind in ("set", "frozenset", "deque", "range", "dict_keys", "dict_values"): return list(value)
    if kind in ("date", "datetime", "time"): return value.isoformat()
    if kind in ("Decimal", "PosixPath"): return str(value)
    raise TypeError(f"A tool takes JSON data, not a {kind}")
"""

_FILES = r'''
import os
from _host import UNFLUSHED, ask, flush_all

class File:
    closed = False
    def __enter__(self): return self
    def __exit__(self, *error): self.close()
    def flush(self): pass
    def close(self):
        self.flush()
        self.closed = True
    def writelines(self, lines): self.write(("" if "b" not in self.mode else b"").join(lines))
    def check_open(self):
        if self.closed: raise ValueError("I/O operation on closed file.")

class Reader(File):
    """What is unread: the reversed `lines` or `text` from `at` on, and then the reversed `pieces`.

    It is all fetched at once, since no request can be made while csv.reader or list() is calling __next__.
    """
    def __init__(self, name, mode, request):
        self.name, self.mode, self.request = name, mode, request
        self.empty, self.newline = (b"", b"\n") if "b" in mode else ("", "\n")
        self.rewind()
    def rewind(self):
        flush_all()
        piece, more = ask(*self.request)
        pieces = [piece]
        while more:
            piece, more = ask("read on")
            pieces.append(piece)
        self.hold(pieces)
    def hold(self, pieces):
        self.pieces, self.lines, self.text, self.at, self.taken = pieces[::-1], [], self.empty, 0, 0
    def advance(self):
        if self.at >= len(self.text) and self.pieces:
            self.text, self.at = self.pieces.pop(), 0
            self.taken += len(self.text)
    def read(self, size=-1):
        self.check_open()
        if self.lines: self.text, self.at, self.lines = self.empty.join(self.lines[::-1]), 0, []
        parts, left = [], 2**62 if size is None or size < 0 else size
        while True:
            self.advance()
            parts.append(self.text[self.at:self.at + left])
            self.at += len(parts[-1])
            left -= len(parts[-1])
            if not left or not self.pieces: return self.empty.join(parts)
    def readline(self):
        if self.lines: return self.lines.pop()
        self.check_open()
        self.advance()
        lines = self.text[self.at:].split(self.newline)
        self.text, self.at, last = self.empty, 0, lines.pop()
        self.lines = ([last] if last else []) + [line + self.newline for line in lines[::-1]]
        return self.lines.pop() if self.lines else self.empty
    def __iter__(self): return self
    def __next__(self):
        line = self.lines.pop() if self.lines else self.readline()
        if not line: raise StopIteration
        return line
    def readlines(self): return list(self)
    def tell(self): return self.taken - len(self.text) + self.at - sum([len(line) for line in self.lines])
    def seek(self, offset, whence=0):
        if whence == 2: self.read()
        offset += self.tell() if whence else 0
        self.rewind()
        return len(self.read(max(offset, 0)))
    def close(self):
        self.hold([])
        self.closed = True

class Writer(File):
    """Buffers until it is closed, another file is used, or the code ends."""
    def __init__(self, name, mode, handle):
        self.name, self.mode, self.handle, self.pieces = name, mode, handle, []
        self.empty = b"" if "b" in mode else ""
    def write(self, data):
        self.check_open()
        if type(data) is not type(self.empty):
            raise TypeError(f"write() needs {type(self.empty).__name__}, not {type(data).__name__}")
        UNFLUSHED[self.handle] = self
        self.pieces.append(data)
        return len(data)
    def flush(self):
        pieces, self.pieces = self.pieces, []
        if UNFLUSHED.pop(self.handle, None): ask("write", self.handle, self.empty.join(pieces))

class Stdout(File):
    mode = "w"
    def write(self, text):
        print(text, end="")
        return len(text)

__stdout__ = Stdout()

def open(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None):
    name, kind = os.fspath(file), mode.replace("t", "").replace("b", "")
    path = os.path.join(os.getcwd(), name)
    if kind == "r":
        request = ("read bytes", path) if "b" in mode else ("read", path, encoding, errors, newline)
        return Reader(name, mode, request)
    flush_all()
    return Writer(name, mode, ask("create", path, kind, "b" in mode, encoding, errors, newline))

def read_table(path, sheet=None):
    return ask("table", os.path.join(os.getcwd(), os.fspath(path)), sheet)
'''

_BUILTINS = r"""
from pathlib import Path

_print, _sorted, _min, _max = print, sorted, min, max
IOError, UnicodeError = OSError, ValueError

def print(*values, sep=" ", end="\n", file=None, flush=False):
    if file is None: return _print(*values, sep=sep, end=end)
    file.write((" " if sep is None else sep).join([str(x) for x in values]) + ("\n" if end is None else end))

def sorted(items, key=None, reverse=False):
    items = list(items)
    if key is None and len(items) > 1 and not has_path(items[0]): return _sorted(items, reverse=reverse)
    keys = items if key is None else [key(item) for item in items]  # here, where `key` may use a file
    if keys and has_path(keys[0]): keys = [comparable(each) for each in keys]
    return [items[i] for i in _sorted(range(len(items)), key=lambda i: keys[i], reverse=reverse)]

def has_path(value):
    return any([has_path(x) for x in value]) if isinstance(value, (tuple, list)) else isinstance(value, Path)

def comparable(value):
    if isinstance(value, (tuple, list)): return [comparable(x) for x in value]
    return value.parts if isinstance(value, Path) else value

def callable(value):
    return type(value).__name__ in ("function", "builtin_function_or_method", "method", "type", "partial")

def min(*items, key=None, **default): return pick(_min, items, key, default)
def max(*items, key=None, **default): return pick(_max, items, key, default)

def pick(choose, items, key, default):
    if key is None: return choose(*items, **default)
    items = list(items[0]) if len(items) == 1 else items
    keys = [key(item) for item in items]
    return items[choose(range(len(items)), key=lambda i: keys[i])] if items else choose(items, **default)
"""

_METHODS = r"""
import os
from collections import namedtuple
from datetime import date
from pathlib import Path
from _builtins import sorted
from _files import open
from _host import flush_all

def __complete__(value, method):
    if method in ("stat", "getsize", "read_bytes", "write_bytes"):
        flush_all()
        return value
    if type(value) is type(os): needs = hasattr(value, "TOMLDecodeError")
    else: needs = isinstance(value, (Path, date, list))
    return Methods(value) if needs else value

class Methods:
    def __init__(self, value): self.value = value
    def open(self, *args, **options): return open(self.value, *args, **options)
    def read_text(self, encoding=None, errors=None, newline=None):
        return open(self.value, "r", -1, encoding, errors, newline).read()
    def write_text(self, data, encoding=None, errors=None, newline=None):
        if not isinstance(data, str): raise TypeError(f"data must be str, not {type(data).__name__}")
        return open(self.value, "w", -1, encoding, errors, newline).write(data)
    def touch(self, exist_ok=True):
        if not (exist_ok and self.value.exists()): open(self.value, "x")
    def relative_to(self, other):
        parts, start = self.value.parts, tuple([part for part in Path(other).parts if part != "."])
        parts = tuple([part for part in parts if part != "."])
        if parts[:len(start)] != start or self.value.is_absolute() != Path(other).is_absolute():
            raise ValueError(f"{str(self.value)!r} is not in the subpath of {str(other)!r}")
        return Path(*parts[len(start):])
    def isocalendar(self):
        numbers = [int(part) for part in self.value.strftime("%G %V %u").split()]
        return namedtuple("IsoCalendarDate", "year week weekday")(*numbers)
    def sort(self, key=None, reverse=False): self.value[:] = sorted(self.value, key, reverse)
    def load(self, file, **options): return self.value.loads(file.read().decode(), **options)
"""

MODULES = {
    **modules.MODULES,
    **corrections.MODULES,
    "_host": _HOST,
    "_tools": _TOOLS,
    "_files": _FILES,
    "_builtins": _BUILTINS,
    "_methods": _METHODS,
}
EPILOGUE = "__flush__()"

_PRELUDE = """
from _host import LINK as __link__, flush_all as __flush__, __show__
__link__.append(lambda *request: __host__(*request))
"""
_STAND_INS = {
    "_files": {"open", "read_table", "__stdout__"},
    "_builtins": {"print", "sorted", "min", "max", "callable", "IOError", "UnicodeError"},
    "_lazy": {"enumerate", "zip", "next", "any", "all", "__generator__"},
    "_methods": {"__complete__"},
}


def function_name(tool: str) -> str:
    """A tool's name in the code. Its own may have a hyphen, or be a keyword."""
    return tool.replace("-", "_") + "_" * keyword.iskeyword(tool)


def prelude(code: str, tools: Iterable[str]) -> str:
    """What runs before `code`. It defines only the names that `code` holds, since each module takes time."""
    words, lines = set(re.findall(r"\w+", code)), [_PRELUDE]
    for module, names in _STAND_INS.items():
        lines += (f"from {module} import {name}" for name in names & words)
    for tool in (tool for tool in tools if function_name(tool) in words):
        lines += "from _tools import __tool__", f"{function_name(tool)} = __tool__({tool!r})"
    return "\n".join(lines)
