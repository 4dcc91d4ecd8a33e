"""Learning a nominal class: the objective's weights before the learner, and its offsets after."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, sum_by
from clcentroid.classifiers.common.seeds import child_seed
from clcentroid.classifiers.cooperative.prediction.contributions import mean_parts
from clcentroid.classifiers.cooperative.prediction.predictor import Predictor
from clcentroid.classifiers.cooperative.prediction.summary import Stage
from clcentroid.classifiers.cooperative.training.blocks import Blocks
from clcentroid.classifiers.cooperative.training.description import described
from clcentroid.classifiers.cooperative.training.learner import Options, Report
from clcentroid.classifiers.cooperative.training.losses import Targets, class_targets
from clcentroid.classifiers.cooperative.training.objectives import Objective
from clcentroid.classifiers.cooperative.training.size_limit import learned_within_size
from clcentroid.classifiers.cooperative.training.swarms import score_offsets
from clcentroid.data.table.instances import Instances
from clcentroid.errors import log


def learn_classes(
    blocks: Sequence[Instances],
    objective_name: str,
    costs: Floats | None,
    options: Options,
    report: Report,
) -> tuple[Predictor, list[Stage]]:
    """Each block is a random sample in random order, and the first has every class."""
    data = blocks[0]
    labels, classes = np.unique(data.classes, return_inverse=True)
    if len(labels) > options.max_centroids:
        message = "each of the %d classes gets a centroid, although max_centroids is lower"
        log.warning(message, len(labels))
    sizes = sum_by(classes, data.weights)
    costs = None if costs is None else costs[np.ix_(labels, labels)]
    objective = Objective(objective_name, sizes / sizes.sum(), costs)
    targets = class_targets(classes, data.weights * objective.class_weights[classes])

    def targets_of(block: Instances) -> Targets:
        own = np.searchsorted(labels, block.classes)
        return Targets(
            "log", own * 1.0, own, block.weights * objective.class_weights[own], targets.prior
        )

    learned = learned_within_size(data, targets, options, report, Blocks(blocks, targets_of))
    model, positions, held_out, scores, history = learned

    # Calibrated probabilities already make the fewest errors, so accuracy needs no swarm.
    if options.swarm_iterations and (costs is not None or objective_name != "accuracy"):
        offsets = score_offsets(
            *(scores, classes[held_out], data.weights[held_out], objective),
            options.clock.until_late(range(options.swarm_iterations), 1.0, least=2),
            child_seed(options.seed, "objective"),
        )
        model = replace(model, biases=model.biases + offsets.round(6))
    model, summary = described(model, data, positions, targets, len(blocks), options)
    means = mean_parts(model, False, positions, data.weights)
    return Predictor(model, summary, labels, means), history
