"""What a model is told of run_python: its description, and what to write in place of what Monty lacks."""

import re
from collections.abc import Collection

from safetools.guards.path.rules import FileSettings

MAX_CODE_CHARS = 100_000

MODULES = (
    "base64 bisect collections copy csv dataclasses datetime decimal fnmatch functools glob hashlib heapq "
    "io itertools json math operator os pathlib random re statistics string sys time tomllib typing unicodedata"
)
"""Those that the description names. Monty has a few more, which data work does not need."""

_DESCRIPTION = {
    "en": {
        "start": "Run Python to compute, or to filter and total data too large to read. Returns what is "
        "printed and the last line's value. Nothing is kept between calls. Limits: {timeout:g} s, {memory} MB.",
        "language": "It is a subset of Python. The only modules, some in part: {modules}. No pandas or numpy, "
        "and no network. Not supported: yield, del (use pop), @property, @staticmethod, @classmethod, super(), "
        "subclasses of built-in types or exceptions, operator methods such as __lt__, str.translate, "
        "OrderedDict, csv.Sniffer, dataclasses.asdict, statistics.correlation, sys.exit. Generator expressions "
        "run at once, as lists. The clock is in UTC. Use Decimal for money.",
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
        "language": "这是 Python 的子集，只有这些模块（部分模块不完整）：{modules}。没有 pandas、numpy，不能联网。"
        "不支持：yield、del（改用 pop）、@property、@staticmethod、@classmethod、super()、继承内置类型或异常、"
        "__lt__ 等运算符方法、str.translate、OrderedDict、csv.Sniffer、dataclasses.asdict、"
        "statistics.correlation、sys.exit。生成器表达式会立即求值为列表。时钟为 UTC。金额请用 Decimal。",
        "read": "open()、pathlib、os 和 glob 以相对路径访问工作区。不必写 encoding，编码会自动识别。大文件请逐行读取。"
        "read_table(path, sheet=None) 返回工作簿的各行（值的列表），小数为 Decimal。",
        "read only": "不能修改文件。",
        "write": "写入在代码成功结束后才一并生效。",
        "tools": "以下工具可作为函数用关键字参数调用，返回未截断的文本，失败时抛出 RuntimeError：{tools}。",
        "code": "要运行的程序。",
    },
}

# A pattern of Monty's error, and the advice in English and Chinese. The first that matches is given.
_ADVICE = (
    ("No module named '(pandas|numpy|polars|scipy)", "Use csv, statistics, lists and dicts.", "请改用 csv、statistics、列表和字典。"),
    ("No module named '(openpyxl|xlrd)", "Use read_table(path, sheet=None), or write a CSV file.", "请改用 read_table(path, sheet=None)，或写 CSV 文件。"),
    ("No module named '(requests|urllib|http|socket|subprocess)", "Code has no network or processes. Use a tool for that.", "代码不能联网或启动进程，请改用相应的工具。"),
    ("No module named 'shutil", "Use os.rename, os.remove, or write_bytes(read_bytes()).", "请改用 os.rename、os.remove 或 write_bytes(read_bytes())。"),
    ("No module named 'fractions", "Use Decimal, or integers with math.gcd.", "请改用 Decimal，或整数加 math.gcd。"),
    ("No module named", f"Write it with these modules: {MODULES}.", f"请只用这些模块：{MODULES}。"),
    ("support yield", "Build a list and return it.", "请构造列表并返回。"),
    ("'del' statement", "Use d.pop(key), items.pop(index) or items[a:b] = [].", "请改用 d.pop(key)、items.pop(index) 或 items[a:b] = []。"),
    ("method decorators|name '(static|class)method'", "Use a plain method or function.", "请改用普通方法或函数。"),
    ("support subclassing", "Use the built-in type itself, as in raise ValueError(...).", "请直接使用内置类型，如 raise ValueError(...)。"),
    ("name 'super'", "Call Base.method(self, ...).", "请写 Base.method(self, ...)。"),
    ("'(translate|maketrans)'", "Use replace() or re.sub().", "请改用 replace() 或 re.sub()。"),
    ("'OrderedDict'", "Use dict, which keeps its order.", "请改用 dict，它保持插入顺序。"),
    ("'Sniffer'", "Look at the first line, and pass delimiter.", "请查看第一行，再传入 delimiter。"),
    ("'asdict'", "Build the dict from the fields.", "请用各字段自行构造字典。"),
    ("'(correlation|covariance|linear_regression)'", "Compute it with sum() and statistics.mean().", "请用 sum() 和 statistics.mean() 自行计算。"),
    ("attribute 'exit'|name '(exit|quit)'", "Use if and else, or return from a function.", "请改用 if/else，或从函数中 return。"),
    ("'(UTC|utcnow)'", "Use datetime.now(timezone.utc).", "请改用 datetime.now(timezone.utc)。"),
    ("zero or one string argument", "Give an exception one string.", "异常只接受一个字符串参数。"),
    ("unknown encoding", "Pass the encoding to open(), or leave it out.", "请把 encoding 传给 open()，或者不写。"),
    ("not supported between instances of '(?!(None|int|str|float|list|dict))", "Compare a key, as in sorted(items, key=lambda x: x.name).", "请按键比较，如 sorted(items, key=lambda x: x.name)。"),
    ("^(ImportError|NotImplementedError)|^AttributeError: (module|type object|'(str|int|dict|list|set|PosixPath|re.\\w+|datetime.\\w+)' object)",
     "If Python has this, this subset lacks it. Write it another way, and pass a method as a lambda.",
     "若标准 Python 有此功能，则是本子集不支持。请换一种写法；把方法当作值传递时请用 lambda。"),
)  # fmt: skip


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


def advice(error: str, language: str) -> str | None:
    """What to write instead, if the error is due to something that Monty lacks."""
    found = (zh if language == "zh" else en for pattern, en, zh in _ADVICE if re.search(pattern, error))
    return next(found, None)
