"""Reading a CSV file, a block of rows at a time: the type of each column, and its values."""

import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, compress, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcentroid.arrays import Ints
from clcentroid.data.columns import numbers, spelled_dates
from clcentroid.data.columns.attribute import Attribute, AttributeType, Column, Pair
from clcentroid.data.columns.conversion import number_in
from clcentroid.data.columns.dates import ISO_DATE, MILLISECOND_FORMAT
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
from clcentroid.data.interop.frames import MOST_NUMBER_LABELS, nominal_column, remainders_in
from clcentroid.data.io.csv.layout import PLAIN_NUMBER, Cells, Layout, Stack, guess_layout
from clcentroid.data.io.options import LateCodesError, LoadOptions
from clcentroid.data.io.saving import without_guards
from clcentroid.data.io.text import BLOCK_BYTES, TextFile, tall_blocks
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, listed, located, log, quoted

_SAMPLE = 200  # rows that nearly always show the type
_BLOCKS_AHEAD = 32  # that may be held, to find a date which shows the order of day and month
_NUMBER = r"[-+(]?((\d+|\d{1,3}([.,'’\pZ]\d{3})+)([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?[-)]?"
_NEAR_MISS = r"-?\d+[.,]\d+\s?[a-zA-Zµ°]{1,3}"  # such as "3.5k", which must not pass as a label
_NUMBER_LIKE = rf"^([-+−(]?{numbers.CURRENCY}?\pZ?{_NUMBER}\pZ?({numbers.UNIT})?|{_NEAR_MISS})$"
_DATE_LIKE = r"\pN{4}|\pN\PN+\pN\PN*\pN|\pN\pN\PN+\pN"  # no date has fewer digits
_MORE_THAN_A_LABEL = rf"{_NUMBER_LIKE}|(?i:^[-+]?(inf|infinity|nan(\(.*)?)$)|{_DATE_LIKE}"
_COUNTRY = "^[A-Z]{2}$"
_AMBIGUOUS = r"^[^\d.]*[1-9]\d{0,2}\.\d{3}\D*$"
_ASK_FOR_MARK = "say which mark is the decimal one, with --decimal . or --decimal ,"
_ADVICE = "; correct it, or give --nominal or --ignore for this column"


def read_csv(file: TextFile, options: LoadOptions, reader_bytes: float) -> Iterator[Instances]:
    """One table or more. Each has only the labels that occur in it."""
    blocks = file.blocks()
    layout = guess_layout((first := next(blocks)).text.decode(), file.source, options)
    blocks = tall_blocks(layout.whole_rows(first, blocks), len(layout.names), reader_bytes)
    unread = layout.cells(chain([tall := next(blocks)], blocks))
    blocks_ahead = _BLOCKS_AHEAD // max(len(tall.text) // BLOCK_BYTES, 1)
    held = deque([next(unread)])

    def ahead() -> Iterable[Cells]:
        held.extend(islice(unread, max(blocks_ahead - len(held), 0)))
        return held

    readers, class_index = _column_readers(layout, options)
    while cells := held.popleft() if held else next(unread, None):
        _guess_types(readers, cells, class_index)
        _guess_date_orders(readers, cells, ahead)
        _guess_decimal_marks(readers, cells, layout.separator)
        pairs = _read_columns(readers, cells)
        table = Instances(*zip(*pairs, strict=True), class_index=class_index)
        table.source = file.source
        table.remainders = remainders_in(pairs, cells.columns.__getitem__)
        if copied := options.copied:
            texts = {i: without_guards(cells.columns[i]) for i in copied.places(table)}
            copied.add(len(table), texts)
        yield table


@dataclass
class _ColumnReader:
    """What the options, the model and the blocks so far have shown of one column."""

    name: str
    source: str
    decimal: str | None
    date_order: str | None
    known: Attribute | None = None  # the model's
    kind: AttributeType | None = None  # until a value shows
    is_guessed: bool = False  # whether its values decided the kind
    missing: frozenset[str] = MISSING  # in a nominal column
    point_is_ambiguous: bool = False  # whether "1.250" needs proof, as "1,250" always does
    unproved: tuple[int, str] | None = None  # the line and text of the first such value
    has_dates: bool = False  # once their order has been looked for
    unit: str | None = None  # once a value has shown one
    is_plain: bool = True  # whether its numbers have had nothing but digits and a decimal mark

    def guess_type(self, texts: TextArray, is_class: bool) -> None:
        present = nulled(texts, NO_NUMBER).drop_null()
        sample, self.kind = present[:: len(present) // _SAMPLE + 1], "nominal"
        if is_class:  # it is judged once all of it is read, unless it is plain now
            is_plain = len(sample.unique()) > MOST_NUMBER_LABELS and not len(_non_numbers(present))
            self.kind = "numeric" if is_plain and numbers.decimal_mark(sample) else "nominal"
        elif len(present) and numbers.parsed_floats(present) is not None:
            self.kind = "numeric"
        elif 2 * len(having(sample, r"\d")) <= len(sample):
            return
        elif spelled_dates.are_mostly_dates(sample) or len(having(sample, ISO_DATE)) == len(sample):
            self.kind = "date"
        elif 2 * len(having(sample, _NUMBER_LIKE)) > len(sample):
            self.kind = "numeric"
            if codes := _codes_among(present):
                self.take_as_labels(codes)

    def take_as_labels(self, codes: list[str]) -> None:
        self.kind = "nominal"
        notice = "%s: %s has %s among its numbers, so all its values are taken for labels"
        log.warning(notice, self.source, quoted(self.name), listed(codes, 3))

    def read(self, texts: TextArray, lines: Ints) -> Pair:
        """Numbers or dates."""
        texts = nulled(texts, NO_NUMBER)
        if self.kind == "date":
            return self._dates(texts, lines)
        try:
            column = self._numbers(texts, lines)
        except ClcentroidError as error:
            if self.is_guessed and (codes := _codes_among(texts.drop_null())):
                raise LateCodesError(str(error), {self.name: codes}) from None
            raise
        return Attribute(self.name, spelling=self.unit), column

    def _dates(self, texts: TextArray, lines: Ints) -> Pair:
        own = Attribute(self.name, "date", (), MILLISECOND_FORMAT, spelling=self.date_order)
        attribute = replace(self.known, name=self.name) if self.known else own
        try:
            return attribute, spelled_dates.parse_dates(texts, attribute, self.date_order)
        except spelled_dates.DateError as error:
            advice = _ADVICE if self.is_guessed and "--date-order" not in str(error) else ""
            cause = f"{quoted(self.name)}: {error}{advice}"
            raise located(self.source, lines[error.row], cause) from None

    def _numbers(self, texts: TextArray, lines: Ints) -> Column:
        if self.point_is_ambiguous and self.unproved and not self.decimal:
            line, text = self.unproved
            raise located(self.source, line, self._refusal(text))
        plain = numbers.with_point(texts, self.decimal)
        if self.is_plain and (column := numbers.parsed_floats(plain)) is not None:
            return column
        self.is_plain = False  # a cast that fails is slow
        bare, unit = numbers.without_unit(texts)
        if unit and unit != self.unit:
            row = pc.index(pc.not_equal(texts, "0"), True).as_py()
            self._take_unit(unit, quoted(texts[row].as_py()), lines[row])
        plain = numbers.plain_numbers(bare, self.decimal)
        if (column := numbers.parsed_floats(plain)) is not None:
            return column
        distinct = (encoded := plain.dictionary_encode()).dictionary.to_pylist()
        number = number_in if self.known else to_number
        # In CSV, "3d" is a code and not Java's way to write a double.
        values = [None if re.search(r"[\d.][dDfF]$", text) else number(text) for text in distinct]
        if None in values:
            row = pc.index(encoded.indices, values.index(None)).as_py()
            raise located(self.source, lines[row], self._refusal(texts[row].as_py()))
        return spread(np.array([*values, np.nan]), encoded)

    def _take_unit(self, unit: str, text: str, line: int) -> None:
        name, expected = quoted(self.name), self.unit or (self.known and self.known.spelling)
        if expected not in (None, unit):
            raise located(self.source, line, f"{name} is in {expected}, but has {text}")
        if self.known and not expected:
            if unit == "%" and not re.search("(?i)%|pct|percent", self.name):
                cause = f"{name} had no % in training, so {text} may mean that or a hundredth of it"
                raise located(self.source, line, f"{cause}; write it as in training")
            notice = "%s: %s had no unit in training, so the %s in %s is passed over"
            log.warning(notice, self.source, name, unit, text)
        self.unit = unit

    def _refusal(self, text: str) -> str:
        cause = f"{quoted(self.name)} needs a number, not {quoted(text)}"
        bare, unit = numbers.without_unit(pa.array([text]))
        if unit and unit != self.unit and not self.point_is_ambiguous:
            return f"{cause}; a unit must be the same on every value of a column"
        if re.fullmatch(r"[-+(]?\d*([.,]\d+)+[-)]?", bare[0].as_py()):
            return f"{cause}; {_ASK_FOR_MARK}"
        if self.known and spelled_dates.are_mostly_dates(pa.array([text])):
            return f"{cause}; the model was trained on numbers in this column, and not on dates"
        return cause if self.known else cause + _ADVICE


def _column_readers(layout: Layout, options: LoadOptions) -> tuple[list[_ColumnReader], int]:
    """With the types that the model or the options give; and the position of the class."""
    names, source = list(filter(None, layout.attribute_names())), layout.source
    roles, in_model = options.roles(names, source), options.model_attributes(names)
    carried = roles.ignored | roles.text | ({0} if layout.has_row_names else set())
    readers = [_ColumnReader(name, source, options.decimal, options.date_order) for name in names]
    for index, reader in enumerate(readers):
        if (known := in_model.get(index)) and known.type != "relational":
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
    return readers, roles.class_index


def _read_columns(readers: Sequence[_ColumnReader], cells: Cells) -> list[Pair]:
    """Labels, strings and plain numbers go many columns at once, and the rest one at a time."""
    groups, done = defaultdict(list), dict[int, Pair]()
    for index, own in enumerate(readers):
        if own.kind != "date" and own.is_plain:
            groups[own.kind, own.missing, own.decimal, own.point_is_ambiguous].append(index)
    for (kind, missing, decimal, is_ambiguous), indices in groups.items():
        stack = Stack([cells.columns[index] for index in indices])
        if kind in ("nominal", "string"):
            values = without_guards(nulled(stack.texts, missing if kind == "nominal" else BLANK))
            if pc.string_is_ascii(values).false_count:  # accents have two forms that look the same
                values = map_distinct(partial(unicodedata.normalize, "NFC"), values)
        else:
            texts = numbers.with_point(nulled(stack.texts, NO_NUMBER), decimal)
            values = numbers.parsed_floats(texts)
            if values is None or (not decimal and is_ambiguous and stack.has(_AMBIGUOUS).any()):
                continue
        for index, column in zip(indices, stack.split(values), strict=True):
            if kind == "nominal":
                done[index] = nominal_column(readers[index].name, column)
            else:
                done[index] = Attribute(readers[index].name, kind or "numeric"), np.asarray(column)
    return [done.get(i) or own.read(cells.columns[i], cells.lines) for i, own in enumerate(readers)]


def _guess_types(readers: Sequence[_ColumnReader], cells: Cells, class_index: int) -> None:
    """A column's first values decide. Plain numbers and plain labels are recognised all at once."""
    indices = [index for index, reader in enumerate(readers) if reader.kind is None]
    stack = Stack([cells.columns[index] for index in indices])
    present = nulled(stack.texts, NO_NUMBER)
    is_number = pc.match_substring_regex(present, PLAIN_NUMBER.pattern)
    has_number, has_text = stack.any(is_number), stack.any(pc.invert(is_number))
    is_doubtful, words = has_number & has_text, Stack([*compress(stack.split(present), has_text)])
    is_doubtful[has_text] |= words.has(_MORE_THAN_A_LABEL)
    may_be_namibia = stack.any(pc.equal(stack.texts, "NA")) & has_text
    for place in np.flatnonzero(stack.any(nulled(stack.texts, MISSING).is_valid())):
        index = indices[place]
        reader, texts = readers[index], cells.columns[index]
        reader.kind, reader.is_guessed = "numeric" if has_number[place] else "nominal", True
        if index == class_index or is_doubtful[place]:
            reader.guess_type(texts, index == class_index)
        if may_be_namibia[place] and len(having(texts.unique(), _COUNTRY)) > 1:
            notice = "%s: NA counts as missing in %s; --nominal keeps it"
            log.warning(notice, reader.source, quoted(reader.name))


def _codes_among(texts: TextArray) -> list[str]:
    """The texts among numbers, if they are codes such as "4+", and not faulty measurements."""
    odd, is_whole = _non_numbers(texts), not len(having(having(texts, _NUMBER_LIKE), "[.,]"))
    is_few = len(texts.unique()) <= min(MOST_NUMBER_LABELS, len(texts) / 2)
    signs = is_few, is_whole, len(odd) > max(1, len(texts) / 100)
    is_lettered = len(having(odd, r"^[A-Z]+\d")) == len(odd) > 1
    return odd.unique().to_pylist() if sum(signs) > 1 or is_lettered else []


def _non_numbers(texts: TextArray) -> TextArray:
    bare, pattern = numbers.without_unit(texts)[0], rf"(?i)^({_NUMBER}|-?inf(inity)?)$"
    return texts.filter(pc.invert(pc.match_substring_regex(bare, pattern)))


def _guess_decimal_marks(readers: Sequence[_ColumnReader], cells: Cells, separator: str) -> None:
    """A column that shows no mark takes that of the others."""
    unmarked = [i for i, own in enumerate(readers) if own.kind == "numeric" and not own.decimal]
    for rows in slice(_SAMPLE), slice(None):  # as `decimal_mark` does, for many columns at once
        indices = [index for index in unmarked if not readers[index].decimal]
        stack = Stack([cells.columns[index][rows] for index in indices])
        if has_marks := stack.has("[.,]").any():
            has_point, has_comma = map(stack.has, numbers.DECIMAL_PROOFS.values())
            for place in np.flatnonzero(has_point != has_comma):
                readers[indices[place]].decimal = "." if has_point[place] else ","
    marks = {reader.decimal for reader in readers} - {None}
    for reader in map(readers.__getitem__, unmarked):
        reader.decimal = reader.decimal or (next(iter(marks)) if len(marks) == 1 else None)
        reader.point_is_ambiguous = separator == ";" or len(marks) > 1
        if reader.unproved and reader.decimal != "." and "," in marks:
            line, text = reader.unproved
            cause = f"{quoted(reader.name)} has {quoted(text)}, but later rows have a decimal comma"
            raise located(reader.source, line, f"{cause}; {_ASK_FOR_MARK}")
    for index in compress(indices, stack.has(_AMBIGUOUS)) if has_marks else ():
        if not (readers[index].decimal or readers[index].unproved):
            row = pc.index(pc.match_substring_regex(cells.columns[index], _AMBIGUOUS), True).as_py()
            readers[index].unproved = cells.lines[row], cells.columns[index][row].as_py()


def _guess_date_orders(
    readers: Sequence[_ColumnReader], cells: Cells, ahead: Callable[[], Iterable[Cells]]
) -> None:
    """New dates that cannot all be read in one way are labels. Faulty ISO dates are refused."""
    orders_in = spelled_dates.date_orders

    @cache
    def of_all_columns() -> Iterable[Iterable[str]]:
        dates = (own for own in cells.columns if spelled_dates.are_mostly_dates(own[:_SAMPLE]))
        return dict.fromkeys(tuple(orders_in(column)) for column in dates)

    for index, reader in enumerate(readers):
        if reader.kind != "date" or reader.has_dates:
            continue
        if (texts := nulled(cells.columns[index], NO_NUMBER)).null_count == len(texts):
            continue
        orders = [reader.date_order] if reader.date_order else orders_in(texts, reader.known)
        if len(orders) > 1:
            later = (orders_in(block.columns[index]) for block in ahead())
            for shown in chain(later, of_all_columns()):
                if len(orders := [order for order in shown if order in orders] or orders) == 1:
                    break
        reader.date_order, reader.has_dates = orders[0] if len(orders) == 1 else None, True
        if not reader.known and len(having(texts, ISO_DATE)) < len(texts.drop_null()):
            try:
                reader.read(texts, cells.lines)
            except ClcentroidError as error:
                log.warning("%s; as it is, the column is taken for labels and not for dates", error)
                reader.kind = "nominal"
