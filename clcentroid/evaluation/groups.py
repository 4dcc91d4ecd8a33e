"""Measures for each group of tested rows, such as each sex, with intervals of 95%."""

from typing import Any

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, ratio, sum_by
from clcentroid.data.columns.attribute import Attribute, Column, Pair, is_missing, labels_of
from clcentroid.data.columns.conversion import as_text, converted, distinct_texts, name_positions
from clcentroid.data.columns.values import format_column
from clcentroid.data.interop.frames import convert, label_order
from clcentroid.data.interop.named import named_columns
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.data.table.names import find_as_spelled
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.evaluation.scores import AnyPredictions, curve_areas, is_scored, unit_of

_DEVIATIONS = 1.96
_FEW_NUMBERS, _RANGES, _MOST_LABELS = 12, 5, 50


class Groups:
    """Each method gives 3 × groups: the estimates, and the lower and upper ends of their intervals.

    Rows count as independent. Unequal weights widen an interval, but their scale does not matter.
    """

    def __init__(self, codes: Ints, weights: Floats, count: int = 1) -> None:
        self.codes, self.weights, self.count = codes, weights / (weights.max(initial=0) or 1), count
        self.totals = sum_by(codes, self.weights, count)
        self.sizes = ratio(self.totals**2, sum_by(codes, self.weights**2, count))  # by Kish

    def among(self, is_kept: Mask) -> "Groups":
        return Groups(self.codes, self.weights * is_kept, self.count)

    def average(self, values: Floats | Mask) -> Floats:
        return ratio(sum_by(self.codes, self.weights * values, self.count), self.totals)

    def rate(self, is_hit: Mask) -> Floats:
        return _wilson(self.average(is_hit), self.sizes)

    def mean(self, values: Floats, least_variances: Floats | float = 0) -> Floats:
        """With Student's interval."""
        from scipy.special import stdtrit

        means = self.average(values := values / (unit := unit_of(values)))
        variances = self.average((values - means[self.codes]) ** 2)
        freedom = np.where(self.sizes > 1.001, self.sizes - 1, np.nan)
        errors = np.sqrt(np.maximum(variances, least_variances / unit / unit) / freedom)
        with np.errstate(over="ignore"):
            return (means + np.outer([0, -1, 1], stdtrit(freedom, 0.975) * errors)) * unit

    def area_under_roc(self, scores: Floats, is_hit: Mask) -> Floats:
        """With Newcombe's form of Hanley and McNeil's variance, which also holds near 1."""
        masks = (self.codes == code for code in range(self.count))
        areas = np.array([curve_areas(scores[m], is_hit[m], self.weights[m])[0] for m in masks])
        hits, others = self.among(is_hit).sizes, self.among(~is_hit).sizes
        overlap = (1 - areas) / (2 - areas) + areas / (1 + areas)
        return _wilson(areas, hits * others / (1 + ((hits + others) / 2 - 1) * overlap))


def _wilson(shares: Floats, rows: Floats) -> Floats:
    pull = _DEVIATIONS**2 / rows
    reach = np.sqrt(pull * np.maximum(shares * (1 - shares), 0) + pull**2 / 4)
    ends = (shares + pull / 2 + np.outer([-1, 1], reach)) / (1 + pull)
    return np.vstack([shares, ends.clip(0, 1)])


def column_of(data: Any, name: str | int, header: Instances) -> Pair:
    """Of any table with named columns. Labels that `header` knows are spelled as they are there."""
    if isinstance(data, Instances):
        place = find_as_spelled(data.attribute_names(), name, data.source)
        attribute, column = data.attributes[place], data.columns[place]
    elif (named := named_columns(data)) is not None:
        place = find_as_spelled(named.names, name, named.source)
        attribute, column = convert(named.names[place], named.column(place))
    else:
        raise ClcentroidError(f"groups need a table with named columns, not {type(data).__name__}")
    if attribute.type == "relational":
        raise ClcentroidError(f"{quoted(attribute.name)} is relational, so it forms no groups")
    (place,) = name_positions([attribute.name], header.attribute_names())
    if place < 0 or not (known := header.attributes[place]).values:
        return attribute, column
    codes, texts = converted(attribute, column, known), as_text(attribute, column)[1]
    is_known = (codes >= 0) & (codes != known.other_code)
    return Attribute(attribute.name, "string"), np.where(is_known, labels_of(known, codes), texts)


def group_table(
    pooled: AnyPredictions, code: int | None, attribute: Attribute, column: Column
) -> Instances:
    """A row for each group, and a last for all. `code` is the class that is flagged, if any."""
    counts = is_scored(pooled) & ~np.isnan(pooled.predicted)
    column, weights = column[pooled.rows[counts]], pooled.weights[counts]
    is_known = ~is_missing(column)
    names, known = (_ranges if attribute.is_numeric else _labels)(attribute, column[is_known])
    codes = np.full(len(column), len(names))
    codes[is_known] = known
    names += [] if is_known.all() else ["(missing)"]

    arrays = pooled.actual[counts], pooled.predicted[counts], pooled.distributions[counts]
    each = _measures(Groups(codes, weights, len(names)), code, *arrays)
    whole = _measures(Groups(0 * codes, weights), code, *arrays)
    columns: dict[str, Column] = {"rows": np.append(sum_by(codes, weights), weights.sum())}
    for name in each:
        parts = np.hstack([each[name], whole[name]])
        columns |= zip((name, f"{name}_lower", f"{name}_upper"), parts, strict=True)
    return result_table(attribute.name, {"group": [*names, "(all)"], **columns}, ["group"])


def _measures(
    groups: Groups, code: int | None, actual: Column, predicted: Column, distributions: Floats
) -> dict[str, Floats]:
    if actual.dtype.kind == "f":
        errors = predicted - actual
        squares = groups.mean((errors / (unit := unit_of(errors))) ** 2)
        return {
            "actual": groups.mean(actual),
            "predicted": groups.mean(predicted),
            "bias": groups.mean(errors),
            "mean_absolute_error": groups.mean(np.abs(errors)).clip(min=0),
            "root_mean_squared_error": np.sqrt(squares.clip(min=0)) * unit,
        }
    if code is None:
        said, is_hit = distributions[np.arange(len(actual)), predicted], predicted == actual
    else:
        said, is_hit = distributions[:, code], actual == code
    # A small group in which a rare class happens not to occur is no evidence of a bias.
    bias = groups.mean(said - is_hit, groups.average(said * (1 - said))).clip(-1, 1)
    happened, expected = groups.rate(is_hit), groups.mean(said).clip(0, 1)
    if code is None:
        return {"accuracy": happened, "confidence": expected, "bias": bias}
    is_flagged = predicted == code
    return {
        "actual": happened,
        "predicted": expected,
        "bias": bias,
        "flagged": groups.rate(is_flagged),
        "recall": groups.among(is_hit).rate(is_flagged),
        "false_positive_rate": groups.among(~is_hit).rate(is_flagged),
        "accuracy": groups.rate(predicted == actual),
        "precision": groups.among(is_flagged).rate(is_hit),
        "area_under_roc": groups.area_under_roc(said, is_hit),
    }


def _labels(attribute: Attribute, column: Column) -> tuple[list[str], Ints]:
    """The groups' names, and each row's group."""
    texts, places = distinct_texts(attribute, column)
    kept = np.argsort(-np.bincount(places), kind="stable")[:_MOST_LABELS].tolist()
    kept.sort(key=lambda place: label_order(texts[place]))
    codes = np.full(len(texts), len(kept))
    codes[kept] = np.arange(len(kept))
    return [texts[place] for place in kept] + ["(others)"] * (len(kept) < len(texts)), codes[places]


def _ranges(attribute: Attribute, column: Column) -> tuple[list[str], Ints]:
    """Each is named by the least and the greatest value that it holds."""
    values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    bins = np.arange(len(values)) if len(values) <= _FEW_NUMBERS else even_bins(counts, _RANGES)
    low, high = (
        format_column(attribute, values[np.diff(bins, **{end: -1}) != 0]).to_pylist()
        for end in ("prepend", "append")
    )
    return [a if a == b else f"{a} to {b}" for a, b in zip(low, high, strict=True)], bins[places]


def even_bins(counts: Ints, most: int) -> Ints:
    """For values in rising order with these counts: their bins, of about equally many rows."""
    middles = (counts.cumsum() - counts / 2) / counts.sum()
    return np.unique((middles * most).astype(int), return_inverse=True)[1]
