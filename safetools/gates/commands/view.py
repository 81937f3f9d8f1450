"""What may be seen of a workspace under one set of rules and masks.

All conversations' copies are made from it.
"""

from collections.abc import Sequence

from safetools.gates.commands.history import History
from safetools.gates.commands.masking import Masking
from safetools.gates.commands.shared import Shared
from safetools.gates.sandbox.plan import Grant, SandboxLevel
from safetools.gates.workspace.root import Root
from safetools.guards.path.rules import Rules


class View:
    """When a path is protected or a secret registered, a new View replaces this one, and so do new copies.

    `system` are the grants outside the workspace, and `path` the PATH by which git is found.
    """

    def __init__(
        self,
        root: Root,
        rules: Rules,
        masking: Masking,
        level: SandboxLevel,
        system: Sequence[Grant],
        path: str,
    ) -> None:
        self.root, self.rules, self.masking, self.level, self.system = root, rules, masking, level, system
        self.shared = Shared(root.real, rules, masking)
        self.history = History(root.real, rules, masking, level, system, path)

    def real_path(self, path: str) -> str:
        return f"{self.root.real}/{path}"
