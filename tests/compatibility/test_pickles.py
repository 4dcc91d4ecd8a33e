"""Pickles that release 2a4a8bf wrote must open for good, and so must today's."""

import io
import json
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pytest
from compatibility.release_objects import observed
from compatibility.release_texts import assert_says_the_same

import clcentroid

# The pickles hold an estimator of whichever scikit-learn the release had.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

with zipfile.ZipFile(Path(__file__).with_name("saved") / "pickles.zip") as _archive:
    FILES = {name: _archive.read(name) for name in _archive.namelist()}
EXPECTED = json.loads(FILES.pop("expected.json"))
# What the release lacked may show, but only with its default.
NEWER_OPTIONS = (
    ", 'effort': 'normal'|, 'loss': 'squared'|, 'text': None|, 'max_bytes': 0"
    "|, '(monotone|group|time|exposure)': ''|'class_weight': '', |, 'power': 1.5"
    "|, 'quantile': ('0.5'|0.5)"  # a classifier's, or an estimator's
)


def opened(file):
    return joblib.load(io.BytesIO(FILES[file]))  # which reads plain pickles too


def assert_as_recorded(thing, name):
    texts, numbers = observed(name, thing)
    for text, recorded in zip(texts, EXPECTED[name][0], strict=True):
        # What the release called jobs=1 left all cores to a fit, as None does today.
        text = text.replace("jobs=None", "jobs=1")
        assert_says_the_same(re.sub(NEWER_OPTIONS, "", text), recorded)
    np.testing.assert_allclose(numbers, EXPECTED[name][1], atol=1e-8)


@pytest.mark.parametrize("file", FILES)
def test_it_opens_and_answers_as_recorded(file):
    assert_as_recorded(opened(file), Path(file).stem)


@pytest.mark.parametrize("name", ["sads-cooperative", "mads", "psbml-sads", "stepwise"])
def test_an_opened_model_can_be_saved(name):
    opened(f"trained-{name}.pickle").save("m.model")
    assert_as_recorded(clcentroid.load_model("m.model"), f"trained-{name}")


@pytest.mark.parametrize("name", ["mads", "psbml-sads", "psbml-wrapped"])
def test_an_untrained_one_trains_to_the_same_model(name, penguins):
    model = opened(f"untrained-{name}.pickle").build_classifier(penguins[::3])
    assert_as_recorded(model, f"trained-{name}")


def test_opening_needs_no_import_beforehand():
    Path("m.pickle").write_bytes(FILES["trained-svm.pickle"])
    program = "import pickle; print(pickle.load(open('m.pickle', 'rb')))"
    assert subprocess.check_output([sys.executable, "-c", program]).startswith(b"Linear SVM")


@pytest.mark.parametrize("name", [name for name in EXPECTED if "trained" in name])
def test_pickling_it_again_names_no_module_that_may_move(name):
    content = pickle.dumps(opened(f"{name}.pickle"), protocol=2)  # whose names are lines of text
    assert_as_recorded(pickle.loads(content), name)
    if "wrapped" not in name:  # scikit-learn's estimators give no state
        assert set(re.findall(rb"c(clcentroid\S*)\n", content)) == {b"clcentroid.core.migrations"}


def test_a_pickle_keeps_settings_and_what_the_user_attached(iris):
    clcentroid.register("tree", type(clcentroid.create("j48")))
    model = clcentroid.create("tree", jobs=2, device="cpu").build_classifier(iris)
    model.note = "first try"
    again = pickle.loads(pickle.dumps(model))
    assert (again.name, again.run, again.note) == ("tree", model.run, "first try")
