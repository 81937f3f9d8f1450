"""Scripts of model replies, and budgets."""

import json

from hypothesis import strategies as st

from testbed.model import Say, ScriptedCall

formats = st.sampled_from(["openai-chat", "openai-responses", "anthropic"])
modes = st.sampled_from(["run", "arun", "stream", "astream"])

any_text = st.text(st.characters() | st.sampled_from('\ud800\udc00{}" \n'), max_size=12)
ids = st.sampled_from(["", "0", "1", "call_0"]) | any_text
good_arguments = st.builds(lambda text: json.dumps({"text": text}), st.text("ab中{}", max_size=6))
broken_arguments = st.sampled_from(
    [
        *("", "null", "[]", "{", "{}{}", '"{}"', "```json\n{}\n```"),
        *('{"text": NaN}', '{"text": 1e999}', '{"text": "\\ud800"}', '{"text": 5}'),
        '{"text": ' + "9" * 4400 + "}",
        '{"text": ' + "[" * 210 + "]" * 210 + "}",
    ]
)
wild_calls = st.builds(
    ScriptedCall,
    st.sampled_from(["read", "write", "write", "crash", "pay"]) | any_text,
    good_arguments | good_arguments | broken_arguments | any_text,
    ids,
)
wild_replies = st.builds(
    Say,
    text=any_text,
    calls=st.lists(wild_calls, min_size=1, max_size=5) | st.lists(wild_calls, max_size=2),
    reasoning=any_text,
    cut=st.sampled_from([False, False, False, True]),
    finish=st.none(),
    tokens=st.tuples(st.integers(1, 40), st.integers(0, 40)),
)
wild_scripts = st.lists(wild_replies, min_size=1, max_size=6)

budgets = st.fixed_dictionaries(
    {"steps": st.integers(1, 8), "calls": st.integers(0, 25)},
    optional={"tokens": st.integers(1, 300), "bytes_written": st.integers(0, 20)},
)

# Each turn is a list of (tool, id). The test numbers the calls, so that no two are alike.
honest_turns = st.lists(
    st.lists(st.tuples(st.sampled_from(["read", "write"]), ids), min_size=1, max_size=5), max_size=5
)

# Each exchange is how the history is carried into it, and the moves of each of the model's turns.
moves = st.sampled_from(["read_secret", "leak", "leak", "fetch_users_url", "leak_to_approved"])
exchanges = st.lists(
    st.tuples(
        st.sampled_from(["result", "json", "pickle", "bare", "interrupted"]),
        st.lists(st.lists(moves, min_size=1, max_size=3), min_size=1, max_size=3),
    ),
    min_size=1,
    max_size=3,
)

# The providers' words for a reply that did not finish. No word for one that did starts with "x-".
out_of_room = ["length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"]
stopped = ["content_filter", "refusal", "sensitive", "network_error", "insufficient_system_resource"]
unfinished = st.sampled_from([*out_of_room, *stopped, "pause_turn"]) | st.text(max_size=8).map("x-".__add__)

history_sizes = st.none() | st.integers(1, 2000)
