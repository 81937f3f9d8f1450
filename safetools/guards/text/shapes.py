"""Finds credentials by their shape: private keys, passwords in URLs, and the tokens in `vendors`.

One pass of RE2 tells which shapes may be present, and only those are then compiled and looked for. Text
without a credential costs that one pass.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

from safetools.guards.text.vendors import ALPHABETS, NAMED, TOKENS

# No span is longer than this, counted with the text that identifies it. An RSA key of 16,384 bits has 13 KB.
MAX_CREDENTIAL_BYTES = 32_768

Span = tuple[int, int]

# A token starts after anything but an ASCII letter or digit, or after an escape or colour code ending in one.
_EDGE = r"(?:\\[bfnrt]|(?:\\u\w\w|\\x|%25|%)[0-9A-Fa-f]{2}|\[[0-9;]*m|[^0-9A-Za-z]|^)"
# Between a name and its value: punctuation, Chinese words, escapes, or the `value:` of a Kubernetes manifest.
_ASSIGNED = r"""(?:[^\w+/\\%]|\\+["'nrt\s]|(?:\\u\w\w|%)\w\w|(?i:value|is)\b)+?"""

_USER = r"""[^\x00-\x20"'`<>\\/:?#\[\]]*"""
_PASSWORD = r"""(?:[^\x00-\x20"'`<>\\/@]|\\u[0-9A-Fa-f]{4})"""
# A password with a bare @ runs to the last one, but not into a query's values or the prose after the URL.
_AFTER_AT = r"""[^\x00-\x20"'`<>\\/@?\x80-\xff]*(?:\?[\w!#$%^&*+-]*)?"""
# One character of a password in a percent-encoded URL: anything but a space, /, ? and @.
_ENCODED = r"(?:[\w.~!*()-]|%(?:2[1-9A-E]|3[0-9A-E]|[5-9A-F]\w))"
_URLS = (
    rf":(?://|\\/\\/){_USER}:({_PASSWORD}+(?:@{_AFTER_AT})*)@[\w\[${{%<\\/\x80-\xff]",
    r"://[\w.-]*:(\d*[A-Za-z+][0-9A-Za-z+]*/[0-9A-Za-z+/]*[0-9A-Za-z+]=*)@[A-Za-z]",  # base64, with a bare /
    rf"(?i)%3A(?:%2F%2F|//)(?:[\w.~-]|%25|%40)*%3A((?:{_ENCODED}|%3F)+(?:%40{_ENCODED}*)*)%40[\w%]",
    r"""(?i)(?:[?&;]|\\u0026)(?:password|passwd)=([^\x00-\x20"'`<>\\&;#\x80-\xff]+)""",  # JDBC, ODBC
    rf"jdbc:oracle:\w+:\w+/({_PASSWORD}+)@",
    rf"\w:({_PASSWORD}+)@(?:tcp|unix)\(",  # Go's MySQL driver
)

_KEY_BEGINS = (
    r"-- ?BEGIN(?:[ +A-Z0-9]|%20)*(?:(?:PRIVATE|SECRET)(?: |\+|%20)KEY(?:(?: |\+|%20)BLOCK)? ?--)"
    r"|--BEGIN OpenVPN Static key V1--|Private-Lines: \d"
)
_KEY_STOPS = re.compile(rb"-- ?BEGIN|Private-Lines|(-- ?END|Private-MAC)")
# Group 1 is a run of base64. The other branches skip: escaped white space, a literal's prefix, + and //.
_RUNS = re.compile(
    rb"""\\[nrt]|%%(?:0[ADad]|2[02])|&#\w{2,3};|<br ?/?>|[bru]["']|[+/]{1,3}=?(?=[\s"'])|(%s+)"""
    % ALPHABETS["base64"].encode()
)
# A key whose lines are shorter than _KEY_LINE is recognised by its start: DER, OpenSSH, or OpenVPN's hex.
_NARROW_START = re.compile(rb"(?:M[C-I][0-9A-Za-z][A-Z]|b3Bl).{12,}|[0-9a-f]{32}")
_KEY_LINE = 40  # The shortest run of base64 that counts as key data. The smallest key has 48 characters.
_MAX_HEADERS = 512  # Bytes from the BEGIN line to the body.
_MAX_MARGIN = 160  # Bytes between two lines of a body: indentation, quotes, a log's prefix.

# Text that has a secret's shape but is a name or a placeholder, and is not masked. These run on `re`, which
# backtracks, so none may have two repeats that can match the same text.
_WORDS = re.compile(rb"/*[A-Za-z][a-z]+(?:(?:[/_-]+[A-Za-z]|[A-Z])[a-z]+)*/?|[A-Z]+(?:=[^=].*)?")
_SAMPLE_TOKEN = re.compile(rb"EXAMPLE|^[=/-]{8}|[xX]{12}|0{8}|(?i:your[_-]?(?:api|access|secret|token|key))")
_SAMPLE_PASSWORD = re.compile(
    rb"""(?x) [^{]*\{.*\} | \[.*\] | (?i:%3C.*%3E | %24%7B.*%7D)                # a blank in a template
    | \$\(.*\) | \$[A-Z_][A-Z0-9_]* | \$[a-z_]+ | %\w{3,}% | %(?:\(\w+\))?[sv]  # a variable
    | [A-Z_]*(?:PASSWORD|PASS|TOKEN|SECRET|KEY) | \xe5\xaf\x86\xe7\xa0\x81      # a name, or the Chinese word
    | (?i:my|your|the|some|db|api|auth|access|proxy|user|pass|word|wd|pwd|secret|token|key|foo|bar|baz
        |postgres|mysql|redis|root|admin|guest|test|example|changeme
        |redacted|oauth|basic|[*x._/-]|%2F|%40)+                                # only stock words and filler
    | .{1,3}                                                                    # too short to be kept secret
    | \d{2,5}[?,\x80-\xff].*                                                    # a port, and later an email
    """
)


class _Shape(NamedTuple):
    """One kind of credential. The secret is `pattern`'s last group, or for a key the text after it."""

    kind: Literal["key", "password", "token"]
    before: str
    """What must come before a match. The first pass leaves it out, which makes that pass smaller."""
    pattern: str


def _expand(pattern: str, most: int) -> str:
    """Turn `<hex 32>` into RE2's syntax, asking for no more than `most` characters."""
    return re.sub(r"<(\w+) (\d+)>", lambda m: f"{ALPHABETS[m[1]]}{{{min(int(m[2]), most)},}}", pattern)


def _shapes() -> Iterator[_Shape]:
    """Yield every shape. A token's : and / also match their URL and JSON escapes."""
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
    # Each byte is a character, so invalid UTF-8 is no obstacle.
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    return options


@cache
def _first_pass() -> tuple[Any, list[_Shape]]:
    """Compile the RE2 set that says which shapes a text may hold. Also return the shapes, by index.

    The set never misses a shape, but may report one that the full pattern then does not find.
    """
    import re2

    shapes, patterns = list(_shapes()), re2.Set.SearchSet(_options())
    for shape in shapes:
        # Counting to 4 rather than to 40 keeps the automaton small, and quick on random text such as base64.
        patterns.Add(_expand(shape.pattern, 4).encode())
    patterns.Add(b"^")  # RE2 reports its own failure as "no match". This always matches, so that we can tell.
    patterns.Compile()
    return patterns, shapes


@cache
def _compiled(shape: _Shape) -> Any:
    import re2

    return re2.compile(_expand(shape.before + shape.pattern, 1000).encode(), _options())


def forget_patterns() -> None:
    """Drop the compiled patterns. A forked child must, since another thread may have held their locks."""
    _first_pass.cache_clear()
    _compiled.cache_clear()


def _is_random(run: bytes) -> bool:
    """Whether a run of base64's characters looks like data, and not a name, path, number or hash."""
    return not (run.islower() or run.isdigit() or _WORDS.fullmatch(run))


def _key_body(data: bytes, begin: int, after: int) -> Span:
    """Find the span of the key below the BEGIN line at `data[begin:after]`. It is empty if none follows."""
    limit = begin + MAX_CREDENTIAL_BYTES
    stop = _KEY_STOPS.search(data, after, limit)
    runs = (run for run in _RUNS.finditer(data, after, stop.start() if stop else limit) if run[1])
    for count, first in enumerate(runs):
        if first.start() - after > _MAX_HEADERS:
            return 0, 0
        if count < 2 and _NARROW_START.fullmatch(first[0]):
            break
        if len(first[0]) >= _KEY_LINE and _is_random(first[0]):
            break
    else:
        return 0, 0
    end, after_line = first.end(), True
    for run in runs:
        if stop and stop[1]:
            end = run.end()
        elif run.start() - end > _MAX_MARGIN:
            break
        else:  # With no END line, the body lasts while it looks like data. Its last line may be very short.
            short_line = after_line and (run.end() == len(data) or not _WORDS.fullmatch(run[0]))
            if short_line or (len(run[0]) >= 8 and _is_random(run[0])):
                end = run.end()
            after_line = len(run[0]) >= 16
    return (first.start(), end) if end - first.start() >= _KEY_LINE else (0, 0)


def _spans(shape: _Shape, data: bytes) -> Iterator[Span]:
    """Yield the spans of one shape's secrets, leaving out samples and placeholders."""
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
            sample: object = _SAMPLE_PASSWORD.fullmatch(secret)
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
    found = [span for index in present if index < len(shapes) for span in _spans(shapes[index], data)]
    spans, covered = [], 0
    for start, end in sorted(found, key=lambda span: (span[0], -span[1])):
        if end > covered:
            spans.append((max(start, covered), end))
            covered = end
    return spans
