"""Each attribute's part in a prediction, and the strongest as reasons."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from helpers import PENGUINS, written
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from models.cooperative.common import assert_adds_up, trained
from scipy.sparse import random_array
from scipy.special import logit, softmax

import clcentroid
from clcentroid import ClcentroidError, Instances
from clcentroid.sklearn import CooperativeClassifier, CooperativeRegressor, J48Classifier

KINDS = ["two classes", "four classes", "squared", "absolute", "poisson"]


def true_parts(x):
    """Two curves, and a product that its factors share evenly."""
    product = 1.5 * x[:, 2] * x[:, 3]
    return np.column_stack([np.sin(3 * x[:, 0]), 2 * x[:, 1] ** 2, product, product])


def table(kind, rows, seed=0, slope=3):
    """x5 is noise, and x6 is constant."""
    random = np.random.default_rng(seed)
    x = np.column_stack([random.uniform(-1, 1, (rows, 5)), np.ones(rows)])
    totals = true_parts(x).sum(axis=1) - 2 / 3
    if kind.endswith("classes"):
        cuts = [0] if kind == "two classes" else [-3, 0, 3]
        return Instances.from_arrays(x, np.digitize(random.logistic(slope * totals), cuts))
    y = random.poisson(np.exp(totals / 2)) if kind == "poisson" else random.normal(totals, 0.2)
    return Instances.from_arrays(x, 1e5 * y, numeric_class=True)


@pytest.fixture(scope="module")
def models():
    options = [
        {"effort": "fast"},
        {"effort": "fast"},
        {},
        *({"loss": k, "effort": "fast"} for k in KINDS[3:]),
    ]
    return {k: trained(table(k, 3000), **own) for k, own in zip(KINDS, options, strict=True)}


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=15)
@given(x=arrays(float, (7, 6), elements=st.floats(-2, 2) | st.floats()))
def test_they_add_up_for_any_row_and_an_unused_attribute_gets_nothing(models, kind, x):
    model = models[kind]
    rows = Instances(model.header.attributes, [*x.T, table(kind, 3000).classes[:7]])
    assert_adds_up(model, rows)
    parts = model.contributions(x)
    assert parts.shape == (7, {"two classes": 2, "four classes": 4}.get(kind, 1), 7)
    assert not parts[:, :, 5].any()
    np.testing.assert_allclose(parts[:, :, -1], parts[:1, :, -1].repeat(7, axis=0), rtol=1e-12)


@pytest.mark.parametrize("kind", ["two classes", "squared"])
def test_they_follow_the_true_parts(models, kind):
    """Log odds can only be told where both classes occur, so theirs are kept small."""
    model = models[kind] if kind == "squared" else trained(table(kind, 10_000, slope=1.5))
    rows = table(kind, 1000, seed=1)
    truth, parts = true_parts(np.array(rows.columns).T), model.contributions(rows)[:, -1]
    for found, wanted in zip(parts.T, truth.T, strict=False):
        assert np.corrcoef(found, wanted)[0, 1] >= 0.95
    assert parts[:, 4].std() < 0.1 * parts[:, 0].std()


def test_two_products_that_pull_against_each_other_both_get_their_parts():
    x = np.random.default_rng(0).uniform(-1, 1, (3000, 5))
    halves = np.column_stack([x[:, 0] * x[:, 1], x[:, 2] * x[:, 3]]).repeat(2, axis=1)
    data = Instances.from_arrays(x, halves.sum(axis=1) + x[:, 4], numeric_class=True)
    is_opposed = halves[:, 0] * halves[:, 2] < -0.05
    parts = trained(data, effort="fast").contributions(data[is_opposed])[:, 0, :4]
    assert np.abs(parts - halves[is_opposed]).mean() < 0.4 * np.abs(halves[is_opposed]).mean()


def test_with_several_classes_each_gets_its_true_parts():
    """Each attribute raises one class's logit. A part is that less the mean over the classes."""
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (6000, 4))
    effects = np.column_stack([2 * np.sin(3 * x[:, 0]), 4 * x[:, 1] ** 2, -2.5 * x[:, 2]])
    effects -= effects.mean(axis=0)
    data = Instances.from_arrays(x, (effects + random.gumbel(size=effects.shape)).argmax(axis=1))
    parts = trained(data, effort="fast").contributions(data[:1000])
    truth = effects[:1000, None, :] * (np.eye(3) - 1 / 3)  # rows × classes × attributes
    errors = np.sqrt(((parts[:, :, :3] - truth) ** 2).mean(axis=0))
    assert (errors < 0.3 * truth.std(axis=0)).all()
    assert parts[:, :, 3].std() < 0.1


def test_of_counts_each_attribute_gets_its_true_share_of_the_way_from_the_base_value():
    """The rate is 5 exp(a + b), so a's part is its share of a + b, times the rate less 5."""
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (6000, 3))
    effects = np.column_stack([0.8 * np.sin(3 * x[:, 0]), -0.6 * x[:, 1]])
    totals = effects.sum(axis=1, keepdims=True)
    data = Instances.from_arrays(x, random.poisson(5 * np.exp(totals[:, 0])), numeric_class=True)
    parts = trained(data, loss="poisson", effort="fast").contributions(data)[:, 0]
    truth = effects / totals * 5 * np.expm1(totals)
    errors = np.sqrt(((parts[:, :2] - truth) ** 2).mean(axis=0))
    assert (errors < 0.15 * truth.std(axis=0)).all()
    assert parts[0, -1] == pytest.approx(5, rel=0.05)
    assert parts[:, 2].std() < 0.1 * parts[:, 1].std()


@pytest.mark.parametrize("kind", ["two classes", "four classes", "poisson"])
def test_a_row_gets_the_same_parts_wherever_it_is_in_a_long_table(models, kind):
    rows, places = table(kind, 20_000, seed=2), [0, 1023, 1024, 16_383, 16_384, 19_999]
    alone = models[kind].contributions(rows[places])
    among = models[kind].contributions(rows)[places]
    np.testing.assert_allclose(among, alone, atol=1e-4 * np.abs(alone).max())


def test_the_base_value_is_about_the_mean_prediction(models):
    model, rows = models["squared"], table("squared", 3000)
    predicted = model.predict(rows)
    assert abs(model.contributions(rows)[0, 0, -1] - predicted.mean()) < 0.1 * predicted.std()


def test_a_class_that_training_lacked_gets_no_probability(iris):
    model = trained(iris[50:], effort="fast")
    assert_adds_up(model, iris)
    assert np.isfinite(model.contributions(iris)).all()
    assert model.contributions(iris[:0]).shape == (0, 3, 5)


def test_a_sparse_attribute_contributes_only_where_it_has_a_value():
    matrix = random_array((600, 700), density=0.02, format="csr", rng=0).ceil()
    data = Instances.from_arrays(matrix, matrix[:, :40].sum(axis=1) > 0)
    model = trained(data, effort="fast")
    assert_adds_up(model, data[:50])
    parts, is_present = model.contributions(data[:50])[:, 1, :-1], matrix[:50].toarray() > 0
    assert not parts[~is_present].any()
    assert (parts[:, :40][is_present[:, :40]] > 0).all()


def test_reasons_are_the_largest_contributions_with_the_rows_own_values(cli, penguins):
    (model := trained(penguins, effort="fast")).save("penguins.model")
    printed = cli("predict", "-l", "penguins.model", "-T", PENGUINS, "--reasons", 2).out
    parts, names = model.contributions(penguins), penguins.attribute_names()
    for line, row, own in zip(csv.DictReader(io.StringIO(printed)), penguins, parts, strict=True):
        amounts = own[penguins.class_attribute.codes[line["predicted"]], :-1]
        for rank, index in enumerate(np.argsort(-np.abs(amounts))[:2], 1):
            assert line[f"reason_{rank}"] == names[index]
            assert line[f"value_{rank}"] == row.get_string_value(int(index))
            assert float(line[f"contribution_{rank}"]) == pytest.approx(amounts[index], rel=1e-5)
    assert model.reasons(penguins.to_frame(), 99).num_attributes == 3 * (len(names) - 1)


def amounts_of(table):
    return np.column_stack(table.columns[2::3])


@pytest.mark.parametrize(("kind", "label"), [("two classes", "0"), ("four classes", "3")])
def test_a_flagged_row_s_reasons_are_for_the_class_that_flagged_it(models, kind, label):
    model, rows, rule = models[kind], table(kind, 300, seed=1), {label: 0.05}
    decided = model.predict(rows, threshold=rule).astype(int)
    assert (decided != model.classify_instances(rows)).sum() > 10
    parts = model.contributions(rows)[:, :, :-1]
    for asked, classes in ({"threshold": rule}, decided), ({"label": label}, int(label)):
        own = parts[range(300), classes]
        largest = own[range(300), np.abs(own).argmax(axis=1)]
        np.testing.assert_allclose(amounts_of(model.reasons(rows, 1, **asked))[:, 0], largest, 1e-5)
        against = -np.sort(-parts[:, int(label)])[:, :4]
        found = model.reasons(rows, 4, adverse=True, **asked)
        np.testing.assert_allclose(amounts_of(found), np.where(against > 0, against, np.nan), 1e-5)
        assert [name is None for name in found.columns[9]] == (against[:, 3] <= 0).tolist()


def test_the_command_gives_the_adverse_reasons_that_python_gives(cli, models):
    model, rows = models["two classes"], table("two classes", 40, seed=1)
    model.save("m.model")
    clcentroid.save(rows, "rows.arff")
    words = "predict", "-l", "m.model", "-T", "rows.arff"
    printed = cli(*words, "--reasons", 2, "--adverse", "--label", 0, "--threshold", 0.1).out
    lines = list(csv.DictReader(io.StringIO(printed)))
    assert [line["predicted"] for line in lines] == list(model.predict(rows, {"0": 0.1}))
    wanted = model.reasons(rows, 2, threshold="0=0.1", adverse=True).columns[3]
    assert [line["reason_2"] for line in lines] == [name or "?" for name in wanted]
    cli(*words, "--adverse").refused("--adverse needs --reasons")
    cli(*words, "--reasons", 2, "--adverse").refused("label of the unwanted class")
    cli(*words, "--reasons", 2, "--label", "bad").refused("there is no class 'bad'")
    for asked in {"adverse": True}, {"label": "0"}, {"threshold": 0.5}:
        with pytest.raises(ClcentroidError, match=r"needs? a nominal class"):
            models["squared"].reasons(rows, **asked)


def test_an_estimator_s_reasons_take_its_own_labels_and_keep_the_index():
    frame = table("two classes", 500).to_frame().set_axis(range(1000, 500, -1))
    x, y = frame.iloc[:, :-1], 1 + (frame.iloc[:, -1] == "1")  # so the label 1 is the first class
    estimator = CooperativeClassifier(effort="fast").fit(x, y)
    for asked in {"label": 1}, {"threshold": {1: 0.1}}:
        found = estimator.reasons(x, 1, adverse=True, **asked).contribution_1
        assert found.index.equals(x.index)
        wanted = estimator.contributions(x)[:, 0, :-1].max(axis=1)
        np.testing.assert_allclose(found.fillna(0), wanted, 1e-5)
    with pytest.raises(ValueError, match="there is no class '0'"):
        estimator.reasons(x, label=0)
    np.testing.assert_allclose(estimator(x), logit(estimator.predict_proba(x)[:, 1]), atol=1e-6)


def test_a_reason_keeps_an_unseen_label_and_is_no_formula(cli):
    rows = "".join(f"{'ab'[i % 2]},{i % 5},{'no' if i % 4 else 'yes'}\n" for i in range(80))
    cli("train", "cooperative", "-t", written(f"=kind,n,y\n{rows}", "a.csv"), "-d", "m")
    new = written("=kind,n\n=new(),1\n", "b.csv")
    printed = cli("predict", "-l", "m", "-T", new, "--reasons", 2).out
    assert '"\'=kind","\'=new()"' in printed


def test_refusals_name_the_cause(cli, iris):
    clcentroid.create("j48").build_classifier(iris).save("tree.model")
    trained(iris, effort="fast").save("iris.model")
    cli("predict", "-l", "tree.model", "-T", PENGUINS, "--reasons", 2).refused("j48", "cooperative")
    cli("predict", "-l", "iris.model", "-T", PENGUINS, "--reasons", 0).refused("1 or more")
    earlier = clcentroid.load_model(Path(__file__).parents[1] / "saved" / "cooperative-v1.model")
    with pytest.raises(ClcentroidError, match=r"earlier version.*train again"):
        earlier.contributions(earlier.header)


def test_the_estimators_have_contributions_and_importances():
    rows = table("squared", 500)
    x, y = np.array(rows.columns[:-1]).T, rows.classes
    estimator = CooperativeRegressor(effort="fast").fit(x, y)
    np.testing.assert_allclose(estimator.contributions(x).sum(axis=2)[:, 0], estimator.predict(x))
    importances = CooperativeClassifier(effort="fast").fit(x, y > 0).feature_importances_
    assert importances.sum() == pytest.approx(1, abs=1e-4)
    assert importances[:4].min() > importances[4] >= importances[5] == 0
    assert not hasattr(J48Classifier(), "contributions")
    assert not hasattr(CooperativeRegressor(), "feature_importances_")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_shap_plots_a_ready_explanation_in_whole_log_odds(penguins, models):
    import matplotlib.pyplot as plt
    import shap

    model, rows = models["two classes"], table("two classes", 50)
    for label, code in (None, 1), ("0", 0):
        found = model.shap_explanation(rows, label)
        odds = logit(model.distributions_for_instances(rows)[:, code])
        np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, odds, atol=1e-6)
    found = models["squared"].shap_explanation(rows.to_numpy()[:, :-1])
    numbers = models["squared"].predict(rows.to_numpy()[:, :-1])
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, numbers)

    x = penguins.to_frame()
    estimator = CooperativeClassifier(effort="fast").fit(x.iloc[:, :-1], x.species)
    found = estimator.shap_explanation(x.iloc[:, :-1])
    totals = found.values.sum(axis=1) + found.base_values
    np.testing.assert_allclose(softmax(totals, axis=1), estimator.predict_proba(x.iloc[:, :-1]))
    assert shap.plots.beeswarm(found[:, :, "Gentoo"], show=False).get_yticklabels()
    plt.close()
    shap.plots.waterfall(estimator.shap_explanation(x.iloc[:1, :-1], "Adelie")[0], show=False)
    labels = [label.get_text() for label in plt.gcf().axes[0].get_yticklabels()]
    assert "Torgersen = island" in labels
    plt.close()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_shap_s_own_explainer_takes_an_estimator_and_agrees_where_all_adds_up():
    import shap

    frame = table("two classes", 500).to_frame()
    x = frame.iloc[:, :-1]
    estimator = CooperativeClassifier(effort="fast", max_centroids=0).fit(x, frame.iloc[:, -1])
    theirs = shap.Explainer(estimator, x[:50])(x[:3]).values
    ours = estimator.shap_explanation(x[:50]).values
    np.testing.assert_allclose(theirs, (ours - ours.mean(axis=0))[:3], atol=1e-4)
