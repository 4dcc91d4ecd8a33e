"""From a dict to a model's answer."""

from collections.abc import Callable
from math import exp
from operator import is_
from typing import Any
from weakref import finalize

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.description import Description, Number, Softmax, Tree
from clcentroid.classifiers.one_row.pieces import MoreLines, has_plain_knots
from clcentroid.classifiers.one_row.reading import RowReader
from clcentroid.classifiers.one_row.scores import Scorer, SumScorer, TreeScorer
from clcentroid.data.columns.attribute import MISSING_CODE
from clcentroid.data.interop.named import record_of


class RowPredictor:
    """For a description without `Nearest` or `Power`.

    Its methods give None for a row that must go the way of tables.
    """

    def __init__(self, description: Description, more_lines: MoreLines | None = None) -> None:
        header, scores = description.header, description.scores
        self._reader, self._link = RowReader(header), description.link
        self._classes, self._class_count = description.classes, header.num_classes
        self.target = header.class_attribute
        self._scorer: Scorer | None = None
        if isinstance(scores, Tree):
            self._scorer = TreeScorer(scores, [one.is_nominal for one in header.attributes])
        elif has_plain_knots(scores):
            self._scorer = SumScorer(scores, more_lines)

    def answer(self, row: Any) -> Any:
        """The index of the label, or the number."""
        if (scores := self._scores(row)) is None:
            return None
        if isinstance(self._link, Number):
            return _number(scores.tolist(), self._link)
        listed = scores.tolist()
        has_answer = (best := max(listed)) > 0 or isinstance(self._link, Softmax)
        return self._classes[listed.index(best)] if has_answer else MISSING_CODE

    def distribution(self, row: Any) -> Floats | None:
        if (scores := self._scores(row)) is None:
            return None
        if isinstance(self._link, Number):
            return np.array([_number(scores.tolist(), self._link)])
        odds = np.exp(scores - max(scores.tolist())) if isinstance(self._link, Softmax) else scores
        distribution = np.zeros(self._class_count)
        distribution.put(self._classes, odds / (sum(odds.tolist()) or 1))
        return distribution

    def _scores(self, row: Any) -> Floats | None:
        if type(row) is not dict:  # other kinds may make up a value for a key that they lack
            if (record := record_of(row)) is None:
                return None
            row = dict(record)
        values = self._reader.values(row)
        return None if values is None or not self._scorer else self._scorer(values)


_KNOWN: dict[int, tuple[tuple[Any, ...], RowPredictor | None]] = {}  # by a model's id


def remembered(
    model: object, make: Callable[[], RowPredictor | None], row: Any
) -> RowPredictor | None:
    """For a row with names. Made anew once a field of the model is replaced, as in training."""
    fields, known = vars(model).values(), _KNOWN.get(id(model))
    if known and len(known[0]) == len(fields) and all(map(is_, known[0], fields)):
        return known[1]
    # A subclass may inherit a description, and yet predict in its own way.
    if not (hasattr(row, "keys") and type(model).__module__.startswith("clcentroid.")):
        return None
    if known is None:
        finalize(model, _KNOWN.pop, id(model), None)
    _KNOWN[id(model)] = known = tuple(fields), make()
    return known[1]


def _number(scores: list[float], link: Number) -> float:
    first, last = scores[0] if len(scores) > 1 else 0.0, scores[-1]
    step = link.resolution
    value = (round(last / step) - round(first / step)) * step if step else last - first
    if link.is_logarithmic:
        value = exp(min(value, link.LARGEST_LOGARITHM))
    return float(max(link.offset + link.unit * value, link.least))
