"""Random problems for the kernels."""

import numpy as np
from clcentroid.device.gradient.descent import descend
from clcentroid.device.gradient.local_swarms import run_local_swarms
from clcentroid.device.gradient.mapped_rows import Assessment, MappedRows

from clcentroid.device.pso.problem import Descent, Layout, RowSet, Search, SwarmSettings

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


def layout_problem(rows, inputs, rank, centroids, classes):
    random = np.random.default_rng(rows)
    row_classes = random.permutation(np.arange(rows) % classes)
    points = random.normal(size=(rows, inputs)) + random.normal(size=(classes, inputs))[row_classes]
    owners = np.sort([*range(classes), *random.integers(0, classes, centroids - classes)])
    logs = random.normal(0, 0.2, inputs)
    layout = Layout(
        (0.5 * points[:centroids] + 0.5 * points.mean(axis=0)).astype(np.float32),
        owners,
        random.normal(size=(inputs, rank)).astype(np.float32),
        np.column_stack([np.exp(logs), logs]).astype(np.float32),
    )
    return points.astype(np.float32), row_classes, layout


def descent_of(layout, rows, steps, noise=0.0, shrinkage=(0, 0)):
    order = np.resize(np.arange(rows), (steps, 96))
    return Descent(
        order,
        np.full(len(layout.mix), noise),
        (0.01, 0.01, 0.01),
        shrinkage,
        layout.mix * 0.5,
        seed=2**40 + 3,
    )


def worked(context, size, steps=6, iterations=3):
    """A layout that has been through every kernel of cooperative."""
    points, classes, layout = layout_problem(*size)
    rows = MappedRows(context, points, classes)
    descent = descent_of(layout, len(points), steps, 0.3, (0.01, 0.02))
    layout = descend(rows, layout, descent, lambda: False)
    for costs in (None, 1 - np.eye(size[4])):
        now, weights = Assessment(rows, layout), np.ones(len(points))
        layout = run_local_swarms(now, np.arange(size[3]), weights, costs, iterations, 7)
    return layout
