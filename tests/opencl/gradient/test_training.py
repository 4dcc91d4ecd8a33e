"""The gradient engine against double-precision NumPy, and its shapes against each other."""

from dataclasses import replace
from itertools import count

import gradient_reference as reference
import numpy as np
import pytest
from kernel_problems import (
    gradient_fit,
    scores_and_parameters,
    with_directions,
    with_soft_targets,
    with_sparse_slots,
)

from clcentroid import ClcentroidError
from clcentroid.opencl.gradient.problem import LOSSES, Rates
from clcentroid.opencl.gradient.training import scores as start_scores
from clcentroid.opencl.gradient.training import train
from clcentroid.opencl.runtime.selection import open_device
from clcentroid.scoring import Closeness, Curve, Sum
from clcentroid.scoring.inputs import Positions

STEPS = [10, 15, 22, 34, 51]
DROPOUT = {"input_dropout": 0.25, "view_dropout": 0.375}
FITS = {loss: gradient_fit(loss) for loss in LOSSES} | {
    "dropout": gradient_fit(classes=3, batch=48, **DROPOUT),
    "least": gradient_fit(count=5, knots=(2,), labels=(), shape=(1, 2, 4), is_additive=False),
    "labels only": gradient_fit(knots=(), labels=(2, 7), shape=(3, 2, 12)),
    "many inputs": gradient_fit(knots=(3,) * 16, shape=(1, 3, 4), batch=32, **DROPOUT),
    "many classes": gradient_fit(knots=(4,), labels=(), classes=17, shape=(1, 19, 4)),
    "sparse": with_sparse_slots(gradient_fit(knots=(3,), shape=(1, 3, 4), **DROPOUT), 70),
    "high rank": gradient_fit("squared", knots=(4,), labels=(), shape=(1, 3, 32)),
    "several shards": gradient_fit(count=300, batch=272, knots=(3,), shape=(1, 3, 4), **DROPOUT),
    "poisson": gradient_fit("tweedie", knots=(3,), shape=(1, 2, 4), loss_parameter=1),
    "gamma": gradient_fit("tweedie", knots=(3,), shape=(1, 2, 4), loss_parameter=2),
    "cooling": gradient_fit(cooling=(1, 5)),
    "monotone": with_directions(gradient_fit(knots=(6, 3, 5)), [1, 0, -1]),
}
SOFT = {
    f"soft {name}": with_soft_targets(FITS[name])
    for name in ("log", "dropout", "many classes", "sparse")
}
FITS |= SOFT
each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS.keys())


@pytest.fixture
def usual():
    return open_device(None, "gradient")


def assert_same_bits(results, others):
    for own, other in zip(results, others, strict=True):
        for these, those in zip(own, other, strict=True):
            np.testing.assert_array_equal(these, those)


def scores_on_the_host(fit, table, prototypes, biases):
    inputs = [Curve(0, np.arange(size)) for size in np.diff(fit.rows.starts)]
    positions = Positions(fit.rows.positions, fit.rows.entries)
    model = Sum.of_views(
        inputs, table, [Closeness(own, fit.classes, fit.gain) for own in prototypes], biases
    )
    return model.scores(positions[fit.held_out]).T


@each_fit
def test_steps_follow_the_numerical_gradient(usual, fit):
    (result,) = train(usual, [fit])
    for found, expected, start in zip(result, reference.trained(fit), fit.start, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)
        assert np.abs(found - start).max() > 0.01


@each_fit
def test_held_out_scores_are_those_of_the_model_that_predicts(usual, fit):
    ((scores, *parameters),) = scores_and_parameters(usual, [replace(fit, steps=30)])
    np.testing.assert_allclose(scores, scores_on_the_host(fit, *parameters), atol=1e-3)


@pytest.mark.parametrize("fit", SOFT.values(), ids=SOFT.keys())
def test_soft_targets_follow_the_numerical_gradient_in_every_shape(context, fit):
    for found, expected in zip(train(context, [fit])[0], reference.trained(fit), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_certain_soft_targets_equal_classes(context):
    fit = FITS["dropout"]
    soft = replace(fit, rows=replace(fit.rows, targets=np.eye(3)[fit.rows.targets.astype(int)]))
    assert_same_bits(train(context, [soft]), train(context, [fit]))


def test_scores_are_those_of_the_start_without_dropout(context):
    fits = [*FITS.values(), replace(FITS["dropout"], steps=0, held_out=np.arange(37).repeat(9))]
    for fit, found in zip(fits, start_scores(context, fits), strict=True):
        np.testing.assert_allclose(found.T, scores_on_the_host(fit, *fit.start), atol=1e-3)


@pytest.mark.parametrize("others", [[], [FITS["log"]]], ids=["alone", "in a batch"])
def test_scores_of_no_rows(context, others):
    fit = replace(FITS["dropout"], held_out=np.empty(0, int))
    assert start_scores(context, [fit, *others])[0].shape == (3, 0)


def test_training_block_by_block_equals_training_on_all_rows(usual):
    whole = replace(FITS["sparse"], steps=3, held_out=np.empty(0, int))
    stages = []
    for step, batch in enumerate(whole.order):
        all_rows = whole.rows
        own = {name: getattr(all_rows, name)[batch] for name in ("positions", "targets", "entries")}
        order = np.arange(len(batch))[None]
        stages.append([replace(whole, rows=replace(all_rows, **own), order=order, steps=step + 1)])
    assert_same_bits(train(usual, stages[0], sequels=stages[1:]), train(usual, [whole]))


@pytest.mark.parametrize("loss", LOSSES)
def test_rows_far_from_every_prototype_do_no_harm(usual, loss):
    fit = FITS[loss]
    fit = replace(fit, start=fit.start._replace(table=100 * fit.start.table), steps=30)
    ((scores, *parameters),) = scores_and_parameters(usual, [fit])
    assert all(np.isfinite(array).all() for array in parameters)
    np.testing.assert_allclose(scores, scores_on_the_host(fit, *parameters), atol=3e-3)


@pytest.mark.parametrize("changes", [{"steps": 0}, {"rates": Rates(*[0] * 6)}], ids=str)
def test_without_steps_or_rates_the_start_comes_back(usual, changes):
    fit = replace(FITS["log"], **changes)
    ((scores, *parameters),) = scores_and_parameters(usual, [fit])
    np.testing.assert_allclose(scores, scores_on_the_host(fit, *fit.start), atol=1e-3)
    for found, start in zip(parameters, fit.start, strict=True):
        np.testing.assert_allclose(found, start, atol=1e-4)


def test_every_shape_gives_the_same_bits(context, usual):
    fits = [replace(fit, steps=12) for fit in FITS.values()]
    assert_same_bits(scores_and_parameters(context, fits), scores_and_parameters(usual, fits))


def test_a_fit_does_not_depend_on_its_batch(context):
    fits = [replace(fit, steps=2 * number) for number, fit in enumerate(FITS.values())]
    fits.append(replace(FITS["dropout"], seed=1))  # which shares its rows with another
    alone = [scores_and_parameters(context, [fit])[0] for fit in fits]
    assert_same_bits(scores_and_parameters(context, fits), alone)
    assert_same_bits(train(context, fits[::-1]), [own[1:] for own in alone[::-1]])


def test_short_launches_change_nothing(context, monkeypatch):
    fits = [replace(FITS["dropout"], steps=12)]
    expected = scores_and_parameters(context, fits)
    monkeypatch.setattr(context, "plan", replace(context.plan, unit_products=1))
    assert_same_bits(scores_and_parameters(context, fits), expected)


@pytest.mark.parametrize("name", [None, *DROPOUT])
def test_the_seed_decides_the_dropout_and_nothing_else(usual, name):
    """Of labels. Between two knots, it also draws the one that learns."""
    fit = replace(FITS["labels only"], **{name: 0.3} if name else {})
    one, other = train(usual, [fit, replace(fit, seed=1)])
    assert np.array_equal(one.table, other.table) == (name is None)


def test_the_monitor_ends_each_fit_when_it_likes(context):
    fit, calls = FITS["dropout"], []

    def monitor(step, scores):
        calls.append((step, sorted(scores)))
        return [number for number in scores if number != 0 or step < 15]

    results = train(
        context, [replace(fit, steps=steps) for steps in (40, 40, 20)], monitor, checkpoints=STEPS
    )
    assert calls == [(10, [0, 1, 2]), (15, [0, 1, 2]), (22, [1, 2]), (34, [1]), (40, [1])]
    assert_same_bits(results, train(context, [replace(fit, steps=n) for n in (15, 40, 20)]))


def test_a_checkpoint_shows_the_parameters_of_its_step(context):
    fit, seen = FITS["dropout"], {}

    def monitor(step, checkpoints):
        seen[step] = checkpoints[0].parameters()
        return [0]

    train(context, [replace(fit, steps=20)], monitor, checkpoints=STEPS)
    assert_same_bits([seen[15]], train(context, [replace(fit, steps=15)]))


def test_must_stop_leaves_the_steps_made_so_far(context, monkeypatch):
    monkeypatch.setattr(context, "plan", replace(context.plan, unit_products=1))
    fit, asked = FITS["dropout"], count(1)
    stopped = train(context, [replace(fit, steps=10**6)], must_stop=lambda: next(asked) >= 3)
    assert_same_bits(stopped, train(context, [replace(fit, steps=3)]))


def test_must_stop_is_heeded_at_a_checkpoint(usual):
    steps = []

    def monitor(step, scores):
        steps.append(step)
        return list(scores)

    train(usual, [replace(FITS["log"], steps=10**6)], monitor, lambda: True, checkpoints=STEPS)
    assert steps == [10]


@pytest.mark.parametrize(
    ("limit", "message"), [("memory", "MiB on the device"), ("largest_buffer", "a buffer of")]
)
def test_rows_that_cannot_fit_are_refused(usual, monkeypatch, limit, message):
    monkeypatch.setattr(usual, limit, 1 << 20)
    with pytest.raises(ClcentroidError, match=message):
        train(usual, [gradient_fit(count=100_000)])


def launches(context, monkeypatch, fits, **plan):
    """Each one's kernel and work-items, and then the results."""
    noted, enqueue = [], context.enqueue

    def note(kernel, items, arguments):
        noted.append((kernel.name, items))
        return enqueue(kernel, items, arguments)

    with monkeypatch.context() as patch:
        patch.setattr(context, "enqueue", note)
        patch.setattr(context, "plan", replace(context.plan, **plan))
        return noted, train(context, fits)


def test_spreading_a_step_over_the_device_changes_no_bit(context, monkeypatch):
    fits = [replace(fit, steps=3 + number % 4) for number, fit in enumerate(FITS.values())]
    few, whole = launches(context, monkeypatch, fits, spreading_products=1 << 40)
    many, spread = launches(context, monkeypatch, fits, spreading_products=-1)
    assert [name for name, _ in few] == ["take_steps"]
    assert len(many) == 6 * (2 if context.plan.shape == "vector" else 3)
    assert_same_bits(whole, spread)


def test_a_lone_wide_fit_gets_every_compute_unit(context, monkeypatch):
    monkeypatch.setattr(context, "units", 8)
    fit = gradient_fit(knots=(30,) * 64, shape=(2, 32, 8), batch=1024, steps=1)
    noted, _ = launches(context, monkeypatch, [fit])
    least = min(8 * context.plan.group, 64 * 18)  # the update has a task for each input and column
    assert [name for name, items in noted if items < least] == []
    assert "take_steps" not in dict(noted)


def test_the_widest_step_cannot_overflow_the_histogram(usual):
    """All rows fall into one bin, and pull as hard as they may."""
    fit = gradient_fit("squared", knots=(), labels=(2,), batch=4096, steps=1, decay=0)
    rows = replace(fit.rows, positions=0 * fit.rows.positions, targets=np.full(37, 1e4))
    ((table, _, _),) = train(usual, [replace(fit, rows=rows, additive_decay=0)])
    assert np.sign(table[0, -2:] - fit.start.table[0, -2:]).tolist() == [-1, 1]
