from hypothesis import strategies as st

from fuzz.text.oracles import FLAGS, is_hidden

_honest_piece = st.one_of(
    st.characters().filter(lambda character: not is_hidden(character)),
    st.sampled_from(
        ["\r\n", "中文", "می\u200cخواهم", "\u200fعربي", "👩\u200d💻", "❤\ufe0f", "—", "\xa0", *FLAGS]
    ),
)
_hostile_piece = st.one_of(
    st.characters(categories=["Cc", "Cf", "Cs"]),
    st.integers(0xE0000, 0xE007F).map(chr),
    st.sampled_from(["\x1b[2J", "\x1b]8;;x\x07", "\x9b", "\r", "\n", "\u2028", FLAGS[0][:-1], FLAGS[1][1:]]),
)

honest_texts = st.lists(_honest_piece).map("".join)
any_texts = st.lists(_honest_piece | _hostile_piece).map("".join)
