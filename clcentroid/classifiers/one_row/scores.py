"""One row's scores. A call of NumPy costs more than its arithmetic here, so there are few.

Nothing is written to after it has been set up, so threads may share a scorer.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.classifiers.description import Closeness, Curve, Largest, Lookup, Sum, Tree
from clcentroid.classifiers.one_row.reading import Values

Scorer = Callable[[Values], Floats]
MoreLines = Callable[[Values], list[tuple[int, float]]]  # lines of the table, with their factors


class SumScorer:
    """For the terms `Closeness` and `Largest`."""

    def __init__(self, scores: Sum, more_lines: MoreLines | None = None) -> None:
        inputs = list(zip(scores.inputs, scores.first_lines, strict=True))
        self._curves = [
            (
                one.attribute,
                first,
                (one.knots / 2).tolist(),
                one.lines - 1,
                one.missing,
                *one.bounds,
            )
            for one, first in inputs
            if isinstance(one, Curve)
        ]
        self._lookups = [
            (one.attribute, first, one.positions.tolist(), _listed(one.edges))
            for one, first in inputs
            if isinstance(one, Lookup)
        ]
        self._more_lines, self._biases = more_lines, scores.biases.astype(np.float64)
        self._table = scores.table.astype(np.float64)
        terms = list(zip(scores.terms, scores.first_coordinates, strict=True))
        views = [(term, first) for term, first in terms if isinstance(term, Closeness)]
        self._views = _Views(views, self._table.shape[1]) if views else None
        self._largest = [
            (slice(first, first + term.width), np.unique(term.owners, return_index=True)[1])
            for term, first in terms
            if isinstance(term, Largest)
        ]

    def __call__(self, values: Values) -> Floats:
        lines, factors = self._lines(values)
        point = np.dot(factors, self._table.take(lines, 0))
        scores: Floats = self._biases + self._views.scores(point) if self._views else self._biases
        for span, starts in self._largest:
            scores = scores + np.maximum.reduceat(point[span], starts)
        return scores

    def _lines(self, values: Values) -> tuple[list[int], list[float]]:
        lines: list[int] = []
        factors: list[float] = []
        for attribute, first, halves, last, missing, least, most in self._curves:
            half = values[attribute] / 2  # differences of halves cannot overflow
            if half == half:
                upper = bisect_right(halves, half, 1, last)
                low = halves[upper - 1]
                part = (half - low) / ((halves[upper] - low) or 5e-324)
                if not 0 <= part <= 1:
                    part = min(max(part + upper - 1, least), most) - (upper - 1)
            elif missing is None:
                continue
            else:
                upper = min(int(missing) + 1, last)
                part = missing - (upper - 1)
            lines += first + upper - 1, first + upper
            factors += 1 - part, part
        for attribute, first, positions, edges in self._lookups:
            value = values[attribute]
            if edges is not None:
                value = bisect_left(edges, value) if value == value else -1
            if (position := positions[value]) < 0:
                continue
            lines.append(first + (lower := int(position)))
            factors.append(1 - (part := position - lower))
            if part:
                lines.append(first + lower + 1)
                factors.append(part)
        for line, factor in self._more_lines(values) if self._more_lines else ():
            lines.append(line)
            factors.append(factor)
        return lines, factors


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


def _listed(edges: Floats | None) -> list[float] | None:
    return None if edges is None else edges.tolist()
