"""What observers are told of each call. The call log is one observer, and OpenTelemetry's another."""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any, Literal, NamedTuple

from safetools import checks
from safetools.errors import Refused
from safetools.guards.text import make_visible
from safetools.guards.text.masks import MASK, Masks
from safetools.registry.failures import report

MAX_TEXT = 1_000
MAX_ITEMS = 16
MAX_LEVELS = 2

_SCALARS = frozenset({int, float, bool, type(None)})
_SEQUENCES = (list, tuple)
_CONTAINERS = (dict, *_SEQUENCES, Mapping)


class Decision(NamedTuple):
    """A call is about to run, or will not. docs/call-log.md describes the fields."""

    conversation: str
    call: str
    tool: str
    labels: dict[str, str]
    parent: str | None
    decision: Literal["allowed", "approved", "refused", "held"]
    code: str | None
    arguments: dict[str, Any] | None
    arguments_size: int | None
    by: str | None
    details: dict[str, Any]
    known: bool
    """Whether the registry has a tool of that name. The call log leaves it out."""


class Outcome(NamedTuple):
    """A call that was allowed or approved has ended."""

    conversation: str
    call: str
    tool: str
    labels: dict[str, str]
    parent: str | None
    ok: bool
    code: str | None
    duration_ms: float
    result_size: int
    details: dict[str, Any]
    text: str
    """The result, as the model sees it. The call log leaves it out."""


Observer = Callable[[Decision | Outcome], object]


class Observers:
    """A registry's observers, in order. Raises ConfigError for one that is not callable."""

    def __init__(self, observers: Iterable[Observer], masks: Masks) -> None:
        self.all = tuple(observers)
        self._masks = masks
        for observer in self.all:
            checks.blocking_function("each entry of observers", observer)

    def tell(self, event: Decision | Outcome) -> Refused | None:
        """Give the event to every observer, and return the first Refused that one raised.

        Any other exception goes to the operator's logger, so a broken observer cannot lose a result.
        """
        refusal = None
        for observer in self.all:
            try:
                observer(event)
            except Refused as error:
                refusal = refusal or error
            except Exception as error:
                report("An observer failed", error, self._masks)
        return refusal

    def bounded(self, value: Any, levels: int = MAX_LEVELS) -> Any:
        """A masked copy of `value`, of limited size. Masking comes first: a cut could leave half a secret."""
        masks, kind = self._masks, type(value)
        if kind is str:
            text = masks.apply(value) if masks.spellings else value
            if len(text) > MAX_TEXT:
                text = f"{text[:MAX_TEXT]}…[{len(value)} characters]"
            return make_visible(text)
        if kind in _SCALARS:
            return self.bounded(str(value)) if masks.spellings and MASK in masks.apply(str(value)) else value
        if not isinstance(value, _CONTAINERS):
            return self.bounded(str(value))
        if not levels:
            return f"[{len(value)} items]"
        more = [f"[{len(value)} items]"] if len(value) > MAX_ITEMS else []
        if isinstance(value, _SEQUENCES):
            return [self.bounded(item, levels - 1) for item in value[:MAX_ITEMS]] + more
        fields = islice(value.items(), MAX_ITEMS)
        shown = {self.bounded(str(key)): self.bounded(item, levels - 1) for key, item in fields}
        return {**shown, "…": more[0]} if more else shown
