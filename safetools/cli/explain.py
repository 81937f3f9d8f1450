"""`safetools explain`"""

import json
import textwrap

import click

from safetools.cli.options import policy_option
from safetools.guards.text import make_visible
from safetools.policy import explain
from safetools.policy.load import Policy
from safetools.policy.sections.servers import survey, survey_in_words


@click.command("explain")
@policy_option
@click.option("--path", help="Say only whether this path may be read and written.")
@click.option("--url", help="Say only whether this URL may be fetched.")
@click.option("--servers", is_flag=True, help="Start the MCP servers, and show their tools and digests.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(policy: str | None, path: str | None, url: str | None, servers: bool, as_json: bool) -> None:
    """Say what a policy lets a model read, write and reach, and which promises it gives up."""
    read = None if policy is None else Policy(policy)
    if read is not None:
        read.extend_import_path()  # it decides which modules are read-only
    facts = survey(read.file if read else None) if servers else explain.facts(read)
    in_words = survey_in_words if servers else explain.in_words
    verdicts = explain.verdicts(read, path, url)
    if as_json:
        print(json.dumps(verdicts or facts, indent=2))
        return
    for label, text in explain.verdicts_in_words(verdicts) if verdicts else in_words(facts):
        lines = textwrap.wrap(make_visible(text), 90, break_long_words=False, break_on_hyphens=False)
        print(f"{label:10}" + f"\n{'':10}".join(lines))
