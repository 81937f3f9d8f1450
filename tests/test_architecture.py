"""Guards do no I/O, tools leave it to gates, and no outside data is run or unpickled.

The lists say what is allowed, so a new import fails here until someone has checked what it can do.
"""

import ast
import functools
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "safetools"

PURE = """
    __future__ array bisect collections contextlib.closing contextlib.contextmanager contextlib.suppress
    dataclasses decimal difflib enum fractions functools heapq io.BytesIO io.StringIO ipaddress itertools json
    math operator re string textwrap types typing unicodedata urllib.parse
    base64.b64decode hashlib.sha256 html.unescape hmac.compare_digest
    sys.getfilesystemencoding sys.maxsize
    ada_url jsonschema_rs mpmath pathspec pydantic_core re2
    safetools.errors safetools.guards safetools.checks
""".split()  # noqa: SIM905

FOR_TOOLS = """
    codecs.BOM_UTF8 codecs.BOM_UTF16_BE codecs.BOM_UTF16_LE codecs.BOM_UTF32_BE codecs.BOM_UTF32_LE
    codecs.getincrementaldecoder codecs.getincrementalencoder codecs.lookup codecs.utf_8_decode
    contextlib.ExitStack errno keyword pathlib.PurePosixPath stat
    importlib.util.find_spec mimetypes.types_map secrets sys.getsizeof time.monotonic
    ctypes.c_double ctypes.c_float ctypes.c_ushort datetime.date datetime.datetime
    datetime.time datetime.timedelta html.escape
    posixpath.join posixpath.normpath posixpath.split struct weakref.WeakKeyDictionary
    xml.etree.ElementTree xml.parsers.expat zipfile.ZipFile zipfile.ZipInfo
    anydoc chardet mcp_types pypdfium2 turbohtml w3lib.encoding safetools.extras safetools.spec.result
    safetools.gates safetools.spec.isolation safetools.spec.tool safetools.tools
""".split()  # noqa: SIM905

BUILTIN_IO = {"open", "print", "input", "breakpoint", "__import__", "__builtins__"}
RUNS_CODE = ["eval", "exec", "compile", "builtins", "code", "codeop", "runpy", "os.system", "os.popen"]
UNPICKLES = ["pickle.load", "pickle.loads", "pickle.Unpickler", "_pickle", "marshal", "shelve", "cloudpickle"]
UNPICKLES += ["dill", "multiprocessing", "concurrent.futures.ProcessPoolExecutor"]


def outside_names(source):
    """Each built-in and imported name that the source uses, in full: `os.path.join`, however it was spelt."""
    nodes = list(ast.walk(ast.parse(source)))
    origins, found = {}, set()
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.ImportFrom):
                origins[alias.asname or alias.name] = f"{'.' * node.level}{node.module or ''}.{alias.name}"
                found.add(origins[alias.asname or alias.name])
            else:
                top = alias.name.partition(".")[0]
                origins[alias.asname or top] = alias.name if alias.asname else top
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and node not in inner:
            first, dot, rest = ast.unparse(node).partition("(")[0].partition(".")
            if first in origins or first in BUILTIN_IO or first in ("eval", "exec", "compile"):
                found.add(origins.get(first, first) + dot + rest)
    return found


def within(name, prefixes):
    return any(name == prefix or name.startswith(f"{prefix}.") for prefix in prefixes)


@functools.cache
def uses(folder):
    files = sorted((PACKAGE / folder).rglob("*.py"))
    assert files
    return {
        (file.relative_to(PACKAGE).as_posix(), name)
        for file in files
        for name in outside_names(file.read_bytes())
    }


def test_guards_use_nothing_that_does_io_or_tells_the_time():
    assert {use for use in uses("guards") if not within(use[1], PURE)} == set()


@pytest.mark.parametrize("file", ["errors.py", "checks.py"])
def test_what_lies_below_the_guards_is_as_pure(file):
    names = outside_names((PACKAGE / file).read_bytes())
    assert {
        name
        for name in names
        if not within(name, [*PURE, "os.PathLike", "os.fspath", "inspect.iscoroutinefunction"])
    } == set()


def test_tools_reach_files_sockets_and_processes_only_through_gates():
    assert {use for use in uses("tools") if not within(use[1], PURE + FOR_TOOLS)} == set()


def test_nothing_runs_text_as_code():
    assert {use for use in uses(".") if within(use[1], RUNS_CODE)} == set()


def test_only_a_worker_unpickles_and_so_only_what_its_host_sent():
    assert {use for use in uses(".") if within(use[1], UNPICKLES)} == {
        ("gates/worker/child.py", "pickle.loads"),
        ("gates/worker/modules.py", "pickle.loads"),
    }
    unpicklers = ["safetools.gates.worker.child", "safetools.gates.worker.modules.load"]
    assert {file for file, name in uses(".") if within(name, unpicklers)} == {"gates/worker/child.py"}


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("import os.path\nos.path.exists(x)", "os.path.exists"),
        ("import socket as s\ns.socket().connect(x)", "socket.socket"),
        ("def f():\n    from pathlib import Path", "pathlib.Path"),
        ("from pickle import loads as parse", "pickle.loads"),
        ("import sys\nsys.modules['os']", "sys.modules"),
        ("import io\ngetattr(io, 'open')", "io"),
        ("from . import gates", "..gates"),
        ("from os import *", "os.*"),
        ("read = open", "open"),
        ("map(eval, texts)", "eval"),
    ],
)
def test_the_check_sees_through_spellings(source, name):
    assert name in outside_names(source)
    assert not within(name, PURE + FOR_TOOLS)


WATCHED_GUARDS = """
import contextlib, sys
from safetools import Refused
from safetools.guards.address import check_address
from safetools.guards.arguments.check import ArgumentGuard
from safetools.guards.expression import evaluate
from safetools.guards.path.patterns import Patterns
from safetools.guards.flow.words import find_urls
from safetools.guards.text import make_visible
from safetools.guards.url import parse_url

def exercise(n):
    ArgumentGuard({"type": "object", "properties": {"a": {"type": "string", "pattern": f"x{n}"}}})
    Patterns([("deny", f"**/*.x{n}")])
    for guard in (check_address, evaluate, find_urls, make_visible, parse_url):
        for text in (f"sqrt({n}) + 1/3", f"127.0.0.{n}", f"https://例{n}.example/", "\\x1b"):
            with contextlib.suppress(Refused):
                guard(text)

exercise(2)  # loads the libraries
seen = set()
sys.addaudithook(lambda event, arguments: seen.add(event))
exercise(3)
print(sorted(event for event in seen if not event.startswith(("builtins.id", "object.", "sys._getframe"))))
"""


def test_the_libraries_under_the_guards_open_and_run_nothing_either():
    done = subprocess.run([sys.executable, "-c", WATCHED_GUARDS], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
