"""The file tools beside LangChain's and ripgrep. The trees searched are installed Python code."""

import itertools
import json
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pydantic_ai
from langchain.agents.middleware.file_search import FilesystemFileSearchMiddleware
from langchain_community.tools.file_management import ReadFileTool, WriteFileTool

from benchmarks.harness import Case
from safetools import Registry
from safetools.tools.files import file_tools

LIBRARY = Path(sysconfig.get_path("stdlib"))
PATTERNS = {
    "a word": "getrecursionlimit",
    "a regex": r"class \w+Warning\(",
    "alternatives": "FIXME|HACK|kludge",
    "six alternatives": "getrecursionlimit|setswitchinterval|addaudithook|kludge|retry_count|sleep_for",
    "a word in any case": "(?i)heartbeat|keepalive",
    "a whole word": r"\bgetrecursionlimit\b",
    "a regex with no word": "[0-9]{3}-[0-9]{3}-[0-9]{4}",
}
PACKAGE_PATTERNS = {"a word": "max_redirects", "a regex": r"async def \w*(cancel|abort)\w*\("}


def _caller(registry, name, **arguments):
    text = json.dumps(arguments)
    return lambda: registry.call(name, text)


def _same_text(ours, theirs):
    return [line.partition("\t")[2] for line in ours.split("\n")] == theirs.splitlines()


def _same_lines(ours, theirs):
    def places(text):
        return set(re.findall(r"(?m)^\.?/?([^:\n]+:\d+):", text))

    return places(ours) == places(theirs) != set()


def _reads(folder):
    registry, peer = Registry(file_tools(folder)), ReadFileTool(root_dir=str(folder))
    (folder / "src").mkdir()
    source = (LIBRARY / "argparse.py").read_text()
    for size in (2_000, 16_000):
        path = f"src/{size}.py"
        (folder / path).write_text(source[:size])
        ours = _caller(registry, "read_file", path=path)
        theirs = lambda path=path: peer.invoke({"file_path": path})  # noqa: E731
        target = 4 if size == 2_000 else None
        yield Case(f"Read {size // 1000} KB", "Registry.call", ours, "LangChain", theirs, target, _same_text)


def _write(folder):
    content = (LIBRARY / "argparse.py").read_text()[:2_000]
    registry, peer = Registry(file_tools(folder, write=True)), WriteFileTool(root_dir=str(folder))
    case = Case(
        "Write 2 KB, atomic and synced",
        "Registry.call",
        _caller(registry, "write_file", path="ours.txt", content=content, overwrite=True),
        "LangChain, which is neither",
        lambda: peer.invoke({"file_path": "theirs.txt", "text": content}),
        agree=lambda *_: (folder / "ours.txt").read_bytes() == (folder / "theirs.txt").read_bytes(),
    )
    yield case

    def synced():
        with open(folder / "spare", "w") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(folder / "spare", folder / "theirs.txt")
        descriptor = os.open(folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)

    yield case._replace(peer_name="the same steps, unguarded", peer=synced)


def _edit(folder):
    """What keeping the old content adds to an edit."""

    def editor(name, undo):
        (folder / name).mkdir()
        (folder / name / "f.py").write_text((LIBRARY / "argparse.py").read_text()[:2_000] + "\nN = 0")
        registry = Registry(file_tools(folder / name, write=True, undo=undo))
        there, back = (
            _caller(registry, "edit_file", path="f.py", old=f"N = {n}", new=f"N = {1 - n}") for n in (0, 1)
        )
        edits = itertools.cycle([there, back])
        return lambda: next(edits)()

    ours, peer = editor("kept", True), editor("not-kept", False)
    yield Case(
        "Edit 2 KB, keeping the old content", "Registry.call", ours, "itself, with undo off", peer, 1 / 1.5
    )


def _paging(folder):
    """Peak memory shows that a page costs the same however large its file is."""
    registry, line = Registry(file_tools(folder)), "2027-01-02 12:00:00 INFO 订单已发货, order shipped\n"
    last_pages = []
    for lines in (200_000, 2_000_000):
        (folder / f"{lines}.log").write_text(line * lines, "utf-8")
        last_pages.append(_caller(registry, "read_file", path=f"{lines}.log", offset=lines - 99))
    small, large = last_pages
    size = len(line.encode()) * 200_000 // 10**6

    def are_whole(*pages):
        return all(page.count(line.strip()) == 100 for page in pages)

    def peer():
        return "".join(ReadFileTool(root_dir=str(folder)).invoke("200000.log").splitlines(True)[-100:])

    yield Case(f"Last page of {size} MB", "Registry.call", small, "LangChain", peer, agree=are_whole)
    work, itself = f"Last page of {10 * size} MB", f"itself, on {size} MB"
    yield Case(work, "Registry.call", large, itself, small, 1 / 12, are_whole)


def _refusals(folder):
    """Calls that could swell or stall the host, each beside the same call on a tenth of the input."""
    registry = Registry(file_tools(folder, write=True))
    for size in (1_000_000, 10_000_000):
        (folder / f"{size}.txt").write_text("\n" * size)

    def flood(size):
        text = '{"path": [' + "[]," * (size // 3) + "0]}"
        return lambda: registry.call("read_file", text)

    pairs = {
        "Refuse a pattern of 111,000 repeats": [
            _caller(registry, "search_files", pattern="a{0,1000}" * count) for count in (111, 11)
        ],
        "An edit that matches nothing, in 10 MB of blank lines": [
            _caller(registry, "edit_file", path=f"{size}.txt", old="a", new="b") for size in (10**7, 10**6)
        ],
        "Refuse 15 MB of empty arrays": [flood(15_000_000), flood(1_500_000)],
    }

    def are_refused(*texts):
        return all(text.startswith("Error [") for text in texts)

    for work, (large, small) in pairs.items():
        yield Case(work, "Registry.call", large, "itself, on a tenth", small, 1 / 12, are_refused)


def _searches(source, name, patterns, folder):
    # Without what was installed or compiled since, so that every machine searches the same files.
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("site-packages", "__pycache__"))
    registry = Registry(file_tools(folder))
    grep = FilesystemFileSearchMiddleware(root_path=str(folder), use_ripgrep=False).grep_search
    for kind, pattern in patterns.items():
        work, ours = f"Search {name} for {kind}", _caller(registry, "search_files", pattern=pattern)

        def langchain(pattern=pattern):
            return grep.invoke({"pattern": pattern, "output_mode": "content"})

        def ripgrep(pattern=pattern):
            command = ["rg", "-j1", "--no-config", "--hidden", "--line-number", pattern, "."]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout

        yield Case(work, "Registry.call", ours, "LangChain's Python search", langchain, None, _same_lines)
        if shutil.which("rg"):
            yield Case(work, "Registry.call", ours, "rg -j1", ripgrep, 1 / 3, _same_lines)


def cases():
    with tempfile.TemporaryDirectory() as scratch:
        yield from _reads(Path(scratch))
        yield from _write(Path(scratch))
        yield from _edit(Path(scratch))
        yield from _paging(Path(scratch))
        yield from _refusals(Path(scratch))
        yield from _searches(LIBRARY, "CPython's Lib", PATTERNS, Path(scratch, "Lib"))
        package = Path(pydantic_ai.__file__).parent
        yield from _searches(package, "Pydantic AI's source", PACKAGE_PATTERNS, Path(scratch, "package"))
