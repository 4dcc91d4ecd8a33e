"""A class of whole numbers is a quantity, is codes, or is refused, alike from every source."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import Linear, loaded

import clcentroid
from clcentroid import ClcentroidError, Instances
from clcentroid.sklearn import NaiveBayesClassifier

QUICK = {"effort": "fast", "epochs": 10, "max_centroids": 8}
FLAGS = "--effort", "fast", "--epochs", 10, "--max-centroids", 8
RANDOM = np.random.default_rng(0)
AREA = RANDOM.integers(30, 200, 200)
PRICES = pd.DataFrame({"area": AREA, "y": AREA * 3000 + RANDOM.integers(-99, 99, 200) * 100})
UNCLEAR = pd.DataFrame({"area": np.arange(400) % 9, "y": RANDOM.integers(18, 50, 400)})
ZIPF = 1 / np.arange(1, 41)

QUANTITIES = {
    "prices": PRICES.y,
    "a short table": [245000, 312500, 199000, 420000, 275000, 512000, 330000, 289900],
    "ages": RANDOM.normal(45, 12, 2000).round(),
    "counts": RANDOM.poisson(15, 3000),
    "a long tail": RANDOM.geometric(0.1, 3000) - 1,
    "round prices": RANDOM.integers(20, 100, 3000) * 500,
    "many rows": RANDOM.integers(100, 1000, 20000),
}
CODES = {
    "ratings": RANDOM.integers(1, 6, 500),
    "a short table": [0, 1, 2, 3, 4, 5, 6, 0],
    "a few large codes": RANDOM.choice([1001, 20002, 300003], 500),
    "letters": RANDOM.integers(1, 27, 2000),
    "products": RANDOM.choice(RANDOM.integers(10000, 99999, 40), 2000),
    "common and rare": RANDOM.choice(RANDOM.integers(10000, 99999, 40), 5000, p=ZIPF / ZIPF.sum()),
}


class Either(Linear):
    capabilities = clcentroid.Capabilities(numeric=True, numeric_class=True)


def from_csv(frame):
    return loaded(frame.to_csv(index=False), "t.csv")


def from_parquet(frame):
    frame.to_parquet("t.parquet")
    return clcentroid.load("t.parquet")


def from_arrays(frame):
    return Instances.from_arrays(frame.iloc[:, :-1], frame.iloc[:, -1])


sources = pytest.mark.parametrize(
    "read", [from_csv, from_parquet, Instances.from_frame, from_arrays]
)


@sources
def test_quantities_are_numbers_and_codes_are_labels(read):
    for kind, cases in ("numeric", QUANTITIES), ("nominal", CODES):
        for name, values in cases.items():
            target = read(pd.DataFrame({"x": 1, "y": np.array(values, int)})).class_attribute
            assert (target.type, target.is_guessed) == (kind, kind == "numeric"), name


def test_a_name_or_leading_zeros_tell():
    assert from_csv(UNCLEAR.rename(columns={"y": "age"})).class_attribute.is_numeric
    for frame in (
        UNCLEAR.rename(columns={"y": "shopId"}),
        UNCLEAR.assign(y="0" + UNCLEAR.y.map(str)),
    ):
        target = from_csv(frame).class_attribute
        assert target.is_nominal
        assert not target.is_guessed


NORMAL, BY_RANK = RANDOM.normal(size=1000), 1 / np.arange(1, 78)


@pytest.mark.parametrize("read", [from_csv, from_parquet, Instances.from_frame])
@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("price", (1200 + 250 * NORMAL).round(-2), "numeric"),
        ("salary_usd", np.exp(11 + 0.35 * NORMAL).round(-4), "numeric"),
        ("days_in_hospital", np.arange(900) % 30 + 1, "numeric"),
        ("income", NORMAL > 0, "nominal"),
        ("score", np.arange(900) % 10 + 1, "nominal"),
        ("age_group", np.arange(900) % 15, "nominal"),
        ("type_of_sales", np.arange(900) % 15, "nominal"),
        ("class", np.arange(2400) % 120 + 101, "nominal"),
        ("class", RANDOM.choice(77, 1000, p=BY_RANK / BY_RANK.sum()), "nominal"),
        ("species", RANDOM.integers(0, 62, 1500), "nominal"),
        ("y", RANDOM.choice([-9, *range(1, 25)], 2000), "nominal"),
    ],
)
def test_what_the_words_of_a_name_tell(name, values, kind, read):
    target = read(pd.DataFrame({"x": 1, name: values.astype(int)})).class_attribute
    assert (target.type, target.is_guessed) == (kind, kind == "numeric")


@pytest.mark.parametrize("kind", [int, str])
def test_the_name_that_a_bare_y_is_given_tells_nothing(kind):
    ages = QUANTITIES["ages"].astype(int).astype(kind)
    data = Instances.from_arrays(RANDOM.random((len(ages), 1)), ages)
    target = Either().build_classifier(data).header.class_attribute
    assert (target.name, target.type) == ("class", "numeric")


@sources
def test_the_classifier_has_the_last_word(read, caplog):
    data = read(PRICES)
    assert clcentroid.create("cooperative", **QUICK).build_classifier(data).header.num_classes == 0
    labels = clcentroid.create("naive-bayes").build_classifier(data).header.class_attribute.values
    assert labels == tuple(map(str, np.unique(PRICES.y)))
    assert "each is taken for a label" in caplog.text
    with pytest.raises(ClcentroidError, match=r"--numeric .* --nominal"):
        clcentroid.create("cooperative").build_classifier(read(UNCLEAR))
    assert clcentroid.create("naive-bayes").build_classifier(read(UNCLEAR)).header.num_classes == 32


def test_prices_with_a_unit_are_numbers():
    data = from_csv(PRICES.assign(y=PRICES.y.map("${}".format)))
    model = clcentroid.create("cooperative", **QUICK).build_classifier(data)
    assert np.corrcoef(model.predict(data), PRICES.y)[0, 1] > 0.9
    evaluation = clcentroid.Evaluation(data)
    evaluation.test_model(model, data)
    assert evaluation.correlation_coefficient > 0.9


def test_a_declaration_decides():
    categories = PRICES.astype({"y": "category"})
    for data in (
        from_parquet(categories),
        Instances.from_frame(categories),
        Instances.from_frame(PRICES, numeric_class=False),
        loaded(PRICES.to_csv(index=False), "t.csv", nominal="y"),
    ):
        assert (data.num_classes, data.class_attribute.is_guessed) == (PRICES.y.nunique(), False)
    assert len(NaiveBayesClassifier().fit(PRICES[["area"]], PRICES.y // 20000).classes_) > 20
    with pytest.raises(ClcentroidError, match="is numeric, but j48"):
        clcentroid.create("j48").build_classifier(Instances.from_frame(PRICES, numeric_class=True))


@pytest.mark.parametrize("name", ["cooperative", "naive-bayes"])
def test_evaluating_and_comparing_follow_the_classifier(name, cli):
    is_numeric = name == "cooperative"
    model = clcentroid.create(name, **QUICK if is_numeric else {})
    evaluation = clcentroid.Evaluation(PRICES)
    evaluation.evaluate_train_test_split(model, PRICES, 66)
    assert evaluation.header.class_attribute.is_numeric == is_numeric
    (result,) = clcentroid.compare([model], PRICES, runs=1).results
    assert (result.error, "percent_correct" not in result.measures) == (None, is_numeric)
    PRICES.to_csv("t.csv", index=False)
    words = "-t", "t.csv", "-T", "t.csv", "--json", *FLAGS * is_numeric
    report = json.loads(cli("evaluate", name, *words).out)
    assert ("correlation_coefficient" in report["test_data"]) == is_numeric


def test_every_command_refuses_what_cannot_be_told(cli):
    UNCLEAR.to_csv("t.csv", index=False)
    for words in ("train", "-d", "m.model"), ("evaluate",), ("compare", "--no-store"):
        cli(words[0], "cooperative", "-t", "t.csv", *words[1:]).refused(
            "--numeric y", "--nominal y"
        )
