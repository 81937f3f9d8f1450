"""A function's type hints and docstring, turned into the parts of a Tool."""

import functools
import inspect
import re
import types
import typing
from collections.abc import Callable
from typing import Any

import docstring_parser
import pydantic
from pydantic_core import to_json

from safetools.errors import ConfigError, Refused
from safetools.guards.arguments.schema import Schema, branching, inline_refs, map_children, trials

MAX_TRIALS = 1_000_000
"""Pydantic tries every alternative of a union, so a recursive one multiplies its work at each level."""

# JSON gives these as they are. It does not give a float for 5.
_AS_SENT = (str, int, bool, type(None))
_CONTAINERS = (list, dict, typing.Union, types.UnionType)

_CHINESE_HEADINGS = {"参数": "Args", "返回": "Returns", "返回值": "Returns"}
_HEADING = re.compile(rf"^({'|'.join(_CHINESE_HEADINGS)})[:：][ \t]*$", re.MULTILINE)
_FULL_WIDTH_COLON = re.compile(r"^([ \t]+\w+(?: \(.*?\))?)：", re.MULTILINE)


def _named(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function that has the name and the docstring: for a partial, the one that it wraps."""
    return (
        function.func
        if isinstance(function, functools.partial) and not hasattr(function, "__name__")
        else function
    )


def _parameters(function: Callable[..., Any], skip_first: bool) -> list[inspect.Parameter]:
    """The parameters that a model may set. Raises TypeError if it could not pass them safely by name."""
    signature = inspect.signature(function, eval_str=True)
    parameters = list(signature.parameters.values())[skip_first:]
    if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in parameters):
        raise TypeError("a model passes every argument by name")
    if parameters and parameters[0].name == "self" and parameters[0].annotation is inspect.Parameter.empty:
        raise TypeError(f"it is a method. Bind it first, as in tool(instance.{_named(function).__name__})")
    # To Python a partial's keywords are only defaults, but the host has chosen them, such as a user's id.
    bound = function.keywords if isinstance(function, functools.partial) else {}
    if bound and any(p.kind is p.VAR_KEYWORD for p in parameters):
        raise TypeError("through its **kwargs a model could override what the partial has bound")
    return [p for p in parameters if p.name not in bound]


def _adapter(parameters: list[inspect.Parameter]) -> pydantic.TypeAdapter[Any]:
    """A pydantic validator for these parameters. It wraps a stand-in, so the real function is not called."""

    def collect(**values: Any) -> dict[str, Any]:
        return values

    by_name = [p if p.kind is p.VAR_KEYWORD else p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    collect.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    collect.__annotations__ = {p.name: p.annotation for p in by_name if p.annotation is not p.empty}
    return pydantic.TypeAdapter(collect)  # type: ignore[arg-type]


def _leaves(hint: Any) -> list[Any]:
    """The types that a hint is built of, through lists, dicts and unions."""
    origin, inside = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return [type(value) for value in inside]
    if origin is typing.Annotated and all(isinstance(note, str) for note in inside[1:]):
        return _leaves(inside[0])
    if origin is dict and inside[:1] != (str,):  # a key of another type is sent as a string
        return [hint]
    return [leaf for each in inside for leaf in _leaves(each)] if origin in _CONTAINERS and inside else [hint]


def _takes_only(parameters: list[inspect.Parameter], *kinds: type) -> bool:
    """Whether every hint and default is of these types, so that the arguments need no conversion.

    Any other default is left to pydantic, which copies a list so that no call sees another's changes.
    """
    return all(
        (p.default is p.empty or type(p.default) in kinds)
        and all(leaf in kinds for leaf in _leaves(p.annotation))
        for p in parameters
    )


class Converting:
    """Calls `function` with the floats, dataclasses, models, enums and dates that its hints ask for."""

    def __init__(self, function: Callable[..., Any], skip_first: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self._skip_first = skip_first
        parameters = _parameters(function, skip_first)
        adapter = _adapter(parameters)
        self._validator = adapter.validator
        self._branching = branching(adapter.json_schema(), skip_tagged=True)
        # A strict model wants a date object from Python, where its schema asks for a string.
        self._through_json = not _takes_only(parameters, *_AS_SENT, float)

    def __reduce__(self) -> tuple[Any, ...]:
        return Converting, (self.function, self._skip_first)

    def __call__(self, /, *context: Any, **arguments: Any) -> Any:
        if self._branching > 1 and trials(arguments, self._branching) > MAX_TRIALS:
            message = "The arguments nest too deeply for this tool. Flatten them."
            raise Refused(message, "call.too_deep", {"setting": "a discriminator on the recursive union"})
        try:
            if self._through_json:
                values = self._validator.validate_json(to_json(arguments))
            else:
                values = self._validator.validate_python(arguments)
        except pydantic.ValidationError as error:
            problems = (f'"{".".join(map(str, e["loc"]))}": {e["msg"]}' for e in error.errors()[:5])
            raise Refused(f"{'; '.join(problems)}.", "call.invalid_arguments") from None
        return self.function(*context, **values)


def _tidy(schema: Schema) -> dict[str, Any]:
    """Remove pydantic's titles, and forbid unknown fields, which it would drop without reporting a typo."""
    tidy = map_children(schema, _tidy)
    tidy.pop("title", None)
    if "properties" in tidy:
        tidy.setdefault("additionalProperties", False)
    return tidy


def _docstring(function: Callable[..., Any]) -> docstring_parser.Docstring:
    text = _HEADING.sub(lambda found: f"{_CHINESE_HEADINGS[found[1]]}:", inspect.getdoc(function) or "")
    return docstring_parser.parse("\n" + _FULL_WIDTH_COLON.sub(r"\1: ", text))


def _text_in_hint(hint: Any) -> str | None:
    """`Annotated[int, "how many"]` describes a parameter too."""
    notes = typing.get_args(hint)[1:] if typing.get_origin(hint) is typing.Annotated else ()
    return next((note for note in notes if isinstance(note, str)), None)


def describe(function: Callable[..., Any], skip_first: bool) -> dict[str, Any]:
    """Tool's first four fields, read from `function`. Raises ConfigError if no schema can be built.

    `skip_first` leaves out a parameter that takes the Context.
    """
    name = getattr(_named(function), "__name__", "")
    try:
        parameters = _parameters(function, skip_first)
        schema = inline_refs(_tidy(_adapter(parameters).json_schema()))
    except (TypeError, NameError, pydantic.PydanticUserError) as error:
        raise ConfigError(f"No schema can be built for {name}: {str(error).splitlines()[0]}") from None

    doc = _docstring(_named(function))
    notes = {entry.arg_name: entry.description for entry in doc.params}
    for p in parameters:
        if p.name in schema["properties"] and (note := _text_in_hint(p.annotation) or notes.get(p.name)):
            schema["properties"][p.name].setdefault("description", note.strip())

    return {
        "name": name,
        "description": (doc.description or "").strip() or name,
        "parameters": schema,
        "func": function if _takes_only(parameters, *_AS_SENT) else Converting(function, skip_first),
    }
