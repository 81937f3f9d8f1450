"""`[calculator]`"""

from safetools.policy.sections.base import Section
from safetools.spec.tool import Tool


class CalculatorSection(Section):
    def tools(self) -> list[Tool]:
        from safetools.tools.calculator import calculator_tool

        return [calculator_tool(self.file.language)]
