"""`[fetch]`"""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

from safetools.guards.flow.state import LINK_BITS
from safetools.policy.sections.base import Facts, Lines, Section, listed
from safetools.spec.tool import Tool

if TYPE_CHECKING:
    from safetools.gates.http import HttpSettings

_TOOL_KEYS = ("after_private", "link_bits", "mask_credentials")  # the other keys are the HTTP client's


class FetchSection(Section):
    paths = ("ca_file",)
    choices = ("after_private", "resolver")

    @classmethod
    def key_names(cls) -> list[str]:
        from safetools.gates.http import HttpSettings

        return [*(field.name for field in dataclasses.fields(HttpSettings) if field.init), *_TOOL_KEYS]

    def http_settings(self) -> HttpSettings:
        from safetools.gates.http import HttpSettings

        return HttpSettings(**{key: value for key, value in self.settings.items() if key not in _TOOL_KEYS})

    def tools(self) -> list[Tool]:
        from safetools.tools.fetch import fetch_tool

        return [fetch_tool(**self.settings, language=self.file.language)]

    def facts(self) -> Facts:
        """The rules for hosts and flow. Leaves out the headers and the proxy's password."""
        settings = self.http_settings()
        keys = ("allow", "deny", "trusted", "ports", "allow_networks", "timeout", "max_bytes")
        proxy = settings.parsed.proxy
        return {
            **{key: getattr(settings, key) for key in keys},
            "proxy": proxy and proxy.url.origin,
            "after_private": self.settings.get("after_private", "ask"),
            "link_bits": self.settings.get("link_bits", LINK_BITS),
            "private_pages": settings.may_be_private,
        }

    @staticmethod
    def in_words(fetch: Facts | None) -> Lines:
        if fetch is None or fetch["allow"] == ():
            yield "Reach", "Nothing: no page can be fetched."
            return
        hosts = "Any public host" if fetch["allow"] is None else f"Only {listed(fetch['allow'])}"
        yield "Reach", f"{hosts}, on ports {listed(fetch['ports'])}."
        if fetch["deny"]:
            yield "", f"Never {listed(fetch['deny'])}"
        but = f", except in {listed(fetch['allow_networks'])}" if fetch["allow_networks"] else ""
        yield "", f"Addresses that are not public are refused{but}."
        if fetch["proxy"]:
            yield "", f"Connections go through the proxy {fetch['proxy']}"
        if fetch["private_pages"]:
            yield "", "A page from allow_networks, or one fetched with your headers, is private data."
        if fetch["after_private"] != "allow":
            links = [f"a page's links ({fetch['link_bits']} bits' worth)"] * (
                fetch["after_private"] == "links"
            )
            exempt = listed(["URLs that the user wrote (once each)", *links, *fetch["trusted"]])
            yield "", f"Once the model has seen private data, each fetch needs approval, except of {exempt}."
