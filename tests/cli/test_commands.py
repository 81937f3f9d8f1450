import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from safetools.cli import call, main
from testbed.toys import read_log

SUM = '{"name": "calculator", "arguments": {"expression": "（1+2）×3"}}'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    project = tmp_path / "deep" / "project"
    (project / "work").mkdir(parents=True)
    monkeypatch.chdir(project)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return project


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def pipe(data, *arguments, **env):
    command = [sys.executable, "-m", "safetools", "call", *arguments]
    return subprocess.run(command, input=data, capture_output=True, env={**os.environ, **env})


def test_one_call_and_its_exit_status():
    done = run("call", "calculator", '{"expression": "0.1+0.2"}')
    assert (done.exit_code, done.stdout) == (0, "0.3\n")
    refused = run("call", "--json", "calculator", '{"expression": "1/0"}')
    assert refused.exit_code == 1
    assert json.loads(refused.stdout)["code"].startswith("expr.")


@pytest.mark.parametrize(
    "arguments",
    [
        ("call", "--policy", "none.toml", "x"),
        ("explain", "--policy", "."),
        ("nope",),
        ("chat",),
        ("init", "work"),
    ],
)
def test_wrong_usage_is_status_2(arguments):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Error: " in result.stderr


@pytest.mark.claim(id="POLICY-1")
def test_a_policy_in_the_current_folder_is_not_picked_up(folder):
    (folder / "safetools.toml").write_text('[files]\nroot = "."')
    result = run("call", "list_files", "{}")
    assert result.stdout.startswith("Error [call.unknown_tool]")
    assert "Without --policy" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_of_calls_however_they_were_saved(encoding):
    done = pipe(f"{SUM}\r\n\r\n \n{SUM}".encode(encoding))
    assert (done.returncode, done.stdout, done.stderr) == (0, b"9\n9\n", b"")


def test_a_bad_line_is_reported_and_logged_and_the_rest_still_run(folder):
    (folder / "p.toml").write_text('[calculator]\n[log]\npath = "log"')
    lines = [
        b"{",
        SUM.encode("gbk"),
        b"[1]",
        b'{"name": "calculator", "args": {}}',
        b"x" * (call.MAX_LINE + 9),
    ]
    done = pipe(b"\n".join([*lines, SUM.encode()]), "--policy", "p.toml")
    expected = [
        "1 is not valid JSON",
        "2 is not UTF-8",
        "3 must be",
        "4 has the key 'args'",
        "5 is over the",
        "9",
    ]
    assert done.returncode == 1
    assert all(part in line for part, line in zip(expected, done.stdout.decode().splitlines(), strict=True))
    assert [line.get("decision") for line in read_log(folder / "log")] == [*["refused"] * 5, "allowed", None]


def test_lines_are_one_conversation_and_verbose_names_the_setting(folder, canary):
    fetch = f'[fetch]\nports = [{canary.port}]\nallow_networks = ["{canary.host}"]'
    (folder / "p.toml").write_text(f'[files]\nroot = "work"\n{fetch}')
    calls = [{"name": "list_files"}, {"name": "fetch_url", "arguments": {"url": canary.url()}}]
    done = pipe("\n".join(map(json.dumps, calls)).encode(), "--policy", "p.toml", "-v")
    assert b"Error [flow.approval_required]" in done.stdout
    assert b"after_private" in done.stderr
    assert b"after_private" not in done.stdout


def test_a_narrow_terminal_encoding_loses_no_result():
    done = pipe(b"", "calculator", '{"expression": "1/3"}', PYTHONIOENCODING="ascii")
    assert done.stdout.startswith(b"1/3 \\u2248 0.333")


@pytest.mark.parametrize("encoding", ["ascii", "gbk", "utf-8"])
def test_json_output_is_json_in_any_encoding(encoding):
    done = pipe(b"", "--json", "calculator", '{"expression": "😀"}', PYTHONIOENCODING=encoding)
    assert '"😀" is not arithmetic' in json.loads(done.stdout.decode(encoding))["text"]


def test_init_writes_a_safe_policy_and_never_overwrites(folder):
    assert run("init").exit_code == 0
    facts = json.loads(run("explain", "--policy", "safetools.toml", "--json").stdout)
    assert (facts["files"]["write"], facts["fetch"], facts["given_up"]) == (False, None, [])
    (folder / "safetools.toml").write_text("mine")
    assert run("init").exit_code == 2
    assert (folder / "safetools.toml").read_text() == "mine"


def test_each_commented_setting_of_init_is_a_real_one(folder):
    run("init")
    lines = (folder / "safetools.toml").read_text().splitlines()
    opened = [
        line[2:] if line.startswith("# [") or (" = " in line[:12] and line[0] == "#") else line
        for line in lines
    ]
    (folder / "all.toml").write_text("\n".join(opened))
    facts = json.loads(run("explain", "--policy", "all.toml", "--json").stdout)
    assert (facts["files"]["write"], facts["fetch"]["allow"]) == (["out/**"], ["*.python.org"])


@pytest.mark.parametrize(
    ("format", "key"),
    [("openai-chat", "function"), ("openai-responses", "parameters"), ("anthropic", "input_schema")],
)
def test_schemas(format, key):
    (schema,) = json.loads(run("schemas", "--format", format, "--strict").stdout)
    assert "expression" in json.dumps(schema[key])


LOOSE = """
tools = ["explodes:tool"]
approve = ["delete_file"]
[files]
root = "work"
write = ["out/**"]
deny = ["private/**"]
[fetch]
allow = ["*.example.org"]
after_private = "allow"
proxy = "http://me:CANARY@proxy.example.org:3128"
headers = {"https://api.example.org" = {Authorization = "CANARY"}}
[log]
path = "log"
"""


@pytest.fixture
def explain(folder):
    (folder / "p.toml").write_text(LOOSE)
    (folder / "explodes.py").write_text("raise SystemExit('imported')")
    return lambda *arguments: run("explain", "--policy", "p.toml", *arguments).stdout


def test_explain_says_what_is_permitted_and_given_up(explain, folder):
    words = " ".join(explain().split())
    for part in ("Only out/**", "private/**", "Only *.example.org", "explodes:tool", "call of delete_file"):
        assert part in words
    assert 'Gives up FLOW-1, FLOW-6, FLOW-7, by fetch.after_private = "allow"' in words
    assert "CANARY" not in words + explain("--json")
    assert not (folder / "log").exists()
    assert "Gives up  Nothing" in run("explain").stdout


@pytest.mark.parametrize(
    ("path", "read", "write"),
    [("out/a", True, True), ("a", True, False), ("out/.env", False, False), ("../x", False, False)],
)
def test_explain_one_path(explain, path, read, write):
    verdicts = json.loads(explain("--path", path, "--json"))
    assert (verdicts["read"]["allowed"], verdicts["write"]["allowed"]) == (read, write)


def test_explain_one_url_without_resolving_it(explain):
    assert "Allowed" in explain("--url", "https://docs.example.org/")
    assert "setting: allow" in explain("--url", "https://example.net/")
    assert "no [fetch] section" in run("explain", "--url", "https://example.org/").stdout


def test_a_file_that_a_users_tool_left_open_is_flushed_at_exit(tmp_path):
    source = "notes = open('notes.txt', 'w')\ndef note(text: str): return notes.write(text)"
    (tmp_path / "notebook.py").write_text(source)
    (tmp_path / "policy.toml").write_text('tools = ["notebook:note"]')
    command = [
        sys.executable,
        "-m",
        "safetools",
        "call",
        "--policy",
        "policy.toml",
        "note",
        '{"text": "kept"}',
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "notes.txt").read_text() == "kept"


def test_chinese_arguments_are_read_in_an_ascii_locale():
    command = [sys.executable, "-X", "utf8=0", "-m", "safetools", "call", "calculator"]
    arguments = '{"expression": "（１＋２）×３"}'.encode()
    done = subprocess.run([*command, arguments], env={**os.environ, "LC_ALL": "C"}, capture_output=True)
    assert done.stdout == b"9\n"
