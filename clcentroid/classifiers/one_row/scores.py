"""One row's scores. A call of NumPy costs more than its arithmetic here, so there are few.

Nothing is written to after it has been set up, so threads may share a scorer.
"""

from collections.abc import Callable

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.description import Closeness, Largest, Sum, Tree
from clcentroid.classifiers.one_row.pieces import MoreLines, Points, Values

Scorer = Callable[[Values], Floats]


class SumScorer:
    """For the terms `Closeness` and `Largest`."""

    def __init__(self, scores: Sum, more_lines: MoreLines | None = None) -> None:
        self._points, self._biases = Points(scores, more_lines), scores.biases.astype(np.float64)
        terms = list(zip(scores.terms, scores.first_coordinates, strict=True))
        views = [(term, first) for term, first in terms if isinstance(term, Closeness)]
        self._views = _Views(views, scores.table.shape[1]) if views else None
        self._largest = [
            (slice(first, first + term.width), np.unique(term.owners, return_index=True)[1])
            for term, first in terms
            if isinstance(term, Largest)
        ]

    def __call__(self, values: Values) -> Floats:
        point = self._points(values)
        scores: Floats = self._biases + self._views.scores(point) if self._views else self._biases
        for span, starts in self._largest:
            own = point[span]
            scores = scores + (own if len(own) == len(starts) else np.maximum.reduceat(own, starts))
        return scores


class _Views:
    """All `Closeness` terms at once."""

    def __init__(self, views: list[tuple[Closeness, int]], width: int) -> None:
        blocks, spans = [], np.zeros((len(views), width))
        for number, (view, first) in enumerate(views):
            spans[number, first : first + view.width] = 1
            blocks.append(np.zeros((len(view.owners), width + len(views) + 1)))
            blocks[-1][:, first : first + view.width] = -2 * (own := view.prototypes.astype(float))
            blocks[-1][:, width + number] = 1
            blocks[-1][:, -1] = (own**2).sum(axis=1) + 8
        # Times a point, the squares of its lengths in the views, and 1, this gives 1 + d / 8.
        self._spans, self._slopes, self._one = spans, np.vstack(blocks) / 8, np.ones(1)
        self._farthest = np.full(len(self._slopes), 1 + Closeness.FARTHEST / 8)
        self._starts = np.flatnonzero(
            np.concatenate([np.diff(view.owners, prepend=-1) for view, _ in views])
        )
        self._gains = np.array([view.gain for view, _ in views])

    def scores(self, point: Floats) -> Floats:
        far = self._slopes.dot(np.concatenate((point, self._spans.dot(point * point), self._one)))
        np.minimum(far, self._farthest, out=far)
        far *= far
        far *= far
        far *= far
        totals = np.log(np.add.reduceat(np.reciprocal(far, out=far), self._starts))
        scores: Floats = self._gains.dot(totals.reshape(len(self._gains), -1))
        return scores


class TreeScorer:
    def __init__(self, tree: Tree, is_nominal: list[bool]) -> None:
        fields = tree.child_counts, tree.first_children, tree.attributes_tested, tree.values
        self._nodes = list(zip(*(field.tolist() for field in fields), strict=True))
        self._shares, self._scores, self._is_nominal = tree.shares.tolist(), tree.scores, is_nominal

    def __call__(self, values: Values) -> Floats:
        reached, leaves = [(0, 1.0)], []
        for node, weight in reached:  # which grows on the way
            count, first, attribute, limit = self._nodes[node]
            if not count:
                leaves.append(weight * self._scores[node])
                continue
            value, is_nominal = values[attribute], self._is_nominal[attribute]
            if value < 0 if is_nominal else value != value:
                reached += [(n, weight * self._shares[n]) for n in range(first, first + count)]
            elif is_nominal:
                reached.append((first + (value if limit < 0 else value != limit), weight))
            else:
                reached.append((first + (value > limit), weight))
        scores: Floats = sum(leaves[1:], leaves[0])
        return scores
