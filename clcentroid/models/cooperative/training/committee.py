"""Recipes that train side by side on the same folds, and their weighted average."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed
from clcentroid.models.cooperative.training.folds import FoldMaker
from clcentroid.models.cooperative.training.initialisation import Fold
from clcentroid.models.cooperative.training.losses import Targets
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.recipes import Recipe
from clcentroid.models.cooperative.training.swarms import search_recipes, with_placed_prototypes
from clcentroid.opencl.gradient.problem import ABSENT, Checkpoint, Fit, Parameters, Rows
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
# Weights that rest on a few rare rows fit those too well, and would expect too few new ones.
_RARE, _DOUBTED_ROWS = 0.01, 3
_TIME_SHARE = 0.55  # of the limit, after which members stop


@dataclass(eq=False)
class Member:
    """A recipe, as it was at the step with the least held-out loss."""

    recipe: Recipe
    most_steps: int
    steps: int = 0
    parameters: list[Parameters] = field(default_factory=list)  # of each fold
    scores: Floats = field(default_factory=lambda: np.empty(0))  # out of fold, and calibrated
    factor: float = 1.0  # its inverse temperature
    loss: float = np.inf
    idle: int = 0  # checkpoints since its last gain
    curve: dict[int, float] = field(default_factory=dict)  # by step, as a share of the prior's loss


def validated(
    recipes: Sequence[Recipe], folds: Sequence[Fold], options: Options, leading: float = np.inf
) -> list[Member]:
    """Each recipe trains on every fold while its held-out loss falls, unless it has no hope of
    coming near the others' or a `leading` one.
    """
    epoch, targets = folds[0].epoch_steps, held_out_targets(folds)
    least, settled, most = map(
        folds[0].steps_for, (_LEAST_STEPS, _SETTLED, options.effort.most_steps)
    )
    most = round(min(options.epochs * epoch, max(most, _LEAST_PASSES * epoch)))
    members = [Member(recipe, most) for recipe in recipes]
    prior = targets.losses(np.tile(targets.prior[:, None], len(targets.values))).sum() or 1

    def monitor(step: int, checkpoints: Mapping[int, Checkpoint]) -> list[int]:
        def judged(number: int) -> tuple[range, int, float]:
            fits = range(number * len(folds), (number + 1) * len(folds))
            own = [checkpoints[fit] for fit in fits]
            prospect = _record(members[number], step, own, targets, prior)
            return fits, members[number].idle, prospect

        numbers = sorted({fit // len(folds) for fit in checkpoints})
        prospects = [*side_by_side(judged, numbers, len(targets.values) * len(targets.prior))]
        bar = _HOPELESS * min(leading, *(one.loss for one in members))
        return [
            fit
            for fits, idle, prospect in prospects
            if (step < least or idle < 2 if step < settled else prospect < bar and not idle)
            for fit in fits
        ]

    checkpoints = [step for step in map(folds[0].steps_for, _CHECKPOINTS) if step >= 10]
    fits = _fits([(member, fold) for member in members for fold in folds], options)
    options.train(fits, _TIME_SHARE, monitor, checkpoints=checkpoints)
    return members


def _record(
    member: Member, step: int, checkpoints: list[Checkpoint], targets: Targets, prior: float
) -> float:
    """Returns the loss that the member may hope for."""
    scores = np.hstack([one.scores for one in checkpoints], dtype=np.float64)
    factor, loss = targets.calibrated(scores, member.factor)
    gain, member.curve[step] = member.loss - loss, float(f"{loss / prior:.4g}")
    member.idle = 0 if gain > _TOLERANCE * loss else member.idle + 1
    if gain > 0:
        member.steps, member.factor, member.loss = step, factor, loss
        member.scores = targets.tempered(scores, factor)
        member.parameters = [one.parameters() for one in checkpoints]
    return member.loss - 3 * max(gain, 0)


def completed(members: Sequence[Member], folds: Sequence[Fold], options: Options) -> bool:
    """Train the members on further folds, for as many steps. Returns whether there was time."""
    pairs = [(member, fold) for fold in folds for member in members]
    fits = [
        replace(fit, steps=own.steps)
        for fit, (own, _) in zip(_fits(pairs, options), pairs, strict=True)
    ]
    trained = options.train(fits, _TIME_SHARE)
    if options.clock.is_late(_TIME_SHARE):
        return False
    scored = options.scores(
        [replace(fit, start=own) for fit, own in zip(fits, trained, strict=True)]
    )
    for (member, fold), parameters, scores in zip(pairs, trained, scored, strict=True):
        member.parameters.append(parameters)
        member.scores = np.hstack([member.scores, fold.targets.tempered(scores, member.factor)])
    return True


def _fits(pairs: Sequence[tuple[Member, Fold]], options: Options) -> list[Fit]:
    fits = [fold.fit(member.recipe, member.most_steps, options.map) for member, fold in pairs]
    if options.epochs or not options.swarm_iterations:
        return fits
    running = options.swarm_iterations, options.device, options.clock
    return [with_placed_prototypes(fit, *running) for fit in fits]


def held_out(folds: Sequence[Fold]) -> Ints:
    return np.concatenate([fold.held_out for fold in folds])


def held_out_targets(folds: Sequence[Fold]) -> Targets:
    return folds[0].targets[held_out(folds)]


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


class Committee(NamedTuple):
    """Its scores are the prior's, plus a multiple of how far each member's are from those."""

    factors: dict[Member, float]
    whole: Fold  # of all rows
    folds: Sequence[Fold]
    held_out_scores: Floats

    def scores(self, rows: Rows, options: Options) -> Floats:
        """Classes × rows: the mean of the folds or, if there is one, the fit to all rows."""
        prior, everyone = self.folds[0].targets.prior[:, None], np.arange(len(rows.targets))
        numbers = range(len(self.folds))[-1 if self.folds[-1] is self.whole else 0 :]
        pairs = [(member, number) for member in self.factors for number in numbers]
        starts = (self.folds[n].fit(one.recipe, 0, "full", self.start(one, n)) for one, n in pairs)
        found = options.scores([replace(fit, rows=rows, held_out=everyone) for fit in starts])
        factors = [self.factors[member] / len(numbers) for member, _ in pairs]
        return sum(map(np.multiply, factors, found), prior * (1 - sum(factors)))

    def start(self, member: Member, fold: int) -> Parameters:
        return self.folds[fold].without_hidden(member.parameters[fold])

    def additive_term(self, options: Options) -> Floats:
        """Slots × classes: the part of its scores that its members add up directly. A sparse
        attribute gets all that it does alone, as too few rows show it for a student to learn that.
        """
        rows, classes = self.whole.encoding.rows, len(self.held_out_scores)
        total = np.zeros((rows.starts[-1], classes))
        for member, factor in self.factors.items():
            for number in range(len(self.folds) * member.recipe.is_additive):
                total += factor / len(self.folds) * self.start(member, number).table[:, -classes:]
        if rows.entries is not None:
            from scipy.sparse import eye_array

            count = rows.entries.shape[1]
            entries = eye_array(count + 1, count, dtype=rows.entries.dtype, format="csr")
            positions = np.full((count + 1, rows.positions.shape[1]), ABSENT, np.float32)
            alone = replace(rows, positions=positions, entries=entries, targets=np.zeros(count + 1))
            scores = self.scores(alone, options).T
            total[-count:] = scores[:-1] - scores[-1]
        return total


def trained_committee(
    maker: FoldMaker, whole: Fold, folds: list[Fold], options: Options
) -> Committee:
    """All recipes train on the first folds, and those that get a weight on the others too."""
    targets, count = whole.targets, maker.racing_count(folds)
    if screened := maker.screened(folds):
        trial = validated(_recipes(screened[0], options)[:2], screened[1][:1], options)
        least = min(one.loss for one in trial)
        trial = validated(_recipes(whole, options)[:2], folds[:1], options, least)
        if least <= min(one.loss for one in trial):
            whole, folds = screened
            count = maker.racing_count(folds)
    # By time, every fold lacks the newest rows, which the model needs most.
    first = folds[:count]
    lacks_newest = maker.is_timed and options.eval_set is None
    later = [whole] if lacks_newest else folds[count : count + options.effort.further_folds]
    members = validated(_recipes(whole, options), first, options)
    if options.effort.swarm_size:
        members += _proposed(min(members, key=lambda one: one.loss), first, options)
    if later:
        members = list(weights_of(members, held_out_targets(first)))
        first += later * completed(members, later, options)

    own = held_out_targets(first)
    weights = weights_of(members, own)
    mean = np.sum([weight * member.scores for member, weight in weights.items()], axis=0)
    factor = own.calibrated(mean)[0]
    if (rare := targets.minority) < _RARE * len(targets.values):
        factor *= rare / (rare + _DOUBTED_ROWS)
    factors = {member: factor * weight * member.factor for member, weight in weights.items()}
    return Committee(factors, whole, first, own.tempered(mean, factor))


def _recipes(whole: Fold, options: Options) -> list[Recipe]:
    effort, targets = options.effort, whole.targets
    wanted = effort.classes if targets.loss == "log" else effort.numbers
    wanted = effort.sparse if whole.encoding.sparse else wanted
    return [whole.sized(one).within(len(targets.prior), _MOST_PROTOTYPES) for one in wanted]


def _proposed(leader: Member, folds: list[Fold], options: Options) -> list[Member]:
    """By a swarm around the leader's recipe."""
    found: list[Member] = []

    def losses_of(recipes: Sequence[Recipe]) -> Floats:
        if options.clock.is_late(_TIME_SHARE):
            return np.full(len(recipes), np.inf)
        bounded = [one.within(len(leader.scores), _MOST_PROTOTYPES) for one in recipes]
        found.extend(validated(bounded, folds, options, leader.loss))
        return np.array([one.loss for one in found[-len(recipes) :]])

    seed, size = child_seed(options.seed, "swarm"), options.effort.swarm_size
    search_recipes(leader.recipe, losses_of, size, options.swarm_iterations, seed)
    return found
