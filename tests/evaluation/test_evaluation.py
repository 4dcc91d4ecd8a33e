"""Values worked out from the definitions. tests/weka compares whole reports with Weka's."""

import json
import math

import numpy as np
import pytest
from helpers import IRIS, TINY_FLAGS, Majority, loaded, written

import clcentroid
from clcentroid import Classifier, ClcentroidError, Evaluation
from clcentroid.data.columns.values import aligned, fixed, java_text, trimmed
from clcentroid.evaluation.folds import JavaRandom, cross_validation_folds

HEADER = "@relation r\n@attribute p real\n@attribute c {a,b}\n@data\n"


class Echo(Classifier):
    """The attribute is the probability of the first class; missing is no answer."""

    capabilities = Majority.capabilities

    def _fit(self, data):
        pass

    def _distributions(self, data):
        return np.nan_to_num(np.column_stack([data.columns[0], 1 - data.columns[0]]))


def evaluated(rows, **options):
    data = loaded(HEADER + rows)
    evaluation = Evaluation(data, **options)
    evaluation.test_model(Echo().build_classifier(data), data)
    return evaluation


def test_measures():
    e = evaluated("0.9,a,{2}\n0.4,a\n0.4,b\n0.2,b\n", cost_matrix=[[0, 7], [1, 0]])
    assert e.confusion_matrix.tolist() == [[2, 1], [0, 2]]
    assert (e.percent_correct, e.total_cost, e.precision("b"), e.recall(0)) == (80, 7, 2 / 3, 2 / 3)
    assert e.kappa == pytest.approx((0.8 - 0.48) / 0.52)
    assert e.mean_absolute_error == pytest.approx((0.2 + 0.6 + 0.4 + 0.2) / 5)
    assert e.area_under_roc(0) == pytest.approx(5.5 / 6)
    assert e.area_under_prc(0) == pytest.approx(2 / 3 + 1 / 3 * 3 / 4)


def test_unknown_classes_are_ignored_even_in_the_areas_and_no_answer_is_counted_apart():
    e = evaluated("0.9,a\n0.1,b\n0.95,?\n")
    assert (e.missing_class, e.num_instances, e.area_under_roc(0)) == (1, 2, 1)
    e = evaluated("0.9,a\n?,b\n")
    assert (e.correct, e.incorrect, e.percent_unclassified) == (1, 0, 50)
    assert "UnClassified Instances" in e.summary()
    assert math.isnan(e.precision(1))


def test_test_labels_are_matched_by_name():
    train = loaded(HEADER + "0.9,a\n0.1,b\n")
    evaluation = Evaluation(train)
    evaluation.test_model(
        Echo().build_classifier(train), loaded(HEADER.replace("a,b", "b,a") + "0.9,a\n")
    )
    assert evaluation.percent_correct == 100


def test_java_s_generator():
    assert JavaRandom(1).below(np.array([10, 10, 10, 16, 1000])).tolist() == [5, 8, 7, 6, 254]


def test_rejected_draws_are_drawn_again():
    bound, state, expected = 2**30 + 1, (-3 ^ 0x5DEECE66D) % 2**48, []
    while len(expected) < 50:
        state = (state * 0x5DEECE66D + 11) % 2**48
        if state >> 17 < bound:
            expected.append(state >> 17)
    assert JavaRandom(-3).below(np.full(50, bound)).tolist() == expected


def test_folds_partition_the_rows(iris):
    folds = cross_validation_folds(iris.classes, 10, seed=1)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(150))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(150))
        assert np.bincount(iris.classes[test]).tolist() == [5, 5, 5]


def test_cross_validation_leaves_the_classifier_untrained(iris):
    model, evaluation = clcentroid.create("j48"), Evaluation(iris)
    with pytest.raises(ClcentroidError, match="nothing has been tested"):
        evaluation.summary()
    evaluation.crossvalidate_model(model, iris, 10, seed=1)
    assert evaluation.correct == 144
    assert "not trained" in str(model)


def test_halves_round_up():
    assert [trimmed(0.125, 2), trimmed(0.1235, 3), fixed(0.1235, 3)] == ["0.13", "0.123", "0.124"]
    assert [aligned(96, 9, 4), aligned(0.5, 9, 4)] == ["  96     ", "   0.5   "]
    assert [java_text(v) for v in (3, 1e7, 0.00012)] == ["3.0", "1.0E7", "1.2E-4"]


def test_json(cli):
    result = json.loads(cli("evaluate", "single", "-t", IRIS, "-x", "3", "--json", *TINY_FLAGS).out)
    assert result["classifier"]["options"]["particles"] == 20
    assert result["model"]["measures"] == {"centroids": 3}
    assert (
        np.trace(result["cross_validation"]["confusion_matrix"])
        == result["cross_validation"]["correct"]
    )
    assert result["training_data"]["total_cost"] is None


def test_a_label_with_a_comma_does_not_break_the_csv_listing(cli):
    written(HEADER.replace("a,b", "'a,x',b") + "1,'a,x'\n")
    assert (
        """1,"1:'a,x'","1:a,x",,1"""
        in cli("evaluate", "j48", "-t", "data.arff", "-no-cv", "-classifications", "CSV").out
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-x 1", "from 2 folds to one per row (150)"),
        ("-x many", "-x needs a whole number"),
        ("-split-percentage 100", "below 100"),
        ("-split-percentage 99.9", "no test rows"),
        ("-split-percentage 50 -x 3", "-split-percentage cannot be used with -x"),
        ("-preserve-order", "-preserve-order needs -split-percentage"),
        ("-distribution", "-distribution needs -p"),
        ("-p 9", "only 5 attributes"),
        ("-i", "no option -i"),
        ("-m two.cost", "two.cost is 2 × 2, but the data has 3 classes"),
        ("-m data.arff", "data.arff, line 1"),
        ("-T data.arff", "lacks the attribute 'sepal_length'"),
        ("-T bad.arff", "bad.arff, line 6"),
        ("-threshold-file t.arff -threshold-label rose", "no class 'rose'"),
        ("-classifications XML", "PlainText and CSV"),
        ("-g", "single cannot be drawn"),
    ],
)
def test_mistakes_give_no_report_and_no_file(cli, tmp_path, flags, cause):
    written("2 2\n0 1\n1 0\n", "two.cost")
    written(HEADER + "1,a\n")
    written(HEADER + "1,a\n2\n", "bad.arff")
    outcome = cli("evaluate", "single", "-t", IRIS, "-d", "m.model", *TINY_FLAGS, *flags.split())
    outcome.refused(cause)
    assert outcome.out == ""
    assert not (tmp_path / "m.model").exists()
