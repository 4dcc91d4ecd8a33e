"""Learning a nominal class: the objective's weights before the learner, and its offsets after."""

from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, sum_by
from clcentroid.classifiers.common.seeds import child_seed
from clcentroid.classifiers.cooperative.prediction.contributions import mean_parts
from clcentroid.classifiers.cooperative.prediction.predictor import Predictor
from clcentroid.classifiers.cooperative.prediction.summary import Stage
from clcentroid.classifiers.cooperative.training.blocks import Blocks, ShuffledBlocks
from clcentroid.classifiers.cooperative.training.description import described
from clcentroid.classifiers.cooperative.training.learner import Options, Report
from clcentroid.classifiers.cooperative.training.losses import Targets, class_targets, lifts_of
from clcentroid.classifiers.cooperative.training.objectives import Objective
from clcentroid.classifiers.cooperative.training.size_limit import learned_within_size
from clcentroid.classifiers.cooperative.training.swarms import score_offsets
from clcentroid.classifiers.cooperative.training.totals import totals_of, with_totals
from clcentroid.data.table.instances import Instances
from clcentroid.errors import log


def learn_classes(
    blocks: ShuffledBlocks,
    objective_name: str,
    costs: Floats | None,
    options: Options,
    report: Report,
) -> tuple[Predictor, list[Stage]]:
    """Each block is a random sample in random order, and the first has every class."""
    tables = blocks.for_training()
    data = tables[0]
    labels, classes = np.unique(data.classes, return_inverse=True)
    if len(labels) > options.max_centroids:
        message = "each of the %d classes gets a centroid, although max_centroids is lower"
        log.warning(message, len(labels))
    sizes = sum_by(classes, data.weights)
    costs = None if costs is None else costs[np.ix_(labels, labels)]
    objective = Objective(objective_name, sizes / sizes.sum(), costs)
    lifts = lifts_of(sizes * objective.class_weights)
    class_weights = objective.class_weights * lifts
    targets = class_targets(classes, data.weights * class_weights[classes])

    def targets_of(block: Instances) -> Targets:
        own = np.searchsorted(labels, block.classes)
        return Targets("log", own * 1.0, own, block.weights * class_weights[own], targets.prior)

    learned = learned_within_size(data, targets, options, report, Blocks(tables, targets_of))
    model, positions, held_out, scores, history = learned
    model = replace(model, biases=model.biases - np.log(lifts))
    scores = scores - np.log(lifts)[:, None]
    targets = class_targets(classes, data.weights * objective.class_weights[classes])

    # Calibrated probabilities already make the fewest errors, so accuracy needs no swarm.
    if is_calibrated := costs is None and objective_name == "accuracy":
        totals = np.sum([totals_of(block, labels) for block in blocks], axis=0)
        model = with_totals(model, blocks, totals / np.sum(totals), None, options.clock)
    elif options.swarm_iterations:
        offsets = score_offsets(
            *(scores, classes[held_out], data.weights[held_out], objective),
            options.clock.until_late(range(options.swarm_iterations), 1.0, least=2),
            child_seed(options.seed, "objective"),
        )
        model = replace(model, biases=model.biases + offsets.round(6))
    model, summary = described(model, data, positions, targets, len(blocks), options)
    if is_calibrated and len(model.classes) < len(learned.model.classes):
        model = with_totals(model, blocks, totals / np.sum(totals), None, options.clock)
    means = mean_parts(model, False, positions, data.weights)
    return Predictor(model, summary, labels, means), history
