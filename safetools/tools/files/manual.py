"""What the model is told about each file tool. Every text is a pair: English, then Chinese."""

from typing import Any, NamedTuple

from safetools.guards.path.rules import FileSettings
from safetools.tools.files.finding import MAX_ROWS
from safetools.tools.files.presenting import PAGE_CHARS

MAX_PATTERN_CHARS = 1_000

_DESCRIPTIONS = {
    "read_file": (
        "Read a text file in the workspace. Each line comes after its number and a tab, which are not part "
        "of the file. A page holds up to {page:,} characters; if there is more, it ends with the arguments "
        "for the next page. A binary file gives only its type and size. Secrets such as .env cannot be read. "
        'Example: {{"path": "src/app.py", "offset": 120, "limit": 40}}',
        "读取工作区中的文本文件。每行开头的行号和制表符不属于文件内容。每页最多 {page:,} 个字符；"
        "没读完时，结果末尾会给出读取下一页的参数。二进制文件只返回类型和大小。.env 等机密文件不可读取。"
        '示例：{{"path": "src/app.py", "offset": 120, "limit": 40}}',
    ),
    "list_files": (
        "List what is in a workspace folder and its subfolders, or find files by name. Folders end with /. "
        "Secrets are left out, and so is what .gitignore names, unless you give that folder as path. Links "
        "are shown but not followed. Up to {rows} names a page, and {timeout:g} seconds. "
        'Example: {{"path": "src", "pattern": "*.py"}}',
        "列出工作区某个文件夹及其子文件夹的内容，或按名称查找文件。文件夹以 / 结尾。不列出机密文件；"
        ".gitignore 忽略的文件夹，只有直接用 path 指定时才会列出。链接只显示，不跟随。"
        '每页最多 {rows} 项，限时 {timeout:g} 秒。示例：{{"path": "src", "pattern": "*.py"}}',
    ),
    "search_files": (
        "Find the lines that match a pattern in the workspace's text files, as path:line:text. Use it to "
        "locate something before you read. Secrets, binary files and links are skipped, and so is what "
        ".gitignore names, unless you give it as path. Up to {rows} lines a page, and {timeout:g} seconds. "
        'Example: {{"pattern": "def (load|save)", "glob": "*.py"}}',
        "在工作区的文本文件中搜索匹配的行，结果格式为“路径:行号:内容”。适合先定位、再读取。"
        "会跳过机密文件、二进制文件和链接；.gitignore 忽略的内容，只有直接用 path 指定时才会搜索。"
        '每页最多 {rows} 行，限时 {timeout:g} 秒。示例：{{"pattern": "def (load|save)", "glob": "*.py"}}',
    ),
    "write_file": (
        "Create a UTF-8 text file in the workspace, with any folders it needs, of up to {size:,} bytes. An "
        "existing file is replaced only if overwrite is true, and keeps its encoding and line endings; to "
        "change part of one, use edit_file. "
        '{writable} Example: {{"path": "out/notes.md", "content": "# Notes\\n"}}',
        "在工作区中新建 UTF-8 文本文件，缺少的文件夹会自动创建，最大 {size:,} 字节。"
        "只有 overwrite 为 true 时才会覆盖已有文件，其编码和换行符保持不变；"
        "只改一部分请用 edit_file。{writable}"
        '示例：{{"path": "out/笔记.md", "content": "# 笔记\\n"}}',
    ),
    "edit_file": (
        "Replace exact text in a workspace file of up to {size:,} bytes. Read the file first. old must occur "
        "exactly once, unless replace_all is true. The encoding, line endings and all other text stay as "
        "they are. {writable} "
        'Example: {{"path": "app.ini", "old": "port = 80", "new": "port = 8080"}}',
        "替换工作区文件中的一段原文，文件最大 {size:,} 字节。请先读取文件。除非 replace_all 为 true，"
        "old 必须恰好出现一次。编码、换行符和其余内容都保持不变。{writable}"
        '示例：{{"path": "app.ini", "old": "port = 80", "new": "port = 8080"}}',
    ),
    "move_file": (
        "Move or rename a file, link or folder within the workspace, creating any folders it needs. It never "
        'replaces anything. {writable} Example: {{"source": "draft.md", "destination": "out/final.md"}}',
        "在工作区内移动或重命名文件、链接或文件夹，缺少的文件夹会自动创建。绝不会覆盖已有内容。{writable}"
        '示例：{{"source": "草稿.md", "destination": "out/定稿.md"}}',
    ),
    "delete_file": (
        "Delete one file, link or empty folder in the workspace. A link's target stays. {writable} "
        'Example: {{"path": "out/old.txt"}}',
        "删除工作区中的一个文件、链接或空文件夹。删除链接不影响它指向的内容。{writable}"
        '示例：{{"path": "out/old.txt"}}',
    ),
    "undo_change": (
        "Take back your latest write, edit, move or deletion in this conversation. Call it again for the one "
        "before. It is refused if the file has been changed since. Example: {{}}",
        "撤销你在本次对话中最近一次的写入、编辑、移动或删除；再次调用则撤销更早的一次。"
        "如果文件此后又被改动过，则不会撤销。示例：{{}}",
    ),
}

_READ_ONLY = (
    "Secrets, and files that other programs run (such as .git and CI workflows), are normally protected.",
    "机密文件以及会被其他程序执行的文件（如 .git、CI 工作流）通常受保护，不可改动。",
)
_ONLY = ("Only paths that match these patterns may be changed: {}.", "只能改动符合以下模式的路径：{}。")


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

_PATH = _Parameter(_STRING, "Path, relative to the workspace.", "相对于工作区的路径。", True)
_START = _Parameter(
    _STRING, "Folder or file to look in. Default: everything.", "要查找的文件夹或文件，默认为整个工作区。"
)
_SKIP = _Parameter(_FROM_0, "Results to skip, as the last page said.", "跳过的结果数，取上一页末尾给出的值。")
_GLOB = _Parameter(
    _PATTERN,
    'Only names that match, such as "*.py" (any depth), "/*" (top level only) or "src/**/*.{ts,tsx}".',
    '只保留名称匹配的项，如 "*.py"（任意层级）、"/*"（仅第一层）或 "src/**/*.{ts,tsx}"。',
)
_ENCODING = _Parameter(
    {"type": "string", "maxLength": 40},
    'The file\'s encoding, such as "gbk" or "big5". Leave it out unless a result asks for it.',
    '文件的编码，如 "gbk"、"big5"。通常不用填，结果中有提示时再指定。',
)

_PARAMETERS = {
    "read_file": {
        "path": _PATH,
        "offset": _Parameter(_FROM_0, "First line to read, counted from 1.", "从第几行开始读，从 1 算起。"),
        "limit": _Parameter(
            _FROM_1, "Most lines to read. Default: a full page.", "最多读多少行，默认读满一页。"
        ),
        "column": _Parameter(
            _FROM_0,
            "Character of the first line to start at, to continue a huge line.",
            "从首行的第几个字符开始，用于续读超长的行。",
        ),
        "encoding": _ENCODING,
    },
    "list_files": {"path": _START, "pattern": _GLOB, "offset": _SKIP},
    "search_files": {
        "pattern": _Parameter(
            {**_PATTERN, "minLength": 1},
            "Regular expression, matched within a line. RE2 syntax: no look-around; \\b is ASCII only.",
            "正则表达式，逐行匹配。采用 RE2 语法：不支持环视，\\b 只适用于英文单词。",
            True,
        ),
        "path": _START,
        "glob": _GLOB,
        "literal": _Parameter(_FLAG, "Take the pattern as plain text.", "把 pattern 当作普通文本。"),
        "ignore_case": _Parameter(_FLAG, "Ignore letter case.", "不区分大小写。"),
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
            "The exact text to replace, without line numbers.",
            "要替换的原文，须完全一致，不含行号。",
            True,
        ),
        "new": _Parameter(
            _STRING, "The text to put there, written as given.", "替换后的文本，原样写入。", True
        ),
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
    """A tool's description and its JSON Schema."""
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
