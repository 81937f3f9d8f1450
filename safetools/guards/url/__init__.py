"""The guards of a request: its URL, host rules, method, headers and redirects."""

from safetools.guards.url.parse import Url, parse_url

__all__ = ["Url", "parse_url"]
