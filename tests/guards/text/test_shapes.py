"""Every credential here is put together when the test runs, so that no scanner takes this file for a leak."""

import base64
import random
import subprocess
import sys
import textwrap
import time
from urllib.parse import quote, quote_plus

import pytest

from safetools.guards.text.shapes import MAX_CREDENTIAL_BYTES, find_credentials

RANDOM = random.Random(1).randbytes(60_000)
HEX = RANDOM.hex()
BASE64 = base64.b64encode(RANDOM).decode()
ALNUM = BASE64.replace("+", "").replace("/", "")
TOKEN = "ghp_" + ALNUM[:36]
LINES = textwrap.wrap(BASE64[:640], 64)
BODY = "\n".join(LINES)


def armour(label):
    return [f"{'-' * 5}{word} {label}{'-' * 5}" for word in ("BEGIN", "END")]


BEGIN, END = armour("PRIVATE KEY")


def masked(text):
    data = text.encode()
    return [data[start:end].decode() for start, end in find_credentials(data)]


def url(password):
    return f"mysql://app:{password}@db/app"


@pytest.mark.claim(id="MASK-3")
@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        *((edge, TOKEN, "") for edge in ("", "密钥", "\\n", "%20", "%253D", "\\u5bc6", "\x1b[1;32m", "KEY_")),
        ("", TOKEN + ALNUM[:30], "&a=1"),
        ("https://api.telegram.org/bot", f"{'12345' * 2}:AA{ALNUM[:33]}", "/getMe"),
        ("https://oapi.dingtalk.com/robot/send?access_token=", HEX[:64], "&a=1"),
        (f"https://hooks.slack.com/services/T{'1' * 9}/B{'2' * 9}/", ALNUM[:24], ""),
        ("<SecretAccessKey>", BASE64[:40], "</SecretAccessKey>"),
        ('getenv("AWS_SECRET_ACCESS_KEY", "', "/" + BASE64[:39], '")'),
        ("SecretKey：", ALNUM[:32], "。"),
        ("tls.key: ", base64.b64encode(f"{BEGIN}\n{BODY}\n{END}".encode()).decode(), "\n"),
        ("https://x:", TOKEN, "@git.example"),
        ("mysql://root:", "P@ss?w0rd", "@db，或写信给a@b.example"),
        ("mysql://root:", "口令2025", "@db"),
        ("mysql://root:", "ab3/Zk+9=", "@db"),
        ("mysql://root:", "hunter2", "@${HOST}/app"),
        (f"{BEGIN}\n", f"{BODY}\nAQ==", "\nport: 8080\nNAME=value\n"),
        (f"{BEGIN}\n", f"{BODY}\nab", ""),
        (f"{BEGIN}\n", BODY, f"\n{' ' * 200}{BASE64[:64]}"),
        (f"{BEGIN}\n", BODY, "\n" + f"\n{BODY}\n".join(armour("CERTIFICATE"))),
        (f"{BEGIN}\n12:00:01 INFO ", "\n12:00:01 INFO ".join([*LINES, BASE64[:12]]), "\n12:00:02 INFO done"),
        (f"{BEGIN}\n", textwrap.fill("MIIE" + BASE64[:200], 20), f"\n{END}"),
        (quote(f"{BEGIN}\n"), quote(BODY, safe=""), quote(f"\n{END}")),
        (quote_plus(f"{BEGIN}\n"), quote_plus(BODY), quote_plus(f"\n{END}")),
        ("---- BEGIN SSH2 ENCRYPTED PRIVATE" + ' KEY ----\nComment: "a"\n', BODY, "\n---- END SSH2"),
        (armour("OpenVPN Static key V1")[0] + "\n", textwrap.fill(HEX[:512], 32), f"\n{END}"),
    ],
    ids=lambda text: str(len(text)),
)
def test_what_is_masked(before, secret, after):
    assert masked(before + secret + after) == [secret]


@pytest.mark.parametrize(
    "text",
    [
        "",
        *(f"\n{BODY}\n".join(armour(x)) for x in ("CERTIFICATE", "RSA PUBLIC KEY", "PGP PUBLIC KEY BLOCK")),
        f'if text.startswith("{BEGIN}") and text.endswith("{END}"): pass\n{BODY}',
        f'"{BEGIN}" # see parseEncryptedPrivateKeyWithPassphraseFromFile and commit {HEX[:40]}',
        f"{BEGIN}\nMIIE{ALNUM[:16]}...\n{END}",
        f"{BEGIN}{' and so on' * 60} {BODY}",
        "task-" + ALNUM[:40],
        TOKEN[:-1],
        "sk-" + "x" * 48,
        "ghp_" + "SampleToken".ljust(36, "0"),
        "AKIA" + "A" * 9 + "EXAMPLE",
        f"password={ALNUM[:40]} secret_key={ALNUM[:40]}",
        "accessKeySecret = readSecretFromTheConfigurationFile()",
        "AWS_SECRET_ACCESS_KEY\n" + "=" * 40,
        "https://a.example:8080/@me ssh://git@a.example:22/b@c http://localhost:8080，联系a@b.example",
    ],
    ids=lambda text: str(len(text)),
)
def test_what_is_not(text):
    assert masked(text) == []


@pytest.mark.parametrize(
    "placeholder",
    "${VAR} $DB_PASS $(pass) <password> [password] %s %(pw)s %PASS% {0} {} {{pw}} #{pw} pass password "  # noqa: SIM905
    "your_password DB_PASSWORD *** xxxxxx ... 密码".split(),
)
def test_a_placeholder_is_no_password(placeholder):
    assert masked(url(placeholder)) == []


def test_a_secret_is_told_by_the_id_before_it():
    key_id = "AKIA" + HEX[:16].upper()
    assert masked(f"{key_id},{BASE64[:40]}\n") == [key_id, BASE64[:40]]


def test_invalid_bytes_hide_nothing():
    assert find_credentials(b"\xff\xe5" + TOKEN.encode() + b"\x80") == [(2, 42)]


def test_spans_that_overlap_are_cut_and_those_inside_another_are_dropped():
    assert masked(url(f"a-{TOKEN}-b")) == [f"a-{TOKEN}-b"]
    body = f"{BODY}\nsk-proj-{ALNUM[:40]}"
    assert masked(f"{BEGIN}\n{body}_end\n") == [body, "_end"]


@pytest.mark.parametrize("text", [f"{BEGIN[3:]}\n{BASE64}\n{END}", "ghp_" + ALNUM], ids=["key", "token"])
def test_a_span_and_its_context_fit_in_the_limit(text):
    assert [end for _, end in find_credentials(text.encode())] == [MAX_CREDENTIAL_BYTES]
    assert masked(url(ALNUM)) == []


@pytest.mark.parametrize(
    "piece",
    [
        BEGIN,
        f"{BEGIN}{LINES[0]}",
        "a ",
        "\\",
        "a://b:c@",
        "://a:",
        "@a",
        "{",
        "Aa",
        "sk-",
        "eyJ",
        f"{TOKEN} ",
    ],
    ids=lambda text: str(len(text)),
)
@pytest.mark.parametrize(
    "head", [f"{BEGIN}\n{BODY}", "a://b:", "secretAccessKey="], ids=["key", "URL", "name"]
)
def test_time_is_linear(head, piece):
    def seconds(size):
        data = (head + piece * (size // len(piece)) + "1@a").encode()
        start = time.process_time()
        find_credentials(data)
        return time.process_time() - start

    assert seconds(30_000) < 0.3
    assert seconds(300_000) < 3


def test_a_failure_of_re2_is_not_taken_for_clean_text(monkeypatch):
    monkeypatch.setattr("re2.Set.Match", lambda *_: None)
    with pytest.raises(MemoryError):
        find_credentials(b"a")


def test_re2_is_imported_at_the_first_call():
    code = "import sys, safetools.guards.text.shapes; print('re2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.claim(id="MASK-3")
@pytest.mark.parametrize(
    ("before", "extra", "after"),
    [
        ("postgres://app:", "\\u00e4\\u0026x", "@db/x"),
        ("jdbc:mysql://h/db?user=a&password=", "!", "&ssl=true"),
        ("jdbc:sqlserver://h;Password=", "", ";encrypt=true"),
        ("jdbc:oracle:thin:scott/", "", "@h:1521"),
        ("root:", "", "@tcp(h:3306)/db"),
    ],
)
def test_escaped_passwords_and_those_of_database_drivers(before, extra, after):
    text = before + ALNUM[:14] + extra + after
    assert find_credentials(text.encode()) == [(len(before), len(text) - len(after))]


def test_the_stock_passwords_of_a_compose_file_stay_editable():
    text = "postgres://postgres:postgres@db amqp://guest:guest@mq mysql://root:changeme@db ?password=${PW}"
    assert find_credentials(text.encode()) == []
