"""A model's score as a base value, a shape for each attribute, and what the prototypes add.

Two scores make one *output*, the second less the first. Of more, each less their mean is one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from clcentroid.arrays import Floats, Ints, Mask
from clcentroid.data.columns.attribute import MISSING_CODE, Attribute, Column
from clcentroid.data.table.instances import Instances, result_table
from clcentroid.data.table.names import unused_name
from clcentroid.errors import ClcentroidError, quoted
from clcentroid.inspection.profile import Profile
from clcentroid.inspection.traits import check_labels
from clcentroid.inspection.wording import MISSING, range_texts
from clcentroid.scoring.dates import WHOLE, Source, with_parts
from clcentroid.scoring.inputs import Curve, SparseInputs, design_matrix, line_starts
from clcentroid.scoring.links import Number
from clcentroid.scoring.model import Description, Sum
from clcentroid.scoring.state import State

BINS = 9  # of an attribute in a pair; the last has the missing values, and the rarer labels
_CLEAR = 25  # a chi-square must exceed its degrees of freedom by so much
_LEAST_GAP = 1e-290  # across a smaller one, slopes overflow


class Edit(NamedTuple):
    attribute: str
    change: float  # of the effect: the root mean square over the training rows


class Tally(NamedTuple):
    """What the training rows say of each row of a shape."""

    shares: Floats
    margins: Floats  # × outputs: the band reaches so far to either side; NaN if there is none
    means: Floats  # × outputs: of the probabilities, or of a log link's factors; NaN for a few rows


@dataclass(frozen=True)
class ShapeRecord:
    """What a model stores for its shapes, in the units of its scores."""

    of_views: Floats  # the table's lines × outputs: the prototypes' share in the shapes
    rest: Floats  # the mean of all else that the prototypes add
    tallies: Mapping[int, Tally]  # by attribute
    explained: float
    noise: float  # the variance of a number about its prediction, or that of the classes
    pairs: Ints  # × 2 attributes
    marks: Floats  # pairs × 2 × (BINS - 1): the edges or labels of the bins, and then NaN
    cells: Floats  # pairs × BINS × BINS × (the share of the rows, and then the outputs)
    strengths: Floats  # pairs × 2: the standard deviation, and the share in the prototypes' part
    edits: tuple[Edit, ...] = ()

    def added_to(self, state: State) -> State:
        tallies = [self.tallies[index] for index in sorted(self.tallies)]
        tallies = tallies or [Tally(np.empty(0), self.of_views[:0], self.of_views[:0])]
        shares, margins, means = map(np.concatenate, zip(*tallies, strict=True))
        arrays = {"shapes of views": self.of_views, "shape rest": self.rest}
        arrays |= {"shape shares": shares, "shape margins": margins, "shape means": means}
        arrays |= {"pairs": self.pairs.astype(np.int32), "pair marks": self.marks}
        arrays |= {"pair cells": self.cells, "pair strengths": self.strengths}
        values = {"explained": self.explained, "noise": self.noise, "edits": self.edits}
        return replace(state, values=state.values | values, arrays=state.arrays | arrays)


def stored_record(state: State, model: Sum, profile: Profile | None) -> ShapeRecord | None:
    if "shape shares" not in state.arrays or profile is None:
        return None
    header, count = with_parts(profile.header, model.date_parts), model.count - (model.count == 2)
    model, profile = model.unfolded(profile.header.num_attributes), replace(profile, header=header)
    ends = np.cumsum([0, *(len(shape_values(model, profile, i)) for i in model.attributes)])
    shares = state.numbers("shape shares", ends[-1])
    margins, means = (
        state.numbers(f"shape {name}", ends[-1], count, gaps=True) for name in ("margins", "means")
    )
    tallies = [Tally(shares[a:b], margins[a:b], means[a:b]) for a, b in pairwise(ends)]
    is_negative = any((own < 0).any() for own in (shares, margins, means))
    if is_negative or not all(own.shares.any() for own in tallies):
        raise ValueError("a shape's band or shares are wrong")
    pairs = state.indices("pairs", None, 2, below=header.num_attributes)
    marks = state.numbers("pair marks", len(pairs), 2, BINS - 1, gaps=True)
    check_labels(header, pairs.ravel(), marks.reshape(-1, BINS - 1).T, "a pair's bin")
    if header.class_index in pairs:
        raise ValueError("a pair has the class in it")
    return ShapeRecord(
        state.numbers("shapes of views", len(model.table), count),
        state.numbers("shape rest", count),
        dict(zip(model.attributes, tallies, strict=True)),
        float(state.values["explained"]),
        state.positive("noise"),
        pairs,
        marks,
        state.numbers("pair cells", len(pairs), BINS, BINS, 1 + count, gaps=True),
        state.numbers("pair strengths", len(pairs), 2),
        tuple(Edit(str(name), float(change)) for name, change in state.values["edits"]),
    )


def outputs_of(scores: Floats) -> Floats:
    """From classes × rows."""
    return np.diff(scores, axis=0) if len(scores) == 2 else scores - scores.mean(axis=0)


def line_effects(model: Sum, of_views: Floats) -> Floats:
    """The table's lines × outputs."""
    additive = model.table[:, sum(view.width for view in model.views) :].T.astype(np.float64)
    return of_views.astype(np.float64) + (outputs_of(additive).T if len(additive) else 0)


def just_after(edges: Floats) -> Floats:
    return edges + np.maximum(np.abs(np.spacing(edges)), _LEAST_GAP)


def are_jumps(values: Floats) -> Mask:
    """For each of a shape's values but the last, whether the shape jumps just after it."""
    return values[1:] <= just_after(values[:-1])


def shape_values(model: Sum, profile: Profile, index: int) -> Column:
    """Those of a shape's rows, the missing one last. A jump has a row on either side."""
    if (attribute := profile.header.attributes[index]).is_nominal:
        return np.append(np.arange(attribute.num_values), MISSING_CODE)
    found: list[Floats] = [np.empty(0)]
    for one in (one for one in model.inputs if one.attribute == index):
        if isinstance(one, Curve):
            found.append(one.knots)
        elif one.edges is not None:
            jumps = one.edges[np.diff(one.positions[:-1]) != 0]
            found += [jumps, just_after(jumps)]
    values = np.unique(np.concatenate(found))
    if not len(values):
        values = np.array([0.0]) if profile.of(index).is_empty else profile.of(index).values
    return np.append(values, np.nan)


def placed(values: Column, column: Column) -> Any:
    """Sparse, `column` × a shape's `values`: how much each takes of the rows around it."""
    if values.dtype.kind == "f":
        positions = Curve(0, values[:-1], missing=len(values) - 1).locate(column)
    else:
        positions = column % len(values)
    design = design_matrix(positions[:, None], np.array([0, len(values)]))
    design.eliminate_zeros()
    return design


def summed_lines(model: Sum, lines: Floats, index: int, values: Column) -> Floats:
    """What an attribute's values take of `lines`, which stand beside those of the table."""
    if model.sparse and len(own := np.flatnonzero(model.sparse.attributes == index)):
        column = result_table("", {"x": values.clip(min=0) if values.dtype.kind == "i" else values})
        entries = SparseInputs(np.zeros(1, np.intp), model.sparse.units[own]).entries(column)
        return np.asarray(entries @ lines[model.starts[-1] + own])
    total = np.zeros((len(values), lines.shape[1]))
    for one, first in zip(model.inputs, model.starts, strict=False):
        if one.attribute == index:
            design = design_matrix(one.locate(values)[:, None], line_starts([one]))
            total += design @ lines[first : first + one.lines]
    return total


class Shape(NamedTuple):
    """One attribute's, as arrays. `effects` and `margins` are rows × outputs."""

    attribute: Attribute
    values: Column
    effects: Floats
    margins: Floats
    shares: Floats
    centre: Floats  # what was taken from the effects, to make their mean 0

    @property
    def sizes(self) -> Floats:
        """For each output, the standard deviation over the training rows."""
        parts = np.sqrt(self.shares)[:, None] * (self.effects - self.shares @ self.effects)
        sizes: Floats = np.hypot.reduce(np.abs(parts))  # whose squares might overflow
        return sizes


@dataclass(frozen=True, eq=False)
class Shapes(Mapping[str, Instances]):
    """For each attribute, the most relevant first, a table: value, effect, lower, upper, share.

    A number's shape is the straight line between its rows, and level beyond them. The last row is
    for a missing value. With more than two classes, there is an "effect LABEL" and so on for each.
    Under a log link, a last column has the `factor` on the prediction, which is exp(effect).
    The parts of a date follow it, as attributes of their own, such as "sold (weekday)".
    """

    description: Description
    record: ShapeRecord
    profile: Profile
    names: list[str]
    date_parts: Sequence[Source] = ()  # which are the last attributes of `description`

    @staticmethod
    def of_model(
        description: Description, record: ShapeRecord, profile: Profile, ranked: list[str]
    ) -> "Shapes":
        model, end = description.scores, description.header.num_attributes
        assert isinstance(model, Sum)
        header = with_parts(description.header, model.date_parts)
        unfolded = replace(description, header=header, scores=model.unfolded(end))
        shapes = Shapes(unfolded, record, replace(profile, header=header), ranked, model.date_parts)
        for own in map(shapes.of, range(end, header.num_attributes)):  # by whole days or hours
            ends = np.interp(np.arange(367), own.values[:-1], own.shares[:-1].cumsum(), left=0)
            profile = profile.with_attribute(np.diff(ends, prepend=0), own.shares[-1])
        names = [name for one in ranked for name in shapes.family(one)]
        return replace(shapes, profile=replace(profile, header=header), names=names)

    def source(self, index: int) -> Source:
        """What the model reads for an attribute of `description`."""
        number = index - self.description.header.num_attributes + len(self.date_parts)
        return self.date_parts[number] if number >= 0 else (index, WHOLE)

    def family(self, name: str | int) -> list[str]:
        """An attribute's name, and those of its parts."""
        index, count = (header := self.description.header).index_of(name), len(self.date_parts)
        parts = [n for n, (own, _) in enumerate(self.date_parts, -count) if own == index]
        return [header.attributes[number].name for number in (index, *parts)]

    def __getitem__(self, name: str) -> Instances:
        own = self.of(name)
        low, high = own.effects - own.margins, own.effects + own.margins
        figures = self._columns(effect=own.effects, lower=low, upper=high) | {"share": own.shares}
        figures |= {"factor": np.exp(own.effects[:, 0])} if self.multiplies else {}
        value = replace(own.attribute, name="value", text=None)
        return result_table(name, {value: own.values, **figures})

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Shapes of {len(self):,} attributes>"

    @property
    def model(self) -> Sum:
        assert isinstance(self.description.scores, Sum)
        return self.description.scores

    @property
    def labels(self) -> list[str]:
        """The class of each output; none for a number."""
        if (target := self.description.header.class_attribute).is_numeric:
            return []
        labels = [target.values[code] for code in self.description.classes]
        return labels[len(labels) == 2 :]

    @property
    def explained(self) -> float:
        """The shapes' share in the variance of the training rows' scores, before any edit."""
        return self.record.explained

    @property
    def edits(self) -> tuple[Edit, ...]:
        return self.record.edits

    @property
    def multiplies(self) -> bool:
        return isinstance(link := self.description.link, Number) and link.is_logarithmic

    @property
    def unit(self) -> float:
        """From the model's scores to effects."""
        link = self.description.link
        return link.unit if isinstance(link, Number) and not link.is_logarithmic else 1.0

    @cached_property
    def base(self) -> Any:
        """What the effects are added to: a number, or one for each of more than two classes."""
        base = self.unit * (outputs_of(self.model.biases[:, None])[:, 0] + self.record.rest)
        base += sum(self.of(index).centre for index in self.model.attributes)
        if isinstance(link := self.description.link, Number):
            base += np.log(link.unit or 1e-300) if link.is_logarithmic else link.offset
        return base if len(base) > 1 else float(base[0])

    def of(self, name: str | int) -> Shape:
        header = self.description.header
        try:
            index = header.index_of(name)
        except ClcentroidError as error:
            raise _NoShapeError(str(error).replace(header.source, "the model")) from None
        attribute = header.attributes[index]
        if index == header.class_index:
            raise _NoShapeError(f"{quoted(attribute.name)} is the class, and has no shape")
        values = shape_values(self.model, self.profile, index)
        effects = self.unit * summed_lines(self.model, self._lines, index, values)
        if tally := self.record.tallies.get(index):
            shares = tally.shares / tally.shares.sum(dtype=np.float64)
            margins, centre = self.unit * tally.margins.astype(np.float64), shares @ effects
        else:  # it has no effect or, as a sparse one, none where it is 0
            own = self.profile.of(index)
            known = np.diff(own.below + own.at, prepend=0) * (1 - own.missing)
            shares = known @ placed(values, own.values.astype(values.dtype))
            shares[-1], margins, centre = own.missing, effects * np.nan, np.zeros(effects.shape[1])
        return Shape(attribute, values, effects - centre, margins, shares, centre)

    def is_beyond_chance(self, name: str) -> bool:
        """Whether the shape is, given all others as they are. Its band allows for those to vary."""
        own, noise, count = self.of(name), self.record.noise, len(self.labels)
        # What a row tells of a score. The noise of classes is summed over them.
        information = noise / max(count, 2) if count else 1 / noise
        chi_square = self.profile.rows * information * (own.sizes.max() / (self.unit or 1)) ** 2
        return bool(chi_square > _CLEAR + np.count_nonzero(own.shares))

    def in_prototypes(self, name: str) -> bool:
        """Whether the attribute also acts through them, so that its shape is not all it does."""
        model, index = self.model, self.description.header.index_of(name)
        sizes = np.abs(model.table[:, : sum(view.width for view in model.views)], dtype=float)
        values = shape_values(model, self.profile, index)
        return bool(summed_lines(model, sizes, index, values).any())

    def interactions(self) -> Instances:
        names = np.array(self.description.header.attribute_names(), object)[self.record.pairs]
        strengths, shares = self.record.strengths.T.astype(np.float64)
        columns = {"first": names[:, 0], "second": names[:, 1], "strength": self.unit * strengths}
        return result_table("interactions", columns | {"share": shares}, ["first", "second"])

    def interaction(self, first: str, second: str) -> Instances:
        """What one of the `interactions` adds to the two shapes, by range or label of each: a table
        of first, second, effect and share. A cell with too few training rows is left out.
        """
        header, record = self.description.header, self.record
        wanted, pairs = [header.index_of(first), header.index_of(second)], record.pairs.tolist()
        if wanted not in pairs and wanted[::-1] not in pairs:
            names = f"{quoted(first)} and {quoted(second)}"
            raise ClcentroidError(f"{names} are not among the model's interactions")
        sides = (0, 1) if wanted in pairs else (1, 0)
        number = pairs.index([wanted[side] for side in sides])
        cells = record.cells[number].astype(np.float64)
        places, axes = np.nonzero(~np.isnan(cells[..., 1])), {}
        for name, index, side in zip(("first", "second"), wanted, sides, strict=True):
            used, codes = np.unique(places[side], return_inverse=True)
            texts = _bin_texts(header.attributes[index], record.marks[number, side])
            axes[Attribute(name, "nominal", tuple(texts[place] for place in used))] = codes
        figures = self._columns(effect=self.unit * cells[places][:, 1:])
        return result_table("interaction", {**axes, **figures, "share": cells[places][:, 0]})

    def column_names(self, kind: str) -> list[str]:
        """Of a column such as "effect", for each output."""
        return [f"{kind} {label}" for label in self.labels] if len(self.labels) > 1 else [kind]

    def _columns(self, **figures: Floats) -> dict[str, Floats]:
        pairs = (zip(self.column_names(kind), own.T, strict=True) for kind, own in figures.items())
        return dict(pair for own in pairs for pair in own)

    @cached_property
    def _lines(self) -> Floats:
        return line_effects(self.model, self.record.of_views)


class _NoShapeError(ClcentroidError, KeyError):
    __str__ = ClcentroidError.__str__


def _bin_texts(attribute: Attribute, marks: Floats) -> dict[int, str]:
    marks = marks[~np.isnan(marks)]
    texts, last = range_texts(attribute, marks) if attribute.is_numeric else [], MISSING
    if attribute.is_nominal:
        texts = [attribute.values[int(code)] for code in marks]
        last = "all others" if len(marks) < attribute.num_values else MISSING
    found: dict[int, str] = {}
    for place, text in [*enumerate(texts), (BINS - 1, last)]:
        found[place] = unused_name(text, found.values())  # a label may be "missing" too
    return found
