"""The call log: a JSON line for each decision and each outcome. docs/call-log.md has the format."""

from datetime import UTC, datetime

from pydantic_core import to_json

from safetools.errors import Refused
from safetools.gates.logfile import LogFile
from safetools.guards.text.masks import Masks
from safetools.registry.failures import report
from safetools.registry.observers import Decision, Outcome

VERSION = 1

_NEVER = ("text", "known")
_ONLY_IF_SET = ("labels", "parent", "by")


class CallLog:
    """The observer that writes the log. Raises ConfigError if the file cannot be opened."""

    def __init__(self, path: str, masks: Masks, policy_hash: str | None) -> None:
        self.file = LogFile(path)
        self._masks = masks
        self._policy_hash = policy_hash

    def __call__(self, event: Decision | Outcome) -> None:
        """Append the event. Raises Refused if that fails, which stops a call that has not yet run."""
        if event.code == "call.log_failed":
            return
        try:
            if isinstance(event, Decision):
                self.file.follow_rotation()
            self.file.append(self._line(event))
        except Exception as error:
            report("The call log cannot be written", error, self._masks)
            message = "The call could not be recorded, so it was not run. Tell the user."
            raise Refused(message, "call.log_failed") from None

    def _line(self, event: Decision | Outcome) -> bytes:
        kind = "decision" if isinstance(event, Decision) else "outcome"
        record = {"v": VERSION, "time": datetime.now(UTC), "event": kind, "policy": self._policy_hash}
        fields = event._asdict().items()
        record |= {
            key: value for key, value in fields if key not in _NEVER and (value or key not in _ONLY_IF_SET)
        }
        line = to_json(record, inf_nan_mode="strings")
        # Some readers end a line at these two characters, which JSON leaves unescaped.
        return line.replace("\u2028".encode(), b"\\u2028").replace("\u2029".encode(), b"\\u2029")
