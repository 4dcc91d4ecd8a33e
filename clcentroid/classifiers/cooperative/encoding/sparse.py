"""Very many attributes that are mostly 0, such as counts of words. Each gets one line of the table,
which is multiplied by its value, so a row costs only what it holds.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.classifiers.persistence.state import State
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import nonzero_counts, sparse_matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MANY = 500  # rare attributes make a table sparse
_RARELY = 0.05  # of the rows, the most in which a rare attribute is not 0
_SELDOM = 0.25  # and the most for any sparse attribute of such a table


@dataclass(frozen=True)
class SparseInputs:
    LARGEST: ClassVar[float] = 16  # of an entry

    attributes: Ints  # the commonest first
    units: Floats  # the usual size of each one's values

    def entries(self, data: Instances) -> "csr_array":
        """Rows × attributes. The usual value becomes 1, and larger ones grow by their logarithm."""
        entries = sparse_matrix(data, self.attributes)
        with np.errstate(over="ignore"):
            sizes = np.log2(1 + np.abs(entries.data) / self.units[entries.indices])
        entries.data = np.nan_to_num(np.copysign(sizes.clip(max=self.LARGEST), entries.data))
        return entries

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"sparse": self.attributes.astype(np.int32), "units": self.units}


def stored_sparse_inputs(state: State, header: Instances) -> SparseInputs | None:
    if "sparse" not in state.arrays:
        return None
    attributes = state.indices("sparse", None, below=header.num_attributes)
    units = state.numbers("units", len(attributes))
    if header.class_index in attributes or (units <= 0).any():
        raise ValueError("a sparse input does not fit its attribute")
    return SparseInputs(attributes, units)


def sparse_attributes(data: Instances) -> Ints:
    """None, unless there are many. A nominal attribute may be one if it has two labels."""
    if data.num_attributes <= _MANY:
        return np.empty(0, np.intp)
    shares = nonzero_counts(data) / len(data)
    fitting = np.array([i for i in data.predictors if data.attributes[i].num_values <= 2], np.intp)
    is_sparse = np.count_nonzero(shares[fitting] <= _RARELY) >= _MANY
    return fitting[(shares[fitting] <= _SELDOM) & is_sparse]


def sparse_inputs(data: Instances, attributes: Ints) -> SparseInputs | None:
    """For those of the attributes that have a value in two rows or more."""
    if not len(attributes):
        return None
    matrix = sparse_matrix(data, attributes)
    is_known = ~np.isnan(matrix.data)
    columns, sizes = matrix.indices[is_known], np.abs(matrix.data[is_known])
    counts = np.bincount(columns, minlength=len(attributes))
    kept = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
    means = sum_by(columns, np.log2(sizes), len(attributes))[kept] / counts[kept]
    return SparseInputs(attributes[kept], 2 ** means.round()) if len(kept) else None
