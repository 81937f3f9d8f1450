import json
import pickle
import re
import unicodedata

import pytest
from hypothesis import event, given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from fuzz.registry.oracles import INVISIBLE, reaches_only
from fuzz.registry.strategies import ANY_TEXT, json_values
from safetools import TRUST_ORIGIN, Registry, Tool
from safetools.guards.flow.words import find_urls
from testbed.toys import schema, sender, toy

users = st.sampled_from([0, 1])
origins = st.sampled_from(
    ["https://a.example", "http://a.example", "https://b.example", "https://trusted.example"]
)
paths = st.sampled_from(["/", "/page", "/page?q=1"])
names = st.sampled_from(["ann@x.example", "Bob@x.example", "kim@corp.example", "eve@evil.example"])
answers = st.sampled_from([None, False, True, TRUST_ORIGIN])
SPELLINGS = [
    "{0}",
    "{0}",
    "{0}",
    "{0},{1}",
    "{0} {1}",
    '"{0}" <{1}>',
    "{0}.evil.example",
    "x.{0}",
    "{0}\n{1}",
]
recipients = st.builds(str.format, st.sampled_from(SPELLINGS), names, names)
PROSE = st.sampled_from(["see {}.", "请看{}吧", "({})", "'{}', thanks"])


def mailer():
    parameters = schema(to={"type": "array", "items": {"type": "string"}}, body="string")
    return toy("mail", parameters, effects=["outbound"], recipients=["to"], trusted=["*@corp.example"])


class Conversations(RuleBasedStateMachine):
    """Two users of one registry, each beside a plain record of what they have seen and allowed."""

    def __init__(self):
        super().__init__()
        self.registry = Registry(
            [sender(), mailer(), toy("read", effects=["private"]), toy("add", effects=[])]
        )
        self.chats = [self.registry.conversation(), self.registry.conversation()]
        self.seen_private = [False, False]
        self.wrote = [set(), set()]
        self.downloaded = [set(), set()]
        self.trusts = [{"https://trusted.example"}, {"https://trusted.example"}]
        self.said = [set(), set()]
        self.named = [set(), set()]
        self.approved = [set(), set()]

    @rule(user=users, name=st.sampled_from(["read", "add"]))
    def call(self, user, name):
        assert self.chats[user].call(name) == "done"
        self.seen_private[user] |= name == "read"

    @rule(user=users, origin=origins, path=paths, prose=PROSE)
    def write(self, user, origin, path, prose):
        self.chats[user].trust_words(prose.format(origin + path))
        self.wrote[user].add(origin + path)
        if (prose, origin + path) not in self.said[user]:
            self.said[user].add((prose, origin + path))
            self.downloaded[user].discard(origin + path)

    @rule(user=users, name=names, prose=PROSE)
    def name_someone(self, user, name, prose):
        self.chats[user].trust_words(prose.format(name))
        self.named[user].add(name.lower())

    @rule(user=users, pickled=st.booleans())
    def travel(self, user, pickled):
        chat = self.chats[user]
        saved = json.loads(json.dumps(chat.state()))
        self.chats[user] = (
            pickle.loads(pickle.dumps(chat)) if pickled else self.registry.conversation(state=saved)
        )
        self.chats[user].take_over()

    @rule(user=users)
    def read_in_a_copy(self, user):
        assert pickle.loads(pickle.dumps(self.chats[user])).dispatch("read").ok == self.seen_private[user]

    def attempt(self, user, index, arguments, answer):
        """Whether the tool's function ran."""
        tool = self.chats[user].tools[index]
        before = len(tool.func.calls)
        result = self.chats[user].prepare(tool.name, arguments).run(answer)
        event(result.code or "accepted")
        assert len(tool.func.calls) - before == result.ok
        return result.ok

    @rule(user=users, origin=origins, path=paths, post=st.booleans(), answer=answers)
    def send(self, user, origin, path, post, answer):
        url = origin + path
        ran = self.attempt(user, 0, {"url": url, "post": post}, answer)
        first_get = url in self.wrote[user] - self.downloaded[user] and not post
        asked = self.seen_private[user] and not (origin in self.trusts[user] or first_get)
        assert ran == (bool(answer) or not asked)
        if self.seen_private[user] and first_get:
            self.downloaded[user].add(url)
        if asked and answer == TRUST_ORIGIN:
            self.trusts[user].add(origin)

    @rule(
        user=users,
        to=st.lists(recipients, max_size=3),
        link=st.none() | st.tuples(origins, paths),
        answer=answers,
    )
    def mail(self, user, to, link, answer):
        url = "".join(link or ())
        ran = self.attempt(user, 1, {"to": to, "body": f"Hello. {url}"}, answer)
        strangers = {each.lower() for each in to} - self.approved[user]
        strangers = {each for each in strangers if not reaches_only(each, self.named[user], "corp.example")}
        asked = bool(strangers) or bool(to and url and url not in self.wrote[user])
        assert ran == (bool(answer) or not asked)
        if answer == TRUST_ORIGIN:
            self.approved[user] |= strangers


TestConversations = Conversations.TestCase
TestConversations.pytestmark = [
    pytest.mark.claim(id=claim)
    for claim in ("FLOW-1", "FLOW-2", "FLOW-3", "FLOW-7", "FLOW-9", "SEND-1", "SEND-2")
]

_PIECES = ["a", "b.c", "@", "corp.example", "@corp.example", "evil.example", *"\"'<>(),;:%! \n\\.＠，"]


@pytest.mark.claim(id="SEND-1")
@given(st.lists(st.sampled_from(_PIECES), max_size=6).map("".join), st.sampled_from(["", "@corp.example"]))
def test_a_mail_library_finds_no_stranger_in_a_trusted_recipient(start, end):
    result = Registry([mailer()]).dispatch("mail", {"to": [start + end]})
    event(result.code or "accepted")
    if result.ok and start + end:
        assert reaches_only(start + end, set(), "corp.example")


@pytest.mark.claim(id="SEND-2")
@given(ANY_TEXT, st.sampled_from(["https://{}/", "//{}", "{}/x", "https://a.example/?{}"]), ANY_TEXT)
def test_no_text_around_a_link_hides_it(before, link, after):
    chat = Registry([mailer()]).conversation()
    chat.trust_words("https://a.example/")
    body = f"{before} {link.format('evil.example')}{after}"
    result = chat.dispatch("mail", {"to": ["kim@corp.example"], "body": body})
    event(result.code or "accepted")
    assert not result.ok


@pytest.mark.claim(id="APPROVE-2")
@given(st.text())
def test_an_approver_is_shown_every_character(text):
    request = (
        Registry([toy(parameters=schema(s="string"), approval=True)]).prepare("toy", {"s": text}).request
    )
    shown = str(request).split("\n", 1)[1]
    event("accepted")
    assert not {unicodedata.category(x) for x in shown.replace("\n", "").replace(" ", "")} & INVISIBLE
    if "⟦" not in text:
        assert json.loads(re.sub(r"⟦U\+(\w+)⟧", lambda found: chr(int(found[1], 16)), shown)) == {"s": text}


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
