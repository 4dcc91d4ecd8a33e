"""One class against the rest, at every threshold on its probability."""

import math

import numpy as np

from clcentroid.arrays import Floats, Mask, ratio, sum_by
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances


class Curve:
    def __init__(self, scores: Floats, is_positive: Mask, weights: Floats) -> None:
        self.thresholds, levels = np.unique(scores, return_inverse=True)
        # The weight that scores at least each threshold, and then none.
        self.true, self.false = (
            np.append(sum_by(levels, weights * side)[::-1].cumsum()[::-1], 0.0)
            for side in (is_positive, ~is_positive)
        )

    @property
    def roc_area(self) -> float:
        pairs = (self.true[:-1] + self.true[1:]) / 2 @ -np.diff(self.false)
        return float(ratio(pairs, self.true[0] * self.false[0]))

    @property
    def prc_area(self) -> float:
        precisions = np.nan_to_num(ratio(self.true, self.true + self.false)[:-1])
        return float(ratio(precisions @ -np.diff(self.true), self.true[0])) or math.nan

    def table(self) -> Instances:
        """The columns of Weka's ThresholdCurve."""
        true, false = self.true, self.false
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
            "FMeasure": f_measure(precision, recall),
            "Sample Size": size,
            "Lift": ratio(true, by_chance * (by_chance >= 1)),
            "Threshold": np.append(self.thresholds, self.thresholds.max(initial=0) + 1e-5),
        }
        rounded = [column.round(6) for column in columns.values()]
        return Instances(
            list(map(Attribute, columns)), rounded, class_index=None, relationname="ThresholdCurve"
        )


def f_measure(precision: Floats, recall: Floats) -> Floats:
    return np.where(precision + recall == 0, 0, ratio(2 * precision * recall, precision + recall))
