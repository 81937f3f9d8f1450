"""A CONNECT proxy on loopback, which dials only the fixtures that it is given."""

import selectors
import socket

from testbed.site import Handler, Request, Site, reply

PROXY_ADDRESS = "127.0.0.4"


class _Tunnel(Handler):
    def do_CONNECT(self):
        self.server.requests.append(Request(self.command, self.path, self.headers, b""))
        self.close_connection = True
        site = self.server.sites.get(self.path)
        if site is None:
            (self.server.routes.get("*") or reply("no route", 502))(self)
            return
        with socket.create_connection(site.server_address) as far, selectors.DefaultSelector() as selector:
            self.wfile.write(b"HTTP/1.0 200 Connection established\r\n\r\n")
            selector.register(self.connection, selectors.EVENT_READ, far)
            selector.register(far, selectors.EVENT_READ, self.connection)
            while True:
                for key, _ in selector.select():
                    data = key.fileobj.recv(65536)
                    if not data:
                        return
                    key.data.sendall(data)


class Proxy(Site):
    """`sites` maps the `host:port` of a CONNECT request to the fixture that it reaches."""

    def __init__(self, sites=None):
        super().__init__(host=PROXY_ADDRESS)
        self.RequestHandlerClass = _Tunnel
        self.sites = dict(sites or {})
