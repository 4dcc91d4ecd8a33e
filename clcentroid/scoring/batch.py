"""Predicting a table: by NumPy, until a model's batches have cost as much as opening a device."""

import os
import subprocess
import sys
import threading
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from clcentroid.arrays import Floats, Ints, members, offsets
from clcentroid.blas import one_blas_thread
from clcentroid.data.columns.attribute import Column, as_floats
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, log
from clcentroid.opencl.scoring import scores as engine
from clcentroid.scoring.dates import part_of
from clcentroid.scoring.inputs import Curve, Input
from clcentroid.scoring.links import Number, rounded
from clcentroid.scoring.losses import exposures
from clcentroid.scoring.model import Closeness, Description, Sum, Tree
from clcentroid.threads import thread_count

if TYPE_CHECKING:
    from clcentroid.opencl.runtime.context import Context

Device = str | int | None

# The two ways differ by about 1e-14. Rounded to this, their scores are all but always the same.
RESOLUTION = 2.0**-24
LEAST_ROWS = 256  # a smaller batch never goes to a device
# NumPy takes about as long over so many multiply-adds as opening a device does: with OpenCL yet to
# be started, and with training having started it.
_STARTING_PRODUCTS, _OPENING_PRODUCTS = 5 * 10**9, 5 * 10**7
_LISTING = "from clcentroid.opencl.runtime.discovery import inventory; inventory()"
_LISTING_SECONDS = 20

_lock = threading.Lock()
_contexts: dict[tuple[Device, int], "Context | None"] = {}  # by wish and threads; None: it failed
_is_forked = False  # after OpenCL started, which the child then cannot use


class BatchPredictor:
    def __init__(self, description: Description) -> None:
        self._description, self._products = description, 0

    def distributions(self, data: Instances, device: Device = None) -> Floats:
        link, classes = self._description.link, self._description.classes
        assert not isinstance(link, Number)
        found = link.probabilities(self.scores(data, device))
        if len(classes) == data.num_classes:
            return np.ascontiguousarray(found)
        distributions = np.zeros((len(data), data.num_classes))
        distributions[:, classes] = found
        return distributions

    def classes(self, data: Instances, device: Device = None) -> Ints:
        classes: Ints = np.take(self._description.classes, self.scores(data, device).argmax(axis=0))
        return classes

    def numbers(self, data: Instances, device: Device = None) -> Floats:
        link = self._description.link
        assert isinstance(link, Number)
        return link.numbers(self.scores(data, device)) * exposures(data, link.exposure)

    def scores(self, data: Instances, device: Device = None) -> Floats:
        if isinstance(model := self._description.scores, Tree):
            return _tree_scores(model, data)
        scores = self._on_device(model, data, device) if len(data) >= LEAST_ROWS else None
        if scores is None:
            with one_blas_thread():
                scores = model.scores_of(data)
        return rounded(scores, getattr(self._description.link, "resolution", resolution_of(model)))

    def _on_device(self, model: Sum, data: Instances, device: Device) -> Floats | None:
        if self._buffers is None or _is_forked:
            return None
        self._products += len(data) * engine.products(self._buffers)
        try:
            if context := _context(device, self._products):
                columns = device_columns(model, data)
                is_additive = len(model.terms) > len(model.views)
                return engine.scores(context, self._buffers, is_additive, columns)
        except ClcentroidError as error:
            _contexts[device, thread_count()] = None
            named = os.environ.get("CLCENTROID_DEVICE") if device is None else device
            if named not in (None, "", "auto"):
                log.warning("predicting without a device: %s", error)
        return None

    @cached_property
    def _buffers(self) -> engine.Buffers | None:
        model = self._description.scores
        assert isinstance(model, Sum)
        return device_buffers(model) if _suits_the_kernel(model) else None


def _tree_scores(tree: Tree, data: Instances) -> Floats:
    """All rows go down a level at a time, each as one or more weighted parts."""
    tested, first_children = tree.tested, tree.first_children
    columns = np.empty((len(tested), len(data)))
    for column, index in zip(columns, tested, strict=True):
        column[:] = as_floats(data.columns[index]) if index >= 0 else np.nan
    places = np.searchsorted(tested, tree.attributes_tested)
    is_label = np.array([one.is_nominal for one in tree.testable(data)])[tree.attributes_tested]
    rows, nodes, weights = np.arange(len(data)), np.zeros(len(data), int), np.ones(len(data))
    scores = np.zeros((len(data), tree.count))
    while True:
        if (is_leaf := tree.child_counts[nodes] == 0).any():
            reached = weights[is_leaf, None] * tree.scores[nodes[is_leaf]]
            np.add.at(scores, rows[is_leaf], reached)
            rows, nodes, weights = rows[~is_leaf], nodes[~is_leaf], weights[~is_leaf]
        if not len(rows):
            return scores.T
        values, limits = columns[places[nodes], rows], tree.values[nodes]
        if tree.bases:  # each is asked only about the rows that come to it
            asked = tree.attributes_tested[nodes]
            for index in np.unique(asked[asked < 0]):
                values[asked == index] = _answers(tree.bases[index], data, rows[asked == index])
        by_label = np.where(limits < 0, values, values != limits)
        branches = np.where(is_label[nodes], by_label, values > limits)
        if (is_missing := np.isnan(values)).any():
            parts, turns = members(np.where(is_missing, tree.child_counts[nodes], 1))
            is_missing, rows = is_missing[parts], rows[parts]
            branches = np.where(is_missing, turns, branches[parts])
            nodes = first_children[nodes[parts]] + branches.astype(np.intp)
            weights = weights[parts] * np.where(is_missing, tree.shares[nodes], 1)
            rows, nodes, weights = rows[weights > 0], nodes[weights > 0], weights[weights > 0]
        else:
            nodes = first_children[nodes] + branches.astype(np.intp)


def _answers(base: Description, data: Instances, rows: Ints) -> Ints:
    model, is_all = base.scores, 2 * len(rows) > len(data)  # then a copy is not worth making
    part = data if is_all else data[rows]
    with one_blas_thread():
        scores = model.scores_of(part) if isinstance(model, Sum) else _tree_scores(model, part)
    return base.answers(scores)[rows if is_all else slice(None)]


def resolution_of(model: Sum) -> float:
    """Only `cooperative` is ever worked out on a device, and a constant stays exact."""
    has_closeness = any(isinstance(term, Closeness) for term in model.terms)
    return RESOLUTION if (model.inputs and has_closeness) or _suits_the_kernel(model) else 0


def _suits_the_kernel(model: Sum) -> bool:
    """Dense inputs without limits, then any `Closeness`, then at most an additive term."""
    views = [term for term in model.terms[: len(model.views)] if isinstance(term, Closeness)]
    curves = [one for one in model.inputs if isinstance(one, Curve)]
    return (
        bool(model.inputs and not model.sparse)
        and len(views) == len(model.views)
        and model.table.shape[1] - sum(view.width for view in views) in (0, model.count)
        and np.can_cast(model.table.dtype, np.float32)
        and not any(one.limits or one.missing is not None for one in curves)
    )


def device_columns(model: Sum, data: Instances) -> list[Column]:
    parts = [part_of(data.columns[index], part) for index, part in model.date_parts]
    return [*(data.columns[index] for index in model.attributes), *parts]


def device_buffers(model: Sum) -> engine.Buffers:
    kinds, bounds, places = zip(*map(_kernel_input, model.inputs), strict=True)
    end = model.attributes[-1] + 1
    given = [*model.attributes, *range(end, end + len(model.date_parts))]
    columns = np.searchsorted(given, [one.attribute for one in model.unfolded(end).inputs])
    fields: list[Any] = [kinds, columns, model.starts[:-1]]
    for arrays in bounds, places:
        fields += [offsets(sizes := list(map(len, arrays))), sizes]
    return engine.Buffers(
        inputs=np.column_stack(fields).astype(np.uint32),
        bounds=np.concatenate(bounds, dtype=np.float64),
        places=np.concatenate(places, dtype=np.float64),
        table=engine.in_strips(model.table),
        ranks=np.array([view.width for view in model.views], np.uint32),
        gains=np.array([view.gain for view in model.views], np.float64),
        class_sizes=np.array([np.bincount(view.owners) for view in model.views], np.uint32),
        prototypes=engine.coefficients([view.prototypes for view in model.views]),
        biases=model.biases.astype(np.float64),
    )


def _kernel_input(one: Input) -> tuple[int, Floats, Floats]:
    if isinstance(one, Curve):
        return engine.CURVE, one.knots / 2, np.empty(0)
    if one.edges is None:
        return engine.LABELS, np.empty(0), one.positions
    return engine.INTERVALS, one.edges, one.positions


def _context(wanted: Device, products: int) -> "Context | None":
    """A device that has been opened stays open, for all models."""
    is_started = "clcentroid.opencl.runtime.selection" in sys.modules
    key, cost = (wanted, thread_count()), _OPENING_PRODUCTS if is_started else _STARTING_PRODUCTS
    with _lock:
        if products >= cost and key not in _contexts:
            if not (is_started or _drivers_load()):
                raise ClcentroidError("OpenCL does not start; `clcentroid devices` says more")
            from clcentroid.opencl.runtime.selection import open_for_scoring

            _contexts[key] = open_for_scoring(wanted)
        return _contexts.get(key)


@cache
def _drivers_load() -> bool:
    """Asks a child process, because a driver can abort or hang as it loads."""
    try:
        subprocess.run(
            [sys.executable, "-P", "-c", _LISTING],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LISTING_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def _after_fork() -> None:
    global _is_forked
    _is_forked = _is_forked or _lock.locked() or "pyopencl" in sys.modules


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
