"""`run_command` as an operator sets it up and a model reads it."""

import json
import sys
import venv

import pytest

from safetools import Agent, Budget, ConfigError, Workspace, command_tool, load_policy
from safetools.policy import explain
from safetools.policy.load import Policy
from testbed.commands import level, project, python  # noqa: F401
from testbed.model import call
from testbed.scripted import Scripted

# ruff: noqa: F811


def test_the_result_has_the_status_and_both_streams_in_order(project):
    project.write({"文档/a": "中文"})
    result = project.dispatch("cat a; echo 2 >&2; echo 3; exit 4", cwd="文档")
    assert (result.ok, result.text) == (True, "Exit status 4.\n中文2\n3")
    assert (result.details["sandbox"], result.details["status"]) == (project.level, 4)
    assert project.run(r"printf 'a\r\n'") == "Exit status 0.\na"
    assert project.run("kill -9 $$").startswith("Exit status 137.")
    assert project.chat.flow.private
    for cwd, code in [("..", "path.outside"), ("文档/a", "command.invalid"), ("none", "command.invalid")]:
        assert project.dispatch("true", cwd=cwd).code == code
    assert project.dispatch("echo \0").code == "command.invalid"


@pytest.mark.parametrize("level", ["landlock"], indirect=True)
def test_a_failure_for_want_of_a_network_says_so(project):
    assert "Commands have no network" in project.run(python("import socket; socket.socket()"))


def test_a_venv_of_any_name_comes_first_and_its_editable_install_is_the_copy(project):
    venv.create(project.root / "env", symlinks=True)
    packages = f"env/lib/python3.{sys.version_info.minor}/site-packages"
    project.write(
        {
            "src/shop.py": "N = 1",
            f"{packages}/shop.pth": f"{project.root}/src\n",
            f"{packages}/dep.py": "N = 10",
        }
    )
    text = project.run("echo 'N = 2' > src/shop.py; python -c 'import shop, dep; print(shop.N + dep.N)'")
    assert text == 'Exit status 0.\n12\n[Changed: "src/shop.py"]'


@pytest.mark.parametrize("cache", [{}, {"node_modules/.vite-temp/real": ""}], ids=["fresh", "used"])
def test_build_tools_can_keep_caches_in_a_read_only_node_modules(project, cache):
    project.write({**cache, "node_modules/vite/i.js": "js", "node_modules/vite/.env": "hidden"})
    script = "mkdir -p .vite-temp; touch .vite-temp/own; ls .vite-temp; "
    script += "echo x > vite/i.js; cat vite/.env vite/i.js"
    assert project.run(f"exec 2> /dev/null; {script}; true", cwd="node_modules") == "Exit status 0.\nown\njs"
    assert not (project.root / "node_modules/.vite-temp/own").exists()


def test_node_can_tell_its_memory_use(project):
    text = project.run("node -p 'process.memoryUsage().rss > process.memoryUsage().heapUsed'")
    if "not found" in text:
        pytest.skip("the system has no node")
    assert text == "Exit status 0.\ntrue"


def test_commands_share_the_runs_budget_of_bytes(project):
    turns = ([call("run_command", command=f"head -c 600 /dev/zero > {name}")] for name in "ab")
    Agent(Scripted(*turns), project.open().registry, budget=Budget(bytes_written=1_000)).run("go")
    assert [(project.root / name).exists() for name in "ab"] == [True, False]


def test_localhost_has_an_address(project):
    assert project.run(python("import socket; print(socket.gethostbyname('localhost'))")).endswith(
        "127.0.0.1"
    )


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_declaration_is_short(project, language):
    tool = project.open(language=language).tool
    assert tool.effects == {"private", "writes"}
    assert len(tool.description + json.dumps(tool.parameters, ensure_ascii=False)) < 1000


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sandbox": "none"}, "sandbox must be"),
        ({"read": "/opt"}, "read must be a list"),
        ({"env": {"PORT": 80}}, "env.PORT must be a string"),
        ({"env": ["HOME"]}, "env must be a table"),
        ({"disk": "lots"}, "disk must be a size"),
        ({"processes": 0}, "processes must be"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, settings, message):
    with pytest.raises(ConfigError, match=message):
        command_tool(Workspace(tmp_path), **settings)


def test_a_policy_builds_it_explains_it_and_logs_its_level(project):
    commands = f'[commands]\nsandbox = "{project.level.title()}"\n'
    commands += 'read = ["../outside"]\nenv = { KEY = "value-1" }\n'
    policy = project.write({"policy.toml": commands}).root / "policy.toml"
    with pytest.raises(ConfigError, match=r"needs a \[files\]"):
        load_policy(policy)
    policy.write_text(f'{commands}[files]\nroot = "."\n[log]\npath = "calls.jsonl"\n')
    words = " ".join(line for _, line in explain.in_words(explain.facts(Policy(policy))))
    assert f"the {project.level} level" in words
    assert str(project.outside) in words
    assert "value-1" not in words
    registry = load_policy(policy)
    text = registry.call("run_command", {"command": "ls; echo $KEY > a"})
    registry.close()
    assert text == 'Exit status 0.\n[Dropped: "a" may not be changed. This workspace is read-only.]'
    assert f'"sandbox":"{project.level}"' in (project.root / "calls.jsonl").read_text().replace(" ", "")
