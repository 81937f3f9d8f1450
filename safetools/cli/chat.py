"""`safetools chat`"""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator

import click

from safetools import agent
from safetools.cli import terminal
from safetools.cli.options import open_registry, policy_option, typed, verbose_option
from safetools.guards.text import make_visible
from safetools.providers.keys import is_provider

CLIENTS = {
    "openai-chat": agent.OpenAIChat,
    "openai-responses": agent.OpenAIResponses,
    "anthropic": agent.AnthropicMessages,
}


def _default_format(base_url: str | None) -> str:
    """Responses for OpenAI, whose reasoning models need it for tools, and Chat Completions for others."""
    url = base_url or os.environ.get("OPENAI_BASE_URL")
    return "openai-responses" if not url or is_provider("openai", url) else "openai-chat"


def _describe(error: Exception) -> str:
    """A provider's error, with the URL and the cause, which an SDK's own text leaves out."""
    parts = [f"{type(error).__name__}: {str(error)[:1000]}"]
    if error.__cause__ is not None:
        parts.append(f"({error.__cause__})")
    if request := getattr(error, "request", None):
        parts.append(f"at {request.url.copy_with(userinfo=b'', query=None)}")
    return " ".join(parts)


def _watch(run: agent.Run, show_text: bool) -> agent.RunResult:
    """Show a run as it happens. Ctrl-C ends the run, and leaves a history that can be continued."""
    mid_line = False
    with contextlib.suppress(KeyboardInterrupt):
        for event in run:
            if isinstance(event, agent.TextDelta):
                if show_text:
                    print(make_visible(event.text), end="", flush=True)
                    mid_line = not event.text.endswith("\n")
                continue
            if mid_line:
                print(flush=True)
                mid_line = False
            if isinstance(event, agent.CallStarted):
                terminal.show_call(event.name, event.arguments)
            elif isinstance(event, agent.CallFinished):
                terminal.show_result(event.name, event.result)
    result = run.stop()
    if not result.ok:
        start = "\n" if result.reason == "cancelled" else ""
        cause = f": {_describe(result.error)}" if result.error else ""
        terminal.note(f"{start}The turn ended early ({result.reason}){cause}", "red")
    return result


def _prompts() -> Iterator[str]:
    """What the user types, until Ctrl-D."""
    at_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if at_terminal:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401  # with it, input() can edit a line of Chinese

        terminal.note("Ctrl-C stops a turn. Ctrl-D leaves.")
    while True:
        try:
            line = input("> " if at_terminal else "")
        except KeyboardInterrupt:
            if not at_terminal:
                raise
            print()  # as in a shell, it only clears the line
            continue
        except EOFError:
            print(end="\n" if at_terminal else "")
            return
        except UnicodeDecodeError:
            raise click.UsageError(f"Standard input is not {sys.stdin.encoding} text.") from None
        if line.strip():
            yield line


@click.command("chat")
@policy_option
@click.option("--model", required=True, help="The model's name, as its server knows it.")
@click.option("--base-url", metavar="URL", help="The server, if it is not the SDK's default.")
@click.option("--api-key-env", metavar="NAME", help="The environment variable that holds the server's key.")
@click.option(
    "--format",
    type=click.Choice(list(CLIENTS)),
    help="The API. By default openai-responses for OpenAI itself, and openai-chat for another server.",
)
@click.option("--system", metavar="TEXT", callback=typed, help="The system prompt.")
@click.option("--max-steps", type=click.IntRange(1), default=agent.Budget.steps, show_default=True)
@click.option("--no-vision", is_flag=True, help="The model takes no images.")
@verbose_option
@click.argument("prompt", required=False, callback=typed)
def command(
    policy: str | None,
    model: str,
    base_url: str | None,
    api_key_env: str | None,
    format: str | None,
    system: str | None,
    max_steps: int,
    no_vision: bool,
    prompt: str | None,
) -> None:
    """Talk to a model that has the policy's tools. With PROMPT, print only its answer, and exit.

    The provider's key comes from OPENAI_API_KEY or ANTHROPIC_API_KEY. Another server gets only the key that
    --api-key-env names. Approvals are asked for only at a terminal.
    """
    logger = logging.getLogger("safetools")
    logger.setLevel(logger.level or logging.ERROR)  # this command says for itself why a run ended
    registry = open_registry(policy, terminal.ask_approval if sys.stdin.isatty() else None)
    click.get_current_context().call_on_close(registry.close)
    registry.how_to_ask = "a terminal on standard input"
    key = None if api_key_env is None else os.environ.get(api_key_env, "").strip()
    if key == "":  # the name is not repeated: it may be the key itself, given by mistake
        raise click.UsageError("--api-key-env must name an environment variable that is set.")
    client = CLIENTS[format or _default_format(base_url)](
        model, base_url=base_url, api_key=key, vision=not no_vision
    )
    assistant = agent.Agent(client, registry, system=system, budget=agent.Budget(steps=max_steps))
    result = None
    if prompt is not None:
        result = _watch(assistant.stream(prompt), show_text=False)
        if result.text:
            print(make_visible(result.text))
    else:
        for line in _prompts():
            result = _watch(assistant.stream(line, history=result), show_text=True)
    sys.exit(0 if result is None or result.ok else 1)
