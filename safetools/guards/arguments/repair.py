"""Repairs common slips in arguments, such as "5" for 5. No repair loses data or changes a valid value."""

from collections.abc import Collection
from decimal import Decimal
from typing import Any

from safetools.guards.arguments.schema import Schema, follow
from safetools.guards.arguments.values import MAX_VALUES, count_values, read_json

_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_ANY = frozenset(_TYPE_NAMES.values())
_NEVER_EMPTY = {"integer", "number", "boolean", "null"}


def _unfold(root: Schema, schemas: list[Any]) -> dict[int, Schema]:
    """Flatten references and unions into plain alternatives, of which a valid value fits at least one.

    They are keyed by `id`, so that each counts once. Empties `schemas`.
    """
    options: dict[int, Schema] = {}
    seen = set()
    while schemas:
        schema = schemas.pop()
        if schema is False or id(schema) in seen:
            continue
        seen.add(id(schema))
        if not isinstance(schema, dict):
            options[id(schema)] = {}
        elif "$ref" in schema and "properties" not in schema:
            schemas.append(follow(root, schema["$ref"]))
        elif schema.keys() & {"type", "enum", "const", "properties"}:
            options[id(schema)] = schema
        else:
            schemas += schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf") or [True]
    return options


class Shape:
    """What a schema says about the type of one value, and of the values inside it.

    It may allow more than the schema does and never allows less, so a value that it rejects is invalid.
    """

    def __init__(
        self, root: Schema, options: Collection[Schema], known: dict[frozenset[int], "Shape"]
    ) -> None:
        self._root = root
        self._options = options
        self._known = known
        self._children: dict[str | int | None, Shape] = {}
        self._named = {name for option in options for name in option.get("properties", ())}
        self._positions = max((len(_leading_items(option)) for option in options), default=0)
        self.types = frozenset().union(*map(_types, options))

    @classmethod
    def of(cls, root: Schema) -> "Shape":
        return cls(root, _unfold(root, [root]).values(), {})

    def _child(self, schemas: list[Any]) -> "Shape":
        """Return the shape for these subschemas. Equal ones are shared, so recursive schemas stay finite."""
        options = _unfold(self._root, schemas)
        return self._known.setdefault(frozenset(options), Shape(self._root, options.values(), self._known))

    def _of_type(self, name: str) -> list[Schema]:
        return [option for option in self._options if name in _types(option)]

    def field(self, name: str) -> "Shape":
        """The shape of this field of an object."""
        key = name if name in self._named else None  # bounds the cache, whatever names a model invents
        if key not in self._children:
            self._children[key] = self._child([_field(option, name) for option in self._of_type("object")])
        return self._children[key]

    def item(self, index: int) -> "Shape":
        """The shape of this item of an array."""
        key = min(index, self._positions)
        if key not in self._children:
            self._children[key] = self._child([_item(option, key) for option in self._of_type("array")])
        return self._children[key]

    def means_absent(self, name: str, value: Any) -> bool:
        """Whether to drop an optional field that holds a forbidden null, or "" for a number or flag."""
        if name not in self._named or value not in (None, ""):
            return False
        types = self.field(name).types
        unwanted = "null" not in types if value is None else types <= _NEVER_EMPTY
        return unwanted and any(name not in option.get("required", ()) for option in self._of_type("object"))

    def allows(self, value: Any) -> bool:
        name = _TYPE_NAMES[type(value)]
        return name in self.types or (name == "integer" and "number" in self.types)


def _types(schema: Schema) -> frozenset[str]:
    """Name the JSON types that a schema allows, by its `type`, `enum` or `const`."""
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    listed = _ANY if values is None else frozenset(_TYPE_NAMES[type(value)] for value in values)
    if "type" not in schema:
        return listed
    declared = frozenset([schema["type"]] if isinstance(schema["type"], str) else schema["type"])
    return declared if "null" in listed else declared - {"null"}


def _field(schema: Schema, name: str) -> Any:
    """The subschema for an object's field. True, which allows anything, if a pattern might govern it."""
    others = "patternProperties" in schema or schema.get("additionalProperties", True)
    return schema.get("properties", {}).get(name, others)


def _leading_items(schema: Schema) -> list[Any]:
    """The subschemas for an array's first positions: `prefixItems`, or an older draft's list of `items`."""
    items = schema.get("items")
    return items if isinstance(items, list) else schema.get("prefixItems", [])


def _item(schema: Schema, index: int) -> Any:
    leading = _leading_items(schema)
    return leading[index] if index < len(leading) else schema.get("items", True)


class Repair:
    """Repairs one call's arguments. Raises TooManyValues if their strings unpack into too many."""

    def __init__(self) -> None:
        self._room = MAX_VALUES

    def _decoded(self, text: str) -> Any:
        """Parse a string as JSON, or return it unchanged. All of a call's strings share one value limit."""
        data = (text.lower() if text in ("True", "False") else text).encode()
        self._room -= count_values(data, self._room)
        try:
            return read_json(data)
        except ValueError:
            return text

    def of(self, value: Any, shape: Shape, levels: int) -> Any:
        """Return `value` with strings and floats made the wanted type, and empty optional fields dropped.

        What cannot be repaired is returned as it is, for the validator to refuse.
        """
        if levels < 0:  # too deep: the caller's check of depth will refuse it
            return value
        if type(value) is str and not shape.allows(value):
            decoded = (
                self.of(inner, shape, levels) if type(inner := self._decoded(value)) is not str else value
            )
            return decoded if shape.allows(decoded) else value
        if type(value) is float and not shape.allows(value):
            # To JSON Schema 5.0 is the integer 5, but `range(5.0)` fails. And `int(1e23)` is not 10**23.
            return int(Decimal(repr(value))) if value.is_integer() else value
        if type(value) is list:
            return [self.of(item, shape.item(index), levels - 1) for index, item in enumerate(value)]
        if type(value) is dict:
            return {
                name: self.of(item, shape.field(name), levels - 1)
                for name, item in value.items()
                if not shape.means_absent(name, item)
            }
        return value
