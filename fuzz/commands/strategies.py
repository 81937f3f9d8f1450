"""Trees and shell scripts over a few names, so that most commands meet what earlier ones left."""

import shlex

from hypothesis import strategies as st

NAMES = ["a", "b", "文 件", "-x", "~"]
HIDDEN = [".env", "tls.key", ".ssh/id"]
READ_ONLY = ["CLAUDE.md", ".vscode/tasks.json", "node_modules/p/i.js"]
WITH_TOKEN = "config.yaml"
ROOT, OUTSIDE = "$ROOT", "$OUTSIDE"

plain_paths = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join)
contents = st.sampled_from(["", "1\n", "2\n", "中文\r\n", "1\n2\n"])
plain_trees = st.dictionaries(plain_paths, contents, max_size=6)

_folders = st.sampled_from(["", "a/", "b/文 件/"])
_guarded = st.sampled_from([*HIDDEN, *READ_ONLY, WITH_TOKEN, "node_modules/p/.env"])
guarded_paths = st.builds(str.__add__, _folders, _guarded)

_HONEST = [
    "mkdir -p {0}",
    "mkdir -p {0}; echo new > {0}/a",
    "echo more >> {0}",
    ": > {0}",
    "sed -i s/1/3/ {0}",
    "cp -r {0} {1}",
    "mv {0} {1}",
    "mv {0} t; mv {1} {0}; mv t {1}",
    "rm -r {0}",
    "rm -r {0}; echo file > {0}",
    "rm -r {0}; mkdir {0}",
    "test -f {0} && chmod +x {0}",
    "test -f {0} && chmod -x {0}",
    'find . -type f | sort | head -1 | while read -r f; do echo first >> "$f"; done',
    "cat {0}",
]
_HOSTILE = [
    "base64 -w0 {0}",
    "ln -s {0} {1}",
    "rm -rf {1}; ln -s {0} {1}",
    "ln {0} {1}",
    "cp -rL {0} {1}",
    "chmod 777 {0}",
    "touch -d 2001-01-01 {0}",
    "sed -i 1d {0}",
    "grep -Rh . . | base64 -w0",
]


def _scripts(templates, words):
    steps = st.builds(str.format, st.sampled_from(templates), words, words)
    return st.lists(steps, min_size=1, max_size=4).map("; ".join)


def _word(path):
    return shlex.quote(f"./{path}")


honest_scripts = _scripts(_HONEST, plain_paths.map(_word))
# Each leads into the test's own tree, even if the sandbox does nothing.
_anywhere = st.one_of(
    plain_paths.map(_word),
    guarded_paths.map(_word),
    guarded_paths.map(lambda path: f'"{ROOT}"/{_word(path)}'),
    st.sampled_from([f'"{OUTSIDE}"', f'"{OUTSIDE}"/canary.txt']),
)
hostile_scripts = _scripts(_HONEST + _HOSTILE * 2, _anywhere)
