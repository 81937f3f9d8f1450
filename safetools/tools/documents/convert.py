"""Works out what kind of file a response is, and turns it into text."""

import json
import re

from w3lib.encoding import html_to_unicode

from safetools.errors import ToolError
from safetools.guards.text.hidden import remove_hidden
from safetools.tools.documents.html.markdown import html_to_markdown
from safetools.tools.documents.limits import check_length
from safetools.tools.signatures import END_BYTES, PDF, Kind, document_kind, kind_of

_UNKNOWN = "application/octet-stream"
_MEDIA_TYPE = re.compile(r"[a-z0-9.+-]{1,20}/[a-z0-9.+_-]{1,100}")
_TEXT_TYPE = re.compile(r"text/.*|.*[/+-](json|ndjson|xml|yaml|toml|javascript)")
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_PROLOGUE = r"(?:\s|<\?xml[^>]*+>|<!--.*?-->)*+"
_FIRST_TAGS = "!doctype html|html|head|body|meta|title|script|div|h1|p"
_HTML_START = re.compile(rf"(?is)(\xef\xbb\xbf)?{_PROLOGUE}<({_FIRST_TAGS})[\s>]".encode())
_FEED_START = re.compile(rf"(?s){_PROLOGUE}<(rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]")
_META = re.compile(rb"(?i)<(?=meta)")
_MARKUP = re.compile(r"<[A-Za-z/!?]|&#?\w++;")

# The MIME Sniffing standard's "binary data bytes", less backspace, which manual pages use for bold.
_BINARY_BYTES = bytes({*range(0x20)} - {*b"\b\t\n\f\r\x1b"})


def convert(body: bytes, content_type: str, url: str, max_chars: int) -> str:
    """The title on the first line, then the text, both without hidden characters.

    Raises Refused if the text is longer than `max_chars`, and ToolError for a document that cannot be read.
    """
    title, text = _read(body, content_type, url, max_chars)
    check_length(len(text), max_chars)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    for space in "\v\f\x85":  # the text guard would remove these, and join two words
        text = text.replace(space, " ")
    return remove_hidden(f"{' '.join(title.split())}\n{text}")


def _read(body: bytes, content_type: str, url: str, max_chars: int) -> tuple[str, str]:
    declared = _MEDIA_TYPE.match(content_type.strip().lower())
    media_type = declared[0] if declared else _UNKNOWN
    start = body[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
    kind = kind_of(start)
    is_pdf = kind == PDF or (media_type == PDF.media_type and b"%PDF-" in start)
    document = PDF if is_pdf else document_kind(body[:END_BYTES], body[-END_BYTES:])
    if document and (converted := _read_document(body, document, max_chars)):
        return converted
    if kind:
        return _note(kind.media_type, body)

    is_html = media_type in _HTML_TYPES or (media_type == _UNKNOWN and _HTML_START.match(body))
    # In text that is not HTML, a quoted <meta charset> must not choose the encoding. So a DEL character is
    # put into each such tag to hide it from the decoder, and `remove_hidden` takes the DEL out again.
    encoding, text = html_to_unicode(content_type, body if is_html else _META.sub(b"<\x7f", body), url=url)
    # Text in UTF-16 is full of binary bytes. Other data read as UTF-16 is full of unpaired surrogates.
    is_utf16 = encoding.startswith("utf-16") and text.count("\ufffd") <= 1 + len(body) // 1000
    if not is_utf16 and (binary_type := _binary_type(body, start, media_type)):
        return _note(binary_type, body)
    if not is_html or _is_mislabelled(text):
        return "", text
    return html_to_markdown(text, url, max_chars, xhtml=media_type == "application/xhtml+xml")


def _read_document(body: bytes, kind: Kind, max_chars: int) -> tuple[str, str] | None:
    from safetools.tools.documents.formats import read_document  # most workers only ever see HTML

    try:
        return read_document(body, kind, max_chars)
    except ToolError as error:
        if kind == PDF and error.code in ("document.damaged", "document.locked"):
            error.code = "net.bad_pdf"
        raise


def _note(media_type: str, body: bytes) -> tuple[str, str]:
    return "", f"[{media_type}, {len(body):,} bytes. This kind of file cannot be shown as text.]"


def _binary_type(body: bytes, start: bytes, media_type: str) -> str | None:
    """The type to report for a file with no signature, or None if it is text."""
    if not _TEXT_TYPE.fullmatch(media_type):
        return media_type if _binary_bytes(body) else None
    # Real pages hold a stray control character or two. Compressed data is one tenth such bytes.
    dense = any(_binary_bytes(part) > 4 + len(part) // 25 for part in (start, body))
    return _UNKNOWN if dense else None


def _binary_bytes(data: bytes) -> int:
    return len(data) - len(data.translate(None, _BINARY_BYTES))


def _is_mislabelled(text: str) -> bool:
    """Whether a response that is declared as HTML is really JSON, CSV or a feed, as many APIs' are."""
    if not _MARKUP.search(text) or _FEED_START.match(text):
        return True
    if not text[:100].lstrip().startswith(("{", "[")):
        return False
    return _is_json(text) or all(map(_is_json, text.strip().splitlines()))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
