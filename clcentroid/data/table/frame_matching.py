"""Fitting a pandas frame to a model's attributes, with little work for each column."""

from typing import Any

import numpy as np

from clcentroid.data.columns.attribute import Column, missing_column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match


def match_frame(frame: Any, header: Instances) -> Instances:
    """What `match` makes of the frame's table, with the class hidden. It may share its memory.

    Plain numbers, and categories that are the attribute's labels, need no conversion.
    """
    names = frame.columns.tolist() if hasattr(frame, "iloc") else []
    position_of = {name: position for position, name in enumerate(names)}
    positions = {i: position_of.get(header.attributes[i].name) for i in header.predictors}
    if not positions or None in positions.values() or len(position_of) < len(names):
        return match(Instances.from_frame(frame, None), header, header.predictors)

    kinds = frame.dtypes.tolist()
    columns: dict[int, Column] = {}
    numbers, others = {}, {}
    for index, position in positions.items():
        attribute, kind = header.attributes[index], kinds[position]
        if attribute.type == "numeric" and isinstance(kind, np.dtype) and kind.kind in "fiu":
            numbers[index] = position
        elif attribute.is_nominal and _labels(kind) == attribute.values:
            columns[index] = frame[attribute.name].array.codes.astype(np.int32)
        elif str(kind).startswith("Sparse"):
            return match(Instances.from_frame(frame, None), header, header.predictors)
        else:
            others[index] = position
    if numbers:
        block = _part(frame, list(numbers.values())).to_numpy(np.float64)
        columns.update(zip(numbers, block.T, strict=True))
    if others:
        table = Instances.from_frame(_part(frame, list(others.values())), None)
        matched = match(table, header.select(list(others)), range(len(others)))
        columns.update(zip(others, matched.columns, strict=True))
    filled = [
        columns[index] if index in columns else missing_column(attribute, len(frame))
        for index, attribute in enumerate(header.attributes)
    ]
    table = header._with_rows(filled, np.ones(len(frame)))
    table.source = "the data"
    return table


def _labels(kind: Any) -> tuple[Any, ...] | None:
    return tuple(kind.categories.tolist()) if hasattr(kind, "categories") else None


def _part(frame: Any, positions: list[Any]) -> Any:
    return frame if positions == list(range(frame.shape[1])) else frame.take(positions, axis=1)
