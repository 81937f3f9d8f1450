"""A tool as the registry holds it: checked once, with all that a call needs worked out."""

import inspect
from collections.abc import Callable
from typing import Any

from safetools.errors import ConfigError
from safetools.guards.arguments import ArgumentGuard
from safetools.tool import Tool


def _check_signature(tool: Tool, func: Callable[..., Any], guard: ArgumentGuard) -> None:
    """The function must take the fewest arguments that the schema allows, and the most."""
    try:
        signature = inspect.signature(func)
    except ValueError:  # some built-in functions do not say
        return
    context = [None] if tool.context else []
    try:
        signature.bind_partial(*context, **dict.fromkeys(guard.names))
        signature.bind(*context, **dict.fromkeys(guard.required))
    except TypeError as error:
        raise ConfigError(f"its function cannot take every call that its schema allows: {error}") from None
    if guard.takes_extras and not any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
        raise ConfigError("its schema allows extra arguments, but its function has no **kwargs")


class Entry:
    def __init__(self, tool: Tool) -> None:
        self.tool = tool
        self.func = tool.func
        try:
            guard = ArgumentGuard(tool.parameters)
            for func in filter(None, (tool.func, tool.destination)):
                _check_signature(tool, func, guard)
            if not guard.takes_extras and (unknown := set(tool.unlogged) - set(guard.names)):
                raise ConfigError(f"unlogged names {', '.join(sorted(unknown))}, which its schema does not")
            if inspect.isasyncgenfunction(getattr(tool.func, "function", tool.func)):
                raise ConfigError("its function is an async generator. Return the whole result")
            if tool.isolation is not None:
                from safetools.gates.worker import Isolated

                self.func = Isolated(tool.func, tool.isolation)
        except ConfigError as error:
            raise ConfigError(f"The tool {tool.name} cannot be registered: {error}") from None
        self.check = guard.check
        self.private = "private" in tool.effects
        self.writes = "writes" in tool.effects
        self.outbound = "outbound" in tool.effects
        self.is_async = inspect.iscoroutinefunction(getattr(self.func, "function", self.func))

    def __reduce__(self) -> tuple[type["Entry"], tuple[Tool]]:
        return Entry, (self.tool,)
