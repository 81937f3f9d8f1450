"""`safetools schemas`"""

import click

from safetools.adapters.formats import FORMATS, schemas
from safetools.cli.options import open_registry, policy_option, print_json


@click.command("schemas")
@policy_option
@click.option("--format", type=click.Choice(list(FORMATS)), default="openai-chat", show_default=True)
@click.option("--strict", is_flag=True, help="Use the provider's strict mode.")
def command(policy: str | None, format: str, strict: bool) -> None:
    """Print a policy's tools as a provider's API takes them."""
    print_json(schemas(open_registry(policy), format, strict=strict), indent=2)
