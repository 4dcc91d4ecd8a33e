"""What follows from acting on the rows that score highest: above a threshold, or a top share."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clcentroid.arrays import Floats, ratio, sum_by
from clcentroid.data.costs import Costs
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.errors import ClcentroidError
from clcentroid.evaluation.scores import NumericPredictions, Predictions, rows_where
from clcentroid.scoring.thresholds import likeliest_other

THRESHOLDS = 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05
SHARES = 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0

Totals = dict[str, Floats]


class _Ranking:
    """Running totals of some weighted amounts, from the highest score down."""

    def __init__(self, scores: Floats, weights: Floats, amounts: Mapping[str, Any]) -> None:
        negated, levels = np.unique(-scores, return_inverse=True)
        self.scores = -negated
        self.totals = {
            name: np.append(0, sum_by(levels, weights * values).cumsum())
            for name, values in {"rows": 1, **amounts}.items()
        }
        self.whole = {name: float(totals[-1]) for name, totals in self.totals.items()}

    def at_least(self, thresholds: Floats) -> Totals:
        levels = np.searchsorted(-self.scores, -thresholds, side="right")
        return {"threshold": thresholds} | {n: totals[levels] for n, totals in self.totals.items()}

    def top(self, shares: Floats) -> Totals:
        """Rows that tie at the cut each count in part, so their order has no effect."""
        rows, wanted = self.totals["rows"], shares * self.whole["rows"]
        last = np.searchsorted(rows[1:], wanted * (1 - 1e-12))
        return {"threshold": self.scores[last]} | {
            name: np.interp(wanted, rows, totals) for name, totals in self.totals.items()
        }

    def threshold_of_least(self, amount: str) -> float | None:
        """With as few digits as give the same decisions. None if no threshold can give them."""
        level = int(self.totals[amount].argmin())
        high, low = np.concatenate([[1], self.scores, [-1]])[level : level + 2].tolist()
        roundings = (np.floor(high * 10**digits) / 10**digits for digits in range(1, 16))
        return next((float(value) for value in (*roundings, high) if low < value <= high), None)


def class_decisions(
    predictions: Predictions, code: int, costs: Costs | None, by: str, at: ArrayLike | None
) -> Instances:
    """Without `costs`, every wrong decision costs 1."""
    counts = (predictions.actual >= 0) & (predictions.weights > 0)
    _, actual, distributions, weights, _ = rows_where(counts, predictions)
    matrix = 1 - np.eye(distributions.shape[1]) if costs is None else costs
    is_answered, worst = distributions.any(axis=1), matrix.max(axis=1)[actual]
    if_flagged, if_not = (
        np.where(is_answered, matrix[actual, decided], worst)
        for decided in (code, likeliest_other(distributions, code))
    )
    amounts = {"hits": actual == code, "misses": actual != code, "added_cost": if_flagged - if_not}
    ranking = _Ranking(distributions[:, code], weights, amounts)
    if by == "share":
        part = ranking.top(_shares(at))
    else:
        if at is None:
            cheapest = None if costs is None else ranking.threshold_of_least("added_cost")
            at = sorted({*THRESHOLDS, THRESHOLDS[0] if cheapest is None else cheapest})[::-1]
        part = ranking.at_least(_numbers(at, "thresholds", least=0))
    whole, precision = ranking.whole, ratio(part["hits"], part["rows"])
    return _table(by, part, whole, {
        "true_positives": part["hits"],
        "false_positives": part["misses"],
        "precision": precision,
        "recall": ratio(part["hits"], whole["hits"]),
        "lift": ratio(precision, whole["hits"] / whole["rows"]),
        "cost": if_not @ weights + part["added_cost"],
    })  # fmt: skip


def number_decisions(predictions: NumericPredictions, at: ArrayLike | None) -> Instances:
    """Recall and lift are of the actual numbers' sum, and undefined if some are negative."""
    counts = ~np.isnan(predictions.actual + predictions.predicted) & (predictions.weights > 0)
    if not counts.any():
        raise ClcentroidError("no row has a predicted number to be ranked by")
    _, actual, predicted, weights, _ = rows_where(counts, predictions)
    ranking = _Ranking(predicted, weights, {"actual": actual, "predicted": predicted})
    part, whole = ranking.top(_shares(at)), ranking.whole
    recall = ratio(part["actual"], whole["actual"] if actual.min() >= 0 else 0)
    return _table("share", part, whole, {
        "mean_predicted": part["predicted"] / part["rows"],
        "mean_actual": part["actual"] / part["rows"],
        "recall": recall,
        "lift": recall * whole["rows"] / part["rows"],
    })  # fmt: skip


def _table(by: str, part: Totals, whole: dict[str, float], measures: Totals) -> Instances:
    cuts = {"threshold": part["threshold"], "share": part["rows"] / whole["rows"]}
    columns = {by: cuts[by]} | cuts | {"rows": part["rows"]} | measures
    return result_table(f"decisions by {by}", columns)


def _shares(at: ArrayLike | None) -> Floats:
    return _numbers(SHARES if at is None else at, "shares", least=np.finfo(float).tiny)


def _numbers(given: ArrayLike, kind: str, least: float) -> Floats:
    try:
        numbers = np.array(given, np.float64).ravel()
    except (TypeError, ValueError):
        numbers = np.array([np.nan])
    if not ((least <= numbers) & (numbers <= 1)).all():
        bounds = "above 0 and at most 1" if least else "from 0 to 1"
        raise ClcentroidError(f"{kind} must be numbers {bounds}, not {given!r}")
    return numbers
