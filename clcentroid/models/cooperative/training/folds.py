"""The training rows, and the folds that are made of them.

All folds share one encoding's slots, so that their models can be compared and averaged. What
depends on the targets is made anew for each: the target codes, and the choice of attributes.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from statistics import NormalDist
from typing import Any

import numpy as np

from clcentroid.arrays import LARGEST_HALF, Floats, Ints, child_seed, sum_by
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.splits import stratified_folds
from clcentroid.errors import ClcentroidError
from clcentroid.models.cooperative.encoding import (
    CODE_FOLDS,
    Granularity,
    InputEncoder,
    by_row,
    coded_columns,
    sparse_attributes,
    sparse_inputs,
    with_entries,
)
from clcentroid.models.cooperative.screening import Screen
from clcentroid.models.cooperative.training.initialisation import Fold, batch_size
from clcentroid.models.cooperative.training.losses import Targets
from clcentroid.models.cooperative.training.options import Options
from clcentroid.scoring.dates import DAY_OF_YEAR, WHOLE, YEAR
from clcentroid.scoring.inputs import Curve, design_matrix, line_starts, locate
from clcentroid.scoring.model import Sum

_FOLDS = 5
_HELD_OUT = (5000, 20_000)  # rows of one fold: enough, unless that is under a tenth, and the most
_ENOUGH_CELLS = 2_000_000  # rows × inputs of the folds that all recipes train on
_SMALL_CLASS = 0.02  # of the mean class; with a smaller one, more rows are held out
_MANY_ATTRIBUTES = 25  # from here on, screening them is tried
_ATTRIBUTES = (100, 2000)  # the least and the most to which those that are not sparse are cut down
_ATTRIBUTES_PER_SECOND = 100  # of the time limit
_CODING_SHARE = 0.45  # of the time limit, after which no more attributes or pairs are looked at
_MOST_DENSE_CELLS = 1 << 27

# For a trend. Times are in spans of the training rows.
_TREND_ROWS, _STRETCHES, _LEAST_STRETCHES = 20_000, 40, 6
_MEMORIES = (1 / 64, 1 / 16, 1 / 4, 1)  # the age at which a level counts 1 / e
_REACHES = (0, 1 / 4, 2)  # the distance at which the slope has fallen to 1 / e
_TREND_GAIN = 0.9  # the share of a mean's squared error that a line must stay below
_DOUBT = 0.25  # the error to be expected of a trend, as a share of it
_HINDSIGHT = 3  # a backtest's squared errors are too small, as the seasons were fitted to all rows
_AHEAD = np.array([0, 1 / 256, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8])

Folds = tuple[Fold, list[Fold]]  # that of all rows, and those that hold some out


class FoldMaker:
    """The rows must be in random order. Without `attributes`, it takes all predictors."""

    def __init__(
        self,
        data: Instances,
        targets: Targets,
        options: Options,
        attributes: Sequence[int] | None = None,
        granularity: Granularity = Granularity(),  # noqa: B008 - it cannot be changed
    ) -> None:
        if not options.has_number_codes:
            granularity = granularity._replace(has_number_codes=False)
        self._targets, self._options, self._granularity = targets, options, granularity
        sparse = _sparse_attributes(data, options) if attributes is None else np.empty(0, np.intp)
        if attributes is None:
            attributes = [index for index in data.predictors if index != options.exposure]
        dense = np.setdiff1d(attributes, sparse).tolist()
        coded, clock = coded_columns(data, dense), options.clock
        self._columns = list(clock.until_late(coded, _CODING_SHARE, least=_ATTRIBUTES[1]))
        wanted = min(len(self._columns), _ATTRIBUTES[1])
        self._most_columns = clock.affordable(wanted, _ATTRIBUTES_PER_SECOND, _ATTRIBUTES[0])
        self._sparse = sparse_inputs(data, sparse)
        self._entries = self._sparse.entries(data) if self._sparse else None
        self._batch_size = batch_size(targets.classes)
        self._keys = data.row_keys

    @property
    def is_timed(self) -> bool:
        return bool(self._keys and self._keys.kind == "time")

    def folds(self, count: int = _FOLDS, most: int | None = None) -> Folds:
        """The `most` first of `count`, on all attributes or on as many as there is room for."""
        is_judged = self._options.eval_targets is not None
        parts = ([np.empty(0, np.intp)] * count if is_judged else self._held_out_parts(count))[
            :most
        ]
        if len(self._columns) <= self._most_columns:
            return self._encoded(parts, None)
        chosen = [
            self._screen.likeliest(self._others(part), self._most_columns) for part in parts[:1]
        ]
        return self._encoded(parts[:1], chosen)

    def screened(self, folds: Sequence[Fold]) -> Folds | None:
        """On the attributes that show some sign of use, if most look like noise."""
        if len(self._columns) < _MANY_ATTRIBUTES:
            return None
        with_pairs = not self._options.clock.is_late(_CODING_SHARE)
        first = self._screen.selected(folds[0].training, with_pairs)
        if 2 * len(first) > len(self._columns) or len(first) > self._most_columns:
            return None
        folds = folds[: self.racing_count(folds) + self._options.effort.further_folds]
        chosen = [first, *(self._screen.selected(fold.training, with_pairs) for fold in folds[1:])]
        whole, own = self._encoded([fold.held_out for fold in folds], chosen)
        return None if whole.encoding.is_empty else (whole, own)

    def racing_count(self, folds: Sequence[Fold]) -> int:
        """How many of the folds it takes to compare recipes."""
        sizes = np.unique(self._targets.classes, return_counts=True)[1]
        wanted = self._options.effort.held_out_rows * max(
            round(_SMALL_CLASS * sizes.mean() / sizes.min()), 1
        )
        by_rows = np.searchsorted(np.cumsum([len(fold.held_out) for fold in folds]), wanted)
        return 1 + min(int(by_rows), _ENOUGH_CELLS // (folds[0].encoding.rows.positions.size + 1))

    def _encoded(self, parts: Sequence[Ints], chosen: Sequence[Ints] | None) -> Folds:
        """Each fold may have `chosen` columns, and is then blind to those of the others."""
        targets, everyone = self._targets, np.arange(len(self._targets.values))
        columns = self._columns
        if chosen is not None:
            columns = [columns[number] for number in np.unique(np.concatenate(chosen))]
        encoder = InputEncoder(
            targets.taught,
            targets.signals,
            targets.weights,
            self._code_folds(everyone),
            self._options.monotone,
            self._granularity,
        )
        encoding = with_entries(encoder.encode(columns), self._sparse, self._entries)
        whole = Fold(
            encoding, targets, everyone, everyone[:0], self._batch_size, self._options.seed
        )
        if (judge := holding_eval_set(whole, self._options)) is not whole:
            # These differ in their seeds alone, and their mean is still better than any one.
            return whole, [
                replace(judge, seed=child_seed(whole.seed, n)) for n in range(len(parts))
            ]
        folds = []
        for number, part in enumerate(parts):
            training = self._others(part) if len(part) < len(everyone) else everyone
            shown = None if chosen is None else {self._columns[n].attribute for n in chosen[number]}
            own = encoding.for_fold(training, self._code_folds(training), shown)
            seed = child_seed(whole.seed, "fold", number)
            folds.append(replace(whole, encoding=own, training=training, held_out=part, seed=seed))
        return whole, folds

    def _held_out_parts(self, count: int) -> list[Ints]:
        """With too few rows to hold any out, a model is judged on its own."""
        classes, seed = self._targets.classes, child_seed(self._options.seed, "folds")
        is_timed = self.is_timed
        cuts = max(count * (1 + is_timed), min(len(classes) // _HELD_OUT[0], 2 * _FOLDS))
        cuts = max(cuts, 2, len(classes) // _HELD_OUT[1])
        parts: list[Ints]
        if not self._keys:
            owners = stratified_folds(classes, cuts, seed)
            owners[np.bincount(classes)[classes] == 1] = -1  # a class's only row is never held out
            parts = [np.flatnonzero(owners == one) for one in np.unique(owners[owners >= 0])]
        else:  # by time, only the later half is held out, the newest part first
            owners = self._keys.parts(cuts, classes, seed)
            last = int(owners.max())
            parts = [
                np.flatnonzero(owners == one)
                for one in range(last, last // 2 if is_timed else -1, -1)
            ]
            parts = [
                own[np.isin(classes[own], classes[self._keys.may_train_for(own)])][: _HELD_OUT[1]]
                for own in parts
            ]
        return [part for part in parts if len(part)][:count] or [np.arange(len(classes))]

    def _others(self, rows: Ints) -> Ints:
        """The rows to train on, if these are held out."""
        classes = self._targets.classes
        if not (self._keys and len(rows)):
            return np.delete(np.arange(len(classes)), rows)
        may_train = self._keys.may_train_for(rows)
        # Every class needs a row for its prototype. None of such a class is held out.
        labels, firsts = np.unique(classes, return_index=True)
        may_train[firsts[~np.isin(labels, classes[may_train])]] = True
        return np.flatnonzero(may_train)

    def _code_folds(self, training: Ints) -> Ints:
        """A row's target codes must not come from its own group, or from rows of its time."""
        turns = np.arange(len(training)) % CODE_FOLDS
        if not self._keys:
            return turns
        classes, seed = self._targets.classes[training], child_seed(self._options.seed, "codes")
        parts = self._keys[training].parts(CODE_FOLDS, classes, seed)
        return np.where(parts < 0, turns, parts)

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self._columns, self._targets.classes)


def holding_eval_set(whole: Fold, options: Options) -> Fold:
    """It holds out the user's rows, if there are any. They are encoded as new rows would be, so
    they have no say in any knot, label or target code.
    """
    if options.eval_set is None or (added := options.eval_targets) is None:
        return whole
    from scipy.sparse import vstack

    encoding, count = whole.encoding, len(options.eval_set)
    found, rows = locate(encoding.inputs, encoding.sparse, options.eval_set), encoding.rows
    by_name = ((name, getattr(whole.targets, name)) for name in ("values", "classes", "weights"))
    joined: dict[str, Any] = {name: np.append(own, getattr(added, name)) for name, own in by_name}
    entries: list[Any] = [rows.entries, found.entries]
    rows = replace(
        rows,
        positions=np.vstack([rows.positions, by_row(list(found.dense.T), count)]),
        entries=None if rows.entries is None else vstack(entries, "csr"),
        targets=joined["values"],
    )
    return replace(
        whole,
        encoding=encoding._replace(rows=rows),
        targets=replace(whole.targets, **joined),
        held_out=len(whole.training) + np.arange(count),
    )


def _sparse_attributes(data: Instances, options: Options) -> Ints:
    """Their lines start at 0, so they are of no use to a model that may not learn them."""
    sparse = np.setdiff1d(sparse_attributes(data), np.array([*options.monotone], np.intp))
    if options.learns_curves:
        return sparse
    if len(sparse) * len(data) > _MOST_DENSE_CELLS:
        raise ClcentroidError("a sparse table of this size needs the default map, and epochs > 0")
    return sparse[:0]


def time_attributes(data: Instances) -> list[int]:
    """The number that the rows are keyed by, if any. A group's is no longer an attribute."""
    keys, own = data.row_keys, data.attributes
    return [i for i in data.predictors if keys and own[i].name == keys.name and own[i].is_numeric]


def carried_on(
    model: Sum, errors: Sum, time: int, data: Instances, targets: Targets, options: Options
) -> tuple[Sum, Sum]:
    """A number's model and that of its errors, with their curves over the time made longer.

    The trend is that of each stretch's level, beside what the model would say at the last time.
    """
    rows = np.flatnonzero(~np.isnan(column := data.columns[time]))[:_TREND_ROWS]
    if not len(rows) or not 0 < (span := (last := np.nanmax(column)) - column[rows].min()) < 1e300:
        return model, errors
    ages, targets = (column[rows] - last) / span, targets[rows]
    stretches = np.unique((ages * _STRETCHES).astype(np.intp), return_inverse=True)[1]
    masses = sum_by(stretches, targets.weights)

    def means(values: Floats) -> Floats:
        return sum_by(stretches, targets.weights * values) / masses

    def expected(*frozen: str) -> Floats:
        positions = locate(model.inputs, model.sparse, data[rows])
        for number, one in enumerate(model.inputs):
            if one.attribute == time and one.part in frozen:
                positions.dense[:, number] = one.locate(np.nextafter([last], np.inf))
        return targets.soft_values(model.scores(positions))

    fitted, wanted, is_logarithmic = expected(), targets.values, targets.loss == "tweedie"
    if targets.loss == "quantile":  # which wild values do not move
        wanted = fitted + (wanted - fitted).clip(*np.quantile(wanted - fitted, [0.05, 0.95]))
    link = (lambda values: np.log(means(values) + 0.01)) if is_logarithmic else means
    noise = masses @ means((wanted - fitted) ** 2) / (masses @ means(fitted**2) ** is_logarithmic)
    levels = link(wanted) - np.average(link(wanted) - link(fitted), weights=masses)
    backtest = partial(_backtest, means(ages), masses, float(noise))
    drift, rises = backtest(levels - link(expected(WHOLE)))
    if span < 1.5 * YEAR:  # seasons that came only once may have been drift
        drift = max(drift, backtest(levels - link(expected(WHOLE, DAY_OF_YEAR)))[0])
    variances = _HINDSIGHT * drift * _AHEAD * (1 + _AHEAD) + (_DOUBT * rises) ** 2
    knots, widths = last + span * _AHEAD, np.log(1 + _AHEAD + variances / (noise + 1e-8)) / 2
    if targets.loss == "quantile":  # it moves outward as the doubt about the level grows
        now, deviations = np.std(wanted - fitted), NormalDist().inv_cdf(targets.parameter)
        rises += deviations * (np.hypot(now, variances**0.5) - now)
    may_rise = options.learns_curves and not (options.max_bytes or time in options.monotone)
    if may_rise and rises.any():
        model = _extended(model, time, knots[_AHEAD <= 1], rises[_AHEAD <= 1])
    if options.eval_set is not None:  # the errors are known as far as it goes, and widen after it
        later = knots + np.fmax.reduce(options.eval_set.columns[time] - last, initial=0)
        knots, widths = later, np.interp(later, knots, widths) * (_AHEAD > 0)
    return model, _extended(errors, time, knots, widths)


def _backtest(times: Floats, masses: Floats, noise: float, levels: Floats) -> tuple[float, Floats]:
    """The weighted mean or damped line that best foretells the later half, from each of its
    stretches: how fast its squared error grows, and a line's levels `_AHEAD`, or else 0.
    """
    if len(times) < _LEAST_STRETCHES:
        return float(levels.var()), 0 * _AHEAD

    def foretold(end: int, memory: float, reach: float, when: Floats) -> Floats:
        ages = times[:end] - times[end - 1]
        shares = masses[:end] * np.exp(ages / memory)
        age, level = shares @ np.column_stack([ages, levels[:end]]) / shares.sum()
        slope = shares * (gaps := ages - age) @ (levels[:end] - level) / (shares @ gaps**2 + 1e-9)
        way = -age - reach * np.expm1((times[end - 1] - when) / reach) if reach else 0 * when
        return np.asarray(level + slope * way)

    ends, squares = range(len(times) // 2, len(times)), {}
    later = np.concatenate([np.arange(end, len(times)) for end in ends])
    for settings in product(_MEMORIES, _REACHES):
        found = np.concatenate([foretold(end, *settings, times[end:]) for end in ends])
        squares[settings] = masses[later] @ (found - levels[later]) ** 2
    best = min(squares, key=lambda own: squares[own] / (_TREND_GAIN if own[1] else 1))
    distances = np.concatenate([times[end:] - times[end - 1] for end in ends])
    drift = max(squares[best] - len(later) * noise, 0) / (masses[later] @ distances)
    return drift, foretold(len(times), *best, _AHEAD) * (_AHEAD > 0) * bool(best[1])


def _extended(model: Sum, time: int, knots: Floats, rises: Floats) -> Sum:
    """Its curve over the time, if it has one, goes on through `knots` and adds `rises` there."""
    for number, one in enumerate(model.inputs if (np.diff(knots) > 1e-300).all() else ()):
        if isinstance(one, Curve) and (one.attribute, one.part) == (time, WHOLE):
            every = np.append(one.knots[one.knots < knots[0]], knots)
            width = sum(view.width for view in model.views) + model.count
            table = np.pad(model.table, ((0, 0), (0, width - model.table.shape[1])))
            before, own, after = np.split(table, model.starts[number : number + 2])
            places = one.locate(every.clip(max=knots[0]))[:, None]
            lines = design_matrix(places, line_starts([one])) @ own.astype(np.float64)
            lines[-len(rises) :, -1] += rises
            inputs = [replace(one, knots=every) if it is one else it for it in model.inputs]
            table = np.vstack(
                [before, lines.clip(-LARGEST_HALF, LARGEST_HALF), after], dtype=table.dtype
            )
            return replace(model, inputs=inputs).with_views(model.views, table)
    return model
