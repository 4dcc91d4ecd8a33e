"""The results of an experiment, and their summary."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, listed, quoted, suggestion
from clcentroid.evaluation.experiments.formats import (
    FORMATS,
    Cell,
    Summary,
    as_html,
    as_table,
    records_table,
)
from clcentroid.evaluation.experiments.runs import SCORES, Result, standard_measures

TESTS = {"corrected": "corrected resampled t-test", "paired": "paired t-test"}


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
        standard = (name for kind in kinds for name in standard_measures(kind))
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
        differences = self._differences(data, classifier, baseline, measure)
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
        return FORMATS[format](self._summary(measures, baseline, test, significance))

    def to_frame(self, part: str = "runs") -> Any:
        """As a pandas frame: all "runs", or the "summary" of each measure against the baseline."""
        check_choice(part, ("runs", "summary"), "part")
        table = self.to_instances() if part == "runs" else as_table(self._summary(self.measures))
        counts = ("run", "fold") if part == "runs" else ("runs", "failed")
        return table.to_frame().astype(dict.fromkeys(counts, int))

    def to_instances(self) -> Instances:
        """A row for each run and fold, to save or to analyse elsewhere."""
        return records_table([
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
        return as_html(self._summary())

    def _summary(
        self,
        measures: Sequence[str] | None = None,
        baseline: str | None = None,
        test: str = "corrected",
        significance: float = 0.05,
    ) -> Summary:
        base = self.classifiers[0] if baseline is None else baseline
        if measures is None:
            measures = [*self._main_measures, "training_seconds", "model_bytes"]
        cells = {
            (measure, data, name): self._cell(data, name, base, measure, test, significance)
            for measure in ([measures] if isinstance(measures, str) else measures)
            for data in self.data_sets
            for name in self.classifiers
        }
        return Summary(cells, base, f"{TESTS[test]}, p < {significance:g}")

    def _differences(
        self, data: str, classifier: str, baseline: str, measure: str | None
    ) -> Floats:
        return self.scores(data, classifier, measure) - self.scores(data, baseline, measure)

    def _cell(
        self, data: str, name: str, baseline: str, measure: str, test: str, significance: float
    ) -> Cell:
        scores = self.scores(data, name, measure)
        scores = scores[~np.isnan(scores)]
        p = math.nan if name == baseline else self.p_value(data, name, baseline, measure, test)
        mark = ""
        if p < significance:
            mark = "v" if np.nansum(self._differences(data, name, baseline, measure)) > 0 else "*"
        return Cell(
            runs=len(self._cells[data, name]),
            mean=float(scores.mean()) if len(scores) else math.nan,
            deviation=float(scores.std(ddof=1)) if len(scores) > 1 else math.nan,
            p_value=p,
            mark=mark,
            errors=[result.error for result in self._cells[data, name] if result.error is not None],
        )


def check_report(format: str, test: str, significance: float) -> None:
    check_choice(format, FORMATS, "format")
    check_choice(test, TESTS, "test")
    if not 0 < significance < 1:
        raise ClcentroidError(f"the significance must be above 0 and below 1, not {significance:g}")


def check_choice(name: str, known: Iterable[str], kind: str) -> None:
    if name not in (names := list(known)):
        hint = suggestion(str(name), names) or f"; there are {listed(names, 20)}"
        raise ClcentroidError(f"there is no {kind} {quoted(str(name))}{hint}")
