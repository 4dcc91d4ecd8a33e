"""What follows from acting on the rows that score highest: above a threshold, or a top share."""

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.arrays import Floats, ratio
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.errors import ClcentroidError
from clcentroid.evaluation import scores
from clcentroid.evaluation.scores import NumericPredictions, Predictions, is_scored, rows_where
from clcentroid.scoring.thresholds import likeliest_other

THRESHOLDS = 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05
SHARES = 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0

Columns = dict[str, Floats]


def threshold_curve(labelled: Predictions, code: int) -> Instances:
    """The columns of Weka's ThresholdCurve."""
    is_hit, said = labelled.actual == code, labelled.distributions[:, code]
    totals = scores.running_totals(said, labelled.weights, true=is_hit, false=~is_hit)
    thresholds, true, false = (column[::-1] for column in totals.values())
    precision, recall = ratio(true, true + false), ratio(true, true[0])
    size = ratio(true + false, true[0] + false[0])
    by_chance = size * true[0]
    columns = {
        "True Positives": true,
        "False Negatives": true[0] - true,
        "False Positives": false,
        "True Negatives": false[0] - false,
        "False Positive Rate": ratio(false, false[0]),
        "True Positive Rate": recall,
        "Precision": precision,
        "Recall": recall,
        "Fallout": ratio(false, true + false),
        "FMeasure": scores.f_measure(precision, recall),
        "Sample Size": size,
        "Lift": ratio(true, by_chance * (by_chance >= 1)),
        "Threshold": thresholds,
    }
    return result_table("ThresholdCurve", {name: own.round(6) for name, own in columns.items()})


def class_decisions(
    pooled: Predictions, code: int, costs: Floats | None, by: str, at: ArrayLike | None
) -> Instances:
    """Without `costs`, every wrong decision costs 1."""
    _, actual, distributions, weights, _ = rows_where(is_scored(pooled), pooled)
    matrix = 1 - np.eye(distributions.shape[1]) if costs is None else costs
    is_answered, worst = distributions.any(axis=1), matrix.max(axis=1)[actual]
    if_flagged = np.where(is_answered, matrix[actual, code], worst)
    if_not = np.where(is_answered, matrix[actual, likeliest_other(distributions, code)], worst)
    hits = {"true_positives": actual == code, "false_positives": actual != code}
    said = distributions[:, code]
    totals = scores.running_totals(said, weights, rows=1, **hits, added_cost=if_flagged - if_not)
    if by == "threshold" and at is None:
        at = sorted({*THRESHOLDS, *([] if costs is None else _cheapest(totals))}, reverse=True)
    table = _cuts(totals, by, at)
    all_hits = totals["true_positives"][-1]
    table["precision"] = ratio(table["true_positives"], table["rows"])
    table["recall"] = ratio(table["true_positives"], all_hits)
    table["lift"] = ratio(table["precision"], all_hits / totals["rows"][-1])
    table["cost"] = if_not @ weights + table.pop("added_cost")
    return result_table(f"decisions by {by}", table)


def number_decisions(pooled: NumericPredictions, at: ArrayLike | None) -> Instances:
    """Recall and lift are of the actual numbers' sum, and undefined if some are negative."""
    if not (counts := is_scored(pooled) & ~np.isnan(pooled.predicted)).any():
        raise ClcentroidError("no row has a predicted number to be ranked by")
    _, actual, predicted, weights, _ = rows_where(counts, pooled)
    totals = scores.running_totals(predicted, weights, rows=1, predicted=predicted, actual=actual)
    table = _cuts(totals, "share", at)
    recall = ratio(table["actual"], totals["actual"][-1] if actual.min() >= 0 else 0)
    table |= {f"mean_{name}": table.pop(name) / table["rows"] for name in ("predicted", "actual")}
    table |= {"recall": recall, "lift": recall * totals["rows"][-1] / table["rows"]}
    return result_table("decisions by share", table)


def _cuts(totals: Columns, by: str, at: ArrayLike | None) -> Columns:
    """The threshold, the share and the running totals at each cut. `by` is the first column."""
    try:
        cuts = np.array(SHARES if at is None else at, np.float64).ravel()
    except (TypeError, ValueError):
        cuts = np.array([np.nan])
    if not ((cuts > 0 if by == "share" else cuts >= 0) & (cuts <= 1)).all():
        bounds = "above 0 and at most 1" if by == "share" else "from 0 to 1"
        raise ClcentroidError(f"{by}s must be numbers {bounds}, not {at!r}")
    rows, levels = totals["rows"], totals["threshold"][1:]
    if by == "share":  # rows that tie at the cut each count in part, so their order has no effect
        table = {name: np.interp(cuts * rows[-1], rows, own) for name, own in totals.items()}
        table["threshold"] = levels[np.searchsorted(rows[1:], cuts * rows[-1] * (1 - 1e-12))]
    else:
        reached = np.searchsorted(-levels, -cuts, side="right")
        table = {name: own[reached] for name, own in totals.items()} | {"threshold": cuts}
    first = {"threshold": table["threshold"], "share": table["rows"] / rows[-1]}
    return {by: first[by]} | first | table


def _cheapest(totals: Columns) -> list[float]:
    """That threshold, with as few digits as give the same decisions, if one can give them."""
    level = int(totals["added_cost"].argmin())
    high, low = np.concatenate([[1], totals["threshold"][1:], [-1]])[level : level + 2].tolist()
    roundings = [float(np.floor(high * 10**digits) / 10**digits) for digits in range(1, 16)]
    return [value for value in (*roundings, high) if low < value <= high][:1]
