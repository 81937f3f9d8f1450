"""Other people's MCP servers: starting or reaching one, calling it, and ending it.

The SDK's `ClientSession` speaks the protocol. The transports under it are ours, because the SDK's own have no
limit on what a server sends, follow redirects, log a server's text unmasked, and let it outlive the host.

`settings` are checked, and a `launch` fills in their variables, to give a `program` or a URL. A `server` has
one `connection` at a time, whose `peer` matches replies to requests over `stdio` or `http`.
"""
