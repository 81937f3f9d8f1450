"""Tells a document's format from its content, and hands it to the reader for that format."""

import contextlib
import json
import re
import unicodedata
from collections.abc import Iterator

from safetools.errors import ToolError
from safetools.tools.documents import opendocument, xls
from safetools.tools.documents.cells import Corrections
from safetools.tools.documents.errors import damaged, locked, require
from safetools.tools.documents.limits import check_length
from safetools.tools.documents.notebook import notebook_to_markdown
from safetools.tools.documents.package import Package
from safetools.tools.documents.pdf import pdf_to_text
from safetools.tools.documents.slides import slides_to_markdown
from safetools.tools.documents.word import word_to_markdown
from safetools.tools.documents.workbook import Workbook
from safetools.tools.documents.xlsx import rewrite_workbook
from safetools.tools.signatures import NOTEBOOK, OLD_OFFICE, PDF, ZIPPED_OFFICE, Kind

_OPENDOCUMENT = b"application/vnd.oasis.opendocument."
_MAIN_PART = re.compile(r"(word|ppt|xl)/|.*(document|presentation|workbook)")
_FORMATS = {"word": "docx", "ppt": "pptx", "xl": "xlsx"}
_FORMATS |= {"document": "docx", "presentation": "pptx", "workbook": "xlsx"}
_EXPONENT = re.compile("[⁺⁻⁰¹²³⁴-⁹](?<=[0-9].)[⁰¹²³⁴-⁹]*")
_LINE_BREAK = re.compile("\r\n?|[\v\f\x85]")


def read_document(data: bytes, kind: Kind, max_chars: int) -> tuple[str, str] | None:
    """The title and the Markdown, or None if no reader takes this file. `kind` is from `document_kind`.

    Raises ToolError if the document is damaged, locked or too large, or if its parser is not installed.
    """
    with _blaming_the_file(kind):
        title, text = pdf_to_text(data, max_chars) if kind == PDF else ("", _read(data, kind, max_chars))
    if text is None:
        return None
    check_length(len(text), max_chars)
    if not text.isascii():
        text = _EXPONENT.sub(
            lambda found: "^" + unicodedata.normalize("NFKC", found[0]).replace("−", "-"), text
        )
    if any(character in text for character in "\r\v\f\x85"):
        text = _LINE_BREAK.sub("\n", text)
    return title, text


def read_rows(data: bytes, kind: Kind, sheet: str | int | None) -> str | None:
    """A sheet's rows as JSON, or None if this is not a workbook. Raises ToolError as `read_document` does."""
    with _blaming_the_file(kind):
        opened = _open(data, kind)
        if not isinstance(opened, Workbook):
            return None
        return json.dumps(opened.values(sheet), ensure_ascii=False, separators=(",", ":"))


def _read(data: bytes, kind: Kind, max_chars: int) -> str | None:
    if kind == NOTEBOOK:
        return notebook_to_markdown(data)
    match _open(data, kind):
        case Workbook() as workbook:
            return workbook.to_markdown(max_chars)
        case "docx", package, main:
            return word_to_markdown(package, main)
        case "pptx", package, main:
            return slides_to_markdown(package, main)
        case "odt", package, _:
            return opendocument.text_to_markdown(package)
    return None


def _open(data: bytes, kind: Kind) -> Workbook | tuple[str, Package, str] | None:
    """A workbook, or else the format of a zipped document with its archive and the name of its main part."""
    if kind == OLD_OFFICE:
        return _open_old(data)
    if kind != ZIPPED_OFFICE:
        return None
    package = Package(data)
    if "mimetype" in package:
        if b"encryption-data" in package.read("META-INF/manifest.xml"):
            raise locked("document")
        application = package.read("mimetype").removeprefix(_OPENDOCUMENT)
        if application.startswith(b"spreadsheet"):
            axes = opendocument.rewrite_spreadsheet(package)
            return Workbook(package.to_bytes(), {name: Corrections(each) for name, each in axes.items()})
        return ("odt", package, "") if application.startswith(b"text") else None
    mains = [each.part for each in package.relations("", "officeDocument").values()]
    if not (found := _MAIN_PART.match(mains[0].lower())):
        return None
    format = _FORMATS[found[1] or found[2]]
    if format != "xlsx":
        return format, package, mains[0]
    corrections = rewrite_workbook(package, mains[0])
    return Workbook(package.to_bytes(), corrections)


def _open_old(data: bytes) -> Workbook | None:
    """Open an xls workbook, or return None for another file in Office's old container, such as a doc.

    Raises ToolError if it is damaged or locked. Newer Office files with a password use this container too.
    """

    def has_stream(name: str) -> bool:
        return f"{name}\0".encode("utf-16-le") in data

    if has_stream("EncryptedPackage"):
        raise locked("Office document")
    if not has_stream("Root Entry"):
        raise damaged("Office document", "it has no directory")
    if not has_stream("Workbook") and not has_stream("Book"):
        return None
    # A doc or a ppt may embed a workbook, and the reverse. anydoc calls every workbook "xlsx".
    is_mixed = has_stream("WordDocument") or has_stream("PowerPoint Document")
    if is_mixed and require("anydoc", "workbook").format_from_bytes(data) != "xlsx":
        return None
    return Workbook(xls.with_plain_formats(data), xls.corrections(data))


@contextlib.contextmanager
def _blaming_the_file(kind: Kind) -> Iterator[None]:
    """Report a parser's failure as a damaged file. The log gets the exception, and so shows a bug of ours.

    zipfile, zlib, expat and the native parsers raise dozens of types, and a Rust panic is no Exception.
    """
    try:
        yield
    except (ToolError, MemoryError, ImportError, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise damaged(kind.name, f"{type(error).__name__}: {error}") from None
