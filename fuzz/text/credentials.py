"""Makes up credentials as their issuers do, and writes them into text as people and programs do.

Nothing here is taken from the guard's table. Each maker takes a `random.Random`, since a credential is random
text, which Hypothesis would shrink to a placeholder. A `Planted` text says which bytes must be masked.
"""

import base64
import json
import string
import textwrap
import uuid
from typing import NamedTuple
from urllib.parse import quote

LETTERS = string.ascii_letters + string.digits
DASHES = "-" * 5


class Planted(NamedTuple):
    before: str
    secret: str
    after: str

    @property
    def data(self):
        return "".join(self).encode()

    @property
    def span(self):
        start = len(self.before.encode())
        return start, start + len(self.secret.encode())


def _b64(data):
    return base64.b64encode(data).decode()


def _url64(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _makers(rng):
    def chars(count, alphabet=LETTERS):
        return "".join(rng.choices(alphabet, k=count))

    def hexed(count):
        return rng.randbytes(count // 2).hex()

    def safe(count):
        return chars(count, LETTERS + "-_")

    def capitals(count):
        return chars(count, string.ascii_uppercase + "234567")

    def digits(count):
        return chars(count, "123456789")

    return chars, hexed, safe, capitals, digits, lambda: str(uuid.UUID(bytes=rng.randbytes(16), version=4))


def tokens(rng):
    """A new token of each vendor, by the vendor's name."""
    chars, hexed, safe, capitals, digits, guid = _makers(rng)
    claims = ({"alg": "HS256", "typ": "JWT"}, {"role": "service", "sub": guid()})
    return {
        "OpenAI": f"sk-proj-{safe(74)}{_b64(b'OpenAI')}{safe(74)}",
        "Anthropic": f"sk-ant-api03-{safe(93)}AA",
        "DeepSeek": "sk-" + hexed(32),
        "Moonshot": "sk-" + chars(48),
        "SiliconFlow": "sk-" + chars(48, string.ascii_lowercase),
        "Zhipu": f"{hexed(32)}.{chars(16)}",
        "Baidu": f"bce-v3/ALTAK-{chars(21)}/{hexed(40)}",
        "ModelScope": "ms-" + guid(),
        "MiniMax": ".".join([*(_url64(json.dumps(x).encode()) for x in claims), _url64(rng.randbytes(256))]),
        "OpenRouter": "sk-or-v1-" + hexed(64),
        "Hugging Face": "hf_" + chars(34, string.ascii_letters),
        "Groq": "gsk_" + chars(52),
        "xAI": "xai-" + chars(80),
        "Perplexity": "pplx-" + chars(48),
        "Replicate": "r8_" + chars(37),
        "NVIDIA": "nvapi-" + safe(64),
        "LangSmith": f"lsv2_pt_{hexed(32)}_{hexed(10)}",
        "Pinecone": f"pcsk_{chars(6)}_{chars(63)}",
        "Tavily": "tvly-dev-" + chars(32),
        "AWS": rng.choice(["AKIA", "ASIA"]) + capitals(16),
        "Google": rng.choice(["AIzaSy" + safe(33), "GOCSPX-" + safe(28), "ya29.a0" + safe(160)]),
        "Microsoft": f"{chars(3)}8Q~{chars(34, LETTERS + '~._-')}",
        "Alibaba": "LTAI5t" + chars(18),
        "Tencent": "AKID" + chars(32),
        "Volcengine": "AKLT" + _url64(hexed(32).encode()),
        "DigitalOcean": "dop_v1_" + hexed(64),
        "Netlify": "nfp_" + chars(36),
        "Supabase": "sbp_" + hexed(40),
        "Databricks": "dapi" + hexed(32),
        "Tailscale": f"tskey-auth-{chars(11)}CNTRL-{chars(33)}",
        "Terraform": f"{chars(14)}.atlasv1.{chars(67)}",
        "Pulumi": "pul-" + hexed(40),
        "GitHub": rng.choice([f"gh{rng.choice('pousr')}_{chars(36)}", f"github_pat_{chars(22)}_{chars(59)}"]),
        "GitLab": "glpat-" + safe(20),
        "Atlassian": f"ATATT3xFfGF0{safe(171)}={hexed(8).upper()}",
        "npm": "npm_" + chars(36),
        "PyPI": "pypi-" + _url64(b"\x02\x01\x08pypi.org" + rng.randbytes(120)),
        "RubyGems": "rubygems_" + hexed(48),
        "Docker": "dckr_pat_" + safe(27),
        "Postman": f"PMAK-{hexed(24)}-{hexed(34)}",
        "Vault": "hvs." + safe(91),
        "Doppler": "dp.st.prd." + chars(43),
        "age": "AGE-SECRET-KEY-1" + capitals(58),
        "Sentry": f"sntrys_{_b64(rng.randbytes(100))}_{_b64(rng.randbytes(32))[:-1]}",
        "Grafana": "glc_" + _b64(rng.randbytes(100)),
        "Stripe": f"{rng.choice('sr')}k_live_{chars(rng.choice([24, 99]))}",
        "Shopify": "shpat_" + hexed(32),
        "Slack": f"xoxb-{digits(12)}-{digits(13)}-{chars(24)}",
        "Telegram": f"{digits(10)}:AA{safe(33)}",
        "SendGrid": f"SG.{safe(22)}.{safe(43)}",
        "Mailchimp": f"{hexed(32)}-us{digits(2)}",
        "Notion": f"ntn_{digits(11)}{chars(35)}",
        "Linear": "lin_api_" + chars(40),
        "Airtable": f"pat{chars(14)}.{hexed(64)}",
    }


def variables(rng):
    """Secrets that have no prefix, by the variable that holds each."""
    chars, hexed, safe, _, _, guid = _makers(rng)
    return {
        "AWS_SECRET_ACCESS_KEY": _b64(rng.randbytes(30)),
        "secretAccessKey": _b64(rng.randbytes(30)),
        "AccountKey": _b64(rng.randbytes(64)),
        "ALIBABA_CLOUD_ACCESS_KEY_SECRET": chars(30),
        "AccessKey Secret": chars(30),
        "TENCENTCLOUD_SECRET_KEY": chars(32),
        "HUAWEICLOUD_SDK_SK": chars(40),
        "VOLC_SECRETKEY": _b64(_url64(hexed(32).encode()).encode()),
        "ARK_API_KEY": guid(),
        "CLOUDFLARE_API_TOKEN": safe(40),
        "DD_API_KEY": hexed(32),
    }


# Each writes a name and a value, and has the function that escapes them.
SETTINGS = {
    "YAML": ("service:\n  {name}: ", "\n  port: 80\n", str),
    "shell": ("export {name}='", "'\r\n", str),
    "Kubernetes": ("- name: {name}\n  value: ", "\n", str),
    "JSON": ('{{"{name}": "', '", "n": 1}}', lambda text: text.replace("/", "\\/")),
    "JSON string": ('{{"log": "{name}:\\n', '\\ndone"}}', str),
    "escaped Chinese": ('"{name}\\u662f', '\\u3002"', str),
    "URL": ("https://a.example/?{name}=", "&page=2", lambda text: quote(text, safe="")),
    "URL in a URL": ("/go?to=%2F%3F{name}%3D", "%26page%3D2", lambda text: quote(text, safe="")),
    "Chinese": ("我的{name}是", "请不要外传。", str),
}


def _set(setting, name, value):
    before, after, escape = SETTINGS[setting]
    return Planted(before.format(name=name), escape(value), after.format())


def token(rng):
    return _set(rng.choice([*SETTINGS]), "x", rng.choice([*tokens(rng).values()]))


def variable(rng):
    return _set(rng.choice([*SETTINGS]), *rng.choice([*variables(rng).items()]))


def password(rng):
    scheme = rng.choice(["postgresql+psycopg", "mongodb+srv", "redis", "https", "amqps", "jdbc:mysql"])
    user = rng.choice(["", "app", "ci-bot", "li%40corp.example", "li@corp.example"])
    letters = [rng.choices(LETTERS, k=count) for count in (3, rng.randrange(5, 20))]
    secret = "".join(["p", *letters[0], *rng.choices("!#$&*+=:@^_-", k=rng.randrange(3)), *letters[1]])
    secret = rng.choice([secret, quote(secret + "/", safe="")])
    host = rng.choice(["db.internal:5432/app", "10.0.0.7", "[::1]:6379/0", "db?user=a@b.example"])
    before, after, escape = SETTINGS[rng.choice([*SETTINGS])]
    head, secret, tail = map(escape, (f"{scheme}://{user}:", secret, f"@{host}"))
    return Planted(before.format(name="x") + head, secret, tail + after.format())


# What goes between two lines of a key.
LINE_BREAKS = [
    *("\n", "\r\n", "\n      ", "\n# ", "\n// ", "\n * ", "\n> ", " ", "", "<br>", "&#10;"),
    *("\\n", "\\r\\n", "\\\\n", '\\n"\n    "', "\\n' +\n  '", '\\n"\n    b"', '",\n  "', '\\n"\nkey += "'),
]


def private_key(rng):
    kind = rng.choice(["", "RSA ", "EC ", "DSA ", "ENCRYPTED ", "OPENSSH ", "PGP ", "PuTTY"])
    raw, width, headers = rng.randbytes(rng.choice([48, 121, 608, 1191, 2350])), 64, []
    label = f"{kind}PRIVATE KEY"
    if kind == "OPENSSH ":
        raw, width = b"openssh-key-v1\0" + raw, 70
    elif kind == "PGP ":
        label, headers = label + " BLOCK", ["Version: GnuPG v2", "Comment: https://gnupg.org", ""]
    elif kind == "RSA " and rng.random() < 0.5:
        headers = ["Proc-Type: 4,ENCRYPTED", f"DEK-Info: AES-128-CBC,{rng.randbytes(16).hex().upper()}", ""]
    lines = textwrap.wrap(_b64(raw), width)
    head, end = [f"{DASHES}BEGIN {label}{DASHES}", *headers, ""], f"{DASHES}END {label}{DASHES}"
    if kind == "PuTTY":
        head, end = [f"Private-Lines: {len(lines)}", ""], f"Private-MAC: {rng.randbytes(20).hex()}"
    between = rng.choice(LINE_BREAKS)
    if not between and len(head) + (kind == "PuTTY") > 2:  # Headers cannot be run into the body.
        between = "\n"
    if rng.random() < 0.2:
        body = between.join([*lines[: len(lines) // 2 + 1][:-1], lines[0][: rng.randrange(40, 64)]])
        return Planted(between.join(head), body, rng.choice(["", "\n\nThe rest was cut off.\n"]))
    return Planted(between.join(head), between.join(lines), between + end)


KINDS = (token, variable, password, private_key)
