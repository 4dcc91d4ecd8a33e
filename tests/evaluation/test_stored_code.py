"""A stored run is reused only while the code that made it is the same."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import IRIS, ROOT, TINY, Majority, written
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import clcentroid
from clcentroid import files
from clcentroid.opencl.runtime import selection

PLUGIN = """
import numpy as np
from clcentroid import Capabilities, Classifier

FAVOURITE = [0]

class Own(Classifier):
    capabilities = Capabilities(numeric=True)

    def _fit(self, data):
        import shared_part
        self.label = FAVOURITE[0] + shared_part.SHIFT

    def _distributions(self, data):
        return np.eye(3)[[self.label] * len(data)]
"""


@pytest.fixture
def is_reused(caplog, iris):
    def run(model):
        caplog.clear()
        comparison = clcentroid.compare({"model": model}, iris, runs=1, store="runs.db")
        assert comparison.results[0].error is None
        return "in the store already" in caplog.text

    caplog.set_level("INFO", "clcentroid")
    return run


def is_reused_by_a_process(program):
    compare = f"clcentroid.compare([model], {str(IRIS)!r}, runs=1, store='runs.db')"
    start = "import clcentroid, logging; logging.basicConfig(level='INFO')"
    command = [sys.executable, "-B", "-c", f"{start}\n{program}\n{compare}"]
    paths = os.pathsep.join([str(Path.cwd()), str(ROOT)])
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True, check=True
    )
    return "in the store already" in done.stderr


def append(path, text):
    with Path(path).open("a") as file:
        file.write(text)


@pytest.mark.slow
def test_an_edit_of_our_python_or_kernels():
    for folder in ("clcentroid", "kernels"):
        shutil.copytree(ROOT / folder, folder)
    assert [is_reused_by_a_process("model = 'j48'") for _ in range(2)] == [False, True]
    for path in ("clcentroid/models/tree/j48.py", "kernels/pso/move.cl"):
        append(path, "\n")
        assert [is_reused_by_a_process("model = 'j48'") for _ in range(2)] == [False, True]

    # A process that began before an edit has not run the code that is there now.
    edit = "model = clcentroid.create('j48'); open('kernels/pso/move.cl', 'a').write(' ')"
    assert not is_reused_by_a_process(edit)
    assert not is_reused_by_a_process("model = 'j48'")


def test_an_edit_of_a_kernel(is_reused, monkeypatch):
    shutil.copytree(ROOT / "kernels", "kernels")
    monkeypatch.setattr(files, "bundled_folder", Path)
    assert [is_reused("j48"), is_reused("j48")] == [False, True]
    append("kernels/pso/move.cl", "\n")
    assert not is_reused("j48")


@pytest.mark.slow
@pytest.mark.parametrize("is_in_a_module", [True, False])
def test_an_edit_of_a_plugin_or_of_what_it_imports(is_in_a_module):
    def reuses(plugin):
        written(plugin, "own.py")
        program = "from own import Own" if is_in_a_module else plugin
        return is_reused_by_a_process(f"{program}\nmodel = Own()")

    written("SHIFT = 0", "shared_part.py")
    assert [reuses(PLUGIN), reuses(PLUGIN)] == [False, True]
    assert not reuses(PLUGIN.replace("= [0]", "= [1]"))
    written("SHIFT = 1", "shared_part.py")
    assert not reuses(PLUGIN)


def test_a_class_that_is_defined_again(is_reused):
    def defined(body):
        exec(f"def _fit(self, data): Majority._fit(self, {body})", names := {"Majority": Majority})
        return type("Own", (Majority,), {"_fit": names["_fit"]})()

    assert [is_reused(defined(body)) for body in ("data", "data", "data[1:]")] == [0, 1, 0]
    composites = (clcentroid.create("sads", base=defined(body)) for body in ("data", "data[:]"))
    assert not any(map(is_reused, composites))


def test_an_edit_of_a_step_in_a_wrapped_pipeline(is_reused, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def pipeline(columns):
        written(f"def chosen(rows): return rows[:, {columns}]", "own_step.py")
        sys.modules.pop("own_step", None)
        return make_pipeline(
            FunctionTransformer(__import__("own_step").chosen), DecisionTreeClassifier()
        )

    assert [is_reused(pipeline(columns)) for columns in (":1", ":1", ":2")] == [0, 1, 0]
    del sys.modules["own_step"]


@pytest.mark.slow
def test_lambdas_count_by_their_code_and_their_order(is_reused):
    def pipeline(*functions):
        return make_pipeline(*map(FunctionTransformer, functions), DecisionTreeClassifier())

    def first(count):
        return lambda rows: rows[:, :count]

    one, other = (lambda rows: rows[:, 1:]), (lambda rows: rows[:, ::-1])
    steps = [(one, other), (one, other), (other, one), (first(1),), (first(1),), (first(2),)]
    assert [is_reused(pipeline(*functions)) for functions in steps] == [0, 1, 0, 0, 1, 0]


def test_a_device_that_rounds_differently_has_runs_of_its_own(is_reused, monkeypatch):
    model = clcentroid.create("single", **TINY)
    assert [is_reused(model), is_reused("j48"), is_reused(model)] == [False, False, True]
    monkeypatch.setattr(selection.check(selection.choose(None, "pso"), "pso"), "is_exact", False)
    assert [is_reused(model), is_reused("j48"), is_reused(model)] == [False, True, True]


def test_an_estimator_s_parameters_count(is_reused):
    trees = (DecisionTreeClassifier(max_depth=depth) for depth in (1, 2, 1))
    assert list(map(is_reused, trees)) == [False, False, True]
