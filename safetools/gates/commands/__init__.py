"""The command gate: runs a shell command in the sandbox, on a private copy of a workspace.

`runner` takes a call through its steps. `copies` lends each conversation its `copy`, which `mirror` keeps
equal to what the model may see: `masking` takes secrets out of its files, `shared` searches the dependencies
that are not copied, and `history` rebuilds git's. Afterwards `survey` finds what the command changed, and
`writeback` hands that to `Workspace.apply`.
"""

from safetools.gates.commands.runner import Commands, Outcome
from safetools.gates.commands.settings import CommandSettings

__all__ = ["CommandSettings", "Commands", "Outcome"]
