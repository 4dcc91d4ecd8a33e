"""Each attribute's part in a prediction, about the training rows' mean: integrated gradients.

A point is a sum over attributes, so an attribute's part is its own vector times the mean gradient
on the line from 0 to the point. That is worked out in single precision, and then made to add up.
Where the model has shapes, the parts are then drawn towards those, which makes them steadier.
The model's terms must be any `Closeness`, and then at most an additive one.

`reasons` gives the strongest as a table. Its `model` is a `Classifier`, from a higher layer.
"""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from clcentroid.arrays import Floats, Ints, Mask
from clcentroid.data.columns.attribute import Attribute, Column, require_type
from clcentroid.data.columns.values import format_column
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.data.table.matching import places_of
from clcentroid.errors import ClcentroidError, listed, needs_extra, silenced
from clcentroid.scoring.inputs import Positions, design_matrix
from clcentroid.scoring.links import Number
from clcentroid.scoring.losses import exposures
from clcentroid.scoring.model import Closeness, Description, Sum, View
from clcentroid.scoring.thresholds import GivenThreshold, Threshold, sought_class, threshold_for

_NODES = 4  # of the Gauss-Legendre rule along the line: within about 1% of the integral
_RULE = [((t + 1) / 2, w / 2) for t, w in np.transpose(leggauss(_NODES)).tolist()]  # from 0 to 1
_CELLS_AT_ONCE = 1 << 17  # few enough to stay in the cache
_MEAN_ROWS = (100, 1000)  # the least and the most
_MEAN_CELLS = 2e5  # rows × the model's size
_BLOCK_ROWS, _BLOCK_CELLS = 1024, 1 << 19  # the latter are rows × (parts + 4 × prototypes)
_FARTHEST = 1 + Closeness.FARTHEST / 8
_NEVER = -1000.0  # the score of a class that training lacked, whose softmax is exactly 0
_CANCELLED = 0.2  # of a row's shapes in size: so much of the interactions' parts may cancel out

_PARTS_AT_ONCE = 1 << 22
_DIGITS = 6  # significant ones, of a contribution


class ShapeParts(NamedTuple):
    """A model's shapes, in the units of its parts."""

    lines: Floats  # the table's lines × outputs
    means: Floats  # as `mean_parts`


class _Attribution:
    """Of outputs that are sums of the classes' scores, by `mixing`: outputs × classes."""

    def __init__(self, model: Sum, mixing: Floats) -> None:
        from scipy.sparse import csr_array

        self._model, self._mixing = model, mixing.astype(np.float32)
        self._table = model.table.astype(np.float32)
        self.base: Floats = mixing @ model.scores_at(np.zeros((model.table.shape[1], 1)))[:, 0]
        owners = np.array([one.attribute for one in model.inputs], np.intp)
        self.dense, places = np.unique(owners, return_inverse=True)
        slots = np.arange(2 * len(owners))  # a row has two of each input
        ones = np.ones(len(slots), np.float32), (places.repeat(2), slots)
        self._summing = csr_array(ones, (len(self.dense), len(slots)))  # by attribute
        sparse = model.sparse.attributes if model.sparse else np.empty(0, np.intp)
        self.attributes: Ints = np.concatenate([self.dense, sparse])

    def parts(self, positions: Positions) -> Floats:
        """Rows × outputs × `attributes`. With `base`, they add up to the outputs."""
        gradients, count = self.gradients(positions), len(self.dense)
        parts = np.zeros((len(positions), len(self.base), len(self.attributes)), np.float32)
        if count:
            parts[:, :, :count] = self.dense_parts(positions.dense, gradients)
        if positions.entries is not None:
            entries, lines = positions.entries.tocoo(), self._table[self._model.starts[-1] :]
            for some in _slices(entries.nnz, _CELLS_AT_ONCE // gradients[0].size):
                rows, slots = entries.row[some], entries.col[some]
                vectors = lines[slots] * entries.data[some, None]
                parts[rows, :, count + slots] = np.einsum("ec,eco->eo", vectors, gradients[rows])
        return parts

    def gradients(self, positions: Positions) -> Floats:
        """Rows × the table's columns × outputs."""
        model = self._model
        points = (positions.design(model.starts).astype(np.float32) @ self._table).T.copy()
        gradients = np.empty((len(positions), len(points), len(self._mixing)), np.float32)
        for (term, own), first in zip(model.by_term(points), model.first_coordinates, strict=True):
            mixed: Floats = self._mixing
            if isinstance(term, Closeness):
                mixed = np.tensordot(mixed, _mean_gradient(term, own), 1)
            gradients[:, first : first + term.width] = mixed.T
        return gradients

    def dense_parts(self, positions: Floats, gradients: Floats) -> Floats:
        design = design_matrix(positions, self._model.starts)
        slots = design.indices.reshape(len(positions), -1)  # two for each input
        products = np.empty((*slots.shape, gradients.shape[2]), np.float32)
        for rows in _slices(len(slots), 2 * _CELLS_AT_ONCE // slots[0].size // gradients.shape[1]):
            np.matmul(self._table.take(slots[rows], axis=0), gradients[rows], out=products[rows])
        products *= design.data.reshape(*slots.shape, 1).astype(np.float32)
        sums: Floats = self._summing @ products.swapaxes(0, 1).reshape(slots.shape[1], -1)
        return sums.reshape(len(self.dense), len(slots), -1).transpose(1, 2, 0)


def _mean_gradient(view: View, points: Floats) -> Floats:
    """Classes × rank × rows: of the view's scores, on the lines from 0 to the points."""
    centres, members = view.prototypes.astype(np.float32), view.members.astype(np.float32)
    # At t times a point, 1 + squared distance / 8 is fixed - t * crossed + t * t * squares / 8.
    fixed = 1 + (centres**2).sum(axis=1, keepdims=True) / 8
    crossed, squares = centres / 4 @ points, (points**2).sum(axis=0)

    def powers(t: float) -> tuple[Floats, Floats]:
        """The eighth root of the prototypes' closeness, and the closeness."""
        root = crossed * -t
        root += fixed
        root += t * t / 8 * squares
        np.reciprocal(np.minimum(root, _FARTHEST, out=root), out=root)
        closeness = root * root
        closeness *= closeness
        closeness *= closeness
        return root, closeness

    pulls, outward = np.zeros_like(crossed), np.zeros((len(members), len(squares)), np.float32)
    for t, weight in _RULE:
        pull, closeness = powers(t)
        pull *= closeness
        factors = 2 * weight / (members @ closeness)
        outward += t * factors * (members @ pull)
        pull *= factors[view.owners]
        pulls += pull
    ends = np.flatnonzero(np.diff(view.owners)) + 1
    pairs = zip(np.split(centres, ends), np.split(pulls, ends), strict=True)
    gradient = np.array([own.T @ own_pulls for own, own_pulls in pairs])

    # The gradient along the line is known exactly, from the scores at its two ends.
    rise = np.log(members @ powers(1)[1] / (members @ np.minimum(fixed, _FARTHEST) ** -8))
    missing = rise - (gradient * points).sum(axis=1) + outward * squares
    gradient += (missing / (squares + 1e-4) - outward)[:, None] * points
    return view.gain * gradient


def _slices(count: int, step: int) -> Iterator[slice]:
    return (slice(first, first + max(step, 1)) for first in range(0, count, max(step, 1)))


def linear_changes(model: Sum, positions: Positions, others: Ints) -> Floats:
    """Scores × the dense attributes in use × rows: about what it changes to take that attribute's
    value from the other row.
    """
    attribution = _Attribution(model, np.eye(model.count))
    gradients, dense = attribution.gradients(positions), positions.dense
    after, before = (attribution.dense_parts(one, gradients) for one in (dense[others], dense))
    return np.ascontiguousarray((after - before).transpose(1, 2, 0))


def mean_parts(model: Sum, is_numeric: bool, positions: Positions, weights: Floats) -> Floats:
    """Outputs × the dense attributes in use. A sparse one's part stays 0 where it is absent.

    The rows must be in random order.
    """
    attribution = _Attribution(model, _mixing(model, is_numeric))
    size = len(model.owners) + len(attribution.base) * len(attribution.attributes)
    rows = slice(int(np.clip(_MEAN_CELLS / (size + 1), *_MEAN_ROWS)))
    parts = attribution.parts(positions[rows])[:, :, : len(attribution.dense)]
    return np.average(parts, axis=0, weights=weights[rows]).astype(np.float16)


def mean_parts_shape(model: Sum) -> tuple[int, int]:
    return 1 if model.count == 2 else model.count, len(model.attributes)


def contributions(
    description: Description,
    means: Floats,
    shapes: ShapeParts | None,
    data: Instances,
    scores: Floats,
) -> Floats:
    """Rows × outputs × (predictors + 1), the base value last. `means` are the `mean_parts`, and
    `scores` those of the rows.
    """
    model, link, labels = description.scores, description.link, description.classes
    assert isinstance(model, Sum)
    mixing = _mixing(model, isinstance(link, Number))
    totals = link.numbers(scores)[:, None] if isinstance(link, Number) else (mixing @ scores).T
    sizes = exposures(data, description.exposure)[:, None, None]
    parts = np.zeros((len(data), data.class_attribute.num_values or 1, len(data.predictors) + 1))
    parts[:, :, -1] = _NEVER
    for rows, centred in _centred_parts(model, mixing, means, shapes, data):
        if isinstance(link, Number):
            parts[rows] = sizes[rows] * _completed(_through(link, centred), totals[rows])
        else:
            whole = _completed(centred, totals[rows])
            parts[rows, labels] = np.hstack([0 - whole, whole]) if len(labels) == 2 else whole
    return parts


def _centred_parts(
    model: Sum, mixing: Floats, means: Floats, shapes: ShapeParts | None, data: Instances
) -> Iterator[tuple[slice, Floats]]:
    """Some rows at a time: rows × outputs × (predictors + 1), the base value last."""
    attribution, shape = _Attribution(model, mixing), (len(mixing), len(data.predictors) + 1)
    places, done = np.searchsorted(data.predictors, attribution.attributes), 0
    base = attribution.base + means.sum(axis=1, dtype=np.float64)
    if shapes:
        additive = Sum.of_views(model.inputs, shapes.lines, [], 0 * base, model.sparse)
        of_shapes = _Attribution(additive, np.eye(len(base)))
    step = min(_BLOCK_CELLS // (shape[0] * shape[1] + 4 * len(model.owners)), _BLOCK_ROWS)
    for positions in model.positions(data):
        for rows in _slices(len(positions), step):
            found = attribution.parts(positions[rows])
            found[:, :, : means.shape[1]] -= means
            if shapes:
                effects = of_shapes.parts(positions[rows])
                effects[:, :, : means.shape[1]] -= shapes.means
                found = _steadied(found, effects)
            centred = np.zeros((len(found), *shape))
            centred[:, :, places], centred[:, :, -1] = found, base
            yield slice(done, done := done + len(found)), centred


def _steadied(parts: Floats, effects: Floats) -> Floats:
    """With the same sums. What the parts have beyond the shapes' `effects` partly cancels out. A
    little of that comes from the one line that was followed, and differs from seed to seed.
    """
    gains, losses = (parts - effects).clip(min=0), (effects - parts).clip(min=0)
    gain, loss, size = (own.sum(axis=2, keepdims=True) for own in (gains, losses, np.abs(effects)))
    cancelled = np.minimum(np.minimum(gain, loss), _CANCELLED * size)
    gains *= cancelled / np.maximum(gain, 1e-30)
    losses *= cancelled / np.maximum(loss, 1e-30)
    steadied: Floats = parts - gains + losses
    return steadied


def _through(link: Number, parts: Floats) -> Floats:
    """Contributions to the scores' difference, the base value last, as ones to the number."""
    base = parts[..., -1:].copy()
    if link.is_logarithmic:  # each keeps its share of the way from the base to the number
        way = np.minimum(parts.sum(axis=-1, keepdims=True), link.LARGEST_LOGARITHM) - base
        base = np.exp(base)
        parts *= base * np.divide(np.expm1(way), way, np.ones_like(way), where=way != 0)
    parts *= link.unit
    parts[..., -1:] = link.offset + link.unit * base
    way, drop = parts[..., :-1].sum(axis=-1, keepdims=True), link.least - parts[..., -1:]
    is_held = way < np.minimum(drop, 0)  # at the floor, each keeps its share of the way to it
    parts[..., :-1] *= np.divide(np.minimum(drop, 0), way, np.ones_like(way), where=is_held)
    return parts


def _completed(parts: Floats, totals: Floats) -> Floats:
    """What rounding has left goes to each row's largest part, or else to its base value."""
    rows, outputs = np.indices(totals.shape)
    sizes = np.abs(parts)
    sizes[:, :, -1] = np.finfo(float).tiny
    parts[rows, outputs, sizes.argmax(axis=2)] += totals - parts.sum(axis=2)
    return parts


def _mixing(model: Sum, is_numeric: bool) -> Floats:
    """Outputs × classes. A number is the second score less the first. A class's output is its score
    less the mean score, which changes no probability; of two, only the second needs working out.
    """
    count = len(model.biases)
    return np.array([[-1.0, 1.0]]) if is_numeric else (np.eye(count) - 1 / count)[count == 2 :]


def check_reasons(
    model: Any,
    count: int,
    label: int | str | None = None,
    threshold: GivenThreshold | Threshold | None = None,
    adverse: bool = False,
) -> tuple[int | None, Threshold | None]:
    """Refuse, before any data is read, reasons that the model cannot give. Returns the class that
    all rows' reasons are for, if there is one, and the threshold.
    """
    if not hasattr(model, "contributions"):
        raise ClcentroidError(f"{model.name} gives no reasons for its predictions; use cooperative")
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise ClcentroidError(f"the number of reasons must be 1 or more, not {count!r}")
    header, code = model.header, _code_of(model.header, label)
    rule = None if threshold is None else threshold_for(header, threshold, code)
    if not adverse or code is not None:
        return code, rule
    if rule is not None:
        return rule.code, rule
    if header.class_attribute.is_numeric:
        raise ClcentroidError("adverse reasons need a nominal class; for a number, go by the signs")
    # A guess at the wrong class would list what spoke in the row's favour.
    raise ClcentroidError(
        "adverse reasons need the label of the unwanted class, or a threshold for it; "
        f"the classes are {listed(header.class_attribute.values)}"
    )


def _code_of(header: Instances, label: int | str | None) -> int | None:
    if label is None:
        return None
    require_type(header.class_attribute, "nominal", "a label")
    return sought_class(header, label, "")


def reasons(
    model: Any,
    data: Instances,
    count: int,
    label: int | str | None = None,
    threshold: GivenThreshold | Threshold | None = None,
    adverse: bool = False,
) -> Instances:
    """reason_1, value_1, contribution_1 and so on, as `Cooperative.reasons` describes them."""
    (code, rule), header = check_reasons(model, count, label, threshold, adverse), model.header
    count = min(count, len(header.predictors))
    places, amounts = np.zeros((len(data), count), np.intp), np.zeros((len(data), count))
    step = _PARTS_AT_ONCE // header.num_attributes // (header.class_attribute.num_values or 1) + 1
    for first in range(0, len(data), step):
        rows = slice(first, first + step)
        classes: Ints | int | None = code
        with silenced("shifts"):  # they would be told for each block
            parts = model.contributions(data[rows])
            if rule is not None and code is None:
                classes = rule.decide(model.distributions_for_instances(data[rows]))
        outputs = parts.sum(axis=2).argmax(axis=1) if classes is None else classes
        own = parts[np.arange(len(parts)), outputs, :-1].clip(min=0 if adverse else -np.inf)
        places[rows] = np.argsort(-np.abs(own), axis=1, kind="stable")[:, :count]
        amounts[rows] = np.take_along_axis(own, places[rows], axis=1)
    attributes, is_reason = np.array(header.predictors, np.intp)[places], amounts != 0
    names = np.array([*header.attribute_names(), None], object)[np.where(is_reason, attributes, -1)]
    values = _own_values(model, data, attributes, is_reason)
    amounts = np.where(is_reason, np.char.mod(f"%.{_DIGITS}g", amounts).astype(float), np.nan)
    columns: dict[Attribute, Column] = {}
    for rank in range(count):
        columns[Attribute(f"reason_{rank + 1}", "string")] = names[:, rank]
        columns[Attribute(f"value_{rank + 1}", "string")] = values[:, rank]
        columns[Attribute(f"contribution_{rank + 1}")] = amounts[:, rank]
    return result_table("reasons", columns)


def _own_values(model: Any, data: Instances, attributes: Ints, is_wanted: Mask) -> Column:
    """As text, and as `data` has them, so that an unseen label is shown. A word has its count."""
    found = places_of(model.header, data.attribute_names())
    used = np.unique(attributes[is_wanted])
    matched = model._matched(data) if any(found[index] < 0 for index in used) else data
    values = np.full(attributes.shape, None, object)
    for index in used:
        table, place = (data, found[index]) if found[index] >= 0 else (matched, index)
        rows, ranks = np.nonzero(is_wanted & (attributes == index))
        texts = format_column(table.attributes[place], table.columns[place][rows])
        values[rows, ranks] = texts.to_numpy(zero_copy_only=False)
    return values


def shap_explanation(model: Any, data: Instances, label: int | str | None) -> Any:
    """As `Cooperative.shap_explanation` describes it."""
    with needs_extra("shap", "an explanation for shap"):
        import shap

    header, code = model.header, _code_of(model.header, label)
    target, parts = header.class_attribute, model.contributions(data).swapaxes(1, 2)
    outputs: str | list[str] = list(target.values) or target.name
    if target.num_values == 2:  # each class has half of the log odds
        code, parts = 1 if code is None else code, 2 * parts
    if code is not None or target.is_numeric:
        parts, outputs = parts[:, :, code or 0], outputs if code is None else target.values[code]
    with silenced():
        rows = model._matched(data).with_class(None).select(header.predictors)
    return shap.Explanation(
        parts[:, :-1],
        parts[:, -1],
        data=rows.to_numpy(),
        display_data=rows.to_frame().to_numpy(object),
        feature_names=rows.attribute_names(),
        output_names=outputs,
    )
