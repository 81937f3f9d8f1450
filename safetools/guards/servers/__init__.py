"""Decisions on what an MCP server offers, and on which of its settings are secrets."""
