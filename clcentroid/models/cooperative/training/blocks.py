"""A large table as blocks of rows in random order, of which one at a time is encoded."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, child_seed
from clcentroid.data.table.duplicates import fingerprints, without_copies
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.joining import concatenate
from clcentroid.data.table.sparse import dense_columns
from clcentroid.data.table.splits import LEAST_GROUPS, RowKeys
from clcentroid.models.cooperative.encoding import by_row
from clcentroid.models.cooperative.training.committee import Committee, held_out
from clcentroid.models.cooperative.training.distillation import Student
from clcentroid.models.cooperative.training.folds import holding_eval_set
from clcentroid.models.cooperative.training.initialisation import Fold, drawn_batches
from clcentroid.models.cooperative.training.losses import Targets
from clcentroid.models.cooperative.training.options import Clock, Options
from clcentroid.opencl.gradient.problem import Fit, Parameters, Rows
from clcentroid.threads import side_by_side

_ROWS = (1000, 200_000)  # the least and the most to which a table is cut down
_MOST_CELLS = 1 << 25
_CELLS_PER_SECOND = 750_000  # of the time limit, so that encoding leaves time for training
_RARE = 0.01  # of the rows
_FEW = 0.04  # of the rows
_MOST_SHARED = 0.25  # of a block, the most rare rows that are put into every block
_ENOUGH_COMMON = (5000, 100)  # rows of the commonest class: in all, and for each other row
_WAYS = (0, 0.25, 0.5, 0.75, 1)  # from the distilled student to the one trained on all blocks
_TIME_SHARE = 0.9  # of the limit; the rest is for describing the model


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
        self._count = len(tables)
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

    @property
    def are_in_memory(self) -> bool:
        return self._count == 1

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

    def for_training(self) -> Sequence[Instances]:
        """The blocks, or where nearly all rows are of one class, a sample with all the others.

        More of that class would teach little, while the rare rows would be learned by heart.
        """
        data = self[0]
        strata = self._strata(data)
        is_common: Mask = strata == np.bincount(strata).argmax()
        common, others = np.flatnonzero(is_common), strata[~is_common]
        enough = max(_ENOUGH_COMMON[0], _ENOUGH_COMMON[1] * len(others))
        has_all_others = len(others) and (len(self) == 1 or self._is_rare[others].all())
        if len(common) <= enough or not has_all_others:
            return self
        weights = data.weights.copy()
        weights[common] *= weights[common].sum() / weights[common[:enough]].sum()
        kept = np.delete(np.arange(len(data)), common[enough:])
        return [data._with_rows(data.columns, weights)[np.random.default_rng(0).permutation(kept)]]

    def _strata(self, data: Instances) -> Ints:
        """The classes. Among numbers, an event is one that differs from what most rows have."""
        if data.class_attribute.is_nominal:
            return data.classes.astype(np.intp)
        events: Ints = ((data.classes != self._usual) & self._has_events).astype(np.intp)
        return events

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


class TrainingBlocks(NamedTuple):
    tables: Sequence[Instances]
    targets_of: Callable[[Instances], Targets]
    are_in_memory: bool


def trained_on_all(
    student: Student, committee: Committee, blocks: TrainingBlocks, options: Options
) -> tuple[Parameters, float]:
    """The student's parameters after the true targets of all blocks, and an inverse temperature.

    Those targets are noisy, and a pass cannot stop early. So a twin trains without the committee's
    held-out rows, which then tell how much of the way from the start is worth going.
    """
    fold, rows, count = student.fold, held_out(committee.folds), len(blocks.tables)
    leader, trust = next(iter(committee.factors)), sum(committee.factors.values())
    steps = min(leader.steps * count**0.5, fold.steps_for(options.effort.most_steps))
    passes = max(round(steps / count / fold.epoch_steps), 1)
    steps = round(passes * count * fold.epoch_steps)
    # A committee that had to be tempered has learned noise, so its penalty was too weak.
    recipe = replace(student.recipe, penalty=leader.recipe.penalty / min(trust, 1) ** 2 / count)
    fit = fold.fit(recipe, steps, "full", student.parameters)
    # By time, the other blocks have rows as new as these, so only the committee saw no future.
    is_timed = committee.folds[-1] is committee.whole
    # The twin will do, if it lacks only a few rows, and none of the newest or of a rare class.
    is_rare = np.bincount(fold.targets.classes).min() < _RARE * len(fold.training)
    is_alone = len(rows) < _FEW * count * len(fold.training) and not (is_timed or is_rare)
    stages = _fits_by_block(fit, fold, rows, blocks, is_alone or options.eval_set is not None)
    ends = options.train(next(stages), _TIME_SHARE, later_blocks=stages)

    def towards(goal: Parameters, way: float) -> Parameters:
        return Parameters(*(a + way * (b - a) for a, b in zip(fit.start, goal, strict=True)))

    judge = holding_eval_set(fold, options)
    trial = replace(fit, rows=judge.encoding.rows, held_out=rows)
    trials = [replace(trial, start=towards(ends[-1], way)) for way in _WAYS]
    factors, losses = np.transpose([*map(judge.targets[rows].calibrated, options.scores(trials))])
    best = losses.round(12).argmin()  # the last bits would break ties differently between machines
    return towards(ends[0], _WAYS[best]), float(min(factors[best], 1, trust if is_timed else 1))


def _fits_by_block(
    fit: Fit, first: Fold, held: Ints, blocks: TrainingBlocks, is_alone: bool
) -> Iterator[list[Fit]]:
    """The fit and its twin, which lacks block 0's `held` rows and their groups, on one block after
    another, for whole passes over the table.

    Block 0 alone has set the knots and target codes, so the other rows cannot leak into these.
    Its own rows may come again in other blocks, and then keep the codes that other rows gave them.
    """
    data, count = blocks.tables[0], len(blocks.tables)
    known, places = np.unique(fingerprints(data), return_index=True)
    is_held = np.isin(np.arange(len(data)), held)
    keys, encoding = data.row_keys, first.encoding
    groups = keys.values[is_held] if keys and keys.kind == "group" else held[:0]

    @lru_cache(maxsize=count * blocks.are_in_memory)
    def encoded(number: int) -> tuple[Rows, Floats, Mask]:
        """With the rows' weights, and whether they are hidden from the twin."""
        if not number:
            return encoding.rows, first.targets.weights, is_held
        data = blocks.tables[number]
        found = side_by_side(
            lambda one: one.locate(data.columns[one.attribute]), encoding.inputs, len(data)
        )
        positions, prints = by_row(list(found), len(data)), fingerprints(data)
        targets = blocks.targets_of(data)
        entries = encoding.sparse.entries(data) if encoding.sparse else None
        order = prints.argsort()  # which makes the search several times faster
        matches = np.empty_like(order)
        matches[order] = np.searchsorted(known[:-1], prints[order])
        is_known = known[matches] == prints
        positions[is_known] = encoding.rows.positions[places[matches[is_known]]]
        is_hidden = is_known & is_held[places[matches]]
        is_hidden |= np.isin(data.row_keys.values, groups) if data.row_keys else False
        rows = replace(encoding.rows, positions=positions, entries=entries)
        return replace(rows, targets=targets.taught), targets.weights, is_hidden

    for turn in range(round(fit.steps / first.epoch_steps)):
        rows, weights, is_hidden = encoded(turn % count)
        seed = child_seed(first.seed, f"block {turn}")
        others = weights if is_hidden.all() else weights * ~is_hidden
        orders = (
            drawn_batches(own, 1, first.batch_size, seed) for own in (weights, others)[is_alone:]
        )
        steps = round((turn + 1) * first.epoch_steps)
        yield [replace(fit, rows=rows, order=order, steps=steps) for order in orders]
