"""What a model is told of run_python."""

from collections.abc import Collection

from safetools.guards.path.rules import FileSettings

MAX_CODE_CHARS = 100_000

MODULES = (
    "base64 bisect collections copy csv dataclasses datetime decimal fnmatch functools glob hashlib heapq "
    "io itertools json math operator os pathlib random re statistics string sys time tomllib typing "
    "unicodedata"
)
"""Those that the description names. Monty has a few more, which data work does not need."""

_DESCRIPTION = {
    "en": {
        "start": "Run Python to compute, or to filter and total data too large to read. Returns what is "
        "printed and the last line's value. Nothing is kept between calls. Limits: {timeout:g} s, "
        "{memory} MB.",
        "language": "It is a subset of Python. The only modules, some in part: {modules}. No pandas or "
        "numpy, and no network. Not supported: yield, del (use pop), @property, @staticmethod, @classmethod, "
        "super(), subclasses of built-in types or exceptions, operator methods such as __lt__, "
        "str.translate, OrderedDict, csv.Sniffer, dataclasses.asdict, statistics.correlation, sys.exit. "
        "The clock is in UTC. Use Decimal for money.",
        "read": "open(), pathlib, os and glob work on the workspace, by relative paths. Leave out encoding: "
        "it is detected. Iterate over a large file by lines. read_table(path, sheet=None) gives a workbook's "
        "rows as lists of values, with fractions as Decimal.",
        "read only": "Files cannot be changed.",
        "write": "Writes take effect together at the end, and only if the code succeeds.",
        "tools": "These tools are functions that take keyword arguments, return their text uncut and raise "
        "RuntimeError on failure: {tools}.",
        "code": "The program.",
    },
    "zh": {
        "start": "运行 Python 代码，用于计算，或筛选、汇总大到读不完的数据。返回打印的内容和最后一行的值。"
        "各次调用之间不保留变量。限制：{timeout:g} 秒，{memory} MB。",
        "language": "这是 Python 的子集，只有这些模块（部分模块不完整）：{modules}。"
        "没有 pandas、numpy，不能联网。不支持：yield、del（改用 pop）、@property、@staticmethod、"
        "@classmethod、super()、继承内置类型或异常、__lt__ 等运算符方法、str.translate、OrderedDict、"
        "csv.Sniffer、dataclasses.asdict、statistics.correlation、sys.exit。"
        "时钟为 UTC。金额请用 Decimal。",
        "read": "open()、pathlib、os 和 glob 以相对路径访问工作区。不必写 encoding，编码会自动识别。"
        "大文件请逐行读取。read_table(path, sheet=None) 返回工作簿的各行（值的列表），小数为 Decimal。",
        "read only": "不能修改文件。",
        "write": "写入在代码成功结束后才一并生效。",
        "tools": "以下工具可作为函数用关键字参数调用，返回未截断的文本，失败时抛出 RuntimeError：{tools}。",
        "code": "要运行的程序。",
    },
}


def describe(
    language: str, timeout: float, memory: int, files: FileSettings | None, tools: Collection[str]
) -> tuple[str, dict[str, object]]:
    """The tool's description and its schema."""
    words = _DESCRIPTION[language]
    parts = ["start", "language"]
    parts += ["read", "write" if files.write else "read only"] if files else []
    parts += ["tools"] if tools else []
    text = (" " if language == "en" else "").join(words[part] for part in parts)
    code = {"type": "string", "description": words["code"], "maxLength": MAX_CODE_CHARS}
    schema = {"type": "object", "properties": {"code": code}, "required": ["code"]}
    filled = text.format(timeout=timeout, memory=memory // 2**20, modules=MODULES, tools=", ".join(tools))
    return filled, {**schema, "additionalProperties": False}
