"""The training rows, and the folds that are made of them, each with an encoding of its own."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from clcentroid.arrays import Ints, child_seed
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import RowKeys, stratified_folds
from clcentroid.models.cooperative.encoding.columns import coded_columns
from clcentroid.models.cooperative.encoding.encoder import CODE_FOLDS, Detail, Encoder, with_entries
from clcentroid.models.cooperative.encoding.inputs import sparse_inputs
from clcentroid.models.cooperative.encoding.screening import Screen
from clcentroid.models.cooperative.training.clock import Clock
from clcentroid.models.cooperative.training.initialisation import Fold
from clcentroid.models.cooperative.training.losses import Targets

_MOST_HELD_OUT = 20_000  # rows of one fold
_SMALL_CLASS = 0.02  # of the mean class; with a smaller one, more rows are held out
_ATTRIBUTES = (100, 2000)  # the least and the most to which those that are not sparse are cut down
_ATTRIBUTES_PER_SECOND = 100  # of the time limit
_CODING_SHARE = 0.45  # of the time limit, after which no more attributes or pairs are looked at


class FoldMaker:
    """The rows must be in random order. A fold's columns are numbers within `dense`."""

    def __init__(
        self,
        data: Instances,
        targets: Targets,
        dense: Sequence[int],
        sparse: Ints,
        seed: int,
        clock: Clock,
        monotone: Mapping[int, int],
        detail: Detail,
    ) -> None:
        self._targets, self._seed, self._clock = targets, seed, clock
        self.keys = data.row_keys
        self._monotone, self._detail = monotone, detail
        coded = coded_columns(data, dense)
        self.columns = list(clock.until_late(coded, _CODING_SHARE, least=_ATTRIBUTES[1]))
        wanted = min(len(self.columns), _ATTRIBUTES[1])
        self._most_columns = clock.affordable(wanted, _ATTRIBUTES_PER_SECOND, _ATTRIBUTES[0])
        self.sparse = sparse_inputs(data, sparse)
        self._entries = self.sparse.entries(data) if self.sparse else None
        self._batch_size = 256 if len(data) > 2000 else min(128, -(-len(data) // 16) * 16)

    def held_out_parts(self, folds: int, least_rows: int) -> list[Ints]:
        """As many of the folds' held-out rows as it takes."""
        classes = self._targets.classes
        sizes = np.unique(classes, return_counts=True)[1]
        least_rows *= max(round(_SMALL_CLASS * sizes.mean() / sizes.min()), 1)
        if self.keys:
            return self._parts_by_key(self.keys, folds, least_rows)
        count = max(folds, len(classes) // _MOST_HELD_OUT)
        owners = stratified_folds(classes, count, child_seed(self._seed, "folds"))
        owners[np.bincount(classes)[classes] == 1] = -1  # a class's only row is never held out
        wanted = -(-least_rows * count // len(classes))
        return [np.flatnonzero(owners == one) for one in np.unique(owners[owners >= 0])[:wanted]]

    def telling(self, held_out: Ints) -> Ints:
        with_pairs = not self._clock.is_late(_CODING_SHARE)
        return self._screen.telling(self._others(held_out), with_pairs)

    def fold(self, held_out: Ints, chosen: Ints | None = None) -> Fold:
        """On the `chosen` columns, or else on all; but on no more than there is room for."""
        targets, training, columns = self._targets, self._others(held_out), self.columns
        if len(columns if chosen is None else chosen) > self._most_columns:
            chosen = self._screen.likeliest(training, self._most_columns)
        if chosen is not None:
            columns = [columns[number] for number in chosen]
        encoder = Encoder(
            targets.values,
            targets.signals,
            targets.weights,
            training,
            self._code_folds(training),
            self._monotone,
            self._detail,
        )
        encoding = with_entries(encoder.encode(columns), self._entries)
        return Fold(encoding, targets, training, held_out, self._batch_size, self._seed)

    def _parts_by_key(self, keys: RowKeys, folds: int, least_rows: int) -> list[Ints]:
        """By time, only the later half is held out, the newest part first."""
        classes, is_timed = self._targets.classes, keys.kind == "time"
        count = max(folds * (1 + is_timed), len(classes) // _MOST_HELD_OUT)
        owners = keys.parts(count, classes, child_seed(self._seed, "folds"))
        count, parts = int(owners.max()) + 1, list[Ints]()
        for owner in range(count - 1, (count - 1) // 2 if is_timed else -1, -1):
            rows = np.flatnonzero(owners == owner)
            rows = rows[np.isin(classes[rows], classes[keys.may_train_for(rows)])]
            if len(rows) and sum(map(len, parts)) < least_rows:
                parts.append(rows[:_MOST_HELD_OUT])
        return parts

    def _others(self, rows: Ints) -> Ints:
        """The rows to train on, if these are held out."""
        classes = self._targets.classes
        if not (self.keys and len(rows)):
            return np.delete(np.arange(len(classes)), rows)
        may_train = self.keys.may_train_for(rows)
        # Every class needs a row for its prototype. None of such a class is held out.
        labels, firsts = np.unique(classes, return_index=True)
        may_train[firsts[~np.isin(labels, classes[may_train])]] = True
        return np.flatnonzero(may_train)

    def _code_folds(self, training: Ints) -> Ints:
        """A row's target codes must not come from its own group, or from rows of its time."""
        if not self.keys:
            return np.arange(len(training)) % CODE_FOLDS
        classes, seed = self._targets.classes[training], child_seed(self._seed, "codes")
        return self.keys[training].parts(CODE_FOLDS, classes, seed).clip(min=0)

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.columns, self._targets.classes)
