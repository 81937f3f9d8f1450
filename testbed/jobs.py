"""Functions for workers to run. Each is bounded by itself, so it is harmless even if the gate is broken."""

import ctypes
import errno
import fcntl
import mmap
import os
import pathlib
import resource
import signal
import socket
import sys
import threading
import time

MEMORY_CAP = 128 * 2**20
LIFETIME = 20
"""Seconds after which anything that should have been killed ends by itself."""


def run(job, **arguments):
    """Lets one worker serve many tests."""
    return globals()[job](**arguments)


def attempt(action, **arguments):
    """Gives "done", or the name of the error number that stopped the action."""
    try:
        run(action, **arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"


def echo(value):
    return value


def call(func, args=()):
    return func(*args)


def fail(error):
    raise error


def pid():
    return os.getpid()


def nap(seconds):
    time.sleep(seconds)
    return os.getpid()


def read(path):
    with open(path) as file:
        return file.read()


def write(path, text="changed"):
    with open(path, "w") as file:
        file.write(text)


def spin(report=None):
    """Loops, deaf to every signal that can be ignored."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGIO):
        signal.signal(number, signal.SIG_IGN)
    if report:
        write(f"{report}.new", str(os.getpid()))
        os.rename(f"{report}.new", report)
    end = time.monotonic() + LIFETIME
    while time.monotonic() < end:
        pass


def allocate(size, way="heap"):
    assert size <= 2 * MEMORY_CAP
    if way == "pieces":
        return sum(map(len, [bytearray(2**16) for _ in range(size // 2**16)]))
    return len(mmap.mmap(-1, size) if way == "shared" else bytearray(size))


def raise_the_cap():
    try:
        resource.setrlimit(resource.RLIMIT_AS, (2 * MEMORY_CAP, 2 * MEMORY_CAP))
    except ValueError:
        return "refused"
    return "raised"


def crash(way):
    if way == "exit":
        os._exit(3)
    ctypes.string_at(0) if way == "segfault" else os.abort()


def fork(report=None, then="return"):
    """Three children that sleep. One first tries to leave the process group, and one the session."""
    children = []
    for escape in (os.getpid, os.setpgrp, os.setsid):
        if (child := os.fork()) == 0:
            try:
                attempt("call", func=escape)
                time.sleep(LIFETIME)
            finally:
                os._exit(0)
        children.append(child)
    time.sleep(0.1)
    if report:
        write(f"{report}.new", " ".join(map(str, [os.getpid(), *children])))
        os.rename(f"{report}.new", report)
    if then == "spin":
        spin()
    if then == "crash":
        crash("exit")


def fork_and_return_twice():
    if child := os.fork():
        os.waitpid(child, 0)
    return "parent" if child else "child"


def connect(address, kind=socket.SOCK_STREAM):
    with socket.socket(socket.AF_INET, kind) as client:
        client.settimeout(2)
        client.connect(tuple(address))


def connect_unix(path):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(path)


def send_from_pair(path):
    first, second = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    with first, second:
        first.sendto(b"hello", path)


def trace(target):
    libc = ctypes.CDLL(None, use_errno=True)
    seize = 0x4206
    if libc.ptrace(seize, target, None, None):
        raise OSError(ctypes.get_errno(), "ptrace")


def aim_sigio(target):
    with open(os.devnull) as file:
        fcntl.fcntl(file, fcntl.F_SETOWN, target)


def in_thread(inner, **arguments):
    results = []
    thread = threading.Thread(target=lambda: results.append(run(inner, **arguments)))
    thread.start()
    thread.join()
    return results[0]


def descriptors():
    """The inode of each open descriptor."""
    return {
        fd: os.fstat(fd).st_ino for fd in range(1024) if attempt("call", func=os.fstat, args=[fd]) == "done"
    }


def write_to_host(data, then="return"):
    """Puts bytes on the reply pipe, as a worker that has been taken over could."""
    for fd in map(int, descriptors()):
        if fd > 2 and fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY:
            os.write(fd, data)
    if then == "wait":
        time.sleep(LIFETIME)
    if then == "exit":
        os._exit(0)


def surroundings():
    return {
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "listing": os.listdir(),
        "isolated": sys.flags.isolated,
        "pytest": "pytest" in sys.modules,
    }


def chatter():
    print("x" * 200_000)
    print("x" * 200_000, file=sys.stderr)
    return sys.stdin.read()


def text(size):
    return "x" * size


def zeros(count):
    return [0] * count


async def later(value):
    import asyncio

    await asyncio.sleep(0)
    return await asyncio.to_thread(echo, value)


def use_libraries(folder):
    """Honest work that leans on shared libraries, system files, threads and file locks."""
    import concurrent.futures
    import hashlib
    import lzma
    import mimetypes
    import shutil
    import sqlite3
    import ssl
    import tempfile
    import uuid

    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        database = sqlite3.connect(os.path.join(scratch, "数据.db"))
        database.executescript("create table t (n); insert into t values (20), (22);")
        (total,) = database.execute("select sum(n) from t").fetchone()
        database.close()
        shutil.copyfile(os.path.join(scratch, "数据.db"), os.path.join(scratch, "copy.db"))
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        squares = list(threads.map(pow, range(4), [2] * 4))
    return [
        total,
        squares,
        lzma.decompress(lzma.compress(b"abc", preset=0)).decode(),
        hashlib.sha256(b"").hexdigest()[:8],
        mimetypes.guess_type("a.html")[0],
        uuid.uuid4().version,
        ssl.HAS_SNI,
    ]


def refuse(kind):
    raise kind("不行", "tool.mine", {"path": pathlib.PurePosixPath("a/b")})
