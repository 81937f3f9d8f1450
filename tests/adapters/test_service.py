"""examples/service.py, as two tenants use it."""

import runpy
import secrets

from fastapi.testclient import TestClient
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from testbed.model import call
from testbed.scripted import Scripted
from testbed.services import ROOT
from testbed.toys import read_log


def test_two_tenants_with_approval_over_http(tmp_path):
    def repeat_result(prompt):
        return prompt.messages[-1]["content"]

    read, to_stranger = (
        [call("read_file", path="plan.txt")],
        [call("send_email", to="x@out.example", body="计划")],
    )
    model = Scripted(
        *(read, [call("send_email", to="li@acme.example", body="计划")], to_stranger, repeat_result),
        *(read, repeat_result),
        *(to_stranger, repeat_result),
    )
    sent, exporter, provider = [], InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tokens = {"acme": secrets.token_hex(), "bolt": secrets.token_hex()}
    create_app = runpy.run_path(str(ROOT / "examples/service.py"))["create_app"]
    app = create_app(model, tokens, tmp_path, lambda to, body: sent.append(to), provider)
    (tmp_path / "acme/plan.txt").write_text("计划", "utf-8")

    with TestClient(app) as client:

        def post(tenant, user, path, body):
            headers = {"Authorization": f"Bearer {tokens.get(tenant)}", "X-User": user}
            return client.post(path, json=body, headers=headers)

        def answer(tenant, run, **given):
            return post(tenant, "boss", f"/runs/{run['run']}/answers", dict.fromkeys(run["questions"], given))

        assert post("nobody", "ann", "/runs", {"prompt": "Hi"}).status_code == 401
        run = post("acme", "ann", "/runs", {"prompt": "Share the plan"}).json()
        assert sent == ["li@acme.example"]
        assert "x@out.example" in "".join(run["questions"].values())
        assert answer("bolt", run, approve=True).status_code == 404
        assert answer("acme", run, approve=True).json() == {"reason": "answered", "text": "Sent."}
        assert answer("acme", run, approve=True).status_code == 404
        assert "file.not_found" in post("bolt", "bo", "/runs", {"prompt": "Read the plan"}).json()["text"]
        run = post("bolt", "bo", "/runs", {"prompt": "Mail someone"}).json()
        assert answer("bolt", run, approve=False, reason="Not them.").json()["text"].endswith("Not them.")

    assert sent == ["li@acme.example", "x@out.example"]
    (approved,) = (line for line in read_log(tmp_path / "acme.jsonl") if line.get("decision") == "approved")
    assert (approved["by"], approved["labels"]) == ("boss", {"tenant": "acme", "user": "ann"})
    calls = [span for span in exporter.get_finished_spans() if span.name.startswith("execute_tool")]
    assert [span.attributes["safetools.label.tenant"] for span in calls] == ["acme"] * 4 + ["bolt"] * 3
