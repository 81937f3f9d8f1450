"""A tool as the registry holds it: checked once, with all that a call needs worked out."""

import inspect
import threading
import time
from collections.abc import Mapping

from safetools.errors import ConfigError
from safetools.guards.arguments.check import ArgumentGuard
from safetools.guards.arguments.schema import takes_free_text
from safetools.guards.flow.rate import RateCounter
from safetools.guards.flow.state import ANYWHERE
from safetools.spec.tool import Tool, unconverted


def _check_signature(tool: Tool, key: str, guard: ArgumentGuard) -> None:
    """Raise ConfigError unless the function in field `key` takes every call that the schema allows."""
    what = "function" if key == "func" else f"{key} function, which gets the arguments by keyword,"
    try:
        signature = inspect.signature(getattr(tool, key))
    except ValueError:  # some built-in functions do not say
        return
    context = [None] if tool.context else []
    try:
        signature.bind_partial(*context, **dict.fromkeys(guard.names))
        signature.bind(*context, **dict.fromkeys(guard.required))
    except TypeError as error:
        raise ConfigError(f"its {what} cannot take every call that its schema allows: {error}") from None
    if guard.takes_extras and not any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
        raise ConfigError(f"its schema allows extra arguments, but its {what} has no **kwargs")


class Entry:
    """A registered tool. Raises ConfigError if its function could not be called as its schema says.

    may_send: the tool is outbound, or declares nothing and takes free text.
    source: what a call adds to the conversation's private sources, if the tool is private.
    writes: it may change something, itself or through a tool that it calls.
    """

    def __init__(self, tool: Tool) -> None:
        self.tool = tool
        self.func = tool.func
        try:
            guard = ArgumentGuard(tool.parameters)
            for key in ("func", "destination", "recipients", "unlogged"):
                if callable(value := getattr(tool, key)):
                    _check_signature(tool, key, guard)
                elif not guard.takes_extras and (unknown := set(value or ()) - set(guard.names)):
                    raise ConfigError(f"{key} names {', '.join(sorted(unknown))}, which its schema does not")
            if inspect.isasyncgenfunction(unconverted(tool.func)):
                raise ConfigError("its function is an async generator. Return the whole result")
            if tool.isolation is not None:
                from safetools.gates.worker import Isolated

                self.func = Isolated(tool.func, tool.isolation)
        except ConfigError as error:
            raise ConfigError(f"The tool {tool.name} cannot be registered: {error}") from None
        self.check = guard.check
        self.writes = "writes" in tool.effects or bool(tool.calls)
        self.undeclared_sender = not tool.declared and takes_free_text(guard.schema)
        self.may_send = "outbound" in tool.effects or self.undeclared_sender
        self.source = None
        if "private" in tool.effects:
            self.source = tool.name if self.undeclared_sender else ANYWHERE
        self.recipients = None
        if tool.recipients is not None:
            from safetools.guards.flow.recipients import Recipients

            self.recipients = Recipients(tool.trusted)
        self.is_async = inspect.iscoroutinefunction(unconverted(self.func))
        self._rate = tool.rate and RateCounter(tool.rate.calls, tool.rate.seconds)
        self._rate_lock = threading.Lock()

    def check_rate(self, conversation: str, labels: Mapping[str, str], *, count: bool) -> None:
        """Raise Refused if the tool's rate allows this conversation no call now. Otherwise `count` one."""
        if self.tool.rate and self._rate:
            key = conversation if self.tool.rate.per is None else labels.get(self.tool.rate.per)
            with self._rate_lock:
                (self._rate.count if count else self._rate.check)(key, time.monotonic())

    def close(self) -> None:
        """Call the tool's `close`, and stop its idle workers if it is isolated."""
        if self.tool.isolation is not None:
            self.func.close()  # type: ignore[attr-defined]
        if self.tool.close is not None:
            self.tool.close()

    def __reduce__(self) -> tuple[type["Entry"], tuple[Tool]]:
        return Entry, (self.tool,)


def check_declared(sender: Entry, reader: Entry) -> None:
    """Raise ConfigError if `sender`, for all that it has declared, could send out what `reader` returns."""
    if sender.undeclared_sender and (reader.source or reader.tool.may_be_private):
        name, other = sender.tool.name, reader.tool.name
        also = "" if reader.tool.declared else f"\n{other} declares none either, and so counts as private."
        raise ConfigError(
            f"The tool {name} takes free text and declares no effects, so it could send out the private data "
            f"that {other} may return. Say what {name} does, as in @tool(effects=[]):\n"
            "  effects=[]                      a pure function: it reads nothing private and sends nothing\n"
            '  effects=["private"]             a reader of private data\n'
            '  effects=["writes", "outbound"]  a sender. Add recipients=["to"] to let honest sends run'
            f"{also}"
        )
