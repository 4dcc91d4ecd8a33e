"""What a report is about: a model and, if there are any, the rows that test it."""

import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.arrays import Floats, Ints
from clcentroid.core.capabilities import require_nominal_class
from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import training_profile
from clcentroid.data.columns.attribute import Attribute, Column, is_missing
from clcentroid.data.table.duplicates import checksum
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import rows_to_predict, table_for
from clcentroid.data.table.words import input_header
from clcentroid.display import shortened
from clcentroid.errors import ClcentroidError, require, silenced
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.evaluation.scores import require_scorable
from clcentroid.files import PathLike
from clcentroid.inspection.drift import Watch
from clcentroid.inspection.profile import Distribution, Profile
from clcentroid.inspection.profiling import profile_of
from clcentroid.inspection.wording import number_text, share_text
from clcentroid.scoring.thresholds import sought_class

_COMPARED = 100  # attributes

Section = dict[str, Any]  # what the template needs for one part of the page


@dataclass(frozen=True)
class Tested:
    """The arrays are for the rows that count: those with a class, a weight and an answer."""

    data: Instances  # as it was given
    evaluation: Evaluation
    rows: Ints  # positions in `data`
    actual: Column
    predicted: Column
    distributions: Floats
    weights: Floats
    shifts: dict[str, str]  # how attributes differ from training, by name
    seems_trained_on: bool

    @property
    def name(self) -> str:
        """The file's, without the folders, which are no business of a reader."""
        return "the test data" if self.data.source == "the data" else Path(self.data.source).name


@dataclass(frozen=True)
class Subject:
    model: Classifier
    profile: Profile | None  # of the training rows
    focus: int | None  # the class that effects and thresholds are about, if there is one
    tested: Tested | None

    @property
    def target(self) -> Attribute:
        return self.model.header.class_attribute

    @property
    def inputs(self) -> int:
        return len(input_header(self.model.header).predictors)

    def label(self, code: int) -> str:
        return shortened(self.target.values[code], 40)

    def outcome_text(self, value: float, spread: float) -> str:
        """A probability or a number, with the digits that a change of `spread` needs."""
        if self.target.is_nominal:
            return share_text(value, 0 if spread >= 0.1 else 1)
        return number_text(round(float(value), 2 - math.floor(math.log10(spread))), 15)


def subject_of(
    model: Classifier, test: Any, label: int | str | None, costs: ArrayLike | PathLike | None
) -> Subject:
    require(model, Classifier, "the model (of an estimator, its model_)")
    header, focus = model.header, None
    if label is not None:
        require_nominal_class(header, "a report about one label")
    if label is not None or header.class_attribute.num_values == 2:
        first = header.class_attribute.values[0]
        naming = f"--label {shlex.quote(shortened(first))} (in Python, label={first[:60]!r})"
        focus = sought_class(header, label, naming)
    if costs is not None and test is None:
        raise ClcentroidError("a cost matrix needs test rows, whose decisions it prices")
    profile = training_profile(model)
    tested = None if test is None else _tested(model, table_for(test, header), costs, profile)
    return Subject(model, profile, focus, tested)


def _tested(
    model: Classifier, data: Instances, costs: ArrayLike | PathLike | None, profile: Profile | None
) -> Tested:
    evaluation = Evaluation(input_header(model.header), costs)
    require_scorable(data, evaluation.header)
    evaluation.test_model(model, data)
    found = evaluation.predictions
    is_scored = ~is_missing(found.actual) & (found.weights > 0)
    rows = np.flatnonzero(is_scored & ~is_missing(found.predicted))
    if not len(rows):
        raise ClcentroidError(f"{model.name} answers for no row of {data.source} that has a class")
    (watch := Watch(profile)).add(data)
    return Tested(
        data,
        evaluation,
        rows,
        actual=found.actual[rows],
        predicted=found.predicted[rows],
        distributions=found.distributions[rows],
        weights=found.weights[rows] / found.weights[rows].mean(),
        shifts=watch.shifts(),
        seems_trained_on=_are_training_rows(model, profile, data[is_scored]),
    )


@silenced()
def _are_training_rows(model: Classifier, profile: Profile | None, data: Instances) -> bool:
    """A profile tells by their number, their least and greatest values and their labels' shares."""
    if profile is None:
        found = checksum(rows_to_predict(data, model.header), model.header)
        return found is not None and found == model._checksum
    if len(data) != profile.rows:
        return False
    theirs = profile_of(rows_to_predict(data, profile.header))

    def marks(one: Distribution) -> Floats:
        ends = np.append(one.values[:1], one.values[-1:])
        return one.label_shares().round(5) if one.attribute.is_nominal else ends

    return all(
        np.array_equal(marks(profile.of(index)), marks(theirs.of(index)))
        for index in profile.header.predictors[:_COMPARED]
    )
