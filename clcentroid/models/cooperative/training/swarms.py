"""Particle swarms, for what has no gradient: recipes, and the user's own objective."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed
from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.recipes import Recipe
from clcentroid.opencl.gradient.problem import Fit, Parameters
from clcentroid.opencl.pso.problem import RowSet, Search, SwarmSettings
from clcentroid.scoring.inputs import design_matrix
from clcentroid.scoring.links import Softmax

# The power of a class's rarity by which its errors count. Rare classes weigh as much as common
# ones in F1's recall, but not in its precision.
_POWERS = {"accuracy": 0, "balanced-accuracy": 1, "macro-f1": 0.5, "cost": 0}
OBJECTIVES = tuple(_POWERS)

_INERTIA, _ATTRACTION = 0.6, 1.4
# A particle's coordinates run from -1 to 1, and multiply a setting by up to this much.
_FACTORS = {
    "views": 3, "prototypes": 3, "rank": 2, "spread": 2.5, "rate": 2.5, "bending": 4, "penalty": 6,
    "gain": 2,
}  # fmt: skip
RECIPE_COORDINATES = len(_FACTORS) + 2  # the last two add to the dropouts
_HARDNESS = 4.0
_PLACING_PARTICLES = 500
_PRODUCTS_PER_SECOND = 4e9  # of the time limit, for one of the many fits
_OFFSET_PARTICLES = 24
_LARGEST_OFFSET = 2.0
_OFFSET_CELLS = 1 << 23  # particles × classes × rows


def minimise(
    losses_at: Callable[[Floats], Floats], shape: tuple[int, int], rounds: Iterable[int], seed: int
) -> Floats:
    """The best position found in [-1, 1]. Particle 0 starts at the origin, and wins ties."""
    random = np.random.default_rng(seed)
    position, velocity = random.uniform(-1, 1, shape), random.uniform(-0.3, 0.3, shape)
    position[0] = 0
    best, least = position.copy(), np.full(len(position), np.inf)
    for _ in rounds:
        losses = losses_at(position)
        best[losses < least], least = position[losses < least], np.minimum(losses, least)
        own, social = _ATTRACTION * random.random((2, *shape))
        velocity = _INERTIA * velocity + own * (best - position)
        velocity += social * (best[least.argmin()] - position)
        position = (position + velocity).clip(-1, 1)
    return np.asarray(best[least.argmin()])


def recipe_at(leader: Recipe, number: int, position: Floats) -> Recipe:
    """The leader's is at the origin."""
    scaled = {
        name: float(f"{getattr(leader, name) * factor**power:.2g}")
        for (name, factor), power in zip(_FACTORS.items(), position, strict=False)
    }
    return replace(
        leader,
        views=max(round(scaled.pop("views")), 1),
        prototypes=round(scaled.pop("prototypes")),
        rank=4 * int(np.clip(round(scaled.pop("rank") / 4), 1, 8)),
        input_dropout=round(max(float(leader.input_dropout + 0.12 * position[-2]), 0), 2),
        view_dropout=round(max(float(leader.view_dropout + 0.2 * position[-1]), 0), 2),
        name=f"particle {number}",
        **scaled,  # type: ignore[arg-type]
    )


class Objective:
    """`priors` are the shares of the weight of the classes `labels`, which occur in training."""

    def __init__(self, name: str, priors: Floats, costs: Floats | None, labels: Ints) -> None:
        errors = 1 - np.eye(len(priors))
        own = errors / priors[:, None] ** _POWERS[name]
        own = own if costs is None else costs[np.ix_(labels, labels)]
        own = own - own.min(axis=1, keepdims=True)
        stakes = (own * errors).sum(axis=1) / max(len(priors) - 1, 1)
        stakes = np.maximum(stakes, 1e-3 * stakes.max() or 1)
        self._name, self._labels, self._costs = name, labels, own / (stakes @ priors)
        self.class_weights: Floats = stakes / (stakes @ priors)  # for the smooth loss

    def offsets(self, scores: Floats, held_out: Instances, options: Options) -> Floats:
        """What to add to each class's score for the best objective on these rows.

        Half of a row counts for its actual class, and half by the model's probabilities, as the
        actual classes alone would let the swarm chase their noise.
        """
        size, seed = len(scores), child_seed(options.seed, "objective")
        rows = np.random.default_rng(seed).permutation(len(held_out))
        rows = rows[: _OFFSET_CELLS // (_OFFSET_PARTICLES * size)]
        scores, weights, indicators = scores[:, rows].T, held_out.weights[rows], np.eye(size)
        actual = indicators[np.searchsorted(self._labels, held_out.classes[rows])]
        expected = Softmax().probabilities((scores - np.log(self.class_weights)).T)
        shares = (actual + expected).T * weights / (2 * weights.sum())

        def losses_at(positions: Floats) -> Floats:
            predicted = (scores + _LARGEST_OFFSET * positions[:, None]).argmax(axis=2)
            confusions = shares @ indicators[predicted]
            losses: Floats = (self._costs * confusions).sum(axis=(1, 2))
            if self._name == "macro-f1":
                sizes = np.maximum(confusions.sum(axis=1) + confusions.sum(axis=2), 1e-12)
                losses = 1 - np.mean(2 * confusions.diagonal(axis1=1, axis2=2) / sizes, axis=1)
            return losses.round(9)  # the last bits would break ties differently between machines

        rounds = options.clock.until_late(range(options.swarm_iterations), 1.0, least=2)
        best = minimise(losses_at, (_OFFSET_PARTICLES, size), rounds, seed)
        return (_LARGEST_OFFSET * best).round(6)


def with_placed_prototypes(fit: Fit, options: Options) -> Fit:
    """Without gradient steps, a swarm moves a single view's prototypes to the fewest errors."""
    from clcentroid.opencl.pso.swarm import Swarms

    (table, prototypes, biases), (rows, counts) = fit.start, np.unique_counts(fit.order)
    classes = fit.rows.targets[rows].astype(np.intp)
    if fit.loss != "log" or len(np.unique(classes)) < len(biases):
        return fit
    products = _PLACING_PARTICLES * len(rows) * prototypes.size
    rounds = options.clock.affordable(options.swarm_iterations, _PRODUCTS_PER_SECOND / products, 0)
    if not rounds:
        return fit
    points = design_matrix(fit.rows.positions[rows], fit.rows.starts) @ table
    reach, speed = float(np.abs(points).max()), float(points.std(axis=0).max())
    settings = SwarmSettings(
        _PLACING_PARTICLES,
        rounds,
        ring=True,
        inertia=_INERTIA,
        cognitive=_ATTRACTION,
        social=_ATTRACTION,
        velocity_min=-speed,
        velocity_max=speed,
        position_min=-reach,
        position_max=reach,
    )
    row_set = RowSet(points.astype(np.float32), classes, counts.astype(np.float64))
    search = Search(0, fit.classes.astype(np.intp), prototypes[0].astype(np.float32), fit.seed)
    (found,) = Swarms(options.opened("pso", products), settings, [row_set]).run([search])
    # The swarm counts errors by the nearest prototype, which the scores follow at a distance.
    placed = Parameters(_HARDNESS * table, _HARDNESS * found.centroids[None], np.zeros_like(biases))
    return replace(fit, start=placed)
