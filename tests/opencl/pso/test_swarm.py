from dataclasses import replace

import numpy as np
import pytest
import swarm_reference as reference
from kernel_problems import SETTINGS, assert_found, problem
from scipy.stats import chisquare

from clcentroid import ClcentroidError
from clcentroid.models.swarm.nearest import class_gaps
from clcentroid.opencl.pso import known_answer, swarm
from clcentroid.opencl.pso.iterations import Batch, StagedIteration
from clcentroid.opencl.pso.problem import RowSet
from clcentroid.opencl.pso.rows import DeviceRows, fixed_point
from clcentroid.opencl.pso.swarm import Swarms
from clcentroid.opencl.runtime.families import expect


def first_errors(context, settings, rows, search):
    device_rows = DeviceRows(context, [rows], settings.shortcuts)
    iteration = StagedIteration(Batch(context, device_rows, settings, [search]))
    iteration.compute_coefficients()
    iteration.count_errors()
    errors = context.download(iteration.errors, np.uint32)[: settings.particles]
    return errors * device_rows.weight_units[0]


def test_the_generator_is_threefry():
    """The authors' known answer for 13 rounds. The other tests tie the kernels to the reference."""
    assert [word[0] for word in reference.threefry((0, 0), (0, 0))] == [0x9D1C5EC6, 0x8BD50731]


@pytest.mark.parametrize("axis", range(5))
def test_neighbouring_draws_are_uniform_and_independent(axis):
    """Along seeds, steps, the two of a pair, particles and dimensions; by high and by low bits."""
    draws = [[reference.draw_pair(s, step, 64, (1, 96)) for step in range(6)] for s in range(6)]
    whole = np.moveaxis(np.squeeze(draws) * 2**16, axis, -1).astype(int)
    runs = whole.reshape(-1, 2 if axis == 2 else 3)
    for digits in (runs >> 12, runs % 16):
        cells = np.bincount(digits @ 16 ** np.arange(runs.shape[1]), minlength=16 ** runs.shape[1])
        assert 0.001 < chisquare(cells).pvalue < 0.999


@pytest.mark.parametrize(
    ("particles", "rows", "attributes", "centroids", "classes"),
    [
        (1, 2, 1, 2, 2),
        (17, 7, 3, 5, 3),
        (65, 93, 7, 9, 2),
        (16, 144, 63, 2, 2),  # a centroid fills a slab of local memory exactly
        (5, 31, 62, 3, 3),  # a slab ends on a centroid's first line
        (3, 40, 301, 4, 3),
        (33, 301, 2, 131, 29),
    ],
)
def test_error_counts_at_awkward_sizes(context, particles, rows, attributes, centroids, classes):
    row_set, search = problem(rows, attributes, centroids, classes)
    settings = replace(SETTINGS, particles=particles)
    expected = reference.error_weights(
        row_set, search.classes, reference.place(settings, search)[0]
    )
    np.testing.assert_array_equal(first_errors(context, settings, row_set, search), expected)


def test_rows_shared_among_several_tasks(context, monkeypatch):
    monkeypatch.setattr("clcentroid.opencl.pso.iterations._VECTOR_TASK_PRODUCTS", 5000)
    rows, search = problem(301, 3, 4, 2)
    expected = reference.error_weights(rows, search.classes, reference.place(SETTINGS, search)[0])
    np.testing.assert_array_equal(first_errors(context, SETTINGS, rows, search), expected)


def test_a_tie_is_an_error(context):
    rows, search = problem(20, 2, 2, 2)
    same_place = search._replace(start=np.full((2, 2), 0.5, np.float32))
    assert (first_errors(context, SETTINGS, rows, same_place) == rows.weights.sum()).all()


@pytest.mark.parametrize("particles", [1, 2, 21, 70])
@pytest.mark.parametrize("ring", [True, False])
def test_whole_runs_equal_the_reference(context, particles, ring):
    rows, search = problem(50, 3, 4, 3)
    search.start[1] = 0.25, 0.5, 0.75
    settings = replace(
        SETTINGS, particles=particles, ring=ring, velocity_max=0.3, position_min=-0.2
    )
    (found,) = Swarms(context, settings, [rows]).run([search])
    assert_found(found, reference.run_swarm(settings, rows, search))


@pytest.mark.parametrize("batch_bytes", [1, 40_000, 1 << 30])
def test_a_ragged_batch_gives_what_each_gives_alone(context, monkeypatch, batch_bytes):
    monkeypatch.setattr(context, "plan", replace(context.plan, batch_bytes=batch_bytes))
    sizes = [(40, 3, 4, 2), (5, 1, 2, 2), (77, 9, 6, 5)]
    row_sets, searches = zip(
        *(problem(*size, number) for number, size in enumerate(sizes)), strict=True
    )
    searches = [searches[2], *searches, searches[0]._replace(seed=7)]
    for search, found in zip(
        searches, Swarms(context, SETTINGS, row_sets).run(searches), strict=True
    ):
        assert_found(found, reference.run_swarm(SETTINGS, row_sets[search.row_set], search))


def test_the_kernel_counts_what_predict_counts(context):
    """On data that one outlier squeezes into a corner, where uncentred float32 scores cancel."""
    rows, search = problem(400, 4, 6, 3)
    points = (0.9 + rows.points * 1e-4).astype(np.float32)
    points[0] = 0.8
    rows = rows._replace(points=points)
    settings = replace(SETTINGS, position_min=0.9, position_max=0.9001)
    (found,) = Swarms(context, settings, [rows]).run([search])

    gaps = class_gaps(points, found.centroids, search.classes)
    wrong = rows.weights[gaps.argmin(axis=1) != rows.classes].sum()
    near_ties = rows.weights[np.sort(gaps)[:, 1] < 1e-13].sum()
    assert abs(found.error_weight - wrong) <= near_ties < 0.02 * wrong


@pytest.mark.parametrize("ring", [True, False])
def test_the_shortcuts_skip_work_and_change_nothing(context, monkeypatch, ring):
    eager = replace(context.plan, stage_products=1, launch_products=200_000, whole_search_rows=0)
    monkeypatch.setattr(context, "plan", eager)
    monkeypatch.setattr("clcentroid.opencl.pso.iterations._STAGE_TILES", 1)
    rows, search = problem(600, 2, 4, 2)
    points = rows.points.round(1)
    rows = RowSet(points, (points.sum(axis=1) > 1) ^ (np.arange(600) % 50 == 0) * 1, rows.weights)
    small, small_search = problem(5, 1, 2, 2, row_set=1)
    settings = replace(SETTINGS, particles=70, ring=ring)

    for shortcuts in (True, False):
        swarms = Swarms(context, replace(settings, shortcuts=shortcuts), [rows, small])
        found, small_found = swarms.run([search, small_search])
        assert_found(found, reference.run_swarm(settings, rows, search))
        assert_found(small_found, reference.run_swarm(settings, small, small_search))

    device_rows = DeviceRows(context, [rows], shortcuts=True)
    assert device_rows.tile_counts[0] * eager.tile_rows < 200
    iteration = StagedIteration(Batch(context, device_rows, settings, [search]))
    iteration(0)
    iteration.move(1)
    iteration.compute_coefficients()
    iteration.count_errors()
    partial = context.download(iteration.errors, np.uint32)[:70] * device_rows.weight_units[0]
    blocks = context.download(iteration.position, np.float32).reshape(-1, 4, 3, 16)[:, :, 1:]
    positions = blocks.transpose(0, 3, 1, 2).reshape(-1, 4, 2)[:70]
    whole = reference.error_weights(rows, search.classes, positions)
    assert (partial <= whole).all()
    assert (partial < whole).sum() > 5


@pytest.mark.parametrize("ring", [True, False])
@pytest.mark.parametrize(("particles", "iterations"), [(150, 14), (40, 40)])
def test_a_search_that_finds_perfect_particles_still_gives_the_first(
    context, ring, particles, iterations
):
    rows, search = problem(14, 2, 3, 2)
    rows = rows._replace(classes=(rows.points.sum(axis=1) > 1) * 1)
    settings = replace(SETTINGS, particles=particles, iterations=iterations, ring=ring)
    searches = [search._replace(seed=seed) for seed in range(25)]
    results = Swarms(context, settings, [rows]).run(searches)
    assert sum(found.error_weight == 0 for found in results) > 15
    for search, found in zip(searches, results, strict=True):
        assert_found(found, reference.run_swarm(settings, rows, search))


def test_small_searches_go_whole_in_short_launches_beside_a_large_one(context, monkeypatch):
    units = context.device.handle.max_compute_units
    monkeypatch.setattr(context, "plan", replace(context.plan, launch_products=150_000))
    row_sets, (small, large) = zip(problem(9, 2, 2, 2), problem(900, 2, 2, 2, 1), strict=True)
    searches, reports = [large, *(small._replace(seed=seed) for seed in range(5 * units))], []
    swarms = Swarms(context, SETTINGS, row_sets)
    for search, found in zip(searches, swarms.run(searches, reports.append), strict=True):
        assert_found(found, reference.run_swarm(SETTINGS, row_sets[search.row_set], search))
    assert sum(reports) == len(searches) * SETTINGS.iterations
    if context.plan.whole_search_rows:
        launches = swarms._whole_launches(searches)
        assert len(launches) > 1
        assert sorted(np.concatenate(launches)) == list(range(1, len(searches)))


def test_progress_adds_up(context, monkeypatch):
    monkeypatch.setattr(swarm, "_PRODUCTS_AHEAD", 1)
    monkeypatch.setattr(context, "plan", replace(context.plan, whole_search_rows=0))
    rows, search = problem(9, 2, 2, 2)
    reports = []
    Swarms(context, SETTINGS, [rows]).run([search, search], reports.append)
    assert reports == [2] * SETTINGS.iterations


@pytest.mark.parametrize("largest", [1 << 14, 20_000])
def test_rows_above_the_largest_allocation_are_split(context, monkeypatch, largest):
    monkeypatch.setattr(context, "largest_buffer", largest)
    monkeypatch.setattr(context, "plan", replace(context.plan, stage_products=1))
    sizes = [(1100, 9, 3, 2), (5, 1, 2, 2), (700, 7, 4, 3)]
    row_sets, searches = zip(
        *(problem(*size, number) for number, size in enumerate(sizes)), strict=True
    )
    settings = replace(SETTINGS, particles=9, iterations=3)
    swarms = Swarms(context, settings, row_sets)
    assert len(swarms._rows.shards) >= 3
    for rows, search, found in zip(row_sets, searches, swarms.run(searches), strict=True):
        assert_found(found, reference.run_swarm(settings, rows, search))


def test_a_long_iteration_is_not_queued_all_at_once(context, monkeypatch):
    """Ctrl-C has to wait for whatever is queued."""
    monkeypatch.setattr(context, "plan", replace(context.plan, launch_products=1))
    rows, search = problem(600, 9, 3, 2)
    batch = Batch(context, DeviceRows(context, [rows], False), SETTINGS, [search])
    iteration, events, unfinished = StagedIteration(batch, [*np.linspace(0, 1, 9)]), [], []
    launch = iteration._count_errors

    def watched(*arguments, **options):
        unfinished.append(sum(event.command_execution_status > 0 for event in events))
        events.append(launch(*arguments, **options))
        return events[-1]

    iteration._count_errors = watched
    iteration(0).wait()
    assert len(events) >= 8
    assert max(unfinished) <= 1


def test_rows_that_cannot_fit_are_refused(context, monkeypatch):
    monkeypatch.setattr(context, "memory", 1 << 20)
    with pytest.raises(ClcentroidError, match=r"needs 3 MiB on the device, but .* has 1 MiB"):
        Swarms(context, SETTINGS, [problem(8000, 100, 2, 2)[0]])


def test_a_speed_that_decays_is_never_denormal(context):
    rows, search = problem(4, 1, 2, 2)
    settings = replace(SETTINGS, particles=1, inertia=1e-8, cognitive=0, social=0)
    batch = Batch(context, DeviceRows(context, [rows], False), settings, [search])
    iteration = StagedIteration(batch)
    for step in range(6):
        iteration(step)
    speeds = context.download(iteration.velocity, np.float32).reshape(-1, 2, 16)[:, 1]
    np.testing.assert_array_equal(speeds, -(2.0**-40))


def test_too_large_a_swarm_is_refused(context, monkeypatch):
    monkeypatch.setattr(context, "largest_buffer", 1 << 20)
    rows, search = problem(9, 100, 2, 2)
    with pytest.raises(ClcentroidError, match="needs a buffer of 7 MiB"):
        Swarms(context, replace(SETTINGS, particles=10_000), [rows]).run([search])


@pytest.mark.parametrize(
    "weights", [[1, 2, 3], [1e-300, 3e-300], [1e300, 1e300], [2**30, 2**30 - 1], [1e12, 1e-12]]
)
def test_fixed_point_weights_neither_overflow_nor_vanish(weights):
    whole, unit = fixed_point(np.array(weights, float))
    assert whole.min() > 0
    assert 2**30 <= whole.sum(dtype=np.uint64) <= 2**31 + len(weights)
    np.testing.assert_allclose(whole * unit, weights, rtol=0, atol=unit)


def test_the_known_answer_is_the_reference_s():
    centroids, errors = reference.run_swarm(
        known_answer.SETTINGS, known_answer.ROWS, known_answer.SEARCH
    )
    assert expect("pso", [centroids, errors], 0)


def test_the_known_search_keeps_its_course_under_errors_larger_than_rounding():
    rows = known_answer.ROWS
    for noise in np.random.default_rng(0).uniform(-2e-6, 2e-6, (10, *rows.points.shape)):
        moved = rows._replace(points=(rows.points + noise).astype(np.float32))
        found = reference.run_swarm(known_answer.SETTINGS, moved, known_answer.SEARCH)
        assert expect("pso", found, 0)


def test_a_wrong_answer_fails_the_check(context, monkeypatch):
    known_answer.verify(context)
    monkeypatch.setattr(known_answer, "SEARCH", known_answer.SEARCH._replace(seed=1))
    with pytest.raises(ClcentroidError, match="wrong answer"):
        known_answer.verify(context)
