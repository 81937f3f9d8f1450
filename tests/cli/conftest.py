from testbed.tree import tree  # noqa: F401
