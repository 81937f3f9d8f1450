import itertools

import pytest
from hypothesis import event, given
from hypothesis import strategies as st

from fuzz.agent import strategies
from safetools import Agent, Budget, Registry
from testbed.images import camera, shown
from testbed.model import Say, call
from testbed.scripted import Scripted, outcomes
from testbed.transcripts import check_transcript

# Each turn is how many images each of its calls returns, and whether the provider then refuses the request.
turns = st.lists(st.tuples(st.lists(st.integers(0, 12), min_size=1, max_size=3), st.booleans()), max_size=5)


@pytest.mark.claim(id="LOOP-2")
@given(turns, strategies.formats, st.none() | st.integers(1, 400_000))
def test_the_model_sees_each_turns_images_and_no_request_holds_too_many(turns, format, limit):
    numbers, script, new = itertools.count(), [], {}
    for counts, refused in turns:
        wanted = [list(itertools.islice(numbers, count)) for count in counts]
        calls = [call("look", numbers=each, size=60 + next(numbers)) for each in wanted]
        script.append(Say(calls=calls, reasoning="hm"))
        if sum(isinstance(entry, Exception) for entry in script) < 3:
            new[len(script)] = list(itertools.chain(*wanted))[:20]
            script += [RuntimeError("Could not process image")] * (refused and any(counts))
    model = Scripted(*script, format=format)
    result = Agent(model, Registry([camera()]), max_history_bytes=limit, budget=Budget(steps=20)).run("go")

    event("refused" if len(script) > len(turns) else "accepted")
    assert result.ok and len(outcomes(result)) == sum(len(counts) for counts, _ in turns)
    for index, prompt in enumerate(model.prompts):
        check_transcript(format, prompt.messages)
        pictures, newest = shown(prompt.messages), new.get(index, [])
        assert len(pictures) <= 20 and pictures[len(pictures) - len(newest) :] == newest
