"""What `single` and `stepwise` share: the swarm's options, the model, and training in batches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.core.capabilities import Capabilities
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import Option
from clcentroid.data.table.headers import recoded
from clcentroid.data.table.instances import Instances
from clcentroid.errors import ClcentroidError
from clcentroid.inspection.conditions import (
    found_conditions,
    overall_outcome,
    sample_of,
    typical_rows,
)
from clcentroid.inspection.segments import Segments, stored_segments
from clcentroid.inspection.text import model_text
from clcentroid.models.swarm.nearest import (
    class_gaps,
    distance_blocks,
    explanation,
    gaps_and_nearest,
    scoring_sum,
    stored_classes,
)
from clcentroid.opencl.pso.problem import RowSet, SwarmSettings
from clcentroid.scoring import Description, Shares, Softmax, Sum
from clcentroid.scoring.encoding import Encoder
from clcentroid.scoring.links import fit_temperature, probabilities
from clcentroid.scoring.state import State

if TYPE_CHECKING:
    from clcentroid.opencl.pso.swarm import Swarms

_CELLS_AT_ONCE = 1 << 24  # encoded values of the fits that are in memory together
_DESCRIBED_ROWS, _DESCRIBED_CELLS = (1500, 8000), 2e7  # the least and the most; × the model's size


@dataclass
class SwarmFit:
    """One model in training. Its rows' classes are renumbered to those that occur."""

    rows: RowSet
    seed: int
    centroids: NDArray[np.float32]
    classes: NDArray[np.intp]  # of each centroid, sorted
    history: list[Any]  # for a search to fill


class SwarmClassifier(Classifier):
    capabilities = Capabilities(numeric=True, nominal=True, missing_values=True, weights=True)
    uses_device = True

    particles = Option(500, "particles in the swarm", minimum=1, maximum=1_000_000)
    iterations = Option(100, "fitness evaluations of each particle", minimum=1, maximum=2**31)
    topology = Option("ring", "whose best a particle follows", choices=("ring", "global"))
    inertia = Option(
        0.7968, "w: the share of its velocity that a particle keeps", minimum=-10, maximum=10
    )
    cognitive = Option(1.4962, "c1: the pull of a particle's own best", minimum=0, maximum=100)
    social = Option(1.4962, "c2: the pull of its neighbourhood's best", minimum=0, maximum=100)
    velocity_min = Option(-1.0, "least velocity", minimum=-1000, maximum=1000)
    velocity_max = Option(1.0, "greatest velocity", minimum=-1000, maximum=1000)
    position_min = Option(
        0.0, "least coordinate; the data span 0 to 1", minimum=-1000, maximum=1000
    )
    position_max = Option(1.0, "greatest coordinate", minimum=-1000, maximum=1000)

    _encoder: Encoder
    _labels: Ints  # the classes that occur in training
    _priors: Floats  # their shares of the weight
    _centroids: Floats
    _classes: Ints  # of each centroid, as positions in _labels
    _temperature: float
    _cover: Floats | None = None  # as in `Segments`; the first release stored none
    _segments: Segments | None = None  # earlier releases described no rows

    def prototypes(self) -> Instances:
        """The centroids and their classes, in the data's own units."""
        header = self.header
        classes = {header.index_of(header.class_attribute.name): self._labels[self._classes]}
        prototypes = self._encoder.decode(self._centroids, header, classes)
        prototypes.relationname = "prototypes"
        return prototypes

    def export_description(self) -> Description:
        header = self.header
        if not self._centroids.size:
            return Description(header, Sum.constant(self._priors), Shares(), self._labels)
        model = self._centroids, self._classes, self._temperature
        scores = scoring_sum(self._encoder, header, *model)
        return Description(header, scores, Softmax(), self._labels)

    def segments(self) -> Segments:
        """The groups of training rows around the centroids, as `show` describes them."""
        if self._segments:
            return self._segments
        values = self.prototypes().to_numpy()
        views, emphasis = np.zeros(len(values), np.intp), self._spreads()
        return Segments(self.header, values, views, self._cover, emphasis, are_positions=True)

    def _spreads(self) -> Floats:
        """For each attribute, how much the centroids differ in it."""
        spreads = np.zeros(self.header.num_attributes)
        np.maximum.at(spreads, self._encoder.attributes, np.ptp(self._centroids, axis=0) ** 2)
        return spreads

    def _describe_rows(self, data: Instances) -> None:
        """A swarm may put a centroid far from any row, so its position describes nothing."""
        size = int(np.clip(_DESCRIBED_CELLS / (self._centroids.size + 1), *_DESCRIBED_ROWS))
        shuffled = data[np.random.default_rng(0).permutation(len(data))]
        sample = recoded(sample_of(shuffled, size)[1], self.header)
        blocks = distance_blocks(self._encoder.encode(sample), self._centroids)
        distances, classes = np.vstack(list(blocks)).T, self._labels[self._classes]
        nearest, sparse = distances.argmin(axis=0)[None], np.empty(0, np.intp)
        if not self._centroids.size:  # every row gets the commonest class
            nearest[:] = self._priors.argmax()
        count = len(classes)
        values, _ = typical_rows(sample, nearest, count, classes, lambda r: distances[:, r], sparse)
        figures = values, np.zeros(count, np.intp), self._cover, self._spreads()
        found = Segments(self.header, *figures, overall=overall_outcome(data))
        self._segments = replace(found, conditions=found_conditions(found, sample, nearest, sparse))

    def _search(self, fits: Sequence[SwarmFit]) -> None:
        """Replace each fit's centroids, which start as one unplaced centroid per class."""
        raise NotImplementedError

    def _check_options(self) -> None:
        for name in ("velocity", "position"):
            if getattr(self, f"{name}_min") >= getattr(self, f"{name}_max"):
                raise ClcentroidError(f"option {name}_min must be below {name}_max")

    def _open_swarms(self, row_sets: Sequence[RowSet]) -> Swarms:
        # Imported late, so that a saved model predicts where OpenCL is absent.
        from clcentroid.opencl.pso.swarm import Swarms
        from clcentroid.opencl.runtime.selection import open_device

        shared = self.options.keys() & {field.name for field in fields(SwarmSettings)}
        settings = SwarmSettings(
            ring=self.topology == "ring", **{name: getattr(self, name) for name in shared}
        )
        cells = sum(own.points.size * (int(own.classes.max()) + 1) for own in row_sets)
        return Swarms(
            open_device(self.run.device, "pso", self.particles * cells), settings, row_sets
        )

    def _fit_many(self, models: Sequence[Self], tables: Iterator[Instances]) -> None:
        waiting: list[tuple[Self, SwarmFit]] = []
        cells = 0
        for model, table in zip(models, tables, strict=True):
            fit = model._start(table)
            if len(fit.classes) > 1 and fit.centroids.size:
                waiting.append((model, fit))
                cells += fit.rows.points.size
            if waiting and (cells > _CELLS_AT_ONCE or model is models[-1]):
                self._search([fit for _, fit in waiting])
                for trained, fit in waiting:
                    trained._finish(fit)
                waiting, cells = [], 0

    def _start(self, data: Instances) -> SwarmFit:
        """Set up the model that stands if one class, or no attribute, leaves nothing to search."""
        self._encoder = Encoder.fit(data)
        self._labels, classes = np.unique(data.classes, return_inverse=True)
        self._priors = np.bincount(classes, data.weights) / data.weights.sum()
        self._classes = np.arange(len(self._labels))
        self._centroids = np.tile(self._encoder.means.astype(np.float32), (len(self._labels), 1))
        self._temperature = 1.0
        rows = RowSet(self._encoder.encode(data, np.float32), classes, data.weights)
        self._cover = self._cover_of(rows, np.full(len(data), self._priors.argmax()))
        self._encoder, self._header = self._encoder.with_header(self.header)
        unplaced = np.full(self._centroids.shape, np.nan, np.float32)
        return SwarmFit(rows, self.seed, unplaced, np.arange(len(self._labels)), history=[])

    def _finish(self, fit: SwarmFit) -> None:
        self._centroids, self._classes = fit.centroids, fit.classes
        gaps, nearest = gaps_and_nearest(fit.rows.points, fit.centroids, fit.classes)
        self._temperature = fit_temperature(gaps, fit.rows.classes, fit.rows.weights).value
        self._cover = self._cover_of(fit.rows, nearest)

    def _cover_of(self, rows: RowSet, nearest: Ints) -> Floats:
        own = rows.weights * (self._classes[nearest] == rows.classes)
        return np.column_stack(
            [sum_by(nearest, w, len(self._classes)) for w in (rows.weights, own)]
        )

    def _distributions(self, data: Instances) -> Floats:
        distributions = np.zeros((len(data), data.num_classes))
        if self._centroids.size:
            gaps = class_gaps(self._encoder.encode(data), self._centroids, self._classes)
            distributions[:, self._labels] = probabilities(gaps, self._temperature)
        else:
            distributions[:, self._labels] = self._priors
        return distributions

    def _scoring_model(self) -> Description:
        return self.export_description()

    def _measures(self) -> dict[str, float]:
        return {"centroids": len(self._centroids)}

    def _describe(self) -> str:
        return model_text(self.name, self.segments(), None)

    def _explain(self, data: Instances) -> Instances:
        blocks = distance_blocks(self._encoder.encode(data), self._centroids)
        return explanation(blocks, self._labels[self._classes], data.class_attribute)

    def _get_state(self) -> State:
        arrays = self._encoder.arrays()
        arrays |= {"labels": self._labels, "priors": self._priors}
        arrays |= {"centroids": self._centroids, "classes": self._classes}
        arrays |= {} if self._cover is None else {"cover": self._cover}
        state = State({"temperature": self._temperature}, arrays)
        return self._segments.added_to(state) if self._segments else state

    def _set_state(self, state: State) -> None:
        self._encoder = Encoder.from_state(state, self.header)
        self._labels, self._classes = stored_classes(state, self.header.num_classes)
        self._priors = state.numbers("priors", len(self._labels))
        self._centroids = state.numbers("centroids", len(self._classes), len(self._encoder.means))
        self._temperature = state.positive("temperature")
        if "cover" in state.arrays:
            self._cover = state.numbers("cover", len(self._classes), 2).clip(min=0)
        self._segments = stored_segments(state, self.header, self._spreads())
