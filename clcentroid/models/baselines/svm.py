"""The classifier `svm`. scikit-learn trains it; its plain arrays predict without that."""

import warnings

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.core.capabilities import Capabilities
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import Option
from clcentroid.data.table.instances import Instances
from clcentroid.display import aligned_table
from clcentroid.errors import log, needs_extra
from clcentroid.scoring.encoding import Encoder
from clcentroid.scoring.links import fit_temperature, probabilities
from clcentroid.scoring.state import State


class Svm(Classifier):
    """A linear support vector machine, one class against the rest; needs scikit-learn to train."""

    capabilities = Capabilities(numeric=True, nominal=True, missing_values=True, weights=True)

    complexity = Option(
        1.0, "the price of errors beside a wide margin", flag="-C", above=0, maximum=1e12
    )

    _encoder: Encoder
    _labels: Ints  # the classes that occur in training
    _planes: Floats  # (coordinates + 1) × those classes; the last row holds the intercepts
    _temperature: float

    def _fit(self, data: Instances) -> None:
        self._encoder = Encoder.fit(data)
        self._labels, classes = np.unique(data.classes, return_inverse=True)
        points = self._encoder.encode(data)
        self._encoder, self._header = self._encoder.with_header(self.header)
        if points.size and len(self._labels) > 1:
            self._planes = self._solve(points, classes, data.weights)
            self._temperature = fit_temperature(self._gaps(points), classes, data.weights)
        else:  # the class shares
            self._planes = np.zeros((points.shape[1] + 1, len(self._labels)))
            self._planes[-1] = np.log(sum_by(classes, data.weights))
            self._temperature = 1.0

    def _solve(self, points: Floats, classes: Ints, weights: Floats) -> Floats:
        with needs_extra("sklearn", "training svm"):
            from sklearn.exceptions import ConvergenceWarning
            from sklearn.svm import LinearSVC

        machine = LinearSVC(C=self.complexity, dual=False)  # the primal solver uses no randomness
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            machine.fit(points, classes, sample_weight=np.array(weights))
        if machine.n_iter_ >= machine.max_iter:
            log.warning("svm stopped before it had converged; a lower -C would help")
        planes = np.vstack([machine.coef_.T, machine.intercept_])
        return np.hstack([-planes, planes]) if planes.shape[1] == 1 else planes

    def _gaps(self, points: Floats) -> Floats:
        scores = points @ self._planes[:-1] + self._planes[-1]
        gaps: Floats = scores.max(axis=1, keepdims=True) - scores
        return gaps

    def _distributions(self, data: Instances) -> Floats:
        distributions = np.zeros((len(data), data.num_classes))
        gaps = self._gaps(self._encoder.encode(data))
        distributions[:, self._labels] = probabilities(gaps, self._temperature)
        return distributions

    def _describe(self) -> str:
        labels = [self.header.class_attribute.values[code] for code in self._labels]
        names = [*self._encoder.names(self.header), "intercept"]
        lines = [
            [name, *(f"{weight:.4f}" for weight in row)]
            for name, row in zip(names, self._planes, strict=True)
        ]
        return aligned_table("Linear SVM, on attributes scaled to [0, 1]", [["", *labels], *lines])

    def _get_state(self) -> State:
        arrays = self._encoder.arrays() | {"labels": self._labels, "planes": self._planes}
        return State({"temperature": self._temperature}, arrays)

    def _set_state(self, state: State) -> None:
        self._encoder = Encoder.from_state(state, self.header)
        self._labels = state.indices("labels", None, below=self.header.num_classes)
        self._planes = state.numbers("planes", len(self._encoder.means) + 1, len(self._labels))
        self._temperature = state.positive("temperature")
