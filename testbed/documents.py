"""Writes small documents from plain descriptions, without the libraries that read them."""

import io
import struct
import zipfile
import zlib
from xml.sax.saxutils import escape, quoteattr

from safetools.tools.documents import jobs
from safetools.tools.signatures import END_BYTES, document_kind

_OOXML = "http://schemas.openxmlformats.org"
_RELATIONS = f"{_OOXML}/officeDocument/2006/relationships"
_WORD = f'xmlns:w="{_OOXML}/wordprocessingml/2006/main" xmlns:r="{_RELATIONS}"'
_SHEET = f'xmlns="{_OOXML}/spreadsheetml/2006/main" xmlns:r="{_RELATIONS}"'
_DRAWING = f'xmlns:a="{_OOXML}/drawingml/2006/main"'
_SLIDE = f'xmlns:p="{_OOXML}/presentationml/2006/main" {_DRAWING} xmlns:r="{_RELATIONS}"'
_PART_TYPE = "application/vnd.openxmlformats-officedocument"
_ODF = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "style", "table", "text")
)
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
DATE_STYLE, ROUNDED_STYLE = 1, 2


def zipped(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in parts.items():
            method = zipfile.ZIP_STORED if name == "mimetype" else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return buffer.getvalue()


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _relations(targets):
    """Takes pairs of a kind and a target, whose ids are r1, r2 and so on. A URL is an external target."""
    items = "".join(
        f'<Relationship Id="r{number}" Type="{_RELATIONS}/{kind}" Target={quoteattr(target)}'
        + (' TargetMode="External"/>' if ":" in target else "/>")
        for number, (kind, target) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{_OOXML}/package/2006/relationships">{items}</Relationships>'


def with_part(data, owner, kind, xml):
    """The file with one more part, to which `owner`, a part with no other relations, refers as r1."""
    folder, _, name = owner.rpartition("/")
    listing = _relations([(kind, f"{kind}1.xml")])
    return zipped(unzipped(data) | {f"{folder}/_rels/{name}.rels": listing, f"{folder}/{kind}1.xml": xml})


def _office(main, types, parts, relations):
    folder, name = main.split("/")
    overrides = "".join(
        f'<Override PartName="/{part}" ContentType="{_PART_TYPE}.{kind}+xml"/>'
        for part, kind in types.items()
    )
    return zipped(
        {
            "[Content_Types].xml": f'<Types xmlns="{_OOXML}/package/2006/content-types">{overrides}</Types>',
            "_rels/.rels": _relations([("officeDocument", main)]),
            f"{folder}/_rels/{name}.rels": _relations(relations),
            **parts,
        }
    )


def run(text, formatting=""):
    return f'<w:r><w:rPr>{formatting}</w:rPr><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def paragraph(*runs):
    """Each run is XML, or else plain text."""
    return f"<w:p>{''.join(each if each.startswith('<w:') else run(each) for each in runs)}</w:p>"


def docx(*blocks, links=(), **parts):
    """`parts` gives the content of styles, comments, footnotes, numbering or a header. `links` come first."""
    roots = {kind: "hdr" if kind == "header" else kind for kind in parts}
    files = {
        f"word/{kind}.xml": f"<w:{root} {_WORD}>{parts[kind]}</w:{root}>" for kind, root in roots.items()
    }
    files["word/document.xml"] = f"<w:document {_WORD}><w:body>{''.join(blocks)}</w:body></w:document>"
    types = {"word/document.xml": "wordprocessingml.document.main"}
    return _office("word/document.xml", types, files, [*links, *((kind, f"{kind}.xml") for kind in parts)])


def cell(address, value):
    """A value, or a pair of the cell's attributes and its content as XML."""
    if isinstance(value, str):
        value = 't="inlineStr"', f'<is><t xml:space="preserve">{escape(value)}</t></is>'
    elif not isinstance(value, tuple):
        value = ('t="b"', f"<v>{value:d}</v>") if isinstance(value, bool) else ("", f"<v>{value!r}</v>")
    return f'<c r="{address}" {value[0]}'.rstrip() + f">{value[1]}</c>"


def xlsx(sheets, hidden=(), calculation=""):
    """`sheets` maps each name to its rows by number, and each row maps column letters to values."""
    files, listing = {}, ""
    for number, (name, rows) in enumerate(sheets.items(), 1):
        data = "".join(
            f'<row r="{row}">{"".join(cell(f"{at}{row}", value) for at, value in cells.items())}</row>'
            for row, cells in sorted(rows.items())
        )
        files[f"xl/worksheets/sheet{number}.xml"] = (
            f"<worksheet {_SHEET}><sheetData>{data}</sheetData></worksheet>"
        )
        state = "hidden" if name in hidden else "visible"
        listing += f'<sheet name={quoteattr(name)} sheetId="{number}" state="{state}" r:id="r{number}"/>'
    relations = [("worksheet", part.removeprefix("xl/")) for part in files]
    files["xl/workbook.xml"] = f"<workbook {_SHEET}><sheets>{listing}</sheets>{calculation}</workbook>"
    formats = "".join(f'<xf numFmtId="{format}"/>' for format in (0, 14, 2))
    files["xl/styles.xml"] = f"<styleSheet {_SHEET}><cellXfs>{formats}</cellXfs></styleSheet>"
    types = {"xl/workbook.xml": "spreadsheetml.sheet.main"}
    return _office("xl/workbook.xml", types, files, [*relations, ("styles", "styles.xml")])


def xls(texts, raised_from, struck=False, cells=(), format=None):
    """Column A holds the texts. Each is raised, or struck, from this character on, and spans two records.

    `cells` are more records, as pairs of a kind and a body. Style 1 is struck, and style 2 has the `format`.
    """

    def record(kind, body):
        return struct.pack("<HH", kind, len(body)) + body

    def begin(kind):
        return record(0x809, struct.pack("<HH12x", 0x600, kind))

    looks = [(0, 0), (8, 0) if struck else (0, 1), (8, 0)]
    fonts = [record(0x31, struct.pack("<5H4xBB", 200, flags, 0, 400, up, 1, 0) + b"A") for flags, up in looks]
    if format:
        fonts.append(record(0x41E, struct.pack("<HHB", 164, len(format), 1) + format.encode("utf-16-le")))
    fonts += (record(0xE0, struct.pack("<HH16x", *style)) for style in [(0, 0), (2, 0), (0, 164)])
    strings, pending = b"", struct.pack("<II", len(texts), len(texts))
    for text in texts:
        pending += struct.pack("<HBH", len(text), 8, 1) + text[:1].encode("latin-1")
        strings += record(0x3C if strings else 0xFC, pending)
        pending = b"\1" + text[1:].encode("utf-16-le") + struct.pack("<HH", raised_from, 1)
    head = begin(5) + b"".join(fonts) + strings + record(0x3C, pending)
    head += record(0x85, struct.pack("<I2xBB", len(head) + 17, 1, 0) + b"S") + record(0x0A, b"")
    cells = [*((0xFD, struct.pack("<HHHI", row, 0, 0, row)) for row in range(len(texts))), *cells]
    cells = b"".join(record(*each) for each in cells)
    stream = (head + begin(0x10) + cells + record(0x0A, b"")).ljust(4096, b"\0")

    def entry(name, kind, child, start, size):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBx3i36xiI4x", name, len(name), kind, -1, -1, child, start, size)

    header = struct.pack("<8s16x5H6x9i", OLE_SIGNATURE, 62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, -2, 0, -2, 0)
    links = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    return (
        (header + bytes(4)).ljust(512, b"\xff")
        + links.ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + stream
    )


def pptx(*slides, hidden=(), order=None):
    """Each slide is the XML of one paragraph's runs. `order` lists their numbers as they are shown."""
    files = {
        f"ppt/slides/slide{number}.xml": f'<p:sld {_SLIDE} show="{int(number not in hidden)}">'
        f"<p:cSld><p:spTree><p:sp><p:txBody><a:p>{runs}</a:p></p:txBody></p:sp></p:spTree></p:cSld></p:sld>"
        for number, runs in enumerate(slides, 1)
    }
    relations = [("slide", part.removeprefix("ppt/")) for part in files]
    ids = "".join(f'<p:sldId id="{255 + n}" r:id="r{n}"/>' for n in order or range(1, len(slides) + 1))
    files["ppt/presentation.xml"] = (
        f"<p:presentation {_SLIDE}><p:sldIdLst>{ids}</p:sldIdLst></p:presentation>"
    )
    types = {"ppt/presentation.xml": "presentationml.presentation.main"}
    return _office("ppt/presentation.xml", types, files, relations)


def opendocument(kind, body, styles="", manifest=""):
    """`kind` is "text" or "spreadsheet"."""
    media_type = f"application/vnd.oasis.opendocument.{kind}"
    calc = 'xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"'
    listing = 'xmlns:manifest="urn:oasis:names:tc:opendocument:xmlns:manifest:1.0"'
    return zipped(
        {
            "mimetype": media_type,
            "content.xml": f"<office:document-content {_ODF} {calc}><office:automatic-styles>{styles}"
            f"</office:automatic-styles><office:body><office:{kind}>{body}</office:{kind}></office:body>"
            "</office:document-content>",
            "META-INF/manifest.xml": f"<manifest:manifest {listing}>"
            f'<manifest:file-entry manifest:full-path="/">{manifest}</manifest:file-entry>'
            "</manifest:manifest>",
        }
    )


def text_at(x, y, text, size=12, matrix="1 0 0 1"):
    """PDF commands that draw ASCII text in Helvetica."""
    return f"BT /F {size} Tf {matrix} {x} {y} Tm ({text}) Tj ET\n"


def pdf(*pages, annotations=(), trailer="", glyphs=""):
    """Each page is drawing commands. The first page has the `annotations`, which may be form fields.

    `glyphs` are the characters that the letters A, B and so on stand for.
    """
    notes = " ".join(f"{5 + 2 * len(pages) + number} 0 R" for number in range(len(annotations)))
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(pages)))
    pairs = " ".join(f"<{65 + n:02x}> <{glyph.encode('utf-16-be').hex()}>" for n, glyph in enumerate(glyphs))
    font = f"/Type/Font/Subtype/Type1/BaseFont/Helvetica{'/ToUnicode 4 0 R' * bool(glyphs)}"
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{f'/AcroForm<</Fields[{notes}]>>' * bool(notes)}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 600 800]"
        f"/Resources<</Font<</F<<{font}>>>>>>>>",
        "<</Title(Report)>>",
        _stream(f"begincmap {len(glyphs)} beginbfchar {pairs} endbfchar endcmap"),
    ]
    for number, commands in enumerate(pages):
        listed = "" if number else f"/Annots[{notes}]"
        objects += [f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R{listed}>>", _stream(commands)]
    objects += [f"<</Type/Annot{annotation}>>" for annotation in annotations]
    body, offsets = "%PDF-1.4\n", ""
    for number, each in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    size = len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n{offsets}"
    ending = f"trailer\n<</Size {size}/Root 1 0 R/Info 3 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + ending).encode()


def _stream(content):
    return f"<</Length {len(content)}>>stream\n{content}\nendstream"


def png(width, height):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT", zlib.compress(bytes((width + 1) * height)))
        + chunk(b"IEND", b"")
    )


def markdown_of(data):
    """What the worker makes of a file, but in this process. None if it is not taken for a document."""
    kind = document_kind(data[:END_BYTES], data[-END_BYTES:])
    return kind and jobs.document(data, kind, 10_000_000)
