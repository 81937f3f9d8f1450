"""Move this process into a network namespace that has only loopback.

The tripwire sees only Python's own socket calls. The namespace also holds native code and child processes.
"""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 0x1


def is_inside():
    """Whether loopback is this process's only way out. Some kernels add idle tunnels to every namespace."""
    if sys.platform != "linux":
        return False
    names = {name for _, name in socket.if_nameindex()}
    return names <= {"lo", "tunl0", "sit0", "ip6tnl0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0"}


def _unshare():
    libc = ctypes.CDLL(None, use_errno=True)
    uid, gid = os.getuid(), os.getgid()
    if libc.unshare(CLONE_NEWNET) != 0:
        if libc.unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), "unshare")
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def _would_work():
    """Try it in a child first: some systems grant the namespace and then refuse to bring loopback up."""
    child = os.fork()
    if child == 0:
        try:
            _unshare()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def enter():
    """Call before any thread starts. Returns whether the process is now inside."""
    if sys.platform == "linux" and not is_inside() and _would_work():
        _unshare()
    return is_inside()
