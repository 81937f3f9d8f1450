"""PowerPoint files (pptx) as Markdown, with each slide numbered and its speaker notes quoted."""

import re

from safetools.tools.documents.blocks import to_markdown
from safetools.tools.documents.charts import rewrite_charts
from safetools.tools.documents.package import Package, baseline_sign, mark_scripts, relation_id

# anydoc runs all slides together, so each slide gets a text box that holds its label.
_LABEL = (
    '<sp xmlns="http://schemas.openxmlformats.org/presentationml/2006/main"><txBody>'
    '<p xmlns="http://schemas.openxmlformats.org/drawingml/2006/main"><r><t>{}</t></r></p></txBody></sp>'
)
_SHAPES_START = re.compile(rb"<((?:\w+:)?spTree)\b[^>]*?(/?)>")
_IS_HIDDEN = re.compile(rb"""<(?:\w+:)?sld\s[^>]*\bshow=["'](?:0|false)""")
_HAS_SCRIPT = re.compile(rb"""baseline=["']-?[1-9]""")


def slides_to_markdown(package: Package, main: str) -> str:
    relations = package.relations(main, "slide")
    slides = [relations[relation_id(each)].part for each in package.tree(main).iterfind("{*}sldIdLst/*")]
    for number, part in enumerate(slides, 1):
        xml = _with_scripts(package, part)
        for notes in package.related(part, "notesSlide"):
            _with_scripts(package, notes)
        label = f"[Slide {number} of {len(slides)}{', hidden' if _IS_HIDDEN.search(xml) else ''}]"
        package.replace(part, _with_label(xml, " ".join([label, *rewrite_charts(package, part)])))
    return to_markdown(package, "pptx", "PowerPoint presentation")


def _with_label(xml: bytes, label: str) -> bytes:
    start = _SHAPES_START.search(xml)
    if start is None:
        raise ValueError("a slide has no tree of shapes")
    shapes = b"<%b>%b" % (start[1], _LABEL.format(label).encode()) + (
        b"</%b>" % start[1] if start[2] else b""
    )
    return xml[: start.start()] + shapes + xml[start.end() :]


def _with_scripts(package: Package, part: str) -> bytes:
    xml = package.read_xml(part)
    if not _HAS_SCRIPT.search(xml):
        return xml
    with package.editing(part) as root:
        for paragraph in root.iterfind(".//{*}p"):
            texts, signs = [], []
            for run in paragraph.iterfind("{*}r"):
                for text in run.iterfind("{*}t"):
                    texts.append(text)
                    signs.append(baseline_sign(next(run.iterfind("{*}rPr"), run)))
            mark_scripts(texts, signs)
    return package.read(part)
