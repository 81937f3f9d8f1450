"""A function's type hints and docstring, turned into the parts of a Tool."""

import functools
import inspect
import re
import typing
from collections.abc import Callable
from typing import Any

import docstring_parser
import pydantic
from pydantic.fields import FieldInfo

from safetools.errors import ConfigError, Refused
from safetools.schema import Schema, inline_refs, map_children

# JSON gives these as they are, so a function that takes nothing else needs no conversion.
_PLAIN = (str, int, float, bool)

_CHINESE_HEADINGS = {"参数": "Args", "返回": "Returns", "返回值": "Returns"}
_HEADING = re.compile(rf"^({'|'.join(_CHINESE_HEADINGS)})[:：][ \t]*$", re.MULTILINE)
_FULL_WIDTH_COLON = re.compile(r"^([ \t]+\w+(?: \(.*?\))?)：", re.MULTILINE)


def _parameters(function: Callable[..., Any], skip_first: bool) -> list[inspect.Parameter]:
    signature = inspect.signature(function, eval_str=True)
    return list(signature.parameters.values())[skip_first:]


def _adapter(parameters: list[inspect.Parameter]) -> pydantic.TypeAdapter[Any]:
    """Validates against a stand-in with the same signature, so that the real function is not called."""

    def collect(**values: Any) -> dict[str, Any]:
        return values

    by_name = [p if p.kind is p.VAR_KEYWORD else p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    collect.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    collect.__annotations__ = {p.name: p.annotation for p in by_name if p.annotation is not p.empty}
    return pydantic.TypeAdapter(collect)  # type: ignore[arg-type]


class Converting:
    """Calls `function` with the dataclasses, models, enums and dates that its hints ask for."""

    def __init__(self, function: Callable[..., Any], skip_first: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self._skip_first = skip_first
        self._adapter = _adapter(_parameters(function, skip_first))

    def __reduce__(self) -> tuple[Any, ...]:
        return Converting, (self.function, self._skip_first)

    def __call__(self, /, *context: Any, **arguments: Any) -> Any:
        try:
            values = self._adapter.validate_python(arguments)
        except pydantic.ValidationError as error:
            problems = (f'"{".".join(map(str, e["loc"]))}": {e["msg"]}' for e in error.errors()[:5])
            raise Refused(f"{'; '.join(problems)}.", "call.invalid_arguments") from None
        return self.function(*context, **values)


def _without_titles(schema: Schema) -> dict[str, Any]:
    """Pydantic's titles repeat the names, and a model pays for each token."""
    return {key: value for key, value in map_children(schema, _without_titles).items() if key != "title"}


def _docstring(function: Callable[..., Any]) -> docstring_parser.Docstring:
    text = _HEADING.sub(lambda found: f"{_CHINESE_HEADINGS[found[1]]}:", inspect.getdoc(function) or "")
    return docstring_parser.parse("\n" + _FULL_WIDTH_COLON.sub(r"\1: ", text))


def _text_in_hint(hint: Any) -> str | None:
    """`Annotated[int, "how many"]` describes a parameter too."""
    notes = typing.get_args(hint)[1:] if typing.get_origin(hint) is typing.Annotated else ()
    return next((note for note in notes if isinstance(note, str)), None)


def describe(function: Callable[..., Any], skip_first: bool) -> dict[str, Any]:
    """Tool's first four fields. `skip_first` leaves out a parameter that takes the Context."""
    name = getattr(function, "__name__", "")
    try:
        parameters = _parameters(function, skip_first)
        if any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in parameters):
            raise TypeError("a model passes every argument by name")
        schema = inline_refs(_without_titles(_adapter(parameters).json_schema()))
    except (TypeError, NameError, pydantic.PydanticUserError) as error:
        raise ConfigError(f"No schema can be built for {name}: {str(error).splitlines()[0]}") from None

    doc = _docstring(function)
    notes = {entry.arg_name: entry.description for entry in doc.params}
    for p in parameters:
        if p.name in schema["properties"] and (note := _text_in_hint(p.annotation) or notes.get(p.name)):
            schema["properties"][p.name].setdefault("description", note.strip())

    plain = all(p.annotation in _PLAIN and not isinstance(p.default, FieldInfo) for p in parameters)
    return {
        "name": name,
        "description": (doc.description or "").strip() or name,
        "parameters": schema,
        "func": function if plain else Converting(function, skip_first),
    }
