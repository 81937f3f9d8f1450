from testbed.code import coder  # noqa: F401
from testbed.tree import tree  # noqa: F401
