"""The model's own patterns, for names and for text. RE2 runs both, in linear time."""

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from safetools.errors import ToolError
from safetools.guards.path.names import fold
from safetools.guards.path.patterns import Patterns
from safetools.guards.text import quote, restore_hidden
from safetools.tools.files.sieve import sieve_for

MAX_ALTERNATIVES = 100
# At worst RE2 takes a step for each instruction and byte, and a deadline cannot interrupt it.
MAX_INSTRUCTIONS = 8_000
MAX_STEPS = 200_000_000
MAX_LINE_BYTES = 10_000_000

_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
# RE2's own are ASCII. None ends in a plain character, which a "-" after it would make the start of a range.
_WIDE = {r"\w": r"_\pL\pM\pN", r"\d": r"\p{Nd}", r"\s": r"\s\p{Zs}"}
_ESCAPES = re.compile(r"\\Q.*?(?:\\E|$)|\\u([0-9A-Fa-f]{4})|\\.", re.DOTALL)
_TOKENS = re.compile(r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*+\]?", re.DOTALL)
_BEYOND_ASCII = re.compile(_TOKENS.pattern + r"|([^\x00-\x7f])", re.DOTALL)


def _bad(pattern: str, reason: str) -> ToolError:
    return ToolError(f"{quote(pattern)} cannot be used: {reason}", code="file.bad_pattern")


def _expand_braces(glob: str) -> list[str]:
    done, pending = [], [glob]
    while pending:
        line = pending.pop()
        if found := _BRACES.search(line):
            pending += [line[: found.start()] + part + line[found.end() :] for part in found[1].split(",")]
        else:
            done.append(line)
        if len(done) + len(pending) > MAX_ALTERNATIVES:
            raise _bad(glob, f"it has more than {MAX_ALTERNATIVES} alternatives. Use fewer.")
    return done


class Glob:
    """A gitignore pattern, in any letter case, that may also hold `{a,b}`. A leading `!` inverts it."""

    def __init__(self, glob: str) -> None:
        self.wanted = not glob.startswith("!")
        lines = _expand_braces(fold(glob.removeprefix("!")))
        lines = [line[1:] if line.startswith("./") else line for line in lines]
        # Here "#" starts no comment.
        lines = [("\\" if line.startswith(("#", "!")) else "") + line for line in lines]
        try:
            self._patterns = Patterns(("", line) for line in lines)
        except ValueError:
            raise _bad(glob, 'it is not a glob. Use one such as "*.py" or "src/**/*.{ts,tsx}".') from None
        is_shallow = self.wanted and all("/" in line.rstrip("/") and "**" not in line for line in lines)
        self.levels = max(line.strip("/").count("/") + 1 for line in lines) if is_shallow else math.inf
        """How far below the start a match can be."""

    def matches(self, path: str, start: str, folder: bool) -> bool:
        """Models write a glob from the folder they named or from the root, so both are tried."""
        names = {path, path.removeprefix(start + "/")}
        return any(self._patterns.matching(fold(name), folder) for name in names) == self.wanted


def _widen(token: re.Match[str]) -> str:
    text = token[0]
    if text.startswith("["):
        return re.sub(r"\\.", lambda escape: _WIDE.get(escape[0], escape[0]), text)
    wide = _WIDE.get(text.lower())
    return text if wide is None else f"[{wide}]" if text.islower() else f"[^{wide}]"


def _in_either_form(token: re.Match[str]) -> str:
    """Text from a Mac may store "é" as "e" and an accent."""
    apart = unicodedata.normalize("NFD", token[0])
    return f"(?:{token[0]}|{apart})" if token[1] and apart != token[0] else token[0]


def _in_re2_syntax(pattern: str) -> str:
    r"""Most people find Chinese with [\u4e00-\u9fa5], which RE2 spells with \x{4e00}."""
    pattern = _BEYOND_ASCII.sub(_in_either_form, pattern)
    return "(?m)" + _ESCAPES.sub(lambda found: rf"\x{{{found[1]}}}" if found[1] else found[0], pattern)


class LineMatcher:
    """Finds the matching lines of a whole buffer, which is many times as fast as trying each line."""

    def __init__(self, pattern: str, literal: bool, ignore_case: bool) -> None:
        import re2

        self._pattern = pattern
        self.beyond_ascii = not pattern.isascii() or bool(re.search(r"\\([pPu]|x\{)", pattern))
        if "\n" in pattern:
            raise _bad(pattern, "lines are searched one at a time. Search for one of its lines.")
        source = restore_hidden(pattern)
        as_regex = re.escape(source) if literal else source
        if literal and unicodedata.normalize("NFD", source) != source:
            source, literal = as_regex, False
        source = source if literal else _in_re2_syntax(source)
        options = re2.Options()
        options.log_errors, options.never_nl, options.never_capture = False, True, True
        options.literal, options.case_sensitive = literal, not ignore_case
        self._options = options
        self._regex = self._compile(source)
        self._sieve = sieve_for(as_regex, ignore_case)
        # A Unicode class is many instructions, of which few are live at once.
        classes_as_one = re.sub(r"\\[pP](\{\^?\w+\}|\w)|(\\.)", lambda found: found[2] or r"\d", source)
        instructions = 1 if literal else self._compile(classes_as_one).programsize
        if instructions > MAX_INSTRUCTIONS:
            raise _bad(pattern, "it is too large. Use smaller repeat counts.")
        self.longest_line = min(MAX_LINE_BYTES, MAX_STEPS // instructions)
        """A longer one is to be searched in pieces, with a look at the clock between them."""
        # The wider classes are slow to compile, so they wait for text that needs them.
        self._wide_source = source if literal else _TOKENS.sub(_widen, source)
        self._wide_regex = self._regex if self._wide_source == source else None

    def _compile(self, source: str) -> Any:
        import re2

        try:
            return re2.compile(source.encode("utf-8", "surrogateescape"), self._options)
        except (re2.error, UnicodeError) as error:
            cause = (
                error.args[0].decode("utf-8", "replace") if isinstance(error.args[0], bytes) else "bad text"
            )
            advice = "RE2 has no look-around and no back-references. For plain text, set literal to true."
            raise _bad(self._pattern, f"{quote(cause.replace('(?m)', '', 1))}. {advice}") from None

    def find(self, lines: bytes) -> Iterator[tuple[int, int, int]]:
        """For each matching line: where it starts, where its first match does, and where it ends."""
        if self._sieve and not self._sieve(lines):
            return
        if self._wide_regex is None and not lines.isascii():
            self._wide_regex = self._compile(self._wide_source)
        regex, position = self._wide_regex or self._regex, 0
        while position < len(lines) and (found := regex.search(lines, position)):
            at = found.start()
            start, end = lines.rfind(b"\n", 0, at) + 1, lines.find(b"\n", at)
            if start == len(lines):
                return
            end = len(lines) if end < 0 else end
            yield start, at, end
            position = end + 1
