"""The guards of a request: its URL, host rules, method and headers, redirects and cookies."""

from safetools.guards.url.parse import Url, parse_url

__all__ = ["Url", "parse_url"]
