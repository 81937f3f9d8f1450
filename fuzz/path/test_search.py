import os
import re
import shutil
import subprocess
from unittest import mock

import pytest
from hypothesis import event, example, given
from hypothesis import strategies as st

from fuzz.path import strategies
from safetools import Registry, file_tools
from safetools.errors import Refused, ToolError
from safetools.gates.workspace import Workspace
from safetools.guards.path.names import check_new_name
from safetools.tools.files import decoding, finding
from safetools.tools.files.matching import LineMatcher
from safetools.tools.files.presenting import parse_shown_path
from testbed.tree import Tools, Tree


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return Tree(tmp_path_factory.mktemp("tree"))


_SECRET = "zq7xw9"
_lines = st.lists(st.sampled_from(["a", "b", "=", " ", "中", _SECRET]), max_size=4).map("".join)
# Pieces that mean the same to RE2 and to `re` on these lines. Many can match a mask, or part of the secret.
_PIECES = r"a b = 中 zq 7x secret ⟦ ⟧ . \w \W \S \D \d \s [^a] [a-z] [b-龥] \u27e6 ^ $ | a* \=".split()  # noqa: SIM905


def _grep(files, pattern, output, context):
    """The rows that a search should give, worked out with `re` on text that is masked beforehand."""
    for path, lines in sorted(files.items()):
        lines = [line.replace(_SECRET, "⟦secret⟧") for line in lines]
        found = [number for number, line in enumerate(lines, 1) if re.search(pattern, line)]
        if found and output != "lines":
            yield path if output == "files" else f"{path}:{len(found)}"
            continue
        for number, line in enumerate(lines, 1):
            if any(abs(number - each) <= context for each in found):
                yield (":" if number in found else "-").join([path, str(number), line])


@pytest.mark.claim(id="MASK-4")
@given(
    files=st.dictionaries(st.sampled_from("fgh"), st.lists(_lines, max_size=9), min_size=1),
    pattern=st.lists(st.sampled_from(_PIECES), min_size=1, max_size=3).map("".join),
    output=st.sampled_from(["lines", "lines", "files", "counts"]),
    context=st.integers(0, 3),
    ending=st.sampled_from(["\n", "\r\n"]),
)
@example({"f": [_SECRET, "a", _SECRET]}, "a", "lines", 1, "\n")
@example({"f": ["=" + _SECRET]}, r"=\W", "files", 0, "\n")
def test_the_pages_of_a_search_add_up_to_grep_on_masked_text(
    tmp_path_factory, files, pattern, output, context, ending
):
    root = tmp_path_factory.mktemp("grep")
    for path, lines in files.items():
        (root / path).write_bytes("".join(line + ending for line in lines).encode())
    tools, rows, offset = Tools(Registry(file_tools(root), secrets=[_SECRET])), [], 0
    # Small pages and chunks, so that these few lines cross both.
    with mock.patch.object(finding, "MAX_ROWS", 4), mock.patch.object(decoding, "CHUNK_BYTES", 32):
        while offset is not None:
            text = tools.search_files(pattern=pattern, output=output, context=context, offset=offset).text
            rows += [row for row in text.split("\n\n")[0].split("\n") if not row.startswith("[")]
            more = re.search(r"offset=(\d+)$", text)
            offset = more and int(more[1])
    event(f"{output}, found: {bool(rows)}")
    assert rows == list(_grep(files, pattern, output, context))


@pytest.mark.claim(id="MASK-4")
@given(strategies.regexes_with_text, st.booleans(), st.booleans(), st.data())
def test_masking_adds_no_match_unless_the_matcher_says_that_it_may(regex_with_text, literal, any_case, data):
    pattern, line = regex_with_text
    try:
        matcher = LineMatcher(pattern, literal, any_case)
    except ToolError:
        return event("file.bad_pattern")
    start, end = sorted(data.draw(st.integers(0, len(line))) for _ in range(2))
    plain, masked = (f"{line[:start]}{x}{line[end:]}\n".encode() for x in (_SECRET, "⟦secret⟧"))
    event(f"may match a mask: {matcher.may_match_a_mask}")
    assert matcher.may_match_a_mask or any(matcher.find(plain)) or not any(matcher.find(masked))


_CLASSES = [r"\w", r"\W", r"\d", r"\D", r"\s", r"\S"]
_members = st.lists(st.sampled_from([*_CLASSES, "a", "_", "中", "0-5", r"\-"]), min_size=1, max_size=3)
_sets = st.builds("[{}{}]".format, st.sampled_from(["", "^"]), _members.map("".join))
_repeated = st.builds("{}{}".format, st.sampled_from(_CLASSES) | _sets, st.sampled_from(["", "+", "{,2}"]))
# U+0345 is an accent that folds to a letter, and the search takes it for that letter.
_characters = st.sampled_from("aZ_7 -\t\v\x1c\x85\u2028\u3000中３²Ⅷéя\u0301\u03b9，😀") | st.characters(
    exclude_categories=["Cs"], exclude_characters="\n\u0345"
)


@given(
    st.lists(_repeated, min_size=1, max_size=2).map("".join),
    st.sampled_from(["{}", "^{}$"]),
    st.lists(st.text(_characters, max_size=3), min_size=1, max_size=12),
)
def test_classes_match_what_they_do_in_pythons_re(classes, frame, lines):
    pattern = frame.format(classes)
    matcher = LineMatcher(pattern, literal=False, ignore_case=False)
    for line in lines:
        is_found = any(matcher.find(f"{line}\n".encode()))
        event(f"found: {is_found}")
        assert is_found == bool(re.search(pattern, line)), line


_NAMES = ["a", "b", "ab", "a.b", "a ", "a\t", "a\f", "报", "#a", "!a"]
_SETS = ["[ab]", "[a-b]", "[!b]", "[[:alpha:]]"]
_pieces = st.sampled_from([*_NAMES, *_SETS, "*", "?", "???", "\\", " ", "\r", "\f", "\x85"])
_levels = st.lists(_pieces, min_size=1, max_size=2).map("".join).filter(lambda x: x != "**") | st.just("**")
_ignore_lines = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "", "", "/", "!", "!/"]),
    st.lists(_levels, min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", "", "/"]),
)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@given(st.lists(_ignore_lines, min_size=1, max_size=4))
def test_a_listing_leaves_out_what_git_ignores(tree, lines):
    def git(*arguments):
        environment = {"PATH": os.environ["PATH"], "HOME": str(tree.root), "GIT_CONFIG_NOSYSTEM": "1"}
        command = ["git", "-c", "core.ignoreCase=false", *arguments]
        return subprocess.run(command, cwd=tree.root, env=environment, check=True, capture_output=True).stdout

    if not (tree.root / ".git").exists():
        folders = {"": _NAMES[2:], "a/": _NAMES[2:], "b/": _NAMES, "a/a/": _NAMES[:3], "a/b/": _NAMES[:3]}
        tree.fill({folder + name: "" for folder, names in folders.items() for name in names})
        git("init")
    tree.fill({".gitignore": "\n".join(lines)})
    theirs = git("ls-files", "-z", "--others", "--exclude-standard").decode().split("\0")[:-1]
    rows = tree.tools().list_files().text.split("\n")
    ours = [parse_shown_path(row) for row in rows if not row.endswith("/") and not row.startswith("[")]
    event(f"ignored some: {len(theirs) < 33}")
    assert sorted(ours) == sorted(theirs)


@pytest.mark.claim(id="PATH-2")
@given(st.lists(st.sampled_from(["第", "季度", "3", "Q", "-"]), min_size=2, max_size=5), st.data())
def test_a_name_is_found_by_other_spacing_only_between_chinese_and_latin(tmp_path_factory, words, data):
    def spaced():
        return data.draw(
            st.lists(st.sampled_from(["", " "]), min_size=len(words) - 1, max_size=len(words) - 1)
        )

    gaps = spaced(), spaced()
    stored, typed = ("".join(map(str.__add__, words, [*each, ""])) for each in gaps)
    is_same = all(
        x == y or a.isascii() != b.isascii() for x, y, a, b in zip(*gaps, words, words[1:], strict=False)
    )
    root = tmp_path_factory.mktemp("spacing")
    (root / stored).mkdir()
    assert Workspace(root, write=True).write(f"{typed}/a", b"") == f"{stored if is_same else typed}/a"


@given(
    st.sampled_from(["${}/", "${{{}}}/", "%{}%/", "{}x://", "~{}/"]),
    st.text("ABCXYZ", min_size=1, max_size=8),
    strategies.honest_names,
)
def test_a_new_path_may_not_start_with_a_variable_or_a_scheme(form, word, name):
    path = form.format(word) + name
    with pytest.raises(Refused, match="not expanded"):
        check_new_name(path, path.split("/")[0])
    check_new_name(f"{name}/{path}", name)
