"""Each target's export, run for real on a table. Every runner gives labels and probabilities."""

import ctypes
import itertools
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

STRICT_C = ["gcc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]

_numbers = itertools.count()


class Answers(NamedTuple):
    predicted: list  # labels or numbers
    probabilities: np.ndarray | None


def raw_values(rows, name):
    """Numbers with NaN for a missing one, or labels with None."""
    attribute, column = rows.attribute(name), rows.columns[rows.index_of(name)]
    return np.array([*attribute.values, None], object)[column] if attribute.is_nominal else column


def compiled(model, flags=("-O0",), **options):
    name = f"model{next(_numbers)}"  # a library of the same name would not be loaded again
    model.export(f"{name}.c", **options)
    command = [*STRICT_C, *flags, "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so", "-lm"]
    subprocess.run(command, check=True)
    return ctypes.CDLL(str(Path(f"{name}.so").resolve()))


def run_c(model, rows, **options):
    library, header = compiled(model, **options), model.header
    library.model_label_value.restype = ctypes.c_double
    values = np.empty((len(rows), len(header.predictors)))
    for place, attribute in enumerate(map(header.attribute, header.predictors)):
        column = raw_values(rows, attribute.name)
        if attribute.is_nominal:
            texts = [None if label is None else label.encode() for label in column]
            column = [library.model_label_value(place, text) for text in texts]
        values[:, place] = column
    if header.class_attribute.is_numeric:
        library.model_predict.restype = ctypes.c_double
        return Answers([library.model_predict(row.ctypes) for row in values], None)
    library.model_class_name.restype = ctypes.c_char_p
    shares = np.empty((len(rows), header.num_classes))
    codes = [library.model_predict(r.ctypes, s.ctypes) for r, s in zip(values, shares, strict=True)]
    return Answers([library.model_class_name(code).decode() for code in codes], shares)
