"""A model's scores for a table: on a device if the batch is large, and otherwise by NumPy."""

from functools import cached_property

import numpy as np

from clcentroid.arrays import Floats
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError
from clcentroid.models.cooperative.encoding.inputs import Curve, Input
from clcentroid.models.cooperative.prediction.views import Model
from clcentroid.opencl.scoring import choice, problem
from clcentroid.scoring.blas import one_blas_thread

# The two ways differ by about 1e-14. Rounded to this, their scores are all but always the same.
RESOLUTION = 2.0**-24
_FEW_BATCHES = 2


class Scoring:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._large_batches = 0

    def scores_of(self, data: Instances, device: str | int | None) -> Floats:
        """`Model.scores_of`, rounded."""
        scores = self._on_device(data, device) if len(data) >= choice.LEAST_ROWS else None
        if scores is None:
            with one_blas_thread():
                scores = self.model.scores_of(data)
        if self.model.inputs:  # a constant stays exact
            scores /= RESOLUTION
            np.rint(scores, out=scores)
            scores *= RESOLUTION
        return scores

    def _on_device(self, data: Instances, device: str | int | None) -> Floats | None:
        if (scorer := self.scorer) is None:
            return None
        self._large_batches += 1
        is_repeated = self._large_batches > _FEW_BATCHES
        if context := choice.context_for(device, len(data) * scorer.products, is_repeated):
            from clcentroid.opencl.scoring.scores import scores

            try:
                return scores(context, scorer, [data.columns[index] for index in self.attributes])
            except ClcentroidError as error:
                choice.give_up(device, error)
        return None

    @cached_property
    def attributes(self) -> dict[int, int]:
        """Those that the model uses, each with its place among them."""
        used = sorted({one.attribute for one in self.model.inputs})
        return {attribute: place for place, attribute in enumerate(used)}

    @cached_property
    def scorer(self) -> problem.Scorer | None:
        """None for a model that the kernel does not cover."""
        model = self.model
        if not (
            model.inputs
            and model.sparse is None
            and np.can_cast(model.table.dtype, np.float32)
            and all(one.slots > 1 for one in model.inputs if isinstance(one, Curve))
        ):
            return None
        inputs = [_described(one, self.attributes[one.attribute]) for one in model.inputs]
        views = [problem.View(view.prototypes, view.classes, view.gain) for view in model.views]
        return problem.Scorer(inputs, model.table, views, model.biases)


def _described(one: Input, column: int) -> problem.Input:
    if isinstance(one, Curve):
        return problem.Input(problem.CURVE, column, one.slots, one.knots, np.empty(0))
    if one.edges is None:
        return problem.Input(problem.LABELS, column, one.slots, np.empty(0), one.places)
    return problem.Input(problem.INTERVALS, column, one.slots, one.edges, one.places)
