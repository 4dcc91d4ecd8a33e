"""Recipes that train side by side on the same folds, and their weighted average."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed
from clcentroid.models.cooperative.predictor import Checked
from clcentroid.models.cooperative.training import swarms
from clcentroid.models.cooperative.training.folds import Folds
from clcentroid.models.cooperative.training.initialisation import Fold
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.recipes import Recipe
from clcentroid.models.cooperative.training.targets import Targets
from clcentroid.opencl.gradient.problem import ABSENT, Checkpoint, Fit, Rows
from clcentroid.threads import side_by_side

# These count steps of the usual width.
_CHECKPOINTS = [10 * 1.5**power for power in range(40)]
_SETTLED = 250  # after which one checkpoint without gain ends a fit; before, it takes two
_LEAST_STEPS = 100  # the loss may stand still at first

_TOLERANCE = 0.002  # a smaller share of the loss is no gain
_HOPELESS = 1.1  # times the leader's loss, even after three more gains like the last
_LEAST_PASSES = 3  # over the rows, that a member is allowed
_PICKS = 10  # that give the weights
_PICKING_CELLS = 40_000  # rows × classes
_MOST_PROTOTYPES = 1000  # of a member
_ITERATIONS_PER_ROUND = 4  # of the option swarm_iterations; a round trains a model per particle
# Weights that rest on a few rare rows fit those too well, and would expect too few new ones.
_RARE, _DOUBTED_ROWS = 0.01, 3
_TIME_SHARE = 0.55  # of the limit, after which members stop


@dataclass(eq=False)
class Member:
    """A recipe, as it was at the step with the least held-out loss."""

    recipe: Recipe
    most_steps: int
    steps: int = 0
    fits: list[Fit] = field(default_factory=list)  # of each fold, with that step's parameters
    scores: Floats = field(default_factory=lambda: np.empty(0))  # out of fold, and calibrated
    factor: float = 1.0  # its inverse temperature
    loss: float = np.inf
    idle: int = 0  # checkpoints since its last gain
    curve: dict[int, float] = field(default_factory=dict)  # by step, as a share of the prior's loss

    @property
    def loss_curve(self) -> list[Checked]:
        name = self.recipe.name
        return [Checked(name, step, loss, step == self.steps) for step, loss in self.curve.items()]

    def untrained(self, fold: Fold, options: Options) -> Fit:
        fit = fold.fit(self.recipe, self.most_steps)
        return fit if options.epochs else swarms.with_placed_prototypes(fit, options)


class Committee(NamedTuple):
    """Its scores are the prior's, plus a multiple of how far each member's are from those."""

    factors: dict[Member, float]  # the leader's comes first
    whole: Fold  # of all rows
    folds: Sequence[Fold]
    held_out_scores: Floats

    @property
    def leader(self) -> Member:
        return next(iter(self.factors))

    @property
    def is_refitted(self) -> bool:
        """Whether its last fold is that of all rows, which then answers alone."""
        return self.folds[-1] is self.whole

    def scores(self, rows: Rows, options: Options) -> Floats:
        """Classes × rows: the mean of the folds."""
        count, everyone = 1 if self.is_refitted else len(self.folds), np.arange(len(rows.targets))
        fits = [fit for member in self.factors for fit in member.fits[-count:]]
        found = options.scores([replace(fit, rows=rows, held_out=everyone) for fit in fits])
        factors = [factor / count for factor in self.factors.values() for _ in range(count)]
        rest = self.whole.targets.prior[:, None] * (1 - sum(factors))
        return sum(map(np.multiply, factors, found), rest)

    def additive_term(self, options: Options) -> Floats:
        """Slots × classes: the part of its scores that its members add up directly. A sparse
        attribute gets all that it does alone, as too few rows show it for a student to learn that.
        """
        rows, classes = self.whole.encoding.rows, len(self.held_out_scores)
        total = np.zeros((rows.starts[-1], classes))
        for member, factor in self.factors.items():
            for fit in member.fits if member.recipe.is_additive else ():
                total += factor / len(self.folds) * fit.start.table[:, -classes:]
        if rows.entries is not None:
            from scipy.sparse import eye_array

            count = rows.entries.shape[1]
            entries = eye_array(count + 1, count, dtype=rows.entries.dtype, format="csr")
            positions = np.full((count + 1, rows.positions.shape[1]), ABSENT, np.float32)
            alone = replace(rows, positions=positions, entries=entries, targets=np.zeros(count + 1))
            scores = self.scores(alone, options).T
            total[-count:] = scores[:-1] - scores[-1]
        return total


def trained_committee(folds: Folds, options: Options) -> Committee:
    """All recipes train on the first folds, and those that get a weight on the others too."""
    if screened := folds.screened():
        least = _best(validated(_recipes(screened)[:2], screened.each[:1], options)).loss
        if least <= _best(validated(_recipes(folds)[:2], folds.each[:1], options, least)).loss:
            folds = screened
    used = folds.racing
    members = validated(_recipes(folds), used, options)
    if options.effort.swarm_size:
        members += _proposed(_best(members), used, options)
    if later := folds.later:
        members = list(weights_of(members, held_out_targets(used)))
        used += later if completed(members, later, options) else []

    held, classes = held_out_targets(used), folds.whole.targets.classes
    weights = weights_of(members, held)
    mean = np.sum([weight * member.scores for member, weight in weights.items()], axis=0)
    factor = held.calibrated(mean)[0]
    if (rare := max(len(classes) - np.bincount(classes).max(), 1)) < _RARE * len(classes):
        factor *= float(rare / (rare + _DOUBTED_ROWS))
    factors = {member: factor * weight * member.factor for member, weight in weights.items()}
    return Committee(factors, folds.whole, used, held.tempered(mean, factor))


def validated(
    recipes: Sequence[Recipe], folds: Sequence[Fold], options: Options, leading: float = np.inf
) -> list[Member]:
    """Each recipe trains on every fold while its held-out loss falls, unless it has no hope of
    coming near the others' or a `leading` one.
    """
    steps_for, epoch, targets = folds[0].steps_for, folds[0].epoch_steps, held_out_targets(folds)
    most = max(steps_for(options.effort.most_steps), _LEAST_PASSES * epoch)
    members = [Member(recipe, round(min(options.epochs * epoch, most))) for recipe in recipes]
    fits = [member.untrained(fold, options) for member in members for fold in folds]
    places = dict(zip(members, np.arange(len(fits)).reshape(-1, len(folds)).tolist(), strict=True))
    prior = targets.prior_loss or 1

    def monitor(step: int, checkpoints: Mapping[int, Checkpoint]) -> list[int]:
        def record(member: Member) -> float:
            """Returns the loss that it may hope for."""
            scores = np.hstack([checkpoints[n].scores for n in places[member]], dtype=np.float64)
            factor, loss = targets.calibrated(scores, member.factor)
            gain, member.curve[step] = member.loss - loss, float(f"{loss / prior:.4g}")
            member.idle = 0 if gain > _TOLERANCE * loss else member.idle + 1
            if gain > 0:
                member.steps, member.factor, member.loss = step, factor, loss
                member.scores = targets.tempered(scores, factor)
                member.fits = [
                    fold.ended_at(fits[n], checkpoints[n].parameters())
                    for n, fold in zip(places[member], folds, strict=True)
                ]
            return member.loss - 3 * max(gain, 0)

        def goes_on(member: Member, hope: float) -> bool:
            if step < steps_for(_SETTLED):
                return step < steps_for(_LEAST_STEPS) or member.idle < 2
            return not member.idle and hope < _HOPELESS * min(leading, _best(members).loss)

        running = [member for member in members if places[member][0] in checkpoints]
        hopes = list(side_by_side(record, running, len(targets.values) * len(targets.prior)))
        going = (one for one, hope in zip(running, hopes, strict=True) if goes_on(one, hope))
        return [place for member in going for place in places[member]]

    checkpoints = [step for step in map(steps_for, _CHECKPOINTS) if step >= 10]
    options.train(fits, _TIME_SHARE, monitor=monitor, checkpoints=checkpoints)
    return members


def completed(members: Sequence[Member], folds: Sequence[Fold], options: Options) -> bool:
    """Train the members on further folds, for as many steps. Returns whether there was time."""
    pairs = [(member, fold) for fold in folds for member in members]
    fits = [replace(one.untrained(fold, options), steps=one.steps) for one, fold in pairs]
    trained = zip(pairs, fits, options.train(fits, _TIME_SHARE), strict=True)
    if options.clock.is_late(_TIME_SHARE):
        return False
    fits = [fold.ended_at(fit, parameters) for (_, fold), fit, parameters in trained]
    for (member, fold), fit, scores in zip(pairs, fits, options.scores(fits), strict=True):
        member.fits.append(fit)
        member.scores = np.hstack([member.scores, fold.targets.tempered(scores, member.factor)])
    return True


def weights_of(members: Sequence[Member], targets: Targets) -> dict[Member, float]:
    """Greedy selection with replacement (Caruana and others, 2004). The heaviest comes first."""
    rows = np.arange(0, len(targets.values), members[0].scores.size // _PICKING_CELLS + 1)
    targets, scores = targets[rows], [member.scores[:, rows] for member in members]
    counts, total = np.zeros(len(members)), np.zeros_like(scores[0])
    for count in range(1, _PICKS + 1):
        blends = [(total + own) / count for own in scores]
        losses = side_by_side(targets.losses, blends, total.size)
        # Rounded, because the last bits would break ties differently between machines.
        pick = np.argmin([own.sum().round(12) for own in losses])
        counts[pick] += 1
        total += scores[pick]
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return {members[number]: counts[number] / _PICKS for number in order}


def held_out(folds: Sequence[Fold]) -> Ints:
    return np.concatenate([fold.held_out for fold in folds])


def held_out_targets(folds: Sequence[Fold]) -> Targets:
    return folds[0].targets[held_out(folds)]


def _best(members: Sequence[Member]) -> Member:
    return min(members, key=lambda member: member.loss)


def _recipes(folds: Folds) -> list[Recipe]:
    effort, whole = folds.task.options.effort, folds.whole
    wanted = effort.classes if whole.targets.loss == "log" else effort.numbers
    wanted = effort.sparse if whole.encoding.sparse else wanted
    return [whole.sized(recipe, _MOST_PROTOTYPES) for recipe in wanted]


def _proposed(leader: Member, folds: list[Fold], options: Options) -> list[Member]:
    """By a swarm around the leader's recipe. All particles of a round train in one batch."""
    found: list[Member] = []

    def losses_at(positions: Floats) -> Floats:
        near = (swarms.recipe_at(leader.recipe, *one) for one in enumerate(positions, len(found)))
        recipes = [recipe.within(len(leader.scores), _MOST_PROTOTYPES) for recipe in near]
        found.extend(members := validated(recipes, folds, options, leader.loss))
        return np.array([member.loss for member in members])

    count = -(-options.swarm_iterations // _ITERATIONS_PER_ROUND)
    rounds = options.clock.until_late(range(count), _TIME_SHARE, least=0)
    shape = options.effort.swarm_size, swarms.RECIPE_COORDINATES
    swarms.minimise(losses_at, shape, rounds, child_seed(options.seed, "swarm"))
    return found
