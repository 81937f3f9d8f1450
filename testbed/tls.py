"""An HTTPS site on loopback, with a throwaway certificate authority."""

import contextlib
import functools
import ssl

import trustme

from testbed.site import SITE_ADDRESS, Site


@functools.cache
def authority():
    return trustme.CA()


def write_ca_file(folder):
    """The value for `ca_file`."""
    path = folder / "ca.pem"
    authority().cert_pem.write_to_path(path)
    return path


class TlsSite(Site):
    """Its certificate is for `names`. `server_names` has what each client sent as SNI."""

    def __init__(self, names, routes=None, host=SITE_ADDRESS, port=0, **certificate):
        super().__init__(routes, host, port)
        self.server_names = []
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.sni_callback = lambda sock, name, context: self.server_names.append(name)
        authority().issue_cert(*names, **certificate).configure_cert(self._context)

    def url(self, path="/"):
        return f"https://{self.host}:{self.port}{path}"

    def get_request(self):
        sock, address = super().get_request()
        return self._context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False), address

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError):  # clients under test reject certificates on purpose
            request.do_handshake()
            super().finish_request(request, client_address)
