"""The strongest contributions to each prediction, as a table with the rows' own values.

A `model` is a `Classifier`, which lies above this package.
"""

from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from clcentroid.arrays import Floats, Ints, Mask
from clcentroid.data.columns.attribute import Attribute, Column
from clcentroid.data.columns.values import format_column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import places_of
from clcentroid.errors import ClcentroidError, silenced

_CELLS_AT_ONCE = 1 << 22
_DIGITS = 6  # significant ones, of a contribution


def check_reasons(model: Any, count: int) -> None:
    """Refuse, before any data is read, reasons that the model cannot give."""
    if not hasattr(model, "contributions"):
        raise ClcentroidError(f"{model.name} gives no reasons for its predictions; use cooperative")
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise ClcentroidError(f"the number of reasons must be 1 or more, not {count!r}")


def reasons(model: Any, data: Instances, count: int, classes: Ints | None = None) -> Instances:
    """reason_1, value_1, contribution_1 and so on, the largest first, whether for or against.

    They are those to the given `classes`, or else to the predicted class or number. An attribute
    that contributes nothing is no reason.
    """
    check_reasons(model, count)
    header = model.header
    places, amounts = _strongest(model, data, min(count, len(header.predictors)), classes)
    attributes = np.array(header.predictors, np.intp)[places]
    is_reason = amounts != 0
    names = np.array([*header.attribute_names(), None], object)[np.where(is_reason, attributes, -1)]
    values = _own_values(model, data, attributes, is_reason)
    amounts = np.where(is_reason, np.char.mod(f"%.{_DIGITS}g", amounts).astype(float), np.nan)
    columns: dict[Attribute, Column] = {}
    for rank in range(places.shape[1]):
        columns[Attribute(f"reason_{rank + 1}", "string")] = names[:, rank]
        columns[Attribute(f"value_{rank + 1}", "string")] = values[:, rank]
        columns[Attribute(f"contribution_{rank + 1}")] = amounts[:, rank]
    return Instances(
        list(columns), list(columns.values()), class_index=None, relationname="reasons"
    )


@silenced("shifts")  # they would be told for each block
def _strongest(
    model: Any, data: Instances, count: int, classes: Ints | None
) -> tuple[Ints, Floats]:
    """Rows × count: positions among the predictors, and their contributions."""
    header = model.header
    cells = header.num_attributes * max(header.class_attribute.num_values, 1)  # of each row
    step = max(_CELLS_AT_ONCE // cells, 1)
    places, amounts = np.zeros((len(data), count), np.intp), np.zeros((len(data), count))
    for first in range(0, len(data), step):
        rows = slice(first, first + step)
        parts = model.contributions(data[rows])
        outputs = parts.sum(axis=2).argmax(axis=1) if classes is None else classes[rows]
        own = parts[np.arange(len(parts)), outputs, :-1]
        places[rows] = np.argsort(-np.abs(own), axis=1, kind="stable")[:, :count]
        amounts[rows] = np.take_along_axis(own, places[rows], axis=1)
    return places, amounts


def _own_values(model: Any, data: Instances, attributes: Ints, is_wanted: Mask) -> Column:
    """As text, and as `data` has them, so that an unseen label is shown. A word has its count."""
    found = places_of(model.header, data.attribute_names())
    used = np.unique(attributes[is_wanted])
    matched = model._matched(data) if any(found[index] < 0 for index in used) else data
    values = np.full(attributes.shape, None, object)
    for index in used:
        table, place = (data, found[index]) if found[index] >= 0 else (matched, index)
        rows, ranks = np.nonzero(is_wanted & (attributes == index))
        texts: pa.Array = format_column(table.attributes[place], table.columns[place][rows])
        values[rows, ranks] = texts.to_numpy(zero_copy_only=False)
    return values
