"""The loop: ask the model, run its calls, give back the results."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Generator, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import to_json

from safetools.agent.budget import Meter
from safetools.agent.driver import Effect, OutOfTime, Steps, adrive, drive
from safetools.agent.overflow import Window, is_overflow
from safetools.agent.result import Held, History, Reason, RunResult
from safetools.agent.turn import CallFinished, CallStarted, Turn
from safetools.errors import ConfigError
from safetools.providers.base import Json, ProviderError, Reply, ToolCall, encodable
from safetools.providers.clients import Model, Prompt
from safetools.registry import Answer, ApprovalRequest, Conversation

logger = logging.getLogger("safetools")

BYTES_A_TOKEN = 3
"""For a server that reports no usage. Chinese comes close to this, and English takes fewer tokens."""


class TextDelta(NamedTuple):
    """More of what the model says. It is the model's own text: make it visible before it meets a terminal."""

    text: str


class Finished(NamedTuple):
    result: RunResult


Event = TextDelta | CallStarted | CallFinished | Finished


class Run:
    """One run, as events. It goes on only while it is iterated, once, with `for` or `async for`."""

    def __init__(
        self,
        model: Model,
        source: Conversation,
        chat: Conversation,
        prompt: Prompt,
        meter: Meter,
        window: Window,
        pause: bool,
        resumed: tuple[Sequence[ToolCall], Mapping[str, Answer]] | None = None,
    ) -> None:
        self._model = model
        self._source = source
        self._chat = chat
        self._prompt = prompt
        self._messages = prompt.messages
        self._meter = meter
        self._window = window
        self._pause = pause
        self._turn: Turn | None = None
        self._result: RunResult | None = None
        self._answers: Mapping[str, Answer] = {}
        if resumed is not None:
            calls, self._answers = resumed
            self._turn = Turn(chat, model.format, calls)
        self._steps = self._loop()

    def __iter__(self) -> Iterator[Event]:
        try:
            yield from drive(self._steps)
        finally:
            result = self.stop()
        yield Finished(result)

    async def __aiter__(self) -> AsyncIterator[Event]:
        try:
            async for event in adrive(self._steps):
                yield event
        finally:
            result = self.stop()
        yield Finished(result)

    def stop(self) -> RunResult:
        """The result. A run that has not ended, as after Ctrl-C or a `break`, ends here as `cancelled`."""
        self._steps.close()
        return self._result or self._end("cancelled")

    def _loop(self) -> Steps:
        meter = self._meter
        meter.start()
        used_ids = self._model.format.call_ids(self._messages)
        while self._turn is not None or meter.may_ask():
            if self._turn is None:
                try:
                    self._messages = self._window.fit(self._messages)
                    reply = yield from self._ask()
                    if reply.stop == "context_overflow" and self._make_room():
                        continue
                    self._turn = Turn.of_reply(self._chat, self._model.format, reply, used_ids)
                except ConfigError:
                    raise
                except Exception as error:
                    if is_overflow(error) and self._make_room():
                        continue
                    self._fail(error)
                    return
                stop = reply.stop
                if stop != "paused" and (stop == "filtered" or not reply.calls):
                    yield from self._turn.steps(meter)  # any calls are refused, and logged as that
                    self._end(stop, encodable(reply.text))
                    return
            if self._pause and meter.may_call() and self._waits(self._turn):
                return
            yield from self._turn.steps(meter)
            # One statement, so that an interrupt finds the turn either open or in the transcript.
            self._messages, self._turn = self._messages + self._turn.close(), None
        assert meter.spent is not None
        self._end(meter.spent)

    def _ask(self) -> Generator[Any, Any, Reply]:
        meter, (system, _, tools) = self._meter, self._prompt
        prompt = Prompt(system, self._messages, tools)
        pieces, apieces = self._model.ask(prompt), self._model.aask(prompt)  # only one is ever started
        next_piece = Effect(partial(next, pieces, None), partial(anext, apieces, None), meter.deadline)
        meter.usage.steps += 1
        response: Json = {}
        streamed = False
        while (piece := (yield next_piece)) is not None:
            if isinstance(piece, str):
                streamed = True
                yield TextDelta(piece)
            else:
                response = piece
        try:
            reply = self._model.format.read(response)
        except (LookupError, TypeError, AttributeError) as error:
            raise ProviderError(f"The reply is not in the {self._model.format.name} format") from error
        if reply.input_tokens or reply.output_tokens or meter.budget.tokens is None:
            meter.charge_reply(reply.input_tokens, reply.output_tokens)
        else:
            meter.charge_reply(
                _estimate_tokens([system, self._messages, tools]), _estimate_tokens(reply.body)
            )
        if reply.stop == "provider_error":
            raise ProviderError(f"The reply ended with the finish reason {reply.finish_reason!r}")
        if reply.text and not streamed:
            yield TextDelta(reply.text)
        return reply

    def _make_room(self) -> bool:
        """Drop results after the provider found the transcript too long. False if none can go."""
        shorter = self._window.shrink(self._messages)
        self._messages = shorter or self._messages
        return shorter is not None

    def _waits(self, turn: Turn) -> bool:
        """Pause unless every request has its answer. Nothing has run, so the turn is judged alike later."""
        requests, answers = turn.requests(), self._answers
        self._answers = {}  # they are for this turn: the same call in a later one is asked about again
        if requests.keys() <= answers.keys():
            turn.decide(answers)
            return False
        turn.hold()
        length = len(self._messages) + len(turn.reply)
        held = Held(length, list(turn.calls), self._meter.budget, self._meter.recent)
        self._end("approval", pending=tuple(requests.values()), held=held)
        return True

    def _fail(self, error: Exception) -> None:
        if isinstance(error, OutOfTime):
            self._end("seconds")
            return
        reason: Reason = "context_overflow" if is_overflow(error) else "provider_error"
        # A caller who reads only `.text` would otherwise see nothing. The error's text may quote the prompt.
        logger.warning("The run ended with %s (%s). See RunResult.error.", reason, type(error).__name__)
        self._end(reason, error=error)

    def _end(
        self,
        reason: Reason,
        text: str = "",
        pending: tuple[ApprovalRequest, ...] = (),
        error: Exception | None = None,
        held: Held | None = None,
    ) -> RunResult:
        self._meter.stop()
        messages = self._messages + (self._turn.close() if self._turn else [])
        # The state is read after the results, so that it covers every one of them.
        history = History(messages, self._chat.state(), self._model.format.name)
        history._live[self._source] = self._chat
        self._result = RunResult(text, reason, history, self._meter.usage, pending, error, held)
        return self._result


def _estimate_tokens(value: Any) -> int:
    return len(to_json(encodable(value), serialize_unknown=True)) // BYTES_A_TOKEN + 1
