"""Host rules: the entries of `allow`, `deny` and `trusted`, matched by whole label and whole path segment.

Servers differ in how they read a path. So `allow` and `trusted` match only if every server would put the URL
under the rule, while `deny` matches if any server might.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from safetools import checks
from safetools.errors import Refused
from safetools.guards.address import parse_address, unwrap
from safetools.guards.text import quote
from safetools.guards.url.parse import DEFAULT_PORTS, Url, parse_url

# A path needs a scheme, or the network "10.0.0.0/8" would pass for a host and a path.
_ENTRY = re.compile(
    r"(?:(?P<scheme>https?)://)?(?P<wildcard>\*\.)?(?P<authority>[^/\\?#*\s]+)(?(scheme)(?P<path>/[^?#*]*)?|/?)",
    re.IGNORECASE,
)
_MAX_DECODINGS = 3  # a front server, a framework and an application may each decode a path


class Rule(NamedTuple):
    """One parsed entry, such as `*.example.org` or `https://example.org/docs/`."""

    scheme: str | None
    host: str
    wildcard: bool
    """The rule is for the names below `host`, and not for `host` itself."""
    port: int | None
    """The port, if the entry spells one out."""
    path: str


def parse_rule(key: str, entry: str) -> Rule:
    """Parse an entry of the setting named `key`. Raises ConfigError if it is malformed."""
    error = checks.wrong(
        f"each entry of {key}", 'like "example.org", "*.example.org" or "https://example.org/docs/"', entry
    )
    found = _ENTRY.fullmatch(entry)
    if not found:
        raise error
    try:
        url = parse_url(f"{found['scheme'] or 'http'}://{found['authority']}{found['path'] or ''}")
    except Refused:
        raise error from None
    if found["wildcard"] and url.is_address:
        raise error
    port = url.port if re.search(r":\d+$", found["authority"]) else None
    return Rule(url.scheme if found["scheme"] else None, url.host, bool(found["wildcard"]), port, url.path)


def _covers_host(rule: Rule, host: str) -> bool:
    return host.endswith("." + rule.host) if rule.wildcard else host == rule.host


def _segments(path: str) -> list[str]:
    """The path's segments as a strict server reads them: decoded once, as Latin-1 to lose no byte."""
    return [unquote(segment, "latin-1") for segment in path.removesuffix("/").split("/")[1:]]


def _decoded(text: str) -> str:
    """Undo repeated percent-encoding, and read a backslash as a slash, as some servers do."""
    for _ in range(_MAX_DECODINGS):
        text = unquote(text)
    return text.replace("\\", "/")


def _loose_segments(path: str) -> list[str]:
    """The segments as the most lenient servers read them. `..%2F`, `..%5C` and `..;` all give `..`."""
    names = (segment.partition(";")[0].strip() for segment in _decoded(path).casefold().split("/"))
    return [name for name in names if name not in ("", ".")]


def _is_ambiguous(path: str) -> bool:
    """Whether servers read the path differently: it has a disguised `..`, or a `;parameter` with a `/`."""
    parameters = (_decoded(segment).partition(";")[2] for segment in path.split("/"))
    return ".." in _loose_segments(path) or any("/" in each for each in parameters)


def _starts_with(segments: list[str], prefix: list[str]) -> bool:
    return segments[: len(prefix)] == prefix


def permits(rule: Rule, url: Url) -> bool:
    """Whether every server would put the URL under the rule. Used for `allow` and `trusted`."""
    if not _covers_host(rule, url.host) or rule.port not in (None, url.port):
        return False
    if rule.scheme and (url.scheme != rule.scheme or url.port != (rule.port or DEFAULT_PORTS[rule.scheme])):
        return False
    prefix = _segments(rule.path)
    return not prefix or (_starts_with(_segments(url.path), prefix) and ".." not in _loose_segments(url.path))


def _machine(host: str) -> str:
    """Spell an IPv4-mapped or NAT64 host as its IPv4 address, so that one rule covers all three forms."""
    return str(unwrap(parse_address(host))) if host.startswith("[") else host


def forbids(rule: Rule, url: Url) -> bool:
    """Whether any server might put the URL under the rule, by http or https. Used for `deny`."""
    same_host = _covers_host(rule._replace(host=_machine(rule.host)), _machine(url.host))
    if not same_host or rule.port not in (None, url.port):
        return False
    return _is_ambiguous(url.path) or _starts_with(_loose_segments(url.path), _loose_segments(rule.path))


def check_rules(url: Url, ports: Collection[int], allow: Sequence[Rule] | None, deny: Sequence[Rule]) -> None:
    """Raise Refused unless `ports`, `deny` and `allow` all admit the URL. An `allow` of None admits any."""
    if url.port not in ports:
        raise Refused(
            f"Port {url.port} is not allowed. Use one of: {', '.join(map(str, ports))}.",
            code="url.port",
            details={"setting": "ports"},
        )
    if any(forbids(rule, url) for rule in deny):
        raise Refused(
            f"{quote(str(url))} is blocked. Use another source.",
            code="url.denied",
            details={"setting": "deny"},
        )
    if allow is not None and not any(permits(rule, url) for rule in allow):
        raise Refused(
            f"{quote(str(url))} is not among the allowed sites. Use one that is.",
            code="url.not_allowed",
            details={"setting": "allow"},
        )
