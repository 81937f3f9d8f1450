"""What the file tools share in how they show names and pages."""

from safetools.gates.caller import CALLER
from safetools.guards.path.names import readable
from safetools.guards.text import make_visible, quote, restore_hidden

PAGE_CHARS = 20_000
# The rest of a page is for its notes.
BODY_CHARS = PAGE_CHARS - 1_000

_LINE_BREAK = "⟦U+000A⟧"


def body_chars() -> int:
    """The room on this call's page. Code that calls a tool can take far more at once than a model."""
    caller = CALLER.get()
    return BODY_CHARS + max(((caller and caller.max_chars) or 0) - PAGE_CHARS, 0)


def show_path(path: str) -> str:
    """Show a path on one line, with markers for hidden characters, so that it cannot pose as more rows."""
    return make_visible(readable(path).replace("\n", _LINE_BREAK))


def parse_shown_path(shown: str) -> str:
    """Undo `show_path`, so that whatever a listing shows can be opened, even if it is not UTF-8."""
    return restore_hidden(shown).replace(_LINE_BREAK, "\n") if "⟦" in shown else shown


def some_paths(paths: list[str]) -> str:
    """Name the first three paths, and say how many more there are."""
    shown = ", ".join(quote(make_visible(path), 60) for path in paths[:3])
    return shown + (f" and {len(paths) - 3:,} more" if len(paths) > 3 else "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
