"""Measures by group are those of the group's rows alone, and their intervals hold the truth."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import PENGUINS, Linear
from scipy import stats
from sklearn import metrics

import clcentroid
from clcentroid import ClcentroidError, Evaluation, Instances


class Known(clcentroid.Classifier):
    """Its first attribute is the probability of the second class."""

    capabilities = clcentroid.Capabilities(numeric=True, weights=True)

    def _fit(self, data):
        pass

    def _distributions(self, data):
        return np.c_[1 - data.columns[0], data.columns[0]]


def evaluated(risks, is_bad, weights=None, **options):
    data = Instances.from_arrays(risks[:, None], np.where(is_bad, "yes", "no"), weights=weights)
    (evaluation := Evaluation(data, **options)).test_model(Known().build_classifier(data), data)
    return evaluation


def frame(evaluation, values, **options):
    return evaluation.group_table({"g": values}, "g", **options).to_frame().set_index("group")


def test_each_measure_is_that_of_the_group_s_rows():
    random = np.random.default_rng(0)
    risks, weights = random.random(600), random.integers(0, 4, 600)
    is_bad, sex = random.random(600) < risks**2, random.choice(["f", "m", None], 600)
    table = frame(evaluated(risks, is_bad, weights, threshold=0.3), sex)
    assert list(table.index) == ["f", "m", "(missing)", "(all)"]
    for group, own in ("m", sex == "m"), ("(missing)", pd.isna(sex)), ("(all)", slice(None)):
        p, y, w = risks[own], is_bad[own], weights[own]
        expected = {
            "rows": w.sum(),
            "actual": np.average(y, weights=w),
            "predicted": np.average(p, weights=w),
            "bias": np.average(p - y, weights=w),
            "flagged": np.average(p >= 0.3, weights=w),
            "recall": metrics.recall_score(y, p >= 0.3, sample_weight=w),
            "false_positive_rate": 1 - metrics.recall_score(~y, p < 0.3, sample_weight=w),
            "accuracy": metrics.accuracy_score(y, p >= 0.3, sample_weight=w),
            "precision": metrics.precision_score(y, p >= 0.3, sample_weight=w),
            "area_under_roc": metrics.roc_auc_score(y, p, sample_weight=w),
        }
        assert table.loc[group, list(expected)].to_dict() == pytest.approx(expected)
    other = frame(evaluated(risks, is_bad, weights), sex, label="no")
    assert other["actual"].to_numpy() == pytest.approx(1 - table["actual"].to_numpy())


@pytest.mark.parametrize("are_weighted", [False, True])
def test_intervals_hold_the_truth_19_times_in_20(are_weighted):
    random, tables = np.random.default_rng(0), []
    for _ in range(20):  # of 50 groups of 150 rows
        risks, weights = random.random(7500), random.exponential(size=7500) ** are_weighted
        evaluation = evaluated(risks, random.random(7500) < risks, weights)
        tables.append(frame(evaluation, (np.arange(7500) % 50).astype(str))[:-1])
    table = pd.concat(tables)
    truths = {"actual": 0.5, "predicted": 0.5, "bias": 0, "flagged": 0.5, "recall": 0.75}
    truths |= {"false_positive_rate": 0.25, "precision": 0.75, "area_under_roc": 5 / 6}
    for name, truth in truths.items():
        held = (table[f"{name}_lower"] <= truth) & (truth <= table[f"{name}_upper"])
        assert 0.925 < held.mean() < 0.975, name


def test_a_small_group_without_the_rare_class_shows_no_bias():
    row = frame(evaluated(np.full(100, 0.01), np.arange(100) == 0), ["a", "b"] * 50).loc["b"]
    assert row["bias_lower"] < 0 < row["bias_upper"]
    assert row["actual_upper"] == pytest.approx(
        stats.binomtest(0, 50).proportion_ci(method="wilson").high, rel=1e-3
    )
    assert np.isnan(row[["recall", "precision", "area_under_roc"]].to_numpy(float)).all()


def test_numbers_in_a_cross_validation():
    points = np.random.default_rng(0).random((200, 2))
    data = Instances.from_arrays(points, points[:, 0] ** 3, numeric_class=True)
    (evaluation := Evaluation(data)).crossvalidate_model(Linear(), data, 4)
    table, rows = frame(evaluation, np.arange(200)), evaluation.to_frame("predictions")[40:80]
    assert list(table.index[:2]) == ["0 to 39", "40 to 79"]
    errors, row = rows["predicted"] - rows["actual"], table.loc["40 to 79"]
    assert row["root_mean_squared_error"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    interval = stats.ttest_1samp(errors, 0).confidence_interval()
    assert (row["bias_lower"], row["bias_upper"]) == pytest.approx(interval)


def test_many_labels_are_pooled_and_other_rows_refused():
    evaluation = evaluated(np.linspace(0, 1, 80), np.arange(80) % 2 == 0)
    assert frame(evaluation, [f"id{n}" for n in range(80)])["rows"]["(others)"] == 30
    assert list(frame(evaluation, [np.nan] * 80).index) == ["(missing)", "(all)"]
    for rows in 79, 81:
        with pytest.raises(ClcentroidError, match="not the table that was tested"):
            frame(evaluation, ["a"] * rows)


def test_spellings_that_the_model_takes_alike_form_one_group(penguins):
    test, evaluation = penguins.to_frame().astype({"sex": object}), Evaluation(penguins)
    test.loc[::2, "sex"] = test["sex"].str.upper()
    test.loc[test["sex"].isna(), "sex"] = "unsure"
    evaluation.test_model(clcentroid.create("naive-bayes").build_classifier(penguins), test)
    names, rows = evaluation.group_table(test, "Sex").columns[:2]
    assert (list(names[:3]), list(rows[:3])) == (["female", "male", "unsure"], [165, 168, 11])


def test_the_command_groups_by_attributes_that_the_model_ignores(cli):
    words = "evaluate", "j48", "-t", PENGUINS, "-x", 2, "-o", "--ignore", "sex", "--by"
    found = json.loads(cli(*words, "sex,island", "--json").out)["cross_validation"]
    by_sex = found["groups"]["by"]["sex"]
    assert [(row["group"], row["rows"]) for row in by_sex[:2]] == [("female", 165), ("male", 168)]
    assert 100 * by_sex[-1]["accuracy"] == pytest.approx(found["percent_correct"])
    text = cli(*words, "island", "--threshold", "Gentoo=0.2").out
    assert "By 'island' under cross-validation, with 95% intervals, for 'Gentoo'" in text
    assert "Biscoe 168 0.738 (0.667 to 0.799)" in " ".join(text.split())
    cli(*words, "sx").refused("has no attribute 'sx'", "'sex'")
