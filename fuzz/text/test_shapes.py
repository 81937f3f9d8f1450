import itertools
import random

import pytest
from hypothesis import event, given
from hypothesis import strategies as st

from fuzz.text.credentials import KINDS
from safetools.guards.text.shapes import MAX_CREDENTIAL_BYTES, find_credentials

planted = st.builds(lambda kind, seed: kind(random.Random(seed)), st.sampled_from(KINDS), st.integers(0))
noise = st.binary(max_size=40) | st.text(max_size=40).map(str.encode)


def covers(spans, start, end):
    return any(first <= start and end <= last for first, last in spans)


@pytest.mark.claim(id="MASK-3")
@given(st.lists(st.tuples(noise, planted), min_size=1, max_size=6))
def test_every_credential_is_covered_whole(pieces):
    data, secrets = b"", []
    for junk, text in pieces:
        data += junk + b"\n"
        secrets.append([len(data) + offset for offset in text.span])
        data += text.data + b"\n"
    spans = find_credentials(data)
    event("accepted")
    for start, end in secrets:
        assert covers(spans, start, end), data[start:end]


@pytest.mark.claim(id="MASK-3")
@pytest.mark.parametrize("kind", KINDS)
def test_a_credential_is_masked_and_the_text_around_it_is_not(kind):
    for seed in range(1000):
        text = kind(random.Random(seed))
        (start, end), spans = text.span, find_credentials(text.data)
        assert len(spans) == 1 and spans[0][0] == start, text
        # The code between a key's last line and its END line may go with it.
        assert end <= spans[0][1] <= end + (len('\\n"\nkey') if "+=" in text.after else 0), text


@given(st.lists(st.tuples(planted, st.slices(200), noise), max_size=8))
def test_spans_are_in_order_whatever_the_text(pieces):
    data = b"".join(text.data[: cut.stop] + junk + text.data[cut.start :] for text, cut, junk in pieces)
    spans = find_credentials(data)
    assert all(0 <= start < end <= min(len(data), start + MAX_CREDENTIAL_BYTES) for start, end in spans)
    assert all(left[1] <= right[0] for left, right in itertools.pairwise(spans))
