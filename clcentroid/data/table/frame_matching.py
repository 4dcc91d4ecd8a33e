"""Fitting a pandas frame to a model's attributes, with little work for each column."""

from typing import Any

import numpy as np

from clcentroid.data.columns.attribute import Column, missing_column
from clcentroid.data.interop.frames import convert_for
from clcentroid.data.interop.named import NamedColumns
from clcentroid.data.table.bounds import clipped
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match, warn_about_infinity


def match_frame(named: NamedColumns, header: Instances) -> Instances | None:
    """What `match` makes of the frame's table, with the class hidden. It may share its memory.

    Plain numbers, and categories that are the attribute's labels, need no conversion.
    None unless it is pandas', and has each attribute under exactly its name.
    """
    if (frame := named.frame) is None:
        return None
    position_of = {name: position for position, name in enumerate(named.names)}
    used = [i for i in header.predictors if not header.attributes[i].is_empty]
    positions = {i: position_of.get(header.attributes[i].name, -1) for i in used}
    if not positions or -1 in positions.values() or len(position_of) < len(named.names):
        return None

    kinds, has_text_names = frame.dtypes.tolist(), named.has_text_names
    columns: dict[int, Column] = {}
    numbers, others, may_be_infinite = {}, {}, False
    for index, position in positions.items():
        attribute, kind = header.attributes[index], kinds[position]
        is_plain = attribute.type == "numeric" and not attribute.spelling
        if is_plain and isinstance(kind, np.dtype) and kind.kind in "fiu":
            numbers[index] = position
            continue
        series = frame[attribute.name] if has_text_names else named.column(position)  # faster
        if attribute.is_nominal and _labels(kind) == attribute.values:
            columns[index] = series.array.codes.astype(np.int32)
        else:
            others[index] = convert_for(attribute, attribute.name, series)
            may_be_infinite |= attribute.is_numeric
    if numbers:
        block = _part(frame, list(numbers.values())).to_numpy(np.float64)
        columns.update(zip(numbers, block.T, strict=True))
        may_be_infinite |= bool(np.isinf(block).any())
    if others:
        table = Instances(*zip(*others.values(), strict=True), class_index=None)
        matched = match(table, header.select(list(others)), range(len(others)))
        columns.update(zip(others, matched.columns, strict=True))
    filled = [
        columns[index] if index in columns else missing_column(attribute, len(frame))
        for index, attribute in enumerate(header.attributes)
    ]
    table = header._with_rows(filled, np.ones(len(frame)))
    table.source = "the data"
    if may_be_infinite:
        warn_about_infinity(clipped(table))
    return table


def _labels(kind: Any) -> tuple[Any, ...] | None:
    return tuple(kind.categories.tolist()) if hasattr(kind, "categories") else None


def _part(frame: Any, positions: list[Any]) -> Any:
    return frame if positions == list(range(frame.shape[1])) else frame.take(positions, axis=1)
