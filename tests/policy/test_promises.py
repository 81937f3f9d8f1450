"""SECURITY.md, the package's tables and the real defaults say the same."""

import inspect
import json
import pkgutil
import re
from pathlib import Path

import pytest

from safetools import fetch_tool, file_tools, server_tools
from safetools.gates.http import HttpSettings
from safetools.policy.promises import IN_CODE, LIMITS, LOOSENINGS
from safetools.policy.sections import SECTIONS

DOCUMENT = (Path(__file__).parents[2] / "SECURITY.md").read_text("utf-8")

# A new key must go here or into LOOSENINGS, so that nobody adds one without asking what it gives up.
GIVE_UP_NOTHING = {
    "commands": {"sandbox", "read", "env", "timeout", "memory", "processes", "disk"},
    "files": {"root", "write", "deny", "max_file_bytes", "timeout", "quota"},
    "fetch": {"allow", "deny", "ports", "nameservers", "resolver", "timeout", "max_bytes", "max_redirects"}
    | {"ca_file", "user_agent", "headers", "proxy", "link_bits"},
}

pytestmark = pytest.mark.claim(id="POLICY-3")


def rows(heading):
    section = DOCUMENT.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line for line in section.splitlines() if line.startswith("|")][2:]


def _figure(found):
    value = pkgutil.resolve_name(f"safetools.{found[1]}")
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return value if isinstance(value, str) else f"{value:,}"


def limit_rows():
    return [f"| {name} | {re.sub('{(.*?)}', _figure, text)} |" for name, text in LIMITS.items()]


def loosening_rows():
    keys = [
        (
            f"[{row.section}] {row.key}" + f" = {json.dumps(row.value)}" * (row.value is not None),
            row.claims,
            row.effect,
        )
        for row in LOOSENINGS
    ]
    return [
        f"| `{setting}` | {', '.join(claims)} | {effect} |" for setting, claims, effect in (*keys, *IN_CODE)
    ]


def test_the_documented_limits_are_the_real_ones():
    assert rows("Default limits") == limit_rows()


def test_the_documented_loosenings_are_the_ones_that_explain_reports():
    assert rows("Settings that give up a claim") == loosening_rows()
    named = set(re.findall(r"[A-Z]+-\d+", "".join(loosening_rows())))
    assert named <= set(re.findall(r"^\| ([A-Z]+-\d+) \|", DOCUMENT, re.MULTILINE))


@pytest.mark.parametrize("section", GIVE_UP_NOTHING)
def test_every_key_has_been_judged(section):
    loosening = {row.key for row in LOOSENINGS if row.section == section}
    assert set(SECTIONS[section].key_names()) == loosening | GIVE_UP_NOTHING[section]


@pytest.mark.parametrize("row", LOOSENINGS, ids=lambda row: row.key)
def test_each_default_is_the_safe_value(row):
    builders = {"files": [file_tools], "fetch": [HttpSettings, fetch_tool], "servers": [server_tools]}[
        row.section
    ]
    parameters = {name: p for each in builders for name, p in inspect.signature(each).parameters.items()}
    assert json.loads(json.dumps(parameters[row.key].default)) == row.safe
