"""What a policy allows, as data and in words. Nothing that it names is imported, started or resolved."""

import json
from collections.abc import Callable

from safetools.errors import ToolError
from safetools.gates.worker import confinement
from safetools.guards.url import parse_url
from safetools.policy.load import Policy
from safetools.policy.promises import LOOSENINGS
from safetools.policy.sections import SECTIONS
from safetools.policy.sections.base import Facts, Lines, listed, within
from safetools.policy.sections.fetch import FetchSection
from safetools.policy.sections.files import FilesSection

_CONFINEMENT = {
    "full": "The kernel confines workers: they read and write only what is granted, and open no socket.",
    "partial": "The kernel confines workers only in part. Tools that ask for confinement are refused.",
    "limits": "Workers have limits on time and memory only. Tools that ask for confinement are refused.",
}


def _tool_names(policy: Policy) -> list[str]:
    names = []
    for name, section in policy.sections.items():
        with within(f"{policy.path}: [{name}]"):
            names += section.tool_names()
    # Otherwise the policy may name a tool that is not imported or started here.
    if not policy.tools and "servers" not in policy.sections:
        policy.check_tool_names(names)
    return names


def facts(policy: Policy | None) -> Facts:
    """Everything that the policy allows and gives up. Raises ConfigError for a wrong setting."""
    sections = policy.sections if policy else {}
    settings = {name: section.settings for name, section in sections.items()}
    return {
        "tools": _tool_names(policy) if policy else ["calculator"],
        "own_tools": policy.tools if policy else [],
        "approve": policy.approve if policy else [],
        **{name: sections[name].facts() if name in sections else None for name in SECTIONS},
        "confinement": confinement(),
        "given_up": [
            {
                "setting": f"{row.section}.{row.key}",
                "value": value,
                "claims": row.claims,
                "effect": row.effect,
            }
            for row in LOOSENINGS
            if row.applies(value := settings.get(row.section, {}).get(row.key, row.safe))
        ],
    }


def in_words(facts: Facts) -> Lines:
    yield "Tools", listed(facts["tools"]) or "None that are built in."
    if own := facts["own_tools"]:
        yield "", f"Your own, which were not imported and can do more than this: {listed(own)}"
    if facts["approve"]:
        yield "Approval", f"Needed for every call of {listed(facts['approve'])}."
    for name, section in SECTIONS.items():
        yield from section.in_words(facts[name])
    yield "Machine", _CONFINEMENT[facts["confinement"]]
    for row in facts["given_up"]:
        setting = f"{row['setting']} = {json.dumps(row['value'], ensure_ascii=False)}"
        yield "Gives up", f"{listed(row['claims'])}, by {setting}. {row['effect']}"
    if not facts["given_up"]:
        yield "Gives up", "Nothing: every claim of SECURITY.md applies."


def _verdict(check: Callable[[], object]) -> Facts:
    try:
        check()
    except ToolError as error:
        return {"allowed": False, "code": error.code, "message": error.message, "details": error.details}
    return {"allowed": True}


def verdicts(policy: Policy | None, path: str | None, url: str | None) -> Facts:
    """Whether `path` may be read and written, and `url` fetched, going by their spelling alone."""
    sections = policy.sections if policy else {}

    def check_path(path: str, write: bool) -> None:
        if not isinstance(files := sections.get("files"), FilesSection):
            raise _lacks("files")
        files.workspace.check(path, write=write)

    def check_url(url: str) -> None:
        if not isinstance(fetch := sections.get("fetch"), FetchSection):
            raise _lacks("fetch")
        fetch.http_settings().check(parse_url(url))

    found = {}
    if path is not None:
        found["read"] = _verdict(lambda: check_path(path, write=False))
        found["write"] = _verdict(lambda: check_path(path, write=True))
    if url is not None:
        found["fetch"] = _verdict(lambda: check_url(url))
    return found


def _lacks(section: str) -> ToolError:
    return ToolError(f"The policy has no [{section}] section.", "call.unknown_tool")


def verdicts_in_words(verdicts: Facts) -> Lines:
    for action, verdict in verdicts.items():
        if verdict["allowed"]:
            later = "Addresses and redirects" if action == "fetch" else "Symlinks"
            yield action.title(), f"Allowed, as it is spelt. {later} are checked when the call is made."
        else:
            yield action.title(), f"Refused [{verdict['code']}]: {verdict['message']}"
            if verdict["details"]:
                yield "", listed(f"{key}: {value}" for key, value in verdict["details"].items())
