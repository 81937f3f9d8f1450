"""`[rates]`, whose keys are the names of tools."""

import dataclasses
from typing import Any

from safetools import checks
from safetools.policy.sections.base import Facts, Lines, PolicyFile, Section, check_known, within
from safetools.spec.tool import Rate


class RatesSection(Section):
    def __init__(self, table: dict[str, Any], file: PolicyFile) -> None:
        super().__init__({}, file)
        for name, fields in table.items():
            if not isinstance(fields, dict):
                raise checks.wrong(name, "a table, such as { calls = 10, seconds = 60 }", fields)
            with within(f"{name}:"):
                check_known("key", fields, self.key_names())
                self.settings[name] = Rate(fields.pop("calls", None), **fields)

    @classmethod
    def key_names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(Rate)]

    def facts(self) -> Facts:
        return {name: dataclasses.asdict(rate) for name, rate in self.settings.items()}

    @staticmethod
    def in_words(rates: Facts | None) -> Lines:
        for name, rate in (rates or {}).items():
            each = rate["per"] or "conversation"
            yield "Rate", f"{name}: {rate['calls']} calls in {rate['seconds']:g} s for each {each}."
