"""What a command changes comes back through the guarded writer, or is dropped with a reason."""

import gzip
import os
import threading

import pytest

from safetools.gates.commands import writeback
from testbed.commands import CANARY, made_up_token, needs_git, python
from testbed.tree import snapshot
from testbed.workers import eventually


def files(project):
    paths = (path for path in project.root.rglob("*") if path.is_file() and ".safetools" not in path.parts)
    return {str(path.relative_to(project.root)): path.read_text() for path in paths}


@pytest.mark.claim(id="CMD-4")
def test_changes_come_back_as_one_that_undo_takes_back(project):
    project.write(before := {"a": "1", "d/b": "2", "gone": "3", "kind": "4"})
    text = project.run(
        "echo 5 > a; mv d 文档; rm gone kind; mkdir -p kind empty; echo 6 > kind/~; chmod +x a"
    )
    assert text.split("\n") == [
        "Exit status 0.",
        '[Created: "empty/", "kind/~", "文档/b"]',
        '[Changed: "a"]',
        '[Deleted: "d/", "d/b", "gone", "kind"]',
    ]
    assert files(project) == {"a": "5\n", "文档/b": "2", "kind/~": "6\n"}
    assert (project.root / "empty").is_dir()
    assert os.access(project.root / "a", os.X_OK)
    assert project.chat.dispatch("undo_change", {}).ok
    assert files(project) == before
    assert project.run("ls; cat a") == "Exit status 0.\na\nd\ngone\nkind\n1"


@pytest.mark.claim(id="CMD-4")
def test_what_the_rules_forbid_is_dropped_with_the_reason(project):
    project.write({".env": CANARY, "CLAUDE.md": "rules", "docs/a": "1", "src/node_modules/p/i.js": "js"})
    project.open({"write": ["src", ".env", "CLAUDE.md"], "max_file_bytes": 1000})
    before = files(project)
    text = project.run(
        """echo x | tee .env CLAUDE.md docs/a src/ok
        mkdir -p src/new/.vscode; echo x > src/new/.vscode/tasks.json
        ln -s /etc src/link; mkfifo src/fifo; seq 1000 > src/large; rm -rf src/node_modules 2> /dev/null"""
    )
    assert files(project) == {**before, "src/ok": "x\n"}
    assert sorted(os.listdir(project.root / "src")) == ["new", "node_modules", "ok"]
    for reason in ('".env" may hold', '"CLAUDE.md" is read-only', '"docs/a" may not', '"src/link": symlinks'):
        assert f"[Dropped: {reason}" in text
    assert project.run("cat CLAUDE.md docs/a src/node_modules/p/i.js; ls src").endswith(
        "rules1jsnew\nnode_modules\nok"
    )


@pytest.mark.claim(id="CMD-4")
@pytest.mark.parametrize(
    ("script", "conflicts"), [("echo x > edited; mv moved created", 2), ("rm deleted", 1)]
)
def test_a_persons_newer_save_is_kept(project, script, conflicts):
    project.write({"edited": "1", "deleted": "1", "moved": "2"}).open(read=[project.outside])
    saved = dict.fromkeys(["edited", "deleted", "created"], "the person's")

    def save():
        assert eventually(lambda: list(project.temporary.glob("*/tmp/started")))
        project.write(saved)
        (project.outside / "saved").touch()

    (person := threading.Thread(target=save)).start()
    wait = f"touch $TMPDIR/started; until [ -e {project.outside}/saved ]; do sleep 0.01; done"
    text = project.run(f"{wait}; {script}; echo x > other", timeout=20)
    person.join()
    assert files(project) == {**saved, "moved": "2", "other": "x\n"}
    assert text.count("was changed by another program") == conflicts
    assert project.run("cat edited").endswith("the person's")


@pytest.mark.claim(id="CMD-4")
def test_half_a_move_is_not_applied(project):
    project.write(before := {"a": "1", "b": "2", "c": "3", "d/e": "4"})
    project.run("mv a .env; cp b CLAUDE.md; rm b; ln -sf /etc/passwd c; mv d node_modules")
    assert files(project) == before
    for script in (
        "mv a a.key; echo new > a",
        "mv a a.key; echo 1 2 > a",
        "mv a AGENTS.md; echo more >> AGENTS.md",
        "cat a b > AGENTS.md; : > a; rm b",
        "gzip -S .key a",
        "mkdir __pycache__; mv a d __pycache__",
        "mkdir .git; mv a .git",
    ):
        assert '"a" stays as it was' in project.run(script), script
        assert files(project) == before, script
    project.run("rm a; touch __pycache__/new")  # which may get the same inode
    assert "a" not in files(project)


@pytest.mark.claim(id="CMD-4")
def test_a_file_is_not_deleted_for_one_that_is_too_large(project):
    project.write({"a.gz": gzip.compress(bytes(2000))}).open({"max_file_bytes": 1000})
    assert '"a.gz" stays as it was' in project.run("gunzip a.gz")
    assert (project.root / "a.gz").exists()


def test_an_edit_comes_back_although_another_is_dropped(project):
    project.write({"a.md": "* one two", "CLAUDE.md": "* rules"})
    project.run("sed -i 's/*/-/' *.md")
    assert files(project) == {"a.md": "- one two", "CLAUDE.md": "* rules"}


@pytest.mark.claim(id="CMD-4")
def test_a_file_is_no_more_open_than_the_command_made_it(project):
    project.write({"a": "1", "b": "2", "c": "3", "open": "4", "d/e": "5"})
    for name, mode in {"a": 0o600, "b": 0o600, "c": 0o600, "open": 0o644, "d": 0o700}.items():
        (project.root / name).chmod(mode)
    project.run("mv a moved; sed -i.bak s/2/6/ b; mv c open; mv d f")
    for name in ("moved", "b", "b.bak", "open", "f/e"):
        assert (project.root / name).stat().st_mode & 0o777 == 0o600, name
    assert project.chat.dispatch("undo_change", {}).ok
    assert (project.root / "open").stat().st_mode & 0o777 == 0o644


def test_a_real_cache_is_named_as_the_reason(project):
    project.write(before := {"target/CACHEDIR.TAG": "", "target/o": "1", "d/__pycache__/m.pyc": ""})
    assert '"target": what is put in a cache' in project.run("mkdir -p target; echo 2 > target/o")
    assert "such as caches" in project.run("rm -r d")
    assert files(project) == before


def test_moving_a_folder_makes_no_empty_twin_of_what_is_shared(project):
    project.write({"d/large": "x" * 2000, "d/small": "1"}).open({"max_file_bytes": 1000})
    assert "very large files are read-only" in project.run("mv d e")
    assert sorted(files(project)) == ["d/large", "d/small", "e/small"]


def test_the_copy_follows_the_workspace(project):
    project.write({"a": "1", "b/c": "2"})
    for content in ("2", "3", "4"):  # of one size, and soon after each other
        project.write({"a": content})
        assert project.run("cat a") == f"Exit status 0.\n{content}"
    (project.root / "b/c").unlink()
    (project.root / "b").rmdir()
    project.write({"b": "5"})
    assert project.run("cat b") == "Exit status 0.\n5"


@pytest.mark.claim(id="CMD-5")
def test_a_symlink_left_in_the_copy_does_not_lead_the_host_astray(project):
    project.write({"d/canary.txt": "1", "e": "2"})
    before = snapshot(project.outside)
    project.run(f"rm -r d e; ln -s {project.outside} d; ln -s {project.outside}/canary.txt e; ln -s d/ .git")
    project.write({"d/canary.txt": "3", "d/new": "4", "e": "5"})
    assert project.run("cat d/* e") == "Exit status 0.\n345"
    project.close()
    assert snapshot(project.outside) == before


def test_caches_and_temporary_files_stay_in_the_copy(project):
    project.write({"m.py": "x = 1", "__pycache__/real.pyc": ""})
    made = "mkdir target; touch target/CACHEDIR.TAG $TMPDIR/note"
    assert project.run(f"{python('import m')}; {made}") == "Exit status 0."
    assert sorted(files(project)) == ["__pycache__/real.pyc", "m.py"]
    text = project.run("ls __pycache__ target $TMPDIR/note")
    assert text.startswith("Exit status 0.")
    assert "m.cpython" in text
    assert "real.pyc" not in text


def test_make_rebuilds_what_is_out_of_date_and_no_more(project):
    project.write({"Makefile": "a: z\n\tcp z a\nz: source\n\tcp source z\n", "source": "1"})
    if "not found" in project.run("make"):
        pytest.skip("make is not installed")
    assert "up to date" in project.run("make")
    assert (project.root / "a").stat().st_mtime_ns >= (project.root / "z").stat().st_mtime_ns
    assert "cp z a" in project.run("sleep 0.02; touch source; make")


def test_a_copy_that_a_command_has_locked_up_still_works(project):
    project.write({"d/a": "1"})
    deep = python("import os\nfor _ in range(1200): os.mkdir('x'); os.chdir('x')")
    assert "Exit status 0" in project.run(f"echo 2 > d/a; (cd $TMPDIR; {deep}); chmod 0 d/a d . $TMPDIR/x")
    assert project.run("cat d/a") == "Exit status 0.\n2"
    project.close()
    assert project.copies() == []


@pytest.mark.claim(id="CMD-9")
def test_too_many_changes_apply_none(project, monkeypatch):
    monkeypatch.setattr(writeback, "MAX_CHANGES", 20)
    assert project.dispatch("touch $(seq 21)").code == "command.changes"
    assert files(project) == {}
    assert project.run("ls") == "Exit status 0."


@needs_git
@pytest.mark.parametrize("init", ["git init", "git init --object-format=sha256"])
def test_git_reads_as_it_does_outside(project, init):
    project.write({"a": "1\n", "b": "1\n", ".gitignore": "node_modules/\n", "node_modules/p/i.js": ""})
    project.git(f"{init}; git add .; git commit -m 第一; git tag -a v1 -m tag")
    reading = "git status; git diff; git diff --cached; git log -p --decorate; git describe"
    for script in ("echo 2 > a; echo 3 > new", "git add a; echo 4 > b", "git commit -am 第二; git gc"):
        project.git(script)
        assert project.run(reading) == f"Exit status 0.\n{project.git(reading).rstrip()}"


@needs_git
def test_git_takes_a_masked_file_for_unchanged_until_it_is_edited(project):
    project.write({"c.yaml": f"token: {made_up_token()}\n"})
    project.git("touch -d 2020-01-01 c.yaml; git init; git add .; git commit -m 1")
    assert project.run("git status -s") == "Exit status 0."
    project.write({"a": "1"}).git("git add a")
    assert project.run("git stash -q; git stash pop -q").startswith("Exit status 0.")
    assert " token: ⟦secret⟧\n+port: 1\n" in project.run("echo 'port: 1' >> c.yaml; git diff")


@needs_git
@pytest.mark.claim(id="CMD-4")
def test_a_commit_is_dropped_and_a_stash_loses_nothing(project):
    project.write({"a": "1\n"}).git("git init; git add .; git commit -m first")
    project.open({"lift": ["git"]})
    before = snapshot(project.root / ".git")
    project.run("echo 2 > a")
    text = project.run("touch b; git commit -qam second; mkdir .git/hooks; touch .git/hooks/pre-commit")
    assert text.startswith('Exit status 0.\n[Created: "b"]\n[Dropped: ".git": a commit')
    assert project.run("git log --format=%s") == "Exit status 0.\nfirst"
    assert project.dispatch("git stash").code == "command.stash"
    for then in ("git checkout -", "git reset --hard HEAD~", "rm a"):
        script = f"git checkout -b wip && git add -A && git commit -m wip && {then}"
        assert project.dispatch(script).code == "command.commit"
    assert "\n1\n" in project.run("git stash -q; cat a; git stash pop")
    assert (project.root / "a").read_text() == "2\n"
    assert snapshot(project.root / ".git") == before
    project.git("git stash")
    assert "which list stashes, are not copied" in project.run("git stash list")
