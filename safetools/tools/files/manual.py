"""What the model is told about each file tool. Every text is a pair: English, then Chinese."""

from typing import Any, NamedTuple

from safetools.guards.path.rules import FileSettings
from safetools.tools.files.finding import MAX_ROWS
from safetools.tools.files.presenting import PAGE_CHARS

MAX_PATTERN_CHARS = 1_000

_DESCRIPTIONS = {
    "read_file": (
        "Read a workspace file (text, PDF, Office, image), up to {page:,} characters a page. Each line "
        "comes after its number and a tab, which are not in the file. Secrets such as .env cannot be "
        'read. Example: {{"path": "app.py", "offset": 120, "limit": 40}}',
        "读取工作区文件（文本、PDF、Office、图片），每页最多 {page:,} 个字符。"
        "每行开头的行号和制表符不属于文件内容。"
        '.env 等机密文件不可读取。示例：{{"path": "app.py", "offset": 120, "limit": 40}}',
    ),
    "list_files": (
        "List a workspace folder and its subfolders, or find files by name. Leaves out secrets, and what "
        '.gitignore names unless it is the path. Example: {{"path": "src", "pattern": "*.py"}}',
        "列出工作区某个文件夹及其子文件夹的内容，或按名称查找文件。不列出机密文件；"
        '.gitignore 忽略的内容，只有直接用 path 指定时才会列出。示例：{{"path": "src", "pattern": "*.py"}}',
    ),
    "search_files": (
        "Find matching lines in text files and documents, as path:line:text. Skips secrets, and what "
        ".gitignore names unless it is the path. Up to {rows} rows a page, and {timeout:g} seconds. "
        'Example: {{"pattern": "def (load|save)", "glob": "*.py"}}',
        "在文本文件和文档中搜索匹配的行，结果格式为“路径:行号:内容”。"
        "会跳过机密文件；.gitignore 忽略的内容，只有直接用 path 指定时才会搜索。"
        '每页最多 {rows} 行，限时 {timeout:g} 秒。示例：{{"pattern": "def (load|save)", "glob": "*.py"}}',
    ),
    "write_file": (
        "Create a text file of up to {size:,} bytes, and its folders. To change part of one, use edit_file. "
        '{writable} Example: {{"path": "out/a.md", "content": "# Notes\\n"}}',
        "新建文本文件，最大 {size:,} 字节，缺少的文件夹会自动创建。只改一部分请用 edit_file。{writable}"
        '示例：{{"path": "out/笔记.md", "content": "# 笔记\\n"}}',
    ),
    "edit_file": (
        "Replace exact text in a file that you have read. old must occur once, unless replace_all is true. "
        'Encoding and line endings are kept. Example: {{"path": "app.ini", "old": "= 80", "new": "= 8080"}}',
        "替换文件中的一段原文。请先读取文件。除非 replace_all 为 true，old 必须恰好出现一次。"
        '编码和换行符保持不变。示例：{{"path": "app.ini", "old": "= 80", "new": "= 8080"}}',
    ),
    "move_file": (
        "Move or rename a file, link or folder, creating folders as needed. Never overwrites. "
        'Example: {{"source": "a.md", "destination": "out/b.md"}}',
        "移动或重命名文件、链接或文件夹，缺少的文件夹会自动创建。绝不会覆盖已有内容。"
        '示例：{{"source": "草稿.md", "destination": "out/定稿.md"}}',
    ),
    "delete_file": (
        'Delete one file, link or empty folder. Example: {{"path": "old.txt"}}',
        '删除一个文件、链接或空文件夹。示例：{{"path": "old.txt"}}',
    ),
    "undo_change": (
        "Take back your latest change to files in this conversation. Call again for the one before. "
        "Refused if a file has changed since. Example: {{}}",
        "撤销你在本次对话中最近一次对文件的改动；再次调用则撤销更早的一次。"
        "如果文件此后又被改动过，则不会撤销。示例：{{}}",
    ),
}

# What may be changed is said once, by write_file, and holds for all the writing tools.
_READ_ONLY = (
    "No tool changes secrets, or files that other programs run (.git, CI workflows), by default.",
    "机密文件以及会被其他程序执行的文件（如 .git、CI 工作流）通常受保护，任何工具都不可改动。",
)
_ONLY = ("Tools may change only paths that match: {}.", "各工具只能改动符合以下模式的路径：{}。")


class _Parameter(NamedTuple):
    schema: dict[str, Any]
    english: str
    chinese: str
    required: bool = False


_STRING = {"type": "string"}
_PATTERN = {"type": "string", "maxLength": MAX_PATTERN_CHARS}
_FLAG = {"type": "boolean"}
_FROM_0 = {"type": "integer", "minimum": 0, "maximum": 10**15}
_FROM_1 = {**_FROM_0, "minimum": 1}

_PATH = _Parameter(_STRING, "Relative to the workspace.", "相对于工作区的路径。", True)
_START = _Parameter(
    _STRING, "Folder or file. Default: everything.", "要查找的文件夹或文件，默认为整个工作区。"
)
_SKIP = _Parameter(_FROM_0, "Rows to skip, as the last page said.", "跳过的结果数，取上一页末尾给出的值。")
_GLOB = _Parameter(
    _PATTERN,
    "Glob, such as *.py (any depth), /* (top level) or src/**/*.{ts,tsx}.",
    '只保留名称匹配的项，如 "*.py"（任意层级）、"/*"（仅第一层）或 "src/**/*.{ts,tsx}"。',
)
_ENCODING = _Parameter(
    {"type": "string", "maxLength": 40},
    "Such as gbk. Omit unless a result asks for it.",
    '文件的编码，如 "gbk"、"big5"。通常不用填，结果中有提示时再指定。',
)

_PARAMETERS = {
    "read_file": {
        "path": _PATH,
        "offset": _Parameter(_FROM_0, "First line, counted from 1.", "从第几行开始读，从 1 算起。"),
        "limit": _Parameter(_FROM_1, "Most lines. Default: a full page.", "最多读多少行，默认读满一页。"),
        "column": _Parameter(
            _FROM_0,
            "Where to continue a huge line.",
            "从首行的第几个字符开始，用于续读超长的行。",
        ),
        "encoding": _ENCODING,
    },
    "list_files": {"path": _START, "pattern": _GLOB, "offset": _SKIP},
    "search_files": {
        "pattern": _Parameter(
            {**_PATTERN, "minLength": 1},
            "RE2 regex for one line: no look-around; \\b is ASCII only.",
            "正则表达式，逐行匹配。采用 RE2 语法：不支持环视，\\b 只适用于英文单词。",
            True,
        ),
        "path": _START,
        "glob": _GLOB,
        "literal": _Parameter(_FLAG, "Take the pattern as plain text.", "把 pattern 当作普通文本。"),
        "ignore_case": _Parameter(_FLAG, "Ignore letter case.", "不区分大小写。"),
        "context": _Parameter(_FROM_0, "Lines to show on each side of a match.", "匹配行前后各显示多少行。"),
        "output": _Parameter(
            {"type": "string", "enum": ["lines", "files", "counts"]},
            "files: only paths. counts: matching lines per file.",
            "files：只列出路径。counts：每个文件的匹配行数。",
        ),
        "offset": _SKIP,
        "encoding": _ENCODING,
    },
    "write_file": {
        "path": _PATH,
        "content": _Parameter(_STRING, "The whole text of the file.", "文件的完整内容。", True),
        "overwrite": _Parameter(_FLAG, "Replace the file if it exists.", "文件已存在时是否覆盖。"),
        "encoding": _ENCODING,
    },
    "edit_file": {
        "path": _PATH,
        "old": _Parameter(
            _STRING,
            "Exact text, without line numbers.",
            "要替换的原文，须完全一致，不含行号。",
            True,
        ),
        "new": _Parameter(_STRING, "Its replacement, as given.", "替换后的文本，原样写入。", True),
        "replace_all": _Parameter(_FLAG, "Replace every occurrence.", "替换所有出现的位置。"),
        "encoding": _ENCODING,
    },
    "move_file": {
        "source": _PATH,
        "destination": _Parameter(
            _STRING, "The whole new path, name included.", "完整的新路径，包括名称。", True
        ),
    },
    "delete_file": {"path": _PATH},
    "undo_change": {},
}


def describe(tool: str, settings: FileSettings, language: str) -> tuple[str, dict[str, Any]]:
    """Return a tool's description and JSON Schema. They go with every request, so they are kept short."""
    which = int(language == "zh")
    write = settings.write
    writable = _READ_ONLY[which] if isinstance(write, bool) else _ONLY[which].format(", ".join(write))
    description = _DESCRIPTIONS[tool][which].format(
        page=PAGE_CHARS,
        rows=MAX_ROWS,
        timeout=settings.timeout,
        size=settings.max_file_bytes,
        writable=writable,
    )
    parameters = _PARAMETERS[tool]
    return description, {
        "type": "object",
        "properties": {
            name: {**parameter.schema, "description": parameter.chinese if which else parameter.english}
            for name, parameter in parameters.items()
        },
        "required": [name for name, parameter in parameters.items() if parameter.required],
        "additionalProperties": False,
    }
