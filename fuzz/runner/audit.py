"""Checks each claim: its tests pass on a clean copy, and fail on each copy that has one of its bugs."""

import bisect
import compileall
import json
import platform
import re
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from fuzz.runner import ROOT, UsageError, claims, confine, session
from fuzz.runner.session import Job, Result

# With a bug planted, a test counts as hung after this long, plus so many times what it took without.
HANG_SECONDS, HANG_FACTOR = 10, 5
CATCHERS = "fuzz/planted/catchers.json"
"""The test function that caught each bug last time. It is tried first, which changes only the time taken."""


@dataclass
class Trial:
    name: str
    file: str
    status: str
    """caught, survived, invalid (it could not be given a fair trial), or unchecked."""
    detail: str = ""
    stopped: bool = False
    """Whether the test that caught it hung, crashed or ran out of memory, instead of failing by itself."""
    seconds: float = 0.0


@dataclass
class Row:
    claim: claims.Claim
    tests: dict[str, Result] = field(default_factory=dict)
    bugs: list[Trial] = field(default_factory=list)

    def having(self, *outcomes):
        return {test: result for test, result in self.tests.items() if result.outcome in outcomes}

    def problems(self):
        found = list(claims.missing_enforcers(self.claim))
        if not self.tests:
            found.append("It has no test.")
        for test, result in self.having("failed", "error", "stopped").items():
            found.append(f"{test} does not pass:\n{result.text}")
        if not self.bugs:
            found.append("It has no planted bug.")
        for bug in self.bugs:
            if bug.status in ("survived", "invalid"):
                verdict = "survived" if bug.status == "survived" else "is invalid"
                found.append(f'The planted bug "{bug.name}" {verdict}: {bug.detail}')
        return found

    def summary(self):
        problems = self.problems()
        checked = self.having("passed") and all(bug.status == "caught" for bug in self.bugs)
        return {
            "id": self.claim.id,
            "claim": self.claim.text,
            "enforced_by": list(self.claim.enforcers),
            "status": "failed" if problems else "passed" if checked else "unchecked",
            "problems": problems,
            "passed": list(self.having("passed")),
            "failed": list(self.having("failed", "error", "stopped")),
            "skipped": {test: result.text for test, result in self.having("skipped").items()},
            "examples": sum(result.examples or 1 for result in self.having("passed").values()),
            "bugs": [vars(bug) for bug in self.bugs],
        }


def _choose(known, names):
    """`FLOW` stands for every claim of that family."""
    chosen = set()
    for name in map(str.upper, names):
        if not (found := {each for each in known if name in (each, each.rpartition("-")[0])}):
            raise UsageError(f"SECURITY.md has no claim or family {name}. It has: {', '.join(known)}.")
        chosen |= found
    return {each: Row(claim) for each, claim in known.items() if each in chosen or not names}


def _cheapest_first(results):
    """Tests of like cost stay with their file, so that its fixtures are seldom built again."""

    def cost(test):
        seconds = results[test].seconds
        return bisect.bisect([0.02, 0.2, 1], seconds), session.file_of(test), seconds

    return sorted(results, key=cost)


def _function_of(test):
    """A test's id without its parameters, or the note on how it ended."""
    return re.match(r"[^\[ ]*", test)[0]


def _judge(run, expected):
    if run.errors:
        return "invalid", run.errors[0]
    for test, result in run.results.items():
        if result.outcome == "failed":
            return "caught", test
        if result.outcome == "stopped":
            return "caught", f"{test} ({result.text})", True
    for test, result in run.results.items():
        if result.outcome == "error":
            return "invalid", f"{test} could not begin:\n{result.text}"
    return "survived", f"none of the claim's {len(expected)} passing tests failed."


class Audit:
    def __init__(self, folder, seed, progress):
        self.folder, self.seed, self.progress = folder, seed, progress
        self.clean = folder / "clean" / "tree"
        self.obstacle = confine.obstacle()
        self.problems = []
        self.catchers = {}

    def run(self, names):
        confine.copy_project(self.clean)
        known, self.problems = claims.read_claims(
            (self.clean / "SECURITY.md").read_text(encoding="utf-8-sig")
        )
        rows = _choose(known, names)
        bugs, unreadable = claims.read_bugs(self.clean / "fuzz" / "planted")
        self.problems += unreadable
        if (self.clean / CATCHERS).exists():
            self.catchers = json.loads((self.clean / CATCHERS).read_text(encoding="utf-8"))
        with session.pool() as threads:
            self.progress("Collecting tests")
            # Workers write no bytecode, and would compile the package at every start.
            compileall.compile_dir(self.clean / "safetools", quiet=2)
            marked = self.collect(rows)
            # A part of the audit answers only for the claims that it was asked about.
            if not names:
                self.find_strays(marked, bugs, known)
            self.run_clean(threads, rows, marked)
            bugs = [bug for bug in bugs if bug.claim in rows]
            trials = threads.map(lambda bug: self.try_bug(bug, rows[bug.claim].having("passed")), bugs)
            for done, (bug, trial) in enumerate(zip(bugs, trials, strict=True), 1):
                rows[bug.claim].bugs.append(trial)
                self.progress(f"Planted bugs: {done} of {len(bugs)}")
        return rows.values()

    def collect(self, rows):
        """The claims of each test. Unconfined, as `make test` is, so that libraries keep their bytecode."""
        run = session.run(Job([]), self.clean, self.clean.parent, jailed=False)
        self.problems += run.errors
        # A file that skips itself whole shows pytest no marks.
        for file, reason in run.skipped_files.items():
            path = self.clean / file
            for source in path.rglob("test_*.py") if path.is_dir() else [path]:
                for claim in rows.keys() & claims.ID.findall(source.read_text(encoding="utf-8")):
                    rows[claim].tests[file] = Result("skipped", 0, reason)
        return {test: facts["claims"] for test, facts in run.collected.items()}

    def find_strays(self, marked, bugs, known):
        strays = {claim: test for test, named in marked.items() for claim in named if claim not in known}
        strays = [*strays.items(), *((b.claim, f'The bug "{b.name}"') for b in bugs if b.claim not in known)]
        self.problems += [f"{who} names {claim}, which is not in SECURITY.md." for claim, who in strays]

    def run_clean(self, threads, rows, marked):
        by_file = defaultdict(list)
        for test, named in marked.items():
            if rows.keys() & named:
                by_file[session.file_of(test)].append(test)
        for done, results in enumerate(threads.map(self.run_file, by_file, by_file.values()), 1):
            for test, result in results.items():
                for claim in rows.keys() & marked[test]:
                    rows[claim].tests[test] = result
            self.progress(f"Test files: {done} of {len(by_file)}")

    def run_file(self, file, tests):
        job = Job([file], tests, self.seed)
        run = session.run(job, self.clean, self.clean.parent, jailed=not self.obstacle)
        absent = Result(
            "error", 0, run.errors[0] if run.errors else "It was collected once, but did not run."
        )
        return {test: run.results.get(test, absent) for test in tests}

    def try_bug(self, bug, passed):
        try:
            source = bug.planted(self.clean)
        except ValueError as error:
            return Trial(bug.name, bug.file, "invalid", str(error))
        if self.obstacle or not passed:
            return Trial(
                bug.name, bug.file, "unchecked", self.obstacle or "No test of the claim passed here."
            )
        started, tests = time.monotonic(), _cheapest_first(passed)
        catcher = self.catchers.get(bug.claim, {}).get(bug.name)
        likely = [test for test in tests if _function_of(test) == catcher]
        with tempfile.TemporaryDirectory(prefix="", dir=self.folder) as folder:
            tree = Path(shutil.copytree(self.clean, Path(folder, "tree"), symlinks=True))
            file = tree / bug.file
            file.write_text(source, encoding="utf-8")
            # Bytecode is told from its source by size and by the second, and neither need have changed.
            for stale in file.parent.glob(f"__pycache__/{file.stem}.*"):
                stale.unlink()
            for chosen in filter(None, [likely, tests]):
                files = sorted(set(map(session.file_of, chosen)))
                run = session.run(
                    Job(files, chosen, self.seed, imports=(bug.module,), first_failure=True),
                    tree,
                    folder,
                    jailed=True,
                    seconds_for=lambda test: HANG_SECONDS + HANG_FACTOR * passed[test].seconds,
                )
                if (verdict := _judge(run, chosen))[0] == "caught":
                    break
        return Trial(bug.name, bug.file, *verdict, seconds=round(time.monotonic() - started, 2))


def _commit():
    commit = confine.git("rev-parse", "HEAD").decode().strip()
    return f"{commit} with uncommitted changes" if confine.git("status", "--porcelain") else commit


def audit(names, seed, progress):
    """The report, as JSON-able data."""
    started, commit = time.monotonic(), _commit()
    with tempfile.TemporaryDirectory(prefix="audit-") as folder:
        work = Audit(Path(folder).resolve(), seed, progress)
        rows = [row.summary() for row in work.run(names)]
    statuses = {row["status"] for row in rows} | ({"failed"} if work.problems else set())
    return {
        "status": next(status for status in ("failed", "unchecked", "passed") if status in statuses),
        "commit": commit,
        "platform": f"{platform.platform()}, {sys.implementation.name} {platform.python_version()}",
        "seed": seed,
        "confinement": work.obstacle or "on",
        "seconds": round(time.monotonic() - started, 1),
        "problems": work.problems,
        "claims": rows,
    }


def remember(report):
    """Write down which test caught each of the report's bugs, for the next audit to try first."""
    path = ROOT / CATCHERS
    catchers = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    for row in report["claims"]:
        caught = (bug for bug in row["bugs"] if bug["status"] == "caught")
        catchers[row["id"]] = {bug["name"]: _function_of(bug["detail"]) for bug in caught}
    path.write_text(
        json.dumps(catchers, indent=1, ensure_ascii=False, sort_keys=True) + "\n", encoding="utf-8"
    )
