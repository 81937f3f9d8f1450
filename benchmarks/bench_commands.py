"""What `run_command` adds to a command, beside two other sandboxes and beside no sandbox.

The peers are looked for in node_modules/.bin and on PATH, and skipped if they are absent:

    npm install --no-save @openai/codex@0.177 @anthropic-ai/sandbox-runtime@0.0.78

The second needs socat and rg. They run only inside a network namespace, with their telemetry off.
"""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Case
from safetools import Registry, Workspace, command_tool
from safetools.gates.sandbox.confine import LEVELS, why_not
from testbed import namespace
from testbed.workers import write_files

ROOT = Path(__file__).parents[1]
DENIED = ["**/.env", "**/.env.*", "**/*.pem", "**/*.key", "**/id_rsa*"]
CODEX_CONFIG = f"""default_permissions = "bench"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", metrics_exporter = "none", trace_exporter = "none" }}
[permissions.bench.filesystem]
":root" = "read"
":workspace_roots" = {{ "." = "write", {", ".join(f'"{glob}" = "deny"' for glob in DENIED)} }}
"""
# As a library, so that Node's own start is not counted. It runs `true` for each line that it reads.
SANDBOX_RUNTIME = """
import { spawnSync } from "node:child_process";
import { createInterface } from "node:readline";
const { SandboxManager } = await import(process.argv[1]);
await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: process.argv.slice(2), allowWrite: ["."], denyWrite: [] },
});
for await (const _ of createInterface({ input: process.stdin })) {
  const done = spawnSync(await SandboxManager.wrapWithSandbox("true"), { shell: true });
  SandboxManager.cleanupAfterCommand();
  console.log(done.status);
}
await SandboxManager.reset();
"""
TESTS = """import json, pytest
@pytest.mark.parametrize("n", range(20))
def test_round_trip(n, tmp_path):
    (file := tmp_path / "a.json").write_text(json.dumps(list(range(n * 100))))
    assert sum(json.loads(file.read_text())) == sum(range(n * 100))
"""


def make_project(root, working, dependencies):
    """A git repository, with ten files to a directory in it and in its node_modules."""
    files = {f"src/d{n // 10}/m{n}.py": f"VALUE = {n}\n" * 200 for n in range(working - 20)}
    files |= {f"tests/test_{n}.py": TESTS for n in range(20)}
    files |= {f"node_modules/p{n // 100}/d{n // 10}/m{n}.js": "exports.a = 1\n" for n in range(dependencies)}
    write_files(root, {**files, ".env": "A=1\n", ".gitignore": ".env\nnode_modules/\n"})
    script = "git init -q; git add .; git -c gc.auto=0 -c user.name=a -c user.email=a commit -qm 1"
    subprocess.run(["sh", "-ec", script], cwd=root, check=True)


def bare(root, command):
    env = {"PATH": f"{sys.prefix}/bin:{os.defpath}", "LANG": "C.UTF-8"}
    return subprocess.run(["/bin/sh", "-c", command], cwd=root, env=env, capture_output=True).returncode


def ours(registry, command):
    return registry.dispatch("run_command", {"command": command}).details["status"]


def opened(root, level):
    return contextlib.closing(Registry([command_tool(Workspace(root, write=True), sandbox=level)]))


def first_call(root, level):
    with opened(root, level) as registry:
        return ours(registry, "true")


def peers(root, stack):
    """The name of each peer that is installed, and a function that runs `true` in it."""
    path = os.pathsep.join([str(ROOT / "node_modules/.bin"), os.environ["PATH"]])
    if not namespace.is_inside():
        return
    # Codex wants its home outside the temporary directory.
    home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
    options = {
        "cwd": root,
        "env": {"PATH": path, "HOME": str(home), "CODEX_HOME": str(home), "DO_NOT_TRACK": "1"},
    }
    if launcher := shutil.which("codex", path=path):
        # The native program, without the Node script that npm puts in front of it.
        native = Path(launcher).resolve().parents[2].glob("codex-linux-*/vendor/*/*/codex")
        (home / "config.toml").write_text(CODEX_CONFIG)
        argv = [next(native, launcher), "sandbox", "--", "/bin/sh", "-c", "true"]
        yield "codex sandbox", lambda: subprocess.run(argv, capture_output=True, **options).returncode
    if (cli := shutil.which("srt", path=path)) and shutil.which("socat") and shutil.which("rg"):
        library = Path(cli).resolve().with_name("index.js")
        node = ["node", "--input-type=module", "-e", SANDBOX_RUNTIME, library, *DENIED]
        process = stack.enter_context(subprocess.Popen(node, stdin=-1, stdout=-1, bufsize=0, **options))
        yield "sandbox-runtime", lambda: process.stdin.write(b"\n") and int(process.stdout.readline())


def succeeded(*statuses):
    return statuses == (0, 0)


def cases():
    for working, dependencies in [(300, 0), (300, 30_000), (1_000, 0), (10_000, 0)]:
        with contextlib.ExitStack() as stack:
            root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            make_project(root, working, dependencies)
            size = f"{working:,} files" + f" and {dependencies:,} in dependencies" * bool(dependencies)
            others = list(peers(root, stack)) if working == 300 else []
            plain = functools.partial(bare, root)
            for level in (each for each in LEVELS if not why_not(each)):
                case = functools.partial(Case, interface=f"run_command, {level}", agree=succeeded)
                run = functools.partial(ours, stack.enter_context(opened(root, level)))
                true = functools.partial(run, "true")
                for name, peer in others:
                    yield case(f"`true`, {size}", ours=true, peer_name=name, peer=peer, target=2)
                unconfined = {"peer_name": "no sandbox", "peer": functools.partial(plain, "true")}
                if not others:
                    yield case(f"`true`, {size}", ours=true, **unconfined)
                if working != 1_000:
                    first = functools.partial(first_call, root, level)
                    # Few rounds, because ours takes seconds here, and the peer's time hardly matters.
                    work = f"Build, first call and close, {size}"
                    yield case(work, ours=first, peer_is_slow=True, **unconfined)
                if working == 300:
                    pytest = "python -m pytest -q tests"
                    tests = {"ours": functools.partial(run, pytest), "peer": functools.partial(plain, pytest)}
                    work = f"pytest, 400 tests, {size}"
                    yield case(work, peer_name="no sandbox", target=1 / 1.1, rounds=3, **tests)
