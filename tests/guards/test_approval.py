import hashlib

import pytest

from safetools import TRUST_ORIGIN, ApprovalRequest, Destination, Refused
from safetools.guards.approval import check_answer

pytestmark = pytest.mark.claim(id="APPROVE-1")

URL = "https://a.example/x"
OF_TOOL = ApprovalRequest("launch", {"b": 1, "a": "é"}, "tool", None, "id")
OF_FLOW = OF_TOOL._replace(reason="flow", destination=Destination(URL, "https://a.example"))
NOT_SENT = (
    "Error [flow.approval_required]: This conversation has seen private data, so nothing may be sent out "
    "without approval, except to fetch a URL exactly as the user wrote it. Go on without it, or tell the "
    "user what you need."
)


@pytest.mark.parametrize(
    ("asked", "answer", "text", "details"),
    [
        (
            OF_TOOL,
            None,
            "Error [call.approval_required]: launch needs approval, and nobody is here to give it. "
            "Tell the user.",
            {"setting": "approver"},
        ),
        (OF_TOOL, "yes", "Error [call.denied]: The user declined this call. Do not repeat it.", {}),
        (OF_FLOW, None, NOT_SENT, {"url": URL, "setting": "approver, trusted or after_private"}),
        (
            OF_FLOW,
            False,
            "Error [flow.denied]: The user declined to let this be sent. Do not try another way.",
            {"url": URL},
        ),
    ],
)
def test_what_is_not_a_yes_is_refused(asked, answer, text, details):
    for yes in (True, TRUST_ORIGIN):
        check_answer(asked, yes)
    with pytest.raises(Refused) as caught:
        check_answer(asked, answer)
    assert (caught.value.text, caught.value.details) == (text, details)


def test_a_digest_keeps_its_form_since_hosts_store_it():
    assert OF_TOOL.digest == hashlib.sha256(rb'["launch", {"a": "\u00e9", "b": 1}]').hexdigest()
