"""A trained model as the start of a fit, and back.

The engine's views all have one shape, so smaller ones are padded: with coordinates of 0, which get
no gradient, and with prototypes that are too far away to matter.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, offsets, sum_by
from clcentroid.classifiers.cooperative.encoding.encoder import Encoding, with_entries
from clcentroid.classifiers.cooperative.encoding.inputs import Input, Positions
from clcentroid.classifiers.cooperative.prediction.views import Model, View
from clcentroid.classifiers.cooperative.updating.growth import is_curved
from clcentroid.classifiers.profile.profile import Profile
from clcentroid.device.gradient.monotone import within_rules
from clcentroid.device.gradient.problem import Parameters, Rows

_FAR_AWAY = 1000.0
_LEVELS = (np.arange(200) + 0.5) / 200
_LARGEST_HALF = 6e4


def engine_rows(
    model: Model,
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
        *(targets, model.starts, len(curves)),
        *(np.concatenate([[], *frequencies]), np.concatenate([[], *ramps])),
        directions=np.array(directions, np.intp),
    )
    return with_entries(Encoding(model.inputs, rows), positions.entries).rows


class WarmStart:
    def __init__(self, model: Model, rows: Rows) -> None:
        self._model, self._rows, views = model, rows, model.views
        counts = np.max([np.bincount(view.classes) for view in views], axis=0)
        rank, coordinates = -(-max(v.rank for v in views) // 4) * 4, sum(v.rank for v in views)
        self.classes = np.arange(len(counts)).repeat(counts)
        self.gains = np.array([view.gain for view in views])
        additive = np.arange(model.table.shape[1] - coordinates)
        self._columns = np.concatenate(
            [
                *(n * rank + np.arange(v.rank) for n, v in enumerate(views)),
                len(views) * rank + additive,
            ]
        )
        self._places = [
            offsets(counts)[own] + np.arange(len(own)) - np.searchsorted(own, own)
            for own in (view.classes for view in views)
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
            own[places] = np.pad(view.prototypes - move, ((0, 0), (0, rank - view.rank)))
        biases = model.biases + (shift[coordinates:] if len(additive) else 0)
        self.parameters = self._ruled(Parameters(table, prototypes, biases))

    def model(self, trained: Parameters, share: float) -> Model:
        """So far along the way from the start to `trained`."""
        pairs = zip(self.parameters, trained, strict=True)
        return self._unpadded(Parameters(*(old + share * (new - old) for old, new in pairs)))

    def in_half_precision(self, model: Model, seed: int) -> Model:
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
            own[places, : view.rank] = dithered(view.prototypes)
        ruled = self._ruled(Parameters(table, prototypes, model.biases))
        halves = ruled.table.astype(np.float16), ruled.prototypes.astype(np.float16)
        rounded = self._unpadded(Parameters(*halves, model.biases))
        pairs = zip(rounded.views, model.views, strict=True)
        return replace(rounded, views=[replace(view, gain=own.gain) for view, own in pairs])

    def _ruled(self, parameters: Parameters) -> Parameters:
        return within_rules(parameters, self._rows, int((self.classes == 0).sum()))

    def _unpadded(self, parameters: Parameters) -> Model:
        views = [
            View(own[places, : view.rank], view.classes, view.gain)
            for own, places, view in zip(
                parameters.prototypes, self._places, self._model.views, strict=True
            )
        ]
        table = parameters.table[:, self._columns]
        return replace(self._model, table=table, views=views, biases=parameters.biases)


def _frequencies(one: Input, profile: Profile) -> Floats:
    values = profile.of(one.attribute)
    if values.attribute.is_nominal:
        column, masses = np.append(values.values, -1).astype(np.intp), values.at
    else:
        column, masses = (
            np.append(values.quantiles(_LEVELS), np.nan),
            _LEVELS * 0 + 1 / len(_LEVELS),
        )
    places, masses = one.positions(column), np.append(masses * (1 - values.missing), values.missing)
    places, masses = places[places >= 0], masses[places >= 0]
    lower = places.astype(np.intp)
    shares = sum_by(lower, masses * (lower + 1 - places), one.slots + 1)
    shares = (shares + sum_by(lower + 1, masses * (places - lower), one.slots + 1))[:-1] + 1e-9
    frequencies: Floats = shares / shares.sum()
    return frequencies


def _ramp(frequencies: Floats) -> Floats:
    ranks = frequencies.cumsum() - frequencies / 2 - 0.5
    ramp: Floats = ranks / max(np.sqrt(frequencies @ ranks**2), 0.05)
    return ramp
