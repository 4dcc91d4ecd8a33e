"""Choosing the inputs, from the training rows alone. docs/methods/cooperative.md lists them.

A training row's code comes from other rows only. Otherwise a rare label would give its class away.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, Mask, sum_by
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import nonzero_counts, sparse_matrix
from clcentroid.inspection.profile import are_apart
from clcentroid.models.cooperative.screening import CodedColumn, coded_numbers
from clcentroid.opencl.gradient.problem import Rows
from clcentroid.scoring.dates import DAY, DAY_OF_YEAR, HOUR, WEEKDAY, WHOLE, YEAR, part_of
from clcentroid.scoring.inputs import (
    ABSENT,
    Curve,
    Input,
    Lookup,
    Positions,
    SparseInputs,
    line_starts,
    locate,
)
from clcentroid.threads import side_by_side

_CELLS_AT_ONCE = 1 << 18

_MANY = 500  # rare attributes make a table sparse
_RARELY = 0.05  # of the rows, the most in which a rare attribute is not 0
_SELDOM = 0.25  # and the most for any sparse attribute of such a table

CODE_FOLDS = 10
_PRIOR_ROWS = 3.0  # a code is shrunk as if by so many rows of average target
_TREND_KNOTS = 12

_SPARSE_GROUP = 256  # slots that share a scale and a learning rate
_KNOTS = (4, 48)  # the least and the most for a number
_ALL_KNOTS = 2000  # over all attributes, which keeps wide tables quick
_CODE_KNOTS = 6
_PART_KNOTS = 24  # at least, so that each hour or month has its own
_TAIL = 5.0  # standard deviations beyond which only a value's rank counts in its ramp
_OWN_LABELS = 100  # the commonest labels get a slot each, and the others share one
_MANY_VALUES = 16  # more labels or distinct numbers than this may get target codes
_INTERVALS = 2000  # the most for a number's target code
_EVIDENCE = 2.5  # that a target code needs, in standard errors
_COMMON_LABEL = 15  # rows
# A date yields a part if its values span so long, and usually lie closer together than so far.
_CYCLES = {HOUR: (2 * DAY, np.inf), WEEKDAY: (14 * DAY, 8 * DAY)}
_CYCLES[DAY_OF_YEAR] = 0.9 * YEAR, YEAR / 2


def quantile_places(counts: Ints, parts: int) -> Ints:
    """The places in `counts` at which its total is cut into equal parts, with both ends."""
    ends = counts.cumsum()
    cuts = 1 + (np.arange(parts + 1) * (ends[-1] - 1) + parts // 2) // parts
    places = np.searchsorted(ends, cuts)
    return np.unique(places)


def sparse_attributes(data: Instances) -> Ints:
    """None, unless there are many. A nominal attribute may be one if it has two labels."""
    if data.num_attributes <= _MANY:
        return np.empty(0, np.intp)
    shares = nonzero_counts(data) / len(data)
    fitting = np.array([i for i in data.predictors if data.attributes[i].num_values <= 2], np.intp)
    is_sparse = np.count_nonzero(shares[fitting] <= _RARELY) >= _MANY
    return fitting[(shares[fitting] <= _SELDOM) & is_sparse]


def sparse_inputs(data: Instances, attributes: Ints) -> SparseInputs | None:
    """For those of the attributes that have a value in two rows or more."""
    if not len(attributes):
        return None
    matrix = sparse_matrix(data, attributes)
    is_known = ~np.isnan(matrix.data)
    columns, sizes = matrix.indices[is_known], np.abs(matrix.data[is_known])
    counts = np.bincount(columns, minlength=len(attributes))
    kept = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
    means = sum_by(columns, np.log2(sizes), len(attributes))[kept] / counts[kept]
    return SparseInputs(attributes[kept], 2 ** means.round()) if len(kept) else None


class TargetCode(NamedTuple):
    """A group of rows stands for the shrunk mean of their `signal`, or else for their count."""

    groups: Ints  # of each row
    size: int
    signal: Floats | None  # centred
    weights: Floats
    least_rows: int  # a group with fewer is treated as an unknown one

    def values(self, training: Ints, folds: Ints) -> tuple[Floats, Floats]:
        """Of each group, and out of fold for the `training` rows. `folds` are below CODE_FOLDS."""
        groups, weights = self.groups[training], self.weights[training]
        counts = np.bincount(groups, minlength=self.size)
        is_known = counts >= self.least_rows
        if self.signal is None:
            return np.log1p(counts) * is_known, np.log(counts[groups])
        cells, line = groups * CODE_FOLDS + folds, self.signal[training] * weights
        sums = sum_by(groups, line, self.size)
        totals = sum_by(groups, weights, self.size) + _PRIOR_ROWS
        others = sums[groups] - sum_by(cells, line)[cells]
        return sums / totals * is_known, others / (totals[groups] - sum_by(cells, weights)[cells])

    def evidence(self, folds: Ints) -> float:
        """The standard errors by which it predicts the signal."""
        assert self.signal is not None
        cells, line = self.groups * CODE_FOLDS + folds, self.signal * self.weights
        sums, totals, squares = (
            sum_by(cells, own, self.size * CODE_FOLDS).reshape(self.size, CODE_FOLDS)
            for own in (line, self.weights, line**2)
        )
        others = totals.sum(axis=1, keepdims=True) + _PRIOR_ROWS - totals
        codes = (sums.sum(axis=1, keepdims=True) - sums) / others
        # Each pair of rows in a group counts twice in the sum, hence the 2.
        return float(np.vdot(codes, sums) / (np.sqrt(2 * np.vdot(codes**2, squares)) or 1))


def without_trend(groups: Ints, size: int, targets: Floats, weights: Floats) -> Floats:
    """The targets less a broken line over the ordered groups, which a curve can learn by itself."""
    masses = sum_by(groups, weights, size)
    ranks = (masses.cumsum() - masses / 2) / masses.sum() * _TREND_KNOTS
    basis, lower = np.zeros((_TREND_KNOTS + 2, size)), ranks.astype(np.intp)
    basis[[lower, lower + 1], np.arange(size)] = lower + 1 - ranks, ranks - lower
    sums = np.column_stack([sum_by(groups, line * weights, size) for line in targets])
    normal = (basis * masses) @ basis.T + 1e-3 * np.eye(len(basis))
    trend = np.linalg.solve(normal, basis @ sums).T @ basis
    return np.asarray(targets - trend.take(groups, axis=1))


class Granularity(NamedTuple):
    """How fine an encoding may be."""

    knots: int = _KNOTS[1]
    labels: int = _OWN_LABELS
    has_number_codes: bool = True


class Encoding(NamedTuple):
    inputs: list[Input]
    rows: Rows  # all of them, held out or not
    codes: dict[int, tuple[TargetCode, Curve]]  # by the number of their input
    is_shown: Mask  # of each slot; the others' inputs are absent in all rows
    sparse: SparseInputs | None = None

    @property
    def positions(self) -> Positions:
        return Positions(self.rows.positions, self.rows.entries)

    @property
    def cells_per_row(self) -> int:
        entries = self.rows.entries
        return len(self.inputs) + (0 if entries is None else entries.nnz // entries.shape[0]) + 1

    def for_fold(
        self, training: Ints, code_folds: Ints, shown: Collection[int] | None
    ) -> "Encoding":
        """With target codes from the `training` rows alone, and only the attributes `shown`."""
        hidden = [n for n, one in enumerate(self.inputs) if shown and one.attribute not in shown]
        if not (self.codes or hidden):
            return self
        positions, is_shown = self.rows.positions.copy(), self.is_shown.copy()

        def recoded(number: int) -> Floats:
            code, curve = self.codes[number]
            of_groups, of_rows = code.values(training, code_folds)
            places = curve.locate(of_groups)[code.groups]
            places[training] = curve.locate(of_rows)
            return places

        recodings = list(side_by_side(recoded, list(self.codes), len(training)))
        positions[:, list(self.codes)] = by_row(recodings, len(positions))
        for number in hidden:
            positions[:, number] = ABSENT
            is_shown[slice(*self.rows.starts[number : number + 2])] = False
        return self._replace(rows=replace(self.rows, positions=positions), is_shown=is_shown)

    def with_sparse(self, sparse: SparseInputs | None, data: Instances) -> "Encoding":
        if not sparse:
            return self
        rows, count, entries = self.rows, len(sparse.attributes), sparse.entries(data)
        ends = rows.starts[-1] + np.append(np.arange(_SPARSE_GROUP, count, _SPARSE_GROUP), count)
        starts = np.append(rows.starts, ends)
        frequencies, ramps = np.pad([rows.frequencies, rows.ramps], ((0, 0), (0, count)))
        rows = replace(rows, starts=starts, frequencies=frequencies, ramps=ramps, entries=entries)
        return self._replace(rows=rows, is_shown=np.ones(starts[-1], bool), sparse=sparse)

    def rows_of(self, data: Instances, targets: Floats) -> Rows:
        """Of rows that had no say in it."""
        found = locate(self.inputs, self.sparse, data)
        positions = by_row(list(found.dense.T), len(data))
        return replace(self.rows, positions=positions, entries=found.entries, targets=targets)


class _Encoded(NamedTuple):
    input: Input
    positions: Floats  # of every row
    frequencies: Floats
    ramp: Floats | None  # None for labels
    direction: int = 0
    code: tuple[TargetCode, Curve] | None = None


@dataclass(frozen=True)
class InputEncoder:
    signals: Floats  # lines of mean 0 that stand for the target, such as a class's indicator
    weights: Floats
    code_folds: Ints  # of each row
    monotone: Mapping[int, int]  # the direction of each constrained attribute
    granularity: Granularity

    def encode(self, columns: list[CodedColumn], targets: Floats) -> Encoding:
        wanted = np.clip(min(len(targets) ** 0.5 / 2, _ALL_KNOTS / max(len(columns), 1)), *_KNOTS)
        knots = min(int(wanted), self.granularity.knots)

        def encoded(column: CodedColumn) -> list[_Encoded]:
            counts = np.bincount(column.codes, minlength=column.size)
            if column.is_date and column.size > 2 and column.attribute not in self.monotone:
                return list(self._date(column, knots))
            if column.values is not None:
                return list(self._numbers(column, counts, knots, self.signals))
            if column.attribute in self.monotone:
                return list(self._ordered_labels(column, counts, knots))
            return list(self._labels(column, counts))

        parts = [part for own in side_by_side(encoded, columns, len(targets)) for part in own]
        parts.sort(key=lambda part: part.ramp is None)  # the engine takes the curves first
        inputs = [part.input for part in parts]
        ramps = [np.zeros(p.input.lines) if p.ramp is None else p.ramp for p in parts]
        rows = Rows(
            by_row([part.positions for part in parts], len(targets)),
            targets,
            line_starts(inputs),
            sum(part.ramp is not None for part in parts),
            np.concatenate([[], *(part.frequencies for part in parts)]),
            np.concatenate([[], *ramps]),
            directions=np.array([p.direction for p in parts if p.ramp is not None], np.intp),
        )
        codes = {number: part.code for number, part in enumerate(parts) if part.code}
        return Encoding(inputs, rows, codes, np.ones(rows.starts[-1], bool))

    def _date(self, date: CodedColumn, knots: int) -> Iterator[_Encoded]:
        assert date.values is not None
        span, step = np.ptp(date.values[:-1]), np.median(np.diff(date.values[:-1]))
        columns, residuals = {WHOLE: date}, self.signals
        for part, (least_span, longest_step) in _CYCLES.items():
            own = CodedColumn(date.attribute, None, (values := part_of(date.values, part)) % 8, 8)
            own = own if part == WEEKDAY else coded_numbers(date.attribute, values)
            if span >= least_span and step < longest_step and np.ptp(own.codes[:-1]):
                columns[part] = own._replace(codes=own.codes[date.codes])
        for own in columns.values() if len(residuals) else ():  # or codes would learn these too
            residuals = without_trend(own.codes, own.size, residuals, self.weights)
        finer = min(max(knots, _PART_KNOTS), self.granularity.knots)
        if DAY_OF_YEAR in columns:  # a finer curve would take the seasons, and end on one of them
            knots = min(round(span / YEAR), knots)
        for part, own in columns.items():
            counts = np.bincount(own.codes, minlength=own.size)
            counts[-1] *= not part  # one input for a missing date is enough
            found = self._labels(own, counts)
            if part != WEEKDAY:
                found = self._numbers(own, counts, finer if part else knots, residuals)
            yield from (one._replace(input=replace(one.input, part=part)) for one in found)

    def _numbers(
        self, column: CodedColumn, counts: Ints, knots: int, signals: Floats
    ) -> Iterator[_Encoded]:
        values = cast(Floats, column.values)
        seen, direction = np.flatnonzero(counts[:-1]), self.monotone.get(column.attribute, 0)
        if len(seen) > 1 and len(chosen := _knots(values[seen], counts[seen], knots)) > 1:
            curve = Curve(column.attribute, chosen)
            places = curve.locate(values)
            ramp = _ramp(curve, places[seen], counts[seen])
            yield _Encoded(curve, places[column.codes], *ramp, direction)
        if len(seen) and counts[-1] > 1:
            gaps = Lookup(column.attribute, 2, np.array([0.0, 1.0]), np.empty(0))
            shares = np.array([counts[:-1].sum(), counts[-1]]) / counts.sum()
            yield _Encoded(gaps, (column.codes == column.size - 1) * 1.0, shares, None)
        may_be_coded = self.granularity.has_number_codes and len(self.signals) and not direction
        if len(seen) > _MANY_VALUES and may_be_coded:
            # Some numbers matter value by value, as prices and codes do, which no curve can follow.
            # A single class has no signal for that, and a monotone attribute no right to it.
            has_few = len(seen) <= _INTERVALS
            cuts = seen if has_few else seen[quantile_places(counts[seen], _INTERVALS)]
            edges = values[cuts[:-1]] / 2 + values[cuts[1:]] / 2
            if column.is_date:  # what was special about the last days does not go on
                edges = np.append(edges, values[seen[-1]])
            size = len(edges) + 2
            groups = np.append(np.searchsorted(edges, values[:-1]), size - 1)[column.codes]
            for residual in without_trend(groups, size, signals, self.weights):
                code = TargetCode(groups, size, residual, self.weights, 1)
                if code.evidence(self.code_folds) > _EVIDENCE:
                    yield from self._coded(column.attribute, code, edges)

    def _ordered_labels(self, column: CodedColumn, counts: Ints, knots: int) -> Iterator[_Encoded]:
        """A monotone curve over the labels' indices, on which labels without rows lie too."""
        if len(seen := np.flatnonzero(counts[:-1])) > 1:
            chosen = _knots(seen * 1.0, counts[seen], knots)
            chosen[0] -= 1 / 32  # a place between knots tells a stored curve from plain labels
            curve = Curve(column.attribute, chosen)
            places = curve.locate(np.append(np.arange(column.size - 1), np.nan))
            lookup = Lookup(column.attribute, curve.lines, places, unknown=ABSENT)
            ramp = _ramp(curve, places[seen], counts[seen])
            yield _Encoded(lookup, places[column.codes], *ramp, self.monotone[column.attribute])

    def _labels(self, column: CodedColumn, counts: Ints) -> Iterator[_Encoded]:
        """A label that a single row has may name a person, so it is treated as an unknown one. So
        are rare ones, where there are many and they say nothing of the target.
        """
        codes, least = [], 2
        if np.count_nonzero(counts) > _MANY_VALUES:
            counted = TargetCode(column.codes, column.size, None, self.weights, least)
            means = (counted._replace(signal=own) for own in self.signals)
            codes = [code for code in means if code.evidence(self.code_folds) > _EVIDENCE]
            least = least if codes else _COMMON_LABEL
        commonest = np.argsort(-counts, kind="stable")[: self.granularity.labels]
        own = commonest[counts[commonest] >= least]
        has_others = counts[own].sum() < counts.sum()
        unknown = len(own) if has_others else ABSENT
        places = np.full(column.size, unknown, np.float64)
        places[own] = np.arange(len(own))
        if (slots := len(own) + int(has_others)) > 1:
            shares = sum_by(places[counts > 0].astype(np.intp), counts[counts > 0]) / counts.sum()
            lookup = Lookup(column.attribute, slots, places, unknown=unknown)
            yield _Encoded(lookup, places[column.codes], shares, None)
        if codes and has_others:  # how common a label is says how far to trust its code
            codes.append(counted)
        for code in codes:
            yield from self._coded(column.attribute, code, None)

    def _coded(self, attribute: int, code: TargetCode, edges: Floats | None) -> Iterator[_Encoded]:
        """A curve over a code. The model keeps only each group's position on it."""
        of_groups, of_rows = code.values(np.arange(len(self.weights)), self.code_folds)
        values, counts = np.unique(of_rows.astype(np.float32), return_counts=True)
        if len(values) > 1:
            curve = Curve(attribute, _knots(values.astype(np.float64), counts, _CODE_KNOTS))
            exact = curve.locate(np.append(0, of_groups))
            unknown, places = np.split((exact * 32).round() / 32, [1])  # makes a smaller file
            ramp = _ramp(curve, curve.locate(values), counts)
            lookup = Lookup(attribute, curve.lines, places, edges, unknown.item())
            yield _Encoded(lookup, curve.locate(of_rows), *ramp, code=(code, curve))


def by_row(columns: Sequence[Floats], count: int) -> NDArray[np.float32]:
    """As the gradient engine takes positions. They are turned in pieces that fit the cache."""
    rows, step = np.empty((count, len(columns)), np.float32), _CELLS_AT_ONCE // (len(columns) + 1)

    def turn(first: int) -> None:
        own = rows[first : first + step]
        own[:] = np.reshape([one[first : first + step] for one in columns], own.shape[::-1]).T

    list(side_by_side(turn, range(0, count, step), _CELLS_AT_ONCE))
    return rows


def _knots(values: Floats, counts: Ints, count: int) -> Floats:
    """At quantiles of the rows, and a few at quantiles of the distinct values, for the tails."""
    if len(values) > count + 1:
        spread = quantile_places(np.ones(len(values), np.intp), count // 4 + 1)
        values = values[np.union1d(quantile_places(counts, count), spread)]
    return values[are_apart(values)]


def _ramp(curve: Curve, places: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """The knots' frequencies, and a straight curve: half a knot's rank, half its value."""
    lower = places.astype(np.intp)
    shares = sum_by(lower, counts * (lower + 1 - places), curve.lines + 1)
    shares += sum_by(lower + 1, counts * (places - lower), curve.lines + 1)
    shares = shares[:-1] / shares.sum()

    def standardised(numbers: Floats) -> Floats:
        centred = numbers - (shares * numbers).sum()
        return np.asarray(centred / (np.sqrt((shares * centred**2).sum()) or 1))

    plain = standardised(curve.knots / np.abs(curve.knots).max()).clip(-_TAIL, _TAIL)
    return shares, standardised(standardised(shares.cumsum() - shares / 2) + standardised(plain))
