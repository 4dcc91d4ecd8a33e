import json
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import IRIS, TINY, Majority, file_bytes, loaded

import clcentroid
from clcentroid import Capabilities, Classifier, ClcentroidError, Instances


class LabelsOnly(Classifier):
    capabilities = Capabilities(numeric=True)

    def _fit(self, data):
        self.seen = data

    def _classify(self, data):
        assert (data.classes == -1).all()
        return np.where(data.columns[0] > 5, 1, -1)


def test_weka_s_calls(iris):
    model = Majority().build_classifier(iris[40:120])
    assert model.predict(iris[:2]).tolist() == ["versicolor"] * 2
    assert model.classify_instance(iris[0]) == 1
    assert model.distribution_for_instance(iris[0]).tolist() == [10 / 80, 50 / 80, 20 / 80]
    assert model.distributions_for_instances(iris[:0]).shape == (0, 3)


def test_distributions_follow_from_labels(iris):
    model = LabelsOnly().build_classifier(iris)
    assert model.predict(iris[:2]).tolist() == ["versicolor", None]
    assert model.distributions_for_instances(iris[:2]).tolist() == [[0, 1, 0], [0, 0, 0]]


def test_a_classifier_sees_only_what_it_can_learn_from(caplog):
    data = loaded(
        "@relation r\n@attribute id string\n@attribute x real\n@attribute c {a,b}\n@data\n"
        "p,1,a\nq,2,?\nr,3,b,{0}\n"
    )
    seen = LabelsOnly().build_classifier(data).seen
    assert (seen.attribute_names(), len(seen)) == (["x", "c"], 1)
    assert caplog.messages == ["string and relational attributes are left out of training: 'id'"]


@pytest.mark.parametrize(
    ("rows", "labels", "weights", "message"),
    [
        ([["u"]], ["a"], None, "'x1' is nominal, which LabelsOnly cannot handle"),
        ([[np.nan]], ["a"], None, "'x1' has missing values"),
        ([[1]], ["a"], [2], "has row weights"),
        ([[1]], [0.5], None, "class attribute 'class' is numeric"),
        ([[1]], None, None, "no class attribute"),
        ([[1]], ["a"], [0], "no rows with a known class and a weight"),
    ],
)
def test_unfit_data_is_refused_and_the_old_model_kept(iris, rows, labels, weights, message):
    model = LabelsOnly().build_classifier(iris)
    with pytest.raises(ClcentroidError, match=message):
        model.build_classifier(Instances.from_arrays(rows, labels, weights=weights))
    assert model.header.attributes == iris.attributes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"particle": 5}, "no option 'particle' .did you mean 'particles'"),
        ({"particles": 0}, "particles must be a whole number, at least 1"),
        ({"particles": 2.5}, "whole number"),
        ({"particles": True}, "whole number"),
        ({"inertia": float("nan")}, "inertia must be a number"),
        ({"validation": 1}, "above 0 and below 1"),
        ({"topology": "star"}, "one of ring, global"),
        ({"velocity_min": 2}, "velocity_min must be below velocity_max"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ClcentroidError, match=message):
        clcentroid.create("stepwise", **options)


def test_options_become_plain_values_and_exclude_run_settings():
    model = clcentroid.create(
        "single", particles=np.int64(7), social=1, topology="GLOBAL", device="cpu"
    )
    assert repr(model) == "Single(particles=7, topology='global', social=1.0)"
    assert "device" not in model.options
    assert model.make_copy(seed=2).run.device == "cpu"


def test_an_untrained_model_says_so(iris):
    with pytest.raises(ClcentroidError, match="single is not trained yet"):
        clcentroid.create("single").predict(iris)


def test_trained_models_can_cross_to_other_processes(iris):
    model = clcentroid.create("single", **TINY).build_classifier(iris)
    assert (pickle.loads(pickle.dumps(model)).predict(iris) == model.predict(iris)).all()


def test_child_seeds_are_fixed_for_good():
    assert clcentroid.child_seed(1, "swarm", 0) == 808106651658418704
    assert len({clcentroid.child_seed(*parts) for parts in [(1, 23), (12, 3), (1, 2, 3)]}) == 3


def test_rows_in_any_form(iris):
    model, rows = clcentroid.create("j48").build_classifier(iris), iris.to_numpy()[:, :4]
    named = pd.DataFrame(rows, columns=iris.attribute_names()[:4]).iloc[:, ::-1]
    for form in (rows, rows.tolist(), pd.DataFrame(rows), named):
        assert (model.predict(form) == model.predict(iris)).all()
    assert model.classify_instance(rows[60]) == 1
    assert model.predict(iris[60]).tolist() == ["versicolor"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda model, data: model.predict(data.to_numpy()[:, :-1]),
            "'island' is nominal in the model and numeric here",
        ),
        (lambda model, data: clcentroid.Evaluation(data.to_numpy()), "must be Instances"),
        (
            lambda model, data: clcentroid.Evaluation(data).test_model(data, model),
            "must be Classifier",
        ),
        (
            lambda model, data: clcentroid.Evaluation(data).crossvalidate_model("j48", data),
            "not str",
        ),
        (
            lambda model, data: clcentroid.Evaluation(data).crossvalidate_model(model, data, 2.5),
            "folds",
        ),
        (lambda model, data: clcentroid.save("x.arff", data), "must be Instances"),
        (lambda model, data: clcentroid.load(data), "must be str or PathLike"),
        (lambda model, data: Instances.from_frame(data), "needs a DataFrame"),
        (lambda model, data: data["sex"], "use values"),
        (
            lambda model, data: model.build_many(data, [range(1000)], [1]),
            "not rows of a table of 344",
        ),
    ],
)
def test_mistaken_arguments(penguins, call, message):
    with pytest.raises(ClcentroidError, match=message):
        call(Majority().build_classifier(penguins), penguins)


def test_a_second_fit_leaves_nothing_of_the_first(iris):
    def untrained():
        return clcentroid.create("cooperative", effort="fast", epochs=5)

    model = untrained().build_classifier(iris[50:].select([2, 3, 4]).with_class(0))
    model.note = "mine"
    assert file_bytes(model.build_classifier(iris)) == file_bytes(
        untrained().build_classifier(iris)
    )
    assert model.note == "mine"


def test_a_plugin_may_name_its_own_fields_like_optional_methods(cli):
    class Own(Majority):
        segments = clcentroid.Option(3, "how many")
        shapes = clcentroid.Option(False, "or not")

    clcentroid.register("own", Own)
    assert cli("train", "own", "-t", IRIS, "-d", "m.model").status == 0
    assert json.loads(cli("show", "m.model", "--json").out)["segments"] is None
    assert "<pre>" in clcentroid.load_model("m.model")._repr_html_()
