"""Sparse tables in training, predicting and evaluating."""

import tracemalloc

import numpy as np
import pytest
from helpers import Majority, accuracy, file_bytes
from matplotlib.text import Text
from scipy.sparse import csr_array

import clcentroid
from clcentroid import Attribute, ClcentroidError, Instances, plots
from clcentroid.data import limits
from clcentroid.data.table.matching import match
from clcentroid.data.table.sparse import is_sparse, made_dense, sparse_table, stored_values
from clcentroid.plots.rows import rows_like
from clcentroid.sklearn import CooperativeClassifier, CooperativeRegressor, J48Classifier


def counts(rows, width):
    """Ten random entries in a row, and one among the first four attributes that is its group."""
    random = np.random.default_rng(0)
    places = random.integers(4, width, (rows, 11))
    places[:, 0] = groups = random.integers(4, size=rows)
    entries = np.ones(places.size), places.ravel(), np.arange(rows + 1) * 11
    return csr_array(entries, shape=(rows, width)), groups


def table(rows, width):
    matrix, groups = counts(rows, width)
    return Instances.from_arrays(matrix, groups % 2)


def fast(**options):
    return clcentroid.create("cooperative", effort="fast", **options)


def notes(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: 10**7)


@pytest.mark.parametrize(
    ("name", "width"), [("cooperative", 20), ("cooperative", 600), ("j48", 20), ("svm", 20)]
)
def test_how_a_table_is_held_changes_no_model(name, width):
    data, model = table(300, width), fast() if name == "cooperative" else clcentroid.create(name)
    saved = file_bytes(model.build_classifier(made_dense(data)))
    assert file_bytes(model.build_classifier(data)) == saved
    answers = model.distributions_for_instances(data)
    np.testing.assert_array_equal(answers, model.distributions_for_instances(made_dense(data)))


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [CooperativeClassifier, CooperativeRegressor])
def test_no_step_makes_the_matrix_dense(estimator):
    matrix, groups = counts(6000, 4000)
    estimator(effort="fast").fit(matrix[:50, :5], groups[:50] % 2)  # imports and kernels
    tracemalloc.start()
    try:
        score = estimator(effort="fast").fit(matrix, groups % 2).score(matrix, groups % 2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert score > 0.9
    assert peak < 6000 * 4000 * 2  # a quarter of the dense table


def test_matching_by_name_stays_sparse():
    data = table(100, 600)
    matched = match(data.select(range(600, -1, -1)), data.header(), range(601))
    assert stored_values(matched) == stored_values(data)
    np.testing.assert_array_equal(matched.to_numpy(), data.to_numpy())


@pytest.mark.slow
@pytest.mark.usefixtures("little_memory")
def test_the_commands_take_a_table_that_would_not_fit_dense(cli):
    clcentroid.save(table(1000, 2000), "wide.arff")
    words = ["-t", "wide.arff", "--effort", "fast", "-x", "2", "-d", "wide.model"]
    report = cli("evaluate", "cooperative", *words)
    assert "Correctly Classified Instances        1000" in report.out.split("cross-validation")[-1]
    lines = cli("predict", "-l", "wide.model", "-T", "wide.arff", "--explain").out.splitlines()
    assert len(lines) == 1001
    compared = cli("compare", "cooperative --effort fast", "j48", "-t", "wide.arff", "--runs", 1)
    assert (compared.status, "1 of 2 runs failed" in compared.err) == (0, True)
    cli("train", "j48", "-t", "wide.arff", "-d", "tree.model").refused("is sparse", "cooperative")


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize("name", sorted(set(clcentroid.available()) - {"cooperative"}))
def test_the_others_refuse_it_with_the_remedy(name):
    with pytest.raises(ClcentroidError, match=r"would take about .* use cooperative"):
        clcentroid.create(name).build_classifier(table(1000, 2000))


@pytest.mark.usefixtures("little_memory")
def test_so_does_whatever_else_needs_every_value():
    matrix, groups = counts(1000, 2000)
    data = Instances.from_arrays(matrix, groups)
    labels = [Attribute(a.name, "nominal", tuple("0123")) for a in data.attributes]
    for work in (
        data.to_numpy,
        data.to_arff_dict,
        lambda: J48Classifier().fit(matrix, groups),
        lambda: fast().build_classifier(sparse_table(labels, {2000: data.classes}, matrix)),
    ):
        with pytest.raises(ClcentroidError, match="would take about"):
            work()


def test_a_classifier_of_dense_rows_predicts_sparse_ones_in_parts(monkeypatch):
    monkeypatch.setattr("clcentroid.core.capabilities._DENSE_CELLS_AT_ONCE", 1000)
    data, seen = table(100, 24), []

    class Watching(Majority):
        def _distributions(self, data):
            seen.append((len(data), is_sparse(data)))
            return super()._distributions(data)

    assert len(Watching().build_classifier(data).predict(data)) == 100
    assert seen == [(40, False), (40, False), (20, False)]
    assert accuracy(clcentroid.create("j48").build_classifier(data), data) == 1
    single = clcentroid.create("single", particles=10, iterations=2).build_classifier(data)
    whole = single.explain(made_dense(data)).to_numpy()
    np.testing.assert_array_equal(single.explain(data).to_numpy(), whole)


@pytest.mark.parametrize("name", ["cooperative", "single"])
def test_a_wide_model_is_shown_briefly(name):
    model = fast() if name == "cooperative" else clcentroid.create(name, particles=4, iterations=1)
    lines = str(model.build_classifier(table(300, 1200))).splitlines()
    assert (len(lines) < 50, max(map(len, lines)) <= 80) == (True, True)
    assert ("Relevance" in lines) == (name == "cooperative")
    if name == "cooperative":
        *listed, rest = lines[lines.index("Relevance") + 1 :]
        assert 4 <= len(listed) <= 12
        assert rest.endswith(f"in {1200 - len(listed):,} more attributes")
    assert model.prototypes().num_attributes == 1201


@pytest.mark.slow
def test_plots_of_a_wide_model_stay_sparse(monkeypatch):
    data = table(1000, 2000)
    model = fast().build_classifier(data)
    widths = []
    monkeypatch.setattr(
        "clcentroid.plots.decision_regions.made_dense",
        lambda rows: widths.append(rows.num_attributes) or made_dense(rows),
    )
    assert is_sparse(rows_like(model.header, data))
    said = notes(plots.regions(model, data))
    assert "1,898 more attributes have their usual value of 0" in said
    assert int(said.split("A plane through 102 attributes: ")[1].partition("%")[0]) > 95
    figure = plots.regions(model, data, attributes=["x2", "x1999"])
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("x2", "x1999")
    assert max(widths) <= 104  # the common ones, 100 rare ones, an axis and the class
    used = sum(share > 0 for share in model.relevance().values())
    assert 0 < used < 30
    assert f"The {used} most relevant of 2000 attributes" in notes(plots.profiles(model, data))
