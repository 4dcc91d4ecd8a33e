"""Which attributes matter, and how the prediction follows each one (partial dependence)."""

from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints
from clcentroid.core.protocols import HasPrototypes, HasRelevance
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column, missing_column
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import rows_to_predict
from clcentroid.data.table.sparse import with_column
from clcentroid.inspection.profile import Distribution, Profile
from clcentroid.inspection.profiling import profile_of
from clcentroid.inspection.wording import MISSING, counted, share_text, value_text
from clcentroid.report.charts import Axis, Chart, date_axis, number_axis, share_axis
from clcentroid.report.subject import Subject

_MOST_EFFECTS = (30, 8)  # usually, and for a table so wide that each takes long
_ROWS = (10, 400)  # the least and the most over which an effect is averaged
_CELLS = 2e5  # those rows × attributes
_PROFILED_ROWS = 5000
_MOST_SHUFFLED = 300  # attributes
_STEPS, _BARS, _LABELS, _CLASSES = 25, 24, 8, 3
_COMMON = 0.01  # the share of missing values from which they are shown, and of each cut-off tail
_DAY = 86_400_000  # milliseconds


class LabelLine(NamedTuple):
    label: str
    share: float  # of the rows
    places: Floats  # of each series, in percent
    text: str


class Panel(NamedTuple):
    """A number has a chart, and labels have rows."""

    name: str
    summary: str
    series: list[str]  # the classes, if there are several
    chart: Chart | None
    rows: list[LabelLine]
    note: str


class Effects(NamedTuple):
    panels: list[Panel]
    axis: Axis  # of the outcome, which all panels share
    rows: int  # over which they are averaged
    left_out: int  # attributes


class _Curve(NamedTuple):
    distribution: Distribution
    values: Floats  # of the attribute; the last is NaN if missing values are common
    outputs: Ints  # the classes that it is about, or 0 for a number
    means: Floats  # values × outputs


def importance(subject: Subject) -> dict[str, float]:
    """The model's own relevance, or else how much shuffling each attribute changes predictions."""
    model, header = subject.model, subject.model.header
    if isinstance(model, HasRelevance):
        shares = model.relevance()
        return shares if any(shares.values()) else {}
    if subject.tested is None or len(header.predictors) > _MOST_SHUFFLED:
        return {}
    rows = _test_rows(subject, _ROWS[1])
    before, changes = model.distributions_for_instances(rows), {}
    for index in header.predictors:
        shuffled = with_column(rows, index, np.roll(rows.columns[index], 1))  # they are random
        change = np.abs(model.distributions_for_instances(shuffled) - before)
        changes[header.attributes[index].name] = float(np.nansum(change))
    ranked, total = sorted(changes, key=lambda name: -changes[name]), sum(changes.values())
    return {name: changes[name] / total for name in ranked} if 0 < total < np.inf else {}


def effects(subject: Subject, shares: dict[str, float]) -> Effects | None:
    header = subject.model.header
    names = [name for name, share in shares.items() if share]
    count = int(np.clip(_CELLS / header.num_attributes, *_ROWS))
    indices = list(map(header.index_of, names[: _MOST_EFFECTS[count < 100]]))
    if indices and subject.tested:
        rows = _test_rows(subject, count)
        profile = subject.profile or profile_of(_test_rows(subject, _PROFILED_ROWS))
    elif indices and subject.profile and isinstance(subject.model, HasPrototypes):
        profile = subject.profile
        rows = _made_up_rows(subject.model.prototypes(), profile, indices, count)
    else:
        return None
    distributions = [one for one in map(profile.of, indices) if len(_values(one)) > 1]
    if not (curves := [_curve(subject, rows, one) for one in distributions]):
        return None
    means = np.concatenate([curve.means for curve in curves], axis=None)
    axis = share_axis(means) if subject.target.is_nominal else number_axis(means)
    panels = [_panel(subject, curve, axis) for curve in curves]
    return Effects(panels, axis, len(rows), len(header.predictors) - len(panels))


def _test_rows(subject: Subject, count: int) -> Instances:
    """In random order, and drawn by weight if the weights differ."""
    assert subject.tested
    random, data = np.random.default_rng(0), subject.tested.data
    chosen = random.permutation(len(data))[:count]
    if np.ptp(data.weights):
        scaled = data.weights / data.weights.max()
        chosen = random.choice(len(data), count, p=scaled / scaled.sum())
    rows = rows_to_predict(data[chosen], subject.model.header)
    return Instances(rows.attributes, rows.columns, class_index=rows.class_index)


def _made_up_rows(
    prototypes: Instances, profile: Profile, indices: list[int], count: int
) -> Instances:
    """The prototypes, by weight. A few lack the variety of real rows, so the fewer they are, the
    more of their values are drawn from the training rows' distribution instead.
    """
    random = np.random.default_rng(0)
    if not len(prototypes):  # all that matters is then drawn
        blank = [missing_column(attribute, 1) for attribute in prototypes.attributes]
        prototypes = Instances(prototypes.attributes, blank, class_index=prototypes.class_index)
    weights = prototypes.weights / (prototypes.weights.max() or 1) + 1e-9
    rows = prototypes[random.choice(len(weights), count, p=weights / weights.sum())]
    columns = list(rows.columns)
    for index in indices:
        distribution, levels = profile.of(index), random.random(count)
        if distribution.is_empty:
            continue
        drawn = distribution.quantiles(levels)
        if distribution.attribute.is_nominal:
            drawn = distribution.values[np.searchsorted(distribution.below, levels, "right") - 1]
        is_drawn = random.random(count) < 1.5 / len(prototypes)
        columns[index] = np.where(is_drawn, _stored(distribution.attribute, drawn), columns[index])
    return Instances(rows.attributes, columns, class_index=rows.class_index)


def _is_discrete(distribution: Distribution) -> bool:
    return len(distribution.values) <= _STEPS and distribution.at.sum() > 0.98


def _values(distribution: Distribution) -> Floats:
    """Those at which the effect is worked out."""
    values = distribution.values
    if distribution.attribute.is_nominal:
        values = values[np.sort(np.argsort(-distribution.at, kind="stable")[:_LABELS])]
    elif not _is_discrete(distribution):
        with np.errstate(invalid="ignore"):  # test rows may hold infinity
            inner = distribution.quantiles(np.linspace(_COMMON, 1 - _COMMON, _STEPS))
        values = inner if inner[0] < inner[-1] else values
        parts = np.linspace(0, 1, _STEPS // 2)[1:-1]  # so that a long tail has points too
        ends = values[np.isfinite(values)][[0, -1]] if np.isfinite(values).any() else [0, 0]
        even = ends[0] * (1 - parts) + ends[1] * parts
        values = np.append(values, even)
        if distribution.attribute.type == "date" and ends[1] - ends[0] > _STEPS * _DAY:
            values = (values / _DAY).round() * _DAY
        elif (distribution.values == distribution.values.round()).all():
            values = values.round()
    values = np.unique(values[np.isfinite(values)])
    return np.append(values, np.nan) if distribution.missing >= _COMMON else values


def _stored(attribute: Attribute, values: Floats) -> Column:
    if attribute.is_nominal:
        return np.nan_to_num(values, nan=MISSING_CODE).astype(np.int32)
    return values


def _curve(subject: Subject, rows: Instances, distribution: Distribution) -> _Curve:
    attribute, values = distribution.attribute, _values(distribution)
    repeated = rows[np.tile(np.arange(len(rows)), len(values))]
    column = _stored(attribute, values).repeat(len(rows))
    answers = subject.model.distributions_for_instances(
        with_column(repeated, rows.index_of(attribute.name), column)
    )
    means = (np.nan_to_num(answers) / len(rows)).reshape(len(values), len(rows), -1).sum(axis=1)
    outputs = np.sort(np.argsort(-np.ptp(means, axis=0), kind="stable")[:_CLASSES])
    outputs = outputs if subject.focus is None else np.array([subject.focus])
    return _Curve(distribution, values, outputs, means[:, outputs])


def _panel(subject: Subject, curve: _Curve, axis: Axis) -> Panel:
    distribution, values, outputs, means = curve
    attribute, spread = distribution.attribute, axis.high - axis.low
    series = list(map(subject.label, outputs)) if len(outputs) > 1 else []
    strongest = int(np.ptp(means, axis=0).argmax())
    texts = [subject.outcome_text(mean, spread) for mean in means[:, strongest]]
    low, high = int(means[:, strongest].argmin()), int(means[:, strongest].argmax())
    summary = "Little or no effect on average."
    if texts[low] != texts[high]:
        most, least = (
            f"{value_text(attribute, values[one], 3, values[other])} ({texts[one]})"
            for one, other in ((high, low), (low, high))
        )
        start = f'"{series[strongest]}" is likeliest' if series else "Highest"
        summary = f"{start} at {most}, {'least so' if series else 'lowest'} at {least}."

    is_known, note = ~np.isnan(values), ""
    if attribute.is_numeric and is_known.sum() > 1:
        if not is_known.all():
            note = f"Where it is {MISSING} ({share_text(distribution.missing)} of rows): "
            note += f"{series[strongest]} {texts[-1]}." if series else f"{texts[-1]}."
        chart = _chart(distribution, values[is_known], means[is_known], axis)
        return Panel(attribute.name, summary, series, chart, [], note)

    places = np.searchsorted(distribution.values, values).clip(max=len(distribution.at) - 1)
    missing = distribution.missing
    shares = np.where(is_known, distribution.at[places] * (1 - missing), missing)
    rows = [
        LabelLine(value_text(attribute, values[i]), shares[i], axis.place(means[i]), texts[i])
        for i in np.argsort(-means[:, strongest], kind="stable")
    ]
    if (rarer := len(distribution.values) - is_known.sum()) > 0:
        left = f"{counted(rarer, 'rarer label')}, with {share_text(1 - shares.sum())} of the rows"
        note = f"Not shown: {left}."
    return Panel(attribute.name, summary, series, None, rows, note)


def _chart(distribution: Distribution, values: Floats, means: Floats, up: Axis) -> Chart:
    are_whole = bool((values == values.round()).all())
    is_discrete, span = _is_discrete(distribution), values[-1] / 2 - values[0] / 2
    if distribution.attribute.type == "date":
        across = date_axis(values)
    else:
        across = number_axis(values, 0.06 if is_discrete else 0.02, are_whole)
    chart = Chart(across, up)
    for number, own in enumerate(means.T):
        chart.line(values, own, f"s{number}")
        if is_discrete:
            chart.dots(values, own, f"s{number} small")
    if is_discrete:
        half = min(span / 12, 0.9 * np.diff(values / 2).min())
        shares = distribution.at[np.isfinite(distribution.values)]
        chart.histogram(values - half, values + half, shares)
        return chart
    parts = np.linspace(0, 1, _BARS + 1)
    edges = values[0] * (1 - parts) + values[-1] * parts
    if are_whole and span < 100:  # each bar holds as many whole numbers
        step = np.ceil(2 * span / _BARS)
        edges = np.arange(values[0] - 0.5, values[-1] + step, step)
    ranks = distribution.ranks(np.nextafter(edges, np.where(edges == edges[0], -np.inf, np.inf)))
    chart.histogram(edges[:-1], edges[1:], np.nan_to_num(np.diff(ranks)))
    return chart
