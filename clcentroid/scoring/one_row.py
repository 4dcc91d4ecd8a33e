"""Predicting a single row from a dict, in microseconds.

Nothing is written to after it has been set up, so threads may share a scorer.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from math import copysign, exp, isfinite, isinf, log2, nan
from operator import getitem, is_, itemgetter, sub
from struct import Struct
from typing import Any, NamedTuple
from weakref import finalize

import numpy as np

from clcentroid.arrays import Floats, Ints, offsets
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute
from clcentroid.data.columns.values import to_number
from clcentroid.data.interop.frames import convert_for
from clcentroid.data.interop.named import record_of
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match
from clcentroid.data.table.words import LENGTH, bags_of, words_of
from clcentroid.errors import ClcentroidError
from clcentroid.scoring.dates import part_of
from clcentroid.scoring.inputs import Curve, Lookup, SparseInputs
from clcentroid.scoring.links import Number, Power, Shares, Softmax
from clcentroid.scoring.model import Closeness, Description, Largest, Nearest, Sum, Tree

Values = dict[int, Any]  # by attribute: a number or NaN, or a label's index or -1; 0 if not there

_MOST_REMEMBERED = 10_000  # spellings of one attribute's values
_PLAIN_NUMBERS = {float, int, np.float64, np.float32, np.int64, np.int32}
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_ISO_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,6})?)?", re.ASCII)
_WIDEST = 1e100  # within this factor of 1, the slopes of pieces are exact enough


class _UnusualValueError(Exception):
    pass


class _RowReader:
    def __init__(self, header: Instances) -> None:
        own = [(index, header.attributes[index]) for index in header.predictors]
        plain = [(i, a) for i, a in own if a.text is None and not a.is_empty]
        self._empty = {i: MISSING_CODE if a.is_nominal else nan for i, a in own if a.is_empty}
        numeric = {i: a for i, a in plain if a.type == "numeric"}
        self._numeric, self._numbers = list(numeric), _getter([a.name for a in numeric.values()])
        self._converters = list(map(_converter, numeric.values()))
        self._dates = [(i, a.name, a, _converter(a)) for i, a in plain if a.type == "date"]
        self._labels = [(i, a.name, a.codes, _converter(a)) for i, a in plain if a.is_nominal]
        self._texts = {
            name: {a.name.removeprefix(f"{name}:"): header.index_of(a.name) for a in words}
            for name, words in bags_of(header).items()
        }

    def values(self, row: dict[Any, Any]) -> Values | None:
        """None for a row that needs the way of tables, which has all the errors and notices."""
        try:
            return self._values(row)
        except (KeyError, OverflowError, ClcentroidError, _UnusualValueError):
            return None

    def _values(self, row: dict[Any, Any]) -> Values:
        given = self._numbers(row)
        is_plain = _PLAIN_NUMBERS.issuperset(map(type, given))
        numbers = list(map(float, given) if is_plain else map(_number, given, self._converters))
        if not isfinite(sum(numbers)) and any(map(isinf, numbers)):
            raise _UnusualValueError
        values: Values = defaultdict(int, zip(self._numeric, numbers))  # noqa: B905 - it is slow
        if self._empty:
            values.update(self._empty)
        for index, name, codes, converted in self._labels:
            code = codes.get(value) if type(value := row[name]) is str else None
            values[index] = converted(value) if code is None else code
        for index, name, attribute, converted in self._dates:
            values[index] = _date(row[name], attribute, converted)
        for name, vocabulary in self._texts.items():
            values.update(_word_counts(row[name], vocabulary))
        return values


def _converter(attribute: Attribute) -> Callable[[Any], Any]:
    """Converts a value as a table's would be, but only the first time that it comes."""
    missing = MISSING_CODE if attribute.is_nominal else nan
    known: dict[Any, Any] = {}

    def converted(value: Any) -> Any:
        if _is_missing(value):
            return missing
        if type(value).__hash__ is None or isinstance(value, tuple):
            raise _UnusualValueError
        # True equals 1, and equal moments may be in different zones.
        if (found := known.get(key := (type(value), str(value)))) is None:
            given, column = convert_for(attribute, attribute.name, [value])
            header = Instances([attribute], class_index=None)
            matched = match(Instances([given], [column], class_index=None), header, [0])
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            found = known[key] = matched.columns[0].item()
        return found

    return converted


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _number(value: Any, converted: Callable[[Any], Any]) -> Any:
    if type(value) in _PLAIN_NUMBERS:
        return float(value)
    number = to_number(value) if type(value) is str else None
    return converted(value) if number is None else number


def _date(value: Any, attribute: Attribute, converted: Callable[[Any], Any]) -> Any:
    """Milliseconds from 1970. A moment without a zone is in UTC."""
    is_iso = type(value) is str and attribute.date_format.startswith("yyyy-MM-dd")
    if is_iso and _ISO_DATE.fullmatch(value):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise _UnusualValueError from None
    elif type(value) is date:
        value = datetime(value.year, value.month, value.day)
    if not isinstance(value, datetime) or value != value:  # pandas' NaT is a datetime too
        return converted(value)
    plain = datetime.combine(value.date(), value.time(), UTC)  # pandas' own arithmetic is slow
    return float((plain - _EPOCH - (value.utcoffset() or timedelta())) // _MILLISECOND)


def _word_counts(text: Any, vocabulary: dict[str, int]) -> Values:
    if _is_missing(text):
        counts: dict[str, Any] = {LENGTH: nan}
    elif isinstance(text, str):
        words = words_of(text)
        counts = Counter(words) | Counter({LENGTH: len(words)})
    else:
        raise _UnusualValueError
    return {vocabulary[word]: count for word, count in counts.items() if word in vocabulary}


def _getter(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """`itemgetter`, but a tuple for any number of keys."""
    return itemgetter(*keys) if len(keys) > 1 else lambda row: tuple(row[key] for key in keys)


class _Pieces(NamedTuple):
    """Of one input. The last is for a missing number: bisection takes NaN past infinity."""

    ends: Floats  # of all pieces but the last; a piece holds the values below its end
    anchors: Floats
    pairs: Ints  # each piece's place in the next two
    heights: Floats  # what a piece adds at its anchor
    slopes: Floats  # and for each unit beyond


class _Points:
    def __init__(self, scores: Sum, is_nominal: list[bool]) -> None:
        lines = scores.table.astype(np.float64)
        inputs = list(zip(scores.inputs, scores.first_lines, strict=True))
        inputs.sort(key=lambda pair: isinstance(pair[0], Lookup))
        parts = [_pieces(one, lines[first : first + one.lines]) for one, first in inputs]
        curves, width = sum(isinstance(one, Curve) for one in scores.inputs), lines.shape[1]
        firsts = offsets([len(part.heights) for part in parts])

        self._values = _getter([one.attribute for one, _ in inputs])
        self._ends = [part.ends.tolist() for part in parts]
        self._anchors = [part.anchors.tolist() for part in parts[:curves]]
        self._pairs = [(f + part.pairs).tolist() for part, f in zip(parts, firsts, strict=True)]
        tables = [np.hstack([part.heights, part.slopes]) for part in parts]
        self._table = np.vstack([np.empty((0, 2 * width)), *tables])
        self._factors, self._sloping = [1.0, 0.0] * len(parts), slice(1, 2 * curves, 2)
        self._packed, self._shape = Struct(f"{2 * len(parts)}d").pack, (2 * len(parts), width)
        self._lines, self._sparse = lines, dict[int, tuple[int, float, bool]]()
        if sparse := scores.sparse:
            pairs = zip(sparse.attributes.tolist(), sparse.units.tolist(), strict=True)
            for line, (attribute, unit) in enumerate(pairs, int(scores.starts[-1])):
                self._sparse[attribute] = line, unit, is_nominal[attribute]

    def __call__(self, values: Values) -> Floats:
        own = self._values(values)
        pieces = list(map(bisect_right, self._ends, own))
        beyond = list(map(sub, own, map(getitem, self._anchors, pieces)))
        if not isfinite(sum(beyond)):  # such values lie on level pieces
            beyond = [amount if isfinite(amount) else 0.0 for amount in beyond]
        factors = self._factors.copy()
        factors[self._sloping] = beyond
        pairs = np.fromiter(map(getitem, self._pairs, pieces), np.intp, len(pieces))
        taken = self._table.take(pairs, 0).reshape(self._shape)
        point: Floats = np.frombuffer(self._packed(*factors)).dot(taken)  # quicker than np.array
        if self._sparse and (entries := self._entries(values)):
            point += np.dot(list(entries.values()), self._lines.take(list(entries), 0))
        return point

    def _entries(self, values: Values) -> dict[int, float]:
        """As `SparseInputs.entries`, by line."""
        entries = {}
        for attribute, value in values.items():
            if value and value == value and attribute in self._sparse:
                line, unit, is_nominal = self._sparse[attribute]
                if not (is_nominal and value < 0):
                    size = min(log2(1 + abs(value) / unit), SparseInputs.LARGEST)
                    entries[line] = copysign(size, value)
        return entries


def _has_plain_knots(scores: Sum | Tree) -> bool:
    if isinstance(scores, Tree):
        return all(_has_plain_knots(base.scores) for base in scores.bases)
    curves = [one.knots for one in scores.inputs if isinstance(one, Curve)]
    return all(np.abs(k).max() < _WIDEST and np.diff(k).min() > 1 / _WIDEST for k in curves)


def _pieces(one: Curve | Lookup, table: Floats) -> _Pieces:
    if isinstance(one, Curve):
        return _curve_pieces(one, table)
    if one.edges is None:  # a missing label is -1, and comes first
        ends, positions = np.arange(len(one.positions) - 1.0), np.roll(one.positions, 1)
    else:
        ends = np.append(np.nextafter(one.edges, np.inf), np.inf)
        positions = one.positions
    distinct, pairs = np.unique(positions, return_inverse=True)
    lines = _lines_at(distinct.astype(np.float64), table) * (distinct >= 0)[:, None]
    return _Pieces(ends, np.empty(0), pairs, lines, np.zeros_like(lines))


def _curve_pieces(curve: Curve, table: Floats) -> _Pieces:
    """Level, then on to the first knot, from knot to knot, on from the last, level, and missing."""
    knots, (least, most), last = curve.knots, curve.bounds, curve.lines - 1
    widths = np.diff(knots)
    low, high = knots[0] + least * widths[0], knots[-1] + (most - last) * widths[-1]
    ends = np.array([low, *knots, high, np.inf])
    anchors = np.array([0, knots[0], *knots, 0, 0])
    heights = _lines_at(np.array([least, 0, *range(last + 1), most, curve.missing or 0]), table)
    heights[-1] *= curve.missing is not None
    between, level = np.diff(table, axis=0) / widths[:, None], np.zeros(table.shape[1])
    slopes = np.vstack([level, between[0], between, between[-1], level, level])
    return _Pieces(ends, anchors, np.arange(len(anchors)), heights, slopes)


def _lines_at(positions: Floats, table: Floats) -> Floats:
    """Between the table's lines, and straight on beyond them."""
    lower = np.floor(positions).clip(0, max(len(table) - 2, 0)).astype(np.intp)
    parts = (positions - lower)[:, None]
    lines: Floats = (1 - parts) * table[lower] + parts * table.take(lower + 1, 0, mode="clip")
    return lines


class _SumScorer:
    def __init__(self, scores: Sum, is_nominal: list[bool]) -> None:
        self._points = _Points(scores.unfolded(len(is_nominal)), is_nominal)
        self._date_parts = list(enumerate(scores.date_parts, len(is_nominal)))
        self._biases = scores.biases.astype(np.float64)
        terms = list(zip(scores.terms, scores.first_coordinates, strict=True))
        views = [(term, first) for term, first in terms if isinstance(term, Closeness)]
        self._views = _Views(views, scores.table.shape[1]) if views else None
        self._largest = [
            (slice(first, first + term.width), np.unique(term.owners, return_index=True)[1])
            for term, first in terms
            if isinstance(term, Largest)
        ]
        self._nearest = [(term, first) for term, first in terms if isinstance(term, Nearest)]

    def __call__(self, values: Values) -> Floats:
        for place, (index, part) in self._date_parts:
            values[place] = float(part_of(values[index], part))
        point = self._points(values)
        scores: Floats = self._biases + self._views.scores(point) if self._views else self._biases
        for span, starts in self._largest:
            own = point[span]
            scores = scores + (own if len(own) == len(starts) else np.maximum.reduceat(own, starts))
        for term, first in self._nearest:
            scores = scores + term.scores(point[first : first + term.width, None])[:, 0]
        return scores


class _Views:
    """All `Closeness` terms at once."""

    def __init__(self, views: list[tuple[Closeness, int]], width: int) -> None:
        blocks, spans = [], np.zeros((len(views), width))
        for number, (view, first) in enumerate(views):
            spans[number, first : first + view.width] = 1
            blocks.append(np.zeros((len(view.owners), width + len(views) + 1)))
            blocks[-1][:, first : first + view.width] = -2 * (own := view.prototypes.astype(float))
            blocks[-1][:, width + number] = 1
            blocks[-1][:, -1] = (own**2).sum(axis=1) + 8
        # Times a point, the squares of its lengths in the views, and 1, this gives 1 + d / 8.
        self._spans, self._slopes, self._one = spans, np.vstack(blocks) / 8, np.ones(1)
        self._farthest = np.full(len(self._slopes), 1 + Closeness.FARTHEST / 8)
        self._starts = np.flatnonzero(
            np.concatenate([np.diff(view.owners, prepend=-1) for view, _ in views])
        )
        self._gains = np.array([view.gain for view, _ in views])

    def scores(self, point: Floats) -> Floats:
        far = self._slopes.dot(np.concatenate((point, self._spans.dot(point * point), self._one)))
        np.minimum(far, self._farthest, out=far)
        far *= far
        far *= far
        far *= far
        totals = np.log(np.add.reduceat(np.reciprocal(far, out=far), self._starts))
        scores: Floats = self._gains.dot(totals.reshape(len(self._gains), -1))
        return scores


class _TreeScorer:
    def __init__(self, tree: Tree, is_nominal: list[bool]) -> None:
        self._bases = [(_scorer(base.scores, is_nominal), base.classes) for base in tree.bases]
        fields = tree.child_counts, tree.first_children, tree.attributes_tested, tree.values
        self._nodes = list(zip(*(field.tolist() for field in fields), strict=True))
        self._shares, self._scores, self._is_nominal = tree.shares.tolist(), tree.scores, is_nominal

    def __call__(self, values: Values) -> Floats:
        reached, leaves = [(0, 1.0)], []
        for node, weight in reached:  # which grows on the way
            count, first, attribute, limit = self._nodes[node]
            if not count:
                leaves.append(weight * self._scores[node])
                continue
            is_nominal = attribute < 0 or self._is_nominal[attribute]
            value = self._answer(attribute, values) if attribute < 0 else values[attribute]
            if value < 0 if is_nominal else value != value:
                reached += [(n, weight * self._shares[n]) for n in range(first, first + count)]
            elif is_nominal:
                reached.append((first + (value if limit < 0 else value != limit), weight))
            else:
                reached.append((first + (value > limit), weight))
        scores: Floats = sum(leaves[1:], leaves[0])
        return scores

    def _answer(self, base: int, values: Values) -> int:
        """As `Description.answers`."""
        scorer, classes = self._bases[base]
        top = max(scores := scorer(values).tolist())
        least = top - Description.TIE * (1 + abs(top))
        return next(label for label, score in zip(classes, scores, strict=True) if score >= least)


def _scorer(scores: Sum | Tree, is_nominal: list[bool]) -> Callable[[Values], Floats]:
    if isinstance(scores, Tree):
        return _TreeScorer(scores, is_nominal)
    return _SumScorer(scores, is_nominal)


class RowPredictor:
    """Its methods give None for a row that must go the way of tables."""

    def __init__(self, description: Description) -> None:
        header, scores = description.header, description.scores
        self._reader, self._link = _RowReader(header), description.link
        self._classes, self._class_count = description.classes, header.num_classes
        self.target = header.class_attribute
        is_nominal = [one.is_nominal for one in header.attributes]
        self._scorer = _scorer(scores, is_nominal) if _has_plain_knots(scores) else None

    def answer(self, row: Any) -> Any:
        """The index of the label, or the number."""
        if (scores := self._scores(row)) is None:
            return None
        if isinstance(self._link, Number):
            return float(scores[0])
        listed = scores.tolist()
        has_answer = (best := max(listed)) > 0 or not isinstance(self._link, Shares)
        return self._classes[listed.index(best)] if has_answer else MISSING_CODE

    def distribution(self, row: Any) -> Floats | None:
        if (scores := self._scores(row)) is None:
            return None
        if isinstance(self._link, Number):
            return scores
        if isinstance(self._link, Power):
            scores = self._link.probabilities(scores[:, None])[0]
        odds = np.exp(scores - max(scores.tolist())) if isinstance(self._link, Softmax) else scores
        distribution = np.zeros(self._class_count)
        distribution.put(self._classes, odds / (sum(odds.tolist()) or 1))
        return distribution

    def _scores(self, row: Any) -> Floats | None:
        """Of classes, or else the number itself."""
        if type(row) is not dict:  # other kinds may make up a value for a key that they lack
            if (record := record_of(row)) is None:
                return None
            row = dict(record)
        if (values := self._reader.values(row)) is None or not self._scorer:
            return None
        if not isinstance(link := self._link, Number):
            return self._scorer(values)
        size = 1 if link.exposure is None else values[link.exposure]
        return np.array([size * _linked(self._scorer(values).tolist(), link)]) if size > 0 else None


_KNOWN: dict[int, tuple[tuple[Any, ...], RowPredictor]] = {}  # by a model's id


def own_description(model: Any) -> Description | None:
    """What a built-in predicts by. A subclass may inherit one, and yet predict in its own way."""
    return model._scoring_model() if type(model).__module__.startswith("clcentroid.") else None


def remembered(model: object, row: Any) -> RowPredictor | None:
    """For a row with names. Made anew once a field of the model is replaced, as in training."""
    fields, known = vars(model).values(), _KNOWN.get(id(model))
    if known and len(known[0]) == len(fields) and all(map(is_, known[0], fields)):
        return known[1]
    current = tuple(fields)
    if not hasattr(row, "keys") or (description := own_description(model)) is None:
        return None
    if known is None:
        finalize(model, _KNOWN.pop, id(model), None)
    _KNOWN[id(model)] = known = current, RowPredictor(description)
    return known[1]


def _linked(scores: list[float], link: Number) -> float:
    first, last = scores[0] if len(scores) > 1 else 0.0, scores[-1]
    step = link.resolution
    value = (round(last / step) - round(first / step)) * step if step else last - first
    if link.is_logarithmic:
        value = exp(min(value, link.LARGEST_LOGARITHM))
    return float(max(link.offset + link.unit * value, link.least))
