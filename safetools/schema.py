"""Reading and rewriting JSON Schemas. Validation itself is jsonschema-rs's job."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

Schema = Mapping[str, Any]

_ONE = ("items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else")
_MANY = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


def map_children(schema: Schema, change: Callable[[Schema], Any]) -> dict[str, Any]:
    """A copy with `change` applied to each direct subschema, and never to data such as a `default`."""

    def visit(child: Any) -> Any:
        return change(child) if isinstance(child, Mapping) else child

    copy = dict(schema)
    for key, value in schema.items():
        if key in _NAMED:
            copy[key] = {name: visit(child) for name, child in value.items()}
        elif key in _ONE or key in _MANY:
            copy[key] = [visit(child) for child in value] if isinstance(value, list) else visit(value)
    return copy


def follow(root: Schema, ref: str) -> Schema:
    """What a `#/...` pointer names. Any other reference gives `{}`, which says nothing about a value."""
    node: Any = root
    first, *steps = ref.split("/")
    try:
        for step in steps:
            key = unquote(step).replace("~1", "/").replace("~0", "~")
            node = node[int(key) if isinstance(node, list) else key]
    except (LookupError, TypeError, ValueError):
        return {}
    return node if first == "#" and isinstance(node, Mapping) else {}


def same_level(root: Schema) -> Iterator[Schema]:
    """The root, and each subschema that describes the same value through `$ref` or a combinator."""
    pending: list[Any] = [root]
    seen = set()
    while pending:
        node = pending.pop()
        if isinstance(node, Mapping) and node and id(node) not in seen:
            seen.add(id(node))
            yield node
            pending += [follow(root, node.get("$ref", "")), node.get("then"), node.get("else")]
            pending += [*node.get("allOf", ()), *node.get("anyOf", ()), *node.get("oneOf", ())]


def inline_refs(root: Schema) -> dict[str, Any]:
    """Write out each `$ref`, which some servers mishandle. A recursive one has to stay, with its `$defs`."""
    kept = []

    def inline(node: Schema, open_refs: tuple[str, ...] = ("#",)) -> dict[str, Any]:
        ref = node.get("$ref")
        own = map_children(node, lambda child: inline(child, open_refs))
        if ref is None:
            return own
        if ref in open_refs or not (target := follow(root, ref)):
            kept.append(ref)
            return own
        del own["$ref"]
        return {**inline(target, (*open_refs, ref)), **own}

    definitions = {key: root[key] for key in ("$defs", "definitions") if key in root}
    body = inline({key: value for key, value in root.items() if key not in definitions})
    return {**body, **definitions} if kept else body
