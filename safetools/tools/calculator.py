"""The calculator tool."""

from safetools import checks
from safetools.guards.expression import cost, evaluate
from safetools.guards.expression.formatting import MAX_DIGITS, SIGNIFICANT
from safetools.spec.tool import Tool

_FUNCTIONS = (
    "sqrt cbrt abs round floor ceil min max sum mean median stdev pstdev variance pvariance pow exp ln "
    "log10 log2 log(x, base) sin cos tan asin acos atan radians degrees factorial comb perm gcd lcm"
)
_DAYS = "days(2025-01-01, 2025-12-31)"
_EXAMPLE = '{"expression": "round(1200 * (1 + 4.5%)^3, 2)"}'

_DESCRIPTION = {
    "en": (
        "Compute one arithmetic expression. Use it for all arithmetic, however simple, and never work "
        f"a result out yourself. Results are exact up to {MAX_DIGITS:,} digits; one after ≈ is rounded to "
        f"{SIGNIFICANT} significant digits. It has + - * / // ^ ! and brackets, % (15% is a percentage, "
        f"17 % 5 a remainder), pi, e, and {_FUNCTIONS}. Angles are in radians unless written like 30°. "
        f"{_DAYS} counts the days between dates. One comparison (< <= == != >= >) gives true or false. "
        "It reads 0xFF, 0o17 and 0b101. "
        f"No variables, units, equations, bit operators or LaTeX. Example: {_EXAMPLE}"
    ),
    "zh": (
        "计算一个算式。凡是算术，无论多简单，都请使用本工具，不要心算。"
        f"{MAX_DIGITS} 位以内的结果是精确值；≈ 后面的结果四舍五入到 {SIGNIFICANT} 位有效数字。"
        "支持 + - * / // ^ ! 和括号、%（15% 是百分数，17 % 5 是取余）、常数 pi 和 e，"
        f"以及函数 {_FUNCTIONS}。角默认用弧度，角度请写成 30°。"
        f"{_DAYS} 求两个日期相隔的天数。可作一次比较（< <= == != >= >），结果为 true 或 false。"
        f"可写 0xFF、0o17、0b101。不支持变量、单位、方程、位运算和 LaTeX。示例：{_EXAMPLE}"
    ),
}
_EXPRESSION = {
    "en": (
        "The expression alone, with * for every product, no thousands commas, and a space after each comma "
        f"between values, as in mean(85, 90, 100). At most {cost.MAX_LENGTH:,} characters."
    ),
    "zh": (
        "只写算式本身，乘号 * 不能省略，数字不加千位逗号；参数之间的逗号后要留空格，如 mean(85, 90, 100)。"
        f"最多 {cost.MAX_LENGTH} 个字符。"
    ),
}


def calculator_tool(language: str = "en") -> Tool:
    """The `calculator` tool, described in English (`"en"`) or Chinese (`"zh"`)."""
    checks.choice("language", language, checks.LANGUAGES)
    parameters = {
        "type": "object",
        "properties": {"expression": {"type": "string", "description": _EXPRESSION[language]}},
        "required": ["expression"],
        "additionalProperties": False,
    }
    return Tool("calculator", _DESCRIPTION[language], parameters, evaluate, effects=())
