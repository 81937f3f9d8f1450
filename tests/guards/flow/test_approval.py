import hashlib

import pytest

from safetools import TRUST_ORIGIN, ApprovalRequest, Destination, Refused
from safetools.guards.flow.approval import check_answer
from safetools.guards.flow.state import Flow, fingerprint

pytestmark = pytest.mark.claim(id="APPROVE-1")

URL = "https://a.example/x"
OF_TOOL = ApprovalRequest("launch", {"b": 1, "a": "é"}, "tool", None, "id")
OF_FLOW = OF_TOOL._replace(reason="flow", destination=Destination(URL, "https://a.example"))
NOT_SENT = (
    "Error [flow.approval_required]: This conversation may have seen private data, so this call needs "
    "approval, and nobody is here to give it. Nothing was sent. Go on without it, or tell the user what you "
    "need."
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
        (OF_FLOW, None, NOT_SENT, {"url": URL, "setting": "approver or trusted"}),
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
        check_answer(asked, yes, Flow(), "approver")
    with pytest.raises(Refused) as caught:
        check_answer(asked, answer, Flow(), "approver")
    assert (caught.value.text, caught.value.details) == (text, details)


def test_a_digest_keeps_its_form_since_hosts_store_it():
    assert OF_TOOL.digest == hashlib.sha256(rb'["launch", {"a": "\u00e9", "b": 1}]').hexdigest()


GET = Destination(URL, "https://a.example", plain_get=True, after_private="ask")
FOLLOWING = GET._replace(after_private="links", link_bits=4)
USERS, LINK = {"user_urls": {"https://u/"}}, {"links": {fingerprint("https://l/")}}
OWN_URL, ANY_LINK = "a URL exactly as the user wrote it, once", "a link exactly as an earlier page showed it"


@pytest.mark.parametrize(
    ("asked", "state", "offer", "setting"),
    [
        ({}, USERS, "", None),
        ({"destination": GET}, LINK, "", "trusted or after_private"),
        ({"destination": GET}, USERS, f"You can still fetch {OWN_URL}. ", "trusted or after_private"),
        (
            {"destination": GET},
            {**USERS, "spent": {fingerprint("https://u/"): 0}},
            "",
            "trusted or after_private",
        ),
        ({"destination": Destination(URL, "https://a.example")}, USERS, "", "trusted"),
        (
            {"destination": FOLLOWING},
            {**USERS, **LINK},
            f"You can still fetch {OWN_URL}, or {ANY_LINK}. ",
            "trusted or after_private",
        ),
        ({"destination": FOLLOWING}, {**LINK, "spent": {"x": 4}}, "", "trusted or after_private"),
        ({"destination": FOLLOWING}, {"links": {fingerprint(URL)}, "spent": {"x": 4}}, "", "link_bits"),
        ({"recipients": ("eve",)}, {}, "", "trusted"),
        (
            {"recipients": ("eve",)},
            {"user_words": {"a"}},
            "Give each recipient alone, as the user wrote it. ",
            "trusted",
        ),
        ({"link": "e.test/x"}, {}, "Leave it out. ", None),
        (
            {"link": "e.test/x"},
            USERS,
            "Leave it out, or give it exactly as the user did, with a space after it. ",
            None,
        ),
    ],
)
def test_a_refusal_offers_only_what_exists(asked, state, offer, setting):
    with pytest.raises(Refused) as caught:
        check_answer(OF_TOOL._replace(reason="flow", **asked), None, Flow(**state), "")
    assert f"Nothing was sent. {offer}Go on without it" in caught.value.message
    assert caught.value.details.get("setting") == setting


@pytest.mark.claim(id="APPROVE-2")
def test_the_text_for_an_approver():
    request = OF_FLOW._replace(
        arguments={"to\u200d": "你好\ufe0f\n"}, recipients=("e\u00a0",), link="e.test\u3164"
    )
    assert str(request).splitlines() == [
        "launch needs your approval to run with:",
        "{",
        '  "to⟦U+200D⟧": "你好⟦U+FE0F⟧\\n"',
        "}",
        f"It goes to {URL}",
        'It goes to "e⟦U+00A0⟧", who is not a known recipient.',
        'It holds the link "e.test⟦U+3164⟧", which a client may fetch.',
        "The model may have seen private data, and this call can send it out.",
    ]
    assert [each.trustable for each in (OF_FLOW, OF_FLOW._replace(reason="tool"), OF_TOOL)] == [
        "https://a.example",
        "",
        "",
    ]


@pytest.mark.claim(id="APPROVE-2")
def test_every_code_point_that_unicode_calls_invisible_is_spelt_out():
    # Default_Ignorable_Code_Point, from DerivedCoreProperties.txt.
    ignorable = (
        "AD 34F 61C 115F-1160 17B4-17B5 180B-180F 200B-200F 202A-202E 2060-206F 3164 FE00-FE0F FEFF FFA0"
    )
    ignorable += " FFF0-FFF8 1BCA0-1BCA3 1D173-1D17A E0000-E0FFF"
    spans = [[int(end, 16) for end in span.split("-")] for span in ignorable.split()]
    points = {point for span in spans for point in range(span[0], span[-1] + 1)}
    points |= {point for point in range(0x21, 0x3001) if chr(point).isspace()} | {0x7F, 0x9B, 0xE000}
    shown = str(OF_TOOL._replace(arguments={"a": "".join(map(chr, sorted(points)))}))
    assert "".join(f"⟦U+{point:04X}⟧" for point in sorted(points)) in shown
