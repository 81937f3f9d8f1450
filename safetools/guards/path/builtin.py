"""The built-in rules, by the names that `lift` takes. Patterns are gitignore syntax, in lower case."""

import re

# Neither read nor written, and left out of listings and searches. So are their copies: see `originals`.
SECRETS = {
    "env-files": """
        .env .env[._~0-9-]* *.env *.env.local .envrc .flaskenv .dev.vars .dev.vars.*
        !.env*.example !.env*.sample !.env*.template !.env.dist !.env[_-]example
        !example.env !sample.env !template.env !*.example.env !*.sample.env !*.template.env
    """,
    "private-keys": """
        *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx .gnupg
        id_rsa* id_dsa* id_ecdsa* id_ed25519* ssh_host_*_key !id_*.pub
    """,
    "ssh": ".ssh",
    "cloud-credentials": """
        .aws .azure .kube .oci .aliyun .ossutilconfig .tccli .boto .s3cfg .vault-token kubeconfig *.kubeconfig
        **/.config/gcloud **/.config/doctl **/.config/rclone application_default_credentials.json
        credentials.json client_secret*.json service[_-]account*.json serviceaccountkey.json
        .terraformrc credentials.tfrc.json *.tfstate !kubeconfig/ token.json token.pickle
        *.tfvars *.tfvars.json !*example.tfvars !*sample.tfvars !*template.tfvars
    """,
    "registry-credentials": """
        .npmrc .pypirc .dockercfg **/.docker/config.json **/.cargo/credentials* **/.gem/credentials
        **/.m2/settings*.xml **/.gradle/gradle.properties **/.composer/auth.json **/containers/auth.json
        **/pypoetry/auth.toml **/huggingface/token **/huggingface/stored_tokens **/.huggingface/token
    """,
    # Git's settings often hold a token: in the address of a remote, or in the header that a CI checkout adds.
    "git-credentials": """
        .git-credentials **/.config/git/credentials **/.config/gh .netrc _netrc .gitconfig .gitconfig.local
        **/.config/git/config **/*.git/config **/.git/**/config **/.git/**/config.* **/.git/credentials
    """,
    "logins": """
        .pgpass .my.cnf .htpasswd .password-store .mylogin.cnf **/.streamlit/secrets.toml
        **/.claude/.credentials.json **/.codex/auth.json **/.gemini/oauth_creds.json
        .*[_-]history .history !.history/ .histfile .zhistory .rhistory .dbshell .bash_sessions .zsh_sessions
        fish_history mongosh_repl_history consolehost_history.txt **/profile_default/history.sqlite
    """,
    # A Helm chart's templates are let through, since they hold no values.
    # Streamlit's file is under "logins".
    "secret-files": """
        secret.y*ml secrets.y*ml secrets.*.y*ml *.secrets.y*ml secret.json secrets.json secrets.*.json
        *.secrets.json secrets.toml secrets.*.toml *.secrets.toml secrets.ini secrets.properties secrets.txt
        secrets[-_]*.y*ml secrets[-_]*.json *[-_]secrets.y*ml *[-_]secrets.json !external-* !sealed-*
        .secrets !*example* !*sample* !*template* !*.dist.* !*.schema.* !**/templates/secret*.y*ml
        !**/.streamlit/secrets.toml
    """,
}

# Other programs run or obey these, so writing one is running code outside the workspace.
READ_ONLY = {
    "git": """
        .git .gitconfig .gitmodules **/.config/git .githooks .husky .pre-commit-config.yaml lefthook.yml
        .lefthook.yml .hg .svn **/*.git/hooks
    """,
    "ci": """
        **/.github/workflows **/.github/actions **/.gitea/workflows **/.forgejo/workflows .gitlab-ci.yml
        **/.gitlab/ci .circleci .buildkite .travis.yml .drone.yml .woodpecker .woodpecker.yml jenkinsfile
        azure-pipelines.yml bitbucket-pipelines.yml appveyor.yml .appveyor.yml cloudbuild.yaml
    """,
    "shell": """
        .profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv .zprofile .zlogin
        .zlogout .cshrc .tcshrc .kshrc .xprofile .xinitrc .envrc **/.config/fish **/.config/autostart
        **/.config/systemd **/library/launchagents
    """,
    "editor": """
        .vscode *.code-workspace .idea .zed .devcontainer .devcontainer.json .vimrc .exrc .nvim.lua .vim
        **/.config/nvim .emacs .emacs.d .dir-locals.el
    """,
    "agent": """
        .mcp.json .claude .claude.json claude.md claude.local.md agents.md gemini.md .codex .gemini .cursor
        .cursorrules .windsurf .windsurfrules .clinerules .roo .continue .aider.conf.yml
        **/.github/copilot-instructions.md **/.github/instructions
    """,
    "policy": "safetools.toml",
    "python-cache": "__pycache__",
    "dependencies": """
        .venv .venv[._0-9-]* .virtualenvs pyvenv.cfg site-packages dist-packages __pypackages__ .eggs .tox
        .nox .pixi conda-meta .direnv **/bin/activate **/bin/activate.*sh **/bin/activate.ps1
        **/bin/activate.nu **/bin/activate_this.py
        node_modules bower_components .pnpm-store .yarn .pnp.*js .terraform
    """,
}

# These two depend on where the host's Python is, so `imports` decides them.
PYTHON_RULES = ("python-environment", "python-modules")

# `credentials` masks by content, in every file. `guards.text.shapes` decides it.
NAMES = (*SECRETS, *READ_ONLY, *PYTHON_RULES, "credentials")

# What editors, file managers and people add to the name of a copy, at its end or before an extension.
_COPY = "(?:copy|copie|copia|kopie|副本|复件|複本|拷贝|备份)"
_SPARE = "(?:bak|bkp?|backup|old|orig|original|prev|saved?|new|te?mp)"
_AFTER = "|".join((
    rf"(?: - |[ ._的-])?{_COPY}\d*",  # .env copy, .env - 副本
    rf" ?[(（](?:\d+|[^/()]{{0,40}}{_COPY}[^/()]{{0,40}})[)）]",  # .env (1), .env (another copy)
    rf"[ ._-]{_SPARE}\d*",  # tls.key.old, credentials_backup.json
    r"[ .]\d{1,3}|[._-]\d{4}[\dt_:-]{0,20}",  # .env 2, tls.key.1, .npmrc-2025-01-31
    r"\.~\d+~|(?:\.un)?~|#|\.sw[a-p]|\.kate-swp|___jb_(?:old|tmp)___",  # Emacs, Vim, Kate, JetBrains
    r"\.rej|\.rpm(?:save|new)|\.dpkg-(?:old|new)|_(?:base|local|remote)_\d+",  # patches, packages, merges
))  # fmt: skip
_BEFORE = f"#|copy of |{_COPY} ?|{_SPARE}[_-]"

# Matches every path for which `originals` has an answer. Counts become *, which RE2 compiles faster.
MAY_BE_COPY = re.sub(r"\{0,\d+\}", "*", f"(?:{_AFTER})(?:[./]|$)|(?:^|/)(?:{_BEFORE})")


def originals(path: str) -> list[str]:
    """The paths that this one, in lower case, may be a copy of: "a/tls.key" for "a/tls copy.key.old"."""
    plain = path
    for _ in range(5):  # for a copy of a copy
        plain, count = re.subn(f"(?<=[^/])(?:{_AFTER})(?=[./]|$)|(?<![^/])(?:{_BEFORE})(?=[^/])", "", plain)
        if not count:
            break
    # Vim hides its files behind a dot, unless the name has one already.
    return [plain, re.sub(r"(?<![^/])\.(?=[^/]+$)", "", plain)] if plain != path else []
