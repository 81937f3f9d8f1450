"""What plain data is, said without the code under test."""


def is_plain(value):
    if type(value) is list:
        return all(map(is_plain, value))
    if type(value) is dict:
        return all(type(key) is str and is_plain(item) for key, item in value.items())
    return value is None or type(value) in (bool, int, float, str)


def same(first, second):
    """Equal in type too: `1`, `1.0` and `True` differ, as do `0.0` and `-0.0`."""
    return repr(first) == repr(second)


def count_parts(value):
    """The keys and values inside, at any depth."""
    if isinstance(value, dict):
        return sum(2 + count_parts(item) for item in value.values())
    return sum(1 + count_parts(item) for item in value) if isinstance(value, list) else 0


def count_empty(value):
    if not isinstance(value, list | dict):
        return 0
    return sum(map(count_empty, value.values() if isinstance(value, dict) else value)) if value else 1
