"""From a dict to a model's answer."""

from collections.abc import Callable
from math import exp
from operator import is_
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.description import Description, Number, Softmax, Tree
from clcentroid.classifiers.one_row.reading import RowReader
from clcentroid.classifiers.one_row.scores import MoreLines, Scorer, SumScorer, TreeScorer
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
        self._scorer: Scorer
        if isinstance(scores, Tree):
            self._scorer = TreeScorer(scores, [one.is_nominal for one in header.attributes])
        else:
            self._scorer = SumScorer(scores, more_lines)

    def answer(self, row: Any) -> float | None:
        """The index of the label, or the number."""
        if (scores := self._scores(row)) is None:
            return None
        if isinstance(self._link, Number):
            return _number(scores.tolist(), self._link)
        best = scores.argmax()
        has_answer = isinstance(self._link, Softmax) or scores[best] > 0
        return self._classes[best] if has_answer else MISSING_CODE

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
        return None if values is None else self._scorer(values)


_KNOWN: WeakKeyDictionary[Any, tuple[tuple[Any, ...], RowPredictor | None]] = WeakKeyDictionary()


def remembered(
    model: object, make: Callable[[], RowPredictor | None], row: Any
) -> RowPredictor | None:
    """For a row with names. Made anew once a field of the model is replaced, as in training."""
    if not hasattr(row, "keys"):
        return None
    if not type(model).__module__.startswith("clcentroid."):
        return None  # a subclass may inherit a description, and yet predict in its own way
    fields, known = tuple(vars(model).values()), _KNOWN.get(model)
    if known is None or len(known[0]) != len(fields) or not all(map(is_, known[0], fields)):
        known = _KNOWN[model] = fields, make()
    return known[1]


def _number(scores: list[float], link: Number) -> float:
    if link.resolution:
        scores = [round(score / link.resolution) * link.resolution for score in scores]
    value = scores[1] - scores[0] if len(scores) > 1 else scores[0]
    if link.is_logarithmic:
        value = exp(min(value, link.LARGEST_LOGARITHM))
    return float(link.offset + link.unit * value)
