"""A trained model under a header with fewer labels, or with more."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import Attribute, as_floats
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.labels import LEAST_ROWS, new_codes, with_labels
from clcentroid.inspection.traits import Conditions
from clcentroid.models.cooperative.encoding.inputs import Input, Lookup
from clcentroid.models.cooperative.prediction.predictor import Predictor
from clcentroid.models.cooperative.prediction.summary import Summary
from clcentroid.models.cooperative.prediction.views import Model


def used_header(models: Iterable[Model], data: Instances, leading: Mapping[int, int]) -> Instances:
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
                codes.update(np.flatnonzero(one.places[:-1] != unknown).tolist())
                if unknown != one.places[-1]:  # as missing values, they would get other answers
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


def under_header(predictor: Predictor, old: Instances, new: Instances) -> Predictor:
    errors, classes = predictor.errors, new_codes(old.class_attribute, new.class_attribute)
    return replace(
        predictor,
        model=relabelled(predictor.model, old, new),
        summary=_relabelled_summary(predictor.summary, old, new),
        labels=classes[predictor.labels].astype(np.intp),
        errors=errors and errors._replace(model=relabelled(errors.model, old, new)),
    )


def relabelled(model: Model, old: Instances, new: Instances) -> Model:
    """A label that only `new` has is treated as an unknown one was."""

    def changed(one: Input) -> Input:
        before, after = old.attributes[one.attribute], new.attributes[one.attribute]
        if not isinstance(one, Lookup) or before.values == after.values:
            return one
        unknown, codes = _unknown_place(one, before), before.codes
        places = [one.places[codes[label]] if label in codes else unknown for label in after.values]
        return replace(one, places=np.append(places, one.places[-1]), unknown=unknown)

    return replace(model, inputs=list(map(changed, model.inputs)))


def _unknown_place(lookup: Lookup, attribute: Attribute) -> float:
    return lookup.places[attribute.other_code] if lookup.unknown is None else lookup.unknown


def _relabelled_summary(summary: Summary, old: Instances, new: Instances) -> Summary:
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
            kept = ~(is_own & is_gone)
            found = Conditions(
                found.owners[kept], found.attributes[kept], bounds[:, kept], found.percents[:, kept]
            )
    return replace(summary, values=values, conditions=found)


def _recoded(values: Floats, codes: Ints) -> Floats:
    return as_floats(codes[np.nan_to_num(values, nan=-1).astype(np.intp)])
