"""The argument guard: whatever a model sent becomes a dict that fits the tool's schema, or is refused."""

import re
from collections.abc import Iterable
from math import isfinite
from typing import Any

import jsonschema_rs
from pydantic_core import from_json, to_json

from safetools.errors import ConfigError, Refused
from safetools.guards.arguments.repair import Repair, Shape
from safetools.guards.arguments.schema import Schema, always_applied, branching, same_level, trials
from safetools.guards.arguments.values import MAX_VALUES, TooManyValues, read_json
from safetools.guards.text import quote

MAX_BYTES = 16_000_000
MAX_LEVELS = 64

# Past this many checks, a refusal does not say where the fault is. To explain a failed union, the validator
# keeps an error of about 2 kB for each value and alternative.
_MAX_TRIALS_EXPLAINED = 20_000

_WRAPPED = re.compile(r"```(?:json)?(?P<fenced>.*)```|\ufeff(?P<marked>.*)", re.DOTALL | re.IGNORECASE)


def _too_deep() -> Refused:
    return Refused(f"The arguments nest more than {MAX_LEVELS} levels deep. Flatten them.", "call.too_deep")


def _too_many() -> Refused:
    return Refused(f"The arguments hold more than {MAX_VALUES:,} values. Send fewer.", "call.too_large")


def _not_json(cause: str) -> Refused:
    message = f"The arguments are not valid JSON: {cause}. Nothing was run. Send one complete JSON object."
    return Refused(message, "call.invalid_json")


def _parse(raw: object, wrappers: int = 2) -> dict[str, Any]:
    """Turn JSON text, bytes or a dict into a new dict. Empty text and null give an empty one.

    Up to `wrappers` layers are taken off: a code fence, a BOM, or a JSON string that holds the JSON. Raises
    Refused for anything else that is not one JSON object within the limits.
    """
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
        value = read_json(data)
    except TooManyValues:
        raise _too_many() from None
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
    """For text that failed to parse: return what is inside a code fence or after a BOM, or None if blank.

    Otherwise raises Refused, with the parser's `cause`.
    """
    text = data.decode(errors="surrogateescape").strip()
    if not text:
        return None
    if wrapped := _WRAPPED.fullmatch(text):
        return wrapped["fenced"] or wrapped["marked"]
    if cause.startswith("recursion limit"):
        raise _too_deep()
    raise _not_json(f"they are cut off ({cause})" if cause.startswith("EOF") else cause)


def _check_values(values: Iterable[Any], depth: int = 1) -> bool:
    """Raise Refused for nesting past MAX_LEVELS, or a number such as 1e999.

    Returns whether any value is a whole float such as 5.0, which may have to be repaired into an int.
    """
    whole_floats = False
    for value in values:
        kind = type(value)
        if kind is float:
            if value.is_integer():
                whole_floats = True
            elif not isfinite(value):
                raise _not_json("a number is too large")
        elif kind is dict or kind is list:
            if depth == MAX_LEVELS:
                raise _too_deep()
            if _check_values(value.values() if kind is dict else value, depth + 1):
                whole_floats = True
    return whole_floats


def _compile(schema: Schema) -> jsonschema_rs.Validator:
    """Build a validator that never fetches a remote $ref, and whose regex engine cannot backtrack."""
    return jsonschema_rs.validator_for(
        dict(schema), offline=True, pattern_options=jsonschema_rs.RegexOptions(), mask="the value"
    )


def _problem(error: jsonschema_rs.ValidationError) -> str:
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Enum):  # its own message names only two
        return f"the value is not one of {to_json(error.kind.options).decode()}"
    return error.message


def _explain(error: jsonschema_rs.ValidationError) -> str:
    """Say which value is wrong and why. For a union, report on the alternative that was probably meant."""
    depth = len(error.instance_path)
    alternatives = getattr(error.kind, "context", ())
    # A field with the wrong constant, as in "kind": "circle", shows that another alternative was meant.
    meant = [
        errors
        for errors in alternatives
        if not any(each.kind.name == "const" and len(each.instance_path) == depth + 1 for each in errors)
    ]
    branches = [errors[0] for errors in meant or alternatives if errors]
    if deeper := [branch for branch in branches if len(branch.instance_path) > depth]:
        return _explain(deeper[0])
    problem = ", and ".join(dict.fromkeys(map(_problem, branches or [error])))[:500]
    return f"{quote('.'.join(map(str, error.instance_path)))}: {problem}" if depth else problem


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
        self.names = tuple({name: None for part in same_level(schema) for name in part.get("properties", ())})
        self.required = {name for part in always_applied(schema) for name in part.get("required", ())}
        extras = schema.get("additionalProperties", schema.get("unevaluatedProperties", False))
        self.takes_extras = extras is not False or "patternProperties" in schema
        # JSON Schema accepts undeclared names by default. We refuse them unless the schema allows them.
        declared: dict[str, Any] = {name: {} for name in self.names}
        closed = {**schema, "properties": declared | schema.get("properties", {})}
        closed.setdefault("additionalProperties", extras)
        if extras is False and "$ref" in closed:  # older drafts ignore whatever stands beside a $ref
            closed["allOf"] = [{"$ref": closed.pop("$ref")}, *closed.get("allOf", ())]
        if not self.takes_extras and (missing := self.required - set(self.names)):
            raise ConfigError(f"the schema requires {', '.join(sorted(missing))} but does not declare it")
        self.schema: Schema = closed
        """The schema as it is enforced."""
        self._validator = _compile(closed)
        self._shape = Shape.of(schema)
        self._branching = branching(schema)

    def check(self, raw: object) -> dict[str, Any]:
        """Return the arguments as a dict that fits the schema, repaired if need be. Raises Refused if not."""
        arguments = _parse(raw)
        if _check_values(arguments.values()) or not self._validator.is_valid(arguments):
            try:
                arguments = Repair().of(arguments, self._shape, MAX_LEVELS)
            except TooManyValues:
                raise _too_many() from None
            _check_values(arguments.values())
            if not self._validator.is_valid(arguments):
                raise self._invalid(arguments)
        return arguments

    def _invalid(self, arguments: dict[str, Any]) -> Refused:
        """Make the refusal for arguments that do not fit: the first fault, and the names that are taken."""
        problem = (
            "The arguments do not fit the schema, and are too many or too nested to say where. "
            "Send fewer at a time"
        )
        if not self._branching or trials(arguments, self._branching) <= _MAX_TRIALS_EXPLAINED:
            try:
                self._validator.validate(arguments)
            except jsonschema_rs.ValidationError as error:
                problem = _explain(error)
        names = ", ".join(name if name in self.required else f"{name} (optional)" for name in self.names)
        return Refused(f"{problem}. The arguments are: {names or 'none'}.", "call.invalid_arguments")
