"""PowerPoint files (pptx) as Markdown, with each slide numbered and its speaker notes quoted."""

import re

from safetools.tools.documents.blocks import to_markdown
from safetools.tools.documents.package import Package, mark_scripts, relation_id

# anydoc runs all slides together, so each slide gets a text box that holds its label.
_LABEL = (
    '<sp xmlns="http://schemas.openxmlformats.org/presentationml/2006/main"><txBody>'
    '<p xmlns="http://schemas.openxmlformats.org/drawingml/2006/main"><r><t>{}</t></r></p></txBody></sp>'
)
_SHAPES_START = re.compile(rb"<((?:\w+:)?spTree)\b[^>]*?(/?)>")
_IS_HIDDEN = re.compile(rb"""<(?:\w+:)?sld\s[^>]*\bshow=["'](?:0|false)""")
_HAS_SCRIPT = re.compile(rb"""baseline=["']-?[1-9]""")


def slides_to_markdown(package: Package, main: str) -> str:
    relations = package.relations(main)
    slides = [relations[relation_id(each)].part for each in package.tree(main).iterfind("{*}sldIdLst/*")]
    for part in (each.part for each in relations.values() if each.kind == "slide"):
        for each in (part, *package.related(part, "notesSlide")):
            if _HAS_SCRIPT.search(package.read_xml(each)):
                _write_scripts(package, each)
    for number, part in enumerate(slides, 1):
        xml = package.read(part)
        label = f"[Slide {number} of {len(slides)}{', hidden' if _IS_HIDDEN.search(xml) else ''}]"
        package.replace(part, _with_label(xml, label))
    return to_markdown(package, "pptx", "PowerPoint presentation")


def _with_label(xml: bytes, label: str) -> bytes:
    start = _SHAPES_START.search(xml)
    if start is None:
        raise ValueError("a slide has no tree of shapes")
    shapes = b"<%b>%b" % (start[1], _LABEL.format(label).encode()) + (
        b"</%b>" % start[1] if start[2] else b""
    )
    return xml[: start.start()] + shapes + xml[start.end() :]


def _write_scripts(package: Package, part: str) -> None:
    with package.editing(part) as root:
        for paragraph in root.iterfind(".//{*}p"):
            texts, signs = [], []
            for run in paragraph.iterfind("{*}r"):
                formatting = run.find("{*}rPr")
                baseline = 0 if formatting is None else float(formatting.get("baseline", "0").rstrip("%"))
                for text in run.iterfind("{*}t"):
                    texts.append(text)
                    signs.append("^" if baseline > 0 else "_" if baseline < 0 else "")
            mark_scripts(texts, signs)
