"""The training rows, and the folds that are made of them, each with an encoding of its own."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, child_seed, offsets
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import RowKeys, stratified_folds
from clcentroid.models.cooperative.encoding import (
    CODE_FOLDS,
    CodedColumn,
    Granularity,
    InputEncoder,
    coded_columns,
    sparse_inputs,
    with_entries,
)
from clcentroid.models.cooperative.training.hyperparameters import Clock
from clcentroid.models.cooperative.training.initialisation import Fold
from clcentroid.models.cooperative.training.losses import Targets

_MOST_HELD_OUT = 20_000  # rows of one fold
_SMALL_CLASS = 0.02  # of the mean class; with a smaller one, more rows are held out
_ATTRIBUTES = (100, 2000)  # the least and the most to which those that are not sparse are cut down
_ATTRIBUTES_PER_SECOND = 100  # of the time limit
_CODING_SHARE = 0.45  # of the time limit, after which no more attributes or pairs are looked at

_BINS = 4  # of a number: enough to show a difference in spread, and few enough to keep power
_MOST_LABELS = 64  # an attribute with more is kept untested
_MOST_ROWS = 20_000
_FALSE_DISCOVERY_RATE = 0.1
_PAIR_ROWS = (50, 4000)  # the least and the most
_PAIR_PRODUCTS = 2e9  # rows × attributes², the most that is spent on pairs
_PAIRS_AT_ONCE = 1 << 20
_LEAST_CORRELATION = 0.4


class Screen:
    """Finds the attributes that show any sign of bearing on the class, among very many.

    The rows must be in random order. Only the classes of the `rows` that are asked for count.
    """

    def __init__(self, columns: list[CodedColumn], classes: Ints) -> None:
        self._classes = classes[:_MOST_ROWS]
        self._ranks = np.empty((len(columns), len(self._classes)), np.float32)
        self._bins = np.empty(self._ranks.shape, np.uint8)
        for column, ranks, bins in zip(columns, self._ranks, self._bins, strict=True):
            codes = column.codes[:_MOST_ROWS]
            counts = np.bincount(codes, minlength=column.size)
            ranks[:] = ((counts.cumsum() - counts / 2) / len(codes))[codes]
            if column.values is not None:
                bins[:] = np.where(codes < column.size - 1, ranks * _BINS, _BINS)
            else:
                bins[:] = codes * (column.size <= _MOST_LABELS)
        self._is_untested = np.array([c.values is None and c.size > _MOST_LABELS for c in columns])

    def selected(self, rows: Ints, with_pairs: bool) -> Ints:
        """Those that tell alone or in a pair, and those that go along with these; at least one."""
        chances, count = self._chances(rows), len(self._ranks)
        ranked = np.sort(chances)  # for Benjamini and Hochberg's threshold
        passed = ranked <= _FALSE_DISCOVERY_RATE * np.arange(1, count + 1) / count
        is_kept = chances <= ranked[passed].max(initial=ranked[0])
        sample = rows[rows < _MOST_ROWS][: min(int(_PAIR_PRODUCTS / count**2), _PAIR_ROWS[1])]
        if with_pairs and len(sample) >= _PAIR_ROWS[0] and 2 * is_kept.sum() <= count:
            ranks = _standardised(self._ranks.take(sample, axis=1))
            is_kept |= _tells_in_a_pair(ranks, self._classes[sample])
            least = max(_LEAST_CORRELATION, _by_chance(count**2) / len(sample) ** 0.5)
            for _ in range(2):
                is_kept |= np.abs(ranks[is_kept] @ ranks.T).max(axis=0) > least * len(sample)
        return np.flatnonzero(is_kept)

    def likeliest(self, rows: Ints, count: int) -> Ints:
        if count >= len(self._ranks):
            return np.arange(len(self._ranks))
        return np.sort(np.argsort(self._chances(rows), kind="stable")[:count])

    def _chances(self, rows: Ints) -> Floats:
        """Of each attribute, the p-value of a chi-squared test."""
        from scipy.special import chdtrc

        rows = rows[rows < _MOST_ROWS]
        classes = np.unique(self._classes[rows], return_inverse=True)[1]
        totals, sizes = np.bincount(classes), self._bins.max(axis=1).astype(np.intp) + 1
        firsts = offsets(sizes)
        cells = self._bins.take(rows, axis=1) + firsts[:, None]
        cells += sizes.sum() * classes
        table = np.bincount(cells.ravel(), minlength=sizes.sum() * len(totals))
        table = table.reshape(len(totals), -1)
        expected = np.outer(totals, table.sum(axis=0)) / len(rows)
        terms = (table - expected) ** 2 / np.maximum(expected, 1e-12)
        freedoms = (np.add.reduceat(table.any(axis=0) * 1, firsts) - 1) * (len(totals) - 1)
        statistics = np.add.reduceat(terms.sum(axis=0), firsts)
        return np.where(self._is_untested, 0, chdtrc(np.maximum(freedoms, 1), statistics))


def _tells_in_a_pair(ranks: Floats, classes: Ints) -> Mask:
    """Whether its product with another attribute goes along with being of the commonest class."""
    is_commonest = classes == np.bincount(classes).argmax()
    signed = ranks * _standardised(is_commonest.astype(np.float32))
    squares, bar, tells = ranks**2, _by_chance(len(ranks) ** 2) ** 2, np.zeros(len(ranks), bool)
    for some in np.array_split(signed, len(ranks) ** 2 // _PAIRS_AT_ONCE + 1):
        tells |= ((some @ ranks.T) ** 2 > bar * (some**2 @ squares.T) + 1e-3).any(axis=0)
    return tells


def _by_chance(tests: int) -> float:
    """Standard errors that the largest of so many normal numbers rarely reaches."""
    return float(np.sqrt(2 * np.log(tests)))


def _standardised(lines: Floats) -> Floats:
    centred = lines - lines.mean(axis=-1, keepdims=True)
    result: Floats = centred / (centred.std(axis=-1, keepdims=True) + 1e-4)
    return result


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
        granularity: Granularity,
    ) -> None:
        self._targets, self._seed, self._clock = targets, seed, clock
        self.keys = data.row_keys
        self._monotone, self._granularity = monotone, granularity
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

    def selected(self, held_out: Ints) -> Ints:
        with_pairs = not self._clock.is_late(_CODING_SHARE)
        return self._screen.selected(self._others(held_out), with_pairs)

    def fold(self, held_out: Ints, chosen: Ints | None = None) -> Fold:
        """On the `chosen` columns, or else on all; but on no more than there is room for."""
        targets, training, columns = self._targets, self._others(held_out), self.columns
        if len(columns if chosen is None else chosen) > self._most_columns:
            chosen = self._screen.likeliest(training, self._most_columns)
        if chosen is not None:
            columns = [columns[number] for number in chosen]
        encoder = InputEncoder(
            targets.values,
            targets.signals,
            targets.weights,
            training,
            self._code_folds(training),
            self._monotone,
            self._granularity,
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
