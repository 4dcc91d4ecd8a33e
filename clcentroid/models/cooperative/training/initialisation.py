"""From a recipe to a fit for the gradient engine, with its starting parameters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed, members, offsets, sum_by
from clcentroid.models.cooperative.encoding import Encoding
from clcentroid.models.cooperative.training.recipes import Recipe
from clcentroid.models.cooperative.training.targets import Targets
from clcentroid.opencl.gradient import monotone
from clcentroid.opencl.gradient.problem import Fit, Parameters, Rates

_SAMPLE_ROWS = 1000  # on which the start is measured
_LABEL_SIZE = 1.3  # of a label's axis, beside a number's standard deviation of 1
_PULL = 0.3  # a prototype starts at a row of its class, moved so far towards the class's mean
_LEAST_ORDER = 1 << 15  # draws of rows before they repeat
_LEAST_EPOCH = 10  # steps, however few the rows
_RATE = 0.018
USUAL_BATCH, _WIDEST_BATCH, _LEAST_BATCHES = 256, 2048, 64  # rows in a step, and steps in a pass
_ROWS_PER_RAREST = 16  # the most in a wide step, for each row of the rarest class
_RATE_GROWTH, _STEP_SAVING = 0.5, 0.93  # powers of how much wider than usual the steps are
_SPARSE_NOISE = 0.2  # keeps prototypes apart where all rows start at one point


def batch_size(classes: Ints) -> int:
    """A large table bears wide steps, which many cores can share. Not so if a class has only a
    handful of rows: it is soon learned by heart, and a fit needs its steps before that.
    """
    if len(classes) <= 2000:
        return min(USUAL_BATCH // 2, -(-len(classes) // 16) * 16)
    sizes = np.bincount(classes)
    rows = min(len(classes) // _LEAST_BATCHES, _ROWS_PER_RAREST * int(sizes[sizes > 0].min()))
    return int(np.clip(1 << rows.bit_length() - 1, USUAL_BATCH, _WIDEST_BATCH))


@dataclass(frozen=True)
class Fold:
    """Rows to train on and rows to score, under an encoding that knows only the former."""

    encoding: Encoding
    targets: Targets
    training: Ints  # in random order
    held_out: Ints
    batch_size: int
    seed: int
    map: str  # the option

    @property
    def is_trivial(self) -> bool:
        """Whether there is no input to learn from, or no difference to learn."""
        return not (self.encoding.rows.starts[-1] and np.ptp(self.targets.values))

    @property
    def epoch_steps(self) -> float:
        return max(len(self.training) / self.batch_size, _LEAST_EPOCH)

    @property
    def most_rank(self) -> int:
        """Of a view that starts on the axes."""
        return -(-(self._is_monotone + int(self._axes.shape[1])) // 4) * 4

    def steps_for(self, usual: float) -> int:
        """The fold's steps that do as much as so many of the usual width."""
        return round(usual / float(max(self.batch_size / USUAL_BATCH, 1) ** _STEP_SAVING))

    def sized(self, recipe: Recipe, most_prototypes: int | None = None) -> Recipe:
        classes, inputs = len(self.targets.prior), max(len(self.encoding.inputs), 1)
        recipe = recipe.sized(classes, len(self.targets.values), inputs)
        recipe = recipe if most_prototypes is None else recipe.within(classes, most_prototypes)
        return replace(recipe, is_additive=True) if self._is_monotone else recipe

    def ended_at(self, fit: Fit, parameters: Parameters) -> Fit:
        """It starts from these, with lines of 0 for the inputs that the fold did not see."""
        table = parameters.table * self.encoding.is_shown[:, None]
        return replace(fit, start=parameters._replace(table=table))

    def fit(
        self, recipe: Recipe, steps: int, start: Parameters | None = None, order: Ints | None = None
    ) -> Fit:
        """The rates fall over the second half of the steps."""
        widening = max(self.batch_size / USUAL_BATCH, 0.5)
        rate, is_full = _RATE * recipe.rate * widening**_RATE_GROWTH, self.map == "full"
        scaling = rate * (self.map != "none") * (2.5 if recipe.on_axes else 0.8)
        rates = Rates(
            slope=rate * is_full * (1 if recipe.on_axes else 0.5),
            curve=rate * is_full * recipe.bending,
            label=rate * is_full,
            scale=scaling / max(widening, 1) ** 0.25,
            prototype=rate * max(3, recipe.start_spread / 2),
            bias=rate,
        )
        penalty = recipe.penalty * self.targets.dispersion / len(self.training)
        return Fit(
            rows=self.encoding.rows,
            loss=self.targets.loss,
            loss_parameter=self.targets.parameter,
            order=self._order if order is None else order,
            held_out=self.held_out,
            start=start or self.start(recipe),
            classes=members(self.allotted(recipe.prototypes))[0],
            steps=steps,
            seed=child_seed(self.seed, recipe.name),
            rates=rates,
            cooling=(steps // 2, steps),
            gain=recipe.view_gain,
            input_dropout=recipe.input_dropout,
            view_dropout=recipe.view_dropout,
            decay=0.7 * penalty,
            additive_decay=5 * penalty,
            sparsity=0.05 * penalty,
        )

    def allotted(self, prototypes: int) -> Ints:
        """Those of a view for each class: one, and of the rest a share by the root of its size."""
        roots = np.sqrt(self._class_sizes)
        ends = np.round(roots.cumsum() / roots.sum() * (prototypes - len(roots)))
        return np.asarray(1 + np.diff(ends, prepend=0), np.intp)

    def start(self, recipe: Recipe) -> Parameters:
        random = np.random.default_rng(child_seed(self.seed, recipe.name, "start"))
        views, class_count = recipe.views, len(self.targets.prior)
        if recipe.on_axes:
            mix = np.tile(self._principal_axes(recipe.rank), views)
        else:
            mix = random.normal(size=(self._axes.shape[1], views * recipe.rank))
        if self._is_monotone:
            mix[:, :: mix.shape[1] // views] = 0
        table, sample = self._axes @ mix, self._sample @ mix
        table *= recipe.start_spread / (np.sqrt(sample.var(axis=0).sum() / views) or 1)

        sizes, counts = self._class_sizes, self.allotted(recipe.prototypes)
        classes, numbers = members(counts)
        # Each view takes other rows of a class, in the order of `training`.
        turns = numbers + counts[classes] * np.arange(views)[:, None] + random.integers(2**30)
        rows = self._by_class[offsets(sizes)[classes] + turns % sizes[classes]]
        points = (self._design(rows.ravel()) @ table).reshape(views, len(classes), views, -1)
        points = points[range(views), :, range(views)]
        means = (self._class_means @ table).reshape(class_count, views, -1).swapaxes(0, 1)
        pull = np.maximum(_PULL, 1 / counts)[classes, None]
        prototypes = (1 - pull) * points + pull * means[:, classes]
        noise = 0.01 * table.any(axis=0) + _SPARSE_NOISE * (self.encoding.rows.entries is not None)
        prototypes += random.normal(size=prototypes.shape) * noise.reshape(views, 1, -1)

        biases = self.targets.prior - recipe.gain * views**0.5 * np.log(counts)
        if self._is_monotone:
            self._start_monotone_axes(table, prototypes, classes, random)
        table = np.pad(table, ((0, 0), (0, class_count * recipe.is_additive)))
        return Parameters(table, prototypes, biases)

    def _start_monotone_axes(
        self, table: Floats, prototypes: Floats, classes: Ints, random: np.random.Generator
    ) -> None:
        """See opencl/gradient/monotone.py."""
        rows = self.encoding.rows
        for curve in np.flatnonzero(rows.directions):
            slots = slice(*rows.starts[curve : curve + 2])
            ramp = rows.directions[curve] * rows.ramps[slots] / np.abs(rows.ramps[slots]).max()
            table[slots, :: prototypes.shape[2]] = 0.3 * monotone.lane(rows) * ramp[:, None]
        depths = monotone.CORRIDOR + random.uniform(0, 0.5, prototypes.shape[:2])
        prototypes[:, :, 0] = (2 * classes - 1) * depths

    def _design(self, rows: Ints) -> Any:
        return self.encoding.positions[rows].design(self.encoding.rows.starts)

    @property
    def _is_monotone(self) -> bool:
        return bool(self.encoding.rows.directions.any())

    @cached_property
    def _axes(self) -> Any:
        """Slots × axes, sparse: an axis for each curve's ramp, and one for each label."""
        from scipy.sparse import block_diag, coo_array

        rows = self.encoding.rows
        ramps, shares = (np.split(a, rows.starts[1:-1]) for a in (rows.ramps, rows.frequencies))
        is_free = rows.directions == 0  # a monotone curve acts on the monotone axes alone
        blocks = [ramp[:, None] * free for ramp, free in zip(ramps, is_free, strict=False)]
        for own in shares[rows.curves : len(self.encoding.inputs)]:
            block = _LABEL_SIZE * (np.eye(len(own)) - own)
            blocks.append(block if len(own) > 2 else block[:, :1] * 2**0.5)
        if rows.entries is not None:  # their lines start at 0
            blocks.append(np.zeros((rows.entries.shape[1], 1)))
        return block_diag([coo_array(blocks[0]), *blocks[1:]], "csr")  # or it is a matrix

    @cached_property
    def _sample(self) -> Floats:
        return np.asarray((self._design(self.training[:_SAMPLE_ROWS]) @ self._axes).toarray())

    @cached_property
    def _class_sizes(self) -> Ints:
        return np.bincount(self.targets.classes[self.training], minlength=len(self.targets.prior))

    @cached_property
    def _by_class(self) -> Ints:
        return self.training[np.argsort(self.targets.classes[self.training], kind="stable")]

    @cached_property
    def _class_means(self) -> Floats:
        """Classes × slots, from each class's first rows."""
        sizes = self._class_sizes
        classes, numbers = members(np.minimum(sizes, _SAMPLE_ROWS // 2))
        design = self._design(self._by_class[offsets(sizes)[classes] + numbers]).tocoo()
        cells = classes[design.coords[0]] * design.shape[1] + design.coords[1]
        sums = sum_by(cells, design.data, len(sizes) * design.shape[1]).reshape(len(sizes), -1)
        return sums / np.bincount(classes)[:, None]

    def _principal_axes(self, rank: int) -> Floats:
        """Axes × a multiple of 4. Where there are too many to keep, the class means lead."""
        count, first = self._axes.shape[1], int(self._is_monotone)
        if first + count <= rank:
            return np.eye(count, self.most_rank, first)
        return np.pad(self._components[:, : rank - first], ((0, 0), (first, 0)))

    @cached_property
    def _components(self) -> Floats:
        means, sample = self._class_means @ self._axes, self._sample
        stacked = np.vstack([means * np.linalg.norm(sample) / (np.linalg.norm(means) or 1), sample])
        # A few rounds of subspace iteration, which cost far less than a decomposition.
        basis = np.random.default_rng(self.seed).normal(size=(sample.shape[1], 32))
        for _ in range(3):
            basis = np.linalg.qr(stacked.T @ (stacked @ basis) + 1e-3 * basis).Q
        return basis.round(6)  # the last bits would differ between machines

    @cached_property
    def _order(self) -> Ints:
        weights, seed = self.targets.weights[self.training], child_seed(self.seed, "order")
        passes = max(min(_LEAST_ORDER // len(weights), 64), 2)
        return self.training[drawn_batches(weights, passes, self.batch_size, seed)]


def drawn_batches(weights: Floats, passes: int, batch_size: int, seed: int) -> Ints:
    """Evenly spaced draws give each row its share of the turns, so steps need no weights."""
    random, ends = np.random.default_rng(seed), weights.cumsum()
    reached = np.ceil(ends * (len(ends) / ends[-1]) - random.random((passes, 1)))
    reached[:, ends == ends[-1]] = len(ends)
    turns = np.diff(reached.clip(max=len(ends)).astype(np.intp), prepend=0)
    draws = np.tile(np.arange(len(ends), dtype=np.int32), passes).repeat(turns.ravel())
    order = random.permuted(draws.reshape(passes, -1), axis=1)
    return np.resize(order, (-(-order.size // batch_size), batch_size))
