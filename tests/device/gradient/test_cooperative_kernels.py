"""The kernels of `cooperative` against double-precision NumPy, and against each other."""

from dataclasses import replace

import numpy as np
import pytest
from clcentroid.device.gradient.descent import descend, schedule
from clcentroid.device.gradient.local_swarms import run_local_swarms
from clcentroid.device.gradient.mapped_rows import Assessment, MappedRows
from kernel_problems import descent_of, layout_problem, worked

from clcentroid import ClcentroidError
from clcentroid.device.runtime.selection import open_device

SIZES = [
    (5, 1, 1, 2, 2),
    (93, 3, 3, 11, 3),
    (50, 37, 19, 9, 7),
]  # rows, inputs, rank, centroids, classes
sizes = pytest.mark.parametrize("size", SIZES, ids=str)


def distances(points, centroids, linear_map):
    return (((points[:, None].astype(float) - centroids) @ linear_map) ** 2).sum(axis=2) + 1e-5


def own_shares(points, classes, layout, centroids=None, linear_map=None):
    centroids = layout.centroids if centroids is None else centroids
    every = distances(points, centroids, layout.map if linear_map is None else linear_map)
    nearest = np.column_stack(
        [every[:, layout.classes == c].min(axis=1) for c in np.unique(classes)]
    )
    odds = np.maximum(nearest.min(axis=1, keepdims=True) / nearest, 1e-3) ** 4
    return odds[np.arange(len(points)), classes] / odds.sum(axis=1)


def smooth_loss(*arguments, **changes):
    return (1 - own_shares(*arguments, **changes) ** 0.25).sum()


def slopes(function, at):
    at = at.astype(float)
    nudges = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
    return (
        np.reshape([function(at + nudge) - function(at - nudge) for nudge in nudges], at.shape)
        / 2e-6
    )


def unit_rows(matrix):
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


@sizes
def test_assessments(context, size):
    points, classes, layout = layout_problem(*size)
    now = Assessment(MappedRows(context, points, classes), layout)
    every = distances(points, layout.centroids, layout.map)
    np.testing.assert_array_equal(now.winners, every.argmin(axis=1))
    is_own = classes[:, None] == layout.classes
    np.testing.assert_array_equal(now.own_choices, np.where(is_own, every, np.inf).argmin(axis=1))
    np.testing.assert_allclose(now.class_distances().min(axis=1), every.min(axis=1), rtol=1e-4)
    np.testing.assert_allclose(now.own_shares, own_shares(points, classes, layout), rtol=1e-3)


@sizes
def test_a_first_step_goes_down_the_numerical_gradient(context, size):
    points, classes, layout = layout_problem(*size)
    descent = descent_of(layout, len(points), 1, shrinkage=(0.01, 0.02))
    after = descend(MappedRows(context, points, classes), layout, descent, lambda: False)

    batch = points[descent.order[0]], classes[descent.order[0]], layout
    by_centroid = 4 * slopes(lambda c: smooth_loss(*batch, centroids=c), layout.centroids)
    by_map = 4 * slopes(lambda m: smooth_loss(*batch, linear_map=m), layout.map)
    by_mix = by_map * layout.scales[:, :1] + 96 * 0.01 * (layout.mix - descent.first_mix)
    by_scale = (by_map * layout.map).sum(axis=1) + 96 * 0.02 * layout.scales[:, 1]

    pulled = np.linalg.norm(by_centroid, axis=1) > 0.01
    assert pulled.sum() >= 2
    moves = (layout.centroids - after.centroids)[pulled]
    np.testing.assert_allclose(
        moves, 0.01 * size[1] ** 0.5 * unit_rows(by_centroid[pulled]), atol=3e-4
    )
    np.testing.assert_allclose(
        layout.mix - after.mix, 0.01 * size[2] ** 0.5 * unit_rows(by_mix), atol=3e-4
    )
    np.testing.assert_allclose(
        layout.scales[:, 1] - after.scales[:, 1], 0.01 * np.sign(by_scale), atol=3e-4
    )
    np.testing.assert_allclose(after.scales[:, 0], np.exp(after.scales[:, 1]), rtol=1e-4)


def test_the_rates_fall_to_nothing():
    rates = schedule(descent_of(layout_problem(*SIZES[1])[2], 93, 400))[:, 2]
    assert rates[199] == pytest.approx(0.005, rel=0.02)
    assert rates[-1] < 1e-4


@sizes
def test_each_swarm_lowers_what_it_is_asked_to(context, size):
    points, classes, layout = layout_problem(*size)
    now = Assessment(MappedRows(context, points, classes), layout)
    weights = np.ones(len(points))
    costs = np.random.default_rng(0).integers(1, 5, (size[4], size[4])) * (1 - np.eye(size[4]))

    def total_cost(candidate):
        return costs[
            classes,
            layout.classes[distances(points, candidate.centroids, layout.map).argmin(axis=1)],
        ].sum()

    smooth, costly = [], []
    for centroid in np.arange(size[3])[:, None]:
        moved = run_local_swarms(now, centroid, weights, None, 12, seed=1)
        assert (
            np.delete(moved.centroids, centroid, 0) == np.delete(layout.centroids, centroid, 0)
        ).all()
        smooth.append(smooth_loss(points, classes, moved) - smooth_loss(points, classes, layout))
        costly.append(
            total_cost(run_local_swarms(now, centroid, weights, costs, 12, seed=1))
            - total_cost(layout)
        )
    assert np.median(smooth) < 0
    assert np.median(costly) <= 0
    assert min(costly) < 0 or len(points) < 10


def test_rows_of_weight_zero_do_not_sway_a_swarm(context):
    points, classes, layout = layout_problem(*SIZES[1])
    weights = np.arange(93) % 2.0
    results = [
        run_local_swarms(
            Assessment(MappedRows(context, points, labels), layout),
            np.arange(11),
            weights,
            None,
            5,
            1,
        )
        for labels in (classes, np.where(weights, classes, 0))
    ]
    np.testing.assert_array_equal(results[0].centroids, results[1].centroids)


@sizes
def test_every_shape_gives_the_same_bits(context, size):
    for these, those in zip(
        worked(context, size), worked(open_device(None, "gradient"), size), strict=True
    ):
        np.testing.assert_array_equal(these, those)


def test_short_launches_change_nothing(context, monkeypatch):
    with context.timing():
        expected, few = worked(context, SIZES[1]), len(context.events)
    monkeypatch.setattr(context, "plan", replace(context.plan, launch_products=300))
    with context.timing():
        result, many = worked(context, SIZES[1]), len(context.events)
    assert many > few
    for these, those in zip(result, expected, strict=True):
        np.testing.assert_array_equal(these, those)


def test_rows_that_cannot_fit_are_refused(context, monkeypatch):
    monkeypatch.setattr(context, "memory", 1 << 20)
    with pytest.raises(ClcentroidError, match="MiB on the device"):
        MappedRows(context, *layout_problem(9000, 20, 2, 2, 2)[:2])
