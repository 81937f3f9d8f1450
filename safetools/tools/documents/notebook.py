"""Jupyter notebooks as Markdown: each cell, and the text of what it printed, returned or raised."""

import json
import re
from collections.abc import Iterator
from typing import Any

_COLOR_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_INLINE_DATA = re.compile(r"data:[\w/.+-]+;base64,[A-Za-z0-9+/=]+")


def notebook_to_markdown(data: bytes) -> str | None:
    """None if this is not a sound notebook, as after a merge conflict. It is then best read as text."""
    try:
        notebook = json.loads(data)
        language = notebook.get("metadata", {}).get("language_info", {}).get("name", "")
        cells = notebook["cells"]
        labels = (f"[Cell {number} of {len(cells)}]" for number in range(1, len(cells) + 1))
        return "\n\n".join("\n".join([next(labels), *_cell(cell, language)]) for cell in cells)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _cell(cell: dict[str, Any], language: str) -> Iterator[str]:
    source = "".join(cell["source"])
    if cell["cell_type"] != "code":
        yield _INLINE_DATA.sub("data:…", source)
        return
    yield _fenced(source, language)
    for output in cell.get("outputs", ()):
        shown = output.get("data", {})
        text = "".join(output.get("text") or shown.get("text/markdown") or shown.get("text/plain", ""))
        if output["output_type"] == "error":
            text = "\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}"
        if text:
            yield "[Output]\n" + _fenced(_COLOR_CODES.sub("", text), "")
        yield from (f"[Output: {kind}, not shown]" for kind in shown if not text or kind.startswith("image/"))


def _fenced(text: str, language: str) -> str:
    fence = "`" + max(re.findall("``+", text), key=len, default="``")
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
