"""Which column a direction is about, and directions of labels that have an order."""

import numpy as np
import pandas as pd
import pytest
from helpers import loaded

import clcentroid
from clcentroid import ClcentroidError, Instances
from clcentroid.models.cooperative.monotone import promises
from clcentroid.sklearn import CooperativeRegressor

QUICK = {"effort": "fast", "epochs": 20, "max_centroids": 8}
RANDOM = np.random.default_rng(0)
A, B, NOISE = RANDOM.normal(size=(3, 200))
FRAME = pd.DataFrame({"extra": np.arange(200) % 20, "a": A, "b": B, "y": A - B + NOISE / 9})
GRADES = ["poor", "fair", "good", "unused", "best"]
PROMISE = ["As a rises, the predicted y never falls."]


def trained(data, monotone, **options):
    model = clcentroid.create("cooperative", monotone=monotone, **QUICK, **options)
    return model.build_classifier(data)


@pytest.mark.parametrize("monotone", [{1: 1}, [0, 1, 0], [0, 1, 0, 0]])
def test_positions_count_the_columns_that_are_no_predictors(monotone):
    csv, words = FRAME.to_csv(index=False), FRAME.assign(extra=["red car", "old blue bus"] * 100)
    strings = Instances.from_frame(FRAME)
    strings = strings.with_columns(
        [clcentroid.Attribute("extra", "string"), *strings.attributes[1:]],
        [words.extra.to_numpy(), *strings.columns[1:]],
        3,
    )
    for model in (
        trained(FRAME, monotone, group="extra"),
        trained(FRAME, monotone, group="1"),
        trained(loaded(csv, "t.csv", ignore="extra"), monotone),
        trained(Instances.from_frame(words, text="extra"), monotone),
        trained(strings, monotone),
    ):
        model.save("m.model")
        assert promises(clcentroid.load_model("m.model")) == PROMISE


@pytest.mark.parametrize("monotone", [{1: 1}, [0, 1, 0], [1, 0]])
def test_the_class_may_come_first(monotone):
    assert promises(trained(Instances.from_frame(FRAME[["y", "a", "b"]], "y"), monotone)) == PROMISE


def test_an_estimator_counts_its_group():
    model = CooperativeRegressor(monotone={1: 1}, group="extra", **QUICK)
    assert promises(model.fit(FRAME.iloc[:, :3], FRAME.y).model_) == PROMISE
    assert model.monotone == {1: 1}


@pytest.mark.parametrize(
    ("position", "cause"), [(0, "names 'extra'"), (3, "is the class"), (4, "last column is 3")]
)
def test_a_position_must_be_a_predictor(position, cause):
    with pytest.raises(ClcentroidError, match=cause):
        trained(FRAME, {position: 1}, group="extra")


def effects(model, labels):
    rows = [FRAME.assign(level=label) for label in labels]
    return np.diff([model.predict(one) for one in rows], axis=0)


@pytest.mark.parametrize("declared", ["false,true", "TRUE,FALSE", "yes,no", "1,0"])
def test_false_is_below_true_in_any_spelling(declared):
    low, high = sorted(declared.split(","))
    is_high = B > 0
    # Where a is low, the data says the opposite.
    rows = zip(A, np.where(is_high, high, low), is_high * (1 + 2 * A) + NOISE / 9, strict=True)
    header = f"@attribute a real\n@attribute level {{{declared}}}\n@attribute y real\n@data\n"
    data = loaded("@relation r\n" + header + "".join(f"{a},{b},{y}\n" for a, b, y in rows))
    model = trained(data, "level=+")
    assert effects(model, [low, high]).min() >= 0
    assert effects(model, [low, high]).mean() > 0.3
    assert promises(model) == ["As level rises, the predicted y never falls."]


def test_ordered_categories_also_after_saving_and_updating():
    ranks = RANDOM.choice([0, 1, 2, 4], 200)
    levels = pd.Categorical.from_codes(ranks, GRADES, ordered=True)
    frame = pd.DataFrame({"a": A, "level": levels, "y": A - np.array([0, 2, 1, 0, 4])[ranks]})
    frame.to_parquet("t.parquet")
    for data in frame, clcentroid.load("t.parquet"):
        trained(data, {"level": -1}).save("m.model")
        model = clcentroid.load_model("m.model")
        assert effects(model, GRADES).max() <= 0
        assert effects(model, GRADES).sum(axis=0).mean() < -2
    model.update(frame.assign(y=ranks + A))
    assert effects(model, GRADES).max() <= 0
    with pytest.raises(ClcentroidError, match="cannot order the labels of 'level'"):
        model.update(frame.assign(level="new"))
    with pytest.raises(ClcentroidError, match="cannot order the labels of 'level'"):
        trained(frame.assign(level=levels.as_unordered()), {"level": -1})


def test_the_exposure_takes_no_direction():
    """It is no input, so the promise would not be kept."""
    with pytest.raises(ClcentroidError, match="cannot name the exposure"):
        trained(FRAME.assign(extra=FRAME.extra + 1), "extra=-", exposure="extra")
