"""Thresholds, and the table of what follows from each."""

import json
import pickle

import numpy as np
import pytest
from helpers import DIABETES, IRIS, Linear

import clcentroid
from clcentroid import Attribute, Capabilities, Classifier, ClcentroidError, Evaluation, Instances


class Echo(Classifier):
    """Gives its attributes as the probabilities, or its first one as the number."""

    capabilities = Capabilities(numeric=True, weights=True, numeric_class=True)

    def _fit(self, data):
        pass

    def _distributions(self, data):
        return data.to_numpy()[:, :-1]

    def _predict_numbers(self, data):
        return data.values(0)


def scored(distributions, actual, labels, weights=None):
    attributes = [*(Attribute(f"p{n}") for n in labels), Attribute("class", "nominal", labels)]
    return Instances(attributes, [*np.transpose(distributions), actual], weights=weights)


def evaluated(data, *arguments, **keywords):
    evaluation = Evaluation(data, *arguments, **keywords)
    evaluation.test_model(Echo().build_classifier(data), data)
    return evaluation


def random_table(labels, rows=200):
    """With many ties, uneven weights and some unknown classes."""
    random = np.random.default_rng(len(labels))
    distributions = random.multinomial(10, np.ones(len(labels)) / len(labels), rows) / 10
    actual = (random.random((rows, 1)) > distributions.cumsum(axis=1)[:, :-1]).sum(axis=1)
    actual[::17] = -1
    return scored(distributions, actual, labels, random.integers(0, 4, rows))


def test_a_table_worked_out_by_hand():
    second = np.array([0.9, 0.6, 0.6, 0.2, 0.1])
    data = scored(np.c_[1 - second, second], [1, 1, 0, 0, 1], ("no", "yes"), [1, 1, 2, 3, 1])
    evaluation = evaluated(data, [[0, 1], [5, 0]])
    by_threshold = evaluation.decision_table(at=[0.95, 0.6]).to_numpy()
    np.testing.assert_allclose(by_threshold, [
        [0.95, 0, 0, 0, 0, np.nan, 0, np.nan, 15],
        [0.6, 0.5, 4, 2, 2, 0.5, 2 / 3, 4 / 3, 7],
    ])  # fmt: skip
    # The top quarter is the first row, and a third of each of the two that tie.
    (by_share,) = evaluation.decision_table(by="share", at=0.25).to_numpy()
    np.testing.assert_allclose(by_share, [0.25, 0.6, 2, 4 / 3, 2 / 3, 2 / 3, 4 / 9, 16 / 9, 9])


@pytest.mark.parametrize("by", ["threshold", "share"])
def test_weights_count_as_copies_in_any_order(by):
    data = random_table(("a", "b", "c"))
    rows = np.repeat(np.arange(len(data)), data.weights.astype(int))[::-1]
    copies = Instances(data.attributes, data[rows].columns)
    tables = [evaluated(table).decision_table("c", by).to_numpy() for table in (data, copies)]
    np.testing.assert_allclose(*tables)


def test_with_costs_the_table_has_the_cheapest_threshold():
    second = np.array([0.9, 0.262, 0.247, 0.21])
    evaluation = evaluated(scored(np.c_[1 - second, second], [1, 1, 0, 0], "ab"), [[0, 1], [5, 0]])
    table = evaluation.decision_table()
    assert table.values("threshold")[table.values("cost") == 0].tolist() == [0.26]


def test_numbers_are_ranked_by_their_predictions():
    data = Instances([Attribute("x"), Attribute("y")], [[4, 3, 2, 1], [6, 0, 2, 0]])
    (top,) = evaluated(data).decision_table(at=0.5).to_numpy()
    np.testing.assert_allclose(top, [0.5, 3, 2, 3.5, 3, 0.75, 1.5])
    with pytest.raises(ClcentroidError, match="needs a nominal class"):
        evaluated(data).decision_table(by="threshold")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "has 3 classes.*label='setosa'"),
        ({"label": "rose"}, "there is no class 'rose'"),
        ({"label": 0, "by": "rank"}, "by must be"),
        ({"label": 0, "at": [50]}, "thresholds must be numbers from 0 to 1"),
        ({"label": 0, "by": "share", "at": 0}, "shares must be numbers above 0"),
    ],
)
def test_a_table_without_meaning_is_refused(arguments, message):
    iris = clcentroid.load_example("iris")
    evaluation = Evaluation(iris)
    evaluation.test_model(clcentroid.create("j48").build_classifier(iris), iris)
    with pytest.raises(ClcentroidError, match=message):
        evaluation.decision_table(**arguments)


def test_a_threshold_is_for_the_second_class_unless_one_is_named(caplog):
    data = scored([[0.8, 0.2], [0.7, 0.3], [0.4, 0.6], [0, 0]], [0, 0, 1, 1], ("no", "yes"))
    model = Echo().build_classifier(data)
    assert model.predict(data, threshold=0.3).tolist() == ["no", "yes", "yes", None]
    assert model.predict(data, threshold={"no": 0.4}).tolist() == ["no", "no", "no", None]
    assert not caplog.text


def test_a_second_class_that_is_hardly_the_one_sought_is_pointed_out(caplog):
    data = scored([[0.6, 0.4]], [0], ("yes", "no"))
    model = Echo().build_classifier(data)
    assert model.predict(data, threshold="yes=0.3").tolist() == ["yes"]
    assert not caplog.text
    assert model.predict(data, threshold=0.3).tolist() == ["no"]
    assert "deciding for 'no'" in caplog.text
    assert "--threshold yes=0.3" in caplog.text


def test_below_the_threshold_the_likeliest_other_class_is_predicted():
    data = scored([[0.6, 0.1, 0.3], [0.9, 0.1, 0.0]], [0, 0], ("a", "b", "c"))
    assert Echo().build_classifier(data).predict(data, {"a": 0.8}).tolist() == ["c", "a"]


@pytest.mark.parametrize("costs", [None, [[0, 1, 2], [3, -1, 4], [5, 6, 0]]])
def test_each_line_of_the_table_is_what_its_threshold_gives(costs):
    data = random_table(("a", "b", "c"))
    table = evaluated(data, costs).decision_table("b", at=[0.1, 0.3, 0.45]).to_frame()
    for line in table.itertuples():
        evaluation = evaluated(data, costs, threshold={"b": line.threshold})
        evaluation = pickle.loads(pickle.dumps(evaluation))
        cost = evaluation.incorrect if costs is None else evaluation.total_cost
        measures = evaluation.precision("b"), evaluation.recall("b"), cost
        assert (line.precision, line.recall, line.cost) == pytest.approx(measures)


@pytest.mark.parametrize(
    ("threshold", "message"),
    [
        (0.3, "has 3 classes.*--threshold a=0.3"),
        ("a=30", "from 0 to 1"),
        ("a=high", "from 0 to 1"),
        ({"a": float("nan")}, "from 0 to 1"),
        ({"d": 0.3}, "there is no class 'd'"),
        ({"a": 0.3, "b": 0.3}, "for one class"),
    ],
)
def test_a_threshold_without_meaning_is_refused(threshold, message):
    with pytest.raises(ClcentroidError, match=message):
        Evaluation(random_table(("a", "b", "c")), threshold=threshold)


def test_predict_and_evaluate_decide_alike(cli):
    clcentroid.save(random_table(("no", "yes")), "data.arff")
    words = "evaluate", "naive-bayes", "-t", "data.arff", "-T", "data.arff", "-d", "m", "--json"
    report = json.loads(cli(*words, "--threshold", 0.4, "--decisions").out)
    assert report["threshold"] == {"label": "yes", "probability": 0.4}
    result = report["test_data"]
    (line,) = (one for one in result["decisions"]["by_threshold"] if one["threshold"] == 0.4)
    assert line["true_positives"] == result["confusion_matrix"][1][1]

    cli(
        "predict",
        "-l",
        "m",
        "-T",
        "data.arff",
        "--threshold=0.4",
        "-distribution",
        "--output=p.csv",
    )
    rows = clcentroid.load("p.csv", class_attribute="actual").to_frame()
    assert ((rows.predicted == "yes") == (rows.p_yes >= 0.4)).all()
    assert (rows.confidence == rows.p_yes.where(rows.predicted == "yes", rows.p_no)).all()
    assert rows.confidence.min() < 0.5
    listed = cli("evaluate", "-l", "m", "-T", "data.arff", "--threshold", 0.4, "-p", 0).out
    assert sum(line.split()[2:3] == ["2:yes"] for line in listed.splitlines()) == sum(
        rows.predicted == "yes"
    )


def test_the_tables_follow_the_usual_report(cli):
    words = "evaluate", "j48", "-t", IRIS, "-o", "-v"
    cli(*words, "--decisions").refused("has 3 classes", "-threshold-label setosa")
    usual, extended = (
        cli(*words, *more).out.partition("seconds")[2]
        for more in ([], ["--decisions", "-threshold-label", "virginica"])
    )
    assert extended.startswith(usual)
    assert "Deciding for 'virginica' under cross-validation, by top share" in extended


def test_a_numeric_class_has_shares_but_no_threshold(cli):
    clcentroid.register("linear", Linear)
    words = "evaluate", "linear", "-t", DIABETES
    cli(*words, "--threshold", 0.5).refused("--threshold needs a nominal class")
    tables = json.loads(cli(*words, "--decisions", "--json").out)["cross_validation"]["decisions"]
    assert tables["by_share"][0]["lift"] > 1.5
    assert tables["by_share"][-1]["lift"] == pytest.approx(1)
