"""The inputs of a trained model. Each turns one attribute into a position among its slots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.data.columns.attribute import Column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import nonzero_counts, sparse_matrix
from clcentroid.opencl.gradient.problem import ABSENT
from clcentroid.scoring.state import State

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MANY = 500  # rare attributes make a table sparse
_RARELY = 0.05  # of the rows, the most in which a rare attribute is not 0
_SELDOM = 0.25  # and the most for any sparse attribute of such a table

if TYPE_CHECKING:
    from scipy.sparse import csr_array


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


@dataclass(frozen=True)
class Curve:
    """A number's place between knots. Beyond the outer knots it stays at the end."""

    attribute: int
    knots: Floats

    @property
    def slots(self) -> int:
        return len(self.knots)

    def positions(self, column: Column) -> Floats:
        places = np.interp(column / 2, self.knots / 2, np.arange(self.slots))  # cannot overflow
        return np.where(np.isnan(column), ABSENT, places)


@dataclass(frozen=True)
class Lookup:
    """A position for each label or, given `edges`, for each interval between them."""

    attribute: int
    slots: int
    places: Floats  # the last is for a missing value
    edges: Floats | None = None
    unknown: float | None = None  # during training: the place of a label without rows

    def positions(self, column: Column) -> Floats:
        if self.edges is not None:
            column = np.where(np.isnan(column), -1, np.searchsorted(self.edges, column))
        return self.places[column]


Input = Curve | Lookup


def slot_starts(inputs: Sequence[Input]) -> Ints:
    return np.cumsum([0, *(one.slots for one in inputs)])


@dataclass(frozen=True)
class Positions:
    """Rows as a model sees them."""

    dense: Floats  # rows × inputs
    entries: "csr_array | None" = None  # rows × sparse inputs

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: slice | Ints) -> "Positions":
        return Positions(self.dense[rows], None if self.entries is None else self.entries[rows])

    def design(self, starts: Ints) -> "csr_array":
        """Rows × slots: how much of each line of the table a row takes."""
        from scipy.sparse import hstack

        design = design_matrix(self.dense, starts[: self.dense.shape[1] + 1])
        return design if self.entries is None else hstack([design, self.entries], "csr")


def positions_of(
    inputs: Sequence[Input], sparse: SparseInputs | None, data: Instances
) -> Positions:
    lines = np.empty((len(inputs), len(data)))
    for line, one in zip(lines, inputs, strict=True):
        line[:] = one.positions(data.columns[one.attribute])
    return Positions(lines.T, sparse.entries(data) if sparse else None)


def design_matrix(positions: Floats, starts: Ints) -> "csr_array":
    from scipy.sparse import csr_array

    rows, inputs = positions.shape
    slots, shares = np.empty((rows, inputs, 2), np.int32), np.empty((rows, inputs, 2))
    lower = np.maximum(positions, 0).astype(np.int32)
    shares[..., 1] = np.maximum(positions - lower, 0)
    shares[..., 0] = (positions >= 0) - shares[..., 1]
    slots[..., 0] = lower + starts[:-1]
    slots[..., 1] = np.minimum(slots[..., 0] + 1, starts[1:] - 1)
    ends = np.arange(rows + 1) * 2 * inputs
    return csr_array((shares.ravel(), slots.ravel(), ends), (rows, starts[-1]))


def input_arrays(inputs: Sequence[Input]) -> dict[str, NDArray[Any]]:
    """For a model file: a line of `inputs` for each, and their arrays one after another."""
    bounds: list[Floats] = [np.empty(0)]
    lines, places = [], [np.empty(0, np.float32)]
    for one in inputs:
        if isinstance(one, Curve):
            lines.append((one.attribute, one.slots, 0))
            bounds.append(one.knots)
        else:
            lines.append((one.attribute, one.slots, len(one.places)))
            places.append(one.places.astype(np.float32))
            bounds += [] if one.edges is None else [one.edges]
    return {
        "inputs": np.array(lines, np.int32).reshape(-1, 3),
        "bounds": np.concatenate(bounds),
        "places": np.concatenate(places),
    }


def stored_inputs(state: State, header: Instances) -> list[Input]:
    bounds, places = state.numbers("bounds", None), state.numbers("places", None)
    inputs: list[Input] = []
    for index, slots, size in state.indices("inputs", None, 3, below=2**31).tolist():
        attribute = header.attributes[index]
        wanted = 0 if attribute.is_nominal else size - 2 if size else slots
        own_bounds, bounds = np.split(bounds, [wanted])
        own_places, places = np.split(places, [size])
        if not (
            index != header.class_index
            and (len(own_bounds), len(own_places)) == (wanted, size)
            and (attribute.is_numeric or size == attribute.num_values + 1)
            and 0 <= own_places.max(initial=0) <= slots - 1
        ):
            raise ValueError("an input does not fit its attribute")
        edges = own_bounds if attribute.is_numeric else None
        inputs.append(Lookup(index, slots, own_places, edges) if size else Curve(index, own_bounds))
    return inputs
