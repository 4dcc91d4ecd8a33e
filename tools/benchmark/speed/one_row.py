"""One row at a time, against LightGBM's booster on a prepared array.

The first table is made up, with 20 numeric attributes. `--data` adds the everyday tables that have
about as many.
"""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import lightgbm
import numpy as np
from sklearn.datasets import make_classification

from clcentroid import Classifier, Instances
from tools.benchmark.common import Setup, alternating, first_split, print_header, print_row
from tools.benchmark.quality.everyday import SET_ASIDE, tables
from tools.benchmark.speed.boosted_trees import as_frame

_ROWS, _ROUNDS = 500, 30
_ATTRIBUTES = range(18, 23)
_COMPILER = ["gcc", "-std=c99", "-shared", "-fPIC"]
_OPTIMISATIONS = "-O2", "-O3 -march=native"
# The loop is in C too, and in another file, so that no call is optimised away or timed in Python.
_LOOP = """
%s;
void each_row(const double *values, long rows, long width, double *answers)
{
    double probabilities[100];
    for (long row = 0; row < rows; row++) answers[row] = model_predict(values + row * width%s);
}
"""


def run(setup: Setup) -> None:
    print_header("table", "attributes", "prototypes", "way", "µs", "LightGBM's µs", "times as fast")
    for name, train, test in _tables(setup):
        model, rows = setup.trained("cooperative", train, effort=setup.effort), test[:_ROWS]
        ways = {"predict_one": _predict_one(model, rows)}
        ways |= {f"C, {flags}": _c_export(model, rows, flags) for flags in _OPTIMISATIONS}
        peer, *times = 1e6 * alternating([_booster(train, rows), *ways.values()], _ROUNDS).min(0)
        size = len(train.predictors), model.measures()["centroids"]
        for way, time in zip(ways, times, strict=True):
            print_row(name, *size, way, time / len(rows), peer / len(rows), peer / time)


def _tables(setup: Setup) -> Iterator[tuple[str, Instances, Instances]]:
    arrays = make_classification(20_000, n_informative=12, n_clusters_per_class=4, random_state=0)
    yield "made up", *first_split(Instances.from_arrays(*arrays))
    for kind in ("cls", "reg") if setup.folder else ():
        for split, *_ in tables(setup, kind):
            if len(split.train.predictors) in _ATTRIBUTES and split.name not in SET_ASIDE:
                yield split.name, split.train, split.test


def _values(data: Instances) -> np.ndarray:
    return np.ascontiguousarray(data.to_numpy()[:, data.predictors])


def _booster(train: Instances, rows: Instances) -> Callable[[], object]:
    kind = lightgbm.LGBMClassifier if train.class_attribute.is_nominal else lightgbm.LGBMRegressor
    nominal = [place for place, i in enumerate(train.predictors) if train.attributes[i].is_nominal]
    fitted = kind(verbose=-1).fit(_values(train), train.classes, categorical_feature=nominal)
    booster, prepared = fitted.booster_, list(_values(rows)[:, None])
    return lambda: [booster.predict(row, num_threads=1) for row in prepared]  # its fastest setting


def _predict_one(model: Classifier, rows: Instances) -> Callable[[], object]:
    """From dicts of raw values, with labels as text."""
    records = as_frame(rows).to_dict("records")
    answers = list(map(model.predict_one, records))
    if rows.class_attribute.is_nominal:
        np.testing.assert_array_equal(answers, model.predict(rows))
    else:
        np.testing.assert_allclose(answers, model.predict(rows))
    return lambda: [model.predict_one(record) for record in records]


def _c_export(model: Classifier, rows: Instances, flags: str) -> Callable[[], object]:
    parts = "double model_predict(const double *)", ""
    if rows.class_attribute.is_nominal:
        parts = "int model_predict(const double *, double *)", ", probabilities"
    with tempfile.TemporaryDirectory() as name:
        model.export(Path(name, "model.c"))
        Path(name, "loop.c").write_text(_LOOP % parts)
        command = [*_COMPILER, *flags.split(), "model.c", "loop.c", "-o", "model.so", "-lm"]
        subprocess.run(command, check=True, cwd=name)
        library = ctypes.CDLL(f"{name}/model.so")
    values, answers = _values(rows), np.empty(len(rows))

    def work() -> None:
        library.each_row(values.ctypes, *map(ctypes.c_long, values.shape), answers.ctypes)

    work()
    np.testing.assert_allclose(answers, model.classify_instances(rows))
    return work
