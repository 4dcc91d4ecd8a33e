"""Cost matrices (row = actual class, column = predicted class), and the weights of classes."""

import csv
import os
import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcentroid.arrays import sum_by
from clcentroid.data.columns.conversion import label_positions
from clcentroid.data.columns.values import to_number
from clcentroid.data.io.text import read_text
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, listed, located, quoted
from clcentroid.files import PathLike

Costs = NDArray[np.float64]


def cost_matrix(costs: ArrayLike | PathLike, classes: int | None = None) -> Costs:
    """From an array, a file, or text in brackets such as "[0 1; 5 0]"."""
    source = "the cost matrix"
    if isinstance(costs, str) and costs.lstrip().startswith("["):
        costs = _parse(costs, source)
    elif isinstance(costs, str | os.PathLike):
        source = f"the cost matrix in {costs}"
        costs = _parse(read_text(costs), str(costs))
    matrix: Costs = np.empty(0)
    with suppress(TypeError, ValueError):
        matrix = np.array(costs, np.float64)
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        raise ClcentroidError(f"{source} must be a square of numbers")
    if classes is not None and len(matrix) != classes:
        shape = " × ".join(map(str, matrix.shape))
        raise ClcentroidError(f"{source} is {shape}, but the data has {classes} classes")
    if not np.isfinite(matrix).all():
        raise ClcentroidError(f"{source} must hold finite numbers")
    return matrix


def named_values(text: str) -> list[tuple[str | None, str]]:
    """Of text such as a=1,b=2. An item that has a comma is quoted, as in CSV."""
    items = [item for row in csv.reader([text], skipinitialspace=True) for item in row if item]
    parts = (item.rpartition("=") for item in items)
    return [(name.strip() if equals else None, value.strip()) for name, equals, value in parts]


def class_weights(text: str, data: Instances) -> Costs | None:
    """Of each class, from "balanced" or from text such as yes=5. None if all weigh the same."""
    labels = data.class_attribute.values
    sizes = sum_by(data.classes, data.weights, data.num_classes)
    weights = sizes.mean() / np.where(sizes, sizes, 1)
    if text != "balanced":
        names, values = np.array(named_values(text), str).T.tolist()
        codes = np.array(label_positions(names, labels))
        known = codes[codes >= 0]
        # As in scikit-learn, a fold may lack a class, if all that it has are named.
        if len(known) < min(len(codes), len(labels)):
            unknown, classes = quoted(names[codes.argmin()]), listed(labels)
            raise ClcentroidError(f"class_weight names {unknown}, but the classes are {classes}")
        if len({*known}) < len(known):
            raise ClcentroidError("class_weight names a class twice")
        weights = np.ones(len(labels))
        weights[known] = np.array(values, np.float64)[codes >= 0]
    return weights if np.ptp(weights[sizes > 0]) else None


def _parse(text: str, source: str) -> list[Any]:
    """Weka's format: the numbers of rows and columns, then the rows. Brackets work too."""
    text = re.sub("%.*", "", text)
    rows = []
    for number, line in enumerate(text.split("\n"), start=1):
        for part in line.split(";"):
            words = re.findall(r"[^\s,\[\]]+", part)
            if None in (row := list(map(to_number, words))):
                raise located(source, number, f"{quoted(words[row.index(None)])} is not a number")
            if row:
                rows.append(row)
    if text.lstrip().startswith("["):
        return rows
    if not rows or rows[0] != [len(rows) - 1] * 2:
        raise ClcentroidError(
            f"{source} must begin with the numbers of rows and columns, then have as many rows"
        )
    return rows[1:]
