import numpy as np
import pandas as pd
import pytest

import clcentroid


@pytest.fixture(scope="package")
def customers():
    """Makes ordinary rows. Only `income` bears on the class, and `job` never is 'pilot'."""

    def frame(rows, seed=1):
        random = np.random.default_rng(seed)
        income = random.lognormal(10, 0.5, rows).round()
        jobs = random.choice(["cook", "clerk", "nurse"], rows)
        columns = {
            "income": income,
            "spending": (income * random.normal(0.5, 0.02, rows)).round(),
            "change": random.normal(0, 100, rows),
            "bonus": random.uniform(100, 900, rows) * (random.random(rows) < 0.15),
            "since": pd.to_datetime("2020-01-01") + pd.to_timedelta(random.random(rows), "D"),
            "job": pd.Categorical(jobs, ["cook", "clerk", "nurse", "pilot"]),
            "town": np.where(random.random(rows) < 0.3, None, random.choice(["Ely", "Rye"], rows)),
            "rich": np.where(income > 25_000, "yes", "no"),
        }
        return pd.DataFrame(columns)

    return frame


@pytest.fixture(scope="package")
def model(customers):
    data = clcentroid.Instances.from_frame(customers(2000, seed=0))
    return clcentroid.create("cooperative", effort="fast", epochs=10).build_classifier(data)
