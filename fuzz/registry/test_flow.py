import json
import pickle

import pytest
from hypothesis import event, given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from fuzz.registry.strategies import ANY_TEXT, json_values
from safetools import TRUST_ORIGIN, Registry, Tool
from safetools.guards.prose import find_urls
from testbed.toys import sender, toy

users = st.sampled_from([0, 1])
origins = st.sampled_from(
    ["https://a.example", "http://a.example", "https://b.example", "https://trusted.example"]
)
paths = st.sampled_from(["/", "/page", "/page?q=1"])


class Conversations(RuleBasedStateMachine):
    """Two users of one registry, each beside a plain record of what they have seen and allowed."""

    def __init__(self):
        super().__init__()
        self.registry = Registry([sender(), toy("read", effects=["private"]), toy("add", effects=[])])
        self.chats = [self.registry.conversation(), self.registry.conversation()]
        self.seen_private = [False, False]
        self.wrote = [set(), set()]
        self.trusts = [{"https://trusted.example"}, {"https://trusted.example"}]

    @rule(user=users, name=st.sampled_from(["read", "add"]))
    def call(self, user, name):
        assert self.chats[user].call(name) == "done"
        self.seen_private[user] |= name == "read"

    @rule(user=users, origin=origins, path=paths, prose=st.sampled_from(["see {}.", "请看{}吧"]))
    def write(self, user, origin, path, prose):
        self.chats[user].trust_urls(prose.format(origin + path))
        self.wrote[user].add(origin + path)

    @rule(user=users, pickled=st.booleans())
    def travel(self, user, pickled):
        chat = self.chats[user]
        saved = json.loads(json.dumps(chat.state()))
        self.chats[user] = (
            pickle.loads(pickle.dumps(chat)) if pickled else self.registry.conversation(state=saved)
        )

    @rule(
        user=users,
        origin=origins,
        path=paths,
        post=st.booleans(),
        answer=st.sampled_from([None, False, True, TRUST_ORIGIN]),
    )
    def send(self, user, origin, path, post, answer):
        sent = self.chats[user].tools[0].func.calls
        before = len(sent)
        result = self.chats[user].prepare("send", {"url": origin + path, "post": post}).run(answer)
        event(result.code or "accepted")
        exempt = origin in self.trusts[user] or (origin + path in self.wrote[user] and not post)
        asked = self.seen_private[user] and not exempt
        assert len(sent) - before == result.ok == (bool(answer) or not asked)
        if asked and answer == TRUST_ORIGIN:
            self.trusts[user].add(origin)


TestConversations = Conversations.TestCase
TestConversations.pytestmark = [pytest.mark.claim(id=claim) for claim in ("FLOW-1", "FLOW-2", "FLOW-3")]


@pytest.mark.claim(id="FLOW-1")
@given(ANY_TEXT, ANY_TEXT)
def test_prose_never_yields_a_url_that_is_not_in_it(before, after):
    found = find_urls(f"{before} https://a.example/{after}")
    event("accepted" if found else "no URL")
    if "://" not in before + after and "www." not in (before + after).lower():
        assert all(url.startswith("https://a.example/") for url in found)


@pytest.mark.claim(id="APPROVE-1")
@given(json_values | st.sampled_from([True, TRUST_ORIGIN, "yes", "True", 1, 1.0, [True]]))
def test_only_a_clear_yes_runs_a_call(answer):
    ran = []
    asking = Tool("act", "Acts.", {"type": "object"}, lambda: ran.append(1), approval=True)
    result = Registry([asking], approver=lambda request: answer).dispatch("act")
    event(result.code or "accepted")
    assert (result.ok, ran) == ((True, [1]) if repr(answer) in ("True", "'trust_origin'") else (False, []))
