"""The recipient guard: a message goes unasked only to someone whom the user or the operator has named."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

from safetools.guards.flow.state import Flow
from safetools.guards.flow.words import MAX_RECIPIENT_CHARS, fold

# What `*` stands for. It has no @, space, comma, quote or bracket, with which one string names a second
# party, and no % or !, with which a mail server is asked to relay to one.
_STAR = r"[\w.+'-]+"
_SEVERAL = re.compile(r"""[,;<>"()，；、]|=\?|@.*[@\s]|[\s%!].*@""")


def listed(values: Iterable[object]) -> list[str]:
    """The recipients in these values, each of which is one recipient or a list of them.

    None and "" are nobody. A number, such as a chat's id, or any other value becomes its JSON text.
    """
    each = (
        item for value in values for item in (value if isinstance(value, list | tuple | set) else [value])
    )
    return [x if isinstance(x, str) else json.dumps(x) for x in each if x is not None and x != ""]


class Recipients:
    """One tool's `trusted`: patterns in which `*` stands for part of a name, or a function of a recipient."""

    def __init__(self, trusted: Collection[str] | Callable[[str], bool]) -> None:
        self._function = trusted if callable(trusted) else None
        patterns = () if callable(trusted) else trusted
        self._patterns = [re.compile(_STAR.join(map(re.escape, fold(x).split("*")))) for x in patterns]

    def unknown(self, recipients: Iterable[str], flow: Flow) -> tuple[str, ...]:
        """Those whom neither the user, the approver nor the operator has named."""
        return tuple(
            each
            for each in dict.fromkeys(recipients)
            if not (
                fold(each) in flow.user_words or fold(each) in flow.trusted_recipients or self._trusts(each)
            )
        )

    def _trusts(self, recipient: str) -> bool:
        """Whether the operator's `trusted` covers this recipient, and it cannot stand for a second one."""
        # A mail library may normalise the text, and some letters and digits then become commas or spaces.
        is_plain = recipient.isprintable() and unicodedata.is_normalized("NFKC", recipient)
        if len(recipient) > MAX_RECIPIENT_CHARS or not is_plain:
            return False
        if self._function is not None:
            # A function such as `endswith("@corp.example")` would pass a list by its last entry.
            return not _SEVERAL.search(recipient) and self._function(recipient) is True
        return any(pattern.fullmatch(fold(recipient)) for pattern in self._patterns)
