"""Which tested rows count in the measures. Measures of no rows are refused, never reported."""

from collections import Counter

import numpy as np

from clcentroid.core.capabilities import labelled_rows, require_class
from clcentroid.data.columns.attribute import Attribute, is_missing
from clcentroid.data.columns.conversion import converted
from clcentroid.data.columns.values import format_column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match, places_of
from clcentroid.errors import ClcentroidError, listed, quoted
from clcentroid.evaluation.scores import AnyPredictions


def class_column(data: Instances, header: Instances) -> Instances:
    """The rows' classes alone, as `header` declares them."""
    _class_place(data, header)
    column = match(data, Instances([header.class_attribute]), [0])
    require_class(column)
    return column


def class_places(model: Attribute, evaluated: Attribute) -> list[int]:
    """For each of a model's labels, the evaluation's own, which may be spelled otherwise."""
    codes = np.arange(model.num_values, dtype=np.int32)
    places: list[int] = converted(model, codes, evaluated).tolist()
    claims = Counter(places)
    unknown = [
        label
        for label, place in zip(model.values, places, strict=True)
        if place < 0 or (claims[place] > 1 and label not in evaluated.codes)
    ]
    if unknown:
        raise ClcentroidError(
            f"the model has classes that this evaluation lacks: {listed(unknown)}"
        )
    return places


def scored_rows(predictions: AnyPredictions) -> int:
    return int(np.count_nonzero(~is_missing(predictions.actual) & (predictions.weights > 0)))


def nothing_to_score(subject: str) -> ClcentroidError:
    return ClcentroidError(
        f"there is nothing to score: {subject} has a known class and a weight above 0"
    )


def require_scorable(data: Instances, header: Instances, may_lack_classes: bool = False) -> None:
    """Refuse test data of which no row would count, and say why."""
    if not len(data):
        raise ClcentroidError(f"{data.source} has no rows to test on")
    target, place = header.class_attribute, _class_place(data, header)
    given, start = data.columns[place], f"there is nothing to score in {data.source}"
    if is_missing(given).all():
        if may_lack_classes:
            return
        raise ClcentroidError(
            f"{start}: the class {quoted(target.name)} is missing in every row; "
            "to predict such rows, give -p 0, or use clcentroid predict"
        )
    if data.attributes[place] == target:
        known = data.select([place]).with_class(0)
    elif is_missing((known := class_column(data, header)).classes).all():
        labels = format_column(data.attributes[place], given).drop_null().unique().to_pylist()
        raise ClcentroidError(
            f"{start}: its classes are {listed(labels, 4)}, "
            f"but the model's are {listed(target.values, 4)}"
        )
    if not len(labelled_rows(known)):
        raise ClcentroidError(f"{start}: every row with a known class has the weight 0")


def _class_place(data: Instances, header: Instances) -> int:
    target = header.class_attribute
    (place,) = places_of(Instances([target]), data.attribute_names())
    if place < 0:
        raise ClcentroidError(f"{data.source} lacks the class attribute {quoted(target.name)}")
    return place
