"""`safetools explain`. It imports nothing that the policy names, opens no path and resolves no name."""

import json
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from safetools.cli.options import policy_option
from safetools.errors import ToolError
from safetools.gates.http import HttpSettings
from safetools.gates.worker import confinement
from safetools.gates.workspace import Workspace
from safetools.gates.workspace.journal import KEEP_DAYS, STORE
from safetools.guards.flow.state import LINK_BITS
from safetools.guards.path import builtin
from safetools.guards.text import make_visible
from safetools.guards.url import parse_url
from safetools.policy.load import FETCH_TOOL_KEYS, Policy
from safetools.policy.promises import LOOSENINGS

Facts = dict[str, Any]

_CONFINEMENT = {
    "full": "The kernel confines workers: they read and write only what is granted, and open no socket.",
    "partial": "The kernel confines workers only in part. Tools that ask for confinement are refused.",
    "limits": "Workers have limits on time and memory only. Tools that ask for confinement are refused.",
}


def _workspace(policy: Policy) -> Workspace:
    return Workspace(**policy.sections["files"], protect=policy.own_files)


def _http_settings(policy: Policy) -> HttpSettings:
    return HttpSettings(**{k: v for k, v in policy.sections["fetch"].items() if k not in FETCH_TOOL_KEYS})


def _files(policy: Policy) -> Facts:
    settings = _workspace(policy).settings
    return {
        "root": settings.root,
        "write": settings.write,
        "deny": settings.deny,
        "undo": settings.undo,
        "quota": settings.quota,
        "masks_credentials": "credentials" not in settings.lift,
        "hidden": [rule for rule in builtin.SECRETS if rule not in settings.lift],
        "read_only": [r for r in (*builtin.READ_ONLY, *builtin.PYTHON_RULES) if r not in settings.lift],
    }


def _fetch(policy: Policy) -> Facts:
    """Never the headers or the proxy's password."""
    settings = _http_settings(policy)
    keys = ("allow", "deny", "trusted", "ports", "allow_networks", "timeout", "max_bytes")
    proxy = settings.parsed.proxy
    return {
        **{key: getattr(settings, key) for key in keys},
        "proxy": proxy and proxy.url.origin,
        "after_private": policy.sections["fetch"].get("after_private", "ask"),
        "link_bits": policy.sections["fetch"].get("link_bits", LINK_BITS),
        "private_pages": settings.may_be_private,
    }


def _tool_names(policy: Policy) -> list[str]:
    tools = policy.built_in_tools()
    if not policy.tools:  # otherwise `approve` may name one that is not imported here
        policy.check_approve(tools)
    return [tool.name for tool in tools]


def _facts(policy: Policy | None) -> Facts:
    sections = policy.sections if policy else {}
    return {
        "tools": _tool_names(policy) if policy else ["calculator"],
        "own_tools": policy.tools if policy else [],
        "approve": policy.approve if policy else [],
        "files": _files(policy) if policy and "files" in sections else None,
        "fetch": _fetch(policy) if policy and "fetch" in sections else None,
        "log": policy.log if policy else None,
        "confinement": confinement(),
        "given_up": [
            {
                "setting": f"{row.section}.{row.key}",
                "value": value,
                "claims": row.claims,
                "effect": row.effect,
            }
            for row in LOOSENINGS
            if row.applies(value := sections.get(row.section, {}).get(row.key, row.safe))
        ],
    }


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _about_files(files: Facts | None) -> Iterator[tuple[str, str]]:
    if files is None:
        yield "Files", "None can be read or written."
        return
    yield "Read", f"Everything under {files['root']}, and nothing outside it."
    yield "", f"Hidden: {_listed(['this policy and its log', *files['deny'], *files['hidden']])}."
    if files["masks_credentials"]:
        yield "", "In other files, private keys, tokens and passwords in URLs are masked."
    if not files["write"]:
        yield "Write", "Nothing."
        return
    yield "Write", "Anywhere in that folder." if files["write"] is True else f"Only {_listed(files['write'])}"
    yield "", f"Never what is hidden, nor these: {_listed(files['read_only'])}."
    if files["undo"]:
        store = STORE if files["undo"] is True else files["undo"]
        quota = f"{files['quota']:,} bytes may be added"
        yield "Undo", f"Changes are kept in {store} for {KEEP_DAYS} days, in which {quota}."


def _about_fetch(fetch: Facts | None) -> Iterator[tuple[str, str]]:
    if fetch is None or fetch["allow"] == ():
        yield "Reach", "Nothing: no page can be fetched."
        return
    hosts = "Any public host" if fetch["allow"] is None else f"Only {_listed(fetch['allow'])}"
    yield "Reach", f"{hosts}, on ports {_listed(fetch['ports'])}."
    if fetch["deny"]:
        yield "", f"Never {_listed(fetch['deny'])}"
    but = f", except in {_listed(fetch['allow_networks'])}" if fetch["allow_networks"] else ""
    yield "", f"Addresses that are not public are refused{but}."
    if fetch["proxy"]:
        yield "", f"Connections go through the proxy {fetch['proxy']}"
    if fetch["private_pages"]:
        yield "", "A page from allow_networks, or one fetched with your headers, is private data."
    if fetch["after_private"] != "allow":
        links = [f"a page's links ({fetch['link_bits']} bits' worth)"] * (fetch["after_private"] == "links")
        exempt = _listed(["URLs that the user wrote (once each)", *links, *fetch["trusted"]])
        yield "", f"Once the model has seen private data, each fetch needs approval, except of {exempt}."


def _in_words(facts: Facts) -> Iterator[tuple[str, str]]:
    yield "Tools", _listed(facts["tools"]) or "None that are built in."
    if facts["own_tools"]:
        yield (
            "",
            f"Your own, which were not imported and can do more than this: {_listed(facts['own_tools'])}",
        )
    if facts["approve"]:
        yield "Approval", f"Needed for every call of {_listed(facts['approve'])}."
    yield from _about_files(facts["files"])
    yield from _about_fetch(facts["fetch"])
    yield "Log", facts["log"] or "Off."
    yield "Machine", _CONFINEMENT[facts["confinement"]]
    for row in facts["given_up"]:
        setting = f"{row['setting']} = {json.dumps(row['value'], ensure_ascii=False)}"
        yield "Gives up", f"{_listed(row['claims'])}, by {setting}. {row['effect']}"
    if not facts["given_up"]:
        yield "Gives up", "Nothing: every claim of SECURITY.md applies."


def _verdict(policy: Policy | None, section: str, check: Callable[[Policy], object]) -> Facts:
    try:
        if policy is None or section not in policy.sections:
            raise ToolError(f"The policy has no [{section}] section.", "call.unknown_tool")
        check(policy)
    except ToolError as error:
        return {"allowed": False, "code": error.code, "message": error.message, "details": error.details}
    return {"allowed": True}


def _verdicts(policy: Policy | None, path: str | None, url: str | None) -> Facts:
    verdicts = {}
    if path is not None:
        verdicts["read"] = _verdict(policy, "files", lambda p: _workspace(p).check(path))
        verdicts["write"] = _verdict(policy, "files", lambda p: _workspace(p).check(path, write=True))
    if url is not None:
        verdicts["fetch"] = _verdict(policy, "fetch", lambda p: _http_settings(p).check(parse_url(url)))
    return verdicts


def _verdicts_in_words(verdicts: Facts) -> Iterator[tuple[str, str]]:
    for action, verdict in verdicts.items():
        if verdict["allowed"]:
            later = "Addresses and redirects" if action == "fetch" else "Links"
            yield action.title(), f"Allowed, as it is spelt. {later} are checked when the call is made."
        else:
            yield action.title(), f"Refused [{verdict['code']}]: {verdict['message']}"
            if verdict["details"]:
                yield "", _listed(f"{key}: {value}" for key, value in verdict["details"].items())


@click.command("explain")
@policy_option
@click.option("--path", help="Say only whether this path may be read and written.")
@click.option("--url", help="Say only whether this URL may be fetched.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(policy: str | None, path: str | None, url: str | None, as_json: bool) -> None:
    """Say what a policy lets a model read, write and reach, and which promises it gives up."""
    read = None if policy is None else Policy(policy)
    if read is not None:
        read.extend_import_path()  # it decides which modules are read-only
    facts = _facts(read)
    verdicts = _verdicts(read, path, url)
    if as_json:
        print(json.dumps(verdicts or facts, indent=2))
        return
    for label, text in _verdicts_in_words(verdicts) if verdicts else _in_words(facts):
        lines = textwrap.wrap(make_visible(text), 90, break_long_words=False, break_on_hyphens=False)
        print(f"{label:10}" + f"\n{'':10}".join(lines))
