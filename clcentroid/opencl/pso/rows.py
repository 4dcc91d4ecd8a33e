"""Row sets on a device, laid out as kernels/pso/layout.cl describes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Ints, members, offsets
from clcentroid.opencl.pso.problem import RowSet
from clcentroid.opencl.runtime.bindings import cl
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.plans import Plan

# Rounding adds at most 1 per row, so errors stay below 2**32 - 1 for up to 2**31 - 2 rows.
_TOTAL_WEIGHT = 2**31
_FEW_ROWS = 256  # below this, merging rows costs more than it saves

Points = NDArray[np.float32]
Counts = NDArray[np.uint32]


class Shard(NamedTuple):
    """The tiles that one set of buffers holds, counted through all row sets."""

    buffers: list[cl.Buffer]  # points, weights, classes
    start: int
    stop: int


class DeviceRows:
    def __init__(self, context: Context, row_sets: Sequence[RowSet], shortcuts: bool) -> None:
        # Scores are differences of large terms unless the rows lie around the origin.
        centres = [own.points.mean(axis=0, dtype=np.float64).astype(np.float32) for own in row_sets]
        tiled, self.weight_units = [], []
        for rows, centre in zip(row_sets, centres, strict=True):
            counts, unit = fixed_point(rows.weights)
            tiled.append(
                _tiles(rows.points - centre, rows.classes, counts, context.plan, shortcuts)
            )
            self.weight_units.append(unit)
        self.tile_counts = np.array([len(points) for points, _, _ in tiled])
        self.first_centres = offsets(widths := list(map(len, centres)))
        tile_rows = context.plan.tile_rows
        self.first_points = np.append(0, np.repeat(widths, self.tile_counts).cumsum() * tile_rows)
        self.size = sum(array.nbytes for arrays in tiled for array in arrays)
        context.check_room(self.size)
        self.centres = context.upload(concatenated(centres))

        points, weights, classes = map(concatenated, zip(*tiled, strict=True))
        firsts, start, self.shards = self.first_points, 0, list[Shard]()
        while start < len(firsts) - 1:
            fitting = np.searchsorted(firsts, firsts[start] + context.largest_buffer // 4, "right")
            stop = max(int(fitting) - 1, start + 1)  # if not even one fits, uploading it says so
            span = slice(start * tile_rows, stop * tile_rows)
            parts = points[firsts[start] : firsts[stop]], weights[span], classes[span]
            self.shards.append(Shard(list(map(context.upload, parts)), start, stop))
            start = stop


def _tiles(
    points: Points, classes: Ints, weights: Counts, plan: Plan, shortcuts: bool
) -> tuple[Points, Counts, Counts]:
    """The points, weights and classes, tile by tile."""
    if shortcuts and len(points) >= _FEW_ROWS:
        points, classes, weights = _deduplicated(points, classes, weights)
    priority = _priority(points, classes, weights) if shortcuts else np.zeros(len(points))

    # Rows that may share a tile are of one kind.
    kinds = classes * (plan.shape != "vector" or classes.max() > 1)
    order, tile_rows = np.lexsort((-priority, kinds)), plan.tile_rows
    sizes = np.bincount(kinds)
    tile_counts = -(-sizes // tile_rows)
    owners, numbers = members(sizes)
    tiles, lanes = np.divmod(offsets(tile_counts)[owners] * tile_rows + numbers, tile_rows)
    tiles = np.argsort(np.argsort(-np.bincount(tiles, priority[order]), kind="stable"))[tiles]

    tile_points = np.zeros((tile_counts.sum(), points.shape[1], tile_rows), np.float32)
    tile_points[tiles, :, lanes] = _taken(points, order)
    tile_weights, tile_classes = np.zeros((2, len(tile_points), tile_rows), np.uint32)
    tile_weights[tiles, lanes], tile_classes[tiles, lanes] = weights[order], classes[order]
    return tile_points, tile_weights, tile_classes


def _taken(points: Points, rows: Ints) -> Points:
    """A column at a time, which suits the cache and lets Ctrl-C in."""
    taken = np.empty((points.shape[1], len(rows)), np.float32)
    for column, line in zip(points.T, taken, strict=True):
        column.take(rows, out=line)
    return taken.T


def _deduplicated(points: Points, classes: Ints, weights: Counts) -> tuple[Points, Ints, Counts]:
    """Identical rows of one class as one row of their total weight."""
    # Sorting by a hash brings equal rows together; a collision only costs a missed merge.
    hashes = classes.astype(np.uint64)
    for column in points.view(np.uint32).T:
        hashes = (hashes + column) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> 29
    order = np.argsort(hashes)
    later = 1 + np.flatnonzero(np.diff(hashes[order]) == 0)
    rows, before = order[later], order[later - 1]
    is_first = np.ones(len(order), bool)
    differs = (points[rows] != points[before]).any(axis=1)
    is_first[later] = differs | (classes[rows] != classes[before])
    totals = np.add.reduceat(weights[order], np.flatnonzero(is_first), dtype=np.uint32)
    return _taken(points, order[is_first]), classes[order[is_first]], totals


def _priority(points: Points, classes: Ints, weights: Counts) -> NDArray[np.float64]:
    """Which rows to count first, so that a hopeless particle shows early: heavy ones, and those
    that round Gaussian classes, as a guess at the particles, put on or beyond a boundary.
    """
    sizes = np.bincount(classes)
    means = np.column_stack([np.bincount(classes, column) / sizes for column in points.T])
    spread = (np.einsum("rd,rd->", points, points) - sizes @ (means**2).sum(axis=1)) / len(points)
    biases = (means**2).sum(axis=1) - spread / 2 * np.log(sizes)
    # einsum, because BLAS's threads would spin on after a product and slow the kernels.
    scores = np.einsum("rd,cd->rc", points, -2 * means.astype(np.float32))
    scores += biases.astype(np.float32)
    own = np.arange(len(points)), classes
    margins, scores[own] = scores[own], np.inf
    ranks = np.empty(len(points))
    ranks[np.argsort(margins - scores.min(axis=1))] = np.arange(1, len(points) + 1)
    return weights * ranks


def fixed_point(weights: NDArray[np.float64]) -> tuple[NDArray[np.uint32], float]:
    """Weights as whole multiples of a unit, so that their sum does not depend on its order.

    The unit is a power of two, which keeps whole weights exact while they total under 2**31.
    """
    exponent = int(np.frexp(weights.sum() / _TOTAL_WEIGHT)[1])
    whole = np.maximum(np.rint(np.ldexp(weights, -exponent)), weights > 0)
    return whole.astype(np.uint32), 2.0**exponent


def concatenated(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0].ravel() if len(arrays) == 1 else np.concatenate(arrays, axis=None)
