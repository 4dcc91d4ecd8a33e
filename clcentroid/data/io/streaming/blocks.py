"""The second pass: the rows on disk are dealt into blocks.

Each run of rows is shuffled by itself. A block takes its share of every run, and is shuffled when
it is read. So it is a random sample even of a sorted file, and no row is written a third time.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.columns.attribute import Column
from clcentroid.data.io.streaming.storage import RowFile, table_of
from clcentroid.data.table.headers import clipped
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import LEAST_GROUPS, RowKeys
from clcentroid.errors import ClcentroidError, quoted

_BUCKETS = 1 << 18  # of groups, which may be too many to count singly


class DiskBlocks(Sequence[Instances]):
    """Tables with one header and about one size, read on demand. The first has every class."""

    _keys: RowKeys | None = None  # without values: those lie before the weights, bit for bit
    _cuts: Ints | None = None  # with groups, runs × blocks + 1: where each block's share starts

    def __init__(
        self, runs: Iterable[Instances], header: Instances, file: RowFile, most_rows: int, seed: int
    ) -> None:
        """`runs` may come from `file` itself, since no row is written beyond those read."""
        self.header, self._file, self._seed = header, file, seed
        starts, classes = [0], np.empty(0, np.int32)
        for number, run in enumerate(runs):
            order, columns = self._shuffled(len(run), 0, number), list(run.columns)
            if run.row_keys:
                self._keys = run.row_keys[order[:0]]
                columns.append(run.row_keys.values.view(np.float64))
            file.write_rows(starts[-1], np.array([*columns, run.weights]).T[order])
            starts.append(starts[-1] + len(run))
            if header.class_attribute.is_nominal:
                classes = np.union1d(classes, run.classes)
        self.rows, self._run_starts = starts[-1], np.array(starts)
        self._count = -(-self.rows // most_rows)
        self._numbers = range(self._count)
        if self._keys and self._keys.kind == "group" and self._count > 1:
            self._keep_groups_together()
        if len(classes):
            self._bring_forward(classes)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            part = copy.copy(self)
            part._numbers = self._numbers[index]
            return part
        rows = self._shares(number := self._numbers[index], self._file.read_rows)
        block = table_of(rows := rows[self._shuffled(len(rows), 1, number)], self.header)
        block.row_keys = self._keys and replace(self._keys, values=_keys_in(rows))
        return clipped(block)  # the header gets its bounds only once all rows are written

    def _shuffled(self, count: int, *purpose: int) -> Ints:
        return np.random.default_rng([self._seed, *purpose]).permutation(count)

    def _shares(self, number: int, of_span: Callable[[int, int], Column]) -> Column:
        """`of_span` of a block's share of each run, joined. Rows are as if dealt in turn."""
        if self._cuts is not None:
            cuts = self._cuts[:, number : number + 2].T
        else:
            rounds, rest = np.divmod(self._run_starts, self._count)
            cuts = np.diff([rounds * n + np.minimum(rest, n) for n in (number, number + 1)])
        return np.concatenate(list(map(of_span, *(self._run_starts[:-1] + cuts).tolist())))

    def _keep_groups_together(self) -> None:
        """Sorts each run by its groups' blocks. Large groups stay spread over all of them."""
        spans, sizes = list(pairwise(self._run_starts.tolist())), np.zeros(_BUCKETS, np.intp)
        for start, end in spans:
            np.add.at(sizes, _keys_in(self._file.read_rows(start, end)) % _BUCKETS, 1)
        is_large = sizes * LEAST_GROUPS * self._count > self.rows
        ends = (sizes * ~is_large)[order := self._shuffled(_BUCKETS, 3)].cumsum()
        owners = (ends * self._count // (ends[-1] + 1))[np.argsort(order)]
        self._cuts = np.zeros((len(spans), self._count + 1), np.int32)
        for cuts, (start, end) in zip(self._cuts, spans, strict=True):
            buckets = _keys_in(rows := self._file.read_rows(start, end)) % _BUCKETS
            own = np.where(is_large[buckets], np.arange(start, end) % self._count, owners[buckets])
            self._file.write_rows(start, rows[np.argsort(own, kind="stable")])
            cuts[1:] = np.bincount(own, minlength=self._count).cumsum()

    def _bring_forward(self, classes: Ints) -> None:
        """A row of each class that the first block lacks trades places with one it can spare."""
        file, column = self._file, self.header.class_index
        own = self._shares(0, file.read_rows)[:, column]
        if len(classes) > len(own):
            raise ClcentroidError(
                f"{self.header.source}: the class {quoted(self.header.class_attribute.name)} has "
                f"{len(classes):,} labels, but a block has only {len(own):,} rows; allow more "
                "memory, or give --numeric if they are numbers"
            )
        present, firsts = np.unique(own, return_index=True)
        spare = np.delete(self._shares(0, np.arange), firsts)
        lacking, spares = np.setdiff1d(classes, present), iter(spare[self._shuffled(len(spare), 2)])
        for number in range(1, self._count):
            if not len(lacking):
                break
            rows, places = self._shares(number, file.read_rows), self._shares(number, np.arange)
            found, _, where = np.intersect1d(lacking, rows[:, column], return_indices=True)
            for place, row, other in zip(places[where], rows[where], spares, strict=False):
                file.write_rows(place, file.read_rows(other, other + 1))
                file.write_rows(other, row)
            lacking = np.setdiff1d(lacking, found)


def _keys_in(rows: Floats) -> Ints:
    return rows[:, -2].copy().view(np.int64)
