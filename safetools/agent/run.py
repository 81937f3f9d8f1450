"""The loop: ask the model, run its calls, give back the results."""

from __future__ import annotations

import logging
import secrets
from collections.abc import AsyncIterator, Generator, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import to_json

from safetools.agent.budget import Meter
from safetools.agent.driver import Job, Loop, adrive, drive
from safetools.agent.overflow import IMAGE_WEIGHT, Window, is_overflow, may_be_about_images
from safetools.agent.result import Held, History, Reason, RunResult
from safetools.agent.resuming import Claim, take
from safetools.agent.turn import CallFinished, CallStarted, Turn
from safetools.errors import ConfigError
from safetools.providers.base import Json, ProviderError, Reply, encodable
from safetools.providers.clients import Model, Prompt
from safetools.registry import Answer, ApprovalRequest, Conversation
from safetools.registry.threads import OutOfTime

logger = logging.getLogger("safetools")

BYTES_A_TOKEN = 3
"""To estimate tokens if a server reports none. Chinese comes close to this, and English takes fewer."""


class TextDelta(NamedTuple):
    """More of what the model says. It is the model's own text: make it visible before it meets a terminal."""

    text: str


class Finished(NamedTuple):
    """The last event of a run."""

    result: RunResult


Event = TextDelta | CallStarted | CallFinished | Finished


class Resumed(NamedTuple):
    """The pause that a run starts from, and the answers to its requests."""

    held: Held
    answers: Mapping[str, Answer]
    claim: Claim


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
        resumed: Resumed | None = None,
    ) -> None:
        self._model = model
        self._source = source
        self._chat = chat
        self._prompt = prompt
        self._messages = prompt.messages
        self._meter = meter
        self._window = window
        meter.pauses = pause
        self._resumed = resumed
        self._turn = Turn(chat, model.format, resumed.held.calls) if resumed else None
        self._result: RunResult | None = None
        self._loop = self._go()

    def __iter__(self) -> Iterator[Event]:
        try:
            yield from drive(self._loop)
        finally:
            result = self.stop()
        yield Finished(result)

    async def __aiter__(self) -> AsyncIterator[Event]:
        try:
            async for event in adrive(self._loop):
                yield event
        finally:
            result = self.stop()
        yield Finished(result)

    def stop(self) -> RunResult:
        """The result. A run that has not ended, as after Ctrl-C or a `break`, ends here as `cancelled`."""
        self._loop.close()
        return self._result or self._end("cancelled")

    def _go(self) -> Loop:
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
                    if self._can_retry(error):
                        continue
                    self._fail(error)
                    return
                stop = reply.stop
                if stop != "paused" and (stop == "filtered" or not reply.calls):
                    yield from self._turn.run(meter)  # a filtered reply's calls are refused and logged
                    self._end(stop, encodable(reply.text))
                    return
            if meter.pauses and meter.may_call() and (yield from self._pauses(self._turn)):
                return
            yield from self._turn.run(meter)
            messages = self._messages + self._turn.close(vision=self._window.vision)
            # One statement, so that an interrupt finds the turn either open or in the transcript.
            self._messages, self._turn = messages, None
        assert meter.spent is not None
        self._end(meter.spent)

    def _ask(self) -> Generator[Any, Any, Reply]:
        """Make one request, and charge for it. Yields the reply's text as TextDelta events."""
        meter, (system, _, tools) = self._meter, self._prompt
        prompt = Prompt(system, self._messages, tools)
        pieces, apieces = self._model.ask(prompt), self._model.aask(prompt)  # only one is ever started
        next_piece = Job(partial(next, pieces, None), partial(anext, apieces, None), meter.deadline)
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
            images = [data for message in self._messages for data in self._model.format.images(message)]
            sent = _size([*prompt]) + sum(IMAGE_WEIGHT - len(data) for data in images)
            meter.charge_reply(sent // BYTES_A_TOKEN + 1, _size(reply.body) // BYTES_A_TOKEN + 1)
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

    def _can_retry(self, error: Exception) -> bool:
        """Drop the results or images that may have caused a provider's `error`. False if there are none."""
        if is_overflow(error):
            return self._make_room()
        plainer = may_be_about_images(error) and self._window.without_refused_images(self._messages)
        if plainer:
            logger.warning(
                "The provider may have refused an image. A model that takes none needs vision=False."
            )
            self._messages = plainer
        return bool(plainer)

    def _pauses(self, turn: Turn) -> Generator[Any, Any, bool]:
        """End the run as paused and return True, unless every request of `turn` has its answer.

        A pause comes before any call of its turn has run, so the turn is judged the same way when it resumes.
        Raises AlreadyResumed if another run has resumed this turn.
        """
        # The answers are for the resumed turn only. The same call in a later turn is asked about again.
        resumed, self._resumed = self._resumed, None
        requests, answers = turn.requests(), resumed.answers if resumed else {}
        if requests.keys() <= answers.keys():
            if resumed:
                yield from take(resumed.claim, resumed.held.id)
            turn.decide(answers)
            return False
        turn.hold()
        length = len(self._messages) + len(turn.reply)
        pause_id = resumed.held.id if resumed else secrets.token_hex(16)
        held = Held(length, list(turn.calls), self._meter.budget, self._meter.recent, pause_id)
        self._end("approval", pending=tuple(requests.values()), held=held)
        return True

    def _fail(self, error: Exception) -> None:
        if isinstance(error, OutOfTime):
            self._end("seconds")
            return
        reason: Reason = "context_overflow" if is_overflow(error) else "provider_error"
        # Logged for a caller who reads only `.text`. The error's text is left out: it may quote the prompt.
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
        messages = self._messages + (self._turn.close(vision=self._window.vision) if self._turn else [])
        # The state is read after the results, so that it covers every one of them.
        history = History(messages, self._chat.state(), self._model.format.name)
        history._live[self._source] = self._chat
        self._result = RunResult(text, reason, history, self._meter.usage, pending, error, held)
        return self._result


def _size(value: Any) -> int:
    """The bytes of `value` as JSON."""
    return len(to_json(encodable(value), serialize_unknown=True))
