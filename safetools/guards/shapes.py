"""Finds credentials by their shape: private keys, passwords in URLs, and the tokens in `vendors`.

One pass of RE2 tells which shapes may be present, and only those are then compiled and looked for. Text
without a credential costs that one pass.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from safetools.guards.vendors import ALPHABETS, NAMED, TOKENS

# No span is longer than this, counted with the text that identifies it. An RSA key of 16,384 bits has 13 KB.
MAX_CREDENTIAL_BYTES = 32_768

Span = tuple[int, int]

# A token starts after anything but an ASCII letter or digit, or after an escape or colour code ending in one.
_EDGE = r"(?:^|[^0-9A-Za-z]|\\[bfnrt]|(?:\\u\w\w|\\x|%|%25)[0-9A-Fa-f]{2}|\[[0-9;]*m)"
# Between a name and its value: punctuation, Chinese words, escapes, or the `value:` of a Kubernetes manifest.
_ASSIGNED = r"(?:[^0-9A-Za-z+/_]|\\[nrt]|\\u[0-9A-Fa-f]{4}|%(?:2[027C]|3[AD]|[89A-F]\w)|(?i:value|is)\b)+?"

_USER = r"""[^\x00-\x20"'`<>\\/:?#\[\]]*"""
_PASSWORD = r"""[^\x00-\x20"'`<>\\/@]"""
# A password with a bare @ runs to the last one, but not into a query's values or the prose after the URL.
_AFTER_AT = r"""[^\x00-\x20"'`<>\\/@?\x80-\xff]*(?:\?[\w!#$%^&*+-]*)?"""
_URLS = (
    rf":(?://|\\/\\/){_USER}:({_PASSWORD}+(?:@{_AFTER_AT})*)@[\w\[${{%<\\/\x80-\xff]",
    r"://[\w.-]*:(\d*[A-Za-z+][0-9A-Za-z+]*/[0-9A-Za-z+/]*[0-9A-Za-z+]=*)@[A-Za-z]",  # base64, with a bare /
    # A whole URL, percent-encoded inside another. Its password holds any escape but those of / and a space.
    r"(?i)%3A(?:%2F%2F|//)(?:[\w.~-]|%25)*%3A((?:[\w.~!*()-]|%(?:2[1-9A-E]|[3-9A-F]\w))+)%40\w",
)

_KEY_BEGINS = (
    r"-- ?BEGIN(?:[ +A-Z0-9]|%20)*(?:(?:PRIVATE|SECRET)(?: |\+|%20)KEY(?:(?: |\+|%20)BLOCK)? ?--)"
    r"|--BEGIN OpenVPN Static key V1--|Private-Lines: \d"
)
_KEY_STOPS = re.compile(rb"-- ?BEGIN|Private-Lines|(-- ?END|Private-MAC)")
# Group 1 is a run of base64. The rest is passed over: escaped white space, a literal's prefix, + and //.
_RUNS = re.compile(
    rb"""\\[nrt]|%%(?:0[ADad]|2[02])|&#\w{2,3};|<br ?/?>|[bru]["']|[+/=]{1,3}(?=[\s"'])|(%s+)"""
    % ALPHABETS["base64"].encode()
)
_KEY_LINE = 40  # Shorter runs are common in code, and the smallest key has 48 characters.
_MAX_HEADERS = 512  # Bytes from the BEGIN line to the body.
_MAX_MARGIN = 160  # Bytes between two lines of a body: indentation, quotes, a log's prefix.

# These are matched by `re`, which backtracks, so no two repeats in them can match the same text.
_WORDS = re.compile(rb"/*[A-Za-z][a-z]+(?:(?:[/_-]+[A-Za-z]|[A-Z])[a-z]+)*/?|[A-Z]+=?")
_SAMPLE_TOKEN = re.compile(rb"EXAMPLE|[xX]{12}|0{20}|(?i:your[_-]?(?:api|access|secret|token|key))")
_SAMPLE_PASSWORD = re.compile(
    rb"""(?x) .*\} | \[.*\] | \$\(.*\) | \$[A-Z_][A-Z0-9_]* | \$[a-z_]+ | %(?:\(\w+\))?[sv] | %\w{3,}(?<!%\w\w)%
    | (?i:%3C.*%3E | %24%7B.*%7D) | [*xX.]+ | .{1,2} | [A-Z_]*(?:PASSWORD|PASS|TOKEN|SECRET|KEY)
    | (?i:(?:(?:my|your|the|some|db|api|access|proxy|user)[_-]?){0,2}(?:pass(?:word|wd)?|pwd|secret|token|key))
    | foo | bar | x-oauth-basic | (?i:redacted)
    | \xe5\xaf\x86\xe7\xa0\x81  # "password" in Chinese
    | \d{2,5}(?:[?,\x80-\xff]).*  # a port, and an email address further on
    """
)


class _Shape(NamedTuple):
    kind: str
    before: str
    """What must come before a match. The first pass leaves it out, which makes that pass smaller."""
    pattern: str


def _expand(pattern: str, most: int) -> str:
    """Turn `<hex 32>` into RE2's syntax, asking for no more than `most` characters."""
    return re.sub(r"<(\w+) (\d+)>", lambda m: f"{ALPHABETS[m[1]]}{{{min(int(m[2]), most)},}}", pattern)


def _shapes() -> Iterator[_Shape]:
    yield _Shape("key", "", _KEY_BEGINS)
    for pattern in _URLS:
        yield _Shape("password", "", pattern)
    for pattern in TOKENS.values():
        escaped = re.sub(r"(?<!\?):", "(?::|%3[Aa])", pattern).replace("/", r"(?:\\?/|%2[Ff])")
        yield _Shape("token", _EDGE, f"({escaped})")
    for name, value in NAMED.values():
        yield _Shape("token", "", f"(?i:{name.replace('_', '[_. -]?')}){_ASSIGNED}({value})")


def _options() -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # Each byte is a character, so invalid UTF-8 is no obstacle.
    options.log_errors = False
    return options


@cache
def _first_pass() -> tuple[Any, list[_Shape]]:
    import re2

    shapes, patterns = list(_shapes()), re2.Set.SearchSet(_options())
    for shape in shapes:
        patterns.Add(_expand(shape.pattern, 8).encode())
    patterns.Add(b"^")  # RE2 reports its own failure as "no match". This always matches, so that we can tell.
    patterns.Compile()
    return patterns, shapes


@cache
def _compiled(shape: _Shape) -> Any:
    import re2

    return re2.compile(_expand(shape.before + shape.pattern, 1000).encode(), _options())


def _key_body(data: bytes, begin: int, after: int) -> Span:
    """The body below the BEGIN line at `data[begin:after]`. The span is empty if no key follows."""
    limit = begin + MAX_CREDENTIAL_BYTES
    stop = _KEY_STOPS.search(data, after, limit)
    runs = (run for run in _RUNS.finditer(data, after, stop.start() if stop else limit) if run[1])
    for count, first in enumerate(runs):
        if first.start() - after > _MAX_HEADERS:
            return 0, 0
        # A key in narrow lines is told by how it starts: as DER or OpenSSH, or in hex as OpenVPN.
        narrow = count < 2 and re.fullmatch(rb"(?:M|b3Bl).{15,}|[0-9a-f]{32}", first[0])
        if (narrow or len(first[0]) >= _KEY_LINE) and not _WORDS.fullmatch(first[0]):
            break
    else:
        return 0, 0
    end, width, in_body = first.end(), min(len(first[0]), _KEY_LINE), True
    for run in runs:
        if stop and stop[1]:
            end = run.end()
        elif run.start() - end > _MAX_MARGIN:
            break
        else:  # With no END line, the body is the full lines and one short line after them.
            full = len(run[0]) >= width
            if full or (in_body and (run.end() == len(data) or not _WORDS.fullmatch(run[0]))):
                end = run.end()
            in_body = full
    return (first.start(), end) if end - first.start() >= _KEY_LINE else (0, 0)


def _spans(shape: _Shape, data: bytes) -> Iterator[Span]:
    regex = _compiled(shape)
    for found in regex.finditer(data):
        match, begin = found, found.start()
        if found.end() - begin > MAX_CREDENTIAL_BYTES:
            match = regex.match(data, begin, begin + MAX_CREDENTIAL_BYTES)
        if match is None:
            continue
        if shape.kind == "key":
            yield _key_body(data, *match.span())
            continue
        start, end = match.span(regex.groups)
        secret = data[start:end]
        if shape.kind == "password":
            sample = _SAMPLE_PASSWORD.fullmatch(secret)
        else:
            sample = _SAMPLE_TOKEN.search(secret) or (not shape.before and _WORDS.fullmatch(secret))
        if not sample:
            yield start, end


def find_credentials(data: bytes) -> list[tuple[int, int]]:
    """The byte spans to mask in UTF-8 text, sorted and not overlapping. The text may hold invalid bytes.

    Takes time linear in the text. Raises MemoryError if RE2 cannot finish, so that a failure is never taken
    for clean text. Of a credential longer than MAX_CREDENTIAL_BYTES, at most that much is found.
    """
    patterns, shapes = _first_pass()
    present = patterns.Match(data)
    if not present:
        raise MemoryError("RE2 could not finish a match")
    if len(present) == 1:
        return []
    found = [span for index in present if index < len(shapes) for span in _spans(shapes[index], data)]
    spans, covered = [], 0
    for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
        if end > covered:
            spans.append((max(start, covered), end))
            covered = end
    return spans
