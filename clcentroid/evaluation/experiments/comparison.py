"""The results of an experiment, and their report as text, Markdown, LaTeX, CSV or HTML."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.io.saving import write_csv
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.display import aligned_lines, html_paragraph, html_table
from clcentroid.errors import ClcentroidError, printable
from clcentroid.evaluation.reports import check_choice

# By the kind of class. The first is the main one, and is measured on the training rows too.
SCORES = {
    "nominal": (
        "percent_correct", "kappa", "root_mean_squared_error",
        "weighted_f_measure", "weighted_area_under_roc",
    ),
    "numeric": (
        "root_mean_squared_error", "mean_absolute_error", "correlation_coefficient",
        "relative_absolute_error", "root_relative_squared_error",
    ),
}  # fmt: skip
TESTS = {"corrected": "corrected resampled t-test", "paired": "paired t-test"}

Grid = list[list[str]]
Record = dict[str, Any]

_COSTS = "training_seconds", "testing_seconds", "model_bytes", "training_rows", "test_rows"
# How the measures end that get more decimals.
_FINE = "kappa", "coefficient", "error", "measure", "roc", "seconds", "deviance", "loss", "ratio"
_MOST_NOTES = 20  # in a notebook
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
_LATEX |= {"[": "{[}", "*": "{*}"}  # after \\ these two would be read as its arguments
_LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


@dataclass(frozen=True)
class Result:
    """Of one run. `run` and `fold` count from 1. A failed run has an `error` and no measures."""

    data: str
    classifier: str
    run: int
    fold: int
    measures: dict[str, float] = field(default_factory=dict)
    error: str | None = None


def p_value(differences: Floats, test_to_training: float = 0) -> float:
    """Of the two-sided paired t-test; NaN for fewer than two differences.

    Runs on one data set share rows, so the plain test finds too many differences. Nadeau and
    Bengio correct it with the ratio of test rows to training rows.
    """
    from scipy.special import stdtr

    runs = len(differences)
    if runs < 2:
        return math.nan
    variance = np.var(differences, ddof=1) * (1 / runs + test_to_training)
    if variance == 0:
        return 0.0 if differences.any() else 1.0
    return float(2 * stdtr(runs - 1, -abs(differences.mean()) / np.sqrt(variance)))


class Comparison:
    """What `compare` returns. `results` has every run, in the order of data and classifiers."""

    def __init__(self, results: Iterable[Result], repeats_splits: bool = False) -> None:
        self._repeats_splits = repeats_splits
        self.results = list(results)
        self.data_sets = list(dict.fromkeys(result.data for result in self.results))
        self.classifiers = list(dict.fromkeys(result.classifier for result in self.results))
        self._cells = defaultdict[tuple[str, str], list[Result]](list)
        for run in self.results:
            self._cells[run.data, run.classifier].append(run)
        # The kind of a data set's class is told from the measures, as a store keeps nothing else.
        pairs = product(self.results, SCORES)
        self._kinds = {run.data: k for run, k in pairs if run.measures.keys() >= {*SCORES[k]}}
        kinds = [kind for kind in SCORES if kind in self._kinds.values()] or ["nominal"]
        self._main_measures = [SCORES[kind][0] for kind in kinds]
        standard = (n for k in kinds for n in (*SCORES[k], f"training_{SCORES[k][0]}", *_COSTS))
        present = (name for result in self.results for name in result.measures)
        self.measures = list(dict.fromkeys([*standard, *present]))

    def scores(self, data: str, classifier: str, measure: str | None = None) -> Floats:
        """One for each run and fold; NaN where it failed, or has no such measure.

        The usual measure is percent_correct, or root_mean_squared_error for a numeric class.
        """
        check_choice(data, self.data_sets, "data set")
        check_choice(classifier, self.classifiers, "classifier")
        if measure is None:
            measure = SCORES[self._kinds[data]][0] if data in self._kinds else self.measures[0]
        check_choice(measure, self.measures, "measure")
        return np.array([r.measures.get(measure, math.nan) for r in self._cells[data, classifier]])

    def p_value(
        self,
        data: str,
        classifier: str,
        baseline: str,
        measure: str | None = None,
        test: str = "corrected",
    ) -> float:
        """On the splits where both have a score. `test` is "corrected" or "paired"."""
        check_choice(test, TESTS, "test")
        differences = self.scores(data, classifier, measure) - self.scores(data, baseline, measure)
        both = ~np.isnan(differences)
        tested = self.scores(data, baseline, "test_rows")[both].sum()
        trained = self.scores(data, baseline, "training_rows")[both].sum()
        differences = differences[both]
        if self._repeats_splits:  # so more runs are no more evidence
            folds = np.array([result.fold for result in self._cells[data, baseline]])[both]
            differences = np.array([differences[folds == fold].mean() for fold in np.unique(folds)])
        return p_value(differences, tested / trained if trained and test != "paired" else 0)

    def report(
        self,
        format: str = "text",
        *,
        measures: Sequence[str] | None = None,
        baseline: str | None = None,
        test: str = "corrected",
        significance: float = 0.05,
    ) -> str:
        """As text, markdown, csv or latex. The baseline is the first classifier unless named."""
        check_report(format, test, significance)
        baseline = self.classifiers[0] if baseline is None else baseline
        cells = self._summary(measures, baseline, test, significance)
        if format == "csv":
            write_csv([table_of(cells)], stream := io.BytesIO())
            return stream.getvalue().decode()
        grids, notes = self._layout(cells, baseline, test, significance)
        escape, lines = _FORMATS[format]
        blocks = ["\n".join(lines([list(map(escape, row)) for row in grid])) for grid in grids]
        footer = ("\n" if format == "text" else "\n\n").join(map(escape, notes))
        return "\n\n".join(filter(None, [*blocks, footer])) + "\n"

    def to_frame(self, part: str = "runs") -> Any:
        """As a pandas frame: all "runs", or the "summary" of each measure against the baseline."""
        check_choice(part, ("runs", "summary"), "part")
        if part == "runs":
            return self.to_instances().to_frame().astype({"run": int, "fold": int})
        table = table_of(self._summary(self.measures, self.classifiers[0]))
        return table.to_frame().astype({"runs": int, "failed": int})

    def to_instances(self) -> Instances:
        """A row for each run and fold, to save or to analyse elsewhere."""
        return table_of(self._records())

    def __str__(self) -> str:
        return self.report()

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """What an older pickle lacks follows from its results."""
        vars(self).update(vars(Comparison(fields["results"])) | fields)

    def _repr_html_(self) -> str:
        grids, notes = self._layout(self._summary(None, self.classifiers[0]), self.classifiers[0])
        tables = [html_table(grid[0], grid[1:], left=1) for grid in grids]
        return "".join([*tables, *map(html_paragraph, notes[:_MOST_NOTES])])

    def _records(self) -> list[Record]:
        return [
            {"data": run.data, "classifier": run.classifier, "run": run.run, "fold": run.fold}
            | {name: run.measures.get(name, math.nan) for name in self.measures}
            | {"error": run.error}
            for run in self.results
        ]

    def _summary(
        self, given: Sequence[str] | None, base: str, test: str = "corrected", level: float = 0.05
    ) -> list[Record]:
        """A cell for each measure, data set and classifier. Its keys are the columns of the CSV."""
        usual, cells = [*self._main_measures, "training_seconds", "model_bytes"], []
        measures = dict.fromkeys(np.ravel([] if given is None else given).tolist() or usual)
        for measure, data, name in product(measures, self.data_sets, self.classifiers):
            scores = self.scores(data, name, measure)
            known = scores[~np.isnan(scores)]
            errors = [run.error for run in self._cells[data, name] if run.error is not None]
            p = math.nan if name == base else self.p_value(data, name, base, measure, test)
            mark = "v" if np.nansum(scores - self.scores(data, base, measure)) > 0 else "*"
            cell: Record = {"measure": measure, "data": data, "classifier": name}
            cell |= {"runs": len(scores), "failed": len(errors)}
            cell["mean"] = known.mean() if len(known) else math.nan
            cell["deviation"] = known.std(ddof=1) if len(known) > 1 else math.nan
            cell |= {"p_value": p, "mark": mark if p < level else None}
            cells.append(cell | {"error": errors[0] if errors else None})
        return cells

    def _layout(
        self, cells: list[Record], base: str, test: str = "corrected", level: float = 0.05
    ) -> tuple[list[Grid], list[str]]:
        """A grid for each measure, with a heading and the count of marks; and the notes below."""
        names, grids, notes = self.classifiers, [], []
        errors = list(dict.fromkeys(cell["error"] for cell in cells if cell["error"] is not None))
        for block in np.array(cells).reshape(-1, len(self.data_sets), len(names)):
            grid = [[block[0, 0]["measure"], *names]]
            grid += [[row[0]["data"], *(_cell_text(cell, errors) for cell in row)] for row in block]
            tally = ["(v/ /*)"]
            for name, column in zip(names, block.T, strict=True):
                marks = [cell["mark"] for cell in column if not math.isnan(cell["mean"])]
                counts = "/".join(str(marks.count(mark)) for mark in ("v", None, "*"))
                tally.append("" if name == base else f"({counts})")
            grids.append([*grid, tally] if len(names) > 1 else grid)
        if len(names) > 1:
            notes.append(f"v: higher, *: lower than {base} ({TESTS[test]}, p < {level:g})")
            if any(cell["measure"].endswith("_error") for cell in cells):
                notes.append("For an error, lower is better.")
        return grids, notes + [f"[{number}] {error}" for number, error in enumerate(errors, 1)]


def check_report(format: str, test: str, significance: float) -> None:
    check_choice(format, [*_FORMATS, "csv"], "format")
    check_choice(test, TESTS, "test")
    if not (isinstance(significance, float) and 0 < significance < 1):
        raise ClcentroidError(f"the significance must be above 0 and below 1, not {significance!r}")


def table_of(records: list[Record]) -> Instances:
    """Records with the same keys, whose values are numbers, or text and None."""
    texts = [name for name, value in records[0].items() if not isinstance(value, int | float)]
    return result_table("experiment", {n: [one[n] for one in records] for n in records[0]}, texts)


def _cell_text(cell: Record, errors: list[str]) -> str:
    ending = cell["measure"].rpartition("_")[2]
    form = ".0f" if ending in ("bytes", "rows") else ".3f" if ending in _FINE else ".2f"
    if ending == "error" and 0 < cell["mean"] < 0.01:
        form = ".2e"  # it is in the class's units, however small
    numbers = [f"{n:{form}}" for n in (cell["mean"], cell["deviation"]) if not math.isnan(n)]
    parts = [" ± ".join(numbers), cell["mark"]]
    if cell["failed"]:
        share = f"{cell['failed']} of {cell['runs']} " if cell["failed"] < cell["runs"] else ""
        parts.append(f"{share}failed [{errors.index(cell['error']) + 1}]")
    return " ".join(filter(None, parts)) or "-"


def _text_lines(grid: Grid) -> list[str]:
    """The marks stand to the right of the figures' column."""
    rows = [[row[0], *(c if c[-2:] in (" v", " *") else f"{c}  " for c in row[1:])] for row in grid]
    lines = [line.rstrip() for line in aligned_lines(rows, left=1)]
    return [lines[0], "-" * max(map(len, lines)), *lines[1:]]


def _markdown_lines(grid: Grid) -> list[str]:
    heading, *rows = (f"| {' | '.join(row)} |" for row in grid)
    return [heading, "|---" + "|--:" * (len(grid[0]) - 1) + "|", *rows]


def _latex_lines(grid: Grid) -> list[str]:
    heading, *rows = (" & ".join(row) + r" \\" for row in grid)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}"
    return [begin, r"\hline", heading, r"\hline", *rows, r"\hline", r"\end{tabular}"]


def _plain(text: str) -> str:
    return printable(re.sub(r"[\t\n\r]", " ", text))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _plain(text))


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _plain(text).translate(str.maketrans(_LATEX)))


_FORMATS = {  # how to escape a cell or a note, and how to write a grid
    "text": (_plain, _text_lines),
    "markdown": (_markdown, _markdown_lines),
    "latex": (_latex, _latex_lines),
}
