"""The option `max_bytes`. If the usual model is too large, ever plainer encodings of its most
relevant attributes are tried, each with the models that fit beside it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np

from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError
from clcentroid.export.c.constants import constants
from clcentroid.models.cooperative.encoding import Granularity
from clcentroid.models.cooperative.labels import relabelled, used_header
from clcentroid.models.cooperative.training.folds import Folds, Task
from clcentroid.models.cooperative.training.recipes import SHAPES, Recipe
from clcentroid.models.cooperative.training.summarising import relevance
from clcentroid.scoring import Closeness, Description, Number, Softmax, Sum
from clcentroid.scoring.inputs import Input, locate

# Encodings, each with the number of coordinates for which its table should have room.
_LADDER = {
    Granularity(): 24,
    Granularity(knots=16, has_number_codes=False): 16,
    Granularity(knots=8, labels=32, has_number_codes=False): 12,
    Granularity(knots=3, labels=16, has_number_codes=False): 8,
    (_PLAINEST := Granularity(knots=1, labels=6, has_number_codes=False)): 4,
}
_ENCODING_SHARE = 0.7  # of the bytes, which leaves the rest for prototypes
_LEAST_RELEVANCE = 0.9  # in the attributes that fit, unless the encoding is the plainest
_NEGLIGIBLE = 0.002  # the share of the relevance that is left out in any case
_MOST_ATTRIBUTES = 2000
_CELL_BYTES = 2  # half precision
_TABLE_SHARE = 0.6  # of the bytes, the most that a view's coordinates may take in the table
_ADDITIVE_SHARE = 0.3


class _Trained(Protocol):
    @property
    def model(self) -> Sum: ...
    @property
    def loss(self) -> float: ...


Result = TypeVar("Result", bound=_Trained)


def within_size(
    usual: Result, task: Task, attempt: Callable[[Folds, Callable[[Recipe], Recipe]], Result]
) -> Result:
    """`usual` if it fits. `attempt` trains another, with recipes that a function cuts down."""
    data, options, limit = task.data, task.options, task.options.max_bytes
    if not limit or (not (model := usual.model).sparse and _size(model, task) <= limit):
        return usual
    positions = locate(model.inputs, model.sparse, data)
    shares = relevance(model, positions, task.targets, data.num_attributes, 1)
    ranked = sorted({*data.predictors} - {options.exposure}, key=lambda i: (-shares[i], i))
    count = 1 + int(np.searchsorted(shares[ranked].cumsum(), 1 - _NEGLIGIBLE))
    ranked, tried = ranked[: min(count, _MOST_ATTRIBUTES)], []
    best: Result | None = None
    for granularity, width in _LADDER.items():
        # The task's own may forbid number codes.
        plain = replace(task, attributes=ranked, granularity=min(granularity, task.granularity))
        inputs = Folds(plain, 1).whole.encoding.inputs
        budgets = {i: _Budget([one for one in inputs if one.attribute == i], task) for i in ranked}
        budgets = {index: own for index, own in budgets.items() if own.slots} or budgets
        chosen = _affordable(budgets, width, task)
        cheapest = max(budgets, key=lambda index: budgets[index].spare)
        if granularity != _PLAINEST and shares[chosen].sum() < _LEAST_RELEVANCE:
            continue
        folds = Folds(replace(plain, attributes=chosen or [cheapest]))
        budget = _Budget(folds.whole.encoding.inputs, task, folds.whole.most_rank)
        if budget.spare < 0 or (budget.bytes, budget.slots) in tried:
            continue
        tried.append((budget.bytes, budget.slots))
        found = attempt(folds, budget.cut)
        if best and found.loss >= best.loss:
            break
        best = found
        if options.clock.is_late(1):
            break
    if best is None:
        raise ClcentroidError(
            f"max_bytes is {limit:,}, too little for even one attribute and a prototype of each "
            f"class; allow at least {limit - budgets[cheapest].spare:,}"
        )
    return best


class _Budget:
    """The bytes that are left for the table and the prototypes of a model with these inputs."""

    def __init__(self, inputs: Sequence[Input], task: Task, axes: int = 4) -> None:
        """A view that starts on the axes has no more coordinates than `axes`."""
        self._axes, self._classes, options = axes, len(task.targets.prior), task.options
        self._needs_additive_term = bool(options.monotone or not options.max_centroids)
        self.slots = sum(one.lines for one in inputs)
        view = Closeness(np.empty((self._classes, 0)), np.arange(self._classes), 0.0)
        hollow = Sum.of_views(inputs, np.empty((self.slots, 0)), [view], np.zeros(self._classes))
        self.bytes = options.max_bytes - _size(hollow, task)
        least = replace(SHAPES, prototypes=self._classes, gain=min(options.max_centroids, 1))
        # Beside the smallest model.
        self.spare = self.bytes - self._taken(replace(least, is_additive=self._needs_additive_term))

    def cut(self, recipe: Recipe) -> Recipe:
        """With fewer views, coordinates and prototypes, down to 1, 4 and one for each class."""
        if recipe.on_axes:
            recipe = replace(recipe, rank=min(recipe.rank, self._axes))
        while self._taken(recipe) > self.bytes:
            additive, is_least = self._taken(replace(recipe, gain=0)), recipe.size == self._classes
            is_wide = _CELL_BYTES * recipe.rank * self.slots / _TABLE_SHARE > self.bytes - additive
            is_costly = additive > _ADDITIVE_SHARE * self.bytes or (is_least and recipe.rank == 4)
            if is_costly and additive and not self._needs_additive_term:
                recipe = replace(recipe, is_additive=False)
            elif recipe.views > 1:
                recipe = replace(recipe, views=recipe.views - 1)
            elif recipe.rank > 4 and (is_wide or is_least):
                recipe = replace(recipe, rank=recipe.rank - 4)
            else:
                recipe = replace(recipe, prototypes=recipe.prototypes - 1)
        return recipe

    def _taken(self, recipe: Recipe) -> int:
        """A term also has its gain, and the number of each class's prototypes."""
        additive = self._classes * (_CELL_BYTES * self.slots + 2)
        view = _CELL_BYTES * recipe.rank * (self.slots + recipe.prototypes) + 8 + 2 * self._classes
        return additive * recipe.is_additive + recipe.views * view * bool(recipe.gain)


def _affordable(budgets: dict[int, _Budget], width: int, task: Task) -> list[int]:
    """The first attributes that fit with a table of this width, but for any that is too large."""
    empty, chosen = _Budget([], task), []
    left = min(_ENCODING_SHARE * empty.bytes, empty.spare)
    width += len(task.targets.prior) * bool(task.options.monotone)
    for index, own in budgets.items():
        if (cost := empty.bytes - own.bytes + _CELL_BYTES * width * own.slots) <= left:
            left -= cost
            chosen.append(index)
    return chosen


def _size(model: Sum, task: Task) -> int:
    """Of the constants in its C export, at most."""
    data = task.data
    labels = np.unique(data.classes) if task.targets.loss == "log" else None
    # The model of a number's errors may keep labels that this one does not use.
    pairs = zip(data.attributes, used_header([model], data, {}).attributes, strict=True)
    attributes = [
        own if used.other is None or own.other else replace(used, values=(*own.values, used.other))
        for own, used in pairs
    ]
    header = Instances(attributes, class_index=data.class_index)
    scores = relabelled(model, data, header).simplified()
    link = Number() if labels is None else Softmax()
    arrays = constants(Description(header, scores, link, labels, is_compact=True))
    # These are not final yet, so they may need the widest type.
    widened = [arrays.pop(name) for name in ("biases", "scaling") if name in arrays]
    return sum(own.nbytes for own in arrays.values()) + sum(8 * own.size for own in widened)
