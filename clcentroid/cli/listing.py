"""Weka's row-by-row listing of predictions, which `evaluate` prints in place of its report."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clcentroid.arrays import Ints
from clcentroid.core.capabilities import require_nominal_class
from clcentroid.core.flags import Arguments, Flag, parse, split
from clcentroid.data.columns import values
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.values import quote, to_number, trimmed
from clcentroid.data.io.saving import text_fields
from clcentroid.data.io.verbatim import CopiedColumns
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.names import attribute_range
from clcentroid.errors import ClcentroidError, printable, quoted
from clcentroid.evaluation.evaluation import Evaluation
from clcentroid.evaluation.scores import NumericPredictions, Predictions
from clcentroid.files import atomic_write

PREDICTIONS = Flag("-p --predictions", "RANGE", "list predictions, with these attributes (0: none)")
DISTRIBUTION = Flag("-distribution --distribution", None, "with -p, the probability of every class")
CLASSIFICATIONS = Flag(
    "-classifications --classifications",
    '"FORMAT ..."',
    "like -p. FORMAT is PlainText or CSV, then any of -p RANGE, -distribution, -decimals N, "
    "-file FILE, -suppress and, for CSV, -use-tab",
)

_DECIMALS = Flag("-decimals", "N", "decimals of a probability or a predicted number", int)
_FILE = Flag("-file", "FILE", "also write to this file")
_SUPPRESS = Flag("-suppress", None, "write only to the file")
_TAB = Flag("-use-tab", None, "separate with tabs")
_WEKA_PACKAGE = "weka.classifiers.evaluation.output.prediction"


class Listing:
    def __init__(self, arguments: Arguments) -> None:
        self.separator = None  # of CSV
        if CLASSIFICATIONS in arguments:
            arguments, self.separator = _parsed(arguments[CLASSIFICATIONS])
        self.decimals = arguments.get(_DECIMALS, 3)
        if not 0 <= self.decimals <= 50:
            raise ClcentroidError(f"-decimals must be from 0 to 50, not {self.decimals}")
        self.width = 0 if self.separator else 7 + self.decimals
        self.distribution = DISTRIBUTION in arguments
        self.file = arguments.get(_FILE)
        self.suppress = bool(self.file) and _SUPPRESS in arguments
        self.attributes = arguments.get(PREDICTIONS, "0")  # a range, to show beside each row
        self.copied = CopiedColumns(self.attributes)  # for the reader of the tested rows

    def shown(self, data: Instances, header: Instances) -> list[int]:
        """The places of the attributes. It also refuses what does not suit the class."""
        places = attribute_range(self.attributes, names := data.attribute_names(), data.source)
        if self.distribution:
            require_nominal_class(header, DISTRIBUTION.name)
        return [place for place in places if names[place] != header.class_attribute.name]

    def write(self, evaluation: Evaluation, where: str, data: Instances) -> None:
        lines = self._lines(evaluation, self.copied.as_listed(data))
        text = "\n".join(lines if self.separator else map(printable, lines)) + "\n\n"
        if self.file:
            with atomic_write(self.file) as stream:
                stream.write(text.encode())
        print(f"\n\n=== Predictions {where} ===\n", flush=True)
        if self.suppress or not self.separator:
            sys.stdout.write("\n" if self.suppress else text)
        else:
            sys.stdout.buffer.write(text.encode())  # CSV is data, and stays exact

    def _lines(self, evaluation: Evaluation, data: Instances) -> Iterator[str]:
        """The rows of each fold are numbered from 1, as in Weka."""
        target, shown = evaluation.header.class_attribute, self.shown(data, evaluation.header)
        yield self._heading([data.attributes[place].name for place in shown], target)
        for fold in evaluation.folds:
            columns = self._labels(fold, target) if target.is_nominal else self._numbers(fold)
            copies = [_values(data.attributes[i], data.columns[i][fold.rows]) for i in shown]
            for number, cells in enumerate(zip(*columns, *copies, strict=True), 1):
                own, extras = cells[: len(columns)], cells[len(columns) :]
                if self.separator:
                    yield self.separator.join([str(number), *own, *map(self._field, extras)])
                else:
                    yield " ".join([f"{number:9}", *own, _bracketed(extras)])

    def _heading(self, names: list[str], target: Attribute) -> str:
        last = "distribution" if self.distribution else "prediction"
        if self.separator is None:
            end = f"error {last}" if target.is_nominal else "     error"
            return f"    inst#     actual  predicted {end} {_bracketed(names)}".rstrip()
        titles = ["inst#", "actual", "predicted", "error"]
        if target.is_nominal:
            titles += [last, *[""] * (target.num_values - 1) * self.distribution]
        return self.separator.join([*titles, *map(self._field, names)])

    def _numbers(self, fold: NumericPredictions) -> list[Iterable[str]]:
        def text(number: float) -> str:
            if np.isnan(number):
                return "?".rjust(self.width)
            if self.separator:
                return trimmed(number, self.decimals)
            return values.aligned(number, self.width, self.decimals)

        columns = fold.actual, fold.predicted, fold.predicted - fold.actual
        return [_each_distinct(text, np.asarray(column, np.float64)) for column in columns]

    def _labels(self, fold: Predictions, target: Attribute) -> list[Iterable[str]]:
        def padded(texts: list[str], codes: Ints) -> Iterable[str]:
            return np.array([self._field(text).rjust(self.width) for text in texts], object)[codes]

        actual, predicted, numbered = fold.actual, fold.predicted, list(enumerate(target.values, 1))
        is_wrong = (actual >= 0) & (predicted >= 0) & (actual != predicted)
        chosen = np.arange(len(actual)), predicted
        number = partial(trimmed, decimals=self.decimals)
        if self.distribution:
            shares = _each_distinct(number, fold.distributions)
            shares[chosen] = "*" + shares[chosen]
        else:
            shares = _each_distinct(number, fold.distributions[chosen][:, None])
        shares[predicted < 0] = "?"
        return [
            padded([*(f"{n}:{quote(label)}" for n, label in numbered), "1:?"], actual),
            padded([*(f"{n}:{label}" for n, label in numbered), "?"], predicted),
            [("+" if wrong else "").center(0 if self.separator else 5) for wrong in is_wrong],
            map((self.separator or ",").join, shares.tolist()),
        ]

    def _field(self, text: str) -> str:
        """Weka's CSV lets text break out of its field, or be a formula. Other text is as there."""
        is_risky = self.separator and re.search(f"[{self.separator}\\r\\n]|^[^\\w?]", text)
        return _guarded(text) if is_risky and to_number(text) is None else text


def _parsed(value: str) -> tuple[Arguments, str | None]:
    """The flags within that of -classifications, and the separator if the format is CSV."""
    name, *words = split(value)
    form = name.removeprefix(_WEKA_PACKAGE).lstrip(".").lower()
    if form not in ("plaintext", "csv"):
        raise ClcentroidError(f"-classifications offers PlainText and CSV, not {quoted(name, 99)}")
    flags = [PREDICTIONS, DISTRIBUTION, _DECIMALS, _FILE, _SUPPRESS, *[_TAB] * (form == "csv")]
    arguments = parse(words, flags, f"-classifications {name}")
    if arguments.names:
        raise ClcentroidError(f"-classifications: unexpected {quoted(arguments.names[0])}")
    return arguments, None if form != "csv" else "\t" if _TAB in arguments else ","


def _bracketed(texts: Sequence[str]) -> str:
    return f"({','.join(texts)})" if texts else ""


@lru_cache(maxsize=4096)
def _guarded(text: str) -> str:
    return str(text_fields(pa.array([text]))[0])


def _values(attribute: Attribute, column: NDArray[Any]) -> Iterable[str]:
    if attribute.type == "numeric":
        return _each_distinct(lambda value: "?" if np.isnan(value) else trimmed(value, 6), column)
    texts = values.map_distinct(quote, values.format_column(attribute, column))
    return list(texts.fill_null("?").to_pylist())


def _each_distinct(convert: Callable[[float], str], numbers: NDArray[Any]) -> NDArray[Any]:
    distinct, positions = np.unique(numbers.view(np.int64), return_inverse=True)  # 0 is not -0
    texts = np.array(list(map(convert, distinct.view(np.float64).tolist())), object)
    return texts.take(positions)
