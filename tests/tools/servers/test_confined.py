"""`confine = true`, at each level of the sandbox."""

import os
from pathlib import Path

import pytest

from safetools import ConfigError
from safetools.gates.sandbox import confine
from testbed import mcp_server, servers
from testbed.servers import inside
from testbed.services import wait_until

pytestmark = pytest.mark.claim(id="SRV-10")


@pytest.fixture(params=confine.LEVELS)
def confined(request, serve, tmp_path):
    """Gives a server that may read `docs` and write `out`. The file `canary` is in neither."""
    if reason := confine.why_not(request.param):
        pytest.skip(reason)
    for name in ("docs", "out/sub", "vault"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "docs/a.txt").write_text("合同")
    (tmp_path / "vault/canary").write_text("tweet")

    def confined(read=(), **settings):
        return serve(
            command=servers.command(tmp_path / "out"),
            cwd=tmp_path,
            confine=True,
            sandbox=request.param,
            read=[mcp_server.__file__, tmp_path / "docs", *read],
            write=[tmp_path / "out"],
            **settings,
        )

    return confined


def run(registry, *probe):
    return registry.dispatch("s_act", {"run": probe})


def processes_of(folder):
    def mentions(path):
        try:
            return os.fsencode(folder) in path.read_bytes()
        except OSError:
            return False

    return list(filter(mentions, Path("/proc").glob("[0-9]*/cmdline")))


def test_it_has_its_grants_and_nothing_else(confined, tmp_path, canary, monkeypatch):
    monkeypatch.setenv("UNNAMED", "kept back")
    registry = confined(effects=None, env={"NAMED": "true"})
    assert set(registry.tools[0].effects) == {"private", "writes"}
    assert inside(run(registry, "read", "docs/a.txt").text) == "合同"
    assert run(registry, "write", "out/b.txt", "new").ok
    variables = run(registry, "env").text
    assert ('"NAMED": "true"' in variables, "UNNAMED" in variables) == (True, False)

    for probe in [
        ("read", str(tmp_path / "vault/canary")),
        ("write", str(tmp_path / "vault/canary"), "changed"),
        ("write", "docs/a.txt", "changed"),
        ("connect", canary.host, canary.port),
    ]:
        assert run(registry, *probe).code == "server.failed"
    assert [(tmp_path / name).read_text() for name in ("vault/canary", "docs/a.txt", "out/b.txt")] == [
        "tweet",
        "合同",
        "new",
    ]
    assert processes_of(tmp_path)
    registry.close()
    wait_until(lambda: not processes_of(tmp_path), 5)


def test_a_symlink_that_it_leaves_does_not_widen_a_grant(confined, tmp_path):
    nested = [tmp_path / "out/sub"]
    first = confined(nested)
    assert run(first, "link", str(tmp_path / "vault"), "out/sub").ok
    assert first.dispatch("s_act", {"exit": 1}).code == "server.died"
    for registry in (first, confined(nested)):
        assert run(registry, "read", "out/sub/canary").code == "server.failed"


def test_it_is_not_started_again_once_a_grant_leads_elsewhere(confined, tmp_path):
    registry = confined()
    registry.close()
    (tmp_path / "docs").rename(tmp_path / "old")
    (tmp_path / "docs").symlink_to("vault")
    assert "The call was not sent" in run(registry, "read", "docs/canary").text


def test_it_cannot_be_outbound(serve):
    for effects in (["outbound"], {"act": ["outbound"]}):
        with pytest.raises(ConfigError, match="no network"):
            serve(confine=True, effects=effects)


def test_it_never_runs_unconfined_instead(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(confine, "why_not", lambda level: "This kernel is too old.")
    with pytest.raises(ConfigError, match="too old"):
        serve(confine=True)
    assert servers.received(tmp_path, "initialize") == []
