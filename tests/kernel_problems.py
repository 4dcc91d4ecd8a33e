"""Random problems for the kernels."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from clcentroid import Attribute, Instances
from clcentroid.opencl.gradient.problem import ABSENT, Fit, Parameters, Rates, Rows
from clcentroid.opencl.gradient.training import train
from clcentroid.opencl.pso.problem import RowSet, Search, SwarmSettings
from clcentroid.opencl.scoring.scores import scores
from clcentroid.scoring import Closeness, Curve, Largest, Lookup, Sum
from clcentroid.scoring.batch import device_buffers, device_columns

SETTINGS = SwarmSettings(21, 6, True, 0.7968, 1.4962, 1.3, -1, 1, 0, 1)


def problem(rows, attributes, centroids, classes, row_set=0):
    random = np.random.default_rng([rows, attributes])
    points = random.random((rows, attributes), np.float32)
    row_classes = random.permutation(np.arange(rows) % classes)
    weights = random.integers(1, 9, rows) / 4
    owners = np.sort([*range(classes), *random.integers(0, classes, centroids - classes)])
    start = np.full((centroids, attributes), np.nan, np.float32)
    return RowSet(points, row_classes, weights), Search(
        row_set, owners, start, int(random.integers(2**63))
    )


def assert_found(found, expected):
    np.testing.assert_array_equal(found.centroids, expected[0])
    assert found.error_weight == expected[1]


def gradient_rows(random, count, knots, labels, targets):
    """An input for each of these numbers of knots and of labels. One value in ten is absent."""
    sizes = [*knots, *labels]
    columns = [random.uniform(-0.3, size - 0.7, count).clip(0, size - 1) for size in knots]
    columns += [random.integers(0, size, count) for size in labels]
    positions = np.where(random.random((count, len(sizes))) < 0.1, ABSENT, np.transpose(columns))
    shares = [random.dirichlet(np.full(size, 5)) for size in sizes]
    lines = [np.arange(len(own)) - own @ np.arange(len(own)) for own in shares]
    ramps = [
        line / np.sqrt(own @ line**2) * (number < len(knots))
        for number, (own, line) in enumerate(zip(shares, lines, strict=True))
    ]
    return Rows(
        *(positions.astype(np.float32), targets, np.cumsum([0, *sizes]), len(knots)),
        *(np.concatenate(shares), np.concatenate(ramps)),
    )


def gradient_fit(
    loss="log", *, count=37, knots=(2, 5), labels=(3,), classes=2, shape=(2, 5, 4), batch=16,
    is_additive=True, **changes,
):  # fmt: skip
    """`shape` is views × prototypes × rank."""
    views, prototypes, rank = shape
    random = np.random.default_rng([count, *shape])
    targets = random.integers(0, classes if loss == "log" else 4, count) * 1.0
    rows = gradient_rows(random, count, knots, labels, targets)
    spread = (rank * len(rows.starts)) ** -0.5
    table = random.normal(0, spread, (rows.starts[-1], views * rank + classes * is_additive))
    means = np.add.reduceat(rows.frequencies[:, None] * table, rows.starts[:-1])
    start = Parameters(
        table - means.repeat(np.diff(rows.starts), axis=0),
        random.normal(0, rank**-0.5, shape),
        random.normal(0, 0.3, classes),
    )
    fit = Fit(
        *(rows, loss, random.integers(0, count, (3, batch)), random.permutation(count)[3:], start),
        np.sort([*range(classes), *random.integers(0, classes, prototypes - classes)]),
        steps=4,
        seed=2**40 + 3,
        rates=Rates(0.01, 0.015, 0.02, 0.025, 0.03, 0.035),
        loss_parameter=0.8 if loss == "quantile" else 1.3,
        gain=0.7,
        decay=0.02,
        additive_decay=0.05,
        sparsity=0.01,
    )
    return replace(fit, **changes)


def with_directions(fit, directions):
    """The monotone curves start far outside their rules."""
    table, rank = fit.start.table.copy(), fit.start.prototypes.shape[2]
    free = ~np.isin(np.arange(len(fit.rows.starts) - 1), np.flatnonzero(directions))
    table[:, :-2:rank] *= np.where(free, 0, 8).repeat(np.diff(fit.rows.starts))[:, None]
    rows = replace(fit.rows, directions=np.array(directions))
    return replace(fit, rows=rows, start=fit.start._replace(table=table))


def with_soft_targets(fit):
    """The first row's class is certain."""
    classes = len(fit.start.biases)
    shares = np.random.default_rng(classes).dirichlet(np.ones(classes), len(fit.rows.targets))
    shares[0] = np.eye(classes)[-1]
    return replace(fit, rows=replace(fit.rows, targets=shares))


def with_sparse_slots(fit, count):
    """In two groups. The first row has no entry."""
    random, rows = np.random.default_rng(count), fit.rows
    values = random.normal(size=(len(rows.targets), count))
    values[random.random(values.shape) > 3 / count] = values[0] = 0
    frequencies, ramps = np.pad([rows.frequencies, rows.ramps], ((0, 0), (0, count)))
    starts = np.append(rows.starts, rows.starts[-1] + np.array([count // 2, count]))
    rows = Rows(
        rows.positions, rows.targets, starts, rows.curves, frequencies, ramps, csr_array(values)
    )
    lines = random.normal(0, 0.2, (count, fit.start.table.shape[1]))
    return replace(
        fit, rows=rows, start=fit.start._replace(table=np.vstack([fit.start.table, lines]))
    )


def scores_and_parameters(context, fits):
    """For each fit: the last held-out scores that a monitor saw, then its parameters."""
    seen = {}

    def monitor(step, checkpoints):
        seen.update({number: one.scores.T for number, one in checkpoints.items()})
        return list(checkpoints)

    return [(seen[n], *result) for n, result in enumerate(train(context, fits, monitor))]


def small_batch_results(context):
    """Of a ragged batch that takes every branch of the kernels, yet suits a simulator."""
    noisy = {"input_dropout": 0.2, "view_dropout": 0.3, "steps": 2}
    small = {"count": 7, "knots": (3,), "labels": (), "shape": (1, 2, 4), "steps": 1}
    fits = [
        gradient_fit(count=21, classes=3, shape=(2, 7, 4), **noisy),
        gradient_fit("tweedie", **small | {"shape": (1, 2, 16), "is_additive": False}),
        with_sparse_slots(gradient_fit("quantile", **small), 5),
        with_soft_targets(gradient_fit(**small)),
    ]
    results, plan = [], context.plan
    for cost in (1 << 40, -1):  # each fit in a group of its own, and then spread
        context.plan = replace(plan, spreading_products=cost)
        results += scores_and_parameters(context, fits)
    context.plan = plan
    return np.concatenate([array for own in results for array in own], None)


def model_and_rows(rows=53, classes=3, ranks=(4, 13), is_additive=True, spread=0.5):
    """A model with every kind of input, and rows with every kind of value."""
    random = np.random.default_rng([rows, classes])
    knots = np.sort(random.normal(size=7))
    inputs = [
        Curve(0, knots),
        Lookup(0, 3, np.append(random.uniform(0, 2, 7), [2, ABSENT]), knots),
        Lookup(2, 3, np.array([2, ABSENT, 0, 1])),
        Lookup(2, 1, np.array([0, 0, ABSENT, ABSENT])),
        Curve(3, np.array([-1.7e308, 1.7e308])),
    ]
    width = sum(ranks) + classes * is_additive
    table = random.normal(0, spread, (sum(one.lines for one in inputs), width))
    owners = np.sort([*range(classes), *random.integers(0, classes, 3)])
    views = [
        Closeness(
            random.normal(size=(len(owners), rank)).astype(np.float16), owners, random.random()
        )
        for rank in ranks
    ]
    values = [*knots, np.nan, np.inf, -np.inf, 1.6e308, -1e308, 0, *random.normal(size=20)]
    numbers = random.choice(values, (3, rows))
    attributes = [*map(Attribute, "ab"), Attribute("c", "nominal", tuple("xyz")), Attribute("d")]
    columns = [*numbers[:2], random.integers(-1, 3, rows), numbers[2]]
    model = Sum.of_views(inputs, table.astype(np.float16), views, random.normal(size=classes))
    return model, Instances(attributes, columns, class_index=None)


def calendar_model():
    """It adds up the parts of a date. The rows' class is what pandas makes of those."""
    days = pd.date_range("1900-03-01", "2100-02-28", periods=300).floor("15min")
    days = days.union(pd.date_range("1968-02-27", periods=5)).union(["1969-12-31 23:45"])
    days = pd.DatetimeIndex(days)
    inputs = [
        Curve(0, np.array([0.0, 24]), part="hour of day"),
        Lookup(0, 7, np.array([*range(7), -1.0]), part="weekday"),
        Curve(0, np.array([0.0, 366]), part="day of year"),
    ]
    table = np.array([[0, 24, *range(0, 700, 100), 0, 366_000]], np.float32).T
    scores = Sum(inputs, table, [Largest(np.zeros(1, int))], np.zeros(1))
    expected = days.hour + days.minute / 60 + 100 * days.day_of_week
    expected += 1000 * (days.day_of_year + ((days.month > 2) & ~days.is_leap_year))
    attributes, expected = [Attribute("day", "date"), Attribute("y")], [*expected, 0]
    column = [*days.as_unit("ms").asi8, np.nan]
    return scores, Instances(attributes, [column, expected])


def device_scores(context, model, data):
    columns = device_columns(model, data)
    return scores(context, device_buffers(model), len(model.terms) > len(model.views), columns)
