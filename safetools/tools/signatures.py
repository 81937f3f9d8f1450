"""What a file is, by its first and last bytes. They outrank a file's name and a server's header."""

import re
from typing import NamedTuple

END_BYTES = 128 * 1024
"""How much of each end of a file `document_kind` needs."""


class Kind(NamedTuple):
    media_type: str
    name: str


PDF = Kind("application/pdf", "PDF document")
OLD_OFFICE = Kind("application/x-ole-storage", "old Microsoft Office document")
ZIPPED_OFFICE = Kind("application/zip", "Office document")
NOTEBOOK = Kind("application/x-ipynb+json", "Jupyter notebook")
_ZIP = Kind("application/zip", "ZIP archive")

_KINDS = {
    b"%PDF-": PDF,
    b"\x89PNG\r\n": Kind("image/png", "PNG image"),
    b"\xff\xd8\xff": Kind("image/jpeg", "JPEG image"),
    b"GIF87a": Kind("image/gif", "GIF image"),
    b"GIF89a": Kind("image/gif", "GIF image"),
    b"PK\x03\x04": _ZIP,
    b"\xd0\xcf\x11\xe0\xa1\xb1": OLD_OFFICE,
    b"\x1f\x8b\x08": Kind("application/gzip", "gzip archive"),
    b"\x7fELF": Kind("application/x-elf", "ELF program or library"),
    b"SQLite format 3\0": Kind("application/vnd.sqlite3", "SQLite database"),
}
_SIGNATURES = tuple(_KINDS)

# The name of a part, after the length fields of a zip entry's header. A zip of documents has no such entry.
# Programs differ in which part they write first, and a file that was cut off has only its first ones.
_OFFICE_PART = re.compile(
    rb"\0(?:\[Content_Types\]\.xml|word/document|xl/workbook|ppt/presentation|content\.xml"
    rb"|docProps/(?:app|core)\.xml|_rels/\.rels|xl/worksheets/|ppt/slide|mimetypeapplication/vnd\.oasis)"
)
_NOTEBOOK_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|metadata|nbformat|nbformat_minor)"\s*:')
_PDF_START = re.compile(rb"%PDF-\d\.\d\s+(?:%[^\r\n]*\s+)*\d+ \d+ obj")


def kind_of(start: bytes) -> Kind | None:
    """The binary format that these first bytes announce, if any."""
    if start.startswith(b"RIFF") and start[8:15] == b"WEBPVP8":
        return Kind("image/webp", "WebP image")
    if not start.startswith(_SIGNATURES):
        return None
    return next(kind for signature, kind in _KINDS.items() if start.startswith(signature))


def may_be_document(start: bytes) -> bool:
    """False for nearly all text, so that a search need not read the end of each file."""
    return bool(kind_of(start) or _NOTEBOOK_START.match(start) or start.find(b"%PDF-", 0, 1024) >= 0)


def document_kind(start: bytes, end: bytes) -> Kind | None:
    """The family of documents that a file seems to belong to. Only the worker parses it and finds out."""
    kind = kind_of(start)
    if kind == _ZIP:
        return ZIPPED_OFFICE if _OFFICE_PART.search(start) or _OFFICE_PART.search(end) else None
    if kind:
        return kind if kind in (PDF, OLD_OFFICE) else None
    if _NOTEBOOK_START.match(start):
        return NOTEBOOK if b'"nbformat"' in start or b'"nbformat"' in end else None
    # Readers accept a BOM, or a server's warning, before a PDF. Source code that quotes one ends otherwise.
    return PDF if _PDF_START.search(start, 0, 1100) and end.rstrip(b"\0\r\n ").endswith(b"%%EOF") else None
