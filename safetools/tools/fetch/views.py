"""What the model sees of a page: a stretch of it, or the passages that hold a phrase."""

import json
import re
import secrets

from safetools.errors import ToolError
from safetools.gates.caller import CALLER
from safetools.guards.text import quote
from safetools.guards.text.marking import mark_outside
from safetools.guards.url.parse import MAX_URL_CHARS
from safetools.tools.fetch.cache import Page

PAGE_CHARS = 20_000
ERROR_CHARS = 1_000
CONTEXT_CHARS = 300  # on each side of a match
MAX_TITLE_CHARS = 300

# The registry cuts a result at this size, so it leaves room for the tags, the title and the footer.
MAX_RESULT_CHARS = PAGE_CHARS + MAX_URL_CHARS + 3000

# How far short of PAGE_CHARS a result may stop, so as to end with a whole line or word.
_SLACK = 500
_CUT = "[…]"
# A Retry-After header is seconds or a date (RFC 9110, section 10.2.3). Its value is shown outside the tags
# that mark untrusted content, so any other text is dropped.
_RETRY_AFTER = re.compile(r"(\d{1,10})|[A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d GMT", re.ASCII)


def stretch(page: Page, offset: int) -> str:
    """Show up to PAGE_CHARS from `offset`, and how to read on. Raises ToolError if that is past the end."""
    total = len(page.text)
    if total == 0:
        return _show(page, "", "The page has no text. If it is built by scripts, they are not run.")
    check_offset(page, offset)
    end = _page_end(page.text, offset)
    ending = "That is the end." if end == total else f"To read on, call again with offset={end}"
    return _show(page, page.text[offset:end], f"Characters {offset} to {end} of {total}. {ending}")


def passages(page: Page, phrase: str, offset: int, matches: list[list[int]], *, complete: bool) -> str:
    """Show as many matches as fit in PAGE_CHARS, each with the text around it.

    `matches` are the spans of `phrase` from `offset` on. `complete` is False if the search stopped early.
    """
    searched = f"characters {offset} to {len(page.text)}"
    if not matches:
        return _show(page, "", f"No match for {quote(phrase)} in {searched}. Try fewer or other words.")

    spans: list[list[int]] = []
    room = PAGE_CHARS
    shown = 0
    for start, end in matches if complete else matches[:-1]:
        first = max(0, start - CONTEXT_CHARS)
        last = min(len(page.text), end + CONTEXT_CHARS, first + PAGE_CHARS // 2)
        joins = bool(spans) and first <= spans[-1][1]
        room -= last - spans[-1][1] if joins else last - first + len(_label(first) + _CUT)
        if room < 0:
            break
        if joins:
            spans[-1][1] = last
        else:
            spans.append([first, last])
        shown += 1

    body = "".join(_label(first) + page.text[first:last] + _cut(page, last) for first, last in spans).lstrip()
    count = f"{len(matches)}" if complete else f"at least {len(matches)}"
    footer = f"Matches in {searched}: {count}, of which {shown} shown. "
    footer += "To read around one, call with its offset and without find."
    if shown < len(matches):
        again = f"find={json.dumps(phrase, ensure_ascii=False)}, offset={matches[shown][0]}"
        footer += f" For the next matches, call again with {again}"
    return _show(page, body, footer)


def http_error(page: Page, retry_after: str) -> ToolError:
    """The error for a status other than 2xx. `retry_after` is that header's value, or empty."""
    when = _RETRY_AFTER.fullmatch(retry_after)
    wait = f" Retry-After: {when[0]}{' seconds' if when[1] else ''}." if when else ""
    body = page.text[:ERROR_CHARS] + "…" * (len(page.text) > ERROR_CHARS)
    return ToolError(
        f"The server answered with HTTP status {page.status}.{wait}\n{_show(page, body, '')}",
        code="net.http_status",
        details=page.details,
    )


def _show(page: Page, body: str, footer: str) -> str:
    age = "This is the copy downloaded earlier." if page.cached else ""
    lines = (f"URL: {page.url}", f"Status: {page.status}", age, _marked(page, body), footer)
    return "\n".join(filter(None, lines))


def _marked(page: Page, body: str) -> str:
    """Wrap the title and `body` in tags with a random name, which the page cannot close."""
    text = f"Title: {page.title}\n\n{body}" if page.title else body
    return mark_outside(text, secrets.token_hex(8)) if text else ""


def _label(offset: int) -> str:
    return f"\n\n[Passage at offset={offset}]\n"


def _cut(page: Page, end: int) -> str:
    """The mark for a passage that stops before the page does, since half a sentence can mislead."""
    return _CUT if end < len(page.text) else ""


def check_offset(page: Page, offset: int) -> None:
    """Raises ToolError if `offset` is past the end of the page."""
    if offset and offset >= len(page.text):
        raise ToolError(
            f"This page has only {len(page.text)} characters. Send a smaller offset.",
            code="net.offset",
            details=page.details,
        )


def _page_end(text: str, offset: int) -> int:
    """Where a result that starts at `offset` ends: after a line if one ends near the limit, or a word."""
    caller = CALLER.get()  # Code that calls the tool can take far more at once than a model.
    limit = offset + PAGE_CHARS + max(((caller and caller.max_chars) or 0) - MAX_RESULT_CHARS, 0)
    if limit >= len(text):
        return len(text)
    for separator in ("\n", " "):
        if (found := text.rfind(separator, limit - _SLACK, limit)) >= 0:
            return found + 1
    return limit
