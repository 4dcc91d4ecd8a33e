"""Tables, evaluations and comparisons in a notebook, and as frames."""

import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import Linear
from scipy.sparse import eye_array

import clcentroid
from clcentroid import Attribute, ClcentroidError, Evaluation, Instances

NASTY = "<script>alert(1)</script>&amp;$x$"


class Shown(HTMLParser):
    def __init__(self, thing):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(thing._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def crossvalidated(data, model="j48"):
    evaluation = Evaluation(data)
    evaluation.crossvalidate_model(clcentroid.create(model) if model == "j48" else model, data, 3)
    return evaluation


def test_names_and_labels_stay_text_and_need_no_pandas(monkeypatch):
    attributes = [Attribute(NASTY), Attribute("y" + NASTY, "nominal", (NASTY, "b"))]
    data = Instances(attributes, [range(12), [0, 1] * 6], relationname=NASTY)
    pa.array(pd.Series([1]))  # or pyarrow would remember for good that pandas is missing
    monkeypatch.setitem(sys.modules, "pandas", None)
    for thing in data, crossvalidated(data), clcentroid.compare({NASTY: "j48"}, data, runs=2):
        shown = Shown(thing)
        assert NASTY in shown.texts
        assert "script" not in shown.tags
        with pytest.raises(ClcentroidError, match="to_frame needs the extra pandas"):
            thing.to_frame()


def test_large_things_are_cut():
    sparse = Instances.from_arrays(eye_array(5000, format="csr"), np.arange(5000) % 2)
    assert {"x1", "class", "4999", "…"} <= set(Shown(sparse).texts)
    assert len(sparse._repr_html_()) < 20_000
    long = Instances([Attribute("text", "string")], [["word " * 10_000]], class_index=None)
    assert len(long._repr_html_()) < 1000
    labels = [f"class {n}" for n in range(150)] * 2
    many = crossvalidated(Instances.from_arrays(np.zeros((300, 1)), labels))
    assert len(many._repr_html_()) < 120_000


def test_what_is_empty_still_displays(iris):
    assert "species" in Shown(iris.header()).texts
    assert "nothing has been tested" in Evaluation(iris)._repr_html_()


def test_a_table_comes_back_from_its_frame():
    frame = pd.DataFrame({
        "number": [1.5, np.nan, 2],
        "day": pd.to_datetime(["2024-02-29", None, "1969-01-01"]).as_unit("ms"),
        "label": pd.Categorical([None, "a", "b"], ["b", "a"]),
    })  # fmt: skip
    data = Instances.from_frame(frame)
    pd.testing.assert_frame_equal(again := data.to_frame(), frame)
    again.iloc[0] = again.iloc[1]
    pd.testing.assert_frame_equal(data.to_frame(), frame)


def test_an_evaluation_s_frames_agree(iris):
    evaluation = crossvalidated(iris)
    assert evaluation.to_frame().kappa.item() == evaluation.kappa
    assert evaluation.to_frame("classes").recall["virginica"] == evaluation.recall("virginica")
    rows = evaluation.to_frame("predictions")
    assert (rows.actual == iris.to_frame().species).all()
    assert sorted(set(rows.fold)) == [1, 2, 3]
    counts = pd.crosstab(rows.actual, rows.predicted)
    np.testing.assert_array_equal(counts, evaluation.to_frame("confusion"))
    with pytest.raises(ClcentroidError, match="did you mean 'classes'"):
        evaluation.to_frame("class")


def test_the_frames_of_a_regression():
    evaluation = crossvalidated(clcentroid.load_example("diabetes"), Linear())
    rows = evaluation.to_frame("predictions")
    error = evaluation.to_frame().mean_absolute_error.item()
    assert (rows.actual - rows.predicted).abs().mean() == pytest.approx(error)
    assert evaluation.to_frame("decisions").recall.iloc[-1] == pytest.approx(1)
    assert "correlation coefficient" in Shown(evaluation).texts
    with pytest.raises(ClcentroidError, match="needs a nominal class"):
        evaluation.to_frame("confusion")


def test_a_comparison_s_summary_is_of_its_runs(iris):
    comparison = clcentroid.compare(["j48", "naive-bayes"], iris, runs=3)
    means = comparison.to_frame().groupby("classifier").kappa.mean()
    summary = comparison.to_frame("summary").query("measure == 'kappa'").set_index("classifier")
    assert summary["mean"].to_dict() == pytest.approx(means.to_dict())
