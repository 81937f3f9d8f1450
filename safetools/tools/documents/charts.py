"""The data of a Word or PowerPoint chart, as a table.

anydoc lists a series' values without regard to their positions, and knows only plain categories. So each
chart is replaced by one that has a series for each column of the right table, with no gaps.
"""

import contextlib
import datetime
import re
from html import escape
from xml.etree.ElementTree import Element

from safetools.tools.documents.package import Package

_CHART = '<chartSpace xmlns="http://schemas.openxmlformats.org/drawingml/2006/chart">{}</chartSpace>'
# The parts of a number format that are no codes: quoted or escaped text, colors, locales and "General".
_LITERAL = re.compile(r'(?i)"[^"]*"|[\\_*].|\[[^]]*\]|general|standard')

_Points = dict[int, str]


def rewrite_charts(package: Package, part: str) -> list[str]:
    """Rewrite the charts that `part` shows. Returns a note for each of a newer kind, such as a waterfall."""
    for chart in package.related(part, "chart"):
        if package.is_replaced(chart):  # two slides may share one
            continue
        root = package.tree(chart)
        titles = "; ".join(filter(None, map(_title, root.iterfind(".//{*}title"))))
        rows = _table(root)
        label = f"[Chart{'' if rows[1:] else ' with no stored data'}{titles and ': '}{titles}]"
        xml = f"<title>{escape(label)}</title><catAx><title>{escape(rows[0][0])}</title></catAx>"
        first, *others = (
            ["<v>" + escape(cell) + "</v>" for cell in each] for each in zip(*rows, strict=True)
        )
        for name, *values in others:
            xml += f"<ser><tx>{name}</tx><cat>{''.join(first[1:])}</cat><val>{''.join(values)}</val></ser>"
            first = []
        package.replace(chart, _CHART.format(xml).encode())
    return ["[A chart whose data is not shown]" for _ in package.related(part, "chartEx")]


def _title(title: Element) -> str:
    lines = ("".join(text.text or "" for text in p.iterfind(".//{*}t")) for p in title.iterfind(".//{*}p"))
    return " ".join(lines).strip() or title.findtext(".//{*}v", "")


def _table(root: Element) -> list[list[str]]:
    """A column for each series if they share their categories, and otherwise a row for each point."""
    is_1904 = any(each.get("val", "1") in ("1", "true") for each in root.iterfind("{*}date1904"))
    epoch = datetime.datetime(1904, 1, 1) if is_1904 else datetime.datetime(1899, 12, 30)
    names, xs, ys, sizes = [], [], [], []
    for number, series in enumerate(root.iterfind(".//{*}ser"), 1):
        data = {child.tag.rpartition("}")[2]: child for child in series}
        name = " ".join(each.text or "" for each in series.iterfind("{*}tx//{*}v"))
        names.append(name or f"Series {number}")
        xs.append(_points(data.get("cat", data.get("xVal")), epoch))
        ys.append(_points(data.get("val", data.get("yVal")), epoch))
        sizes.append(_points(data.get("bubbleSize"), epoch))

    def x_at(x: _Points, index: int) -> str:
        return x.get(index, "") if x else str(index + 1)

    shared = next(filter(None, xs), {})
    if not any(sizes) and all(x in (shared, {}) for x in xs):
        indexes = sorted(set(shared).union(*ys)) if any(ys) else []
        return [["", *names], *([x_at(shared, at), *(y.get(at, "") for y in ys)] for at in indexes)]
    rows = [["Series", "X", "Y", "Size"]]
    for name, x, y, size in zip(names, xs, ys, sizes, strict=True):
        rows += ([name, x_at(x, at), y.get(at, ""), size.get(at, "")] for at in sorted(x | y))
    return rows if any(sizes) else [row[:3] for row in rows]


def _points(data: Element | None, epoch: datetime.datetime) -> _Points:
    """The stored points by position. Categories of several levels read as "2024 / H1"."""
    if data is None:
        return {}
    is_date = re.search("(?i)[ymdhs]", _LITERAL.sub("", data.findtext(".//{*}formatCode", "")))
    levels = [
        {int(point.get("idx", 0)): point.findtext("{*}v", "") for point in level.iterfind(".//{*}pt")}
        for level in data.findall(".//{*}lvl")[::-1] or [data]
    ]
    points, outer = {}, [""] * (len(levels) - 1)
    for at in sorted(set().union(*levels)):
        # An outer category is stored only at the first position that it covers.
        outer = [level.get(at, previous) for level, previous in zip(levels, outer, strict=False)]
        text = " / ".join(filter(None, [*outer, levels[-1].get(at)]))
        points[at] = _date(text, epoch) if is_date else text
    return points


def _date(days: str, epoch: datetime.datetime) -> str:
    with contextlib.suppress(ValueError, OverflowError):
        moment = epoch + datetime.timedelta(seconds=round(float(days) * 86400, 3))
        if float(days) >= 0:
            return (
                moment.time().isoformat() if float(days) < 1 else moment.isoformat().removesuffix("T00:00:00")
            )
    return days
