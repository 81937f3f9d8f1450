import re2
from hypothesis import event, given
from hypothesis import strategies as st

from fuzz.path import strategies
from safetools.tools.files.sieve import sieve_for


@given(strategies.regexes_with_text, st.booleans(), st.sampled_from([b"", b"\n\xff", "\n中".encode()]))
def test_the_sieve_never_rules_out_text_that_matches(regex_with_text, ignore_case, rest):
    pattern, line = regex_with_text
    options = re2.Options()
    options.log_errors, options.case_sensitive = False, not ignore_case
    try:
        regex = re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error:
        return event("not a pattern")
    text, sieve = line.encode() + rest, sieve_for(pattern, ignore_case)
    event("sieved" if sieve else "not sieved")
    assert sieve is None or sieve(text) or not regex.search(text)
