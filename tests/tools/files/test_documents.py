"""Documents and images through the registry, the workspace and a real worker."""

import base64
import json
import random
import subprocess
import sys
import textwrap
import time
import zipfile
from io import BytesIO

import pytest

from fuzz.text import credentials
from safetools import Isolation, Registry, Tool, ToolError, fetch_tool, file_tools
from safetools.gates.worker import Isolated
from safetools.tools.documents import jobs
from safetools.tools.documents.converter import Converter
from safetools.tools.files import converting, workspace_tools
from safetools.tools.files.tables import read_table
from testbed.documents import (
    DATE_STYLE,
    OLE_SIGNATURE,
    docx,
    opendocument,
    paragraph,
    pdf,
    png,
    pptx,
    run,
    text_at,
    unzipped,
    xlsx,
    zipped,
)
from testbed.site import reply
from testbed.tree import Tools, Tree

MASK = "⟦secret⟧"
TOKEN = credentials.tokens(random.Random(0))["GitHub"]
PASSWORD = "made_up*pass[word]-7421"


def notebook(text):
    return json.dumps({"cells": [{"cell_type": "markdown", "source": text}], "nbformat": 4}).encode()


def each_format(text):
    cell = f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'
    table = f'<table:table table:name="S"><table:table-row>{cell}</table:table-row></table:table>'
    return {
        "docx": docx(paragraph("Title"), paragraph(text[:5], run(text[5:], "<w:b/>"))),
        "ipynb": notebook(text),
        "ods": opendocument("spreadsheet", table),
        "odt": opendocument("text", f"<text:p>{text}</text:p>"),
        "pdf": pdf("", text_at(20, 700, text, 8)),
        "pptx": pptx(f"<a:r><a:t>{text}</a:t></a:r>"),
        "xlsx": xlsx({"S": {4: {"B": text}}}),
    }


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One conversation for many tests, so that they share a worker."""
    tree = Tree(tmp_path_factory.mktemp("documents"))
    workspace = tree.workspace()

    def table(path="", sheet=None):
        return read_table(workspace, path, sheet)

    rows = Tool(
        "rows",
        "Rows.",
        {"type": "object", "properties": {"path": {}, "sheet": {}}},
        table,
        effects=[],
        may_be_private=True,
        masks_itself=True,
    )
    with Registry([*workspace_tools(workspace), rows], secrets=[PASSWORD, "99887766"]) as registry:
        yield tree, Tools(registry.conversation())


@pytest.fixture
def put(shared):
    tree, tools = shared
    tree.clear()
    return lambda files: tree.fill(files) and tools


@pytest.fixture
def conversions(monkeypatch):
    """Runs the worker's jobs in this process, and lists them."""
    done = []

    def run_here(self, job, deadline, **arguments):
        done.append(job)
        return jobs.run(job, **arguments)

    monkeypatch.setattr(Converter, "run", run_here)
    return done


def test_each_format_is_known_by_content_and_searched_with_the_line_numbers_of_read_file(put):
    tools = put(each_format("net income rose"))
    rows = [row.split(":", 2) for row in tools.search_files(pattern="net income").text.splitlines()]
    assert [path for path, _, _ in rows] == list(each_format(""))
    for path, number, line in rows:
        assert (
            tools.read_file(path=path, offset=int(number), limit=1).text.splitlines()[0]
            == f"{number}\t{line}"
        )


def test_what_only_looks_like_a_document(put):
    conflict = notebook("a").replace(b"[", b"[\n<<<<<<< HEAD\n")
    tools = put({"a.docx": "text", "b.zip": zipped({"a.docx": docx()}), "c.ipynb": conflict, "d": "%PDF-x"})
    assert tools.read_file(path="a.docx").text == "1\ttext"
    assert "is a binary file (ZIP archive)" in tools.read_file(path="b.zip").text
    assert "2\t<<<<<<< HEAD" in tools.read_file(path="c.ipynb").text
    assert tools.read_file(path="d", encoding="utf-8").text == "1\t%PDF-x"


def test_a_search_matches_compatibility_forms_either_way(put):
    tools = put({"a": docx(*map(paragraph, ["x", "the ﬁnal ｏｆｆｉｃｅ", "⽇本⼈⼝，１２", "y"]))})
    assert tools.search_files(pattern="final office").text == "a:3:the ﬁnal ｏｆｆｉｃｅ"
    for pattern in ("日本人口", "，１２$", ",12$"):
        assert tools.search_files(pattern=pattern, context=2).text.splitlines()[2] == "a:5:⽇本⼈⼝，１２"


def test_a_document_is_converted_once_and_again_when_it_changes(tree, conversions):
    tools = Tools(
        tree.fill({"a": docx(*(paragraph(f"line {n}") for n in range(4000)))}).tools().registry.conversation()
    )
    assert "Continue with offset=" in tools.read_file(path="a").text
    assert tools.read_file(path="a", offset=7999).text == "7999\tline 3999"
    assert tools.search_files(pattern="3999").text == "a:7999:line 3999"
    assert len(conversions) == 1
    tree.fill({"a": docx(paragraph("new"))})
    assert tools.read_file(path="a").text == "1\tnew"


def test_a_search_says_how_many_documents_it_did_not_reach_and_then_gets_further(tree, monkeypatch):
    def slow_on_one(self, job, deadline, **arguments):
        if b"slow" in arguments["data"]:
            raise ToolError("Stopped.", code="tool.timeout")
        return jobs.run(job, **arguments)

    monkeypatch.setattr(Converter, "run", slow_on_one)
    files = {"a": notebook("hit"), "b": notebook("slow hit"), "c": notebook("a hit"), "z": "hit"}
    tools = Tools(tree.fill(files).tools().registry.conversation())
    first = tools.search_files(pattern="hit").text
    assert first.startswith("z:1:hit\na:2:hit\n\n") and 'Did not reach 2 documents: "b", "c".' in first
    assert tools.search_files(pattern="hit").text == (
        'z:1:hit\na:2:hit\nc:2:a hit\n\n[Skipped 1 document (too large): "b".]'
    )


@pytest.mark.claim(id="DOC-2")
def test_a_slow_document_ends_at_the_deadline(tree):
    """Each level draws the one below ten times, for a billion words in all."""
    forms = "".join(
        f"{90 + n} 0 obj\n<</Subtype/Form/BBox[0 0 9 9]/Resources<</XObject<</X {91 + n} 0 R>>>>/Length 60>>"
        f"stream\n{'/X Do ' * 10}\nendstream\nendobj\n"
        for n in range(9)
    )
    data = pdf("/X Do").replace(b"/Resources<<", b"/Resources<</XObject<</X 90 0 R>>")
    tools = tree.fill({"a": data.replace(b"xref\n0", forms.encode() + b"xref\n0")}).tools(timeout=0.5)
    start = time.monotonic()
    assert tools.read_file(path="a").code == "file.timeout"
    assert time.monotonic() - start < 10


def understated(data):
    """The archive with each part's size given as 100 bytes."""
    buffer = BytesIO(data)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.getinfo("word/document.xml").file_size = 100
        archive.writestr("x", "")
    return buffer.getvalue()


BOMB = docx(paragraph("a" * 20_000_000))
LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>"
OLE = OLE_SIGNATURE + bytes(600)


@pytest.mark.claim(id="DOC-2")
@pytest.mark.parametrize(
    ("data", "code", "cause"),
    [
        (docx(paragraph("a"))[:-80], "document.damaged", "damaged"),
        (xlsx({"S": {}})[:500], "document.damaged", "damaged"),
        (b"%PDF-1.4\n", "document.damaged", "damaged"),
        (OLE, "document.damaged", "damaged"),
        (understated(BOMB), "document.damaged", "damaged"),
        (pdf("", trailer=LOCK), "document.locked", "password"),
        (OLE + "EncryptedPackage\0".encode("utf-16-le"), "document.locked", "password"),
        (opendocument("text", "", manifest="<manifest:encryption-data/>"), "document.locked", "password"),
        (BOMB, "document.too_large", "expands more than 500 times"),
    ],
    ids=range(9),
)
def test_bad_input_names_its_cause_and_the_next_call_works(put, data, code, cause):
    tools = put({"bad": data, "good": docx(paragraph("fine"))})
    result = tools.read_file(path="bad")
    assert result.code == code and cause in result.text
    assert tools.read_file(path="good").text == "1\tfine"
    assert tools.search_files(pattern="fine").text.startswith("good:1:fine\n\n[Skipped 1 document (")


@pytest.mark.claim(id="DOC-2")
def test_one_far_cell_gives_a_short_answer(put):
    tools = put({"a": xlsx({"S": {1: {"A": "a"}, 1_048_576: {"XFD": "far"}}})})
    assert tools.read_file(path="a").text.endswith("4\t| 1 | a |  |\n5\t| 1048576 |  | far |")


@pytest.mark.claim(id="DOC-2")
@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_DOCUMENT_BYTES", "bytes"), ("MAX_TEXT_CHARS", "characters")]
)
def test_the_limits_on_size(put, monkeypatch, limit, cause):
    monkeypatch.setattr(converting, limit, 100)
    result = put({"a": docx(paragraph(limit * 10))}).read_file(path="a")
    assert result.code == "document.too_large" and cause in result.text


@pytest.mark.claim(id="DOC-1")
def test_no_parser_is_loaded_in_the_host(tree):
    tree.fill({**each_format("hello"), "png": png(2, 2)})
    script = (
        "import sys; from safetools import Registry, file_tools\n"
        "chat = Registry(file_tools(sys.argv[1])).conversation()\n"
        "print(chat.call('search_files', {'pattern': 'hello'}).count('hello'))\n"
        "print(len(chat.dispatch('read_file', {'path': 'png'}).images))\n"
        "print({'anydoc', 'python_calamine', 'pypdfium2', 'pyexpat', 'PIL'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, tree.root], capture_output=True, text=True)
    assert done.stdout == "7\n1\nset()\n", done.stderr


@pytest.mark.claim(id="DOC-1")
def test_private_conversations_share_neither_a_worker_nor_a_text(tree, monkeypatch):
    workers, served = Isolated("os:getpid", Isolation(timeout=60), best_effort=True), []
    monkeypatch.setattr(Converter, "run", lambda *_, **__: served.append(workers()) or f"[[{served[-1]}]]")
    workspace = tree.fill({"a": docx()}).workspace()
    rows = Tool("rows", "Rows.", {"type": "object"}, lambda: read_table(workspace, "a"), effects=[])
    registry = Registry([*workspace_tools(workspace), rows])
    for name, arguments in [("rows", {}), ("read_file", {"path": "a"})] * 2:
        assert registry.conversation().dispatch(name, arguments).ok
    assert len(set(served)) == 4


@pytest.mark.claim(id="DOC-3")
def test_nothing_that_a_document_links_to_is_opened(put, shared, canary):
    outside = next(shared[0].outside.glob("canary*"))
    for target in (canary.url("/"), outside.as_uri()):
        linked = docx(
            '<w:altChunk r:id="r1"/>' + paragraph("a"),
            links=[(kind, target) for kind in ("aFChunk", "header")],
        )
        parts = unzipped(docx(paragraph("ENTITY")))
        entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{target}">]>'.encode()
        parts["word/document.xml"] = entity + parts["word/document.xml"].replace(b"ENTITY", b"&e;")
        tools = put({"a": linked, "b": zipped(parts)})
        assert tools.read_file(path="a").text == "1\t[An embedded document, not shown]\n2\t\n3\ta"
        assert outside.read_text() not in tools.read_file(path="b").text


@pytest.mark.claim(id="DOC-3")
def test_an_external_relation_is_not_taken_for_a_part(put):
    parts = unzipped(docx(paragraph("a"), links=[("header", "file:x.xml")]))
    parts["word/file:x.xml"] = unzipped(docx(header=paragraph("X")))["word/header.xml"]
    assert put({"a": zipped(parts)}).read_file(path="a").text == "1\ta"


def test_without_the_extra_the_log_names_the_install_command(tree, conversions, monkeypatch, tmp_path):
    for module in ("anydoc", "python_calamine", "pypdfium2"):
        monkeypatch.setitem(sys.modules, module, None)
    log = tmp_path.with_suffix(".jsonl")
    tools = Tools(Registry(file_tools(tree.fill(each_format("hit")).root), log=log))
    for path in ("docx", "pdf", "xlsx"):
        result = tools.read_file(path=path)
        assert "cannot be read here" in result.text and "pip" not in result.text
    assert "Skipped 6 documents (the format cannot be read here)" in tools.search_files(pattern="hit").text
    assert sum("pip install '.[documents]'" in line for line in log.read_text().splitlines()) == 4


@pytest.mark.claim(id="DOC-5")
@pytest.mark.parametrize("secret", [TOKEN, PASSWORD], ids=["shape", "registered"])
def test_converted_text_is_masked_before_it_is_paged_or_searched(put, secret):
    tools = put(each_format(f"key {secret} end"))
    for path in each_format(""):
        text = tools.read_file(path=path).text
        assert f"key {MASK} end" in text
    assert tools.search_files(pattern=secret[:9], literal=True).text.startswith("[No matches.")
    assert secret[-6:] not in tools.read_file(path="odt", column=9).text


@pytest.mark.claim(id="DOC-5")
def test_a_private_key_is_masked_however_a_document_holds_its_lines(put):
    body = textwrap.wrap(base64.b64encode(random.Random(0).randbytes(608)).decode(), 64)
    begin, end = (f"{credentials.DASHES}{word} PRIVATE KEY{credentials.DASHES}" for word in ("BEGIN", "END"))
    lines = [begin, *body, end]
    tools = put(
        {
            "paragraphs": docx(*map(paragraph, lines)),
            "cell": xlsx({"S": {1: {"A": "\n".join(lines)}}}),
            "rows": xlsx({"S": {number: {"A": line} for number, line in enumerate(lines, 1)}}),
            "pdf": pdf("".join(text_at(20, 780 - 12 * n, line, 9) for n, line in enumerate(lines))),
        }
    )
    texts = {path: tools.read_file(path=path).text for path in ("paragraphs", "cell", "rows", "pdf")}
    texts |= {f"values of {path}": tools.rows(path=path).text for path in ("cell", "rows")}
    assert [name for name, text in texts.items() if any(line[:20] in text for line in body)] == []


@pytest.mark.claim(id="DOC-5")
def test_a_secret_cannot_be_disguised_by_editing_a_document_around_it(put):
    tools = put({"a": f"START {PASSWORD} END"})
    for start in ("%PDF-1.4", "GIF89a"):
        assert tools.edit_file(path="a", old="START", new=start).code == "file.secret"
    tools = put({"n": notebook("x 99887766")})
    assert tools.edit_file(path="n", old="x ", new="\\u004", encoding="utf-8").ok
    assert "9887766" not in tools.read_file(path="n").text


@pytest.mark.claim(id="DOC-6")
@pytest.mark.parametrize("encoding", [None, "latin-1"])
def test_a_document_is_neither_edited_nor_overwritten(put, shared, encoding):
    files = each_format("hello") | {"xls": OLE, "late.pdf": b"\xef\xbb\xbf" + pdf(text_at(9, 9, "hello"))}
    tools, more = put(files), {"encoding": encoding} if encoding else {}
    for path in files:
        assert (
            tools.write_file(path=path, content="hello", overwrite=True, **more).code == "document.read_only"
        )
        if path != "ipynb" or not encoding:
            assert tools.edit_file(path=path, old="hello", new="hallo", **more).code == "document.read_only"
    assert shared[0].snapshot() == files


def test_a_notebooks_json_can_be_changed_by_naming_an_encoding(put):
    tools = put({"n": notebook("old")})
    assert '"source": "old"' in tools.read_file(path="n", encoding="utf-8").text
    assert tools.edit_file(path="n", old="old", new="new", encoding="utf-8").ok
    assert tools.edit_file(path="n", old='{"cells"', new="x", encoding="utf-8").code == "document.read_only"
    assert tools.read_file(path="n").text == "1\t[Cell 1 of 1]\n2\tnew"


def test_read_table_gives_values(put):
    first = {
        2: {"B": "00501", "C": 1234.567},
        5: {"A": True, "B": (f's="{DATE_STYLE}"', "<v>45355</v>"), "C": 7},
    }
    tools = put(
        {"a": xlsx({"H": {1: {"A": 0.1 + 0.2}}, "销售": first}, hidden=["H"]), "b": "1,2", "c": docx()}
    )
    assert tools.rows(path="a").text == '[[null,"00501",1234.567],[true,"2024-03-04",7]]'
    assert (
        tools.rows(path="a", sheet="h").text
        == tools.rows(path="a", sheet=1).text
        == "[[0.30000000000000004]]"
    )
    assert tools.rows(path="a", sheet="x").text.endswith('"H", "销售".')
    assert tools.rows(path="b").code == tools.rows(path="c").code == "document.not_a_workbook"
    assert tools.rows(path="../a").code.startswith("path.")


@pytest.mark.claim(id="DOC-5")
def test_read_table_masks_cells(put):
    tools = put({"a": xlsx({"S": {1: {"A": "a\nb", "B": f"key {TOKEN}", "C": 99887766, "D": 5}}})})
    assert json.loads(tools.rows(path="a").text) == [["a\nb", f"key {MASK}", MASK, 5]]


@pytest.mark.claim(id="DOC-1")
@pytest.mark.parametrize("sent", ["[[", "{}", "[1]", "[[[]]]", '[[{"a": 1}]]'])
def test_read_table_takes_only_rows_from_the_worker(tree, monkeypatch, sent):
    monkeypatch.setattr(Converter, "run", lambda *_, **__: sent)
    with pytest.raises(ToolError, match="not a table"):
        read_table(tree.fill({"a": xlsx({"S": {}})}).workspace(), "a")


@pytest.mark.claim(id="DOC-7")
def test_an_image_is_private_and_the_log_holds_only_its_size(tree, site, tmp_path):
    image, log = png(3, 2), tmp_path.with_suffix(".jsonl")
    fetch = fetch_tool(allow_networks=[site.host], ports=[site.port])
    chat = Registry([*file_tools(tree.fill({"a.txt": image}).root), fetch], log=log).conversation()
    text, ok, _, _ = result = chat.dispatch("read_file", {"path": "a.txt"})
    assert ok and text == f"[PNG image (image/png), 3 x 2 pixels, {len(image)} bytes.]"
    assert result.images == (("image/png", image),)
    assert chat.dispatch("read_file", {"path": "a.txt", "encoding": "utf-8"}).images == result.images
    assert chat.dispatch("fetch_url", {"url": site.url("/")}).code.startswith("flow.")
    assert (
        str(len(image)) in log.read_text()
        and "IHDR" not in log.read_text()
        and "iVBOR" not in log.read_text()
    )


def test_fetch_url_reads_the_same_documents_and_images(site):
    files = each_format("net income") | {"png": png(3, 2)}
    site.routes.update(
        {f"/{name}": reply(data, headers={"Content-Type": "text/html"}) for name, data in files.items()}
    )
    with Registry([fetch_tool(allow_networks=[site.host], ports=[site.port], timeout=60)]) as registry:
        chat = registry.conversation()
        results = {name: chat.dispatch("fetch_url", {"url": site.url(f"/{name}")}) for name in files}
    image = results.pop("png")
    assert image.images == (("image/png", files["png"]),) and "3 x 2 pixels" in image.text
    assert all("net income" in result.text and not result.images for result in results.values())


def test_each_public_file_converts_or_is_refused_with_its_cause(put, corpus):
    files = {path.name: path.read_bytes() for path in corpus.glob("documents/*/*.*")}
    tools = put(files)
    results = {name: tools.read_file(path=name) for name in files}
    assert "needs a password" in results.pop("pass_protected.xlsx").text
    assert len(results) > 30 and all(result.text.startswith("1\t") for result in results.values())
