"""A path as a model writes it, split into bare names, and the ways in which two names can be the same."""

import re
import sys
import unicodedata
from collections.abc import Iterable

from safetools.errors import Refused
from safetools.guards.text import quote

Parts = tuple[str, ...]

MAX_PATH_CHARS = 4_096
MAX_DEPTH = 100  # A walk holds one descriptor a level, and macOS gives a process 256.
MAX_LINKS = 40  # As in Linux.

# HFS+ leaves these out when it compares names, so there ".g\u200cit" is ".git" (Apple TN1150).
_IGNORABLE = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
# Chinese is written with or without a space next to Latin letters, digits and signs. Models often add one.
_CHINESE = "[\u3005\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
_LATIN = "[!-\\-0-~\u00c0-\u024f]"
_GAPS = re.compile(f"(?<={_CHINESE}) *(?={_LATIN})|(?<={_LATIN}) *(?={_CHINESE})")
# What a shell or a browser would expand: file:, ~user, $HOME, ${HOME}, $(pwd), $env:TEMP and %TEMP%.
_UNEXPANDED = re.compile(
    r"([A-Za-z][\w+.-]+:|~[\w.-]+)/|(\$[A-Z_][A-Z0-9_]*|\$(?i:home|pwd|env:\w+)|\$[{(].+?[})]|%[\w()]+%)(/|$)",
    re.ASCII,
)


def readable(text: str) -> str:
    """Decode a name as UTF-8. In an ASCII locale, Python gives its other bytes as surrogate escapes."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


def fold(text: str) -> str:
    """Normalize case and Unicode form, so that names which some file system treats as one compare equal.

    This is Unicode's canonical caseless match, without the characters that HFS+ ignores.
    """
    if text.isascii():
        return text.lower()
    text = _IGNORABLE.sub("", readable(text))
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def as_typed(name: str) -> str:
    """Normalize what a reader of a name cannot see, so that look-alikes compare equal.

    Accents are composed, since macOS stores them apart. Unusual spaces become plain ones, such as U+202F
    before "PM" in a screenshot's name. A space between Chinese and Latin text is dropped.
    """
    if name.isascii():
        return name
    return _GAPS.sub("", _SPACES.sub(" ", unicodedata.normalize("NFC", readable(name))))


def has_lookalikes(name: str) -> bool:
    """Whether another name could be the same `as_typed`."""
    return " " in name or as_typed(name) != unicodedata.normalize("NFD", name) or bool(_GAPS.search(name))


def difference(first: str, second: str) -> int:
    """How many characters of the longer name lie between the start and the end that the two share."""
    shared = 0
    for pairs in (zip(first, second, strict=False), zip(first[::-1], second[::-1], strict=False)):
        for one, other in pairs:
            if one != other:
                break
            shared += 1
    return max(len(first), len(second)) - min(shared, len(first), len(second))


def outside(path: str) -> Refused:
    return Refused(
        f'{quote(path)} leads outside the workspace. Use a path inside it, such as "notes/todo.txt".',
        code="path.outside",
        details={"setting": "root"},
    )


def invalid(path: str, reason: str) -> Refused:
    return Refused(f"{quote(path)} is not a usable path: {reason}.", code="path.invalid")


def split(path: str) -> Parts:
    """The names in a path, without empty ones and "."."""
    return tuple(name for name in path.split("/") if name and name != ".")


def beneath(path: str, roots: Iterable[Parts], asked: str) -> Parts:
    """The steps of a path or a symlink's target. They start at the root if it is absolute.

    Raises Refused if it is absolute and starts with none of `roots`.
    ".." is kept, since only a walk knows where it leads. A last step "." says that a directory is meant.
    """
    steps = split(path)
    if path.startswith("/"):
        root = next((root for root in roots if steps[: len(root)] == root), None)
        if root is None:
            raise outside(asked)
        steps = steps[len(root) :]
    return (*steps, ".") if path.endswith(("/", "/.")) else steps


def parse_path(path: str, roots: Iterable[Parts] = ()) -> Parts:
    """The steps of a model's path, as `beneath` gives them. Raises Refused if it is unusable or outside."""
    if len(path) > MAX_PATH_CHARS:
        raise invalid(path, f"it is longer than {MAX_PATH_CHARS} characters")
    if "\0" in path:
        raise invalid(path, "it holds a NUL character")
    if path == "~" or path.startswith("~/"):
        raise outside(path)
    encoding = sys.getfilesystemencoding()
    try:
        # Encode and decode, so that the rules judge the name that the kernel will get. Surrogate escapes
        # could otherwise spell a denied name's bytes.
        stored = path.encode("utf-8" if encoding == "ascii" else encoding, "surrogateescape")
    except UnicodeError:
        raise invalid(path, "it holds a character that no file name can") from None
    return beneath(stored.decode(encoding, "surrogateescape"), roots, path)


def collapse(steps: Parts) -> Parts | None:
    """Resolve "." and ".." as if no step were a symlink. None if the steps lead above the root."""
    parts: list[str] = []
    for step in steps:
        if step == "..":
            if not parts:
                return None
            parts.pop()
        elif step != ".":
            parts.append(step)
    return tuple(parts)


def check_walk(path: str, depth: int, links: int) -> None:
    """Raise Refused if a walk is too far below the root, or has followed too many symlinks."""
    if depth > MAX_DEPTH:
        raise invalid(path, f"it is more than {MAX_DEPTH} levels deep")
    if links > MAX_LINKS:
        raise Refused(
            f"{quote(path)} goes through more than {MAX_LINKS} links, probably in a loop. Use another path.",
            code="path.link_loop",
        )


def check_new_name(path: str, name: str) -> None:
    """Raise Refused if `name`, a part of `path`, is harmful to create or was meant as something else.

    A line break or an escape sequence in a name would attack whatever lists the folder later.
    """
    if re.search("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", name):
        raise invalid(path, "a new name may not hold control characters")
    if "\\" in name or re.fullmatch("[A-Za-z]:", name):
        raise invalid(path, "it is a Windows path. Start from the workspace, and put / between folders")
    if name == path.partition("/")[0] and _UNEXPANDED.match(path):
        raise invalid(path, 'URLs and variables are not expanded. Use a path such as "notes/todo.txt"')
