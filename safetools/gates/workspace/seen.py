"""What a conversation has seen of each file, so that an overwrite loses nothing that its model never saw.

The record is plain JSON data, which travels with the conversation's state. For each file's path on the host
it holds the version that was seen, the spans of it that were, and whether the model wrote all of it itself.
"""

import os
from typing import Any

from safetools.errors import Refused
from safetools.gates.caller import CALLER
from safetools.gates.workspace.files import File, version
from safetools.guards.text import quote

MAX_FILES = 1_000

Position = list[int]
"""A line and a column."""
START, END = [1, 1], [2**53, 1]
_WHOLE = [[START, END]]


def _merged(spans: list[list[Position]]) -> list[list[Position]]:
    """The spans in order, with those that touch or overlap joined."""
    merged: list[list[Position]] = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    return merged


class Seen:
    """The calling conversation's record of the files below one root. Outside a call it keeps nothing."""

    def __init__(self, root: str) -> None:
        self._root = root
        caller = CALLER.get()
        self._files: dict[str, Any] = caller.files if caller else {}

    def _key(self, path: str) -> str:
        return f"{self._root}/{path}"

    def __contains__(self, path: str) -> bool:
        return self._key(path) in self._files

    def was_read(self, path: str) -> bool:
        """Whether the model knows the file from reading it, and not from having written all of it."""
        return not self._files.get(self._key(path), (None, None, True))[2]

    def _set(self, key: str, record: list[Any]) -> None:
        """Store a record as the newest, and drop the oldest beyond MAX_FILES."""
        self._files.pop(key, None)
        self._files[key] = record
        if len(self._files) > MAX_FILES:
            self._files.pop(next(iter(self._files.copy())), None)

    def _spans(self, file: File) -> list[list[Position]] | None:
        """What was shown of the file as it now is. None if it was not seen, or has changed since."""
        known, spans, _ = self._files.get(self._key(file.path), (None, None, None))
        return spans if known == version(file.status) else None

    def read(self, file: File, start: Position, end: Position) -> None:
        """Record that the model was shown the file from `start` up to `end`."""
        key, current = self._key(file.path), version(file.status)
        record = self._files.get(key)
        if record is None or record[0] != current:
            record = [current, [[start, end]], False]
        elif record[1] != _WHOLE:
            record = [current, _merged([*record[1], [start, end]]), record[2]]
        self._set(key, record)

    def wrote(self, path: str, status: os.stat_result) -> None:
        """Record that the model wrote the whole file, and so knows all of it."""
        self._set(self._key(path), [version(status), _WHOLE, True])

    def edited(self, old: File, status: os.stat_result) -> None:
        """Carry the record over to the edited file. A partial view is dropped: its lines may have moved."""
        if (spans := self._spans(old)) is not None:
            record = [version(status), spans if spans == _WHOLE else [], not self.was_read(old.path)]
            self._set(self._key(old.path), record)

    def moved(self, source: str, destination: str) -> None:
        """Carry the records of a moved file, or of all files in a moved directory, to their new paths."""
        old, new = self._key(source), self._key(destination)
        for key, record in self._files.copy().items():
            if f"{key}/".startswith(f"{old}/"):
                self._files[new + key.removeprefix(old)] = record
                self._files.pop(key, None)

    def check_overwrite(self, file: File) -> None:
        """Raise Refused if the model would be writing back an outdated or a partial view of the file."""
        if file.path not in self:
            return
        spans = self._spans(file)
        if spans is None:
            message = (
                f"{quote(file.path)} has changed since you last saw it. Nothing was written. Read it again."
            )
            raise Refused(message, code="file.stale")
        if spans != _WHOLE:
            raise Refused(
                f"You have read only part of {quote(file.path)}, so overwriting it would lose the rest. "
                "Nothing was written. Use edit_file, or read all of it first.",
                code="file.partly_read",
            )
