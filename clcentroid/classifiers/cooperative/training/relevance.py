"""Each attribute's share in what shuffling it would cost if the model's own predictions were the
truth. The true classes would flatter an attribute that is merely learned by heart.
"""

from collections.abc import Iterator

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.classifiers.cooperative.encoding.inputs import Positions, design_matrix, slot_starts
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.classifiers.cooperative.training.losses import Targets

_SHUFFLED_ROWS = (200, 2000)  # the least and the most
_SHUFFLED_CELLS = 3e6  # attributes × rows × the model's size
_MOST_ENTRIES = 200_000
_ENTRIES_AT_ONCE = 4096


def relevance(
    model: Model, positions: Positions, targets: Targets, attributes: int, detail: float
) -> Floats:
    """The rows must be in random order."""
    costs = np.zeros(attributes)
    for attribute, cost in _shuffling_costs(model, positions, targets, detail):
        costs[attribute] = cost
    if model.sparse is not None:
        costs[model.sparse.attributes] = _sparse_costs(model, positions, targets)
    shares: Floats = (costs.clip(min=0) / (costs.clip(min=0).sum() or 1)).round(6)
    return shares


def _shuffling_costs(
    model: Model, positions: Positions, targets: Targets, detail: float
) -> Iterator[tuple[int, float]]:
    used = np.array([one.attribute for one in model.inputs], np.intp)
    work = len(set(used)) * (len(model.classes) + model.table.shape[1]) + 1
    count = int(np.clip(detail * _SHUFFLED_CELLS / work, *_SHUFFLED_ROWS))
    rows: Ints = np.arange(count) % len(positions)
    others = np.random.default_rng(0).permutation(count)
    points = np.hstack(list(model.points(positions[rows])))
    scores, weights = model.scores_at(points), targets.weights[rows] / count
    for attribute in np.unique(used):
        own = np.flatnonzero(used == attribute)
        starts = slot_starts([model.inputs[number] for number in own])
        lines = np.vstack([model.table[model.starts[n] : model.starts[n + 1]] for n in own])
        design = design_matrix(positions.dense[rows[:, None], own], starts)
        part = (design @ lines.astype(np.float64)).T
        shuffled = model.scores_at(points + part[:, others] - part)
        yield attribute, float(weights @ _divergence(scores, shuffled, targets.loss))


def _sparse_costs(model: Model, positions: Positions, targets: Targets) -> Floats:
    """Shuffling takes a rare value from its row and gives it to another: about twice the cost of
    the first step alone, which is quick to work out.
    """
    assert positions.entries is not None
    count = max(int(np.searchsorted(positions.entries.indptr, _MOST_ENTRIES)) - 1, 1)
    entries, lines = positions.entries[:count].tocoo(), model.table[model.starts[-1] :]
    points = np.hstack(list(model.points(positions[:count])))
    scores, costs = model.scores_at(points), np.zeros(len(lines))
    for first in range(0, entries.nnz, _ENTRIES_AT_ONCE):
        part = slice(first, first + _ENTRIES_AT_ONCE)
        rows, slots = entries.coords[0][part], entries.coords[1][part]
        without = model.scores_at(points[:, rows] - lines[slots].T * entries.data[part])
        gaps = _divergence(scores[:, rows], without, targets.loss)
        costs += sum_by(slots, targets.weights[rows] * gaps, len(lines))
    return 2 * costs / count


def _divergence(scores: Floats, other: Floats, loss: str) -> Floats:
    if loss != "log":
        squares: Floats = (np.diff(scores - other, axis=0)[0]) ** 2
        return squares
    gaps = [s - s.max(axis=0) for s in (scores, other)]
    logs, other_logs = (gap - np.log(np.exp(gap).sum(axis=0)) for gap in gaps)
    divergence: Floats = (np.exp(logs) * (logs - other_logs)).sum(axis=0)
    return divergence
