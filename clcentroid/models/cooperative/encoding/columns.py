"""Training columns as codes of their distinct values, so that no fold has to sort them again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data import limits
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import is_sparse

_CELL_BYTES = 8  # a code, and the screening's copy of it


class CodedColumn(NamedTuple):
    attribute: int
    values: Floats | None  # a numeric attribute's distinct values, sorted, and then NaN
    codes: Ints  # of each row; the last code is that of a missing value
    size: int

    def counts(self, rows: Ints) -> Ints:
        return np.bincount(self.codes[rows], minlength=self.size)


def coded_columns(data: Instances, attributes: Sequence[int]) -> Iterator[CodedColumn]:
    if is_sparse(data):
        limits.check_memory(
            len(data) * len(attributes) * _CELL_BYTES,
            f"{data.source}: {len(attributes):,} attributes that cannot stay sparse",
            "make those with more than two labels numeric, or use fewer rows or attributes",
        )
    for index in attributes:
        attribute, column = data.attributes[index], data.columns[index]
        if attribute.is_nominal:
            size = attribute.num_values + 1
            yield CodedColumn(index, None, column % size, size)
        else:
            values, codes = np.unique(np.append(column, np.nan), return_inverse=True)
            yield CodedColumn(index, values, codes[:-1].astype(np.int32), len(values))


def quantile_places(counts: Ints, parts: int) -> Ints:
    """The places in `counts` at which its total is cut into equal parts, with both ends."""
    ends = counts.cumsum()
    cuts = 1 + (np.arange(parts + 1) * (ends[-1] - 1) + parts // 2) // parts
    places = np.searchsorted(ends, cuts)
    distinct: Ints = places[np.append(True, places[1:] > places[:-1])]
    return distinct
