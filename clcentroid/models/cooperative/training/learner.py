"""The course of a fit: train a committee on folds, and distil it into one small model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.predictor import Stage
from clcentroid.models.cooperative.training.blocks import TrainingBlocks, trained_on_all
from clcentroid.models.cooperative.training.committee import (
    completed,
    held_out,
    trained_committee,
    validated,
)
from clcentroid.models.cooperative.training.distillation import Student, Teacher
from clcentroid.models.cooperative.training.folds import FoldMaker
from clcentroid.models.cooperative.training.initialisation import Fold
from clcentroid.models.cooperative.training.losses import Targets
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.recipes import RESTRICTED, Recipe
from clcentroid.models.cooperative.training.size_limit import within_size
from clcentroid.scoring.inputs import Positions
from clcentroid.scoring.model import Closeness, Sum


class Learned(NamedTuple):
    model: Sum
    positions: Positions  # of the training rows, whose target codes are out of fold
    held_out: Ints
    held_out_scores: Floats  # as good as the model's would be for new rows
    history: Sequence[Stage] = ()


def learned(data: Instances, targets: Targets, blocks: TrainingBlocks, options: Options) -> Learned:
    """`data` is the first of the `blocks`, in random order."""
    maker = FoldMaker(data, targets, options)
    whole, folds = maker.folds(most=1 if len(blocks.tables) > 1 else None)
    if whole.encoding.is_empty or not np.ptp(targets.values):
        return _constant(targets, options)
    if not options.learns_curves:
        return _restricted(maker, data, targets, options)

    options.report("training the committee")
    committee = trained_committee(maker, whole, folds, options)
    teacher = Teacher(committee, data, options)
    students = teacher.students(committee.whole, lambda recipe: recipe)
    student = teacher.smallest_good(students)

    def attempt(
        smaller: FoldMaker, fitted: Callable[[Recipe], Recipe]
    ) -> tuple[Sum, float, Student]:
        found = teacher.smallest_good(teacher.students(smaller.folds(1)[0], fitted))
        return found.model(), found.gap, found

    if limited := within_size(student.model(), data, targets, options, attempt):
        students = [student := limited]
    factor = 1.0
    if len(blocks.tables) > 1:
        options.report("training on all rows")
        student.parameters, factor = trained_on_all(student, committee, blocks, options)

    model, positions = student.model(factor), student.fold.encoding.positions
    rows, scores = held_out(committee.folds), committee.held_out_scores
    if student.gap > teacher.tolerance:  # it may be worse on its own rows than they are on new ones
        own = model.scores(positions[rows])
        scores = max(scores, own, key=lambda found: targets[rows].losses(found).sum())
    by_size = {one.recipe.size: one for one in [*students, student]}
    history = [Stage(size, round(one.error, 6), one is student) for size, one in by_size.items()]
    return Learned(model, positions, rows, scores, history)


def best_of(recipes: Sequence[Recipe], whole: Fold, folds: list[Fold], options: Options) -> Learned:
    """Without a committee: the recipe with the least held-out loss, trained again on all rows."""
    if whole.encoding.is_empty or not np.ptp(whole.targets.values):
        return _constant(whole.targets, options)
    members, targets = validated(recipes, folds, options), whole.targets[held_out(folds)]
    best = min(members, key=lambda one: one.loss)
    history = [
        Stage(one.recipe.size, round(targets.error(one.scores), 6), one is best) for one in members
    ]
    fold = whole if completed([best], [whole], options) else folds[-1]
    model = Student(best.recipe, fold, fold.without_hidden(best.parameters[-1])).model(best.factor)
    return Learned(model, whole.encoding.positions, held_out(folds), best.scores, history)


def _restricted(maker: FoldMaker, data: Instances, targets: Targets, options: Options) -> Learned:
    """Where the options `map` and `epochs` forbid what distilling needs."""

    def attempt(maker: FoldMaker, fitted: Callable[[Recipe], Recipe]) -> tuple[Sum, float, Learned]:
        whole, folds = maker.folds()
        sized = (
            whole.sized(one).within(len(targets.prior), options.max_centroids) for one in RESTRICTED
        )
        recipes = {one.size: one for one in map(fitted, sized)}
        found = best_of(list(recipes.values()), whole, folds[: maker.racing_count(folds)], options)
        return found.model, targets[found.held_out].losses(found.held_out_scores).sum(), found

    model, _, found = attempt(maker, lambda recipe: recipe)
    return within_size(model, data, targets, options, attempt) or found


def _constant(targets: Targets, options: Options) -> Learned:
    classes, rows = len(targets.prior), len(targets.values)
    view = Closeness(np.zeros((classes, 1), np.float16), np.arange(classes), 0.0)
    views, width = ([view], 1) if options.max_centroids else ([], classes)
    model = Sum.of_views([], np.zeros((0, width), np.float16), views, targets.prior)
    positions = Positions(np.empty((rows, 0)))
    return Learned(model, positions, np.arange(rows), model.scores(positions))
