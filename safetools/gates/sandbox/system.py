"""What every confined program may read: the system's programs and libraries, and the host's own Python."""

import glob
import os
import shutil
import sys
from collections.abc import Iterable

from safetools.gates.sandbox.plan import Grant, is_within

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# /etc is not granted whole: it holds passwords and keys, and a host that runs as root owns them.
_SYSTEM = """
    /usr /bin /sbin /lib /lib32 /lib64 /nix/store
    /etc/alternatives /etc/ld.so.cache /etc/ld-musl-*.path /etc/passwd /etc/group /etc/localtime
    /etc/os-release /etc/mime.types /etc/protocols /etc/services /etc/fonts /etc/python3* /etc/java-*
    /etc/ssl/certs /etc/ssl/openssl.cnf /etc/pki/ca-trust /etc/crypto-policies
"""
# Not a whole prefix, which can be a project or a home directory.
_IN_A_PYTHON_PREFIX = ("bin", "lib", "lib64", "include", "pyvenv.cfg", "share/zoneinfo", "ssl/cacert.pem")


def system_paths() -> list[str]:
    """Those of the system's and the host's Python's paths that exist, as they are usually spelt."""
    paths = [path for pattern in _SYSTEM.split() for path in glob.glob(pattern)]
    for prefix in dict.fromkeys([sys.prefix, sys.base_prefix]):
        paths += [os.path.join(prefix, name) for name in _IN_A_PYTHON_PREFIX]
    return list(filter(os.path.exists, paths))


def find_bubblewrap() -> str | None:
    """The path of bwrap. Not by the host's PATH, which may lead to a directory that a model can write."""
    return shutil.which("bwrap", path=f"{PATH}:/run/current-system/sw/bin:{sys.base_prefix}/bin")


def search_path(toolchains: Iterable[str] = ()) -> str:
    """A PATH of each toolchain's `bin` directory, then the host's Python's, then the system's."""
    directories = [each if each.endswith("/bin") else f"{each}/bin" for each in (*toolchains, sys.prefix)]
    return ":".join(dict.fromkeys([*filter(os.path.isdir, directories), *PATH.split(":")]))


def grants_for(paths: Iterable[str], *, writable: bool = False) -> list[Grant]:
    """Grant each absolute path under its real name and as it is spelt, but nothing twice.

    Symlinks are resolved now, so that one which is changed later cannot move a grant.
    """
    spellings = {
        (target, os.path.realpath(path)) for path in paths for target in (path, os.path.realpath(path))
    }
    grants: list[Grant] = []
    for target, source in sorted(spellings):
        if not any(is_within(target, each.target) for each in grants):
            grants.append(Grant(source, target, writable))
    return grants
