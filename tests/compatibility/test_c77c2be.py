"""What release c77c2be stored must open for good, with the answers that the release gave."""

import csv
import io
import json
import pickle
import re
import zipfile
from importlib import import_module
from pathlib import Path

import joblib
import numpy as np
import pytest
from compatibility.release_c77c2be import NEW_NUMBERS, TEST, observed

import clcentroid
from clcentroid.core.migrations import MOVED

# The pickles hold estimators of whichever scikit-learn the release had.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

FILES = {}
for _name in "c77c2be.zip", "subclass.zip":
    with zipfile.ZipFile(Path(__file__).with_name("saved") / _name) as _archive:
        FILES |= {name: _archive.read(name) for name in _archive.namelist()}
EXPECTED = json.loads(FILES.pop("expected.json")) | json.loads(FILES.pop("subclass.json"))
STORE = FILES.pop("runs.sqlite")
# The lines that `show` now prints for the few models that `in_todays_words` changes.
REWORDED = json.loads(Path(__file__).with_name("reworded.json").read_text("utf-8"))


def opened(file):
    Path(file).write_bytes(FILES[file])
    return clcentroid.load_model(file) if file.endswith(".model") else joblib.load(file)


def in_todays_words(text):
    """The release put a comma into values of four digits, and passed a swarm's coordinates off as
    what sets a segment's rows apart.
    """
    text = re.sub(r"(?<=\s\d),(?=\d{3}(?!,?\d))", "", text)
    if re.search(r"model \((single|stepwise)\)", text):
        old = "the value of its prototype, and what is usual for the others."
        new = """where the swarm put its centroid, and the other centroids. That may be far from any
            row. Train again to have the segments described by their rows."""
        text = re.sub(old.replace(" ", r"\s"), new, text)
        text = text.replace("what sets it apart", "its centroid's position")
    return text


def words_by_segment(text):
    """A column of another width wraps elsewhere."""
    return [sorted(part.split()) for part in re.split(r"\n\n|\n(?= {0,3}\d+  |all  )", text)]


def assert_as_recorded(thing, file):
    answers = observed(Path(file).stem, thing)
    for question, recorded in EXPECTED[file].items():
        if question == "show" and (lines := REWORDED.get(Path(file).stem)):
            assert answers[question] == (text := "\n".join(lines))
            assert words_by_segment(text) == words_by_segment(in_todays_words(recorded))
        elif isinstance(recorded, str):
            assert answers[question] == recorded, question
        elif question == "contributions":
            # Single precision, whose last bits depend on the processor, in the release too.
            rounding = np.finfo(np.float32).eps * np.abs(recorded)[..., :-1].max()
            np.testing.assert_allclose(answers[question], recorded, 1e-7, max(rounding, 1e-8))
        else:
            np.testing.assert_allclose(answers[question], recorded, 1e-7, 1e-8, err_msg=question)


@pytest.mark.parametrize("file", FILES)
def test_it_opens_and_answers_as_recorded(file):
    assert_as_recorded(opened(file), file)


@pytest.mark.parametrize("file", [file for file in FILES if file.endswith(".pickle")])
def test_it_can_be_pickled_again(file):
    assert_as_recorded(pickle.loads(pickle.dumps(opened(file))), file)


@pytest.mark.parametrize("kind", ["", "-group", "-number", "-sads", "-text"])
def test_an_estimator_is_pickled_without_any_module_that_may_move(kind):
    content = pickle.dumps(opened(f"estimator{kind}.pickle"), protocol=2)  # names as lines of text
    named = set(re.findall(rb"c(clcentroid\S*)\n", content))
    assert named == {b"clcentroid.core.migrations", b"clcentroid.sklearn"}


@pytest.mark.parametrize("file", [file for file in FILES if file.endswith(".model")])
def test_it_can_be_saved_again(file):
    opened(file).save("again.model")
    assert_as_recorded(clcentroid.load_model("again.model"), file)


@pytest.mark.parametrize("name", ["number-monotone-by-position", "number-monotone-by-list"])
def test_constraints_by_position_hold_in_an_update(name):
    model = opened(f"{name}.model")
    model.update(NEW_NUMBERS)
    rows = NEW_NUMBERS.to_frame().iloc[[0] * 30].assign(bmi=np.linspace(15, 45, 30))
    rises = np.diff(model.predict(rows))
    assert rises.min() >= 0 < rises.max()


def test_a_subclass_can_be_updated():
    model = opened("subclass-number.pickle")
    before = model.predict(NEW_NUMBERS)
    assert (model.update(NEW_NUMBERS).predict(NEW_NUMBERS) != before).any()


def test_an_evaluation_goes_on_accumulating():
    evaluation = opened("evaluation.pickle")
    before = evaluation.num_instances
    evaluation.test_model(opened("j48.model"), TEST)
    assert evaluation.num_instances == before + len(TEST)


def test_a_store_shows_its_runs(cli):
    Path("runs.sqlite").write_bytes(STORE)
    shown = csv.DictReader(io.StringIO(cli("show", "runs.sqlite").out))
    recorded = csv.DictReader(io.StringIO(EXPECTED["runs.sqlite"]["table"]))

    def kappas(rows):
        return {(row["classifier"], row["run"]): float(row["kappa"]) for row in rows}

    assert kappas(shown) == pytest.approx(kappas(recorded))


def test_the_steps_of_an_export_are_where_that_manual_shows_them():
    steps = import_module("clcentroid.classifiers.description")
    for name in "Curve", "Description", "Largest", "Number", "Sum":
        assert getattr(steps, name) is getattr(import_module("clcentroid.scoring"), name)


def test_no_class_is_sent_to_a_module_that_has_moved_in_its_turn():
    assert [home for home in MOVED.values() if not import_module(home).__spec__.origin] == []
