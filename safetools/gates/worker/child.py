"""The worker's program: `python -I child.py REPLY_DESCRIPTOR [HOST_PATH_ENTRY ...]`, with requests on stdin.

The order matters: find the function's files, confine, and only then run any of its code.
"""

import errno
import importlib.util
import os
import pickle
import sys
import traceback
from collections.abc import Awaitable, Callable
from typing import Any, BinaryIO


def _import_the_hosts_copy() -> None:
    """Import safetools from this file's own package: `-I` may hide it, or another version shadow it."""
    package = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    spec = importlib.util.spec_from_file_location("safetools", os.path.join(package, "__init__.py"))
    assert spec and spec.loader
    sys.path.extend(sys.argv[2:])
    sys.modules["safetools"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


if __name__ == "__main__":
    _import_the_hosts_copy()

from safetools.errors import ToolError  # noqa: E402
from safetools.gates.sandbox import kernel  # noqa: E402
from safetools.gates.worker import frames, modules  # noqa: E402

# Built in advance, because building it after a MemoryError could fail too.
_OUT_OF_MEMORY = frames.frame(frames.NO_MEMORY, b"")
_IMPORT_ADVICE = (
    "The worker imports the function's module under its own limits, with no environment variables. Move work "
    'that needs more under `if __name__ == "__main__":` or into another module, or grant what it reads.'
)


def _receive(requests: BinaryIO) -> bytes:
    header = requests.read(frames.HEADER.size)
    if len(header) < frames.HEADER.size:
        os._exit(0)
    return requests.read(frames.HEADER.unpack(header)[1])


def _prepare(plan: frames.Plan, level: kernel.Level) -> Callable[..., Any]:
    readable = modules.expose(plan.target)
    kernel.restrict(plan.isolation, level, readable)
    return modules.load(plan.target)


def _run(func: Callable[..., Any], request: bytes) -> bytes:
    try:
        value = func(**pickle.loads(request))
        if hasattr(value, "__await__"):
            import asyncio

            value = asyncio.run(_await(value))
        return frames.encode(value)
    except ToolError as error:
        return frames.encode_error(error)
    except BaseException as error:
        return _report(error)


async def _await(value: Awaitable[Any]) -> Any:
    return await value


def _report(error: BaseException) -> bytes:
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return _OUT_OF_MEMORY
    return frames.encode_exception(type(error).__name__, "".join(traceback.format_exception(error)))


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    """Confine this process and load the function, as the first request says. Then answer each call."""

    def send(reply: bytes) -> None:
        replies.write(reply)
        replies.flush()

    try:
        func = _prepare(*pickle.loads(_receive(requests)))
    except BaseException as error:
        error.add_note(_IMPORT_ADVICE)
        return send(_report(error))
    _redirect_to_null(2)
    send(frames.encode(None))
    # An error between calls ends the worker: the rest of a half-read request must not be taken for a pickle.
    try:
        while True:
            send(_run(func, _receive(requests)))
    except MemoryError:
        send(_OUT_OF_MEMORY)


def _redirect_to_null(descriptor: int) -> None:
    """Point a descriptor at /dev/null by copying stdout, since a confined worker may be unable to open it."""
    os.dup2(1, descriptor)


def main() -> None:
    # The pipes stay off the standard streams, so that `print` and `input` cannot touch them.
    with open(os.dup(0), "rb") as requests, open(int(sys.argv[1]), "wb") as replies:
        _redirect_to_null(0)
        os.set_inheritable(replies.fileno(), False)
        # A fork of the function must not answer in its place, nor hide its crash by holding the pipe open.
        os.register_at_fork(after_in_child=replies.close)
        del sys.argv[1:]
        try:
            serve(requests, replies)
        finally:
            os._exit(1)  # without waiting for threads that the function left behind


if __name__ == "__main__":
    main()
