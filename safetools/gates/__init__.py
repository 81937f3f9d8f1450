"""Gates act. They alone touch files, sockets and processes for a model, and each calls its own guards."""

from safetools.gates import forks  # noqa: F401 (it registers a hook)
