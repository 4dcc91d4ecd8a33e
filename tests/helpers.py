import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import clcentroid
from clcentroid import Capabilities, Classifier, Option, State

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "arff_data"
WEKA = ROOT / "build" / "weka"
IRIS = EXAMPLES / "iris.arff"
PENGUINS = EXAMPLES / "penguins.arff"
DIABETES = EXAMPLES / "diabetes.arff"

TINY = {"particles": 20, "iterations": 10}
TINY_FLAGS = ["--particles", "20", "--iterations", "10"]

not_on_windows = pytest.mark.skipif(sys.platform == "win32", reason="needs what only POSIX has")


def gcc(*words):
    if sys.platform != "linux" and not shutil.which("gcc"):
        pytest.skip("needs gcc")
    return subprocess.check_output(["gcc", *words], text=True)


def written(text, name="data.arff"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def loaded(text, name="data.arff", **options):
    return clcentroid.load(written(text, name), **options)


def cells(data):
    return [[row.get_string_value(i) for i in range(data.num_attributes)] for row in data]


def segment_lines(model):
    """The words of each segment's first line in a model's text, by its number, in that order."""
    lines = re.findall(r"^ {0,3}(\d+)  (.*)", str(model), re.MULTILINE)
    return {int(number): rest.split() for number, rest in lines}


def file_bytes(model):
    model.save("compared.model")
    return Path("compared.model").read_bytes()


def accuracy(model, data):
    return (model.classify_instances(data) == data.classes).mean()


def assert_same_table(one, other):
    assert one.attributes == other.attributes
    np.testing.assert_array_equal(one.weights, other.weights)
    for attribute, these, those in zip(one.attributes, one.columns, other.columns, strict=True):
        if attribute.type != "relational":
            np.testing.assert_array_equal(these, those)
    assert cells(one) == cells(other)


class Majority(Classifier):
    """Always the class shares of the training data."""

    capabilities = Capabilities(numeric=True, nominal=True, missing_values=True, weights=True)
    smoothing = Option(0.0, "added to each count", flag="-Z", minimum=0)

    def _fit(self, data):
        self.counts = np.bincount(data.classes, data.weights, data.num_classes) + self.smoothing

    def _distributions(self, data):
        return np.tile(self.counts / self.counts.sum(), (len(data), 1))

    def _get_state(self):
        return State(arrays={"counts": self.counts})

    def _set_state(self, state):
        self.counts = state.arrays["counts"]


class Linear(Classifier):
    """Least squares on the numeric attributes: a regressor as a plugin's author would write it."""

    capabilities = Capabilities(
        numeric=True,
        nominal=True,
        missing_values=True,
        weights=True,
        nominal_class=False,
        numeric_class=True,
    )
    slopes = Option(True, "use the attributes; without them it predicts the mean")

    def _fit(self, data):
        points, roots = self._points(data), np.sqrt(data.weights)
        self.mean = np.average(data.classes, weights=data.weights)
        targets = (data.classes - self.mean) * roots
        self.coefficients = np.linalg.lstsq(points * roots[:, None], targets, rcond=None)[0]
        self.errors = np.abs(data.classes - self._predict_numbers(data))

    def _predict_numbers(self, data):
        return self.mean + self._points(data) @ self.coefficients

    def _intervals(self, data, coverage):
        radius = np.quantile(self.errors, coverage)
        return self._predict_numbers(data)[:, None] + [-radius, radius]

    def _points(self, data):
        used = [i for i in data.predictors if self.slopes and data.attributes[i].is_numeric]
        return np.column_stack([np.ones(len(data)), np.nan_to_num(data.to_numpy()[:, used])])

    def _get_state(self):
        arrays = {"coefficients": self.coefficients, "errors": self.errors}
        return State({"mean": self.mean}, arrays)

    def _set_state(self, state):
        self.mean = state.values["mean"]
        self.coefficients, self.errors = state.arrays["coefficients"], state.arrays["errors"]
