"""What a report is about: a model and, if there are any, the rows that test it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.core.capabilities import require_nominal_class
from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import shapes_of, training_profile
from clcentroid.data.columns.attribute import Attribute, Column, is_missing
from clcentroid.data.columns.conversion import Doubts, converted
from clcentroid.data.table.duplicates import checksum
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import places_of, rows_to_predict, table_for
from clcentroid.data.table.names import Names
from clcentroid.data.table.words import input_header
from clcentroid.display import shortened
from clcentroid.errors import ClcentroidError, listed, require, silenced
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.evaluation.groups import Groups
from clcentroid.evaluation.scores import require_scorable, unit_of
from clcentroid.files import PathLike
from clcentroid.inspection.drift import Watch
from clcentroid.inspection.profile import Distribution, Profile
from clcentroid.inspection.profiling import profile_of
from clcentroid.inspection.shapes import Shapes
from clcentroid.inspection.wording import share_text, value_text
from clcentroid.scoring.thresholds import GivenThreshold, Threshold, sought_class, threshold_for

_COMPARED = 100  # attributes
_PROFILED_ROWS = 5000
_MOST_CODES, _CODE_ROWS = 200, 5  # different ones, and the mean rows of each
_FEW_ROWS = 20
_NOTABLE = 0.01  # of the rows
_STRICTER = 1.3  # than an interval of 95%, so that chance passes about once in 200 times

Section = dict[str, Any]  # what the template needs for one part of the page


@dataclass(frozen=True)
class Tested:
    """The arrays are for the rows that count: those with a class, a weight and an answer."""

    data: Instances  # as it was given
    evaluation: Evaluation
    rows: Ints  # positions in `data`
    matched: Instances  # those rows as the model knows them
    actual: Column
    predicted: Column
    distributions: Floats
    weights: Floats
    shifts: dict[str, str]  # how attributes differ from training, by name
    seems_trained_on: bool
    groups: list[Instances]  # a table for each attribute that forms groups

    @property
    def name(self) -> str:
        """The file's, without the folders, which are no business of a reader."""
        return "the test data" if self.data.source == "the data" else Path(self.data.source).name

    @cached_property
    def together(self) -> Groups:
        return Groups(np.zeros(len(self.rows), np.intp), self.weights)

    @property
    def confidences(self) -> Floats:
        """The probability of each row's answer."""
        return self.distributions[np.arange(len(self.rows)), self.predicted]

    @property
    def is_small(self) -> bool:
        """Whether few rows differ from the commonest outcome."""
        return len(self.rows) - int(np.unique_counts(self.actual).counts.max()) < _FEW_ROWS

    @cached_property
    def beats_guessing(self) -> bool:
        """Whether predictions and outcomes go together, beyond chance. Accuracy cannot tell: for a
        rare class, a good model may never change its answer.
        """
        mean = np.average(self.distributions, axis=0, weights=self.weights)
        if self.actual.dtype.kind == "f":
            gaps = self.actual - self.together.average(self.actual), self.predicted - mean
            real, said = (gap / unit_of(np.append(*gaps)) for gap in gaps)
            if self.weights @ (real - said) ** 2 >= self.weights @ real**2:
                return False
            products = real * said
        else:
            shares = sum_by(self.actual, self.weights, len(mean)) / self.weights.sum()
            own = self.distributions[np.arange(len(self.rows)), self.actual] - mean[self.actual]
            products = own - (self.distributions @ shares - mean @ shares)
        middle, lower, _ = self.together.mean(products)[:, 0]
        return bool(middle - _STRICTER * (middle - lower) > 1e-12)


@dataclass(frozen=True)
class Subject:
    model: Classifier
    profile: Profile | None  # of the training rows
    shapes: Shapes | None
    focus: int | None  # the class that effects and thresholds are about, if there is one
    threshold: Threshold | None
    tested: Tested | None
    _values: dict[str, Floats] = field(default_factory=dict, init=False)

    @property
    def target(self) -> Attribute:
        return self.model.header.class_attribute

    @property
    def inputs(self) -> int:
        return len(input_header(self.model.header).predictors)

    def label(self, code: int) -> str:
        return shortened(self.target.values[code], 40)

    @cached_property
    def reference(self) -> Profile | None:
        """Of the training rows, or else of the test rows."""
        return self.profile or (profile_of(self.sample(_PROFILED_ROWS)) if self.tested else None)

    def sample(self, count: int) -> Instances:
        """Test rows in random order, and drawn by weight if the weights differ."""
        assert self.tested
        random, weights = np.random.default_rng(0), self.tested.weights
        chosen = random.permutation(len(weights))[:count]
        if np.ptp(weights):
            chosen = random.choice(len(weights), count, p=weights / weights.sum())
        rows = self.tested.matched[chosen]
        return Instances(rows.attributes, rows.columns, class_index=rows.class_index)

    def values_of(self, attribute: Attribute) -> Floats:
        """Those that are known to occur, in rising order."""
        if (name := attribute.name) not in self._values:
            values = self.reference.of(name).values if self.reference else np.empty(0)
            if self.tested and attribute.is_numeric:
                values = np.union1d(values, self.tested.matched.values(name))
            self._values[name] = values[np.isfinite(values)]
        return self._values[name]

    def is_code(self, attribute: Attribute) -> bool:
        """Whether its numbers look like postal codes: not many, whole, long and of one length."""
        values, profile = self.values_of(attribute), self.reference
        if not (profile and attribute.type == "numeric" and 1 < len(values) <= _MOST_CODES):
            return False
        if values[0] < 1e4 or values[-1] >= 1e15 or (values % 1).any():
            return False
        whole, rows = values.astype(np.int64), profile.of(attribute.name).at.mean() * profile.rows
        is_even = len(str(whole[0])) == len(str(whole[-1]))
        return bool(is_even and rows >= _CODE_ROWS and np.gcd.reduce(whole) == 1)

    def value_text(self, attribute: Attribute, value: float, beside: float = 0) -> str:
        digits = 6 if value in self.values_of(attribute) else 3
        return self.ungrouped(attribute.name, value_text(attribute, value, digits, beside))

    def ungrouped(self, name: str, text: str) -> str:
        """Words about an attribute, without commas in its numbers if they are codes."""
        is_code = self.is_code((self.profile or self.model).header.attribute_by_name(name))
        return re.sub(r"(?<=\d),(?=\d)", "", text) if is_code else text


def subject_of(
    model: Classifier,
    test: Any,
    label: int | str | None = None,
    costs: ArrayLike | PathLike | None = None,
    threshold: GivenThreshold | None = None,
    by: Names | None = None,
) -> Subject:
    require(model, Classifier, "the model (of an estimator, its model_)")
    header, focus, rule = model.header, None, None
    names = [] if by is None else [by] if isinstance(by, str | int) else list(by)
    given = {"a cost matrix": costs, "a threshold": threshold, "a table by group": names or None}
    if test is None and (needs := [name for name, value in given.items() if value is not None]):
        raise ClcentroidError(f"{needs[0]} needs test rows; give -T (in Python, test)")
    if label is not None:
        require_nominal_class(header, "a report about one label")
        focus = sought_class(header, label, naming="")
    if threshold is not None:
        rule = threshold_for(header, threshold, focus)
        focus = rule.code if focus is None else focus
    if focus is None and header.class_attribute.num_values == 2:
        first = header.class_attribute.values[0]
        naming = f"--label {shlex.quote(shortened(first))} (in Python, label={first[:60]!r})"
        focus = sought_class(header, None, naming)
    subject = Subject(model, training_profile(model), shapes_of(model), focus, rule, None)
    return replace(subject, tested=None if test is None else _tested(subject, test, costs, names))


def _tested(
    subject: Subject, test: Any, costs: ArrayLike | PathLike | None, by: Sequence[str | int]
) -> Tested:
    model, data = subject.model, table_for(test, subject.model.header)
    evaluation = Evaluation(input_header(model.header), costs, subject.threshold)
    require_scorable(data, evaluation.header)
    evaluation.test_model(model, data)
    (found,) = evaluation.folds
    is_scored, predicted = ~is_missing(found.actual) & (found.weights > 0), found.predicted
    rows = np.flatnonzero(is_scored & ~is_missing(predicted))
    if not len(rows):
        raise ClcentroidError(f"{model.name} answers for no row of {data.source} that has a class")
    (watch := Watch(subject.profile, model)).add(data)
    with silenced():
        matched = rows_to_predict(data, model.header)
    return Tested(
        data,
        evaluation,
        rows,
        matched[rows],
        actual=found.actual[rows],
        predicted=predicted[rows],
        distributions=found.distributions[rows] if len(rows) < len(data) else found.distributions,
        weights=found.weights[rows] / found.weights[rows].mean(),
        shifts=_unknown_labels(data, evaluation.header) | watch.shifts(),
        seems_trained_on=_are_training_rows(model, subject.profile, matched[is_scored]),
        groups=[evaluation.group_table(test, name, subject.focus) for name in by],
    )


def _unknown_labels(data: Instances, header: Instances) -> dict[str, str]:
    """Where they count as missing. Elsewhere they were usual in training, and drift tells."""
    found, places = {}, places_of(header, data.attribute_names())
    for own, place in zip(header.attributes, places, strict=True):
        if own.is_nominal and own.other is None and not own.is_empty:
            given, doubts = data.columns[place], Doubts()
            codes = converted(data.attributes[place], given, own, doubts)
            if (share := float(np.mean((codes < 0) & ~is_missing(given)))) >= _NOTABLE:
                fate = "are left out" if own == header.class_attribute else "lack the value"
                found[own.name] = (
                    f"has labels that the model does not know in {share_text(share)} of rows "
                    f"({listed(doubts.unknown, 3)}), which therefore {fate}"
                )
    return found


def _are_training_rows(model: Classifier, profile: Profile | None, data: Instances) -> bool:
    """A profile tells by their number, their least and greatest values and their labels' shares."""
    if profile is None:
        found = checksum(data, model.header)
        return found is not None and found == model._checksum
    if len(data) != profile.rows:
        return False
    theirs = profile_of(data)

    def marks(one: Distribution) -> Floats:
        ends = np.append(one.values[:1], one.values[-1:])
        return one.label_shares().round(5) if one.attribute.is_nominal else ends

    return all(
        np.array_equal(marks(profile.of(index)), marks(theirs.of(index)))
        for index in profile.header.predictors[:_COMPARED]
    )
