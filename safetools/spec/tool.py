"""What a tool is."""

from __future__ import annotations

import copy
import functools
import importlib
import re
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from safetools import checks
from safetools.errors import ConfigError
from safetools.spec.result import ToolResult

if TYPE_CHECKING:
    from safetools.guards.flow.state import Destination
    from safetools.spec.isolation import Isolation

__all__ = ["EFFECTS", "MAX_CHARS", "Context", "Rate", "Tool", "ToolResult", "tool", "unconverted"]

EFFECTS = ("private", "writes", "outbound")
MAX_CHARS = 2_000

# The names that every provider takes.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class _Undeclared(frozenset[str]):
    """The effects of a tool that declares none. A type of its own, to survive `replace` and pickling."""


class Context(NamedTuple):
    """The first argument of `func` and `destination`, for a tool that sets `context=True`."""

    memory: dict[str, Any]
    """This tool's scratch space in this conversation. Threads share it, and it is never saved."""

    destination: Destination | None = None
    """Where this call was cleared to send. None: nothing may leave."""

    call: Any = None
    """For a tool that lists others in `calls`: `call(name, arguments)` gives one's ToolResult.

    It is a `registry.nested.NestedCalls`, which has the options.
    """


@dataclass(frozen=True)
class Rate:
    """At most `calls` calls of a tool in any `seconds`, for each conversation.

    per: count for each value of this label instead. Conversations that lack the label share one count.
    """

    calls: int
    seconds: float = 60
    per: str | None = None

    def __post_init__(self) -> None:
        checks.integer("calls", self.calls)
        checks.seconds("seconds", self.seconds)
        if self.per is not None:
            checks.text("per", self.per)


def unconverted(func: Callable[..., Any]) -> Callable[..., Any]:
    """The host's own function, if `@tool` has wrapped it in a `hints.Converting`, and otherwise `func`."""
    # Importing `hints` is slow, and until it has been imported nothing can be a Converting.
    converting: Any = getattr(sys.modules.get("safetools.spec.hints"), "Converting", ())
    return func.function if isinstance(func, converting) else func


@dataclass(frozen=True)
class Tool:
    """A function that a model may call. `func` gets the validated arguments by keyword.

    effects: any of `private` (returns private data), `writes` and `outbound` (sends data elsewhere).
        Left out, the tool counts as private and writing, and as a sender too if it takes free text.
    recipients: for an outbound tool, the arguments that say who gets the message, or a function that takes
        the arguments by keyword and returns a list. A call to known recipients needs no approval.
    trusted: recipients that may always be sent to: patterns such as "*@corp.example", or a function of one.
    may_be_private: the tool is not private, but a gate that it uses may find one of its results to be.
    mask_credentials: mask what has the shape of a credential in its results, as the file tools do.
    masks_itself: the function masks secrets before it cuts any text, as the built-in tools do.
    secrets: values that a registry masks once it holds this tool.
    max_chars: where the result is cut. A tool that pages declares a budget that holds a page.
    approval: ask the approver before every call.
    unlogged: arguments that the call log holds only as lengths, such as a file's content.
    destination: for an outbound tool, maps the arguments to where the call would send them, or to None
        if it would send nothing. Without it, no call of the tool is exempt from the flow guard.
    context: pass a `Context` first, to `func`, `destination` and `recipients`.
    isolation: run `func` in a confined worker process.
    protect: for a tool that opens files, is given the absolute path of the call log when it is registered.
    calls: the names of the registry's other tools that `func` may call, through `Context.call`.
    rate: how often it may be called.
    close: frees what the tool holds, such as processes. `Registry.close` calls it.

    Raises ConfigError for a wrong field, or for two that contradict each other.
    """

    name: str
    description: str
    parameters: Mapping[str, Any]
    func: Callable[..., Any]
    _: KW_ONLY
    effects: Collection[str] = _Undeclared({"private", "writes"})
    recipients: Collection[str] | Callable[..., Collection[object]] | None = None
    trusted: Collection[str] | Callable[[str], bool] = ()
    may_be_private: bool = False
    mask_credentials: bool = False
    masks_itself: bool = False
    secrets: Collection[str] = field(default=(), repr=False)
    max_chars: int = MAX_CHARS
    approval: bool = False
    unlogged: Collection[str] = ()
    destination: Callable[..., Destination | None] | None = None
    context: bool = False
    isolation: Isolation | None = None
    protect: Callable[[str], None] | None = None
    calls: Collection[str] = ()
    rate: Rate | None = None
    close: Callable[[], object] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            expected = "1 to 64 ASCII letters, digits, _ or -, and start with a letter or _"
            raise checks.wrong("A tool's name", expected, self.name)
        checks.text(f"The description of {self.name}", self.description)
        if not callable(self.func):
            raise checks.wrong(f"The func of {self.name}", "callable", self.func)
        effects = frozenset(
            checks.choice("each entry of effects", effect, EFFECTS)
            for effect in checks.items("effects", self.effects)
        )
        if self.declared:
            object.__setattr__(self, "effects", effects)
        checks.integer("max_chars", self.max_chars, minimum=200)
        checks.flag("approval", self.approval)
        checks.texts("unlogged", self.unlogged)
        for key in ("may_be_private", "mask_credentials", "masks_itself"):
            checks.flag(key, getattr(self, key))
        if isinstance(self.secrets, str):
            raise ConfigError("secrets must be a list of strings, not one string")
        self._check_sending()
        if self.context and self.isolation is not None:
            raise ConfigError(f"{self.name} cannot take a context: it runs in another process")
        if checks.texts("calls", self.calls) and not self.context:
            raise ConfigError(f"{self.name} has calls, so it needs context=True to make them")
        if self.calls:  # `context.call` blocks, and would stop the event loop
            checks.blocking_function(f"With calls, the func of {self.name}", unconverted(self.func))
        if self.close is not None:
            checks.blocking_function("close", self.close)
        if self.name in self.calls:
            raise ConfigError(f"{self.name} cannot call itself")
        if self.rate is not None and not isinstance(self.rate, Rate):
            raise checks.wrong("rate", "a Rate, such as Rate(10, seconds=60)", self.rate)

    def _check_sending(self) -> None:
        for key, value in (("a destination", self.destination), ("recipients", self.recipients)):
            if value is not None and "outbound" not in self.effects:
                raise ConfigError(f'{self.name} has {key}, so its effects must include "outbound"')
        if not callable(self.trusted):
            checks.texts("trusted", self.trusted)
        if self.recipients is None:
            if self.trusted:
                raise ConfigError(f"{self.name} has trusted, so it needs recipients to say who gets a call")
        elif self.destination is not None:
            raise ConfigError(f"{self.name} can have a destination or recipients, but not both")
        elif not callable(self.recipients) and not checks.texts("recipients", self.recipients):
            raise checks.wrong("recipients", "the names of one or more arguments", self.recipients)

    @property
    def declared(self) -> bool:
        """Whether `effects` was given."""
        return not isinstance(self.effects, _Undeclared)

    def declaration(self) -> dict[str, Any]:
        """The tool as OpenAI's Chat Completions declares one. The schema is a copy."""
        function = {"name": self.name, "description": self.description}
        return {
            "type": "function",
            "function": {**function, "parameters": copy.deepcopy(dict(self.parameters))},
        }

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the function as Python would, with no guard, so that `@tool` leaves it usable."""
        return unconverted(self.func)(*args, **kwargs)

    def __getstate__(self) -> dict[str, Any]:
        # Pickle finds a function by its name, and under `@tool` that name now holds a Tool.
        module, name = getattr(self.func, "__module__", ""), getattr(self.func, "__qualname__", "")
        holder = getattr(sys.modules.get(module), name, None)
        decorated = isinstance(holder, Tool) and holder.func is self.func
        return {**vars(self), "func": (module, name)} if decorated else vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(state["func"], tuple):
            module, name = state["func"]
            vars(self)["func"] = getattr(importlib.import_module(module), name).func


@overload
def tool(func: Callable[..., Any], /, **options: Any) -> Tool: ...
@overload
def tool(**options: Any) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(func: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a Tool from a function's name, type hints and docstring. `options` are Tool's own fields."""
    if func is None:
        return functools.partial(tool, **options)
    from safetools.spec.hints import describe  # pydantic is slow to import

    return Tool(**{**describe(func, skip_first=options.get("context", False)), **options})
