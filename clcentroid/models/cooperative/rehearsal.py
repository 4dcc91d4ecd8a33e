"""Synthetic rows in place of the earlier ones, made from what the model says of those."""

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.data.columns.attribute import MISSING_CODE, Column, as_floats
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import dense_columns, sparse_matrix, sparse_table, with_column
from clcentroid.inspection.novelty import NoveltyReference
from clcentroid.inspection.profile import Distribution, Profile
from clcentroid.models.cooperative.predictor import Predictor
from clcentroid.models.cooperative.training.options import Options
from clcentroid.models.cooperative.training.targets import matching_offsets
from clcentroid.scoring.model import Softmax

_JITTER = (0.15, 0.04)  # of a number's rank: around a prototype, and around a new row
_MOST_SWAPPED = 0.3  # the share of a row's values that come from elsewhere
_CLUSTERED = 0.75  # of the other rows, if the clusters have all the model's attributes
_LEAST_ROWS, _MOST_CELLS = 2000, 1 << 22
_CLEAR_SHIFT, _BY_CHANCE = 0.3, 4.0  # standard deviations, beyond so many standard errors


def synthetic_rows(
    old: Predictor, earlier: NoveltyReference, new: Instances, is_alike: bool, options: Options
) -> Instances:
    """Without classes. Some are variations of `new` rows, within what the earlier ones held.
    The others lie around the prototypes, or in the clusters that tell novelty.
    """
    random, model, profile = np.random.default_rng(options.seed), old.model, earlier.axes.profile
    words = np.sort(model.sparse.attributes) if model.sparse else np.empty(0, np.intp)
    dense = np.setdiff1d([*dense_columns(new), *model.attributes, new.class_index], words)
    wanted = min(4 * profile.rows, options.effort.student_rows // 2, _MOST_CELLS // len(dense))
    count = options.clock.affordable(max(wanted, _LEAST_ROWS), _LEAST_ROWS, _LEAST_ROWS)
    known = np.flatnonzero(np.isin(new.classes, old.labels) | bool(old.scaling))
    share = len(known) / (len(known) + 100) * (0.7 if is_alike else 0.4)
    # By the root of their weight, so that a rare class gets rows too. The last stands for all.
    chances = np.sqrt(np.append(old.summary.cover[:, 0], profile.weight / 10))
    origins = random.choice(len(chances), count, p=chances / chances.sum())
    typical = np.vstack([old.summary.values, np.zeros(new.num_attributes)])
    swapped = np.where(origins < len(chances) - 1, random.uniform(0, _MOST_SWAPPED, count), 1)
    has_all = np.isin([*model.attributes, *words], earlier.axes.attributes).all()
    is_clustered = random.random(count) < _CLUSTERED * has_all
    clustered, sources = earlier.drawn_values(count, random), np.resize(known, count)
    kept = (random.random(count) < share) * random.uniform(1 - _MOST_SWAPPED, 1, count)

    columns: dict[int, Column] = {}
    for index in dense.tolist():
        own, (levels, gaps, swaps, keeps) = profile.of(index), random.random((4, count))
        anywhere = np.where(gaps < own.missing, np.nan, own.quantiles(levels))
        column = _near(typical[origins, index], own, _JITTER[0], anywhere, random)
        column = np.where(swaps < swapped, anywhere, column)
        if index in clustered:
            column = np.where(is_clustered & ~np.isnan(clustered[index]), clustered[index], column)
            column[is_clustered & (gaps < own.missing)] = np.nan
        varied = _near(as_floats(new.columns[index][sources]), own, _JITTER[1], column, random)
        columns[index] = column = np.where(keeps < kept, varied, column)
        if new.attributes[index].is_nominal:
            columns[index] = np.nan_to_num(column, nan=MISSING_CODE).astype(np.int32)
    if len(dense) == new.num_attributes:
        return Instances(new.attributes, list(columns.values()), class_index=new.class_index)

    from scipy.sparse import csr_array

    # A sparse attribute is drawn by itself, as often as it was not 0, and with its usual value.
    others, units = np.setdiff1d(range(new.num_attributes), dense), np.zeros(new.num_attributes)
    if model.sparse:
        units[model.sparse.attributes] = model.sparse.units
        units *= np.sign(sum_by(profile.owners, profile.values * profile.at, len(units)))
    rates = np.maximum((1 - profile.zeros / profile.rows) * (units != 0), 1e-12)[others]
    rows = np.arange(count).repeat(random.poisson(rates.sum() * (1 - kept)))
    places = random.choice(len(others), len(rows), p=rates / rates.sum())
    drawn = csr_array((np.ones(len(rows), bool), (rows, places)), (count, len(others)))
    matrix = sparse_matrix(new[sources], others)
    matrix.data[random.random(matrix.nnz) >= kept.repeat(np.diff(matrix.indptr))] = 0
    matrix = matrix - matrix * drawn + drawn * units[others]
    return sparse_table(new.attributes, columns, matrix, class_index=new.class_index)


def _near(
    values: Floats, earlier: Distribution, jitter: float, other: Floats, random: np.random.Generator
) -> Floats:
    """A label that the earlier rows lacked may name a person, so `other` takes its place."""
    if earlier.attribute.is_numeric:
        ranks = np.nan_to_num(earlier.ranks(values)) + random.normal(0, jitter, len(values))
        other = np.where(np.isnan(values), other, earlier.quantiles(1 - abs(1 - abs(ranks))))
    else:
        other = np.where(np.isin(values, earlier.values), values, other)
    return np.where(np.isnan(values) & (earlier.missing > 0), np.nan, other)


def labelled(
    rows: Instances, old: Predictor, earlier: Profile, aim: str
) -> tuple[Instances, Floats]:
    """With classes drawn from the model's answers, and the offsets that undo an objective's."""
    scores, known = old.model.scores_of(rows), earlier.of(rows.class_attribute.name)
    levels = (np.random.default_rng(earlier.rows).permutation(len(rows)) + 0.5) / len(rows)
    offsets: Floats = np.zeros(len(scores))
    weights = np.ones(len(rows))
    if old.scaling and (errors := old.errors):
        predicted, ratios = old.scaling.numbers(scores), np.quantile(errors.quantiles, levels)
        answers = predicted + errors.sizes(rows, predicted, None) * ratios
        answers = answers.clip(low := known.values[0], known.values[-1])
        if aim != "absolute" and (mean := np.mean(answers - low)):  # the noise must change no total
            answers += (answers - low) * max(np.mean(predicted - answers) / mean, -1)
        if low < 0 <= answers.min():  # or the model would get a floor at 0
            answers[answers.argmin()] = low * 1e-9
    else:
        if aim != "accuracy":
            offsets = matching_offsets(lambda: [(scores, weights)], known.at, None)
        chances = Softmax().probabilities(scores + offsets[:, None])
        for _ in range(8):  # towards the earlier shares of the classes
            weights /= (chances @ (weights @ chances / weights.sum() / known.at)).clip(min=0.5)
        classes = (chances.cumsum(axis=1)[:, :-1] < levels[:, None]).sum(axis=1)
        for one in np.setdiff1d(range(len(scores)), classes):  # the rarest class needs a row too
            classes[(chances[:, one] * (np.bincount(classes)[classes] > 1)).argmax()] = one
        weights *= (weights @ chances)[classes] / sum_by(classes, weights)[classes]
        answers = old.labels[classes]
    rows = with_column(rows, rows.index_of(rows.class_attribute.name), answers)
    return rows._with_rows(rows.columns, weights / weights.sum() * earlier.weight), offsets


def is_shifted(earlier: Profile, labels: Ints, data: Instances) -> bool:
    """Whether the shares of the classes, or the mean rank of any attribute, clearly differ."""
    shares, target = data.weights / data.weights.sum(), data.index_of(data.class_attribute.name)
    chance = _BY_CHANCE * np.sqrt((shares**2).sum() + 1 / earlier.rows)
    if data.class_attribute.is_nominal:
        expected = np.sqrt(earlier.of(target).at)
        found = np.sqrt(sum_by(data.classes, shares, data.num_classes)[labels])
        if (2 * np.abs(found - expected) > chance + _CLEAR_SHIFT * expected / 2).any():
            return True
    watched = [*earlier.watched.tolist(), *[target] * data.class_attribute.is_numeric]
    ranks = (earlier.of(index).ranks(as_floats(data.columns[index])) for index in watched)
    gaps = (abs(shares @ np.nan_to_num(own - 0.5)) * 12**0.5 for own in ranks)
    return any(gap > chance + _CLEAR_SHIFT for gap in gaps)
