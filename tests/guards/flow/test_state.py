import json

import pytest

from safetools import ConfigError
from safetools.guards.flow import state
from safetools.guards.flow.state import ANYWHERE, Destination, Flow, Verdict

pytestmark = pytest.mark.claim(id="FLOW-3")


def test_the_saved_state_holds_every_part_and_adds_to_what_is_there():
    saved = {"private": True, "user_urls": ["https://a/", "https://b/"], "trusted_origins": ["https://c"]}
    flow = Flow(user_urls={"https://z/"}, trusted_origins={"https://y"})
    flow.absorb(saved)
    assert flow.to_json() == {
        "private": True,
        "user_urls": ["https://a/", "https://b/", "https://z/"],
        "trusted_origins": ["https://c", "https://y"],
    }


@pytest.mark.parametrize("key", ["user_urls", "trusted_origins"])
def test_damaged_state_is_an_error_that_names_the_key(key):
    with pytest.raises(ConfigError, match=f"^{key} must be a list"):
        Flow().absorb({key: "https://a/"})


def test_every_part_survives_saving_and_charges_never_fall():
    flow = Flow({"https://a"}, {"u"}, {"w"}, {"o"}, {"r"}, {"l"}, {"x": 2.5, "y": 0}, {"f"})
    restored = Flow(spent={"x": 1})
    restored.absorb(json.loads(json.dumps(flow.to_json())))
    restored.absorb({"private": False, "spent": {"x": 2}})
    assert restored == flow


@pytest.mark.parametrize("spent", [[], {"x": -1}, {"x": "1"}, {"x": float("nan")}])
def test_damaged_charges_are_an_error(spent):
    with pytest.raises(ConfigError, match=r"^spent must be"):
        Flow().absorb({"spent": spent})


@pytest.mark.claim(id="FLOW-8")
def test_links_past_the_limit_are_not_offered(monkeypatch):
    monkeypatch.setattr(state, "MAX_LINKS", 2)
    flow = Flow({ANYWHERE})
    flow.add_links(["a", "b", "c"])
    verdicts = [flow.judge(Destination(url, "o", plain_get=True, link_bits=9)) for url in "abc"]
    assert verdicts == [Verdict.LINK, Verdict.LINK, Verdict.HELD]


@pytest.mark.claim(id="FLOW-8")
def test_two_threads_cannot_both_spend_the_last_bit():
    flow = Flow({ANYWHERE})
    flow.add_links(["a", "b"])
    links = [Destination(url, "o", plain_get=True, link_bits=1) for url in "ab"]
    assert [flow.judge(each) for each in links] == [Verdict.LINK] * 2
    assert [flow.spend(each, Verdict.LINK) for each in links] == [True, False]
