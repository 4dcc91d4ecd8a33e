"""Particle swarms, for what has no gradient: recipes, and the user's own objective."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.models.cooperative.training.losses import Objective
from clcentroid.models.cooperative.training.options import Clock
from clcentroid.models.cooperative.training.recipes import Recipe
from clcentroid.opencl.gradient.problem import Fit
from clcentroid.opencl.pso.problem import RowSet, Search, SwarmSettings
from clcentroid.scoring.inputs import design_matrix
from clcentroid.scoring.links import Softmax

_INERTIA, _ATTRACTION = 0.6, 1.4
# A particle's coordinates run from -1 to 1, and multiply a setting by up to this much.
_FACTORS = {
    "views": 3, "prototypes": 3, "rank": 2, "spread": 2.5, "rate": 2.5, "bending": 4, "penalty": 6,
    "gain": 2,
}  # fmt: skip
_ITERATIONS_PER_ROUND = 4  # of the option swarm_iterations; a round trains a model per particle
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
    winner: Floats = best[least.argmin()]
    return winner


def search_recipes(
    leader: Recipe,
    losses_of: Callable[[Sequence[Recipe]], Floats],
    particles: int,
    iterations: int,
    seed: int,
) -> None:
    """Around the leading one. All particles of a round train in one batch."""
    numbers = count()

    def recipe_at(position: Floats) -> Recipe:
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
            name=f"particle {next(numbers)}",
            **scaled,  # type: ignore[arg-type]
        )

    def losses_at(positions: Floats) -> Floats:
        return losses_of(list(map(recipe_at, positions)))

    rounds = -(-iterations // _ITERATIONS_PER_ROUND)
    minimise(losses_at, (particles, len(_FACTORS) + 2), range(rounds), seed)


def score_offsets(
    scores: Floats,
    classes: Ints,
    weights: Floats,
    objective: Objective,
    rounds: Iterable[int],
    seed: int,
) -> Floats:
    """What to add to each class's score for the best objective on held-out rows.

    Half of a row counts for its actual class, and half by the model's probabilities, as the actual
    classes alone would let the swarm chase their noise.
    """
    size = len(scores)
    rows = np.random.default_rng(seed).permutation(len(classes))
    rows = rows[: _OFFSET_CELLS // (_OFFSET_PARTICLES * size)]
    scores, indicators = scores[:, rows].T, np.eye(size)
    unweighted = scores - np.log(objective.class_weights)  # training weighted the classes
    expected = Softmax().probabilities(unweighted.T)
    shares = (indicators[classes[rows]] + expected).T * weights[rows] / (2 * weights[rows].sum())

    def losses_at(positions: Floats) -> Floats:
        predicted = (scores + _LARGEST_OFFSET * positions[:, None]).argmax(axis=2)
        # Rounded, because the last bits would break ties differently between machines.
        return objective.losses(shares @ indicators[predicted]).round(9)

    return _LARGEST_OFFSET * minimise(losses_at, (_OFFSET_PARTICLES, size), rounds, seed)


def with_placed_prototypes(
    fit: Fit, iterations: int, device: str | int | None, clock: Clock
) -> Fit:
    """Without gradient steps, a swarm moves a single view's prototypes to the fewest errors."""
    from clcentroid.opencl.pso.swarm import Swarms
    from clcentroid.opencl.runtime.selection import open_device

    rows, counts = np.unique(fit.order, return_counts=True)
    classes = fit.rows.targets[rows].astype(np.intp)
    if fit.loss != "log" or len(np.unique(classes)) < len(fit.start.biases):
        return fit
    products = _PLACING_PARTICLES * len(rows) * fit.start.prototypes.size
    if not (iterations := clock.affordable(iterations, _PRODUCTS_PER_SECOND / products, 0)):
        return fit
    points = design_matrix(fit.rows.positions[rows], fit.rows.starts) @ fit.start.table
    reach, speed = float(np.abs(points).max()), float(points.std(axis=0).max())
    settings = SwarmSettings(
        _PLACING_PARTICLES,
        iterations,
        ring=True,
        inertia=_INERTIA,
        cognitive=_ATTRACTION,
        social=_ATTRACTION,
        velocity_min=-speed,
        velocity_max=speed,
        position_min=-reach,
        position_max=reach,
    )
    swarms = Swarms(
        open_device(device, "pso", products),
        settings,
        [RowSet(points.astype(np.float32), classes, counts.astype(np.float64))],
    )
    start = fit.start.prototypes[0].astype(np.float32)
    (found,) = swarms.run([Search(0, fit.classes.astype(np.intp), start, fit.seed)])
    # The swarm counts errors by the nearest prototype, which the scores follow at a distance.
    placed = fit.start._replace(
        table=_HARDNESS * fit.start.table,
        prototypes=_HARDNESS * found.centroids[None],
        biases=np.zeros_like(fit.start.biases),
    )
    return replace(fit, start=placed)
