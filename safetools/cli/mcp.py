"""`safetools mcp`"""

import asyncio
import contextlib
import os
import secrets
import signal
import socket
import sys
import threading

import click
from click.core import ParameterSource

from safetools.cli.options import open_registry, policy_option, verbose_option
from safetools.errors import ConfigError
from safetools.guards.text import make_visible
from safetools.registry import Registry

# The token comes from the environment, since every user of a machine can read a command line.
TOKEN_VARIABLE = "SAFETOOLS_MCP_TOKEN"


def _say(text: str) -> None:
    click.echo(make_visible(text), err=True)


def _close_on_signals(registry: Registry) -> None:
    """Make SIGINT and SIGTERM close the registry, and then end the process. A second signal ends it at once.

    An ordinary exit would wait for threads: a running tool's, or the SDK's that reads standard input.
    """

    def close_and_end(number: int) -> None:
        try:
            registry.close()
        finally:
            signal.raise_signal(number)

    def handle(number: int, frame: object) -> None:
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, signal.SIG_DFL)
        # On another thread, since the code that the signal interrupted may hold a lock that closing needs.
        threading.Thread(target=close_and_end, args=(number,)).start()

    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, handle)


def _start(registry: Registry, where: str) -> None:
    """Get ready to be stopped, and tell the operator what is served and what will need approval."""
    _close_on_signals(registry)
    _say(f"Serving {', '.join(tool.name for tool in registry.tools) or 'no tools'} {where}")
    private = [tool.name for tool in registry.tools if "private" in tool.effects or tool.may_be_private]
    outbound = [tool for tool in registry.tools if "outbound" in tool.effects]
    if private and outbound:
        can_trust = any(tool.destination or tool.recipients for tool in outbound)
        _say(
            f"Some tools may return private data ({', '.join(private)}) and a server cannot know what its "
            "client's model has seen, so every call counts as coming after private data. An outbound call "
            "needs the user's approval, and is refused if the client cannot ask."
            + " List who may be sent private data without asking under `trusted`."
            * can_trust
        )


def _serve_stdio(registry: Registry) -> None:
    from safetools.adapters.mcp import serve_stdio

    _start(registry, "on standard input and output")
    asyncio.run(serve_stdio(registry))


def _listen(host: str, port: int) -> socket.socket:
    """A listening socket. Raises ConfigError if the address cannot be bound."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. asyncio sets it only on its own sockets, and without it a reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def host_names(host: str, allowed: tuple[str, ...]) -> list[str]:
    """The names that a server on `host` answers to. Raises ConfigError if it should not be started."""
    everywhere = host in ("", "0.0.0.0", "::")
    if everywhere and not allowed:
        raise ConfigError("To listen on every address, give the name that clients use with --allow-host.")
    return [*allowed] if everywhere else [f"[{host}]" if ":" in host else host, *allowed]


def _serve_http(registry: Registry, host: str, port: int, allowed: tuple[str, ...], stateless: bool) -> None:
    from safetools.adapters.mcp import http_app

    given = os.environ.pop(TOKEN_VARIABLE, "")  # so that no program that a tool starts inherits it
    token = given or secrets.token_hex(32)
    names = host_names(host, allowed)
    app = http_app(registry, token=token, hosts=names, stateless=stateless)

    import uvicorn

    with _listen(host, port) as listener:
        _start(registry, f"at http://{names[0]}:{listener.getsockname()[1]}/mcp")
        if not given:
            _say(f"Clients must send the header below. To keep one token across runs, set {TOKEN_VARIABLE}.")
            _say(f"Authorization: Bearer {token}")
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5)
        uvicorn.Server(config).run([listener])


@click.command("mcp")
@policy_option
@click.option("--http", is_flag=True, help="Serve streamable HTTP, not standard input and output.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=8000, show_default=True, type=click.IntRange(0, 65535), help="0 picks a free one."
)
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name that clients reach this server by.")
@click.option(
    "--stateless", is_flag=True, help="Keep nothing about a client: for replicas that share clients."
)
@verbose_option
@click.pass_context
def command(
    context: click.Context,
    policy: str | None,
    http: bool,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    stateless: bool,
) -> None:
    """Serve the tools to an MCP client.

    Over HTTP, every request must carry the bearer token in SAFETOOLS_MCP_TOKEN. If that is not set, a
    token is made and printed.
    """
    for name in ("host", "port", "allow_host", "stateless"):
        if not http and context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --http.")
    with contextlib.redirect_stdout(sys.stderr):  # a module of the user's tools may print when imported
        registry = open_registry(policy)
    try:
        if http:
            _serve_http(registry, host.strip("[]"), port, allow_host, stateless)
        else:
            _serve_stdio(registry)
    finally:
        with contextlib.redirect_stdout(sys.stderr):
            registry.close()
