"""An evaluation's results as pandas frames, and as HTML for a notebook."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.interop.display import frame_of, pandas
from clcentroid.display import html_table
from clcentroid.evaluation.scores import NumericPredictions, Predictions

Results = Mapping[str, Any]  # what Evaluation.to_dict gives


def measures_frame(results: Results) -> Any:
    """One row, so that those of several evaluations can be stacked."""
    return pandas().DataFrame([_measures(results)], dtype=float)


def classes_frame(results: Results) -> Any:
    frame = pandas().DataFrame.from_dict(results["by_class"], orient="index", dtype=float)
    return frame.rename_axis("class").assign(rows=np.sum(results["confusion_matrix"], axis=1))


def confusion_frame(results: Results) -> Any:
    labels = results["labels"]
    frame = pandas().DataFrame(results["confusion_matrix"], labels, labels)
    return frame.rename_axis(index="actual", columns="predicted")


def predictions_frame(folds: list[Predictions | NumericPredictions], target: Attribute) -> Any:
    """Indexed by the rows' positions in the tested data, so that the two can be joined."""

    def pooled(field: str) -> Any:
        return np.concatenate([getattr(fold, field) for fold in folds])

    names = ["actual", "predicted"]
    attributes = [Attribute(name, target.type, target.values) for name in names]
    attributes += [Attribute(f"p_{label}") for label in target.values]
    shares = pooled("distributions").T if target.is_nominal else []
    frame = frame_of(attributes, [*map(pooled, names), *shares])
    numbers = np.repeat(np.arange(len(folds)) + 1, [len(fold.rows) for fold in folds])
    frame = frame.assign(weight=pooled("weights"), fold=numbers).set_axis(pooled("rows"))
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
