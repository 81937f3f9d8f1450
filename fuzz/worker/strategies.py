"""Values that a function may return, and bytes that a worker which has been taken over may send."""

import json
import pickle

from hypothesis import strategies as st

KINDS = [bytes([letter]) for letter in b"QTDRFGXM"]

any_text = st.text(st.characters(codec=None, exclude_categories=()))

_leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
plain_data = st.recursive(
    _leaves, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4)
)

# Strings full of what JSON uses for structure, to confuse anything that counts without parsing.
_tricky = st.text('",:[]{}\\a', max_size=8)
tricky_data = st.recursive(
    _tricky | st.integers(0, 9),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(_tricky, inner, max_size=5),
)

_field = st.one_of(st.text(max_size=120), st.booleans(), st.none(), st.just({}), st.just("ValueError"))
_near_replies = st.lists(_field, min_size=1, max_size=5) | st.tuples(_field, _field, st.just({}))
_json = (_near_replies | plain_data).map(lambda value: json.dumps(value).encode())


@st.composite
def _damaged(draw):
    data = draw(_json)
    at = draw(st.integers(0, len(data)))
    return data[:at] + draw(st.binary(max_size=3)) + data[at + draw(st.integers(0, 3)) :]


bodies = st.one_of(
    _json,
    _damaged(),
    st.binary(),
    plain_data.map(pickle.dumps),
    st.integers(1, 50_000).map(lambda depth: b"[" * depth + b"]" * depth),
)
kinds = st.sampled_from(KINDS) | st.binary(min_size=1, max_size=1)


@st.composite
def streams(draw):
    """A frame whose length may lie, whole or cut short, or noise."""
    body = draw(bodies)
    length = draw(st.just(len(body)) | st.integers(0, len(body) + 2) | st.integers(0, 2**64 - 1))
    data = draw(kinds) + length.to_bytes(8, "little") + body
    return draw(st.sampled_from([data, data, data[: draw(st.integers(0, 12))], body]))
