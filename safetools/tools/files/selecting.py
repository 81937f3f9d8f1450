"""Selects the entries that a listing or search covers: those that fit its glob and are not gitignored."""

import functools
import re
from collections.abc import Callable, Iterator

from safetools.errors import ToolError
from safetools.gates.forks import in_each_child
from safetools.gates.workspace import File, Folder, Tree, Workspace
from safetools.guards.path.patterns import Patterns
from safetools.tools.files.globs import Glob, readings
from safetools.tools.files.masking import Secrets

MAX_GITIGNORE_BYTES = 100_000


def _as_git_reads(line: str) -> str:
    """Rewrite a .gitignore line so that pathspec reads its trailing white space as git does.

    Git drops only spaces. pathspec drops any white space, unless it is inside [ ].
    """
    characters = re.findall(r"\\?.", line.removesuffix("\r"))
    while characters and characters[-1] == " ":
        characters.pop()
    if characters and characters[-1][-1].isspace():
        characters[-1] = f"[{characters[-1][-1]}]"
    return "".join(characters)


@functools.lru_cache(maxsize=16)
def _parse(data: bytes) -> Patterns:
    """Compile a .gitignore. Git compares bytes, so patterns and paths are both decoded as Latin-1."""
    lines = data.removeprefix("\ufeff".encode()).decode("latin-1").split("\n")
    return Patterns((("", _as_git_reads(line)) for line in lines), lenient=True)


in_each_child(_parse.cache_clear)


def meant(workspace: Workspace, tree: Tree, glob: str) -> str:
    """Choose among a glob's `readings`: the first that fits a name in the tree, or else the last."""
    *literal, last = readings(glob)
    for reading in literal:
        with workspace.tree(tree.path) as trial:
            trial.deadline = tree.deadline
            if any(Selection(workspace, trial, Glob(reading.removeprefix("!")))):
                return reading
    return last


class Selection:
    """Yields the folder, name and kind of each entry. `ignored` counts those that a .gitignore left out."""

    def __init__(self, workspace: Workspace, tree: Tree, glob: Glob | None) -> None:
        self.ignored = 0
        self._workspace, self.tree, self.glob = workspace, tree, glob
        # Each .gitignore in force, outermost first, with the prefix of its folder.
        self._in_force: list[tuple[str, Patterns]] = []

    def __iter__(self) -> Iterator[tuple[Folder, str, str]]:
        tree, glob = self.tree, self.glob
        obeys_git = tree.is_folder and not self._starts_ignored()
        start = "" if tree.path == "." else tree.path + "/"
        for folder in tree:
            self._in_force = [item for item in self._in_force if folder.prefix.startswith(item[0])]
            is_loaded = bool(start) and folder.prefix == start
            if obeys_git and not is_loaded and folder.kinds.get(".gitignore") == "file":
                self._load(folder.prefix, functools.partial(folder.open, ".gitignore"))
            if glob and folder.prefix.count("/") - start.count("/") + 1 >= glob.levels:
                folder.pruned.update(folder.kinds)
            for name, kind in folder.kinds.items():
                tree.deadline.check()
                path, is_folder = folder.prefix + name, kind == "folder"
                if name == ".git" and tree.is_folder:
                    folder.pruned.add(name)
                elif obeys_git and self._is_ignored(path, is_folder):
                    folder.pruned.add(name)
                    self.ignored += 1
                elif glob is None or glob.matches(path, tree.path, is_folder):
                    yield folder, name, kind
                elif not glob.wanted:
                    folder.pruned.add(name)

    def _starts_ignored(self) -> bool:
        """Load each .gitignore from the root down to the start directory, and say if they ignore it.

        If they do, none is obeyed: a model that names an ignored directory wants what is in it.
        """
        if self.tree.path == ".":
            return False
        prefix = ""
        # NUL stands for any child, to notice "logs/*", or the "*" in a virtual environment's .gitignore.
        for name in (*self.tree.path.split("/"), "\0"):
            self._load(prefix, functools.partial(self._workspace.open, prefix + ".gitignore", suggest=False))
            if self._is_ignored(prefix + name, folder=name != "\0"):
                return True
            prefix += name + "/"
        return False

    def _is_ignored(self, path: str, folder: bool) -> bool:
        """Decide as git does: the innermost .gitignore with a match wins, by its last matching line."""
        for prefix, patterns in reversed(self._in_force):
            below = path[len(prefix) :].encode("utf-8", "surrogateescape").decode("latin-1")
            if matches := patterns.matching(below, folder):
                return not matches[-1].negated
        return False

    def _masked(self, data: bytes) -> bytes:
        """Mask a .gitignore's secrets. As a pattern, a secret would show itself by the names it hides."""
        return b"".join(Secrets(self._workspace).masked(iter([data])))

    def _load(self, prefix: str, open_file: Callable[[], File]) -> None:
        """Put a directory's .gitignore in force. One that is too large or unreadable goes into `unread`.

        One that is missing or denied is passed over. Raises Refused at the deadline.
        """
        try:
            with open_file() as file:
                if file.size <= MAX_GITIGNORE_BYTES:
                    self._in_force.append((prefix, _parse(self._masked(file.read(0, file.size)))))
                    return
        except ToolError as error:
            self.tree.deadline.check()
            if error.code == "file.not_found" or error.code.startswith("path."):
                return
        except ValueError:
            pass
        self.tree.unread.append(prefix + ".gitignore")
