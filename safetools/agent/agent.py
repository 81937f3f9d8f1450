"""The agent: which conversation a run belongs to, and what it starts from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from safetools import checks
from safetools.agent.budget import Budget, Meter, Recent, Usage
from safetools.agent.overflow import MAX_HISTORY_BYTES, Window
from safetools.agent.result import History, RunResult
from safetools.agent.resuming import Claim, claim_in_process
from safetools.agent.run import Resumed, Run
from safetools.errors import ConfigError
from safetools.providers.base import Json, as_dict, encodable, text_of
from safetools.providers.clients import FunctionModel, Model, Prompt
from safetools.registry import Answer, Conversation, Registry
from safetools.spec.tool import Tool

Content = str | list[Json] | None
Past = History | RunResult | Iterable[Any] | None
Saved = RunResult | str | bytes


class Agent:
    """Asks a model and runs its calls, until it answers or a budget ends. It may serve many runs at once.

    model: a client such as `OpenAIChat`, or a function of `(messages, tools)`.
    tools: a Registry, and each run without a history is a new conversation; or one Conversation for all runs.
    system: the system prompt. It is no part of the history.
    pause_for_approval: end the run at a call that needs approval, to `resume` it later, and ask no approver.
    claim_resume: is given the id of a pause that is about to resume, and returns True only the first time.
        The default remembers ids in this process. Several processes need one that uses a shared store.
    max_history_bytes: how much of tool results the history may hold. Past that, or when the provider finds a
        request too long, the oldest give way to a note. With None, none is dropped for its size.

    Raises ConfigError for a wrong argument. A provider's or a tool's failure is never raised.
    """

    def __init__(
        self,
        model: Model | Callable[[list[Json], list[Json]], Any],
        tools: Conversation,
        *,
        system: str | None = None,
        budget: Budget | None = None,
        pause_for_approval: bool = False,
        claim_resume: Claim = claim_in_process,
        max_history_bytes: int | None = MAX_HISTORY_BYTES,
    ) -> None:
        if not isinstance(model, Model) and not callable(model):
            raise checks.wrong("model", 'a client such as OpenAIChat("name"), or a function', model)
        if not isinstance(tools, Conversation):
            raise checks.wrong("tools", "a Registry, or one of its conversations", tools)
        if not isinstance(budget, Budget | None):
            raise checks.wrong("budget", "a Budget, such as Budget(steps=10)", budget)
        if not callable(claim_resume):
            raise checks.wrong("claim_resume", "a function of a pause's id", claim_resume)
        if max_history_bytes is not None:
            checks.integer("max_history_bytes", max_history_bytes)
        self._max_history_bytes = max_history_bytes
        self._model = model if isinstance(model, Model) else FunctionModel(model)
        self._source = tools
        self._system = checks.text("system", system) if system else None
        self._budget = budget or Budget()
        self._pause = checks.flag("pause_for_approval", pause_for_approval)
        self._claim = claim_resume
        self._declared: tuple[list[Tool], list[Json]] = [], []

    def run(self, prompt: Content = None, *, history: Past = None) -> RunResult:
        """Answer `prompt`, which the user wrote. With a history alone, go on from where it stopped."""
        return _finish(self._start(prompt, history))

    async def arun(self, prompt: Content = None, *, history: Past = None) -> RunResult:
        """`run` for async code."""
        return await _afinish(self._start(prompt, history))

    def stream(self, prompt: Content = None, *, history: Past = None) -> Run:
        """`run` as events, for `for` or `async for`."""
        return self._start(prompt, history)

    def resume(self, paused: Saved, answers: Mapping[str, Answer]) -> RunResult:
        """Go on with a paused run, or its JSON. `answers` maps the `digest` of each request to an answer.

        Raises AlreadyResumed if the run was resumed before, and ConfigError if it is not paused.
        """
        return _finish(self._resume(paused, answers))

    async def aresume(self, paused: Saved, answers: Mapping[str, Answer]) -> RunResult:
        """`resume` for async code."""
        return await _afinish(self._resume(paused, answers))

    def stream_resume(self, paused: Saved, answers: Mapping[str, Answer]) -> Run:
        """`resume` as events. AlreadyResumed is raised when they are iterated."""
        return self._resume(paused, answers)

    def _start(self, content: Content, past: Past) -> Run:
        history = _as_history(past)
        messages = [as_dict(message) for message in history.messages]
        if not isinstance(content, str | list | None) or not (content or messages):
            raise checks.wrong("prompt", "what the user wrote, unless there is a history", content)
        if isinstance(content, list) and any("role" in as_dict(part) for part in content):
            raise ConfigError("prompt is the content of one message. Pass a list of messages as history")
        chat = self._conversation(history)
        unread = len(messages) if history.state is not None else 0
        if content:
            messages.append({"role": "user", "content": encodable(content)})
        for message in messages[unread:]:
            if self._model.format.is_users(message):
                chat.trust_words(text_of(message.get("content"), "\n"))
        prompt = Prompt(self._system, messages, self._schemas())
        meter = Meter(self._budget, Usage(), Recent())
        return Run(self._model, self._source, chat, prompt, meter, self._window(), self._pause)

    def _resume(self, saved: Saved, answers: Mapping[str, Answer]) -> Run:
        paused = saved if isinstance(saved, RunResult) else RunResult.from_json(saved)
        held = paused._held
        if held is None:
            raise ConfigError(f"This run is not paused: it ended with {paused.reason}. Pass it as history")
        if not isinstance(answers, Mapping):
            raise checks.wrong("answers", "a dict such as {request.digest: True}", answers)
        chat = self._conversation(paused.history)
        prompt = Prompt(self._system, paused.messages[: held.length], self._schemas())
        meter = Meter(held.budget, replace(paused.usage), replace(held.recent))
        resumed = Resumed(held, dict(answers), self._claim)
        return Run(self._model, self._source, chat, prompt, meter, self._window(), True, resumed)

    def _window(self) -> Window:
        return Window(self._model.format, self._max_history_bytes, self._model.vision)

    def _conversation(self, history: History) -> Conversation:
        """The conversation for a run that goes on from `history`. Raises ConfigError for another format's."""
        if history.format not in (None, self._model.format.name):
            raise ConfigError(
                f"This history is in the {history.format} format, not {self._model.format.name}"
            )
        chat = source = self._source
        if isinstance(source, Registry):
            # Only the first run gets the live conversation: two branches must not see each other's state.
            live = history._live.pop(source, None)
            chat = live or source.conversation(state=history.state)
            chat.approver = source.approver
        if history.state is not None:
            chat.absorb(history.state)
            chat.labels = {**checks.table("labels", history.state.get("labels", {})), **chat.labels}
        # Private data that the host read through the registry itself may be in the prompt.
        chat.flow.sources |= source.flow.sources
        if history.messages and history.state is None:
            chat.mark_private()
        return chat

    def _schemas(self) -> list[Json]:
        """The tools as the model is offered them, worked out again only when one has been registered."""
        tools, declared = self._source.tools, self._declared
        if tools != declared[0]:
            declared = self._declared = tools, self._model.format.schemas(tools, self._model.strict)
        return declared[1]


def _as_history(past: Past) -> History:
    if isinstance(past, RunResult):
        return past.history
    if isinstance(past, str | bytes | Mapping):
        raise ConfigError("history must be a result, its history, or a list. RunResult.from_json opens JSON")
    return past if isinstance(past, History) else History(list(past or ()))


def _finish(run: Run) -> RunResult:
    for _ in run:
        pass
    return run.stop()


async def _afinish(run: Run) -> RunResult:
    async for _ in run:
        pass
    return run.stop()
