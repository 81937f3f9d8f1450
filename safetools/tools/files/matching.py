"""The model's patterns for text. RE2 runs them, in linear time."""

import array
import functools
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from safetools.errors import ToolError
from safetools.guards.text import quote, restore_hidden
from safetools.guards.text.masks import MASK
from safetools.tools.files.sieve import sieve_for

# At worst RE2 takes a step for each instruction and byte, and a deadline cannot interrupt it.
MAX_INSTRUCTIONS = 8_000
MAX_STEPS = 200_000_000
MAX_LINE_BYTES = 10_000_000

EDGES = r"Send (?:^|\W) for the start of a word, and (?:\W|$) for its end."

_TOO_LARGE = "it is too large. Use smaller repeat counts."
_CLASSES = (r"\w", r"\W", r"\d", r"\D", r"\s", r"\S")
_ESCAPES = re.compile(r"\\Q.*?(?:\\E|$)|\\u([0-9A-Fa-f]{4})|\\U([0-9A-Fa-f]{8})|\\.", re.DOTALL)
_TOKENS = re.compile(r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]?", re.DOTALL)
_BEYOND_ASCII = re.compile(_TOKENS.pattern + r"|([^\x00-\x7f])", re.DOTALL)
_AT_MOST = re.compile(_TOKENS.pattern + r"|\{(,\d+\})", re.DOTALL)
_STRUCTURE = re.compile(r"\{([0-9]*),?([0-9]*)\}|.", re.DOTALL)
# The whole text that a pattern sees is one line.
_ENDS = {r"\A": "^", r"\z": "$", r"\Z": "$"}


def bad_pattern(pattern: str, reason: str) -> ToolError:
    return ToolError(f"{quote(pattern)} cannot be used: {reason}", code="file.bad_pattern")


@functools.cache
def _members(escape: str, is_ascii: bool) -> str:
    r"""What Python's `re` takes a class such as \w for, as ranges for RE2, whose own classes are ASCII."""
    codes = array.array("I", range(128 if is_ascii else 0x40000))
    # Ignoring case, RE2 takes this accent for the letter iota, and \W would then match that letter.
    characters = codes.tobytes().decode("utf-32", "surrogatepass").replace("\u0345", "\u03b9")
    runs = re.finditer(escape + "+", characters)
    ranges = "".join(rf"\x{{{run.start():x}}}-\x{{{run.end() - 1:x}}}" for run in runs)
    # Unicode has no letter, digit or space in its higher planes, which would take most of the time.
    return ranges.replace("{3ffff}", "{10ffff}")


def _with_pythons_classes(source: str, is_ascii: bool) -> str:
    def members(found: re.Match[str]) -> str:
        return _members(found[0], is_ascii) if found[0] in _CLASSES else found[0]

    def rewrite(token: re.Match[str]) -> str:
        if token[0] in _CLASSES:
            return f"[{members(token)}]"
        return re.sub(r"\\.", members, token[0]) if token[0].startswith("[") else token[0]

    return _TOKENS.sub(rewrite, source)


def _outline(regex: str) -> str:
    r"""The pattern with "#" for each class, quotation and escape but \b, \B and \n, so it is easily read."""
    return _TOKENS.sub(lambda token: token[0] if token[0] in (r"\b", r"\B", r"\n") else "#", regex)


def _written_out(outline: str) -> int:
    """How many items the pattern has once its counted repeats are written out, as RE2 does to compile it."""
    sizes, last = [0], 0  # of each group that is open, and of the item that a repeat would apply to
    for token in _STRUCTURE.finditer(outline):
        if token[0] == "(":
            sizes.append(0)
        elif token[0] == ")" and len(sizes) > 1:
            last = sizes.pop()
            sizes[-1] += last
        elif token[1] is not None:
            times = max(int(token[1] or 1), int(token[2] or 1), 1)
            sizes[-1] += last * (times - 1)
            last *= times
        else:
            last = 1
            sizes[-1] += 1
    return sum(sizes)


def _in_either_form(token: re.Match[str]) -> str:
    """Text from a Mac may store "é" as "e" and an accent."""
    apart = unicodedata.normalize("NFD", token[0])
    return f"(?:{token[0]}|{apart})" if token[1] and apart != token[0] else token[0]


def _in_re2_syntax(pattern: str) -> str:
    r"""Most people find Chinese with [\u4e00-\u9fa5], which RE2 spells with \x{4e00}."""

    def respell(found: re.Match[str]) -> str:
        code = found[1] or found[2]
        return rf"\x{{{code}}}" if code else _ENDS.get(found[0], found[0])

    return "(?m)" + _ESCAPES.sub(respell, _BEYOND_ASCII.sub(_in_either_form, pattern))


class LineMatcher:
    """Finds the matching lines of a whole buffer, which is many times as fast as trying each line.

    Raises ToolError for a pattern that is wrong or too large, or that could not find what it asks for.
    """

    def __init__(self, pattern: str, literal: bool, ignore_case: bool) -> None:
        import re2

        self._pattern = pattern
        self.beyond_ascii = not pattern.isascii() or bool(re.search(r"\\([pPuU]|x[{89a-fA-F])", pattern))
        outline = "" if literal else _outline(pattern)
        if "\n" in pattern or re.search(r"\\n(?![?*])", outline):
            raise bad_pattern(pattern, "lines are searched one at a time. Send one line, with $ for its end.")
        # Compiling holds the GIL, for a time that is quadratic in the repeats, so this comes first.
        if _written_out(outline) > MAX_INSTRUCTIONS:
            raise bad_pattern(pattern, _TOO_LARGE)
        # RE2's \b knows only ASCII words. Next to an ASCII letter or digit, it misses nothing.
        has_unsure_edge = bool(re.search(r"\\B|(?<!\w)\\b(?!\w)", outline, re.ASCII))
        if has_unsure_edge and self.beyond_ascii:
            raise bad_pattern(pattern, rf"\b works only next to an ASCII letter or digit. {EDGES}")
        self._has_class_at_edge = has_unsure_edge and bool(re.search(r"\\[BwdSD]|\[\^|(?<!\\)\.", pattern))
        self.may_have_missed_words = False
        r"""Whether a pattern such as \b\w+\b has met text beyond ASCII."""
        source = restore_hidden(pattern)
        if not literal:  # RE2 would take {,3} for plain text.
            source = _AT_MOST.sub(lambda found: "{0" + found[1] if found[1] else found[0], source)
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
        needs_no_mask = self._sieve and not self._sieve(MASK.encode()) and not {*source} & {MASK[0], MASK[-1]}
        self.may_match = self._sieve if needs_no_mask else None
        """A quick test that is false only of lines with no match, whatever of them is masked. Or None."""
        # A Unicode class is many instructions, of which few are live at once.
        classes_as_one = re.sub(r"\\[pP](\{\^?\w+\}|\w)|(\\.)", lambda found: found[2] or r"\d", source)
        instructions = 1 if literal else self._compile(classes_as_one).programsize
        if instructions > MAX_INSTRUCTIONS:
            raise bad_pattern(pattern, _TOO_LARGE)
        self.longest_line = min(MAX_LINE_BYTES, MAX_STEPS // instructions)
        """A longer one is to be searched in pieces, with a look at the clock between them."""
        self._source, self._has_classes = source, not literal and any(x in source for x in _CLASSES)
        self._with_classes: dict[bool, Any] = {}

    def _compile(self, source: str) -> Any:
        import re2

        try:
            return re2.compile(source.encode("utf-8", "surrogateescape"), self._options)
        except (re2.error, UnicodeError) as error:
            cause = (
                error.args[0].decode("utf-8", "replace") if isinstance(error.args[0], bytes) else "bad text"
            )
            advice = "RE2 has no look-around and no back-references. For plain text, set literal to true."
            raise bad_pattern(self._pattern, f"{quote(cause.replace('(?m)', '', 1))}. {advice}") from None
        finally:
            re2.purge()  # its cache would keep 128 patterns of up to 8 MB each, and share them with a fork

    def _regex_for(self, lines: bytes) -> Any:
        """The classes of all Unicode are slow to compile, so they wait for text that needs them."""
        if self._has_class_at_edge and not lines.isascii():
            self.may_have_missed_words = True
        if not self._has_classes:
            return self._regex
        is_ascii = lines.isascii()
        if is_ascii not in self._with_classes:
            self._with_classes[is_ascii] = self._compile(_with_pythons_classes(self._source, is_ascii))
        return self._with_classes[is_ascii]

    def find(self, lines: bytes) -> Iterator[tuple[int, int, int]]:
        """For each matching line: where it starts, where its first match does, and where it ends."""
        if self._sieve and not self._sieve(lines):
            return
        regex, position = self._regex_for(lines), 0
        while position < len(lines) and (found := regex.search(lines, position)):
            at = found.start()
            start, end = lines.rfind(b"\n", 0, at) + 1, lines.find(b"\n", at)
            if start == len(lines):
                return
            end = len(lines) if end < 0 else end
            yield start, at, end
            position = end + 1
