"""One job for each built-in tool, small and large, and the plain unguarded functions that would do it."""

import contextlib
import functools
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from testbed.site import SITE_ADDRESS, Site, reply

SIZES = {"small": 1, "large": 10}


class Job(NamedTuple):
    work: str
    tool: str
    arguments: dict
    done: Callable
    """Given a result's text, says whether the job was done."""
    before: Callable = lambda: None
    """Puts back what the job changes. Both sides pay for it."""

    def agree(self, ours, theirs):
        return not ours.startswith("Error") and self.done(ours) and self.done(theirs)


def plain_tools(root):
    """What a user would write with a framework's own decorator. Nothing is checked."""
    root = Path(root)

    @functools.cache
    def client():
        import httpx

        return httpx.Client(trust_env=False)

    def calculator(expression: str) -> str:
        """Evaluate."""
        from simpleeval import simple_eval

        return str(simple_eval(expression))

    def read_file(path: str) -> str:
        """Read."""
        return (root / path).read_text()

    def list_files(path: str) -> str:
        """List."""
        return "\n".join(f"{each.name} {each.stat().st_size}" for each in sorted((root / path).iterdir()))

    def search_files(pattern: str, path: str) -> str:
        """Search."""
        find = re.compile(pattern).search
        return "\n".join(
            f"{file.name}:{number}:{line}"
            for file in sorted((root / path).rglob("*"))
            for number, line in enumerate(file.read_text().splitlines(), 1)
            if find(line)
        )

    def write_file(path: str, content: str, overwrite: bool) -> str:
        """Write."""
        (root / path).write_text(content)
        return f"Wrote {path}"

    def edit_file(path: str, old: str, new: str) -> str:
        """Edit."""
        (root / path).write_text((root / path).read_text().replace(old, new, 1))
        return f"Edited {path}"

    def move_file(source: str, destination: str) -> str:
        """Move."""
        (root / source).rename(root / destination)
        return f"Moved to {destination}"

    def delete_file(path: str) -> str:
        """Delete."""
        (root / path).unlink()
        return f"Deleted {path}"

    def fetch_url(url: str) -> str:
        """Fetch."""
        from markdownify import markdownify

        return markdownify(client().get(url).text)

    files = [read_file, list_files, search_files, write_file, edit_file, move_file, delete_file]
    return [calculator, *files, fetch_url]


def _holds(marker):
    return lambda text: marker in text


def _jobs(root, site, name, scale):
    text = "".join(f"{n:04} the quick brown fox, 敏捷的狐狸\n" for n in range(45 * scale)) + "the end\n"
    size = f"{len(text.encode()) / 1000:.0f} KB"
    (root / name).mkdir()
    for n in range(15 * scale):
        (root / name / f"{n:03}.txt").write_text(text[:1500] + ("\nneedle\n" if n == 7 else ""))
    (root / f"{name}.txt").write_text(text)
    html = "".join(
        f"<h2>Part {n}</h2><p>Some <b>bold</b> words, <a href='/{n}'>a link</a>.</p>"
        for n in range(25 * scale)
    )
    site.routes[f"/{name}"] = reply(f"<body>{html}<p>the end</p>", headers={"Content-Type": "text/html"})

    def restore():
        (root / "moved.txt").unlink(missing_ok=True)
        (root / "scratch.txt").write_text(text)

    terms, files, scratch = 10 * scale, 15 * scale, {"path": "scratch.txt"}
    expression = "+".join(f"{n}*3" for n in range(terms))
    total = str(3 * sum(range(terms)))
    yield Job(f"calculator, {terms} terms", "calculator", {"expression": expression}, _holds(total))
    yield Job(f"read_file, {size}", "read_file", {"path": f"{name}.txt"}, _holds("the end"))
    yield Job(f"list_files, {files} files", "list_files", {"path": name}, _holds(f"{files - 1:03}.txt"))
    search = {"pattern": "ne+dle", "path": name}
    yield Job(f"search_files, {files} files", "search_files", search, _holds("007.txt"))
    write = {"path": "moved.txt", "content": text, "overwrite": True}  # a name that `restore` frees
    yield Job(f"write_file, a new file of {size}", "write_file", write, _holds("moved.txt"), restore)
    edit = {**scratch, "old": "the end", "new": "完"}
    yield Job(f"edit_file, {size}", "edit_file", edit, _holds("scratch.txt"), restore)
    move = {"source": "scratch.txt", "destination": "moved.txt"}
    yield Job(f"move_file, {size}", "move_file", move, _holds("moved.txt"), restore)
    yield Job(f"delete_file, {size}", "delete_file", scratch, _holds("scratch.txt"), restore)
    page = f"fetch_url, {len(html) / 1000:.0f} KB of HTML"
    yield Job(page, "fetch_url", {"url": site.url(f"/{name}")}, _holds("the end"))


@contextlib.contextmanager
def workshop():
    """Yields a policy file with every tool on, its workspace, and the jobs."""
    with tempfile.TemporaryDirectory() as folder, Site() as site:
        root, policy = Path(folder, "a/b/work"), Path(folder, "safetools.toml")
        root.mkdir(parents=True)
        policy.write_text(f"""
            [calculator]
            [files]
            root = "a/b/work"
            write = true
            [fetch]
            allow_networks = ["{SITE_ADDRESS}"]
            nameservers = ["{SITE_ADDRESS}:{site.port}"]
            ports = [{site.port}]
            trusted = ["{site.url()}"]
        """)
        yield policy, root, [job for name, scale in SIZES.items() for job in _jobs(root, site, name, scale)]
