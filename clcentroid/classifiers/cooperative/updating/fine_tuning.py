"""A few gradient steps on the new rows, of which the model takes a share by their weight."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.common.seeds import child_seed
from clcentroid.classifiers.cooperative.encoding.inputs import Positions
from clcentroid.classifiers.cooperative.prediction.views import Model
from clcentroid.classifiers.cooperative.training.initialisation import drawn_batches
from clcentroid.classifiers.cooperative.training.learner import Options
from clcentroid.classifiers.cooperative.training.losses import Targets
from clcentroid.classifiers.cooperative.training.selection import is_clearly_better
from clcentroid.classifiers.cooperative.updating.warm_start import WarmStart, engine_rows
from clcentroid.classifiers.profile.profile import Profile
from clcentroid.device.gradient.problem import Fit, Parameters, Rates

_RATES = Rates(slope=0.002, curve=0.005, label=0.004, scale=0.008, prototype=0.006, bias=0.004)
_PENALTY = 0.05  # in rows' worth of evidence
_BATCH = 256
_LEAST_ROWS = (100, 500)  # fewer get as many steps as these do, without rehearsal and with it
_SHARE_POWER = 0.7  # with 1, the model would be the plain mean over all updates, and learn slowly
_EVIDENT_ROWS = 1000  # the most earlier rows that have a say in the temperature
_ROW_CURVATURE = 0.15  # of a usual row's loss, in the logarithm of the temperature


class Pace(NamedTuple):
    steps: float  # for 1,000 new rows; they grow with the root of the number
    rate: float = 1.0


# The first of each is the default. Rehearsal guards what the model knows, so it can go faster.
USUAL_PACES = [Pace(80), Pace(25), Pace(250)]
REHEARSING_PACES = [Pace(300, 2), Pace(100), Pace(900, 2)]


class Lesson(NamedTuple):
    """The new rows, in random order, and after them any that stand in for the earlier ones."""

    positions: Positions
    targets: Targets
    new_rows: int
    share: float  # of all the weight so far, that these rows stand for
    parts: Sequence[Ints]  # to hold out in turn


def fine_tuned(
    model: Model, lesson: Lesson, profile: Profile, options: Options
) -> tuple[Model, Ints, Floats]:
    """The model, and some of the rows with their scores from models that did not see them."""
    from clcentroid.device.gradient.training import train
    from clcentroid.device.runtime.selection import open_device

    targets, everyone = lesson.targets, np.arange(len(lesson.positions))
    rows = engine_rows(model, lesson.positions, targets.values, profile, options.monotone)
    start, share = WarmStart(model, rows), lesson.share**_SHARE_POWER
    is_rehearsing, penalty = lesson.new_rows < len(everyone), _PENALTY / profile.rows
    paces = REHEARSING_PACES if is_rehearsing else USUAL_PACES
    size = max(lesson.new_rows, _LEAST_ROWS[is_rehearsing]) / 1000

    def trained(pairs: Sequence[tuple[Pace, Ints]], time_share: float) -> list[Parameters]:
        fits = []
        for pace, training in pairs:
            seed = child_seed(options.seed, repr(pace))
            steps = round(max(pace.steps * size**0.5, pace.steps / 10 * size, 1))
            passes = int(np.clip(steps * _BATCH // len(training), 2, 64))
            order = training[drawn_batches(targets.weights[training], passes, _BATCH, seed)]
            fits.append(
                Fit(
                    *(rows, targets.loss, order, everyone[:0], start.parameters, start.classes),
                    *(steps, seed, Rates(*np.multiply(_RATES, pace.rate)), start.gains),
                    decay=0.7 * penalty,
                    additive_decay=5 * penalty,
                )
            )
        context = open_device(options.device, "gradient")
        return train(context, fits, must_stop=lambda: options.clock.is_late(time_share))

    pace, held_out = paces[0], everyone
    scores = model.scores(lesson.positions) if not lesson.parts else None
    if scores is None:
        held_out = np.concatenate(lesson.parts)
        pairs = [(one, np.delete(everyone, part)) for one in paces for part in lesson.parts]
        found = iter(trained(pairs, 0.6))
        results = {
            one: np.hstack(
                [start.model(next(found), share).scores(lesson.positions[p]) for p in lesson.parts]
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
    sharpness = _sharpness(targets[held_out], scores, min(profile.rows, _EVIDENT_ROWS))
    scores = targets.sharpened(scores, sharpness)
    (final,) = trained([(pace, everyone)], 0.9)
    model = _sharpened(start.model(final, share), sharpness, targets)
    return start.in_half_precision(model, options.seed), held_out, scores


def _sharpness(targets: Targets, scores: Floats, earlier_rows: int) -> float:
    """One Newton step on its logarithm, held back by the evidence of so many earlier rows."""
    count = len(targets.values)
    rows = np.tile(np.arange(count), _EVIDENT_ROWS // count + 1)  # the log loss doubts few rows
    targets, scores = targets[rows], scores[:, rows]
    low, middle, high = (
        count * targets.losses(targets.sharpened(scores, np.exp(0.1 * step))).sum()
        for step in (-1, 0, 1)
    )
    slope, curvature = (high - low) / 0.2, max(low - 2 * middle + high, 0) / 0.01
    move = -slope / (curvature + _ROW_CURVATURE * earlier_rows)
    return round(float(np.exp(np.clip(move, -0.5, 0.5))), 4)


def _sharpened(model: Model, sharpness: float, targets: Targets) -> Model:
    table = model.table.copy()
    table[:, sum(view.rank for view in model.views) :] *= sharpness
    views = [replace(view, gain=view.gain * sharpness) for view in model.views]
    biases = targets.sharpened(model.biases[:, None], sharpness)[:, 0]
    return replace(model, table=table, views=views, biases=biases)
