"""Predicting a single row from a dict, in microseconds.

Each call of NumPy costs about one, so this makes few. Threads may share a `RowPredictor`.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from math import copysign, isinf, log2, nan
from operator import is_
from typing import Any
from weakref import finalize

import numpy as np

from clcentroid.arrays import Floats, offsets
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute
from clcentroid.data.columns.values import to_number
from clcentroid.data.interop.frames import convert_for
from clcentroid.data.interop.named import record_of
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match
from clcentroid.data.table.words import LENGTH, bags_of, words_of
from clcentroid.errors import ClcentroidError
from clcentroid.scoring.dates import part_of
from clcentroid.scoring.inputs import SparseInputs
from clcentroid.scoring.links import Number, Shares, rounded
from clcentroid.scoring.model import Closeness, Description, Sum, Tree, least_tied

Values = dict[int, Any]  # by attribute: a number or NaN, or a label's index or -1; 0 if not there

_MOST_REMEMBERED = 10_000  # spellings of one attribute's values
_PLAIN_NUMBERS = {int, np.float64, np.float32, np.int64, np.int32}  # beside float
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_ISO_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d{1,6})?)?", re.ASCII)


class RowPredictor:
    """Gives None for a row that must go the way of tables, which has all the errors and notices."""

    def __init__(self, description: Description) -> None:
        header = description.header
        self.target, self._link = header.class_attribute, description.link
        self._classes, self._scorer = description.classes, _scorer(description)
        readers = {index: _Reader(header.attributes[index]) for index in header.predictors}
        self._empty = {i: one.missing for i, one in readers.items() if one.attribute.is_empty}
        self._cells = [
            (index, one.attribute.name, getattr(one, one.attribute.type))
            for index, one in readers.items()
            if one.attribute.text is None and index not in self._empty
        ]
        self._vocabularies = {
            name: {a.name.removeprefix(f"{name}:"): header.index_of(a.name) for a in words}
            for name, words in bags_of(header).items()
        }

    def answer(self, row: Any) -> Any:
        """The index of the label, or the number."""
        if (values := self._values(row)) is None:
            return None
        if isinstance(link := self._link, Number):
            size = 1 if link.exposure is None else values[link.exposure]
            rate = link.numbers(rounded(self._scorer(values), link.resolution))
            return size * float(rate) if size > 0 else None
        best = max(scores := self._scorer(values).tolist())
        has_answer = best > 0 or not isinstance(link, Shares)
        return self._classes[scores.index(best)] if has_answer else MISSING_CODE

    def distribution(self, row: Any) -> Floats | None:
        if isinstance(self._link, Number):
            return None if (number := self.answer(row)) is None else np.array([number])
        if (values := self._values(row)) is None:
            return None
        odds = self._link.odds(scores := self._scorer(values), max(scores.tolist()))
        distribution = np.zeros(self.target.num_values)
        distribution.put(self._classes, odds / (sum(odds.tolist()) or 1))
        return distribution

    def _values(self, row: Any) -> Values | None:
        if type(row) is not dict:  # other kinds may make up a value for a key that they lack
            return None if (record := record_of(row)) is None else self._values(dict(record))
        values: Values = defaultdict(int, self._empty)
        try:
            for index, name, read in self._cells:
                values[index] = read(row[name])
            for name, vocabulary in self._vocabularies.items():
                counts = _word_counts(row[name]).items()
                values.update({vocabulary[word]: n for word, n in counts if word in vocabulary})
        except (KeyError, OverflowError, ValueError, ClcentroidError):
            return None
        return values


class _Reader:
    """Of one attribute's values, with a method for each type. Any unusual form is converted as in
    a table, but only the first time that it comes.
    """

    def __init__(self, attribute: Attribute) -> None:
        self.attribute, self.missing = attribute, MISSING_CODE if attribute.is_nominal else nan
        self._known: dict[tuple[type, str], Any] = {}

    def numeric(self, value: Any) -> Any:
        if type(value) is float or type(value) in _PLAIN_NUMBERS:
            number: Any = float(value)
        elif type(value) is not str or (number := to_number(value)) is None:
            number = self._converted(value)
        if isinf(number):
            raise ValueError(value)
        return number

    def nominal(self, value: Any) -> Any:
        code = self.attribute.codes.get(value) if type(value) is str else None
        return self._converted(value) if code is None else code

    def date(self, value: Any) -> Any:
        """Milliseconds from 1970. A moment without a zone is in UTC."""
        is_iso = type(value) is str and self.attribute.date_format.startswith("yyyy-MM-dd")
        if (is_iso and _ISO_DATE.fullmatch(value)) or type(value) is date:
            value = datetime.fromisoformat(str(value))
        if not isinstance(value, datetime) or value != value:  # pandas' NaT is a datetime too
            return self._converted(value)
        plain = datetime.combine(value.date(), value.time(), UTC)  # pandas' own arithmetic is slow
        return float((plain - _EPOCH - (value.utcoffset() or timedelta())) // _MILLISECOND)

    def _converted(self, value: Any) -> Any:
        if _is_missing(value):
            return self.missing
        if type(value).__hash__ is None or isinstance(value, tuple):
            raise ValueError(value)
        # True equals 1, and equal moments may be in different zones.
        if (found := self._known.get(key := (type(value), str(value)))) is None:
            given, column = convert_for(self.attribute, self.attribute.name, [value])
            header = Instances([self.attribute], class_index=None)
            matched = match(Instances([given], [column], class_index=None), header, [0])
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            found = self._known[key] = matched.columns[0].item()
        return found


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _word_counts(text: Any) -> dict[str, Any]:
    if _is_missing(text):
        return {LENGTH: nan}
    if not isinstance(text, str):
        raise ValueError(text)
    words = words_of(text)
    return {**Counter(words), LENGTH: len(words)}


def _scorer(description: Description) -> Callable[[Values], Floats]:
    is_nominal = [one.is_nominal for one in description.header.attributes]
    if isinstance(description.scores, Tree):
        return _TreeScorer(description.scores, is_nominal)
    return _SumScorer(description.scores, is_nominal)


class _SumScorer:
    def __init__(self, scores: Sum, is_nominal: list[bool]) -> None:
        self._table, self._biases = scores.table.astype(float), scores.biases.astype(float)
        self._date_parts = list(enumerate(scores.date_parts, len(is_nominal)))
        width = self._table.shape[1]
        self._inputs, parts, count = [], [np.empty((0, 2, width))], 0
        for one, lines in scores.unfolded(len(is_nominal)).by_input(self._table):
            pieces = one.pieces()
            bounds = pieces.ends.tolist(), pieces.anchors.tolist(), pieces.widths.tolist()
            self._inputs.append((one.attribute, count, *bounds))
            low, high = (pieces.padded(lines)[pieces.lines + side] for side in (0, 1))
            parts.append(np.stack([low + pieces.shares[:, None] * (high - low), high - low], 1))
            count += len(low)
        self._pieces = np.concatenate(parts)  # what each adds at its anchor, and for each width
        self._shape = 2 * len(self._inputs), width

        self._sparse: dict[int, tuple[int, float, bool]] = {}
        if sparse := scores.sparse:
            pairs = zip(sparse.attributes.tolist(), sparse.units.tolist(), strict=True)
            for line, (attribute, unit) in enumerate(pairs, int(scores.starts[-1])):
                self._sparse[attribute] = line, unit, is_nominal[attribute]

        terms = [(term, slice(r.start, r.stop)) for term, r in scores.by_term(range(width))]
        views = [(term, span) for term, span in terms if isinstance(term, Closeness)]
        self._views = _Views(views, width) if views else None
        self._others = [(term, span) for term, span in terms if not isinstance(term, Closeness)]

    def __call__(self, values: Values) -> Floats:
        point = self._point(values)
        scores: Floats = self._biases + self._views.scores(point) if self._views else self._biases
        for term, span in self._others:
            scores = scores + term.scores(point[span, None]).ravel()
        return scores

    def _point(self, values: Values) -> Floats:
        for place, (index, part) in self._date_parts:
            values[place] = float(part_of(values[index], part))
        taken, factors = [], list[float]()
        for attribute, first, ends, anchors, widths in self._inputs:
            piece = bisect_left(ends, value := values[attribute])  # which is 0 for NaN
            taken.append(first + piece)
            factors += 1.0, (value / 2 - anchors[piece]) / widths[piece] if piece else 0.0
        lines = self._pieces.take(np.fromiter(taken, np.intp), 0).reshape(self._shape)
        point: Floats = np.fromiter(factors, np.float64).dot(lines)  # quicker than np.array
        if self._sparse and (entries := self._entries(values)):
            point += np.dot(list(entries.values()), self._table.take(list(entries), 0))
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


class _Views:
    """All `Closeness` terms at once."""

    def __init__(self, views: list[tuple[Closeness, slice]], width: int) -> None:
        blocks, self._spans = [], np.zeros((len(views), width))
        for number, (view, span) in enumerate(views):
            blocks.append(block := np.zeros((len(view.owners), width + len(views) + 1)))
            block[:, span] = -2 * (own := view.prototypes.astype(float))
            block[:, width + number] = self._spans[number, span] = 1
            block[:, -1] = (own**2).sum(axis=1) + 8
        # Times a point, the squares of its lengths in the views, and 1, this gives 1 + d / 8.
        self._slopes, self._one = np.vstack(blocks) / 8, np.ones(1)
        self._farthest = np.full(len(self._slopes), 1 + Closeness.FARTHEST / 8)
        self._starts = offsets(np.concatenate([np.bincount(view.owners) for view, _ in views]))
        self._gains = np.array([view.gain for view, _ in views])

    def scores(self, point: Floats) -> Floats:
        far = self._slopes.dot(np.concatenate((point, self._spans.dot(point * point), self._one)))
        np.minimum(far, self._farthest, out=far)
        for _ in range(3):
            far *= far
        totals = np.log(np.add.reduceat(np.reciprocal(far, out=far), self._starts))
        scores: Floats = self._gains.dot(totals.reshape(len(self._gains), -1))
        return scores


class _TreeScorer:
    def __init__(self, tree: Tree, is_nominal: list[bool]) -> None:
        self._bases = [(_scorer(base), base.classes) for base in tree.bases]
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
        scorer, classes = self._bases[base]
        least = least_tied(max(scores := scorer(values).tolist()))
        return next(label for label, score in zip(classes, scores, strict=True) if score >= least)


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
