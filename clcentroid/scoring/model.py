"""A trained model as one value: the steps from a row's raw attributes to its prediction.

A `Sum` or a `Tree` gives a few scores, and a link turns them into probabilities or a number. In a
`Sum`, each input gives a position among its own lines of a table. The lines at those positions add
up to a point, and each term turns some of the point's coordinates into scores.

The methods define what the steps mean. Points and scores have a column for each row. The
ONNX export calls `scores_at` on a stand-in for an array, so a term uses only what that offers.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clcentroid.arrays import Floats, Ints, members, offsets
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.table.instances import Instances
from clcentroid.scoring.dates import WHOLE, Source
from clcentroid.scoring.inputs import (
    ABSENT,
    Curve,
    Input,
    Positions,
    SparseInputs,
    design_matrix,
    line_starts,
    locate,
)
from clcentroid.scoring.links import Link, Number
from clcentroid.threads import side_by_side

_CELLS_AT_ONCE = 1 << 17  # few enough to stay in the cache
_ROWS_AT_ONCE = 1 << 14
_TIE = 1e-10  # times 1 + a score's size: far above rounding, and far below any real lead


@dataclass(frozen=True)
class Largest:
    """Each score is the largest of its coordinates, or its only one."""

    owners: Ints  # the score of each coordinate

    @property
    def width(self) -> int:
        return len(self.owners)

    def scores(self, points: Floats) -> Floats:
        is_additive = len(self._firsts) == len(self.owners)
        return points if is_additive else np.maximum.reduceat(points, self._firsts)

    @cached_property
    def _firsts(self) -> Ints:
        return offsets(np.bincount(self.owners))


@dataclass(frozen=True)
class Prototypes:
    """A view: a space of its own, with prototypes in it."""

    prototypes: Floats  # prototypes × coordinates
    owners: Ints  # the score of each prototype
    gain: float = 1.0

    @property
    def width(self) -> int:
        return int(self.prototypes.shape[1])

    def distances(self, points: Floats) -> Floats:
        """Squared: prototypes × rows."""
        distances: Floats = self._slopes @ points
        distances += (self._slopes**2).sum(axis=1, keepdims=True) / 4
        distances += np.einsum("ir,ir->r", points, points)
        return distances

    def nearest(self, points: Floats, owners: Ints | None = None) -> tuple[Ints, Floats]:
        """Each row's nearest prototype, or that of a given score, and the squared distance."""
        distances = self.distances(points)
        if owners is not None:
            distances[self.owners[:, None] != owners] = np.inf
        return distances.argmin(axis=0), distances.min(axis=0).clip(min=0)

    @cached_property
    def members(self) -> Floats:
        """Scores × prototypes: 1 for a score's own."""
        return np.equal.outer(np.arange(self.owners[-1] + 1), self.owners) * 1.0

    @cached_property
    def _slopes(self) -> Floats:
        return -2 * self.prototypes.astype(np.float64)


class Nearest(Prototypes):
    """Each score is -gain times the squared distance to the nearest of its prototypes."""

    def scores(self, points: Floats) -> Floats:
        least = np.minimum.reduceat(self.distances(points), offsets(np.bincount(self.owners)))
        return -self.gain * np.maximum(least, 0)


class Closeness(Prototypes):
    """Each score is gain times the logarithm of its prototypes' total closeness.

    At a squared distance d, that is (8 / (8 + d)) ** 8, with d at most `FARTHEST`.
    """

    FARTHEST = 2040

    def closeness(self, points: Floats) -> Floats:
        shifted = self.distances(points)
        shifted += 8
        closeness = np.divide(8, np.minimum(shifted, 8 + self.FARTHEST, out=shifted), out=shifted)
        for _ in range(3):
            closeness *= closeness
        return closeness

    def scores(self, points: Floats) -> Floats:
        return self.gain * np.log(self.members @ self.closeness(points))


View = Nearest | Closeness
Term = Largest | View


@dataclass(frozen=True)
class Sum:
    """The biases plus the terms' scores. A term's owners are sorted, and include every score."""

    inputs: Sequence[Input]
    table: Floats  # the inputs' lines, in order × the terms' coordinates, in order
    terms: Sequence[Term]
    biases: Floats
    sparse: SparseInputs | None = None  # whose lines follow those of `inputs`

    @staticmethod
    def of_views(
        inputs: Sequence[Input],
        table: Floats,
        views: Sequence[View],
        biases: Floats,
        sparse: SparseInputs | None = None,
    ) -> "Sum":
        return Sum(inputs, table, [], biases, sparse).with_views(views, table)

    @staticmethod
    def constant(scores: Floats) -> "Sum":
        return Sum([], np.empty((0, 0)), [], scores)

    @property
    def count(self) -> int:
        return len(self.biases)

    @property
    def attributes(self) -> list[int]:
        return sorted({int(one.attribute) for one in self.inputs})

    @cached_property
    def date_parts(self) -> list[Source]:
        return sorted({(int(one.attribute), one.part) for one in self.inputs if one.part})

    def unfolded(self, first: int) -> "Sum":
        """For rows that have the `date_parts` as attributes of their own, from `first` on."""
        places = {source: place for place, source in enumerate(self.date_parts, first)}
        inputs = [
            replace(one, attribute=places[one.attribute, one.part], part=WHOLE) if one.part else one
            for one in self.inputs
        ]
        return replace(self, inputs=inputs) if places else self

    def renumbered(self, attributes: Mapping[int, int]) -> "Sum":
        inputs = [replace(one, attribute=attributes[one.attribute]) for one in self.inputs]
        if sparse := self.sparse:
            sparse = SparseInputs(
                np.array([attributes[i] for i in sparse.attributes]), sparse.units
            )
        return replace(self, inputs=inputs, sparse=sparse)

    @property
    def first_coordinates(self) -> list[int]:
        return [int(first) for first in offsets([term.width for term in self.terms])]

    @cached_property
    def starts(self) -> Ints:
        return line_starts(self.inputs)

    @property
    def views(self) -> list[View]:
        return [term for term in self.terms if not isinstance(term, Largest)]

    @property
    def owners(self) -> Ints:
        """The score of each prototype, view after view."""
        return np.concatenate([np.empty(0, np.intp), *(view.owners for view in self.views)])

    @property
    def first_prototypes(self) -> Ints:
        return offsets(self._view_sizes)

    @property
    def view_numbers(self) -> Ints:
        """Of each prototype."""
        return members(self._view_sizes)[0]

    def with_views(self, views: Sequence[View], table: Floats) -> "Sum":
        """Any columns of the table after those of the views are an additive term."""
        rest = table.shape[1] - sum(view.width for view in views)
        additive = [Largest(np.arange(rest))] if rest else []
        return replace(self, table=table, terms=[*views, *additive])

    def simplified(self) -> "Sum":
        """Without terms, if nothing leads to them."""
        origin = np.zeros((self.table.shape[1], 1))
        return self if len(self.table) else Sum.constant(self.scores_at(origin)[:, 0])

    def positions(self, data: Instances) -> Iterator[Positions]:
        """For one block of rows after another."""
        for first in range(0, max(len(data), 1), _ROWS_AT_ONCE):
            yield locate(self.inputs, self.sparse, data[first : first + _ROWS_AT_ONCE])

    def points(self, positions: Positions) -> Iterator[Floats]:
        """For one block of rows after another."""
        widest = max([1, len(self.inputs), *(len(term.owners) for term in self.terms)])
        step = max(_CELLS_AT_ONCE // widest, 64)
        for first in range(0, max(len(positions), 1), step):
            some = positions[first : first + step]
            if self._is_linear:  # as a swarm's is, which then needs no sparse matrix
                lows, highs = self._doubles[::2], self._doubles[1::2]
                yield (highs - lows).T @ some.dense.T + lows.sum(axis=0)[:, None]
            else:
                yield np.ascontiguousarray((some.design(self.starts) @ self._doubles).T)

    def part(self, attribute: int, positions: Positions) -> Floats:
        """What a dense attribute adds to the points. In an additive term, that is its shape."""
        own = [number for number, one in enumerate(self.inputs) if one.attribute == attribute]
        lines = np.vstack([self._doubles[self.starts[n] : self.starts[n + 1]] for n in own])
        design = design_matrix(positions.dense[:, own], line_starts([self.inputs[n] for n in own]))
        part: Floats = (design @ lines).T
        return part

    def by_input(self, table: Any) -> Iterator[tuple[Input, Any]]:
        """Each with its lines."""
        return zip(self.inputs, np.split(table, self.starts[1:]), strict=False)

    def by_term(self, points: Any) -> Iterator[tuple[Term, Any]]:
        """Each with its coordinates."""
        first = 0
        for term in self.terms:
            yield term, points[first : (first := first + term.width)]

    def by_view(self, points: Floats) -> Iterator[tuple[View, Floats]]:
        return ((one, own) for one, own in self.by_term(points) if not isinstance(one, Largest))

    def scores_at(self, points: Floats) -> Floats:
        biases = self.biases[:, None].repeat(1 if self.terms else points.shape[1], axis=1)
        return sum((term.scores(own) for term, own in self.by_term(points)), biases)

    def scores(self, positions: Positions) -> Floats:
        return np.hstack([self.scores_at(points) for points in self.points(positions)])

    def scores_of(self, data: Instances) -> Floats:
        def of_block(first: int) -> Floats:
            return self.scores(next(self.positions(data[first : first + _ROWS_AT_ONCE])))

        firsts = range(0, max(len(data), 1), _ROWS_AT_ONCE)
        return np.hstack(list(side_by_side(of_block, firsts, _CELLS_AT_ONCE)))

    @property
    def _view_sizes(self) -> Ints:
        return np.array([len(view.owners) for view in self.views], np.intp)

    @cached_property
    def _is_linear(self) -> bool:
        curves = [one for one in self.inputs if isinstance(one, Curve) and one.lines == 2]
        return 0 < len(self.table) == 2 * sum(one.missing not in (None, ABSENT) for one in curves)

    @cached_property
    def _doubles(self) -> Floats:
        return self.table.astype(np.float64)


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered level by level from the root, so a node's children are consecutive.

    A number goes to the first of two children if it is at most the node's value. A label goes to
    the first of two if its index is the node's value or, where that is -1, to the child of its
    index. A missing value goes to all children, in their shares.

    A negative attribute is the label that one of `bases` answers: -1 is that of the last.
    """

    child_counts: Ints  # 0 for a leaf
    attributes_tested: Ints
    values: Floats
    shares: Floats  # of each node, in its parent
    scores: Floats  # nodes × scores; only those of leaves count
    bases: Sequence["Description"] = ()  # with the header of the tree's own description

    RELATIONS = "<=", ">", "=", "<>"

    @property
    def count(self) -> int:
        return int(self.scores.shape[1])

    @property
    def tested(self) -> list[int]:
        return sorted(set(self.attributes_tested[self.child_counts > 0].tolist()))

    @property
    def attributes(self) -> list[int]:
        """Those of a row that it reads, also through its bases."""
        through = (index for base in self.bases for index in base.scores.attributes)
        return sorted({index for index in self.tested if index >= 0}.union(through))

    def testable(self, header: Instances) -> list[Attribute]:
        """What `attributes_tested` points into."""
        return [*header.attributes, *[header.class_attribute] * len(self.bases)]

    def renumbered(self, attributes: Mapping[int, int], header: Instances) -> "Tree":
        tested = np.array([attributes.get(index, index) for index in self.attributes_tested])
        return replace(self, attributes_tested=tested, bases=[b.over(header) for b in self.bases])

    @property
    def first_children(self) -> Ints:
        return 1 + offsets(self.child_counts)

    @property
    def parents(self) -> Ints:
        """The root is its own parent."""
        return np.append(0, np.repeat(np.arange(len(self.child_counts)), self.child_counts))

    @property
    def levels(self) -> list[range]:
        levels = [range(1)]
        while count := int(self.child_counts[levels[-1]].sum()):
            levels.append(range(levels[-1].stop, levels[-1].stop + count))
        return levels

    def branches(self, header: Instances) -> tuple[Ints, Floats]:
        """What sends a known value on to each node: one of `RELATIONS`, to a number."""
        parents = self.parents
        is_nominal = np.array([attribute.is_nominal for attribute in self.testable(header)])
        is_label, values = is_nominal[self.attributes_tested[parents]], self.values[parents]
        places = np.arange(len(parents)) - self.first_children[parents]
        is_each = is_label & (values < 0)
        return np.where(is_each, 2, 2 * is_label + places), np.where(is_each, places, values) * 1.0


@dataclass(frozen=True)
class Description:
    """Attributes are given by their indices in `header`."""

    header: Instances
    scores: Sum | Tree
    link: Link
    labels: Ints | None = None  # the class of each score, rising, unless every class has one
    is_compact: bool = False  # whether the C export should rather be small than fast
    spread: "Description | None" = None  # of the same attributes; the class has the prediction
    quantiles: Sequence[tuple[str, float]] = ()  # a name, and how many spreads to add for it

    @property
    def classes(self) -> list[int]:
        """Of each score."""
        given = range(self.scores.count) if self.labels is None else self.labels
        return [int(label) for label in given]

    @property
    def attributes(self) -> list[int]:
        """Those that any result depends on."""
        used = [*self.scores.attributes, self.exposure, *(self.spread or self).scores.attributes]
        return sorted({*self.header.predictors}.intersection(used))

    @property
    def exposure(self) -> int | None:
        return self.link.exposure if isinstance(self.link, Number) else None

    def answers(self, scores: Floats) -> Ints:
        """As the base of a tree: the first class that ties with the best."""
        is_tied = scores >= least_tied(scores.max(axis=0))
        answers: Ints = np.take(self.classes, is_tied.argmax(axis=0))
        return answers

    def over(self, header: Instances) -> "Description":
        """The same model, under a header that has its attributes among others."""
        places = {name: place for place, name in enumerate(header.attribute_names())}
        own, names = self.scores, self.header.attribute_names()
        new = {index: places[name] for index, name in enumerate(names)}
        scores = own.renumbered(new) if isinstance(own, Sum) else own.renumbered(new, header)
        return replace(self, header=header, scores=scores)


def least_tied(top: Any) -> Any:
    """A tree turns a base's least lead into other probabilities, so rounding must not decide."""
    return top - _TIE * (1 + abs(top))
