"""What to write in place of what Monty lacks."""

import re

from safetools.tools.run_python.manual import MODULES

_BUILT_IN = r"str|bytes|int|dict|list|set|PosixPath|Pattern|re\.\w+|datetime\.\w+"

# A pattern of Monty's error, and the advice in English and Chinese. The first that matches is given.
_ADVICE = (
    ("No module named '(pandas|numpy|polars|scipy)", "Use csv, statistics, lists and dicts.",
     "请改用 csv、statistics、列表和字典。"),
    ("No module named '(openpyxl|xlrd)", "Use read_table(path, sheet=None), or write a CSV file.",
     "请改用 read_table(path, sheet=None)，或写 CSV 文件。"),
    ("No module named '(requests|urllib|http|socket|subprocess)",
     "Code has no network or processes. Use a tool for that.",
     "代码不能联网或启动进程，请改用相应的工具。"),
    ("No module named 'shutil", "Use os.rename, os.remove, or write_bytes(read_bytes()).",
     "请改用 os.rename、os.remove 或 write_bytes(read_bytes())。"),
    ("No module named 'fractions", "Use Decimal, or integers with math.gcd.",
     "请改用 Decimal，或整数加 math.gcd。"),
    ("No module named", f"Write it with these modules: {MODULES}.", f"请只用这些模块：{MODULES}。"),
    ("support yield", "Build a list and return it.", "请构造列表并返回。"),
    ("'del' statement", "Use d.pop(key), items.pop(index) or items[a:b] = [].",
     "请改用 d.pop(key)、items.pop(index) 或 items[a:b] = []。"),
    ("method decorators|name '(static|class)method'", "Use a plain method or function.",
     "请改用普通方法或函数。"),
    ("support subclassing", "Use the built-in type itself, as in raise ValueError(...).",
     "请直接使用内置类型，如 raise ValueError(...)。"),
    ("name 'super'", "Call Base.method(self, ...).", "请写 Base.method(self, ...)。"),
    ("'(translate|maketrans)'", "Use replace() or re.sub().", "请改用 replace() 或 re.sub()。"),
    ("'OrderedDict'", "Use dict, which keeps its order.", "请改用 dict，它保持插入顺序。"),
    ("'Sniffer'", "Look at the first line, and pass delimiter.", "请查看第一行，再传入 delimiter。"),
    ("'asdict'", "Build the dict from the fields.", "请用各字段自行构造字典。"),
    ("'(correlation|covariance|linear_regression)'", "Compute it with sum() and statistics.mean().",
     "请用 sum() 和 statistics.mean() 自行计算。"),
    ("attribute 'exit'|name '(exit|quit)'", "Use if and else, or return from a function.",
     "请改用 if/else，或从函数中 return。"),
    ("'(UTC|utcnow)'", "Use datetime.now(timezone.utc).", "请改用 datetime.now(timezone.utc)。"),
    ("cannot suspend", "Use files and tools in a for loop or a list comprehension, not in map(), filter() or "
     "a generator expression.",
     "请在 for 循环或列表推导式中使用文件和工具，不要放在 map()、filter() 或生成器表达式里。"),
    ("(for int|to float).*[０-９]", 'Convert unicodedata.normalize("NFKC", text) instead.',
     '请先用 unicodedata.normalize("NFKC", text) 转为半角。'),
    ("zero or one string argument", "Give an exception one string.", "异常只接受一个字符串参数。"),
    ("unknown encoding", "Pass the encoding to open(), or leave it out.",
     "请把 encoding 传给 open()，或者不写。"),
    ("not supported between instances of '(?!(None|int|str|float|list|dict))",
     "Compare a key, as in sorted(items, key=lambda x: x.name).",
     "请按键比较，如 sorted(items, key=lambda x: x.name)。"),
    (f"^(ImportError|NotImplementedError)|^AttributeError: (module|type object|'({_BUILT_IN})')",
     "If Python has this, this subset lacks it. Write it another way, and pass a method as a lambda.",
     "若标准 Python 有此功能，则是本子集不支持。请换一种写法；传递方法时请用 lambda。"),
)  # fmt: skip


def advice(error: str, language: str) -> str | None:
    """What to write instead, if the error is due to something that Monty lacks."""
    found = (zh if language == "zh" else en for pattern, en, zh in _ADVICE if re.search(pattern, error))
    return next(found, None)
