"""The course of a fit: train a committee on folds, and distil it into one small model.

`learn_classes` here, and `learn_numbers` in regression.py, do what comes before and after that.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.data.costs import class_weights, cost_matrix
from clcentroid.data.table.instances import Instances
from clcentroid.errors import log
from clcentroid.inspection.contributions import mean_parts
from clcentroid.models.cooperative.predictor import Checked, Predictor, Stage, description_of
from clcentroid.models.cooperative.training import committee, swarms
from clcentroid.models.cooperative.training.blocks import ShuffledBlocks
from clcentroid.models.cooperative.training.distillation import Student, Teacher, trained_on_all
from clcentroid.models.cooperative.training.folds import Folds, Task
from clcentroid.models.cooperative.training.initialisation import Fold
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.recipes import RESTRICTED, Recipe
from clcentroid.models.cooperative.training.size_limit import within_size
from clcentroid.models.cooperative.training.summarising import pruned, with_summary
from clcentroid.models.cooperative.training.targets import Targets, lifts_of, shifted, with_totals
from clcentroid.scoring.inputs import Positions
from clcentroid.scoring.model import Closeness, Sum


class Learned(NamedTuple):
    model: Sum
    positions: Positions  # of the training rows, whose target codes are out of fold
    held_out: Ints  # rows of `Task.with_eval_set`
    held_out_scores: Floats  # as good as the model's would be for new rows
    history: Sequence[Stage] = ()
    loss_curve: Sequence[Checked] = ()
    loss: float = 0.0  # on those rows, if there was no committee


Learner = Callable[[Task], Learned]


def learned(task: Task) -> Learned:
    options, folds = task.options, Folds(task)
    if folds.whole.is_trivial:
        return _constant(task.targets, options)
    if not options.learns_curves:
        found = within_size(_restricted(folds), task, _restricted)
        return found._replace(model=pruned(found.model, task.data, found.positions, task.targets))

    options.report("training the committee")
    members = committee.trained_committee(folds, options)
    teacher = Teacher(members, task)
    student = teacher.best_student(members.whole)
    student = within_size(student, task, lambda own, cut: teacher.best_student(own.whole, cut))
    if task.blocks:
        options.report("training on all rows")
        student = trained_on_all(student, members, task, task.blocks)

    positions = student.fold.encoding.positions
    model = pruned(student.model, task.data, positions, task.targets)
    rows, scores = committee.held_out(members.folds), members.held_out_scores
    if options.eval_set is not None:
        rows, scores = members.folds[0].held_out, model.scores_of(options.eval_set)
    elif student.loss > teacher.tolerance:  # it may do worse on its own rows than they on new ones
        own = model.scores(positions[rows])
        scores = max(scores, own, key=lambda found: task.targets[rows].losses(found).sum())
    curves = [point for member in members.factors for point in member.loss_curve]
    return Learned(model, positions, rows, scores, student.history, curves)


def best_of(recipes: Sequence[Recipe], whole: Fold, folds: list[Fold], options: Options) -> Learned:
    """Without a committee: the recipe with the least held-out loss, trained again on all rows."""
    if whole.is_trivial:
        return _constant(whole.targets, options)
    members, rows = committee.validated(recipes, folds, options), committee.held_out(folds)
    best, error = min(members, key=lambda one: one.loss), folds[0].targets[rows].error
    history = [Stage(one.recipe.size, round(error(one.scores), 6), one is best) for one in members]
    fold = whole if committee.completed([best], [whole], options) else folds[-1]
    model = Student(best.recipe, fold, best.fits[-1].start, best.factor).model
    positions = whole.encoding.positions
    return Learned(model, positions, rows, best.scores, history, best.loss_curve, best.loss)


def _restricted(folds: Folds, cut: Callable[[Recipe], Recipe] = lambda recipe: recipe) -> Learned:
    """Where the options `map` and `epochs` forbid what distilling needs."""
    whole, options = folds.whole, folds.task.options
    recipes = (cut(whole.sized(one, options.max_centroids)) for one in RESTRICTED)
    racing = folds.racing if options.eval_set is None else folds.racing[:1]
    return best_of(list({one.size: one for one in recipes}.values()), whole, racing, options)


def _constant(targets: Targets, options: Options) -> Learned:
    classes, rows = len(targets.prior), len(targets.values)
    view = Closeness(np.zeros((classes, 1), np.float16), np.arange(classes), 0.0)
    views, width = ([view], 1) if options.max_centroids else ([], classes)
    model = Sum.of_views([], np.zeros((0, width), np.float16), views, targets.prior)
    positions = Positions(np.empty((rows, 0)))
    return Learned(model, positions, np.arange(rows), model.scores(positions))


def learn_classes(
    blocks: ShuffledBlocks, options: Options, learner: Learner
) -> tuple[Predictor, Learned]:
    data, later = blocks.for_training()
    labels, classes = np.unique(data.classes, return_inverse=True)
    if len(labels) > options.max_centroids > 0:
        message = "each of the %d classes gets a centroid, although max_centroids is lower"
        log.warning(message, len(labels))
    costs = cost_matrix(options.cost_matrix, data.num_classes) if options.cost_matrix else None
    wanted = class_weights(options.class_weight, blocks[0]) if options.class_weight else None
    if wanted is not None:
        costs = wanted[:, None] * (1 - np.eye(len(wanted)))
    sizes = sum_by(classes, data.weights)
    objective = swarms.Objective(options.objective, sizes / sizes.sum(), costs, labels)
    lifts = lifts_of(sizes * objective.class_weights)
    factors = objective.class_weights * lifts
    prior = Targets.of_classes(classes, data.weights * factors[classes]).prior

    def targets_of(rows: Instances) -> Targets:
        own = np.searchsorted(labels, rows.classes)
        return Targets.of_classes(own, rows.weights * factors[own], prior)

    found = learner(task := Task(data, targets_of, options, later))
    model = shifted(found.model, -np.log(lifts))
    if costs is None and options.objective == "accuracy":
        # Calibrated probabilities already make the fewest errors, so accuracy needs no swarm.
        totals = sum(sum_by(own.classes, own.weights, own.num_classes) for own in blocks.tables())
        model = with_totals(model, blocks, np.take(totals, labels) / np.sum(totals), None, options)
    elif wanted is not None:  # training has narrowed their range, which the biases undo
        model = shifted(model, np.log(wanted[labels] / objective.class_weights).round(6))
    elif options.swarm_iterations:
        scores = found.held_out_scores - np.log(lifts)[:, None]
        held_out = task.with_eval_set[found.held_out]
        model = shifted(model, objective.offsets(scores, held_out, options))
    targets = Targets.of_classes(classes, data.weights * objective.class_weights[classes])
    model, summary = with_summary(model, data, found.positions, targets, len(blocks), options)
    means = mean_parts(model, False, found.positions, data.weights)
    return Predictor(description_of(data, model, None, labels), summary, means), found
