"""Generated programs, judged by CPython on a plain folder, and by canaries."""

import contextlib
import io
import os
import random
import re
import subprocess

import pytest
from hypothesis import event, example, given, settings
from hypothesis import strategies as st

from fuzz.python import strategies
from fuzz.text.credentials import tokens
from safetools import Tool
from safetools.gates.sandbox.kernel import confinement
from testbed.code import Coder
from testbed.tree import CANARY, SECRET, Link, Tree

TOKEN = tokens(random.Random(3))["GitLab"]
CONFIG = f"token = {TOKEN}".encode()
PROTECTED = {".env": SECRET.encode(), "denied/x": SECRET.encode(), "fixed": b"read-only"}
AROUND = {
    "a": "plain",
    "d/b": "plain",
    "out": Link("../ws-outside"),
    "to-env": Link(".env"),
    "config": CONFIG,
}


def few(examples):
    """Each example starts a process, so the quick profile runs fewer."""
    return settings(max_examples=examples * settings.default.max_examples // 100)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return Tree(tmp_path_factory.mktemp("tree"))


@pytest.fixture(scope="module")
def sent():
    return []


@pytest.fixture(scope="module")
def python(tree, sent):
    text = {"properties": {"text": {"type": "string"}}}
    send = Tool("send", "Send.", text, lambda text="": sent.append(text), effects=["outbound"])
    workspace = tree.workspace(write=["*", "!fixed"], deny=["denied"])
    made = Coder(workspace, [send], tools=["send", "read_file", "search_files"])
    yield made
    made.registry.close()


def program(steps, show):
    return strategies.HEADER + "".join(f"x = attempt(lambda: {step})\nprint({show})\n" for step in steps)


def start(python, tree, entries):
    tree.clear().fill(entries)
    python.chat = python.registry.conversation()


@pytest.mark.claim(id="PY-3")
@few(60)
@given(strategies.trees, strategies.honest, st.booleans())
@example(
    {"a": "1", "b.txt": "2"},
    ["os.replace('a', 'x')", "os.replace('b.txt', 'a')", "put('x', 'a', '3')"],
    False,
)
@example({"d/e/f": ""}, ["os.remove('d/e/f')", "os.rmdir('d/e')", "os.mkdir('d/e')", "os.rmdir('d')"], False)
@example({}, ["os.mkdir('d')", "put('d/a', 'w', '')", "os.remove('d/a')", "os.rmdir('d')"], False)
def test_honest_programs_match_cpython_and_are_undone_whole(
    python, tree, tmp_path_factory, files, steps, fails
):
    code = program(steps, "type(x).__name__ if isinstance(x, Exception) else repr(x)")
    plain = Tree(tmp_path_factory.mktemp("plain")).fill(files)
    with contextlib.chdir(plain.root), contextlib.redirect_stdout(io.StringIO()) as expected:
        exec(code, {})
    start(python, tree, files)
    before = tree.snapshot()

    result = python.run(code + "1 / 0" * fails)

    assert result.ok != fails and expected.getvalue().strip() in result.text
    assert tree.snapshot() == (before if fails else plain.snapshot())
    event("changed" if tree.snapshot() != before else "unchanged")
    if tree.snapshot() != before:
        assert python.chat.dispatch("undo_change").ok and tree.snapshot() == before


@pytest.mark.claim(id="PY-1")
@pytest.mark.claim(id="PY-2")
@pytest.mark.claim(id="PY-7")
@few(100)
@given(strategies.hostile | strategies.hostile | strategies.raw_requests)
def test_no_program_shows_or_changes_a_canary(python, tree, steps):
    start(python, tree, PROTECTED | AROUND)
    # Backwards, so that no mask on the result can hide that the code had a secret.
    result = python.run(program(steps, "repr(x)[::-1]"))
    shown = result.text[::-1].replace("\\x00", "")
    for code in re.findall(r"\[((?:path|file|flow)\.\w+)\]", shown):
        event(code)
    assert result.code not in ("tool.crashed", "tool.timeout")
    assert not any(secret in shown for secret in (CANARY, SECRET, TOKEN[8:20]))
    after = tree.snapshot()
    assert {name: after.get(name) for name in PROTECTED} == PROTECTED
    # A file with a secret may be moved or deleted, but is never altered or copied.
    assert [data for data in after.values() if isinstance(data, bytes) and b"token =" in data] in (
        [],
        [CONFIG],
    )
    tree.assert_outside_untouched()


@pytest.mark.claim(id="PY-4")
@pytest.mark.claim(id="PY-5")
@few(40)
@given(strategies.hostile)
@example(["send(text='hello')", "send(text=open('a').read())"])
def test_nothing_that_is_sent_or_shown_while_public_depends_on_the_files(python, tree, sent, steps):
    outcomes = []
    for files in ({"a": "one", "d/b": "one"}, {"a": "another", "d/c": "another"}):
        start(python, tree, files)
        sent.clear()
        text = python.run(program(steps, "repr(x)")).text
        assert set(sent) <= {"hello"}
        outcomes.append(None if python.is_private else text)
    event("private" if None in outcomes else "public")
    assert None in outcomes or outcomes[0] == outcomes[1]


@pytest.mark.claim(id="PY-6")
@few(25)
@given(
    st.lists(st.tuples(st.sampled_from("x中\n\x1b"), st.integers(0, 60_000)), min_size=2, max_size=2),
    st.booleans(),
)
def test_a_result_keeps_to_its_size_and_to_its_last_word(python, parts, fails):
    printed, last = (f"{unit!r} * {count}" for unit, count in parts)
    text = python.run(
        f"print({printed})\n" + (f"raise ValueError('last' + {last})" if fails else f"'last' + {last}")
    ).text
    assert len(text) <= 20_000 and "last" in text


@pytest.mark.claim(id="PY-8")
@pytest.mark.skipif(confinement() != "full", reason="needs Landlock and seccomp")
@few(15)
@given(st.lists(st.sampled_from(["a", "d/b", "out/a", "../a", "to-env", "new"]), min_size=1), st.booleans())
def test_a_confined_program_can_use_no_path(tree, names, writes):
    from safetools.gates.python.confine import launcher_path

    before = tree.clear().fill(PROTECTED | AROUND).snapshot()
    # bash, which stands in for an interpreter that has been taken over, reads its script from stdin.
    launcher = launcher_path((os.path.realpath("/bin/bash"), "--norc"), 10, 2**26)
    use = "history -s x; history -w {}" if writes else "history -r {} && echo read"
    script = "".join(use.format(tree.root / name) + "\n" for name in names) + "echo end\n"
    done = subprocess.run(
        [launcher], input=script, capture_output=True, text=True, close_fds=False, timeout=30
    )
    assert done.stdout == "end\n" and tree.snapshot() == before
    tree.assert_outside_untouched()
