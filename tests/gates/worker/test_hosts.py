"""`fetch_url` where programs are deployed, and what installing it brings."""

import fcntl
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

import safetools
from safetools import ConfigError, fetch_tool
from safetools.gates.sandbox.process import kill_on_close
from testbed.workers import ROOTS, needs_linux, output_of, worker, write_files

PROJECT = Path(__file__).parents[3]

# Serves itself a page, and fetches it in six conversations at once.
FETCH = """
from concurrent.futures import ThreadPoolExecutor
from safetools import Registry, fetch_tool
from testbed.site import Site, reply

page = reply("<h1>Hello</h1>", headers={"Content-Type": "text/html", "Connection": "close"})
with Site({"/": page}, "127.0.0.1") as site:
    registry = Registry([fetch_tool(allow_networks=[site.host], ports=[site.port], timeout=50)])
    with ThreadPoolExecutor(6) as threads:
        chats = [registry.conversation() for _ in range(6)]
        texts = threads.map(lambda chat: chat.call("fetch_url", {"url": site.url()}), chats)
        print({"# Hello" in text or text for text in texts})
"""
NO_LANDLOCK = """
import errno, seccompy
rules = seccompy.Filter()
rules.errno("landlock_create_ruleset", errno.ENOSYS)
rules.load()
"""


def test_under_gevent(tmp_path):
    pytest.importorskip("gevent")
    assert output_of(tmp_path, "-c", f"from gevent import monkey; monkey.patch_all(){FETCH}") == "{True}\n"


def test_with_no_writable_temp_folder(tmp_path):
    assert output_of(tmp_path, "-c", f"import tempfile; tempfile.tempdir = 'absent'{FETCH}") == "{True}\n"


@needs_linux
def test_without_landlock(tmp_path):
    assert output_of(tmp_path, "-c", NO_LANDLOCK + FETCH) == "{True}\n"


@pytest.mark.skipif(not shutil.which("runsc") or os.geteuid(), reason="needs gVisor's runsc, and root")
def test_under_gvisor(tmp_path):
    runsc = ["runsc", "--network=none", "--ignore-cgroups", f"--root={tmp_path}", "do"]
    command = [*runsc, "env", f"PYTHONPATH={os.pathsep.join(ROOTS)}", sys.executable, "-B", "-c", FETCH]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout == "{True}\n", done.stderr


@needs_linux
def test_a_pipe_gets_its_owner_last_as_gvisor_needs(monkeypatch):
    commands = []
    monkeypatch.setattr(fcntl, "fcntl", lambda end, command, value: commands.append(command))
    kill_on_close([None], group=0)
    assert commands == [fcntl.F_SETSIG, fcntl.F_SETFL, fcntl.F_SETOWN]


@pytest.mark.parametrize("build", [fetch_tool, worker])
def test_a_frozen_application_is_told_when_it_builds_the_tool(monkeypatch, build):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    with pytest.raises(ConfigError, match="frozen application such as PyInstaller's"):
        build()


def test_so_is_one_that_imports_safetools_from_a_zip(tmp_path):
    package = Path(safetools.__file__).parent
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        for file in package.rglob("*.py"):
            archive.write(file, file.relative_to(package.parent))
    program = """
        import sys
        sys.path.insert(0, "app.zip")
        import safetools
        print(safetools.Registry([safetools.calculator_tool()]).call("calculator", {"expression": "6 * 7"}))
        try:
            safetools.fetch_tool()
        except safetools.ConfigError as error:
            print(error)
    """
    write_files(tmp_path, {"host.py": program})
    assert re.fullmatch("42\n.*cannot start from a zip.*\n", output_of(tmp_path, "host.py"))


def requirements():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = [*project["dependencies"], *project["optional-dependencies"]["pdf"]]
    return dict(re.match(r"([\w-]+)([^;]*)", line).groups() for line in lines)


def test_the_sandbox_libraries_are_pinned_and_re2_has_a_wheel_for_macos_14():
    found = requirements()
    assert all(re.fullmatch(r"==[\d.]+", found[name]) for name in ("landlockpy", "seccompy"))
    assert found["google-re2"] == ">=1.1.20251105"  # the last release with such a wheel


def native_libraries(name):
    """Those of a package and of what it always requires."""
    package = importlib.metadata.distribution(name)
    if any(file.suffix == ".so" for file in package.files):
        yield name
    for line in package.requires or ():
        if ";" not in line:
            yield from native_libraries(re.match(r"[\w-]+", line)[0])


@needs_linux
def test_security_md_names_every_native_library():
    section = (PROJECT / "SECURITY.md").read_text("utf-8").split("\n## Native libraries\n")[1]
    native = set().union(*map(native_libraries, requirements()))
    assert {"google-re2", "cffi"} <= native
    assert native - set(re.findall("`(.+?)`", section.split("\n## ")[0])) == set()


def test_nothing_advises_installing_the_name_from_pypi():
    """Whoever holds `safetools` there would get to run their code."""
    advice = re.compile(r"""(?:install|add)(?: +-\S+)* +["']?safetools\b(?!(?:\[\S*\])? @ )""")
    assert advice.search('pip install -U "safetools[pdf]"') and advice.search("uv add safetools")
    folders = [(PROJECT / name).rglob("*") for name in ("docs", "examples", "safetools")]
    files = [file for each in (PROJECT.glob("*"), *folders) for file in each if file.suffix in (".md", ".py")]
    assert [file for file in files if advice.search(file.read_text("utf-8"))] == []
