"""Making room for the labels and classes that new rows bring."""

from dataclasses import replace
from typing import Any

import numpy as np

from clcentroid.core.capabilities import training_rows, usable_part
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import key_of
from clcentroid.data.checks import point_out_sentinels, warn_about_leaks
from clcentroid.data.columns.attribute import Attribute, Column, is_missing
from clcentroid.data.columns.conversion import Doubts, converted
from clcentroid.data.table.bounds import bounded, infinite_predictors
from clcentroid.data.table.coercion import with_class_of
from clcentroid.data.table.groups import keyed
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match, places_of
from clcentroid.errors import ClcentroidError
from clcentroid.inspection.profile import Profile

_LEVELS = np.linspace(0, 1, 101)


def new_rows(model: Classifier, profile: Profile, given: Any) -> Instances:
    """Those that can be trained on, under the model's header with any new labels."""
    data = keyed(with_class_of(given, model.header, "the new rows"), key_of(model))
    header = _widened_header(model.header, data)
    rows = match(data, header, range(header.num_attributes))
    rows.row_keys = data.row_keys
    infinite = infinite_predictors(rows)
    rows = bounded(rows, {i: np.append(rows.columns[i], profile.of(i).values) for i in infinite})
    point_out_sentinels(rows, lambda index: profile.of(index).quantiles(_LEVELS))
    usable_part(rows, model.capabilities, model.name)
    warn_about_leaks(rows)
    return training_rows(rows, model.capabilities)


def _widened_header(header: Instances, data: Instances) -> Instances:
    """New labels follow the known ones. Classes keep the order of `data`, if it has them all."""
    attributes = list(map(replace, header.attributes))  # each table gets notices of its own
    for index, place in enumerate(places_of(header, data.attribute_names())):
        known = attributes[index]
        if place < 0 or not (known.is_nominal or known.is_empty):
            continue
        given, column = data.attributes[place], data.columns[place]
        if known.is_empty:
            if (given.is_nominal or given.is_numeric) and not is_missing(column).all():
                attributes[index] = replace(given, name=known.name, is_guessed=False)
        elif index == header.class_index and _has_in_order(given.values, known.values):
            attributes[index] = replace(known, values=given.values)
        elif unknown := _unknown_labels(given, column, known):
            attributes[index] = replace(known, values=(*known.values, *unknown), is_ordered=False)
    return Instances(attributes, class_index=header.class_index, relationname=header.relationname)


def _has_in_order(labels: tuple[str, ...], known: tuple[str, ...]) -> bool:
    return tuple(label for label in labels if label in known) == known


def _unknown_labels(given: Attribute, column: Column, known: Attribute) -> list[str]:
    doubts = Doubts()
    try:
        converted(given, column, known, doubts)
    except ClcentroidError:  # matching will say so, and name the attribute
        return []
    return doubts.unknown
