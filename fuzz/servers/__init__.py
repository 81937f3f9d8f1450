"""Properties of the MCP client, against a hostile server."""
