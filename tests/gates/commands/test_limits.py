"""Deadlines, caps, and the life of a copy. Every command here ends by itself if nothing stops it."""

import asyncio
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from safetools import Registry
from safetools.gates.commands import copies, output
from testbed.commands import CANARY, made_up_token, python, running, unique_seconds
from testbed.workers import ROOTS, eventually, host, output_of

ESCAPING = 'setsid sleep "$T" & (setsid sh -c \'sleep "$T" &\' &); timeout 30 sleep "$T" &'


@pytest.mark.claim(id="CMD-7")
def test_at_the_deadline_every_descendant_dies_and_nothing_is_applied(project):
    marker = unique_seconds()
    project.open(env={"T": marker}).run("true")
    result = project.dispatch(f"echo x > a; echo so far; trap '' TERM; {ESCAPING} sleep 8", timeout=0.7)
    assert (result.code, running(marker)) == ("command.timeout", [])
    assert result.text.endswith("\nso far")
    assert not (project.root / "a").exists()
    assert project.run("ls") == "Exit status 0."


@pytest.mark.claim(id="CMD-7")
def test_a_model_cannot_ask_for_more_time_than_the_setting(project):
    assert project.open(timeout=0.2).dispatch("sleep 2", timeout=1e9).code == "command.timeout"


@pytest.mark.claim(id="CMD-7")
def test_background_processes_end_with_the_command(project):
    marker = unique_seconds()
    assert project.open(env={"T": marker}).run(f"{ESCAPING} sleep 0.1") == "Exit status 0."
    assert running(marker) == []


def test_cancelling_a_call_kills_its_command(project):
    marker = unique_seconds()
    project.open(env={"T": marker})

    async def cancel():
        task = asyncio.create_task(project.chat.acall("run_command", {"command": 'touch a; sleep "$T"'}))
        assert await asyncio.to_thread(eventually, lambda: running(marker))
        task.cancel()

    asyncio.run(cancel())
    assert eventually(lambda: not running(marker))
    assert project.run("ls") == "Exit status 0."


HOST = """import sys
from safetools import Registry, Workspace, command_tool
root, level, marker, command = sys.argv[1:]
tool = command_tool(Workspace(root, write=True), sandbox=level, env={"T": marker})
print(Registry([tool]).call("run_command", {"command": command}))"""


@pytest.mark.claim(id="CMD-7")
@pytest.mark.claim(id="CMD-10")
def test_nothing_outlives_a_killed_host_and_its_copy_is_swept(project):
    marker = unique_seconds()
    script = HOST.replace(
        "sys.argv[1:]",
        repr([str(project.root), project.level, marker, f'{ESCAPING} exec setsid -w sleep "$T"']),
    )
    with host(project.temporary, "-c", script) as process:
        assert eventually(lambda: len(running(marker)) >= 5, seconds=30)  # four sleeps and timeout
        project.open()
        assert len(project.copies()) == 1
        process.kill()
    assert eventually(lambda: not running(marker), seconds=5)
    project.open()
    assert project.copies() == []


HOG = "import os, time\nos.fork(); os.fork(); data = b'x' * 40 * 2**20; time.sleep(4)"
UNLINKED = """import tempfile, time
files = [tempfile.TemporaryFile() for _ in range(6)]
for file in files: file.write(b"x" * 2**20)
time.sleep(4)"""


@pytest.mark.claim(id="CMD-8")
@pytest.mark.parametrize(
    ("setting", "value", "command"),
    [
        ("memory", "100MB", python(HOG)),
        ("processes", 10, "for i in $(seq 20); do setsid sleep 4 & done; sleep 4"),
        ("disk", "2MB", "for i in $(seq 6); do head -c 1M /dev/zero > $TMPDIR/$i; done"),
        ("disk", "2MB", python(UNLINKED)),
    ],
    ids=["memory", "processes", "disk", "unlinked files"],
)
def test_past_a_cap_a_command_is_stopped_and_nothing_is_applied(project, setting, value, command):
    result = project.open(**{setting: value}).dispatch(f"touch a; {command}")
    assert (result.code, result.details["setting"]) == (f"command.{setting}", setting)
    assert project.run("ls") == "Exit status 0."


@pytest.mark.claim(id="CMD-8")
def test_the_kernel_caps_one_process_and_one_file_exactly(project):
    project.open(memory="100MB", disk="2MB")
    assert "MemoryError\n[The sandbox limits memory.]" in project.run(python("bytearray(200 * 2**20)"))
    assert "File too large" in project.run(
        python("import tempfile; tempfile.TemporaryFile().truncate(2**22)")
    )


def test_shared_pages_and_the_workspace_itself_are_not_counted(project):
    project.write({f"{number}": "x" * 2**20 for number in range(3)}).open(memory="100MB", disk="1MB")
    script = "import os, time\ndata = b'x' * 40 * 2**20; os.fork(); os.fork(); time.sleep(0.4)"
    assert project.run(python(script)) == "Exit status 0."


@pytest.mark.claim(id="CMD-9")
def test_long_output_keeps_its_ends_and_endless_output_is_stopped(project, monkeypatch):
    text = project.run("seq 100000")
    assert text.startswith("Exit status 0.\n1\n2\n")
    assert text.endswith("\n99999\n100000")
    assert "cut from 588,895 bytes" in text
    assert len(text) < 12_200
    monkeypatch.setattr(output, "MAX_BYTES", 2**20)
    assert project.dispatch("yes | head -c 4M").code == "command.output"
    assert project.run("echo next") == "Exit status 0.\nnext"


@pytest.mark.claim(id="CMD-9")
def test_output_is_masked_before_it_is_cut_and_holds_no_control_character(project):
    token = made_up_token()
    project.open(env={"TOKEN": token})
    head, tail = output.HEAD_CHARS - 30, output.TAIL_CHARS - 30
    text = project.run(f"printf '%{head}s%s %9999s%s \\033[2J%{tail}s' '' $TOKEN '' $TOKEN ''")
    assert token[4:20] not in text
    assert token[-16:] not in text
    assert "\x1b" not in text


@pytest.mark.claim(id="CMD-10")
def test_conversations_share_no_copy(project):
    project.run(f"mkdir __pycache__; echo {CANARY} | tee __pycache__/a $TMPDIR/a $HOME/b")
    (first,) = project.copies()
    command = f"cat __pycache__/a $TMPDIR/a $HOME/b {first}/tmp/a"
    assert CANARY not in project.registry.conversation().call("run_command", {"command": command})
    assert CANARY in project.run(command)


@pytest.mark.claim(id="CMD-10")
def test_copies_are_few_and_go_when_closed_or_idle(project, monkeypatch):
    monkeypatch.setattr(copies, "MAX_COPIES", 2)
    project.open()
    for _ in range(3):
        project.registry.conversation().call("run_command", {"command": "true"})
    assert len(project.copies()) == 2
    project.close()
    assert project.copies() == []
    monkeypatch.setattr(copies, "IDLE_SECONDS", 0.1)
    assert project.open().run("true") == "Exit status 0."
    assert eventually(lambda: not project.copies(), seconds=3)


def test_a_fork_or_a_pickle_has_copies_of_its_own(project):
    project.run("touch $TMPDIR/parent")
    command = {"command": "test -e $TMPDIR/parent"}
    if (child := os.fork()) == 0:
        text = project.chat.call("run_command", command)
        project.close()
        os._exit(text != "Exit status 1.")
    assert os.waitpid(child, 0)[1] == 0
    elsewhere = Registry([pickle.loads(pickle.dumps(project.tool))])
    assert elsewhere.call("run_command", command) == "Exit status 1."
    elsewhere.close()
    assert project.run(**command) == "Exit status 0."


IN_A_CONTAINER = """import errno, seccompy, struct
from safetools.gates.sandbox import libc
rules = seccompy.Filter()
for name in "unshare setns mount ptrace process_vm_readv pidfd_getfd kcmp clone3".split():
    rules.errno(name, errno.ENOSYS if name == "clone3" else errno.EPERM)
rules.errno("clone", errno.EPERM, args=[(0, seccompy.CmpOp.MASKED_EQ, 0x10000000, 0x10000000)])
rules.load()
libc.call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
"""


@pytest.mark.parametrize("level", ["landlock"], indirect=True)
def test_it_needs_no_call_or_capability_that_docker_withholds(project):
    arguments = [str(project.root), "auto", "0", "setsid -w touch -d 2020-01-01 a; chmod +x a; pwd"]
    text = output_of(project.temporary, "-c", IN_A_CONTAINER + HOST, *arguments)
    assert text.startswith(f"Exit status 0.\n{project.temporary}")
    assert os.access(project.root / "a", os.X_OK)


def test_a_user_with_no_privilege_has_the_same_sandbox(level):
    """Elsewhere the whole suite runs as such a user.

    Root needs a Python of its version that nobody may run.
    """
    interpreter = shutil.which(f"python3.{sys.version_info.minor}", path="/usr/local/bin:/usr/bin")
    if os.geteuid() != 0 or not interpreter:
        pytest.skip("this is for root, with a system Python of the same version")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "project")
        root.mkdir()
        for name in ("canary.txt", "project/.env"):
            Path(folder, name).write_text(CANARY)
        for path in (folder, *Path(folder).rglob("*")):
            shutil.chown(path, 65534, 65534)
        env = {
            "PYTHONPATH": os.pathsep.join([*ROOTS, *(each for each in sys.path if "-packages" in each)]),
            "TMPDIR": folder,
        }
        options = {
            "env": env,
            "user": 65534,
            "group": 65534,
            "extra_groups": [],
            "capture_output": True,
            "text": True,
            "cwd": "/",
        }
        if subprocess.run([interpreter, "-B", "-c", "import safetools, seccompy"], **options).returncode:
            pytest.skip("nobody cannot read this checkout")
        command = f"exec 2> /dev/null; cat .env {root}/.env {folder}/canary.txt; "
        command += f"mkdir d; id -u > d/a; chmod 0 d {folder}/canary.txt; true"
        done = subprocess.run([interpreter, "-B", "-c", HOST, root, level, "0", command], **options)
        if "A trial failed" in done.stderr and level == "namespaces":
            pytest.skip("only root may make namespaces here")
        assert done.stdout == 'Exit status 0.\n[Created: "d/a"]\n', done.stderr
        assert (root / "d/a").read_text() == "65534\n"
        assert Path(folder, "canary.txt").stat().st_mode & 0o400
        assert sorted(os.listdir(folder)) == ["canary.txt", "project"]
