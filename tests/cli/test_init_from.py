"""`safetools init --from`"""

import json
import os
import random
import tomllib
import uuid

import pytest
from click.testing import CliRunner

from fuzz.text import credentials
from safetools import load_policy
from safetools.cli import main
from safetools.policy.load import Policy
from testbed import servers

FILESYSTEM = ["npx", "-y", "@modelcontextprotocol/server-filesystem@2026.8.31", "/home/ann/My Documents/合同"]


@pytest.fixture
def init(tmp_path):
    """Gives the servers of the new policy, and all that was written and printed."""

    def init(config, encoding="utf-8", status=0):
        text = config if isinstance(config, str) else json.dumps({"mcpServers": config})
        (tmp_path / "client.json").write_bytes(text.encode(encoding))
        policy = tmp_path / "safetools.toml"
        policy.unlink(missing_ok=True)
        done = CliRunner().invoke(main, ["init", str(policy), "--from", str(tmp_path / "client.json")])
        assert (done.exit_code, policy.exists()) == (status, not status), done.output
        if status:
            return {}, done.output
        assert Policy(policy).sections
        return tomllib.loads(policy.read_text("utf-8"))["servers"], policy.read_text("utf-8") + done.output

    return init


def test_the_policy_runs_once_its_variables_are_set(init, tmp_path, monkeypatch):
    program, *args = servers.command(tmp_path)
    secret = os.urandom(8).hex()
    _, said = init({"my crm": {"command": program, "args": args, "env": {"CRM_KEY": secret, "DEBUG": True}}})
    assert "Set CRM_KEY to" in said
    monkeypatch.setenv("CRM_KEY", secret)
    monkeypatch.setenv("HOME", str(tmp_path))
    with load_policy(tmp_path / "safetools.toml") as registry:
        seen = json.loads(servers.inside(registry.call("my_crm_act", {"run": ["env"]})))
    assert (seen["CRM_KEY"], seen["DEBUG"], seen["PATH"]) == ("⟦secret⟧", "true", os.environ["PATH"])


@pytest.mark.parametrize(
    "command",
    [
        FILESYSTEM,
        ["uvx", "mcp-server-time==2026.10.19", "--local-timezone=Asia/Shanghai"],
        ["docker", "run", "-i", "--rm", "-e", "GITHUB_PERSONAL_ACCESS_TOKEN", "ghcr.io/github/mcp:v1.2"],
        ["npx", "mcp-remote", "https://mcp.example.org:8443/v1/mcp", "--port", "8080"],
        ["node", "C:\\Users\\ann\\sqlite3\\index.js"],
    ],
)
def test_an_ordinary_command_is_kept(init, command):
    assert init({"a": {"command": command[0], "args": command[1:]}})[0]["a"]["command"] == command


@pytest.mark.claim(id="SRV-12")
def test_no_secret_is_copied_or_printed(init):
    rng = random.Random(0)
    randoms = [
        *credentials.tokens(rng).values(),
        str(uuid.UUID(int=rng.getrandbits(128))),
        rng.randbytes(8).hex(),
        "aB3x-K9mQ-7zP2-wL5n",
    ]
    word = "opensesame"
    places = [
        {"command": "a", "env": {"ANY": word}},
        {"command": "a", "args": ["--password", word]},
        {"command": "a", "args": ["--api-key", f"-My{word}", f"-pMy{word}", "api_key", word]},
        {"command": "a", "args": [f"--api-key={word}", "-e", f"DB_PASS={word}", "-p", word]},
        {"command": "a", "args": ["--header", f"Authorization: Bearer {word}", f"X-Key:{word}"]},
        {
            "command": "a",
            "args": [f"postgresql://ann:{word}@db/crm", f"ann:{word}@db", json.dumps({"k": word})],
        },
        {"command": "a", "args": [word], "env": {"KEY": word}},
        {"command": "sh", "args": ["-c", f"KEY={word} crm", f"crm --token {word}"]},
        {"command": f"crm --token {word}"},
        {
            "url": f"https://example.org/mcp?k={word}",
            "headers": {"Authorization": f"Bearer {word}", "A": word},
        },
        {"url": f"https://ann:{word}@example.org/mcp"},
        *({"command": "a", "args": [each]} for each in randoms),
        *({"url": f"https://example.org/s/{each}/mcp"} for each in randoms),
    ]
    found, said = init({f"s{n}": place for n, place in enumerate(places)})
    assert len(found) == len(places)
    assert [each for each in (word, *randoms) if each in said] == []
    assert found["s9"]["headers"]["Authorization"] == "Bearer ${S9_AUTHORIZATION}"


def test_two_servers_keep_their_own_names_and_values(init):
    first, second = ({"command": "a", "env": {"KEY": value}} for value in ("first", "second"))
    found, _ = init({"高德": first, "百度": second, "a.b": {"command": "a", "env": {"K": "${env:MINE}"}}})
    assert [found[name]["env"]["KEY"] for name in ("server", "server2")] == ["${KEY}", "${SERVER2_KEY}"]
    assert found["a_b"]["env"]["K"] == "${MINE}"


def test_what_is_left_out_is_said_and_a_name_cannot_add_a_key(init):
    hostile = 'x"]\neffects = []\n#\x1b'
    found, said = init(
        {
            hostile: {"command": "a", "cwd": hostile, "disabledTools": ["delete"]},
            "off": {"command": "a", "disabled": True},
            "old": {"type": "sse", "url": "https://example.org/sse"},
            "empty": None,
        }
    )
    [server] = found.values()
    assert (server["cwd"], "effects" in server, "\x1b" in said) == (hostile, False, False)
    assert (said.count("Left out"), "disabledTools was not carried over" in said) == (3, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_save_it(init, encoding):
    text = '{ // 注\r\n "servers": {/**/"a": {"url": "https://example.org/a", }, "b": {"command": "书"},},}'
    found, _ = init(text, encoding)
    assert (found["a"]["url"], found["b"]["command"]) == ("https://example.org/a", ["书"])


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        ('{"mcpServers": {"高德": {}}}', "gbk", "not UTF-8"),
        ('{\n"mcpServers": {', "utf-8", "line 2"),
        ("[]", "utf-8", 'no "mcpServers"'),
        ('{"mcpServers": {}}', "utf-8", "no server that can be used"),
    ],
)
def test_a_file_that_cannot_be_used_names_the_cause(init, text, encoding, message):
    assert message in init(text, encoding, status=2)[1]
