"""A large table as blocks of rows in random order, of which one at a time is encoded."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from clcentroid.arrays import Ints
from clcentroid.data.table.duplicates import without_copies
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.data.table.sparse import dense_columns
from clcentroid.data.table.splits import LEAST_GROUPS, RowKeys
from clcentroid.models.cooperative.training.options import Clock

_ROWS = (1000, 200_000)  # the least and the most to which a table is cut down
_MOST_CELLS = 1 << 25
_CELLS_PER_SECOND = 750_000  # of the time limit, so that encoding leaves time for training
_RARE = 0.01  # of the rows
_MOST_SHARED = 0.25  # of a block, the most rare rows that are put into every block
_ENOUGH_COMMON = (5000, 100)  # rows of the commonest class: in all, and for each other row


class ShuffledBlocks(Sequence[Instances]):
    """Cuts each of some tables of about one size into as many blocks. All but the first table must
    be in random order. The first block has a row of every class that the first table has.

    Copies in the first table become one row, so no split of the first block can part them. The rows
    of rare classes are in every block, with a share of their weight, or validation would see few.
    """

    _shared: Instances | None
    _first: Instances | None

    def __init__(
        self, tables: Sequence[Instances], seed: int, clock: Clock, has_copies: bool = True
    ) -> None:
        self._count, self.are_in_memory = len(tables), len(tables) == 1
        self._table = lru_cache(maxsize=1)(
            lambda n: without_copies(tables[0]) if has_copies and not n else tables[n]
        )
        data = self._table(0)
        self._order = np.random.default_rng(seed).permutation(len(data))
        self._keys, self._seed = data.row_keys, seed
        self._firsts: Ints = np.zeros(1, np.intp)
        if data.class_attribute.is_nominal:
            self._firsts = np.unique(data.classes[self._order], return_index=True)[1]
        width = max(len(dense_columns(data)), 1)
        rows = min(int(np.clip(_MOST_CELLS // width, *_ROWS)), len(data))
        self._usual = np.median(data.classes)
        self._has_events = np.mean(data.classes == self._usual) > 0.5
        self._cut(clock.affordable(rows, _CELLS_PER_SECOND / width, _ROWS[0]))

    def halve(self) -> bool:
        """Returns whether the blocks could be made smaller."""
        before = len(self._parts)
        self._cut(max(len(self._parts[0]) // 2, _ROWS[0]))
        return len(self._parts) > before

    def __len__(self) -> int:
        return self._count * len(self._parts)

    def __getitem__(self, number: Any) -> Any:
        if number := range(len(self))[number]:
            return self._block(number)
        self._first = self._first or self._block(0)
        return self._first

    def tables(self) -> Iterator[Instances]:
        """The same rows, as they came."""
        return map(self._table, range(self._count))

    def _block(self, number: int) -> Instances:
        table, part = divmod(number, len(self._parts))
        rows = slice(part, None, len(self._parts)) if table else self._parts[part]
        block = self._table(table)[rows]
        if not self._shared:
            return block
        block = _joined([block[~self._is_rare[self._strata(block)]], self._shared])
        return block[np.random.default_rng(self._seed).permutation(len(block))]

    def for_training(self) -> tuple[Instances, "ShuffledBlocks | None"]:
        """The first block, and all of them if there are more to learn from.

        Where nearly all rows are of one class, it is a sample of that with all the other rows. More
        of that class would teach little, while the rare rows would be learned by heart.
        """
        data = self[0]
        strata = self._strata(data)
        is_common = strata == np.bincount(strata).argmax()
        common, others = np.flatnonzero(is_common), strata[~is_common]
        enough = max(_ENOUGH_COMMON[0], _ENOUGH_COMMON[1] * len(others))
        has_all_others = len(others) and (len(self) == 1 or self._is_rare[others].all())
        if len(common) <= enough or not has_all_others:
            return data, self if len(self) > 1 else None
        weights = data.weights.copy()
        weights[common] *= weights[common].sum() / weights[common[:enough]].sum()
        kept, random = np.delete(np.arange(len(data)), common[enough:]), np.random.default_rng(0)
        return data._with_rows(data.columns, weights)[random.permutation(kept)], None

    def _strata(self, data: Instances) -> Ints:
        """The classes. Among numbers, an event is one that differs from what most rows have."""
        if data.class_attribute.is_nominal:
            return data.classes.astype(np.intp)
        return np.asarray((data.classes != self._usual) & self._has_events, np.intp)

    def _share_rare_rows(self) -> None:
        numbers, size = range(self._count), max(self._table(0).num_classes, 2)
        counts = sum(np.bincount(self._strata(self._table(n)), minlength=size) for n in numbers)
        order = np.argsort(counts, kind="stable")
        self._is_rare = np.less(counts, _RARE * np.sum(counts))
        self._is_rare[order[np.sort(counts).cumsum() > _MOST_SHARED * len(self._parts[0])]] = False
        if np.dot(counts, self._is_rare):
            parts = [own[self._is_rare[self._strata(own)]] for own in map(self._table, numbers)]
            rows = without_copies(_joined(parts)) if self._count > 1 else parts[0]
            self._shared = rows._with_rows(rows.columns, rows.weights / len(self))

    def _cut(self, rows: int) -> None:
        order, firsts = self._order, self._firsts
        count = min(-(-len(order) // rows), len(order) // len(firsts))
        if count > 1:
            order = np.concatenate([order[firsts], np.delete(order, firsts)])
        self._parts = np.array_split(order, count)
        if count > 1 and self._keys and self._keys.kind == "group":
            self._keep_groups_together(self._keys[order], order, count)
        self._shared = self._first = None
        if len(self) > 1:
            self._share_rare_rows()

    def _keep_groups_together(self, keys: RowKeys, order: Ints, count: int) -> None:
        """Or block 0 would give its target codes to other rows of the groups that they came from.

        A few large groups stay spread, as each block must be like the whole table.
        """
        if np.unique_counts(keys.values).counts.max() * LEAST_GROUPS * count <= len(order):
            owners = keys.parts(count, np.zeros(len(order), np.intp), self._seed)
            owners[: len(self._firsts)] = 0
            self._parts = [order[owners == owner] for owner in range(count)]


def _joined(tables: Sequence[Instances]) -> Instances:
    """Near copies may have given only some of them `row_keys`. The others' rows stay single."""
    joined = concatenate(tables)
    if keys := [table.row_keys for table in tables if table.row_keys]:
        values = np.arange(len(joined)) + max(own.values.max(initial=0) for own in keys) + 1
        is_keyed = np.repeat([bool(table.row_keys) for table in tables], list(map(len, tables)))
        values[is_keyed] = np.concatenate([own.values for own in keys])
        joined.row_keys = replace(keys[0], values=values)
    return joined
