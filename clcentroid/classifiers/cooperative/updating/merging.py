"""One description of the earlier rows and the new ones, from a description of each."""

from dataclasses import replace
from typing import Any

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.cooperative.prediction.predictor import ErrorModel
from clcentroid.classifiers.cooperative.prediction.summary import Summary
from clcentroid.data.columns.sparse_columns import nominal_mask
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.labels import LEAST_ROWS


def merged_summary(
    old: Summary, new: Summary, origins: Ints, rows: Instances, takes_new_conditions: bool
) -> Summary:
    """`origins` has each prototype's number in `old`, or -1. `new` describes the `rows`."""
    is_nominal, target = rows.class_attribute.is_nominal, rows.class_index
    old_total, new_total = (own.cover[own.views == 0, 0].sum() for own in (old, new))
    is_fresh_view = new.views > old.views.max()  # the new rows must stand for all in it
    new = new.scaled(np.where(is_fresh_view, 1 + old_total / new_total, 1), is_nominal)
    old_cover = np.where(origins[:, None] < 0, 0, old.cover[origins])
    cover = old_cover + new.cover
    shares = np.where(origins < 0, 1, new.cover[:, 0] / np.where(cover[:, 0], cover[:, 0], 1))

    if len(rows) < LEAST_ROWS:  # too few to describe anything
        shares = (origins < 0) * 1.0
    before, after, parts = old.values[origins], new.values, shares[:, None]
    heavier = np.where(parts > 0.5, after, before)
    mixed = np.where(before == after, before, (1 - parts) * before + parts * after)
    values = np.where(nominal_mask(rows.attributes) | np.isnan(mixed), heavier, mixed)
    overall = None
    if not is_nominal:
        moments = (before[:, target], old_cover[:, 1]), (after[:, target], new.cover[:, 1])
        cover[:, 1] = _pooled(*moments, shares)[1]
        earlier, later = (own.segments(rows).moments() for own in (old, new))
        overall = np.array(_pooled(earlier, later, new_total / (old_total + new_total)))

    relevance = old_total * old.relevance + new_total * new.relevance
    conditions = new.conditions
    if old.conditions and not takes_new_conditions:
        conditions = replace(
            old.conditions, owners=np.flatnonzero(origins >= 0)[old.conditions.owners]
        )
    relevance = (relevance / (relevance.sum() or 1)).round(6)
    return Summary(values, new.views, cover, relevance, conditions, overall)


def _pooled(old: tuple[Any, Any], new: tuple[Any, Any], share: Any) -> tuple[Any, Any]:
    """The mean and deviation of two parts together, of which the new one has this share."""
    within = np.hypot(np.sqrt(1 - share) * old[1], np.sqrt(share) * new[1])
    gap = new[0] - old[0]
    return old[0] + share * gap, np.hypot(within, np.sqrt(share * (1 - share)) * gap)


def merged_errors(errors: ErrorModel, ratios: Floats, weights: Floats, share: float) -> ErrorModel:
    """`ratios` are new held-out errors over their expected size, and get this share of the say."""
    old = errors.quantiles
    values = np.append(old, ratios)
    masses = np.append(np.full(len(old), (1 - share) / len(old)), share * weights / weights.sum())
    order = np.argsort(values, kind="stable")
    levels = masses[order].cumsum() - masses[order] / 2
    wanted = (np.arange(len(old)) + 0.5) / len(old)
    return errors._replace(quantiles=np.interp(wanted, levels, values[order]))
