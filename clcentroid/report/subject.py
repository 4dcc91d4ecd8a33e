"""What a report is about: a model and, if there are any, the rows that test it."""

import re
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import shapes_of, training_profile
from clcentroid.data.columns.attribute import Attribute, is_missing
from clcentroid.data.columns.conversion import Doubts, converted
from clcentroid.data.table.duplicates import checksum
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import places_of, rows_to_predict, table_for
from clcentroid.data.table.words import input_header
from clcentroid.errors import ClcentroidError, listed, silenced
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.evaluation.groups import Groups
from clcentroid.evaluation.scores import require_scorable, weighted_mean
from clcentroid.inspection.drift import Watch
from clcentroid.inspection.profile import Distribution, profile_of
from clcentroid.inspection.wording import value_text
from clcentroid.scoring.dates import with_parts
from clcentroid.scoring.thresholds import Threshold

_COMPARED = 100  # attributes, to recognise the training rows
_PROFILED_ROWS = 5000
_MOST_CODES, _CODE_ROWS = 200, 5  # different ones, and the mean rows of each
_NOTABLE = 0.01  # of the rows

Section = dict[str, Any]  # what the template needs for one part of the page


class Tested:
    """The arrays are for the rows that count: those with a class, a weight and an answer."""

    def __init__(self, model: Classifier, test: Any, costs: Any, rule: Threshold | None) -> None:
        self.data = data = table_for(test, model.header)
        self.evaluation = evaluation = Evaluation(input_header(model.header), costs, rule)
        self.threshold, self.file = rule, Path(data.source).name  # its folders are private
        require_scorable(data, evaluation.header)
        evaluation.test_model(model, data)
        (found,) = evaluation.folds
        is_scored = ~is_missing(found.actual) & (found.weights > 0)
        self.rows = rows = np.flatnonzero(is_scored & ~is_missing(found.predicted))
        if not len(rows):
            raise ClcentroidError(f"{model.name} answers for no row of {data.source} with a class")
        self.actual, self.predicted = found.actual[rows], found.predicted[rows]
        self.distributions = found.distributions[rows if len(rows) < len(data) else slice(None)]
        self.weights = found.weights[rows] / found.weights[rows].mean()
        self.together = Groups(np.zeros(len(rows), np.intp), self.weights)

        with silenced():
            matched, shapes = rows_to_predict(data, model.header), shapes_of(model)
        self.matched = with_parts(matched[rows], () if shapes is None else shapes.date_parts)
        self.seems_trained_on = _are_training_rows(model, matched[is_scored])
        (watch := Watch(training_profile(model), model)).add(data)
        self.shifts, self.unknown = watch.shifts(), _unknown_labels(data, evaluation.header)

    def mean(self, values: Any) -> float:
        return weighted_mean(values * 1.0, self.weights)

    @cached_property
    def confidences(self) -> Any:
        """The probability of each row's answer."""
        return self.distributions[np.arange(len(self.rows)), self.predicted]

    def sample(self, count: int) -> Instances:
        """Rows in random order, and drawn by weight if the weights differ."""
        random = np.random.default_rng(0)
        chosen = random.permutation(len(self.rows))[:count]
        if np.ptp(self.weights):
            chosen = random.choice(len(self.rows), count, p=self.weights / self.weights.sum())
        rows = self.matched[chosen]
        return Instances(rows.attributes, rows.columns, class_index=rows.class_index)


class Subject:
    """`focus` is the class that effects and thresholds are about, if there is one."""

    def __init__(self, model: Classifier, focus: int | None, tested: Tested | None) -> None:
        self.model, self.focus, self.tested = model, focus, tested
        self.target = model.header.class_attribute
        self.profile, self.shapes = training_profile(model), shapes_of(model)
        self.inputs = len(input_header(model.header).predictors)
        self.values_of = cache(self._values_of)
        # Of the training rows, with the parts of their dates, or else of the test rows.
        self.reference = self.profile if self.shapes is None else self.shapes.profile
        if tested and not self.profile:
            self.reference = profile_of(tested.sample(_PROFILED_ROWS))

    def _values_of(self, name: str) -> Floats:
        """Those of an attribute that are known to occur, in rising order."""
        assert self.reference
        values = (own := self.reference.of(name)).values
        if self.tested and own.attribute.is_numeric:
            values = np.union1d(values, self.tested.matched.values(name))
        return values[np.isfinite(values)]

    def is_code(self, name: str) -> bool:
        """Whether its numbers look like postal codes: not many, whole, long and of one length."""
        if not self.reference or (own := self.reference.of(name)).attribute.type != "numeric":
            return False
        values = self.values_of(name)
        if not (1 < len(values) <= _MOST_CODES and 1e4 <= values[0] < values[-1] < 1e15):
            return False
        whole, rows = values.astype(np.int64), own.at.mean() * self.reference.rows
        is_even = (whole == values).all() and len(str(whole[0])) == len(str(whole[-1]))
        return bool(is_even and rows >= _CODE_ROWS and np.gcd.reduce(whole) == 1)

    def value_text(self, attribute: Attribute, value: float, beside: float = 0) -> str:
        digits = 6 if value in self.values_of(attribute.name) else 3
        return self.ungrouped(attribute.name, value_text(attribute, value, digits, beside))

    def ungrouped(self, name: str, text: str) -> str:
        """Words about an attribute, without commas in its numbers if they are codes."""
        return re.sub(r"(?<=\d),(?=\d)", "", text) if self.is_code(name) else text


def _unknown_labels(data: Instances, header: Instances) -> dict[str, tuple[float, str]]:
    """Their share of the rows and some of them, for each attribute where they count as missing."""
    found, places = {}, places_of(header, data.attribute_names())
    for own, place in zip(header.attributes, places, strict=True):
        if own.is_nominal and own.other is None and not own.is_empty:
            given, doubts = data.columns[place], Doubts()
            codes = converted(data.attributes[place], given, own, doubts)
            if (share := float(np.mean((codes < 0) & ~is_missing(given)))) >= _NOTABLE:
                found[own.name] = share, listed(doubts.unknown, 3)
    return found


def _are_training_rows(model: Classifier, data: Instances) -> bool:
    """A profile tells by their number, their least and greatest values and their labels' shares."""
    if (ours := training_profile(model)) is None:
        return model._checksum is not None and model._checksum == checksum(data, model.header)
    if len(data) != ours.rows:
        return False
    theirs, compared = profile_of(data), ours.header.predictors[:_COMPARED]
    return all(np.array_equal(_marks(ours.of(i)), _marks(theirs.of(i))) for i in compared)


def _marks(own: Distribution) -> Floats:
    ends = np.append(own.values[:1], own.values[-1:])
    return own.label_shares().round(5) if own.attribute.is_nominal else ends
