"""The pytest plugin that carries out a `session.Job`, and reports each step as a line of JSON."""

import gc
import importlib
import json
import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest

# What Hypothesis notes about its own work, among the events of a test.
_OWN_EVENTS = re.compile(
    r"Draw for |Retried draw|Aborted test|invalid because|gave up because|overrun", re.IGNORECASE
)


def pytest_addoption(parser):
    parser.addoption("--job", help="the JSON file that says what to run")


def pytest_configure(config):
    gc.disable()  # until the tests are collected: importing the SDKs makes many objects and little garbage
    path = Path(config.getoption("job"))
    job = json.loads(path.read_text(encoding="utf-8"))
    _load_profile(job)
    config.pluginmanager.register(Reporter(job, path.with_name("events")))


def _load_profile(job):
    from hypothesis import HealthCheck, Phase, core, settings
    from hypothesis.database import DirectoryBasedExampleDatabase

    # The parent is named because under CI=true the default one is derandomized and has no database.
    settings.register_profile(
        "job",
        settings.get_profile("default"),
        derandomize=False,
        database=DirectoryBasedExampleDatabase(job["database"]) if job["database"] else None,
        max_examples=job["examples"],
        phases=[Phase[name] for name in job["phases"]],
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=[HealthCheck.too_slow],
    )
    settings.load_profile("job")
    # The public ways to set a seed all switch the database off.
    core.threadlocal._hypothesis_global_random = random.Random(job["seed"])


def _is_property(item):
    from hypothesis import is_hypothesis_test

    test = getattr(item, "obj", None)
    # A state machine that needs fixtures is run from a plain function, which Hypothesis does not mark.
    names = getattr(getattr(test, "__code__", None), "co_names", ())
    return is_hypothesis_test(test) or "run_state_machine_as_test" in names


def _ignores_profile(item):
    """Whether the test's own settings would make every round of fuzzing the same, or lose its finds."""
    from hypothesis import settings

    test = getattr(item, "obj", None)
    own = getattr(test, "_hypothesis_internal_use_settings", None) or getattr(item.cls, "settings", None)
    return getattr(test, "_hypothesis_internal_use_seed", None) is not None or (
        isinstance(own, settings) and (own.derandomize or own.database is not settings.default.database)
    )


def _claims(item):
    marks = item.iter_markers("claim")
    return sorted({str(mark.kwargs.get("id", f"claim{mark.args} without id=")) for mark in marks})


class Reporter:
    def __init__(self, job, events):
        self.job = job
        self.events = events.open("a", encoding="utf-8", buffering=1)
        self.result = {}

    def send(self, kind, **fields):
        self.events.write(json.dumps({"kind": kind, **fields}) + "\n")

    def pytest_unconfigure(self):
        self.events.close()

    def pytest_sessionstart(self, session):
        # Much is imported on first use, where a module that does not load would pass for a failing test.
        for name in ("safetools", *self.job["imports"]):
            try:
                file = Path(importlib.import_module(name).__file__).resolve()
            except Exception as error:
                pytest.exit(f"{name} cannot be imported: {error!r}")
            if not file.is_relative_to(session.config.rootpath.resolve()):
                pytest.exit(f"{name} was imported from {file}, not from the tree under test")

    def pytest_collectreport(self, report):
        if report.failed:
            self.send("error", text=f"{report.nodeid} cannot be collected:\n{report.longreprtext}")
        elif report.skipped:
            self.send("skipped_file", file=report.nodeid, reason=report.longrepr[2])

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        if self.job["tests"] is not None:
            by_name = {item.nodeid: item for item in items}
            items[:] = [by_name[name] for name in self.job["tests"] if name in by_name]
        tests = {
            item.nodeid: {"claims": _claims(item), "property": _is_property(item)}
            | {"ignores_profile": _is_property(item) and _ignores_profile(item)}
            for item in items
        }
        self.send("collected", tests=tests)

    def pytest_collection_finish(self):
        gc.freeze()
        gc.enable()

    def pytest_runtest_logstart(self, nodeid):
        self.result = {"outcome": "passed", "seconds": 0.0, "text": "", "examples": 0, "events": Counter()}
        self.send("started", test=nodeid)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self):
        from hypothesis.statistics import collector

        with collector.with_value(self.count):
            return (yield)

    def count(self, statistics):
        for case in statistics.get("generate-phase", {}).get("test-cases", ()):
            if case["status"] in ("valid", "interesting"):
                self.result["examples"] += 1
                self.result["events"].update(name for name in case["events"] if not _OWN_EVENTS.match(name))
        self.result["exhausted"] = statistics.get("stopped-because") == "nothing left to do"

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call):
        report = yield
        self.result["seconds"] += report.duration
        if report.failed and self.result["outcome"] in ("passed", "skipped"):
            unloadable = call.excinfo and call.excinfo.errisinstance((ImportError, SyntaxError))
            outcome = "error" if call.when == "setup" or unloadable else "failed"
            self.result.update(outcome=outcome, text=report.longreprtext)
        elif report.skipped:
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
            self.result.update(outcome="skipped", text=reason)
        return report

    def pytest_runtest_logreport(self, report):
        # `subtests` and `subTest` report a failure here, and then let the test itself pass.
        if report.failed and self.result["outcome"] == "passed":
            self.result.update(outcome="failed", text=report.longreprtext)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        done = yield
        self.send("finished", test=item.nodeid, **self.result)
        if self.job["first_failure"] and self.result["outcome"] == "failed":
            os._exit(1)  # only planted bugs stop early, and their jail clears up
        return done
