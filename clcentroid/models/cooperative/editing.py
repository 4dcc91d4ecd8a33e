"""Replacing an attribute's shape, and the table of all shapes that a spreadsheet can edit.

The new shape gets inputs of its own, which only add to the scores. Those of the old inputs that
the prototypes need stay, and their additive part cancels the prototypes' share in the shape.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from clcentroid.arrays import Floats
from clcentroid.data.columns.attribute import Attribute, Column, is_missing
from clcentroid.data.columns.conversion import Doubts, converted, name_positions
from clcentroid.data.columns.numbers import decimal_mark, plain_numbers, without_unit
from clcentroid.data.columns.values import format_column
from clcentroid.data.io.loading import load_all
from clcentroid.data.io.options import LoadOptions
from clcentroid.data.io.verbatim import CopiedColumns
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.errors import ClcentroidError, listed, log, quoted, suggestion
from clcentroid.inspection.shapes import Edit, Shape, Shapes, Tally, are_jumps, just_after, placed
from clcentroid.models.cooperative.predictor import Predictor
from clcentroid.models.cooperative.training.targets import expectation, matching_offsets
from clcentroid.scoring.batch import resolution_of
from clcentroid.scoring.inputs import Curve, Input, Lookup
from clcentroid.scoring.links import Number, Softmax
from clcentroid.scoring.losses import exposures
from clcentroid.scoring.model import Sum

_BASE = "(base value)"
_ROUNDED = 1e-9  # a spreadsheet may change a value by this share
_DIGITS = 6  # of an effect in the table
_LARGEST = 1e4  # of an effect, in the scores' units


def edited(
    predictor: Predictor, shapes: Shapes, name: str, given: Any, direction: int, is_compact: bool
) -> Predictor:
    """`direction` is the attribute's monotone one, or 0."""
    old, record, before = shapes.model, shapes.record, shapes.of(name)
    index, unit = shapes.description.header.index_of(name), shapes.unit or 1
    if old.sparse and index in old.sparse.attributes:
        raise ClcentroidError(f"{quoted(name)} is a sparse attribute, whose shape cannot be set")
    values, effects = _wanted(shapes, before, given)
    if before.attribute.is_numeric:  # the old corners stay, as they hold the shares of the rows
        known = before.values[:-1]
        is_jump = np.append(False, are_jumps(known))
        finer = np.union1d(values, known[~(is_jump | np.roll(is_jump, -1))])
        values, effects = finer, placed(values, finer) @ effects
    change = (placed(values, before.values) @ effects - before.effects) / unit
    source, part = shapes.source(index)  # a date's part keeps an input, or it would lose its name
    model, of_views = _with_shape(old, record.of_views, index, values, effects / unit, bool(part))
    model = replace(model, table=model.table.astype(np.float16 if is_compact else np.float32))
    additive = replace(record, of_views=0 * of_views, tallies={})
    description = replace(shapes.description, scores=model)
    after = replace(shapes, description=description, record=additive).of(index)
    if (direction * np.diff(after.effects[:-1, 0]) < -1e-6 * unit).any():
        also = ", by at least what the prototypes add to it" * shapes.in_prototypes(name)
        way = "rise" if direction > 0 else "fall"
        raise ClcentroidError(f"{quoted(name)} is monotone, so its shape may only {way}{also}")

    unknown = np.full(change.shape, np.nan)
    means = record.tallies.get(index, Tally(before.shares, unknown, unknown)).means
    offsets, means = _keeping_the_total(predictor, before.shares, means, change, record.noise)
    model = replace(model, biases=old.biases + _as_scores(before.centre / unit, old) + offsets)
    moving, size = placed(after.values, before.values).T, _size(before.shares, change)
    shares = moving @ before.shares
    means = moving @ (before.shares[:, None] * means) / np.where(shares, shares, np.nan)[:, None]
    tally = Tally(shares.astype(np.float32), *np.array([means * np.nan, means], np.float16))
    tallies = {i: tally if i == index else record.tallies[i] for i in model.attributes}
    edits = *record.edits, Edit(before.attribute.name, float(f"{size * unit:.3g}"))
    record = replace(record, of_views=of_views, tallies=tallies, edits=edits)

    sources = ((one, *shapes.source(one.attribute)) for one in model.inputs)
    model = replace(model, inputs=[replace(one, attribute=i, part=p) for one, i, p in sources])
    parts = dict(zip(predictor.model.attributes, predictor.mean_parts.T, strict=True))
    parts[source] = parts.get(source, 0) - predictor.as_parts(before.centre / unit)
    kept = np.array([parts[i] for i in model.attributes], np.float32).reshape(-1, change.shape[1])
    link, errors = predictor.description.link, predictor.errors
    if isinstance(link, Number) and errors:  # what the model no longer follows is now error
        link = replace(link, resolution=resolution_of(model))
        errors = errors._replace(quantiles=errors.quantiles * (1 + size**2 / record.noise) ** 0.5)
        record = replace(record, noise=record.noise + size**2)
    relevance = _relevance(predictor.summary.relevance, shapes, index, change)
    description = replace(predictor.description, scores=model, link=link)
    predictor = replace(predictor, summary=replace(predictor.summary, relevance=relevance))
    return replace(
        predictor, description=description, mean_parts=kept.T, errors=errors, shapes=record
    )


def _relevance(earlier: Floats, shapes: Shapes, index: int, change: Floats) -> Floats:
    """It grows with the square of an effect. That through the prototypes stays."""

    def square(name: str | int, change: Floats | int = 0) -> float:
        own = shapes.of(name)
        return _size(own.shares, own.effects / (shapes.unit or 1) + change) ** 2

    source, record, relevance = shapes.source(index)[0], shapes.record, earlier.copy()
    joint = (record.strengths[(record.pairs == index).any(axis=1), 0].astype(float) ** 2).sum()
    then = joint + sum(map(square, shapes.family(source)))
    now = max(then - square(index) + square(index, change), 0)
    if then and relevance[source]:
        relevance[source] *= now / then
    else:  # it had no say, so the others set the scale
        relevance[source] = now / (sum(map(square, shapes.model.attributes)) or 1)
    return np.round(relevance / (relevance.sum() or 1), 6)


def with_total_of(old: Predictor, new: Predictor, rows: Instances) -> Predictor:
    """`new`, with the mean prediction that `old` has for the rows."""
    if not rows.weights.any():
        raise ClcentroidError(f"{rows.source} has no rows whose total could be kept")
    weights = rows.weights * exposures(rows, old.description.exposure)
    wanted = expectation([(old.model.scores_of(rows), weights)], np.zeros(1), old.scaling)[0]
    scored = [(new.model.scores_of(rows), weights)]
    offsets = matching_offsets(lambda: scored, wanted, old.scaling)
    model = replace(new.model, biases=new.model.biases + offsets)
    return replace(new, description=replace(new.description, scores=model))


def _size(shares: Floats, effects: Floats) -> float:
    return float((shares @ effects**2).mean() ** 0.5)


def _as_scores(effects: Floats, model: Sum) -> Floats:
    """From outputs to classes, along the last axis."""
    return np.concatenate([0 * effects, effects], axis=-1) if model.count == 2 else effects


def _with_shape(
    model: Sum, of_views: Floats, index: int, values: Column, effects: Floats, stays: bool
) -> tuple[Sum, Floats]:
    """And the prototypes' share in its shapes."""
    width = sum(view.width for view in model.views)
    lacking = width + model.count - model.table.shape[1]  # if it has no additive term
    table = np.pad(model.table.astype(float), ((0, 0), (0, lacking)))
    *blocks, sparse = np.split(np.hstack([table, of_views]), model.starts[1:])
    parts = []
    for one, block in zip(model.inputs, blocks, strict=True):
        if one.attribute == index:
            block[:, width : table.shape[1]] = -_as_scores(block[:, table.shape[1] :], model)
        parts += [(one, block)] * bool(one.attribute != index or block.any())
    for one, lines in _inputs(index, values, effects) if effects.any() or stays else ():
        parts.append((one, np.pad(_as_scores(lines, model), ((0, 0), (width, effects.shape[1])))))
    table, shares = np.hsplit(np.vstack([*(block for _, block in parts), sparse]), [table.shape[1]])
    model = replace(model, inputs=[one for one, _ in parts]).with_views(model.views, table)
    return model, shares.astype(np.float16)


def _inputs(index: int, values: Column, effects: Floats) -> Iterator[tuple[Input, Floats]]:
    """With their lines. A number gets a curve without the jumps, and steps that make those."""
    edges, lines = None, effects
    if values.dtype.kind == "f":
        known, is_jump = values[:-1], are_jumps(values[:-1])
        steps = np.vstack([effects[:1], np.diff(effects[:-1], axis=0) * is_jump[:, None]]).cumsum(0)
        edges, is_knot = known[:-1][is_jump], np.append(True, ~is_jump)
        lines = np.vstack([steps[np.append(True, is_jump)], effects[-1:]])
        if is_knot.sum() > 1:
            yield Curve(index, known[is_knot]), (effects[:-1] - steps)[is_knot]
    yield Lookup(index, len(lines), np.arange(len(lines)) * 1.0, edges), lines


def _keeping_the_total(
    predictor: Predictor, shares: Floats, means: Floats, change: Floats, noise: float
) -> tuple[Floats, Floats]:
    """Offsets for the scores, and the new `means`. The rows of a value stand in for its rows."""
    model, is_known = predictor.model, ~np.isnan(means[:, 0]) & (shares > 0)
    if not is_known.any():  # a plain number's total has been kept by centring the shape
        return np.zeros(model.count), means
    usual = np.average(means[is_known], 0, shares[is_known])
    means = np.where(is_known[:, None], means, usual).clip(1e-6)
    if predictor.scaling:
        factors = means * np.exp(change.clip(-30, 30))
        ratio = (shares @ means) / (shares @ factors)
        return _as_scores(np.log(ratio), model), factors * ratio
    means = np.hstack([1 - means, means]).clip(1e-6) if model.count == 2 else means
    means /= means.sum(axis=1, keepdims=True)
    # A mean of unlike probabilities moves less than one of its size would.
    damping = min(noise / (shares @ (means * (1 - means)).sum(axis=1) + 1e-9), 1)
    scores = (np.log(means) + damping * _as_scores(change, model)).T
    offsets = matching_offsets(lambda: [(scores, shares)], shares @ means, None)
    after = Softmax().probabilities(scores + offsets[:, None])
    return offsets / damping, after[:, -change.shape[1] :]


def _wanted(shapes: Shapes, before: Shape, given: Any) -> tuple[Column, Floats]:
    """As in a `Shape`, with a mean of 0. A label or missing value that is not given keeps its
    effect or, if it had no training rows, gets none.
    """
    values, effects = before.values, 0 * before.effects
    if isinstance(given, Real) and given == 0:
        return values, effects
    found, numbers = _rows(shapes, before.attribute, given)
    is_known, name = ~is_missing(found), quoted(before.attribute.name)
    if not (np.abs(numbers) <= _LARGEST * (shapes.unit or 1)).all():
        raise ClcentroidError(f"an effect of {name} is missing, or far too large")
    effects = np.where(before.shares[:, None] > 0, before.effects, np.nan)
    places = np.where(is_known, found, -1)
    if before.attribute.is_numeric:
        if not is_known.any() or np.isinf(found).any():
            raise ClcentroidError(f"the shape of {name} needs one finite value or more")
        known = _snapped(found[is_known], values[:-1])
        known = known[order := np.argsort(known, kind="stable")]
        if (known[2:] == known[:-2]).any():
            raise ClcentroidError(f"the shape of {name} has a value three times; two make a jump")
        known[1:] = np.where(known[1:] == known[:-1], just_after(known[1:]), known[1:])
        values, places[is_known] = np.append(known, np.nan), np.argsort(order)
        effects = np.tile(effects[-1], (len(values), 1))
    if len(np.unique(places)) < len(places):
        raise ClcentroidError(f"the shape of {name} has a label, or the missing value, twice")
    effects[places.astype(np.intp)] = numbers
    mean = before.shares @ placed(values, before.values) @ np.nan_to_num(effects)
    effects = np.nan_to_num(effects - mean)
    return values, effects * (np.abs(effects).max() > 1e-12 * np.abs(numbers).max(initial=0))


def _snapped(values: Floats, known: Floats) -> Floats:
    """One that a spreadsheet has rounded becomes what it was. At a jump, that is the lower."""
    reach = _ROUNDED * np.abs(values) + 1e-200
    nearest = known[np.searchsorted(known, values - reach).clip(max=len(known) - 1)]
    return np.where(np.abs(nearest - values) <= reach, nearest, values)


def _rows(shapes: Shapes, attribute: Attribute, given: Any) -> tuple[Column, Floats]:
    """The values as the attribute stores them, and rows × outputs."""
    names, whose = shapes.column_names("effect"), f"the shape of {quoted(attribute.name)}"
    if isinstance(given, Mapping):
        keys = [None if key is None or key != key else key for key in given]
        is_numeric = all(key is None or isinstance(key, Real) for key in keys)
        kind = Attribute("value", "numeric" if is_numeric else "string")
        texts = [None if key is None else str(key) for key in keys]
        column = np.array(keys, float) if is_numeric else np.array(texts, object)
        try:
            numbers = np.array(list(given.values()), float).reshape(len(keys), len(names))
        except (TypeError, ValueError):
            each = "a number" if len(names) == 1 else f"{len(names)} numbers, one for each class,"
            raise ClcentroidError(f"{whose} needs {each} for each value") from None
    elif isinstance(given, Instances) or hasattr(given, "columns"):
        if not isinstance(given, Instances):
            given = Instances.from_frame(given, names[0], numeric_class=True)
        kind, column = given.attribute_by_name("value"), given.columns[given.index_of("value")]
        numbers = np.column_stack(list(map(given.values, names)))
    else:
        raise ClcentroidError(f"{whose} must be 0, a dict of values and effects, or a table")
    try:
        column = converted(kind, column, attribute, doubts := Doubts())
    except ClcentroidError as error:
        raise ClcentroidError(f"{whose}: {error}") from None
    if doubts.unknown:
        hint = suggestion(doubts.unknown[0], attribute.values)
        hint = hint or f"; it has {listed(attribute.values)}"
        raise ClcentroidError(f"{whose} has no row for {listed(doubts.unknown)}{hint}")
    if shapes.multiplies and isinstance(given, Instances) and "factor" in given.attribute_names():
        if not ((factors := given.values("factor")[:, None]) > 0).all():
            raise ClcentroidError(f"{whose} needs a factor above 0 in each row")
        # Of a row's effect and its factor, the one that was changed counts.
        old = placed((own := shapes.of(attribute.name)).values, column) @ own.effects
        is_kept = np.isclose(numbers, old, 1e-4, 1e-4) & ~np.isclose(factors, np.exp(old), 1e-4)
        numbers = np.where(is_kept, np.log(factors), numbers)
    return column, numbers - numbers.mean(axis=1, keepdims=True) * (len(names) > 1)


def as_one_table(shapes: Shapes) -> Iterator[Instances]:
    """In blocks. The base value comes first, and values are text."""
    names = [name for kind in ("effect", "lower", "upper") for name in shapes.column_names(kind)]
    names += ["share", *["factor"] * shapes.multiplies]

    def block(name: str, values: Any, figures: Any) -> Instances:
        texts = {"attribute": [name] * len(values), "value": values}
        rounded = zip(names, np.char.mod(f"%.{_DIGITS}g", figures).astype(float), strict=True)
        return result_table("shapes", texts | dict(rounded), list(texts))

    base = np.atleast_1d(shapes.base)
    factor = np.exp(base) if shapes.multiplies else []
    yield block(_BASE, [None], np.r_[base, [np.nan] * 2 * len(base), 1, factor][:, None])
    for name, table in shapes.items():
        values = format_column(table.attributes[0], table.columns[0]).to_pylist()
        yield block(name, values, np.array(table.columns[1:]))


def changed_shapes(shapes: Shapes, path: str, options: LoadOptions) -> dict[str, Instances]:
    """Those in a file of `as_one_table` that differ from the model's. It is read as text, so that
    labels keep their spelling, and the effects can tell the values' decimal mark.
    """
    text, copied = Attribute("value", "string"), CopiedColumns("first-last")
    like = Instances([text], class_index=None)
    table = load_all(path, replace(options, like=like, nominal="first-last", copied=copied))
    table = copied.as_csv(table)
    names, found = ["attribute", "value", *shapes.column_names("effect")], {}
    places = name_positions(names, table.attribute_names())
    if min(places) < 0:
        raise ClcentroidError(f"{path} needs the columns {listed(names)}, as in show --shapes")
    if shapes.multiplies and (place := name_positions(["factor"], table.attribute_names())[0]) >= 0:
        names, places = [*names, "factor"], [*places, place]
    owners, values, *effects = (table.columns[i] for i in places)
    usual = options.decimal or decimal_mark(pa.array(np.concatenate(effects), pa.string()))

    def plain(column: Column) -> Column:
        texts = without_unit(pa.array(column, pa.string()))[0]
        return np.array(plain_numbers(texts, decimal_mark(texts) or usual).to_pylist(), object)

    spellings, codes = np.unique([owner or "" for owner in owners], return_inverse=True)
    places = name_positions(spellings.tolist(), [*shapes, _BASE])
    if min(places, default=0) < 0:
        name = str(spellings[np.argmin(places)])
        raise ClcentroidError(f"{path}: the model has no {quoted(name)}{suggestion(name, shapes)}")
    owners = np.array(places, np.intp)[codes]
    effects = [converted(text, plain(own), Attribute("effect")) for own in effects]
    for place in dict.fromkeys(owners.tolist()):
        rows = owners == place
        if place == len(shapes):
            base = np.transpose(effects)[rows, : np.size(shapes.base)]
            if not np.allclose(base, shapes.base, 1e-4):
                log.warning("the base value is not read, as it follows from keeping the total")
            continue
        before = shapes.of(shapes.names[place])
        own = plain(values[rows]) if before.attribute.type == "numeric" else values[rows]
        own[own == ""] = None
        own[np.flatnonzero(own == "?")["?" in before.attribute.values :]] = None
        columns = [own, *(one[rows] for one in effects)]
        given = Instances([text, *map(Attribute, names[2:])], columns, class_index=None)
        if not _is_same(before, *_rows(shapes, before.attribute, given)):
            found[before.attribute.name] = given
    return found


def _is_same(before: Shape, values: Column, effects: Floats) -> bool:
    """But for the order of the rows, and the digits that were not written."""
    attribute, known = before.attribute, before.values
    if attribute.type == "date":
        written = np.array(format_column(attribute, known).to_pylist(), object)
        known = converted(Attribute("value", "string"), written, attribute)
    old, new = (np.argsort(own, kind="stable") for own in (known, values))
    near = 10.0 ** (2 - _DIGITS) * np.abs(before.effects).max()
    return (
        len(old) == len(new)
        and np.allclose(known[old], values[new], _ROUNDED, 1e-200, equal_nan=True)
        and np.allclose(before.effects[old], effects[new], 0, near)
    )
