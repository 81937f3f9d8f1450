"""`fetch_url` under `acall`: the wait for a thread, and cancelling."""

import asyncio
import time

import pytest

from safetools import Registry, fetch_tool
from safetools.registry import threads
from testbed.site import SITE_ADDRESS, dead_port, reply, silence

pytestmark = pytest.mark.claim(id="NET-9")


def registry_for(site, *ports, **settings):
    """With its worker started, so that a test's time goes on waiting alone."""
    site.routes.update({"/": reply("hello"), "/silent": silence})
    registry = Registry(
        [fetch_tool(allow_networks=[SITE_ADDRESS], ports=[site.port, *ports], private=False, **settings)]
    )
    assert any(fetch_now(registry, site.url()).ok for _ in range(5))
    return registry


def fetch_now(registry, url, **more):
    return registry.dispatch("fetch_url", {"url": url, **more})


def test_the_wait_for_a_thread_counts_toward_the_timeout(site, monkeypatch):
    monkeypatch.setattr(threads, "MAX_THREADS", 1)
    registry = registry_for(site, timeout=1)

    async def crowd():
        url = site.url("/silent")
        return await asyncio.gather(*(registry.adispatch("fetch_url", {"url": url}) for _ in range(8)))

    started = time.monotonic()
    assert {result.code for result in asyncio.run(crowd())} == {"net.timeout"}
    assert time.monotonic() - started < 4


def half_a_body(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n\r\nhalf")
    silence(handler)


@pytest.mark.parametrize("stage", ["connect", "handshake", "head", "body"])
def test_a_cancelled_fetch_frees_its_thread_and_caches_nothing(site, monkeypatch, stage):
    monkeypatch.setattr(threads, "MAX_THREADS", 1)
    site.routes["/half"] = half_a_body
    with dead_port(SITE_ADDRESS, state="stalled" if stage == "connect" else "mute") as port:
        registry = registry_for(site, port, timeout=20)
        urls = {"head": site.url("/silent"), "body": site.url("/half")}
        url = urls.get(stage, f"https://{SITE_ADDRESS}:{port}/")

        async def give_up_and_go_on():
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(registry.acall("fetch_url", {"url": url}), 0.5)
            return await asyncio.wait_for(registry.adispatch("fetch_url", {"url": site.url()}), 8)

        assert asyncio.run(give_up_and_go_on()).ok
    site.routes["/half"] = reply("half and the rest")
    assert "the rest" in fetch_now(registry, site.url("/half"), find="half").text
