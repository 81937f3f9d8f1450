"""`python -m testbed.soak`: many threads share one client, faults are mixed in, and nothing may be left."""

import gc
import gzip
import os
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

from safetools.errors import ToolError
from testbed import namespace, tripwire
from testbed.network import Network
from testbed.site import CANARY_ADDRESS, raw, redirect, reply, silence

THREADS, FETCHES = 64, 10_000
ROUTES = {
    "/echo": lambda handler: reply(handler.path)(handler),
    "/last": lambda handler: reply(handler.path, headers={"Connection": "close"})(handler),
    "/cut": raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut"),
    "/junk": raw(b"junk\r\n"),
    "/bomb": reply(gzip.compress(bytes(200_000)), headers={"Content-Encoding": "gzip"}),
    "/silent": silence,
}


def _held():
    return len(os.listdir("/proc/self/fd")), threading.active_count()


def _soak(net):
    net.dns.ttl = 1
    net.dns.records.update({"inner.test": [CANARY_ADDRESS], "unnamed.test": net.dns.records["a.test"]})
    for site in (net.site, net.tls):
        site.routes.update(ROUTES, **{"/inward": redirect(f"//inner.test:{site.port}/")})
    client, hasty = net.client(timeout=120, max_bytes=100_000), net.client(timeout=0.05)
    faults = [
        (client, net.http("/cut"), "net.incomplete"),
        (client, net.https("/junk"), "net.bad_response"),
        (client, net.http("/bomb"), "net.too_large"),
        (client, net.http("/inward"), "net.not_public"),
        (client, net.http(host="absent.test"), "net.unknown_host"),
        (client, net.https(host="unnamed.test"), "net.tls"),
        (hasty, net.http("/silent"), "net.timeout"),
    ]

    def is_right(number):
        target = f"/{'last' if number % 49 == 0 else 'echo'}?{number}"
        honest = (client, (net.https if number % 8 == 1 else net.http)(target), target)
        caller, url, expected = honest if number % 20 else faults[number // 20 % len(faults)]
        try:
            return caller.get(url).body.decode() == expected
        except ToolError as error:
            return error.code == expected

    with client, hasty, ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(is_right, range(FETCHES)))


def main():
    namespace.enter()
    tripwire.install()
    # A socket that is only closed by the collector counts as leaked.
    gc.disable()
    warnings.simplefilter("always", ResourceWarning)
    with Network() as net:
        before = _held()
        results = _soak(net)
        patience = time.monotonic() + 10  # the servers' own threads end a moment after their clients
        while _held() != before and time.monotonic() < patience:
            time.sleep(0.05)
        sockets, threads = (now - then for now, then in zip(_held(), before, strict=True))
    assert not tripwire.tripped and not net.canary_connections
    print(
        f"{len(results)} fetches, {results.count(False)} wrong, {sockets} sockets and {threads} threads left"
    )


if __name__ == "__main__":
    main()
