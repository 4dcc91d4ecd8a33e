"""Joining a blend's trained members into one model, which adds up their scores."""

from collections.abc import Sequence

import numpy as np

from clcentroid.arrays import members
from clcentroid.classifiers.cooperative.encoding.sparse import SparseInputs
from clcentroid.classifiers.cooperative.prediction.views import Model, View
from clcentroid.classifiers.cooperative.training.initialisation import Fold
from clcentroid.classifiers.cooperative.training.selection import Blend
from clcentroid.device.gradient.problem import Parameters

_LARGEST_HALF = 6e4  # that half precision holds


def assembled(
    blend: Blend, trained: Sequence[Parameters], fold: Fold, sparse: SparseInputs | None
) -> Model:
    prior = fold.targets.prior
    views, tables, additive, biases = [], [], [], prior.copy()
    for (candidate, share), own in zip(blend.weights.items(), trained, strict=True):
        settings, weight = candidate.settings, share * candidate.result.sharpness
        classes, gain = members(fold.allotted(settings.prototypes))[0], weight * settings.view_gain
        views += [View(places.astype(np.float16), classes, gain) for places in own.prototypes]
        coordinates, terms = np.hsplit(own.table, [own.prototypes[:, 0].size])
        tables.append(coordinates)
        additive += [weight * terms] * settings.is_additive
        biases += weight * (own.biases - prior)
    table = np.hstack(tables + [np.sum(additive, axis=0)] * bool(additive))
    table = table.clip(-_LARGEST_HALF, _LARGEST_HALF).astype(np.float16)
    return Model(fold.encoding.inputs, table, views, biases, sparse)
