"""A function's own modules can be imported, and the rest of its project stays closed."""

import functools
import importlib
import sys
import threading

import pytest

from safetools import ConfigError, Isolation
from safetools.errors import RemoteError
from safetools.gates.worker import Isolated, modules, target
from testbed import jobs
from testbed.workers import needs_confinement, output_of, write_files

PROJECT = {
    ".env": "KEY=hunter2",
    "credentials.py": "KEY = 'hunter2'",
    "sibling.py": b"\xef\xbb\xbfimport cousin\r\nNAME = '\xe7\x94\xb2' + cousin.NAME\r\n",
    "cousin.py": "# coding: gbk\nNAME = '乙'\n".encode("gbk"),
    "unfinished.py": "def (",
    "shop/__init__.py": "",
    "shop/.env": "KEY=hunter2",
    "shop/keys.py": "KEY = 'hunter2'",
    "shop/prices.py": "from .rates.vat import RATE",
    "shop/rates/vat.py": "RATE = 13",
    "shop/late.py": "WORD = 'late'",
    "shop/tools.py": """
        import sibling
        from . import prices
        from testbed.jobs import attempt

        def answer():
            from shop.late import WORD
            return [sibling.NAME, prices.RATE, WORD]

        def unused():
            import unfinished, not_installed
            from ... import nothing

        def probe(path):
            import os
            return attempt("call", func=os.listdir if os.path.isdir(path) else open, args=[path])

        if __name__ == "__main__":
            import credentials
    """,
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    write_files(tmp_path, PROJECT)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    before = set(sys.modules)
    yield tmp_path
    for name in set(sys.modules) - before:
        if name.partition(".")[0] in ("shop", "sibling", "cousin"):
            del sys.modules[name]


def isolated(func, **options):
    return Isolated(func, Isolation(**options), best_effort=True)


def test_siblings_packages_and_late_imports_work(project):
    assert isolated(importlib.import_module("shop.tools").answer)() == ["甲乙", 13, "late"]


def test_a_name_spares_the_host_the_import(project):
    assert isolated("shop.tools:answer")() == ["甲乙", 13, "late"]
    assert "shop" not in sys.modules


@needs_confinement
@pytest.mark.claim(id="WORK-10")
def test_the_rest_of_the_project_stays_closed(project):
    probe = isolated("shop.tools:probe")
    closed = [".env", "credentials.py", "shop/.env", "shop/keys.py", ".", "shop"]
    assert {name: probe(path=project / name) for name in closed} == dict.fromkeys(closed, "EACCES")
    assert probe(path=project / "sibling.py") == "done"


@pytest.mark.claim(id="WORK-10")
def test_exactly_the_imported_files_are_exposed(project):
    exposed = modules.expose(target.describe("shop.tools:answer"))
    names = sorted(path.removeprefix(f"{project}/") for path in exposed if path.startswith(str(project)))
    assert names == [
        "cousin.py",
        "shop/__init__.py",
        "shop/late.py",
        "shop/prices.py",
        "shop/rates/vat.py",
        "shop/tools.py",
        "sibling.py",
        "unfinished.py",
    ]
    assert sys.prefix not in exposed


@needs_confinement
@pytest.mark.claim(id="WORK-10")
def test_a_module_is_confined_while_it_is_imported(project):
    write_files(project, {"eager.py": f"KEY = open({str(project / '.env')!r}).read()\ndef key(): return KEY"})
    with pytest.raises(RemoteError, match=r"(?s)PermissionError.*or grant what it reads"):
        isolated("eager:key")()
    assert isolated("eager:key", read=[project / ".env"])() == "KEY=hunter2"


@needs_confinement
@pytest.mark.claim(id="WORK-10")
def test_packages_installed_into_the_project_are_readable_and_the_project_is_not(project):
    files = {
        "thing-1.0.dist-info/RECORD": "thing/__init__.py,,\r\nplugin.py,,\r\n../../bin/thing,,\r\n\r\n",
        "plugin.py": "NAME = 'plugin'",
        "thing/data.txt": "data",
        "thing/__init__.py": """
            import importlib, importlib.resources, os
            def use(path):
                data = importlib.resources.files("thing").joinpath("data.txt").read_text()
                try:
                    open(path)
                except PermissionError:
                    return [data, importlib.import_module("plugin").NAME, "closed"]
        """,
    }
    write_files(project, files)
    assert isolated("thing:use")(path=project / ".env") == ["data", "plugin", "closed"]
    assert str(project / "thing") in modules.expose(target.describe("thing:use"))


def test_a_computed_import_works_with_a_grant(project):
    write_files(project, {"plugins/extra.py": "NAME = 'extra'"})
    write_files(project, {"loader.py": "def load(name): return __import__(name).NAME"})
    sys.path.append(str(project / "plugins"))
    assert isolated("loader:load", read=[project / "plugins"])(name="extra") == "extra"


def test_the_import_is_not_charged_to_the_call(project):
    write_files(project, {"slow.py": "import time\ntime.sleep(0.7)\ndef go(): return 'went'"})
    assert isolated("slow:go", timeout=0.6)() == "went"


def test_a_missing_function_is_reported_by_its_first_call(project):
    with pytest.raises(RemoteError, match="has no attribute 'absent'"):
        isolated("cousin:absent")()


def defined_in_a_test(n):
    return n + 1


@pytest.mark.parametrize(
    ("func", "arguments", "expected"),
    [
        (functools.partial(jobs.run, "echo"), {"value": 5}, 5),
        ("a-b".split, {"sep": "-"}, ["a", "b"]),
        (defined_in_a_test, {"n": 1}, 2),
    ],
)
def test_other_callables(func, arguments, expected):
    assert isolated(func)(**arguments) == expected


def nested():
    def inner():
        pass

    return inner


@pytest.mark.parametrize(
    ("func", "message"),
    [
        (lambda: 1, "cannot import <lambda>. Define it with `def` at the top level"),
        (nested(), "cannot import nested.<locals>.inner. Define it"),
        (functools.partial(jobs.echo, threading.Lock()), "cannot be sent to a worker: cannot pickle"),
        ("no_such_module:go", "no such module"),
        ("json.absent:go", "no such module"),
        ("no_such_package.module:go", "no such module"),
        ("__main__:go", "no such module"),
        ("json.loads", 'must be a function or "module:function"'),
        (3, 'must be a function or "module:function"'),
    ],
)
def test_what_no_worker_could_import_is_refused_when_built(func, message):
    with pytest.raises(ConfigError, match=message):
        isolated(func)


SCRIPT = """
    import dataclasses, functools, os
    from safetools import Isolation, Registry, tool
    import sibling

    @dataclasses.dataclass
    class Point:
        x: int

    @tool(isolation=Isolation(read=["cousin.py"]))
    def plain(n: int):
        "Adds."
        return f"{sibling.NAME}{n + 1}"

    @tool(isolation=Isolation())
    async def typed(point: Point):
        "Doubles."
        return Point(point.x * 2)

    @tool(isolation=Isolation(), effects=["private"])
    @functools.cache
    def peek(path: str):
        "Reads."
        try:
            return open(path).read()
        except PermissionError:
            return "closed"

    registry = Registry([plain, typed, peek])

    if __name__ == "__main__":
        print(registry.call("plain", {"n": 1}))
        print(registry.call("typed", {"point": {"x": 2}}))
        print(registry.call("peek", {"path": os.path.abspath(".env")}))
"""


@needs_confinement
@pytest.mark.claim(id="WORK-10")
@pytest.mark.parametrize("command", [["my script.py"], ["-m", "shop.main"]])
def test_decorated_functions_in_a_script(project, command):
    write_files(project, {"my script.py": SCRIPT, "shop/main.py": SCRIPT + "    from . import prices"})
    assert output_of(project, *command).splitlines() == ["甲乙2", '{"x":4}', "closed"]


BUILD = "from safetools import Isolation\nfrom safetools.gates.worker import Isolated\n"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def go(): pass\n", "would run all of main.py again to import go. Put the program under `if"),
        ("if __name__ == '__main__':\n    def go(): pass\n", "cannot import go: move it out of `if"),
        (None, "cannot import go from a notebook, a prompt or `-c`"),
    ],
)
def test_a_script_that_cannot_be_imported_says_what_to_do(tmp_path, monkeypatch, source, message):
    script = type(sys)("__main__")
    if source:
        write_files(tmp_path, {"main.py": source})
        script.__file__ = str(tmp_path / "main.py")
    exec(source or "def go(): pass", vars(script))
    monkeypatch.setitem(sys.modules, "__main__", script)
    with pytest.raises(ConfigError, match=message):
        isolated(script.go)


def test_a_call_made_on_import_does_not_start_workers_without_end(tmp_path):
    # The counter bounds the test if the check is missing.
    source = f"""
import os
with open({str(tmp_path / "runs")!r}, "a") as runs:
    runs.write("x")
    if runs.tell() > 3:
        os._exit(1)
def go(): pass
Isolated(go, Isolation(confine=False))()
if __name__ == "__main__": pass
"""
    write_files(tmp_path, {"main.py": BUILD + source})
    assert "called while a worker imported its module" in output_of(tmp_path, "main.py")
    assert (tmp_path / "runs").read_text() == "xx"
