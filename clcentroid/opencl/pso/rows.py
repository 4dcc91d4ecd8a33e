"""Row sets on a device, laid out as kernels/pso/layout.cl describes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Ints, offsets
from clcentroid.opencl.pso.problem import RowSet
from clcentroid.opencl.runtime.bindings import cl
from clcentroid.opencl.runtime.context import Context
from clcentroid.opencl.runtime.plans import Plan

# Rounding adds at most 1 per row, so errors stay below 2**32 - 1 for up to 2**31 - 2 rows.
_TOTAL_WEIGHT = 2**31
_FEW_ROWS = 256  # below this, merging rows costs more than it saves

Points = NDArray[np.float32]
Counts = NDArray[np.uint32]


class Tiles(NamedTuple):
    points: NDArray[np.float32]
    weights: NDArray[np.uint32]
    classes: NDArray[np.uint32]
    centre: NDArray[np.float32]
    weight_unit: float


def make_tiles(rows: RowSet, plan: Plan, shortcuts: bool) -> Tiles:
    # Scores are differences of large terms unless the rows lie around the origin.
    centre = rows.points.mean(axis=0, dtype=np.float64).astype(np.float32)
    weights, unit = fixed_point(rows.weights)
    points, classes = rows.points - centre, rows.classes
    priority = np.zeros(len(points))
    if shortcuts and len(points) >= _FEW_ROWS:
        points, classes, weights = _deduplicated(points, classes, weights)
    if shortcuts:
        priority = _priority(points, classes, weights)

    # Rows that may share a tile are of one kind.
    kinds = classes * (plan.shape != "vector" or classes.max() > 1)
    order, tile_rows = np.lexsort((-priority, kinds)), plan.tile_rows
    sizes = np.bincount(kinds)
    tile_counts = -(-sizes // tile_rows)
    places = np.arange(len(order)) + np.repeat(
        offsets(tile_counts) * tile_rows - offsets(sizes), sizes
    )
    tiles, lanes = np.divmod(places, tile_rows)
    tiles = np.argsort(np.argsort(-np.bincount(tiles, priority[order]), kind="stable"))[tiles]

    tile_points = np.zeros((tile_counts.sum(), len(centre), tile_rows), np.float32)
    tile_points[tiles, :, lanes] = _taken(points, order)
    tile_weights, tile_classes = np.zeros((2, len(tile_points), tile_rows), np.uint32)
    tile_weights[tiles, lanes], tile_classes[tiles, lanes] = weights[order], classes[order]
    return Tiles(tile_points, tile_weights, tile_classes, centre, unit)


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
    is_first[later] = (points[rows] != points[before]).any(axis=1) | (
        classes[rows] != classes[before]
    )
    firsts = np.flatnonzero(is_first)
    return (
        _taken(points, order[firsts]),
        classes[order[firsts]],
        np.add.reduceat(weights[order], firsts, dtype=np.uint32),
    )


def _priority(points: Points, classes: Ints, weights: Counts) -> NDArray[np.float64]:
    """Which rows to count first, so that a hopeless particle shows early: heavy ones, and those
    that round Gaussian classes, as a guess at the particles, put on or beyond a boundary.
    """
    sizes = np.bincount(classes)
    means = np.column_stack([np.bincount(classes, column) / sizes for column in points.T])
    spread = (np.einsum("rd,rd->", points, points) - sizes @ (means**2).sum(axis=1)) / len(points)
    biases = (means**2).sum(axis=1) - spread / 2 * np.log(sizes)
    # einsum, because BLAS's threads would spin on after a product and slow the kernels.
    scores = biases.astype(np.float32) - np.einsum(
        "rd,cd->rc", points, 2 * means.astype(np.float32)
    )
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


class Shard(NamedTuple):
    """Some tiles of some row sets. The arrays have an entry for every row set."""

    buffers: tuple[cl.Buffer, cl.Buffer, cl.Buffer]  # points, weights, classes
    starts: Ints  # it holds a row set's tiles from start up to stop
    stops: Ints
    first_points: Ints  # where they begin in the buffers
    first_tiles: Ints


class DeviceRows:
    def __init__(self, context: Context, row_sets: Sequence[RowSet], shortcuts: bool) -> None:
        tiled = [make_tiles(rows, context.plan, shortcuts) for rows in row_sets]
        self.size = sum(t.points.nbytes + t.weights.nbytes + t.classes.nbytes for t in tiled)
        context.check_room(self.size)
        self.weight_units = [tiles.weight_unit for tiles in tiled]
        self.tile_counts = np.array([len(tiles.classes) for tiles in tiled])
        self.tile_points = np.array([tiles.points[0].size for tiles in tiled])
        self.first_centres = offsets([tiles.centre.size for tiles in tiled])
        self.centres = context.upload(concatenated([tiles.centre for tiles in tiled]))
        self.shards = [
            self._shard(context, tiled, starts, stops)
            for starts, stops in self._cuts(context.largest_buffer // 4)
        ]

    def _cuts(self, most_points: int) -> Iterator[tuple[Ints, Ints]]:
        """For each shard, the tiles of each row set that it begins and ends with."""
        starts = np.zeros_like(self.tile_counts)
        while (left := self.tile_counts - starts).any():
            room = most_points - offsets(left * self.tile_points)
            taken = np.clip(room // self.tile_points, 0, left)
            if not taken.any():  # not even one tile fits, which uploading it will report
                taken[left.nonzero()[0][0]] = 1
            yield starts, starts + taken
            starts = starts + taken

    def _shard(self, context: Context, tiled: list[Tiles], starts: Ints, stops: Ints) -> Shard:
        parts = [
            (tiles.points[start:stop], tiles.weights[start:stop], tiles.classes[start:stop])
            for tiles, start, stop in zip(tiled, starts, stops, strict=True)
        ]
        points, weights, classes = map(context.upload, map(concatenated, zip(*parts, strict=True)))
        counts = stops - starts
        firsts = offsets(counts * self.tile_points), offsets(counts)
        return Shard((points, weights, classes), starts, stops, *firsts)


def concatenated(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0].ravel() if len(arrays) == 1 else np.concatenate(arrays, axis=None)
