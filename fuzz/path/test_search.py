import os
import re
import shutil
import subprocess

import pytest
import re2
from hypothesis import event, given
from hypothesis import strategies as st

from fuzz.path import strategies
from safetools.errors import Refused
from safetools.gates.workspace import Workspace
from safetools.guards.path.names import check_new_name
from safetools.tools.files.matching import LineMatcher
from safetools.tools.files.presenting import parse_shown_path
from safetools.tools.files.sieve import sieve_for
from testbed.tree import Tree


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return Tree(tmp_path_factory.mktemp("tree"))


@given(strategies.regexes_with_text, st.booleans(), st.sampled_from([b"", b"\n\xff", "\n中".encode()]))
def test_the_sieve_never_rules_out_text_that_matches(regex_with_text, ignore_case, rest):
    pattern, line = regex_with_text
    options = re2.Options()
    options.log_errors, options.case_sensitive = False, not ignore_case
    try:
        regex = re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error:
        return event("not a pattern")
    text, sieve = line.encode() + rest, sieve_for(pattern, ignore_case)
    event("sieved" if sieve else "not sieved")
    assert sieve is None or sieve(text) or not regex.search(text)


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
