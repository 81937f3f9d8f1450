"""The model providers: the wire format of each API, and the clients that speak them."""
