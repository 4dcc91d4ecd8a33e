"""A trained model under a header with fewer labels, or with those that new rows bring."""

from collections.abc import Iterable, Mapping
from contextvars import Context
from dataclasses import replace
from typing import Any

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.core.capabilities import labelled_rows, require_class, training_rows, usable_part
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import key_of
from clcentroid.data.checks import point_out_sentinels, warn_about_leaks
from clcentroid.data.columns.attribute import Attribute, Column, as_floats, is_missing
from clcentroid.data.columns.conversion import Doubts, converted
from clcentroid.data.table.duplicates import fingerprints
from clcentroid.data.table.groups import keyed
from clcentroid.data.table.headers import (
    LEAST_ROWS,
    bounded,
    clipped,
    infinite_predictors,
    new_codes,
    with_labels,
)
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.data.table.matching import match, places_of, with_class_of
from clcentroid.errors import ClcentroidError, log
from clcentroid.inspection.profile import Profile
from clcentroid.inspection.traits import Conditions
from clcentroid.models.cooperative.predictor import Predictor, PrototypeSummary
from clcentroid.scoring.inputs import Input, Lookup
from clcentroid.scoring.model import Sum

_LEVELS = np.linspace(0, 1, 101)
_EVAL_ROWS = (50, 200_000)  # fewer get a notice, and of more a sample is taken
_SHARED = 0.25  # of an eval set, the most that may be training rows beyond chance


def used_header(models: Iterable[Sum], data: Instances, leading: Mapping[int, int]) -> Instances:
    """With the labels that the models tell from unknown ones, and so many `leading` labels of
    some attributes in any case.
    """
    used = {index: set(range(count)) for index, count in leading.items() if count}
    least_pooled: dict[int, int] = {}
    for model in models:
        for index in model.sparse.attributes.tolist() if model.sparse else []:
            used[index] = set(range(data.attributes[index].num_values))
        for one in model.inputs:
            codes = used.setdefault(one.attribute, set())
            if isinstance(one, Lookup) and (own := data.attributes[one.attribute]).is_nominal:
                unknown = _unknown_place(one, own)
                codes.update(np.flatnonzero(one.positions[:-1] != unknown).tolist())
                if unknown != one.positions[-1]:  # as missing values, they would get other answers
                    least_pooled[one.attribute] = 1
    pooled = [
        index
        for index, codes in used.items()
        if len(codes) < data.attributes[index].num_values
        and np.isin(data.columns[index], [-1, *codes], invert=True).sum()
        >= least_pooled.get(index, LEAST_ROWS)
    ]
    kept = {index: np.array(sorted(codes), np.intp) for index, codes in used.items()}
    return with_labels(data.header(), kept, pooled)


def under_header(predictor: Predictor, new: Instances) -> Predictor:
    description, errors = predictor.description, predictor.errors
    old, labels = description.header, description.labels
    if labels is not None:
        labels = new_codes(old.class_attribute, new.class_attribute)[labels].astype(np.intp)
    scores = relabelled(predictor.model, old, new)
    return replace(
        predictor,
        description=replace(description, header=new, scores=scores, labels=labels),
        summary=_relabelled_summary(predictor.summary, old, new),
        errors=errors and errors._replace(model=relabelled(errors.model, old, new)),
    )


def relabelled(model: Sum, old: Instances, new: Instances) -> Sum:
    """A label that only `new` has is treated as an unknown one was."""

    def changed(one: Input) -> Input:
        before, after = old.attributes[one.attribute], new.attributes[one.attribute]
        if not isinstance(one, Lookup) or before.values == after.values:
            return one
        unknown, codes = _unknown_place(one, before), before.codes
        places = [one.positions[codes[own]] if own in codes else unknown for own in after.values]
        return replace(one, positions=np.append(places, one.positions[-1]), unknown=unknown)

    return replace(model, inputs=list(map(changed, model.inputs)))


def _unknown_place(lookup: Lookup, attribute: Attribute) -> float:
    return lookup.positions[attribute.other_code] if lookup.unknown is None else lookup.unknown


def _relabelled_summary(
    summary: PrototypeSummary, old: Instances, new: Instances
) -> PrototypeSummary:
    """A condition on a label that is gone goes too."""
    values, found = summary.values.copy(), summary.conditions
    for index, (before, after) in enumerate(zip(old.attributes, new.attributes, strict=True)):
        if before.values == after.values:
            continue
        codes = new_codes(before, after)
        values[:, index] = _recoded(values[:, index], codes)
        if found and (is_own := found.attributes == index).any():
            codes[:-1][[label not in after.codes for label in before.values]] = -1
            bounds = found.bounds.copy()
            bounds[:, is_own] = _recoded(bounds[:, is_own], codes)
            is_gone = np.isnan(bounds[0]) & (~np.isnan(found.bounds[0]) | after.is_empty)
            parts: Any = found.owners, found.attributes, bounds, found.percents
            found = Conditions(*(part[..., ~(is_own & is_gone)] for part in parts))
    return replace(summary, values=values, conditions=found)


def _recoded(values: Floats, codes: Ints) -> Floats:
    return as_floats(codes[np.nan_to_num(values, nan=-1).astype(np.intp)])


def new_rows(model: Classifier, profile: Profile, given: Any) -> Instances:
    """Those that can be trained on, under the model's header with any new labels."""
    data = keyed(with_class_of(given, model.header, "the new rows"), key_of(model), least=1)
    header = _widened_header(model.header, data)
    rows = match(data, header, range(header.num_attributes))
    rows.row_keys = data.row_keys
    model._check_rows(rows)
    infinite = infinite_predictors(rows)
    rows = bounded(rows, {i: np.append(rows.columns[i], profile.of(i).values) for i in infinite})
    point_out_sentinels(rows, lambda index: profile.of(index).quantiles(_LEVELS))
    usable_part(rows, model.capabilities, model.name)
    warn_about_leaks(rows)
    return training_rows(rows, model.capabilities)


def eval_rows(model: Classifier, given: Any, training: Instances) -> Instances:
    """Those that can judge a model of the `training` rows, under their header in random order."""
    header = training.header()
    data = with_class_of(given, header, "the eval set")
    # A fit silences the notices about labels, which a fresh context gives.
    rows = clipped(Context().run(match, data, header, range(header.num_attributes)))
    require_class(rows)
    model._check_rows(rows)
    kept = labelled_rows(rows)
    if header.class_attribute.is_nominal:
        kept = kept[np.isin(rows.classes[kept], training.classes)]
    if not len(kept):
        raise ClcentroidError("no row of the eval set has a weight and a class known in training")
    if lost := np.count_nonzero(rows.weights) - len(kept):
        log.warning("rows of the eval set without a class known in training are left out: %d", lost)
    if len(kept) < _EVAL_ROWS[0] or not np.ptp(rows.classes[kept]):
        log.warning("the eval set is a poor judge: it has few rows, or all have the same class")
    rows = rows[np.random.default_rng(0).permutation(kept)[: _EVAL_ROWS[1]]]
    old, new = np.split(fingerprints(concatenate([training, rows])), [len(training)])
    # By Good and Turing, a new row is unlike all earlier ones as often as those are single.
    by_chance = 1 - np.sum(np.unique_counts(old).counts == 1) / len(old)
    if (shared := np.isin(new, old).mean()) > by_chance + _SHARED:
        log.warning(f"{shared:.0%} of the eval set are training rows, so the model may overfit")
    return rows


def _widened_header(header: Instances, data: Instances) -> Instances:
    """New labels follow the known ones. Classes keep the order of `data`, if it has them all."""
    attributes = list(map(replace, header.attributes))  # each table gets notices of its own
    for index, place in enumerate(places_of(header, data.attribute_names())):
        known = attributes[index]
        if place < 0 or not (known.is_nominal or known.is_empty):
            continue
        given, column = data.attributes[place], data.columns[place]
        shared = tuple(label for label in given.values if label in known.codes)
        if known.is_empty:
            if (given.is_nominal or given.is_numeric) and not is_missing(column).all():
                attributes[index] = replace(given, name=known.name, is_guessed=False)
        elif index == header.class_index and shared == known.values:
            attributes[index] = replace(known, values=given.values)
        elif unknown := _unknown_labels(given, column, known):
            attributes[index] = replace(known, values=(*known.values, *unknown), is_ordered=False)
    return Instances(attributes, class_index=header.class_index, relationname=header.relationname)


def _unknown_labels(given: Attribute, column: Column, known: Attribute) -> list[str]:
    doubts = Doubts()
    try:
        converted(given, column, known, doubts)
    except ClcentroidError:  # matching will say so, and name the attribute
        return []
    return doubts.unknown
