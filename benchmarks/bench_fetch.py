"""`fetch_url` on real pages from a loopback server, beside pydantic-ai's fetch tool."""

import json
import re
import sys
from functools import partial
from pathlib import Path

from benchmarks.harness import Case, event_loop
from safetools import Registry, fetch_tool
from testbed.site import Site, reply

PYTHON_DOCS = Path("/usr/share/doc/python3/html")
DEBIAN_REFERENCE = Path("/usr/share/debian-reference")
PAGES = {
    "/small": PYTHON_DOCS / "library/fnmatch.html",
    "/usual": PYTHON_DOCS / "library/json.html",
    "/large": PYTHON_DOCS / "library/os.html",
    "/chinese": DEBIAN_REFERENCE / "ch09.zh-cn.html",
}
HTML = {"Content-Type": "text/html; charset=utf-8"}


def _words(text):
    return set(re.findall(r"[^\W_]+", re.sub(r"\]\([^)]*\)", " ", text)))


def _same_page(ours, theirs):
    """Nearly all the words of our first stretch are in the peer's Markdown. The rest are our own framing."""
    words = _words(ours)
    return len(words & _words(theirs["content"])) > 0.85 * len(words)


def _total(result):
    return int(re.findall(r" of (\d+)\.", result)[-1])


def cases():
    if not all(path.is_file() for path in PAGES.values()):
        print("fetch: skipped. Install Debian's python3-doc and debian-reference-zh-cn.", file=sys.stderr)
        return
    from pydantic_ai.common_tools.web_fetch import web_fetch_tool

    bodies = {target: path.read_bytes() for target, path in PAGES.items()}
    head, opening, rest = bodies["/usual"].partition(b"<body>")
    bodies["/tenfold"] = head + opening + rest * 10
    sample = sorted(PYTHON_DOCS.glob("*/*.html"))[7::40]
    bodies |= {f"/sample/{number}": path.read_bytes() for number, path in enumerate(sample)}
    routes = {target: reply(body, headers=HTML) for target, body in bodies.items()}
    peer = web_fetch_tool(allow_local_urls=True, max_content_length=None).function

    with Site(routes) as site, event_loop() as loop:
        registry = Registry([fetch_tool(allow_networks=[site.host], ports=[site.port])])

        def ours(target, **arguments):
            return partial(registry.call, "fetch_url", json.dumps({"url": site.url(target), **arguments}))

        def theirs(target):
            return lambda: loop.run_until_complete(peer(site.url(target)))

        for target, path in PAGES.items():
            work = f"Fetch {path.name}, {len(bodies[target]) // 1000} KB, as Markdown"
            yield Case(work, "Registry.call", ours(target), "pydantic-ai", theirs(target), 30, _same_page)

        def each_of_sample(side):
            calls = [side(f"/sample/{number}") for number in range(len(sample))]
            return lambda: [call() for call in calls]

        yield Case(
            f"Fetch every 40th page of Python's manual, {len(sample)} in all",
            "Registry.call",
            each_of_sample(ours),
            "pydantic-ai",
            each_of_sample(theirs),
            30,
            lambda mine, peers: all(map(_same_page, mine, peers)),
        )
        yield Case(
            f"Fetch a page ten times the size, {len(bodies['/tenfold']) // 1000} KB",
            "Registry.call",
            ours("/tenfold"),
            "fetch_url, the page itself",
            ours("/usual"),
            1 / 12,
            lambda tenfold, single: round(_total(tenfold) / _total(single)) == 10,
        )

        # The peer cannot read on or search, so it gets to the same text by fetching the whole page.
        phrase = "random bytes are drawn from the /dev/random pool"
        yield Case(
            "Find a phrase at the end of a cached page",
            "Registry.call",
            ours("/large", find=phrase),
            "pydantic-ai, whole page",
            theirs("/large"),
            agree=lambda found, whole: "GRND_RANDOM" in found and "GRND_RANDOM" in whole["content"],
        )
        yield Case(
            "Read on in a cached page",
            "Registry.call",
            ours("/large", offset=100_000),
            "pydantic-ai, whole page",
            theirs("/large"),
            agree=_same_page,
        )
