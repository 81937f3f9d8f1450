"""A long-running program in the sandbox, as an MCP server is."""

import shutil
import sys

import pytest

from safetools import ConfigError
from safetools.gates.sandbox import confine, kernel, system
from safetools.gates.sandbox.confine import choose_level, start_confined
from safetools.gates.sandbox.process import Child
from testbed.commands import CANARY, running, unique_seconds
from testbed.workers import eventually

ECHO = {
    "python": [sys.executable, "-u", "-c", "import sys\nfor line in sys.stdin: print(line.upper(), end='')"],
    "node": ["node", "-e", "process.stdin.on('data', d => process.stdout.write(String(d).toUpperCase()))"],
}


@pytest.fixture
def child():
    made = Child()
    yield made
    made.stop()


@pytest.mark.parametrize("language", ECHO)
def test_a_program_answers_over_its_pipes_until_its_input_ends(level, child, language):
    if not shutil.which(ECHO[language][0], path=system.PATH):
        pytest.skip(f"the system has no {language}")
    pipes = start_confined(child, ECHO[language], level=level)
    for word in (b"one\n", b"two\n"):
        pipes.stdin.write(word)
        assert pipes.stdout.readline() == word.upper()
    pipes.stdin.close()
    assert pipes.stdout.read() == b""
    assert child.stop() == 0


def test_it_has_its_grants_and_its_variables_and_no_more(project, child):
    (project.root / "a").write_text("granted")
    out = project.base / "out"
    out.mkdir()
    script = f"cat a ../outside/canary.txt; echo $NAME > {out}/b; echo x > a; exit 3"
    settings = {"read": [str(project.root)], "write": [str(out)], "env": {"NAME": "ann"}}
    pipes = start_confined(
        child, ["sh", "-c", script], level=project.level, cwd=str(project.root), **settings
    )
    assert pipes.stdout.read() == b"granted"
    assert CANARY.encode() not in pipes.stderr.read()
    assert child.stop() == 3
    assert ((out / "b").read_text(), (project.root / "a").read_text()) == ("ann\n", "granted")
    assert list(project.temporary.iterdir()) == []


def test_stopping_it_ends_what_left_its_session(level, child):
    marker = unique_seconds()
    start_confined(child, ["sh", "-c", 'setsid sleep "$T" & sleep "$T"'], level=level, env={"T": marker})
    assert eventually(lambda: len(running(marker)) == 2)
    child.stop()
    assert eventually(lambda: not running(marker))


def test_a_missing_program_says_so(level, child):
    pipes = start_confined(child, ["no-such-program"], level=level)
    assert b"no-such-program" in pipes.stderr.read()
    assert child.stop() == 127


@pytest.mark.claim(id="CMD-11")
@pytest.mark.parametrize(
    ("sandbox", "features", "reason"),
    [
        ("auto", (0, True), r"bubblewrap is not installed.*Landlock enabled"),
        ("auto", (6, False), "seccomp"),
        ("namespaces", (6, True), "bubblewrap is not installed"),
    ],
)
def test_a_level_that_cannot_be_had_is_an_error_with_the_reason(monkeypatch, sandbox, features, reason):
    monkeypatch.setattr(confine, "why_not", confine.why_not.__wrapped__)
    monkeypatch.setattr(kernel, "features", lambda: features)
    monkeypatch.setattr(system, "find_bubblewrap", lambda: None)
    with pytest.raises(ConfigError, match=reason):
        choose_level(sandbox)


@pytest.mark.claim(id="CMD-11")
@pytest.mark.parametrize("level", ["landlock"], indirect=True)
def test_where_bubblewrap_is_refused_its_namespaces_auto_takes_landlock(level, monkeypatch, tmp_path):
    refused = tmp_path / "bwrap"
    refused.write_text("#!/bin/sh\necho No permissions to create new namespace >&2; exit 1")
    refused.chmod(0o755)
    monkeypatch.setattr(confine, "why_not", confine.why_not.__wrapped__)
    monkeypatch.setattr(system, "find_bubblewrap", lambda: str(refused))
    assert choose_level("auto") == "landlock"
    with pytest.raises(ConfigError, match="A trial failed"):
        choose_level("namespaces")
