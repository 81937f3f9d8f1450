"""The workspace gate: the only code that touches files for a model.

`walk` finds a name below the root, `files` reads one, `changes` replaces or renames one, `tree` lists many,
`moving` checks a move, `store`, `undo` and `journal` keep what a change replaces, `seen` remembers what a
model has read, `host` asks where Python finds code, and `workspace` puts them together.
"""

from safetools.gates.workspace.files import Deadline, File
from safetools.gates.workspace.journal import Change
from safetools.gates.workspace.tree import Folder, Tree
from safetools.gates.workspace.workspace import HostPath, Workspace

__all__ = ["Change", "Deadline", "File", "Folder", "HostPath", "Tree", "Workspace"]
