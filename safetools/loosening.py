"""Each policy setting that gives up a claim of SECURITY.md.

`safetools explain` reads this table, and the audit holds SECURITY.md to it.
"""

from typing import NamedTuple


class Loosening(NamedTuple):
    section: str
    key: str
    safe: object
    """The default, with which nothing is given up."""
    claims: tuple[str, ...]
    effect: str


LOOSENINGS = (
    Loosening(
        "files",
        "lift",
        [],
        ("SECRET-1", "SECRET-2"),
        "The files of each named rule become ordinary files.",
    ),
    Loosening(
        "files",
        "private",
        True,
        ("FLOW-1",),
        "What the model reads in the workspace can be sent out without approval.",
    ),
    Loosening(
        "fetch",
        "allow_networks",
        [],
        ("NET-1", "NET-2"),
        "Those addresses can be reached, a metadata address only if it is listed exactly.",
    ),
    Loosening(
        "fetch",
        "proxy_resolves_names",
        False,
        ("NET-1", "NET-2", "NET-3", "NET-7"),
        "A name can lead to any address that the proxy reaches.",
    ),
    Loosening(
        "fetch",
        "trusted",
        [],
        ("FLOW-1",),
        "Private data can be sent to those destinations, and wherever they redirect, without approval.",
    ),
    Loosening(
        "fetch",
        "after_private",
        "ask",
        ("FLOW-1",),
        "Private data can be sent to any host that may be fetched, without approval.",
    ),
)
