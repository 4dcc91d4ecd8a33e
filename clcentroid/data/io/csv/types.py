"""Guessing the type of each column of a CSV file, and its decimal mark or its order of dates."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import compress

import pyarrow.compute as pc

from clcentroid.data.columns.dates import ISO_DATE
from clcentroid.data.columns.numbers import CURRENCY, UNIT, as_floats, decimal_mark, without_unit
from clcentroid.data.columns.spelled_dates import are_mostly_dates, date_orders
from clcentroid.data.columns.values import BLANK, MISSING, NO_NUMBER, TextArray, having, nulled
from clcentroid.data.interop.frames import MOST_NUMBER_LABELS
from clcentroid.data.io.csv.cells import Cells, Layout, Stack
from clcentroid.data.io.csv.columns import ColumnReader, Kind
from clcentroid.data.io.options import LoadOptions
from clcentroid.errors import ClcentroidError, log, quoted

_SAMPLE = 200  # rows that nearly always show the type
_NUMBER = r"[-+(]?((\d+|\d{1,3}([.,'’\pZ]\d{3})+)([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?[-)]?"
# Also near misses, such as "3.5k", which must not pass silently as labels.
_NUMBER_LIKE = rf"^[-+−(]?{CURRENCY}?\pZ?{_NUMBER}\pZ?({UNIT})?$|^-?\d+[.,]\d+\s?[a-zA-Zµ°]{{1,3}}$"

_PLAIN_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
_DATE_LIKE = r"\pN{4}|\pN\PN+\pN\PN*\pN|\pN\pN\PN+\pN"  # no date has fewer digits
_MORE_THAN_A_LABEL = rf"{_NUMBER_LIKE}|(?i:^[-+]?(inf|infinity|nan(\(.*)?)$)|{_DATE_LIKE}"


class TypeGuesser:
    """Keeps a reader for each column. Its first values decide its type, unless `options` do."""

    def __init__(self, layout: Layout, source: str, options: LoadOptions) -> None:
        names = {0: "row name"} if layout.has_row_names else {}
        names |= {index: name for index, name in enumerate(layout.names) if name}
        roles = options.roles(list(names.values()), source)
        in_model = options.model_attributes(list(names.values()))
        self.class_index, carried = roles.class_index, roles.ignored | roles.text
        self.readers: dict[int, ColumnReader] = {}  # by position in the file
        self._separator, self._unseen = layout.separator, set(names)  # the columns without a value
        for place, (index, name) in enumerate(names.items()):
            reader = self.readers[index] = ColumnReader(name, source, place == self.class_index)
            reader.decimal, reader.date_order = options.decimal, options.date_order
            if (known := in_model.get(place)) is not None and known.type != "relational":
                reader.known, reader.kind = known, known.type
                reader.missing = MISSING.difference(known.values)
            elif place in roles.numeric:
                reader.kind = "numeric"
            elif place in roles.nominal:
                reader.kind, reader.missing = "nominal", BLANK
            elif name in options.codes:
                reader.take_as_labels(options.codes[name])
            elif place in carried or options.like is not None or not layout.names[index]:
                reader.kind = "string"

    def update(self, cells: Cells, ahead: Callable[[], Iterable[Cells]]) -> None:
        """A column that shows no decimal mark, or no order of dates, takes that of the others."""
        undecided = [i for i in sorted(self._unseen) if self.readers[i].kind == "undecided"]
        for index, kind in _plain_kinds(cells, undecided).items():
            if (reader := self.readers[index]).is_class:
                _guess_class(reader, cells.columns[index])
            elif kind == "undecided":
                _guess_type(reader, cells.columns[index])
            else:
                reader.kind = kind
            reader.is_guessed = True

        @cache
        def of_all_columns() -> Iterable[Iterable[str]]:
            dates = (column for column in cells.columns if are_mostly_dates(column[:_SAMPLE]))
            return dict.fromkeys(tuple(date_orders(column)) for column in dates)

        for index in sorted(self._unseen):
            reader, texts = self.readers[index], cells.columns[index]
            if reader.kind == "date" and len(nulled(texts, NO_NUMBER).drop_null()):
                _guess_order(reader, cells, index, ahead(), of_all_columns)
            elif reader.kind in ("date", "undecided"):
                continue
            self._unseen.remove(index)
        unmarked = {i: r for i, r in self.readers.items() if r.kind == "numeric" and not r.decimal}
        shown = _decimal_marks([cells.columns[index] for index in unmarked])
        for reader, mark in zip(unmarked.values(), shown, strict=True):
            reader.decimal = mark
        marks = {reader.decimal for reader in self.readers.values()} - {None}
        for reader in unmarked.values():
            reader.decimal = reader.decimal or (next(iter(marks)) if len(marks) == 1 else None)
            reader.point_is_ambiguous = self._separator == ";" or len(marks) > 1


def _plain_kinds(cells: Cells, indices: list[int]) -> dict[int, Kind]:
    """Of the columns that have a value, all at once; "undecided" where it takes `_guess_type`."""
    stack = Stack([cells.columns[index] for index in indices])
    has_value = stack.any(nulled(stack.texts, MISSING).is_valid())
    present = nulled(stack.texts, NO_NUMBER)
    has_text = stack.any(pc.invert(pc.match_substring_regex(present, _PLAIN_NUMBER)))
    kinds: dict[int, Kind] = dict.fromkeys(compress(indices, has_value), "undecided")
    kinds.update(
        dict.fromkeys(compress(indices, stack.any(present.is_valid()) & ~has_text), "numeric")
    )
    stack = Stack([cells.columns[index] for index in compress(indices, has_text)])
    is_doubtful = stack.any(
        pc.match_substring_regex(nulled(stack.texts, NO_NUMBER), _MORE_THAN_A_LABEL)
    )
    may_be_namibia = stack.has("^NA$") & stack.has("^([A-MO-Z][A-Z]|N[B-Z])$")
    labels = compress(compress(indices, has_text), ~(is_doubtful | may_be_namibia))
    kinds.update(dict.fromkeys(labels, "nominal"))
    return kinds


def _decimal_marks(columns: list[TextArray]) -> list[str | None]:
    """`decimal_mark` of each, which is spared where the first rows plainly show the mark."""
    marks: list[str | None] = [None] * len(columns)
    early = Stack([column[:_SAMPLE] for column in columns])
    for mark, other in (".,", ",."):
        is_plain = early.has(rf"^-?(0\{mark}\d+|\d+\{mark}(\d\d?|\d{{4,}}))$")
        is_plain &= ~early.has(rf"\{other}|\{mark}.*\{mark}")
        marks = [mark if plain else own for own, plain in zip(marks, is_plain, strict=True)]
    others = [place for place, mark in enumerate(marks) if mark is None]
    for place in compress(others, Stack([columns[place] for place in others]).has("[.,]")):
        marks[place] = decimal_mark(columns[place])
    return marks


def _sampled(texts: TextArray) -> tuple[TextArray, TextArray]:
    """The texts that may be values, and a sample of them."""
    present = nulled(texts, NO_NUMBER).drop_null()
    return present, present[:: len(present) // _SAMPLE + 1]


def _guess_class(reader: ColumnReader, texts: TextArray) -> None:
    """`inference` judges it once all of it is read, unless it is plain now."""
    present, sample = _sampled(texts)
    is_plain = len(sample.unique()) > MOST_NUMBER_LABELS and not len(_non_numbers(present))
    reader.kind = "numeric" if is_plain and decimal_mark(sample) else "nominal"


def _guess_type(reader: ColumnReader, texts: TextArray) -> None:
    present, sample = _sampled(texts)
    reader.kind = "nominal"
    if len(present) and as_floats(present) is not None:
        reader.kind = "numeric"
    elif 2 * len(having(sample, r"\d")) <= len(sample):
        if len(having(texts.unique(), "^[A-Z]{2}$")) > 1 and texts.index("NA").as_py() >= 0:
            notice = "%s: NA counts as missing in %s; --nominal keeps it"  # as it may be Namibia
            log.warning(notice, reader.source, quoted(reader.name))
    elif are_mostly_dates(sample) or len(having(sample, ISO_DATE)) == len(sample):
        reader.kind = "date"
    elif are_mostly_numbers(sample):
        reader.kind = "numeric"
        if codes := codes_among(present):
            reader.take_as_labels(codes)


def are_mostly_numbers(texts: TextArray) -> bool:
    return 2 * len(having(texts, _NUMBER_LIKE)) > len(texts)


def codes_among(texts: TextArray) -> list[str]:
    """The texts among numbers, if they are codes such as "4+", and not faulty measurements."""
    odd, is_whole = _non_numbers(texts), not len(having(having(texts, _NUMBER_LIKE), "[.,]"))
    is_few = len(texts.unique()) <= min(MOST_NUMBER_LABELS, len(texts) / 2)
    signs = is_few, is_whole, len(odd) > max(1, len(texts) / 100)
    is_lettered = len(having(odd, r"^[A-Z]+\d")) == len(odd) > 1
    return odd.unique().to_pylist() if sum(signs) > 1 or is_lettered else []


def _non_numbers(texts: TextArray) -> TextArray:
    numbers = pc.match_substring_regex(without_unit(texts)[0], rf"(?i)^({_NUMBER}|-?inf(inity)?)$")
    return texts.filter(pc.invert(numbers))


def _guess_order(
    reader: ColumnReader,
    cells: Cells,
    index: int,
    later: Iterable[Cells],
    of_all_columns: Callable[[], Iterable[Iterable[str]]],
) -> None:
    """New dates that cannot all be read in one way are labels. Faulty ISO dates are refused."""
    texts = nulled(cells.columns[index], NO_NUMBER)
    orders = [reader.date_order] if reader.date_order else date_orders(texts, reader.known)

    def evidence() -> Iterator[Iterable[str]]:
        yield from (date_orders(block.columns[index]) for block in later)
        yield from of_all_columns()

    for shown in evidence() if len(orders) > 1 else ():
        if len(orders := [order for order in shown if order in orders] or orders) == 1:
            break
    reader.date_order = orders[0] if len(orders) == 1 else None
    if not reader.known and len(having(texts, ISO_DATE)) < len(texts.drop_null()):
        try:
            reader.read(texts, cells.lines)
        except ClcentroidError as error:
            log.warning("%s; as it is, the column is taken for labels and not for dates", error)
            reader.kind = "nominal"
