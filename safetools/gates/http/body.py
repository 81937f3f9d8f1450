"""Reads a body whole or not at all.

urllib3 finds where the body ends. Decompressing is done here, because urllib3 accepts gzip that is cut short.
"""

import io
import zlib
from collections.abc import Iterator
from http.client import HTTPException

from urllib3 import HTTPResponse

from safetools.errors import ToolError
from safetools.gates.deadline import Deadline
from safetools.gates.http.connection import OverBudget

PIECE_BYTES = 256 * 1024

_GZIP_MAGIC = b"\x1f\x8b"
_INFLATED = {"gzip", "x-gzip", "deflate"}
# Servers also put "identity", "none" and even "utf-8" here. Like browsers, ignore what is not a coding.
_CODINGS = _INFLATED | {"br", "zstd", "compress", "x-compress", "dcb", "dcz", "aes128gcm"}


def read_body(response: HTTPResponse, max_bytes: int, deadline: Deadline) -> bytes:
    """Read the whole body, and decompress it.

    Raises OverBudget if it is over `max_bytes` as sent or as decompressed, and ToolError for an encoding that
    cannot be read. A cut or malformed body raises EOFError, HTTPException, or urllib3's or zlib's error.
    """
    headers, length = response.headers, response.length_remaining
    if length == 0:
        return b""
    if set(_names(headers.get("transfer-encoding", ""))) - {"chunked", "identity", ""}:
        raise HTTPException("unknown Transfer-Encoding")
    if length is None and not response.chunked and "content-length" in headers:
        raise HTTPException("invalid Content-Length")
    if length and length > max_bytes:
        raise OverBudget
    codings = [name for name in _names(headers.get("content-encoding", "")) if name in _CODINGS]
    if len(codings) > 1 or not _INFLATED.issuperset(codings):
        names = " and ".join("brotli" if name == "br" else name for name in codings[:3])
        raise ToolError(
            f"The response is encoded with {names}, which was not asked for and cannot be read. "
            "Try another source.",
            code="net.bad_response",
        )

    pieces = _capped(_pieces(response), max_bytes)
    if codings:
        pieces = _capped(_inflated(pieces, deadline), max_bytes)
    whole = io.BytesIO()  # unlike `bytes.join`, it never holds the pieces and the whole at once
    whole.writelines(pieces)
    return whole.getvalue()


def _pieces(response: HTTPResponse) -> Iterator[bytes]:
    """The body as sent. It never asks for more than is left, which could wait on an open connection."""
    if response.length_remaining is None:
        yield from response.stream(PIECE_BYTES, decode_content=False)
    while response.length_remaining:
        yield response.read(min(PIECE_BYTES, response.length_remaining), decode_content=False)


def _names(value: str) -> list[str]:
    return [name.strip() for name in value.lower().split(",")]


def _capped(pieces: Iterator[bytes], max_bytes: int) -> Iterator[bytes]:
    """Pass the pieces on. Raises OverBudget once they add up to more than `max_bytes`."""
    total = 0
    for piece in pieces:
        total += len(piece)
        if total > max_bytes:
            raise OverBudget
        yield piece


def _at_least_two(data: bytes, pieces: Iterator[bytes]) -> bytes:
    """Extend `data` from `pieces` to two bytes, which tell its format, or as far as the stream goes."""
    while len(data) < 2 and (piece := next(pieces, b"")):
        data += piece
    return data


def _inflated(pieces: Iterator[bytes], deadline: Deadline) -> Iterator[bytes]:
    """Decompress gzip or deflate, PIECE_BYTES at a time. Raises EOFError if it ends before its trailer."""
    data = _at_least_two(b"", pieces)
    while data:
        # "deflate" means a zlib stream (RFC 1950), but some servers send it without the header.
        has_header = data.startswith(_GZIP_MAGIC) or (
            data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
        )
        inflater = zlib.decompressobj(32 + zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
        while not inflater.eof:
            deadline.left()
            data = data or next(pieces, b"")
            piece = inflater.decompress(data, PIECE_BYTES)
            if not (data or piece or inflater.eof):
                raise EOFError("the compressed data ends early")
            yield piece
            data = inflater.unconsumed_tail
        # A gzip file may have several members. As in browsers, other bytes after the last are dropped.
        data = _at_least_two(inflater.unused_data, pieces)
        if not _GZIP_MAGIC.startswith(data[:2]):
            data = b""
    for _ in pieces:  # read to the end, so that a cut transfer still raises
        pass
