"""The guarded client beside urllib3's PoolManager, which checks nothing, on warm loopback connections."""

import gzip
import random

import urllib3

from benchmarks.harness import Case
from testbed.network import Network
from testbed.site import reply

USUAL_HEADERS = {
    "Date": "Mon, 04 Jan 2027 09:00:00 GMT",
    "Server": "nginx",
    "Cache-Control": "public, max-age=600",
    "ETag": '"5f3a-61c0d2e4"',
    "Last-Modified": "Fri, 01 Jan 2027 12:00:00 GMT",
    "Vary": "Accept-Encoding",
    "Strict-Transport-Security": "max-age=31536000",
    "X-Content-Type-Options": "nosniff",
}


def _text(size):
    chance = random.Random(size)
    words = [chance.randbytes(chance.randint(1, 5)).hex() for _ in range(2000)]
    return " ".join(chance.choices(words, k=size // 3)).encode()[:size]


def cases():
    zipped = {"Content-Encoding": "gzip"}
    routes = {
        "/bare": reply(_text(2_000)),
        "/small": reply(_text(2_000), headers=USUAL_HEADERS),
        "/medium": reply(_text(400_000)),
        "/large": reply(_text(4_000_000)),
        "/zipped": reply(gzip.compress(_text(4_000_000)), headers=zipped),
    }
    with Network() as net, urllib3.PoolManager(ca_certs=str(net.ca_file)) as peer:
        net.dns.ttl = 300
        net.site.routes.update(routes)
        net.tls.routes.update(routes)
        client = net.client()
        for work, site, name, path in (
            ("Warm fetch, 2 KB, 2 headers", net.site, net.http, "/bare"),
            ("Warm fetch, 2 KB, 10 headers", net.site, net.http, "/small"),
            ("Warm fetch over TLS, 2 KB, 10 headers", net.tls, net.https, "/small"),
            ("Warm fetch, 400 KB", net.site, net.http, "/medium"),
            ("Warm fetch, 4 MB", net.site, net.http, "/large"),
            ("Warm fetch, 4 MB gzipped", net.site, net.http, "/zipped"),
        ):
            # The peer is given the address, since it would ask the system's resolver for a name.
            yield Case(
                work,
                "HttpClient",
                lambda url=name(path): client.get(url).body,  # noqa: B008
                "urllib3 PoolManager",
                lambda url=site.url(path): peer.request("GET", url).data,  # noqa: B008
            )
