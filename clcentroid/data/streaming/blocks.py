"""The second pass over a large file: shuffling it, and serving it in blocks.

Each run of rows is shuffled by itself. A block takes its share of every run, and is shuffled when
it is read. So it is a random sample even of a sorted file, and no row is written a third time.
"""

import copy
from collections.abc import Iterable, Sequence
from typing import overload

import numpy as np

from clcentroid.arrays import Floats, Ints, members
from clcentroid.data.streaming.row_file import RowFile, rows_of, table_of
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted


class Blocks(Sequence[Instances]):
    """Tables with one header and equal sizes, read on demand. The first has every class."""

    def __init__(
        self, runs: Iterable[Instances], header: Instances, file: RowFile, most_rows: int, seed: int
    ) -> None:
        """`runs` may come from `file` itself, since no row is written beyond those read."""
        self.header, self._file, self._seed = header, file, seed
        starts, classes = [0], np.empty(0, np.int32)
        for number, run in enumerate(runs):
            order = np.random.default_rng([seed, 0, number]).permutation(len(run))
            file.write(starts[-1], rows_of(run.columns, run.weights)[order])
            starts.append(starts[-1] + len(run))
            if header.class_attribute.is_nominal:
                classes = np.union1d(classes, run.classes)
        self.rows, self._run_starts = starts[-1], np.array(starts)
        self._count = -(-self.rows // most_rows)
        self._numbers = range(self._count)
        if len(classes):
            self._bring_forward(classes)

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> Instances: ...
    @overload
    def __getitem__(self, index: slice) -> "Blocks": ...
    def __getitem__(self, index: int | slice) -> "Instances | Blocks":
        if isinstance(index, slice):
            part = copy.copy(self)
            part._numbers = self._numbers[index]
            return part
        number = self._numbers[index]
        rows = self._read(number)
        rows = rows[np.random.default_rng([self._seed, 1, number]).permutation(len(rows))]
        return table_of(rows, self.header)

    def _shares(self, number: int) -> tuple[Ints, Ints]:
        """Where a block's share of each run starts, and its size: as if rows were dealt in turn."""
        rounds, rest = np.divmod(self._run_starts, self._count)
        before = np.diff(rounds * number + np.minimum(rest, number))
        return self._run_starts[:-1] + before, np.diff(rounds + (rest > number))

    def _read(self, number: int) -> Floats:
        starts, sizes = self._shares(number)
        return self._file.read(starts.tolist(), sizes.tolist())

    def _places(self, number: int) -> Ints:
        """Of a block's rows, in the file."""
        starts, sizes = self._shares(number)
        runs, within = members(sizes)
        return starts[runs] + within

    def _bring_forward(self, classes: Ints) -> None:
        """A row of each class that the first block lacks trades places with one it can spare."""
        column = self.header.class_index
        own = self._read(0)[:, column]
        if len(classes) > len(own):
            raise ClcentroidError(
                f"{self.header.source}: the class {quoted(self.header.class_attribute.name)} has "
                f"{len(classes):,} labels, but a block has only {len(own):,} rows; allow more "
                "memory, or give --numeric if they are numbers"
            )
        present, firsts = np.unique(own, return_index=True)
        lacking, spare = np.setdiff1d(classes, present), np.delete(self._places(0), firsts)
        spare_places = iter(np.random.default_rng([self._seed, 2]).permutation(spare).tolist())
        for number in range(1, self._count):
            if not len(lacking):
                break
            rows = self._read(number)
            found, _, where = np.intersect1d(lacking, rows[:, column], return_indices=True)
            for place, row in zip(self._places(number)[where].tolist(), rows[where], strict=True):
                self._file.write(place, self._file.read([other := next(spare_places)], [1]))
                self._file.write(other, row)
            lacking = np.setdiff1d(lacking, found)
