"""A registry's tools as an MCP server, on the official SDK. `safetools mcp` runs it."""

# ruff: noqa: E402 (a missing SDK must be reported with its install command, before it is imported)

from safetools.extras import require

require("mcp", "mcp")

from safetools.adapters.mcp.http import http_app
from safetools.adapters.mcp.server import mcp_server, serve_stdio

__all__ = ["http_app", "mcp_server", "serve_stdio"]
