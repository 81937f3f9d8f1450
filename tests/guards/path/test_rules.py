from pathlib import PurePath

import pytest

from safetools.errors import ConfigError, Refused
from safetools.guards.path import builtin
from safetools.guards.path.imports import Python
from safetools.guards.path.rules import FileSettings, Rules

SECRETS = {
    "env-files": ".env app/.env .ENV .env.local .env.production.local .env-prod .env_x .env2 .env~ prod.env "
    ".envrc #.env# .env/x .env.example.bak .e\u200cnv",
    "private-keys": "id_rsa keys/id_ed25519 id_rsa.old tls/server.key a.PEM a.p12 .gnupg/x ssh_host_rsa_key",
    "ssh": ".ssh/config home/.SSH/id_rsa.pub .ssh/.env.example .\u017fsh/x",
    "cloud-credentials": ".aws/credentials .kube/config .config/gcloud/x a/service-account.json a.tfstate "
    "a.tfstate.backup token.json prod.tfvars a.auto.tfvars.json",
    "registry-credentials": ".npmrc .pypirc .docker/config.json .cargo/credentials.toml "
    ".cache/huggingface/token",
    "git-credentials": ".git-credentials .netrc .config/gh/hosts.yml .git/config a/.git/modules/b/c/config "
    "mirror.git/config .git/worktrees/a/config.worktree .git/credentials .gitconfig .config/git/config",
    "logins": ".pgpass .streamlit/secrets.toml .claude/.credentials.json .bash_history .zsh_history "
    ".psql_history .mysql_history .sqlite_history .rediscli_history .python_history .node_repl_history "
    ".Rhistory .history .local/share/fish/fish_history .ipython/profile_default/history.sqlite",
    "secret-files": "secrets.yaml config/secrets.yml secret.yaml secrets.json secrets.prod.yaml "
    "secrets-prod.yaml prod-secrets.yml app_secrets.json "
    ".secrets.toml app.secrets.json secrets.properties .secrets/db example.com/secrets.yaml",
}
READ_ONLY = {
    "git": ".git .git/HEAD sub/.git/hooks/pre-commit .GIT/x .g\u200dit/x .gitmodules .husky/pre-push "
    "mirror.git/hooks/update",
    "ci": ".github/workflows/ci.yml .gitlab-ci.yml Jenkinsfile .circleci/config.yml",
    "shell": ".bashrc .zshenv .profile .config/fish/config.fish",
    "editor": ".vscode/tasks.json .idea/x.xml a.code-workspace",
    "agent": ".mcp.json .claude/settings.json CLAUDE.md docs/AGENTS.md .cursor/rules/a.mdc",
    "policy": "safetools.toml sub/SafeTools.toml",
    "python-cache": "__pycache__/a.pyc",
    "dependencies": "node_modules/.bin/tsc a/node_modules/b/index.js .venv/bin/python .venv-3.12/x "
    "env/pyvenv.cfg env/lib/python3.12/site-packages/a.pth lib/dist-packages/a.py env/bin/activate "
    "env/bin/activate.fish env/bin/Activate.ps1 .tox/py/x .yarn/releases/yarn.cjs .pnp.cjs",
}
ORDINARY = """
    .env.example .env.sample .env.local.example example.env env.py environment.yml .environment src/env/a.txt
    id_rsa.pub keys.py monkey keyboard.md ssh/notes.md .gitignore .gitattributes .github/CODEOWNERS git/a
    .docker/Dockerfile .config/app.toml docs/credentials.md README.md app/[...slug]/page.tsx a..b.txt 报告.txt
    src/huggingface/tokenizer.py pkg/kubeconfig/load.go app.example.env .sample.env site.git/src/config.py
    secrets.py secrets.example.yaml secrets.yaml.example secrets.schema.json chart/templates/secrets.yaml
    secrets/README.md external-secrets.yaml tokenizer.json tokens.json token_1.json keyboard.key.ts
    prod.tfvars.example example.tfvars variables.tf history.py HISTORY.md .history/a.md src/bin/activate.rs
    Lib/venv/__init__.py docs/node_modules.md notes.md.bak secrets.py~ .secrets.py.swp
    keyboard.key.old.ts id_rsa_old.pub ssh.old/a kubeconfig.old/a.go old_token.py backup/a.md a/~/b
"""
COPIES = (
    "{name}~|{name}.~2~|#{name}#|.{name}.swp|.{name}.un~|{name}.bak|{name}.BAK2|{name}.old|{name}.orig|"
    "{name}.save|{name}.1|{name}_backup|{name}.2025-01-31|{name}.bak.20250131|{name}.dpkg-old|{name}.old.bak~|"
    "{name} copy|{name} copy 2|{name} (1)|{name} - 副本|{name} - Copy (2)|Copy of {name}|old_{name}|"
    "{stem} copy{ext}|{stem} 2{ext}|{stem}(1){ext}|{stem}（1）{ext}|{stem} - 副本 (2){ext}|{stem}的副本{ext}|"
    "{stem} (another copy){ext}|{stem} (Li's conflicted copy 2025-01-31){ext}|{stem}.old{ext}|"
    "复件 {name}|{stem}_LOCAL_4242{ext}|{stem} copy{ext}.bak"
)


def each(table):
    return [(rule, path) for rule, paths in table.items() for path in paths.split()]


def rules(**settings):
    return Rules(FileSettings(**{"root": "/w/ws", "write": True, **settings}), ["/w/ws"])


DEFAULT = rules()


def verdict(judge, path, **options):
    try:
        judge.check(path, **options)
    except Refused as error:
        return error.code, error.details.get("rule")
    return None


@pytest.mark.claim(id="SECRET-1")
@pytest.mark.parametrize(("rule", "path"), each(SECRETS))
def test_secrets_are_neither_read_nor_written(rule, path):
    assert verdict(DEFAULT, path) == verdict(DEFAULT, path, write=True) == ("path.secret", rule)


@pytest.mark.claim(id="SECRET-1")
@pytest.mark.parametrize("form", COPIES.split("|"))
def test_a_copy_is_as_secret_as_its_original(form):
    def copy(path):
        path = PurePath(path)
        return str(path.with_name(form.format(name=path.name, stem=path.stem, ext=path.suffix)))

    for _, path in each(SECRETS):
        if path != ".env.example.bak":  # itself a copy, of a file that is no secret
            assert verdict(DEFAULT, copy(path))[0] == "path.secret", copy(path)
    for path in ("secrets.py", "tokenizer.json", "keyboard.key.ts", "secrets.example.yaml", "a/README.md"):
        assert verdict(DEFAULT, copy(path)) is None, copy(path)


@pytest.mark.claim(id="SECRET-1")
@pytest.mark.parametrize(
    "path",
    [
        ".ssh.bak/config",
        ".aws copy/config",
        ".docker.old/config.json",
        "a/~/token.json~",
        "old.key.bak",
        "a.key" + " (1)" * 5,
    ],
)
def test_copies_of_folders_and_names_that_look_like_marks(path):
    assert verdict(DEFAULT, path)[0] == "path.secret"


def test_copies_are_lifted_with_their_rule_and_deny_is_taken_to_the_letter():
    judge = rules(lift=["private-keys"], deny=["a.txt"])
    assert verdict(judge, "tls.key.old") is verdict(judge, "a.txt.old") is None


@pytest.mark.claim(id="SECRET-3")
@pytest.mark.parametrize(("rule", "path"), each(READ_ONLY))
def test_what_programs_obey_is_read_only(rule, path):
    assert verdict(DEFAULT, path) is None
    assert verdict(DEFAULT, path, write=True) == ("path.read_only", rule)


@pytest.mark.parametrize("path", ORDINARY.split())
def test_ordinary_names_pass(path):
    assert DEFAULT.check(path) == DEFAULT.check(path, write=True) == tuple(path.split("/"))


@pytest.mark.parametrize("rule", [*builtin.SECRETS, *builtin.READ_ONLY])
def test_lifting_a_rule_lifts_that_rule_alone(rule):
    lifted = rules(lift=[rule])
    for other, paths in {**SECRETS, **READ_ONLY}.items():
        assert (verdict(lifted, paths.split()[0], write=True) is None) == (other == rule)


def test_details_name_the_rule_and_the_message_does_not():
    with pytest.raises(Refused) as caught:
        DEFAULT.check("a/.env.prod")
    expected = {"path": "a/.env.prod", "rule": "env-files", "setting": "lift", "pattern": ".env[._~0-9-]*"}
    assert caught.value.details == expected
    assert caught.value.message == (
        '"a/.env.prod" may hold secrets, so it cannot be read or changed. '
        "Carry on without it, or ask the user."
    )
    with pytest.raises(Refused) as caught:
        DEFAULT.check(".git/x", write=True)
    assert caught.value.details == {"path": ".git/x", "rule": "git", "setting": "lift", "pattern": ".git"}
    assert "other programs run or obey it" in caught.value.message


@pytest.mark.claim(id="SECRET-1")
def test_deny_adds_to_the_secrets_and_cannot_take_from_them():
    judge = rules(deny=["Private/**", "!private/open.md", "café*", "vault/", "!*.txt", "!.env"])
    for path in ("private/a", "PRIVATE/a/b", "CAFE\u0301.md", "vault/", "x/vault/a.txt", "a\nb/café"):
        assert verdict(judge, path) == verdict(judge, path, write=True) == ("path.denied", "deny"), path
    for path in ("private/open.md", "x/private/a", "vault", "café.txt"):
        assert verdict(judge, path) is None
    assert verdict(judge, ".env") == ("path.secret", "env-files")


@pytest.mark.claim(id="SECRET-5")
def test_write_patterns_only_narrow():
    judge = rules(write=["out/**", "*.ini", "!out/keep/", "Docs/", "!docs/index.md"])
    for path in ("out/a", "out/a/b", "x/APP.INI", "docs/a.md", "out/a/"):
        assert verdict(judge, path, write=True) is None, path
    for path in ("a", "out", "out/", "x/out/a", "out/keep/a", "docs/index.md", "out/../a", "."):
        assert verdict(judge, path, write=True) == ("path.not_writable", "write"), path
    assert verdict(judge, "out/.git/x", write=True) == ("path.read_only", "git")


@pytest.mark.claim(id="SECRET-5")
@pytest.mark.parametrize(
    ("write", "path", "advice"),
    [
        (False, "a", "This workspace is read-only."),
        ([], "a", "This workspace is read-only."),
        (["x/**"], ".", "Name something inside the workspace."),
        (True, ".", "Name something inside the workspace."),
        (["x/**", "*.y"], "a", "Use a path that matches: x/**, *.y"),
    ],
)
def test_a_refused_write_says_what_is_allowed(write, path, advice):
    with pytest.raises(Refused) as caught:
        rules(write=write).check(path, write=True)
    assert caught.value.message == f'"{path}" may not be changed. {advice}'
    assert caught.value.details["setting"] == "write"


@pytest.mark.claim(id="SECRET-2")
def test_protected_paths():
    judge = rules(protect=["/w/ws/logs/Calls[1].jsonl", "/elsewhere/a", "/w/ws/keep"], lift=builtin.NAMES)
    for path in ("logs/calls[1].jsonl", "/w/ws/LOGS/CALLS[1].jsonl", "keep/a"):
        assert verdict(judge, path) == ("path.secret", "protect")
    assert verdict(judge, "logs", write=True) == ("path.read_only", "protect")
    for path in ("logs/other", "log", "a", "keeper"):
        assert verdict(judge, path, write=True) is None
    with pytest.raises(ConfigError, match="whole root"):
        rules(protect=["/w"])


def test_a_spelling_above_the_root_is_outside():
    assert verdict(DEFAULT, "a/../../ws/a") == ("path.outside", None)


ON_PATH = Python(environment=(("w", "ws", "venv"),), entries=(("w", "ws"), ("w", "ws", "lib.zip"), ("usr",)))


@pytest.mark.claim(id="SECRET-4")
@pytest.mark.parametrize(
    "path",
    """re2.py RE2.PY re2.pyc a.pth re2.abi3.so a-b.py re2/__init__.py backports/zstd.py a/b-c/0001.py
    a-b/__init__.py a.dist-info/entry_points.txt a.egg-info/x lib.zip""".split(),  # noqa: SIM905
)
def test_what_the_host_could_import_is_read_only(path):
    assert verdict(DEFAULT, path, write=True, python=ON_PATH) == ("path.read_only", "python-modules")
    assert verdict(DEFAULT, path, python=ON_PATH) is None
    assert verdict(rules(lift=["python-modules"]), path, write=True, python=ON_PATH) is None


@pytest.mark.parametrize(
    "path", ["a.md", "pkg/data.json", "my-scripts/a.py", "a-b/c/__init__.py", "lib.zip/"]
)
def test_honest_work_goes_on_under_sys_path(path):
    assert verdict(DEFAULT, path, write=True, python=ON_PATH) is None


@pytest.mark.claim(id="SECRET-4")
def test_the_environment_is_read_only():
    assert verdict(rules(lift=["dependencies"]), "venv/pyvenv.cfg", write=True, python=ON_PATH) == (
        "path.read_only",
        "python-environment",
    )
    lifted = rules(lift=["python-environment", "dependencies"])
    assert verdict(lifted, "venv/pyvenv.cfg", write=True, python=ON_PATH) is None
    assert verdict(lifted, "venv/a.py", write=True, python=ON_PATH) == ("path.read_only", "python-modules")


@pytest.mark.claim(id="SECRET-4")
def test_a_root_below_sys_path_is_importable_only_as_a_package():
    below = Python(entries=(("w",),))
    assert verdict(DEFAULT, "a.py", write=True, python=below) is None
    assert verdict(DEFAULT, "__init__.py", write=True, python=below) == ("path.read_only", "python-modules")
    package = below._replace(packages=(("w", "ws"),))
    assert verdict(DEFAULT, "a.py", write=True, python=package) == ("path.read_only", "python-modules")
    assert verdict(DEFAULT, "a.txt", write=True, python=package) is None


@pytest.mark.claim(id="SECRET-4")
def test_a_link_may_not_take_a_name_that_programs_look_into():
    python = Python(entries=(("w", "ws", "src"), ("w", "ws", "x-y", "lib")))
    judge = rules(deny=["vault/"])
    judge.check_new_link("p", ("latest",), python)
    for parts, rule in [(("src", "re2"), "python-modules"), (("x-y",), "python-modules"),
                        (("a", ".GitHub"), "links"), (("vault",), "deny")]:  # fmt: skip
        with pytest.raises(Refused) as caught:
            judge.check_new_link("p", parts, python)
        assert (caught.value.details["rule"], caught.value.details["path"]) == (rule, "/".join(parts))


OBEYED = "is read-only, because other programs run or obey it. Write somewhere else"
IMPORTED = (
    "is read-only, because the program that runs you could import it. "
    'Put a new script in a folder such as "my-scripts/"'
)


@pytest.mark.parametrize(
    ("path", "says", "details"),
    [
        ("a/Hid", "is off limits, so it cannot be read or changed", ("deny", "deny", "hid")),
        ("logs/x", "may hold secrets, so it cannot be read or changed", ("protect", "protect")),
        ("logs", OBEYED, ("protect", "protect")),
        ("venv/A", OBEYED, ("python-environment", "lift")),
        ("a/B.py", IMPORTED, ("python-modules", "lift")),
        ("a/no", "may not be changed. Use a path that matches: *, !no", ("write", "write")),
    ],
)
def test_each_refusal_in_full(path, says, details):
    judge = rules(write=["*", "!no"], deny=["Hid"], protect=["/w/ws/logs/x"])
    with pytest.raises(Refused) as caught:
        judge.check(f"./{path}", write=True, python=ON_PATH)
    endings = ("", ". Carry on without it, or ask the user.", ", or show the user the change to make.")
    assert caught.value.message in [f'"./{path}" {says}{ending}' for ending in endings]
    keys = ("path", "rule", "setting", "pattern")
    assert caught.value.details == dict(zip(keys, (path, *details), strict=False))


@pytest.mark.claim(id="FILE-4")
def test_the_size_limit():
    DEFAULT.check_size("a", 10_000_000)
    with pytest.raises(Refused, match="10,000,001 bytes") as caught:
        DEFAULT.check_size("a", 10_000_001)
    assert (caught.value.code, caught.value.details) == ("file.too_large", {"setting": "max_file_bytes"})


@pytest.mark.parametrize(
    "wrong",
    [
        {"root": ""},
        {"write": "out/**"},
        {"write": 1},
        {"write": ["../out"]},
        {"deny": ".env"},
        {"deny": ["./private"]},
        {"deny": ["a//b"]},
        {"deny": [" a"]},
        {"deny": ["#a"]},
        {"deny": ["a["]},
        {"deny": ["private\\notes.txt"]},
        {"deny": ["*.{csv,tsv}"]},
        {"lift": ["everything"]},
        {"lift": "git"},
        {"protect": "/a"},
        {"protect": [1]},
        {"max_file_bytes": 0},
        {"timeout": 0},
    ],
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(ConfigError, match=rf"^(In |each entry of )?{next(iter(wrong))}[ ,]"):
        rules(**wrong)


def test_a_mistaken_pattern_is_quoted_with_what_is_expected():
    with pytest.raises(ConfigError) as caught:
        rules(deny=["./a"])
    assert str(caught.value).startswith(
        'each entry of deny must be a gitignore pattern such as "out/**", with no ./, ../, {a,b} or Windows '
        "backslash, not './a'"
    )


def test_settings_keep_no_list_that_the_caller_could_change():
    made = FileSettings(PurePath("/w"), ["a"], ["b"], ["git"], [PurePath("/c")], 5, 2)
    assert vars(made) == {
        "root": "/w", "write": ("a",), "deny": ("b",), "lift": ("git",), "protect": ("/c",),
        "max_file_bytes": 5, "timeout": 2, "private": True, "undo": True, "quota": 10**9,
    }  # fmt: skip


def test_escapes_in_patterns_are_allowed():
    assert verdict(rules(deny=["\\[id\\]", "\\{a,b\\}"]), "{a,b}") == ("path.denied", "deny")


def test_a_path_is_a_file_unless_it_is_said_to_be_a_folder():
    judge = rules(write=["*", "!out/"], deny=["vault/"])
    judge.check_read("p", ("vault",))
    judge.check_write("p", ("out",), Python())
    assert verdict(judge, "a/b/vault/") == ("path.denied", "deny")
    assert verdict(judge, "a/b/out/", write=True) == ("path.not_writable", "write")


@pytest.mark.claim(id="SECRET-2")
def test_every_folder_on_the_way_to_a_protected_path_stays():
    judge = rules(protect=["/w/ws/var/logs/calls.jsonl"])
    assert verdict(judge, "var/logs", write=True) == ("path.read_only", "protect")


def test_the_root_is_no_entry_that_a_pattern_could_name():
    assert verdict(rules(deny=["*", "!*.md"]), "a.md") is None


@pytest.mark.claim(id="SECRET-4")
def test_an_entry_of_sys_path_may_be_made_as_a_folder_but_not_as_a_zip_file():
    assert verdict(DEFAULT, "lib.zip/", write=True, python=ON_PATH) is None
    assert verdict(DEFAULT, "lib.zip", write=True, python=ON_PATH) == ("path.read_only", "python-modules")


def test_a_quoted_true_is_not_taken_for_a_pattern():
    with pytest.raises(ConfigError, match=r"^write must be true, false or a list of patterns, not 'true'$"):
        FileSettings("/ws", write="true")
