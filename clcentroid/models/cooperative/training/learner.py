"""The course of a fit: train a committee on folds, and distil it into one small model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.data.table.instances import Instances
from clcentroid.models.cooperative.predictor import Checked, Stage
from clcentroid.models.cooperative.training.blocks import TrainingBlocks, trained_on_all
from clcentroid.models.cooperative.training.committee import (
    Member,
    completed,
    held_out,
    held_out_targets,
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
    held_out: Ints  # rows of `Options.with_eval_set`
    held_out_scores: Floats  # as good as the model's would be for new rows
    history: Sequence[Stage] = ()
    loss_curve: Sequence[Checked] = ()


def learned(data: Instances, targets: Targets, blocks: TrainingBlocks, options: Options) -> Learned:
    """`data` is the first of the `blocks`, in random order."""
    if options.eval_set is not None:
        options = replace(options, eval_targets=blocks.targets_of(options.eval_set))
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
    if options.eval_set is not None:
        rows, scores = committee.folds[0].held_out, model.scores_of(options.eval_set)
    elif student.gap > teacher.tolerance:  # it may do worse on its own rows than they on new ones
        own = model.scores(positions[rows])
        scores = max(scores, own, key=lambda found: targets[rows].losses(found).sum())
    by_size = {one.recipe.size: one for one in [*students, student]}
    history = [Stage(size, round(one.error, 6), one is student) for size, one in by_size.items()]
    return Learned(model, positions, rows, scores, history, _loss_curve([*committee.factors]))


def best_of(recipes: Sequence[Recipe], whole: Fold, folds: list[Fold], options: Options) -> Learned:
    """Without a committee: the recipe with the least held-out loss, trained again on all rows."""
    if whole.encoding.is_empty or not np.ptp(whole.targets.values):
        return _constant(whole.targets, options)
    members, targets = validated(recipes, folds, options), held_out_targets(folds)
    best = min(members, key=lambda one: one.loss)
    history = [
        Stage(one.recipe.size, round(targets.error(one.scores), 6), one is best) for one in members
    ]
    fold = whole if completed([best], [whole], options) else folds[-1]
    model = Student(best.recipe, fold, fold.without_hidden(best.parameters[-1])).model(best.factor)
    positions, curve = whole.encoding.positions, _loss_curve([best])
    return Learned(model, positions, held_out(folds), best.scores, history, curve)


def _loss_curve(members: Sequence[Member]) -> list[Checked]:
    return [
        Checked(one.recipe.name, step, loss, step == one.steps)
        for one in members
        for step, loss in one.curve.items()
    ]


def _restricted(maker: FoldMaker, data: Instances, targets: Targets, options: Options) -> Learned:
    """Where the options `map` and `epochs` forbid what distilling needs."""

    def attempt(maker: FoldMaker, fitted: Callable[[Recipe], Recipe]) -> tuple[Sum, float, Learned]:
        whole, folds = maker.folds(most=1 if options.eval_targets else None)
        sized = (
            whole.sized(one).within(len(targets.prior), options.max_centroids) for one in RESTRICTED
        )
        recipes = {one.size: one for one in map(fitted, sized)}
        found = best_of(list(recipes.values()), whole, folds[: maker.racing_count(folds)], options)
        held = folds[0].targets[found.held_out]
        return found.model, held.losses(found.held_out_scores).sum(), found

    model, _, found = attempt(maker, lambda recipe: recipe)
    return within_size(model, data, targets, options, attempt) or found


def _constant(targets: Targets, options: Options) -> Learned:
    classes, rows = len(targets.prior), len(targets.values)
    view = Closeness(np.zeros((classes, 1), np.float16), np.arange(classes), 0.0)
    views, width = ([view], 1) if options.max_centroids else ([], classes)
    model = Sum.of_views([], np.zeros((0, width), np.float16), views, targets.prior)
    positions = Positions(np.empty((rows, 0)))
    return Learned(model, positions, np.arange(rows), model.scores(positions))
