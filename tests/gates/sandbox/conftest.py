from testbed.commands import level, project  # noqa: F401
