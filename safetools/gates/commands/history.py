"""Git's history, rebuilt without secrets.

A command never sees the real `.git/objects`, which can hold a file that was once staged, or a token that was
committed in an ordinary file. It gets a store of the objects that refs and the index lead to, each searched
and masked as a working file is. If a hidden name is among them, it gets no history at all.

Git reads files that an attacker may have written, so it too runs only in the sandbox.
"""

import hashlib
import os
import stat
import threading
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from safetools.errors import Refused
from safetools.gates.commands import gitfiles
from safetools.gates.commands.entries import open_regular
from safetools.gates.commands.gitfiles import GitFile
from safetools.gates.commands.masking import Masking
from safetools.gates.commands.scratch import Scratch, remove
from safetools.gates.deadline import Deadline
from safetools.gates.sandbox.confine import Supervisor
from safetools.gates.sandbox.plan import Caps, Grant, Plan, SandboxLevel
from safetools.guards.path.rules import Rules

SECONDS = 60
MAX_OBJECT_BYTES = 256 * 2**20

_CAPS = Caps(memory=4 * 2**30, processes=32, disk=8 * 2**30)
# `checked` names the commits that an earlier pass has dealt with, each behind a ^.
_LIST = """since="--all --ignore-missing --stdin"
git rev-list --all --no-walk > tips
git log $since -m --root --no-renames --diff-filter=A --format= --name-only -z < checked > names
git ls-files -z >> names
git rev-list $since --objects --indexed-objects --missing=allow-any < checked > objects"""
_SHOW = "git cat-file --buffer --batch='%(objectname) %(objecttype) %(objectsize) %(rest)' < new"
_PACK = (
    "git pack-objects -q --window=0 --delta-base-offset --stdout < clean > new.pack; git index-pack new.pack"
)

_HIDDEN_NAME = "a file that may hold secrets was committed or staged"


class Repository(NamedTuple):
    """What to put in a copy's `.git`, or why there is to be none."""

    files: dict[str, GitFile]
    store: Scratch | None = None
    """The objects, which the files point to. A command needs to be granted its path."""
    left_out: str | None = None


_NONE = Repository({})


class _LeftOut(Exception):
    """Its message says why the history cannot be shown."""


class History:
    """The history of the repository at the workspace's root. Threads may share it."""

    def __init__(
        self,
        root: str,
        rules: Rules,
        masking: Masking,
        level: SandboxLevel,
        system: Sequence[Grant],
        path: str,
    ) -> None:
        self._git, self._rules, self._masking = f"{root}/.git", rules, masking
        self._level, self._system, self._path = level, system, path
        self._lock = threading.Lock()
        self.close()

    def close(self) -> None:
        """Forget all. The store is removed once no copy refers to it."""
        self._stamps: object = None
        self._latest = _NONE
        self._store: Scratch | None = None
        self._tips: list[bytes] = []
        self._stored: set[bytes] = set()
        self._replacements: dict[str, GitFile] = {}
        self._sizes: dict[str, tuple[int, int]] = {}
        self._is_too_large = False

    def current(self) -> Repository:
        """The repository as it is now: the same object as last time, if nothing has changed."""
        is_denied = any(self._rules.hiding(path, True) for path in (".git", ".git/objects", ".git/refs"))
        if is_denied or not os.path.lexists(self._git):
            return _NONE
        if not stat.S_ISDIR(os.lstat(self._git).st_mode):
            return Repository({}, left_out="the repository is kept outside the workspace")
        with self._lock:
            try:
                stamps = gitfiles.stamps(self._git, real=True)
                if not self._is_too_large and (stamps != self._stamps or None in stamps.values()):
                    self._stamps, self._latest = stamps, self._rebuild(gitfiles.read(self._git, [*stamps]))
            except _LeftOut as reason:
                self._stamps, self._latest = stamps, Repository({}, left_out=str(reason))
            except TimeoutError:
                self._is_too_large = True
                self._latest = Repository({}, left_out=f"searching it for secrets took over {SECONDS} s")
            except OSError:  # such as a ref that was deleted meanwhile, so the next call tries again
                self._stamps, self._latest = None, Repository({}, left_out="it could not be read")
            return self._latest

    def _rebuild(self, files: dict[str, GitFile]) -> Repository:
        """Add to the store what these refs and this index lead to."""
        if "shallow" in files.keys() | self._latest.files.keys():  # the commits before a tip may have changed
            self._tips = []
        self._store = store = self._store or Scratch()
        os.makedirs(f"{store.path}/pack", exist_ok=True)
        scratch, supervisor, deadline = Scratch(), Supervisor(), Deadline.after(SECONDS)
        try:
            gitfiles.write(f"{scratch.path}/.git", files)
            self._extend(store.path, _Git(scratch.path, self._plan(scratch.path), supervisor, deadline))
        finally:
            supervisor.close()
            scratch.close()
        if "index" in files:
            files["index"] = gitfiles.with_sizes(files["index"], self._sizes)
        pointer = {"objects/info/alternates": GitFile(os.fsencode(store.path), 0)}
        return Repository(files | self._replacements | pointer, store)

    def _plan(self, directory: str) -> Plan:
        objects = f"{self._git}/objects"
        grants = [*self._system, Grant(objects, objects), Grant(directory, directory, writable=True)]
        env = {"PATH": self._path, "GIT_OBJECT_DIRECTORY": objects, "GIT_CONFIG_NOSYSTEM": "1"}
        return Plan(self._level, [], env | {"GIT_NO_REPLACE_OBJECTS": "1"}, directory, grants, caps=_CAPS)

    def _extend(self, store: str, git: "_Git") -> None:
        git.put("checked", [b"^" + tip for tip in self._tips])
        git.run(_LIST)
        for name in set(git.get("names").split(b"\0")) - {b""}:
            self._check_name(name, folder=False)
        new = [
            line for line in git.get("objects").split(b"\n") if line and line.split()[0] not in self._stored
        ]
        clean: list[bytes] = []

        def search(name: bytes, kind: bytes, path: bytes, content: bytes) -> None:
            if path and kind != b"tag":  # the log has not named what only a tag leads to
                self._check_name(path, folder=kind == b"tree")
            if kind != b"tree" and (masked := self._masking.apply(content)) != content:
                self._replace(store, name.decode(), kind, masked)
                self._sizes[name.decode()] = len(content), len(masked)
            else:
                clean.append(name)

        if new:
            git.put("new", new)
            git.run(_SHOW, _Objects(search).feed)
            git.put("clean", clean)
            git.run(_PACK)
            for ending in ("pack", "idx"):  # git looks for the index, so that comes last
                os.rename(f"{git.directory}/new.{ending}", f"{store}/pack/pack-{len(self._stored)}.{ending}")
        self._stored |= {line.split()[0] for line in new}
        self._tips = git.get("tips").split()

    def _check_name(self, path: bytes, *, folder: bool) -> None:
        try:
            self._rules.check_read("", tuple(os.fsdecode(path).split("/")), folder)
        except Refused:
            raise _LeftOut(_HIDDEN_NAME) from None

    def _replace(self, store: str, name: str, kind: bytes, masked: bytes) -> None:
        """Store the masked form of an object as its replacement, which git then shows in its place.

        It is stored under the original's name too, since git refuses to commit an index that lacks an object.
        """
        data = b"%s %d\0%s" % (kind, len(masked), masked)
        replacement = hashlib.new("sha1" if len(name) == 40 else "sha256", data).hexdigest()
        for each in (name, replacement):
            os.makedirs(f"{store}/{each[:2]}", exist_ok=True)
            remove(path := f"{store}/{each[:2]}/{each[2:]}")
            with open(path, "xb") as file:
                file.write(zlib.compress(data))
        self._replacements[f"refs/replace/{name}"] = GitFile(f"{replacement}\n".encode(), 0)


class _Git(NamedTuple):
    """Runs git's scripts in the sandbox, in a directory through which they exchange files with us."""

    directory: str
    plan: Plan
    supervisor: Supervisor
    deadline: Deadline

    def run(self, script: str, output: Callable[[bytes], object] = len) -> None:
        plan = self.plan._replace(argv=["/bin/sh", "-ec", f"exec 2> /dev/null\n{script}"])
        if status := self.supervisor.run(plan, self.deadline, output).status:
            raise _LeftOut("git is not installed" if status == 127 else "git could not read it")

    def put(self, name: str, lines: list[bytes]) -> None:
        with open(f"{self.directory}/{name}", "xb") as file:
            file.writelines(line + b"\n" for line in lines)

    def get(self, name: str) -> bytes:
        with open_regular(f"{self.directory}/{name}") as file:
            return file.read()


class _Objects:
    """Splits the output of _SHOW, and calls `each` with every object's name, kind, path and content."""

    def __init__(self, each: Callable[[bytes, bytes, bytes, bytes], None]) -> None:
        self._each, self._buffer = each, bytearray()

    def feed(self, chunk: bytes) -> None:
        self._buffer += chunk
        while (start := self._buffer.find(b"\n") + 1) > 0:
            fields = bytes(self._buffer[: start - 1]).split(b" ", 3)
            if len(fields) < 4 or not fields[2].isdigit() or int(fields[2]) > MAX_OBJECT_BYTES:
                raise _LeftOut("an object in it is damaged, or too large to search for secrets")
            if len(self._buffer) <= (end := start + int(fields[2])):
                return
            self._each(fields[0], fields[1], fields[3], bytes(self._buffer[start:end]))
            del self._buffer[: end + 1]
