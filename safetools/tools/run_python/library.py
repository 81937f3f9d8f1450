"""Python source that runs inside the interpreter, to supply what Monty lacks.

None of it is trusted, or guards anything: code can call `__host__` itself, with any arguments.
"""

import string

PRELUDE = """
from _builtins import open, print, next, sorted, IOError, UnicodeError, callable
from _builtins import show as __show__, complete as __complete__, STDOUT as __stdout__, tool as __tool__
from _builtins import HOST as __link__
__link__.append(lambda *request: __host__(*request))
"""
"""Runs before the code. These names live in a module, so that the code's own variables cannot break them."""

_BUILTINS = r'''
import os, re
from datetime import date
from pathlib import Path

_print, _next, _sorted = print, next, sorted
IOError, UnicodeError = OSError, ValueError
HOST = []  # The prelude puts __host__ here, which a module cannot see by itself.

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
    """Holds one piece of the file, as `text` or as the reversed list `lines`. The host holds the rest."""
    def __init__(self, name, mode, request):
        self.name, self.mode, self.request = name, mode, request
        self.empty, self.newline = (b"", b"\n") if "b" in mode else ("", "\n")
        self.rewind()
    def rewind(self):
        self.text, self.handle = HOST[0](*self.request)
        self.lines, self.at, self.fetched = [], 0, len(self.text)
    def fetch(self):
        self.text, self.handle = HOST[0]("read on", self.handle)
        self.at = 0
        self.fetched += len(self.text)
    def read(self, size=-1):
        self.check_open()
        if self.lines: self.text, self.at, self.lines = self.empty.join(self.lines[::-1]), 0, []
        pieces, left = [], 2**62 if size is None or size < 0 else size
        while True:
            piece = self.text[self.at:self.at + left]
            pieces.append(piece)
            self.at += len(piece)
            left -= len(piece)
            if not left or self.handle is None: return self.empty.join(pieces)
            self.fetch()
    def readline(self):
        if self.lines: return self.lines.pop()
        self.check_open()
        if self.at >= len(self.text) and self.handle is not None: self.fetch()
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
    def tell(self): return self.fetched - len(self.text) + self.at - sum([len(line) for line in self.lines])
    def seek(self, offset, whence=0):
        if whence == 2: self.read()
        offset += self.tell() if whence else 0
        self.release()
        self.rewind()
        return len(self.read(offset))
    def release(self):
        if self.handle is not None: HOST[0]("close", self.handle)
        self.text, self.at, self.lines, self.handle = self.empty, 0, [], None
    def close(self):
        self.release()
        self.closed = True

class Writer(File):
    """Each write goes to the host at once, but for those in a `with` block, which is sure to flush them."""
    def __init__(self, name, mode, handle):
        self.name, self.mode, self.handle, self.pieces, self.hold = name, mode, handle, [], 0
        self.empty = b"" if "b" in mode else ""
    def __enter__(self):
        self.hold = 500
        return self
    def write(self, data):
        self.check_open()
        if type(data) is not type(self.empty):
            raise TypeError(f"write() argument must be {type(self.empty).__name__}, not {type(data).__name__}")
        self.pieces.append(data)
        if len(self.pieces) > self.hold: self.flush()
        return len(data)
    def flush(self):
        pieces, self.pieces = self.pieces, []
        if pieces: HOST[0]("write", self.handle, self.empty.join(pieces))

class Stdout(File):
    mode = "w"
    def write(self, text):
        _print(text, end="")
        return len(text)

STDOUT = Stdout()

def open(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None):
    name, kind = os.fspath(file), mode.replace("t", "").replace("b", "")
    path = os.path.join(os.getcwd(), name)
    if kind == "r":
        request = ("read bytes", path) if "b" in mode else ("read", path, encoding, errors, newline)
        return Reader(name, mode, request)
    return Writer(name, mode, HOST[0]("create", path, kind, "b" in mode, encoding, errors, newline))

def print(*values, sep=" ", end="\n", file=None, flush=False):
    if file is None: return _print(*values, sep=sep, end=end)
    file.write((" " if sep is None else sep).join([str(x) for x in values]) + ("\n" if end is None else end))

def next(items, *default):
    """Monty's generator expressions, zip and enumerate give lists."""
    return items.pop(0) if type(items) is list and items else _next(items if items != [] else iter([]), *default)

def sorted(items, key=None, reverse=False):
    items = list(items)
    if key is None and items and isinstance(items[0], Path): key = lambda path: path.parts
    return _sorted(items, key=key, reverse=reverse)

def callable(value):
    return type(value).__name__ in ("function", "builtin_function_or_method", "method", "type", "partial")

def show(value):
    if value is not None:
        text = value if isinstance(value, str) else repr(value)
        HOST[0]("show", text[:100000], len(text))

def tool(name):
    def call(*positional, **arguments):
        import json
        if positional: raise TypeError(f"{name}() takes keyword arguments only, as in {name}(key=value)")
        return HOST[0]("call", name, json.dumps(arguments, ensure_ascii=False, default=plain))
    return call

def plain(value):
    if type(value).__name__ in ("set", "frozenset", "deque"): return list(value)
    return value.isoformat() if isinstance(value, date) else str(value)

def complete(value):
    if isinstance(value, (Path, date, re.Pattern)) or type(value) is type(re) and hasattr(value, "finditer"):
        from _methods import Methods
        return Methods(value)
    return value
'''

_METHODS = r"""
import os, re
from collections import namedtuple
from pathlib import Path
from _builtins import open, callable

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
    def sub(self, *args, flags=0, **options):
        if isinstance(self.value, re.Pattern): return substitute(self.value, *args, **options)
        pattern = args[0] if args else options.pop("pattern")
        flags = args[4] if len(args) > 4 else flags
        return substitute(re.compile(pattern, flags), *args[1:4], **options)

def substitute(pattern, repl, string, count=0):
    if not callable(repl): return pattern.sub(repl, string, count)
    pieces, done = [], 0
    for match in list(pattern.finditer(string))[:count or None]:
        pieces += [string[done:match.start()], repl(match) or ""]
        done = match.end()
    return "".join(pieces) + string[done:]
"""

_CONSTANTS = "ascii_letters ascii_lowercase ascii_uppercase digits hexdigits octdigits printable punctuation"
_STRING = "".join(f"{name} = {vars(string)[name]!r}\n" for name in [*_CONSTANTS.split(), "whitespace"])
_STRING += """
def capwords(s, sep=None): return (sep or " ").join([word.capitalize() for word in s.split(sep)])
"""

_IO = r"""
from _builtins import Reader, open

class StringIO(Reader):
    def __init__(self, initial_value="", newline="\n"):
        self.mode, self.empty, self.newline, self.pieces = "r+", "", "\n", [initial_value]
        self.size = len(initial_value)
        self.rewind()
    def rewind(self):
        self.text, self.handle, self.lines, self.at, self.fetched = self.getvalue(), None, [], 0, self.size
    def getvalue(self): return "".join(self.pieces)
    def write(self, text):
        if self.tell() != self.size: raise NotImplementedError("StringIO can be written only at its end")
        self.pieces.append("" + text)
        self.size += len(text)
        self.text, self.at, self.fetched = "", 0, self.size
        return len(text)
"""

_GLOB = """
import os, fnmatch
from pathlib import Path

def glob(pathname, recursive=False):
    first, _, rest = pathname.partition("/")
    start, pattern = (first + "/", rest) if first in ("", ".") else ("", pathname)
    if first == "": start, pattern = os.getcwd() + "/", os.path.relpath(pathname)
    pattern = pattern if recursive else pattern.replace("**", "*")
    dotted = [part for part in pattern.split("/") if part.startswith(".")]
    def is_shown(name): return name[0] != "." or any([fnmatch.fnmatch(name, part) for part in dotted])
    found = [os.path.normpath(str(path)) for path in Path(".").glob(pattern)]
    return [start + path for path in found if all([is_shown(name) for name in path.split("/")])]

iglob = glob
"""

_HEAPQ = """
from bisect import insort

# A sorted list is a valid heap.
def heapify(heap): heap.sort()
def heappush(heap, item): insort(heap, item)
def heappop(heap): return heap.pop(0)
def nsmallest(n, iterable, key=None): return sorted(iterable, key=key)[:max(n, 0)]
def nlargest(n, iterable, key=None): return sorted(iterable, key=key, reverse=True)[:max(n, 0)]
"""

_OPERATOR = """
def _getter(get, keys):
    return (lambda x: get(x, keys[0])) if len(keys) == 1 else (lambda x: tuple([get(x, k) for k in keys]))
def itemgetter(*keys): return _getter(lambda x, key: x[key], keys)
def attrgetter(*names): return _getter(getattr, names)
def add(a, b): return a + b
def sub(a, b): return a - b
def mul(a, b): return a * b
def truediv(a, b): return a / b
"""

MODULES = {
    "_builtins": _BUILTINS,
    "_methods": _METHODS,
    "glob": _GLOB,
    "heapq": _HEAPQ,
    "io": _IO,
    "operator": _OPERATOR,
    "string": _STRING,
}
