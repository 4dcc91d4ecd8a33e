"""Each attribute's effect drawn and put into words, beside what happened in the test rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask, sum_by
from clcentroid.data.columns.attribute import Attribute
from clcentroid.display import shortened
from clcentroid.evaluation.groups import Groups, even_bins
from clcentroid.inspection.shapes import Shapes
from clcentroid.inspection.wording import MISSING, counted, share_text
from clcentroid.report.charts import (
    BARS,
    Axis,
    Chart,
    Scale,
    amount_text,
    date_axis,
    factor_axis,
    factor_text,
    log_odds,
    number_axis,
    rate_text,
    share_axis,
)
from clcentroid.report.effects import Curve, averaged_rows, curves, drawn_range, shape_outputs
from clcentroid.report.subject import Section, Subject, Tested
from clcentroid.scoring.dates import with_parts
from clcentroid.scoring.links import Number

_COLOURS = 10  # as in style.css
_BINS, _LABELS, _CLASSES, _PAIRS = 12, 12, 3, 3
_ENOUGH_ROWS = 20  # or in a small table, a share of:
_ENOUGH_SHARE = 0.02
_SLIGHT, _SLIGHT_RATIO = 0.02, np.log(1.05)  # the first is a share of the scale
_OWN_PART = 1 / 3  # of a gap in the outcome; below it, the reader is told where the rest went


class _Levels(NamedTuple):
    """The values of an attribute that a panel speaks of. A missing one is NaN, and comes last."""

    curve: Curve
    values: Floats
    shares: Floats | None  # of the rows, if each value has a line; None for a chart
    is_solid: Mask  # whether it has enough rows to set the scale, and to be named
    outputs: list[int]  # the classes that are drawn, the most moved first

    @property
    def attribute(self) -> Attribute:
        return self.curve.distribution.attribute


class _Observed(NamedTuple):
    """The test rows, in bins of an attribute."""

    points: Floats  # a typical value of each bin
    names: list[str]
    bins: Ints  # of each row; after the last, those that are in none
    groups: Groups
    tested: Tested

    def outcomes(self, output: int) -> Floats:
        """As `Groups` gives them."""
        if (actual := self.tested.actual).dtype.kind == "f":
            return self.groups.mean(actual)[:, :-1]
        return self.groups.rate(actual == output)[:, :-1]


def effects(subject: Subject, shares: dict[str, float]) -> Section | None:
    if subject.shapes is not None and (parts := subject.shapes.date_parts):
        tested = subject.tested
        tested = tested and replace(tested, matched=with_parts(tested.matched, parts))
        subject = replace(subject, profile=subject.shapes.profile, tested=tested)
    if not (found := curves(subject, shares)):
        return None
    levels = [_levels(subject, curve) for curve in found]
    drawn = [own.curve.at(own.values[own.is_solid], o) for own in levels for o in own.outputs]
    scale = _scale(subject, np.concatenate(drawn))
    panels = [_panel(subject, scale, own, found) for own in levels]
    return {
        "panels": panels,
        "scale": scale,
        "pairs": [] if subject.shapes is None else _pairs(subject, subject.shapes, scale),
        "is_flat": _is_flat(subject, scale) and not any(panel["is_clear"] for panel in panels),
        "rows": min(averaged_rows(subject), len(subject.tested.rows) if subject.tested else 0),
        "left_out": len((subject.reference or subject.model).header.predictors) - len(panels),
    }


def _is_flat(subject: Subject, scale: Scale) -> bool:
    """Whether the shapes are most of the model, and all are weak. Wide bands alone do not tell:
    attributes that can stand in for each other have those too.
    """
    if subject.shapes is None or subject.profile is None or subject.shapes.explained < 0.5:
        return False
    quartiles = subject.profile.of(subject.target.name).quantiles([0.25, 0.75])
    return bool(scale.span < (np.ptp(quartiles) / 2 if scale.kind == "amount" else np.log(2)))


def _scale(subject: Subject, drawn: Floats) -> Scale:
    if subject.shapes is None:
        if subject.target.is_nominal:
            return Scale("probability", share_axis(drawn))
        return Scale("number", number_axis(drawn))
    link, drawn = subject.shapes.description.link, np.append(drawn, 0)
    if isinstance(link, Number) and not link.is_logarithmic:
        return Scale("amount", number_axis(drawn))
    return Scale("odds" if subject.target.is_nominal else "factor", factor_axis(drawn))


def _levels(subject: Subject, curve: Curve) -> _Levels:
    own, tested, profile = curve.distribution, subject.tested, subject.reference
    assert profile
    values, shares = subject.values_of(own.attribute), None
    if own.attribute.is_nominal or len(values) <= 2:
        is_known = np.isin(own.values, curve.values if own.attribute.is_nominal else values)
        values, shares = own.values[is_known], own.at[is_known]
    elif tested and subject.is_code(own.attribute):
        is_known = np.isfinite(column := tested.matched.values(own.attribute.name))
        places = np.searchsorted(values, column[is_known])
        shares = sum_by(places, tested.weights[is_known], len(values))
        shares /= shares.sum() or 1
    else:
        low, high = drawn_range(values, own)
        values = np.union1d(curve.values[(low < curve.values) & (curve.values < high)], [low, high])
    is_solid = np.ones(len(values), bool)
    if shares is not None:
        shares = shares * (1 - own.missing)
        if own.missing:
            values, shares = np.append(values, np.nan), np.append(shares, own.missing)
        is_solid = shares >= min(_ENOUGH_ROWS / profile.rows, _ENOUGH_SHARE, shares.max())
    return _Levels(curve, values, shares, is_solid, _outputs(subject, curve.effects[:-1]))


def _outputs(subject: Subject, effects: Floats) -> list[int]:
    """No two have the same colour."""
    if subject.focus is not None or subject.target.is_numeric:
        return [subject.focus or 0]
    if subject.shapes is not None and subject.profile:  # what the odds do to the probabilities
        shares = subject.profile.of(subject.target.name).label_shares()
        effects = (effects - (effects @ shares)[:, None]) * shares
    sizes = np.ptp(effects, axis=0)
    order = np.argsort(-sizes, kind="stable")
    firsts = np.sort(np.unique(order % _COLOURS, return_index=True)[1])
    return [int(output) for output in order[firsts[:_CLASSES]]]


def _style(subject: Subject, output: int) -> str:
    return f"s{output % _COLOURS * (subject.focus is None)}"


def _panel(subject: Subject, scale: Scale, own: _Levels, others: list[Curve]) -> Section:
    summary, is_clear = _summary(subject, scale, own)
    observed = _observed(subject, subject.tested, own) if subject.tested else None
    drawing = (_charts if own.shares is None else _lines)(subject, scale, own, observed)
    series = [(_style(subject, o), subject.label(o)) for o in own.outputs if own.outputs[1:]]
    return drawing | {
        "name": own.attribute.name,
        "summary": summary,
        "is_clear": is_clear,
        "contrast": observed and _contrast(subject, scale, own, observed, others),
        "series": series,
    }


def _summary(subject: Subject, scale: Scale, own: _Levels) -> tuple[str, bool]:
    """And whether there is an effect that is not down to chance, as far as a band tells."""
    values, output = own.values[own.is_solid], own.outputs[0]
    effects, margins = own.curve.at(values, output), own.curve.at(values, output, is_margin=True)
    ends = [int(effects.argmax()), int(effects.argmin())]
    gap = -np.diff(log_odds(effects[ends]) if scale.kind == "probability" else effects[ends])[0]
    is_ratio = scale.kind not in ("amount", "number")
    if gap < (_SLIGHT_RATIO if is_ratio else _SLIGHT * scale.span):
        pairs = [] if subject.shapes is None else subject.shapes.interactions()[:_PAIRS].columns[:2]
        name, text = own.attribute.name, "Little or no effect of its own"
        if partners := [
            a if b == name else b for a, b in zip(*pairs, strict=True) if name in (a, b)
        ]:
            text += f", but it acts together with {shortened(partners[0])}"
        return f"{text}.", False
    spread = float(np.ptp(effects))
    most, least = (
        f"{_place(subject, own, values[a], values[b], spread)} ({scale.text(effects[a])})"
        for a, b in (ends, ends[::-1])
    )
    text = f"Highest {most}, lowest {least}"
    if len(own.outputs) > 1:
        text = f'For "{subject.label(output)}": highest {most}, lowest {least}'
    elif is_ratio and gap < 7:  # beyond that, the ratio rests on a probability of about 0 or 1
        text += f": {'a' if scale.kind == 'factor' else 'an odds'} ratio of {factor_text(gap)}"
    if subject.shapes is None or not (effects - margins).max() <= (effects + margins).min():
        return f"{text}.", True
    if subject.shapes.is_beyond_chance(own.attribute.name):
        doubt = "The band is wide because related attributes could stand in for it."
        return f"{text}. That is more than chance. {doubt}", True
    return f"{text}. The band is wide: this may be chance, or belong to related attributes.", False


def _place(subject: Subject, own: _Levels, value: float, beside: float, spread: float) -> str:
    """A shape may peak between values, so this names the nearest that occurs and has its height."""
    if own.shares is not None:
        return f"at {subject.value_text(own.attribute, value, beside)}"
    values = subject.values_of(own.attribute)
    rounded = [] if (values % 1).any() else [np.floor(value), np.ceil(value)]
    for word, points in ("at", values), ("near", np.array(rounded)):
        heights = own.curve.at(np.append(points, value), own.outputs[0])
        if len(points := points[np.abs(heights[:-1] - heights[-1]) <= _SLIGHT * spread]):
            nearest = points[np.abs(points / 2 - value / 2).argmin()]
            return f"{word} {subject.value_text(own.attribute, nearest, beside)}"
    return f"near {subject.value_text(own.attribute, value, beside)}"


def _observed(subject: Subject, tested: Tested, own: _Levels) -> _Observed | None:
    column, points = tested.matched.values(own.attribute.name), own.values
    if own.shares is not None:
        bins = np.searchsorted(points, column)
        is_listed = np.isin(column, points) | (np.isnan(column) & np.isnan(points[-1]))
        names = [subject.value_text(own.attribute, point) for point in points]
    elif (is_listed := np.isfinite(column)).any():
        ordered = np.sort(column[is_listed])
        values, counts = np.unique(ordered, return_counts=True)
        most = int(np.clip(len(ordered) // (2 * _ENOUGH_ROWS), 2, _BINS))
        places = np.arange(len(values)) if len(values) <= _BINS else even_bins(counts, most)
        bins = places[np.searchsorted(values, column).clip(max=len(values) - 1)]
        ends = (sizes := np.bincount(bins[is_listed])).cumsum()
        points = ordered[ends - 1 - sizes // 2]
        names = [
            " to ".join(dict.fromkeys(subject.value_text(own.attribute, end) for end in pair))
            for pair in zip(ordered[ends - sizes], ordered[ends - 1], strict=True)
        ]
    else:
        return None
    bins = np.where(is_listed, bins, len(points))
    return _Observed(points, names, bins, Groups(bins, tested.weights, len(points) + 1), tested)


def _contrast(
    subject: Subject, scale: Scale, own: _Levels, observed: _Observed, others: list[Curve]
) -> str:
    """If the outcome clearly differs between two bins, but hardly through this attribute."""
    means, lower, upper = observed.outcomes(output := own.outputs[0])
    lower, upper = np.nan_to_num(lower, nan=-np.inf), np.nan_to_num(upper, nan=np.inf)
    ends = [int(lower.argmax()), int(upper.argmin())]
    gap, parts = -np.diff(scale.of_outcomes(means[ends]))[0], {}
    mine = np.ptp(own.curve.at(own.values[own.is_solid], output))
    if lower[ends[0]] <= upper[ends[1]] or mine > _OWN_PART * gap:
        return ""
    for curve in others:
        column = observed.tested.matched.values(name := curve.distribution.attribute.name)
        sides = (curve.at(column[observed.bins == end], output) for end in ends)
        high, low = (np.nansum(side) / max(np.isfinite(side).sum(), 1) for side in sides)
        parts[name] = high - low
    if parts.pop(own.attribute.name) > _OWN_PART * gap:  # the bins may lie beyond the chart
        return ""
    ranked = sorted(parts, key=lambda name: -parts[name])
    related = [name for name in ranked[:2] if parts[name] > max(mine, gap / 10)]
    if not related:
        return ""
    most, least = (f"{_outcome_text(subject, means[i])} at {observed.names[i]}" for i in ends)
    outcome = shortened(subject.target.name)
    if subject.target.is_nominal:
        outcome = f'rate of "{subject.label(output)}"'
    return (
        f"Yet the actual {outcome} is {most}, and {least}. The model puts most of that down to "
        f"attributes that go with it, above all {' and '.join(map(shortened, related))}."
    )


def _lines(subject: Subject, scale: Scale, own: _Levels, observed: _Observed | None) -> Section:
    """Of many labels, those with the highest and the lowest effects."""
    assert own.shares is not None
    effects, margins = (
        np.array([own.curve.at(own.values, output, is_margin) for output in own.outputs])
        for is_margin in (False, True)
    )
    shown = np.argsort(-effects[0], kind="stable")
    if len(shown) > _LABELS:
        shown = shown[own.is_solid[shown]]
        shown = np.delete(shown, np.s_[_LABELS // 2 - 1 : 1 - _LABELS // 2])
    places = scale.axis.place([effects, effects - margins, effects + margins]).T
    lines = [
        {
            "label": subject.value_text(own.attribute, own.values[i]),
            "share": own.shares[i],
            "is_solid": own.is_solid[i],
            "text": scale.text(effects[0, i]),
            "marks": list(zip((_style(subject, o) for o in own.outputs), places[i], strict=True)),
        }
        for i in shown
    ]
    if observed:
        means = observed.outcomes(own.outputs[0])[0]
        for line, i in zip(lines, shown, strict=True):
            text = _outcome_text(subject, means[i])
            line["actual"] = f"({text})" if observed.groups.sizes[i] < _ENOUGH_ROWS else text
    distribution, note = own.curve.distribution, ""
    count = max(len(own.values), len(distribution.values) + (distribution.missing > 0))
    if (left := count - len(shown)) > 0:
        note = f"Not shown: {counted(left, 'value')} in between or with few rows, which have "
        note += f"{share_text(1 - own.shares[shown].sum())} of the rows."
    return {"lines": lines, "note": note}


def _charts(subject: Subject, scale: Scale, own: _Levels, observed: _Observed | None) -> Section:
    curve, xs, distribution = own.curve, own.values, own.curve.distribution
    values = subject.values_of(own.attribute)
    values = values[(xs[0] <= values) & (values <= xs[-1])]
    is_discrete = len(values) <= BARS and distribution.at.sum() > 0.98
    across = number_axis(xs, 0.06 if is_discrete else 0.02, not (values % 1).any())
    chart = Chart(date_axis(xs) if own.attribute.type == "date" else across, scale.axis)
    if subject.shapes is not None:
        chart.line([chart.across.low, chart.across.high], [0, 0], "guide")
    for output in own.outputs[::-1]:
        effects, margins = curve.at(xs, output), curve.at(xs, output, is_margin=True)
        chart.band(xs, effects - margins, effects + margins, style := _style(subject, output))
        chart.line(xs, effects, style)
        if is_discrete:
            chart.dots(values, curve.at(values, output), f"{style} small")
    charts, notes = [chart], []
    if observed:
        charts.append(_actual_chart(subject, own, observed, chart.across))
    charts[-1].histogram(distribution, values, is_discrete)

    effects, drawn = curve.effects[:, own.outputs[0]], curve.at(xs, own.outputs[0])
    beyond = np.maximum(effects[:-1] - drawn.max(), drawn.min() - effects[:-1])
    if subject.shapes is not None and beyond.max() > scale.span / 10:
        notes.append(f"Beyond the chart, it reaches {scale.text(effects[beyond.argmax()])}.")
    if distribution.missing:
        share = share_text(distribution.missing)
        notes.append(f"Where it is {MISSING} ({share} of rows): {scale.text(effects[-1])}.")
    return {"charts": charts, "note": " ".join(notes)}


def _actual_chart(subject: Subject, own: _Levels, observed: _Observed, across: Axis) -> Chart:
    kept = np.flatnonzero((across.low <= observed.points) & (observed.points <= across.high))
    xs, groups, tested = observed.points[kept], observed.groups, observed.tested
    actual = np.array([observed.outcomes(output)[:, kept] for output in own.outputs])
    said = np.array([groups.average(tested.distributions[:, o])[kept] for o in own.outputs])
    axis = share_axis if subject.target.is_nominal else number_axis
    up = axis(np.append(actual[:, 0], said))
    chart = Chart(across, up._replace(ticks=up.ticks[:: 1 + (len(up.ticks) > 4)]))  # it is low
    for output, (means, lower, upper), predicted in zip(own.outputs, actual, said, strict=True):
        style, has_ends = _style(subject, output), ~np.isnan(lower)
        chart.line(xs, predicted, f"{style} thin")
        chart.whiskers(xs[has_ends], lower[has_ends], upper[has_ends], style)
        chart.dots(xs, means, f"{style} small")
    return chart


def _pairs(subject: Subject, shapes: Shapes, scale: Scale) -> list[Section]:
    """The strongest interactions, as grids of shades on one scale."""
    ranked, found = shapes.interactions(), []
    for first, second, size, share in zip(*ranked[:_PAIRS].columns, strict=True):
        if size >= _SLIGHT * scale.span and len(table := shapes.interaction(first, second)):
            cells = np.column_stack(table.columns[2:-1]) @ shape_outputs(subject, shapes)
            found.append((first, second, share, table, cells, _outputs(subject, cells)[0]))
    largest = max((np.abs(cells[:, output]).max() for *_, cells, output in found), default=0)
    pairs = []
    for first, second, share, table, cells, output in found:
        rows, columns = (
            [shortened(text, 30) for text in own.values] for own in table.attributes[:2]
        )
        grid, (downs, acrosses) = np.full((len(rows), len(columns)), np.nan), table.columns[:2]
        grid[downs, acrosses] = effects = cells[:, output]
        most, least = (
            f"({scale.text(effects[i])}) where {shortened(first)} is {rows[downs[i]]} and "
            f"{shortened(second)} is {columns[acrosses[i]]}"
            for i in (effects.argmax(), effects.argmin())
        )
        start = "Highest"
        if subject.focus is None and subject.target.is_nominal:
            start = f'For "{subject.label(output)}": highest'
        shades = [
            [None if np.isnan(x) else (x / largest, scale.text(x)) for x in row] for row in grid
        ]
        summary = f"{start} {most}. Lowest {least}."
        pairs.append({"first": first, "second": second, "share": share, "summary": summary})
        pairs[-1] |= {"columns": columns, "rows": list(zip(rows, shades, strict=True))}
    return pairs


def _outcome_text(subject: Subject, mean: float) -> str:
    if subject.target.is_nominal:
        return rate_text(mean)
    return f"{mean / 1e6:.3g}M" if 1e6 <= abs(mean) < 9.99e8 else amount_text(mean)
