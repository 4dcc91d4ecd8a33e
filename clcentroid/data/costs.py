"""Cost matrices: row = actual class, column = predicted class."""

import os
import re

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcentroid.data.columns.values import to_number
from clcentroid.data.io.text import read_text
from clcentroid.errors import ClcentroidError, located, quoted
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
    try:
        matrix = np.array(costs, np.float64)
    except (TypeError, ValueError):
        raise ClcentroidError(f"{source} must be a square of numbers") from None
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        raise ClcentroidError(f"{source} must be a square of numbers")
    if classes is not None and len(matrix) != classes:
        shape = " × ".join(map(str, matrix.shape))
        raise ClcentroidError(f"{source} is {shape}, but the data has {classes} classes")
    if not np.isfinite(matrix).all():
        raise ClcentroidError(f"{source} must hold finite numbers")
    return matrix


def _parse(text: str, source: str) -> list[list[float]]:
    """Weka's format: the numbers of rows and columns, then the rows. Brackets work too."""
    text = re.sub("%.*", "", text)
    rows = []
    for number, line in enumerate(text.split("\n"), start=1):
        for part in line.split(";"):
            if words := re.findall(r"[^\s,\[\]]+", part):
                rows.append([_number(word, source, number) for word in words])
    if text.lstrip().startswith("["):
        return rows
    if not rows or rows[0] != [len(rows) - 1] * 2:
        raise ClcentroidError(
            f"{source} must begin with the numbers of rows and columns, then have as many rows"
        )
    return rows[1:]


def _number(word: str, source: str, line: int) -> float:
    number = to_number(word)
    if number is None:
        raise located(source, line, f"{quoted(word)} is not a number")
    return number
