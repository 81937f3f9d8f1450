"""Dropping compiled patterns in a forked child.

RE2 holds a mutex while it matches. If another thread was matching at the fork, the child's copy of that
pattern stays locked for ever, so the child must compile its own.
"""

import os
import sys
from collections.abc import Callable


def in_each_child(forget: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=forget)


def _forget_shared_patterns() -> None:
    """Only what has been imported can have compiled anything."""
    if re2 := sys.modules.get("re2"):
        re2.purge()
    if shapes := sys.modules.get("safetools.guards.text.shapes"):
        shapes.forget_patterns()


in_each_child(_forget_shared_patterns)
