"""The classifier `cooperative`: its options, its model's text and its saved state."""

import math
import time

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, ratio, sum_by
from clcentroid.classifiers.centroid.explaining import explanation
from clcentroid.classifiers.centroid.nearest import stored_classes
from clcentroid.classifiers.centroid.text import prototype_table
from clcentroid.classifiers.common.seeds import child_seed
from clcentroid.classifiers.contract.base import Classifier
from clcentroid.classifiers.contract.capabilities import Capabilities
from clcentroid.classifiers.contract.options import CostsOption, Option
from clcentroid.classifiers.cooperative.calibration import Calibration, calibrate
from clcentroid.classifiers.cooperative.coding import Coding, fit_coding
from clcentroid.classifiers.cooperative.history import Stage
from clcentroid.classifiers.cooperative.model import Model
from clcentroid.classifiers.cooperative.objectives import OBJECTIVES, Objective
from clcentroid.classifiers.persistence.state import State
from clcentroid.data.columns.attribute import missing_column
from clcentroid.data.columns.weka_numbers import trimmed
from clcentroid.data.table.costs import cost_matrix
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError, log
from clcentroid.progress import progress_bar

_RELEVANCE_ROWS = 4000


class Cooperative(Classifier):
    """Recommended: readable prototypes under a learned distance, with no tuning needed."""

    capabilities = Capabilities(numeric=True, nominal=True, missing_values=True, weights=True)
    uses_device = True

    objective = Option("accuracy", "what to optimise; cost needs --cost-matrix", choices=OBJECTIVES)
    cost_matrix = CostsOption('a file, or "[0 1; 5 0]", with a row for each actual class')
    max_centroids = Option(1000, "the most centroids; every class gets at least one", minimum=1)
    time_limit = Option(
        0.0, "seconds after which the best model so far is kept; 0: none", minimum=0
    )
    map = Option("full", "what is learned of the distance", choices=("full", "scaling", "none"))
    epochs = Option(
        20, "passes of gradient steps after each growth; 0: swarms only", minimum=0, maximum=1000
    )
    swarm_iterations = Option(
        12, "iterations of each centroid's swarm; 0: no swarms", minimum=0, maximum=1000
    )

    _model: Model
    _labels: Ints  # the classes that occur in training
    _priors: Floats  # the probabilities when no attribute varies
    _calibration: Calibration
    _cover: Floats  # centroids × 2: the training weight that each wins, and wins rightly
    _relevance: Floats  # of each coded attribute
    _history: list[Stage]

    @property
    def history(self) -> list[Stage]:
        """Empty if there was nothing to search, or if the model's file holds none."""
        self._require_trained()
        return list(self._history)

    def prototypes(self) -> Instances:
        """The centroids in the data's own units. A row's weight is the training weight it wins."""
        header, model = self.header, self._model
        decoded = model.coding.decode(model.centroids) | {
            header.class_index: self._labels[model.classes]
        }
        columns = [
            decoded.get(i, missing_column(a, len(model.classes)))
            for i, a in enumerate(header.attributes)
        ]
        return Instances(
            header.attributes,
            columns,
            weights=self._cover[:, 0],
            class_index=header.class_index,
            relationname="prototypes",
        )

    def relevance(self) -> dict[str, float]:
        """Each attribute's share in the decisions on the training rows, largest first."""
        header = self.header
        shares = dict(zip(self._model.coding.codes, self._relevance.tolist(), strict=True))
        ranked = sorted(header.predictors, key=lambda index: -shares.get(index, 0))
        return {header.attributes[index].name: shares.get(index, 0.0) for index in ranked}

    def _check_options(self) -> None:
        if self.objective == "cost" and not self.cost_matrix:
            raise ClcentroidError("the objective cost needs the option cost_matrix")
        if self.cost_matrix and self.objective not in ("cost", Cooperative.objective.default):
            raise ClcentroidError(
                f"a cost matrix cannot be used with the objective {self.objective}"
            )

    def _fit(self, data: Instances) -> None:
        started, self._history = time.monotonic(), []
        data = data[np.random.default_rng(child_seed(self.seed, "order")).permutation(len(data))]
        self._labels, classes = np.unique(data.classes, return_inverse=True)
        sizes = sum_by(classes, data.weights)
        costs = None
        if self.cost_matrix:
            costs = cost_matrix(self.cost_matrix, data.num_classes)[
                np.ix_(self._labels, self._labels)
            ]
        objective = Objective(self.objective, sizes / sizes.sum(), costs)
        self._priors = sizes * objective.class_weights / (sizes @ objective.class_weights)
        if len(sizes) > self.max_centroids:
            log.warning(
                "each of the %d classes gets a centroid, although max_centroids is lower",
                len(sizes),
            )

        coding, points = fit_coding(data)
        if coding.width and len(sizes) > 1:
            winners = self._train(coding, points, classes, data.weights, objective, started)
            self._relevance = self._model.relevance(data[:_RELEVANCE_ROWS])
        else:
            means = np.tile(points.mean(axis=0), (len(sizes), 1))
            self._model = Model(
                coding, means, np.arange(len(sizes)), np.ones((coding.width, 1), np.float32)
            )
            self._calibration, self._relevance = (
                Calibration(1.0, 1.0, 1.0),
                np.zeros(len(coding.codes)),
            )
            winners = np.full(len(data), self._priors.argmax())
        right = self._model.classes[winners] == classes
        count = len(self._model.classes)
        self._cover = np.column_stack(
            [sum_by(winners, data.weights * part, count) for part in (1, right)]
        )

    def _train(
        self,
        coding: Coding,
        points: NDArray[np.float32],
        classes: Ints,
        weights: Floats,
        objective: Objective,
        started: float,
    ) -> Ints:
        """Set the model and its calibration, and return each training row's nearest centroid."""
        # Imported late, so that a saved model predicts where OpenCL is absent.
        from clcentroid.classifiers.cooperative.selection import Selection
        from clcentroid.classifiers.cooperative.trainer import Recipe
        from clcentroid.device.gradient.mapped_rows import MappedRows
        from clcentroid.device.runtime.selection import open_device

        deadline = started + (self.time_limit or math.inf)
        recipe = Recipe(
            self.map, self.epochs, self.swarm_iterations, self.max_centroids, deadline, self.seed
        )
        context = open_device(self.run.device, "gradient")
        with context.in_use(), progress_bar(self.run.progress, self.name, " stages") as bar:

            def report(stage: str) -> None:
                bar.set_postfix_str(stage)
                bar.update()

            rows = MappedRows(context, points, classes)
            result = Selection(rows, classes, weights / weights.mean(), objective, recipe).run(
                report
            )
        if recipe.is_late():
            log.warning("the time limit was reached, so this is the best model so far")

        self._history = result.history
        layout, held_out = result.assessment.layout, result.held_out
        busiest_first = np.lexsort(
            (-sum_by(result.assessment.winners, weights, len(layout.classes)), layout.classes)
        )
        self._model = Model(coding, layout.centroids[busiest_first], layout.classes, layout.map)
        emphasis = weights[held_out] * objective.class_weights[classes[held_out]]
        self._calibration = calibrate(result.held_out_distances, classes[held_out], emphasis)
        return np.argsort(busiest_first)[result.assessment.winners]

    def _classify(self, data: Instances) -> Ints:
        if not self._model.coding.width:
            return super()._classify(data)
        return self._labels[self._model.classes][self._model.nearest(data)]

    def _distributions(self, data: Instances) -> Floats:
        distributions = np.zeros((len(data), data.num_classes))
        distributions[:, self._labels] = self._priors
        if self._model.coding.width:
            distances = self._model.class_distances(data)
            distributions[:, self._labels] = self._calibration.probabilities(distances)
        return distributions

    def _explain(self, data: Instances) -> Instances:
        return explanation(
            self._model.distances(data), self._labels[self._model.classes], data.class_attribute
        )

    def _measures(self) -> dict[str, float]:
        return {"centroids": len(self._model.classes)}

    def _describe(self) -> str:
        won, rightly = self._cover.T
        purities = ["-" if math.isnan(share) else f"{share:.1%}" for share in ratio(rightly, won)]
        notes = {"rows": [trimmed(weight, 1) for weight in won], "purity": purities}
        relevance, prototypes = self.relevance(), self.prototypes()
        by_relevance = [
            prototypes.index_of(name) for name in (*relevance, prototypes.class_attribute.name)
        ]
        ranking = "".join(f"{share:7.1%}  {name}\n" for name, share in relevance.items())
        table = prototype_table(self.name, prototypes.select(by_relevance), notes)
        return f"{table}\nRelevance\n{ranking}"

    def _get_state(self) -> State:
        model = self._model
        arrays = {"centroids": model.centroids, "classes": model.classes, "map": model.map}
        figures = {"labels": self._labels, "priors": self._priors, "cover": self._cover}
        relevance = {"relevance": self._relevance.round(6)}
        values = self._calibration._asdict() | {"history": self._history}
        return State(values, model.coding.arrays() | arrays | figures | relevance)

    def _set_state(self, state: State) -> None:
        coding = Coding.from_state(state, self.header)
        self._labels, classes = stored_classes(state, self.header.num_classes)
        centroids = state.numbers("centroids", len(classes), coding.width)
        self._model = Model(coding, centroids, classes, state.numbers("map", coding.width, None))
        self._priors = state.numbers("priors", len(self._labels))
        self._cover = state.numbers("cover", len(classes), 2)
        self._relevance = state.numbers("relevance", len(coding.codes))
        self._history = [
            Stage(int(size), float(error), bool(chosen))
            for size, error, chosen in state.values.get("history", [])
        ]
        self._calibration = Calibration(
            float(state.values["power"]), state.positive("bend"), state.positive("temperature")
        )
