"""The losses gamma, tweedie and quantile, and the exposure."""

import io
import logging

import numpy as np
import pandas as pd
import pytest
from models.cooperative.common import trained
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

import clcentroid
from clcentroid import ClcentroidError, Evaluation, Instances, report
from clcentroid.cli.main import main
from clcentroid.sklearn import CooperativeRegressor

TARIFF = {"effort": "fast", "max_centroids": 0}


def policies(rows, seed=0):
    """A town doubles the rate, and its policies are shorter, which must not hide that."""
    random = np.random.default_rng(seed)
    is_town, age = random.random(rows) < 0.5, random.uniform(20, 80, rows)
    years = random.uniform(0.1, 4, rows) / (1 + is_town)
    rates = (1 + is_town) * np.exp(1 - age / 50)
    claims = random.gamma(2 * random.poisson(rates * years), 50)
    area = np.where(is_town, "town", "country")
    return pd.DataFrame({"area": area, "years": years, "age": age, "paid": claims}), 100 * rates


def table(frame):
    return Instances.from_frame(frame, numeric_class=True)


TRAIN, (NEW, RATES) = policies(3000)[0], policies(3000, 1)


@pytest.fixture(scope="module")
def tariff():
    return trained(table(TRAIN), loss="tweedie", power=1.3, exposure="years", **TARIFF)


@pytest.fixture(scope="module")
def saved(tariff, tmp_path_factory):
    tariff.save(path := tmp_path_factory.mktemp("losses") / "tariff.model")
    return str(path)


def test_an_exposure_multiplies_a_rate_and_the_total_is_kept(tariff):
    rates = tariff.predict(NEW.assign(years=1.0))
    assert np.abs(np.log(rates / RATES)).mean() < 0.08
    np.testing.assert_allclose(tariff.predict(NEW), rates * NEW.years)
    assert tariff.predict(TRAIN).sum() == pytest.approx(TRAIN.paid.sum(), rel=1e-3)
    low, high = tariff.predict_interval(NEW, 0.8).T
    assert 0.76 < NEW.paid.between(low, high).mean() < 0.9


def test_a_stored_model_a_single_row_and_contributions_agree(tariff, saved):
    expected, model = tariff.predict(NEW[:5]), clcentroid.load_model(saved)
    np.testing.assert_allclose([*map(model.predict_one, NEW[:5].to_dict("records"))], expected)
    parts = model.contributions(NEW[:5])[:, 0]
    np.testing.assert_allclose(parts.sum(axis=1), expected)
    at_one = model.contributions(NEW[:5].assign(years=1.0))[:, 0]
    np.testing.assert_allclose(parts, at_one * NEW[:5][["years"]].to_numpy(), atol=1e-6)


def test_shapes_are_factors_that_can_be_edited(saved):
    model = clcentroid.load_model(saved)
    shape = model.shapes()["area"].to_frame().set_index("value")
    assert shape.factor["town"] / shape.factor["country"] == pytest.approx(2, rel=0.12)
    assert "per unit of years" in " ".join(str(model).split())
    shape.loc["town", "factor"] = 3 * shape.factor["country"]
    total = model.predict(NEW).sum()
    model.set_shape("area", shape.reset_index(), NEW)
    town, country = (model.predict(NEW[:1].assign(area=one)) for one in ("town", "country"))
    assert town / country == pytest.approx(3, rel=1e-3)
    assert model.predict(NEW).sum() == pytest.approx(total, rel=1e-3)


def test_segments_count_rows_and_show_rates():
    model = trained(table(TRAIN), loss="poisson", exposure="years", effort="fast", epochs=5)
    segments, numbers = model.segments(), model.explain(TRAIN).values("segment")
    sums = TRAIN.groupby(numbers)[["paid", "years"]].sum()
    np.testing.assert_allclose(segments.outcomes, sums.paid / sums.years)
    for own in segments, segments.prototypes:
        assert own.moments()[0] == pytest.approx(TRAIN.paid.sum() / TRAIN.years.sum())
        assert own.weights[own.views == 0].sum() == pytest.approx(len(TRAIN))
    assert "deviation per unit of years" in " ".join(str(model).split())


def test_a_quantile_holds_its_share_of_rows_whatever_their_exposure():
    train, new = (own.assign(paid=own.paid + own.index % 50 * own.years) for own in (TRAIN, NEW))
    model = trained(table(train), loss="quantile", quantile=0.6, exposure="years", **TARIFF)
    assert np.mean(new.paid <= model.predict(new)) == pytest.approx(0.6, abs=0.03)


def test_evaluation_and_the_report_have_the_deviance(tariff, tmp_path):
    (evaluation := Evaluation(table(TRAIN))).test_model(tariff, table(NEW))
    rates = NEW.paid / NEW.years, tariff.predict(NEW) / NEW.years
    deviance = mean_tweedie_deviance(*rates, sample_weight=NEW.years, power=1.3)
    assert evaluation.to_dict()["mean_deviance"] == pytest.approx(deviance)
    assert f"{deviance:.4f}".rstrip("0") in evaluation.summary()
    report.save(tariff, tmp_path / "report.html", table(NEW[:300]))
    assert "is the mean deviance" in (tmp_path / "report.html").read_text()


def test_an_update_keeps_the_rates(saved):
    model = clcentroid.load_model(saved).update(table(policies(20, 2)[0]))
    assert np.abs(np.log(model.predict(NEW) / NEW.years / RATES)).mean() < 0.1


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("gamma", 2)])
def test_cross_validation_pools_the_deviance(loss, power):
    data = table(TRAIN[TRAIN.paid > 0][:100])
    model = clcentroid.create("cooperative", loss=loss, epochs=3, **TARIFF)
    (evaluation := Evaluation(data)).crossvalidate_model(model, data, 2)
    pair = evaluation.predictions.actual, evaluation.predictions.predicted
    deviance, total = mean_tweedie_deviance(*pair, power=power), pair[1].sum() / pair[0].sum()
    assert [*evaluation.loss_measures.values()] == pytest.approx([deviance, total])


@pytest.mark.parametrize("levels", [[0.9], [0.9, 0.5, 0.7]], ids=str)
def test_quantiles_hold_their_share_and_never_cross(levels, tmp_path, capfd):
    train, new = (own.assign(paid=own.paid + own.index % 50 + own.age) for own in (TRAIN, NEW))
    model = trained(table(train), loss="quantile", quantile=levels, **TARIFF)
    found, actual, levels = model.predict_quantiles(new), new.paid.to_numpy(), sorted(levels)
    assert np.mean(actual[:, None] <= found, axis=0) == pytest.approx(levels, abs=0.035)
    assert (np.diff(found) >= 0).all()
    np.testing.assert_array_equal(model.predict(NEW), found[:, 0])
    (evaluation := Evaluation(table(train))).test_model(model, table(new))
    losses = [mean_pinball_loss(actual, found[:, n], alpha=q) for n, q in enumerate(levels)]
    assert evaluation.loss_measures["pinball_loss"] == pytest.approx(np.mean(losses))
    model.save(path := tmp_path / "model")
    NEW[:9].to_csv(rows := tmp_path / "rows.csv", index=False)
    assert main(["predict", "-l", str(path), "-T", str(rows)]) == 0
    printed = pd.read_csv(io.StringIO(capfd.readouterr().out))
    np.testing.assert_allclose(printed.iloc[:, -len(levels) :], found[:9], 1e-5)


def test_an_estimator_takes_the_exposure_as_an_argument(caplog, tmp_path):
    x, new = TRAIN[["area", "age"]], NEW[["area", "age"]]
    estimator = CooperativeRegressor(loss="tweedie", power=1.3, **TARIFF)
    estimator.fit(x, TRAIN.paid, exposure=TRAIN.years, eval_set=(new, NEW.paid, None, NEW.years))
    estimator.save(tmp_path / "model")
    estimator = CooperativeRegressor.load(tmp_path / "model")
    with caplog.at_level(logging.WARNING):
        rates = estimator.predict(new)
    assert not caplog.text
    assert np.abs(np.log(rates / RATES)).mean() < 0.08
    np.testing.assert_allclose(estimator.predict(new, exposure=NEW.years), rates * NEW.years)
    assert estimator.predict_one(new.iloc[0].to_dict(), 2) == pytest.approx(2 * rates[0])
    assert estimator.contributions(new[:2]).shape == (2, 1, 3)
    assert len(estimator.feature_importances_) == 2
    with pytest.raises(ValueError, match="needs theirs too"):
        estimator.score(new, NEW.paid)


def spoiled(name, value):
    frame = TRAIN[:50].assign(paid=TRAIN.paid + 1)
    frame.loc[41, name] = value
    return frame


@pytest.mark.parametrize(
    ("loss", "name", "value", "shown"),
    [
        ("tweedie", "paid", -5, "-5"),
        ("gamma", "paid", 0, "0"),
        ("poisson", "years", 0, "0"),
        ("squared", "years", -1, "-1"),
        ("gamma", "years", np.nan, "missing"),
        ("gamma", "years", np.inf, "inf"),
    ],
)
def test_a_wrong_amount_is_refused_with_its_row(loss, name, value, shown):
    data = table(spoiled(name, value))
    model = clcentroid.create("cooperative", loss=loss, exposure="years")
    with pytest.raises(ClcentroidError, match=f"'{name}' is {shown} in row 42$"):
        Evaluation(data).crossvalidate_model(model, data, 3)


def test_later_rows_are_refused_too(tariff):
    data = table(spoiled("years", 0))
    for use in tariff.predict, tariff.update:
        with pytest.raises(ClcentroidError, match="'years' is 0 in row 42"):
            use(data)
    with pytest.raises(ClcentroidError, match="'years' is 0 in row 1"):
        tariff.predict_one({"area": "town", "years": 0, "age": 30})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantile": 0.9}, "quantile is for the loss quantile, not squared"),
        ({"loss": "gamma", "power": 1.2}, "power is for the loss tweedie"),
        ({"loss": "quantile", "quantile": 90}, "above 0 and below 1"),
        ({"loss": "quantile", "quantile": [0.1, 0.9], "max_bytes": "9k"}, "of one quantile"),
        ({"exposure": "year"}, "years"),
        ({"exposure": "area"}, "is nominal, and not a number"),
        ({"exposure": "paid"}, "cannot be the exposure too"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(ClcentroidError, match=message):
        trained(table(TRAIN[:50]), **options)


def test_a_factor_can_be_edited_in_the_file_of_shapes(saved, tmp_path, capfd):
    assert main(["show", saved, "--shapes"]) == 0
    shapes = pd.read_csv(io.StringIO(capfd.readouterr().out), dtype={"value": str})
    shapes.loc[shapes.value == "town", "factor"] = (
        3 * shapes.factor[shapes.value == "country"].item()
    )
    shapes.to_csv(path := tmp_path / "shapes.csv", index=False)
    assert main(["edit", "-l", saved, "--shapes", str(path), "-d", str(tmp_path / "new")]) == 0
    model = clcentroid.load_model(tmp_path / "new")
    town, country = (model.predict(NEW[:1].assign(area=one)) for one in ("town", "country"))
    assert town / country == pytest.approx(3, rel=1e-3)
    assert [edit.attribute for edit in model.shapes().edits] == ["area"]
