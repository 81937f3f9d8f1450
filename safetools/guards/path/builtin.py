"""The built-in rules, by the names that `lift` takes. Patterns are gitignore syntax, in lower case."""

# Neither read nor written, and left out of listings and searches.
SECRETS = {
    "env-files": """
        .env .env[._~0-9-]* *.env *.env.local *.env.bak *.env~ [#].env# .envrc .flaskenv .dev.vars .dev.vars.*
        !.env*.example !.env*.sample !.env*.template !.env.dist !.env[_-]example
        !example.env !sample.env !template.env !*.example.env !*.sample.env !*.template.env
    """,
    "private-keys": """
        *.pem *.key *.pem.bak *.key.bak *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx .gnupg
        id_rsa* id_dsa* id_ecdsa* id_ed25519* ssh_host_*_key !id_*.pub
    """,
    "ssh": ".ssh",
    "cloud-credentials": """
        .aws .azure .kube .oci .aliyun .ossutilconfig .tccli .boto .s3cfg .vault-token kubeconfig *.kubeconfig
        **/.config/gcloud **/.config/doctl **/.config/rclone application_default_credentials.json
        credentials.json client_secret*.json service[_-]account*.json serviceaccountkey.json
        .terraformrc credentials.tfrc.json *.tfstate *.tfstate.backup !kubeconfig/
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
        .pgpass .my.cnf .htpasswd .password-store .bash_history .zsh_history **/.streamlit/secrets.toml
        **/.claude/.credentials.json **/.codex/auth.json **/.gemini/oauth_creds.json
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
}

# These two depend on where the host's Python is, so `imports` decides them.
PYTHON_RULES = ("python-environment", "python-modules")

# `credentials` masks by content, in every file. `guards.shapes` decides it.
NAMES = (*SECRETS, *READ_ONLY, *PYTHON_RULES, "credentials")
