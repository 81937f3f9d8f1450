"""`read_file` on documents, beside markitdown. Each call converts afresh, in a worker that is running.

markitdown is no dependency of any extra. It runs in a process of its own, under the Python that
MARKITDOWN_PYTHON names or else this one. The public files are read from SAFETOOLS_CORPUS.

markitdown takes many seconds for each large file, so there it is timed once, and we three times. That keeps
the whole run under two minutes.
"""

import contextlib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Case
from safetools import Registry
from safetools.gates.workspace import Workspace
from safetools.tools.files import converting, workspace_tools
from testbed import documents

PEER = """
import json, sys, warnings
from markitdown import MarkItDown
warnings.simplefilter("ignore")
convert = MarkItDown().convert
for line in sys.stdin:
    try:
        text = convert(line.strip()).markdown
    except Exception:
        text = None
    print(json.dumps(text), flush=True)
"""
# markitdown's own framing, and what it writes for an empty cell or an embedded image.
_FRAMING = re.compile(r"Unnamed: \d+|NaN|NaT|Slide number|### (Chart|Notes)|\]\([^)]*\)|\\[a-z]+")


def _large_files():
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices("abcdefghijklmnop", k=rng.randrange(2, 10))) for _ in range(5000)]

    def sentence(length):
        return " ".join(rng.choices(vocabulary, k=length))

    def row(number):
        day = f's="{documents.DATE_STYLE}"', f"<v>{45000 + number % 999}</v>"
        return {"A": number, "B": sentence(2), "C": day, "D": rng.randrange(10**6) / 100, "E": sentence(1)}

    def page():
        """With fuller pages, markitdown stops at its own limit on characters."""
        return "".join(documents.text_at(50, 750 - 15 * line, sentence(10), 10) for line in range(28))

    paragraphs = (
        documents.paragraph(sentence(30), documents.run(f" {sentence(3)}", "<w:b/>")) for _ in range(5000)
    )
    rows = {1: dict(zip("ABCDE", ["id", "item", "day", "price", "note"], strict=True))}
    return {
        "A docx of 5,000 paragraphs": ("large.docx", documents.docx(*paragraphs)),
        "An xlsx of 100,000 rows": (
            "large.xlsx",
            documents.xlsx({"S": rows | {n: row(n) for n in range(2, 100_001)}}),
        ),
        "A PDF of 500 pages": ("large.pdf", documents.pdf(*(page() for _ in range(500)))),
    }


def _words(text):
    return set(re.findall(r"[^\W\d_]{2,}", text.lower()))


def _all_pages(chat, name):
    pages, arguments = [], {}
    while True:
        pages.append(chat.call("read_file", {"path": name, **arguments}))
        if not (more := re.search(r"Continue with (.*)\Z", pages[-1])):
            return "\n".join(pages)
        arguments = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", more[1])}


def _keeps_the_words(chat, names, _, theirs):
    """Whether our whole text has as many different words as the peer's, and nearly all of the same."""
    ours = _words(" ".join(_all_pages(chat, name) for name in names))
    theirs = _words(_FRAMING.sub(" ", " ".join(theirs)))
    print(
        f"documents: {len(ours):,} words, with {len(ours & theirs):,} of the peer's {len(theirs):,}",
        file=sys.stderr,
    )
    return len(ours) >= len(theirs) and len(ours & theirs) >= 0.95 * len(theirs)


def cases():
    python = os.environ.get("MARKITDOWN_PYTHON", sys.executable)
    if subprocess.run([python, "-c", "import markitdown"], capture_output=True).returncode:
        print("documents: skipped. Install markitdown[docx,pdf,pptx,xls,xlsx].", file=sys.stderr)
        return
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        peer = stack.enter_context(subprocess.Popen([python, "-c", PEER], **pipes))
        workspace = Workspace(root, timeout=120)
        registry = stack.enter_context(Registry(workspace_tools(workspace)))

        def ours(names):
            for shared in converting._shared.values():
                shared.texts.update({size: type(cache)(len(names)) for size, cache in shared.texts.items()})
            return [registry.call("read_file", json.dumps({"path": name})) for name in names]

        def theirs(names):
            print(*(root / name for name in names), sep="\n", file=peer.stdin, flush=True)
            return [json.loads(peer.stdout.readline()) for _ in names]

        def case(work, names, peer_is_slow=False):
            sides = partial(ours, names), "markitdown", partial(theirs, names)
            return Case(
                work, "`Registry.call`", *sides, 10, partial(_keeps_the_words, registry, names), peer_is_slow
            )

        theirs(["missing"])  # wait for its imports, which are not to be timed
        formats = {}
        corpus = os.environ.get("SAFETOOLS_CORPUS")
        for path in sorted(Path(corpus).glob("documents/*/*.*")) if corpus else ():
            (root / path.name).write_bytes(path.read_bytes())
            if theirs([path.name]) != [None]:
                formats.setdefault(path.suffix[1:], []).append(path.name)
        for format, names in sorted(formats.items()):
            yield case(f"Public {format} files: {len(names)}", names)
        for work, (name, data) in _large_files().items():
            (root / name).write_bytes(data)
            yield case(f"{work}, {len(data) / 1e6:.1f} MB", [name], peer_is_slow=True)
