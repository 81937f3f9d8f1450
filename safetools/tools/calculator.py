"""The calculator tool."""

from safetools import settings
from safetools.guards.expression import evaluate
from safetools.tool import Tool

_DESCRIPTION = {
    "en": "Exact arithmetic. Use it for all arithmetic, however simple. Example: (1+2)*3",
    "zh": "精确计算。任何算术，无论多简单，都请用它。例如：(1+2)*3",
}


def _calculate(expression: str) -> str:
    return str(evaluate(expression))


def calculator_tool(language: str = "en") -> Tool:
    settings.choice("language", language, settings.LANGUAGES)
    parameters = {
        "type": "object",
        "properties": {"expression": {"type": "string"}},
        "required": ["expression"],
        "additionalProperties": False,
    }
    return Tool("calculator", _DESCRIPTION[language], parameters, _calculate, effects=())
