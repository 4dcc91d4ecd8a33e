"""Which attributes matter, and each one's effect beside what happened in the test rows.

An effect is the model's own shape, or else a partial dependence.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from clcentroid.arrays import Floats, Ints, sum_by
from clcentroid.core.protocols import offers, relevance_of
from clcentroid.data.columns.attribute import from_floats
from clcentroid.data.table.instances import Instances, records
from clcentroid.data.table.sparse import with_column
from clcentroid.evaluation.groups import Groups, even_bins
from clcentroid.inspection.profile import Distribution
from clcentroid.inspection.shapes import Shapes
from clcentroid.inspection.wording import number_text
from clcentroid.report import charts
from clcentroid.report.subject import Section, Subject, Tested

_TAIL = 0.01  # the share of rows that a chart leaves out at each end
_MOST_EFFECTS = (30, 8)  # usually, and for a table so wide that each takes long
_ROWS = (10, 400)  # the least and the most over which an effect is averaged
_CELLS = 2e5  # those rows × attributes
_ANSWERS_AT_ONCE = 2_000_000
_MOST_SHUFFLED = 300  # attributes
_STEPS, _MOST_LABELS = 25, 100

_COLOURS = 10  # as in style.css
_BARS, _BINS, _LABELS, _CLASSES, _PAIRS = 24, 12, 12, 3, 3
_ENOUGH_ROWS, _ENOUGH_SHARE = 20, 0.02  # the share holds in a small table
_SLIGHT, _SLIGHT_RATIO = 0.02, np.log(1.05)  # the first is a share of the scale
_OWN_PART = 1 / 3  # of a gap in the outcome; below it, the reader is told where the rest went


class Curve(NamedTuple):
    """`effects` and `margins` have a column for each class, or one for a number. They have a row
    for each of `values`, and a last for a missing value. What is not known is NaN.
    """

    distribution: Distribution
    values: Floats  # rising numbers, or labels' indices
    effects: Floats
    margins: Floats  # the band reaches so far to either side

    def at(self, points: Floats, output: int, is_margin: bool = False) -> Floats:
        column = (self.margins if is_margin else self.effects)[:, output]
        return np.where(np.isnan(points), column[-1], np.interp(points, self.values, column[:-1]))


def importance(subject: Subject) -> dict[str, float]:
    """The model's own relevance, or else how much shuffling each attribute changes predictions."""
    model, header = subject.model, subject.model.header
    if (shares := relevance_of(model)) is not None:
        return shares if any(shares.values()) else {}
    if subject.tested is None or len(header.predictors) > _MOST_SHUFFLED:
        return {}
    rows = subject.tested.sample(_ROWS[1])
    before, changes = model.distributions_for_instances(rows), {}
    for index in header.predictors:
        shuffled = with_column(rows, index, np.roll(rows.columns[index], 1))  # they are random
        change = np.abs(model.distributions_for_instances(shuffled) - before)
        changes[header.attributes[index].name] = float(np.nansum(change))
    ranked, total = sorted(changes, key=lambda name: -changes[name]), sum(changes.values())
    return {name: changes[name] / total for name in ranked} if 0 < total < np.inf else {}


def curves(subject: Subject, shares: dict[str, float]) -> tuple[list[Curve], int]:
    """Those of the most important attributes, and over how many rows they are averaged, if any."""
    if not (shares and (profile := subject.reference)):
        return [], 0
    count = int(np.clip(_CELLS / profile.header.num_attributes, *_ROWS))
    names = [name for name, share in shares.items() if share]
    if (shapes := subject.shapes) is not None:
        wholes = shares if subject.tested else names  # an unused one may yet go with the outcome
        names = [name for whole in wholes for name in shapes.family(whole)]
    leading = map(profile.of, names[: _MOST_EFFECTS[count < 100]])
    varied = [d for d in leading if len(subject.values_of(d.attribute.name)) + (d.missing > 0) > 1]
    if shapes is not None:
        return [_shape(subject, shapes, own) for own in varied], 0
    if subject.tested:
        rows = subject.tested.sample(count)
    elif offers(subject.model, "prototypes") and len(known := subject.model.prototypes()):
        rows = _made_up_rows(known, varied, count)
    else:
        return [], 0
    return [_partial_dependence(subject, rows, own) for own in varied], len(rows)


def shape_outputs(subject: Subject, shapes: Shapes) -> Floats:
    """The shapes' outputs × classes: what each is to each class."""
    if subject.target.is_numeric:
        return np.ones((1, 1))
    own = np.equal.outer(shapes.description.classes, range(subject.target.num_values)) * 1.0
    return np.diff(own, axis=0) if len(own) == 2 else own


def drawn_range(values: Floats, distribution: Distribution) -> Floats:
    """The ends of a chart, which are two of `values`."""
    with np.errstate(invalid="ignore"):  # test rows may hold infinity
        places = np.searchsorted(values, distribution.quantiles([_TAIL, 1 - _TAIL]))
    ends: Floats = values.take(places, mode="clip")
    return ends if ends[0] < ends[1] else values[[0, -1]]


def _shape(subject: Subject, shapes: Shapes, distribution: Distribution) -> Curve:
    own, outputs = shapes.of(distribution.attribute.name), shape_outputs(subject, shapes)
    values = own.values[:-1].astype(np.float64)
    return Curve(distribution, values, own.effects @ outputs, own.margins @ np.abs(outputs))


def _partial_dependence(subject: Subject, rows: Instances, distribution: Distribution) -> Curve:
    attribute, values = distribution.attribute, subject.values_of(distribution.attribute.name)
    if attribute.is_nominal:
        values = values[np.sort(np.argsort(-distribution.at, kind="stable")[:_MOST_LABELS])]
    elif len(values) > _STEPS and not subject.is_code(attribute.name):
        with np.errstate(invalid="ignore"):
            wanted = distribution.quantiles(np.linspace(_TAIL, 1 - _TAIL, _STEPS))
        low, high = drawn_range(values, distribution) / 2  # halves cannot overflow
        wanted = np.append(wanted, 2 * np.linspace(low, high, _STEPS // 2))  # for a long tail
        values = np.unique(values.take(np.searchsorted(values, wanted), mode="clip"))
    points, means = np.append(values, np.nan) if distribution.missing else values, []
    step = _ANSWERS_AT_ONCE // (len(rows) * (subject.target.num_values or 1)) + 1
    for some in np.split(from_floats(attribute, points), range(step, len(points), step)):
        repeated = rows[np.tile(np.arange(len(rows)), len(some))]
        changed = with_column(repeated, rows.index_of(attribute.name), some.repeat(len(rows)))
        answers = np.nan_to_num(subject.model.distributions_for_instances(changed)) / len(rows)
        means.extend(answers.reshape(len(some), len(rows), -1).sum(axis=1))
    effects = np.array([*means, means[0] * np.nan][: len(values) + 1])
    return Curve(distribution, values, effects, effects * np.nan)


def _made_up_rows(prototypes: Instances, varied: list[Distribution], count: int) -> Instances:
    """The prototypes, by weight. A few lack the variety of real rows, so the fewer they are, the
    more of their values are drawn from the training rows' distribution instead.
    """
    random, weights = np.random.default_rng(0), prototypes.weights + 1e-300
    rows = prototypes[random.choice(len(weights), count, p=weights / weights.sum())]
    for own in varied:
        index, drawn = rows.index_of(own.attribute.name), own.quantiles(random.random(count))
        is_drawn = random.random(count) < 1.5 / len(prototypes)
        column = np.where(is_drawn, from_floats(own.attribute, drawn), rows.columns[index])
        rows = with_column(rows, index, column)
    return rows


class Scale(NamedTuple):
    """What the effects are: "odds" or "factor" in logarithms, and "amount", for shapes; a
    "probability" or a "number", for a partial dependence.
    """

    kind: str
    axis: charts.Axis  # which all panels share

    @property
    def span(self) -> float:
        return self.axis.high - self.axis.low

    def text(self, effect: float) -> str:
        if self.kind in ("odds", "factor"):
            return f"×{charts.factor_text(effect)}"
        if self.kind == "probability":
            return charts.rate_text(effect)
        effect = round(float(effect), 2 - math.floor(math.log10(self.span)))
        sign = "+" if self.kind == "amount" and effect > 0 else ""
        return sign + number_text(effect, 15).replace("-", "−")


class Panel:
    """The `values` of an attribute that its card speaks of. Labels and codes are listed with their
    `shares` of the rows, and a missing one comes last. Other numbers have a chart, and no shares.
    """

    def __init__(self, subject: Subject, curve: Curve) -> None:
        self.subject, self.curve, self.attribute = subject, curve, curve.distribution.attribute
        self.outputs = _outputs(subject, curve.effects[:-1])
        self.occurring = values = subject.values_of(name := self.attribute.name)
        own, tested, shares = curve.distribution, subject.tested, None
        if self.attribute.is_nominal or len(values) <= 2:
            is_known = np.isin(own.values, curve.values if self.attribute.is_nominal else values)
            values, shares = own.values[is_known], own.at[is_known]
        elif tested and subject.is_code(name):  # a profile has only some of them
            is_known = np.isfinite(column := tested.matched.values(name))
            places = np.searchsorted(values, column[is_known])
            shares = sum_by(places, tested.weights[is_known], len(values))
            shares /= shares.sum() or 1
        else:
            low, high = drawn_range(values, own)
            self.occurring = values[(low <= values) & (values <= high)]
            values = np.unique(np.append(curve.values, [low, high]).clip(low, high))
        self.is_solid = np.ones(len(values), bool)  # with enough rows to set the scale
        if shares is not None and subject.reference:
            if own.missing:
                values = np.append(values, np.nan)
                shares = np.append(shares * (1 - own.missing), own.missing)
            least = min(_ENOUGH_ROWS / subject.reference.rows, _ENOUGH_SHARE, shares.max())
            self.is_solid = shares >= least
        self.values, self.shares = values, shares
        self.effects = np.array([curve.at(values, output) for output in self.outputs])
        self.margins = np.array([curve.at(values, output, True) for output in self.outputs])


class Observed:
    """The test rows, in bins of an attribute. A last bin has the rows that are in none."""

    def __init__(self, panel: Panel, tested: Tested) -> None:
        self.tested, column = tested, tested.matched.values(panel.attribute.name)
        self.points = lows = highs = panel.values  # the middle and the ends of each bin
        is_listed = np.isin(column, lows) | (np.isnan(column) & np.isnan(lows[-1]))
        if panel.shares is None:
            ordered = np.sort(column[is_listed := np.isfinite(column)])
            counts = np.unique_counts(ordered).counts
            most = int(np.clip(len(ordered) // (2 * _ENOUGH_ROWS), 2, _BINS))
            bins = even_bins(counts, most) if len(counts) > _BINS else np.arange(len(counts))
            ends = (sizes := np.bincount(bins.repeat(counts))).cumsum()
            lows, self.points, highs = ordered[[ends - sizes, ends - 1 - sizes // 2, ends - 1]]
        self.bins: Ints = np.where(is_listed, np.searchsorted(highs, column), len(highs))
        self.ends = np.column_stack([lows, highs])
        groups, actual = Groups(self.bins, tested.weights, len(highs) + 1), tested.actual
        self.is_solid = groups.sizes[:-1] >= _ENOUGH_ROWS
        outcomes = [
            groups.mean(actual) if actual.dtype.kind == "f" else groups.rate(actual == output)
            for output in panel.outputs
        ]
        self.actual = np.array(outcomes)[..., :-1]  # outputs × (mean, lower, upper) × bins
        said = [groups.average(tested.distributions[:, output]) for output in panel.outputs]
        self.predicted = np.array(said)[:, :-1]


def effects(subject: Subject, shares: dict[str, float]) -> Section | None:
    found, rows = curves(subject, shares)
    if not (panels := [Panel(subject, curve) for curve in found]):
        return None
    scale = _scale(subject, np.hstack([one.effects[:, one.is_solid].ravel() for one in panels]))
    cards = []
    for panel in panels:
        observed = Observed(panel, subject.tested) if subject.tested else None
        card = {"panel": panel, "observed": observed, **_summary(panel, scale)}
        card |= _chart(panel, scale, observed) if panel.shares is None else _list(panel)
        cards.append(card | {"contrast": observed and _contrast(panel, scale, observed, found)})
    is_clear = any(card["verdict"] in ("clear", "shared") for card in cards)
    return {
        "cards": cards,
        "scale": scale,
        "pairs": [] if subject.shapes is None else _pairs(subject, subject.shapes, scale),
        "is_flat": not is_clear and _is_weak(subject, scale),
        "rows": rows,
    }


def _scale(subject: Subject, drawn: Floats) -> Scale:
    is_nominal = subject.target.is_nominal
    if subject.shapes is None:
        axis = charts.share_axis if is_nominal else charts.number_axis
        return Scale("probability" if is_nominal else "number", axis(drawn))
    if is_nominal or subject.shapes.multiplies:
        return Scale("odds" if is_nominal else "factor", charts.factor_axis(np.append(drawn, 0)))
    return Scale("amount", charts.number_axis(np.append(drawn, 0)))


def _is_weak(subject: Subject, scale: Scale) -> bool:
    """Whether the shapes are most of the model, and all are weak. Wide bands alone do not tell:
    attributes that can stand in for each other have those too.
    """
    if (shapes := subject.shapes) is None or shapes.explained < 0.5:
        return False
    quartiles = shapes.profile.of(subject.target.name).quantiles([0.25, 0.75])
    return bool(scale.span < (np.ptp(quartiles) / 2 if scale.kind == "amount" else np.log(2)))


def _outputs(subject: Subject, effects: Floats) -> list[int]:
    """The classes to draw, the most moved first. No two have the same colour."""
    if subject.focus is not None or subject.target.is_numeric:
        return [subject.focus or 0]
    if subject.shapes is not None:  # what the odds do to the probabilities
        shares = subject.shapes.profile.of(subject.target.name).label_shares()
        effects = (effects - (effects @ shares)[:, None]) * shares
    order = np.argsort(-np.ptp(effects, axis=0), kind="stable")
    firsts = np.sort(np.unique(order % _COLOURS, return_index=True)[1])
    return list(order[firsts[:_CLASSES]])


def _summary(panel: Panel, scale: Scale) -> Section:
    """Where the effect is highest and lowest, and whether the gap is more than chance."""
    values, shapes, name = panel.values[panel.is_solid], panel.subject.shapes, panel.attribute.name
    if panel.shares is None:  # name no value that cannot occur, such as 3.07 bathrooms
        knots = values if (panel.occurring % 1).any() else values.round()
        has_all = panel.curve.distribution.at.sum() > 0.98
        values = panel.occurring if has_all else np.append(panel.occurring, knots)
    effects, margins = (panel.curve.at(values, panel.outputs[0], one) for one in (False, True))
    ends, is_ratio = [effects.argmax(), effects.argmin()], scale.kind not in ("amount", "number")
    gap = np.ptp(_log_odds(effects[ends]) if scale.kind == "probability" else effects[ends])
    verdict = "clear"
    if gap < (_SLIGHT_RATIO if is_ratio else _SLIGHT * scale.span):
        verdict = "slight"
    elif shapes is not None and (effects - margins).max() <= (effects + margins).min():
        verdict = "shared" if shapes.is_beyond_chance(name) else "doubtful"
    pairs = [] if shapes is None else zip(*shapes.interactions()[:_PAIRS].columns[:2], strict=True)
    partners = [other for pair in pairs if name in pair for other in pair if other != name]
    # Beyond a gap of 7, the ratio rests on a probability of about 0 or 1.
    ratio = charts.factor_text(float(gap)) if is_ratio and gap < 7 else ""
    extremes = values[ends], effects[ends]
    return {"extremes": extremes, "ratio": ratio, "verdict": verdict, "partners": partners}


def _contrast(panel: Panel, scale: Scale, observed: Observed, every: list[Curve]) -> Section | None:
    """If the outcome clearly differs between two bins, but mostly through other attributes."""
    if not len(bins := np.flatnonzero(observed.is_solid)):
        return None
    means, lower, upper = observed.actual[0]
    ends = [bins[lower[bins].argmax()], bins[upper[bins].argmin()]]
    links = {"odds": _log_odds, "factor": lambda numbers: np.log(numbers.clip(1e-300))}
    gap = np.ptp(links.get(scale.kind, np.asarray)(means[ends]))
    own, parts = np.ptp(panel.effects[0, panel.is_solid]), {}
    if lower[ends[0]] <= upper[ends[1]] or own > _OWN_PART * gap:
        return None
    for curve in every:
        column = observed.tested.matched.values(name := curve.distribution.attribute.name)
        high, low = (curve.at(column[observed.bins == end], panel.outputs[0]) for end in ends)
        parts[name] = high.mean() - low.mean()
    if parts.pop(panel.attribute.name) > _OWN_PART * gap:  # the bins may lie beyond the chart
        return None
    related = [name for name, part in parts.items() if part > max(own, gap / 10)]
    related.sort(key=lambda name: -parts[name])
    return {"bins": ends, "related": related[:2]} if related else None


def _list(panel: Panel) -> Section:
    """Of many labels, those with the highest and the lowest effects."""
    assert panel.shares is not None
    shown, own = np.argsort(-panel.effects[0], kind="stable"), panel.curve.distribution
    if len(shown) > _LABELS:
        shown = np.delete(shown[panel.is_solid[shown]], np.s_[_LABELS // 2 - 1 : 1 - _LABELS // 2])
    left = max(len(panel.values), len(own.values) + (own.missing > 0)) - len(shown)
    return {"shown": shown.tolist(), "left": left, "left_share": 1 - panel.shares[shown].sum()}


def _chart(panel: Panel, scale: Scale, observed: Observed | None) -> Section:
    xs, are_whole = panel.values, not (panel.occurring % 1).any()
    bars = panel.curve.distribution.histogram(xs[0], xs[-1], _BARS)
    is_date = panel.attribute.type == "date"
    across = charts.date_axis(xs) if is_date else charts.number_axis(bars[0], are_whole)
    found: Section = {"chart": charts.Chart(across, scale.axis), "bars": bars}

    whole, drawn = panel.curve.effects[:-1, panel.outputs[0]], panel.effects[0]
    beyond = np.maximum(whole - drawn.max(), drawn.min() - whole)
    found["beyond"] = whole[beyond.argmax()] if beyond.max() > scale.span / 10 else None
    if observed and len(observed.points):
        kept = (across.low <= observed.points) & (observed.points <= across.high)
        axis = charts.share_axis if panel.subject.target.is_nominal else charts.number_axis
        up = axis(np.append(observed.actual[:, 0, kept], observed.predicted[:, kept]))
        ticks = list(up.ticks.items())[:: 1 + (len(up.ticks) > 4)]  # the chart is low
        found["low_chart"] = charts.Chart(across, up._replace(ticks=dict(ticks)))
        found["points"] = np.where(kept, observed.points, np.nan)
    return found


def _pairs(subject: Subject, shapes: Shapes, scale: Scale) -> list[Section]:
    """The strongest interactions. `cells` has the effects by row and column."""
    pairs = []
    for pair in records(shapes.interactions()[:_PAIRS]):
        table = shapes.interaction(pair["first"], pair["second"])
        if pair["strength"] >= _SLIGHT * scale.span and len(table):
            effects = np.column_stack(table.columns[2:-1]) @ shape_outputs(subject, shapes)
            pair["output"] = output = _outputs(subject, effects)[0]
            pair["rows"], pair["columns"] = (own.values for own in table.attributes[:2])
            places = zip(*table.columns[:2], strict=True)
            pair["cells"] = dict(zip(places, effects[:, output], strict=True))
            pairs.append(pair | {"largest": np.abs(effects[:, output]).max()})
    return pairs


def _log_odds(shares: Floats) -> Floats:
    return np.asarray(logit(shares.clip(1e-6, 1 - 1e-6)))
