"""The steps from a row's raw attributes to its prediction.

A `Sum` or a `Tree` gives a few scores, and a link turns them into probabilities or a number. In a
`Sum`, each input gives a position among its own lines of a table. The lines at those positions add
up to a point, and each term turns some of the point's coordinates into scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from clcentroid.arrays import Floats, Ints, offsets
from clcentroid.data.table.instances import Instances

ABSENT = -1  # a lookup's position that adds no line


@dataclass(frozen=True)
class Curve:
    """A number's position among rising knots, with a line each: 1.5 is halfway from 1 to 2."""

    attribute: int
    knots: Floats
    missing: float | None = None  # a missing value's position; None adds no line
    limits: tuple[float, float] | None = None  # of the position, if it goes on past the outer knots

    @property
    def lines(self) -> int:
        return len(self.knots)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.limits or (0, self.lines - 1)


@dataclass(frozen=True)
class Lookup:
    """A position for each label or, for a number, for each interval up to and including an edge."""

    attribute: int
    lines: int
    positions: Floats  # and a last one for a missing value or an unknown label
    edges: Floats | None = None


@dataclass(frozen=True)
class Largest:
    """Each score is the largest of its coordinates, or its only one."""

    owners: Ints  # the score of each coordinate

    @property
    def width(self) -> int:
        return len(self.owners)


@dataclass(frozen=True)
class Prototypes:
    prototypes: Floats  # prototypes × coordinates
    owners: Ints  # the score of each prototype
    gain: float = 1.0

    @property
    def width(self) -> int:
        return int(self.prototypes.shape[1])


class Nearest(Prototypes):
    """Each score is -gain times the squared distance to the nearest of its prototypes."""


class Closeness(Prototypes):
    """Each score is gain times the logarithm of its prototypes' total closeness.

    At a squared distance d, that is (8 / (8 + d)) ** 8, with d at most `FARTHEST`.
    """

    FARTHEST = 2040


Input = Curve | Lookup
Term = Largest | Nearest | Closeness


@dataclass(frozen=True)
class Sum:
    """The biases plus the terms' scores. A term's owners are sorted, and include every score."""

    inputs: Sequence[Input]
    table: Floats  # the inputs' lines, in order × the terms' coordinates, in order
    terms: Sequence[Term]
    biases: Floats

    @staticmethod
    def constant(scores: Floats) -> "Sum":
        return Sum([], np.empty((0, 0)), [], scores)

    @property
    def count(self) -> int:
        return len(self.biases)

    @property
    def attributes(self) -> list[int]:
        return sorted({int(one.attribute) for one in self.inputs})

    @property
    def first_lines(self) -> list[int]:
        return [int(first) for first in offsets([one.lines for one in self.inputs])]

    @property
    def first_coordinates(self) -> list[int]:
        return [int(first) for first in offsets([term.width for term in self.terms])]


@dataclass(frozen=True)
class Tree:
    """Nodes are numbered level by level from the root, so a node's children are consecutive.

    A number goes to the first of two children if it is at most the node's value. A label goes to
    the first of two if its index is the node's value or, where that is -1, to the child of its
    index. A missing value goes to all children, in their shares.
    """

    child_counts: Ints  # 0 for a leaf
    attributes_tested: Ints
    values: Floats
    shares: Floats  # of each node, in its parent
    scores: Floats  # nodes × scores; only those of leaves count

    RELATIONS = "<=", ">", "=", "<>"

    @property
    def count(self) -> int:
        return int(self.scores.shape[1])

    @property
    def attributes(self) -> list[int]:
        return sorted(set(self.attributes_tested[self.child_counts > 0].tolist()))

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
        is_nominal = np.array([attribute.is_nominal for attribute in header.attributes])
        is_label, values = is_nominal[self.attributes_tested[parents]], self.values[parents]
        places = np.arange(len(parents)) - self.first_children[parents]
        is_each = is_label & (values < 0)
        return np.where(is_each, 2, 2 * is_label + places), np.where(is_each, places, values) * 1.0


@dataclass(frozen=True)
class Shares:
    """The probabilities are in proportion to the scores."""


@dataclass(frozen=True)
class Softmax:
    """The probabilities are in proportion to exp(score)."""


@dataclass(frozen=True)
class Power:
    """For negative scores: with s = (-score) ** power, or log(-score) for a power of 0, the
    probabilities are in proportion to exp(-(s - the least s) ** bend / temperature).
    """

    power: float
    bend: float
    temperature: float


@dataclass(frozen=True)
class Number:
    """offset + unit * v, where v is the only score, or the second less the first."""

    offset: float = 0.0
    unit: float = 1.0
    is_logarithmic: bool = False  # if so, exp(min(v, LARGEST_LOGARITHM)) takes the place of v
    resolution: float = 0.0  # unless 0, the scores are first rounded to multiples of it
    least: float = -inf  # a lower number is raised to it

    LARGEST_LOGARITHM = 30


Link = Shares | Softmax | Power | Number


@dataclass(frozen=True)
class Description:
    """Attributes are given by their indices in `header`."""

    header: Instances
    scores: Sum | Tree
    link: Link
    labels: Ints | None = None  # the class of each score, rising, unless every class has one
    is_compact: bool = False  # whether the C export should rather be small than fast

    @property
    def classes(self) -> list[int]:
        """Of each score."""
        given = range(self.scores.count) if self.labels is None else self.labels
        return [int(label) for label in given]
