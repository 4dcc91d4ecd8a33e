"""Guessing the type and the decimal mark of each column of a CSV file."""

import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.data.columns.dates import ISO_DATE
from clcentroid.data.columns.values import TextArray
from clcentroid.data.formats.csv.cells import Cells, Layout
from clcentroid.data.formats.csv.columns import (
    BLANK,
    MISSING,
    NO_NUMBER,
    THOUSANDS,
    ColumnReader,
    as_floats,
    nulled,
)
from clcentroid.data.formats.options import LoadOptions
from clcentroid.errors import listed, located, log

_ROW_NAMES = "row name"
_SAMPLE = 200  # rows that nearly always show the decimal mark
# Also near misses, such as "$4" or "3.5 mm", which must not pass silently as labels.
_NUMBER_LIKE = (
    r"^[-+−(]?[$€£]?\s?-?(\d+|\d{1,3}([.,'’\pZ]\d{3})+|\d*)([.,]\d*)?([eE][-+]?\d+|\s?[%$€£)])?$"
    r"|^-?\d+[.,]\d+\s?\pL{1,3}$"
)


class TypeGuesser:
    """Keeps a reader for each column. Its first values decide its type, unless `options` do."""

    def __init__(self, layout: Layout, first: Cells, source: str, options: LoadOptions) -> None:
        names = _names(layout, first, source)
        roles = options.roles(list(names.values()), source)
        in_model = options.model_attributes(list(names.values()))
        self.class_index, carried = roles.class_index, roles.ignored | roles.text
        self.readers: dict[int, ColumnReader] = {}  # by position in the file
        self._separator = layout.separator
        for place, (index, name) in enumerate(names.items()):
            reader = self.readers[index] = ColumnReader(name, source, decimal=options.decimal)
            if (known := in_model.get(place)) is not None and known.type != "relational":
                reader.known, reader.kind = known, known.type
                reader.missing = tuple(word for word in MISSING if word not in known.codes)
            elif place in roles.numeric:
                reader.kind = "numeric"
            elif place in roles.nominal:
                reader.kind, reader.missing = "nominal", BLANK
            elif place in carried or options.like is not None or not layout.names[index]:
                reader.kind = "string"
            elif place == roles.class_index:
                reader.kind = "nominal"  # until all of it is read: see `inference`
            _settle(reader, first.columns[index])
        if codes := [r.name for i, r in self.readers.items() if _loses_a_code(r, first.columns[i])]:
            log.warning("%s: NA counts as missing in %s; --nominal keeps it", source, listed(codes))

    def update(self, cells: Cells) -> None:
        """A column that shows no decimal mark takes that of the others, if they agree."""
        for index, reader in self.readers.items():
            _settle(reader, cells.columns[index])
        marks = {reader.decimal for reader in self.readers.values()} - {None}
        for reader in self.readers.values():
            if reader.kind == "numeric" and reader.decimal is None:
                reader.decimal = next(iter(marks)) if len(marks) == 1 else None
                reader.point_is_ambiguous = self._separator == ";" or len(marks) > 1


def _names(layout: Layout, cells: Cells, source: str) -> dict[int, str]:
    """Empty columns without a name are left out. A first one of row names gets one."""
    names = {index: name for index, name in enumerate(layout.names) if name}
    first = cells.columns[0]
    if 0 not in names and pc.any(pc.not_equal(first, "")).as_py():
        if len(first.unique()) < len(first) or _ROW_NAMES in layout.names:
            raise located(source, layout.header_line, "column 1 needs a name of its own")
        return {0: _ROW_NAMES} | names
    return names


def _settle(reader: ColumnReader, texts: TextArray) -> None:
    """As much of the type and the decimal mark as these values show."""
    if reader.kind == "undecided" and len(present := nulled(texts, NO_NUMBER).drop_null()):
        is_date = pc.all(pc.match_substring_regex(present, ISO_DATE)).as_py()
        is_number = as_floats(present) is not None or are_mostly_numbers(present)
        reader.kind = "date" if is_date else "numeric" if is_number else "nominal"
    elif reader.kind == "undecided" and len(nulled(texts, MISSING).drop_null()):
        reader.kind = "nominal"
    if reader.kind == "numeric" and reader.decimal is None:
        marks = _proven_marks(texts[:_SAMPLE]) or _proven_marks(texts)
        reader.decimal = marks.pop() if len(marks) == 1 else None


def _loses_a_code(reader: ColumnReader, texts: TextArray) -> bool:
    """Among other codes of two letters, NA may be Namibia."""
    if reader.kind != "nominal" or "NA" not in reader.missing or reader.known is not None:
        return False
    codes = pc.match_substring_regex(texts.unique(), "^[A-Z]{2}$").true_count
    return bool(codes > 1 and pc.is_in(pa.scalar("NA"), texts).as_py())


def are_mostly_numbers(texts: TextArray) -> bool:
    has_digit = pc.match_substring_regex(texts, r"\d")
    numbers = pc.and_(has_digit, pc.match_substring_regex(texts, _NUMBER_LIKE))
    return bool(2 * numbers.true_count > len(texts))


def _proven_marks(texts: TextArray) -> set[str]:
    """The decimal marks that some value proves. "1,250" proves nothing."""
    marks = set()
    for mark, other in (".", ","), (",", "."):
        own, group = rf"\{mark}", rf"\d{{1,3}}(\{other}\d{{3}})"
        proofs = [
            rf"\d*{own}(\d{{1,2}}|\d{{4,}}|\d+[eE][-+]?\d+)",
            rf"(0?|\d{{4,}}){own}\d+",
            rf"\d{{1,3}}({THOUSANDS[mark]}\d{{3}})+{own}\d+",
            rf"{group}{{2,}}",
        ]
        if pc.any(pc.match_substring_regex(texts, rf"^[-+−]?({'|'.join(proofs)})$")).as_py():
            marks.add(mark)
    return marks
