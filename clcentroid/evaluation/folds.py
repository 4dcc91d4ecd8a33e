"""Weka's folds and splits, row for row, for a given seed; and those by group or by time."""

import math
from numbers import Real

import numpy as np

from clcentroid.arrays import Ints
from clcentroid.data.columns.attribute import Column
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, quoted, require

Fold = tuple[Ints, Ints]  # training rows, test rows

_MULTIPLIER, _INCREMENT, _MASK = 0x5DEECE66D, 11, 2**48 - 1


class JavaRandom:
    """The stream of java.util.Random, many draws at a time."""

    def __init__(self, seed: int) -> None:
        self._state = (int(seed) ^ _MULTIPLIER) & _MASK

    def below(self, bounds: Ints) -> Ints:
        """What nextInt gives for each bound in turn."""
        # After k steps the state is a^k s + c (1 + a + ... + a^(k-1)), and uint64 wraps as needed.
        powers = np.full(min(len(bounds), 1 << 14), _MULTIPLIER, np.uint64).cumprod()
        shifts = (powers.cumsum() - powers + 1) * _INCREMENT
        results = np.empty_like(bounds)
        done = 0
        while done < len(bounds):
            limits = bounds[done : done + len(powers)]
            states = ((powers * np.uint64(self._state) + shifts) & _MASK)[: len(limits)]
            draws = (states >> 17).astype(np.int64)
            is_power_of_two = limits & (limits - 1) == 0
            values = np.where(is_power_of_two, limits * draws >> 31, draws % limits)
            rejected = np.flatnonzero(~is_power_of_two & (draws - values + limits > 2**31))
            good = int(rejected[0]) if len(rejected) else len(limits)
            results[done : done + good] = values[:good]
            self._state = int(states[min(good, len(limits) - 1)])  # a rejected draw is used up too
            done += good
        return results

    def shuffled(self, rows: Ints) -> Ints:
        bounds = np.arange(len(rows), 1, -1)
        return _swapped(rows, bounds - 1, self.below(bounds))


def folds_of(data: Instances, count: int, seed: int) -> list[Fold]:
    """By time, the rows are cut into `count` + 1 spans, and each but the first is a test set."""
    require(count, int | np.integer, "the number of folds")
    require(seed, int | np.integer, "the seed")
    if not (keys := data.row_keys):
        return cross_validation_folds(data.classes, count, seed)
    first = int(keys.kind == "time")
    if count < 2:
        raise ClcentroidError(f"cross-validation needs at least 2 folds, not {count}")
    if count > (most := keys.count - first):
        remedy = f"ask for at most {most} (-x {most})" if most > 1 else "use a percentage split"
        raise ClcentroidError(
            f"{data.source}: {quoted(keys.name)} has only {keys.count} {keys.kind}s, "
            f"too few for {count} folds; {remedy}"
        )
    parts = keys.parts(count + first, strata_of(data), int(seed))
    tests = [np.flatnonzero(parts == part) for part in range(first, count + first)]
    return [(np.flatnonzero(keys.may_train_for(test)), test) for test in tests]


def split_of(data: Instances, percentage: float, seed: int | None) -> Fold:
    """Weka's split is not stratified, and without a seed keeps the order of the rows. One by group
    or time comes as near to the percentage as keeps those whole.
    """
    check_percentage(percentage)
    require(seed, int | np.integer | None, "the seed")
    if (rows := len(data)) and (keys := data.row_keys):
        return keys.split(percentage / 100, strata_of(data), None if seed is None else int(seed))
    order = np.arange(rows) if seed is None else JavaRandom(seed).shuffled(np.arange(rows))
    size = math.floor(rows * percentage / 100 + 0.5)
    if not 0 < size < rows:
        part = "test" if size else "training"
        raise ClcentroidError(f"splitting {rows} rows at {percentage:g}% leaves no {part} rows")
    return order[:size], order[size:]


def check_percentage(given: float) -> None:
    if not (isinstance(given, Real) and 0 < float(given) < 100):
        raise ClcentroidError(f"a split's percentage must be above 0 and below 100, not {given!r}")


def strata_of(data: Instances) -> Ints:
    return data.classes if data.class_attribute.is_nominal else np.zeros(len(data), np.int32)


def cross_validation_folds(classes: Column, count: int, seed: int) -> list[Fold]:
    """Stratified, unless the class column is numeric."""
    if not 2 <= count <= len(classes):
        raise ClcentroidError(
            f"cross-validation needs from 2 folds to one per row ({len(classes)}), not {count}"
        )
    random = JavaRandom(seed)
    rows = random.shuffled(np.arange(len(classes)))
    if classes.dtype.kind == "f":
        tests = np.array_split(rows, count)
    else:
        start = 0
        while start < len(rows):  # gather each class by swapping, which no sort would reproduce
            members = start + np.flatnonzero(classes[rows[start:]] == classes[rows[start]])
            rows = _swapped(rows, start + np.arange(len(members)), members)
            start += len(members)
        tests = [rows[fold::count] for fold in range(count)]
    return [
        (random.shuffled(np.concatenate(tests[:fold] + tests[fold + 1 :])), tests[fold])
        for fold in range(count)
    ]


def _swapped(rows: Ints, these: Ints, those: Ints) -> Ints:
    """Each swap depends on those before it, so this cannot be one array operation."""
    items = rows.tolist()
    for this, that in zip(these.tolist(), those.tolist(), strict=True):
        items[this], items[that] = items[that], items[this]
    return np.array(items, np.intp)
