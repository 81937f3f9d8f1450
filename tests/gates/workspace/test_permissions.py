"""After an edit, the same people can read the file."""

import errno
import os
import struct

import pytest

pytestmark = pytest.mark.claim(id="FILE-3")
ACCESS, DEFAULT = "system.posix_acl_access", "system.posix_acl_default"


def acl_that_names_a_user(permission):
    """Linux's stored form: a version, then a tag, permission bits and id for each entry."""
    entries = [(0x01, 6, -1), (0x02, permission, os.getuid()), (0x04, 4, -1), (0x10, 6, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def test_a_file_keeps_its_own_acl_and_inherits_none(tree):
    tree.fill({"plain": "a", "listed": "a"})
    try:
        os.setxattr(tree.root, DEFAULT, acl_that_names_a_user(6))
        os.setxattr(tree.root / "listed", ACCESS, acl_that_names_a_user(4))
    except (AttributeError, OSError):
        pytest.skip("needs POSIX ACLs")
    own = os.getxattr(tree.root / "listed", ACCESS)
    for name in ("plain", "listed"):
        assert tree.tools().edit_file(path=name, old="a", new="b").ok
    assert ACCESS not in os.listxattr(tree.root / "plain")
    assert os.getxattr(tree.root / "listed", ACCESS) == own


@pytest.mark.parametrize(
    ("field", "mode", "allowed"),
    [("st_gid", 0o640, False), ("st_gid", 0o644, True), ("st_uid", 0o664, False), ("st_uid", 0o666, True)],
)
def test_an_owner_or_group_that_cannot_be_kept_matters_if_the_mode_says_so(
    tree, monkeypatch, field, mode, allowed
):
    """Plays a user who may not give a file away, and a file whose owner or group is somebody else."""
    path = tree.fill({"f": "a"}).root / "f"
    path.chmod(mode)
    inode, fstat, tools = path.stat().st_ino, os.fstat, tree.tools()

    class Foreign:
        def __init__(self, status):
            self.status = status

        def __getattr__(self, name):
            return getattr(self.status, name) + (name == field)

    def refuse(*_):
        raise OSError(errno.EPERM, "not permitted")

    monkeypatch.setattr(os, "fchown", refuse)
    monkeypatch.setattr(
        os, "fstat", lambda fd: Foreign(fstat(fd)) if fstat(fd).st_ino == inode else fstat(fd)
    )
    result = tools.edit_file(path="f", old="a", new="b")
    assert (result.code, tree.snapshot()) == (
        (None, {"f": b"b"}) if allowed else ("file.permission", {"f": b"a"})
    )
