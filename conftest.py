"""Closes the world before any test is collected, and holds the fixtures that tests/ and fuzz/ share."""

import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from testbed import namespace, quiet, tripwire
from testbed import site as servers

IN_NAMESPACE = namespace.enter()
tripwire.install()
quiet.silence_telemetry()

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")


def pytest_report_header():
    return f"network: tripwire on, namespace {'on' if IN_NAMESPACE else 'not available here'}"


def pytest_terminal_summary(terminalreporter):
    reasons = {report.longrepr[2] for report in terminalreporter.stats.get("skipped", ())}
    for reason in sorted(each for each in reasons if "level here" in each):
        terminalreporter.write_line(f"Tests of the sandbox: {reason}")


def pytest_collection_finish():
    gc.freeze()  # the frameworks' modules would otherwise be scanned again at each collection


@pytest.fixture(autouse=True)
def _nothing_left_loopback():
    yield
    stopped, tripwire.tripped[:] = list(tripwire.tripped), []
    assert not stopped


@pytest.fixture
def site():
    with servers.Site() as server:
        yield server


@pytest.fixture
def canary():
    with servers.canary() as server:
        yield server
    assert server.connections == 0


@pytest.fixture(scope="session")
def corpus():
    """The folder of public test data, which is not part of the repository."""
    folder = os.environ.get("SAFETOOLS_CORPUS")
    if not folder:
        pytest.skip("SAFETOOLS_CORPUS does not name the folder of public test data")
    return Path(folder)
