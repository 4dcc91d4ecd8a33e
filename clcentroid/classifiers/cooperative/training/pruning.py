"""Dropping the prototypes that attract no row, as far as the loss allows."""

import numpy as np

from clcentroid.arrays import Mask
from clcentroid.classifiers.cooperative.encoding.inputs import Positions
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.classifiers.cooperative.training.losses import Targets

_ROWS = 4000
_MOST_LOSS = 1.001  # times that with all prototypes


def needed_prototypes(model: Model, is_idle: Mask, positions: Positions, targets: Targets) -> Mask:
    """An idle prototype still adds to its class's score, so they go one by one, the faintest first.

    A class keeps one in every view. The rows must be in random order.
    """
    targets = targets[np.arange(len(positions))[:_ROWS]]
    points = np.hstack(list(model.points(positions[:_ROWS])))
    closeness = np.vstack([view.closeness(own) for view, own in model.by_view(points)])
    scores, classes, views = model.scores_at(points), model.classes, model.view_numbers
    groups, bound = views * len(scores) + classes, _MOST_LOSS * targets.losses(scores).sum()
    masses = np.add.reduceat(closeness, np.unique(groups, return_index=True)[1])
    idle, is_needed = np.flatnonzero(is_idle), np.ones(len(classes), bool)
    shares = (closeness[idle] / masses[groups[idle]]).mean(axis=1).round(9)
    for number in idle[np.argsort(shares, kind="stable")]:
        group, trial = groups[number], scores.copy()
        others = is_needed & (groups == group) & (np.arange(len(groups)) != number)
        if not others.any():
            continue
        mass = closeness[others].sum(axis=0)
        trial[classes[number]] += model.views[views[number]].gain * np.log(mass / masses[group])
        if targets.losses(trial).sum() <= bound:
            is_needed[number], masses[group], scores = False, mass, trial
    return is_needed
