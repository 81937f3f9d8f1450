"""The small files of a `.git` directory: reading those that a command needs, and writing them for it."""

import os
import re
from typing import NamedTuple

from safetools.gates.commands.entries import Stamp, open_regular, settled_stamp, stamp

_MAX_BYTES = 2**28

# Not the reflogs, which lead to objects that `history` does not check, nor the hooks.
_NEEDED = re.compile(
    r"HEAD|MERGE_HEAD|config|index|packed-refs|shallow|sharedindex\.\w+"
    r"|info(/exclude|/attributes)?|(refs|reftable)(/.*)?"
)
_SECTION = re.compile(r'\[(core|extensions|(branch|remote) "[\w./+-]+")\]', re.IGNORECASE)
# No value with an @ or a space, and no key that holds an address, a header or a program.
_SETTING = re.compile(
    r"(repositoryformatversion|objectformat|refstorage|filemode|symlinks|ignorecase|autocrlf|eol|quotepath"
    r"|sparsecheckout|remote|merge|fetch) *= *(\+?refs/[\w./*+-]+(:refs/[\w./*+-]+)?|[\w.-]+)",
    re.IGNORECASE,
)
# The copy's files have new inodes but their old sizes and times, so git need not read them all again.
_OUR_CONFIG = """[core]\ncheckStat = minimal\ntrustctime = false\n[gc]\nauto = 0\n[maintenance]\nauto = false
[user]\nname = sandbox\nemail = sandbox@localhost\n"""


class GitFile(NamedTuple):
    data: bytes
    mtime_ns: int


def stamps(directory: str, *, real: bool) -> dict[str, Stamp | None]:
    """A stamp for each file below a `.git` directory, by its path there. Of a `real` one, only the needed."""
    found: dict[str, Stamp | None] = {}
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(f"{directory}/{prefix}") as entries:
            for entry in entries:
                path = prefix + entry.name
                if real and (not _NEEDED.fullmatch(path) or path.endswith(".lock") or entry.is_symlink()):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{path}/")
                else:
                    found[path] = (settled_stamp if real else stamp)(entry.stat(follow_symlinks=False))
    return found


def read(directory: str, paths: list[str]) -> dict[str, GitFile]:
    """These files, with `config` cut down to what cannot be a secret. Raises OSError."""
    files = {}
    for path in paths:
        with open_regular(f"{directory}/{path}") as file:
            if (status := os.fstat(file.fileno())).st_size > _MAX_BYTES:
                raise OSError(f"{path} is too large")
            files[path] = GitFile(file.read(status.st_size), status.st_mtime_ns)
    config = files["config"].data if "config" in files else b""
    files["config"] = GitFile(harmless_config(config.decode("utf-8-sig", "replace")).encode(), 0)
    return files


def harmless_config(text: str) -> str:
    """The settings that git needs to read the repository and to name a branch's upstream, and no others."""
    kept, is_wanted = [], False
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            is_wanted = bool(_SECTION.fullmatch(line))
        if is_wanted and (line.startswith("[") or _SETTING.fullmatch(line)):
            kept.append(f"{line}\n")
    return "".join(kept) + _OUR_CONFIG


def with_sizes(index: GitFile, sizes: dict[str, tuple[int, int]]) -> GitFile:
    """The index with the masked size of each blob in `sizes`, which gives its real size and that one.

    Git takes a file of another size to be modified. An entry has its size just before its blob's name, and
    only fsck verifies the index's checksum.
    """
    data = index.data
    for name, (real, masked) in sizes.items():
        data = data.replace(real.to_bytes(4) + bytes.fromhex(name), masked.to_bytes(4) + bytes.fromhex(name))
    return index._replace(data=data)


def write(directory: str, files: dict[str, GitFile]) -> None:
    """Make a `.git` directory that does not exist yet. Git compares the index's time with its entries'."""
    for folder in {"refs", "objects", *map(os.path.dirname, files)}:
        os.makedirs(f"{directory}/{folder}", exist_ok=True)
    for path, (data, mtime_ns) in files.items():
        with open(f"{directory}/{path}", "xb") as file:
            file.write(data)
        os.utime(f"{directory}/{path}", ns=(mtime_ns, mtime_ns))
