"""A swarm for each of some centroids: the host side of kernels/gradient/local_swarms.cl."""

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.device.gradient.mapped_rows import Assessment, padded_size
from clcentroid.device.pso.problem import Layout

DIRECTIONS = 8
_PARTICLES = 16
_FULL_DEVICE = 4096  # work-items
_NEIGHBOUR_FLOATS = DIRECTIONS + 6
_NEIGHBOURS = (512, 8192)  # the least and the most that a swarm has room for


def run_local_swarms(
    now: Assessment, chosen: Ints, weights: Floats, costs: Floats | None, iterations: int, seed: int
) -> Layout:
    """Move each chosen centroid to lower the smooth loss or, given `costs`, the total cost itself.

    Each swarm assumes that no other centroid moves. Rows of weight 0 are ignored.
    """
    rows, layout, context = now.rows, now.layout, now.rows.context
    swarms, by_cost = len(chosen), int(costs is not None)
    most = int(np.clip(8 * rows.count // len(layout.classes), *_NEIGHBOURS))
    if costs is None:
        costs = np.zeros((rows.class_count, rows.class_count))
    unit_costs = (costs - costs.min()) / (np.ptp(costs) or 1)
    unit_weights = np.pad(weights / weights.max(), (0, rows.slots - rows.count))

    members = context.upload(np.column_stack([chosen, layout.classes[chosen]]).astype(np.uint32))
    neighbours, described = (
        rows.floats(swarms * most),
        rows.floats(swarms * most * _NEIGHBOUR_FLOATS),
    )
    counts, anchors, moves = (
        rows.floats(swarms),
        rows.floats(swarms * DIRECTIONS),
        rows.floats(swarms * DIRECTIONS),
    )
    shared = (swarms, most, rows.slots, now.width, members, now.mapped)
    shared_lists = (context.upload(unit_weights.astype(np.float32)), neighbours, counts, anchors)
    find_neighbours = context.launcher(
        "gradient.find_neighbours",
        swarms,
        *shared,
        *shared_lists,
        now.rank,
        now.turned,
        now.least,
        now.shares,
        rows.floats(swarms),
    )
    # A work-item goes through the rows alone, so few swarms take as long as a full device.
    step = padded_size(context.plan.launch_products // (max(swarms, _FULL_DEVICE) * now.rank) + 1)
    for first in range(0, rows.slots, step):
        find_neighbours(first, min(first + step, rows.slots))
    cost_buffer = context.upload(unit_costs.astype(np.float32))
    context.launcher(
        "gradient.describe_neighbours",
        swarms * most,
        *(*shared, *shared_lists, now.mapped_rows, rows.class_count, now.class_starts),
        *(rows.classes, now.distances, now.choices, by_cost, cost_buffer, described),
    )()
    context.launcher(
        "gradient.run_local_swarms",
        swarms * context.plan.group,
        *(most, now.width, members, now.mapped, counts, anchors, now.mapped_rows, described),
        *(by_cost, iterations, seed % 2**32, seed >> 32, moves),
    ).in_short_launches(swarms * most * iterations * _PARTICLES * DIRECTIONS)

    lengths = context.download(moves, np.float32).reshape(swarms, DIRECTIONS, 1)
    targets = rows.points[context.download(anchors, np.int32).reshape(swarms, DIRECTIONS)]
    centroids = layout.centroids.copy()
    centroids[chosen] += (lengths * (targets - centroids[chosen, None])).sum(axis=1)
    return layout._replace(centroids=centroids.clip(*rows.box))
