"""The models that an agent can ask. Each SDK is imported when its first client is built."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from safetools import checks
from safetools.errors import ConfigError
from safetools.extras import require
from safetools.providers.base import Format, Json, as_dict
from safetools.providers.formats import FORMATS
from safetools.providers.keys import client_arguments
from safetools.registry import threads

# The agent sets these options itself.
_OWN_OPTIONS = ("messages", "input", "tools", "system", "instructions", "n", "background")
# These options keep history on the server, which would carry private data past the next run's flow guard.
_STATEFUL_OPTIONS = ("previous_response_id", "conversation", "thread", "container")


class Prompt(NamedTuple):
    """All that one request sends."""

    system: str | None
    messages: list[Json]
    tools: list[Json]


class Model(ABC):
    """A model that an agent can ask, in one format."""

    format: Format
    strict = False
    vision = True

    @abstractmethod
    def ask(self, prompt: Prompt) -> Iterator[str | Json]:
        """Yield the reply's text as it arrives, if it is streamed, and then the whole response."""

    @abstractmethod
    def aask(self, prompt: Prompt) -> AsyncIterator[str | Json]:
        """`ask` for async code."""


class FunctionModel(Model):
    """`function(messages, tools)` returns text, a Chat Completions message, or a whole completion.

    It is sent no images if its attribute `vision` is False.
    """

    format = FORMATS["openai-chat"]

    def __init__(self, function: Callable[[list[Json], list[Json]], Any]) -> None:
        self._function = function
        self.vision = getattr(function, "vision", True)

    def _call(self, prompt: Prompt) -> Any:
        messages = self.format.request(prompt.system, prompt.messages, False)["messages"]
        return self._function(messages, prompt.tools)

    def ask(self, prompt: Prompt) -> Iterator[Json]:
        reply = self._call(prompt)
        yield _as_response(threads.wait_for(reply) if hasattr(reply, "__await__") else reply)

    async def aask(self, prompt: Prompt) -> AsyncIterator[Json]:
        is_async = inspect.iscoroutinefunction(self._function)
        reply = self._call(prompt) if is_async else await threads.in_thread(self._call, prompt)
        yield _as_response(await reply if hasattr(reply, "__await__") else reply)


def _as_response(reply: Any) -> Json:
    return {"content": reply} if isinstance(reply, str) else as_dict(reply)


class _SdkModel(Model):
    _sdk: str
    _client_class: str
    _create: Callable[[Any], Callable[..., Any]]

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: Any = None,
        strict: bool = False,
        stream: bool = True,
        vision: bool = True,
        **options: Any,
    ) -> None:
        """Raises ConfigError if the SDK or a key is missing, or an option is unknown or not allowed.

        api_key: the key for `base_url`. The one in the environment goes only to the provider.
        client: your own SDK client, sync or async, in place of `base_url` and `api_key`.
        strict: offer the tools in the provider's strict mode.
        stream: False for a server that cannot stream. Otherwise every request streams, also in `Agent.run`:
            Anthropic's SDK insists on it for a large `max_tokens`, and Qwen3 for thinking.
        vision: False for a model that takes no images. It is then told each image's type and size.
        options: the keywords of the SDK's own `create`, such as `temperature`, checked against its signature.
        """
        self.model = checks.text("model", model)
        self.strict = checks.flag("strict", strict)
        self._stream = checks.flag("stream", stream)
        self.vision = checks.flag("vision", vision)
        self._options = options
        for name in (*_OWN_OPTIONS, *_STATEFUL_OPTIONS):
            if name in self._options or name in (self._options.get("extra_body") or ()):
                raise ConfigError(f"{name} cannot be an option: the agent keeps the transcript and sends it")
        self._arguments: Json | None = None
        self._per_loop: dict[object, tuple[Any, object]] = {}
        if client is None:
            self._arguments = client_arguments(self._sdk, base_url, api_key)
            client = self._build(self._client_class)
        elif base_url is not None or api_key is not None:
            raise ConfigError("Give either client, or base_url and api_key")
        try:
            inspect.signature(self._create(client)).bind_partial(**options)
        except AttributeError:
            raise ConfigError(f"client must be one of the {self._sdk} SDK's clients") from None
        except TypeError as error:
            raise ConfigError(f"The SDK {error}. A field that it does not know goes in extra_body") from None
        self._client = client
        self._is_async = inspect.iscoroutinefunction(getattr(client, "close", None))

    def _build(self, class_name: str) -> Any:
        client_class = getattr(require(self._sdk, self._sdk), class_name)
        try:
            return client_class(**(self._arguments or {}))
        except Exception as error:
            advice = f"Set {self._sdk.upper()}_API_KEY, or give the base URL of a server that needs no key"
            raise ConfigError(f"The {self._sdk} client cannot be built. {advice}. ({error})") from None

    def _request(self, prompt: Prompt) -> Json:
        request = {**self.format.request(prompt.system, prompt.messages, self._stream), **self._options}
        if prompt.tools:  # servers refuse an empty list
            request["tools"] = prompt.tools
        return {**request, "model": self.model, "stream": self._stream}

    def ask(self, prompt: Prompt) -> Iterator[str | Json]:
        if self._is_async:
            raise ConfigError("This model has an async client: use arun, aresume or `async for`")
        request = self._request(prompt)
        reply = self._create(self._client)(**request)
        if not request["stream"]:
            yield as_dict(reply)
            return
        collector = self.format.collector()
        with reply:
            if _is_whole(reply):
                reply.response.read()
                yield reply.response.json()
                return
            for chunk in reply:
                if text := collector.add(as_dict(chunk)):
                    yield text
        yield collector.response()

    async def aask(self, prompt: Prompt) -> AsyncIterator[str | Json]:
        if self._arguments is None and not self._is_async:
            pieces = self.ask(prompt)
            while (piece := await threads.in_thread(next, pieces, None)) is not None:
                yield piece
            return
        request = self._request(prompt)
        reply = await self._create(await self._async_client())(**request)
        if not request["stream"]:
            yield as_dict(reply)
            return
        collector = self.format.collector()
        async with reply:
            if _is_whole(reply):
                await reply.response.aread()
                yield reply.response.json()
                return
            async for chunk in reply:
                if text := collector.add(as_dict(chunk)):
                    yield text
        yield collector.response()

    async def _async_client(self) -> Any:
        """The running event loop's own client, since a connection cannot outlive its loop."""
        import asyncio  # slow to import, and a blocking program never needs it

        if self._is_async:
            return self._client
        loop = asyncio.get_running_loop()
        if loop not in self._per_loop:
            client = self._build(f"Async{self._client_class}")
            closer = _close_with_loop(client, loop, self._per_loop)
            self._per_loop[loop] = client, closer
            await anext(closer)
        return self._per_loop[loop][0]


async def _close_with_loop(client: Any, loop: object, clients: dict[object, Any]) -> AsyncGenerator[None]:
    """Close `client` when its loop ends. asyncio has no hook for that, but closes unfinished generators."""
    try:
        yield
    finally:
        clients.pop(loop, None)
        await client.close()


def _is_whole(stream: Any) -> bool:
    """Whether the server sent one JSON body in place of the stream, so that the SDK would find no events."""
    return bool(stream.response.headers.get("content-type", "").startswith("application/json"))


class OpenAIChat(_SdkModel):
    """Any server that speaks OpenAI's Chat Completions."""

    format = FORMATS["openai-chat"]
    _sdk, _client_class = "openai", "OpenAI"
    _create = staticmethod(attrgetter("chat.completions.create"))


class OpenAIResponses(_SdkModel):
    """OpenAI's Responses API."""

    format = FORMATS["openai-responses"]
    _sdk, _client_class = "openai", "OpenAI"
    _create = staticmethod(attrgetter("responses.create"))


class AnthropicMessages(_SdkModel):
    """Anthropic's Messages API."""

    format = FORMATS["anthropic"]
    _sdk, _client_class = "anthropic", "Anthropic"
    _create = staticmethod(attrgetter("messages.create"))
