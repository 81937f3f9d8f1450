"""A small service for several tenants: a workspace each, a mail tool, approval over HTTP, and spans.

    pip install ".[openai,otel]" fastapi uvicorn
    TENANTS="acme=TOKEN" MODEL=NAME DATA=folder uvicorn --app-dir examples --factory service:from_environment

POST /runs with {"prompt": ...} starts a run. If it pauses, POST /runs/{id}/answers lets it go on.
"""

import contextlib
import hmac
import os
import secrets
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, Header, HTTPException
from pydantic import BaseModel, Field

from safetools import Agent, Approve, Decline, Rate, Registry, file_tools, tool
from safetools.adapters.otel import Spans
from safetools.agent import OpenAIChat


class Question(BaseModel):
    prompt: str = Field(min_length=1)


class Answer(BaseModel):
    approve: bool
    reason: str = ""


def tenant_registry(name, data, deliver, spans):
    @tool(
        effects=["writes", "outbound"],
        recipients=["to"],
        trusted=[f"*@{name}.example"],
        rate=Rate(20, seconds=3600, per="user"),
    )
    def send_email(to: str, body: str) -> str:
        """Send an email."""
        deliver(to, body)
        return "Sent."

    root = data / name
    root.mkdir(parents=True, exist_ok=True)
    return Registry(
        [*file_tools(root, write=True), send_email], log=data / f"{name}.jsonl", observers=[spans]
    )


def create_app(model, tokens, data, deliver, tracer_provider=None):
    """`tokens` maps each tenant to its bearer token, and `deliver(to, body)` sends a mail."""
    spans = Spans(tracer_provider)
    registries = {name: tenant_registry(name, Path(data), deliver, spans) for name in tokens}
    paused = {}  # In one process. For several, store `result.to_json()` and use `claim_resume`.

    @contextlib.asynccontextmanager
    async def lifespan(app):
        yield
        for registry in registries.values():
            registry.close()

    def caller(authorization: Annotated[str, Header()], x_user: Annotated[str, Header()]):
        """The labels of a request. The tenant's own front end holds the token, and names its user."""
        for name, token in tokens.items():
            if hmac.compare_digest(authorization.encode(), f"Bearer {token}".encode()):
                return {"tenant": name, "user": x_user}
        raise HTTPException(401)

    def reply(tenant, result):
        if result.reason != "approval":
            return {"reason": result.reason, "text": result.text}
        run = secrets.token_urlsafe()
        paused[tenant, run] = result
        questions = {request.digest: str(request) for request in result.pending}
        return {"reason": result.reason, "run": run, "questions": questions}

    app = FastAPI(lifespan=lifespan)

    @app.post("/runs")
    async def start(question: Question, labels: Annotated[dict, Depends(caller)]):
        chat = registries[labels["tenant"]].conversation(labels=labels)
        agent = Agent(model, chat, pause_for_approval=True)
        return reply(labels["tenant"], await agent.arun(question.prompt))

    @app.post("/runs/{run}/answers")
    async def answer(run: str, answers: dict[str, Answer], labels: Annotated[dict, Depends(caller)]):
        tenant, user = labels["tenant"], labels["user"]
        if (result := paused.pop((tenant, run), None)) is None:
            raise HTTPException(404, "No such run is waiting. It may have been answered already.")
        given = {
            digest: Approve(by=user) if each.approve else Decline(each.reason, by=user)
            for digest, each in answers.items()
        }
        agent = Agent(model, registries[tenant], pause_for_approval=True)
        return reply(tenant, await agent.aresume(result, given))

    return app


def from_environment():
    tokens = dict(pair.split("=", 1) for pair in os.environ["TENANTS"].split())

    def deliver(to, body):
        print(f"A real service would now mail {to!r}")

    return create_app(OpenAIChat(os.environ["MODEL"]), tokens, os.environ["DATA"], deliver)
