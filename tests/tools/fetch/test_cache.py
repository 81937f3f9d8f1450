import time

import pytest

from safetools.tools.fetch.cache import Page, PageCache


def page(url, text="", age=0):
    return Page(url, 200, None, "full", time.monotonic() - age, text=text)


@pytest.mark.claim(id="PAGE-3")
def test_the_newest_32_pages_are_kept_each_under_both_its_urls():
    cache = PageCache()
    for number in range(33):
        cache.add(f"asked{number}", page(f"final{number}", age=33 - number))
    for name in ("asked", "final"):
        assert [number for number in range(33) if not cache.get(f"{name}{number}")] == [0]


@pytest.mark.claim(id="PAGE-3")
@pytest.mark.parametrize(("size", "kept"), [(7_999_000, "bc"), (8_000_000, "c"), (17_000_000, "c")])
def test_older_pages_make_room_for_a_large_one(size, kept):
    cache, text = PageCache(), "x" * size
    for age, url in zip((3, 2, 1), "abc", strict=True):
        cache.add(f"to {url}", page(url, text, age))
    assert "".join(url for url in "abc" if cache.get(url)) == kept


@pytest.mark.parametrize(("age", "fresh"), [(840, True), (901, False)])
def test_a_page_is_fresh_for_a_quarter_of_an_hour(age, fresh):
    cache = PageCache()
    cache.add("a", page("a", age=age))
    assert (cache.is_fresh("a"), cache.is_fresh("b")) == (fresh, False)
