"""What `Workspace.apply` takes and returns, and the checks of one item."""

import errno
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from safetools.errors import Refused, ToolError
from safetools.gates.workspace import changes
from safetools.gates.workspace.failures import failure
from safetools.gates.workspace.files import File, check_regular, version
from safetools.gates.workspace.walk import Place
from safetools.guards.text import quote
from safetools.guards.text.masks import MASK, SHORT_MASK

ABSENT = "absent"
"""The `based_on` of an item that expects nothing to be at its path."""

# A mask in each encoding that can hold it, and escaped as in JSON, XML and URLs.
_FORMS = [
    form
    for mask in (MASK, SHORT_MASK)
    for form in (
        *(mask.encode(codec) for codec in ("utf-8", "gb18030", "utf-16-le", "utf-32-le")),
        *(mask.encode(codec) for codec in ("utf-16-be", "utf-32-be")),
        *(mask.encode("ascii", escape) for escape in ("backslashreplace", "xmlcharrefreplace")),
        b"\\u27E6%s\\u27E7" % mask[1:-1].encode(),
        b"%%E2%%9F%%A6%s%%E2%%9F%%A7" % mask[1:-1].encode(),
    )
]


@dataclass(frozen=True)
class Write:
    """Create or replace a file, and the directories above it that are missing. A symlink is followed.

    data: the bytes, or a function that returns them. It is called once at most, with the workspace locked.
    based_on: the `File.version` that the file must still have, or ABSENT. None replaces whatever is there.
    executable: set or clear the execute bits. None keeps those of the old file.
    widest_mode: the file gets no permission bit that this lacks.
    essential: if this item is dropped, no other is applied either.
    """

    path: str
    data: bytes | Callable[[], bytes]
    based_on: str | None = None
    executable: bool | None = None
    widest_mode: int = 0o777
    essential: bool = False


@dataclass(frozen=True)
class Delete:
    """Delete a file, a symlink, or a directory that other items empty. Nothing to delete is no error."""

    path: str
    based_on: str | None = None


@dataclass(frozen=True)
class MakeFolder:
    """Create a directory, and those above it that are missing. One that exists is no error."""

    path: str


Item = Write | Delete | MakeFolder


class Applied(NamedTuple):
    """The outcome of `Workspace.apply`. An item that had nothing to do is in neither list."""

    id: str | None
    """For `Workspace.undo` and `diff`. None if nothing changed, or if `undo` is off."""
    changed: list[Item]
    dropped: list[tuple[Item, ToolError]]
    """Each item that was left out, with the reason, which the model may read."""


def check_base(place: Place, based_on: str | None) -> None:
    """Raise ToolError `file.changed` unless the place holds that version."""
    if based_on not in (None, version(place.status) if place.status else ABSENT):
        raise failure(errno.ESTALE, place.asked)


def check_file(place: Place) -> None:
    """Raise ToolError unless the place holds a writable regular file, or has a name that may be created."""
    if place.is_folder:
        raise failure(errno.EISDIR, place.asked)
    if place.status is None:
        changes.check_new_names(place)
    else:
        check_regular(place.status.st_mode, place.asked)
        changes.check_writable(place)


def check_no_mask(asked: str, data: bytes, old: File | None, max_bytes: int) -> None:
    """Raise Refused if `data` holds more masks than the file that it replaces.

    Code that read a masked file and writes it back, under any name, would destroy the secret. A mask that
    the old file holds too is ordinary text.
    """
    masks = _count_masks(data)
    if masks and (old is None or masks > _count_masks(old.read(0, max_bytes))):
        raise Refused(
            f"{quote(asked)} would hold {MASK}, which stands for a hidden value, and writing it would "
            "destroy that value. Use edit_file to change only the text around it.",
            "call.masked_value",
        )


def _count_masks(data: bytes) -> int:
    return sum(map(data.count, _FORMS))
