"""The `namespaces` level: bubblewrap gives the program only its grants, and a network of its own.

Everything here runs in the supervisor's fork, just before the program takes its place.
"""

import os
import struct
from collections.abc import Iterator
from typing import NoReturn

from safetools.gates.sandbox import libc
from safetools.gates.sandbox.plan import Plan, is_within, open_exactly

_ISOLATION = """--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts --unshare-cgroup-try
    --cap-drop ALL --as-pid-1 --proc /proc --dev /dev"""

# Process 1 is a shell that only waits. It stays in the supervisor's reach, and when it dies the kernel kills
# the rest. bubblewrap's own process 1 would let the program chmod the host's bwrap through /proc/1/exe.
_INIT = ("/bin/sh", "-c", '"$@"; exit', "sh")

_SHARED_MEMORY_BYTES = 256 * 2**20
_HOSTS = b"127.0.0.1 localhost sandbox\n::1 localhost\n"

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_REC, _MS_PRIVATE = 0x4000, 0x40000
_MOUNT_SETATTR, _AT_RECURSIVE, _MOUNT_ATTR_RDONLY = 442, 0x8000, 1


def execute(plan: Plan, bwrap: str, seccomp: bytes) -> NoReturn:
    """Replace this process with bubblewrap running the program. Raises OSError."""
    if os.stat(os.devnull).st_uid == os.geteuid():
        _make_devices_read_only()
    shared_memory = min(plan.caps.memory, _SHARED_MEMORY_BYTES) if plan.caps else _SHARED_MEMORY_BYTES
    options = [*_ISOLATION.split(), "--size", str(shared_memory), "--tmpfs", "/dev/shm", *_mounts(plan)]
    options += ["--hostname", "sandbox", "--chdir", plan.cwd, "--seccomp", _descriptor_of(seccomp)]
    # As options, so that variables such as LD_PRELOAD act on the program and not on bubblewrap.
    options += [word for name, value in plan.env.items() for word in ("--setenv", name, value)]
    # Through a descriptor, since any user can read a process's arguments.
    packed = _descriptor_of(b"".join(os.fsencode(word) + b"\0" for word in options))
    os.execve(bwrap, [bwrap, "--args", packed, "--", *_INIT, *plan.argv], {})


def _descriptor_of(data: bytes) -> str:
    """The number of an inheritable descriptor from which `data` can be read."""
    fd = libc.call("memfd_create", b"bwrap", 0)
    os.pwrite(fd, data, 0)
    return str(fd)


def _mounts(plan: Plan) -> Iterator[str]:
    """The options that build the file system. All that is not a writable grant ends up read-only."""
    mounts: dict[str, list[str]] = {}
    if not any(is_within("/etc/hosts", grant.target) for grant in plan.grants):
        mounts["/etc/hosts"] = ["--file", _descriptor_of(_HOSTS)]
    for grant in plan.grants:
        for path in plan.hide:
            if not grant.writable and is_within(path, grant.source) and os.path.lexists(path):
                cover = ["--tmpfs"] if os.path.isdir(path) else ["--ro-bind", os.devnull]
                mounts[grant.target + path.removeprefix(grant.source)] = cover
    for grant in plan.grants:
        # A mount point deep in the private /tmp could be swapped for a symlink, which bubblewrap before 0.12
        # would follow in the next run. One directly in /tmp cannot be, since it is in use.
        if grant.target.startswith("/tmp/"):
            mounts.setdefault("/".join(grant.target.split("/")[:3]), ["--tmpfs"])
        fd = open_exactly(grant.source)
        os.set_inheritable(fd, True)
        mounts[grant.target] = ["--bind-fd" if grant.writable else "--ro-bind-fd", str(fd)]
    for target in sorted(mounts):
        yield from (*mounts[target], target)
    # A writable /proc would let root change the kernel's settings, and anyone the memory of process 1.
    for target in ("/", "/dev", "/proc", *(target for target in mounts if mounts[target] == ["--tmpfs"])):
        yield from ("--remount-ro", target)


def _make_devices_read_only() -> None:
    """Enter a mount namespace in which /dev is read-only. Devices still work, but their modes are fixed.

    bubblewrap binds the host's own /dev/null and the like, and their owner needs no capability to chmod them.
    """
    try:
        libc.call("unshare", _CLONE_NEWNS)
    except PermissionError:  # root without CAP_SYS_ADMIN, as in a container
        user, group = os.geteuid(), os.getegid()
        libc.call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
        for name, text in (
            ("setgroups", "deny"),
            ("uid_map", f"{user} {user} 1"),
            ("gid_map", f"{group} {group} 1"),
        ):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    libc.call("mount", None, b"/", None, _MS_REC | _MS_PRIVATE, None)
    change = struct.pack("4Q", _MOUNT_ATTR_RDONLY, 0, 0, 0)
    libc.call("syscall", _MOUNT_SETATTR, -1, b"/dev", _AT_RECURSIVE, change, len(change))
