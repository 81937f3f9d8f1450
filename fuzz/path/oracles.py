"""What the answers should be: from a plain model of a tree in a dict, and from the Linux kernel."""

import ctypes
import errno
import os
import struct
import sys

from fuzz.path.strategies import READ_ONLY, ROOT, SECRETS, Link

MISSING = object()


class Fails(Exception):
    """The operation must fail, and change nothing."""


class Escapes(Fails):
    pass


class Model:
    """`entries` is a tree as `strategies.trees` gives it. `met` collects each name that an operation sees."""

    def __init__(self, entries):
        self.entries = {(): None, **entries}
        self.met = set()

    def get(self, path):
        return self.entries.get(path, MISSING)

    def below(self, path):
        return [other for other in self.entries if other[: len(path)] == path]

    def resolve(self, text, follow=True, at=(), depth=0):
        self.met.update(text.split("/"))
        if text.startswith("/"):
            if not text.startswith(ROOT + "/"):
                raise Escapes
            at = ()
        steps = [step for step in text.removeprefix(ROOT).split("/") if step not in ("", ".")]
        for index, step in enumerate(steps):
            if isinstance(self.get(at), str) or depth > 5 or (step == ".." and self.get(at) is MISSING):
                raise Fails
            if step == "..":
                if not at:
                    raise Escapes
                at = at[:-1]
                continue
            at += (step,)
            if isinstance(self.get(at), Link) and (follow or index < len(steps) - 1):
                target = self.get(at).target
                at, wants_folder = self.resolve(target, True, at[:-1], depth + 1)
                if wants_folder and index == len(steps) - 1:
                    text += "/"
        wants_folder = text.endswith(("/", "/."))
        if wants_folder and isinstance(self.get(at), str):
            raise Fails
        return at, wants_folder

    def _find(self, text, follow=True, writing=False, must_exist=True):
        path, wants_folder = self.resolve(text, follow)
        self._permit(path, writing)
        if must_exist and self.get(path) is MISSING:
            raise Fails
        return path, wants_folder

    def _permit(self, path, writing):
        if set(path) & set(SECRETS) or (writing and (not path or set(path) & set(READ_ONLY))):
            raise Fails

    def _file(self, text, writing=False):
        path, _ = self._find(text, writing=writing)
        if not isinstance(self.get(path), str):
            raise Fails
        return path

    def _make_parents(self, path):
        for depth in range(len(path)):
            self.entries.setdefault(path[:depth], None)

    def _visible(self, text):
        start, _ = self._find(text)
        if self.get(start) is not None:
            return [start]
        hidden = {*SECRETS, ".git"}
        return [path for path in self.below(start) if path != start and not hidden & set(path[len(start) :])]

    def read_file(self, path):
        return ["1\t" + self.get(self._file(path))]

    def list_files(self, path):
        suffixes = {type(None): "/", Link: " (link)", str: ""}
        return ["/".join(x) + suffixes[type(self.get(x))] for x in self._visible(path)]

    def search_files(self, path, pattern):
        texts = {"/".join(x): self.get(x) for x in self._visible(path) if isinstance(self.get(x), str)}
        return [f"{name}:1:{text}" for name, text in texts.items() if pattern in text]

    def write_file(self, path, content, overwrite):
        path, wants_folder = self._find(path, writing=True, must_exist=False)
        if wants_folder or self.get(path) is None or (self.get(path) is not MISSING and not overwrite):
            raise Fails
        self._make_parents(path)
        self.entries[path] = content

    def edit_file(self, path, old, new, replace_all):
        path = self._file(path, writing=True)
        if old not in self.get(path) or (self.get(path).count(old) > 1 and not replace_all):
            raise Fails
        self.entries[path] = self.get(path).replace(old, new)

    def delete_file(self, path):
        path, _ = self._find(path, follow=False, writing=True)
        if self.below(path) != [path]:
            raise Fails
        del self.entries[path]

    def move_file(self, source, destination):
        old, _ = self._find(source, follow=False, writing=True)
        new, wants_folder = self._find(destination, follow=False, writing=True, must_exist=False)
        if (
            self.get(new) is not MISSING
            or new[: len(old)] == old
            or (wants_folder and self.get(old) is not None)
        ):
            raise Fails
        for path in self.below(old):
            self._permit(path, writing=True)
        self._make_parents(new)
        for path in self.below(old):
            self.entries[new + path[len(old) :]] = self.entries.pop(path)


_OPENAT2, _RESOLVE_BENEATH = 437, 0x08


def kernel_finds(root, path):
    """The inode that openat2 reaches beneath the root, or the name of its errno."""
    if sys.platform != "linux":
        return "ENOSYS"
    libc = ctypes.CDLL(None, use_errno=True)
    how = struct.pack("QQQ", os.O_PATH, 0, _RESOLVE_BENEATH)
    folder = os.open(root, os.O_RDONLY)
    try:
        while (fd := libc.syscall(_OPENAT2, folder, os.fsencode(path), how, ctypes.c_size_t(len(how)))) < 0:
            # EAGAIN: something was renamed somewhere on the machine during a "..".
            if ctypes.get_errno() != errno.EAGAIN:
                return errno.errorcode[ctypes.get_errno()]
    finally:
        os.close(folder)
    try:
        return os.fstat(fd).st_ino
    finally:
        os.close(fd)
