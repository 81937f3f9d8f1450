"""The settings of a workspace, and what they let a model read and write. Names alone decide."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from safetools import checks
from safetools.errors import ConfigError, Refused
from safetools.guards.path import builtin
from safetools.guards.path.imports import Python, is_under, python_rules
from safetools.guards.path.names import Parts, collapse, fold, outside, parse_path, split
from safetools.guards.path.patterns import Pattern, Patterns
from safetools.guards.text import quote

MAX_FILE_BYTES = 10_000_000
TIMEOUT = 10
QUOTA = 1_000_000_000

# The directories in which a built-in pattern names something, such as .github for .github/workflows.
_WATCHED = {
    pattern.split("/")[1]
    for patterns in (*builtin.SECRETS.values(), *builtin.READ_ONLY.values())
    for pattern in patterns.split()
    if pattern.startswith("**/")
}

_PROTECTED = Pattern(position=0, rule="protect", text="", negated=False)
# The undo store and unfinished writes, of this workspace or one inside it. `lift` cannot open them.
_OWN_FILES = [("undo", ".safetools"), ("undo", ".safetools-*.tmp")]
# How logrotate and Python's logging name an older log: calls.jsonl.1.gz, calls.jsonl-20270102, calls.1.jsonl.
_ROTATION = re.compile(r"([._-][0-9]+)+")
_ARCHIVE = re.compile(r"(\.(gz|bz2|xz|zst|zip|old|bak)|~)$")

# A leading space, ./, ../, //, a Windows backslash or {a,b}. Git takes these literally, so the pattern would
# match nothing, and a deny pattern that matches nothing is a leak.
_MISTAKES = re.compile(r"^\s|(^!?|/)\.\.?(/|$)|//|\\\w|(?<!\\)\{.*,.*\}")


def _patterns(key: str, value: object) -> tuple[str, ...]:
    """The setting `key` as gitignore patterns. Raises ConfigError for one that is invalid or mistaken."""
    lines = checks.texts(key, value)
    for line in lines:
        if _MISTAKES.search(line):
            expected = 'a gitignore pattern such as "out/**", with no ./, ../, {a,b} or Windows backslash'
            raise checks.wrong(f"each entry of {key}", expected, line)
    try:
        if lines:
            Patterns((key, fold(line)) for line in lines)
    except ValueError as error:
        raise ConfigError(f"In {key}, {error}") from None
    return lines


def undo_folder(value: object) -> str:
    """The setting `undo` as a path. Raises ConfigError if it is none, or is "true" or "false" in quotes."""
    if isinstance(value, str) and value.lower() in ("true", "false"):
        raise checks.wrong("undo", "true or false without quotes, or a folder", value)
    return checks.path("undo", value)


@dataclass(frozen=True)
class FileSettings:
    """The keys of `[files]`. docs/files.md describes them."""

    root: str
    write: bool | Sequence[str] = False
    deny: Sequence[str] = ()
    lift: Sequence[str] = ()
    protect: Sequence[str] = ()
    max_file_bytes: int = MAX_FILE_BYTES
    timeout: float = TIMEOUT
    private: bool = True
    undo: bool | str = True
    quota: int = QUOTA

    def __post_init__(self) -> None:
        if isinstance(self.write, str):  # "a list, such as ['true']" would be bad advice
            raise checks.wrong("write", "true, false or a list of patterns", self.write)
        lift, protect = checks.items("lift", self.lift), checks.items("protect", self.protect)
        checked = {
            "root": checks.path("root", self.root),
            "write": self.write if isinstance(self.write, bool) else _patterns("write", self.write),
            "deny": _patterns("deny", self.deny),
            "lift": tuple(checks.choice("each entry of lift", name, builtin.NAMES) for name in lift),
            "protect": tuple(checks.path("each entry of protect", path) for path in protect),
            "private": checks.flag("private", self.private),
            "undo": self.undo if isinstance(self.undo, bool) else undo_folder(self.undo),
            "quota": checks.integer("quota", self.quota),
            "max_file_bytes": checks.integer("max_file_bytes", self.max_file_bytes),
            "timeout": checks.seconds("timeout", self.timeout),
        }
        for key, value in checked.items():
            object.__setattr__(self, key, value)


def _levels(parts: Parts, folder: bool) -> Iterator[tuple[str, bool]]:
    """The path of each directory above an entry and then its own, each with whether it is a directory."""
    for depth in range(1, len(parts) + 1):
        yield "/".join(parts[:depth]), folder or depth < len(parts)


def _unrotated(path: str) -> list[str]:
    """The path, and each path of which it could be a rotated or compressed copy."""
    folder, slash, name = path.rpartition("/")
    plain = _ARCHIVE.sub("", name)
    dated = (plain[: found.start()] + plain[found.end() :] for found in _ROTATION.finditer(plain))
    return [path, *(folder + slash + each for each in (plain, *dated))]


def _deciding(matches: list[Pattern]) -> Pattern | None:
    """The pattern that forbids an entry, if any. Each rule's last match wins, so "!" lifts no other rule."""
    last_of_each_rule = {pattern.rule: pattern for pattern in matches}
    return next((pattern for pattern in last_of_each_rule.values() if not pattern.negated), None)


def _details(parts: Parts, rule: str, setting: str, pattern: str | None = None) -> dict[str, str]:
    details = {"path": "/".join(parts), "rule": rule, "setting": setting}
    return {**details, "pattern": pattern} if pattern else details


class Rules:
    """Judges names below the root, given as tuples. `asked` is the model's own text, for the message.

    `roots` are the absolute spellings of the root, the real one first, as the gate finds them.
    """

    def __init__(self, settings: FileSettings, roots: Sequence[str]) -> None:
        self.settings = settings
        self.roots = tuple(split(root) for root in roots)
        folded_roots = [split(fold("/".join(root))) for root in self.roots]
        self._root = folded_roots[0]
        self._protected = set()
        for path in settings.protect:
            parts = split(fold(path))
            if is_under(self._root, parts):
                raise ConfigError(f"protect holds {path!r}, which would hide the whole root")
            self._protected |= {"/".join(parts[len(x) :]) for x in folded_roots if is_under(parts, x)}
        self._protected_stems = tuple(path.rpartition(".")[0] or path for path in self._protected)

    def _builtin(self, table: dict[str, str]) -> list[tuple[str, str]]:
        """Each pattern of a built-in table with its rule's name, without the rules that `lift` names."""
        kept = [rule for rule in table if rule not in self.settings.lift]
        return [(rule, line) for rule in kept for line in table[rule].split()]

    @cached_property
    def _secrets(self) -> Patterns:
        return Patterns(
            [*self._builtin(builtin.SECRETS), *_OWN_FILES, *(("deny", fold(x)) for x in self.settings.deny)]
        )

    @cached_property
    def _read_only(self) -> Patterns:
        return Patterns(self._builtin(builtin.READ_ONLY))

    @cached_property
    def _granted(self) -> Patterns:
        write = self.settings.write
        lines = (["**"] if write else []) if isinstance(write, bool) else write
        return Patterns(("write", fold(line)) for line in lines)

    def hiding(self, path: str, folder: bool) -> Pattern | None:
        """The pattern that hides this entry, or None. The caller has checked the directories above it."""
        path = fold(path)
        if path.startswith(self._protected_stems) and not self._protected.isdisjoint(_unrotated(path)):
            return _PROTECTED
        matches = self._secrets.matching(path, folder)
        return _deciding(matches) if matches else None

    def check_entry(self, asked: str, path: str, folder: bool) -> None:
        """Raise Refused if this entry is hidden. The caller has checked the directories above it."""
        found = self.hiding(path, folder)
        if found is None:
            return
        setting = "lift" if found.rule in builtin.SECRETS else found.rule
        details = _details(split(path), found.rule, setting, found.text)
        advice = "so it cannot be read or changed. Carry on without it, or ask the user."
        if found.rule == "deny":
            raise Refused(f"{quote(asked)} is off limits, {advice}", code="path.denied", details=details)
        raise Refused(f"{quote(asked)} may hold secrets, {advice}", code="path.secret", details=details)

    def check_read(self, asked: str, parts: Parts, folder: bool = False) -> None:
        """Raise Refused if this entry, or a directory above it, is a secret or matches `deny`."""
        for path, is_folder in _levels(parts, folder):
            self.check_entry(asked, path, is_folder)

    def check_write(self, asked: str, parts: Parts, python: Python, folder: bool = False) -> None:
        """Raise Refused unless this entry may be created, changed, moved or deleted."""
        self.check_read(asked, parts, folder)
        folded = tuple(fold(name) for name in parts)
        levels = list(_levels(folded, folder))
        grants = [pattern for level in levels for pattern in self._granted.matching(*level)]
        if not grants or max(grants).negated:
            raise self._not_granted(asked, parts)
        for path, is_folder in levels:
            if found := _deciding(self._read_only.matching(path, is_folder)):
                raise _read_only(asked, _details(parts, found.rule, "lift", found.text))
        # Refuse a directory or symlink on the way to a protected file: replacing it would replace the file.
        if any(path.startswith("/".join(folded) + "/") for path in self._protected):
            raise _read_only(asked, _details(parts, "protect", "protect"))
        self._check_python(asked, parts, (*self._root, *folded), python, folder)

    def check_dependency(self, asked: str, parts: Parts) -> None:
        """Raise Refused for a change that the gate found to be in a virtual environment, unless lifted."""
        if "dependencies" not in self.settings.lift:
            raise _read_only(asked, _details(parts, "dependencies", "lift"))

    def check_new_link(self, asked: str, parts: Parts, python: Python) -> None:
        """Raise Refused if a symlink may not be moved to this name, such as `.github` or a Python package's.

        Other programs would obey what is below that name, and the symlink's target would stay writable.
        """
        self.check_read(asked, parts, folder=True)
        path = (*self._root, *(fold(name) for name in parts))
        if path[-1] in _WATCHED:
            raise _read_only(asked, {"path": "/".join(parts), "rule": "links"})
        places_below = [place for place in (*python.environment, *python.entries) if is_under(place, path)]
        for place in (path, *places_below):
            self._check_python(asked, parts, (*place, "__init__.py"), python, False)

    def check(self, path: str, *, write: bool = False, python: Python | None = None) -> Parts:
        """Return a path's names, or raise Refused, by its spelling alone.

        It assumes that there is no symlink on the way, so it can explain a policy but not permit an access.
        """
        steps = parse_path(path, self.roots)
        parts, folder = collapse(steps), steps[-1:] == (".",)
        if parts is None:
            raise outside(path)
        if write:
            self.check_write(path, parts, python or Python(), folder)
        else:
            self.check_read(path, parts, folder)
        return parts

    def check_size(self, asked: str, size: int) -> None:
        """Raise Refused if `size` is over `max_file_bytes`."""
        if size > self.settings.max_file_bytes:
            raise Refused(
                f"{quote(asked)} comes to {size:,} bytes, and a file that is written, edited or read whole "
                f"may have at most {self.settings.max_file_bytes:,}. Nothing was changed. Use smaller files.",
                code="file.too_large",
                details={"setting": "max_file_bytes"},
            )

    def _check_python(self, asked: str, parts: Parts, path: Parts, python: Python, folder: bool) -> None:
        """Raise Refused if the host's Python could load this entry. `path` is its absolute, folded name."""
        for rule in python_rules(path, self._root, python, folder):
            if rule not in self.settings.lift:
                raise _read_only(asked, _details(parts, rule, "lift"))

    def _not_granted(self, asked: str, parts: Parts) -> Refused:
        write = self.settings.write
        if not write:
            advice = "This workspace is read-only."
        elif isinstance(write, bool) or not parts:
            advice = "Name something inside the workspace."
        else:
            advice = f"Use a path that matches: {', '.join(write)}"
        details = _details(parts, "write", "write")
        return Refused(
            f"{quote(asked)} may not be changed. {advice}", code="path.not_writable", details=details
        )


def _read_only(asked: str, details: dict[str, str]) -> Refused:
    if details["rule"] == "python-modules":
        why = 'the program that runs you could import it. Put a new script in a folder such as "my-scripts/"'
    else:
        why = "other programs run or obey it. Write somewhere else"
    message = f"{quote(asked)} is read-only, because {why}, or show the user the change to make."
    return Refused(message, code="path.read_only", details=details)
