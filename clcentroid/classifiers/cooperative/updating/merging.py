"""One description of the earlier rows and the new ones, from a description of each."""

from dataclasses import replace

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.classifiers.cooperative.prediction.predictor import ErrorModel
from clcentroid.classifiers.cooperative.prediction.summary import Summary
from clcentroid.data.columns.sparse_columns import nominal_mask
from clcentroid.data.table.instances import Instances


def merged_summary(
    old: Summary, new: Summary, origins: Ints, header: Instances, takes_new_conditions: bool
) -> Summary:
    """`origins` has each prototype's number in `old`, or -1."""
    is_nominal, target = header.class_attribute.is_nominal, header.class_index
    old_total, new_total = (own.cover[own.views == 0, 0].sum() for own in (old, new))
    is_fresh_view = new.views > old.views.max()  # the new rows must stand for all in it
    new = new.scaled(np.where(is_fresh_view, 1 + old_total / new_total, 1), is_nominal)
    old_cover = np.where(origins[:, None] < 0, 0, old.cover[origins])
    cover = old_cover + new.cover
    shares = np.where(origins < 0, 1, new.cover[:, 0] / np.where(cover[:, 0], cover[:, 0], 1))

    before, after, parts = old.values[origins], new.values, shares[:, None]
    heavier = np.where(parts > 0.5, after, before)
    mixed = np.where(before == after, before, (1 - parts) * before + parts * after)
    values = np.where(nominal_mask(header.attributes) | np.isnan(mixed), heavier, mixed)
    if not is_nominal:
        gaps = np.sqrt(shares * (1 - shares)) * (after - before)[:, target]
        within = np.hypot(np.sqrt(1 - shares) * old_cover[:, 1], np.sqrt(shares) * new.cover[:, 1])
        cover[:, 1] = np.hypot(within, gaps)

    relevance = old_total * old.relevance + new_total * new.relevance
    conditions = new.conditions
    if old.conditions and not takes_new_conditions:
        conditions = replace(
            old.conditions, owners=np.flatnonzero(origins >= 0)[old.conditions.owners]
        )
    return Summary(
        values, new.views, cover, (relevance / (relevance.sum() or 1)).round(6), conditions
    )


def merged_errors(errors: ErrorModel, ratios: Floats, weights: Floats, share: float) -> ErrorModel:
    """`ratios` are new held-out errors over their expected size, and get this share of the say."""
    old = errors.quantiles
    values = np.append(old, ratios)
    masses = np.append(np.full(len(old), (1 - share) / len(old)), share * weights / weights.sum())
    order = np.argsort(values, kind="stable")
    levels = masses[order].cumsum() - masses[order] / 2
    wanted = (np.arange(len(old)) + 0.5) / len(old)
    return errors._replace(quantiles=np.interp(wanted, levels, values[order]))
