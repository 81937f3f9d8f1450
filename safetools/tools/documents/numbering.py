"""Word's list labels in numerals that anydoc lacks, so that 第一条 does not read 第1条.

anydoc counts the items. Each number in a label's pattern is tagged with its format beforehand, and spelled
in that format afterwards.
"""

import re

from safetools.tools.documents.package import Package, namespace_of

_SERIES = {
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ideographZodiac": "子丑寅卯辰巳午未申酉戌亥",
    "ideographEnclosedCircle": "㈠㈡㈢㈣㈤㈥㈦㈧㈨㈩",
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "decimalEnclosedCircleChinese": "①②③④⑤⑥⑦⑧⑨⑩",
    "decimalEnclosedParen": "⑴⑵⑶⑷⑸⑹⑺⑻⑼⑽⑾⑿⒀⒁⒂⒃⒄⒅⒆⒇",
    "decimalEnclosedFullstop": "⒈⒉⒊⒋⒌⒍⒎⒏⒐⒑⒒⒓⒔⒕⒖⒗⒘⒙⒚⒛",
    "decimalZero": [f"0{digit}" for digit in range(1, 10)],
}
# The ten digits, then ten, hundred and thousand.
_COUNTING = {
    "chineseLegalSimplified": "零壹贰叁肆伍陆柒捌玖拾佰仟",
    "ideographLegalTraditional": "零壹貳參肆伍陸柒捌玖拾佰仟",
}
_COUNTING |= {
    f"{language}Counting{kind}": "零一二三四五六七八九十百千"
    for language in ("chinese", "taiwanese", "japanese")
    for kind in ("", "Thousand")
}
_FORMATS = {*_SERIES, *_COUNTING}
_MAY_HAVE_FORMAT = re.compile(rb"""val=["'](?:ideograph|decimal[EZ]|chinese|taiwanese|japanese)""")
_TAGGED = re.compile("\ue7f0([A-Za-z]+)([0-9]{1,10})\ue7f1")


def tag_numbers(package: Package, part: str) -> None:
    """Tag the numbers in the label patterns of a numbering part."""
    if not _MAY_HAVE_FORMAT.search(package.read(part)):
        return
    with package.editing(part) as root:
        w = namespace_of(root)
        abstracts: dict[str | None, dict[str, str]] = {}
        for definition in (*root.iterfind(w + "abstractNum"), *root.iterfind(w + "num")):
            base = definition.find(w + "abstractNumId")  # a `num` overrides some levels of its base
            tags = {} if base is None else dict(abstracts.get(base.get(w + "val"), {}))
            abstracts.setdefault(definition.get(w + "abstractNumId"), tags)
            for level in definition.iter(w + "lvl"):
                number = f"%{int(level.get(w + 'ilvl', 0)) + 1}"
                format = next((each.get(w + "val") for each in level.iterfind(w + "numFmt")), None)
                tags[number] = f"\ue7f0{format}{number}\ue7f1" if format in _FORMATS else number
            for level in definition.iter(w + "lvl"):
                if (pattern := level.find(w + "lvlText")) is not None and level.find(w + "isLgl") is None:
                    pieces = re.split("(%[1-9])", pattern.get(w + "val", ""))
                    pattern.set(w + "val", "".join(tags.get(piece, piece) for piece in pieces))


def spell_numbers(text: str) -> str:
    """The text with each tagged number in its own numerals. Past a series' end, Word uses digits too."""
    return _TAGGED.sub(lambda found: _spelled(found[1], int(found[2])), text)


def _spelled(format: str, number: int) -> str:
    if 0 < number <= len(series := _SERIES.get(format, "")):
        return series[number - 1]
    if format not in _COUNTING or not 0 < number < 10_000:
        return str(number)
    signs = _COUNTING[format]
    places = zip(map(int, reversed(str(number))), ["", *signs[10:]], strict=False)
    text = "".join(reversed([signs[digit] + unit * bool(digit) for digit, unit in places]))
    return re.sub("^一(?=十)|零+$|零(?=零)", "", text)
