import os
import re
import subprocess
import sys
import threading

import pytest

from fuzz import soak
from fuzz.runner import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the soak reads /proc")


def run_soak(calls, threads, before="pass"):
    code = f"import sys; from fuzz import soak; {before}; sys.exit(soak.main({calls}, {threads}))"
    return subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)


def test_a_small_soak_gives_right_answers_and_stays_flat():
    done = run_soak(5_000, 8)  # each conversation that turns private starts workers, which takes the time
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(
        r"Nothing grew past its allowance.\n5,\d+ calls from 8 threads .* 0 wrong answers", done.stdout
    )


def test_the_soak_notices_a_leak_and_a_wrong_answer():
    job = "lambda user, number: (soak.os.dup(0), user.call('calculator', {'expression': '1+1'}, '3'))"
    done = run_soak(600, 32, f"soak._JOBS = {{{job}: 1}}")
    assert done.returncode == 1
    assert "Descriptors grew by" in done.stdout and "gave '2', without '3'" in done.stdout


def test_each_figure_follows_what_is_held():
    before, release = soak.measure(), threading.Event()
    held = [b"x" * 100 * 2**20, [object() for _ in range(100_000)], *map(os.dup, [1] * 50)]
    threads = [threading.Thread(target=release.wait) for _ in range(10)]
    children = [subprocess.Popen(["cat"], stdin=subprocess.PIPE) for _ in range(10)]
    for thread in threads:
        thread.start()
    after = soak.measure()
    release.set()
    for descriptor in held[2:]:
        os.close(descriptor)
    for child in children:
        child.communicate()
    assert soak.growth([before] * 7 + [after] * 3).keys() == soak.SLACK.keys()
    assert soak.growth([before, after] + [before] * 5 + [after] * 3) == {}
