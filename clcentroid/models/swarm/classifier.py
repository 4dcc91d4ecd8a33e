"""What `single` and `stepwise` share: the swarm's options, the model, and training in batches."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import fields, replace
from typing import Self

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed, sum_by
from clcentroid.core.capabilities import Capabilities
from clcentroid.core.classifier import Classifier
from clcentroid.core.options import Option
from clcentroid.data.table.headers import recoded
from clcentroid.data.table.instances import Instances
from clcentroid.display import progress_bar
from clcentroid.errors import ClcentroidError
from clcentroid.inspection import conditions
from clcentroid.inspection.segments import Segments, stored_segments
from clcentroid.inspection.text import model_text
from clcentroid.models.swarm import nearest
from clcentroid.opencl.pso.problem import RowSet, Search, SearchResult, SwarmSettings
from clcentroid.scoring import Description, Shares, Softmax, Sum
from clcentroid.scoring.encoding import Encoder
from clcentroid.scoring.links import fit_temperature, probabilities
from clcentroid.scoring.state import State

Course = Generator[Search, SearchResult, None]  # a fit's searches; it is sent each one's result

_CELLS_AT_ONCE = 1 << 24  # encoded values of the fits that are in memory together
_DESCRIBED_ROWS, _DESCRIBED_CELLS = (1500, 8000), 2e7  # the least and the most; × the model's size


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
        scores = nearest.scoring_sum(self._encoder, header, *model)
        return Description(header, scores, Softmax(), self._labels)

    _scoring_model = export_description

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
        sample = recoded(conditions.sample_of(shuffled, size)[1], self.header)
        blocks = nearest.distance_blocks(self._encoder.encode(sample), self._centroids)
        distances, classes = np.vstack(list(blocks)).T, self._labels[self._classes]
        winners, sparse, count = distances.argmin(axis=0)[None], np.empty(0, np.intp), len(classes)
        if not self._centroids.size:  # every row gets the commonest class
            winners[:] = self._priors.argmax()
        values, _ = conditions.typical_rows(
            sample, winners, count, classes, lambda rows: distances[:, rows], sparse
        )
        figures = values, np.zeros(count, np.intp), self._cover, self._spreads()
        found = Segments(self.header, *figures, overall=conditions.overall_outcome(data))
        rules = conditions.found_conditions(found, sample, winners, sparse)
        self._segments = replace(found, conditions=rules)

    def _check_options(self) -> None:
        for name in ("velocity", "position"):
            if getattr(self, f"{name}_min") >= getattr(self, f"{name}_max"):
                raise ClcentroidError(f"option {name}_min must be below {name}_max")

    def _fit_many(self, models: Sequence[Self], tables: Iterator[Instances]) -> None:
        waiting, cells = [], 0
        for model, table in zip(models, tables, strict=True):
            rows = model._start(table)
            if len(model._labels) > 1 and rows.points.size:
                waiting.append((model, rows))
                cells += rows.points.size
            if waiting and (cells > _CELLS_AT_ONCE or model is models[-1]):
                self._search(waiting)
                waiting, cells = [], 0

    def _start(self, data: Instances) -> RowSet:
        """Set up the model that stands if one class, or no attribute, leaves nothing to search."""
        encoder = Encoder.fit(data)
        self._labels, classes = np.unique(data.classes, return_inverse=True)
        self._priors = np.bincount(classes, data.weights) / data.weights.sum()
        self._classes, self._temperature = np.arange(len(self._labels)), 1.0
        self._centroids = np.tile(encoder.means.astype(np.float32), (len(self._labels), 1))
        rows = RowSet(encoder.encode(data, np.float32), classes, data.weights)
        self._count_cover(rows, np.full(len(data), self._priors.argmax()))
        self._encoder, self._header = encoder.with_header(self.header)
        return rows

    def _search(self, fits: Sequence[tuple[Self, RowSet]]) -> None:
        """Take the models through their courses side by side, so that they share launches."""
        # Imported late, so that a saved model predicts where OpenCL is absent.
        from clcentroid.opencl.pso.swarm import Swarms
        from clcentroid.opencl.runtime.selection import open_device

        shared = self.options.keys() & {field.name for field in fields(SwarmSettings)}
        given = {name: self.options[name] for name in shared}
        settings = SwarmSettings(ring=self.topology == "ring", **given)
        parts = [model._split(rows) for model, rows in fits]
        cells = sum(own.points.size * (int(own.classes.max()) + 1) for own, _ in parts)
        device = open_device(self.run.device, "pso", self.particles * cells)
        swarms, searches = Swarms(device, settings, [training for training, _ in parts]), {}
        with progress_bar(self.run.progress, self.name, "it") as bar:
            for number, (model, _) in enumerate(fits):
                unplaced = np.full(model._centroids.shape, np.nan, np.float32)
                first = Search(number, model._classes, unplaced, child_seed(model.seed, "swarm", 0))
                course = model._course(first, *parts[number], bar.set_postfix_str)
                searches[course] = next(course)
            while searches:
                if len(fits) > 1:
                    bar.set_postfix_str(f"{len(searches)} fits left")
                bar.reset(len(searches) * self.iterations)
                results = swarms.run(list(searches.values()), bar.update)
                for course, found in zip(list(searches), results, strict=True):
                    try:
                        searches[course] = course.send(found)
                    except StopIteration:
                        del searches[course]
        for model, rows in fits:
            gaps, winners = nearest.gaps_and_winners(rows.points, model._centroids, model._classes)
            model._temperature = fit_temperature(gaps, rows.classes, rows.weights)
            model._count_cover(rows, winners)

    def _split(self, rows: RowSet) -> tuple[RowSet, RowSet]:
        """The rows that the swarms see, and those that judge what they find."""
        return rows, rows

    def _course(
        self, search: Search, training: RowSet, held_out: RowSet, report: Callable[[str], object]
    ) -> Course:
        """Set the centroids and their classes. `search` has one unplaced centroid per class."""
        self._centroids = (yield search).centroids

    def _count_cover(self, rows: RowSet, winners: Ints) -> None:
        parts = rows.weights, rows.weights * (self._classes[winners] == rows.classes)
        self._cover = np.column_stack([sum_by(winners, own, len(self._classes)) for own in parts])

    def _distributions(self, data: Instances) -> Floats:
        distributions, shares = np.zeros((len(data), data.num_classes)), self._priors
        if self._centroids.size:
            gaps = nearest.class_gaps(self._encoder.encode(data), self._centroids, self._classes)
            shares = probabilities(gaps, self._temperature)
        distributions[:, self._labels] = shares
        return distributions

    def _measures(self) -> dict[str, float]:
        return {"centroids": len(self._centroids)}

    def _describe(self) -> str:
        return model_text(self.name, self.segments(), None)

    def _explain(self, data: Instances) -> Instances:
        blocks = nearest.distance_blocks(self._encoder.encode(data), self._centroids)
        return nearest.explanation(blocks, self._labels[self._classes], data.class_attribute)

    def _get_state(self) -> State:
        arrays = self._encoder.arrays() | {"labels": self._labels, "priors": self._priors}
        arrays |= {"centroids": self._centroids, "classes": self._classes}
        arrays |= {} if self._cover is None else {"cover": self._cover}
        state = State({"temperature": self._temperature}, arrays)
        return self._segments.added_to(state) if self._segments else state

    def _set_state(self, state: State) -> None:
        self._encoder = Encoder.from_state(state, self.header)
        self._labels, self._classes = nearest.stored_classes(state, self.header.num_classes)
        self._priors = state.numbers("priors", len(self._labels))
        self._centroids = state.numbers("centroids", len(self._classes), len(self._encoder.means))
        self._temperature = state.positive("temperature")
        if "cover" in state.arrays:
            self._cover = state.numbers("cover", len(self._classes), 2).clip(min=0)
        self._segments = stored_segments(state, self.header, self._spreads())
