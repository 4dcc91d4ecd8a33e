"""The tables of `evaluate --decisions` as text. Weka has none like them."""

import math

from clcentroid.classifiers.common.tables import aligned_lines
from clcentroid.data.columns.weka_numbers import fixed, trimmed
from clcentroid.data.table.instances import Instances
from clcentroid.errors import printable


def decisions_text(title: str, table: Instances) -> str:
    names = table.attribute_names()
    rows = [list(map(_text, names, row)) for row in table.to_numpy().tolist()]
    if names[0] == "threshold":  # in full, as these are to be typed in
        for row, threshold in zip(rows, table.values(0), strict=True):
            row[0] = f"{threshold:.15g}"
    heading = [name.replace("_", " ").capitalize() for name in names]
    return "\n".join([f"=== {printable(title)} ===", "", *aligned_lines([heading, *rows]), ""])


def _text(measure: str, value: float) -> str:
    if math.isnan(value):
        return "?"
    if measure == "share":
        return f"{value:.1%}"
    if measure in ("precision", "recall", "lift"):
        return fixed(value, 3)
    if measure in ("threshold", "mean_predicted", "mean_actual"):
        return f"{value:.6g}"
    return trimmed(value, 2)
