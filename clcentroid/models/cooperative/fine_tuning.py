"""A few gradient steps on the new rows, of which the model takes a share by their weight.

The engine's views all have one shape, so smaller ones are padded: with coordinates of 0, which get
no gradient, and with prototypes that are too far away to matter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, child_seed, offsets, sum_by
from clcentroid.inspection.profile import Profile
from clcentroid.models.cooperative.encoding import Encoding, with_entries
from clcentroid.models.cooperative.growth import is_curved
from clcentroid.models.cooperative.training.initialisation import drawn_batches
from clcentroid.models.cooperative.training.losses import Targets
from clcentroid.models.cooperative.training.options import Options
from clcentroid.opencl.gradient.monotone import within_rules
from clcentroid.opencl.gradient.problem import Fit, Parameters, Rates, Rows
from clcentroid.scoring.model import Closeness, Input, Sum
from clcentroid.scoring.positions import Positions

_FAR_AWAY = 1000.0
_LEVELS = (np.arange(200) + 0.5) / 200
_LARGEST_HALF = 6e4

_RATES = Rates(slope=0.002, curve=0.005, label=0.004, scale=0.008, prototype=0.006, bias=0.004)
_PENALTY = 0.05  # in rows' worth of evidence
_BATCH = 256
_LEAST_ROWS = (100, 500)  # fewer get as many steps as these do, without rehearsal and with it
_SHARE_POWER = 0.7  # with 1, the model would be the plain mean over all updates, and learn slowly
_EVIDENT_ROWS = 1000  # the most earlier rows that have a say in the temperature
_ROW_CURVATURE = 0.15  # of a usual row's loss, in the logarithm of the temperature


def engine_rows(
    model: Sum,
    positions: Positions,
    targets: Floats,
    profile: Profile,
    monotone: Mapping[int, int],
) -> Rows:
    """The slots' frequencies are those of all rows so far. The curved inputs must come first."""
    curves = list(filter(is_curved, model.inputs))
    frequencies = [_frequencies(one, profile) for one in model.inputs]
    ramps = [*map(_ramp, frequencies[: len(curves)]), *(0 * f for f in frequencies[len(curves) :])]
    directions = [monotone.get(one.attribute, 0) for one in curves]
    rows = Rows(
        np.ascontiguousarray(positions.dense, np.float32),
        targets,
        model.starts,
        curves=len(curves),
        frequencies=np.concatenate([[], *frequencies]),
        ramps=np.concatenate([[], *ramps]),
        directions=np.array(directions, np.intp),
    )
    return with_entries(Encoding(list(model.inputs), rows), positions.entries).rows


class WarmStart:
    def __init__(self, model: Sum, rows: Rows) -> None:
        self._model, self._rows, views = model, rows, model.views
        counts = np.max([np.bincount(view.owners) for view in views], axis=0)
        rank, coordinates = -(-max(v.width for v in views) // 4) * 4, sum(v.width for v in views)
        self.classes = np.arange(len(counts)).repeat(counts)
        self.gains = np.array([view.gain for view in views])
        additive = np.arange(model.table.shape[1] - coordinates)
        self._columns = np.concatenate(
            [
                *(n * rank + np.arange(v.width) for n, v in enumerate(views)),
                len(views) * rank + additive,
            ]
        )
        self._places = [
            offsets(counts)[own] + np.arange(len(own)) - np.searchsorted(own, own)
            for own in (view.owners for view in views)
        ]

        # The engine keeps each input's mean at 0, so the prototypes and biases move along.
        means = np.add.reduceat(rows.frequencies[:, None] * model.table, rows.starts[:-1])
        table = np.zeros((len(model.table), len(views) * rank + len(additive)))
        table[:, self._columns] = model.table - means.repeat(np.diff(rows.starts), axis=0)
        shift = means.sum(axis=0)
        prototypes = np.zeros((len(views), len(self.classes), rank))
        prototypes[:, :, 1] = _FAR_AWAY
        for own, places, (view, move) in zip(
            prototypes, self._places, model.by_view(shift), strict=True
        ):
            own[places] = np.pad(view.prototypes - move, ((0, 0), (0, rank - view.width)))
        biases = model.biases + (shift[coordinates:] if len(additive) else 0)
        self.parameters = self._ruled(Parameters(table, prototypes, biases))

    def model(self, trained: Parameters, share: float) -> Sum:
        """So far along the way from the start to `trained`."""
        pairs = zip(self.parameters, trained, strict=True)
        return self._unpadded(Parameters(*(old + share * (new - old) for old, new in pairs)))

    def in_half_precision(self, model: Sum, seed: int) -> Sum:
        """Rounded up or down at random, or many small updates would all be rounded away."""
        random = np.random.default_rng(seed)

        def dithered(values: Floats) -> Floats:
            values = values.clip(-_LARGEST_HALF, _LARGEST_HALF)
            steps = np.spacing(np.abs(values).astype(np.float16)) * (values != 0)
            moved: Floats = values + steps * random.uniform(-0.5, 0.5, values.shape)
            return moved

        table, prototypes = (array.copy() for array in self.parameters[:2])
        table[:, self._columns] = dithered(model.table)
        for own, places, view in zip(prototypes, self._places, model.views, strict=True):
            own[places, : view.width] = dithered(view.prototypes)
        ruled = self._ruled(Parameters(table, prototypes, model.biases))
        halves = ruled.table.astype(np.float16), ruled.prototypes.astype(np.float16)
        rounded = self._unpadded(Parameters(*halves, model.biases))
        pairs = zip(rounded.views, model.views, strict=True)
        views = [replace(view, gain=own.gain) for view, own in pairs]
        return rounded.with_views(views, rounded.table)

    def _ruled(self, parameters: Parameters) -> Parameters:
        return within_rules(parameters, self._rows, int((self.classes == 0).sum()))

    def _unpadded(self, parameters: Parameters) -> Sum:
        views = [
            Closeness(own[places, : view.width], view.owners, view.gain)
            for own, places, view in zip(
                parameters.prototypes, self._places, self._model.views, strict=True
            )
        ]
        table = parameters.table[:, self._columns]
        return replace(self._model, biases=parameters.biases).with_views(views, table)


def _frequencies(one: Input, profile: Profile) -> Floats:
    values = profile.of(one.attribute)
    if values.attribute.is_nominal:
        column, masses = np.append(values.values, -1).astype(np.intp), values.at
    else:
        column, masses = (
            np.append(values.quantiles(_LEVELS), np.nan),
            _LEVELS * 0 + 1 / len(_LEVELS),
        )
    places, masses = one.locate(column), np.append(masses * (1 - values.missing), values.missing)
    places, masses = places[places >= 0], masses[places >= 0]
    lower = places.astype(np.intp)
    shares = sum_by(lower, masses * (lower + 1 - places), one.lines + 1)
    shares = (shares + sum_by(lower + 1, masses * (places - lower), one.lines + 1))[:-1] + 1e-9
    frequencies: Floats = shares / shares.sum()
    return frequencies


def _ramp(frequencies: Floats) -> Floats:
    ranks = frequencies.cumsum() - frequencies / 2 - 0.5
    ramp: Floats = ranks / max(np.sqrt(frequencies @ ranks**2), 0.05)
    return ramp


class Pace(NamedTuple):
    steps: float  # for 1,000 new rows; they grow with the root of the number
    rate: float = 1.0


# The first of each is the default. Rehearsal guards what the model knows, so it can go faster.
USUAL_PACES = [Pace(80), Pace(25), Pace(250)]
REHEARSING_PACES = [Pace(300, 2), Pace(100), Pace(900, 2)]


class TuningData(NamedTuple):
    """The new rows, in random order, and after them any synthetic ones."""

    positions: Positions
    targets: Targets
    new_rows: int
    share: float  # of all the weight so far, that these rows stand for
    parts: Sequence[Ints]  # to hold out in turn


def fine_tuned(
    model: Sum, tuning: TuningData, profile: Profile, options: Options
) -> tuple[Sum, Ints, Floats]:
    """The model, and some of the rows with their scores from models that did not see them."""
    from clcentroid.opencl.gradient.training import train
    from clcentroid.opencl.runtime.selection import open_device

    targets, everyone = tuning.targets, np.arange(len(tuning.positions))
    rows = engine_rows(model, tuning.positions, targets.values, profile, options.monotone)
    start, share = WarmStart(model, rows), tuning.share**_SHARE_POWER
    is_rehearsing, penalty = tuning.new_rows < len(everyone), _PENALTY / profile.rows
    paces = REHEARSING_PACES if is_rehearsing else USUAL_PACES
    size = max(tuning.new_rows, _LEAST_ROWS[is_rehearsing]) / 1000

    def trained(pairs: Sequence[tuple[Pace, Ints]], time_share: float) -> list[Parameters]:
        fits = []
        for pace, training in pairs:
            seed = child_seed(options.seed, repr(pace))
            steps = round(max(pace.steps * size**0.5, pace.steps / 10 * size, 1))
            passes = int(np.clip(steps * _BATCH // len(training), 2, 64))
            order = training[drawn_batches(targets.weights[training], passes, _BATCH, seed)]
            fits.append(
                Fit(
                    rows,
                    targets.loss,
                    order,
                    held_out=everyone[:0],
                    start=start.parameters,
                    classes=start.classes,
                    steps=steps,
                    seed=seed,
                    rates=Rates(*np.multiply(_RATES, pace.rate)),
                    gain=start.gains,
                    decay=0.7 * penalty,
                    additive_decay=5 * penalty,
                )
            )
        context = open_device(options.device, "gradient")
        return train(context, fits, must_stop=lambda: options.clock.is_late(time_share))

    pace, held_out = paces[0], everyone
    scores = model.scores(tuning.positions) if not tuning.parts else None
    if scores is None:
        held_out = np.concatenate(tuning.parts)
        pairs = [(one, np.delete(everyone, part)) for one in paces for part in tuning.parts]
        found = iter(trained(pairs, 0.6))
        results = {
            one: np.hstack(
                [start.model(next(found), share).scores(tuning.positions[p]) for p in tuning.parts]
            )
            for one in paces
        }
        judged = {one: targets[held_out].calibrated(own) for one, own in results.items()}
        best = min(paces, key=lambda one: judged[one].loss)
        if is_clearly_better(
            judged[best].losses, judged[pace].losses, options.effort, targets.loss
        ):
            pace = best
        scores = results[pace]
    inverse_temperature = _inverse_temperature(
        targets[held_out], scores, min(profile.rows, _EVIDENT_ROWS)
    )
    scores = targets.tempered(scores, inverse_temperature)
    (final,) = trained([(pace, everyone)], 0.9)
    model = _tempered(start.model(final, share), inverse_temperature, targets)
    return start.in_half_precision(model, options.seed), held_out, scores


def _inverse_temperature(targets: Targets, scores: Floats, earlier_rows: int) -> float:
    """One Newton step on its logarithm, held back by the evidence of so many earlier rows."""
    count = len(targets.values)
    rows = np.tile(np.arange(count), _EVIDENT_ROWS // count + 1)  # the log loss doubts few rows
    targets, scores = targets[rows], scores[:, rows]
    low, middle, high = (
        count * targets.losses(targets.tempered(scores, np.exp(0.1 * step))).sum()
        for step in (-1, 0, 1)
    )
    slope, curvature = (high - low) / 0.2, max(low - 2 * middle + high, 0) / 0.01
    move = -slope / (curvature + _ROW_CURVATURE * earlier_rows)
    return round(float(np.exp(np.clip(move, -0.5, 0.5))), 4)


def _tempered(model: Sum, inverse_temperature: float, targets: Targets) -> Sum:
    table = model.table.copy()
    table[:, sum(view.width for view in model.views) :] *= inverse_temperature
    views = [replace(view, gain=view.gain * inverse_temperature) for view in model.views]
    biases = targets.tempered(model.biases[:, None], inverse_temperature)[:, 0]
    return replace(model, biases=biases).with_views(views, table)
