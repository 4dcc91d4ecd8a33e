"""Novelty is a rank among the training rows, and is high for whatever they do not resemble."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

import clcentroid
from clcentroid import Attribute, ClcentroidError, Instances
from clcentroid.data.table.matching import match
from clcentroid.data.table.words import with_words_of
from clcentroid.inspection.novelty import novelty_reference
from clcentroid.inspection.profile import merged, profile_of
from clcentroid.sklearn import CooperativeRegressor, J48Classifier

SAVED = ROOT / "tests/models/saved"


def reference_of(*batches):
    profile = reference = None
    for batch in batches:
        profile = merged([profile, profile_of(batch)] if profile else [profile_of(batch)])
        reference = novelty_reference(batch, profile, np.zeros(batch.num_attributes), reference)
    return reference


def novelty(reference, data):
    header = reference.axes.profile.header
    return reference.novelty(data, match(data, header, header.predictors))


def test_ordinary_rows_are_spread_evenly(model, customers):
    found = model.novelty(customers(20_000))
    assert 0.004 < (found > 0.99).mean() < 0.02
    np.testing.assert_allclose(np.quantile(found, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.05)


def test_so_they_are_for_small_tables(customers):
    rows, test = (Instances.from_frame(customers(2000, seed)) for seed in (0, 1))
    rates = [(novelty(reference_of(rows[i::20]), test) > 0.99).mean() for i in range(20)]
    assert 0.003 < np.mean(rates) < 0.025


@pytest.mark.parametrize(
    "change",
    [
        {"income": 3e6, "spending": 1.5e6},
        {"change": -5000},
        {"change": -np.inf},
        {"change": None},
        {"job": "pilot"},
        {"job": "chef"},
        {"town": "Hull"},  # although a missing one is usual
    ],
    ids=str,
)
def test_it_sees_what_is_odd_even_where_the_model_does_not_look(model, customers, change):
    assert model.novelty(customers(50).assign(**change)).min() > 0.99


def test_values_that_are_usual_alone_may_be_odd_together(model, customers):
    odd, usual = (customers(50).assign(income=50_000, spending=own) for own in (5_000, 25_000))
    assert np.median(model.novelty(odd)) > 0.99 > 0.9 > np.median(model.novelty(usual))


def test_a_row_s_novelty_is_its_own(model, customers):
    frame = customers(30)
    model.save("m.model")
    again = clcentroid.load_model("m.model")
    alone = [again.novelty(row)[0] for row in frame.to_dict("records")]
    np.testing.assert_allclose(alone, model.novelty(frame), atol=1e-6)
    assert model.novelty(frame[:0]).shape == (0,)


def test_a_class_that_was_left_out_is_novel(penguins):
    known = penguins[np.random.default_rng(0).permutation(np.flatnonzero(penguins.classes != 2))]
    reference = reference_of(known[::2])
    assert np.median(novelty(reference, penguins[penguins.classes == 2])) > 0.99
    assert np.median(novelty(reference, known[1::2])) < 0.7


def test_further_rows_become_familiar_and_the_earlier_ones_stay_so():
    random = np.random.default_rng(0)

    def blob(centre, labels, rows=400):
        attributes = [Attribute("x"), Attribute("y"), Attribute("kind", "nominal", labels)]
        columns = [*random.normal(centre, 1, (2, rows)), np.zeros(rows, int), np.zeros(rows)]
        return Instances([*attributes, Attribute("class")], columns)

    reference = reference_of(blob(0, ("a",)), blob(20, ("b", "a")), blob(0.1, ("a", "b"), 1))
    for rows in (blob(0, ("a",)), blob(20, ("b",))):
        assert (novelty(reference, rows) > 0.99).mean() < 0.04
    assert novelty(reference, blob(10, ("a",))).min() > 0.99


def test_a_text_of_unknown_words_is_novel():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(list("abcdefgh"), 6)) for _ in range(300)]
    frame = pd.DataFrame({"note": [*texts, "u v w x y z", "a b c d e f"], "class": "one"})
    data = Instances.from_frame(frame, text="note")
    odd, usual = novelty(reference_of(with_words_of(data[:300], data[:300])), data[300:])
    assert odd > 0.99 > 0.5 > usual


def test_ordinary_texts_have_their_share_of_rare_words():
    codes = (5000 * np.random.default_rng(0).random((1500, 20)) ** 3).astype(int)
    frame = pd.DataFrame({"note": [" ".join(map(str, row)) for row in codes], "class": "one"})
    data = Instances.from_frame(frame, text="note")
    found = novelty(reference_of(with_words_of(data[:700], data[:700])), data[700:])
    assert (found > 0.99).mean() < 0.03


@pytest.mark.parametrize(
    "columns",
    [[], [[1.0]], [[np.nan] * 3], [[5.0] * 3], [[-1.7e308, 0, 1.7e308]], [[0, 5e-324, np.nan]]],
    ids=str,
)
def test_any_table_gives_shares(columns):
    rows = len(columns[0]) if columns else 2
    attributes = [Attribute(name) for name in ["x"] * len(columns) + ["class"]]
    weights = np.geomspace(1e-300, 1e300, rows)
    others = Instances([Attribute("x")], [[0, 5, np.nan, np.inf, -1e308] * 4], class_index=None)
    for own in (None, weights):
        found = novelty(
            reference_of(Instances(attributes, [*columns, [0] * rows], weights=own)), others
        )
        assert ((found >= 0) & (found <= 1)).all()


def test_the_command_adds_a_column(cli, penguins):
    path, rows = SAVED / "cooperative-v2-numeric.model", ROOT / "arff_data/penguins.arff"
    table = pd.read_csv(io.StringIO(cli("predict", "-l", path, "-T", rows, "--novelty").out))
    expected = clcentroid.load_model(path).novelty(penguins)
    np.testing.assert_allclose(table["novelty"], expected, atol=1e-6)
    for name, cause in (("j48", "j48 cannot tell novelty"), ("cooperative", "earlier version")):
        cli("predict", "-l", SAVED / f"{name}-v1.model", "-T", rows, "--novelty").refused(cause)


def test_the_estimators_have_it():
    points = np.random.default_rng(0).normal(size=(200, 2))
    regressor = CooperativeRegressor(effort="fast", epochs=2).fit(points, points[:, 0])
    usual, odd = regressor.novelty([[0, 0], [0, 9]])
    assert usual < 0.5 < 0.99 < odd
    assert not hasattr(J48Classifier(), "novelty")


def test_it_needs_a_trained_model(iris):
    with pytest.raises(ClcentroidError, match="not trained"):
        clcentroid.create("cooperative").novelty(iris)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1, 1e-310])
def test_numbers_that_all_but_underflow(scale):
    """As the smallest of a column of p-values do."""
    x = np.random.default_rng(0).random((120, 2))
    rows = np.column_stack([np.where(x[:, 0] < 0.5, 1e-310, scale) * x[:, 0], x[:, 1]])
    data = Instances.from_arrays(rows, x[:, 1] > 0.5)
    model = clcentroid.create("cooperative", effort="fast", epochs=20).build_classifier(data[:80])
    assert (model.classify_instances(data) == data.classes).mean() > 0.9
    assert 0.3 < model.novelty(data[80:]).mean() < 0.7
