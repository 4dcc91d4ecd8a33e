"""Synthetic rows in place of the earlier ones, made from what the model says of those.

New rows that are unlike the earlier ones would make it forget them, unless it rehearses these too.
"""

import numpy as np

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.data.columns.attribute import MISSING_CODE, Column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.sparse import sparse_table, with_column
from clcentroid.inspection.novelty import NoveltyReference
from clcentroid.inspection.profile import Distribution, Profile
from clcentroid.models.cooperative.predictor import Predictor
from clcentroid.scoring.model import Softmax

_ROWS = (1000, 8000)  # the least and the most
_MOST_CELLS = 1 << 24
_SAMPLE_ROWS = 4000
_MOST_WEIGHT = 10.0  # times the mean weight
_MOST_NOVEL = 0.1  # of the new rows; with more, the earlier ones did not lie at their places
_JITTER = 0.15  # of a number's rank
_MOST_SWAPPED = 0.3  # the share of a row's values that are drawn from all earlier rows
_CLEAR_SHIFT = 0.3  # standard deviations, beyond
_BY_CHANCE = 4.0  # so many standard errors


def is_shifted(predictor: Predictor, profile: Profile, data: Instances) -> bool:
    """Whether the rows' classes, or their points, clearly differ from the earlier ones."""
    data, model, earlier = data[:_SAMPLE_ROWS], predictor.model, _class_distribution(profile)
    shares = data.weights / data.weights.sum()
    chance = _BY_CHANCE * np.sqrt((shares**2).sum())
    if data.class_attribute.is_nominal:
        expected = earlier.at
        if not np.isin(data.classes, predictor.labels).all():
            return True
        found = sum_by(data.classes, shares, data.num_classes)[predictor.labels]
        gaps = 2 * np.abs(np.sqrt(found) - np.sqrt(expected))  # with about even noise
        if (gaps > chance + _CLEAR_SHIFT * np.sqrt(expected) / 2).any():
            return True
    elif abs(shares @ earlier.ranks(data.classes) - 0.5) * 12**0.5 > chance + _CLEAR_SHIFT:
        return True
    # The earlier rows' points have a mean of 0, and spread about as far as the prototypes do.
    points = np.hstack(list(model.points_of(data)))
    for view, own in model.by_view(points):
        means = own @ shares
        spreads = np.maximum((own - means[:, None]) ** 2 @ shares, view.prototypes.var(0, float))
        if np.linalg.norm(means) > (chance + _CLEAR_SHIFT) * np.sqrt(spreads.sum()):
            return True
    return False


def synthetic_rows(
    predictor: Predictor, earlier: NoveltyReference, header: Instances, seed: int
) -> Instances:
    """Rows around the prototypes' typical values, or from the clusters that tell novelty, with the
    model's own answers as classes. Their weights add up to 1, and give each class its share.
    """
    random, model, summary = np.random.default_rng(seed), predictor.model, predictor.summary
    profile, target = earlier.axes.profile, header.index_of(header.class_attribute.name)
    sparse = np.sort(model.sparse.attributes) if model.sparse else np.empty(0, np.intp)
    count = min(int(np.clip(2 * profile.rows, *_ROWS)), _MOST_CELLS // header.num_attributes + 50)
    # By the root of their weight, so that a rare class gets rows too.
    chances = np.sqrt(summary.cover[:, 0]) + 1e-6 * np.sqrt(summary.cover[:, 0].max())
    origins = random.choice(len(chances), count, p=chances / chances.sum())
    weights, swapped = chances[origins], random.uniform(0, _MOST_SWAPPED, count)

    # Whichever has more centres knows the rows better. Clusters may lack attributes, though.
    used = {*model.attributes, *sparse.tolist()}
    clusters = len(earlier.clusters.masses) * (used <= set(earlier.axes.attributes.tolist()))
    clustered = slice(count * clusters // (clusters + np.bincount(summary.views).max()))
    drawn, weights[clustered] = earlier.drawn_values(clustered.stop, random), weights.mean()
    columns: dict[int, Column] = {}
    for index in np.setdiff1d(np.arange(header.num_attributes), sparse).tolist():
        column = _column(summary.values[origins, index], profile.of(index), swapped, random)
        if index in drawn:
            column[clustered] = np.where(np.isnan(drawn[index]), column[clustered], drawn[index])
        is_nominal = header.attributes[index].is_nominal
        columns[index] = (
            np.nan_to_num(column, nan=MISSING_CODE).astype(int) if is_nominal else column
        )
    rows = _table(header, columns, _entries(predictor, origins, sparse, random))

    scores = model.scores_of(rows)
    if predictor.scaling:
        answers = predictor.scaling.numbers(scores)
    else:
        classes = (scores + random.gumbel(size=scores.shape)).argmax(axis=0)
        weights *= _class_distribution(profile).at[classes] / sum_by(classes, weights)[classes]
        answers = predictor.labels[classes]
    rows = with_column(rows, target, answers)
    return rows._with_rows(rows.columns, weights / weights.sum())


def relabelled_rows(
    predictor: Predictor, earlier: NoveltyReference, data: Instances, seed: int
) -> Instances:
    """The new rows again, with the classes and weights that the earlier rows had at such places.

    Synthetic rows can be told from real ones, so with those alone, all real rows would seem to have
    the new rows' classes. The weights add up to about 1, or less where a class is far from them.
    """
    data = data[np.flatnonzero(np.isin(data.classes, predictor.labels))[:_SAMPLE_ROWS]]
    if not len(data) or np.mean(earlier.novelty(data, data) > 0.99) > _MOST_NOVEL:
        return data[:0]
    profile = earlier.axes.profile
    rows = data[np.arange(max(_ROWS[0], 2 * len(data))) % len(data)]
    scores, shares = predictor.model.scores_of(rows), _class_distribution(profile).at
    chances = Softmax().probabilities(scores)
    found = sum_by(np.searchsorted(predictor.labels, rows.classes), rows.weights, len(shares))
    density_ratios = np.maximum(chances @ (found / found.sum() / shares), 1 / _MOST_WEIGHT)
    classes = (scores + np.random.default_rng(seed).gumbel(size=scores.shape)).argmax(axis=0)
    rows = with_column(rows, rows.index_of(rows.class_attribute.name), predictor.labels[classes])
    return rows._with_rows(rows.columns, rows.weights / found.sum() / density_ratios)


def _class_distribution(profile: Profile) -> Distribution:
    """Its `at` has the shares of the classes that occurred, in the order of the model's scores."""
    return profile.of(profile.header.class_attribute.name)


def _column(
    typical: Floats, earlier: Distribution, swapped: Floats, random: np.random.Generator
) -> Floats:
    levels, chance = random.random((2, len(typical)))
    anywhere = np.where(
        random.random(len(levels)) < earlier.missing, np.nan, earlier.quantiles(levels)
    )
    if earlier.attribute.is_numeric:
        ranks = np.nan_to_num(earlier.ranks(typical)) + random.normal(0, _JITTER, len(typical))
        nearby = earlier.quantiles(1 - np.abs(1 - np.abs(ranks)))  # reflected at both ends
        typical = np.where(np.isnan(typical), np.nan, nearby)
    return np.where(chance < swapped, anywhere, typical)


def _entries(
    predictor: Predictor, origins: Ints, attributes: Ints, random: np.random.Generator
) -> Floats:
    """A sparse attribute has its usual value, as often as gives its mean."""
    if (sparse := predictor.model.sparse) is None:
        return np.empty((len(origins), 0))
    units = sparse.units[np.argsort(sparse.attributes)]
    means = np.nan_to_num(predictor.summary.values[origins[:, None], attributes])
    entries: Floats = np.copysign(units, means) * (random.random(means.shape) < abs(means) / units)
    return entries


def _table(header: Instances, dense: dict[int, Column], entries: Floats) -> Instances:
    if not entries.size:
        return Instances(header.attributes, list(dense.values()), class_index=header.class_index)
    from scipy.sparse import csr_array

    matrix = csr_array(entries.reshape(len(entries), -1), dtype=np.float64)
    return sparse_table(header.attributes, dense, matrix, class_index=header.class_index)
