"""The table of what a run may ask about files, and what each failure is in Python's terms."""

from pathlib import PurePosixPath
from typing import Any

from safetools.errors import Refused, ToolError
from safetools.gates.python import Raise, status
from safetools.tools.run_python.changes import Changes
from safetools.tools.run_python.files import Files, relative

_EXCEPTIONS = {
    "file.not_found": "FileNotFoundError",
    "file.exists": "FileExistsError",
    "file.is_folder": "IsADirectoryError",
    "file.not_folder": "NotADirectoryError",
    "file.permission": "PermissionError",
    "file.undecodable": "UnicodeDecodeError",
    "file.unencodable": "UnicodeEncodeError",
}


def as_exception(error: ToolError, files: Files) -> Raise:
    kind = _EXCEPTIONS.get(error.code) or ("PermissionError" if isinstance(error, Refused) else "OSError")
    return Raise(kind, files.masked(f"[{error.code}] {error.message}"))


def answer(files: Files, changes: Changes, request: tuple[Any, ...], options: dict[str, Any]) -> object:
    """Carry out a request. Raises ToolError, or `Raise` if it is not one of these.

    Those with plain names come from `library`, and the others from Monty's own os and pathlib.
    """
    match request:
        case "read", str(path), str() | None as encoding, str() | None as errors, str() | None as newline:
            return files.read(relative(path), encoding, errors, newline)
        case ("read on",):
            return files.read_on()
        case "read bytes", str(path):
            return files.read_bytes(relative(path)), False
        case "table", str(path), str() | int() | None as sheet:
            return files.table(relative(path), sheet)
        case "table", *_:
            raise Raise("TypeError", "sheet must be a name, or a number from 1.")
        case "create", str(path), "w" | "a" | "x" as mode, bool(binary), *texts if _are_options(texts):
            return changes.create(relative(path), mode, binary, *texts)
        case "create", _, str(), *_:
            raise Raise("ValueError", 'Open a file with "r", "w", "a" or "x", and encoding by its name.')
        case "write", int(handle), str() | bytes() as content:
            changes.write(handle, content)
            return None
        case "Path.rename", PurePosixPath() as source, PurePosixPath() as destination:
            changes.rename(relative(source), relative(destination))
            return None
        case str(name), PurePosixPath() as path, *more:
            return _about_path(files, changes, name, path, more, options)
    raise Raise("NotImplementedError", "This is not available here.")


def _are_options(values: list[object]) -> bool:
    return len(values) == 3 and all(isinstance(value, str | None) for value in values)


def _about_path(
    files: Files, changes: Changes, name: str, asked: PurePosixPath, more: list[Any], options: dict[str, Any]
) -> object:
    path = relative(asked)
    match name, *more:
        case ("Path.exists",):
            return files.kind(path) is not None
        case ("Path.is_file",):
            return files.kind(path) == "file"
        case ("Path.is_dir",):
            return files.kind(path) == "folder"
        case ("Path.is_symlink",):
            return files.is_link(path)
        case ("Path.stat",):
            return status(*files.stat(path))
        case ("Path.absolute",):
            return asked
        case ("Path.resolve",):
            return PurePosixPath(files.resolve(path))
        case ("Path.iterdir",):
            return [asked / name for name in files.names(path)]
        case ("Path.scan",) if isinstance(depth := options.get("max_depth"), int | None):
            return files.scan(path, depth)
        case ("Path.read_text",):
            return files.read_whole(path)
        case ("Path.read_bytes",):
            return files.read_bytes(path)
        case "Path.write_text" | "Path.write_bytes", str() | bytes() as content:
            changes.write(changes.create(path, "w", isinstance(content, bytes)), content)
            return len(content)
        case ("Path.mkdir",):
            changes.make_folder(path, bool(options.get("parents")), bool(options.get("exist_ok")))
            return None
        case ("Path.unlink" | "Path.rmdir",):
            changes.delete(path, folder=name == "Path.rmdir")
            return None
    raise Raise("NotImplementedError", "This file operation is not available. Use the function open().")
