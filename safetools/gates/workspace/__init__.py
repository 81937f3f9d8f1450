"""The workspace gate: the only code that touches files for a model.

`workspace` is the entry. To read, `walk` finds a name below the `root`, `files` opens one and `tree` lists
many. To change, under the `lock`: `access` asks the rules, `changes` replaces one entry, `moving` renames
one, and `batch` applies many `items` as one. `store`, `journal` and `undo` keep what a change replaces, and
`undoing` puts it back. `seen` remembers what a model has read, and `host` finds where Python loads code from.
"""

from safetools.gates.workspace.files import File, time_limit, version
from safetools.gates.workspace.items import ABSENT, Applied, Delete, Item, MakeFolder, Write
from safetools.gates.workspace.journal import Change
from safetools.gates.workspace.tree import Folder, Tree
from safetools.gates.workspace.workspace import HostPath, Workspace

__all__ = [
    "ABSENT", "Applied", "Change", "Delete", "File", "Folder", "HostPath", "Item", "MakeFolder",
    "Tree", "Workspace", "Write", "time_limit", "version",
]  # fmt: skip
