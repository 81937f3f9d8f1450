"""Parts of the standard library that Monty lacks, as source that runs inside the interpreter."""

import string

_CONSTANTS = "ascii_letters ascii_lowercase ascii_uppercase digits hexdigits octdigits printable punctuation"
_STRING = "".join(f"{name} = {vars(string)[name]!r}\n" for name in [*_CONSTANTS.split(), "whitespace"])
_STRING += """
def capwords(s, sep=None): return (sep or " ").join([word.capitalize() for word in s.split(sep)])
"""

_IO = r"""
from _files import Reader, open

class StringIO(Reader):
    def __init__(self, initial_value="", newline="\n"):
        self.mode, self.empty, self.newline = "r+", "", "\n"
        self.written, self.size = [initial_value], len(initial_value)
        self.rewind()
    def rewind(self): self.hold([self.getvalue()])
    def getvalue(self): return "".join(self.written)
    def write(self, text):
        if self.tell() != self.size: raise NotImplementedError("StringIO can be written only at its end")
        self.written.append("" + text)
        self.hold([])
        self.size = self.taken = self.size + len(text)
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
    end = "/" if pathname.endswith("/") else ""
    if end: found = [path for path in found if os.path.isdir(path) and path != "."]
    return [start + path + end for path in found if all([is_shown(name) for name in path.split("/")])]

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

MODULES = {"glob": _GLOB, "heapq": _HEAPQ, "io": _IO, "operator": _OPERATOR, "string": _STRING}
