"""What training writes in a model's header: the labels that it uses, and bounds for infinity.

In training, infinity becomes a number beyond all the others of its attribute. That is the
attribute's bound on this side, and the model takes whatever lies further out for it too.
"""

import sys
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import unused_name
from clcentroid.data.table.sparse import attributes_where, is_sparse, rebuilt, replaced

LEAST_ROWS = 5  # from which anything is described, or it would describe a person

_WIDE = 500  # attributes
_MARGIN = 0.5  # from the finite values to a bound, in multiples of their range


def with_labels(
    header: Instances, used: Mapping[int, Ints], pooled: Collection[int] = ()
) -> Instances:
    """Each nominal predictor with only its `used` labels. One that is not in `used` is passed
    over. Those in `pooled` get one label for all others, which would else count as missing.
    """
    attributes = list(header.attributes)
    for index in header.predictors:
        own = attributes[index]
        # The indicators of a wide table name nobody, and would not stay sparse as missing values.
        if not own.is_nominal or (own.num_values <= 2 and len(attributes) > _WIDE):
            continue
        if index not in used:
            attributes[index] = replace(own, values=(), other=None, is_empty=True)
        elif len(used[index]) < own.num_values:
            labels, other = [own.values[code] for code in used[index]], own.other
            if other is None and index in pooled:
                other = unused_name("(other)", own.codes)
            labels += [other] if other is not None and other not in labels else []
            attributes[index] = replace(own, values=tuple(labels), other=other)
    table = Instances(attributes, class_index=header.class_index, relationname=header.relationname)
    table.source = header.source
    return table


def with_attributes(header: Instances, used: Collection[int]) -> Instances:
    """With all labels of the `used` attributes, and none of the others."""
    return with_labels(header, {i: np.arange(header.attributes[i].num_values) for i in used})


def new_codes(old: Attribute, new: Attribute) -> Ints:
    """For each label of `old`, and last for a missing one."""
    other = new.other_code
    codes = [new.codes.get(label, other) for label in old.values]
    return np.array([*codes, MISSING_CODE], np.int32)


def recoded(data: Instances, header: Instances) -> Instances:
    """Under a header that differs in its labels."""
    parts = (
        (new, index if old.values == new.values else new_codes(old, new)[data.columns[index]])
        for index, (old, new) in enumerate(zip(data.attributes, header.attributes, strict=True))
    )
    return rebuilt(data, parts, data.class_index)


def infinite_predictors(data: Instances) -> list[int]:
    if is_sparse(data):
        return [index for index in attributes_where(data, np.isinf) if index != data.class_index]
    numeric = (index for index in data.predictors if data.columns[index].dtype.kind == "f")
    return [index for index in numeric if np.count_nonzero(np.isinf(data.columns[index]))]


def extremes(column: Floats) -> Floats:
    """The least and greatest of the values, and of the finite ones. They give the same bounds."""
    parts = column, column[np.isfinite(column)]
    ends = np.fmin, np.fmax
    return np.array([end.reduce(part, initial=np.nan) for part in parts for end in ends])


def bounded(data: Instances, values: Mapping[int, Floats] | None = None) -> Instances:
    """To train on. `values` has some attributes' values in all rows, if `data` is only a part."""
    if values is None:
        values = {index: data.columns[index] for index in infinite_predictors(data)}
    parts = {i: (_with_bounds(data.attributes[i], own), i) for i, own in values.items()}
    return clipped(replaced(data, parts))


def clipped(data: Instances) -> Instances:
    """Within the bounds that its attributes have."""
    parts = {
        index: (own, np.clip(data.columns[index], own.lower_bound, own.upper_bound))
        for index, own in enumerate(data.attributes)
        if own.lower_bound is not None or own.upper_bound is not None
    }
    return replaced(data, parts)


def _with_bounds(attribute: Attribute, values: Floats) -> Attribute:
    """A bound that it has already stays."""
    ends = extremes(values)
    low, high = np.nan_to_num(ends[2:]).tolist()
    margin = _MARGIN * ((high - low) or abs(high) or 1)
    if ends[0] == -np.inf and attribute.lower_bound is None:
        attribute = replace(attribute, lower_bound=max(low - margin, -sys.float_info.max))
    if ends[1] == np.inf and attribute.upper_bound is None:
        attribute = replace(attribute, upper_bound=min(high + margin, sys.float_info.max))
    return attribute
