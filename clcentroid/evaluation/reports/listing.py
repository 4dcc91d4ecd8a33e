"""Weka's row-by-row listing of predictions, as plain text or CSV."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.values import (
    aligned,
    format_column,
    map_distinct,
    quote,
    to_number,
    trimmed,
)
from clcentroid.data.io.csv.writer import text_fields
from clcentroid.data.table.instances import Instances
from clcentroid.errors import printable
from clcentroid.evaluation.scores import NumericPredictions, Predictions

Texts = NDArray[np.object_]
Values = Sequence[str] | Texts  # of one attribute


@dataclass(frozen=True)
class Listing:
    separator: str | None = None  # None for plain text
    attributes: Sequence[int] = ()  # of the tested data, to show beside each row
    distribution: bool = False
    decimals: int = 3

    def text(
        self, folds: Sequence[Predictions | NumericPredictions], data: Instances, target: Attribute
    ) -> str:
        """The rows of each fold are numbered from 1, as in Weka."""
        shown = [index for index in self.attributes if data.attributes[index].name != target.name]
        names = [data.attributes[index].name for index in shown]
        lines = [self._heading(names, target)]
        for fold in folds:
            values = [_values(data.attributes[i], data.columns[i][fold.rows]) for i in shown]
            if isinstance(fold, NumericPredictions):
                lines += self._numeric_lines(fold, values)
            else:
                lines += self._lines(fold, values, target)
        return "".join(line + "\n" for line in (lines if self.separator else map(printable, lines)))

    def _heading(self, names: list[str], target: Attribute) -> str:
        last = "distribution" if self.distribution else "prediction"
        if self.separator is None:
            end = f"error {last}" if target.is_nominal else "     error"
            return f"    inst#     actual  predicted {end} {_bracketed(names)}".rstrip()
        titles = ["inst#", "actual", "predicted", "error"]
        if target.is_nominal:
            titles += [last, *[""] * (target.num_values - 1) * self.distribution]
        return self.separator.join([*titles, *map(self._field, names)])

    def _numeric_lines(self, fold: NumericPredictions, values: list[Values]) -> Iterator[str]:
        width = 7 + self.decimals if self.separator is None else 0

        def text(number: float) -> str:
            if np.isnan(number):
                return "?".rjust(width)
            return (
                aligned(number, width, self.decimals) if width else trimmed(number, self.decimals)
            )

        numbers = np.column_stack([fold.actual, fold.predicted, fold.predicted - fold.actual])
        for row, texts in enumerate(_each_distinct(text, numbers).tolist()):
            extras = [column[row] for column in values]
            if self.separator is None:
                yield f"{row + 1:9} {' '.join(texts)} {_bracketed(extras)}"
            else:
                yield self.separator.join([str(row + 1), *texts, *map(self._field, extras)])

    def _lines(self, fold: Predictions, values: list[Values], target: Attribute) -> Iterator[str]:
        predicted, numbered = fold.predicted, list(enumerate(target.values, start=1))
        actual_texts = [*(self._field(f"{n}:{quote(label)}") for n, label in numbered), "1:?"]
        predicted_texts = [*(self._field(f"{n}:{label}") for n, label in numbered), "?"]
        wrong = (fold.actual >= 0) & (predicted >= 0) & (fold.actual != predicted)
        width = 7 + self.decimals
        for row, shares in enumerate(self._probabilities(fold).tolist()):
            actual, said = actual_texts[fold.actual[row]], predicted_texts[predicted[row]]
            mark, extras = "+" if wrong[row] else "", [column[row] for column in values]
            if self.separator is None:
                start = f"{row + 1:9} {actual:>{width}} {said:>{width}} {mark:^5}"
                yield f"{start} {','.join(shares)} {_bracketed(extras)}"
            else:
                fields = [str(row + 1), actual, said, mark, *shares, *map(self._field, extras)]
                yield self.separator.join(fields)

    def _probabilities(self, fold: Predictions) -> Texts:
        rows, predicted = np.arange(len(fold.rows)), fold.predicted
        number = partial(trimmed, decimals=self.decimals)
        if self.distribution:
            texts = _each_distinct(number, fold.distributions)
            texts[rows, predicted] = "*" + texts[rows, predicted]
        else:
            texts = _each_distinct(number, fold.distributions[rows, predicted, None])
        texts[predicted < 0] = "?"
        return texts

    def _field(self, text: str) -> str:
        """Weka's CSV lets text break out of its field, or be a formula. Other text is as there."""
        is_risky = self.separator and re.search(f"[{self.separator}\\r\\n]|^[^\\w?]", text)
        return _guarded(text) if is_risky and to_number(text) is None else text


def _bracketed(texts: list[str]) -> str:
    return f"({','.join(texts)})" if texts else ""


@lru_cache(maxsize=4096)
def _guarded(text: str) -> str:
    return str(text_fields(pa.array([text]))[0])


def _values(attribute: Attribute, column: NDArray[Any]) -> Values:
    if attribute.type == "numeric":
        return _each_distinct(lambda value: "?" if np.isnan(value) else trimmed(value, 6), column)
    return list(map_distinct(quote, format_column(attribute, column)).fill_null("?").to_pylist())


def _each_distinct(convert: Callable[[float], str], numbers: NDArray[Any]) -> Texts:
    distinct, positions = np.unique(numbers.view(np.int64), return_inverse=True)  # 0 is not -0
    texts = np.array(list(map(convert, distinct.view(np.float64).tolist())), object)
    return texts.take(positions)
