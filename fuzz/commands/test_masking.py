"""Masking a file for the copy, and putting its secrets back after any edit."""

import pytest
from hypothesis import event, given
from hypothesis import strategies as st

from safetools.gates.commands.masking import Masking
from safetools.guards.text.masks import Masks
from testbed.commands import made_up_token

LINES = st.sampled_from([b"", b"port: 1", "名称: 商店".encode(), b"\xff"])


@pytest.mark.claim(id="CMD-3")
@given(st.data(), st.randoms(use_true_random=True))
def test_after_any_edit_of_lines_a_secret_is_kept_and_masked_or_the_edit_is_refused(data, rng):
    masking = Masking(Masks(), shapes=True)
    secret = made_up_token(rng.random())[4:].encode() + b"Ab1c"
    forms = [b"AWS_SECRET_ACCESS_KEY:\n  %s", b"url: postgres://ann:%s@db/shop", b"AWS_SECRET_ACCESS_KEY=%s"]
    original = b"\n".join([data.draw(LINES), data.draw(st.sampled_from(forms)) % secret, data.draw(LINES)])
    masked = masking.apply(original)
    assert secret not in masked
    assert masking.restore(original, masked + b"\n# more") == original + b"\n# more"
    edited = b"\n".join(data.draw(st.lists(st.sampled_from(masked.split(b"\n")) | LINES, max_size=6)))
    restored = masking.restore(original, edited)
    event("refused" if restored is None else "restored")
    if restored is not None:
        assert restored.count(secret) == 1
        assert secret not in masking.apply(restored)


@pytest.mark.claim(id="CMD-3")
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 3)), min_size=1, max_size=4), st.data())
def test_sections_in_any_order_keep_their_own_secrets_or_the_edit_is_refused(keys, data):
    masking = Masking(Masks(), shapes=True)
    sections = [f"[{n}]\n{key}={made_up_token(seed)}\n".encode() for n, (key, seed) in enumerate(keys)]
    original, wanted = b"".join(sections), b"".join(data.draw(st.permutations(sections)))
    masking.apply(original)
    restored = masking.restore(original, Masking(Masks(), shapes=True).apply(wanted))
    event("refused" if restored is None else "restored")
    assert restored in (None, wanted)
