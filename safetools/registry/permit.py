"""Putting one call to the flow guard: when it is prepared, and again as it runs."""

import contextlib
import copy
import dataclasses
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any

from safetools.errors import Refused
from safetools.guards.flow.approval import ApprovalRequest, check_answer, trusts
from safetools.guards.flow.state import Destination, Flow, Verdict
from safetools.registry.entry import Entry
from safetools.registry.state import ConversationState
from safetools.spec.tool import Context

_COUNTED = (Verdict.USER_URL, Verdict.LINK)


class Permit:
    """The decision on a call that may send, or whose tool always asks.

    destination: where the call may send, once `request` is approved. None: nowhere, or the tool does not say.
    verdict: the flow guard's, if the call has a destination.
    request: what must be approved first, if anything.
    """

    def __init__(
        self,
        chat: ConversationState,
        entry: Entry,
        arguments: dict[str, Any],
        stranded: bool,
        sources: Collection[str] | None,
    ) -> None:
        self._chat, self._entry, self._arguments = chat, entry, arguments
        self.destination: Destination | None = None
        self.verdict: Verdict | None = None
        self.request: ApprovalRequest | None = None
        tool = entry.tool
        recipients: tuple[str, ...] = ()
        link = None
        flow = chat.flow if sources is None else dataclasses.replace(chat.flow, sources=set(sources))
        if tool.destination is not None:
            self._judge_destination(flow)
            if stranded and self.verdict in _COUNTED:  # the original would never learn of the download
                self.verdict = Verdict.HELD
            held = self.verdict is Verdict.HELD
        elif entry.recipients is not None:
            recipients, link = self._judge_message()
            held = bool(recipients or link)
        else:
            # An undeclared tool counts as private too, but its own results are no reason to hold it.
            held = entry.may_send and not flow.sources <= {tool.name}
        if held or tool.approval:
            reason: Any = "flow" if held else "tool"
            self.request = ApprovalRequest(
                tool.name,
                copy.deepcopy(arguments),
                reason,
                self.destination,
                chat.id,
                recipients,
                link,
                dict(chat.labels),
            )

    def _ask_tool(self, function: Callable[..., Any] | None) -> Any:
        assert function is not None
        tool = self._entry.tool
        context = [Context(self._chat._memory.setdefault(tool.name, {}))] if tool.context else []
        return function(*context, **self._arguments)

    def _judge_destination(self, flow: Flow) -> None:
        destination = self._ask_tool(self._entry.tool.destination)
        self.verdict = Verdict.CACHED if destination is None else flow.judge(destination)
        self.destination = None if self.verdict is Verdict.CACHED else destination

    def _judge_message(self) -> tuple[tuple[str, ...], str | None]:
        """The recipients that nobody has named, and a link that the user did not write."""
        from safetools.guards.flow import links, recipients

        declared, flow = self._entry.tool.recipients, self._chat.flow
        assert declared is not None and self._entry.recipients is not None
        values = [self._ask_tool(declared)] if callable(declared) else map(self._arguments.get, declared)
        if not (everyone := recipients.listed(values)):
            return (), None
        unknown = self._entry.recipients.unknown(everyone, flow)
        return unknown, links.unknown_link(self._arguments, set(everyone), flow)

    def check(self, answer: object) -> None:
        """Raise Refused unless the call needs no approval, or `answer` gives it."""
        if self.request is not None:
            check_answer(self.request, answer, self._chat.flow, self._chat.how_to_ask)

    def remember(self, answer: object) -> None:
        """Trust the call's origin or recipients from now on, if the approver said so."""
        if self.request is not None and trusts(answer):
            from safetools.guards.flow.words import fold

            self._chat.flow.trusted_recipients.update(map(fold, self.request.recipients))
            if self.destination is not None:
                self._chat.flow.trusted_origins.add(self.destination.origin)

    @contextlib.contextmanager
    def used(self, wait: bool) -> Iterator[None]:
        """Count the download that the block makes, if it is one that counts. Raises Refused if none is left.

        All the calls of a turn are judged before any runs, so several may hold a permit for one download.
        They take turns, and each is judged again: the first downloads, and the others find its page cached.
        `wait` is false on an event loop, which must not block.
        """
        if self.verdict not in _COUNTED or self.destination is None:
            yield
            return
        lock = self._chat._downloads.setdefault(self.destination.url, threading.Lock())
        if not lock.acquire(wait):
            raise _used_up()
        try:
            self._judge_destination(self._chat.flow)
            if self.verdict is Verdict.HELD or (
                self.verdict in _COUNTED and not self._chat.flow.spend(self.destination, self.verdict)
            ):
                raise _used_up()
            yield
        finally:
            lock.release()


def _used_up() -> Refused:
    return Refused(
        "Another call has just used the last download that this URL had without approval. Nothing was sent.",
        "flow.used_up",
    )
