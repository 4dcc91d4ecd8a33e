"""The inputs of a `Sum`, which tell how much a row takes of each line of its table."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, nan
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import Column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import sparse_matrix
from clcentroid.scoring.dates import WHOLE, part_of
from clcentroid.threads import side_by_side

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ABSENT = -1  # the position that adds no line
LARGEST_NUMBER = np.finfo(float).max


class Pieces(NamedTuple):
    """Any input as a broken line, for those who cannot call `locate`.

    The first piece is for a missing value. Each other holds the values above the one before, up to
    and including its end. On it, a value lies `share + (value / 2 - anchor) / width` of the way
    from its line to the next. Halves cannot overflow.
    """

    ends: Floats
    lines: Ints  # one past the input's own stands for none
    shares: Floats
    anchors: Floats
    widths: Floats  # infinite for a level piece

    @staticmethod
    def level(ends: Floats, positions: Floats, count: int) -> "Pieces":
        """Among `count` lines. The position NaN adds none."""
        lines = np.where(positions > count - 1, count - 2, np.floor(positions).clip(0))
        shares, level = np.nan_to_num(positions - lines), np.zeros(len(ends))
        return Pieces(ends, np.nan_to_num(lines, nan=count).astype(int), shares, level, level + inf)

    @staticmethod
    def padded(lines: Floats) -> Floats:
        """The input's lines, and zeros for a piece that adds none."""
        return np.pad(lines, ((0, 2), (0, 0)))


@dataclass(frozen=True)
class Curve:
    """A number's position among rising knots, with a line each: 1.5 is halfway from 1 to 2."""

    attribute: int
    knots: Floats
    missing: float | None = None  # a missing value's position; None adds no line
    limits: tuple[float, float] | None = None  # of the position, if it goes on past the outer knots
    part: str = WHOLE  # of a date, which it reads in the date's place

    @property
    def lines(self) -> int:
        return len(self.knots)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.limits or (0, self.lines - 1)

    def locate(self, column: Column) -> Floats:
        column = part_of(column, self.part)
        values, knots = column / 2, self.knots / 2  # so that no difference overflows
        if not self.limits:
            positions = np.interp(values, knots, np.arange(self.lines))
        else:
            lower = np.searchsorted(knots[1:-1], values) if self.lines > 2 else 0
            with np.errstate(over="ignore"):
                positions = lower + (values - knots[lower]) / np.diff(knots)[lower]
            positions = positions.clip(*self.limits)
            positions[positions == ABSENT] = np.nextafter(ABSENT, 0)
        missing = ABSENT if self.missing is None else self.missing
        return np.where(np.isnan(column), missing, positions)

    def pieces(self) -> Pieces:
        """Level up to the least position, then from knot to knot, then level again."""
        (least, most), last, halves = self.bounds, self.lines - 1, self.knots.astype(float) / 2
        widths = np.diff(halves)
        with np.errstate(over="ignore"):
            outer = 2 * (halves[[0, -1]] + widths[[0, -1]] * [least, most - last])
        low, high = outer.clip(-LARGEST_NUMBER, LARGEST_NUMBER)
        ends = np.array([-inf, low, *self.knots[1:-1], high, inf])
        missing = nan if self.missing in (None, ABSENT) else self.missing
        pieces = Pieces.level(ends, np.array([missing, least, *range(last), most]), self.lines)
        pieces.anchors[2:-1], pieces.widths[2:-1] = halves[:-1], np.where(widths, widths, inf)
        return pieces


@dataclass(frozen=True)
class Lookup:
    """A position for each label or, for a number, for each interval up to and including an edge."""

    attribute: int
    lines: int
    positions: Floats  # and a last one for a missing value or an unknown label
    edges: Floats | None = None
    unknown: float | None = None  # during training: the position of a label without rows
    part: str = WHOLE  # as in a `Curve`. A weekday is a label

    def locate(self, column: Column) -> Floats:
        column = part_of(column, self.part)
        if self.edges is not None:
            column = np.where(np.isnan(column), -1, np.searchsorted(self.edges, column))
        return self.positions[column]

    def pieces(self) -> Pieces:
        positions = np.roll(np.where(self.positions == ABSENT, nan, self.positions), 1)
        ends = range(-1, len(positions) - 1) if self.edges is None else [-inf, *self.edges, inf]
        return Pieces.level(np.array(ends, float), positions.astype(float), self.lines)


@dataclass(frozen=True)
class SparseInputs:
    """Attributes that are mostly 0. Each has one line, which a row takes times its entry."""

    attributes: Ints
    units: Floats  # the usual size of each one's values

    LARGEST = 16  # of an entry

    def entries(self, data: Instances) -> "csr_array":
        """Rows × attributes. The usual value becomes 1, and larger ones grow by their logarithm."""
        entries = sparse_matrix(data, self.attributes)
        with np.errstate(over="ignore"):
            sizes = np.log2(1 + np.abs(entries.data) / self.units[entries.indices])
        entries.data = np.nan_to_num(np.copysign(sizes.clip(max=self.LARGEST), entries.data))
        return entries


Input = Curve | Lookup


@dataclass(frozen=True)
class Positions:
    dense: Floats  # rows × inputs
    entries: "csr_array | None" = None  # rows × sparse inputs

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: slice | Ints) -> "Positions":
        return Positions(self.dense[rows], None if self.entries is None else self.entries[rows])

    def design(self, starts: Ints) -> "csr_array":
        """Rows × lines. `starts` has each input's first line, and then their number."""
        from scipy.sparse import hstack

        design = design_matrix(self.dense, starts[: self.dense.shape[1] + 1])
        return design if self.entries is None else hstack([design, self.entries], "csr")


def locate(inputs: Sequence[Input], sparse: SparseInputs | None, data: Instances) -> Positions:
    positions = np.empty((len(inputs), len(data)))
    found = side_by_side(lambda one: one.locate(data.columns[one.attribute]), inputs, len(data))
    for own, places in zip(positions, found, strict=True):
        own[:] = places
    return Positions(positions.T, sparse.entries(data) if sparse else None)


def line_starts(inputs: Sequence[Input]) -> Ints:
    """Each input's first line, and then the number of lines."""
    return np.cumsum([0, *(one.lines for one in inputs)])


def design_matrix(positions: Floats, starts: Ints) -> "csr_array":
    """A row has two entries for each input: the lines between which it lies, or the outer two."""
    from scipy.sparse import csr_array

    rows, inputs = positions.shape
    lines, shares = np.empty((rows, inputs, 2), np.int32), np.empty((rows, inputs, 2))
    firsts, lasts = starts[:-1].astype(np.int32), (np.diff(starts) - 1).astype(np.int32)
    is_present = positions != ABSENT
    lower = positions.clip(0, np.maximum(lasts - 1, 0)).astype(np.int32)
    shares[..., 1] = upper_shares = (positions - lower) * is_present
    shares[..., 0] = is_present - upper_shares
    lower += firsts
    lines[..., 0], lines[..., 1] = lower, lower + (lasts > 0)
    ends = np.arange(rows + 1) * 2 * inputs
    return csr_array((shares.ravel(), lines.ravel(), ends), (rows, starts[-1]))
