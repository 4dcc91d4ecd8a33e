"""Laying a batch of fits out in buffers, as kernels/gradient/layout.cl describes."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clcentroid.arrays import Floats, members
from clcentroid.opencl.gradient import monotone
from clcentroid.opencl.gradient.problem import ABSENT, LOSSES, Checkpoint, Fit, Parameters, Rows
from clcentroid.opencl.runtime.bindings import cl
from clcentroid.opencl.runtime.context import Context, family_source
from clcentroid.opencl.runtime.plans import BLOCK

_REMAINDERS = 64  # as in kernels/gradient/backward.cl


def rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


@cache
def _fit_type() -> np.dtype[Any]:
    """The struct Fit, from its declaration in the kernels."""
    source = re.sub(r"//.*", "", family_source("gradient"))
    (body,) = re.findall(r"typedef struct \{([^}]*)\} Fit;", source)
    lines = re.findall(r"(uint|float) ([^;]+);", body)
    return np.dtype(
        [(name.strip(), f"{kind}32") for kind, names in lines for name in names.split(",")]
    )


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

    def uploaded(self, context: Context) -> cl.Buffer:
        array = np.zeros(max(self.size, 1), self._dtype)
        for offset, content in self._contents:
            array[offset : offset + content.size] = content.ravel()
        self._contents.clear()
        return context.upload(array)


class Batch:
    """Given an `earlier` batch of the same fits on other rows, it carries on from that."""

    def __init__(
        self, context: Context, fits: Sequence[Fit], earlier: "Batch | None" = None
    ) -> None:
        self._context, self.fits = context, fits
        self._rows, self._state, self._results = (_Arena(np.float32) for _ in range(3))
        self._indices = _Arena(np.uint32)
        shared = {rows: self._placed(rows) for rows in dict.fromkeys(fit.rows for fit in fits)}
        self._fields = [
            _settings(fit) | shared[fit.rows] | self._lists(fit) | self._parameters(fit)
            for fit in fits
        ]
        for fields in self._fields:
            fields |= self._workspace(fields)

        arenas = self._rows, self._indices, self._state, self._results
        context.check_room(4 * sum(arena.size for arena in arenas))
        names = _fit_type().names or ()
        records = [tuple(fields[name] for name in names) for fields in self._fields]
        self.buffers: list[cl.Buffer] = [
            context.upload(np.array(records, _fit_type())),
            self._rows.uploaded(context),
            self._indices.uploaded(context),
            earlier.buffers[3] if earlier else self._state.uploaded(context),
            self._results.uploaded(context),
        ]

    def work(self, number: int) -> int:
        """About how many products a step of a fit takes."""
        f = self._fields[number]
        per_row = 4 * f["lines_per_row"] * f["width"] + f["views"] * f["per_view"] * (
            4 * f["rank"] + 16
        )
        return int(f["batch"] * (per_row + 40 * f["classes"]) + 25 * f["slots"] * f["width"])

    def tasks(self, number: int, training: bool) -> dict[str, int]:
        """The phases of a fit's step on a GPU, each with its longest EACH_TASK in steps.cl."""
        f = self._fields[number]
        rows, prototypes, tiles = f["batch"], f["views"] * f["per_view"], f["rank"] // 4
        forward = {
            "locate_rows": rows * f["stride"],
            "embed_rows": rows * f["width"],
            "weigh_rows": rows * f["views"] * f["classes"],
            "score_rows": rows,
        }
        dense_slots = int(self.fits[number].rows.starts[f["dense"]])
        columns = f["views"] * f["rank"] + f["is_additive"] * f["classes"]
        backward = {
            "pull_together": max(rows * f["views"], prototypes * BLOCK) * tiles,
            "gather_gradients": f["width"]
            * max(dense_slots, _REMAINDERS * (f["dense"] < f["inputs"])),
            "update_parameters": max(f["inputs"] * columns, prototypes * f["rank"], f["classes"]),
        }
        return forward | backward if training else forward

    def checkpoint(self, number: int) -> Checkpoint:
        """With the scores that the last scoring pass left."""
        f = self._fields[number]
        shape = f["classes"], rounded_up(f["held_out_size"], f["batch"])
        scores = self._read(self.buffers[4], f["first_result"], shape)[:, : f["held_out_size"]]
        return Checkpoint(scores.T, lambda: self.mean_parameters(number))

    def mean_parameters(self, number: int) -> Parameters:
        f, fit, state = self._fields[number], self.fits[number], self.buffers[3]
        start = fit.start
        table = self._read(state, f["mean_table"], (f["slots"], f["width"]))
        found = Parameters(
            table[:, : start.table.shape[1]],
            self._read(state, f["mean_prototypes"], start.prototypes.shape),
            self._read(state, f["mean_biases"], start.biases.shape),
        )
        return monotone.within_rules(found, fit.rows, int((fit.classes == 0).sum()))

    def _read(self, buffer: cl.Buffer, offset: int, shape: tuple[int, ...]) -> Floats:
        array = np.empty(shape, np.float32)
        if array.size:
            cl.enqueue_copy(self._context.queue, array, buffer, src_offset=4 * offset)
        return array

    def _placed(self, rows: Rows) -> dict[str, Any]:
        """What the fits on the same rows share."""
        count, dense = rows.positions.shape
        stride = rounded_up(dense, BLOCK)
        positions = np.full((count, stride), ABSENT, np.float32)
        positions[:, :dense] = rows.positions
        starts = slots = values = None
        if (entries := rows.entries) is not None:
            starts, slots, values = (
                entries.indptr,
                entries.indices + rows.starts[dense],
                entries.data,
            )
        return {
            "dense": dense,
            "inputs": len(rows.starts) - 1,
            "lines_per_row": dense + (0 if entries is None else entries.nnz // count),
            "entry_starts": self._indices.add(starts),
            "entry_slots": self._indices.add(slots),
            "entry_values": self._rows.add(values),
            "stride": stride,
            "curves": rows.curves,
            "slots": rows.starts[-1],
            "first_position": self._rows.add(positions),
            "target_columns": rows.targets.size // count,
            "first_target": self._rows.add(rows.targets),
            "input_starts": self._indices.add(rows.starts),
            "slot_inputs": self._indices.add(members(np.diff(rows.starts))[0]),
            "ramps": self._state.add(rows.ramps),
            "frequencies": self._state.add(rows.frequencies),
            "directions": self._state.add(rows.directions, len(rows.starts)),
        }

    def _lists(self, fit: Fit) -> dict[str, int]:
        lists = {
            "order": fit.order,
            "held_out": fit.held_out,
            "prototype_classes": fit.classes,
            "class_starts": np.searchsorted(fit.classes, np.arange(len(fit.start.biases) + 1)),
        }
        return {name: self._indices.add(content) for name, content in lists.items()}

    def _parameters(self, fit: Fit) -> dict[str, int]:
        (table, prototypes, biases), add = fit.start, self._state.add
        table = np.pad(table, ((0, 0), (0, -table.shape[1] % BLOCK)))
        slopes, increments = _taken_apart(table, fit.rows)
        table = table.astype(np.float32)
        lines = table.size + 2 * table.shape[1]
        return {
            "width": table.shape[1],
            "slopes": add(slopes, 3 * slopes.size),
            "scales": add(np.ones_like(slopes), 3 * slopes.size),
            "increments": add(increments),
            "increment_moments": add(size=table.size),
            "increment_squares": add(size=slopes.size),
            "table": add(table, lines),
            "mean_table": add(table, lines),
            "table_gradient": add(size=lines),
            "prototypes": add(prototypes, 3 * rounded_up(prototypes.size, BLOCK)),
            "mean_prototypes": add(prototypes),
            "prototype_gradient": add(size=prototypes.size * BLOCK // self._context.plan.lanes),
            "biases": add(biases, 3 * rounded_up(biases.size, BLOCK)),
            "mean_biases": add(biases),
            "gains": add(np.broadcast_to(fit.gain, len(prototypes))),
        }

    def _workspace(self, f: dict[str, Any]) -> dict[str, int]:
        per_row = {
            "fractions": f["stride"],
            "points": f["width"],
            "point_gradient": f["width"],
            "row_gradient": f["width"],
            "closeness": f["views"] * f["per_view"],
            "masses": f["views"] * f["classes"],
            "mass_gradient": f["views"] * f["classes"],
            "scores": f["classes"],
        }
        results = f["classes"] * rounded_up(f["held_out_size"], f["batch"])
        return {name: self._state.add(size=size * f["batch"]) for name, size in per_row.items()} | {
            "cells": self._indices.add(size=f["stride"] * f["batch"]),
            "first_result": self._results.add(size=results),
        }


def _settings(fit: Fit) -> dict[str, Any]:
    views, per_view, rank = fit.start.prototypes.shape
    batch = fit.order.shape[1]
    penalties = ("decay", "additive_decay", "sparsity")
    return {
        "seed": fit.seed % 2**32,
        "loss": LOSSES.index(fit.loss),
        "steps": fit.steps,
        "batch": batch,
        "views": views,
        "rank": rank,
        "per_view": per_view,
        "classes": len(fit.start.biases),
        "is_additive": fit.start.table.shape[1] > views * rank,
        "order_size": fit.order.size,
        "held_out_size": len(fit.held_out),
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
