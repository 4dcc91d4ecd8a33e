"""The option `max_bytes`. If the usual model is too large, ever plainer encodings of its most
relevant attributes are tried, each with the models that fit beside it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError
from clcentroid.export.c.constants import constants
from clcentroid.models.cooperative.encoding import (
    CODE_FOLDS,
    Granularity,
    InputEncoder,
)
from clcentroid.models.cooperative.labels import relabelled, used_header
from clcentroid.models.cooperative.screening import coded_columns
from clcentroid.models.cooperative.training.folds import Folds, Task
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.recipes import SHAPES, Recipe
from clcentroid.models.cooperative.training.summarising import relevance
from clcentroid.models.cooperative.training.targets import Targets
from clcentroid.scoring import Description, Number, Softmax
from clcentroid.scoring.inputs import Input, Lookup, locate
from clcentroid.scoring.model import Closeness, Sum

Result = TypeVar("Result", bound=Any)

# Encodings, each with the number of coordinates for which its table should have room.
_LADDER = [
    (Granularity(), 24),
    (Granularity(knots=16, has_number_codes=False), 16),
    (Granularity(knots=8, labels=32, has_number_codes=False), 12),
    (Granularity(knots=3, labels=16, has_number_codes=False), 8),
    (Granularity(knots=1, labels=6, has_number_codes=False), 4),
]
_ENCODING_SHARE = 0.7  # of the bytes, which leaves the rest for prototypes
_LEAST_RELEVANCE = 0.9  # in the attributes that fit, unless the encoding is the plainest
_NEGLIGIBLE = 0.002  # the share of the relevance that is left out in any case
_MOST_ATTRIBUTES = 2000
_CELL_BYTES = 2  # half precision
_TABLE_SHARE = 0.6  # of the bytes, the most that a view's coordinates may take in the table
_ADDITIVE_SHARE = 0.3


@dataclass(frozen=True)
class _Budget:
    """The bytes that a model's table and prototypes may take."""

    bytes: int
    slots: int
    axes: int  # a view that starts on the axes has no more coordinates than these
    classes: int
    needs_additive_term: bool

    def taken_by(self, recipe: Recipe) -> int:
        views = recipe.views * self._view_bytes(recipe) if recipe.size else 0
        return self._additive_bytes * recipe.is_additive + views

    def fitted(self, recipe: Recipe) -> Recipe:
        """With fewer views, coordinates and prototypes, down to 1, 4 and one for each class."""
        if self.taken_by(recipe) <= self.bytes or not recipe.size:
            return recipe
        if self._additive_bytes > _ADDITIVE_SHARE * self.bytes and not self.needs_additive_term:
            recipe = replace(recipe, is_additive=False)
        left = self.bytes - self._additive_bytes * recipe.is_additive
        views = min(max(left // self._view_bytes(recipe), 1), recipe.views)
        if views * self._view_bytes(recipe) > left:
            per_coordinate = _CELL_BYTES * max(self.slots / _TABLE_SHARE, self.slots + self.classes)
            left -= self._view_overhead
            rank = min(max(int(left / per_coordinate) // 4 * 4, 4), self._rank(recipe))
            count = max(left // (_CELL_BYTES * rank) - self.slots, self.classes)
            recipe = replace(recipe, rank=rank, prototypes=min(count, recipe.prototypes))
        return replace(recipe, views=views)

    @property
    def _additive_bytes(self) -> int:
        return self.classes * (_CELL_BYTES * self.slots + 2)

    @property
    def _view_overhead(self) -> int:
        """Its gain, and the number of each class's prototypes."""
        return 8 + 2 * self.classes

    def _view_bytes(self, recipe: Recipe) -> int:
        return (
            _CELL_BYTES * self._rank(recipe) * (self.slots + recipe.prototypes)
            + self._view_overhead
        )

    def _rank(self, recipe: Recipe) -> int:
        return min(recipe.rank, -(-self.axes // 4) * 4) if recipe.on_axes else recipe.rank


class _Plan(NamedTuple):
    granularity: Granularity
    attributes: list[int]
    budget: _Budget


def within_size(found: Any, task: Task, attempt: Callable[..., Result]) -> Result:
    """`found` if it fits. `attempt` trains another, with recipes that a function cuts down."""
    data, targets, options, usual = task.data, task.targets, task.options, found.model
    planner = _Planner(data, targets, options)
    if not options.max_bytes or (not usual.sparse and planner.size(usual) <= options.max_bytes):
        return cast(Result, found)
    best, least = None, np.inf
    positions = locate(usual.inputs, usual.sparse, data)
    shares = relevance(usual, positions, targets, data.num_attributes, 1)
    for granularity, attributes, budget in planner.plans(shares):
        while planner.is_usable(budget):
            plain = min(granularity, task.granularity)
            folds = Folds(replace(task, attributes=attributes, granularity=plain))
            result = attempt(folds, budget.fitted)
            if (excess := planner.size(result.model) - options.max_bytes) <= 0:
                break
            # An encoding, or a column's type in C, may take a little more than was planned.
            budget = replace(budget, bytes=budget.bytes - max(excess, budget.bytes // 8))
        else:
            continue
        if result.loss >= least:
            break
        best, least = result, result.loss
        if options.clock.is_late(1):
            break
    if best is None:
        raise ClcentroidError(
            f"max_bytes is {options.max_bytes:,}, too little for even one attribute and a "
            f"prototype of each class; allow at least {planner.least_bytes(shares):,}"
        )
    return best


class _Planner:
    def __init__(self, data: Instances, targets: Targets, options: Options) -> None:
        self._data, self._targets, self._options = data, targets, options
        self._classes = len(targets.prior)

    def size(self, model: Sum) -> int:
        """Of the constants in its C export, at most."""
        labels = np.unique(self._data.classes) if self._targets.loss == "log" else None
        link = Number() if labels is None else Softmax()
        # The model of a number's errors may keep labels that this one does not use.
        pairs = zip(
            self._data.attributes, used_header([model], self._data, {}).attributes, strict=True
        )
        attributes = [
            own
            if used.other is None or own.other
            else replace(used, values=(*own.values, used.other))
            for own, used in pairs
        ]
        header = Instances(attributes, class_index=self._data.class_index)
        scores = relabelled(model, self._data, header).simplified()
        arrays = constants(Description(header, scores, link, labels, is_compact=True))
        # These are not final yet, so they may need the widest type.
        widened = [arrays.pop(name) for name in ("biases", "scaling") if name in arrays]
        return sum(a.nbytes for a in arrays.values()) + sum(8 * a.size for a in widened)

    def plans(self, relevance: Floats) -> Iterator[_Plan]:
        ranked, known = self._ranked(relevance), []
        for granularity, width in _LADDER:
            inputs = self._inputs(ranked, granularity)
            chosen = self._affordable(inputs, width)
            if granularity == _LADDER[-1][0] and not chosen:
                chosen = [min(inputs, key=lambda index: self._least_size(inputs[index]))]
            elif granularity != _LADDER[-1][0] and relevance[chosen].sum() < _LEAST_RELEVANCE:
                continue
            budget = self._budget([one for index in chosen for one in inputs[index]])
            if budget not in known:
                known.append(budget)
                yield _Plan(granularity, sorted(chosen), budget)

    def is_usable(self, budget: _Budget) -> bool:
        return self._least_taken(budget) <= budget.bytes

    def least_bytes(self, relevance: Floats) -> int:
        inputs = self._inputs(self._ranked(relevance), _LADDER[-1][0])
        return min(map(self._least_size, inputs.values()))

    def _ranked(self, relevance: Floats) -> Ints:
        predictors = np.array(self._data.predictors)
        ranked = predictors[np.argsort(-relevance[predictors], kind="stable")]
        count = 1 + np.searchsorted(relevance[ranked].cumsum(), 1 - _NEGLIGIBLE)
        return ranked[: min(count, _MOST_ATTRIBUTES)]

    def _inputs(self, attributes: Ints, granularity: Granularity) -> dict[int, list[Input]]:
        """Of each attribute, in their order."""
        targets, everyone = self._targets, np.arange(len(self._data))
        encoder = InputEncoder(
            targets.signals,
            targets.weights,
            code_folds=everyone % CODE_FOLDS,
            monotone=self._options.monotone,
            granularity=granularity,
        )
        inputs: dict[int, list[Input]] = {int(index): [] for index in attributes}
        for one in encoder.encode(
            list(coded_columns(self._data, list(inputs))), targets.values
        ).inputs:
            inputs[one.attribute].append(one)
        return {index: own for index, own in inputs.items() if own} or inputs

    def _affordable(self, inputs: dict[int, list[Input]], width: int) -> list[int]:
        """The first attributes that fit, but for any that is too large."""
        fixed = self._overhead([])
        free = self._options.max_bytes - self._least_size([])
        left, chosen = min(_ENCODING_SHARE * (self._options.max_bytes - fixed), free), []
        width += self._classes * bool(self._options.monotone)
        for index, own in inputs.items():
            cost = self._overhead(own) - fixed + _CELL_BYTES * width * sum(one.lines for one in own)
            if cost <= left:
                left -= cost
                chosen.append(index)
        return chosen

    def _budget(self, inputs: list[Input]) -> _Budget:
        has_labels = [isinstance(one, Lookup) and not (one.positions % 1).any() for one in inputs]
        axes = sum(
            one.lines if is_labels and one.lines > 2 else 1
            for one, is_labels in zip(inputs, has_labels, strict=True)
        )
        is_monotone = bool(self._options.monotone)
        left, slots = self._options.max_bytes - self._overhead(inputs), sum(i.lines for i in inputs)
        return _Budget(left, slots, axes + is_monotone, self._classes, is_monotone)

    def _overhead(self, inputs: list[Input]) -> int:
        """All that a model of these inputs takes but its table and views."""
        table = np.empty((sum(one.lines for one in inputs), 0))
        view = Closeness(np.empty((self._classes, 0)), np.arange(self._classes), 0.0)
        return self.size(Sum.of_views(inputs, table, [view], np.zeros(self._classes)))

    def _least_size(self, inputs: list[Input]) -> int:
        return self._overhead(inputs) + self._least_taken(self._budget(inputs))

    def _least_taken(self, budget: _Budget) -> int:
        gain = float(bool(self._options.max_centroids))
        is_additive = budget.needs_additive_term or not gain
        return budget.taken_by(
            replace(SHAPES, prototypes=self._classes, gain=gain, is_additive=is_additive)
        )
