"""What Node's tools need in the sandbox: caches in a read-only `node_modules`, and their own memory use."""

import json
import os

from safetools.gates.commands.entries import PACKAGE_CACHES, digest
from safetools.gates.commands.scratch import remove
from safetools.gates.commands.shared import Hidden
from safetools.gates.sandbox.plan import Grant

_MAX_MOUNTS = 1_500  # bubblewrap takes 9,000 arguments, and each mount needs three

# process.memoryUsage() reads /proc/self/stat, and Vitest hangs if it throws. Landlock could grant that file
# only with all of /proc, which shows the arguments of the host's processes.
_MEMORY_USAGE = """const rss = () => process.resourceUsage().maxRSS * 1024;
process.memoryUsage = Object.assign(() => {
  const heap = require("v8").getHeapStatistics();
  const used = { heapTotal: heap.total_heap_size, heapUsed: heap.used_heap_size };
  return { rss: rss(), ...used, external: heap.external_memory, arrayBuffers: 0 };
}, { rss });
"""


def options_without_proc(directory: str) -> tuple[str, Grant]:
    """The NODE_OPTIONS for a sandbox that has no /proc, and the grant of the file that they name."""
    if not os.path.exists(path := f"{directory}/memory-usage.cjs"):
        with open(path, "x") as file:
            file.write(_MEMORY_USAGE)
    return f"--require {json.dumps(path, ensure_ascii=False)}", Grant(path, path)


def grants_for(real: str, hidden: Hidden, caches: str) -> list[Grant]:
    """The grants that share the `node_modules` at `real`, with its caches in our own directory `caches`."""
    own, names = f"{caches}/{digest(os.fsencode(real)).hex()}", os.listdir(real)
    if "vite" in names and ".vite-temp" not in names and len(names) <= _MAX_MOUNTS:
        return _one_by_one(real, names, hidden, f"{own}/top")
    grants = [Grant(real, real)]
    for name in PACKAGE_CACHES:
        if f"{real}/{name}" in hidden and os.path.isdir(f"{real}/{name}"):
            os.makedirs(f"{own}/{name}", exist_ok=True)
            grants.append(Grant(f"{own}/{name}", f"{real}/{name}", writable=True))
    return grants


def _one_by_one(real: str, names: list[str], hidden: Hidden, top: str) -> list[Grant]:
    """Mount each package into a writable directory, which is slower.

    Vite cannot start unless it can make `.vite-temp`, and a read-only mount has no place to mount that on.
    """
    remove(top)  # the last command could have left a symlink where a mount point is needed
    os.makedirs(top)
    grants = [Grant(top, real, writable=True)]
    for name in names:
        if os.path.islink(path := f"{real}/{name}"):
            os.symlink(os.readlink(path), f"{top}/{name}")
        elif path not in hidden:
            grants.append(Grant(path, path))
    return grants
