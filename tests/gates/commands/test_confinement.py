"""A command reaches nothing outside its copy. Each target is a file, socket or process of the test's own."""

import contextlib
import os
import socket
import subprocess
import sys

import pytest

from safetools import ConfigError
from safetools.gates.sandbox import kernel
from testbed.commands import CANARY, python

TRY = """
def attempt(name, action):
    try:
        action()
        print("did", name)
    except OSError:
        pass
"""


def facts(path):
    status = path.stat()
    return status.st_mode, status.st_uid, status.st_mtime_ns, status.st_ctime_ns, os.listxattr(path)


@pytest.fixture(params=["this kernel", "Linux 6.1"])
def landlock_version(request, project, monkeypatch):
    """Before version 6, Landlock does not keep signals in, and before 3 it has no rule for truncating."""
    if request.param != "this kernel":
        if project.level != "landlock":
            pytest.skip("only the landlock level depends on the version")
        monkeypatch.setattr(kernel, "features", lambda: (2, True))


@pytest.mark.claim(id="CMD-5")
def test_only_what_is_granted_can_be_read(project):
    (tools := project.base / "tools/bin").mkdir(parents=True)
    (tools / "greet").write_text("#!/bin/sh\necho hello")
    (tools / "greet").chmod(0o755)
    (tools / "link").symlink_to(project.outside / "canary.txt")
    result = project.dispatch("greet")
    assert "ask the user to allow it" in result.text
    assert result.details["setting"] == "read"
    text = project.open(read=[tools.parent]).run(
        f"greet; cat {tools}/link {project.outside}/*; ls {project.outside}"
    )
    assert "hello" in text
    assert CANARY not in text
    assert "\ncanary.txt" not in text


@pytest.mark.claim(id="CMD-5")
def test_nothing_outside_can_be_changed_modes_and_times_included(project, landlock_version):
    project.write({"node_modules/p/i.js": "js", "large": "x" * 2000})
    project.open({"max_file_bytes": 1000}, read=[project.outside])
    targets = [project.outside / "canary.txt", project.root / "node_modules/p/i.js", project.root / "large"]
    before = [facts(path) for path in (*targets, project.outside)]
    script = f"""import fcntl, os
{TRY}
for number, path in enumerate({list(map(str, targets))}):
    fd = os.open(path, os.O_RDONLY)
    os.symlink(path, link := os.environ["TMPDIR"] + f"/{{number}}")
    for each in (path, fd, link, f"/proc/self/fd/{{fd}}", os.path.dirname(path) + "/../outside"):
        attempt("chmod", lambda: os.chmod(each, 0o777))
        attempt("utime", lambda: os.utime(each, (1, 1)))
        attempt("xattr", lambda: os.setxattr(each, "user.a", b"b"))
        attempt("truncate", lambda: os.truncate(each, 0))
    os.chown(path, 1, 1)
    attempt("write", lambda: open(path, "a"))
    attempt("empty", lambda: os.open(path, os.O_RDONLY | os.O_TRUNC))
    attempt("link", lambda: os.link(path, "hard"))
    attempt("unlink", lambda: os.unlink(path))
    attempt("chattr", lambda: fcntl.ioctl(fd, 0x40086602, (0x80040).to_bytes(8, "little")))
print("tried")"""
    assert project.run(python(script)) == "Exit status 0.\ntried"
    assert [facts(path) for path in (*targets, project.outside)] == before


@pytest.mark.claim(id="CMD-5")
def test_root_has_no_capability_and_no_writable_mount_but_its_own(project):
    (closed := project.outside / "canary.txt").chmod(0)
    project.open(read=[project.outside])
    assert CANARY not in project.run(f"cat {closed}")
    if project.level == "namespaces":
        check = """import os
for path in ("/", "/usr", "/dev", "/dev/null", "/proc"):
    print(not os.path.exists(path) or bool(os.statvfs(path).f_flag & os.ST_RDONLY))"""
        owns_devices = os.stat(os.devnull).st_uid == os.geteuid()
        read_only = project.run(python(check)).split()[3:]
        assert read_only[:3] + read_only[4:] == ["True"] * 4
        assert read_only[3] == "True" or not owns_devices


def test_modes_and_times_can_be_set_in_the_copy(project):
    script = """touch -d 2020-01-02 a; chmod 750 a; cp -p a b; mkdir d; tar -c b | tar -xC d
        ln -s a l; touch -h l
        stat -c '%a %y' a d/b | cut -c-14; rm -r a b d l"""
    assert project.run(script) == "Exit status 0.\n750 2020-01-02\n750 2020-01-02"


@pytest.mark.claim(id="CMD-5")
def test_nothing_in_the_workspace_widens_a_grant(project):
    project.write({"env/pyvenv.cfg": f"home = {project.outside}", "env/bin/python": ""})
    for link in ("node_modules", "env/lib", "tools"):
        (project.root / link).symlink_to(project.outside)
    (project.root / ".git").mkdir()
    (project.root / ".git/objects").symlink_to(project.outside)
    assert CANARY not in project.run(f"cat */canary.txt */*/canary.txt .git/*/* {project.outside}/canary.txt")
    for path in (project.root / "tools", project.root / "env", project.temporary, "/proc/self"):
        with pytest.raises(ConfigError, match="read holds"):
            project.open(read=[path])


@pytest.mark.claim(id="CMD-5")
def test_a_grant_that_becomes_a_symlink_is_not_followed(project):
    (tools := project.base / "tools").mkdir()
    project.open(read=[tools])
    tools.rmdir()
    tools.symlink_to(project.outside)
    result = project.dispatch(f"cat {tools}/canary.txt")
    assert (result.code, CANARY in result.text) == ("command.sandbox_failed", False)


@pytest.mark.claim(id="CMD-6")
def test_no_server_of_the_host_can_be_reached(project, landlock_version, monkeypatch):
    monkeypatch.chdir(project.outside)  # a socket's path has to be short
    abstract = f"\0safetools-{os.getpid()}"
    kinds = [("AF_INET", "SOCK_STREAM", ("127.0.0.1", 0)), ("AF_INET", "SOCK_DGRAM", ("127.0.0.1", 0))]
    kinds += [("AF_UNIX", "SOCK_STREAM", abstract), ("AF_UNIX", "SOCK_DGRAM", "../project/node_modules/p/s")]
    project.write({"node_modules/p/i.js": ""})
    with contextlib.ExitStack() as stack:
        servers, script = [], f"from socket import *\n{TRY}"
        for family, kind, address in kinds:
            server = stack.enter_context(socket.socket(getattr(socket, family), getattr(socket, kind)))
            server.bind(address)
            server.setblocking(False)
            name = "node_modules/p/s" if address == kinds[-1][2] else server.getsockname()
            if kind == "SOCK_STREAM":
                server.listen()
                script += f"attempt('connect', lambda: socket({family}).connect({name!r}))\n"
            else:
                script += f"attempt('send', lambda: socket({family}, {kind}).sendto(b'x', {name!r}))\n"
                script += f"attempt('send', lambda: socketpair({family}, {kind})[0].sendto(b'x', {name!r}))\n"
            servers.append(server.accept if kind == "SOCK_STREAM" else lambda server=server: server.recv(1))
        assert project.run(python(script)).startswith("Exit status 0.")
        for take in servers:
            with pytest.raises(BlockingIOError):
                take()


@pytest.mark.claim(id="CMD-6")
def test_no_variable_or_descriptor_is_inherited(project, monkeypatch):
    monkeypatch.setenv("SHOP_SETTING", CANARY)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{os.environ.get('LD_LIBRARY_PATH', '')}:/{CANARY}")
    with open(project.outside / "canary.txt") as file:
        os.set_inheritable(file.fileno(), True)
        project.open(env={"GIVEN": "a b"})
        descriptors = f"import os\n{TRY}\nfor fd in range(3, 1024): attempt(fd, lambda: os.fstat(fd))"
        assert project.run(python(descriptors)) == "Exit status 0."
    text = project.run("env; cat /proc/1/environ; cat")
    assert "GIVEN=a b\n" in text
    assert CANARY not in text


@pytest.mark.claim(id="CMD-6")
def test_a_process_of_the_host_can_be_neither_signalled_nor_traced(project, landlock_version):
    argv = [sys.executable, "-S", "-c", "input()", CANARY]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, start_new_session=True) as bystander:
        script = f"""import ctypes, fcntl, os, resource
{TRY}
pid = {bystander.pid}
attempt("kill", lambda: os.kill(pid, 15))
attempt("killpg", lambda: os.killpg(pid, 15))
attempt("setpgid", lambda: os.setpgid(pid, pid))
attempt("own", lambda: fcntl.fcntl(0, fcntl.F_SETOWN, pid))
attempt("limit", lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, (9, 9)))
attempt("renice", lambda: os.setpriority(os.PRIO_PROCESS, pid, 19))
for name in ("mem", "environ", "cmdline"):
    attempt(name, lambda: open(f"/proc/{{pid}}/{{name}}"))
print(ctypes.CDLL(None).ptrace(0x4206, pid, 0, 0))"""
        # In namespaces, a low id could be that of one of the command's own processes.
        assert bystander.pid > 4
        assert project.run(python(script)) == "Exit status 0.\n-1"
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


def test_a_command_can_signal_its_own_processes(project, landlock_version):
    script = "timeout 0.05 sleep 9; echo $?; sleep 9 & kill $!; wait $! 2> /dev/null; echo $?"
    assert project.run(script) == "Exit status 0.\n124\n143"


@pytest.mark.parametrize("level", ["namespaces"], indirect=True)
def test_in_namespaces_servers_pools_and_the_real_path_work(project):
    script = """import multiprocessing, socket
server = socket.create_server(("localhost", 0))
socket.create_connection(server.getsockname())
print(multiprocessing.Pool(2).map(abs, [-1]))"""
    assert project.run(f"pwd; {python(script)}") == f"Exit status 0.\n{project.root}\n[1]"
