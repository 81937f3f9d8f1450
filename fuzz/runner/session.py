"""One run of pytest in a process of its own, watched against the clock."""

import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzz.runner import CORES, ROOT, confine, jail

LOAD_SECONDS = 180
"""For starting and collecting, and again for leaving."""

_stopping = threading.Event()

# Each of these would change what runs, or have every process compile the same files again.
_DROPPED = ("PYTEST_", "HYPOTHESIS_", "PYTHONDONTWRITEBYTECODE", "PYTHONOPTIMIZE", "SAFETOOLS_CORPUS")

# Named one by one, because the plugins of unrelated libraries take longer to load than most tests to run.
_PLUGINS = [
    "-p",
    "hypothesispytest",
    "-p",
    "fuzz.runner.plugin",
    *(["-p", "anyio"] if find_spec("anyio") else []),
]


@dataclass(frozen=True)
class Job:
    files: list[str]
    tests: list[str] | None = None
    """Which of the files' tests to run, in order. None only collects them."""
    seed: int = 0
    examples: int = 100
    phases: tuple[str, ...] = ("explicit", "generate")
    database: str | None = None
    imports: tuple[str, ...] = ()
    first_failure: bool = False


@dataclass
class Result:
    outcome: str
    """passed, skipped, failed, error (the test could not begin), or stopped (it never ended)."""
    seconds: float
    text: str
    examples: int = 0
    events: dict[str, int] = field(default_factory=dict)
    exhausted: bool = False


@dataclass
class Run:
    collected: dict[str, dict] = field(default_factory=dict)
    skipped_files: dict[str, str] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    running: str | None = None

    def note(self, kind, **event):
        if kind == "collected":
            self.collected = event["tests"]
        elif kind == "skipped_file":
            self.skipped_files[event["file"]] = event["reason"]
        elif kind == "error":
            self.errors.append(event["text"])
        elif kind == "started":
            self.running = event["test"]
        else:
            self.running, test = None, event.pop("test")
            self.results[test] = Result(**event)


def file_of(test):
    return test.partition("::")[0]


@contextlib.contextmanager
def pool():
    """A thread for each core, and one more since tests often wait. Ctrl-C ends the runs under way."""
    with ThreadPoolExecutor(CORES + 1) as threads:
        try:
            yield threads
        except BaseException:
            _stopping.set()
            threads.shutdown(cancel_futures=True)
            _stopping.clear()
            raise


def _watch(process, events, found, seconds_for):
    """Follow the events. Returns how long the last step has taken, and whether that is too long."""
    pending, since = "", time.monotonic()
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
        *lines, pending = (pending + events.read()).split("\n")
        for line in lines:
            found.note(**json.loads(line))
            since = time.monotonic()
        waited = time.monotonic() - since
        late = waited > (seconds_for(found.running) if found.running else LOAD_SECONDS)
        if process.returncode is not None or late or _stopping.is_set():
            return waited, process.returncode is None


def _end(process, jailed):
    if process.returncode is None:
        if jailed or os.name != "posix":
            process.terminate()
        else:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run(job, tree, writable, *, jailed, seconds_for=lambda test: 120):
    """Run `job` on `tree`. If `jailed`, it can write only under `writable`, or it does not run at all."""
    found = Run()
    # Scratch stays out of the tree, which is on sys.path: the file tools treat such folders differently.
    with TemporaryDirectory(prefix="job-", dir=writable) as name, TemporaryDirectory() as scratch:
        folder = Path(name)
        (folder / "job").write_text(json.dumps(dataclasses.asdict(job)), encoding="utf-8")
        command = [sys.executable, "-m", "pytest", *_PLUGINS]
        command += [
            "-p",
            "no:cacheprovider",
            "--tb=short",
            "--color=no",
            f"--job={folder / 'job'}",
            *job.files,
        ]
        command += ["--collect-only", "-qq"] if job.tests is None else []
        environment = {key: value for key, value in os.environ.items() if not key.startswith(_DROPPED)}
        environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": str(job.seed % 2**32)}
        with (folder / "events").open("w+", encoding="utf-8") as events, (folder / "log").open("wb") as log:
            process = subprocess.Popen(
                confine.confined(command, writable, tree, scratch) if jailed else command,
                cwd=ROOT if jailed else tree,
                env=environment if jailed else environment | {"PYTHONPATH": str(tree)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                waited, late = _watch(process, events, found, seconds_for)
            finally:
                _end(process, jailed)
        output = (folder / "log").read_bytes()[-2000:].decode(errors="replace").strip()
    ending = f"no end after {waited:.0f} s" if late else f"the process ended with status {process.returncode}"
    if jailed and process.returncode == jail.OVER_LIMIT:
        ending = output.rpartition("Stopped: ")[2].rstrip(".")
    if found.running:
        found.results[found.running] = Result("stopped", waited, ending)
    elif not found.errors and not found.results and (job.tests or process.returncode not in (0, 5)):
        found.errors.append(f"No test of {' '.join(job.files) or 'the project'} ran ({ending}):\n{output}")
    return found
