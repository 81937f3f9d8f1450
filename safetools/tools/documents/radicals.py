"""The radicals that PDF fonts put in place of the ideographs that they look like, as ⻓ for 长."""

# Unicode's Equivalent_Unified_Ideograph for the CJK Radicals Supplement, from U+2E80 on. NFKC replaces the
# Kangxi radicals, but only two of these.
_IDEOGRAPHS = (
    "⺀厂乛乚乙亻冂𠘨刀刂卜㔾小小兀尣尢𡯂巳幺彑彐忄心扌攵⺚旡日月歺母民氵氺灬爫爫丬牛"
    "犭王𤴔目示礻𥫗糹纟罓罒㓁冗𦉫羊𦍌𦍋耂肀聿肉𦥑艹艹艹虎衤覀西见角𧢲讠贝𧾷车辶辶辶邑"
    "钅長镸长门𨸏阝雨青韦页风飞食𩙿飠饣𩠐马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀龟"
)
RADICALS = dict(enumerate(_IDEOGRAPHS, 0x2E80))
"""A table for `str.translate`."""
