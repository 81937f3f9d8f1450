import importlib.machinery
import string
import sys

import pytest
from hypothesis import assume, event, example, given
from hypothesis import strategies as st

from fuzz.path import oracles, strategies
from safetools.errors import Refused, ToolError
from safetools.guards.path.rules import FileSettings, Rules
from safetools.guards.text.shapes import find_credentials
from testbed.tree import Link, Tree

RULES = Rules(FileSettings("/ws", write=True), ["/ws"])
folders = st.lists(strategies.honest_names, max_size=3)

LOADERS = [(importlib.machinery.SourceFileLoader, importlib.machinery.all_suffixes())]

KERNEL_CODES = {
    "EXDEV": "path.outside",
    "ENOENT": "file.not_found",
    "ENOTDIR": "file.not_folder",
    "ELOOP": "path.link_loop",
}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """One for all examples, each of which clears it first."""
    return Tree(tmp_path_factory.mktemp("tree"))


def plant(tree, entries, paths, root):
    """Fill the tree, and return the paths and each entry's own. `root` is how the root is to be spelt."""

    def real(text):
        return text.replace(strategies.ROOT, root).replace(strategies.OUTSIDE, str(tree.outside))

    stored = {k: Link(real(v.target)) if isinstance(v, strategies.Link) else v for k, v in entries.items()}
    tree.fill({"/".join(path): value for path, value in stored.items()})
    return [*map(real, paths), *("/".join(path) for path in entries)]


def verdict(path, write):
    try:
        RULES.check(path, write=write)
    except Refused as error:
        event(error.code)
        return error.code
    event("accepted")
    return None


@pytest.mark.claim(id="PATH-1")
@pytest.mark.claim(id="PATH-2")
@given(strategies.trees(()), st.lists(strategies.paths((), steps=4), min_size=10, max_size=20))
def test_the_walker_agrees_with_openat2(tree, entries, paths):
    """openat2 refuses every absolute path and link, so only those outside the root are compared."""
    tree.clear()
    if oracles.kernel_finds(tree.root, ".") in ("ENOSYS", "EPERM"):
        pytest.skip("needs openat2")
    to_try = plant(tree, entries, paths, root=".")
    workspace = tree.workspace()
    for path in to_try:
        try:
            with workspace.tree(path) as found:
                next(iter(found))
                ours = (tree.root / found.path).lstat().st_ino
            event("accepted")
        except ToolError as error:
            ours = error.code
            event(error.code)
        theirs = oracles.kernel_finds(tree.root, path)
        assert ours == KERNEL_CODES.get(theirs, theirs), path


@pytest.mark.claim(id="SECRET-4")
@given(
    st.lists(st.sampled_from(["pkg", "sub", "工具", "my-scripts"]), max_size=2),
    st.sampled_from(["mod", "__init__"]),
    st.sampled_from([*importlib.machinery.all_suffixes(), ".txt", ".py.txt"]),
)
def test_what_python_would_import_cannot_be_written(tree, above, stem, suffix):
    path = "/".join([*above, stem + suffix])
    tree.clear().fill({path: ""})
    finder = importlib.machinery.FileFinder(str(tree.root.joinpath(*above)), *LOADERS)
    is_module = finder.find_spec(stem) is not None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(tree.root)])
        if is_module and all(name.isidentifier() for name in above):
            with pytest.raises(Refused, match="could import it"):
                tree.workspace().check_change(path)
        elif not is_module:
            tree.workspace().check_change(path)
            event("accepted")


@pytest.mark.claim(id="PATH-1")
@given(folders, folders, st.booleans())
def test_a_spelling_that_climbs_out_is_refused(down, after, write):
    assert verdict("/".join([*down, *[".."] * (len(down) + 1), *after]), write) == "path.outside"


@pytest.mark.claim(id="SECRET-1")
@given(folders, strategies.disguised([".env", ".env.local", ".ssh", "id_rsa", "a.key", ".aws"]), folders)
def test_a_disguised_secret_is_refused(above, name, below):
    path = "/".join([*above, name, *below])
    assert verdict(path, False) == verdict(path, True) == "path.secret"


@pytest.mark.claim(id="SECRET-3")
@given(folders, strategies.disguised([".git", ".bashrc", ".vscode", "safetools.toml"]), folders)
@example([], ".git", ["n.ENVx"])
def test_a_disguised_read_only_name_is_refused(above, name, below):
    path = "/".join([*above, name, *below])
    assert (verdict(path, False), verdict(path, True)) == (None, "path.read_only")


@pytest.mark.claim(id="PATH-2")
@given(st.lists(strategies.honest_names, min_size=1, max_size=3).map("/".join), st.binary(max_size=20))
def test_an_honest_name_is_written_and_read(tree, path, data):
    tree.clear()
    workspace = tree.workspace()
    assert workspace.write(path, data) == path
    assert workspace.read(f"{tree.root}/{path}") == tree.bytes(path) == data
    event("accepted")


@given(st.text(st.characters(exclude_categories=()), max_size=30), st.booleans())
@example("__PYCACHE__", True)
def test_any_text_is_judged_without_a_crash(path, write):
    only_for_writing = ("path.not_writable", "path.read_only") if write else ()
    assert verdict(path, write) in (None, "path.invalid", "path.outside", "path.secret", *only_for_writing)


@pytest.mark.claim(id="FILE-3")
@given(
    st.lists(st.tuples(strategies.lines, strategies.endings), min_size=1, max_size=6),
    st.sampled_from([("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-be"), ("", "gb18030")]),
    strategies.lines,
    st.data(),
)
def test_an_edit_that_quotes_a_read_changes_that_line_alone(tree, rows, saved_as, added, data):
    mark, codec = saved_as
    rows = [(f"<{number}>{line}", ending) for number, (line, ending) in enumerate(rows)]
    first = data.draw(st.integers(0, len(rows) - 1))
    last = data.draw(st.integers(first, len(rows) - 1))
    named = {"encoding": codec} if codec == "gb18030" else {}
    tree.clear()
    tools = tree.fill({"f": (mark + "".join(map("".join, rows))).encode(codec)}).tools()
    shown = [row.partition("\t")[2] for row in tools.read_file(path="f", **named).text.split("\n")]
    old = "\n".join(shown[first : last + 1])
    assert tools.edit_file(path="f", old=old, new=f"{old}!\n{added}", **named).ok
    event("accepted")
    line, ending = rows[last]
    rows[last] = f"{line}!{ending}{added}", ending
    assert tree.bytes("f") == (mark + "".join(map("".join, rows))).encode(codec)


noise = st.one_of(
    st.binary(max_size=12), st.lists(st.sampled_from(b"\r\n\x81\x30\xe9\x87\x90\xff\xfe")).map(bytes)
)


@pytest.mark.claim(id="FILE-3")
@given(
    noise, noise, st.sampled_from([{}, *({"encoding": x} for x in ("gb18030", "shift_jis", "big5", "utf-8"))])
)
def test_an_edit_among_any_bytes_is_exact_or_refused(tree, before, after, named):
    original = before + b" <the old> " + after
    tree.clear()
    tools = tree.fill({"f": original}).tools()
    assert tools.read_file(path="f", **named).ok and tools.search_files(pattern="old").ok
    result = tools.edit_file(path="f", old="<the old>", new="<a new one>", **named)
    event(result.code or "accepted")
    assert tree.bytes("f") == (before + b" <a new one> " + after if result.ok else original)


_TOKENS = st.text(string.ascii_letters + string.digits, min_size=36, max_size=36).map(
    lambda tail: f"gh{'p_'}Q7{tail[2:]}"
)
_AROUND = st.text("ab =\n中", max_size=5)
_GUESSES = st.text("ab =\n中ghp_Q7", min_size=1, max_size=6)


@pytest.mark.claim(id="MASK-4")
@given(
    tokens=st.tuples(_TOKENS, _TOKENS),
    before=_AROUND,
    after=_AROUND,
    guess=_GUESSES,
    new=_AROUND,
    column=st.integers(1, 30),
)
def test_no_result_depends_on_what_a_secret_is(tree, tokens, before, after, guess, new, column):
    assume(all(find_credentials(token.encode()) for token in tokens))
    told = []
    for token in tokens:
        tools = tree.clear().fill({"f": f"{before} {token} {after}"}).tools()
        results = [tools.read_file(path="f", column=column), tools.search_files(pattern=guess, literal=True)]
        results += [
            tools.edit_file(path="f", old=guess, new=new, replace_all=True),
            tools.read_file(path="f"),
        ]
        told.append([each.text for each in results])
        assert token.encode() in tree.bytes("f")
    event(results[2].code or "accepted")
    assert told[0] == told[1] and "Q7" not in told[0][-1]
