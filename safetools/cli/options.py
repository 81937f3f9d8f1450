"""What the commands share."""

import atexit
import gc
import json
import logging
import sys

import click

from safetools.guards.path.names import readable
from safetools.registry import Approver, Registry

policy_option = click.option(
    "--policy", metavar="FILE", help="The policy file. Without one, only the calculator is on."
)


def typed(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    """A callback for text that is not a path. In an ASCII locale, UTF-8 arrives as escaped bytes."""
    return text and readable(text)


def _show_log(ctx: click.Context, param: click.Parameter, verbose: bool) -> None:
    if verbose:
        logger = logging.getLogger("safetools")
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)


verbose_option = click.option(
    "--verbose",
    "-v",
    is_flag=True,
    expose_value=False,
    callback=_show_log,
    help="Print what only the operator is told about a refusal, such as the setting that would allow it.",
)


def print_json(value: object, indent: int | None = None) -> None:
    """Python's own escapes, which stand in for what another encoding lacks, are not JSON."""
    print(json.dumps(value, ensure_ascii=sys.stdout.encoding != "utf-8", indent=indent), flush=True)


def open_registry(policy: str | None, approver: Approver | None = None) -> Registry:
    """A policy is never picked up from the current folder, where a model could have put it."""
    if policy is None:
        from safetools.tools.calculator import calculator_tool

        registry, own_tools = Registry([calculator_tool()], approver=approver), False
    else:
        from safetools.policy.load import Policy

        read = Policy(policy)
        registry, own_tools = read.build(approver=approver), bool(read.tools)
    # The last collection takes a sixth of a short run. Only the user's code could need it, to flush a file.
    if not own_tools:
        atexit.register(gc.freeze)
    return registry
