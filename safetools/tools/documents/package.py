"""The zip archive of XML parts that an Office or OpenDocument file is.

The parsers drop some things that change a value's meaning, such as superscripts. So the readers first
rewrite those parts as plain text, in memory, and the parser is given the rewritten archive.
"""

import contextlib
import functools
import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from safetools.tools.documents.errors import locked, too_large
from safetools.tools.documents.scripts import with_script_marks

MAX_UNPACKED_BYTES = 500_000_000
MAX_EXPANSION = 500  # real files stay under 100, and deflate can reach 1,032
_ALWAYS_UNPACKED_BYTES = 1_000_000


class Relation(NamedTuple):
    kind: str
    """The end of its type's URL, such as "slide"."""
    part: str


class Package:
    """Raises Refused for a zip bomb and ToolError for a password, before anything is unpacked."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._replaced: dict[str, bytes] = {}
        self._dropped: set[str] = set()
        self._listings: dict[str, list[Element]] = {}
        entries = self._archive.infolist()
        if any(entry.flag_bits & 1 for entry in entries):
            raise locked("document")
        unpacked = sum(entry.file_size for entry in entries)
        if unpacked > MAX_UNPACKED_BYTES:
            raise too_large(f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
        sizes = [(unpacked, len(data)), *((entry.file_size, entry.compress_size) for entry in entries)]
        if any(size > max(_ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * packed) for size, packed in sizes):
            raise too_large(f"it expands more than {MAX_EXPANSION} times when unpacked, as a zip bomb does")
        # Office ignores case in the names of parts, and some programs write backslashes.
        self._entries = {entry.filename.replace("\\", "/").lower(): entry for entry in entries}

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._entries

    def read(self, part: str) -> bytes:
        """Raises KeyError if there is no such part, and BadZipFile if its checksum is wrong."""
        entry = self._entries[part.lower()]
        if entry.filename in self._replaced:
            return self._replaced[entry.filename]
        with self._archive.open(entry) as file:
            return file.read(entry.file_size + 1)  # without a size, a part that lied would be unpacked whole

    def read_xml(self, part: str) -> bytes:
        """As `read`, but raises ExpatError if the XML is broken, which anydoc would pass over in silence."""
        data = self.read(part)
        expat.ParserCreate().Parse(data, True)
        return data

    def tree(self, part: str) -> Element:
        return ElementTree.fromstring(self.read(part))

    def relations(self, part: str, *kinds: str) -> dict[str, Relation]:
        """The parts of these kinds, or of any, that `part` refers to, by id. "" is the archive itself."""
        folder, _, name = part.rpartition("/")
        if part not in self._listings:
            listing = f"{folder}/_rels/{name}.rels".lstrip("/")
            self._listings[part] = list(self.tree(listing)) if listing in self else []
        return {
            each.get("Id", ""): Relation(
                kind,
                posixpath.normpath(posixpath.join("/", folder, unquote(each.get("Target", "")))).lstrip("/"),
            )
            for each in self._listings[part]
            if (kind := each.get("Type", "").rpartition("/")[2]) in kinds or not kinds
            if each.get("TargetMode") != "External"
        }

    def related(self, part: str, *kinds: str) -> list[str]:
        """The existing parts of these kinds that `part` refers to."""
        return [each.part for each in self.relations(part, *kinds).values() if each.part in self]

    def replace(self, part: str, data: bytes) -> None:
        self._replaced[self._entries[part.lower()].filename] = data

    def drop_images(self) -> None:
        """Leave images out of `to_bytes`. anydoc would unpack and copy each, and none is shown."""
        self._dropped = {entry.filename for name, entry in self._entries.items() if "/media/" in name}

    def is_replaced(self, part: str) -> bool:
        return self._entries[part.lower()].filename in self._replaced

    @contextlib.contextmanager
    def editing(self, part: str) -> Iterator[Element]:
        """The root of a part, which replaces the part when the block ends."""
        parser = ElementTree.iterparse(io.BytesIO(self.read(part)), events=["start-ns"])
        declared = [declaration for _, declaration in parser]
        root: Element = parser.root  # type: ignore[attr-defined]
        yield root
        _restore_prefixes(root, declared)
        self.replace(part, ElementTree.tostring(root, encoding="unicode").encode())

    def to_bytes(self) -> bytes:
        """The archive with its replaced parts. They are appended, so that no other part is unpacked."""
        if not self._replaced and not self._dropped:
            return self._data
        gone, buffer = self._dropped.union(self._replaced), io.BytesIO()
        buffer.write(memoryview(self._data)[: self._archive.start_dir])
        with zipfile.ZipFile(buffer, "w") as archive:  # mode "a" would parse the directory a second time
            archive.filelist = [each for each in self._archive.filelist if each.filename not in gone]
            for name, data in self._replaced.items():
                archive.writestr(zipfile.ZipInfo(name), data)
        return buffer.getvalue()


def _restore_prefixes(root: Element, declared: list[tuple[str, str]]) -> None:
    """Spell names with the file's own prefixes. ElementTree would invent others, which calamine misses."""
    uris = {
        prefix: uri for prefix, uri in reversed(declared) if prefix and not re.fullmatch(r"ns\d+", prefix)
    }
    prefixes = {"{" + uri: prefix for prefix, uri in uris.items()}

    @functools.cache
    def spelled(name: str) -> str:
        uri, _, local = name.rpartition("}")
        return f"{prefixes[uri]}:{local}" if uri in prefixes else name

    for element in root.iter():
        element.tag = spelled(element.tag)
        element.attrib = {spelled(name): value for name, value in element.items()}
    root.attrib |= {f"xmlns:{prefix}": uri for prefix, uri in uris.items() if prefix != "xml"}


def namespace_of(element: Element) -> str:
    """As in `{uri}`. It is read from the file, since Strict and Transitional Office files differ in it."""
    return element.tag[: element.tag.find("}") + 1]


def relation_id(element: Element) -> str:
    """The value of `r:id`."""
    return next(value for name, value in element.items() if name.endswith("}id"))


def baseline_sign(font: Element) -> str:
    """`^`, `_` or nothing, for the properties of a run in a slide or a drawing."""
    baseline = float(font.get("baseline", "0").rstrip("%"))
    return "^" if baseline > 0 else "_" if baseline < 0 else ""


def mark_scripts(elements: Sequence[Element], signs: Sequence[str]) -> None:
    """Add `^` and `_` to the text elements of one paragraph, as `with_script_marks` does."""
    if any(signs):
        texts = with_script_marks([element.text or "" for element in elements], signs)
        for element, text in zip(elements, texts, strict=True):
            element.text = text
