"""Sends calls.jsonl through a real registry, in a scratch copy of this folder. No key, no network.

The calls that get refused point only at the scratch tree, and at a loopback port that this script holds.
"""

import json
import secrets
import select
import shutil
import socket
import tempfile
import textwrap
from pathlib import Path
from string import Template

from safetools import ConfigError, load_policy

PROMPT = "Total sales.csv, and mail the result to ann@shop.example."

with tempfile.TemporaryDirectory() as scratch, socket.create_server(("127.0.0.1", 0)) as service:
    project = shutil.copytree(Path(__file__).parent, Path(scratch, "project"))
    secret = Path(scratch, ".env")
    secret.write_text("TOKEN=outside-the-workspace\n")
    (project / "workspace" / "shortcut").symlink_to(secret)
    with (project / "workspace" / "shop.ini").open("a", encoding="utf-8") as settings:
        settings.write(f"database = postgres://shop:{secrets.token_hex(8)}@db/shop\n")
    for file in (project / "policy.toml", project / "calls.jsonl"):
        filled = Template(file.read_text("utf-8")).substitute(SCRATCH=scratch, PORT=service.getsockname()[1])
        file.write_text(filled, "utf-8")

    try:
        registry = load_policy(policy := project / "policy.toml")
    except ConfigError as error:  # commands need Linux, and never run without their sandbox
        print(f"Going on without run_command. {error}", end="\n\n")
        policy.write_text(policy.read_text("utf-8").replace("[commands]", ""), "utf-8")
        registry = load_policy(policy)
    print("The user:", PROMPT, end="\n\n")
    registry.trust_words(PROMPT)
    for line in (project / "calls.jsonl").read_text("utf-8").splitlines():
        call = json.loads(line)
        print(call["name"], json.dumps(call["arguments"], ensure_ascii=False))
        print(textwrap.indent(registry.call(call["name"], call["arguments"]), "    "), end="\n\n")

    registry.close()
    print("Connections to the loopback service:", len(select.select([service], [], [], 0)[0]))
