"""The training rows, and the folds that are made of them.

All folds share one encoding's slots, so that their models can be compared and averaged. What
depends on the targets is made anew for each: the target codes, and the choice of attributes.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clcentroid.arrays import Ints, child_seed
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.data.table.splits import stratified_folds
from clcentroid.errors import ClcentroidError
from clcentroid.models.cooperative.encoding import (
    CODE_FOLDS,
    Granularity,
    InputEncoder,
    sparse_attributes,
    sparse_inputs,
)
from clcentroid.models.cooperative.screening import Screen, coded_columns
from clcentroid.models.cooperative.training.blocks import ShuffledBlocks
from clcentroid.models.cooperative.training.initialisation import Fold, batch_size
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.targets import Targets

_FOLDS = 5
_HELD_OUT = (5000, 20_000)  # rows of one fold: enough, unless that is under a tenth, and the most
_ENOUGH_CELLS = 2_000_000  # rows × inputs of the folds that all recipes train on
_SMALL_CLASS = 0.02  # of the mean class; with a smaller one, more rows are held out
_MANY_ATTRIBUTES = 25  # from here on, screening them is tried
_ATTRIBUTES = (100, 2000)  # the least and the most to which those that are not sparse are cut down
_ATTRIBUTES_PER_SECOND = 100  # of the time limit
_CODING_SHARE = 0.45  # of the time limit, after which no more attributes or pairs are looked at
_MOST_DENSE_CELLS = 1 << 27


@dataclass(frozen=True)
class Task:
    """What is to be learned."""

    data: Instances  # in random order
    targets_of: Callable[[Instances], Targets]  # of these rows, or of any others
    options: Options
    blocks: ShuffledBlocks | None = None  # if `data` is only the first of them
    attributes: Sequence[int] | None = None  # None for all predictors
    granularity: Granularity = Granularity()  # noqa: RUF009 - it cannot be changed

    @cached_property
    def targets(self) -> Targets:
        return self.targets_of(self.data)

    @cached_property
    def with_eval_set(self) -> Instances:
        """The table that the numbers of held-out rows refer to."""
        added = self.options.eval_set
        return self.data if added is None else concatenate([self.data, added])


class Folds:
    """The fold of all rows is `whole`, and `each` of the others holds some out."""

    whole: Fold
    each: list[Fold]

    def __init__(self, task: Task, count: int = _FOLDS) -> None:
        data, clock = task.data, task.options.clock
        self.task, self._keys, self._classes = task, data.row_keys, task.targets.classes
        self._is_timed = bool(self._keys and self._keys.kind == "time")
        dense, sparse = _dense_and_sparse(task)
        coded = coded_columns(data, dense)
        self._columns = list(clock.until_late(coded, _CODING_SHARE, least=_ATTRIBUTES[1]))
        wanted = min(len(self._columns), _ATTRIBUTES[1])
        self._most_columns = clock.affordable(wanted, _ATTRIBUTES_PER_SECOND, _ATTRIBUTES[0])
        self._sparse = sparse_inputs(data, sparse)
        parts = self._held_out_parts(count)[: 1 if task.blocks else count]
        if len(self._columns) <= self._most_columns:
            self._encode(parts, None)
        else:
            likeliest = self._screen.likeliest(self._others(parts[0]), self._most_columns)
            self._encode(parts[:1], [likeliest])

    @property
    def racing(self) -> list[Fold]:
        """As many as it takes to compare recipes."""
        sizes = np.unique_counts(self._classes).counts
        factor = max(round(_SMALL_CLASS * sizes.mean() / sizes.min()), 1)
        held = np.cumsum([len(fold.held_out) for fold in self.each])
        by_rows = int(np.searchsorted(held, factor * self.task.options.effort.held_out_rows))
        by_cells = _ENOUGH_CELLS // (self.each[0].encoding.rows.positions.size + 1)
        return self.each[: 1 + min(by_rows, by_cells)]

    @property
    def later(self) -> list[Fold]:
        """For the recipes that were chosen. By time, every fold lacks the rows that matter most."""
        if self._is_timed and self.task.options.eval_set is None:
            return [self.whole]
        return self.each[len(self.racing) :][: self.task.options.effort.further_folds]

    def screened(self) -> "Folds | None":
        """On the attributes that show some sign of use, if most look like noise."""
        if len(self._columns) < _MANY_ATTRIBUTES:
            return None
        options = self.task.options
        with_pairs = not options.clock.is_late(_CODING_SHARE)
        first = self._screen.selected(self.each[0].training, with_pairs)
        if 2 * len(first) > len(self._columns) or len(first) > self._most_columns:
            return None
        folds, fewer = self.each[: len(self.racing) + options.effort.further_folds], copy(self)
        others = [self._screen.selected(fold.training, with_pairs) for fold in folds[1:]]
        fewer._encode([fold.held_out for fold in folds], [first, *others])
        return None if fewer.whole.is_trivial else fewer

    def _encode(self, parts: Sequence[Ints], chosen: Sequence[Ints] | None) -> None:
        """Each fold may have `chosen` columns, and is then blind to those of the others."""
        task, columns, everyone = self.task, self._columns, np.arange(len(self._classes))
        targets, options, codes = task.targets, task.options, self._code_folds(everyone)
        if chosen:
            columns = [columns[number] for number in np.unique(np.concatenate(chosen))]
        signals, weights = targets.signals, targets.weights
        encoder = InputEncoder(signals, weights, codes, options.monotone, task.granularity)
        encoding = encoder.encode(columns, targets.taught).with_sparse(self._sparse, task.data)
        batch, seed = batch_size(self._classes), options.seed
        self.whole = Fold(encoding, targets, everyone, everyone[:0], batch, seed, options.map)
        if options.eval_set is not None:
            # These differ in their seeds alone, and their mean is still better than any one.
            judge = holding_eval_set(self.whole, task)
            self.each = [replace(judge, seed=child_seed(seed, n)) for n in range(len(parts))]
            return
        self.each = []
        for number, part in enumerate(parts):
            training = self._others(part) if len(part) < len(everyone) else everyone
            shown = {self._columns[n].attribute for n in chosen[number]} if chosen else None
            own = encoding.for_fold(training, self._code_folds(training), shown)
            fold = replace(self.whole, encoding=own, training=training, held_out=part)
            self.each.append(replace(fold, seed=child_seed(seed, "fold", number)))

    def _held_out_parts(self, count: int) -> list[Ints]:
        """With too few rows to hold any out, a model is judged on its own."""
        keys, classes, options = self._keys, self._classes, self.task.options
        if options.eval_set is not None:
            return [np.empty(0, np.intp)] * count
        cuts = max(count * (1 + self._is_timed), min(len(classes) // _HELD_OUT[0], 2 * _FOLDS))
        cuts, seed = max(cuts, 2, len(classes) // _HELD_OUT[1]), child_seed(options.seed, "folds")
        parts: list[Ints]
        if not keys:
            owners = stratified_folds(classes, cuts, seed)
            owners[np.bincount(classes)[classes] == 1] = -1  # a class's only row is never held out
            parts = [np.flatnonzero(owners == one) for one in range(cuts)]
        else:  # by time, only the later half is held out, the newest part first
            last = int((owners := keys.parts(cuts, classes, seed)).max())
            parts = []
            for one in range(last, last // 2 if self._is_timed else -1, -1):
                own = np.flatnonzero(owners == one)
                is_learnable = np.isin(classes[own], classes[keys.may_train_for(own)])
                parts.append(own[is_learnable][: _HELD_OUT[1]])
        return [part for part in parts if len(part)] or [np.arange(len(classes))]

    def _others(self, rows: Ints) -> Ints:
        """The rows to train on, if these are held out."""
        if not (self._keys and len(rows)):
            return np.delete(np.arange(len(self._classes)), rows)
        may_train = self._keys.may_train_for(rows)
        # Every class needs a row for its prototype. None of such a class is held out.
        labels, firsts = np.unique(self._classes, return_index=True)
        may_train[firsts[~np.isin(labels, self._classes[may_train])]] = True
        return np.flatnonzero(may_train)

    def _code_folds(self, training: Ints) -> Ints:
        """A row's target codes must not come from its own group, or from rows of its time."""
        turns = np.arange(len(training)) % CODE_FOLDS
        if not self._keys:
            return turns
        seed = child_seed(self.task.options.seed, "codes")
        parts = self._keys[training].parts(CODE_FOLDS, self._classes[training], seed)
        return np.where(parts < 0, turns, parts)

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self._columns, self._classes)


def holding_eval_set(whole: Fold, task: Task) -> Fold:
    """It holds out the user's rows, if there are any. They are encoded as new rows would be, so
    they have no say in any knot, label or target code.
    """
    if (eval_set := task.options.eval_set) is None:
        return whole
    from scipy.sparse import vstack

    added, own = task.targets_of(eval_set), whole.encoding.rows
    by_name = ((name, getattr(whole.targets, name)) for name in ("values", "classes", "weights"))
    joined: dict[str, Any] = {name: np.append(old, getattr(added, name)) for name, old in by_name}
    new: Any = whole.encoding.rows_of(eval_set, added.values)
    entries = None if own.entries is None else vstack([own.entries, new.entries], "csr")
    positions = np.vstack([own.positions, new.positions])
    rows = replace(own, positions=positions, entries=entries, targets=joined["values"])
    held_out = len(whole.training) + np.arange(len(eval_set))
    encoding, targets = whole.encoding._replace(rows=rows), replace(whole.targets, **joined)
    return replace(whole, encoding=encoding, targets=targets, held_out=held_out)


def _dense_and_sparse(task: Task) -> tuple[list[int], Ints]:
    """A sparse attribute's line starts at 0, so it is of no use where it cannot be learned."""
    data, options = task.data, task.options
    if task.attributes is not None:
        return sorted(task.attributes), np.empty(0, np.intp)
    sparse = np.setdiff1d(sparse_attributes(data), np.array([*options.monotone], np.intp))
    if not options.learns_curves and len(sparse) * len(data) > _MOST_DENSE_CELLS:
        raise ClcentroidError("a sparse table of this size needs the default map, and epochs > 0")
    sparse = sparse if options.learns_curves else sparse[:0]
    return sorted({*data.predictors} - {options.exposure, *sparse.tolist()}), sparse
