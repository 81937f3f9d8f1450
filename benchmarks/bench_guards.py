"""Each guard alone, beside the check that a framework makes. These functions open no socket and no name is
looked up, so they may be given any address."""

import json
import random
import re
import tempfile
from pathlib import Path
from urllib.parse import urljoin

import jsonschema
from langchain_community.tools.file_management.utils import get_validated_relative_path
from langchain_core._security._policy import DEFAULT_SSRF_POLICY, validate_resolved_ip, validate_url_sync
from pydantic_ai import _ssrf

from benchmarks.harness import Case
from safetools import Workspace
from safetools.gates.http import HttpSettings
from safetools.guards.address import check_address
from safetools.guards.arguments.check import ArgumentGuard
from safetools.guards.text import make_visible
from safetools.guards.url import parse_url
from safetools.guards.url.redirect import follow
from safetools.guards.url.request import Request


def _verdicts(check, inputs):
    def passes(text):
        try:
            return check(text) is not False
        except Exception:
            return False

    return lambda: [passes(text) for text in inputs]


def _addresses():
    rng = random.Random(1)
    public = [f"{rng.randrange(11, 100)}.{n}.{rng.randrange(256)}.7" for n in range(70)]
    public += [f"2a0{n % 10}:{rng.randrange(2**16):x}::{n:x}" for n in range(25)]
    inputs = [*public, "10.1.2.3", "127.0.0.1", "169.254.169.254", "::1", "::ffff:192.168.0.1"]
    peers = {
        "LangChain": lambda text: validate_resolved_ip(text, DEFAULT_SSRF_POLICY),
        "pydantic-ai": lambda text: not (_ssrf.is_cloud_metadata_ip(text) or _ssrf.is_private_ip(text)),
    }
    for name, peer in peers.items():
        yield Case(
            "100 addresses", "Address guard", _verdicts(check_address, inputs), name, _verdicts(peer, inputs)
        )


def _urls():
    settings = HttpSettings()
    for scale in (1, 10):
        # More than urllib.parse remembers, as a model's URLs are new.
        urls = [f"https://www.site{n}.example/{'docs/page-1/' * scale}a.html?q={n}" for n in range(200)]
        ours = _verdicts(lambda url: settings.check(parse_url(url)), urls)
        yield Case(
            f"200 URLs of {len(urls[0])} characters",
            "URL guard",
            ours,
            "LangChain",
            _verdicts(validate_url_sync, urls),
        )
        requests = [Request("GET", parse_url(url), {"accept": "*/*"}, None) for url in urls]

        def redirects(requests=requests):
            return [str(follow(request, 302, "../b.html", 0, 10).url) for request in requests]

        def peer(urls=urls):
            targets = [urljoin(url, "../b.html") for url in urls]
            return [new for old, new in zip(urls, targets, strict=True) if _ssrf._keeps_credentials(old, new)]

        yield Case(
            f"200 redirects from {len(urls[0])} characters", "Redirect guard", redirects, "pydantic-ai", peer
        )


def _paths(root):
    workspace = Workspace(root)
    for depth in (2, 20):
        path = "src/" * (depth - 1) + "a.txt"
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text("a")
        yield Case(
            f"Open a path {depth} levels deep",
            "Path guard",
            lambda path=path: workspace.read(path),
            "LangChain",
            lambda path=path: get_validated_relative_path(root, path).read_bytes(),
        )


def _arguments():
    row = {"type": "object", "properties": {"sku": {"type": "string"}, "count": {"type": "integer"}}}
    schema = {"type": "object", "properties": {"rows": {"type": "array", "items": row}}}
    guard, validator = ArgumentGuard(schema), jsonschema.Draft202012Validator(schema)

    def peer(text):
        validator.validate(arguments := json.loads(text))
        return arguments

    for count in (5, 50):
        text = json.dumps({"rows": [{"sku": f"商品-{n}", "count": n} for n in range(count)]})
        yield Case(
            f"Arguments of {count} rows",
            "Argument guard",
            lambda text=text: guard.check(text),
            "jsonschema",
            lambda text=text: peer(text),
        )


def _texts():
    hidden = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
    for lines in (50, 500):
        text = "the quick brown fox, 敏捷的狐狸。\n" * lines
        yield Case(
            f"Scan {len(text.encode()) / 1000:.0f} KB of text",
            "Text guard",
            lambda text=text: make_visible(text),
            "a regular expression",
            lambda text=text: hidden.sub("", text),
        )


def cases():
    yield from _addresses()
    yield from _urls()
    with tempfile.TemporaryDirectory() as scratch:
        yield from _paths(Path(scratch))
    yield from _arguments()
    yield from _texts()
