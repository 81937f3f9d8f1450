from safetools.gates.cache import BoundedCache


def test_the_least_recently_used_value_makes_room():
    cache = BoundedCache(2)
    cache.put("a", 1)
    cache.put("b", 2)
    assert cache.get("a") == 1
    assert cache.get_or_make("c", lambda: 3) == 3
    assert [cache.get(key) for key in "abc"] == [1, None, 3]


def test_a_value_is_made_once_and_popped_once():
    cache = BoundedCache(2)
    assert cache.get_or_make("a", list) is cache.get_or_make("a", list)
    assert (cache.pop("a"), cache.pop("a"), len(cache)) == ([], None, 0)
