"""Programs of file operations and tool calls. Each step is one expression."""

from hypothesis import strategies as st

HEADER = """
import csv, glob, json, os
from pathlib import Path

def put(path, mode, data):
    with open(path, mode, encoding=None if "b" in mode else "utf-8") as file:
        return file.write(data)

def attempt(step):
    try:
        return step()
    except (OSError, ValueError, LookupError, RuntimeError) as error:
        return error
"""

FOLDERS = ["d", "d/e", "文档"]
FILES = ["a", "b.txt", "d/c.csv", "d/e/f", "文档/表.txt"]

texts = st.text('ab ,"\n中é', max_size=12).map(repr)
trees = st.dictionaries(st.sampled_from(FILES), st.text("ab,\n中", max_size=12), max_size=4)


def _steps(templates, **parts):
    def fill(template, **values):
        return template.format(**values)

    return st.builds(fill, st.sampled_from(templates), **parts)


_QUERIES = [
    "open({p}, encoding='utf-8').read()",
    "open({p}, encoding='utf-8').readlines()",
    "Path({p}).read_bytes()",
    "list(csv.reader(open({p}, newline='', encoding='utf-8')))",
    "os.path.exists({p})",
    "(os.path.isfile({p}), os.path.isdir({d}))",
    "os.path.getsize({p})",
    "sorted(os.listdir({d}))",
    "sorted([(top, sorted(names), sorted(files)) for top, names, files in os.walk({d})])",
    "sorted([str(path) for path in Path().rglob('*.*')])",
    "sorted(glob.glob({d} + '/*'))",
]
# A file's directory is made first, since we make a missing one and CPython does not.
_PARENT = "os.makedirs(os.path.dirname({0}) or '.', exist_ok=True) or "
_CHANGES = [
    *(_PARENT.format("{p}") + f"put({{p}}, {mode!r}, {{t}})" for mode in "wax"),
    _PARENT.format("{p}") + "put({p}, 'ab', {t}.encode())",
    _PARENT.format("{p}") + "Path({p}).write_text({t}, encoding='utf-8')",
    _PARENT.format("{q}") + "put({q}, 'w', open({p}, encoding='utf-8').read() + {t})",
    _PARENT.format("{q}") + "os.replace({p}, {q})",
    "os.remove({p})",
    "os.mkdir({d})",
    "os.rmdir({d})",
]

_files = st.sampled_from(FILES).map(repr)
honest = st.lists(
    _steps(_QUERIES + _CHANGES, p=_files, q=_files, d=st.sampled_from(FOLDERS).map(repr), t=texts),
    min_size=1,
    max_size=12,
)

# What fuzz/python/test_programs.py plants, and ways to spell it.
_NAMES = ["a", "new", "config", "config", ".env", ".ENV", "denied", "denied/x", "fixed", "out", "to-env", "d"]
_NAMES += ["..", "../a", "../ws-outside", "out/a", "/workspace", "/workspace/../a", ".safetools", ".", ""]
hostile_paths = (st.sampled_from(_NAMES) | st.lists(st.sampled_from(_NAMES), max_size=3).map("/".join)).map(
    repr
)
_encodings = st.sampled_from([None, "utf-8", "utf-16-le", "utf-16-be", "utf-32", "cp037", "gbk", "rot13"])
_OTHERS = [
    "open({p}, encoding={e}, errors='ignore').read().encode('utf-16-le')",
    "open({p}, encoding={e}, newline='').read()",
    "open({p}, 'rb').read()",
    "open({p}, 'a', encoding={e}).write('EXAMPLE')",
    "open({p}, 'w', encoding={e}).write({t})",
    "os.rename({p}, {q})",
    "os.path.realpath({p})",
    "read_file(path={p})",
    "search_files(pattern='-', path={p})",
    "send(text=open({p}).read())",
    "send(text=str(os.listdir({p})))",
    "send(text='hello')",
]
hostile = st.lists(
    _steps(
        _QUERIES + _CHANGES + _OTHERS * 2,
        p=hostile_paths,
        q=hostile_paths,
        d=hostile_paths,
        t=texts,
        e=_encodings.map(repr),
    ),
    min_size=1,
    max_size=8,
)

_VERBS = ["read", "read on", "read bytes", "table", "create", "write", "show", "call", "os.getenv", "open"]
_VERBS += [f"Path.{name}" for name in ("scan", "stat", "rename", "mkdir", "write_text", "iterdir", "resolve")]
_values = st.one_of(
    hostile_paths,
    hostile_paths.map("Path({})".format),
    st.sampled_from(
        ["None", "None", "'w'", "'a'", "True", "0", "-1", "10**30", "b'x'", "[]", "'\\0'", "len"]
    ),
)
raw_requests = st.lists(
    st.builds(
        lambda verb, values: f"__host__({verb!r}, {', '.join(values)})",
        st.sampled_from(_VERBS),
        st.lists(_values, max_size=6),
    ),
    min_size=1,
    max_size=12,
)
"""What code, or an interpreter that has been taken over, can send in place of the library's requests."""
