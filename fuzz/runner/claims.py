"""Reads the claims of SECURITY.md and the planted bugs of fuzz/planted/."""

import builtins
import pkgutil
import re
import symtable
import tomllib
from dataclasses import dataclass
from pathlib import PurePosixPath

ID = re.compile(r"[A-Z]+(?:-[A-Z]+)*-[0-9]+")


@dataclass(frozen=True)
class Claim:
    id: str
    text: str
    enforcers: tuple[str, ...]


@dataclass(frozen=True)
class Bug:
    claim: str
    name: str
    file: str
    old: str
    new: str

    @property
    def module(self):
        return ".".join(PurePosixPath(self.file).with_suffix("").parts).removesuffix(".__init__")

    def planted(self, tree):
        """The text of the file with the bug in it. Raises ValueError if that would be no fair trial."""
        path = (tree / self.file).resolve()
        if not (
            path.is_relative_to(tree.resolve() / "safetools") and path.suffix == ".py" and path.is_file()
        ):
            raise ValueError(f"{self.file} is not a module of safetools")
        before = path.read_text(encoding="utf-8")
        if (count := before.count(self.old)) != 1:
            raise ValueError(f"its old text is in {self.file} {count} times, not once")
        after = before.replace(self.old, self.new)
        try:
            compile(after, self.file, "exec")
        except SyntaxError as error:
            raise ValueError(f"it does not compile: {error}") from None
        # The NameError would fail any test, whether or not that test can see the bug.
        if undefined := _undefined(after) - _undefined(before):
            raise ValueError(f"it uses {', '.join(sorted(undefined))}, which {self.file} does not define")
        return after


def _undefined(source):
    top = symtable.symtable(source, "planted", "exec")
    defined = {each.get_name() for each in top.get_symbols() if each.is_assigned() or each.is_imported()}
    used, scopes = set(), [top]
    for scope in scopes:
        scopes += scope.get_children()
        used |= {each.get_name() for each in scope.get_symbols() if each.is_global() and each.is_referenced()}
    return used - defined - {"__file__", *dir(builtins)}


def read_claims(document):
    """The rows of every table that has the columns ID and Enforced by, and what is wrong with them."""
    claims, problems, header = {}, [], None
    for line in map(str.strip, document.splitlines()):
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line.removesuffix("|"))[1:]]
        if not line.startswith("|") or not cells:
            header = None
        elif cells[0] == "ID" and "Enforced by" in cells:
            header = cells
        elif not header:
            # A row that a blank line cut off from its table still reads as a promise.
            if ID.fullmatch(cells[0]) and len(cells) >= 5:
                problems.append(f"The row of {cells[0]} in SECURITY.md is not in a table of claims.")
        elif set(cells[0]) <= set("-:") and cells[0]:
            continue
        elif len(cells) != len(header) or not ID.fullmatch(cells[0]):
            problems.append(f"This row of SECURITY.md needs an ID and {len(header)} cells: {line}")
        elif cells[0] in claims:
            problems.append(f"SECURITY.md has {cells[0]} twice.")
        else:
            enforcers = re.findall(r"`([^`]+)`", cells[header.index("Enforced by")])
            claims[cells[0]] = Claim(cells[0], cells[1], tuple(enforcers))
    return claims, problems if claims else [*problems, "SECURITY.md has no table of claims."]


def missing_enforcers(claim):
    if not claim.enforcers:
        yield "It names no enforcing function."
    for name in claim.enforcers:
        try:
            found = pkgutil.resolve_name(name)
        except Exception as error:
            yield f"Its enforcing function {name} cannot be found: {error}"
        else:
            if not name.startswith("safetools.") or not (callable(found) or hasattr(found, "__get__")):
                yield f"{name} is not a function or class of safetools."


def read_bugs(folder):
    bugs, problems = [], []
    for file in sorted(folder.glob("*.toml")):
        try:
            tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            entries = tables.pop("bug", [])
            if tables or not all(isinstance(value, str) for entry in entries for value in entry.values()):
                raise ValueError("it must hold only [[bug]] tables of strings")
            bugs += [Bug(**entry) for entry in entries]
        except (ValueError, TypeError, AttributeError) as error:
            problems.append(f"fuzz/planted/{file.name} cannot be read: {error}")
    return bugs, problems
