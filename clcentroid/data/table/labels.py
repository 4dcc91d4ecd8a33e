"""Leaving out of a model's header the labels that it does not use, which may be people's names."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import rebuilt

LEAST_ROWS = 5  # from which anything is described, or it would describe a person

_OTHER = "(other)"
_WIDE = 500  # attributes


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
                other = _OTHER
                while other in own.codes:
                    other += "'"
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
    codes = [new.codes.get(label, new.other_code) for label in old.values]
    return np.array([*codes, MISSING_CODE], np.int32)


def recoded(data: Instances, header: Instances) -> Instances:
    """Under a header that differs in its labels."""
    parts = (
        (new, index if old.values == new.values else new_codes(old, new)[data.columns[index]])
        for index, (old, new) in enumerate(zip(data.attributes, header.attributes, strict=True))
    )
    return rebuilt(data, parts, data.class_index)
