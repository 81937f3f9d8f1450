"""Schemas, values that fit them, and the ways in which models spoil those values."""

import json

from hypothesis import strategies as st

NAMES = st.sampled_from(["a", "b", "c", "self", "名"])
LOOKALIKES = st.sampled_from(["1", "true", "null", "[]", "{}", "1.0", "1e999", '{"a": 1}', ""])
TEXT = st.text(max_size=8) | LOOKALIKES
ANY_TEXT = st.text(st.characters(exclude_categories=()))

_SCALARS = {
    "string": TEXT,
    "integer": st.integers(),
    "number": st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    "boolean": st.booleans(),
    "null": st.none(),
}

json_values = st.recursive(
    st.one_of(*_SCALARS.values(), st.floats()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)


@st.composite
def _objects(draw, fields):
    properties = draw(st.dictionaries(NAMES, fields, max_size=4))
    required = [name for name in properties if draw(st.booleans())]
    return {"type": "object", "properties": properties, "required": required}


schemas = _objects(
    st.recursive(
        st.sampled_from([{"type": name} for name in _SCALARS] + [{"enum": ["1", 2, None]}]),
        lambda inner: (
            inner.map(lambda items: {"type": "array", "items": items})
            | st.lists(inner, min_size=1, max_size=3).map(lambda options: {"anyOf": options})
            | _objects(inner)
        ),
        max_leaves=5,
    )
)


def fitting(schema):
    """Values that are valid under one of `schemas`."""
    if "anyOf" in schema:
        return st.one_of([fitting(option) for option in schema["anyOf"]])
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if schema["type"] == "array":
        return st.lists(fitting(schema["items"]), max_size=3)
    if schema["type"] == "object":
        fields = {name: fitting(field) for name, field in schema["properties"].items()}
        required = {name: fields.pop(name) for name in schema["required"]}
        return st.fixed_dictionaries(required, optional=fields)
    return _SCALARS[schema["type"]]


def wrapped(value):
    """The same object, in each of the wrappings that must be accepted."""
    text = json.dumps(value)
    return st.sampled_from(
        [
            value,
            text,
            json.dumps(value, ensure_ascii=False, indent=1),
            json.dumps(text),
            f"```json\n{text}\n```",
        ]
    )


@st.composite
def spoiled(draw, schema):
    """Arguments that are nearly right, or not at all."""
    value = {**draw(fitting(schema)), **draw(st.dictionaries(NAMES, json_values, max_size=2))}
    text = json.dumps(value)
    cut = text[: draw(st.integers(0, len(text)))]
    return draw(wrapped(value) | st.just(cut) | ANY_TEXT | st.binary() | json_values)
