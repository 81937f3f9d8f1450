"""A server's schema is outside text that we compile: it is cleaned, and its cost is bounded first."""

import contextlib
import re
from typing import Any

import jsonschema_rs
from pydantic_core import to_json

from safetools.errors import ConfigError
from safetools.guards.arguments.check import ArgumentGuard
from safetools.guards.arguments.schema import Schema, follow, map_children, object_schema
from safetools.guards.text import make_visible, quote
from safetools.guards.text.masks import Masks

MAX_BYTES = 100_000
MAX_LEVELS = 64
MAX_WRITTEN_OUT_BYTES = 1_000_000
"""With each `$ref` replaced by what it names, as it is for a model."""
MAX_REFERENCE_WORK = 20_000_000
"""References followed, times the schema's bytes: writing out each one searches the schema for a cycle."""
MAX_PATTERN_BYTES = 200_000_000
"""For all of one server's patterns, compiled. Twelve characters of pattern can take 10 MB."""

_ANNOTATIONS = ("description", "title", "default", "examples", "$comment")
_PATTERN_SIZES = (10_000, 100_000, 1_000_000, 10_000_000)
_LOOKAROUND = re.compile(r"\(\?<?[=!]")


class SchemaGuard:
    """Checks the schemas of one server, which share an allowance for patterns."""

    def __init__(self, masks: Masks) -> None:
        self._masks = masks
        self._pattern_bytes = 0

    def accept(self, schema: object) -> dict[str, Any]:
        """The schema to register. Raises ConfigError, with the reason, for one that we cannot take."""
        if not isinstance(schema, dict):
            raise ConfigError("it has no schema")
        if len(to_json(schema)) > MAX_BYTES:
            raise ConfigError(f"its schema is over {MAX_BYTES:,} bytes")
        cleaned = _portable(self._cleaned(schema))
        try:
            for pattern in sorted(_walk(cleaned)):
                self._charge(pattern)
            ArgumentGuard(cleaned)
            object_schema(cleaned)
        except ConfigError as error:
            raise ConfigError(quote(str(error), 300)[1:-1]) from None
        except (TypeError, AttributeError, ValueError, RecursionError):  # a reference to what is no schema
            raise ConfigError("the schema is invalid") from None
        return cleaned

    def _cleaned(self, value: Any, key: str = "", level: int = 0) -> Any:
        """Mask every string. Only a note may hold hidden characters: in a name or value they would matter."""
        if level > MAX_LEVELS:
            raise ConfigError(f"its schema nests more than {MAX_LEVELS} levels deep")
        if isinstance(value, dict):
            return {self._cleaned(name): self._cleaned(item, name, level + 1) for name, item in value.items()}
        if isinstance(value, list):
            return [self._cleaned(item, key if key == "examples" else "", level + 1) for item in value]
        if not isinstance(value, str):
            return value
        if make_visible(value) != value and key not in ("description", "title"):
            raise ConfigError("its schema has hidden characters outside its descriptions")
        masked = self._masks.apply(value)
        if masked != value and key not in _ANNOTATIONS:  # with a mask in it, valid calls would be refused
            raise ConfigError(
                "its schema needs the value of a variable. If that is no secret, list it in unmasked"
            )
        return make_visible(masked)

    def _charge(self, pattern: str) -> None:
        """Count a pattern at the first size that holds it. One that fits none is counted at the largest."""
        for size in _PATTERN_SIZES:
            if self._pattern_bytes + size > MAX_PATTERN_BYTES:
                raise ConfigError("the server's patterns take too much memory")
            with contextlib.suppress(ValueError):
                options = jsonschema_rs.RegexOptions(size_limit=size)
                jsonschema_rs.validator_for({"pattern": pattern}, pattern_options=options)
                self._pattern_bytes += size
                return
        # Lookarounds and backreferences fail at once, and so cost nothing.
        self._pattern_bytes += 0 if _LOOKAROUND.search(pattern) else size
        raise ConfigError(f"its pattern {pattern[:100]} is too large, or needs backtracking")


def _portable(node: Schema) -> dict[str, Any]:
    """Rewrite what honest servers send, and we or other clients could not take."""
    node = map_children(node, _portable)
    # zod repeats a format such as "email" as a pattern that needs backtracking. The server checks it anyway.
    if "format" in node and _LOOKAROUND.search(str(node.get("pattern"))):
        del node["pattern"]
    if isinstance(node.get("pattern"), str):  # in JavaScript, the hyphen of `[\w-.]` is a plain one
        node["pattern"] = re.sub(
            r"(\\[wdsWDS])-|\\.", lambda m: f"{m[1]}\\-" if m[1] else m[0], node["pattern"]
        )
    if isinstance(properties := node.get("properties"), dict):
        for name, child in properties.items():
            if isinstance(child, bool):
                properties[name] = {} if child else {"not": {}}
    return node


def _walk(root: Schema) -> set[str]:
    """Follow every reference, and return the patterns. Raises ConfigError if references multiply too far."""
    patterns: set[str] = set()
    root_bytes = written_out = len(to_json(root))
    work, has_own_base = 0, False

    def visit(node: Schema, inside: tuple[str, ...]) -> None:
        nonlocal written_out, work, has_own_base
        patterns.update(each for each in (node.get("pattern"), *node.get("patternProperties", ())) if each)
        has_own_base |= node is not root and ("$id" in node or "id" in node)
        ref = node.get("$ref")
        if "$dynamicRef" in node or "$recursiveRef" in node or (ref and ref != "#" and ref[:2] != "#/"):
            raise ConfigError("its schema has a reference that is not a pointer into itself")
        if ref:
            target = follow(root, ref)
            written_out += len(to_json(target))
            work += root_bytes
            if written_out > MAX_WRITTEN_OUT_BYTES or work > MAX_REFERENCE_WORK:
                raise ConfigError("its schema is too large once its references are written out")
            if ref not in inside:
                visit(target, (*inside, ref))
        map_children(node, lambda child: visit(child, inside))

    visit(root, ("#",))
    if work and has_own_base:  # the validator would read a pointer from there, and we from the root
        raise ConfigError("its schema has references and a nested $id")
    return patterns
