"""Laying a batch of fits out in buffers, as kernels/gradient/layout.cl describes."""

import itertools
import math
import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clcentroid.arrays import Floats, members
from clcentroid.opencl.gradient import monotone
from clcentroid.opencl.gradient.problem import LOSSES, Checkpoint, Fit, Parameters, Rows
from clcentroid.opencl.runtime.bindings import cl
from clcentroid.opencl.runtime.context import Context, family_source
from clcentroid.opencl.runtime.plans import BLOCK

SHARD, _SPAN = 128, 8  # as in the kernels
_MOST_SCRATCH = 1 << 24  # floats, for the groups that score rows
_LARGEST_GRADIENT = 8.0  # of a row's point, unless the targets are larger still
_CLIPPED_GRADIENT = 4096.0  # or one vast target would make the unit too coarse for all others

# For each step, until they settle: the correction of Adam's rates for its start from zero, and the
# pace at which the mean parameters follow.
_STEPS = np.arange(1, 1001)
_CORRECTIONS = np.sqrt(1 - 0.99**_STEPS) / (1 - 0.9**_STEPS)
_SCHEDULE = np.column_stack([_CORRECTIONS, np.maximum(4 / (_STEPS + 3), 0.01)]).astype(np.float32)


def rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


@cache
def _fit_type() -> np.dtype[Any]:
    """The struct Fit, from its declaration in the kernels."""
    source = re.sub(r"//.*", "", family_source("gradient"))
    (body,) = re.findall(r"typedef struct \{([^}]*)\} Fit;", source)
    lines = re.findall(r"(uint|float) ([^;]+);", body)
    fields = [(name.strip(), f"{kind}32") for kind, names in lines for name in names.split(",")]
    return np.dtype(fields)


class _Arena:
    """Arrays that are to lie one after another in a buffer, each aligned for 16 lanes."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.size, self._dtype = 0, dtype
        self._contents: list[tuple[int, NDArray[Any]]] = []

    def add(self, content: NDArray[Any] | None = None, size: int = 0) -> int:
        """The offset of `content`, followed by zeros up to `size`."""
        offset = self.size
        if content is not None:
            self._contents.append((offset, content))
        self.size += rounded_up(max(size, 0 if content is None else content.size), BLOCK)
        return offset

    def share(self, content: NDArray[Any]) -> int:
        """Fits often have the same rows, or the same order, which then lie there once."""
        known = (offset for offset, own in self._contents if own is content)
        return self.add(content) if (offset := next(known, None)) is None else offset

    def uploaded(self, context: Context) -> cl.Buffer:
        array = context.zeros(self.size + BLOCK, self._dtype)  # a vector may read past the end
        for offset, content in self._contents:
            array[offset : offset + content.size].reshape(content.shape)[...] = content
        self._contents.clear()
        return context.adopt(array)


class Batch:
    """Given an `earlier` batch of the same fits on other rows, it carries on from that."""

    def __init__(
        self, context: Context, fits: Sequence[Fit], earlier: "Batch | None" = None
    ) -> None:
        self._context, self.fits = context, fits
        rows, state, results, scratch = (_Arena(np.float32) for _ in range(4))
        indices = _Arena(np.uint32)
        self.fields = [_settings(fit) for fit in fits]
        self.tile = SHARD if context.plan.lanes > 1 else BLOCK  # rows that a group takes at a time
        own_size = self.tile * max(f["work_lines"] for f in self.fields)
        room = min(context.largest_buffer, context.memory) // 32 // own_size + 1
        self.groups = min(context.groups, max(_MOST_SCRATCH // own_size, context.units), room)
        scratch.add(size=self.groups * own_size)
        for fit, f in zip(fits, self.fields, strict=True):
            for name in "positions", "targets", "ramps", "frequencies":
                f[name] = rows.share(getattr(fit.rows, name))
            if (entries := fit.rows.entries) is not None:
                f["entry_values"] = rows.share(entries.data)
                f["entry_starts"] = indices.share(entries.indptr)
                f["entry_slots"] = indices.share(entries.indices)
            f["order"] = indices.share(fit.order) if fit.steps else 0
            f["input_starts"] = indices.share(fit.rows.starts)
            f["held_out"] = indices.add(fit.held_out)
            f["class_starts"] = indices.add(fit.classes.searchsorted(np.arange(f["classes"] + 1)))
            f["gains"] = rows.add(np.broadcast_to(fit.gain, f["views"]))
            f["directions"] = rows.add(fit.rows.directions, f["inputs"])
            f["mean_table"] = results.add(_in_strips(fit.start.table))
            f["mean_prototypes"] = results.add(fit.start.prototypes)
            f["mean_biases"] = results.add(fit.start.biases)
            f["held_out_scores"] = results.add(size=f["classes"] * f["held_out_size"])
            if fit.steps:
                f |= _state(fit, f, state)
                f["kept"] = scratch.add(size=f["batch"] * f["kept_lines"])
                f["work"] = scratch.add(size=f["batch"] * f["work_lines"] * (self.tile < SHARD))

        context.check_room(4 * sum(one.size for one in (rows, indices, state, results, scratch)))
        names = _fit_type().names or ()
        records = [tuple(f.get(name, 0) for name in names) for f in self.fields]
        self._state: cl.Buffer = earlier._state if earlier else state.uploaded(context)
        self._results: cl.Buffer = earlier._results if earlier else results.uploaded(context)
        self.arguments = (
            context.upload(np.array(records, _fit_type())),
            rows.uploaded(context),
            indices.uploaded(context),
            self._state,
            self._results,
            context.allocate(scratch.size, np.float32),
            own_size,
            context.upload(_SCHEDULE),
            len(_SCHEDULE),
        )

    def tasks(self, number: int) -> dict[str, int]:
        """About the tasks of a step's later phases. Any count is safe, as the kernels loop."""
        f, lanes = self.fields[number], self._context.plan.lanes
        spans = -(-f["dense"] // _SPAN) + (f["dense"] < f["inputs"])
        if lanes > 1:
            return {"spread_update": spans * f["width"] // lanes}
        table, prototypes, _ = self.fits[number].start
        columns, shards = table.shape[1], -(-f["batch"] // SHARD)
        sums = spans * f["batch"] * columns + shards * prototypes.size // 4
        return {"spread_sums": sums, "spread_update": f["inputs"] * columns + prototypes.size}

    def results(self, numbers: Sequence[int]) -> dict[int, Checkpoint]:
        """In one read. The scores are those that the last scoring pass left."""
        first, last = self.fields[min(numbers)], self.fields[max(numbers)]
        start = first["mean_table"]
        size = last["held_out_scores"] + last["classes"] * last["held_out_size"] - start
        found = self._context.download(self._results, np.float32, start, size)

        def part(f: dict[str, Any], name: str, *shape: int) -> Floats:
            return found[f[name] - start :][: math.prod(shape)].reshape(shape)

        def parameters(f: dict[str, Any], fit: Fit) -> Parameters:
            strips = part(f, "mean_table", f["width"] // BLOCK, f["slots"], BLOCK)
            own = Parameters(
                np.hstack(list(strips))[:, : fit.start.table.shape[1]],
                part(f, "mean_prototypes", *fit.start.prototypes.shape).copy(),
                part(f, "mean_biases", f["classes"]).copy(),
            )
            return monotone.within_rules(own, fit.rows, int((fit.classes == 0).sum()))

        def checkpoint(f: dict[str, Any], fit: Fit) -> Checkpoint:
            scores = part(f, "held_out_scores", f["classes"], f["held_out_size"])
            return Checkpoint(scores[:, : len(fit.held_out)], partial(parameters, f, fit))

        return {number: checkpoint(self.fields[number], self.fits[number]) for number in numbers}


def _in_strips(table: Floats) -> Floats:
    strips = np.zeros((-(-table.shape[1] // BLOCK), len(table), BLOCK), np.float32)
    for strip, first in zip(strips, range(0, table.shape[1], BLOCK), strict=True):
        strip[:, : table.shape[1] - first] = table[:, first : first + BLOCK]
    return strips


def _state(fit: Fit, f: dict[str, Any], arena: _Arena) -> dict[str, int]:
    (table, prototypes, biases), add = fit.start, arena.add
    slopes, increments = _taken_apart(table, fit.rows)
    slopes = np.hstack(list(_in_strips(slopes)))
    cells, shards = f["slots"] * f["width"], -(-f["batch"] // SHARD)
    coordinates, classes = rounded_up(prototypes.size, BLOCK), rounded_up(biases.size, BLOCK)
    return {
        "slopes": add(slopes, 3 * slopes.size),
        "scales": add(np.ones_like(slopes), 3 * slopes.size),
        "increments": add(_in_strips(increments)),
        "increment_moments": add(size=cells),
        "increment_squares": add(size=slopes.size),
        "table": add(_in_strips(table)),
        "table_gradient": add(size=cells + f["dense"] * f["width"]),
        "prototypes": add(prototypes, 3 * coordinates),
        "prototype_gradients": add(size=shards * coordinates),
        "biases": add(biases, 3 * classes),
        "bias_gradients": add(size=shards * classes),
    }


def _blocks(name: str, **lines: int) -> dict[str, int]:
    """Each array's first line. Their number is odd, or all blocks would share a cache's sets."""
    *firsts, total = itertools.accumulate(lines.values(), initial=0)
    return dict(zip(lines, firsts, strict=True)) | {name: total | 1}


def _settings(fit: Fit) -> dict[str, Any]:
    views, per_view, rank = fit.start.prototypes.shape
    rows, batch, classes = fit.rows, fit.order.shape[1], len(fit.start.biases)
    (count, dense), width = rows.positions.shape, fit.width
    # The sum over a step's rows must fit 32 bits, and one row's part 23.
    most_units, largest = min(2**31 // batch, 2**22) - 1, _LARGEST_GRADIENT
    if fit.steps and fit.loss in ("squared", "tweedie"):
        room = 32 if fit.loss_parameter > 1 else 2  # such powers divide a target by its mean
        largest = np.clip(room * np.abs(rows.targets).max(), largest, _CLIPPED_GRADIENT)
    unit = 2.0 ** math.ceil(math.log2(largest / (most_units + 1)))
    penalties = ("decay", "additive_decay", "sparsity")
    return {
        **_blocks("kept_lines", bins=dense, point_gradient=width),
        **_blocks(
            "work_lines",
            cells=dense,
            lowers=dense,
            uppers=dense,
            points=width,
            pulls=views * per_view,
            view_gains=views,
            masses=views * classes,
            logarithms=views * classes,
            scores=classes,
        ),
        "curves": rows.curves,
        "dense": dense,
        "inputs": len(rows.starts) - 1,
        "slots": rows.starts[-1],
        "width": width,
        "target_columns": rows.targets.size // count,
        "unit": unit,
        "per_unit": 1 / unit,
        "most_units": most_units,
        "last_step": fit.cooling[1] if fit.cooling else fit.steps,
        "cooling": 1 / max(fit.cooling[1] - fit.cooling[0], 1) if fit.cooling else 1,
        "seed": fit.seed % 2**32,
        "loss": LOSSES.index(fit.loss),
        "loss_parameter": fit.loss_parameter,
        "steps": fit.steps,
        "batch": batch,
        "views": views,
        "rank": rank,
        "per_view": per_view,
        "classes": classes,
        "is_additive": fit.start.table.shape[1] > views * rank,
        "order_size": fit.order.size,
        "held_out_size": rounded_up(len(fit.held_out), BLOCK),
        "input_dropout": int(fit.input_dropout * 2**24),
        "view_dropout": int(fit.view_dropout * 2**24),
        "input_boost": 1 / (1 - fit.input_dropout),
        "view_boost": 1 / (1 - fit.view_dropout),
        "corridor": monotone.CORRIDOR * bool(monotone.lane(fit.rows)),
        "lane": monotone.lane(fit.rows),
        **{f"{name}_rate": rate for name, rate in fit.rates._asdict().items()},
        **{name: getattr(fit, name) * batch for name in penalties},
    }


def _taken_apart(table: Floats, rows: Rows) -> tuple[Floats, Floats]:
    """The slopes and increments that make up a table. See kernels/gradient/update.cl."""
    sizes, knots = np.diff(rows.starts[: rows.curves + 1]), slice(rows.starts[rows.curves])
    inputs, places = members(sizes)
    slopes, increments = np.zeros((len(rows.starts) - 1, table.shape[1])), table.astype(np.float32)
    ramps = rows.ramps[knots, None]
    weighted = rows.frequencies[knots, None] * ramps * table[knots]
    slopes[: rows.curves] = np.add.reduceat(weighted, rows.starts[: rows.curves])
    # Rounded, so that a straight curve has no increments whatever the last bits of its slope.
    rises = np.diff((table[knots] - ramps * slopes[inputs]).round(9), axis=0, prepend=0)
    increments[knots] = rises * ((places > 0) * np.sqrt(sizes)[inputs])[:, None]
    return slopes, increments
