"""Laying rows out for the fitness kernels, as kernels/layout.cl describes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.device.context import Context
from clcentroid.device.problem import RowSet

# Rounding adds at most 1 per row, so errors stay below 2**32 - 1 for up to 2**31 - 2 rows.
_TOTAL_WEIGHT = 2**31


class Tiles(NamedTuple):
    points: NDArray[np.float32]
    weights: NDArray[np.uint32]
    classes: NDArray[np.uint32]
    centre: NDArray[np.float32]
    weight_unit: float


class DeviceRows:
    """Row sets, one after another in four buffers, and where each begins."""

    def __init__(self, context: Context, row_sets: Sequence[RowSet]) -> None:
        tiled = [make_tiles(rows, context.plan.tile_rows) for rows in row_sets]
        self.weight_units = [tiles.weight_unit for tiles in tiled]
        self.tile_counts = np.array([len(tiles.classes) for tiles in tiled])
        self.first_tiles = offsets(self.tile_counts)
        self.first_points = offsets([tiles.points.size for tiles in tiled])
        self.first_centres = offsets([tiles.centre.size for tiles in tiled])
        self.points = context.upload(joined([tiles.points for tiles in tiled]))
        self.weights = context.upload(joined([tiles.weights for tiles in tiled]))
        self.classes = context.upload(joined([tiles.classes for tiles in tiled]))
        self.centres = context.upload(joined([tiles.centre for tiles in tiled]))


def make_tiles(rows: RowSet, tile_rows: int) -> Tiles:
    # Scores are differences of large terms unless the rows lie around the origin.
    centre = rows.points.mean(axis=0, dtype=np.float64).astype(np.float32)
    whole_weights, unit = fixed_point(rows.weights)

    order = np.argsort(rows.classes, kind="stable")
    sizes = np.bincount(rows.classes)
    tile_counts = -(-sizes // tile_rows)
    places = np.arange(len(order)) + np.repeat(
        offsets(tile_counts) * tile_rows - offsets(sizes), sizes
    )

    points = np.zeros((tile_counts.sum(), len(centre), tile_rows), np.float32)
    points[places // tile_rows, :, places % tile_rows] = rows.points[order] - centre
    weights = np.zeros(len(points) * tile_rows, np.uint32)
    weights[places] = whole_weights[order]
    classes = np.repeat(np.arange(len(sizes), dtype=np.uint32), tile_counts)
    return Tiles(points, weights, classes, centre, unit)


def fixed_point(weights: NDArray[np.float64]) -> tuple[NDArray[np.uint32], float]:
    """Weights as whole multiples of a unit, so that their sum does not depend on its order.

    The unit is a power of two, which keeps whole weights exact while they total under 2**31.
    """
    exponent = int(np.frexp(weights.sum() / _TOTAL_WEIGHT)[1])
    whole = np.maximum(np.rint(np.ldexp(weights, -exponent)), weights > 0)
    return whole.astype(np.uint32), 2.0**exponent


def offsets(sizes: Sequence[int] | NDArray[np.integer[Any]]) -> NDArray[np.int64]:
    """Where each of some consecutive parts begins."""
    return np.cumsum(sizes, dtype=np.int64) - sizes


def joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0].ravel() if len(arrays) == 1 else np.concatenate(arrays, axis=None)
