"""`cooperative` on generated rows whose true shapes, and one interaction, are known."""

from itertools import product

import numpy as np
import pandas as pd

from clcentroid import Instances
from tools.benchmark.common import Setup, print_header, print_row

_SEEDS = {500: 8, 3000: 4, 20_000: 1}  # by the number of rows
_KINDS = "two classes", "three classes", "number", "count"
_LEVELS = np.array([-0.8, -0.3, 0, 0.1, 0.4, 0.9])
_TRUTHS = {
    "wave": lambda x: np.sin(3 * x),
    "bowl": lambda x: 1.5 * x**2,
    "step": lambda x: 1.0 * (x > 0.3),
    "line": lambda x: x / 2,
    "twin": lambda x: 0 * x,  # closely follows the line
    "skewed": lambda x: np.log1p(x) / 2,
    "noise": lambda x: 0 * x,
    "label": lambda x: _LEVELS[x.astype(int)],
}
_PAIR = "bowl", "noise"


def run(setup: Setup) -> None:
    titles = "error", "band holds", "least", "band ÷ error", "pair first"
    print_header("Class", "rows", "prototypes", *titles)
    for kind, rows, most in product(setup.chosen(_KINDS), _SEEDS, (0, 1000)):
        found = [measured(setup, kind, rows, most, seed) for seed in range(_SEEDS[rows])]
        errors, held, reach, is_first = np.transpose(found)
        figures = f"{errors.mean():.3f}", f"{held.mean():.0%}", f"{held.min():.0%}"
        first = f"{is_first.sum():.0f} of {len(found)}" if most else ""
        print_row(
            kind, rows, "yes" if most else "no", *figures, reach.mean() / errors.mean(), first
        )


def measured(setup: Setup, kind: str, rows: int, most: int, seed: int) -> list[float]:
    """The shapes' error and the bands' reach are root mean squares over the rows. Only a model
    with prototypes gets the interaction.
    """
    data, outputs = _table(kind, rows, bool(most), np.random.default_rng([seed, rows]))
    options = {"loss": "poisson"} if kind == "count" else {}
    model = setup.trained("cooperative", data, max_centroids=most, seed=seed, **options)
    shapes, gaps, margins = model.shapes(), [], []
    for name, truth in _TRUTHS.items():
        columns = [n for n, one in enumerate(shapes[name].attributes) if one.name != "factor"]
        table, values = shapes[name].select(columns).to_numpy()[:-1], data.values(name)
        found = np.array([np.interp(values, table[:, 0], own) for own in table.T[1:-1]])
        effects, _, upper = np.split(found, 3)
        gaps.append(effects - np.outer(outputs, truth(values) - truth(values).mean()))
        margins.append(upper - effects)
    pairs = model.interactions()
    is_first = len(pairs) and {pairs.columns[0][0], pairs.columns[1][0]} == set(_PAIR)
    error, reach = (np.sqrt(np.nanmean(np.square(own))) for own in (gaps, margins))
    return [error, np.mean(np.abs(gaps) <= margins), reach, is_first]


def _table(
    kind: str, rows: int, has_pair: bool, random: np.random.Generator
) -> tuple[Instances, list[float]]:
    """And how much of the true shapes each output has."""
    frame = pd.DataFrame({name: random.uniform(-1, 1, rows) for name in _TRUTHS})
    frame["twin"] = frame["line"] + random.normal(0, 0.2, rows)
    frame["skewed"] = random.lognormal(0, 1, rows)
    frame["label"] = random.choice(6, rows, p=[0.1, 0.3, 0.3, 0.2, 0.08, 0.02])
    totals = sum(truth(frame[name].to_numpy()) for name, truth in _TRUTHS.items())
    first, second = (frame[name] - frame[name].mean() for name in _PAIR)
    totals += 2 * has_pair * (first * second).to_numpy() - totals.mean()
    frame["label"] = pd.Categorical(frame["label"], range(6))
    outputs = {"three classes": [0.75, -0.25, -0.5], "count": [0.5]}.get(kind, [1.0])
    frame["y"] = {
        "two classes": totals + random.logistic(size=rows) > 0,
        "number": random.normal(totals, 1),
        "count": random.poisson(np.exp(totals / 2)),
        "three classes": (np.outer(totals, outputs) + random.gumbel(size=(rows, 3))).argmax(axis=1),
    }[kind]
    return Instances.from_frame(frame, numeric_class=kind in ("number", "count")), outputs
