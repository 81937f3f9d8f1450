"""The argument guard: whatever a model sent becomes a dict that fits the tool's schema, or is refused."""

import math
import re
from typing import Any

import jsonschema_rs
from pydantic_core import from_json, to_json

from safetools.errors import ConfigError, Refused
from safetools.guards.repair import Shape, repair
from safetools.guards.text import quote
from safetools.schema import Schema, same_level

MAX_BYTES = 16_000_000
MAX_LEVELS = 64

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_SIMPLE = frozenset({str, int, bool, type(None)})


def _too_deep() -> Refused:
    return Refused(f"The arguments nest more than {MAX_LEVELS} levels deep. Flatten them.", "call.too_deep")


def _not_json(cause: str) -> Refused:
    message = f"The arguments are not valid JSON: {cause}. Nothing was run. Send one complete JSON object."
    return Refused(message, "call.invalid_json")


def _parse(raw: object, wrappers: int = 2) -> dict[str, Any]:
    try:
        # A dict becomes JSON too: it then meets the same checks, and the tool gets a copy of its own.
        data = raw.encode() if isinstance(raw, str) else raw if isinstance(raw, bytes) else to_json(raw)
    except ValueError as error:
        if "depth exceeded" in str(error):
            raise _too_deep() from None
        raise _not_json("they hold a lone surrogate, or a value that JSON cannot spell") from None
    if len(data) > MAX_BYTES:
        message = f"The arguments are {len(data):,} bytes, over the limit of {MAX_BYTES:,}. Send less."
        raise Refused(message, "call.too_large")
    try:
        value = from_json(data, allow_inf_nan=False)
    except ValueError as error:
        value = _unwrap(data, str(error))
    if type(value) is dict:
        return value
    if value is None:
        return {}
    if type(value) is str and wrappers:
        return _parse(value, wrappers - 1)
    raise Refused('The arguments must be one JSON object, as in {"name": "value"}.', "call.invalid_arguments")


def _unwrap(data: bytes, cause: str) -> str | None:
    """What is inside one code fence, None for nothing at all, and a refusal for any other broken JSON."""
    text = data.decode("utf-8-sig", "surrogateescape").strip()
    if not text:
        return None
    if fenced := _FENCE.fullmatch(text):
        return fenced[1]
    if cause.startswith("recursion limit"):
        raise _too_deep()
    raise _not_json(f"they are cut off ({cause})" if cause.startswith("EOF") else cause)


def _check_values(arguments: dict[str, Any]) -> None:
    """Refuse too many levels, and numbers such as 1e999 that overflow to infinity."""
    level: list[Any] = [arguments]
    for _ in range(MAX_LEVELS):
        below = []
        for container in level:
            for value in container.values() if type(container) is dict else container:
                if type(value) is float:
                    if not math.isfinite(value):
                        raise _not_json("a number is too large")
                elif type(value) not in _SIMPLE:
                    below.append(value)
        if not below:
            return
        level = below
    raise _too_deep()


def _compile(schema: Schema) -> jsonschema_rs.Validator:
    # Offline, or a remote $ref would be fetched. RegexOptions picks the engine that cannot backtrack.
    return jsonschema_rs.validator_for(
        dict(schema), offline=True, pattern_options=jsonschema_rs.RegexOptions(), mask="the value"
    )


def _explain(error: jsonschema_rs.ValidationError) -> str:
    branches = [errors[0] for errors in getattr(error.kind, "context", ()) if errors]
    depth = len(error.instance_path)
    if deeper := [branch for branch in branches if len(branch.instance_path) > depth]:
        return _explain(deeper[0])
    problem = ", and ".join(dict.fromkeys(branch.message for branch in branches)) or error.message
    field = ".".join(map(str, error.instance_path))
    return f"{quote(field)}: {problem[:500]}" if field else problem[:500]


class ArgumentGuard:
    """One tool's schema, compiled. Raises ConfigError for a schema that cannot be enforced offline."""

    def __init__(self, schema: Schema) -> None:
        try:
            schema = from_json(to_json(schema))
            _compile(schema)
        except (ValueError, TypeError, jsonschema_rs.ReferencingError) as error:
            raise ConfigError(f"the schema is invalid: {str(error).splitlines()[0]}") from None
        if schema.get("type", "object") != "object":
            raise ConfigError('the schema must have "type": "object"')
        parts = list(same_level(schema))
        self.names = tuple(dict.fromkeys(name for part in parts for name in part.get("properties", ())))
        self.required: tuple[str, ...] = tuple(schema.get("required", ()))
        extras = schema.get("additionalProperties", schema.get("unevaluatedProperties", False))
        self.takes_extras = extras is not False or "patternProperties" in schema
        # JSON Schema lets undeclared names through unless told otherwise. Here it is the other way round.
        closed = {**schema, "properties": {**dict.fromkeys(self.names, True), **schema.get("properties", {})}}
        closed.setdefault("additionalProperties", extras)
        if extras is False and "$ref" in closed:  # older drafts ignore whatever stands beside a $ref
            closed["allOf"] = [{"$ref": closed.pop("$ref")}, *closed.get("allOf", ())]
        if not self.takes_extras and (missing := set(self.required) - set(self.names)):
            raise ConfigError(f"the schema requires {', '.join(sorted(missing))} but does not declare it")
        self._validator = _compile(closed)
        self._shape = Shape(schema, [schema])

    def check(self, raw: object) -> dict[str, Any]:
        parsed = _parse(raw)
        for value in parsed.values():
            if type(value) not in _SIMPLE:
                break
        else:  # flat and free of floats: there is no depth to count, and nothing to repair if it is valid
            if self._validator.is_valid(parsed):
                return parsed
        arguments: dict[str, Any] = repair(parsed, self._shape, MAX_LEVELS)
        _check_values(arguments)
        try:
            self._validator.validate(arguments)
        except jsonschema_rs.ValidationError as error:
            names = ", ".join(name if name in self.required else f"{name} (optional)" for name in self.names)
            message = f"{_explain(error)}. The arguments are: {names or 'none'}."
            raise Refused(message, "call.invalid_arguments") from None
        return arguments
