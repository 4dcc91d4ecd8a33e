"""Guessing the type of each column of a CSV file, and converting its text to that type."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import Attribute, AttributeType, Column
from clcentroid.data.columns.conversion import number_in
from clcentroid.data.columns.dates import ISO_DATE, MILLISECOND_FORMAT
from clcentroid.data.columns.numbers import (
    CURRENCY,
    UNIT,
    decimal_mark,
    parsed_floats,
    plain_numbers,
    with_point,
    without_unit,
)
from clcentroid.data.columns.spelled_dates import (
    DateError,
    are_mostly_dates,
    date_orders,
    parse_dates,
)
from clcentroid.data.columns.values import (
    BLANK,
    MISSING,
    NO_NUMBER,
    TextArray,
    having,
    map_distinct,
    nulled,
    spread,
    to_number,
)
from clcentroid.data.interop.frames import MOST_NUMBER_LABELS, nominal_column
from clcentroid.data.io.csv.layout import PLAIN_NUMBER, Cells, Layout, Stack
from clcentroid.data.io.csv.writer import without_guards
from clcentroid.data.io.options import LateCodesError, LoadOptions
from clcentroid.errors import ClcentroidError, listed, located, log, quoted

_SAMPLE = 200  # rows that nearly always show the type
_NUMBER = r"[-+(]?((\d+|\d{1,3}([.,'’\pZ]\d{3})+)([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?[-)]?"
# Also near misses, such as "3.5k", which must not pass silently as labels.
_NUMBER_LIKE = rf"^[-+−(]?{CURRENCY}?\pZ?{_NUMBER}\pZ?({UNIT})?$|^-?\d+[.,]\d+\s?[a-zA-Zµ°]{{1,3}}$"
_DATE_LIKE = r"\pN{4}|\pN\PN+\pN\PN*\pN|\pN\pN\PN+\pN"  # no date has fewer digits
_MORE_THAN_A_LABEL = rf"{_NUMBER_LIKE}|(?i:^[-+]?(inf|infinity|nan(\(.*)?)$)|{_DATE_LIKE}"
_COUNTRY = "^[A-Z]{2}$"
_PERCENT_NAME = re.compile("%|pct|percent", re.IGNORECASE)
_AMBIGUOUS = r"^[^\d.]*[1-9]\d{0,2}\.\d{3}\D*$"
_ADVICE = "; correct it, or give --nominal or --ignore for this column"


@dataclass
class ColumnReader:
    name: str
    source: str
    is_class: bool = False
    kind: AttributeType | None = None  # until a value shows
    missing: frozenset[str] = MISSING  # in a nominal column
    known: Attribute | None = None  # the model's
    is_guessed: bool = False  # whether its values decided the kind
    decimal: str | None = None
    point_is_ambiguous: bool = False  # whether "1.250" needs proof, as "1,250" always does
    date_order: str | None = None
    has_dates: bool = False  # once their order has been looked for
    unit: str | None = None  # once a value has shown one
    is_plain: bool = True  # whether its numbers have had nothing but digits and a decimal mark

    def read(self, texts: TextArray, lines: Ints) -> tuple[Attribute, Column]:
        """Numbers or dates."""
        texts = nulled(texts, NO_NUMBER)
        if self.kind == "date":
            return self._dates(texts, lines)
        try:
            numbers = self._numbers(texts, lines)
        except ClcentroidError as error:
            if self.is_guessed and (codes := _codes_among(texts.drop_null())):
                raise LateCodesError(str(error), {self.name: codes}) from None
            raise
        return Attribute(self.name, spelling=self.unit), numbers

    def take_as_labels(self, codes: list[str]) -> None:
        self.kind = "nominal"
        notice = "%s: %s has %s among its numbers, so all its values are taken for labels"
        log.warning(notice, self.source, quoted(self.name), listed(codes, 3))

    def _dates(self, texts: TextArray, lines: Ints) -> tuple[Attribute, Column]:
        own = Attribute(self.name, "date", (), MILLISECOND_FORMAT, spelling=self.date_order)
        attribute = replace(self.known, name=self.name) if self.known else own
        try:
            return attribute, parse_dates(texts, attribute, self.date_order)
        except DateError as error:
            cause = f"{quoted(self.name)}: {error}"
            if self.is_guessed and "--date-order" not in cause:
                cause += _ADVICE
            raise located(self.source, lines[error.row], cause) from None

    def _numbers(self, texts: TextArray, lines: Ints) -> Column:
        if self.decimal is None and self.point_is_ambiguous:
            ambiguous = pc.match_substring_regex(texts, _AMBIGUOUS)
            if (row := pc.index(ambiguous, True).as_py()) >= 0:
                raise located(self.source, lines[row], self._refusal(texts[row].as_py()))
        numbers = parsed_floats(with_point(texts, self.decimal)) if self.is_plain else None
        if numbers is not None:
            return numbers
        self.is_plain = False  # a cast that fails is slow
        bare, unit = without_unit(texts)
        if unit not in (None, self.unit):
            row = pc.index(pc.not_equal(texts, "0"), True).as_py()
            self._take_unit(str(unit), texts[row].as_py(), lines[row])
        plain = plain_numbers(bare, self.decimal)
        if (numbers := parsed_floats(plain)) is not None:
            return numbers
        encoded = plain.dictionary_encode()
        # In CSV, "3d" is a code and not Java's way to write a double.
        number = number_in if self.known else to_number
        values = [
            None if re.fullmatch(r".*[\d.][dDfF]", text) else number(text)
            for text in encoded.dictionary.to_pylist()
        ]
        if None in values:
            row = pc.index(encoded.indices, values.index(None)).as_py()
            raise located(self.source, lines[row], self._refusal(texts[row].as_py()))
        return spread(np.array([*values, np.nan]), encoded)

    def _take_unit(self, unit: str, text: str, line: int) -> None:
        name, expected = quoted(self.name), self.unit or (self.known and self.known.spelling)
        if expected not in (None, unit):
            raise located(self.source, line, f"{name} is in {expected}, but has {quoted(text)}")
        if self.known and not expected:
            if unit == "%" and not _PERCENT_NAME.search(self.name):
                cause = (
                    f"{name} had no % in training, so {quoted(text)} may mean that number or a "
                    "hundredth of it; write it as in training"
                )
                raise located(self.source, line, cause)
            notice = "%s: %s had no unit in training, so the %s in %s is passed over"
            log.warning(notice, self.source, name, unit, quoted(text))
        self.unit = unit

    def _refusal(self, text: str) -> str:
        cause = f"{quoted(self.name)} needs a number, not {quoted(text)}"
        bare, unit = without_unit(pa.array([text]))
        if unit != self.unit and unit and not self.point_is_ambiguous:
            return f"{cause}; a unit must be the same on every value of a column"
        if re.fullmatch(r"[-+(]?\d*([.,]\d+)+[-)]?", bare[0].as_py()):
            return f"{cause}; say which mark is the decimal one, with --decimal . or --decimal ,"
        if self.known and are_mostly_dates(pa.array([text])):
            return f"{cause}; the model was trained on numbers in this column, and not on dates"
        return cause if self.known else cause + _ADVICE


def column_readers(layout: Layout, source: str, options: LoadOptions) -> list[ColumnReader]:
    """With the types that the model or the options give."""
    names = list(filter(None, layout.attribute_names()))
    roles, in_model = options.roles(names, source), options.model_attributes(names)
    carried = roles.ignored | roles.text | ({0} if layout.has_row_names else set())
    readers = [ColumnReader(name, source, i == roles.class_index) for i, name in enumerate(names)]
    for index, reader in enumerate(readers):
        reader.decimal, reader.date_order = options.decimal, options.date_order
        if (known := in_model.get(index)) is not None and known.type != "relational":
            reader.known, reader.kind = known, known.type
            reader.missing = MISSING.difference(known.values)
        elif index in roles.numeric:
            reader.kind = "numeric"
        elif index in roles.nominal:
            reader.kind, reader.missing = "nominal", BLANK
        elif reader.name in options.codes:
            reader.take_as_labels(options.codes[reader.name])
        elif index in carried or options.like is not None:
            reader.kind = "string"
    return readers


def read_columns(readers: Sequence[ColumnReader], cells: Cells) -> list[tuple[Attribute, Column]]:
    """Labels, strings and plain numbers go many columns at once, and the rest one at a time."""
    groups = defaultdict(list)
    for index, own in enumerate(readers):
        if own.kind != "date" and own.is_plain:
            groups[own.kind, own.missing, own.decimal, own.point_is_ambiguous].append(index)
    done: dict[int, tuple[Attribute, Column]] = {}
    for (kind, missing, decimal, is_ambiguous), indices in groups.items():
        stack = Stack([cells.columns[index] for index in indices])
        if kind == "nominal":
            values = _labels(nulled(stack.texts, missing))
        elif kind == "string":
            values = _labels(nulled(stack.texts, BLANK)).to_numpy(zero_copy_only=False)
        else:
            values = parsed_floats(with_point(nulled(stack.texts, NO_NUMBER), decimal))
            if values is None or (not decimal and is_ambiguous and stack.has(_AMBIGUOUS).any()):
                continue
        for index, column in zip(indices, stack.split(values), strict=True):
            if kind == "nominal":
                done[index] = nominal_column(readers[index].name, column)
            else:
                done[index] = Attribute(readers[index].name, kind or "numeric"), column
    return [done.get(i) or own.read(cells.columns[i], cells.lines) for i, own in enumerate(readers)]


def _labels(texts: TextArray) -> TextArray:
    """Accents can be written in two ways that look the same."""
    texts = without_guards(texts)
    if pc.all(pc.string_is_ascii(texts)).as_py() in (True, None):
        return texts
    return map_distinct(partial(unicodedata.normalize, "NFC"), texts)


def guess_types(readers: Sequence[ColumnReader], cells: Cells) -> None:
    """A column's first values decide. Plain numbers and plain labels are recognised all at once."""
    indices = [index for index, reader in enumerate(readers) if reader.kind is None]
    stack = Stack([cells.columns[index] for index in indices])
    present = nulled(stack.texts, NO_NUMBER)
    is_number = pc.match_substring_regex(present, PLAIN_NUMBER.pattern)
    has_number, others = stack.any(is_number), pc.if_else(is_number, None, present)
    has_text = stack.any(others.is_valid())
    is_doubtful, words = has_number & has_text, Stack(list(compress(stack.split(others), has_text)))
    may_be_namibia = stack.any(pc.equal(stack.texts, "NA"))[has_text] & words.has(_COUNTRY)
    is_doubtful[has_text] |= words.has(_MORE_THAN_A_LABEL) | may_be_namibia
    for place in np.flatnonzero(stack.any(nulled(stack.texts, MISSING).is_valid())):
        reader, texts = readers[indices[place]], cells.columns[indices[place]]
        reader.kind, reader.is_guessed = "numeric" if has_number[place] else "nominal", True
        if reader.is_class or is_doubtful[place]:
            _guess_type(reader, texts)


def _guess_type(reader: ColumnReader, texts: TextArray) -> None:
    present = nulled(texts, NO_NUMBER).drop_null()
    sample, reader.kind = present[:: len(present) // _SAMPLE + 1], "nominal"
    if reader.is_class:  # it is judged once all of it is read, unless it is plain now
        is_plain = len(sample.unique()) > MOST_NUMBER_LABELS and not len(_non_numbers(present))
        reader.kind = "numeric" if is_plain and decimal_mark(sample) else "nominal"
    elif len(present) and parsed_floats(present) is not None:
        reader.kind = "numeric"
    elif 2 * len(having(sample, r"\d")) <= len(sample):
        if len(having(texts.unique(), _COUNTRY)) > 1 and texts.index("NA").as_py() >= 0:
            notice = "%s: NA counts as missing in %s; --nominal keeps it"  # as it may be Namibia
            log.warning(notice, reader.source, quoted(reader.name))
    elif are_mostly_dates(sample) or len(having(sample, ISO_DATE)) == len(sample):
        reader.kind = "date"
    elif 2 * len(having(sample, _NUMBER_LIKE)) > len(sample):
        reader.kind = "numeric"
        if codes := _codes_among(present):
            reader.take_as_labels(codes)


def _codes_among(texts: TextArray) -> list[str]:
    """The texts among numbers, if they are codes such as "4+", and not faulty measurements."""
    odd, is_whole = _non_numbers(texts), not len(having(having(texts, _NUMBER_LIKE), "[.,]"))
    is_few = len(texts.unique()) <= min(MOST_NUMBER_LABELS, len(texts) / 2)
    signs = is_few, is_whole, len(odd) > max(1, len(texts) / 100)
    is_lettered = len(having(odd, r"^[A-Z]+\d")) == len(odd) > 1
    return odd.unique().to_pylist() if sum(signs) > 1 or is_lettered else []


def _non_numbers(texts: TextArray) -> TextArray:
    numbers = pc.match_substring_regex(without_unit(texts)[0], rf"(?i)^({_NUMBER}|-?inf(inity)?)$")
    return texts.filter(pc.invert(numbers))


def guess_decimal_marks(readers: Sequence[ColumnReader], cells: Cells, separator: str) -> None:
    """A column that shows no mark takes that of the others."""
    unmarked = [i for i, own in enumerate(readers) if own.kind == "numeric" and not own.decimal]
    # `decimal_mark` is spared where the first rows plainly show the mark, or no row has one.
    early = Stack([cells.columns[index][:_SAMPLE] for index in unmarked])
    for mark, other in (".,", ",."):
        is_plain = early.has(rf"^-?(0\{mark}\d+|\d+\{mark}(\d\d?|\d{{4,}}))$")
        for index in compress(unmarked, is_plain & ~early.has(rf"\{other}|\{mark}.*\{mark}")):
            readers[index].decimal = mark
    others = [index for index in unmarked if not readers[index].decimal]
    for index in compress(others, Stack([cells.columns[index] for index in others]).has("[.,]")):
        readers[index].decimal = decimal_mark(cells.columns[index])
    marks = {reader.decimal for reader in readers} - {None}
    for reader in map(readers.__getitem__, unmarked):
        reader.decimal = reader.decimal or (next(iter(marks)) if len(marks) == 1 else None)
        reader.point_is_ambiguous = separator == ";" or len(marks) > 1


def guess_date_orders(
    readers: Sequence[ColumnReader], cells: Cells, ahead: Callable[[], Iterable[Cells]]
) -> None:
    """New dates that cannot all be read in one way are labels. Faulty ISO dates are refused."""

    @cache
    def of_all_columns() -> Iterable[Iterable[str]]:
        dates = (column for column in cells.columns if are_mostly_dates(column[:_SAMPLE]))
        return dict.fromkeys(tuple(date_orders(column)) for column in dates)

    def evidence(index: int) -> Iterator[Iterable[str]]:
        yield from (date_orders(later.columns[index]) for later in ahead())
        yield from of_all_columns()

    for index, reader in enumerate(readers):
        if reader.kind != "date" or reader.has_dates:
            continue
        if (texts := nulled(cells.columns[index], NO_NUMBER)).null_count == len(texts):
            continue
        orders = [reader.date_order] if reader.date_order else date_orders(texts, reader.known)
        for shown in evidence(index) if len(orders) > 1 else ():
            if len(orders := [order for order in shown if order in orders] or orders) == 1:
                break
        reader.date_order, reader.has_dates = orders[0] if len(orders) == 1 else None, True
        if not reader.known and len(having(texts, ISO_DATE)) < len(texts.drop_null()):
            try:
                reader.read(texts, cells.lines)
            except ClcentroidError as error:
                log.warning("%s; as it is, the column is taken for labels and not for dates", error)
                reader.kind = "nominal"
