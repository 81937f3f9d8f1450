"""`python -m fuzz.runner.jail PLAN`: run a command that has only loopback, and can write to only one folder.

Writes are stopped by read-only mounts. Landlock would let `chmod` and `utime` through, and would forbid the
mounts that some tests make. The processes are:

    this one, outside  >  process 1 of a new PID namespace  >  the command

When process 1 ends, the kernel ends everything that the command started, whatever session it moved to.
"""

import contextlib
import ctypes
import errno
import json
import os
import re
import signal
import socket
import struct
import sys
from pathlib import Path

OVER_LIMIT, NOT_CONFINED = 123, 125
"""Exit statuses of the jail's own. With NOT_CONFINED, the command never ran."""

MAX_PROCESSES = 1000

_NEWNS, _NEWIPC, _NEWUSER, _NEWPID, _NEWNET = 0x20000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
_MS_NOSUID_NODEV_NOEXEC, _MS_BIND, _MS_REC, _MS_PRIVATE = 0xE, 0x1000, 0x4000, 0x40000
_READ_ONLY, _NO_DEVICES = 0x1, 0x4
_SYS_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000
_PR_SET_PDEATHSIG = 1
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")


def _libc(name, *arguments):
    converted = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*converted) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _mount(source, target, kind="", flags=0, options=""):
    _libc("mount", os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode())


def _set_mount(target, add=0, remove=0, flags=0):
    change = struct.pack("4Q", add, remove, 0, 0)
    _libc("syscall", _SYS_MOUNT_SETATTR, _AT_FDCWD, os.fsencode(target), flags, change, len(change))


def _bind(source, target, add=0, remove=0):
    _mount(source, target, flags=_MS_BIND | _MS_REC)
    _set_mount(target, add, remove)


def _map_ids(process):
    """Every id stays itself. Root keeps all that it has, since tests of permissions switch user."""
    root = os.geteuid() == 0
    if not root:
        Path(f"/proc/{process}/setgroups").write_text("deny")
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        ranges = (
            map(str.split, Path("/proc/self", name).read_text().splitlines()) if root else [(own, own, 1)]
        )
        Path(f"/proc/{process}", name).write_text("".join(f"{at} {at} {size}\n" for at, _, size in ranges))


def _unshare(flags):
    """Enter a new user namespace too. Only a process that stays outside it may map more than one id."""
    entered, announce = os.pipe()
    if (helper := os.fork()) == 0:
        try:
            os.close(announce)
            if os.read(entered, 1):
                _map_ids(os.getppid())
            os._exit(0)
        finally:
            os._exit(1)
    try:
        _libc("unshare", _NEWUSER | flags)
        os.write(announce, b".")
    finally:
        os.close(announce)
        os.close(entered)
        status = os.waitpid(helper, 0)[1]
    if status:
        raise OSError("the user namespace was given no ids")


def _arrange_mounts(plan):
    _mount("none", "/", flags=_MS_REC | _MS_PRIVATE)
    _set_mount("/", add=_READ_ONLY | _NO_DEVICES, flags=_AT_RECURSIVE)
    _bind(plan["writable"], plan["writable"], remove=_READ_ONLY)
    for target, source in plan["replace"].items():
        _bind(source, target, add=_READ_ONLY)
    for device in filter(os.path.exists, _DEVICES):
        _bind(device, device, remove=_NO_DEVICES)
    _mount("devpts", "/dev/pts", "devpts", options="newinstance,ptmxmode=666")
    _bind("/dev/pts/ptmx", "/dev/ptmx")
    # /run holds the sockets of the host's resolver and other services, which no network namespace hides.
    for folder in filter(os.path.isdir, (plan["scratch"], "/dev/shm", "/run")):
        _mount("tmpfs", folder, "tmpfs", options=f"size={plan['memory']}")
    _mount("proc", "/proc", "proc", _MS_NOSUID_NODEV_NOEXEC)
    # Root may write the kernel's settings from any user namespace.
    for entry in Path("/proc").iterdir():
        if not (entry.name.isdigit() or entry.is_symlink()) and (
            entry.is_dir() or entry.stat().st_mode & 0o222
        ):
            _bind(entry, entry, add=_READ_ONLY)


def _raise_loopback():
    import fcntl

    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _writable_mounts():
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        place, options = line.split()[4:6]
        if b"ro" not in options.split(b","):
            yield os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), place))


def verify(plan):
    """Ask the kernel what holds now, trusting none of the steps that led here. Raises OSError."""
    from testbed import namespace

    if os.getpid() != 1:
        raise OSError("other processes are within reach")
    if not namespace.is_inside():
        raise OSError("there is a network besides loopback")
    private = {plan["writable"], plan["scratch"], "/proc", "/dev/pts", "/dev/ptmx", "/dev/shm", "/run"}
    if writable := set(_writable_mounts()) - private:
        raise OSError(f"{min(writable)} is writable")
    try:
        os.rmdir(f"{plan['writable']}.absent")
    except OSError as error:
        if error.errno != errno.EROFS:
            raise OSError("the folder above is writable") from None
    with contextlib.suppress(PermissionError):
        _set_mount("/", remove=_READ_ONLY)
        raise OSError("the mounts can be made writable again")
    for target, source in plan["replace"].items():
        if not os.path.samefile(source, target):
            raise OSError(f"{target} was not replaced")


def _excess(memory):
    """What the namespace as a whole has too much of. A resource limit would bind each process alone."""
    processes = [name for name in os.listdir("/proc") if name.isdigit()]
    if len(processes) > MAX_PROCESSES:
        return f"more than {MAX_PROCESSES} processes"
    pages = 0
    for process in processes:
        with contextlib.suppress(OSError):
            pages += int(Path("/proc", process, "statm").read_text().split()[1])
    return f"more than {memory // 2**20} MB of memory" if pages * os.sysconf("SC_PAGESIZE") > memory else None


def _exit_status(status):
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _supervise(plan):
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGCHLD])
    command = os.posix_spawnp(
        plan["command"][0],
        plan["command"],
        os.environ,
        setsid=True,  # or a broken gate that signals its process group would reach the caller's
        setsigmask=(),
        setsigdef=(
            signal.SIGPIPE,
            signal.SIGXFSZ,
        ),  # Python ignores these, and the command would inherit that
    )
    while not (excess := _excess(plan["memory"])):
        signal.sigtimedwait([signal.SIGCHLD], 0.1)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                return _exit_status(ended[1])
    print(f"Stopped: {excess}.", file=sys.stderr)
    return OVER_LIMIT


def _be_process_one(plan):
    _arrange_mounts(plan)
    # Mounts that a user namespace inherits are locked: even its root cannot undo them.
    _unshare(_NEWNS | _NEWNET)
    _libc("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL)
    _raise_loopback()
    verify(plan)
    os.chdir(plan["cwd"])
    os.environ.update(plan["environment"])
    return _supervise(plan)


def main(plan):
    if sys.platform != "linux":
        raise OSError("it needs Linux")
    _unshare(_NEWNS | _NEWPID | _NEWIPC)
    _libc("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL)
    stops = [signal.SIGTERM, signal.SIGINT]
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    if (first := os.fork()) == 0:
        return _be_process_one(plan)
    for stop in stops:
        signal.signal(stop, lambda *_: os.kill(first, signal.SIGKILL))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, stops)
    # Process 1 is reported last, so nothing is left running when this returns.
    return _exit_status(os.waitpid(first, 0)[1])


if __name__ == "__main__":
    try:
        sys.exit(main(json.loads(sys.argv[1])))
    except OSError as error:
        print(f"Cannot run confined: {error}", file=sys.stderr)
        sys.exit(NOT_CONFINED)
