"""Forecasts of a series' last year from its date alone, against LightGBM with calendar columns.

The real series are those that statsmodels and vega_datasets ship and, with --data, bike_sharing.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from clcentroid import Instances
from tools.benchmark.common import Setup, print_header, print_row
from tools.benchmark.quality.everyday import fitted_peer

_CALENDAR = "year", "month", "day", "day_of_week", "day_of_year", "hour"
_GENERATED = {  # years, step, yearly growth, and the daily step of a random walk in the logarithm
    "steady": (4, "D", 0, 0),
    "growing": (4, "D", 0.15, 0),
    "shrinking": (6, "D", -0.1, 0),
    "wandering": (5, "D", 0, 0.005),
    "two years": (3, "D", 0.1, 0),
    "hourly": (3, "h", 0.05, 0.002),
}


def run(setup: Setup) -> None:
    titles = "LightGBM's RMSE", "ours over that", "with `time`", "90% intervals hold", "with `time`"
    print_header("Series", *titles)
    for name, series in (*_generated(), *_real(setup)):
        if not setup.chosen([name]):
            continue
        frame = pd.DataFrame({"date": series.index, "y": series.to_numpy(float)})
        is_new = (frame.date > frame.date.max() - pd.DateOffset(years=1)).to_numpy()
        data = Instances.from_frame(frame, "y", numeric_class=True)
        train, test = data[~is_new], data[is_new]
        calendar = [data.columns[0], *(getattr(frame.date.dt, part) for part in _CALENDAR)]
        table = np.column_stack(calendar)
        peer = fitted_peer("LightGBM", table[~is_new], train, 1).predict(table[is_new])
        theirs, ratios, held = np.sqrt(np.mean((peer - test.classes) ** 2)), [], []
        for options in {}, {"time": "date"}:
            model = setup.trained("cooperative", train, **options)
            ratios.append(np.sqrt(np.mean((model.predict(test) - test.classes) ** 2)) / theirs)
            low, high = model.predict_interval(test, 0.9).T
            held.append(f"{np.mean((low <= test.classes) & (test.classes <= high)):.0%}")
        print_row(name, f"{theirs:.4g}", *ratios, *held)


def _generated() -> Iterator[tuple[str, pd.Series]]:
    """Counts with a season, a week, two holidays and, by the hour, other peaks at weekends."""
    for seed, (name, (years, step, growth, walk)) in enumerate(_GENERATED.items()):
        random = np.random.default_rng(seed)
        dates = pd.date_range("2018-01-01", f"{2018 + years}-01-01", freq=step, inclusive="left")
        days = (dates - dates[0]).days.to_numpy()
        logs = growth * days / 365 + random.normal(0, walk, days[-1] + 1).cumsum()[days]
        logs += 0.3 * np.sin(2 * np.pi * (dates.day_of_year.to_numpy() / 365 + random.random()))
        logs += random.normal(0, 0.2, 7)[dates.day_of_week]
        logs -= 0.7 * dates.strftime("%m-%d").isin(["01-01", "12-25"])
        peaks = np.where(dates.day_of_week < 5, 9, 15)
        logs += (step == "h") * 0.8 * np.cos(2 * np.pi * (dates.hour.to_numpy() - peaks) / 24)
        yield name, pd.Series(random.poisson(100 * np.exp(logs)), dates)


def _real(setup: Setup) -> Iterator[tuple[str, pd.Series]]:
    from statsmodels.datasets import co2, elec_equip
    from vega_datasets import local_data

    yield "co2", co2.load().data["co2"].dropna()
    yield "elec_equip", elec_equip.load().data.iloc[:, 0]
    yield "seattle_weather", local_data.seattle_weather().set_index("date")["temp_max"]
    yield "us_employment", local_data.us_employment(parse_dates=[0]).set_index("month")["nonfarm"]
    if setup.folder:  # its rows are in order, and begin on 2011-01-01
        rows = pd.read_parquet(setup.folder / "reg" / "bike_sharing.parquet")
        days = (rows.weekday != rows.weekday.shift()).cumsum() - 1
        dates = pd.Timestamp("2011-01-01") + pd.to_timedelta(24 * days + rows.hr, "h")
        yield "bike_sharing", (hourly := rows.cnt.set_axis(dates))
        yield "bike_sharing by day", hourly.resample("D").sum()
