"""Each loss of `cooperative` against a regularised LightGBM with the same objective.

docs/benchmarks/cooperative.md#losses says where the tables come from.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance
from sklearn.model_selection import KFold

from clcentroid.sklearn import CooperativeRegressor
from tools.benchmark.common import Setup, print_header, print_row

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
LEVELS = [0.1, 0.5, 0.9]
_FOLDS, _TESTED_ROWS = 3, 5000  # it takes as many of the folds as hold so many rows


class Case(NamedTuple):
    loss: str  # "quantile" is the level 0.9 alone, and "quantiles" are the LEVELS in one model
    table: str
    target: str
    exposure: str | None = None
    dropped: tuple[str, ...] = ()


_CLAIMS = "POLICYNO", "PLCYDATE", "CLM_FREQ5", "CLM_AMT5", "CLM_AMT", "CLM_FLAG", "IN_YY"
_FOR_QUANTILES = [
    ("reg/insurance", "charges"),
    ("reg/king_county", "price"),
    ("reg/bike_sharing", "cnt"),
    ("reg/power_plant", "PE"),
]
CASES = [
    Case("poisson", "pricing/autoclaim", "CLM_FREQ5", None, _CLAIMS),
    Case("poisson", "pricing/randhie", "mdvis"),
    Case("poisson", "reg/bike_sharing", "cnt"),
    Case("poisson", "reg/california_housing", "total_rooms", "households", ("total_bedrooms",)),
    Case("tweedie", "pricing/autoclaim", "CLM_AMT5", None, _CLAIMS),
    Case("tweedie", "pricing/fair", "affairs"),
    Case("tweedie", "cls/online_shoppers", "ProductRelated_Duration", "ProductRelated"),
    Case("gamma", "pricing/autoclaim", "CLM_AMT5", "CLM_FREQ5", _CLAIMS),
    Case("gamma", "reg/insurance", "charges"),
    Case("gamma", "reg/king_county", "price"),
    Case("gamma", "reg/california_housing", "median_house_value"),
    *(Case(loss, *table) for loss in ("quantile", "quantiles") for table in _FOR_QUANTILES),
]


def run(setup: Setup) -> None:
    """`--sets` takes losses, or tables such as reg/insurance."""
    if setup.folder is None:
        raise SystemExit("this suite needs --data DIR")
    print_header(
        *("Loss", "table", "class", "exposure", "loss over LightGBM's"),
        *("total of training rows", "total or coverage of new rows", "LightGBM's"),
    )
    for case in CASES:
        if setup.chosen([case.loss, case.table]):
            ours, theirs, *rest = np.mean(list(_measures(setup, case)), axis=0)
            shares = ("" if np.isnan(share) else f"{share:.1%}" for share in rest)
            print_row(*case[:3], case.exposure or "", f"{ours / theirs:.3f}", *shares)


def _measures(setup: Setup, case: Case) -> Iterator[list[float]]:
    frame = pd.read_parquet(f"{setup.folder}/{case.table}.parquet")
    frame = frame[frame[case.exposure] > 0] if case.exposure else frame
    y = frame[case.target].to_numpy(float)
    sizes = frame[case.exposure].to_numpy(float) if case.exposure else np.ones(len(y))
    x = frame.drop(columns=list({case.target, case.exposure, *case.dropped} - {None}))
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
    x.columns = [f"x{number}" for number in range(x.shape[1])]
    levels = {"quantile": LEVELS[-1:], "quantiles": LEVELS}.get(case.loss)
    options = {"loss": "quantile", "quantile": levels} if levels else {"loss": case.loss}
    model = CooperativeRegressor(effort=setup.effort, device=setup.device, **options)
    peer = joblib.Memory("build/peers", verbose=0).cache(_lightgbm)
    folds = list(KFold(_FOLDS, shuffle=True, random_state=1).split(x))
    for train, test in folds[: -(-_TESTED_ROWS * _FOLDS // len(y))]:
        known, new, rates = x.iloc[train], x.iloc[test], y / sizes
        rows = known, rates[train], sizes[train], new
        model.fit(known, y[train], exposure=sizes[train] if case.exposure else None)
        if levels:
            both = model.predict_quantiles(new).T, [peer(*rows, "quantile", q) for q in levels]
            losses = [
                sum(
                    mean_pinball_loss(y[test], f, alpha=q) for f, q in zip(own, levels, strict=True)
                )
                for own in both
            ]
            yield [*losses, np.nan, *(np.mean(y[test] <= own[-1]) for own in both)]
        else:
            both = model.predict(new), peer(*rows, case.loss)
            settings = {"sample_weight": sizes[test], "power": POWERS[case.loss]}
            yield [
                *(mean_tweedie_deviance(rates[test], own, **settings) for own in both),
                model.predict(known) @ sizes[train] / y[train].sum(),
                *(own @ sizes[test] / y[test].sum() for own in both),
            ]


def _lightgbm(x: Any, y: Any, weights: Any, new: Any, objective: str, level: float = 0.9) -> Any:
    """The better of two sizes of trees, with as many as three-fold cross-validation asks for."""
    import lightgbm

    settings = {"objective": objective, "alpha": level, "learning_rate": 0.05, "lambda_l2": 1}
    settings |= {"feature_fraction": 0.8, "verbose": -1, "seed": 1}
    data, trials = lightgbm.Dataset(x, y, weight=weights / weights.mean(), free_raw_data=False), []
    for leaves in 7, 31:
        own, stop = settings | {"num_leaves": leaves}, lightgbm.early_stopping(30, verbose=False)
        found = lightgbm.cv(own, data, 1000, nfold=3, stratified=False, callbacks=[stop])
        losses = found[f"valid {objective}-mean"]
        trials.append((losses[-1], len(losses), own))
    _, rounds, best = min(trials, key=lambda trial: trial[0])
    return lightgbm.train(best, data, rounds).predict(new)
