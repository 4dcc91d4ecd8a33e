"""Judging a fit by the user's own rows, its loss by step, and the weights of classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import IRIS, file_bytes

import clcentroid
from clcentroid import ClcentroidError, Instances, plots
from clcentroid.data.io.streaming.storage import Budget

FAST = {"effort": "fast", "max_centroids": 0}


def rows(count, seed, is_numeric=False):
    """Shops have enough labels, and enough effect, for a target code."""
    random = np.random.default_rng(seed)
    x, shops = random.normal(size=count), random.integers(0, 40, count)
    score = 1.5 * x + 2 * np.sin(shops) + random.logistic(size=count)
    y = score if is_numeric else np.where(score > 1, "yes", "no")
    return pd.DataFrame({"x": x, "shop": [f"s{shop}" for shop in shops], "y": y})


def trained(data, eval_set=None, **options):
    return clcentroid.create("cooperative", **FAST | options).build_classifier(data, eval_set)


TRAIN, VALID, TEST = rows(800, 0), rows(400, 1), rows(2000, 2)


@pytest.fixture(scope="module")
def model():
    return trained(TRAIN, VALID)


def chosen_loss(model):
    return min(point.loss for point in model.loss_curve if point.chosen)


def test_the_loss_by_step_is_that_of_the_eval_set(model):
    def log_loss(shares):
        return -np.log(np.where(VALID.y == "yes", shares, 1 - shares)).mean()

    own = log_loss(model.distributions_for_instances(VALID)[:, 1])
    assert chosen_loss(model) == pytest.approx(own / log_loss((TRAIN.y == "yes").mean()), abs=0.04)
    assert chosen_loss(model) < 0.75
    shuffled = VALID.assign(y=np.random.default_rng(0).permutation(VALID.y))
    assert chosen_loss(trained(TRAIN, shuffled)) > 0.97


def test_the_eval_set_is_not_trained_on_and_gives_no_knot_label_or_code():
    """Its further rows are all of one class, and lie where no training row does."""
    beyond = rows(60, 3).assign(x=np.linspace(20, 30, 60), shop="elsewhere", y="no")
    models = [trained(TRAIN, own) for own in (VALID, pd.concat([VALID, beyond]))]
    first, second = (one.export_description().scores.inputs for one in models)
    assert len(first) > 2  # so there is a target code
    assert pickle.dumps(first) == pickle.dumps(second)
    assert "elsewhere" not in models[1].header.attribute_by_name("shop").values
    assert {*models[1].predict(beyond)} == {"yes"}
    assert models[1].training_profile().rows == len(TRAIN)


def test_the_loss_is_saved_and_drawn(model, tmp_path):
    model.save(tmp_path / "m.model")
    loaded = clcentroid.load_model(tmp_path / "m.model")
    assert loaded.loss_curve == model.loss_curve
    drawn = {tuple(xy) for line in plots.loss(loaded).axes[0].lines for xy in line.get_xydata()}
    assert drawn == {(point.step, point.loss) for point in model.loss_curve}
    for _, own in pd.DataFrame(model.loss_curve).groupby("member"):
        assert own.loss[own.chosen].item() == own.loss.min()
    with pytest.raises(ClcentroidError, match="no loss by step"):
        plots.loss(clcentroid.create("j48").build_classifier(TRAIN))


def test_intervals_are_measured_on_the_eval_set():
    train, valid, test = (rows(600, seed, True) for seed in range(3))
    for own in valid, test:
        own["y"] += np.random.default_rng(9).normal(0, 8, len(own))
    low, high = trained(train, valid).predict_interval(test, 0.9).T
    assert 0.85 < test.y.between(low, high).mean() < 0.95


@pytest.mark.slow
def test_columns_go_by_name_and_a_later_fit_forgets_the_eval_set(model):
    other = trained(TRAIN, VALID[["y", "shop", "x"]].assign(extra=1))
    assert file_bytes(other) == file_bytes(model)
    assert file_bytes(other.build_classifier(TRAIN)) == file_bytes(trained(TRAIN))


@pytest.mark.parametrize(
    ("given", "notice"),
    [
        (TRAIN[:300], "100% of the eval set are training rows"),
        (VALID.assign(shop="t1"), "count as missing: 't1' of 'shop'"),
        (VALID[:9], "is a poor judge"),
        (VALID[VALID.y == "no"], "is a poor judge"),
        (VALID.assign(y=["maybe"] * 3 + [*VALID.y[3:]]), "are left out: 3"),
    ],
)
def test_a_doubtful_eval_set_gets_a_notice(given, notice, caplog):
    trained(TRAIN, given, epochs=1)
    assert notice in caplog.text


def test_an_unfit_eval_set_is_refused():
    with pytest.raises(ClcentroidError, match="lacks the attribute 'x'"):
        trained(TRAIN, VALID[["shop", "y"]])
    with pytest.raises(ClcentroidError, match="no row of the eval set"):
        trained(TRAIN, VALID.assign(y="maybe"))
    with pytest.raises(ClcentroidError, match="j48 takes no eval set"):
        clcentroid.create("j48").build_classifier(TRAIN, VALID)


@pytest.mark.slow
def test_on_the_command_line(cli, tmp_path):
    TRAIN.to_csv(train := tmp_path / "train.csv", index=False)
    VALID.to_csv(valid := tmp_path / "valid.csv", index=False)
    words = "cooperative", "--effort", "fast", "--max-centroids", "0", "-t", train
    words += "--eval-set", valid
    wanted = trained(clcentroid.load(train), clcentroid.load(valid)).loss_curve
    for number, (verb, *more) in enumerate([["train"], ["evaluate", "-no-cv"]]):
        cli(verb, *words, *more, "-d", path := tmp_path / f"{number}.model")
        assert clcentroid.load_model(path).loss_curve == wanted
    cli("plot", "loss", "-l", path, "--output", tmp_path / "loss.svg")
    assert "</svg>" in (tmp_path / "loss.svg").read_text()
    cli("evaluate", *words).refused("--eval-set needs")
    cli("train", *words, "-d", valid).refused("valid.csv")


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"max_centroids": 1000, "objective": "macro-f1"},
        {"max_centroids": 1000, "max_bytes": 700},
        {"max_centroids": 8, "map": "scaling"},
        {"group": "g"},
        {"time": "g"},
    ],
    ids=str,
)
def test_with_other_options(options):
    train, valid = (own.assign(g=np.arange(len(own)) // 8)[["g", *own]] for own in (TRAIN, VALID))
    shuffled = valid.assign(y=np.random.default_rng(0).permutation(valid.y))
    losses = [chosen_loss(trained(train, own, **options)) for own in (valid, shuffled)]
    assert losses[0] < 0.9 < 0.97 < losses[1]


@pytest.mark.slow
def test_a_later_eval_set_measures_the_errors_of_the_trend():
    """Errors of a model without its trend would all lie on one side."""
    days = np.arange(1500)
    series = pd.DataFrame({"day": days, "y": np.random.default_rng(0).normal(0.05 * days, 2)})
    model = trained(series[:1000], later := series[1000:1250], time="day")
    low, high = model.predict_interval(later, 0.9).T
    assert later.y.between(low, high).mean() > 0.85


@pytest.mark.slow
def test_with_a_file_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(Budget, "table_bytes", 40_000)
    rows(6000, 4).to_csv(path := tmp_path / "large.csv", index=False)
    model = clcentroid.create("cooperative", **FAST)
    shuffled = VALID.assign(y=np.random.default_rng(0).permutation(VALID.y))
    assert chosen_loss(model.build_from_file(path, "1G", shuffled)) > 0.97
    best = np.where(1.5 * TEST.x + 2 * np.sin(TEST.shop.str[1:].astype(int)) > 1, "yes", "no")
    assert (model.build_from_file(path, "1G", VALID).predict(TEST) == best).mean() > 0.9


@pytest.mark.parametrize("weights", ["balanced", {"yes": 6}, "no=0.0001"], ids=str)
def test_class_weights_multiply_the_odds(weights):
    share = (TRAIN.y == "yes").mean()
    factor = {"balanced": 1 / share - 1, "no=0.0001": 1e4}.get(str(weights), 6)
    weighted = trained(TRAIN, class_weight=weights)
    odds = weighted.distributions_for_instances(TRAIN) / [1, factor]
    assert np.mean(odds[:, 1] / odds.sum(axis=1)) == pytest.approx(share, abs=0.06)
    assert weighted.training_profile().weight == len(TRAIN)  # rows are described as they are


def test_class_weights_as_text(tmp_path):
    labels = {"yes": 'a, "b"=c', "no": "d"}
    model = trained(TRAIN.replace({"y": labels}), class_weight={labels["yes"]: 50}, epochs=5)
    assert (model.predict(TEST) == labels["yes"]).mean() > 0.7
    model.save(tmp_path / "m.model")
    assert clcentroid.load_model(tmp_path / "m.model").class_weight == model.class_weight


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_weight": {"setosa?": 2}}, "names 'setosa\\?', but the classes are"),
        ({"class_weight": "a=0"}, "weights above 0"),
        ({"class_weight": "balance"}, 'must be "balanced"'),
        ({"class_weight": [1, 2, 3]}, 'must be "balanced"'),
        ({"class_weight": "balanced", "objective": "macro-f1"}, "cannot be used with"),
    ],
)
def test_wrong_class_weights(options, message):
    with pytest.raises(ClcentroidError, match=message):
        trained(clcentroid.load(IRIS), **options)


def test_class_weights_need_classes():
    with pytest.raises(ClcentroidError, match="class_weight is for a nominal class"):
        trained(Instances.from_frame(rows(50, 0, True)), class_weight="balanced")
