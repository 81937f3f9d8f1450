"""A tool's schema, cut down to what a provider's strict mode takes.

No constraint is lost, since the registry still validates each call against the whole schema.
"""

import json
from collections import Counter
from typing import Any

from safetools.guards.arguments.schema import Schema, map_children

_STRUCTURE = frozenset({"type", "properties", "required", "items", "anyOf", "enum", "const", "description"})
_SILENT = frozenset({"title", "$schema", "$id", "$comment", "additionalProperties", "discriminator"})
_NO_STRICT_FORM = frozenset({"$ref", "allOf", "patternProperties", "prefixItems", "if", "dependentSchemas"})

OPENAI_KEYWORDS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems"}
)


class NotStrict(Exception):
    """Strict mode would forbid calls that the schema allows, such as a dict with keys of any name."""


def strict_schema(root: Schema, keywords: frozenset[str], require_all: bool) -> dict[str, Any]:
    """The strict form of `root`. Raises NotStrict if it has none.

    keywords: the constraints that this provider takes. The others move into the description.
    require_all: make each optional property required and nullable, as OpenAI demands.
    """

    def convert(node: Schema) -> dict[str, Any]:
        if _NO_STRICT_FORM & node.keys() or {"oneOf", "anyOf"} <= node.keys():
            raise NotStrict
        fields = {"anyOf" if key == "oneOf" else key: value for key, value in node.items()}
        kept = {key: value for key, value in fields.items() if key in _STRUCTURE or key in keywords}
        _check_typed(kept)
        strict = map_children(kept, convert)
        if rest := {key: value for key, value in fields.items() if key not in kept and key not in _SILENT}:
            note = json.dumps(rest, ensure_ascii=False)
            strict["description"] = f"{node.get('description', '')} {note}".lstrip()
        if "object" in _types(node):
            # An object that may have keys of any name has no strict form.
            if node.get("additionalProperties", "properties" not in node) is not False:
                raise NotStrict
            _close(strict, require_all)
        return strict

    if {"anyOf", "oneOf"} & root.keys():
        raise NotStrict
    return convert(root)


def cost(node: Schema) -> Counter[str]:
    """Count a strict schema's "optional" properties and its "unions" of types, at every depth."""
    properties = node.get("properties", {})
    own = Counter(
        optional=len(properties.keys() - node.get("required", ())),
        unions=int("anyOf" in node or len(_types(node)) > 1),
    )
    children = [*properties.values(), *node.get("anyOf", ()), node.get("items")]
    return sum((cost(child) for child in children if isinstance(child, dict)), own)


def _types(node: Schema) -> list[str]:
    types = node.get("type", [])
    return [types] if isinstance(types, str) else types


def _check_typed(node: Schema) -> None:
    """Raise NotStrict if `node` or one of its children takes a value of any type."""
    children = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    if "array" in _types(node):
        children.append(node.get("items"))
    if not {"type", "anyOf"} & node.keys() or not all(isinstance(child, dict) for child in children):
        raise NotStrict


def _close(node: dict[str, Any], require_all: bool) -> None:
    """Forbid keys that the object `node` does not list. Raises NotStrict if it requires such a key."""
    properties = node.setdefault("properties", {})
    required = node.setdefault("required", [])
    if not properties.keys() >= set(required):
        raise NotStrict
    node["additionalProperties"] = False
    if require_all:  # an optional field then arrives as null, which the registry takes as left out
        for name in properties.keys() - required:
            properties[name] = _nullable(properties[name])
        node["required"] = list(properties)


def _nullable(node: dict[str, Any]) -> dict[str, Any]:
    outer = {"description": node.pop("description")} if "description" in node else {}
    branches = node["anyOf"] if node.keys() == {"anyOf"} else [node]
    null = {"type": "null"}
    return {"anyOf": branches if null in branches else [*branches, null], **outer}
