"""Stand-ins for what Monty has, but with other results than CPython, as source that runs inside it."""

_LAZY = """
from itertools import count, zip_longest

_any, _all, _next = any, all, next
END = []

def enumerate(iterable, start=0): return map(lambda item, n: (n, item), iterable, count(start))

def zip(*iterables, strict=False):
    if strict: return map(whole, zip_longest(*iterables, fillvalue=END))
    return map(lambda *items: items, *iterables) if iterables else iter([])

def whole(items):
    if _any([item is END for item in items]): raise ValueError("zip() arguments differ in length")
    return items

class Generator:
    '''`run(self)` is the expression as a list comprehension over `self.item or self.start(source)`.'''
    def __init__(self, run, is_lazy):
        self.run, self.is_lazy, self.item = run, is_lazy, []
        self.ready = run(self)[::-1]
    def start(self, source):
        self.source = iter(source)
        # A collection is gone through now, while the expression can still use files and tools.
        return [] if self.is_lazy or self.source is source else self.source
    def __iter__(self): return self
    def __next__(self):
        run = self.run
        while not self.ready:
            self.item = [_next(self.source)]
            self.ready = run(self)[::-1]
        return self.ready.pop()

__generator__ = Generator

# These call __next__ themselves, since what a built-in function calls cannot use files or tools.
def next(items, *default):
    if type(items) is list and items: return items.pop(0)  # as reversed() and Path.glob() give
    if not isinstance(items, Generator): return _next(iter(items) if items == [] else items, *default)
    try: return items.__next__()
    except StopIteration:
        if not default: raise
        return default[0]

def any(items): return finds(items, True) if isinstance(items, Generator) else _any(items)
def all(items): return not finds(items, False) if isinstance(items, Generator) else _all(items)

def finds(items, truth):
    try:
        while bool(items.__next__()) != truth: pass
    except StopIteration: return False
    return True
"""

_RE = r'''
import re
from re import DOTALL, I, IGNORECASE, M, MULTILINE, Match, NOFLAG, PatternError, S, error, escape

A = ASCII = 256
U = UNICODE = 32
X = VERBOSE = 64
CACHE = {}
END = r"(?:$|(?=\n\Z))"
TOKEN = r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\$"
IN_ASCII = {r"\w": "0-9A-Za-z_", r"\d": "0-9", r"\s": r"\t-\r "}
ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\"}

def replaced(matches, string, replace):
    pieces, done = [], 0
    for match in matches:
        pieces += [string[done:match.start()], replace(match) or ""]
        done = match.end()
    return "".join(pieces) + string[done:]

def in_ascii(token):
    if token in IN_ASCII: return f"[{IN_ASCII[token]}]"
    if token.lower() in IN_ASCII: return f"[^{IN_ASCII[token.lower()]}]"
    if token == r"\b": return in_ascii_all(r"(?:(?<=\w)(?!\w)|(?<!\w)(?=\w))")
    if token == r"\B": return "(?!" + in_ascii(r"\b") + ")"
    return replaced(re.finditer(r"\\.", token), token, in_ascii_set) if token[0] == "[" else token

def in_ascii_all(pattern): return replaced(re.finditer(TOKEN, pattern), pattern, lambda m: in_ascii(m[0]))

def in_ascii_set(match):
    if match[0] in (r"\W", r"\D", r"\S"): raise error(f"With re.ASCII, write out {match[0]} inside [...]")
    return IN_ASCII.get(match[0], match[0])

class Pattern:
    """Monty's `$` misses a last newline, it ignores ASCII, and it skips an empty match after another."""
    def __init__(self, pattern, flags):
        self.pattern, self.flags, self.variants = pattern, flags, {}
        inline = re.match(r"(?:\(\?[aimsux]+\))*", pattern)[0]
        self.start, self.body = inline, pattern[len(inline):]
        if flags & X or "x" in inline:
            self.start += "(?x)"
            tokens = re.finditer(TOKEN + r"|#[^\n]*", self.body)
            self.body = replaced(tokens, self.body, lambda m: "" if m[0][0] == "#" else m[0])
        if flags & A or "a" in inline: self.body = in_ascii_all(self.body)
        self.has_end = "$" in re.findall(TOKEN, self.body)
        self.plain = self.variant("$", False)
        self.for_line = self.variant("(?m:$)", False)  # right for one line, and needs no backtracking
        self.may_be_empty = self.plain.search("") is not None
    def __repr__(self): return f"re.compile({self.pattern!r})"
    def variant(self, end, ahead):
        if (end, ahead) not in self.variants:
            body = replaced(re.finditer(TOKEN, self.body), self.body, lambda m: end if m[0] == "$" else m[0])
            body = f"(?={body})" if ahead else body
            self.variants[end, ahead] = re.compile(self.start + body, self.flags & (I | M | S))
        return self.variants[end, ahead]
    def native(self, string):
        if not (self.has_end and string.endswith("\n")): return self.plain
        return self.for_line if string.count("\n") == 1 else self.variant(END, False)
    def search(self, string): return (self.native(string) if self.has_end else self.plain).search(string)
    def match(self, string): return (self.native(string) if self.has_end else self.plain).match(string)
    def fullmatch(self, string): return self.native(string).fullmatch(string)
    def finditer(self, string):
        found = list(self.native(string).finditer(string))
        if self.may_be_empty:
            ends = {m.end() for m in found} - {m.start() for m in found}
            found += [m for m in self.variant(END, True).finditer(string) if m.start() in ends]
            found.sort(key=lambda m: m.start())
        return iter(found)
    def findall(self, string):
        if not self.may_be_empty: return self.native(string).findall(string)
        rows = [tuple([group or "" for group in m.groups()]) or (m[0],) for m in self.finditer(string)]
        return [row if len(row) > 1 else row[0] for row in rows]
    def split(self, string, maxsplit=0):
        if not self.may_be_empty: return self.native(string).split(string, maxsplit)
        pieces, done = [], 0
        for match in list(self.finditer(string))[:maxsplit or None]:
            pieces += [string[done:match.start()], *match.groups()]
            done = match.end()
        return pieces + [string[done:]]
    def sub(self, repl, string, count=0):
        if self.may_be_empty or not isinstance(repl, str) or "\\" in repl:
            return self.subn(repl, string, count)[0]
        return self.native(string).sub(repl, string, count)
    def subn(self, repl, string, count=0):
        matches = list(self.finditer(string))[:count or None]
        return replaced(matches, string, template(repl) if isinstance(repl, str) else repl), len(matches)

def template(text):
    if text not in CACHE:
        parts = re.findall(r"(?s)\\g<(\w+)>|\\(0[0-7]{0,2}|[0-7]{3})|\\([0-9]{1,2})|\\(.)|([^\\]+)", text)
        parts = [template_part(*part) for part in parts]
        CACHE[text] = lambda m: "".join([fixed or m[group] or "" for fixed, group in parts])
    return CACHE[text]

def template_part(name, octal, number, escaped, plain):
    if name or number: return "", int(name or number) if (name or number).isdigit() else name
    if re.match("[A-Za-z]", escaped) and escaped not in ESCAPES: raise error(f"bad escape \\{escaped}")
    return plain or (chr(int(octal, 8)) if octal else ESCAPES.get(escaped, "\\" + escaped)), None

def compile(pattern, flags=0):
    if found := CACHE.get((pattern, flags)): return found
    if isinstance(pattern, Pattern): return pattern
    if len(CACHE) > 512: CACHE.clear()
    return CACHE.setdefault((pattern, flags), Pattern(pattern, flags))

def search(pattern, string, flags=0): return compile(pattern, flags).search(string)
def match(pattern, string, flags=0): return compile(pattern, flags).match(string)
def fullmatch(pattern, string, flags=0): return compile(pattern, flags).fullmatch(string)
def finditer(pattern, string, flags=0): return compile(pattern, flags).finditer(string)
def findall(pattern, string, flags=0): return compile(pattern, flags).findall(string)
def split(pattern, string, maxsplit=0, flags=0): return compile(pattern, flags).split(string, maxsplit)
def sub(pattern, repl, string, count=0, flags=0): return compile(pattern, flags).sub(repl, string, count)
def subn(pattern, repl, string, count=0, flags=0): return compile(pattern, flags).subn(repl, string, count)
'''

_STATISTICS = """
import math, statistics
from decimal import Decimal
from statistics import StatisticsError, fmean, median, median_high, median_low, mode, multimode, quantiles

def ratio(data, lost):
    '''The exact mean if `lost` is None, or else the variance with so many degrees of freedom lost.'''
    ratios = [Decimal(x).as_integer_ratio() for x in data]
    unit = math.lcm(*{d for _, d in ratios})
    values, count = [n * (unit // d) for n, d in ratios], len(data)
    if lost is None: return sum(values), count * unit
    return count * sum([x * x for x in values]) - sum(values) ** 2, count * (count - lost) * unit**2

def with_decimals(native, lost, is_root=False):
    def compute(data, *centre, **named):
        data = list(data)
        if len(data) <= (lost or 0) or Decimal not in {type(x) for x in data}:
            return native(data, *centre, **named)
        given = [*centre, *named.values(), None][0]
        n, d = ratio(data, lost) if given is None else ratio([(x - given) ** 2 for x in data], None)
        if given is not None: n, d = n * len(data), d * (len(data) - lost)
        value = Decimal(n) / Decimal(d)
        if not is_root: return value
        root = Decimal(math.isqrt(n * 10**200 // d)) / Decimal(10**100)  # rounded only once
        return value.sqrt() if value.sqrt() == root else root
    return compute

mean = with_decimals(statistics.mean, None)
variance, stdev = with_decimals(statistics.variance, 1), with_decimals(statistics.stdev, 1, True)
pvariance, pstdev = with_decimals(statistics.pvariance, 0), with_decimals(statistics.pstdev, 0, True)
"""

MODULES = {"_lazy": _LAZY, "_re": _RE, "_statistics": _STATISTICS}
