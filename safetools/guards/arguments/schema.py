"""Reading and rewriting JSON Schemas. Validation itself is jsonschema-rs's job."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from pydantic_core import from_json, to_json

Schema = Mapping[str, Any]

_ONE = (
    *("items", "additionalItems", "unevaluatedItems", "contains", "contentSchema"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames", "not", "if", "then", "else"),
)
_MANY = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_NOTES = {"title", "description", "default", "examples", "deprecated", "$comment"}
# Definitions that each use the next several times multiply at each level when they are written out.
_MAX_WRITTEN_OUT = 500


def object_schema(parameters: Schema) -> dict[str, Any]:
    """Copy a schema for a model, with references written out, and `type` and `properties` always present."""
    return {"type": "object", "properties": {}, **inline_refs(from_json(to_json(parameters)))}


def map_children(schema: Schema, change: Callable[[Schema], Any]) -> dict[str, Any]:
    """Copy a schema with `change` applied to each direct subschema, but not to data such as a `default`."""

    def visit(child: Any) -> Any:
        return change(child) if isinstance(child, Mapping) else child

    copy = dict(schema)
    for key, value in schema.items():
        if key in _NAMED and isinstance(value, Mapping):
            copy[key] = {name: visit(child) for name, child in value.items()}
        elif key in _ONE or key in _MANY:
            copy[key] = [visit(child) for child in value] if isinstance(value, list) else visit(value)
    return copy


def follow(root: Schema, ref: str) -> Schema:
    """Return the subschema that a `#/...` pointer names. Any other reference gives `{}`, which allows all."""
    node: Any = root
    first, *steps = ref.split("/")
    try:
        for step in steps:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            node = node[int(key) if isinstance(node, list) else key]
    except (LookupError, TypeError, ValueError):
        return {}
    return node if first == "#" and isinstance(node, Mapping) else {}


def _reach(start: Schema, links: Callable[[Schema], Iterable[Any]]) -> Iterator[Schema]:
    """Yield `start`, then each subschema that a chain of `links` leads to, once."""
    pending: list[Any] = [start]
    seen = set()
    while pending:
        node = pending.pop()
        if isinstance(node, Mapping) and node and id(node) not in seen:
            seen.add(id(node))
            yield node
            pending += reversed([*links(node)])


def _alternatives(node: Schema) -> list[Any]:
    return [*node.get("anyOf", ()), *node.get("oneOf", ())]


def always_applied(root: Schema) -> Iterator[Schema]:
    """Yield the root, and each subschema that the same value must fit too, by `$ref` or `allOf`."""
    return _reach(root, lambda node: [follow(root, node.get("$ref", "")), *node.get("allOf", ())])


def same_level(root: Schema) -> Iterator[Schema]:
    """Yield the root, and each subschema that may describe the same value, such as a union's branches."""

    def links(node: Schema) -> list[Any]:
        target = follow(root, node.get("$ref", ""))
        return [target, *node.get("allOf", ()), *_alternatives(node), node.get("then"), node.get("else")]

    return _reach(root, links)


def _below(root: Schema, start: Schema) -> Iterator[Schema]:
    """Yield `start` and every subschema inside it, following references."""

    def links(node: Schema) -> list[Schema]:
        found = [follow(root, node.get("$ref", ""))]
        map_children(node, found.append)
        return found

    return _reach(start, links)


def branching(root: Schema, *, skip_tagged: bool = False) -> int:
    """Find the factor by which validation work can multiply at each level of a nested value.

    That is the most alternatives of one union that take the same type and lead back to that union. It is at
    least 1 if there is a union, and else 0. `skip_tagged` leaves out unions with a `discriminator`.
    """
    most = 0
    for union in _below(root, root):
        if _alternatives(union) and not (skip_tagged and "discriminator" in union):
            types = Counter(
                str(follow(root, branch.get("$ref", "")).get("type") or branch.get("type", "object"))
                for branch in _alternatives(union)
                if any(node is union for node in _below(root, branch))
            )
            most = max(most, 1, *types.values())
    return most


def trials(value: Any, branches: int, in_list: bool = False) -> int:
    """Estimate how many checks `value` takes if `branches` alternatives are tried at every level."""
    if type(value) is dict:
        return 1 + branches * sum(trials(item, branches) for item in value.values())
    if type(value) is list:
        return 1 + (branches if in_list else 1) * sum(trials(item, branches, True) for item in value)
    return 1


def _both(target: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Combine a `$ref`'s target with the keywords beside it. If they conflict, `allOf` keeps both."""
    own = {key: value for key, value in own.items() if key != "properties" or value}
    if all(target.get(key, value) == value for key, value in own.items() if key not in _NOTES):
        return {**target, **own}
    return {**own, "allOf": [target, *own.get("allOf", ())]}


def inline_refs(root: Schema) -> dict[str, Any]:
    """Write out each `$ref`, which some servers mishandle. Those that must stay keep their `$defs`.

    A reference stays if it is recursive, or comes after _MAX_WRITTEN_OUT others. `jsonschema_rs.dereference`
    is not used, for two reasons. It sorts keys, and a model writes arguments in the order of `properties`.
    And its output can be huge: six types that refer to each other grow from 2 KB to over 300 KB.
    """
    kept = []
    written_out = itertools.count()

    def inline(node: Schema, in_recursion: bool = False) -> dict[str, Any]:
        ref = node.get("$ref")
        own = map_children(node, lambda child: inline(child, in_recursion))
        if ref is None:
            return own
        target = follow(root, ref)
        recursive = any(each.get("$ref") == ref for each in _below(root, target))
        # Only the outermost is written out: types that all name each other would appear in every order.
        has_to_stay = not target or target is root or (recursive and in_recursion)
        if has_to_stay or next(written_out) >= _MAX_WRITTEN_OUT:
            kept.append(ref)
            return own
        del own["$ref"]
        return _both(inline(target, in_recursion or recursive), own)

    definitions = {key: root[key] for key in ("$defs", "definitions") if key in root}
    body = inline({key: value for key, value in root.items() if key not in definitions})
    return {**body, **definitions} if kept else body


def takes_free_text(root: Schema) -> bool:
    """Whether a valid value can hold a string or a key that the schema does not list. True if in doubt."""

    known: dict[str, bool] = {}

    def is_closed(node: Any) -> bool:
        if not isinstance(node, Mapping):
            return node is False
        if ref := node.get("$ref"):
            if ref not in known:
                known[ref] = False  # for now, so that a recursive schema counts as open
                known[ref] = is_closed(follow(root, ref))
            return known[ref]
        if "enum" in node or "const" in node or any(map(is_closed, node.get("allOf", ()))):
            return True
        if _alternatives(node) and all(map(is_closed, _alternatives(node))):
            return True
        types = node.get("type", "object" if node is root else "string")
        types = [types] if isinstance(types, str) else types
        inside = []
        if "object" in types:
            if node.get("additionalProperties") is not False or "patternProperties" in node:
                return False
            inside += node.get("properties", {}).values()
        if "array" in types:
            inside += node.get("prefixItems", [])
            if node.get("maxItems", math.inf) > len(node.get("prefixItems", [])):
                inside.append(node.get("items", True))
        return "string" not in types and all(map(is_closed, inside))

    return not is_closed(root)
