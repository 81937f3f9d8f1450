"""Importing the SDKs that a plain install leaves out."""

import importlib
from types import ModuleType

from safetools.errors import ConfigError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it.

    The advice never names a bare package: whoever holds that name on PyPI would get to run their code.
    """
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        # If something else is missing, the SDK is there but broken, and its own error says more.
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise ConfigError(
            f"This needs the {extra} extra, which is not installed. In a checkout of safetools, run: "
            f"pip install '.[{extra}]'  Or from git: pip install 'safetools[{extra}] @ git+<repository URL>'"
        ) from None
