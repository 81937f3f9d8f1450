"""The set of tools that a model may call."""

import contextlib
import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

from safetools import checks
from safetools.errors import ConfigError
from safetools.guards.flow.approval import Approver
from safetools.guards.text.masks import Masks
from safetools.registry.conversation import Conversation
from safetools.registry.entry import Entry, check_declared
from safetools.registry.log import CallLog
from safetools.registry.observers import Observer, Observers
from safetools.spec.tool import Tool


class Registry(Conversation):
    """Holds tools, and is itself one conversation with them. Give each user a `conversation()`.

    approver: is given an ApprovalRequest for each call that needs approval. Without one they are refused.
    log: the path of the call log.
    observers: functions that are given each call's `Decision` and `Outcome`, with secrets masked.
    secrets: values to mask in results and logs.
    policy_hash: written into each line of the log, to say which settings were in force.
    """

    def __init__(
        self,
        tools: Iterable[Tool] = (),
        *,
        approver: Approver | None = None,
        log: str | os.PathLike[str] | None = None,
        observers: Collection[Observer] = (),
        secrets: Iterable[str] = (),
        policy_hash: str | None = None,
    ) -> None:
        masks = Masks()
        self._log = None if log is None else CallLog(checks.path("log", log), masks, policy_hash)
        watching = [*filter(None, [self._log]), *checks.items("observers", observers)]
        super().__init__({}, masks, Observers(watching, masks), approver)
        if isinstance(secrets, str):
            raise ConfigError("secrets must be a list of strings, not one string")
        for secret in secrets:
            self.add_secret(secret)
        for tool in tools:
            self._add(tool)
        for entry in self._entries.values():
            self._check_calls(entry.tool)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the servers, workers and other processes that the tools hold. One's failure spares no other."""
        with contextlib.ExitStack() as stack:
            for entry in self._entries.values():
                stack.callback(entry.close)

    def _is_copy(self) -> bool:
        """Only pickling makes a copy. In a server that forks, each process's registry has its own users."""
        return self._home is None

    def register(self, tool: Tool) -> Tool:
        """Add a tool, or raise ConfigError if it could not be called as its schema says.

        It is also an error if the registry would then hold private data and a tool that may send it unseen.
        """
        if isinstance(tool, Tool):
            self._check_calls(tool)
        return self._add(tool)

    def _check_calls(self, tool: Tool) -> None:
        if missing := sorted(set(tool.calls) - self._entries.keys()):
            known = ", ".join(name for name in self._entries if name != tool.name) or "none"
            raise ConfigError(f"{tool.name} may call {', '.join(missing)}, but the other tools are: {known}")

    def _add(self, tool: Tool) -> Tool:
        if not isinstance(tool, Tool):
            raise checks.wrong("A tool", "a Tool, or a function decorated with @tool", tool)
        if tool.name in self._entries:
            raise ConfigError(f"A tool named {tool.name} is registered already")
        entry = Entry(tool)
        for other in self._entries.values():
            check_declared(entry, other)
            check_declared(other, entry)
        self._masks.in_use |= tool.mask_credentials or tool.masks_itself
        for secret in tool.secrets:
            self.add_secret(secret)
        if tool.protect is not None and self._log is not None:
            tool.protect(self._log.file.path)
        self._entries[tool.name] = entry
        return tool

    def add_secret(self, value: str) -> None:
        """Mask this value from now on, in every conversation."""
        self._masks.add(value)

    def conversation(
        self,
        *,
        private: bool = False,
        approver: Approver | None = None,
        state: Mapping[str, Any] | None = None,
        labels: Mapping[str, str] | None = None,
    ) -> Conversation:
        """A new conversation, or one that goes on from a saved `state()`.

        Pass `private=True` if the prompt itself holds secrets. `labels`, such as whose conversation it is,
        go to the log, observers and approvers, and replace saved ones of the same name.
        Raises ConfigError if `state` is damaged, or a label is not text.
        """
        chat = Conversation(self._entries, self._masks, self._observers, approver or self.approver)
        chat.how_to_ask = self.how_to_ask
        if state is not None:
            chat.id = checks.text("id", state.get("id", chat.id))
            chat.absorb(state)
            chat.labels = checks.table("labels", state.get("labels", {}))
        if labels is not None:
            chat.labels |= checks.table("labels", labels)
        if private:
            chat.mark_private()
        return chat
