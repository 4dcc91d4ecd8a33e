"""The parts of a date, and forecasts beyond the training rows."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from models.cooperative.common import assert_usable, effects_at, trained

import clcentroid
from clcentroid import Instances
from clcentroid.report import html

HOUR, WEEKDAY, YEAR = "day (hour of day)", "day (weekday)", "day (day of year)"


def sales(start="1967-01-01", periods=3 * 365, step="D", growth=0):
    days = pd.date_range(start, periods=periods, freq=step)
    y = 100 + 30 * (days.day_of_week == 5) + 20 * np.sin(days.day_of_year / 58.1) + days.hour
    y += growth * (days - pd.Timestamp("1967")).days / 365
    y += np.random.default_rng(periods).normal(0, 3, periods)
    return Instances.from_frame(pd.DataFrame({"day": days, "y": y}), "y", numeric_class=True)


def error(model, data):
    return np.sqrt(np.mean((model.predict(data) - data.classes) ** 2))


@cache
def steady():
    return trained(sales(), effort="fast")


@cache
def growing():
    return trained(sales(growth=20), time="day", max_centroids=0)


def test_the_next_year_gets_its_weeks_and_seasons():
    model, later = steady(), sales("1970-01-01", 365)
    assert error(model, later) < 4.5
    assert list(model.shapes()) == ["day", YEAR, WEEKDAY]
    week = model.shapes()[WEEKDAY]
    assert week.attribute("value").values[week.values("effect").argmax()] == "Saturday"
    assert model.contributions(later).shape == (365, 1, 2)
    assert_usable(model, later)


def test_one_row_gets_a_table_s_answer():
    days = pd.to_datetime(["1969-12-27 23:59", "1972-02-29 00:00", None])
    expected = steady().predict(pd.DataFrame({"day": days}))
    rows = [*days[:2].to_pydatetime(), None]
    assert [steady().predict_one({"day": day}) for day in rows] == pytest.approx(expected)
    zoned = days[0].tz_localize("UTC").tz_convert("Asia/Tokyo")
    assert steady().predict_one({"day": zoned}) == pytest.approx(expected[0])


@pytest.mark.parametrize(
    ("periods", "step", "options", "parts"),
    [
        (90, "D", {}, [WEEKDAY]),
        (100, "h", {}, [HOUR]),
        (60, "MS", {}, [YEAR]),
        (120, "W", {}, [YEAR]),
        (40, "YS", {}, []),
        (400, "D", {"monotone": "day=+"}, []),
    ],
)
def test_a_date_gets_the_parts_that_its_rows_can_show(periods, step, options, parts):
    data = sales(periods=periods, step=step)
    model = trained(data, effort="fast", epochs=2, max_centroids=0, **options)
    assert list(model.shapes()) == ["day", *parts]


def test_shapes_add_up_to_the_date_s_contribution_also_after_an_edit():
    model, later = growing(), sales("1970-01-01", 60)
    model.save("model")
    edited = clcentroid.load_model("model").set_shape(WEEKDAY, 0).set_shape(YEAR, {1: 0, 366: 9})
    edited.save("model")
    for one in model, clcentroid.load_model("model"):
        shapes, days = one.shapes(), pd.DatetimeIndex(later.to_frame()["day"])
        total = effects_at(shapes, later, "day")[:, 0]
        total += shapes[WEEKDAY].values("effect")[days.day_of_week]
        year = [shapes[YEAR].values(name)[:-1] for name in ("value", "effect")]
        total += np.interp(days.day_of_year + (days.month > 2), *year)
        np.testing.assert_allclose(one.predict(later), shapes.base + total, atol=1e-3)
        np.testing.assert_allclose(one.contributions(later)[:, 0, 0], total, atol=1e-2)
    assert not shapes[WEEKDAY].values("effect").any()
    assert f"The shape of {WEEKDAY} was removed" in " ".join(str(edited).split())


def test_a_date_is_removed_with_its_parts(cli):
    growing().save("model")
    cli("edit", "-l", "model", "--remove", "day", "-d", "edited")
    later = sales("1970-01-01", 60)
    assert not clcentroid.load_model("edited").contributions(later)[:, 0, 0].any()


def test_with_time_a_trend_goes_on_damped_and_intervals_widen():
    model, later = growing(), sales("1970-01-01", 365, growth=20)
    assert error(model, later) < 6  # a level forecast would have 12
    low, high = model.predict_interval(later).T
    assert np.mean((low <= later.classes) & (later.classes <= high)) >= 0.85
    alike = sales("1970-01-03", 4, "364D")
    rises = np.diff(model.predict(alike))
    assert 20 > rises[0] > rises[1] > 0
    assert (np.diff(np.ptp(model.predict_interval(alike), axis=1)) > 0).all()


def test_quantiles_part_with_the_distance():
    options = {"loss": "quantile", "time": "day", "max_centroids": 0}
    low, high = (trained(sales(growth=20), quantile=level, **options) for level in (0.1, 0.9))
    alike = sales("1970-01-03", 3, "364D")
    gaps = high.predict(alike) - low.predict(alike)
    assert gaps[2] > 2 * gaps[0]


def test_a_time_that_is_a_number_may_go_on_without_a_notice(caplog):
    frame = pd.DataFrame({"week": np.arange(1000.0, 1200), "y": np.arange(200) % 7 + 0.5})
    model = trained(Instances.from_frame(frame), time="week", effort="fast", epochs=2)
    caplog.clear()
    model.predict(frame.assign(week=frame.week + 200))
    assert not caplog.text
    model.predict(frame.assign(week=frame.week / 52))
    assert "other units?" in caplog.text


def test_no_trend_is_made_up():
    model = trained(sales(), time="day", max_centroids=0)
    assert np.ptp(effects_at(model.shapes(), sales("1970-06-01", 5, "364D"), "day")) < 1


@pytest.mark.slow
def test_an_update_moves_the_forecast_on():
    growing().save("model")
    model = clcentroid.load_model("model").update(sales("1970-01-01", 365, growth=20))
    later = sales("1971-01-01", 364, growth=20)
    assert error(model, later) < min(6, error(growing(), later))


@pytest.mark.slow
def test_the_report_shows_the_parts():
    text = html(steady(), sales("1970-01-01", 365))
    assert "Highest at Saturday" in text
    assert YEAR in text
