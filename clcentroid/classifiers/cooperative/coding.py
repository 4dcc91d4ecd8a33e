"""Attributes as inputs of comparable spread, whatever their tails, labels or gaps."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, offsets, sum_by
from clcentroid.classifiers.persistence.state import State
from clcentroid.data.columns.attribute import MISSING_CODE, Column
from clcentroid.data.table.instances import Instances

_KNOTS = 48
_TAIL = 5.0  # standard deviations beyond which only a value's rank counts
_LABEL_SIZE = 1.3  # of a label's input, beside a numeric input's deviation of 1
_OWN_LABELS = 32  # labels of an attribute that get an input each
_SHARE_CLASSES = 8  # classes whose shares describe the other labels
_SHARE_PRIOR = 5.0  # rows' worth of doubt about a label's class shares
_SHARE_FOLDS = 5


@dataclass(frozen=True)
class NumberCode:
    """A rising broken line: half the value's rank, half the value itself.

    A missing value takes the mean, and raises a second input if such gaps are common.
    """

    knots: Floats  # 2 × knots: values, and their inputs
    gap_share: Floats  # holds the share of missing values, or nothing

    @property
    def width(self) -> int:
        return 1 + len(self.gap_share)

    def encode(self, column: Column, out: Floats) -> None:
        out[0] = np.interp(column / 2, self.knots[0] / 2, self.knots[1])  # halves cannot overflow
        gaps = np.isnan(column)
        out[0, gaps] = 0
        if len(self.gap_share):
            out[1] = _LABEL_SIZE * (gaps - self.gap_share)

    def decode(self, inputs: Floats) -> Column:
        values = 2 * np.interp(inputs[:, 0], self.knots[1], self.knots[0] / 2)
        is_gap = (inputs[:, 1:] / _LABEL_SIZE + self.gap_share > 0.5).any(axis=1)
        return np.where(is_gap, np.nan, values)


@dataclass(frozen=True)
class LabelCode:
    """A table of inputs. The last column serves for a missing or unseen label."""

    table: Floats  # inputs × (labels + 1)
    shown: Ints  # the codes that may stand for a prototype, commonest first

    @property
    def width(self) -> int:
        return len(self.table)

    def encode(self, column: Column, out: Floats) -> None:
        np.take(self.table.astype(out.dtype), column, axis=1, out=out, mode="wrap")

    def decode(self, inputs: Floats) -> Column:
        options = self.table[:, self.shown].astype(np.float64)
        nearest: Ints = ((options**2).sum(axis=0) - 2 * inputs @ options).argmin(axis=1)
        return self.shown[nearest]


Code = NumberCode | LabelCode


class Coding:
    """The codes of the attributes that vary, by position."""

    def __init__(self, codes: Mapping[int, Code]) -> None:
        self.codes = codes
        widths = [code.width for code in codes.values()]
        self.width = sum(widths)
        self.starts = offsets(widths)

    def encode(self, data: Instances, ones: int = 0) -> Floats:
        """Rows × inputs, then that many columns of ones."""
        inputs = np.empty((self.width + ones, len(data)))
        inputs[self.width :] = 1
        for index, code, span in self._parts():
            code.encode(data.columns[index], inputs[span])
        return inputs.T

    def decode(self, inputs: Floats) -> dict[int, Column]:
        return {index: code.decode(inputs[:, span]) for index, code, span in self._parts()}

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            f"{name} {index}": array
            for index, code in self.codes.items()
            for name, array in vars(code).items()
        }

    @staticmethod
    def from_state(state: State, header: Instances) -> "Coding":
        codes: dict[int, Code] = {}
        for index in header.predictors:
            attribute = header.attributes[index]
            if attribute.is_numeric and f"knots {index}" in state.arrays:
                knots = state.numbers(f"knots {index}", 2, None)
                codes[index] = NumberCode(knots, state.numbers(f"gap_share {index}", None))
            elif attribute.is_nominal and f"table {index}" in state.arrays:
                labels = attribute.num_values
                codes[index] = LabelCode(
                    state.numbers(f"table {index}", None, labels + 1),
                    state.indices(f"shown {index}", None, least=MISSING_CODE, below=labels),
                )
        return Coding(codes)

    def _parts(self) -> Iterator[tuple[int, Code, slice]]:
        for (index, code), start in zip(self.codes.items(), self.starts.tolist(), strict=True):
            yield index, code, slice(start, start + code.width)


def fit_coding(data: Instances) -> tuple[Coding, NDArray[np.float32]]:
    """The coding, and the training rows' inputs. The rows must be in random order."""
    codes: dict[int, Code] = {}
    blocks = [np.empty((0, len(data)), np.float32)]
    for index in data.predictors:
        attribute, column = data.attributes[index], data.columns[index]
        code = (
            _fit_numbers(column)
            if attribute.is_numeric
            else _fit_labels(column, attribute.num_values)
        )
        if code is None:
            continue
        block = np.empty((code.width, len(data)), np.float32)
        code.encode(column, block)
        if isinstance(code, LabelCode) and np.mean(~np.isin(column, code.shown)) > 0.02:
            code, block = _with_class_shares(code, block, column, data)
        if code.width:
            codes[index] = code
            blocks.append(block)
    return Coding(codes), np.ascontiguousarray(np.concatenate(blocks).T)


def _is_common(count: Any, rows: int) -> Any:
    return count >= max(2, rows / 1000)


def _fit_numbers(column: Column) -> NumberCode | None:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    gaps = len(column) - counts.sum()
    gap_share = np.array([gaps / len(column)] if _is_common(gaps, len(column)) else [])
    if len(values) < 2 and not (len(values) and len(gap_share)):
        return None

    def standardised(numbers: Floats) -> Floats:
        centred = numbers - np.average(numbers, weights=counts)
        result: Floats = centred / (np.sqrt(np.average(centred**2, weights=counts)) or 1)
        return result

    ranks = counts.cumsum() - counts / 2
    plain = standardised(values / (np.abs(values).max() or 1)).clip(-_TAIL, _TAIL)
    inputs = standardised(standardised(ranks) + plain)
    # Knots at even steps of the input follow both the crowded values and the tails.
    above = np.searchsorted(inputs, np.linspace(inputs[0], inputs[-1], _KNOTS)).clip(
        max=len(values) - 1
    )
    jumps = np.flatnonzero(np.diff(inputs) > (inputs[-1] - inputs[0]) / _KNOTS)
    kept = np.unique(np.concatenate([above, jumps]))
    return NumberCode(np.array([values[kept], inputs[kept].astype(np.float32)]), gap_share)


def _fit_labels(column: Column, labels: int) -> LabelCode | None:
    counts = np.bincount(column % (labels + 1), minlength=labels + 1)  # missing comes last
    if counts.max() == len(column):
        return None
    commonest = np.argsort(-counts, kind="stable")[:_OWN_LABELS]
    own = commonest[_is_common(counts[commonest], len(column))]
    is_pair = np.count_nonzero(counts) == 2  # one input says it all, at the distance of two
    marked = commonest[:1] if is_pair else own
    table = np.equal.outer(marked, np.arange(labels + 1)) - counts[marked, None] / len(column)
    table *= _LABEL_SIZE * np.sqrt(1 + is_pair)
    if labels not in own:
        table[:, -1] = 0
    table[:, counts == 0] = table[:, -1:]
    shown = commonest[:2] if is_pair else own
    return LabelCode(
        table.astype(np.float32), np.where(shown == labels, MISSING_CODE, shown).astype(np.int32)
    )


def _with_class_shares(
    code: LabelCode, block: NDArray[np.float32], column: Column, data: Instances
) -> tuple[LabelCode, NDArray[np.float32]]:
    """Add inputs that say how a label's classes differ from those of all rows.

    A training row's inputs come from other rows only, or a rare label would give its class away.
    """
    slots, weights = code.table.shape[1], data.weights / data.weights.mean()
    places = column % slots
    priors = sum_by(data.classes, weights) / weights.sum()
    chosen = np.argsort(-priors, kind="stable")[: min(np.count_nonzero(priors) - 1, _SHARE_CLASSES)]
    surprises = (np.equal.outer(chosen, data.classes) - priors[chosen, None]) * weights
    surprises *= 2 / np.sqrt(priors * (1 - priors))[chosen, None]

    def table_from(rows: NDArray[Any]) -> NDArray[np.float32]:
        sums = np.array([sum_by(places[rows], line[rows], slots) for line in surprises]).reshape(
            -1, slots
        )
        table: NDArray[np.float32] = (
            sums / (sum_by(places[rows], weights[rows], slots) + _SHARE_PRIOR)
        ).astype(np.float32)
        return table

    folds = np.arange(len(data)) % _SHARE_FOLDS
    shares = np.empty((len(chosen), len(data)), np.float32)
    for fold in range(_SHARE_FOLDS):
        shares[:, folds == fold] = table_from(folds != fold)[:, places[folds == fold]]
    table = table_from(folds >= 0)
    seen, counts = np.unique(column, return_counts=True)
    table[:, np.bincount(places, minlength=slots) == 0] = table[:, -1:]
    return LabelCode(
        np.vstack([code.table, table]), seen[np.argsort(-counts, kind="stable")]
    ), np.vstack([block, shares])
