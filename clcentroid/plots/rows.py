"""The rows, attributes and segments that a picture of a model shows."""

from collections.abc import Sequence

import numpy as np

from clcentroid.core.classifier import Classifier
from clcentroid.core.protocols import offers
from clcentroid.data.columns.attribute import Attribute
from clcentroid.data.columns.conversion import distinct_texts
from clcentroid.data.table.instances import Instances
from clcentroid.data.table.matching import match, places_of, table_for
from clcentroid.data.table.names import find_attribute
from clcentroid.errors import ClcentroidError, quoted, require
from clcentroid.inspection.segments import Segment, Segments
from clcentroid.inspection.traits import Clause
from clcentroid.plots.canvas import plain

Chosen = Sequence[str | int] | None  # attributes, by name or by position from 0


def trained_header(model: Classifier) -> Instances:
    require(model, Classifier, "the model (of an estimator, its model_)")
    if not model.header.predictors:
        raise ClcentroidError("the model has no attributes to plot")
    return model.header


def header_to_read(header: Instances, shown: Sequence[int]) -> Instances:
    """A model keeps no labels of an attribute that it does not use. One that is `shown` is text."""
    pairs = enumerate(header.attributes)
    attributes = [Attribute(a.name, "string") if i in shown and a.is_empty else a for i, a in pairs]
    return Instances(attributes, class_index=header.class_index)


def rows_like(header: Instances, data: Instances, shown: Sequence[int] = ()) -> Instances:
    """`data` under a model's attributes. It need not have the class."""
    if not len(data := table_for(data, header_to_read(header, shown))):
        raise ClcentroidError(f"{data.source} has no rows to plot")
    attributes, places = list(header.attributes), places_of(header, data.attribute_names())
    for index in shown:
        if attributes[index].is_empty and (place := places[index]) >= 0:
            labels = distinct_texts(data.attributes[place], data.columns[place])[0]
            attributes[index] = Attribute(attributes[index].name, "nominal", tuple(labels))
    has_class = places[header.index_of(header.class_attribute.name)] >= 0
    wanted = range(header.num_attributes) if has_class else header.predictors
    return match(data, Instances(attributes, class_index=header.class_index), wanted)


def positions(header: Instances, attributes: Sequence[str | int]) -> list[int]:
    wanted = [attributes] if isinstance(attributes, str) else attributes
    indices = [find_attribute(header.attribute_names(), each, "the model") for each in wanted]
    if header.class_index in indices:
        name = quoted(header.class_attribute.name)
        raise ClcentroidError(f"{name} is the class; choose other attributes")
    if not indices or len(set(indices)) < len(indices):
        raise ClcentroidError("name at least one attribute, and each only once")
    return indices


def segments_of(model: Classifier) -> Segments | None:
    """A plugin's prototypes make segments of unknown size."""
    if offers(model, "segments"):
        return model.segments() or None
    if not offers(model, "prototypes") or not len(values := model.prototypes().to_numpy()):
        return None
    views = model.prototype_views() if offers(model, "prototype_views") else np.ones(len(values))
    return Segments(model.header, values, views.astype(int) - 1, None, np.zeros(values.shape[1]))


def label(segment: Segment) -> str:
    """With its whole rule, or else with what describes it best."""
    share = f"{segment.share} of rows, " if segment.share else ""
    is_rule = all(isinstance(trait, Clause) and not trait.shares for trait in segment.traits)
    traits = segment.traits if is_rule else segment.usual_traits()[:1]
    conditions = ["and " * bool(n) + plain(trait.cells()[0], 40) for n, trait in enumerate(traits)]
    return "\n".join([f"#{segment.number}: {share}{plain(segment.outcome, 24)}", *conditions])


def selection_note(segments: Segments | None) -> str:
    """Which ones are numbered, unless all are."""
    if segments is None or len(segments.leading) == len(segments):
        return ""
    note = f"Numbered: the {len(segments.leading)} leading segments of {len(segments):,}"
    views = segments.view_order
    return f"{note}, from view {views[0] + 1} of {len(views)}" if len(views) > 1 else note
