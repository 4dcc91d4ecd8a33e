"""Making room for the labels and classes that new rows bring."""

from dataclasses import replace
from typing import Any

import numpy as np

from clcentroid.classifiers.contract import Classifier
from clcentroid.classifiers.contract.capabilities import check_rows, training_rows, warn_about_class
from clcentroid.classifiers.contract.keys import key_of
from clcentroid.classifiers.cooperative.encoding.inputs import Input, Lookup
from clcentroid.classifiers.cooperative.prediction.predictor import Predictor
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.data.columns.attribute import Attribute, Column, is_missing
from clcentroid.data.columns.conversion import Doubts, converted
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.intake import with_class_of
from clcentroid.data.table.keying import keyed
from clcentroid.data.table.matching import match, places_of
from clcentroid.errors import ClcentroidError


def new_rows(model: Classifier, given: Any) -> Instances:
    """Those that can be trained on, under the model's header with any new labels."""
    data = keyed(with_class_of(given, model.header, "the new rows"), key_of(model))
    header = _widened_header(model.header, data)
    rows = match(data, header, range(header.num_attributes))
    rows.row_keys = data.row_keys
    check_rows(rows, model.capabilities, model.name)
    warn_about_class(rows)
    return training_rows(rows, model.capabilities)


def _widened_header(header: Instances, data: Instances) -> Instances:
    """New labels follow the known ones. Classes keep the order of `data`, if it has them all."""
    attributes = list(header.attributes)
    for index, place in enumerate(places_of(header, data.attribute_names())):
        known = attributes[index]
        if place < 0 or not (known.is_nominal or known.is_empty):
            continue
        given, column = data.attributes[place], data.columns[place]
        if known.is_empty:
            if (given.is_nominal or given.is_numeric) and not is_missing(column).all():
                attributes[index] = replace(given, name=known.name)
        elif index == header.class_index and _has_in_order(given.values, known.values):
            attributes[index] = replace(known, values=given.values)
        elif unknown := _unknown_labels(given, column, known):
            attributes[index] = replace(known, values=(*known.values, *unknown))
    return Instances(attributes, class_index=header.class_index, relationname=header.relationname)


def under_header(predictor: Predictor, old: Instances, new: Instances) -> Predictor:
    """It predicts as before, so a new label still counts as missing."""
    changed = replace(predictor, model=_with_labels(predictor.model, new))
    if predictor.errors:
        errors = predictor.errors._replace(model=_with_labels(predictor.errors.model, new))
        return replace(changed, errors=errors)
    codes = np.array([new.class_attribute.codes[label] for label in old.class_attribute.values])
    labels, values = codes[predictor.labels], predictor.summary.values.copy()
    values[:, new.class_index] = labels[predictor.model.classes]
    return replace(changed, labels=labels, summary=replace(predictor.summary, values=values))


def _has_in_order(labels: tuple[str, ...], known: tuple[str, ...]) -> bool:
    return tuple(label for label in labels if label in known) == known


def _unknown_labels(given: Attribute, column: Column, known: Attribute) -> list[str]:
    doubts = Doubts()
    try:
        converted(given, column, known, doubts)
    except ClcentroidError:  # matching will say so, and name the attribute
        return []
    return doubts.unknown


def _with_labels(model: Model, header: Instances) -> Model:
    def widened(one: Input) -> Input:
        if not isinstance(one, Lookup) or one.edges is not None:
            return one
        added = header.attributes[one.attribute].num_values + 1 - len(one.places)
        return replace(one, places=np.pad(one.places, (0, added), "edge"))

    return replace(model, inputs=list(map(widened, model.inputs)))
