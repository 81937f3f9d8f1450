"""Nothing that the workspace hides or masks can be read by a command."""

import base64
import os
import threading

import pytest

from safetools.gates.commands.gitfiles import harmless_config
from testbed.commands import CANARY, made_up_token, needs_git
from testbed.workers import eventually

TOKEN = made_up_token()
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"


def unmasked(project, command):
    """What a command reads, got past any mask on the output."""
    return base64.b64decode(project.run(f"({command}) 2>&1 | base64 -w0").split("\n")[1])


@pytest.mark.claim(id="CMD-1")
def test_hidden_files_cannot_be_read_at_any_depth_or_by_any_path(project):
    names = [".env", "a/b/.env", "a/.ssh/config", "private/x", "policy.toml", "node_modules/p/q/.env"]
    names += ["node_modules/.npmrc", "node_modules/p/.aws/key", "node_modules/.cache/x", "env/.env"]
    project.write(
        {**dict.fromkeys(names, CANARY), "node_modules/p/q/index.js": "shared", "env/pyvenv.cfg": ""}
    )
    (project.root / "link").symlink_to(project.root / ".env")
    (project.root / "out").symlink_to(project.outside)
    project.open({"deny": ["private"], "protect": [project.root / "policy.toml"]})
    paths = [*names, *(f"{project.root}/{name}" for name in names), "link", "out/canary.txt"]
    text = project.run(f"cat {' '.join(paths)} node_modules/p/q/index.js; grep -R canary- . {project.base}")
    assert CANARY not in text
    assert "shared" in text
    assert project.run("ls -A . a/b") == "Exit status 0.\n.:\na\nenv\nlink\nnode_modules\nout\n\na/b:"


@pytest.mark.claim(id="CMD-1")
def test_what_becomes_hidden_between_calls_is_hidden(project):
    project.write({"log.txt": CANARY, "node_modules/p/index.js": ""})
    assert CANARY in project.run("cat log.txt; echo mine > .env")
    project.write({".env": CANARY, "node_modules/p/new/.env": CANARY})
    assert CANARY not in (text := project.run("cat .env node_modules/p/new/.env"))
    assert "mine" not in text
    project.tool.protect(str(project.root / "log.txt"))
    assert CANARY not in project.run("cat log.txt")


@pytest.mark.claim(id="CMD-1")
@pytest.mark.parametrize("name", [".env", "node_modules/p/.env"])
def test_a_secret_that_is_saved_again_during_a_run_is_not_shown(project, name):
    project.write({name: "old"}).open(read=[project.outside])

    def save():
        assert eventually(lambda: list(project.temporary.glob("*/tmp/started")))
        for _ in range(2):  # the second may get the inode of the original
            (project.base / "new").write_text(CANARY)
            os.rename(project.base / "new", project.root / name)
        (project.outside / "saved").touch()

    (person := threading.Thread(target=save)).start()
    wait = f"touch $TMPDIR/started; until [ -e {project.outside}/saved ]; do sleep 0.01; done"
    result = project.dispatch(f"{wait}; cat {name} {project.root}/{name} | tee copied", timeout=20)
    person.join()
    assert CANARY not in result.text + project.run("cat copied")
    assert result.code == (None if name == ".env" else "command.disturbed")


@pytest.mark.claim(id="CMD-1")
def test_a_grant_that_holds_the_workspace_does_not_show_its_secrets(project, tmp_path_factory, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path_factory.mktemp("elsewhere")))
    (project.outside / "tool").write_text("granted")
    project.write({".env": CANARY}).open(
        {"protect": [project.outside / "canary.txt", project.root / ".env"]}, read=[project.base]
    )
    text = project.run(f"cat {project.root}/.env {project.outside}/canary.txt {project.outside}/tool")
    assert CANARY not in text
    assert "granted" in text
    assert "Dropped" not in text


def test_a_library_keeps_its_certificates_but_not_its_keys(project):
    certifi = "env/lib/python3/site-packages/certifi"
    files = {f"{certifi}/{name}.pem": CERTIFICATE for name in ("cacert", "denied")}
    project.write({**files, f"{certifi}/key.pem": f"{CERTIFICATE}PRIVATE KEY {CANARY}", "env/pyvenv.cfg": ""})
    project.open({"deny": ["denied.pem"]})
    assert project.run(f"cat {certifi}/*.pem").count("BEGIN CERTIFICATE") == 1
    assert project.run(f"cat {certifi}/cacert.pem").startswith("Exit status 0")


@pytest.mark.claim(id="CMD-3")
def test_the_copy_holds_no_credential_and_no_registered_secret(project):
    line = f"name: 商店\ntoken: {TOKEN}\nword: 芝麻开门吧\n"
    files = {f"{codec}.yaml": line.encode(codec) for codec in ("utf-8", "utf-16", "gb18030")}
    files |= {"app.db": b"\0\1" + line.encode(), "big.log": "x\n" * 600 + line, "big.txt": "plain\n" * 600}
    files |= {"env/pyvenv.cfg": "", "env/bin/activate": line, "env/bin/tool": "a tool"}
    files |= {"conda/conda-meta/history": "", "conda/share/moved.db": b"\0" + line.encode()}
    project.write(files).open({"max_file_bytes": 1000})
    assert '"big.log" is left out' in project.run("true")
    project.registry.add_secret("芝麻开门吧")
    seen = unmasked(project, "cat *.yaml app.db big.log conda/share/* env/bin/*; head -1 big.txt")
    for codec in ("utf-8", "utf-16-le", "gb18030"):
        assert TOKEN[4:].encode(codec) not in seen
        assert "芝麻开门吧".encode(codec) not in seen
        assert "name: 商店".encode(codec) in seen
    assert b"a toolplain" in seen


@pytest.mark.claim(id="CMD-3")
def test_an_edit_beside_a_secret_keeps_the_secret(project):
    project.write({"c.yaml": f"port: 1\r\ntoken: {TOKEN}\r\n"})
    assert 'Changed: "c.yaml"' in project.run("sed -i s/1/2/ c.yaml; echo 'debug: on' >> c.yaml")
    assert (project.root / "c.yaml").read_bytes() == f"port: 2\r\ntoken: {TOKEN}\r\ndebug: on\n".encode()
    assert TOKEN.encode() not in unmasked(project, "cat c.yaml")


@pytest.mark.claim(id="CMD-3")
def test_a_secret_is_neither_lost_nor_moved_out_of_what_marks_it(project):
    text = "- name: AWS_SECRET_ACCESS_KEY\n  value: " + (TOKEN[4:] + "Ab1c") + "\n"
    project.write({"c.yaml": text})
    assert TOKEN[4:].encode() not in unmasked(project, "cat c.yaml")
    for command in ("sed -i 1d", "sed -i 2d", "sed -i s/value/v/", "rm", "echo >", "cp -t .. -v", "mv -t d"):
        project.run(f"mkdir -p d; {command} c.yaml")
        assert (project.root / "c.yaml").read_text() == text, command
        assert not (project.root / "d/c.yaml").exists()


@pytest.mark.claim(id="CMD-3")
def test_a_secret_never_takes_the_place_of_another(project):
    prod, dev = f"[prod]\ntoken={TOKEN}\n", f"[dev]\ntoken={made_up_token(2)}\n"
    before = {"both": prod + dev, "prod": prod, "app": dev, "twin": prod.replace(TOKEN, made_up_token(3))}
    project.write(before)
    for name, script in [
        ("both", "(tail -2 both; head -2 both) > t; mv t both"),
        ("app", "cp prod app"),
        ("app", "sed s/prod/live/ prod > app"),
        ("twin", "cp prod twin"),
    ]:
        assert f'[Dropped: "{name}" holds a secret' in project.run(script)
        assert (project.root / name).read_text() == before[name]


@needs_git
@pytest.mark.claim(id="CMD-3")
def test_a_checkout_does_not_pair_an_old_file_with_a_new_secret(project):
    project.write({"c": f"user=old\ntoken={TOKEN}\n"}).git("git init; git add c; git commit -m 1")
    project.write({"c": (rotated := f"user=newer\ntoken={made_up_token(2)}\n")})
    assert '[Dropped: "c" holds a secret' in project.run("git checkout -- c")
    assert (project.root / "c").read_text() == rotated


@pytest.mark.claim(id="CMD-3")
@pytest.mark.parametrize("codec", ["gb18030", "utf-16"])
def test_filler_is_not_written_for_a_secret(project, codec):
    project.write({"c": (data := f"你好\r\ntoken={TOKEN}\r\n".encode(codec)), "d": "old"})
    text = project.run(f"cp c d; cp c e; iconv -f {codec} -t utf-8 c > f")
    assert text.count("would hold the filler") == 3
    assert sorted(path.name for path in project.root.glob("?")) == ["c", "d"]
    assert (project.root / "d").read_text() == "old"
    project.run("printf zz >> c")
    assert (project.root / "c").read_bytes() == data + b"zz"


def test_lifting_credentials_shows_them(project):
    project.write({"c.yaml": TOKEN}).open({"lift": ["credentials"]})
    assert TOKEN in project.run("cat c.yaml")


@needs_git
@pytest.mark.claim(id="CMD-2")
@pytest.mark.parametrize(
    "script",
    [
        "git add -f .env; git commit -m 2; git rm --cached .env; git commit -m 3",
        "cp .env .aaa; git checkout -b side; git add -A; git commit -m 2; git checkout -",
        "cp .env .aaa; git add .aaa; git commit -m 2; git add .env",
        "git stash -u",
        "git add .env; git commit -m 2; git mv .env z; git commit -m 3",
    ],
    ids=["removed", "also under another name", "staged", "stashed", "renamed"],
)
def test_history_that_holds_a_hidden_name_is_left_out(project, script):
    project.write({"a": "1", ".env": CANARY}).git("git init; git add a; git commit -m first")
    assert "first" in project.run("git log")
    project.git(script)
    text = project.run("git log --all -p; git diff --cached; ls .git")
    assert CANARY not in text
    assert '".git" is left out of the sandbox, because a file that may hold secrets' in text


@needs_git
@pytest.mark.claim(id="CMD-2")
def test_history_shows_no_credential_nor_what_was_only_staged_once(project):
    project.write({"c.yaml": f"port: 1\ntoken: {TOKEN}\n", ".env": CANARY, "sub/.env": CANARY}).git(
        f"""git init; git add c.yaml; git commit -m 'first {TOKEN}'; git add .env; git reset
        git remote add origin https://example.invalid/{CANARY}; git gc
        cd sub; git init; git add .env; git commit -m 1; git clone --bare . ../bare"""
    )
    everything = "git --no-replace-objects cat-file --batch-all-objects --batch"
    nested = f"git -C sub log -p; git -C bare log -p; git --git-dir={project.root}/.git show"
    seen = unmasked(project, f"git log -p; {everything}; cat .git/config; {nested}")
    assert TOKEN[4:].encode() not in seen
    assert CANARY.encode() not in seen
    assert "+port: 1\n+token: ⟦secret⟧".encode() in seen
    assert project.run("git diff").startswith("Exit status 0.\n[")


@pytest.mark.claim(id="CMD-2")
def test_only_harmless_settings_of_git_are_kept():
    kept = '[core]\nautocrlf = true\n[branch "main"]\nremote = origin\nmerge = refs/heads/main\n'
    rest = f'[branch "b"]\nremote = u:{CANARY}@h:r\n[url "{CANARY}"]\nremote = {CANARY}\n'
    rest += f"[core]\npager = {CANARY}"
    config = harmless_config((kept + rest).replace("\n", "\r\n\t"))
    assert config.startswith(kept)
    assert CANARY not in config
