"""Where each word of a PDF page stands, and what its form fields and comments hold.

This uses PDFium's C functions, since pypdfium2's wrappers cost several times as much for each word.
"""

import ctypes
import functools
import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from pypdfium2 import raw

from safetools.tools.documents.pdf.cells import Box
from safetools.tools.documents.pdf.layout import Word

# PDFium puts U+0002 or U+FFFE for a hyphen that ends a line, and no line break after it.
_LINE = re.compile("[^\r\n\x02\ufffe]+[\x02\ufffe]?")
_WORD = re.compile(r"\S+")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_SPELLINGS = {0: "\ufffd", 2: "-", 0xFFFE: "-"}
_PASSWORD_FIELD = 1 << 13
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


def text_words(page: Any) -> list[Word]:
    """The page's words in the order in which they are drawn, less those outside its visible area."""
    text_page = page.get_textpage()
    handle, count = text_page.raw, text_page.count_chars()
    text = text_page.get_text_range() if count else ""
    if len(text) != count:  # some characters were dropped or joined, so positions would not match
        text = "".join(chr(raw.FPDFText_GetUnicode(handle, index)) for index in range(count))
    spelled = text.translate(_SPELLINGS)
    left, bottom, right, top = page.get_bbox()
    x, y, box = ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
    words = []
    for line in _LINE.finditer(text):
        for start, end in _spans(handle, text, *line.span()):
            angle, cos, sin = _direction(raw.FPDFText_GetCharAngle(handle, start))
            raw.FPDFText_GetCharOrigin(handle, start, x, y)
            raw.FPDFText_GetLooseCharBox(handle, end - 1, box)
            if box.right < left or x.value > right or box.top < bottom or y.value > top:
                continue
            # Turned so that the text runs from left to right.
            along, baseline = x.value * cos - y.value * sin, x.value * sin + y.value * cos
            reach = (box.right if cos > 0 else box.left) * cos - (box.bottom if sin > 0 else box.top) * sin
            size = (box.top - box.bottom) * abs(cos) + (box.right - box.left) * abs(sin)
            is_spaced = start > line.start() and text[start - 1].isspace()
            first, last = (along, reach) if along < reach else (reach, along)
            words.append(Word(first, last, baseline, size or 1, spelled[start:end], angle, is_spaced))
    return words


@functools.lru_cache(maxsize=64)
def _direction(radians: float) -> tuple[int, float, float]:
    """Text's angle in degrees, with its cosine and sine. PDFium takes italics for slightly turned text."""
    angle = round(math.degrees(radians)) % 360
    if abs(angle - 90 * round(angle / 90)) < 25:
        angle = 90 * round(angle / 90) % 360
    return angle, math.cos(math.radians(angle)), math.sin(math.radians(angle))


def _spans(handle: Any, text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The words of one line, each split where its font, size or height may change.

    PDFium counts a rectangle for each text object, and all the characters of one object are set alike.
    """
    if _RIGHT_TO_LEFT.search(text, start, end):  # PDFium has put it in reading order, which must stay
        yield start, end
        return
    is_uniform = raw.FPDFText_CountRects(handle, start, end - start) <= 1
    for word in _WORD.finditer(text, start, end):
        first, last = word.span()
        if is_uniform or last - first == 1 or raw.FPDFText_CountRects(handle, first, last - first) <= 1:
            yield first, last
        else:
            yield from ((index, index + 1) for index in range(first, last))


def shapes_of(page: Any) -> Callable[[], list[Box]]:
    """Finds the bounds of the page's drawn shapes, which are read only if the page has a table."""

    @functools.cache
    def boxes() -> list[Box]:
        sides, found = [ctypes.c_float() for _ in range(4)], []
        for index in range(raw.FPDFPage_CountObjects(page)):
            shape = raw.FPDFPage_GetObject(page.raw, index)
            if raw.FPDFPageObj_GetType(shape) == raw.FPDF_PAGEOBJ_PATH:
                raw.FPDFPageObj_GetBounds(shape, *sides)
                found.append((sides[0].value, sides[1].value, sides[2].value, sides[3].value))
        return found

    return boxes


def field_words(page: Any) -> list[Word]:
    """The value of each form field, at the field's place. A password field's is left out."""
    form, box, words = page.formenv, raw.FS_RECTF(), []
    for field in _annotations(page) if form else ():
        kind = raw.FPDFAnnot_GetFormFieldType(form, field)
        if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
            value = "[x]" if raw.FPDFAnnot_IsChecked(form, field) else "[ ]"
        elif kind == raw.FPDF_FORMFIELD_TEXTFIELD:
            is_password = raw.FPDFAnnot_GetFormFieldFlags(form, field) & _PASSWORD_FIELD
            value = "" if is_password else _string(raw.FPDFAnnot_GetFormFieldValue, form, field)
        elif kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
            options = range(raw.FPDFAnnot_GetOptionCount(form, field))
            chosen = (index for index in options if raw.FPDFAnnot_IsOptionSelected(form, field, index))
            value = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, field, index) for index in chosen)
            value = value or _string(raw.FPDFAnnot_GetFormFieldValue, form, field)
        else:
            continue
        if value and raw.FPDFAnnot_GetRect(field, box):
            size = min(max(box.top - box.bottom, 1), 20)
            words.append(Word(box.left, box.right, box.top - 0.75 * size, 0.8 * size, value, 0, True))
    return words


def comments(page: Any) -> list[str]:
    """Notes and text boxes that were added to the page."""
    skipped = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_WIDGET)
    notes = (each for each in _annotations(page) if raw.FPDFAnnot_GetSubtype(each) not in skipped)
    texts = (_string(raw.FPDFAnnot_GetStringValue, note, b"Contents") for note in notes)
    return [f"[Comment: {text}]" for text in texts if text]


def _annotations(page: Any) -> Iterator[Any]:
    """Each visible annotation, which stays open only until the next is asked for."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            if not raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
                yield annotation
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _string(getter: Callable[..., int], *arguments: object) -> str:
    """What a PDFium function writes to a UTF-16 buffer, on one line."""
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return " ".join(bytes(buffer).decode("utf-16-le", "replace").rstrip("\0").split())
