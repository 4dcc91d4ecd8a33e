"""Row sets on a device, in as many buffers as its largest allocation demands."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Ints, offsets
from clcentroid.device.pso.problem import RowSet
from clcentroid.device.pso.tiles import Tiles, make_tiles
from clcentroid.device.runtime.context import Context
from clcentroid.device.runtime.opencl import cl


class Shard(NamedTuple):
    """Some tiles of some row sets. The arrays have an entry for every row set."""

    buffers: tuple[cl.Buffer, cl.Buffer, cl.Buffer]  # points, weights, classes
    starts: Ints  # it holds a row set's tiles from start up to stop
    stops: Ints
    first_points: Ints  # where they begin in the buffers
    first_tiles: Ints


class DeviceRows:
    def __init__(self, context: Context, row_sets: Sequence[RowSet], shortcuts: bool) -> None:
        tiled = [make_tiles(rows, context.plan.tile_rows, shortcuts) for rows in row_sets]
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
