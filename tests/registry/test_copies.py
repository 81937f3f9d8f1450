"""A copy of a conversation whose state cannot get back reads nothing private."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import pytest

from safetools import Registry, fetch_tool, file_tools
from safetools.adapters import workers
from testbed.site import reply
from testbed.toys import sender, toy

pytestmark = [pytest.mark.claim(id="FLOW-9"), pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]
FORK = multiprocessing.get_context("fork")


@pytest.fixture
def registry():
    return Registry([sender(), toy("read", result="secret", effects=["private"]), toy("add", effects=[])])


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def test_in_a_process_pool(registry):
    chat, other = registry.conversation(), registry.conversation()
    with ProcessPoolExecutor(1, FORK) as pool:
        assert pool.submit(other.call, "add").result() == "done"
        assert pool.submit(chat.dispatch, "read").result().code == "flow.copy"
        assert workers.receive(chat, pool.submit(workers.run, chat, "read").result()).text == "secret"
        assert pool.submit(chat.call, "read").result() == "secret"  # the original knows already
    assert [each.private for each in (chat, other, registry)] == [True, False, False]


@pytest.mark.parametrize("duplicate", [pickled, copy.deepcopy, lambda chat: pickled(pickled(chat))])
def test_until_it_takes_over(registry, duplicate):
    for original in (registry, registry.conversation()):
        twin = duplicate(original)
        assert (twin.dispatch("read").code, twin.private) == ("flow.copy", False)
        twin.take_over()
        assert (twin.call("read"), twin.private) == ("secret", True)
    assert duplicate(registry).conversation().call("read") == "secret"


def test_a_reply_cannot_end_at_a_copy(registry):
    chat = registry.conversation()
    middle = pickled(chat)
    answer = workers.run(pickled(middle), "read")
    with pytest.raises(ValueError, match="is a copy"):
        workers.receive(middle, answer)
    assert workers.receive(chat, answer).ok and chat.private


def test_a_fork_copies_a_conversation_but_has_a_registry_of_its_own(registry):
    def child():
        results.put([each.dispatch("read").code for each in (chat, registry, registry.conversation())])

    chat, results = registry.conversation(), FORK.SimpleQueue()
    process = FORK.Process(target=child)
    process.start()
    process.join(60)
    assert (process.exitcode, results.get()) == (0, ["flow.copy", None, None])


def test_what_a_gate_finds_private_is_withheld(tmp_path, site):
    (tmp_path / "layoffs-north.txt").write_text("")
    site.routes["/"] = reply("north")
    fetch = fetch_tool(allow_networks=[site.host], ports=[site.port])
    twin = pickled(Registry([fetch, *file_tools(tmp_path, write=True)]).conversation())
    assert twin.dispatch("write_file", {"path": "a", "content": ""}).ok
    results = [
        twin.dispatch("delete_file", {"path": "layoffs-no.txt"}),
        twin.dispatch("fetch_url", {"url": site.url()}),
    ]
    assert [(each.code, "north" in each.text) for each in results] == [("flow.copy", False)] * 2


@pytest.mark.claim(id="FLOW-7")
def test_it_has_no_download_to_spend(registry):
    chat = registry.conversation(private=True)
    chat.trust_words("https://a.example/")
    arguments = {"url": "https://a.example/"}
    assert pickled(chat).dispatch("send", arguments).code == "flow.approval_required"
    results = [workers.receive(chat, workers.run(pickled(chat), "send", arguments)) for _ in range(2)]
    assert [each.code for each in results] == [None, "flow.approval_required"]


def test_with_no_tool_that_sends_there_is_nothing_to_lose():
    assert pickled(Registry([toy(effects=["private"])])).call("toy") == "done"
