"""The results of an experiment, and their report as text, Markdown, LaTeX, CSV or HTML."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, product
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.io.saving import write_csv
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.display import aligned_lines, html_paragraph, html_table
from clcentroid.errors import ClcentroidError, listed, printable, quoted, suggestion
from clcentroid.evaluation.experiments.runs import SCORES, Result

TESTS = {"corrected": "corrected resampled t-test", "paired": "paired t-test"}
FORMATS = "text", "markdown", "csv", "latex"

Grid = list[list[str]]

_COSTS = "training_seconds", "testing_seconds", "model_bytes", "training_rows", "test_rows"
# How the measures end that get more decimals.
_FINE = "kappa", "coefficient", "error", "measure", "roc", "seconds", "deviance", "loss", "ratio"
_MOST_NOTES = 20  # in a notebook
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "[": "{[}",  # after \\ these two would be read as its arguments
    "*": "{*}",
}


class _Cell(NamedTuple):
    """One measure of one classifier on one data set. The fields are the columns of the CSV."""

    measure: str
    data: str
    classifier: str
    runs: int
    failed: int
    mean: float
    deviation: float
    p_value: float
    mark: str | None  # as in Weka: v is significantly higher than the baseline, and * lower
    error: str | None  # of the first run that failed

    def text(self, errors: list[str]) -> str:
        ending = self.measure.rpartition("_")[2]
        form = ".0f" if ending in ("bytes", "rows") else ".3f" if ending in _FINE else ".2f"
        if ending == "error" and 0 < self.mean < 0.01:
            form = ".2e"  # it is in the class's units, however small
        numbers = [f"{n:{form}}" for n in (self.mean, self.deviation) if not math.isnan(n)]
        parts = [" ± ".join(numbers), self.mark]
        if self.error is not None:
            share = f"{self.failed} of {self.runs} " if self.failed < self.runs else ""
            parts.append(f"{share}failed [{errors.index(self.error) + 1}]")
        return " ".join(filter(None, parts)) or "-"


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
        present = (name for result in self.results for name in result.measures)
        self._kinds = {r.data: kind for r in self.results if (kind := r.class_kind)}
        kinds = [kind for kind in SCORES if kind in self._kinds.values()] or ["nominal"]
        self._main_measures = [SCORES[kind][0] for kind in kinds]
        standard = (n for k in kinds for n in (*SCORES[k], f"training_{SCORES[k][0]}", *_COSTS))
        self.measures = list(dict.fromkeys([*standard, *present]))
        self._cells = defaultdict[tuple[str, str], list[Result]](list)
        for result in self.results:
            self._cells[result.data, result.classifier].append(result)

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
        tested, trained = (
            self.scores(data, baseline, rows)[both].sum() for rows in ("test_rows", "training_rows")
        )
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
            write_csv([_table([cell._asdict() for cell in cells])], stream := io.BytesIO())
            return stream.getvalue().decode()
        grids, notes = _layout(cells, baseline, test, significance)
        if format == "text":
            blocks = [*map(_text_lines, grids), list(map(_one_line, notes))]
        else:
            escape, lines = _MARKUP[format]
            blocks = [lines([list(map(escape, row)) for row in grid]) for grid in grids]
            blocks += ([escape(note)] for note in notes)
        return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"

    def to_frame(self, part: str = "runs") -> Any:
        """As a pandas frame: all "runs", or the "summary" of each measure against the baseline."""
        check_choice(part, ("runs", "summary"), "part")
        if part == "runs":
            return self.to_instances().to_frame().astype({"run": int, "fold": int})
        table = _table([cell._asdict() for cell in self._summary(self.measures)])
        return table.to_frame().astype({"runs": int, "failed": int})

    def to_instances(self) -> Instances:
        """A row for each run and fold, to save or to analyse elsewhere."""
        return _table([
            {"data": r.data, "classifier": r.classifier, "run": r.run, "fold": r.fold}
            | {name: r.measures.get(name, math.nan) for name in self.measures}
            | {"error": r.error}
            for r in self.results
        ])  # fmt: skip

    def __str__(self) -> str:
        return self.report()

    def __setstate__(self, fields: dict[str, Any]) -> None:
        """What an older pickle lacks follows from its results."""
        vars(self).update(vars(Comparison(fields["results"])) | fields)

    def _repr_html_(self) -> str:
        grids, notes = _layout(self._summary(), self.classifiers[0])
        tables = [html_table(grid[0], grid[1:], left=1) for grid in grids]
        return "".join([*tables, *map(html_paragraph, notes[:_MOST_NOTES])])

    def _summary(
        self,
        measures: Sequence[str] | None = None,
        baseline: str | None = None,
        test: str = "corrected",
        level: float = 0.05,
    ) -> list[_Cell]:
        base = self.classifiers[0] if baseline is None else baseline
        if measures is None:
            measures = [*self._main_measures, "training_seconds", "model_bytes"]
        distinct = dict.fromkeys([measures] if isinstance(measures, str) else measures)
        cells = []
        for measure, data, name in product(distinct, self.data_sets, self.classifiers):
            scores, runs = self.scores(data, name, measure), self._cells[data, name]
            known = scores[~np.isnan(scores)]
            errors = [run.error for run in runs if run.error is not None]
            p = math.nan if name == base else self.p_value(data, name, base, measure, test)
            is_higher = np.nansum(scores - self.scores(data, base, measure)) > 0
            cells.append(_Cell(
                measure, data, name, len(runs), len(errors),
                mean=float(known.mean()) if len(known) else math.nan,
                deviation=float(known.std(ddof=1)) if len(known) > 1 else math.nan,
                p_value=p,
                mark=("v" if is_higher else "*") if p < level else None,
                error=errors[0] if errors else None,
            ))  # fmt: skip
        return cells


def check_report(format: str, test: str, significance: float) -> None:
    check_choice(format, FORMATS, "format")
    check_choice(test, TESTS, "test")
    if not 0 < significance < 1:
        raise ClcentroidError(f"the significance must be above 0 and below 1, not {significance:g}")


def check_choice(name: str, known: Iterable[str], kind: str) -> None:
    if name not in (names := list(known)):
        hint = suggestion(str(name), names) or f"; there are {listed(names, 20)}"
        raise ClcentroidError(f"there is no {kind} {quoted(str(name))}{hint}")


def _layout(
    cells: list[_Cell], baseline: str, test: str = "corrected", level: float = 0.05
) -> tuple[list[Grid], list[str]]:
    """A grid for each measure, with a heading and the count of marks; and the notes below them."""
    names = list(dict.fromkeys(cell.classifier for cell in cells))
    errors = list(dict.fromkeys(cell.error for cell in cells if cell.error is not None))
    grids, notes = [], []
    for measure, group in groupby(cells, lambda cell: cell.measure):
        rows = [list(row) for _, row in groupby(group, lambda cell: cell.data)]
        grid = [[measure, *names], *([r[0].data, *(c.text(errors) for c in r)] for r in rows)]
        tally = ["(v/ /*)"]
        for name, column in zip(names, zip(*rows, strict=True), strict=True):
            marks = [cell.mark for cell in column if not math.isnan(cell.mean)]
            counts = "/".join(str(marks.count(mark)) for mark in ("v", None, "*"))
            tally.append("" if name == baseline else f"({counts})")
        grids.append([*grid, tally] if len(names) > 1 else grid)
    if len(names) > 1:
        notes.append(f"v: higher, *: lower than {baseline} ({TESTS[test]}, p < {level:g})")
        if any(cell.measure.endswith("_error") for cell in cells):
            notes.append("For an error, lower is better.")
    return grids, notes + [f"[{number}] {error}" for number, error in enumerate(errors, 1)]


def _text_lines(grid: Grid) -> list[str]:
    rows = [
        [_one_line(first), *(_one_line(c) + "  " * (c[-2:] not in (" v", " *")) for c in cells)]
        for first, *cells in grid
    ]
    lines = [line.rstrip() for line in aligned_lines(rows, left=1)]
    return [lines[0], "-" * max(map(len, lines)), *lines[1:]]


def _markdown_lines(grid: Grid) -> list[str]:
    heading, *rows = (f"| {' | '.join(row)} |" for row in grid)
    return [heading, "|---" + "|--:" * (len(grid[0]) - 1) + "|", *rows]


def _latex_lines(grid: Grid) -> list[str]:
    heading, *rows = (" & ".join(row) + r" \\" for row in grid)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}"
    return [begin, r"\hline", heading, r"\hline", *rows, r"\hline", r"\end{tabular}"]


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _one_line(text))


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(str.maketrans(_LATEX)))


_MARKUP = {"markdown": (_markdown, _markdown_lines), "latex": (_latex, _latex_lines)}


def _one_line(text: str) -> str:
    return printable(re.sub(r"[\t\n\r]", " ", text))


def _table(records: Sequence[Mapping[str, Any]]) -> Instances:
    """Records with the same keys, whose values are numbers, or text and None."""
    texts = [name for name, value in records[0].items() if not isinstance(value, int | float)]
    return result_table("experiment", {n: [one[n] for one in records] for n in records[0]}, texts)
