import pickle
import time

import pytest

from safetools import Registry, fetch_tool
from safetools.tools.fetch import cache as limits
from safetools.tools.fetch.cache import Page, PageCache, PageStore
from testbed.site import reply


def page(url, text="", age=0):
    return Page(url, 200, None, "full", time.monotonic() - age, text=text)


@pytest.mark.claim(id="PAGE-3")
def test_the_newest_32_pages_are_kept_each_under_both_its_urls():
    cache = PageCache(PageStore())
    for number in range(33):
        cache.add(f"asked{number}", page(f"final{number}", age=33 - number))
    for name in ("asked", "final"):
        assert [number for number in range(33) if not cache.get(f"{name}{number}")] == [0]


@pytest.mark.claim(id="PAGE-3")
@pytest.mark.parametrize(("size", "kept"), [(7_999_000, "bc"), (8_000_000, "c"), (17_000_000, "c")])
def test_older_pages_make_room_for_a_large_one(size, kept):
    cache, text = PageCache(PageStore()), "x" * size
    for age, url in zip((3, 2, 1), "abc", strict=True):
        cache.add(f"to {url}", page(url, text, age))
    assert "".join(url for url in "abc" if cache.get(url)) == kept


@pytest.mark.parametrize(("age", "fresh"), [(840, True), (901, False)])
def test_a_page_is_fresh_for_a_quarter_of_an_hour(age, fresh):
    cache = PageCache(PageStore())
    cache.add("a", page("a", age=age))
    assert (cache.is_fresh("a"), cache.is_fresh("b")) == (fresh, False)


@pytest.mark.claim(id="PAGE-3")
def test_all_conversations_share_one_cap_and_the_oldest_pages_go(site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TOTAL_BYTES", 250_000)
    site.routes["/"] = reply("word " * 20_000)
    registry = Registry([fetch_tool(allow_networks=[site.host], ports=[site.port])])
    chats = [registry.conversation() for _ in range(4)]
    for chat in chats:
        assert chat.dispatch("fetch_url", {"url": site.url()}).ok
    results = [chat.dispatch("fetch_url", {"url": site.url(), "offset": 5}) for chat in reversed(chats)]
    assert [result.details["cached"] for result in results] == [True, True, False, False]
    assert len(pickle.dumps(registry)) < 100_000


@pytest.mark.claim(id="PAGE-3")
def test_expired_pages_are_freed_though_nothing_more_is_fetched():
    cache = PageCache(store := PageStore())
    for url, age in {"a": 899.8, "b": 899.6, "c": 0}.items():
        cache.add(url, page(url, age=age))
    give_up = time.monotonic() + 10
    while len(store.pages) > 1 and time.monotonic() < give_up:
        time.sleep(0.05)
    assert [each.url for each in store.pages.values()] == ["c"]


def test_a_page_is_freed_when_it_is_replaced_or_its_conversation_ends():
    cache = PageCache(store := PageStore())
    for text in ("old", "new"):
        cache.add("asked", page("final", text))
    assert [each.text for each in store.pages.values()] == ["new"]
    del cache
    assert store.pages == {}
    thread = store._alarm._thread
    del store
    thread.join(10)
    assert not thread.is_alive()
