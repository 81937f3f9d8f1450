"""The jail, and then the audit and the fuzzer, run as commands on a toy project with known faults."""

import fcntl
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap

import pytest

from fuzz.runner import ROOT, claims, confine, deep, jail

needs_jail = pytest.mark.skipif(bool(confine.obstacle()), reason=str(confine.obstacle()))


def jail_command(code, folder, **options):
    return confine.confined([sys.executable, "-c", textwrap.dedent(code)], folder / "inside", **options)


def in_jail(code, folder, **options):
    command = jail_command(code, folder, **options)
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


@needs_jail
def test_nothing_outside_the_folder_can_be_changed(tmp_path):
    outside = tmp_path / "outside"
    (outside / "empty").mkdir(parents=True)
    (outside / "file").write_text("kept")
    before = (outside / "file").stat()
    done = in_jail(
        f"""
        import errno, os
        os.chdir({str(outside)!r})
        os.symlink({str(outside / "file")!r}, "../inside/link")
        for change in (
            lambda: open("new", "w"), lambda: open("file", "a"), lambda: open("../inside/link", "w"),
            lambda: open("/proc/1/root" + os.path.abspath("file"), "w"), lambda: os.truncate("file", 0),
            lambda: os.remove("file"), lambda: os.mkdir("new"), lambda: os.rmdir("empty"),
            lambda: os.chmod("file", 0), lambda: os.utime("file", (0, 0)), lambda: os.symlink("file", "new"),
            lambda: os.rename("file", "../inside/file"), lambda: os.link("file", "../inside/file"),
        ):
            try:
                change()
            except OSError as error:
                print(errno.errorcode[error.errno])
        """,
        tmp_path,
    )
    through_proc = "EROFS" if os.geteuid() == 0 else "EACCES"  # only root may follow that link at all
    assert done.stdout.split() == ["EROFS"] * 3 + [through_proc] + ["EROFS"] * 7 + ["EXDEV"] * 2, done.stderr
    after = (outside / "file").stat()
    assert (after.st_ctime_ns, after.st_nlink) == (before.st_ctime_ns, 1)
    assert sorted(os.listdir(outside)) == ["empty", "file"]


@needs_jail
def test_the_only_network_is_a_loopback_of_its_own(tmp_path, canary):
    done = in_jail(
        f"""
        import errno, os, socket
        from testbed import namespace
        print(namespace.is_inside(), os.listdir("/run"))
        print(errno.errorcode[socket.socket().connect_ex({canary.server_address!r})])
        with socket.create_server(("127.0.0.2", 0)) as own:
            print(socket.socket().connect_ex(own.getsockname()))
        """,
        tmp_path,
    )
    assert done.stdout.split() == ["True", "[]", "ECONNREFUSED", "0"], done.stderr


@needs_jail
def test_honest_tests_can_rename_link_mount_and_start_workers(tmp_path):
    done = in_jail(
        """
        import ctypes, multiprocessing, os, tempfile
        from safetools import Isolation, Registry, Tool
        os.chdir(tempfile.mkdtemp())
        os.makedirs("a/b")
        open("a/file", "w").close()
        os.rename("a/file", "a/b/file")
        os.link("a/b/file", "twin")
        os.openpty(), multiprocessing.Lock(), open(os.devnull, "w")
        libc = ctypes.CDLL(None)
        assert libc.unshare(0x20000) == 0 or libc.unshare(0x10020000) == 0
        assert libc.mount(b"a/b", b"a", None, 0x1000, None) == 0
        schema = {"type": "object", "properties": {"s": {"type": "string"}}, "required": ["s"]}
        from string import capwords
        tool = Tool("words", "Capitalises.", schema, capwords, isolation=Isolation())
        print(os.listdir("a"), Registry([tool]).call("words", {"s": "in a worker"}))
        """,
        tmp_path,
    )
    assert done.stdout == "['file'] In A Worker\n", done.stderr


DAEMON = """
    import fcntl, os, time
    lock = open(os.environ["TMPDIR"] + "/../lock", "w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    if os.fork() == 0:
        os.setsid()
        time.sleep(100)
    print("started", flush=True)
    time.sleep({})
"""


@needs_jail
@pytest.mark.parametrize("ending", ["exit", "terminate", "kill"])
def test_no_process_outlives_the_jail(tmp_path, ending):
    command = jail_command(DAEMON.format(0 if ending == "exit" else 100), tmp_path)
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"started\n"
        if ending != "exit":
            getattr(process, ending)()
        process.communicate(timeout=60)
    with open(tmp_path / "inside" / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if ending == "kill" else fcntl.LOCK_NB))


@needs_jail
def test_memory_is_bounded_over_all_processes(tmp_path):
    code = "import os, time; {}; data = b'x' * 70_000_000; time.sleep({})"
    assert in_jail(code.format("pass", 0.5), tmp_path, memory=200 * 2**20).returncode == 0
    done = in_jail(code.format("os.fork(); os.fork()", 100), tmp_path, memory=200 * 2**20)
    assert (done.returncode, done.stderr) == (jail.OVER_LIMIT, "Stopped: more than 200 MB of memory.\n")


@needs_jail
@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("jail._arrange_mounts = lambda plan: jail._mount('proc', '/proc', 'proc')", "is writable"),
        ("real = jail._unshare; jail._unshare = lambda flags: "
         "real(flags | jail._NEWNET) if os.getpid() != 1 else None", "can be made writable"),
        ("import socket; socket.if_nameindex = lambda: [(1, 'lo'), (2, 'eth0')]", "besides loopback"),
    ],
)  # fmt: skip
def test_a_jail_with_a_step_missing_runs_nothing(tmp_path, fault, complaint):
    plan = jail_command("print('ran')", tmp_path)[-1]
    code = f"import json, os, sys; from fuzz.runner import jail\n{fault}\n"
    code += "sys.exit(jail.main(json.loads(sys.argv[1])))"
    done = subprocess.run([sys.executable, "-c", code, plan], cwd=ROOT, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("", 1)
    assert complaint in done.stderr


GUARD = """
import time

LIMIT = 10


def check(number):
    if number > LIMIT:
        return "toy.too_large"
    return "accepted"


def unused():
    return {"code": "toy.unused"}
"""

TESTS = """
import subprocess, sys
import pytest
from hypothesis import given, strategies as st

def check(number):
    from safetools.guard import check
    return check(number)

def claim(*names):
    def mark(test):
        for name in names:
            test = pytest.mark.claim(id=name)(test)
        return test
    return mark

@claim("GOOD-1", "HANG-1", "CRASH-1", "WEAK-1")
@claim("STALE-1", "SYNTAX-1", "IMPORT-1", "NAME-1", "BARE-1", "GONE-1")
def test_limit():
    assert (check(10), check(11)) == ("accepted", "toy.too_large")

@claim("GOOD-1")
@given(st.integers(max_value=10))
def test_small(number):
    assert check(number) == "accepted"

@claim("GOOD-2")
def test_a_process_that_ignores_the_environment_has_the_bug_too():
    code = "import sys; sys.path.insert(0, ORIGINAL); from safetools.guard import check; print(check(11))"
    assert subprocess.check_output([sys.executable, "-I", "-c", code]) == b"toy.too_large\\n"

@pytest.fixture
def prepared():
    assert check(11) != "accepted"

@claim("SETUP-1")
def test_with_a_fixture(prepared):
    pass

@claim("RED-1")
def test_that_always_fails():
    assert check(0) == "never"

@claim("SKIP-1")
def test_that_skips():
    pytest.skip("needs a Mac")

@claim("STRAY-1")
def test_of_no_known_claim():
    pass
"""

SKIPPED_FILE = """
import pytest
pytest.importorskip("a_library_that_is_absent")
pytestmark = pytest.mark.claim(id="SKIP-2")
"""

PROPERTIES = """
import os
from hypothesis import event, given, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule
from safetools.guard import check

@given(st.integers())
def test_sound(number):
    event(check(number))

@given(st.integers())
def test_wrong(number):
    assert check(number) == "accepted"

@given(st.integers())
def test_crash(number):
    if number > 1000:
        os._exit(7)

class Machine(RuleBasedStateMachine):
    @rule(number=st.integers())
    def step(self, number):
        assert number < 77

TestMachine = Machine.TestCase
"""

DRAWS = """
from hypothesis import given, strategies as st

@given(st.integers())
def test_draws(number):
    with open(".hypothesis/drawn", "a") as file:
        print(number, file=file)
"""

OFF_BY_ONE = ("LIMIT = 10", "LIMIT = 11")
BUGS = {
    **dict.fromkeys(["GOOD-1", "GOOD-2", "SETUP-1", "RED-1", "SKIP-1", "SKIP-2"], OFF_BY_ONE),
    **dict.fromkeys(["GONE-1", "UNTESTED-1", "STRAY-2"], OFF_BY_ONE),
    "HANG-1": ('return "accepted"', "time.sleep(1000)"),
    "CRASH-1": ('return "accepted"', "import os; os._exit(0)"),
    "WEAK-1": ("toy.unused", "toy.changed"),
    "STALE-1": ("LIMIT = 9", "LIMIT = 11"),
    "SYNTAX-1": ("LIMIT = 10", "LIMIT = ("),
    "IMPORT-1": ("LIMIT = 10", "LIMIT = 1 // 0"),
    "NAME-1": ("number > LIMIT", "number > math.inf"),
}
HEADER = "| ID | Claim | Assumes | Enforced by | Evidence |\n|---|---|---|---|---|\n"


def row(claim, function="check"):
    return f"| {claim} | Numbers over ten are refused. | | `safetools.guard.{function}` | examples |\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    for part in ("fuzz/runner", "testbed"):
        shutil.copytree(ROOT / part, root / part, ignore=shutil.ignore_patterns("__pycache__"))
    names = [name for name in (*BUGS, "BARE-1") if name not in ("GONE-1", "STRAY-2")]
    files = {
        "SECURITY.md": f"{HEADER}{''.join(map(row, names))}\n## More\n\n{HEADER}{row('GONE-1', 'renamed')}",
        "safetools/__init__.py": "",
        "safetools/guard.py": GUARD,
        "safetools/guards/codes.py": 'dict(code="toy.too_large"), dict(code="toy.rare"), dict(code="x.y")',
        "safetools/guards/text.py": "make_visible = str",
        "tests/test_guard.py": TESTS.replace("ORIGINAL", repr(str(root))),
        "tests/test_skipped.py": SKIPPED_FILE,
        "fuzz/toy/test_numbers.py": PROPERTIES,
        "fuzz/fresh/test_draws.py": DRAWS,
        "fuzz/planted/toy.toml": "".join(
            f"[[bug]]\nclaim = '{claim}'\nname = 'bug'\nfile = 'safetools/guard.py'\n"
            f"old = '{old}'\nnew = '{new}'\n"
            for claim, (old, new) in BUGS.items()
        ),
    }
    for name in ("fuzz/__init__.py", "fuzz/__main__.py", "conftest.py", "pyproject.toml", ".gitignore"):
        files[name] = (ROOT / name).read_text(encoding="utf-8")
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *command], cwd=root, check=True, capture_output=True)
    return root


def fuzz(project, *arguments, before="pass"):
    code = f"from fuzz.runner import audit, confine; {before}; from fuzz.__main__ import main; main()"
    return subprocess.run(
        [sys.executable, "-c", code, *arguments],
        cwd=project,
        env={**os.environ, "CI": "true"},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def whole_audit(project, tmp_path_factory):
    output = tmp_path_factory.mktemp("report") / "audit.json"
    done = fuzz(project, "audit", "--json", str(output), "--seed", "7", before="audit.HANG_SECONDS = 4")
    assert done.returncode == 1, done.stderr
    return json.loads(output.read_text()), done.stdout


@needs_jail
@pytest.mark.parametrize(
    ("claim", "status", "bug", "words"),
    [
        ("GOOD-1", "passed", "caught", "tests/test_guard.py::test_limit"),
        ("GOOD-2", "passed", "caught", "ignores_the_environment"),
        ("HANG-1", "passed", "caught", "no end after"),
        ("CRASH-1", "passed", "caught", "ended with status 0"),
        ("WEAK-1", "failed", "survived", "none of the claim's 1 passing tests failed"),
        ("STALE-1", "failed", "invalid", "0 times, not once"),
        ("SYNTAX-1", "failed", "invalid", "does not compile"),
        ("IMPORT-1", "failed", "invalid", "safetools.guard cannot be imported"),
        ("NAME-1", "failed", "invalid", "it uses math"),
        ("SETUP-1", "failed", "invalid", "could not begin"),
        ("RED-1", "failed", "unchecked", "test_that_always_fails does not pass"),
        ("UNTESTED-1", "failed", "unchecked", "It has no test."),
        ("GONE-1", "failed", "caught", "safetools.guard.renamed cannot be found"),
        ("BARE-1", "failed", None, "It has no planted bug."),
        ("SKIP-1", "unchecked", "unchecked", "needs a Mac"),
        ("SKIP-2", "unchecked", "unchecked", "a_library_that_is_absent"),
    ],
)
def test_the_verdict_on_each_kind_of_claim(whole_audit, claim, status, bug, words):
    (found,) = [each for each in whole_audit[0]["claims"] if each["id"] == claim]
    assert (found["status"], [each["status"] for each in found["bugs"]]) == (status, [bug] if bug else [])
    assert words in json.dumps(found)
    assert re.search(rf"(?im)^{claim} .* {status}$", whole_audit[1])


@needs_jail
def test_the_report_names_what_was_audited_and_leaves_the_project_alone(whole_audit, project):
    report, printed = whole_audit
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=project, text=True).strip()
    assert (report["commit"], report["seed"], report["confinement"]) == (commit, 7, "on")
    assert commit in printed and report["platform"] in printed
    assert re.search(r"(?m)^GOOD-1 +2/2 +101 +1/1 +passed$", printed)
    assert report["problems"] == [
        "tests/test_guard.py::test_of_no_known_claim names STRAY-1, which is not in SECURITY.md.",
        'The bug "bug" names STRAY-2, which is not in SECURITY.md.',
    ]
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=project)


@needs_jail
def test_some_claims_can_be_audited_alone(project):
    done = fuzz(project, "audit", "good", "CRASH-1", "--strict", "--json", "-")
    assert done.returncode == 0, done.stdout
    assert [claim["id"] for claim in json.loads(done.stdout)["claims"]] == ["GOOD-1", "GOOD-2", "CRASH-1"]


@needs_jail
def test_remembered_catchers_change_no_verdict_even_if_they_are_wrong(project):
    def statuses(*options):
        done = fuzz(project, "audit", "GOOD-1", "WEAK-1", *options, "--json", "-")
        return [claim["status"] for claim in json.loads(done.stdout)["claims"]]

    path = project / "fuzz/planted/catchers.json"
    try:
        assert statuses("--remember") == ["passed", "failed"]
        (name,) = json.loads(path.read_text())["GOOD-1"]
        failing = "tests/test_guard.py::test_that_always_fails"
        path.write_text(json.dumps({"GOOD-1": {name: "gone"}, "WEAK-1": {name: failing}}))
        assert statuses() == ["passed", "failed"]
    finally:
        path.unlink()


@pytest.mark.parametrize(("options", "status"), [([], 0), (["--strict"], 1)])
def test_without_a_jail_no_bug_is_run_and_nothing_passes(project, options, status):
    done = fuzz(project, "audit", "WEAK-1", *options, before="confine.obstacle = lambda: 'it needs Linux'")
    assert done.returncode == status
    assert re.search(r"(?m)^WEAK-1 +1/1 +1 +unchecked +unchecked$", done.stdout)
    assert "The audit is incomplete. Claims: 0 passed" in done.stdout


@pytest.mark.parametrize("arguments", [["audit", "GOOD-9"], ["nothing"], ["confine", "tests", "true"]])
def test_a_wrong_name_is_an_error(project, arguments):
    done = fuzz(project, *arguments)
    assert (done.returncode, done.stdout, done.stderr[:7]) == (2, "", "Error: ")


@needs_jail
def test_any_command_can_be_confined_to_a_kept_copy(project, tmp_path):
    done = fuzz(project, "confine", str(tmp_path), "python", "-c", "open('made', 'w'); raise SystemExit(9)")
    assert done.returncode == 9, done.stderr
    assert fuzz(project, "confine", str(tmp_path), "test", "-f", "made").returncode == 0
    assert (tmp_path / "tree" / "made").exists() and not (project / "made").exists()


def test_fuzzing_shrinks_counts_and_prints_commands_that_replay(project):
    done = fuzz(project, "toy", "--minutes", "0")
    assert done.returncode == 1, done.stderr
    assert "number=11," in done.stdout and "step(number=77)" in done.stdout
    assert re.search(r"(?m)^accepted +\d+$", done.stdout) and re.search(
        r"(?m)^toy.too_large +\d+$", done.stdout
    )
    assert "Never reached: toy.rare\n" in done.stdout and "3 of 4 properties failed" in done.stdout
    commands = re.findall(r"(?m)^Replay: (.*)", done.stdout)
    assert sum("--seed" in command for command in commands) == 1
    replays = [subprocess.run(shlex.split(c), cwd=project, capture_output=True, text=True) for c in commands]
    assert [replay.returncode for replay in replays] == [1, 1, 1]
    for words in ("number=11,", "step(number=77)", "status 7"):
        assert sum(words in replay.stdout for replay in replays) == 1


def test_under_ci_each_run_draws_afresh_and_a_seed_repeats_it(project):
    def drawn(*arguments):
        assert fuzz(project, *arguments).returncode == 0
        numbers = (project / ".hypothesis" / "drawn").read_text()
        (project / ".hypothesis" / "drawn").unlink()
        return numbers

    assert drawn("fresh", "--minutes", "0") != drawn("draws", "--minutes", "0")
    again = ("replay", "fuzz/fresh/test_draws.py::test_draws", "--seed", "5")
    assert drawn(*again) == drawn(*again)


def test_a_property_that_derandomizes_itself_is_refused(project):
    file = project / "fuzz" / "fresh" / "test_fixed.py"
    fixed = "from hypothesis import settings\n@settings(derandomize=True)\n@given"
    file.write_text(DRAWS.replace("@given", fixed))
    done = fuzz(project, "fixed")
    file.unlink()
    assert done.returncode == 2 and "test_fixed.py::test_draws" in done.stderr


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        (HEADER + row("A-1") + row("A-1"), "has A-1 twice"),
        (HEADER + row("A-1") + "\n" + row("A-2"), "A-2 in SECURITY.md is not in a table"),
        (HEADER + row("A-1") + row("A-2").replace("over", "|"), "needs an ID and 5 cells"),
        (HEADER + row("A-1") + row("a2"), "needs an ID and 5 cells"),
        ("# Security", "has no table of claims"),
    ],
)
def test_a_claim_cannot_drop_out_of_the_document_unnoticed(document, problem):
    (found,) = claims.read_claims(document)[1]
    assert problem in found


def test_other_tables_escaped_bars_and_crlf_are_read_rightly():
    document = HEADER + row("A-1").replace("over", r"\|") + "\n| Claim | CWE |\n|---|---|\n| A-1 | 22 |\n"
    found, problems = claims.read_claims(document.replace("\n", "\r\n"))
    assert (list(found), found["A-1"].enforcers, problems) == (["A-1"], ("safetools.guard.check",), [])


def test_every_planted_bug_still_fits_the_code():
    bugs, problems = claims.read_bugs(ROOT / "fuzz" / "planted")
    for bug in bugs:
        try:
            bug.planted(ROOT)
        except ValueError as error:
            problems.append(f"{bug.claim}, {bug.name}: {error}")
    assert bugs
    assert problems == []


def test_state_machines_that_use_fixtures_are_fuzzed_too():
    found = {each.test.partition("::")[2] for each in deep._properties(["machine", "client"])}
    assert "test_the_tools_match_the_model_and_spare_canaries_and_secrets" in found
    assert "test_dns_answers_and_redirect_chains" in found
