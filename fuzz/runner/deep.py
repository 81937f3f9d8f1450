"""Deep fuzzing: rounds of one property each, on every core, with a fresh seed for each round."""

import re
import secrets
import shlex
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, field
from pathlib import Path

from fuzz.runner import CORES, ROOT, UsageError, confine, display, session
from fuzz.runner.session import Job

STORE = ROOT / ".hypothesis"
FIRST_EXAMPLES = 100
ROUND_SECONDS = 30
# Hypothesis gives up shrinking after five minutes, so a round that takes longer than this has hung.
HANG_SECONDS = 480


@dataclass
class Property:
    test: str
    seconds: float = 0.0
    examples: int = 0
    events: Counter = field(default_factory=Counter)
    rounds: int = 0
    running: int = 0
    ended: str = ""
    """Why it gets no more rounds."""

    @property
    def area(self):
        return self.test.split("/")[1]

    def examples_for(self, seconds):
        if not self.examples:
            return FIRST_EXAMPLES
        # Later examples are larger and slower than the first, so a round may only grow by steps.
        return max(10, min(int(seconds * self.examples / self.seconds), 20 * self.examples))


def _targets():
    """The files under each name: an area such as `network`, or one file of it, such as `address`."""
    targets = defaultdict(set)
    for file in ROOT.glob("fuzz/*/**/test_*.py"):
        path = file.relative_to(ROOT)
        for name in (path.parts[1], path.stem.removeprefix("test_")):
            targets[name].add(path.as_posix())
    return targets


def _files(names):
    targets = _targets()
    for name in names:
        if name not in targets:
            raise UsageError(f"There is no guard {name} to fuzz. Choose from: {', '.join(sorted(targets))}.")
    return sorted({file for name in names or targets for file in targets[name]})


def _job(test, **options):
    return Job([session.file_of(test)], [test], database=str(STORE / "examples"), **options)


def _round(test, seed, examples):
    return _job(test, seed=seed, examples=examples, phases=("explicit", "reuse", "generate", "shrink"))


def _run(job):
    """Confined where possible: the bug that fuzzing finds in a gate misbehaves as a planted one does."""
    STORE.mkdir(exist_ok=True)
    jailed = job.tests is not None and not confine.obstacle()
    return session.run(job, ROOT, STORE, jailed=jailed, seconds_for=lambda test: HANG_SECONDS)


def _result(job):
    run = _run(job)
    return run.results.get(job.tests[0]) or session.Result("error", 0, "\n".join(run.errors))


def _properties(names):
    run = _run(Job(_files(names), database=str(STORE / "examples")))
    if run.errors:
        raise UsageError("\n".join(run.errors))
    if fixed := [test for test, facts in run.collected.items() if facts["ignores_profile"]]:
        raise UsageError(f"Remove the seed, derandomize or database setting from: {', '.join(fixed)}")
    if not (found := [Property(test) for test, facts in run.collected.items() if facts["property"]]):
        raise UsageError("There is no property to fuzz here.")
    return found


def _show_failure(job, result):
    python = Path(sys.executable)
    command = [str(python.relative_to(ROOT) if python.is_relative_to(ROOT) else python), "-m", "fuzz"]
    command += ["replay", job.tests[0]]
    whole_round = shlex.join([*command, "--seed", str(job.seed), "--examples", str(job.examples)])
    display.show(f"FAILED {job.tests[0]}\n{display.indented(result.text)}")
    # A process that hung or crashed saved nothing, and neither does a failed health check.
    if result.outcome == "failed" and re.search("Falsifying|Failing", result.text):
        display.show(f"Replay: {shlex.join(command)}\nRepeat the whole round: {whole_round}\n")
    else:
        display.show(f"Replay: {whole_round}\n")


def _record(found, job, result, progress):
    found.running -= 1
    found.rounds += 1
    found.seconds += result.seconds
    found.examples += result.examples
    found.events.update(result.events)
    if result.outcome not in ("passed", "skipped"):
        if found.ended != "FAILED":
            progress("")
            _show_failure(job, result)
        found.ended = "FAILED"
    elif result.outcome == "skipped":
        found.ended = found.ended or result.text
    elif result.exhausted:
        found.ended = found.ended or "every input tried"


def _fuzz(properties, seconds, progress):
    """Each property gets one round however short the time, and then an equal share of it."""
    deadline, rounds = time.monotonic() + seconds, {}
    share = min(ROUND_SECONDS, max(2, seconds * CORES / len(properties) / 2))
    with session.pool() as threads:
        while True:
            left = deadline - time.monotonic()
            due = [p for p in properties if not p.ended and (left > 1 or not p.rounds + p.running)]
            if due and len(rounds) < CORES:
                found = min(due, key=lambda p: p.seconds + p.running * share)
                found.running += 1
                job = _round(found.test, secrets.randbits(32), found.examples_for(min(share, left)))
                rounds[threads.submit(_result, job)] = found, job
                continue
            if not rounds:
                return
            for done in wait(rounds, 0.5, FIRST_COMPLETED).done:
                _record(*rounds.pop(done), done.result(), progress)
            progress(
                f"{max(0, int(left)) // 60}:{max(0, int(left)) % 60:02} left, "
                f"{sum(p.examples for p in properties):,} examples, "
                f"{sum(p.ended == 'FAILED' for p in properties)} failing: "
                + ", ".join(found.test.partition("::")[2] for found, _ in rounds.values())
            )


def _unreached(events):
    """The codes in the guards and gates that no example met, of the families that some example did."""
    sources = [file for part in ("guards", "gates") for file in (ROOT / "safetools" / part).rglob("*.py")]
    text = "".join(file.read_text(encoding="utf-8") for file in sources)
    met = set(re.findall(r"\b[a-z]+\.[a-z_]+\b", " ".join(events)))
    families = {code.partition(".")[0] for code in met}
    codes = set(re.findall(r'code="([a-z]+\.[a-z_]+)"', text))
    return sorted(code for code in codes - met if code.partition(".")[0] in families)


def _show_summary(properties):
    rows = [(p.test, f"{p.examples:,}", f"{p.seconds:.0f}", p.ended) for p in properties]
    display.table(("Property", "Examples", "Seconds", ""), *rows)
    by_area = defaultdict(Counter)
    for found in properties:
        by_area[found.area].update(found.events)
    for area, events in by_area.items():
        display.show()
        rows = [(name, f"{count:,}", "") for name, count in events.most_common()]
        display.table((f"Reached in {area}", "Examples", ""), *rows)
    if unreached := _unreached(name for events in by_area.values() for name in events):
        display.show(f"\nNever reached: {', '.join(unreached)}")
    failing = sum(found.ended == "FAILED" for found in properties)
    examples = sum(found.examples for found in properties)
    display.show(f"\n{examples:,} examples. {failing} of {len(properties)} properties failed.")


def fuzz(names, minutes):
    """Returns the exit status. Ctrl-C ends the run early, with its summary."""
    properties, status = _properties(names), 0
    try:
        with display.Progress() as progress:
            _fuzz(properties, minutes * 60, progress)
    except KeyboardInterrupt:
        status = 130
    _show_summary(properties)
    return 1 if any(found.ended == "FAILED" for found in properties) else status


def replay(test, seed, examples):
    """Run a property on its saved failures or, given a seed, repeat a whole round."""
    job = _job(test, phases=("explicit", "reuse")) if seed is None else _round(test, seed, examples)
    result = _result(job)
    if result.outcome == "error" and not result.seconds:
        raise UsageError(result.text)
    if result.outcome in ("passed", "skipped"):
        display.show(
            f"No failure of {test} {'is saved, or none fails now' if seed is None else 'was found'}."
        )
        return 0
    display.show(f"FAILED {test}\n{display.indented(result.text)}")
    return 1
