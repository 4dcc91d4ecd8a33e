"""A trained model in the steps that exports are written from."""

import numpy as np

from clcentroid import scoring as steps
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError
from clcentroid.models.cooperative.encoding.inputs import Input, Lookup
from clcentroid.models.cooperative.prediction.predictor import Predictor
from clcentroid.models.cooperative.prediction.scoring import RESOLUTION
from clcentroid.models.cooperative.prediction.views import Model


def described(predictor: Predictor, header: Instances) -> steps.Description:
    return with_link(predictor, header, described_scores(predictor.model))


def with_link(predictor: Predictor, header: Instances, scores: steps.Sum) -> steps.Description:
    if predictor.scaling is None:
        return steps.Description(header, scores, steps.Softmax(), predictor.labels)
    resolution = RESOLUTION if scores.inputs else 0
    link = steps.Number(**predictor.scaling._asdict(), resolution=resolution)
    return steps.Description(header, scores, link)


def described_scores(model: Model) -> steps.Sum:
    if model.sparse is not None:
        raise ClcentroidError(
            f"this model takes {len(model.sparse.attributes):,} sparse attributes, "
            "which cannot be exported"
        )
    if not model.inputs:
        return steps.Sum.constant(model.scores_at(np.zeros((model.table.shape[1], 1)))[:, 0])
    return dense_scores(model)


def dense_scores(model: Model) -> steps.Sum:
    """Nothing in it leads to the lines of sparse attributes, which end its table."""
    terms: list[steps.Closeness | steps.Largest] = [
        steps.Closeness(view.prototypes, view.classes, view.gain) for view in model.views
    ]
    if model.table.shape[1] > sum(view.rank for view in model.views):
        terms.append(steps.Largest(np.arange(len(model.biases))))
    return steps.Sum(list(map(_input, model.inputs)), model.table, terms, model.biases)


def _input(one: Input) -> steps.Curve | steps.Lookup:
    if isinstance(one, Lookup):
        return steps.Lookup(one.attribute, one.slots, one.places, one.edges)
    if one.slots == 1:
        return steps.Lookup(one.attribute, 1, np.array([0.0, steps.ABSENT]), np.empty(0))
    return steps.Curve(one.attribute, one.knots)
