"""Matches the model's regular expressions against lines. RE2 runs them, in linear time."""

import array
import functools
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from safetools.errors import ToolError
from safetools.guards.text import quote, restore_hidden
from safetools.guards.text.masks import MASK

# At worst RE2 takes one step per instruction and byte. A deadline cannot interrupt it, so these bound it.
MAX_INSTRUCTIONS = 8_000
MAX_STEPS = 200_000_000
MAX_LINE_BYTES = 10_000_000

EDGES = r"Send (?:^|\W) for the start of a word, and (?:\W|$) for its end."

_TOO_LARGE = "it is too large. Use smaller repeat counts."
_CLASSES = (r"\w", r"\W", r"\d", r"\D", r"\s", r"\S")
_ESCAPES = re.compile(r"\\Q.*?(?:\\E|$)|\\u([0-9A-Fa-f]{4})|\\U([0-9A-Fa-f]{8})|\\.", re.DOTALL)
_TOKENS = re.compile(r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]?", re.DOTALL)
# A letter with its accents or voicing marks, the parts of a Hangul syllable, or one character beyond ASCII.
_LETTER = r"\w[\u0300-\u036f\u3099\u309a\u1160-\u11ff]{1,4}|[^\x00-\x7f]"
_BEYOND_ASCII = re.compile(f"{_TOKENS.pattern}|({_LETTER})", re.DOTALL)
_AT_MOST = re.compile(_TOKENS.pattern + r"|\{(,\d+\})", re.DOTALL)
_STRUCTURE = re.compile(r"\{([0-9]*),?([0-9]*)\}|.", re.DOTALL)
# A pattern is meant for one line, so the start and end of the text are those of the line.
_ENDS = {r"\A": "^", r"\z": "$", r"\Z": "$"}


def bad_pattern(pattern: str, reason: str) -> ToolError:
    return ToolError(f"{quote(pattern)} cannot be used: {reason}", code="file.bad_pattern")


@functools.cache
def _members(escape: str, is_ascii: bool) -> str:
    r"""List the characters that Python's `re` matches with a class such as \w, as ranges in RE2's syntax."""
    codes = array.array("I", range(128 if is_ascii else 0x40000))
    # When it ignores case, RE2 folds the accent U+0345 to iota. Count it as a letter, or \W would match iota.
    characters = codes.tobytes().decode("utf-32", "surrogatepass").replace("\u0345", "\u03b9")
    runs = re.finditer(escape + "+", characters)
    ranges = "".join(rf"\x{{{run.start():x}}}-\x{{{run.end() - 1:x}}}" for run in runs)
    # The planes above U+3FFFF hold no letter, digit or space, so they are added to the last range unscanned.
    return ranges.replace("{3ffff}", "{10ffff}")


def _with_pythons_classes(source: str, is_ascii: bool) -> str:
    r"""Replace \w, \d, \s and their capitals with Python's meanings. RE2's own cover only ASCII."""

    def members(found: re.Match[str]) -> str:
        return _members(found[0], is_ascii) if found[0] in _CLASSES else found[0]

    def rewrite(token: re.Match[str]) -> str:
        if token[0] in _CLASSES:
            return f"[{members(token)}]"
        return re.sub(r"\\.", members, token[0]) if token[0].startswith("[") else token[0]

    return _TOKENS.sub(rewrite, source)


def _outline(regex: str) -> str:
    r"""Replace each set, \Q quotation and escape but \b, \B and \n with "#", leaving the structure."""
    return _TOKENS.sub(lambda token: token[0] if token[0] in (r"\b", r"\B", r"\n") else "#", regex)


def _written_out(outline: str) -> int:
    """Count a pattern's items with each repeat such as {3} written out, as RE2 does when it compiles."""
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
    """Make "é", alone or in a set, and "e" plus an accent match each other. macOS may store the latter."""
    is_set = token[0].startswith("[") and not token[0].startswith("[^")
    letters = re.findall(_LETTER, token[0]) if token[1] or is_set else []
    forms = (unicodedata.normalize(form, letter) for letter in letters for form in ("NFC", "NFD"))
    others = [form for form in dict.fromkeys(forms) if form not in letters]
    return f"(?:{'|'.join([token[0], *others])})" if others else token[0]


def _in_re2_syntax(pattern: str) -> str:
    r"""Respell \uXXXX, \A and \Z for RE2, and let accented letters match in either Unicode form."""

    def respell(found: re.Match[str]) -> str:
        code = found[1] or found[2]
        return rf"\x{{{code}}}" if code else _ENDS.get(found[0], found[0])

    return "(?m)" + _ESCAPES.sub(respell, _BEYOND_ASCII.sub(_in_either_form, pattern))


def _may_match_a_bracket(regex: str) -> bool:
    r"""False only if the pattern can neither match a mask's ⟦ or ⟧, nor notice one with \b.

    It passes only plain characters, \w, \d, \s, escaped punctuation, and sets of ASCII that are not negated.
    """
    rest = re.sub(r"\\[wds!-/:-@\[-`{-~]", "#", regex)
    # Surrogates stand for raw bytes, three of which could spell a bracket.
    return bool(re.search(r"[.\\⟦⟧\udc80-\udcff]|\[:?\^", rest)) or ("[" in rest and not rest.isascii())


class LineMatcher:
    """A compiled pattern that finds the matching lines in a block of UTF-8 text.

    Raises ToolError for a pattern that is invalid or too large, or that could never find what it asks for,
    such as a line break. It searches a block at once, which is many times faster than line by line.
    """

    def __init__(self, pattern: str, literal: bool, ignore_case: bool) -> None:
        import re2

        self._pattern = pattern
        self.beyond_ascii = not pattern.isascii() or bool(re.search(r"\\([pPuU]|x[{89a-fA-F])", pattern))
        outline = "" if literal else _outline(pattern)
        if "\n" in pattern or re.search(r"\\n(?![?*])", outline):
            raise bad_pattern(pattern, "lines are searched one at a time. Send one line, with $ for its end.")
        # Check the size before compiling, which holds the GIL for a time that is quadratic in the repeats.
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
        if literal and any(unicodedata.normalize(form, source) != source for form in ("NFC", "NFD")):
            source, literal = as_regex, False
        source = source if literal else _in_re2_syntax(source)
        options = re2.Options()
        options.log_errors, options.never_nl, options.never_capture = False, True, True
        options.literal, options.case_sensitive = literal, not ignore_case
        self._options = options
        self._regex = self._compile(source)
        # A mask can make the edge of a word. Without its \b, a pattern matches no less and cannot notice one.
        wider = _TOKENS.sub(lambda token: "(?:)" if token[0] == r"\b" else token[0], pattern)
        wider = re.sub(r"^\(\?:\)(?=\w)", "", wider)  # RE2 skips ahead only to a word that comes first
        is_wider = r"\b" in outline and not self._has_class_at_edge
        self._wider = LineMatcher(wider, False, ignore_case) if is_wider else None
        self.may_match_a_mask: bool = (
            self._wider.may_match_a_mask
            if self._wider
            else _may_match_a_bracket(as_regex) or bool(self._regex.search(MASK.encode()))
        )
        """If False, text that fails `may_find` has no match once its secrets are masked either."""
        # Count a class such as \pL as one: it compiles to many instructions, but few run for any byte.
        classes_as_one = re.sub(r"\\[pP](\{\^?\w+\}|\w)|(\\.)", lambda found: found[2] or r"\d", source)
        instructions = 1 if literal else self._compile(classes_as_one).programsize
        if instructions > MAX_INSTRUCTIONS:
            raise bad_pattern(pattern, _TOO_LARGE)
        self.longest_line = min(MAX_LINE_BYTES, MAX_STEPS // instructions)
        """In bytes. Search a longer line in pieces, and check the deadline between them."""
        self._source, self._has_classes = source, not literal and any(x in source for x in _CLASSES)
        self._with_classes: dict[bool, Any] = {}

    def _compile(self, source: str) -> Any:
        """Compile with RE2. Raises ToolError, with RE2's reason, if it rejects the pattern."""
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
            # RE2's cache would keep 128 patterns of up to 8 MB, and a forked child could find one locked.
            re2.purge()

    def _regex_for(self, lines: bytes) -> Any:
        r"""Choose the regex for this block. Unicode's \w is slow to compile, so ASCII text gets its own."""
        if self._has_class_at_edge and not lines.isascii():
            self.may_have_missed_words = True
        if not self._has_classes:
            return self._regex
        is_ascii = lines.isascii()
        if is_ascii not in self._with_classes:
            self._with_classes[is_ascii] = self._compile(_with_pythons_classes(self._source, is_ascii))
        return self._with_classes[is_ascii]

    def may_find(self, lines: bytes) -> bool:
        return any((self._wider or self).find(lines))

    def find(self, lines: bytes) -> Iterator[tuple[int, int, int]]:
        """Yield, for each matching line, the byte offsets of its start, its first match and its end."""
        regex, position = self._regex_for(lines), 0
        while position < len(lines) and (found := regex.search(lines, position)):
            at = found.start()
            start, end = lines.rfind(b"\n", 0, at) + 1, lines.find(b"\n", at)
            if start == len(lines):
                return
            end = len(lines) if end < 0 else end
            yield start, at, end
            position = end + 1
