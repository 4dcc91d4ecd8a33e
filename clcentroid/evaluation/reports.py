"""An evaluation's results: as Weka prints them, character for character; as frames; as HTML."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from clcentroid.arrays import Floats, ratio
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.values import aligned, fixed, trimmed
from clcentroid.data.interop.objects import frame_of, pandas
from clcentroid.data.table.instances import Instances
from clcentroid.display import aligned_lines, html_table, letters, shortened
from clcentroid.errors import ClcentroidError, listed, printable, quoted, suggestion
from clcentroid.evaluation.scores import AnyPredictions, NumericScores, Scores

Results = Mapping[str, Any]  # what Evaluation.to_dict gives

_COLUMNS = {
    "TP Rate": 9, "FP Rate": 9, "Precision": 11, "Recall": 9,
    "F-Measure": 11, "MCC": 9, "ROC Area": 10, "PRC Area": 10,
}  # fmt: skip


def check_choice(name: str, known: Collection[str], kind: str) -> None:
    if name not in list(known):
        hint = suggestion(str(name), known) or f"; there are {listed(list(known), 20)}"
        raise ClcentroidError(f"there is no {kind} {quoted(str(name))}{hint}")


def summary(scores: Scores | NumericScores, complexity: bool, of_loss: Results) -> str:
    lines = []

    def add(title: str, value: float, rest: str = "") -> None:
        lines.append(f"{title:35}{aligned(value, 12, 4)}{rest}")

    def add_count(title: str, weight: float) -> None:
        add(title, weight, f"     {aligned(scores.per_row(100 * weight), 12, 4)} %")

    if isinstance(scores, NumericScores):
        add("Correlation coefficient", scores.correlation_coefficient)
    else:
        add_count("Correctly Classified Instances", scores.correct)
        add_count("Incorrectly Classified Instances", scores.incorrect)
        add("Kappa statistic", scores.kappa)
        if not math.isnan(scores.total_cost):
            add("Total Cost", scores.total_cost)
            add("Average Cost", scores.avg_cost)
        if complexity:
            prior, scheme = scores.sf_prior_entropy, scores.sf_scheme_entropy
            add("K&B Relative Info Score", float(ratio(100 * scores.kb_information, prior)), " %")
            for title, bits in (
                ("K&B Information Score", scores.kb_information),
                ("Class complexity | order 0", prior),
                ("Class complexity | scheme", scheme),
                ("Complexity improvement     (Sf)", prior - scheme),
            ):
                each = aligned(float(ratio(bits, scores.answered)), 12, 4)
                add(title, bits, f" bits{each} bits/instance")
    add("Mean absolute error", scores.mean_absolute_error)
    add("Root mean squared error", scores.root_mean_squared_error)
    if scores.has_prior:
        add("Relative absolute error", scores.relative_absolute_error, " %")
        add("Root relative squared error", scores.root_relative_squared_error, " %")
    for name, value in of_loss.items():
        add(_words(name).capitalize(), value)
    if scores.unclassified > 0:
        add_count("UnClassified Instances", scores.unclassified)
    add("Total Number of Instances", scores.num_instances)
    if scores.missing_class > 0:
        add("Ignored Class Unknown Instances".ljust(43), scores.missing_class)
    return _text(lines)


def class_details(scores: Scores, labels: Sequence[str]) -> str:
    def row(start: str, cells: Sequence[str], end: str) -> str:
        return start.ljust(17) + "".join(map(str.ljust, cells, _COLUMNS.values())) + end

    measures = scores.by_class
    lines = [row("", list(_COLUMNS), "Class")]
    for index, label in enumerate(labels):
        lines.append(row("", [fixed(values[index], 3) for values in measures.values()], label))
    lines.append(row("Weighted Avg.", [fixed(scores.weighted(name), 3) for name in measures], ""))
    return _text(lines)


def confusion_matrix(matrix: Floats, labels: Sequence[str]) -> str:
    # Weka shows decimals only if some cell lies above its nearest whole number.
    decimals = 2 if (matrix - np.rint(matrix) >= 0.01).any() else 0
    fraction = 3 if decimals else 0
    width = 1 + max(_magnitude(matrix, fraction), int(math.log(len(labels), 26)))
    names = list(map(letters, range(len(labels))))
    heads = "".join(f" {_last(name, width - fraction)}{' ' * fraction}" for name in names)
    lines = [f"{heads}   <-- classified as"]
    for cells, name, label in zip(_rows(matrix, width, decimals), names, labels, strict=True):
        lines.append(f"{cells} | {_last(name, width)} = {label}")
    return _text(lines)


def cost_matrix(costs: Floats) -> str:
    decimals = 2 if (np.abs(costs - np.rint(costs)) >= 0.01).any() else 0
    sizes = np.where(costs < 0, -11 * costs, costs)  # room for the sign
    return _text(_rows(costs, _magnitude(sizes, 4 if decimals else 1), decimals))


def _text(lines: Sequence[str]) -> str:
    return "".join(printable(line) + "\n" for line in lines)


def _rows(matrix: Floats, width: int, decimals: int) -> list[str]:
    return [
        "".join(" " + aligned(cell, width, decimals) for cell in row) for row in matrix.tolist()
    ]


def _magnitude(matrix: Floats, extra: int) -> int:
    return max(int(math.log10(matrix.max()) + extra), 0) if matrix.max() > 0 else 0


def _last(text: str, width: int) -> str:
    return text[-width:].rjust(width) if width > 0 else ""


def decisions(title: str, table: Instances) -> str:
    names = table.attribute_names()
    rows = [list(map(_cell, names, row)) for row in table.to_numpy().tolist()]
    if names[0] == "threshold":  # in full, as these are to be typed in
        for row, threshold in zip(rows, table.values(0), strict=True):
            row[0] = f"{threshold:.15g}"
    heading = [_words(name).capitalize() for name in names]
    return "\n".join([f"=== {printable(title)} ===", "", *aligned_lines([heading, *rows]), ""])


def _cell(measure: str, value: float) -> str:
    if math.isnan(value):
        return "?"
    if measure == "share":
        return f"{value:.1%}"
    if measure in ("precision", "recall", "lift"):
        return fixed(value, 3)
    if measure in ("threshold", "mean_predicted", "mean_actual"):
        return f"{value:.6g}"
    return trimmed(value, 2)


def groups(title: str, table: Instances) -> str:
    """Three measures side by side, each with its interval."""
    names, columns, form = table.attribute_names(), table.columns, ".3f"
    if "mean_absolute_error" in names and (size := table.values("mean_absolute_error")[-1]) > 0:
        form = f".{max(2 - math.floor(math.log10(size)), 0)}f" if 1e-6 < size < 1e12 else ".6g"
    cells = [["Rows", *(trimmed(rows, 2) for rows in columns[1])]]
    for place in range(2, len(names), 3):
        texts = (
            ["?" if math.isnan(value) else format(value, form) for value in column]
            for column in columns[place : place + 3]
        )
        heading = _words(names[place]).capitalize().replace("roc", "ROC")
        cells.append([heading, *map("{} ({} to {})".format, *texts)])
    lines, labels = [f"=== {printable(title)} ==="], ["Group", *map(shortened, columns[0])]
    for block in cells[:4], cells[4:7], cells[7:]:
        lines += ["", *aligned_lines(zip(labels, *block, strict=True), left=1)] if block else []
    return "\n".join([*lines, ""])


def results_frame(results: Results, part: str) -> Any:
    if part == "measures":  # one row, so that those of several evaluations can be stacked
        return pandas().DataFrame([_measures(results)], dtype=float)
    if part == "classes":
        frame = pandas().DataFrame.from_dict(results["by_class"], orient="index", dtype=float)
        return frame.rename_axis("class").assign(rows=np.sum(results["confusion_matrix"], axis=1))
    frame = pandas().DataFrame(results["confusion_matrix"], results["labels"], results["labels"])
    return frame.rename_axis(index="actual", columns="predicted")


def predictions_frame(pooled: AnyPredictions, fold_sizes: list[int], target: Attribute) -> Any:
    """Indexed by the rows' positions in the tested data, so that the two can be joined."""
    attributes = [Attribute(name, target.type, target.values) for name in ("actual", "predicted")]
    attributes += [Attribute(f"p_{label}") for label in target.values]
    shares: Any = pooled.distributions.T if target.is_nominal else []
    frame = frame_of(attributes, [pooled.actual, pooled.predicted, *shares])
    numbers = np.repeat(np.arange(len(fold_sizes)) + 1, fold_sizes)
    frame = frame.assign(weight=pooled.weights, fold=numbers).set_axis(pooled.rows)
    return frame.rename_axis("row").sort_index(kind="stable")


def results_html(results: Results, title: str) -> str:
    measures = [(_words(k), value) for k, value in _measures(results).items() if value is not None]
    html = html_table(["measure", "value"], measures, title, left=1)
    if "labels" not in results:
        return html
    labels, by_class = results["labels"], results["by_class"]
    heading = ["class", *map(_words, by_class[labels[0]])]
    rows = (
        [label, *("?" if value is None else value for value in values.values())]
        for label, values in by_class.items()
    )
    html += html_table(heading, rows, "By class", left=1)
    counts = ([label, *row] for label, row in zip(labels, results["confusion_matrix"], strict=True))
    return html + html_table(["actual \\ predicted", *labels], counts, "Confusion matrix", left=1)


def _measures(results: Results) -> dict[str, float | None]:
    totals = {k: value for k, value in results.items() if not isinstance(value, list | dict)}
    return totals | {f"weighted_{k}": v for k, v in results.get("weighted_average", {}).items()}


def _words(name: str) -> str:
    return name.replace("_", " ")
