"""A span for each call, by OpenTelemetry's GenAI conventions: `Registry(tools, observers=[Spans()])`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from safetools import checks
from safetools.extras import require
from safetools.registry import Decision, Outcome

if TYPE_CHECKING:
    from opentelemetry.trace import Span, TracerProvider


class Spans:
    """The observer that makes the spans. Raises ConfigError without the `otel` extra.

    A span is the current one while its tool runs, so nested calls and the tool's own spans are its children.

    tracer_provider: by default, the global one.
    content: also record the arguments and the result, masked. They may hold private data.
    """

    def __init__(self, tracer_provider: TracerProvider | None = None, *, content: bool = False) -> None:
        self._trace = require("opentelemetry.trace", "otel")
        self._context = require("opentelemetry.context", "otel")
        self._provider = tracer_provider
        self._tracer = self._trace.get_tracer("safetools", tracer_provider=tracer_provider)
        self._content = checks.flag("content", content)
        self._running: dict[str, tuple[Span, object]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {"tracer_provider": self._provider, "content": self._content}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Spans.__init__(self, **state)

    def __call__(self, event: Decision | Outcome) -> None:
        if isinstance(event, Outcome):
            span, token = self._running.pop(event.call)
            self._context.detach(token)
            if self._content:
                span.set_attribute("gen_ai.tool.call.result", event.text)
            self._end(span, None if event.ok else event.code or "tool.failed")
        elif event.decision in ("allowed", "approved"):
            span = self._start(event)
            self._running[event.call] = span, self._context.attach(self._trace.set_span_in_context(span))
        else:
            self._end(self._start(event), event.code)

    def _start(self, event: Decision) -> Span:
        # The name of an unknown tool is whatever the model wrote, and so is content.
        name = event.tool if event.known or self._content else "unknown"
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": event.call,
            "gen_ai.conversation.id": event.conversation,
            "safetools.decision": event.decision,
            **{f"safetools.label.{label}": value for label, value in event.labels.items()},
        }
        if event.by is not None:
            attributes["safetools.answered_by"] = event.by
        if self._content and event.arguments is not None:
            attributes["gen_ai.tool.call.arguments"] = json.dumps(event.arguments, ensure_ascii=False)
        span: Span = self._tracer.start_span(f"execute_tool {name}", attributes=attributes)
        return span

    def _end(self, span: Span, error: str | None) -> None:
        if error is not None:
            span.set_attribute("error.type", error)
            span.set_status(self._trace.StatusCode.ERROR)
        span.end()
