"""The text of a PDF, page by page."""

from safetools.errors import ToolError
from safetools.tools.documents.limits import TextLimit


def pdf_to_text(body: bytes, max_chars: int) -> tuple[str, str] | None:
    """The title and the text, or None if the `pdf` extra is not installed."""
    try:
        import pypdfium2
    except ModuleNotFoundError:
        return None

    text_limit = TextLimit(max_chars)
    pages = []
    try:
        with pypdfium2.PdfDocument(body) as document:
            title = document.get_metadata_value("Title")
            for number, page in enumerate(document, 1):
                # PDFium gives U+FFFE for a hyphen that ends a line. It may be part of the word.
                text = page.get_textpage().get_text_range().replace("\ufffe", "-\n").strip()
                page.close()
                text_limit.spend(len(text))
                pages.append(f"[Page {number} of {len(document)}]\n{text or '[No text. It may be a scan.]'}")
    except pypdfium2.PdfiumError as error:
        locked = error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD
        trouble = "needs a password" if locked else "is damaged"
        raise ToolError(
            f"This file (application/pdf, {len(body):,} bytes) {trouble}. Look for another copy.",
            code="net.bad_pdf",
        ) from None
    return title, "\n\n".join(pages)
