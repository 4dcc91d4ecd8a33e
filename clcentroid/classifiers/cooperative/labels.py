"""A trained model under a header with fewer labels, or with more."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.cooperative.encoding.inputs import Input, Lookup
from clcentroid.classifiers.cooperative.prediction.predictor import Predictor
from clcentroid.classifiers.cooperative.prediction.summary import Summary
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.classifiers.segments.traits import Conditions
from clcentroid.data.columns.attribute import Attribute, as_floats
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.labels import LEAST_ROWS, new_codes, with_labels


def used_header(predictor: Predictor, data: Instances, leading: Mapping[int, int]) -> Instances:
    """With the labels that the model tells from unknown ones, and so many `leading` labels of
    some attributes in any case.
    """
    used = {index: set(range(count)) for index, count in leading.items() if count}
    for model in predictor.model, *([predictor.errors.model] if predictor.errors else []):
        for index in model.sparse.attributes.tolist() if model.sparse else []:
            used[index] = set(range(data.attributes[index].num_values))
        for one in model.inputs:
            own = data.attributes[one.attribute]
            codes = np.arange(own.num_values)
            if isinstance(one, Lookup) and own.is_nominal:
                codes = codes[one.places[:-1] != _unknown_place(one, own)]
            used.setdefault(one.attribute, set()).update(codes.tolist())
    kept = {index: np.array(sorted(codes), np.intp) for index, codes in used.items()}
    pooled = [
        index
        for index, codes in kept.items()
        if len(codes) < data.attributes[index].num_values
        and np.isin(data.columns[index], [-1, *codes], invert=True).sum() >= LEAST_ROWS
    ]
    return with_labels(data.header(), kept, pooled)


def under_header(predictor: Predictor, old: Instances, new: Instances) -> Predictor:
    """A label that only `new` has is treated as an unknown one was."""
    pairs = enumerate(zip(old.attributes, new.attributes, strict=True))
    changed = {index: (a, b) for index, (a, b) in pairs if a.values != b.values}

    def relabelled(one: Input) -> Input:
        if not isinstance(one, Lookup) or one.attribute not in changed:
            return one
        before, after = changed[one.attribute]
        unknown, codes = _unknown_place(one, before), before.codes
        places = [one.places[codes[label]] if label in codes else unknown for label in after.values]
        return replace(one, places=np.append(places, one.places[-1]), unknown=unknown)

    def with_inputs(model: Model) -> Model:
        return replace(model, inputs=list(map(relabelled, model.inputs)))

    errors, classes = predictor.errors, new_codes(old.class_attribute, new.class_attribute)
    return replace(
        predictor,
        model=with_inputs(predictor.model),
        summary=_relabelled_summary(predictor.summary, changed),
        labels=classes[predictor.labels].astype(np.intp),
        errors=errors and errors._replace(model=with_inputs(errors.model)),
    )


def _unknown_place(lookup: Lookup, attribute: Attribute) -> float:
    return lookup.places[attribute.other_code] if lookup.unknown is None else lookup.unknown


def _relabelled_summary(
    summary: Summary, changed: dict[int, tuple[Attribute, Attribute]]
) -> Summary:
    """A condition on a label that is gone goes too."""
    values, found = summary.values.copy(), summary.conditions
    for index, (before, after) in changed.items():
        codes = new_codes(before, after)
        values[:, index] = _recoded(values[:, index], codes)
        if found and (is_own := found.attributes == index).any():
            codes[:-1][[label not in after.codes for label in before.values]] = -1
            bounds = found.bounds.copy()
            bounds[:, is_own] = _recoded(bounds[:, is_own], codes)
            is_gone = np.isnan(bounds[0]) & (~np.isnan(found.bounds[0]) | after.is_empty)
            fields = found.owners, found.attributes, bounds, found.percents
            found = Conditions(*(field[..., ~(is_own & is_gone)] for field in fields))
    return replace(summary, values=values, conditions=found)


def _recoded(values: Floats, codes: Ints) -> Floats:
    return as_floats(codes[np.nan_to_num(values, nan=-1).astype(np.intp)])
