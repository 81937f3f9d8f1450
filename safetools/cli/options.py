"""What the commands share."""

import logging

import click

from safetools.registry import Approver, Registry

policy_option = click.option(
    "--policy", metavar="FILE", help="The policy file. Without one, only the calculator is on."
)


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


def open_registry(policy: str | None, approver: Approver | None = None) -> Registry:
    """A policy is never picked up from the current folder, where a model could have put it."""
    if policy is None:
        from safetools.tools.calculator import calculator_tool

        return Registry([calculator_tool()], approver=approver)
    from safetools.policy import load_policy

    return load_policy(policy, approver=approver)
