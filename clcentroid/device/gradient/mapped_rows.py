"""The rows of a `cooperative` fit on the device, and how a layout of centroids fares on them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints
from clcentroid.device.pso.problem import Layout
from clcentroid.device.runtime.context import Context, Launch
from clcentroid.device.runtime.opencl import cl


def padded_size(size: int) -> int:
    return -(-size // 16) * 16


def padded(matrix: NDArray[Any], rows: int | None = None) -> NDArray[np.float32]:
    """With zeros to a multiple of 16 columns, and to `rows` rows."""
    result = np.zeros((rows or len(matrix), padded_size(matrix.shape[1])), np.float32)
    result[: len(matrix), : matrix.shape[1]] = matrix
    return result


class MappedRows:
    """Training rows, uploaded once. They should be in random order."""

    def __init__(self, context: Context, points: NDArray[np.float32], classes: Ints) -> None:
        context.prepare("gradient")
        self.context, self.points = context, points
        self.count, self.inputs = points.shape
        self.slots, self.span = padded_size(self.count), padded_size(self.inputs)
        self.class_count = int(classes.max()) + 1
        self.box = np.array([points.min(axis=0), points.max(axis=0)])
        # The rows, and for two layouts at once their mapped forms and distances.
        context.check_room(4 * self.slots * (5 * self.span + 4 * self.class_count + 9))
        self.buffer = context.upload(padded(points, self.slots))
        self.classes = context.upload(np.resize(classes, self.slots).astype(np.uint32))

    def product(
        self,
        shape: tuple[int, int, int],
        left: tuple[cl.Buffer, int, int, int],
        right: cl.Buffer,
        out: cl.Buffer,
        turned: tuple[cl.Buffer | None, int] = (None, 0),
    ) -> Launch:
        """`shape` is rows, depth, width; `left` has its start and steps. See product.cl."""
        items = -(-shape[0] // 4) * shape[2] // self.context.plan.lanes
        return self.context.launcher("gradient.product", items, *shape, *left, right, out, *turned)

    def class_starts(self, layout: Layout) -> Ints:
        return np.searchsorted(layout.classes, np.arange(self.class_count + 1)).astype(np.uint32)

    def floats(self, count: int) -> cl.Buffer:
        """Room for `count` numbers of four bytes."""
        return self.context.allocate(count, np.float32)


class Assessment:
    """Every row's distances under one layout, in the buffers of kernels/gradient/nearest.cl."""

    def __init__(self, rows: MappedRows, layout: Layout) -> None:
        self.rows, self.layout = rows, layout
        context, slots, classes = rows.context, rows.slots, rows.class_count
        self.rank = layout.mix.shape[1]
        self.width = width = padded_size(self.rank)
        self.class_starts = context.upload(rows.class_starts(layout))
        self.mapped = rows.floats(len(layout.classes) * width)
        self.mapped_rows, self.turned = rows.floats(slots * width), rows.floats(slots * width)
        self.distances, self.choices = rows.floats(slots * classes), rows.floats(slots * classes)
        self.least, winners, own_choices, self.shares = (rows.floats(slots) for _ in range(4))

        linear_map, centroids = (
            context.upload(padded(layout.map)),
            context.upload(padded(layout.centroids)),
        )
        for source, count, out, turned in (
            (rows.buffer, slots, self.mapped_rows, (self.turned, slots)),
            (centroids, len(layout.classes), self.mapped, (None, 0)),
        ):
            rows.product(
                (count, rows.inputs, width),
                (source, 0, rows.span, 1),
                linear_map,
                out,
                turned,
            ).in_short_launches(count * rows.inputs * width)
        nearest = self.distances, self.choices
        context.launcher(
            "gradient.find_nearest",
            slots // context.plan.lanes * classes,
            *(
                slots,
                classes,
                self.rank,
                width,
                self.turned,
                self.mapped,
                0,
                self.class_starts,
                *nearest,
            ),
        ).in_short_launches(slots * len(layout.classes) * self.rank)
        context.launcher(
            "gradient.judge",
            slots // context.plan.lanes,
            *(
                slots,
                classes,
                rows.classes,
                *nearest,
                self.least,
                winners,
                own_choices,
                self.shares,
            ),
        )()

        self.winners: Ints = context.download(winners, np.int32)[: rows.count]
        self.own_choices: Ints = context.download(own_choices, np.int32)[: rows.count]
        self.own_shares: Floats = context.download(self.shares, np.float32)[: rows.count]

    @property
    def predicted(self) -> Ints:
        return self.layout.classes[self.winners]

    def class_distances(self) -> Floats:
        """Rows × classes."""
        distances = self.rows.context.download(self.distances, np.float32)
        return distances.reshape(self.rows.class_count, -1)[:, : self.rows.count].T
