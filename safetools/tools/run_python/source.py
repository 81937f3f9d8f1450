"""Small changes to a model's code, so that everyday Python runs on Monty. Line numbers stay as they are.

Nothing here guards anything: the result is as untrusted as the code was. It is found with one pass over
tokens, since CPython's parser is not safe for hostile input, and may be older than the code's syntax.
"""

import keyword
import re
from collections.abc import Iterator

_TOKEN = re.compile(
    r"""(?xs) \#[^\n]* | \\\n
    | (?P<string> [rRbBuUfF]{0,2}
        (?: '''(?:[^\\']|\\.|'(?!''))*+(?:''')? | \"\"\"(?:[^\\"]|\\.|"(?!""))*+(?:\"\"\")?
          | '(?:[^\\'\n]|\\.)*+'? | "(?:[^\\"\n]|\\.)*+"? ))
    | (?P<word> \w+ ) | (?P<sign> <<= | >>= | [=!<>]= | \n | \S )"""
)
_FORMATTED = re.compile(r"[rR]?[fF]")
_FIELD = re.compile(r"\{\{|\{([^{}]*)\}")
_CALL = re.compile(r"[ \t]*\(")
_ARGUMENT_ENDS = re.compile(r"\s*[,)]")
_OPENING, _CLOSING = set("([{"), set(")]}")
_TAKE_A_KEY = ("sorted", "sort", "min", "max", "groupby", "nlargest", "nsmallest")
_STATEMENTS = set(keyword.kwlist) - {"True", "False", "None", "not", "await"}

# The methods that Monty lacks, or has only in part, and those that must see what has been written so far.
_COMPLETED = {"open", "read_text", "write_text", "relative_to", "touch", "isocalendar", "sort"}
_COMPLETED |= {"load", "stat", "getsize", "read_bytes", "write_bytes"}
_CORRECTED = ("re", "statistics")
# A generator expression that is passed to one of these is used up at once, so Monty's list will do.
_USE_ALL = {"sum", "list", "tuple", "set", "dict", "sorted", "min", "max", "join", "Counter", "extend"}
_USE_ALL |= {"update", "writelines", "writerows", "mean", "median"}

Edit = tuple[int, str]
"""A position, and the text to insert there."""


def adapt(code: str) -> str:
    """`code` with its last value shown, and with the library's stand-ins for what Monty lacks."""
    tokens = _tokens(code, 0, len(code))
    edits = [*_show_last(code, tokens), *_imports(tokens), *_generators(tokens), *_stand_ins(code, tokens)]
    for string in (token for token in tokens if token["string"] and _FORMATTED.match(token[0])):
        for field in (field for field in _FIELD.finditer(code, *string.span()) if field[1]):
            inner = _tokens(code, *field.span(1))
            edits += *_generators(inner), *_stand_ins(code, inner)
    pieces: list[str] = []
    done = 0
    for position, text in sorted(edits, key=lambda edit: (edit[0], edit[1][0] == "]")):  # "]" closes last
        pieces += code[done:position], text
        done = position
    return "".join(pieces) + code[done:]


def _tokens(code: str, start: int, end: int) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(code, start, end) if token.lastgroup]


def _show_last(code: str, tokens: list[re.Match[str]]) -> Iterator[Edit]:
    """Pass the last statement to `__show__`, if it is an expression outside any block."""
    line: list[re.Match[str]] = []  # the tokens of the last logical line that are outside brackets
    depth, has_ended = 0, True
    for token in tokens:
        depth -= token[0] in _CLOSING
        if depth == 0 and token[0] == "\n":
            has_ended = True
        elif depth == 0:
            line = [] if has_ended else line
            line.append(token)
            has_ended = False
        depth += token[0] in _OPENING
    if depth or not line or not f"\n{code[: line[0].start()]}".endswith("\n"):
        return
    words = [token[0] for token in line]
    first = len(words) - words[::-1].index(";") if ";" in words else 0
    is_in_block = words[0] in _STATEMENTS and ":" in words
    last = words[first:]
    if last and last[0] not in _STATEMENTS and not is_in_block and not {"=", ":", "<<=", ">>="} & {*last}:
        yield line[first].start(), "__show__(("
        yield line[-1].end(), "))"


def _imports(tokens: list[re.Match[str]]) -> Iterator[Edit]:
    """Import `_re` for `re`, and so on, since a module of ours cannot take the name of one of Monty's."""
    words = ["\n", *(token[0] for token in tokens), "\n"]
    statement = ""
    for before, token, after in zip(words, tokens, words[2:], strict=False):
        if token[0] in ("\n", ";", "from") or (token[0] == "import" and not statement):
            statement = token[0].strip("\n;")
        elif token[0] in _CORRECTED and before == "from" and after == "import":
            yield token.start(), "_"
        elif token[0] in _CORRECTED and statement == "import" and before in ("import", ","):
            yield token.start(), "_" if after == "as" else f"_{token[0]} as "


def _generators(tokens: list[re.Match[str]]) -> Iterator[Edit]:
    """Make each generator expression a `Generator`, which takes from its source only what is asked for."""
    brackets: list[tuple[str, list[re.Match[str]]]] = []  # each one's callee, then itself and its keywords
    previous = ""
    for token in tokens:
        if token[0] in _OPENING:
            callee = brackets[-1][0] if previous == "(" else previous  # as in next((...), None)
            brackets.append((callee, [token]))
        elif brackets and token[0] in ("for", "in", "if"):
            if token[0] == "for" or len(brackets[-1][1]) > 1:
                brackets[-1][1].append(token)
        elif brackets and token[0] in _CLOSING:
            callee, (opening, *clauses) = brackets.pop()
            if opening[0] == "(" and len(clauses) > 1 and callee not in _USE_ALL:
                source_end = next((word for word in clauses[2:] if word[0] != "in"), token)
                yield opening.end(), "__generator__(lambda _g_: ["
                yield clauses[1].end(), " _g_.item or _g_.start("
                yield source_end.start(), ")"
                yield token.start(), f"], {callee in ('next', 'any', 'all')})"
        previous = token[0]


def _stand_ins(code: str, tokens: list[re.Match[str]]) -> Iterator[Edit]:
    """The edits for each attribute in the code."""
    starts = [0]  # at each depth of brackets, where the latest operand began, as `a.b(c)` begins at `a`
    callees = [""]  # and the token before that bracket
    previous, after_operand, dot = "", False, 0
    for token in tokens:
        text = token[0]
        if text == "\n" and len(starts) > 1:
            continue
        if text in _CLOSING and len(starts) > 1:
            del starts[-1], callees[-1]
        elif text == ".":
            dot = token.start()
        elif previous == ".":
            yield from _stand_in(code, starts[-1], dot, token, callees[-1])
        elif not (after_operand and (text in ("(", "[") or token["string"])):
            starts[-1] = token.start()
        if text in _OPENING:
            starts.append(token.end())
            callees.append(previous)
        after_operand = text in _CLOSING or not (token["sign"] or keyword.iskeyword(text))
        previous = text


def _stand_in(code: str, start: int, dot: int, attribute: re.Match[str], callee: str) -> Iterator[Edit]:
    """The edits for one attribute of `code[start:dot]`, inside a call of `callee`."""
    name, end = attribute[0], attribute.end()
    receiver = code[start:dot] if dot - start == 3 else ""
    if name in _COMPLETED and _CALL.match(code, end):
        yield from ((start, "__complete__("), (dot, f", {name!r})"))
    elif receiver == "sys" and name in ("stdout", "stderr"):
        yield from ((start, "(__stdout__ or "), (end, ")"))
    elif not _ARGUMENT_ENDS.match(code, end):
        return
    # In Monty a built-in method can be called, but is not a value.
    elif receiver == "str" and name.isalpha():  # map(str.strip, lines)
        yield from ((start, "(lambda _x_: ("), (dot, " and _x_)"), (end, "())"))
    elif name in ("get", "count", "index") and callee in _TAKE_A_KEY and code.endswith("key=", 0, start):
        yield from ((start, "(lambda _x_: "), (end, "(_x_))"))
