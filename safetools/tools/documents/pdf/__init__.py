"""The text of a PDF, page by page. `words` asks PDFium where each word stands, and `layout` arranges them."""

import re
import unicodedata
from typing import Any

from safetools.tools.documents.errors import locked, require
from safetools.tools.documents.limits import TextLimit

_FEW_WORDS = 20  # a scanner's stamp or a page number
# Fonts map glyphs to ligatures, Arabic letter shapes, and radicals that look like Chinese characters.
_GLYPH_FORMS = re.compile("[\u2f00-\u2fd5\uf900-\ufaff\ufb00-\ufdef\ufe70-\ufefc]")
# These radicals have no compatibility form in Unicode, but Chrome and macOS write them for the characters.
_RADICALS = dict(
    zip(
        "⺠⻄⻅⻆⻉⻋⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻬⻮⻰⻳",
        "民西见角贝车长门青韦页风飞食马骨鬼鱼鸟卤麦黄齐齿龙龟",
        strict=True,
    )
)
_RADICAL = re.compile(f"[{''.join(_RADICALS)}]")


def pdf_to_text(data: bytes, max_chars: int) -> tuple[str, str]:
    """The title and the text. Raises ToolError for a password, and PdfiumError for a damaged file."""
    pdfium = require("pypdfium2", "PDF document")
    from safetools.tools.documents.pdf.layout import Layout
    from safetools.tools.documents.pdf.words import comments, field_words, shapes_of, text_words

    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise locked("PDF document") from None
        raise
    limit, layout, pages = TextLimit(max_chars), Layout(), []
    with document:
        document.init_forms()
        for number, page in enumerate(document, 1):
            words = text_words(page) + field_words(page)
            lines = [
                f"[Page {number} of {len(document)}]",
                layout.arrange(words, shapes_of(page)),
                *comments(page),
            ]
            if not words:
                lines.append("[No text. It may be a scan.]")
            elif len(words) < _FEW_WORDS and _is_mostly_image(page, pdfium):
                lines.append("[The rest of this page is an image, with no text. It may be a scan.]")
            page.close()
            pages.append("\n".join(filter(None, lines)))
            limit.spend(len(pages[-1]))
        title = document.get_metadata_value("Title")
    text = "\n\n".join(pages)
    if not text.isascii():
        text = _GLYPH_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
        text = _RADICAL.sub(lambda found: _RADICALS[found[0]], text)
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins surrogate pairs
    return title, text


def _is_mostly_image(page: Any, pdfium: Any) -> bool:
    width, height = page.get_size()
    boxes = (image.get_bounds() for image in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
    return bool(
        sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) > width * height / 2
    )
