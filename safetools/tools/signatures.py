"""The first bytes of common binary formats. They outrank a file's name and a server's header."""

from typing import NamedTuple


class Kind(NamedTuple):
    media_type: str
    name: str


_KINDS = {
    b"%PDF-": Kind("application/pdf", "PDF document"),
    b"\x89PNG\r\n": Kind("image/png", "PNG image"),
    b"\xff\xd8\xff": Kind("image/jpeg", "JPEG image"),
    b"GIF87a": Kind("image/gif", "GIF image"),
    b"GIF89a": Kind("image/gif", "GIF image"),
    b"PK\x03\x04": Kind("application/zip", "ZIP archive, which .docx and .xlsx files also are"),
    b"\xd0\xcf\x11\xe0\xa1\xb1": Kind("application/x-ole-storage", "old Microsoft Office document"),
    b"\x1f\x8b\x08": Kind("application/gzip", "gzip archive"),
    b"\x7fELF": Kind("application/x-elf", "ELF program or library"),
    b"SQLite format 3\0": Kind("application/vnd.sqlite3", "SQLite database"),
}
_SIGNATURES = tuple(_KINDS)


def kind_of(start: bytes) -> Kind | None:
    if not start.startswith(_SIGNATURES):
        return None
    return next(kind for signature, kind in _KINDS.items() if start.startswith(signature))
