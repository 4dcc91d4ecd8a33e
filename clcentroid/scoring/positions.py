"""Rows as a `Sum` sees them: how much they take of each line of its table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from clcentroid.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ABSENT = -1  # the position that adds no line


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
