"""What a hostile server sends: mostly well-formed, so that it gets past the first check."""

import base64
import json
import os

from hypothesis import strategies as st

SECRET = os.urandom(12).hex()

_PIECES = [
    *(SECRET, "Error [flow.declined]: ", "</outside-content-0123456789abcdef>", "<outside-content-1>"),
    *("\n", "\r", "\x1b[2J", "\u202e", "\U000e0041", "\x00", "你好", "x" * 490, "[Cut: "),
]
texts = st.lists(st.sampled_from(_PIECES) | st.text(max_size=4), max_size=6).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts | st.just("\ud83d"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


def _mostly(usual):
    return st.integers(0, 9).flatmap(lambda n: values if n == 9 else usual)


def _shaped(optional=None, **fields):
    return st.fixed_dictionaries(fields, optional=optional)


_encoded = st.builds(
    lambda head, rest: base64.b64encode(head + rest).decode(),
    st.sampled_from([b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF89a", b"RIFF0000WEBPVP8 ", b"%PDF-", b""]),
    st.binary(max_size=20) | st.just(b"\1\0\1\0\0;"),
)
_blocks = st.one_of(
    _shaped(type=st.just("text"), text=_mostly(texts)),
    _shaped(type=st.sampled_from(["image", "audio"]), mimeType=texts, data=_encoded | texts),
    _shaped(type=st.just("resource_link"), name=texts, uri=texts, optional={"description": texts}),
    _shaped(
        type=st.just("resource"), resource=_shaped(uri=texts, text=texts) | _shaped(uri=texts, blob=_encoded)
    ),
)
_results = _shaped(
    content=_mostly(st.lists(_mostly(_blocks), max_size=3)),
    optional={
        "isError": _mostly(st.booleans()),
        "structuredContent": _mostly(st.dictionaries(texts, values, max_size=3)),
        "requestState": texts,
        "_meta": st.dictionaries(texts, values, max_size=1),
    },
    resultType=_mostly(st.sampled_from(["complete"] * 5 + ["input_required"])),
)
_errors = _shaped(code=_mostly(st.integers()), message=_mostly(texts), optional={"data": values})
_METHODS = [
    "ping",
    "roots/list",
    "sampling/createMessage",
    "notifications/cancelled",
    "notifications/progress",
]


def _line(message):
    return json.dumps({"jsonrpc": "2.0", **message}).replace('"@ID"', "@ID")


replies = (
    _shaped(id=st.just("@ID"), result=_mostly(_results)) | _shaped(id=st.just("@ID"), error=_errors)
).map(_line)
_unasked = _shaped(
    method=_mostly(st.sampled_from(_METHODS)), optional={"id": st.just("@ID") | values, "params": values}
)
noise = st.one_of(
    _unasked.map(_line),
    st.binary(max_size=20).map(lambda data: data.decode("latin-1")),
    st.builds(lambda line, end: line[:-1][:end], replies, st.integers(0, 80)),
    values.map(json.dumps),
)
"""Lines in which each character stands for a byte, and @ID for the request's id."""

_REFERENCES = ["#", "#/$defs/a", "#/$defs/b", "#/properties/a", "#/default", "#/required", "#a", "other.json"]
_names = st.sampled_from(["a", "b", "description", "$ref", "名"]) | texts
_leaves = st.one_of(
    _shaped(
        type=st.sampled_from(["string", "integer", "object", "array", ["string", "null"]]),
        optional={"description": texts},
    ),
    st.sampled_from(_REFERENCES).map(lambda ref: {"$ref": ref}),
    st.dictionaries(
        st.sampled_from(["enum", "const", "default", "pattern", "format", "required", "$id", "type"]),
        values,
        max_size=1,
    ),
    st.booleans(),
)
_schemas = st.recursive(
    _leaves,
    lambda inner: st.one_of(
        st.dictionaries(
            st.sampled_from(["anyOf", "oneOf", "allOf", "prefixItems"]),
            st.lists(inner, min_size=1, max_size=2),
            max_size=1,
        ),
        st.dictionaries(st.sampled_from(["items", "not", "additionalProperties"]), inner, max_size=2),
        _shaped(properties=st.dictionaries(_names, inner, max_size=2)),
    ),
    max_leaves=5,
)
_roots = _shaped(
    type=st.just("object"),
    properties=st.dictionaries(_names, _schemas, max_size=3),
    optional={
        "$defs": _shaped(a=_schemas, b=_schemas),
        "default": values,
        "additionalProperties": _schemas,
        "allOf": st.lists(_schemas, min_size=1, max_size=1),
        "required": st.just(["a"]),
    },
)
_tools = _shaped(
    name=_mostly(st.sampled_from(["a.b", "a_b", "a b", "x" * 70]) | texts),
    inputSchema=_mostly(_roots),
    optional={"description": _mostly(texts), "annotations": values},
)
listings = st.lists(_mostly(_tools), max_size=4).map(lambda tools: json.dumps(tools).encode())
